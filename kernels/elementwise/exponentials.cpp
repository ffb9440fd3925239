// exp and log, and the functions that are made of them.
#include <limits>
#include <numbers>
#include <optional>

#include "mullion/kernels/elementwise/elementary.h"
#include "mullion/kernels/elementwise/float_terms.h"

namespace mullion::detail {
namespace {

constexpr double infinite = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// Two parts of ln 2. The first is so short that its product with any exponent is exact.
Expr ln2_head(Expr x) { return either(x, 0x1.62e4p-1, 0x1.62e42fefa4p-1); }
Expr ln2_tail(Expr x) { return either(x, 0x1.7f7d1cp-20, -0x1.8432a1b0e2634p-43); }

// Beyond these, e^x is 0 or infinite, with room to spare.
Expr least_power(Expr x) { return either(x, -110, -760); }
Expr greatest_power(Expr x) { return either(x, 92, 720); }

// The multiple of `step` ln 2 that is nearest to x.
struct Multiple {
  Multiple(Expr x, double step, int bias) : step(x.number(-step)) {
    const Expr offset = rounder(x) + x.number(bias);
    const Expr sum = mul_add(x, x.number(std::numbers::log2e / step), offset);
    count = sum - offset;
    biased = as_bits(sum);
  }

  Expr head_from(Expr x) const { return mul_add(count, ln2_head(x) * step, x); }
  Expr tail_from(Expr x) const { return mul_add(count, ln2_tail(x) * step, x); }
  Expr rest_of(Expr x) const { return tail_from(head_from(x)); }

  Expr step;
  Expr count;
  Expr biased;  // count + bias, in the low bits.
};

Expr power_of_two(Expr biased) { return as_float(biased << fraction_bits(as_float(biased))); }

// (e^r - 1 - r) / r^2, for |r| up to ln 2.
Expr exp_series(Expr r) {
  return polynomial(r,
                    {0.50000024, 0.16666648, 0.041661877, 0.008334262, 0.0014094956, 0.00019855126},
                    {0.4999999999999996, 0.16666666666666746, 0.04166666666669079,
                     0.00833333333331192, 0.0013888888884720507, 0.0001984126986011141,
                     2.480159033760872e-05, 2.755731233101289e-06, 2.755625298849383e-07,
                     2.50530725348413e-08, 2.1055574018069863e-09, 1.6060975609986933e-10});
}

Expr exp_near_zero(Expr r) {
  return mul_add(mul_add(exp_series(r), r, r.number(1)), r, r.number(1));
}

// e^x - 1, without the cancellation near 0, for |x| up to 80.
Expr exp_minus_one(Expr x) {
  const Multiple k(x, 1, exponent_bias(x));
  const Expr r = k.rest_of(x);
  const Expr scale = power_of_two(k.biased);
  return mul_add(mul_add(exp_series(r), r * r, r), scale, scale - x.number(1));
}

// A positive, finite x is (1 + fraction) 2^exponent, with 1 + fraction between √½ and √2.
struct Factored {
  explicit Factored(Expr x) {
    const int bits = fraction_bits(x);
    const Expr unit = x.number(std::ldexp(1, bits));
    const Expr tiny = x < x.number(std::ldexp(1, 1 - exponent_bias(x)));
    const Expr least = as_bits(x.number(std::numbers::sqrt2 / 2));
    const Expr word = as_bits(select(tiny, x * unit, x)) + (as_bits(x.number(1)) - least);
    const Expr offset = unit + x.number(exponent_bias(x));
    exponent =
        as_float((word >> bits) | as_bits(unit)) - select(tiny, offset + x.number(bits), offset);
    fraction = as_float((word & word.bits((std::uint64_t{1} << bits) - 1)) + least) - x.number(1);
  }

  Expr exponent;
  Expr fraction;
};

// The first `bits` significant bits of x. Products of such parts are exact.
Expr leading(Expr x, int bits) {
  const Expr word = as_bits(x);
  return as_float(word & word.bits(~std::uint64_t{0} << (fraction_bits(x) + 1 - bits)));
}
Expr leading_half(Expr x) { return leading(x, is_single(x) ? 12 : 26); }

struct HeadAndTail {
  Expr head;  // Of half the type's bits.
  Expr tail;
};

// (log x) / 2, to ten more bits than the type has. With s = f / (2 + f), log(1 + f) / 2 is
// atanh s = atanh h + atanh d. Here h = 3 g is so short that the first terms of its series, h and
// h^2 g, are exact, and d = (s - h) / (1 - s h) is so small that its rounding does not count.
HeadAndTail half_log(Expr x) {
  const Factored factors(x);
  const Expr f = factors.fraction;
  const Expr g = leading(f / mul_add(f, x.number(3), x.number(6)), is_single(x) ? 10 : 16);
  const Expr h = g * x.number(3);
  const Expr minus_h = g * x.number(-3);
  const Expr f_head = leading_half(f);
  const Expr excess = mul_add(minus_h, f_head, mul_add(h, x.number(-2), f));
  Expr d = mul_add(minus_h, f - f_head, excess) / mul_add(minus_h, f, f + x.number(2));
  if (!is_single(x)) d = mul_add(d * d, d * x.number(1.0 / 3), d);

  const Expr square = h * h;
  const Expr series =
      polynomial(square, {0.20000076, 0.14273539, 0.11710078},
                 {0.20000000000001145, 0.142857142850414, 0.1111111126152745, 0.09090892040938825,
                  0.07693385474384326, 0.06628245151017884, 0.06599728761022573});
  const Expr first = factors.exponent * (ln2_head(x) * x.number(0.5));
  const Expr third = square * g;
  const Expr rest = mul_add(factors.exponent, ln2_tail(x) * x.number(0.5),
                            mul_add(square * square * h, series, d));
  const Expr head = leading_half(first + h + third + rest);
  return {head, first - head + h + third + rest};
}

// x^y for x of 0 or more, and a finite y that is not 0. `regular` says that x is neither 0,
// infinite nor NaN. A whole power of 2 is exact, as it leaves nothing for the polynomial.
Expr positive_power(Expr x, Expr y, Expr regular) {
  const HeadAndTail logarithm = half_log(x);
  const Expr twice = y + y;
  const Expr twice_head = leading_half(twice);
  const Expr head = twice_head * logarithm.head;
  const Expr tail = mul_add(twice, logarithm.tail, (twice - twice_head) * logarithm.head);
  const Expr power = select(regular, head + tail, (x - x.number(1)) * (y * x.number(infinite)));

  const Multiple k(clamped(power, least_power(x), greatest_power(x)), 1, 2 * exponent_bias(x));
  const Expr r = clamped(k.head_from(head) + k.tail_from(tail), x.number(-1), x.number(1));
  const Expr half = k.biased >> 1;
  return exp_near_zero(r) * power_of_two(half) * power_of_two(k.biased - half);
}

// x^y, if y is a constant for which arithmetic is as good.
std::optional<Expr> simple_power(Expr x, Expr y) {
  const auto is = [&](double value) { return y.id == y.number(value).id; };
  if (is(-1)) return x.number(1) / x;
  if (is(1)) return x;
  if (is(2)) return x * x;
  if (is(3)) return x * x * x;
  if (is(4)) return (x * x) * (x * x);
  if (!is(0.5)) return std::nullopt;
  const Expr root = apply(Opcode::sqrt, x);
  return magnitude(select(equals(x, x.number(-infinite)), x, root));
}

}  // namespace

// e^x = e^r 2^k 2^k. Two factors reach the subnormals and infinity, where one would not.
Expr exp(Expr x) {
  x = clamped(x, least_power(x), greatest_power(x));
  const Multiple k(x, 2, exponent_bias(x));
  const Expr scale = power_of_two(k.biased);
  return exp_near_zero(k.rest_of(x)) * scale * scale;
}

// With s = f / (2 + f), log(1 + f) = 2 atanh s = f - s (f - 2 s^2 / 3 - ...).
Expr log(Expr x) {
  const Factored factors(x);
  const Expr f = factors.fraction;
  const Expr minus_s = f / (x.number(-2) - f);
  const Expr square = minus_s * minus_s;
  const Expr series = polynomial(
      square, {-0.66666776, -0.39977553, -0.29872078},
      {-0.6666666666666735, -0.39999999999408753, -0.2857142874390895, -0.22222198399134058,
       -0.18183574208817485, -0.15313777996394368, -0.1479886111069456});
  const Expr result = mul_add(factors.exponent, x.number(std::numbers::ln2),
                              mul_add(minus_s, mul_add(square, series, f), f));
  const Expr zero = x.number(0);
  return select(zero < x, select(x < x.number(infinite), result, x),
                select(equals(x, zero), x.number(-infinite), x.number(not_a_number)));
}

// If y is a constant, the conditions on it fold away.
Expr pow(Expr x, Expr y) {
  if (const std::optional<Expr> simple = simple_power(x, y)) return *simple;
  // From here on, every y is even, and takes all but 1 to 0 or infinity.
  y = clamped(y, y.number(-0x1p70), y.number(0x1p70));
  const Expr size = magnitude(x);
  const Expr regular = size < size + size;
  const Expr power = positive_power(size, y, regular);

  const auto is_whole = [](Expr value) { return equals(apply(Opcode::trunc, value), value); };
  const Expr zero = x.number(0);
  const Expr one = x.number(1);
  const Expr result =
      select(is_whole(y), select(is_whole(y * y.number(0.5)), power, with_sign_of(power, x)),
             select(regular & (x < zero), x.number(not_a_number), power));
  return select(equals(y, zero), one, select(equals(y, y), result, select(equals(x, one), one, y)));
}

Expr tanh(Expr x) {
  const Expr size = minimum(magnitude(x), x.number(20));
  const Expr excess = exp_minus_one(size + size);
  return with_sign_of(excess / (excess + x.number(2)), x);
}

// By way of e^-|x|, as e^-x overflows before the result is 0. As k is never positive, one
// factor can be a constant, which leaves a smaller r and error than in `exp`.
Expr sigmoid(Expr x) {
  const Expr negative = as_float(as_bits(x) | as_bits(x.number(-0.0)));
  const Expr power = maximum(negative, least_power(x));
  const Multiple k(power, 1, exponent_bias(x) + 100);
  const Expr small = exp_near_zero(k.rest_of(power)) * power_of_two(k.biased) * x.number(0x1p-100);
  return select(x < x.number(0), small, x.number(1)) / (small + x.number(1));
}

// erf x = 1 - e^log(erfc x). That logarithm is so smooth that one polynomial serves from 0 to
// where the result rounds to 1.
Expr erf(Expr x) {
  const Expr size = minimum(magnitude(x), either(x, 4, 6));
  const Expr series =
      polynomial(size,
                 {-0.12837917, -0.63661957, -0.102776304, 0.019147826, 0.00016948402, -0.0016756373,
                  0.00063732895, -0.000118847325, 9.38584e-06},
                 {-0.12837916709551256,    -0.6366197723675898,     -0.10277260330135721,
                  0.01912844699379784,     0.00020919484719903069,  -0.0016962076289864607,
                  0.0005901322605540222,   -2.5903996098055584e-05, -6.44215795305507e-05,
                  2.9577515187089524e-05,  -3.1720514688372385e-06, -3.1305659668005183e-06,
                  2.0352860949607064e-06,  -5.694358596309764e-07,  1.1111025368132767e-08,
                  6.596948358506128e-08,   -3.465816926282993e-08,  1.0791063873321365e-08,
                  -2.3637802531064983e-09, 3.7651730256983026e-10,  -4.306098332097553e-11,
                  3.3670740493282833e-12,  -1.615835142115072e-13,  3.593482062359828e-15});
  return with_sign_of(magnitude(exp_minus_one(size * series - size)), x);
}

}  // namespace mullion::detail
