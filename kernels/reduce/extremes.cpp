#include "mullion/kernels/reduce/extremes.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/reduce/extremes.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "mullion/kernels/simd/arithmetic-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {
namespace {

template <bool greatest, class V>
HWY_INLINE auto lanes_beyond(V x, V best) {
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    return hn::AndNot(greatest ? hn::Le(x, best) : hn::Ge(x, best), hn::Eq(best, best));
  } else {
    return greatest ? hn::Gt(x, best) : hn::Lt(x, best);
  }
}

// Brings the extremes of some columns, and the rows that have them, up to date with `rows`. Those
// are numbered from `number`, in lanes as wide as the elements.
template <bool greatest, class T>
HWY_INLINE void challenge(T* best, hwy::MakeUnsigned<T>* numbers, const FoldRows& rows,
                          int number) {
  const BoundedTag<T> d;
  const hn::RebindToUnsigned<decltype(d)> du;
  constexpr std::int64_t lanes = hn::MaxLanes(BoundedTag<T>());
  for (std::int64_t column = 0; column < rows.width; column += lanes) {
    // A column may be seen twice, since no element is beyond the best so far.
    const std::int64_t x = std::min(column, rows.width - lanes);
    auto held = hn::LoadU(d, best + x);
    auto at = hn::LoadU(du, numbers + x);
    auto row = hn::Set(du, number);
    for (std::int64_t y = 0; y < rows.count; ++y, row = hn::Add(row, hn::Set(du, 1))) {
      const T* from = reinterpret_cast<const T*>(rows.first + y * rows.pitch) + x;
      __builtin_prefetch(from + 16 * lanes);
      const auto next = hn::LoadU(d, from);
      const auto wins = lanes_beyond<greatest>(next, held);
      held = hn::IfThenElse(wins, next, held);
      at = hn::IfThenElse(hn::RebindMask(du, wins), row, at);
    }
    hn::StoreU(held, d, best + x);
    hn::StoreU(at, du, numbers + x);
  }
}

template <bool greatest, class T>
void extremes_down(std::int64_t* into, std::int64_t stride, const FoldRows& rows) {
  constexpr std::int64_t strip = 16384 / sizeof(T);
  constexpr std::int64_t lanes = max_vector_bytes / sizeof(T);
  constexpr std::int64_t numbered = 248;  // Rows are counted from 1 within this many, as bytes can.
  constexpr std::int64_t streams = 4;
  T best[strip];
  hwy::MakeUnsigned<T> numbers[strip];
  for (std::int64_t column = 0; column < rows.width; column += strip) {
    const std::int64_t left = std::min(column, rows.width - lanes);
    const std::int64_t width = std::min(strip, rows.width - left);
    const std::byte* first = rows.first + left * sizeof(T);
    std::memcpy(best, first, width * sizeof(T));
    for (std::int64_t top = 0; top < rows.count; top += numbered) {
      const std::int64_t end = std::min(top + numbered, rows.count);
      std::fill_n(numbers, width, top == 0 ? 1 : 0);
      for (std::int64_t y = top; y < end; y += streams) {
        const FoldRows some{first + y * rows.pitch, rows.pitch, std::min(streams, end - y), width};
        challenge<greatest>(best, numbers, some, static_cast<int>(y - top + 1));
      }
      for (std::int64_t x = 0; x < width; ++x) {
        if (numbers[x] > 0) into[(left + x) * stride] = top + static_cast<int>(numbers[x]) - 1;
      }
    }
  }
}

template <class T>
std::int64_t find_extreme(const std::byte* row, std::int64_t width, const std::byte* extreme) {
  const BoundedTag<T> d;
  constexpr std::int64_t lanes = hn::MaxLanes(BoundedTag<T>());
  const auto wanted = hn::Set(d, *reinterpret_cast<const T*>(extreme));
  for (std::int64_t column = 0; column < width; column += lanes) {
    const std::int64_t x = std::min(column, width - lanes);
    const auto some = hn::LoadU(d, reinterpret_cast<const T*>(row) + x);
    auto found = hn::Eq(some, wanted);
    if constexpr (std::is_floating_point_v<T>) found = hn::Or(found, hn::IsNaN(some));
    if (!hn::AllFalse(d, found)) return x + hn::FindFirstTrue(d, found);
  }
  return 0;
}

template <bool greatest, class T>
std::int64_t walk_to_extreme(const std::byte* first, std::int64_t pitch, std::int64_t length) {
  T best = *reinterpret_cast<const T*>(first);
  std::int64_t at = 0;
  for (std::int64_t i = 0; i < length; ++i) {
    const T x = *reinterpret_cast<const T*>(first + i * pitch);
    if constexpr (std::is_floating_point_v<T>) {
      if (__builtin_isnan(x)) return i;
    }
    const bool wins = greatest ? x > best : x < best;
    at = wins ? i : at;
    best = wins ? x : best;
  }
  return at;
}

template <int size>
void pick_from_rows(std::byte* into, const std::byte* first, std::int64_t stride,
                    const std::int64_t* rows, std::int64_t width) {
  for (std::int64_t x = 0; x < width; ++x) {
    std::memcpy(into + x * size, first + (x + rows[x] * stride) * size, size);
  }
}

struct PickExtremes {
  template <class T>
  static Extremes of(bool greatest) {
    return {greatest ? extremes_down<true, T> : extremes_down<false, T>, find_extreme<Wrapping<T>>,
            greatest ? walk_to_extreme<true, T> : walk_to_extreme<false, T>,
            pick_from_rows<sizeof(T)>};
  }
};

Extremes pick_extremes(DType type, bool greatest) {
  return for_arithmetic_type<PickExtremes>(type, greatest);
}

}  // namespace
}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(pick_extremes);

Extremes find_extremes(DType type, Reduction kind) {
  return HWY_DYNAMIC_DISPATCH(pick_extremes)(type, kind == Reduction::max);
}

}  // namespace mullion::detail
#endif
