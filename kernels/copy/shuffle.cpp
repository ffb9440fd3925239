// The inner loops of patterns.
#include "mullion/kernels/copy/nest.h"
#include "mullion/kernels/copy/pattern.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/copy/shuffle.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <int count>
void write_slot(const Pattern::Slot& slot, const Pattern::Term* terms, const Pattern::Pass& pass) {
  const hn::Full128<std::uint8_t> d;
  const auto fill = hn::LoadU(d, slot.fill.data());
  hn::Vec<decltype(d)> shuffles[count + 1];
  const std::byte* from[count + 1];
  std::int64_t strides[count + 1];
  HWY_UNROLL(8)
  for (int t = 0; t < count; ++t) {
    shuffles[t] = hn::LoadU(d, terms[t].shuffle.data());
    from[t] = pass.from[terms[t].strand] + (terms[t].offset + pass.first_period * terms[t].stride);
    strides[t] = terms[t].stride * pass.periods;
  }
  std::byte* to = pass.to + slot.offset;
  const std::int64_t pitch = pass.pitch;
  const std::int64_t steps = pass.steps;
  HWY_UNROLL(2)
  for (std::int64_t step = 0; step < steps; ++step) {
    auto bytes = fill;
    HWY_UNROLL(8)
    for (int t = 0; t < count; ++t) {
      const auto loaded = hn::LoadU(d, lanes_at(from[t] + step * strides[t]));
      bytes = hn::Or(bytes, hn::TableLookupBytesOr0(loaded, shuffles[t]));
    }
    hn::StoreU(bytes, d, lanes_at(to + step * pitch));
  }
}

}  // namespace

const Pattern::SlotFunction* pick_slot_functions() {
  static constexpr Pattern::SlotFunction functions[Pattern::max_slot_terms + 1] = {
      write_slot<0>, write_slot<1>, write_slot<2>, write_slot<3>, write_slot<4>,
      write_slot<5>, write_slot<6>, write_slot<7>, write_slot<8>};
  return functions;
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(pick_slot_functions);

const Pattern::SlotFunction* slot_functions() {
  return HWY_DYNAMIC_DISPATCH(pick_slot_functions)();
}

}  // namespace mullion::detail
#endif
