#include "mullion/kernels/copy/pattern.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "mullion/core/detail/math.h"
#include "mullion/kernels/copy/nest.h"

namespace mullion::detail {
namespace {

// A source byte that a slot needs. Its position grows in the direction that its strand moves.
struct Need {
  std::int64_t position;
  std::int32_t stride;
  int source;
  int strand;
  int period;  // In the step.
  int lane;    // In the slot.

  bool shares_row(const Need& other) const {
    return source == other.source && stride == other.stride;
  }
};

std::int64_t number_of(const std::byte* address) {
  return static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(address));
}

// Makes the term that loads the earliest need of some source row, and takes all that it serves out
// of `needs`. Returns how many periods must be left for the load to stay in the row.
int take_term(std::span<Need>& needs, std::span<const Strand> strands, Pattern::Term& term) {
  Need first = needs[0];
  for (const Need& need : needs) {
    if (need.shares_row(first) && need.position < first.position) first = need;
  }
  const auto served = std::partition(needs.begin(), needs.end(), [&](const Need& need) {
    return !need.shares_row(first) || need.position >= first.position + Pattern::vector_bytes;
  });
  const Need last = *std::max_element(
      served, needs.end(), [](const Need& a, const Need& b) { return a.position < b.position; });

  // The load starts as early as it can, so that it runs little past the last byte that it needs.
  const std::int64_t pace = std::abs(first.stride);
  const std::int64_t start =
      std::max(last.position - (Pattern::vector_bytes - 1), first.position - first.period * pace);
  const std::int64_t end = start + Pattern::vector_bytes - 1;
  const bool forwards = first.stride > 0;
  term.shuffle.fill(Pattern::no_byte);
  for (auto need = served; need != needs.end(); ++need) {
    term.shuffle[need->lane] = forwards ? need->position - start : end - need->position;
  }
  term.offset = (forwards ? start : -end) - number_of(strands[first.strand].nest->from);
  term.stride = first.stride;
  term.strand = first.strand;
  needs = needs.first(served - needs.begin());
  return last.period + 1 + static_cast<int>(ceil_div(end - last.position, pace));
}

// Roughly the cycles that moving a period as rows would take.
std::int64_t row_cycles(std::span<const Strand> strands) {
  std::int64_t cycles = 0;
  for (const Strand& strand : strands) {
    Nest cell = *strand.nest;
    cell.rank = strand.row;
    merge_loops(cell);
    const bool one_move = std::has_single_bit(static_cast<std::uint64_t>(cell.width));
    cycles += bytes_of(cell) / cell.width * ((one_move ? 1 : 2) + cell.width / 64 * 2);
  }
  return cycles;
}

}  // namespace

bool Pattern::compile(std::span<const Strand> strands) {
  const Nest::Loop& row = strands[0].nest->loops[strands[0].row];
  if (row.to > max_period) return false;
  period_ = static_cast<int>(row.to);
  periods_ = std::max(vector_bytes / period_, 1);
  reach_ = static_cast<int>(ceil_div(vector_bytes, period_));
  slot_count_ = term_count_ = 0;
  if (!trace(strands)) return false;
  for (int offset = 0; offset < period_; offset += vector_bytes) {
    if (!add_slot(strands, std::max(std::min(offset, period_ - vector_bytes), 0))) return false;
  }
  functions_ = slot_functions();
  const std::int64_t cycles = slot_count_ + term_count_;  // In halves.
  return cycles < 2 * periods_ * row_cycles(strands) && row.count >= 2 * reach_;
}

bool Pattern::trace(std::span<const Strand> strands) {
  constexpr std::int64_t widest_stride = 1 << 20;
  for (int k = 0; k < std::ssize(strands); ++k) {
    Nest cell = *strands[k].nest;
    const Nest::Loop row = cell.loops[strands[k].row];
    const std::int64_t pace = std::abs(row.from);
    // Two bytes in one load are known to share a row only if both their courses are long.
    const bool loads_safely = pace < cell.row_bytes && pace * row.count >= 2 * vector_bytes;
    if (!is_fill(cell) && (!loads_safely || pace > widest_stride)) return false;
    cell.rank = strands[k].row;
    for_each_position(cell, 0, cell.to, cell.from, [&](std::byte* to, const std::byte* from) {
      Origin* origins = &origins_[to - strands[0].nest->to];
      for (int i = 0; i < cell.width; ++i) {
        const auto filling = static_cast<std::uint8_t>(cell.fill >> (i % 8 * 8));
        origins[i] = {is_fill(cell) ? filling : from - cell.from + i,
                      static_cast<std::int32_t>(row.from), k};
      }
    });
  }
  return true;
}

bool Pattern::add_slot(std::span<const Strand> strands, int offset) {
  Slot& slot = slots_[slot_count_++];
  slot = {.fill = {}, .offset = offset, .first_term = term_count_, .terms = 0};
  std::array<Need, vector_bytes> all;
  std::size_t count = 0;
  for (int lane = 0, at = offset, period = 0; lane < vector_bytes && period < periods_; ++lane) {
    const Origin& origin = origins_[at];
    if (origin.stride == 0) {
      slot.fill[lane] = static_cast<std::uint8_t>(origin.offset);
    } else {
      const Nest& nest = *strands[origin.strand].nest;
      const std::int64_t address = number_of(nest.from) + origin.offset + period * origin.stride;
      all[count++] = {origin.stride > 0 ? address : -address,
                      origin.stride,
                      nest.source,
                      origin.strand,
                      period,
                      lane};
    }
    if (++at == period_) at = 0, ++period;
  }
  for (std::span<Need> needs(all.data(), count); !needs.empty(); ++slot.terms) {
    if (slot.terms == max_slot_terms || term_count_ == max_terms) return false;
    reach_ = std::max(reach_, take_term(needs, strands, terms_[term_count_++]));
  }
  return true;
}

void Pattern::run(std::byte* to, const std::byte* const* from, std::int64_t count) const {
  if (count < reach_) return run_bytes(to, from, {0, count});
  // Slots take turns over a stretch of the target that stays in the cache.
  constexpr std::int64_t stretch_bytes = 2048;
  const std::int64_t last = count - reach_;
  const std::int64_t steps = last / periods_ + 1;
  const std::int64_t stretch =
      slot_count_ == 1 ? steps : std::max<std::int64_t>(stretch_bytes / period_, 16);
  for (std::int64_t step = 0; step < steps; step += stretch) {
    run_steps(to, from, step * periods_, std::min(stretch, steps - step));
  }
  if ((steps - 1) * periods_ < last) run_steps(to, from, last, 1);
  run_bytes(to, from, {last + periods_, count});
}

void Pattern::run_steps(std::byte* to, const std::byte* const* from, std::int64_t first,
                        std::int64_t steps) const {
  const Pass pass{to + first * period_, from, first, steps, periods_, periods_ * period_};
  for (const Slot& slot : std::span(slots_.data(), slot_count_)) {
    functions_[slot.terms](slot, terms_.data() + slot.first_term, pass);
  }
}

void Pattern::run_bytes(std::byte* to, const std::byte* const* from, Interval periods) const {
  for (std::int64_t period = periods.lo; period < periods.hi; ++period) {
    for (int at = 0; at < period_; ++at) {
      const Origin& origin = origins_[at];
      to[period * period_ + at] = origin.stride == 0
                                      ? static_cast<std::byte>(origin.offset)
                                      : from[origin.strand][origin.offset + period * origin.stride];
    }
  }
}

}  // namespace mullion::detail
