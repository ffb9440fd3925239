#include "mullion/kernels/sliding/fold.h"

#include <cstdint>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/sliding/fold.cpp"
#include <hwy/foreach_target.h>  // Before highway.h.
#include <hwy/highway.h>

#include "mullion/kernels/simd/arithmetic-inl.h"
#include "mullion/kernels/sliding/sweep-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {
namespace {

struct Fold {
  Index strides;
  int axis;  // -1 for a single tap.
  Slide slide;
  double divisor;
};

template <class Element, Reduction kind>
struct FoldColumns {
  using T = Element;
  static constexpr int vectors = 4;

  std::int64_t taps;
  std::int64_t step;
  double divisor;

  template <class V>
  static HWY_INLINE V combine(V total, V value) {
    if constexpr (kind == Reduction::max) return maximum(value, total);
    if constexpr (kind == Reduction::min) return minimum(value, total);
    return hn::Add(value, total);
  }

  template <int U, class D>
  HWY_INLINE void column(D d, const T* in, T* out, Loop rows, bool stream) const {
    for (std::int64_t y = 0; y < rows.count; ++y) {
      const T* tap = in + y * rows.in;
      hn::Vec<D> totals[U];
      MULLION_UNROLL
      for (int u = 0; u < U; ++u) totals[u] = hn::LoadU(d, tap + u * lanes_of<D>);
      HWY_UNROLL(1)
      for (std::int64_t k = 1; k < taps; ++k) {
        tap += step;
        MULLION_UNROLL
        for (int u = 0; u < U; ++u) {
          totals[u] = combine(totals[u], hn::LoadU(d, tap + u * lanes_of<D>));
        }
      }
      if constexpr (kind == Reduction::mean) {
        MULLION_UNROLL
        for (auto& total : totals) total = hn::Div(total, hn::Set(d, static_cast<T>(divisor)));
      }
      store_row(d, totals, out + y * rows.out, stream);
    }
  }
};

template <class T, Reduction kind>
void run_fold(const Fold& fold, const Call& call) {
  const std::int64_t step =
      fold.axis < 0 ? 0 : fold.slide.dilation * call.inputs[0].strides()[fold.axis];
  sweep_tile(FoldColumns<T, kind>{fold.slide.size, step, fold.divisor},
             TileLoops(call, fold.strides, -1), call);
}

using RunFold = void (*)(const Fold&, const Call&);

template <class T>
RunFold choose_fold(Reduction kind) {
  if constexpr (std::is_floating_point_v<T>) {
    if (kind == Reduction::sum) return run_fold<T, Reduction::sum>;
    if (kind == Reduction::mean) return run_fold<T, Reduction::mean>;
  }
  return kind == Reduction::max ? run_fold<T, Reduction::max> : run_fold<T, Reduction::min>;
}

RunFold choose_fold(DType dtype, Reduction kind) {
  switch (dtype) {
    case DType::i8:
      return choose_fold<std::int8_t>(kind);
    case DType::i16:
      return choose_fold<std::int16_t>(kind);
    case DType::i32:
      return choose_fold<std::int32_t>(kind);
    case DType::i64:
      return choose_fold<std::int64_t>(kind);
    case DType::u8:
      return choose_fold<std::uint8_t>(kind);
    case DType::u16:
      return choose_fold<std::uint16_t>(kind);
    case DType::u32:
      return choose_fold<std::uint32_t>(kind);
    case DType::u64:
      return choose_fold<std::uint64_t>(kind);
    case DType::f32:
      return choose_fold<float>(kind);
    default:
      return choose_fold<double>(kind);
  }
}

}  // namespace

Pass make_fold(DType dtype, Reduction kind, const Slides& slides, double divisor) {
  const PerAxis<int> axes = tapped_axes(slides);
  const int axis = axes.rank() == 0 ? -1 : axes[0];
  const Fold fold{strides_of(slides), axis, axis < 0 ? Slide{} : slides[axis], divisor};
  return {window_of(slides), 0.01 + 0.008 * static_cast<double>(fold.slide.size), 0,
          [fold, run = choose_fold(dtype, kind)](const Call& call) { run(fold, call); }};
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(make_fold);

Pass fold_pass(DType dtype, Reduction kind, const Slides& slides, double divisor) {
  return HWY_DYNAMIC_DISPATCH(make_fold)(dtype, kind, slides, divisor);
}

}  // namespace mullion::detail
#endif
