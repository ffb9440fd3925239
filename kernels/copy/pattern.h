// Byte shuffles for targets that repeat a short pattern: steps, flips, and narrow padded rows.
//
// Each *period* of the target is written by one or more strands. A *step* writes as many periods as
// fit in a *slot*, or else one period as several slots. A slot is its fill bytes and a few *terms*,
// each of which loads source bytes and shuffles them into place. Most processors shuffle within 16
// bytes, and there a slot is two such *parts*. With AVX-512 VBMI it can be one part of 64.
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
  static constexpr int longest_period = 1024;  // In bytes.
  static constexpr int max_slot_bytes = 64;
  static constexpr int max_slots = longest_period / 32;
  static constexpr int max_slot_terms = 6;

  using Bytes = std::array<std::uint8_t, max_slot_bytes>;
  static constexpr std::uint8_t no_byte = 0x80;  // In a shuffle, leaves the byte as it is.

  struct Load {
    std::int64_t offset;  // From the strand's source.
    std::int32_t stride;  // For each period.
    int strand;
  };
  struct Term {
    Bytes shuffle;
    std::array<Load, 2> loads;  // For each part.
  };
  struct Slot {
    Bytes fill;
    int offset;  // In the step's target.
    int first_term;
    int terms;
  };
  // What to write: lines of periods. A step of `lines` moves all strands alike.
  struct Area {
    std::int64_t periods;  // At least `least_count`.
    Nest::Loop lines = {1, 0, 0};
    bool streaming = false;
    std::int64_t ahead = 0;  // Unless 0, the source that lies so many bytes on is fetched.
  };
  // On each line, writes slots of `steps` steps, each `periods` periods and `pitch` bytes after the
  // last.
  struct Pass {
    std::byte* to;
    const std::byte* const* from;  // For each strand.
    std::int64_t from_offset;      // Of all strands.
    Nest::Loop lines;
    std::int64_t first_period;
    std::int64_t steps;
    std::int64_t periods;
    std::int64_t pitch;
    bool streaming = false;  // The slots are aligned, and make whole cache lines.
    std::int64_t ahead = 0;  // As in an area.
  };
  using SlotFunction = void (*)(std::span<const Slot> slots, const Term* terms, const Pass& pass);

  // One shape of slot, with its loops.
  struct Shuffler {
    int part_bytes;
    int slot_bytes;
    std::array<SlotFunction, max_slot_terms + 1> one_slot;  // For each number of terms.
    // Writes slots that have `terms` terms each, at least one, all of which load from one source
    // with one stride. Null if there are too many.
    SlotFunction (*all_slots)(int slots, int terms);
  };

  // The strands write each byte of the period once, and the first starts it. False if shuffles
  // would load what they may not, or be no faster than moving each strand's rows.
  bool compile(std::span<const Strand> strands);

  std::int64_t least_count() const { return reach_ + periods_ + late_reach_; }
  // `from` has each strand's source for the first period.
  void run(std::byte* to, const std::byte* const* from, const Area& area) const;

 private:
  class Compiler;
  static constexpr int max_terms = 128;
  static constexpr std::int64_t stretch_bytes = 4096;

  void run_early(Pass pass) const;
  void run_slots(const Slot* slots, const Pass& pass) const;

  int period_ = 0;      // In bytes.
  int periods_ = 0;     // That a step writes.
  int reach_ = 0;       // The periods that must be left for a step to stay in source and target.
  int late_reach_ = 0;  // The periods that must lie before a late step.
  int slot_count_ = 0;
  const Shuffler* shuffler_ = nullptr;
  SlotFunction whole_ = nullptr;  // If one function can write all of `slots_`.
  std::array<Slot, max_slots> slots_;
  // These write the last periods. They reach backwards, where the others reach forwards.
  std::array<Slot, max_slots> late_slots_;
  std::array<Term, max_terms> terms_;
};

// Those that this processor has, the widest first.
std::span<const Pattern::Shuffler> shufflers();

}  // namespace mullion::detail
