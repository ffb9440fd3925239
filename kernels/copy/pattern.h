// Byte shuffles for targets that repeat a short pattern: steps, flips, and narrow padded rows.
//
// Each *period* of the target is written by one or more strands. A *step* writes as many periods as
// fit in 16 bytes, or else one period as several 16-byte *slots*. A slot is its fill bytes, ored
// with a few *terms*, each of which loads 16 source bytes and shuffles them.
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
  static constexpr int vector_bytes = 16;
  static constexpr int max_period = 512;
  static constexpr int max_slot_terms = 8;

  using Bytes = std::array<std::uint8_t, vector_bytes>;
  static constexpr std::uint8_t no_byte = 0x80;  // In a shuffle, gives 0.

  struct Term {
    Bytes shuffle;
    std::int64_t offset;  // From the strand's source.
    std::int64_t stride;  // For each period.
    int strand;
  };
  struct Slot {
    Bytes fill;
    int offset;  // In the step's target.
    int first_term;
    int terms;
  };
  // Writes a slot of `steps` steps, each `periods` periods and `pitch` bytes after the last.
  struct Pass {
    std::byte* to;
    const std::byte* const* from;  // For each strand.
    std::int64_t first_period;
    std::int64_t steps;
    std::int64_t periods;
    std::int64_t pitch;
  };
  using SlotFunction = void (*)(const Slot& slot, const Term* terms, const Pass& pass);

  // The strands write each byte of the period once, and the first starts it. False if shuffles
  // would load what they may not, or be no faster than moving each strand's rows.
  bool compile(std::span<const Strand> strands);

  // Writes `count` periods. `from` has each strand's source for the first.
  void run(std::byte* to, const std::byte* const* from, std::int64_t count) const;

 private:
  static constexpr int max_terms = 96;

  // Where a byte of the period comes from. In a fill, `stride` is 0 and `offset` is its value.
  struct Origin {
    std::int64_t offset;
    std::int32_t stride;
    std::int32_t strand;
  };

  bool trace(std::span<const Strand> strands);
  bool add_slot(std::span<const Strand> strands, int offset);
  void run_steps(std::byte* to, const std::byte* const* from, std::int64_t first,
                 std::int64_t steps) const;
  void run_bytes(std::byte* to, const std::byte* const* from, Interval periods) const;

  int period_ = 0;   // In bytes.
  int periods_ = 0;  // That a step writes.
  int reach_ = 0;    // How many periods must be left for a step to stay inside source and target.
  int slot_count_ = 0;
  int term_count_ = 0;
  const SlotFunction* functions_ = nullptr;
  std::array<Origin, max_period> origins_;
  std::array<Slot, max_period / vector_bytes> slots_;
  std::array<Term, max_terms> terms_;
};

// One for each number of terms, from 0 to max_slot_terms.
const Pattern::SlotFunction* slot_functions();

}  // namespace mullion::detail
