// sin, cos and atan2.
#include <numbers>

#include "mullion/kernels/elementwise/elementary.h"
#include "mullion/kernels/elementwise/float_terms.h"

namespace mullion::detail {
namespace {

// x = quarters π/2 + rest, with |rest| up to π/4.
struct Angle {
  Expr quarters;  // An unsigned integer, of which the last two bits count.
  Expr rest;
};

// For every f32, after Payne and Hanek. 1/2π is cut into parts of 29 bits, whose products with x
// are exact in f64, and whole turns are dropped as they come.
Angle angle_of_single(Expr single) {
  const Expr x = convert(single, DType::f64);
  Expr turns = x * x.number(0x1.45f306ep-3);
  for (const double part : {-0x1.b1bbeadp-34, -0x1.80f62a1p-64, 0x1.1f534dep-94, -0x1.f924eb5p-125,
                            -0x1.9b0ef1bef806cp-156}) {
    turns = mul_add(x, x.number(part), turns - apply(Opcode::round, turns));
  }
  const Expr sum = mul_add(turns, x.number(4), rounder(x));
  const Expr rest = mul_add(sum - rounder(x), x.number(-0.25), turns);
  return {convert(as_bits(sum), DType::u32),
          convert(rest * x.number(2 * std::numbers::pi), DType::f32)};
}

// After Cody and Waite. π/2 is cut into parts of 23 bits, whose products with a count of up to
// 2^30 are exact. Far beyond that the rest means nothing, and is only kept in range.
Angle angle_of_double(Expr x) {
  const Expr sum = mul_add(x, x.number(2 * std::numbers::inv_pi), rounder(x));
  Expr rest = x;
  for (const double part :
       {0x1.921fb4p+0, 0x1.4442dp-24, 0x1.846988p-48, 0x1.8cc518p-72, -0x1.fc8f8cbb5bf6cp-97}) {
    rest = mul_add(sum - rounder(x), x.number(-part), rest);
  }
  return {as_bits(sum), clamped(rest, x.number(-1), x.number(1))};
}

// sin(x + ahead π/2). The sine and the cosine of one x share all but their last terms.
Expr sine_ahead(Expr x, int ahead) {
  const Angle angle = is_single(x) ? angle_of_single(x) : angle_of_double(x);
  const Expr square = angle.rest * angle.rest;
  const Expr odd =
      polynomial(square, {-0.16666655, 0.00833219, -0.0001951843},
                 {-0.16666666666666632, 0.008333333333322457, -0.00019841269829814747,
                  2.75573136881905e-06, -2.5050756829548528e-08, 1.5896689319592453e-10});
  const Expr even =
      polynomial(square, {1, -0.49999884, 0.041655716, -0.0013590996},
                 {1, -0.5, 0.041666666666666595, -0.0013888888888872895, 2.4801587288748705e-05,
                  -2.7557314148763876e-07, 2.0875696590733495e-09, -1.1358311394274294e-11});
  const Expr quarters = angle.quarters + angle.quarters.bits(ahead);
  const Expr size = select(equals(quarters & quarters.bits(1), quarters.bits(0)),
                           mul_add(square * angle.rest, odd, angle.rest), even);
  return as_float(as_bits(size) ^ ((quarters >> 1) << (8 * size_of(x.type()) - 1)));
}

// For t in [0, 1].
Expr arc_tangent(Expr t) {
  const Expr square = t * t;
  const Expr series =
      polynomial(square,
                 {-0.33333153, 0.19993767, -0.14211008, 0.10665822, -0.07551839, 0.043207604,
                  -0.016365409, 0.002920085},
                 {-0.3333333333333307,     0.19999999999951756,    -0.1428571428258851,
                  0.11111111007353104,     -0.09090907007970633,   0.07692279890702125,
                  -0.06666404436685626,    0.058805298826375335,   -0.052535271014518166,
                  0.047223494371392324,    -0.042192464174433515,  0.03664321904340438,
                  -0.02990584365628811,    0.02198719931850787,    -0.013902694428611341,
                  0.00719796815982785,     -0.0028856517759917313, 0.0008315743493162561,
                  -0.00015221431236979728, 1.3230316545503672e-05});
  return mul_add(square * t, series, t);
}

}  // namespace

// The reduction loses the sign of a zero.
Expr sin(Expr x) { return select(equals(x, x.number(0)), x, sine_ahead(x, 0)); }
Expr cos(Expr x) { return sine_ahead(x, 1); }

// Finds the angle in the first octant, and mirrors it three times.
Expr atan2(Expr y, Expr x) {
  const Expr across = magnitude(x);
  const Expr up = magnitude(y);
  const Expr ratio = apply(Opcode::lesser, across, up) / apply(Opcode::greater, up, across);
  // Two zeros or two infinities have no ratio.
  const Expr tie = select(equals(up, x.number(0)), up, x.number(std::numbers::pi / 4));
  Expr angle = select(equals(across, up), tie, arc_tangent(ratio));
  angle = select(across < up, x.number(std::numbers::pi / 2) - angle, angle);
  const Expr word = reinterpret(x, integer_type(size_of(x.type()), true));
  angle = select(word < word.bits(0), x.number(std::numbers::pi) - angle, angle);
  return with_sign_of(angle, y);
}

}  // namespace mullion::detail
