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
  int axis;  // -1 for a single tap.
  Slide slide;
  double divisor;      // Of a sum.
  std::uint64_t flip;  // The bits that turn the order of an extreme into that of a maximum.
};

// Sums, or takes maxima of floats or of unsigned integers.
template <class Element, bool sums>
struct FoldColumns {
  using T = Element;
  static constexpr int vectors = lanes_of<hn::ScalableTag<T>> * sizeof(T) < cache_line ? 4 : 2;

  std::int64_t taps;
  std::int64_t step;
  const Fold* fold;

  template <int U, class D>
  HWY_INLINE void column(D d, const T* in, T* out, Loop rows, bool stream) const {
    const hn::RebindToUnsigned<D> du;
    const auto flip = hn::BitCast(d, hn::Set(du, static_cast<hn::TFromD<decltype(du)>>(fold->flip)));
    const auto flipped = [flip](hn::Vec<D> v) HWY_ATTR { return sums ? v : hn::Xor(v, flip); };
    const double divisor = fold->divisor;
    for (std::int64_t y = 0; y < rows.count; ++y) {
      const T* tap = in + y * rows.in;
      hn::Vec<D> totals[U];
      MULLION_UNROLL
      for (int u = 0; u < U; ++u) totals[u] = flipped(hn::LoadU(d, tap + u * lanes_of<D>));
      HWY_UNROLL(1)
      for (std::int64_t k = 1; k < taps; ++k) {
        tap += step;
        MULLION_UNROLL
        for (int u = 0; u < U; ++u) {
          const auto value = flipped(hn::LoadU(d, tap + u * lanes_of<D>));
          totals[u] = sums ? hn::Add(value, totals[u]) : maximum(value, totals[u]);
        }
      }
      MULLION_UNROLL
      for (auto& total : totals) {
        if constexpr (sums) {
          if (divisor != 1) total = hn::Div(total, hn::Set(d, static_cast<T>(divisor)));
        }
        total = flipped(total);
      }
      store_row(d, totals, out + y * rows.out, stream);
    }
  }
};

template <class T, bool sums>
void run_fold(const Fold& fold, const Band& band) {
  const std::int64_t step =
      fold.axis < 0 ? 0 : fold.slide.dilation * band.call.in_strides[fold.axis];
  sweep_band(FoldColumns<T, sums>{fold.slide.size, step, &fold}, band);
}

template <class T>
Pass make_fold_of(Pass pass, const Fold& fold, Reduction kind) {
  if constexpr (std::is_floating_point_v<T>) {
    if (kind == Reduction::mean) return with_bands<T>(std::move(pass), fold, run_fold<T, true>);
  }
  return with_bands<T>(std::move(pass), fold, run_fold<T, false>);
}

std::uint64_t order_flip(DType dtype, Reduction kind) {
  const std::uint64_t sign = std::uint64_t{1} << (8 * size_of(dtype) - 1);
  if (is_float(dtype)) return kind == Reduction::min ? sign : 0;
  const bool has_sign = dtype >= DType::i8 && dtype <= DType::i64;
  return (has_sign ? sign : 0) ^ (kind == Reduction::min ? ~std::uint64_t{0} : 0);
}

struct PickFold {
  template <class T>
  static auto of() {
    return make_fold_of<Wrapping<T>>;
  }
};

}  // namespace

Pass make_fold(DType dtype, Reduction kind, const Slides& slides, double divisor) {
  const PerAxis<int> axes = tapped_axes(slides);
  const int axis = axes.rank() == 0 ? -1 : axes[0];
  const Fold fold{axis, axis < 0 ? Slide{} : slides[axis], divisor, order_flip(dtype, kind)};
  const double cost = 0.004 + 0.008 * static_cast<double>(fold.slide.size);
  return for_arithmetic_type<PickFold>(dtype)(sliding_pass(slides, -1, cost), fold, kind);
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
