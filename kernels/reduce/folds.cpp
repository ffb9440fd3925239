#include "mullion/kernels/reduce/folds.h"

#include <cmath>
#include <cstring>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/reduce/folds.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "mullion/kernels/simd/arithmetic-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {
namespace {

template <Reduction kind, class V>
HWY_INLINE V combine(V a, V b) {
  if constexpr (kind == Reduction::sum) return hn::Add(a, b);
  if constexpr (kind == Reduction::max) return maximum(a, b);
  if constexpr (kind == Reduction::min) return minimum(a, b);
}

// Loads elements of type T, widened if the lanes are wider.
template <class T, class D>
HWY_INLINE hn::Vec<D> load_elements(D d, const std::byte* row, std::int64_t x) {
  const auto v = hn::LoadU(hn::Rebind<T, D>(), reinterpret_cast<const T*>(row) + x);
  if constexpr (std::is_same_v<T, hn::TFromD<D>>) {
    return v;
  } else {
    return hn::PromoteTo(d, v);
  }
}

// Folds as many vectors side by side as there are indices, from column x.
template <class T, Reduction kind, int... i, class D>
HWY_INLINE void fold_columns(D d, const hn::TFromD<D>* start, hn::TFromD<D>* into,
                             const FoldRows& rows, std::int64_t x) {
  constexpr std::int64_t lanes = hn::MaxLanes(D());
  const std::byte* row = rows.first;
  hn::Vec<D> held[] = {load_elements<T>(d, row, x + i * lanes)...};
  if (start) ((held[i] = combine<kind>(hn::LoadU(d, start + x + i * lanes), held[i])), ...);
  for (std::int64_t left = rows.count - 1; left > 0; --left) {
    row += rows.pitch;
    ((held[i] = combine<kind>(held[i], load_elements<T>(d, row, x + i * lanes))), ...);
  }
  (hn::StoreU(held[i], d, into + i * lanes), ...);
}

template <class T, class Total, Reduction kind>
void fold_down(std::byte* into, const FoldRows& given, bool fresh) {
  const BoundedTag<Total> d;
  constexpr std::int64_t lanes = hn::MaxLanes(BoundedTag<Total>());
  const FoldRows rows = given;  // A copy, which the stores cannot alias.
  auto* out = reinterpret_cast<Total*>(into);
  const Total* start = fresh ? nullptr : out;
  if (rows.width < lanes) {
    for (std::int64_t x = 0; x < rows.width; ++x) {
      fold_columns<T, kind, 0>(hn::CappedTag<Total, 1>(), start, out + x, rows, x);
    }
    return;
  }
  // The last vector may overlap the others, so it is worked out before they are stored.
  Total last[lanes];
  fold_columns<T, kind, 0>(d, start, last, rows, rows.width - lanes);
  std::int64_t x = 0;
  for (; x + 4 * lanes <= rows.width; x += 4 * lanes) {
    fold_columns<T, kind, 0, 1, 2, 3>(d, start, out + x, rows, x);
  }
  for (; x + lanes < rows.width; x += lanes) fold_columns<T, kind, 0>(d, start, out + x, rows, x);
  hn::StoreU(hn::LoadU(d, last), d, out + rows.width - lanes);
}

template <Reduction kind, class D>
HWY_INLINE hn::TFromD<D> fold_lanes(D /*d*/, hn::Vec<D> v) {
  if constexpr (hn::MaxLanes(D()) == 1) {
    return hn::GetLane(v);
  } else {
    const hn::Half<D> half;
    return fold_lanes<kind>(half, combine<kind>(hn::LowerHalf(half, v), hn::UpperHalf(half, v)));
  }
}

template <class T, Reduction kind>
HWY_INLINE T fold_row(const T* row, std::int64_t width) {
  const BoundedTag<T> d;
  constexpr std::int64_t lanes = hn::MaxLanes(BoundedTag<T>());
  auto a = hn::LoadU(d, row);
  std::int64_t x = lanes;
  if (width >= 4 * lanes) {
    auto b = hn::LoadU(d, row + lanes);
    auto c = hn::LoadU(d, row + 2 * lanes);
    auto e = hn::LoadU(d, row + 3 * lanes);
    for (x = 4 * lanes; x + 4 * lanes <= width; x += 4 * lanes) {
      a = combine<kind>(hn::LoadU(d, row + x), a);
      b = combine<kind>(hn::LoadU(d, row + x + lanes), b);
      c = combine<kind>(hn::LoadU(d, row + x + 2 * lanes), c);
      e = combine<kind>(hn::LoadU(d, row + x + 3 * lanes), e);
    }
    a = combine<kind>(combine<kind>(a, b), combine<kind>(c, e));
  }
  for (; x + lanes <= width; x += lanes) a = combine<kind>(hn::LoadU(d, row + x), a);
  if (x < width) {
    const auto counted = hn::FirstN(d, x + lanes - width);
    a = hn::IfThenElse(counted, a, combine<kind>(hn::LoadU(d, row + width - lanes), a));
  }
  return fold_lanes<kind>(d, a);
}

template <class T, Reduction kind>
void fold_along(std::byte* into, const FoldRows& given) {
  const FoldRows rows = given;
  for (std::int64_t y = 0; y < rows.count; ++y) {
    reinterpret_cast<T*>(into)[y] =
        fold_row<T, kind>(reinterpret_cast<const T*>(rows.first + y * rows.pitch), rows.width);
  }
}

template <int size>
void copy_totals(std::byte* into, const std::byte* totals, std::int64_t count) {
  std::memcpy(into, totals, count * size);
}

void round_totals(std::byte* into, const std::byte* totals, std::int64_t count) {
  for (std::int64_t x = 0; x < count; ++x) {
    reinterpret_cast<float*>(into)[x] =
        static_cast<float>(reinterpret_cast<const double*>(totals)[x]);
  }
}

template <class T>
bool divide_row(std::byte* row, std::int64_t count, double divisor) {
  const BoundedTag<T> d;
  constexpr std::int64_t lanes = hn::MaxLanes(BoundedTag<T>());
  T* values = reinterpret_cast<T*>(row);
  const auto by = hn::Set(d, static_cast<T>(divisor));
  auto probe = hn::Zero(d);  // Zero times anything that is not finite is NaN.
  std::int64_t x = 0;
  for (; x + lanes <= count; x += lanes) {
    const auto sums = hn::LoadU(d, values + x);
    probe = hn::MulAdd(sums, hn::Zero(d), probe);
    hn::StoreU(hn::Div(sums, by), d, values + x);
  }
  bool finite = hn::AllTrue(d, hn::Eq(probe, hn::Zero(d)));
  for (; x < count; ++x) finite &= std::isfinite(values[x] /= static_cast<T>(divisor));
  return finite;
}

template <class T, Reduction kind>
Folds folds_of(int result_size) {
  constexpr bool widens = std::is_same_v<T, float> && kind == Reduction::sum;
  using Total = std::conditional_t<widens, double, T>;
  return {.size = sizeof(T),
          .total_size = sizeof(Total),
          .result_size = result_size,
          .down = fold_down<T, T, kind>,
          .absorb = fold_down<T, Total, kind>,
          .merge = fold_down<Total, Total, kind>,
          .along = fold_along<T, kind>,
          .narrow = result_size < int{sizeof(Total)} ? round_totals : copy_totals<sizeof(Total)>};
}

struct PickFolds {
  template <class T>
  static Folds of(Reduction kind, int result_size) {
    if (kind == Reduction::max) return folds_of<T, Reduction::max>(result_size);
    if (kind == Reduction::min) return folds_of<T, Reduction::min>(result_size);
    Folds folds = folds_of<Wrapping<T>, Reduction::sum>(result_size);
    if constexpr (std::is_floating_point_v<T>) {
      if (kind != Reduction::mean) return folds;
      folds.divide = divide_row<T>;
      folds.divide_totals = divide_row<double>;
    }
    return folds;
  }
};

Folds pick_folds(DType type, Reduction kind, DType result) {
  return for_arithmetic_type<PickFolds>(type, kind, size_of(result));
}

}  // namespace
}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(pick_folds);

Folds find_folds(DType type, Reduction kind, DType result) {
  return HWY_DYNAMIC_DISPATCH(pick_folds)(type, kind, result);
}

}  // namespace mullion::detail
#endif
