// Works out a pattern's loads and shuffles from its strands.
#include <algorithm>
#include <bit>
#include <cstdlib>

#include "mullion/core/detail/math.h"
#include "mullion/kernels/copy/nest.h"
#include "mullion/kernels/copy/pattern.h"
#include "mullion/kernels/copy/rows.h"

namespace mullion::detail {
namespace {

// Where a byte of the period comes from. In a fill, `stride` is 0 and `offset` is its value.
struct Origin {
  std::int64_t offset;
  std::int32_t stride;
  std::int32_t strand;
};

// A source byte that a slot needs. Its position grows in the direction that its strand moves.
struct Need {
  std::int64_t position;
  std::int32_t stride;
  int source;
  int strand;
  int period;  // From the step's first. Negative only in a late slot.
  int lane;    // In the slot.

  bool shares_row(const Need& other) const {
    return source == other.source && stride == other.stride;
  }
};

std::int64_t number_of(const std::byte* address) {
  return static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(address));
}

bool is_sparse(std::span<const Strand> strands) {
  const Nest& nest = *strands[0].nest;
  const Nest::Loop& row = nest.loops[strands[0].row];
  return strands.size() == 1 && std::abs(row.from) >= 2 * row.to && bytes_of(nest) > 8192;
}

// Roughly the cycles that moving a period as rows would take.
std::int64_t row_cycles(std::span<const Strand> strands) {
  std::int64_t cycles = 0;
  for (const Strand& strand : strands) {
    Nest cell = *strand.nest;
    cell.rank = strand.row;
    merge_loops(cell);
    if (cell.width >= least_streamed_row) return 0;  // Such rows move as fast as memory allows.
    const bool one_move = std::has_single_bit(static_cast<std::uint64_t>(cell.width)) ||
                          (strands.size() == 1 && rows_may_spill(*strand.nest));
    cycles += bytes_of(cell) / cell.width * ((one_move ? 1 : 2) + cell.width / 32);
  }
  return cycles;
}

}  // namespace

class Pattern::Compiler {
 public:
  Compiler(Pattern& pattern, std::span<const Strand> strands, const Shuffler& shuffler)
      : made_(pattern),
        strands_(strands),
        part_bytes_(shuffler.part_bytes),
        slot_bytes_(shuffler.slot_bytes) {
    const int period = made_.period_;
    made_.shuffler_ = &shuffler;
    made_.periods_ = std::max(slot_bytes_ / period, 1);
    made_.reach_ = static_cast<int>(ceil_div(slot_bytes_, period));
    made_.late_reach_ = made_.reach_ - made_.periods_;
    made_.slot_count_ = 0;
  }

  bool compile() {
    const int period = made_.period_;
    if (!trace()) return false;
    for (int offset = 0; offset < period; offset += slot_bytes_) {
      const int at = std::max(std::min(offset, period - slot_bytes_), 0);
      if (!make_slot(made_.slots_[made_.slot_count_++], at, false)) return false;
    }
    const std::int64_t half_cycles = made_.slot_count_ * slot_bytes_ / 32 + 2 * term_count_;
    if (half_cycles >= 2 * made_.periods_ * row_cycles(strands_)) return false;
    made_.whole_ = unify_slots();
    for (int k = 0; k < made_.slot_count_; ++k) {
      const int at = std::min(k * slot_bytes_, made_.periods_ * period - slot_bytes_);
      if (!make_slot(made_.late_slots_[k], at, true)) return false;
    }
    return true;
  }

 private:
  bool trace() {
    constexpr std::int64_t widest_stride = 1 << 20;
    for (int k = 0; k < std::ssize(strands_); ++k) {
      Nest cell = *strands_[k].nest;
      const Nest::Loop row = cell.loops[strands_[k].row];
      const std::int64_t pace = std::abs(row.from);
      // Two bytes in one load are known to share a row only if both their courses are long.
      const bool loads_safely = pace < cell.row_bytes && pace * row.count >= 2 * part_bytes_;
      if (!is_fill(cell) && (!loads_safely || pace > widest_stride)) return false;
      cell.rank = strands_[k].row;
      for_each_position(cell, 0, cell.to, cell.from, [&](std::byte* to, const std::byte* from) {
        Origin* origins = &origins_[to - strands_[0].nest->to];
        for (int i = 0; i < cell.width; ++i) {
          const auto filling = static_cast<std::uint8_t>(cell.fill >> (i % 8 * 8));
          origins[i] = {is_fill(cell) ? filling : from - cell.from + i,
                        static_cast<std::int32_t>(row.from), k};
        }
      });
    }
    return true;
  }

  // Also sets the part's fill bytes.
  std::span<Need> needs_of(Slot& slot, int part) {
    std::size_t count = 0;
    const int start = slot.offset + part * part_bytes_;
    auto period = static_cast<int>(floor_div(start, made_.period_));
    int at = start - period * made_.period_;
    for (int lane = part * part_bytes_; lane < (part + 1) * part_bytes_ && period < made_.periods_;
         ++lane) {
      const Origin& origin = origins_[at];
      if (origin.stride == 0) {
        slot.fill[lane] = static_cast<std::uint8_t>(origin.offset);
      } else {
        const Nest& nest = *strands_[origin.strand].nest;
        const std::int64_t address =
            number_of(nest.from) + origin.offset + std::int64_t{period} * origin.stride;
        needs_[part][count++] = {origin.stride > 0 ? address : -address,
                                 origin.stride,
                                 nest.source,
                                 origin.strand,
                                 period,
                                 lane};
      }
      if (++at == made_.period_) at = 0, ++period;
    }
    return {needs_[part].data(), count};
  }

  bool make_slot(Slot& slot, int offset, bool late) {
    slot = {.fill = {}, .offset = offset, .first_term = term_count_, .terms = 0};
    std::array<std::span<Need>, 2> needs = {needs_of(slot, 0)};
    if (part_bytes_ < slot_bytes_) needs[1] = needs_of(slot, 1);
    for (; !needs[0].empty() || !needs[1].empty(); ++slot.terms) {
      if (slot.terms == max_slot_terms || term_count_ == max_terms) return false;
      Term& term = made_.terms_[term_count_++];
      term.shuffle.fill(no_byte);
      // A part that needs nothing more repeats the other's load.
      const int busy = needs[0].empty() ? 1 : 0;
      term.loads.fill(take_load(needs[busy], term.shuffle, late));
      if (busy == 0 && !needs[1].empty()) term.loads[1] = take_load(needs[1], term.shuffle, late);
    }
    return true;
  }

  // The load of the earliest need of some source row. Takes all that it serves out of `needs`.
  Load take_load(std::span<Need>& needs, Bytes& shuffle, bool late) {
    Need first = needs[0];
    for (const Need& need : needs) {
      if (need.shares_row(first) && need.position < first.position) first = need;
    }
    const auto served = std::partition(needs.begin(), needs.end(), [&](const Need& need) {
      return !need.shares_row(first) || need.position >= first.position + part_bytes_;
    });
    const Need last = *std::max_element(
        served, needs.end(), [](const Need& a, const Need& b) { return a.position < b.position; });
    const std::int64_t start = place_load(first, last, late);
    const std::int64_t end = start + part_bytes_ - 1;
    const bool forwards = first.stride > 0;
    for (auto need = served; need != needs.end(); ++need) {
      shuffle[need->lane] = forwards ? need->position - start : end - need->position;
    }
    needs = needs.first(served - needs.begin());
    return {(forwards ? start : -end) - number_of(strands_[first.strand].nest->from), first.stride,
            first.strand};
  }

  // A load starts as early as it can, so that it runs little past the last byte that it needs.
  std::int64_t place_load(const Need& first, const Need& last, bool late) {
    const std::int64_t pace = std::abs(first.stride);
    const auto periods_in = [&](std::int64_t bytes) {
      return static_cast<int>(ceil_div(bytes, pace));
    };
    const std::int64_t earliest = last.position - (part_bytes_ - 1);
    if (late) {
      made_.late_reach_ =
          std::max(made_.late_reach_, periods_in(first.position - earliest) - first.period);
      return earliest;
    }
    const std::int64_t start = std::max(earliest, first.position - first.period * pace);
    made_.reach_ = std::max(made_.reach_, last.period + 1 + periods_in(start - earliest));
    return start;
  }

  // Gives all slots as many terms as the one with most, and all loads one strand, if a function can
  // then write whole periods.
  SlotFunction unify_slots() {
    const std::span<Slot> slots(made_.slots_.data(), made_.slot_count_);
    int most = 0;
    for (const Slot& slot : slots) most = std::max(most, slot.terms);
    const SlotFunction function =
        most > 0 ? made_.shuffler_->all_slots(made_.slot_count_, most) : nullptr;
    if (function == nullptr || !rebase_loads()) return nullptr;
    Term idle = made_.terms_[0];
    idle.shuffle.fill(no_byte);
    term_count_ = made_.slot_count_ * most;
    for (int k = term_count_ - 1; k >= 0; --k) {
      const Slot& slot = slots[k / most];
      made_.terms_[k] = k % most < slot.terms ? made_.terms_[slot.first_term + k % most] : idle;
    }
    return function;
  }

  bool rebase_loads() {
    const Load first = made_.terms_[0].loads[0];
    const Nest& base = *strands_[first.strand].nest;
    for (Term& term : std::span(made_.terms_.data(), term_count_)) {
      for (Load& load : term.loads) {
        const Nest& nest = *strands_[load.strand].nest;
        if (nest.source != base.source || load.stride != first.stride) return false;
        load = {load.offset + (nest.from - base.from), load.stride, first.strand};
      }
    }
    return true;
  }

  Pattern& made_;
  std::span<const Strand> strands_;
  int part_bytes_;
  int slot_bytes_;
  int term_count_ = 0;
  std::array<Origin, longest_period> origins_;
  std::array<std::array<Need, max_slot_bytes>, 2> needs_;
};

bool Pattern::compile(std::span<const Strand> strands) {
  const Nest::Loop& row = strands[0].nest->loops[strands[0].row];
  if (row.to > longest_period) return false;
  period_ = static_cast<int>(row.to);
  for (const Shuffler& shuffler : shufflers()) {
    // Wide loads mostly straddle two lines, which costs more than it saves if few bytes are kept.
    if (is_sparse(strands) && &shuffler != &shufflers().back()) continue;
    if (Compiler(*this, strands, shuffler).compile() && row.count >= least_count()) {
      return true;
    }
  }
  return false;
}

}  // namespace mullion::detail
