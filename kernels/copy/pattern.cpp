#include "mullion/kernels/copy/pattern.h"

#include <algorithm>

#include "mullion/core/detail/math.h"
#include "mullion/kernels/copy/nest.h"

namespace mullion::detail {

void Pattern::run(std::byte* to, const std::byte* const* from, const Area& area) const {
  const std::int64_t pitch = std::int64_t{periods_} * period_;
  const std::int64_t steps = (area.periods - reach_) / periods_ + 1;
  const std::int64_t late_steps = ceil_div(area.periods, periods_) - steps;
  const std::int64_t first_late = area.periods - late_steps * periods_;
  // Early and late steps take turns over lines that stay in the cache.
  const std::int64_t height = std::max<std::int64_t>(stretch_bytes / (steps * pitch), 1);
  const int slot_bytes = shuffler_->slot_bytes;
  const Nest::Loop& all = area.lines;
  for (std::int64_t line = 0; line < all.count; line += height) {
    const Nest::Loop lines{std::min(height, all.count - line), all.to, all.from};
    std::byte* start = to + line * all.to;
    const bool streaming = area.streaming && pitch % slot_bytes == 0 && height == 1 &&
                           bytes_to_boundary(start, slot_bytes) == 0;
    run_early(
        {start, from, line * all.from, lines, 0, steps, periods_, pitch, streaming, area.ahead});
    if (late_steps == 0) continue;
    run_slots(late_slots_.data(), {start + first_late * period_, from, line * all.from, lines,
                                   first_late, late_steps, periods_, pitch});
  }
}

void Pattern::run_early(Pass pass) const {
  if (whole_ != nullptr) {
    return whole_({slots_.data(), slots_.data() + slot_count_}, terms_.data(), pass);
  }
  // Slots take turns too.
  std::int64_t left = pass.steps;
  const std::int64_t stretch =
      slot_count_ == 1 ? left : std::max<std::int64_t>(stretch_bytes / 2 / pass.pitch, 24);
  for (;; pass.to += stretch * pass.pitch, pass.first_period += stretch * periods_) {
    pass.steps = std::min(stretch, left);
    run_slots(slots_.data(), pass);
    if ((left -= pass.steps) == 0) return;
  }
}

void Pattern::run_slots(const Slot* slots, const Pass& pass) const {
  for (const Slot& slot : std::span(slots, slot_count_)) {
    shuffler_->one_slot[slot.terms]({&slot, 1}, terms_.data() + slot.first_term, pass);
  }
}

}  // namespace mullion::detail
