#include "mullion/core/type.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "mullion/core/detail/element_bits.h"
#include "mullion/core/detail/text.h"
#include "mullion/core/scalar.h"
#include "tests/support/errors.h"

namespace mullion::test {
namespace {

static_assert(dtype_of<const std::int8_t> == DType::i8 && dtype_of<std::uint64_t> == DType::u64);
static_assert(dtype_of<bool> == DType::boolean && dtype_of<bf16> == DType::bf16);

// The value of a pattern without its sign, as IEEE 754 defines it. That of infinity is the next
// power of two, which is where rounding overflows to.
double magnitude_of(int bits, int fraction_bits) {
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const int exponent = bits >> fraction_bits;
  const int fraction = bits % (1 << fraction_bits);
  if (exponent == 0) return std::ldexp(fraction, 1 - bias - fraction_bits);
  return std::ldexp(fraction + (1 << fraction_bits), exponent - bias - fraction_bits);
}

template <class Half>
void expect_every_value_and_tie(int fraction_bits, int infinity) {
  for (int bits = 0; bits < infinity; ++bits) {
    const double value = magnitude_of(bits, fraction_bits);
    const double tie = (value + magnitude_of(bits + 1, fraction_bits)) / 2;
    ASSERT_EQ(static_cast<float>(Half{static_cast<std::uint16_t>(bits)}), value);
    ASSERT_EQ(Half::from(value).bits, bits);
    ASSERT_EQ(Half::from(-value).bits, bits | 0x8000);
    ASSERT_EQ(Half::from(tie).bits, bits + bits % 2);
    ASSERT_EQ(Half::from(std::nextafter(tie, 0)).bits, bits);
    ASSERT_EQ(Half::from(std::nextafter(tie, 1e300)).bits, bits + 1);
  }
  EXPECT_EQ(Half::from(1e300).bits, infinity);
  EXPECT_EQ(Half::from(1e-300).bits, 0);
  EXPECT_TRUE(std::isnan(static_cast<float>(Half::from(std::nan("")))));
}

TEST(F16, RoundsOnceToNearestEven) { expect_every_value_and_tie<f16>(10, 0x7c00); }
TEST(Bf16, RoundsOnceToNearestEven) { expect_every_value_and_tie<bf16>(7, 0x7f80); }

TEST(Type, RefusesAQuantisationThatMakesNoSense) {
  constexpr auto code = ErrorCode::invalid_argument;
  EXPECT_TRUE(throws(code, {"integer", "f32"}, [] { return Type(DType::f32, {1, 0}); }));
  EXPECT_TRUE(throws(code, {"scale"}, [] { return Type(DType::u8, {0, 0}); }));
  EXPECT_TRUE(throws(code, {"u8", "256"}, [] { return Type(DType::u8, {1, 256}); }));
  EXPECT_NE(Type(DType::u8, {1, 255}), Type(DType::u8));
}

TEST(Scalar, IsHeldByAnIntegerTypeUpToItsLimits) {
  EXPECT_EQ(detail::element_bits(-128, DType::i8), 0x80U);
  EXPECT_EQ(detail::element_bits(127.0, DType::i8), 0x7fU);
  EXPECT_EQ(detail::element_bits(1, DType::boolean), 1U);
  EXPECT_EQ(detail::element_bits(0x1p63, DType::u64), std::uint64_t{1} << 63);
  EXPECT_FALSE(detail::element_bits(-129, DType::i8));
  EXPECT_FALSE(detail::element_bits(128, DType::i8));
  EXPECT_FALSE(detail::element_bits(-1, DType::u64));
  EXPECT_FALSE(detail::element_bits(2, DType::boolean));
  EXPECT_FALSE(detail::element_bits(0.5, DType::i32));
  EXPECT_FALSE(detail::element_bits(0x1p63, DType::i64));
  EXPECT_FALSE(detail::element_bits(std::nan(""), DType::u8));
}

TEST(Scalar, RoundsToAFloatButNotToInfinity) {
  EXPECT_EQ(detail::element_bits(1, DType::f32), 0x3f800000U);
  EXPECT_EQ(detail::element_bits(std::numeric_limits<double>::infinity(), DType::f16), 0x7c00U);
  EXPECT_FALSE(detail::element_bits(70000, DType::f16));
  EXPECT_FALSE(detail::element_bits(1e39, DType::f32));
}

TEST(Scalar, KeepsAllSixtyFourBits) {
  EXPECT_EQ(Scalar(std::int64_t{9007199254740993}).to_int(), 9007199254740993);
  EXPECT_EQ(detail::text(Scalar(~std::uint64_t{0})), "18446744073709551615");
  EXPECT_EQ(detail::text(Scalar(0.1), " ", Scalar(-0.0)), "0.1 -0.0");
}

}  // namespace
}  // namespace mullion::test
