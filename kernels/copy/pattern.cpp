#include "mullion/kernels/copy/pattern.h"

#include <algorithm>

#include "mullion/core/detail/math.h"
#include "mullion/kernels/copy/nest.h"

namespace mullion::detail {

void Pattern::run(std::byte* to, const std::byte* const* from, std::int64_t count, bool streaming,
                  std::int64_t ahead) const {
  const std::int64_t pitch = std::int64_t{periods_} * period_;
  const std::int64_t steps = (count - reach_) / periods_ + 1;
  if (whole_ != nullptr) {
    streaming = streaming && pitch % slot_bytes == 0 && steps * pitch >= 2048 &&
                bytes_to_boundary(to, slot_bytes) == 0;
    whole_({slots_.data(), slots_.data() + slot_count_}, terms_.data(),
           {to, from, 0, steps, periods_, pitch, streaming, ahead});
  } else {
    // Slots take turns over a stretch of the target that stays in the cache.
    const std::int64_t stretch =
        slot_count_ == 1 ? steps : std::max<std::int64_t>(2048 / pitch, 24);
    for (std::int64_t step = 0; step < steps; step += stretch) {
      run_slots(slots_.data(), {to + step * pitch, from, step * periods_,
                                std::min(stretch, steps - step), periods_, pitch});
    }
  }
  const std::int64_t late_steps = ceil_div(count, periods_) - steps;
  if (late_steps == 0) return;
  const std::int64_t first = count - late_steps * periods_;
  run_slots(late_slots_.data(), {to + first * period_, from, first, late_steps, periods_, pitch});
}

void Pattern::run_slots(const Slot* slots, const Pass& pass) const {
  for (const Slot& slot : std::span(slots, slot_count_)) {
    functions_[slot.terms]({&slot, 1}, terms_.data() + slot.first_term, pass);
  }
}

}  // namespace mullion::detail
