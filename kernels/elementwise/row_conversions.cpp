#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "mullion/kernels/elementwise/row_functions.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/elementwise/row_conversions.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "mullion/kernels/simd/convert-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {
namespace {

// Runs `convert` on each vector of the wider type.
template <class From, class To, void (*convert)(const From*, To*)>
void vector_row(const RowArgs& args) {
  constexpr std::int64_t lanes = hn::MaxLanes(
      hn::ScalableTag<
          hwy::UnsignedFromSize<(sizeof(From) > sizeof(To) ? sizeof(From) : sizeof(To))>>());
  const auto* from = static_cast<const From*>(args.a);
  auto* to = static_cast<To*>(args.out);
  for (const To* end = to + args.count; to != end; from += lanes, to += lanes) convert(from, to);
}

// For conversions that no target has an instruction for.
template <class From, class To, To (*convert)(From)>
void scalar_row(const RowArgs& args) {
  const auto* from = static_cast<const std::byte*>(args.a);
  auto* to = static_cast<std::byte*>(args.out);
  for (std::int64_t i = 0, count = args.count; i < count; ++i) {
    // Copied as bytes, as the two rows may be one.
    From value;
    std::memcpy(&value, from + i * sizeof(From), sizeof(From));
    const To result = convert(value);
    std::memcpy(to + i * sizeof(To), &result, sizeof(To));
  }
}

template <class From, class To>
HWY_INLINE void resize_integer(const From* from, To* to) {
  const hn::ScalableTag<std::conditional_t<(sizeof(From) > sizeof(To)), From, To>> wide;
  const hn::Rebind<To, decltype(wide)> d;
  const auto v = hn::LoadU(hn::Rebind<From, decltype(wide)>(), from);
  if constexpr (sizeof(From) > sizeof(To)) {
    hn::StoreU(hn::TruncateTo(d, v), d, to);
  } else {
    hn::StoreU(hn::PromoteTo(d, v), d, to);
  }
}

template <class From, class To>
HWY_INLINE void widen_to_float(const From* from, To* to) {
  const hn::ScalableTag<To> d;
  hn::StoreU(load_converted(d, from), d, to);
}

template <class Half>
HWY_INLINE void narrow_to_half(const float* from, Half* to) {
  const hn::ScalableTag<float> d;
  store_converted(hn::LoadU(d, from), d, to);
}

HWY_INLINE void narrow_to_f32(const double* from, float* to) {
  const hn::ScalableTag<double> wide;
  const hn::Rebind<float, decltype(wide)> d;
  hn::StoreU(hn::DemoteTo(d, hn::LoadU(wide, from)), d, to);
}

template <class From, class To, bool nearest>
HWY_INLINE void clamp_to_integer(const From* from, To* to) {
  const hn::ScalableTag<From> wide;
  const hn::Rebind<To, decltype(wide)> d;
  auto v = hn::LoadU(wide, from);
  // On x86 the maximum of a NaN and 0 is 0 already.
  if constexpr (std::is_signed_v<To> || !HWY_ARCH_X86) v = hn::IfThenZeroElse(hn::IsNaN(v), v);
  v = hn::Min(hn::Max(v, hn::Set(wide, static_cast<From>(std::numeric_limits<To>::min()))),
              hn::Set(wide, static_cast<From>(std::numeric_limits<To>::max())));
  if constexpr (std::is_same_v<From, double>) {
    hn::StoreU(hn::DemoteTo(d, nearest ? hn::Round(v) : v), d, to);
  } else if constexpr (sizeof(To) == 4) {
    // As an f32 the limit of i32 is one too large, but these saturate.
    hn::StoreU(nearest ? hn::NearestInt(v) : hn::ConvertTo(d, v), d, to);
  } else {
    // Adding this rounds half to even, and leaves the integer in the low bits.
    const auto shifted = hn::Add(nearest ? v : hn::Trunc(v), hn::Set(wide, 0x1.8p23F));
    const auto bits = hn::BitCast(hn::RebindToUnsigned<decltype(wide)>(), shifted);
    hn::StoreU(hn::BitCast(d, hn::TruncateTo(hn::RebindToUnsigned<decltype(d)>(), bits)), d, to);
  }
}

template <class To, bool nearest>
HWY_INLINE To clamp_one_to_integer(double value) {
  using Limits = std::numeric_limits<To>;
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  if (value <= static_cast<double>(Limits::min())) return Limits::min();
  return std::isnan(value) ? 0 : static_cast<To>(nearest ? std::nearbyint(value) : value);
}

template <class From, class To>
HWY_INLINE To round_one_to_float(From value) {
  return static_cast<To>(value);
}

// Clears the low bits, and sets the next one if any of them was set.
HWY_INLINE std::uint64_t with_sticky_bit(std::uint64_t bits, int dropped) {
  const std::uint64_t low = (std::uint64_t{1} << dropped) - 1;
  return (bits | ((bits & low) + low)) & ~low;
}

// 13 bits stay. Even among bf16's subnormals, those fit an f32.
HWY_INLINE std::uint64_t f64_to_odd(std::uint64_t bits) { return with_sticky_bit(bits, 53 - 13); }

template <class T>
HWY_INLINE T integer_to_odd(T value) {
  const T high = value >> 53;
  const bool fits = high == 0 || high == static_cast<T>(-1);
  return fits ? value : static_cast<T>(with_sticky_bit(value, 64 - 53));
}

template <class From, class Unsigned>
RowFunction integer_conversion() {
  if constexpr (sizeof(From) > sizeof(Unsigned)) {
    return vector_row<Wrapping<From>, Unsigned, resize_integer>;
  } else if constexpr (sizeof(From) < sizeof(Unsigned) &&
                       (sizeof(Unsigned) < 8 || sizeof(From) == 4)) {
    using To = std::conditional_t<std::is_signed_v<From>, std::make_signed_t<Unsigned>, Unsigned>;
    return vector_row<From, To, resize_integer>;
  } else {
    return nullptr;
  }
}

template <class From, class To>
RowFunction integer_to_float() {
  if constexpr (sizeof(From) == 8 || std::is_same_v<From, std::uint32_t>) {
    return scalar_row<From, To, round_one_to_float>;
  } else if constexpr (sizeof(From) == 4 || sizeof(To) == 4) {
    return vector_row<From, To, widen_to_float>;
  } else {
    return nullptr;
  }
}

template <class From, bool nearest>
struct PickFloatToInteger {
  template <class To>
  static RowFunction of() {
    constexpr bool fits_i32 = std::numeric_limits<To>::digits <= 31;
    if constexpr (!std::is_integral_v<To>) {
      return nullptr;
    } else if constexpr (fits_i32 && (sizeof(From) == 4 || sizeof(To) == 4)) {
      return vector_row<From, To, clamp_to_integer<From, To, nearest>>;
    } else if constexpr (!fits_i32 && sizeof(From) == 8) {
      return scalar_row<From, To, clamp_one_to_integer<To, nearest>>;
    } else {
      return nullptr;
    }
  }
};

struct PickConversion {
  template <class From>
  static RowFunction of(DType to, Opcode opcode) {
    if constexpr (std::is_integral_v<From>) {
      if (to == DType::f32) return integer_to_float<From, float>();
      if (to == DType::f64) return integer_to_float<From, double>();
      if (size_of(to) == 1) return integer_conversion<From, std::uint8_t>();
      if (size_of(to) == 2) return integer_conversion<From, std::uint16_t>();
      if (size_of(to) == 4) return integer_conversion<From, std::uint32_t>();
      return integer_conversion<From, std::uint64_t>();
    } else if (opcode == Opcode::convert_nearest) {
      return for_arithmetic_type<PickFloatToInteger<From, true>>(to);
    } else {
      return for_arithmetic_type<PickFloatToInteger<From, false>>(to);
    }
  }
};

RowFunction float_conversion(DType from, DType to) {
  if (from == DType::f16) return vector_row<f16, float, widen_to_float>;
  if (from == DType::bf16) return vector_row<bf16, float, widen_to_float>;
  if (from == DType::f64) return vector_row<double, float, narrow_to_f32>;
  if (to == DType::f16) return vector_row<float, f16, narrow_to_half>;
  if (to == DType::bf16) return vector_row<float, bf16, narrow_to_half>;
  return vector_row<float, double, widen_to_float>;
}

RowFunction pick_conversion(const Instruction& instruction) {
  const DType from = instruction.from;
  if (instruction.opcode == Opcode::round_to_odd) {
    if (from == DType::i64) return scalar_row<std::int64_t, std::int64_t, integer_to_odd>;
    if (from == DType::u64) return scalar_row<std::uint64_t, std::uint64_t, integer_to_odd>;
    return scalar_row<std::uint64_t, std::uint64_t, f64_to_odd>;
  }
  if (is_float(from) && is_float(instruction.type)) return float_conversion(from, instruction.type);
  return for_arithmetic_type<PickConversion>(from, instruction.type, instruction.opcode);
}

}  // namespace
}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(pick_conversion);

RowFunction find_conversion(const Instruction& instruction) {
  return HWY_DYNAMIC_DISPATCH(pick_conversion)(instruction);
}

}  // namespace mullion::detail
#endif
