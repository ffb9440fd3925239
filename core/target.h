// A Target describes the machine that a plan is made for. It is a plain value, so a plan can be
// made for a machine other than this one. Such a plan still runs here, with the same results as a
// plan for this machine if both instruction sets fuse multiplies with adds or neither does.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string_view>

namespace mullion {

enum class InstructionSet : std::uint8_t {
  ssse3,  // Also any processor that has none of the others. It has no fused multiply-add.
  avx2,
  avx512,       // F, BW, DQ and VL.
  avx512_vbmi,  // Those, and permutations of bytes.
  neon,
};

std::string_view name_of(InstructionSet set);
std::ostream& operator<<(std::ostream& out, InstructionSet set);

// In bytes.
struct Caches {
  std::int64_t l1 = 0;  // Of one core, like l2.
  std::int64_t l2 = 0;
  std::int64_t l3 = 0;
};

namespace detail {

// What the planner takes things to cost on one core, in nanoseconds. Only their ratios matter.
// The fields follow the planner's model, so a later version may have others.
struct Costs {
  double vector_op = 0.12;  // One instruction of a generated loop.
  // One element: of a window, in a kernel that states no cost; moved by shuffles, as in a
  // transposition; and moved by itself.
  double window_element = 0.08;
  double shuffled_element = 0.15;
  double gathered_element = 0.5;
  double row = 3;       // Starting a loop along a row.
  double call = 30;     // Of a kernel.
  double record = 300;  // Working out a tensor's box in a tile that cannot be replayed.
  double wake = 12000;  // Work that takes less than this is not worth another thread.
  // A byte that is read or written, by where it lies.
  double l1_byte = 0.005;
  double l2_byte = 0.009;
  double l3_byte = 0.02;
  double memory_byte = 0.06;
  double cold_start = 150;  // Of a contiguous stretch of memory that nothing has asked for ahead.
  // Not times: how many bytes long a stretch must be for the processor to fetch it in time unasked.
  double l3_stretch = 2048;
  double memory_stretch = 8192;
};

}  // namespace detail

struct Target {
  InstructionSet instruction_set = InstructionSet::ssse3;
  int threads = 1;
  // The parts that a plan can count on.
  Caches caches = {32 << 10, 512 << 10, 8 << 20};
  detail::Costs costs = {};
};

}  // namespace mullion
