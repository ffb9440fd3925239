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

// Folds in vectors of `bytes`.
template <class T, Reduction kind, int bytes>
struct RowFolder {
  using Lanes [[gnu::vector_size(bytes)]] = T;

  // Neighbouring vectors of all the rows, combined.
  template <int... u>
  struct Block {
    HWY_INLINE Block(const RowFold& fold, std::int64_t offset) : offset(offset) {
      ((total[u] = load(fold.rows[0], u)), ...);
      for (std::size_t k = 1; k < fold.rows.size(); ++k) {
        ((before[u] = total[u]), ...);
        ((total[u] = combine(total[u], load(fold.rows[k], u))), ...);
      }
      if constexpr (kind == Reduction::mean) {
        if (fold.divisor != 1) ((total[u] /= static_cast<T>(fold.divisor)), ...);
      }
    }
    HWY_INLINE void store(const RowFold& fold) const {
      (put(fold.to, u, total[u]), ...);
      if (fold.all_but_last != nullptr) (put(fold.all_but_last, u, before[u]), ...);
    }

    HWY_INLINE Lanes load(const FoldedRow& row, std::int64_t vector) const {
      Lanes x;
      std::memcpy(&x, row.data + offset + vector * bytes, bytes);
      if constexpr (kind == Reduction::mean) x *= static_cast<T>(row.scale);
      if constexpr (kind == Reduction::sum && std::is_integral_v<T>) return row.scale < 0 ? -x : x;
      return x;
    }
    HWY_INLINE void put(std::byte* row, std::int64_t vector, Lanes x) const {
      std::memcpy(row + offset + vector * bytes, &x, bytes);
    }

    std::int64_t offset;
    Lanes total[sizeof...(u)];
    Lanes before[sizeof...(u)] = {};
  };

  // The first test of an extreme keeps a NaN in `a`, and the second one in `b`.
  static HWY_INLINE Lanes combine(Lanes a, Lanes b) {
    if constexpr (kind == Reduction::max) return a != a ? a : a > b ? a : b;
    if constexpr (kind == Reduction::min) return a != a ? a : a < b ? a : b;
    return a + b;
  }

  // The last vector overlaps the one before it, so it is read before that one is written.
  static HWY_INLINE void run(const RowFold& fold, std::int64_t size) {
    if constexpr (bytes > sizeof(T)) {
      if (size < bytes) return RowFolder<T, kind, (bytes > 16 ? 16 : sizeof(T))>::run(fold, size);
    }
    std::int64_t at = 0;
    if constexpr (bytes >= 16) {
      for (; at + 5 * bytes <= size; at += 4 * bytes) Block<0, 1, 2, 3>(fold, at).store(fold);
    }
    const Block<0> last(fold, size - bytes);
    for (; at + bytes < size; at += bytes) Block<0>(fold, at).store(fold);
    last.store(fold);
  }
};

template <class T, Reduction kind>
void fold_row(const RowFold& given) {
  constexpr int bytes =
      hwy::HWY_NAMESPACE::MaxLanes(hwy::HWY_NAMESPACE::ScalableTag<std::uint8_t>());
  const RowFold fold = given;  // A copy, which the stores cannot alias.
  RowFolder<T, kind, bytes>::run(fold, fold.count * std::int64_t{sizeof(T)});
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
