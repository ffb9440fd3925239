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

// The taps on one axis.
struct FoldLine {
  int axis = -1;  // For a single tap.
  Slide slide;

  std::int64_t step(const PassCall& call) const {
    return axis < 0 ? 0 : slide.dilation * call.in_strides[axis];
  }
};

struct Fold {
  FoldLine outer;
  FoldLine inner;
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
        divisor_(fold.divisor) {}

  HWY_INLINE V load(const T* in) const {
    return sums ? hn::LoadU(D(), in) : hn::Xor(hn::LoadU(D(), in), flip_);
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
  double divisor_;
};

// Any taps on up to two axes.
template <class Element, bool sums>
struct FoldColumns {
  using T = Element;
  static constexpr int vectors = 4;
  static constexpr int stride = 1;

  const Fold* fold;
  std::int64_t outer_step;
  std::int64_t inner_step;

  template <int U, class D>
  HWY_INLINE void column(D d, const T* in, T* out, Loop rows, bool stream) const {
    const Folder<D, sums> folder(*fold);
    const std::int64_t width = fold->inner.slide.size;
    const std::int64_t taps = fold->outer.slide.size * width;
    const std::int64_t to_next_line = outer_step - (width - 1) * inner_step;
    for (std::int64_t y = 0; y < rows.count; ++y) {
      const T* tap = in + y * rows.in;
      hn::Vec<D> totals[U];
      MULLION_UNROLL
      for (int u = 0; u < U; ++u) totals[u] = folder.load(tap + u * lanes_of<D>);
      HWY_UNROLL(1)
      for (std::int64_t k = 1, line_end = width; k < taps; ++k) {
        tap += k == line_end ? to_next_line : inner_step;
        line_end += k == line_end ? width : 0;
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

// The inner taps are `width` adjacent elements, 2 or 3, at a stride of 2. The outer taps are folded
// as they lie in memory, and only the result is split into even and odd lanes.
template <class Element, bool sums, int width>
struct HalvingColumns {
  using T = Element;
  static constexpr int vectors = 2;
  static constexpr int stride = 2;

  const Fold* fold;
  std::int64_t outer_step;

  template <class D>
  HWY_INLINE hn::Vec<D> fold_at(D d, const Folder<D, sums>& folder, const T* tap,
                                std::int64_t height) const {
    // Two vectors from the first tap on, and for a third tap two more from the second.
    constexpr std::int64_t lanes = lanes_of<D>;
    constexpr int count = 2 * (width - 1);
    hn::Vec<D> totals[count];
    MULLION_UNROLL
    for (int k = 0; k < count; ++k) totals[k] = folder.load(tap + k % 2 * lanes + k / 2);
    HWY_UNROLL(1)
    for (std::int64_t row = 1; row < height; ++row) {
      tap += outer_step;
      MULLION_UNROLL
      for (int k = 0; k < count; ++k) {
        totals[k] = folder.combine(totals[k], folder.load(tap + k % 2 * lanes + k / 2));
      }
    }
    if constexpr (lanes > 1) {
      const auto even = hn::ConcatEven(d, totals[1], totals[0]);
      MULLION_UNROLL
      for (int k = 1; k < count; k += 2) totals[k] = hn::ConcatOdd(d, totals[k], totals[k - 1]);
      totals[0] = even;
    }
    const auto pair = folder.combine(totals[0], totals[1]);
    return folder.finish(width == 2 ? pair : folder.combine(pair, totals[count - 1]));
  }

  template <int U, class D>
  HWY_INLINE void column(D d, const T* in, T* out, Loop rows, bool stream) const {
    const Folder<D, sums> folder(*fold);
    const std::int64_t height = fold->outer.slide.size;
    for (std::int64_t y = 0; y < rows.count; ++y) {
      hn::Vec<D> results[U];
      MULLION_UNROLL
      for (int u = 0; u < U; ++u) {
        results[u] = fold_at(d, folder, in + y * rows.in + 2 * u * lanes_of<D>, height);
      }
      store_row(d, results, out + y * rows.out, stream);
    }
  }
};

template <class T, bool sums>
void run_fold(const Fold& fold, const Band& band) {
  sweep_band(FoldColumns<T, sums>{&fold, fold.outer.step(band.call), fold.inner.step(band.call)},
             band);
}

template <class T, bool sums, int width>
void run_halving(const Fold& fold, const Band& band) {
  sweep_band(HalvingColumns<T, sums, width>{&fold, fold.outer.step(band.call)}, band);
}

template <class T, bool sums>
PassFunction fold_function(const Fold& fold, bool halves) {
  if constexpr (sizeof(T) < 8) {
    if (halves) {
      return by_bands<T>(
          fold, fold.inner.slide.size == 2 ? run_halving<T, sums, 2> : run_halving<T, sums, 3>);
    }
  }
  return by_bands<T>(fold, run_fold<T, sums>);
}

std::uint64_t order_flip(DType dtype, Reduction kind) {
  const std::uint64_t sign = std::uint64_t{1} << (8 * size_of(dtype) - 1);
  if (is_float(dtype)) return kind == Reduction::min ? sign : 0;
  const bool has_sign = dtype >= DType::i8 && dtype <= DType::i64;
  return (has_sign ? sign : 0) ^ (kind == Reduction::min ? ~std::uint64_t{0} : 0);
}

struct PickFold {
  template <class T>
  static PassFunction of(Fold fold, Reduction kind, bool halves) {
    if constexpr (std::is_floating_point_v<T>) {
      if (kind == Reduction::mean) return fold_function<T, true>(fold, halves);
    }
    return fold_function<Wrapping<T>, false>(fold, halves);
  }
};

}  // namespace

Pass make_fold(DType dtype, Reduction kind, const Slides& slides, double divisor) {
  Fold fold{.divisor = divisor, .flip = order_flip(dtype, kind)};
  for (const int axis : tapped_axes(slides)) {
    fold.outer = std::exchange(fold.inner, {axis, slides[axis]});
  }
  const bool halves =
      fold.inner.axis + 1 == slides.rank() && folds_by_halving(dtype, fold.inner.slide);
  const double taps = static_cast<double>(fold.outer.slide.size) * fold.inner.slide.size;
  return sliding_pass(slides, -1, 0.004 + 0.008 * taps,
                      for_arithmetic_type<PickFold>(dtype, fold, kind, halves));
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
