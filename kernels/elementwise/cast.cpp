// Spells the cast between any two types with the few conversions that expressions have. Each detour
// is exact, or rounds to odd, so that the result is rounded once.
#include <algorithm>
#include <bit>
#include <cmath>

#include "mullion/kernels/elementwise/elementwise.h"

namespace mullion::detail {
namespace {

Expr integer_to_integer(Expr x, DType to, bool saturate) {
  if (saturate && lowest_of(to) > lowest_of(x.type())) x = maximum(x, x.bits(lowest_of(to)));
  if (saturate && highest_of(to) < highest_of(x.type())) x = minimum(x, x.bits(highest_of(to)));
  return convert(x, to);
}

// Clears the low `count` bits, and sets the one above them if any was set. Rounding the result to
// at least two bits fewer then gives what rounding `word` would have.
Expr rounded_to_odd(Expr word, int count) {
  const Expr low = word.bits((std::uint64_t{1} << count) - 1);
  return (word | ((word & low) + low)) & ~low;
}

// Its upper and its lower half are both exact as floats, so their sum rounds once.
Expr by_halves(Expr x, DType to) {
  const int bits = 4 * size_of(x.type());
  const Expr high = convert(convert(x >> bits, integer_type(bits / 8, is_signed(x.type()))), to);
  const Expr low = convert(convert(x, integer_type(bits / 8, false)), to);
  return high * high.number(std::ldexp(1, bits)) + low;
}

// To f32 or f64. If `exactly`, it is an f64 that rounds to a narrower float as the integer would.
Expr integer_to_float(Expr x, DType to, bool exactly) {
  if (size_of(x.type()) < 8)
    return x.type() == DType::u32 && to == DType::f32 ? by_halves(x, to) : convert(x, to);
  if (!exactly) return by_halves(x, DType::f64);
  const Expr limit = x.bits(std::uint64_t{1} << 53);
  const Expr large = is_signed(x.type()) ? (x > limit) | (x < -limit) : x > limit;
  return by_halves(select(large, rounded_to_odd(x, 11), x), DType::f64);
}

// To the f32 or f64 from which `packed` gives the result.
Expr to_float(Expr x, DType to) {
  if (!is_float(x.type())) {
    const bool in_single =
        size_of(x.type()) < 4 ? to != DType::f64 : size_of(x.type()) == 4 && to == DType::f32;
    x = integer_to_float(x, in_single ? DType::f32 : DType::f64, to != DType::f64);
  }
  if (size_of(to) == 2 && x.type() == DType::f64) {
    x = reinterpret(rounded_to_odd(reinterpret(x, DType::u64), 40), DType::f64);
  }
  return convert(x, to == DType::f64 ? to : DType::f32);
}

// `whole` is a whole number that a 64-bit integer holds.
Expr long_of(Expr whole, DType to) {
  const Expr high = apply(Opcode::floor, whole * whole.number(0x1p-32));
  const Expr low = whole - high * whole.number(0x1p32);
  return convert(convert(high, integer_type(4, is_signed(to))), to) << 32 |
         convert(convert(low, DType::u32), to);
}

Expr float_to_integer(Expr x, DType to, bool nearest) {
  if (highest_of(to) > highest_of(DType::i32)) x = convert(x, DType::f64);
  // The highest integer may lie between two floats. Then what is above the lower one gives it too.
  const int spare = std::max<int>(
      0, static_cast<int>(std::bit_width(highest_of(to))) - (x.type() == DType::f32 ? 24 : 53));
  const Expr top = x.number(static_cast<double>(highest_of(to) >> spare << spare));
  const Expr number = is_signed(to) ? select(equals(x, x), x, x.number(0)) : x;
  const Expr bottom = x.number(static_cast<double>(lowest_of(to)));
  Expr inside = apply(Opcode::lesser, apply(Opcode::greater, number, bottom), top);
  if (nearest || size_of(to) == 8) inside = apply(nearest ? Opcode::round : Opcode::trunc, inside);
  const Expr integer = size_of(to) == 8 ? long_of(inside, to) : convert(inside, to);
  return spare == 0 ? integer : select(x > top, integer.bits(highest_of(to)), integer);
}

}  // namespace

Expr cast_element(Expr stored, const Type& from, DType to, bool saturate) {
  if (from == to && to != DType::boolean) return stored;
  Expr x = unpacked(stored, from.dtype);
  if (from.dtype == DType::boolean) x = convert(x, DType::u8);
  if (from.quant) {
    x = to_float(x, DType::f32);
    x = (x - x.number(static_cast<double>(from.quant->zero_point))) * x.number(from.quant->scale);
  }
  if (to == DType::boolean) return packed(~equals(x, x.bits(0)), to);
  if (is_float(to)) return packed(to_float(x, to), to);
  return is_float(x.type()) ? float_to_integer(x, to, saturate)
                            : integer_to_integer(x, to, saturate);
}

}  // namespace mullion::detail
