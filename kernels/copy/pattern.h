// Byte shuffles for targets that repeat a short pattern: steps, flips, and narrow padded rows.
//
// Each *period* of the target is written by one or more strands. A *step* writes as many periods as
// fit in 32 bytes, or else one period as several 32-byte *slots*. A slot is its fill bytes, ored
// with a few *terms*, each of which loads 16 source bytes for each half and shuffles them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "mullion/kernels/copy/copy.h"

namespace mullion::detail {

// A sorted nest, whose loop `row` steps from one period to the next. Outer loops are ignored.
struct Strand {
  const Nest* nest;
  int row;
};

// Its arrays have no initialisers, because patterns are made on the stack and mostly stay empty.
class Pattern {
 public:
  static constexpr int load_bytes = 16;
  static constexpr int slot_bytes = 32;
  static constexpr int max_period = 512;
  static constexpr int max_slot_terms = 6;

  using Bytes = std::array<std::uint8_t, slot_bytes>;
  static constexpr std::uint8_t no_byte = 0x80;  // In a shuffle, gives 0.

  struct Load {
    std::int64_t offset;  // From the strand's source.
    std::int32_t stride;  // For each period.
    int strand;
  };
  struct Term {
    Bytes shuffle;
    std::array<Load, 2> loads;
  };
  struct Slot {
    Bytes fill;
    int offset;  // In the step's target.
    int first_term;
    int terms;
  };
  // Writes slots of `steps` steps, each `periods` periods and `pitch` bytes after the last.
  struct Pass {
    std::byte* to;
    const std::byte* const* from;  // For each strand.
    std::int64_t first_period;
    std::int64_t steps;
    std::int64_t periods;
    std::int64_t pitch;
    bool streaming = false;  // The slots are aligned, and make whole cache lines.
    std::int64_t ahead = 0;  // As for `run`.
  };
  using SlotFunction = void (*)(std::span<const Slot> slots, const Term* terms, const Pass& pass);

  // The strands write each byte of the period once, and the first starts it. False if shuffles
  // would load what they may not, or be no faster than moving each strand's rows.
  bool compile(std::span<const Strand> strands);

  std::int64_t least_count() const { return reach_ + periods_ + late_reach_; }
  // Writes at least `least_count` periods. `from` has each strand's source for the first.
  // Unless `ahead` is 0, it fetches the source that lies so many bytes on.
  void run(std::byte* to, const std::byte* const* from, std::int64_t count, bool streaming,
           std::int64_t ahead = 0) const;

 private:
  class Compiler;
  static constexpr int max_slots = max_period / slot_bytes;
  static constexpr int max_terms = 112;

  void run_slots(const Slot* slots, const Pass& pass) const;

  int period_ = 0;      // In bytes.
  int periods_ = 0;     // That a step writes.
  int reach_ = 0;       // The periods that must be left for a step to stay in source and target.
  int late_reach_ = 0;  // The periods that must lie before a late step.
  int slot_count_ = 0;
  const SlotFunction* functions_ = nullptr;
  SlotFunction whole_ = nullptr;  // If one function can write all of `slots_`.
  std::array<Slot, max_slots> slots_;
  // These write the last periods. They reach backwards, where the others reach forwards.
  std::array<Slot, max_slots> late_slots_;
  std::array<Term, max_terms> terms_;
};

// Each writes one slot. There is one for each number of terms, from 0 to max_slot_terms.
const Pattern::SlotFunction* slot_functions();
// Writes slots that have `terms` terms each, at least one, all of which load from one source with
// one stride. Null if there are too many.
Pattern::SlotFunction period_function(int slots, int terms);

}  // namespace mullion::detail
