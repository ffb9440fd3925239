// Element types. A Type is a storage type and, for integers, an optional quantisation.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string_view>
#include <type_traits>

namespace mullion {

enum class DType : std::uint8_t {
  boolean,
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  f16,
  bf16,
  f32,
  f64
};

// Ops compute on 16-bit floats in f32, and convert each result. Conversion rounds once, to even.
struct f16 {  // NOLINT(readability-identifier-naming)
  std::uint16_t bits = 0;

  static f16 from(double value);
  explicit operator float() const;
};

struct bf16 {  // NOLINT(readability-identifier-naming)
  std::uint16_t bits = 0;

  static bf16 from(double value);
  explicit operator float() const;
};

// A stored integer q stands for (q - zero_point) * scale.
struct Quant {
  double scale = 1;
  std::int64_t zero_point = 0;

  friend bool operator==(const Quant&, const Quant&) = default;
};

struct Type {
  DType dtype = DType::f32;
  std::optional<Quant> quant;

  Type() = default;
  Type(DType dtype) : dtype(dtype) {}
  // Throws unless `dtype` is an integer that holds the zero point, and the scale is positive.
  Type(DType dtype, Quant quant);
  friend bool operator==(const Type&, const Type&) = default;
};

// In bytes.
constexpr int size_of(DType dtype) {
  constexpr int sizes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8};
  return sizes[static_cast<int>(dtype)];
}
constexpr bool is_float(DType dtype) { return dtype >= DType::f16; }
constexpr bool is_integer(DType dtype) { return dtype != DType::boolean && !is_float(dtype); }

std::string_view name_of(DType dtype);  // "bool", "u8", "f32"

namespace detail {
template <class T>
constexpr DType find_dtype() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_integral_v<T>) {
    constexpr int wider = (sizeof(T) > 1) + (sizeof(T) > 2) + (sizeof(T) > 4);
    return static_cast<DType>(static_cast<int>(std::is_signed_v<T> ? DType::i8 : DType::u8) +
                              wider);
  } else if constexpr (std::is_same_v<T, f16> || std::is_same_v<T, bf16>) {
    return std::is_same_v<T, f16> ? DType::f16 : DType::bf16;
  } else {
    static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>, "not an element type");
    return std::is_same_v<T, float> ? DType::f32 : DType::f64;
  }
}
}  // namespace detail

template <class T>
inline constexpr DType dtype_of = detail::find_dtype<std::remove_cv_t<T>>();

std::ostream& operator<<(std::ostream& out, DType dtype);
std::ostream& operator<<(std::ostream& out, const Type& type);

}  // namespace mullion
