#include "mullion/kernels/sliding/row_folds.h"

#include <cstring>

#include "mullion/kernels/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/sliding/row_folds.cpp"
#include <hwy/foreach_target.h>  // Before highway.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {
namespace {

// Takes vectors of `bytes` from element `at` on, and leaves the rest to narrower ones.
template <class T, Reduction kind, int bytes>
HWY_INLINE void fold_from(const RowFold& row, std::int64_t at) {
  using Lanes [[gnu::vector_size(bytes)]] = T;
  constexpr std::int64_t size = sizeof(T);
  for (; at + bytes / size <= row.count; at += bytes / size) {
    Lanes a;
    std::memcpy(&a, row.a + at * size, bytes);
    if constexpr (kind == Reduction::mean) a *= static_cast<T>(row.a_scale);
    if (row.b != nullptr) {
      Lanes b;
      std::memcpy(&b, row.b + at * size, bytes);
      if constexpr (kind == Reduction::sum) a += b;
      if constexpr (kind == Reduction::mean) a += b * static_cast<T>(row.b_scale);
      // The second test keeps a NaN in `a`, and the first one in `b`.
      if constexpr (kind == Reduction::max) a = a != a ? a : a > b ? a : b;
      if constexpr (kind == Reduction::min) a = a != a ? a : a < b ? a : b;
    }
    if constexpr (kind == Reduction::mean) {
      if (row.divisor != 1) a /= static_cast<T>(row.divisor);
    }
    std::memcpy(row.to + at * size, &a, bytes);
  }
  if constexpr (bytes > size) fold_from<T, kind, (bytes > 16 ? 16 : size)>(row, at);
}

template <class T, Reduction kind>
void fold_row(const RowFold& given) {
  const RowFold row = given;
  fold_from<T, kind, hwy::HWY_NAMESPACE::MaxLanes(hwy::HWY_NAMESPACE::ScalableTag<std::uint8_t>())>(
      row, 0);
}

struct PickRowFold {
  template <class T>
  static RowFoldFunction of(Reduction kind) {
    if constexpr (std::is_floating_point_v<T>) {
      if (kind == Reduction::mean) return fold_row<T, Reduction::mean>;
    }
    if (kind == Reduction::sum) return fold_row<Wrapping<T>, Reduction::sum>;
    return kind == Reduction::max ? fold_row<T, Reduction::max> : fold_row<T, Reduction::min>;
  }
};

}  // namespace

RowFoldFunction pick_row_fold(DType type, Reduction kind) {
  return for_arithmetic_type<PickRowFold>(type, kind);
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(pick_row_fold);

RowFoldFunction find_row_fold(DType type, Reduction kind) {
  return HWY_DYNAMIC_DISPATCH(pick_row_fold)(type, kind);
}

}  // namespace mullion::detail
#endif
