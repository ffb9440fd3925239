// Spells the cast between any two types with the few conversions that have code of their own. Each
// detour is exact, or rounds to odd, so that the result is rounded once.

#include <algorithm>
#include <bit>
#include <cstdint>

#include "mullion/kernels/elementwise/expression.h"

namespace mullion::detail {
namespace {

bool is_signed_integer(DType type) { return type >= DType::i8 && type <= DType::i64; }

DType unsigned_like(DType type) {
  constexpr DType by_size[] = {DType::u8, DType::u16, DType::u32, DType::u64};
  return by_size[std::countr_zero(static_cast<unsigned>(size_of(type)))];
}

std::uint64_t highest_of(DType type) {
  return ~std::uint64_t{0} >> (64 - 8 * size_of(type) + is_signed_integer(type));
}

std::int64_t lowest_of(DType type) {
  return is_signed_integer(type) ? static_cast<std::int64_t>(~highest_of(type)) : 0;
}

// A value on its way from one type to another.
class CastChain {
 public:
  CastChain(Expression& expression, int value, DType type)
      : expression_(expression), value_(value), type_(type) {}

  void dequantise(const Quant& quant) {
    to_float(DType::f32);
    with(Opcode::sub, std::bit_cast<std::uint32_t>(static_cast<float>(quant.zero_point)));
    with(Opcode::mul, std::bit_cast<std::uint32_t>(static_cast<float>(quant.scale)));
  }

  int finish(DType to, bool saturate) {
    if (type_ == DType::boolean || to == DType::boolean) to_zero_or_one();
    if (to == DType::boolean) {
      to_integer(DType::u8, false);
    } else if (is_float(to)) {
      to_float(to);
    } else if (is_float(type_)) {
      float_to_integer(to, saturate);
    } else {
      to_integer(to, saturate);
    }
    return value_;
  }

 private:
  void with(Opcode opcode, std::uint64_t bits) {
    value_ = expression_.apply(opcode, type_, value_, expression_.constant(type_, bits));
  }

  void convert(DType to, Opcode opcode = Opcode::convert) {
    if (to == type_) return;
    value_ = expression_.append({.opcode = opcode, .type = to, .from = type_, .a = value_});
    type_ = to;
  }

  void round_to_odd() { value_ = expression_.apply(Opcode::round_to_odd, type_, value_); }

  void to_zero_or_one() {
    const bool has_sign_bit = is_float(type_);
    type_ = unsigned_like(type_);
    // Doubling the bits drops the sign, so that -0 is false.
    if (has_sign_bit) value_ = expression_.apply(Opcode::add, type_, value_, value_);
    with(Opcode::min, 1);
  }

  void to_integer(DType to, bool saturate) {
    if (saturate && lowest_of(to) > lowest_of(type_)) with(Opcode::max, lowest_of(to));
    if (saturate && highest_of(to) < highest_of(type_)) with(Opcode::min, highest_of(to));
    if (size_of(to) == 8 && size_of(type_) < 4) {
      convert(is_signed_integer(type_) ? DType::i32 : DType::u32);
    }
    if (size_of(to) != size_of(type_)) convert(to);
    type_ = to;
  }

  void to_float(DType to) {
    if (to == type_) return;
    if (size_of(type_) < 4) convert(DType::f32);
    if (size_of(to) == 2 && type_ != DType::f32) {
      if (is_integer(type_) && size_of(type_) == 8) round_to_odd();
      convert(DType::f64);
      round_to_odd();
      convert(DType::f32);
    }
    convert(to);
  }

  void float_to_integer(DType to, bool saturate) {
    const Opcode opcode = saturate ? Opcode::convert_nearest : Opcode::convert;
    if (highest_of(to) > highest_of(DType::i32)) {
      to_float(DType::f64);
    } else if (type_ == DType::f64) {
      convert(DType::i32, opcode);
      return to_integer(to, true);
    } else {
      to_float(DType::f32);
    }
    convert(to, opcode);
  }

  Expression& expression_;
  int value_;
  DType type_;
};

}  // namespace

int append_cast(Expression& expression, int value, const Type& from, DType to, bool saturate) {
  CastChain chain(expression, value, from.dtype);
  if (from.quant) chain.dequantise(*from.quant);
  return chain.finish(to, saturate);
}

}  // namespace mullion::detail
