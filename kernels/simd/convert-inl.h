// Loads and stores that convert between f32 lanes and other types in memory. None reaches
// past its first or last element. Include it after hwy/highway.h: it is compiled once for each
// instruction set.

#if defined(MULLION_KERNELS_SIMD_CONVERT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MULLION_KERNELS_SIMD_CONVERT_INL_H
#undef MULLION_KERNELS_SIMD_CONVERT_INL_H
#else
#define MULLION_KERNELS_SIMD_CONVERT_INL_H
#endif

#include <hwy/highway.h>

#include <array>
#include <cstdint>
#include <type_traits>

#include "mullion/core/type.h"
#include "mullion/kernels/simd/arithmetic-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {

// Elsewhere Highway's own f16 conversion mistreats rounding, infinities and NaN.
inline constexpr bool native_f16 = (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) || HWY_ARCH_ARM_A64;

// The difference between the exponent biases of f32 and f16, in place.
inline constexpr std::int32_t f16_rebias = (127 - 15) << 23;

template <class D>
HWY_INLINE auto load_half_bits(D /*d*/, const void* from) {
  const auto bits =
      hn::LoadU(hn::Rebind<std::uint16_t, D>(), static_cast<const std::uint16_t*>(from));
  return hn::PromoteTo(hn::RebindToSigned<D>(), bits);
}

template <class D>
HWY_INLINE void store_half_bits(hn::Vec<hn::RebindToSigned<D>> bits, D /*d*/, void* to) {
  const hn::Rebind<std::uint16_t, D> halves;
  hn::StoreU(hn::TruncateTo(halves, hn::BitCast(hn::RebindToUnsigned<D>(), bits)), halves,
             static_cast<std::uint16_t*>(to));
}

// Exact, but for i32 to f32, which rounds to even.
template <class D, class From>
HWY_INLINE hn::Vec<D> load_converted(D d, const From* from) {
  const auto narrow = hn::LoadU(hn::Rebind<From, D>(), from);
  if constexpr (sizeof(hn::TFromD<D>) == 8) {
    return hn::PromoteTo(d, narrow);
  } else if constexpr (sizeof(From) == 4) {
    return hn::ConvertTo(d, narrow);
  } else {
    return hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<D>(), narrow));
  }
}

template <class D>
HWY_INLINE hn::Vec<D> load_converted(D d, const bf16* from) {
  return hn::BitCast(d, hn::ShiftLeft<16>(load_half_bits(d, from)));
}

template <class D>
HWY_INLINE hn::Vec<D> load_converted(D d, const f16* from) {
  if constexpr (native_f16) {
    const hn::Rebind<hwy::float16_t, D> halves;
    return hn::PromoteTo(d, hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(from)));
  } else {
    const hn::RebindToSigned<D> di;
    const auto bits = load_half_bits(d, from);
    const auto size = hn::And(bits, hn::Set(di, 0x7fff));
    const auto rebias = hn::Set(di, f16_rebias);
    const auto not_finite = hn::IfThenElseZero(hn::Gt(size, hn::Set(di, 0x7bff)), rebias);
    const auto normal = hn::Add(hn::Add(hn::ShiftLeft<13>(size), rebias), not_finite);
    const auto tiny = hn::BitCast(di, hn::Mul(hn::ConvertTo(d, size), hn::Set(d, 0x1p-24F)));
    const auto magnitude = hn::IfThenElse(hn::Lt(size, hn::Set(di, 0x400)), tiny, normal);
    return hn::BitCast(d, hn::Or(magnitude, hn::ShiftLeft<16>(hn::Xor(bits, size))));
  }
}

// Every `stride`-th byte, as `parts` loads of equal size. Each part holds as many elements, and no
// load reaches before the first element or past the last.
template <int stride, int lanes>
struct SpacedBytes {
  static constexpr int parts = HWY_MAX(lanes / 4, 2);
  static constexpr int part_lanes = lanes / parts;

  static constexpr int start(int part) {
    return HWY_MIN(part * part_lanes * stride, (lanes - 1) * stride + 1 - 4 * part_lanes);
  }

  template <int part, class D>
  static HWY_INLINE hn::Vec<D> load(D d, const std::uint8_t* from) {
    if constexpr (hn::MaxLanes(D()) == 4 * part_lanes) {
      return hn::LoadU(d, from + start(part));
    } else {
      const hn::Half<D> half;
      constexpr int upper = part + hn::MaxLanes(hn::Half<D>()) / (4 * part_lanes);
      return hn::Combine(d, load<upper>(half, from), load<part>(half, from));
    }
  }

  // Sends each element to the given byte of its lane, and clears the others.
  template <int byte>
  alignas(64) static constexpr auto shuffle = [] {
    std::array<std::uint8_t, 4 * lanes> table{};
    table.fill(0x80);
    for (int lane = 0; lane < lanes; ++lane) {
      const int part = lane / part_lanes;
      table[4 * lane + byte] = (4 * part_lanes * part + lane * stride - start(part)) % 16;
    }
    return table;
  }();
};

// Converts one channel of pixels of 3 or 4 bytes. It also loads the bytes between its elements.
template <int stride, class D, class From>
HWY_INLINE hn::Vec<D> load_spaced(D d, const From* from) {
  using Spaced = SpacedBytes<stride, hn::MaxLanes(D())>;
  constexpr bool is_signed = std::is_signed_v<From>;
  const hn::Repartition<std::uint8_t, D> bytes;
  const auto pixels = Spaced::template load<0>(bytes, reinterpret_cast<const std::uint8_t*>(from));
  const auto shuffle = hn::Load(bytes, Spaced::template shuffle < is_signed ? 3 : 0 >.data());
  const auto words = hn::BitCast(hn::RebindToSigned<D>(), hn::TableLookupBytesOr0(pixels, shuffle));
  return hn::ConvertTo(d, is_signed ? hn::ShiftRight<24>(words) : words);
}

// Drops the low bits, rounding to nearest even.
template <int dropped, class V>
HWY_INLINE V shift_rounded(V bits) {
  const hn::DFromV<V> d;
  const V odd = hn::And(hn::ShiftRight<dropped>(bits), hn::Set(d, 1));
  return hn::ShiftRight<dropped>(hn::Add(hn::Add(bits, odd), hn::Set(d, (1 << (dropped - 1)) - 1)));
}

template <class D>
HWY_INLINE void store_converted(hn::Vec<D> v, D d, bf16* to) {
  const hn::RebindToSigned<D> di;
  const auto bits = hn::BitCast(di, v);
  const auto quiet = hn::Or(hn::ShiftRight<16>(bits), hn::Set(di, 0x40));
  const auto nan = hn::RebindMask(di, hn::IsNaN(v));
  store_half_bits(hn::IfThenElse(nan, quiet, shift_rounded<16>(bits)), d, to);
}

template <class D>
HWY_INLINE void store_converted(hn::Vec<D> v, D d, f16* to) {
  if constexpr (native_f16) {
    const hn::Rebind<hwy::float16_t, D> halves;
    hn::StoreU(hn::DemoteTo(halves, v), halves, reinterpret_cast<hwy::float16_t*>(to));
  } else {
    const hn::RebindToSigned<D> di;
    const auto size = hn::BitCast(di, hn::Abs(v));
    const auto normal = shift_rounded<13>(hn::Sub(size, hn::Set(di, f16_rebias)));
    // The last bit of 0.5 is worth that of a subnormal f16, so adding it does the rounding.
    const auto half = hn::Set(d, 0.5F);
    const auto tiny = hn::Sub(hn::BitCast(di, hn::Add(hn::Abs(v), half)), hn::BitCast(di, half));
    auto bits = hn::IfThenElse(hn::Lt(size, hn::Set(di, f16_rebias + (1 << 23))), tiny,
                               hn::Min(normal, hn::Set(di, 0x7c00)));
    bits = hn::IfThenElse(hn::RebindMask(di, hn::IsNaN(v)), hn::Set(di, 0x7e00), bits);
    store_half_bits(hn::Or(bits, hn::ShiftRight<16>(hn::Xor(hn::BitCast(di, v), size))), d, to);
  }
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
