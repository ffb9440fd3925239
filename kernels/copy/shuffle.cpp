// The inner loops of patterns.
#include <algorithm>
#include <span>
#include <type_traits>

#include "mullion/kernels/copy/nest.h"
#include "mullion/kernels/copy/pattern.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/copy/shuffle.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "mullion/kernels/copy/moves-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {
namespace {

using Vector = Wide<std::uint8_t>;
constexpr int halves = wide_bytes / Pattern::load_bytes;  // Of a slot, in one vector.

// A vector's worth of a slot of `count` terms, in variables that can stay in registers. With
// `one_stride`, all its loads are from one strand.
template <int count, bool one_stride>
struct SlotPart {
  HWY_INLINE void load(const Pattern::Slot& slot, const Pattern::Term* terms,
                       const Pattern::Pass& pass, int first_half) {
    const int lane = first_half * Pattern::load_bytes;
    offset = slot.offset + lane;
    fill = hn::LoadU(Vector(), slot.fill.data() + lane);
    HWY_UNROLL(8)
    for (int t = 0; t < count; ++t) {
      shuffles[t] = hn::LoadU(Vector(), terms[t].shuffle.data() + lane);
      HWY_UNROLL(2)
      for (int h = 0; h < halves; ++h) {
        const Pattern::Load& load = terms[t].loads[first_half + h];
        from[t][h] = pass.from[load.strand] + (load.offset + pass.first_period * load.stride);
        strides[t][h] = load.stride * pass.periods;
      }
    }
  }

  // With one stride, `step` counts bytes.
  HWY_INLINE void write(std::byte* to, std::int64_t step, bool streaming) const {
    const auto address = [&](int t, int h) {
      return from[t][h] + (one_stride ? step : step * strides[t][h]);
    };
    auto bytes = fill;
    HWY_UNROLL(8)
    for (int t = 0; t < count; ++t) {
      const auto loaded = load_halves(Vector(), address(t, 0), address(t, halves - 1));
      bytes = hn::Or(bytes, hn::TableLookupBytesOr0(loaded, shuffles[t]));
    }
    store_or_stream(bytes, Vector(), to + offset, streaming);
  }

  std::int64_t offset;
  hn::Vec<Vector> fill;
  hn::Vec<Vector> shuffles[count + 1];
  const std::byte* from[count + 1][halves];
  std::int64_t strides[count + 1][halves];
};

template <int slot_count, int count, bool one_stride>
void write_slots(std::span<const Pattern::Slot> slots, const Pattern::Term* terms,
                 const Pattern::Pass& pass) {
  constexpr int in_slot = 2 / halves;
  SlotPart<count, one_stride> parts[slot_count * in_slot];
  HWY_UNROLL(8)
  for (int k = 0; k < slot_count * in_slot; ++k) {
    parts[k].load(slots[k / in_slot], terms + k / in_slot * count, pass, k % in_slot);
  }
  const std::int64_t pitch = pass.pitch;
  const std::int64_t ahead = pass.ahead;
  const std::int64_t increment = one_stride ? parts[0].strides[0][0] : 1;
  const auto run = [&](auto far, bool streaming) HWY_ATTR {
    std::byte* to = pass.to;
    for (std::int64_t left = pass.steps, step = 0; left > 0;
         --left, step += increment, to += pitch) {
      if (one_stride && far && ahead != 0) {
        prefetch(parts[0].from[0][0], step + ahead);
        prefetch(parts[0].from[0][0], step + ahead + increment / 2);
      }
      HWY_UNROLL(8)
      for (int k = 0; k < slot_count * in_slot; ++k) parts[k].write(to, step, far && streaming);
    }
  };
  if (one_stride && (pass.streaming || ahead != 0)) return run(std::true_type(), pass.streaming);
  run(std::false_type(), false);
}

// Any number of slots, whose tables stay in memory. All their loads are from one strand.
template <int count>
void write_periods(std::span<const Pattern::Slot> slots, const Pattern::Term* terms,
                   const Pattern::Pass& pass) {
  const Vector d;
  const std::int64_t stride = terms[0].loads[0].stride;
  const std::int64_t period = pass.pitch;
  const bool streaming = pass.streaming;
  const std::byte* from = pass.from[terms[0].loads[0].strand];
  for (std::byte *to = pass.to, *end = to + pass.steps * period; to < end;
       to += period, from += stride) {
    const Pattern::Term* term = terms;
    std::int64_t next = 0;
    for (const Pattern::Slot& slot : slots) {
      const std::int64_t offset = std::min(next, period - Pattern::slot_bytes);
      HWY_UNROLL(2)
      for (int half = 0; half < 2; half += halves) {
        const int lane = half * Pattern::load_bytes;
        auto bytes = hn::LoadU(d, slot.fill.data() + lane);
        HWY_UNROLL(3)
        for (int t = 0; t < count; ++t) {
          const auto loaded =
              load_halves(d, from + term[t].loads[half].offset, from + term[t].loads[1].offset);
          bytes = hn::Or(
              bytes, hn::TableLookupBytesOr0(loaded, hn::LoadU(d, term[t].shuffle.data() + lane)));
        }
        store_or_stream(bytes, d, to + offset + lane, streaming);
      }
      term += count;
      next += Pattern::slot_bytes;
    }
  }
}

}  // namespace

Pattern::SlotFunction pick_period_function(int slots, int terms) {
  static constexpr Pattern::SlotFunction one_slot[] = {
      write_slots<1, 1, true>, write_slots<1, 2, true>, write_slots<1, 3, true>,
      write_slots<1, 4, true>};
  if (slots == 1) return terms <= 4 ? one_slot[terms - 1] : nullptr;
  if (terms == 1 && slots <= 3)
    return slots == 2 ? write_slots<2, 1, true> : write_slots<3, 1, true>;
  if (terms == 2 && slots <= 3)
    return slots == 2 ? write_slots<2, 2, true> : write_slots<3, 2, true>;
  if (terms <= 2) return terms == 1 ? write_periods<1> : write_periods<2>;
  return terms == 3 ? write_periods<3> : nullptr;
}

const Pattern::SlotFunction* pick_slot_functions() {
  static constexpr Pattern::SlotFunction functions[Pattern::max_slot_terms + 1] = {
      write_slots<1, 0, false>, write_slots<1, 1, false>, write_slots<1, 2, false>,
      write_slots<1, 3, false>, write_slots<1, 4, false>, write_slots<1, 5, false>,
      write_slots<1, 6, false>};
  return functions;
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(pick_slot_functions);
HWY_EXPORT(pick_period_function);

Pattern::SlotFunction period_function(int slots, int terms) {
  return HWY_DYNAMIC_DISPATCH(pick_period_function)(slots, terms);
}

const Pattern::SlotFunction* slot_functions() {
  return HWY_DYNAMIC_DISPATCH(pick_slot_functions)();
}

}  // namespace mullion::detail
#endif
