#include "mullion/kernels/scan/recurrence.h"

#include <algorithm>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/scan/recurrence.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "mullion/kernels/simd/arithmetic-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {
namespace {

// Scans as many vectors side by side as there are indices, from column x.
template <bool decays, int... i, class D, class T>
HWY_INLINE void scan_columns(D d, T* last, const ScanRows& rows, T decay, std::int64_t x) {
  constexpr std::int64_t lanes = hn::MaxLanes(D());
  hn::Vec<D> held[] = {hn::LoadU(d, last + x + i * lanes)...};
  for (std::int64_t y = 0; y < rows.count; ++y) {
    const T* in = reinterpret_cast<const T*>(rows.in + y * rows.in_pitch) + x;
    T* out = reinterpret_cast<T*>(rows.out + y * rows.out_pitch) + x;
    if constexpr (decays) ((held[i] = hn::Mul(held[i], hn::Set(d, decay))), ...);
    ((held[i] = hn::Add(hn::LoadU(d, in + i * lanes), held[i])), ...);
    (hn::StoreU(held[i], d, out + i * lanes), ...);
  }
  (hn::StoreU(held[i], d, last + x + i * lanes), ...);
}

// Less than two vectors are left. They cannot overlap the others, which may be done in place.
template <bool decays, class D, class T>
HWY_INLINE void scan_rest(D d, T* last, const ScanRows& rows, T decay, std::int64_t x) {
  constexpr std::int64_t lanes = hn::MaxLanes(D());
  if (x + lanes <= rows.width) {
    scan_columns<decays, 0>(d, last, rows, decay, x);
    x += lanes;
  }
  if constexpr (lanes > 1) scan_rest<decays>(hn::CappedTag<T, lanes / 2>(), last, rows, decay, x);
}

template <class T, bool decays>
void scan_down(std::byte* last_bytes, const ScanRows& given, double factor) {
  using Tag = hn::CappedTag<T, 64 / sizeof(T)>;
  constexpr std::int64_t lanes = hn::MaxLanes(Tag());
  const ScanRows rows = given;  // A copy, which the stores cannot alias.
  const auto decay = static_cast<T>(factor);
  T* last = reinterpret_cast<T*>(last_bytes);
  std::int64_t x = 0;
  for (; x + 4 * lanes <= rows.width; x += 4 * lanes) {
    scan_columns<decays, 0, 1, 2, 3>(Tag(), last, rows, decay, x);
  }
  if (x + 2 * lanes <= rows.width) {
    scan_columns<decays, 0, 1>(Tag(), last, rows, decay, x);
    x += 2 * lanes;
  }
  scan_rest<decays>(Tag(), last, rows, decay, x);
}

// Four neighbours from each of the rows 0, 4 and so on.
template <class D>
HWY_INLINE hn::Vec<D> load_quads(D d, const std::byte* first, std::int64_t pitch) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return hn::LoadU(d, reinterpret_cast<const hn::TFromD<D>*>(first));
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_quads(half, first + 4 * pitch, pitch),
                       load_quads(half, first, pitch));
  }
}

template <class D>
HWY_INLINE void store_quads(hn::Vec<D> v, D d, std::byte* first, std::int64_t pitch) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    hn::StoreU(v, d, reinterpret_cast<hn::TFromD<D>*>(first));
  } else {
    const hn::Half<D> half;
    store_quads(hn::LowerHalf(half, v), half, first, pitch);
    store_quads(hn::UpperHalf(half, v), half, first + 4 * pitch, pitch);
  }
}

template <class D, class V>
HWY_INLINE void transpose_quads(D d, V& a, V& b, V& c, V& e) {
  const V ac_low = hn::InterleaveLower(d, a, c);
  const V ac_high = hn::InterleaveUpper(d, a, c);
  const V be_low = hn::InterleaveLower(d, b, e);
  const V be_high = hn::InterleaveUpper(d, b, e);
  a = hn::InterleaveLower(d, ac_low, be_low);
  b = hn::InterleaveUpper(d, ac_low, be_low);
  c = hn::InterleaveLower(d, ac_high, be_high);
  e = hn::InterleaveUpper(d, ac_high, be_high);
}

// Scans the first `columns` of as many rows as there are lanes, four columns at a time.
template <bool decays, class D, class T>
HWY_INLINE void scan_quads(D d, T* last, const ScanRows& rows, T decay, bool reverse,
                           std::int64_t columns) {
  auto held = hn::LoadU(d, last);
  const auto take = [&](hn::Vec<D>& x) HWY_ATTR {
    if constexpr (decays) held = hn::Mul(held, hn::Set(d, decay));
    x = held = hn::Add(x, held);
  };
  for (std::int64_t done = 0; done < columns; done += 4) {
    const std::int64_t at = (reverse ? rows.width - 4 - done : done) * std::int64_t{sizeof(T)};
    auto a = load_quads(d, rows.in + at, rows.in_pitch);
    auto b = load_quads(d, rows.in + at + rows.in_pitch, rows.in_pitch);
    auto c = load_quads(d, rows.in + at + 2 * rows.in_pitch, rows.in_pitch);
    auto e = load_quads(d, rows.in + at + 3 * rows.in_pitch, rows.in_pitch);
    transpose_quads(d, a, b, c, e);
    if (reverse) {
      take(e), take(c), take(b), take(a);
    } else {
      take(a), take(b), take(c), take(e);
    }
    if (rows.out == nullptr) continue;
    transpose_quads(d, a, b, c, e);
    store_quads(a, d, rows.out + at, rows.out_pitch);
    store_quads(b, d, rows.out + at + rows.out_pitch, rows.out_pitch);
    store_quads(c, d, rows.out + at + 2 * rows.out_pitch, rows.out_pitch);
    store_quads(e, d, rows.out + at + 3 * rows.out_pitch, rows.out_pitch);
  }
  hn::StoreU(held, d, last);
}

// Eight rows at once at most: more would crowd a set of the cache, where their pitch is round.
template <class T, bool decays>
void scan_along(std::byte* last_bytes, const ScanRows& given, double factor, bool reverse) {
  constexpr std::int64_t lanes = hn::MaxLanes(BoundedTag<T>());
  const auto decay = static_cast<T>(factor);
  T* last = reinterpret_cast<T*>(last_bytes);
  for (ScanRows rows = given; rows.count > 0;) {
    const std::int64_t some = rows.count >= lanes ? lanes : rows.count >= 4 ? 4 : 1;
    const std::int64_t columns = some > 1 ? rows.width / 4 * 4 : 0;
    if (some == lanes) {
      scan_quads<decays>(BoundedTag<T>(), last, rows, decay, reverse, columns);
    } else if (some == 4) {
      scan_quads<decays>(hn::CappedTag<T, 4>(), last, rows, decay, reverse, columns);
    }
    for (std::int64_t y = 0; y < some; ++y, ++last, --rows.count) {
      T held = *last;
      for (std::int64_t done = columns; done < rows.width; ++done) {
        const std::int64_t x = reverse ? rows.width - 1 - done : done;
        held = reinterpret_cast<const T*>(rows.in)[x] + (decays ? held * decay : held);
        if (rows.out != nullptr) reinterpret_cast<T*>(rows.out)[x] = held;
      }
      *last = held;
      rows.in += rows.in_pitch;
      rows.out += rows.out_pitch;
    }
  }
}

RowRecurrence pick_row_recurrence(DType type, bool decays) {
  if (type == DType::f32) return decays ? scan_along<float, true> : scan_along<float, false>;
  return size_of(type) == 4 ? scan_along<std::uint32_t, false> : nullptr;
}

struct PickRecurrence {
  template <class T>
  static Recurrence of(bool decays) {
    if constexpr (std::is_floating_point_v<T>) {
      if (decays) return scan_down<T, true>;
    }
    return scan_down<Wrapping<T>, false>;
  }
};

Recurrence pick_recurrence(DType type, bool decays) {
  return for_arithmetic_type<PickRecurrence>(type, decays);
}

}  // namespace
}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

namespace {

// Each step loads all before it stores any, so a sequence may be repeated, also in place.
template <class T, int... k>
void scan_scalars(std::byte* last_bytes, const ScanRows& given, const ScanStarts& given_starts,
                  double factor) {
  const ScanRows rows = given;
  const ScanStarts starts = given_starts;
  const auto decay = static_cast<T>(factor);
  T* last = reinterpret_cast<T*>(last_bytes);
  T held[] = {last[std::min<std::int64_t>(k, rows.width - 1)]...};
  for (std::int64_t y = 0; y < rows.count; ++y) {
    const std::byte* in = rows.in + y * rows.in_pitch;
    if constexpr (std::is_floating_point_v<T>) ((held[k] *= decay), ...);
    ((held[k] += *reinterpret_cast<const T*>(in + starts.in[k])), ...);
    if (rows.out == nullptr) continue;
    std::byte* out = rows.out + y * rows.out_pitch;
    ((*reinterpret_cast<T*>(out + starts.out[k]) = held[k]), ...);
  }
  ((last[std::min<std::int64_t>(k, rows.width - 1)] = held[k]), ...);
}

struct PickScalars {
  template <class T>
  static auto of(std::int64_t width) {
    return width <= 3 ? &scan_scalars<Wrapping<T>, 0, 1, 2>
                      : &scan_scalars<Wrapping<T>, 0, 1, 2, 3, 4, 5, 6, 7>;
  }
};

}  // namespace

void scan_apart(DType type, std::byte* last, const ScanRows& rows, const ScanStarts& starts,
                double decay) {
  for_arithmetic_type<PickScalars>(type, rows.width)(last, rows, starts, decay);
}

HWY_EXPORT(pick_recurrence);
HWY_EXPORT(pick_row_recurrence);

Recurrence find_recurrence(DType type, double decay) {
  return HWY_DYNAMIC_DISPATCH(pick_recurrence)(type, decay != 1);
}

RowRecurrence find_row_recurrence(DType type, double decay) {
  return HWY_DYNAMIC_DISPATCH(pick_row_recurrence)(type, decay != 1);
}

}  // namespace mullion::detail
#endif
