#include "mullion/kernels/sliding/fold.h"

#include <cstdint>
#include <type_traits>
#include <utility>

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
  int axis;
  Slide slide;
  double scale;        // Of each tap of a sum.
  double divisor;      // Of a sum.
  std::uint64_t flip;  // The bits that turn the order of an extreme into that of a maximum.
};

// Sums, or takes maxima of floats or of unsigned integers.
template <class D, bool sums>
class Folder {
 public:
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;

  HWY_INLINE explicit Folder(const Fold& fold)
      : flip_(hn::BitCast(
            D(), hn::Set(hn::RebindToUnsigned<D>(), static_cast<hwy::MakeUnsigned<T>>(fold.flip)))),
        scale_(hn::Set(D(), static_cast<T>(sums ? fold.scale : 0))),
        divisor_(fold.divisor) {}

  HWY_INLINE V load(const T* in) const {
    if constexpr (sums) return hn::Mul(hn::LoadU(D(), in), scale_);
    return hn::Xor(hn::LoadU(D(), in), flip_);
  }
  HWY_INLINE V combine(V total, V value) const {
    return sums ? hn::Add(value, total) : maximum(value, total);
  }
  HWY_INLINE V finish(V total) const {
    if constexpr (sums) {
      return divisor_ == 1 ? total : hn::Div(total, hn::Set(D(), static_cast<T>(divisor_)));
    }
    return hn::Xor(total, flip_);
  }

 private:
  V flip_;
  V scale_;
  double divisor_;
};

template <class Element, bool sums>
struct FoldColumns {
  using T = Element;
  static constexpr int vectors = 4;
  static constexpr int stride = 1;

  const Fold* fold;
  std::int64_t step;  // From one tap to the next.

  template <int U, class D>
  HWY_INLINE void column(D d, const T* in, T* out, Loop rows, bool stream) const {
    const Folder<D, sums> folder(*fold);
    for (std::int64_t y = 0; y < rows.count; ++y) {
      const T* tap = in + y * rows.in;
      hn::Vec<D> totals[U];
      MULLION_UNROLL
      for (int u = 0; u < U; ++u) totals[u] = folder.load(tap + u * lanes_of<D>);
      HWY_UNROLL(1)
      for (std::int64_t k = 1; k < fold->slide.size; ++k) {
        tap += step;
        MULLION_UNROLL
        for (int u = 0; u < U; ++u) {
          totals[u] = folder.combine(totals[u], folder.load(tap + u * lanes_of<D>));
        }
      }
      MULLION_UNROLL
      for (auto& total : totals) total = folder.finish(total);
      store_row(d, totals, out + y * rows.out, stream);
    }
  }
};

template <class T, bool sums>
void run_fold(const Fold& fold, const Band& band) {
  sweep_band(FoldColumns<T, sums>{&fold, fold.slide.dilation * band.call.in_strides[fold.axis]},
             band);
}

std::uint64_t order_flip(DType dtype, Reduction kind) {
  const std::uint64_t sign = std::uint64_t{1} << (8 * size_of(dtype) - 1);
  if (is_float(dtype)) return kind == Reduction::min ? sign : 0;
  return (is_signed(dtype) ? sign : 0) ^ (kind == Reduction::min ? ~std::uint64_t{0} : 0);
}

struct PickFold {
  template <class T>
  static PassFunction of(Fold fold, Reduction kind) {
    if constexpr (std::is_floating_point_v<T>) {
      if (kind == Reduction::mean) return by_bands<T>(fold, run_fold<T, true>);
    }
    return by_bands<Wrapping<T>>(fold, run_fold<Wrapping<T>, false>);
  }
};

}  // namespace

Pass make_fold(DType dtype, Reduction kind, const Slides& slides, int axis, double scale,
               double divisor) {
  const Fold fold{axis, slides[axis], scale, divisor, order_flip(dtype, kind)};
  return sliding_pass(slides, -1, 0.004 + 0.008 * static_cast<double>(fold.slide.size),
                      for_arithmetic_type<PickFold>(dtype, fold, kind));
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(make_fold);

Pass fold_pass(DType dtype, Reduction kind, const Slides& slides, int axis, double scale,
               double divisor) {
  return HWY_DYNAMIC_DISPATCH(make_fold)(dtype, kind, slides, axis, scale, divisor);
}

}  // namespace mullion::detail
#endif
