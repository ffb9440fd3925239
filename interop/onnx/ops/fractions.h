// Exporters mean fractions such as 1/3, and store them as f32. Taken at face value, 1 / f32(1/3) is
// just under 3, and rounds down to the wrong element.
#pragma once

namespace mullion::detail::importer {

// If `stored` is an f32, the fraction with the least denominator that rounds to it. Else `stored`.
double intended_fraction(double stored);

// The multiple of 1/2 that `value` misses only by the rounding of a few operations on numbers of up
// to this magnitude, or else `value`.
double without_rounding_error(double value, double magnitude);

}  // namespace mullion::detail::importer
