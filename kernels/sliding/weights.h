// A stencil's weights: row-major over the sizes of its slides, and already rounded to its type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "mullion/core/type.h"
#include "mullion/windows/attributes.h"

namespace mullion::detail {

using Weight = long double;  // It holds every f64, and every integer of 64 bits.
using Weights = std::vector<Weight>;

// A whole weight as the bytes of an integer.
inline std::uint64_t wrapped(Weight weight) {
  return weight < 0 ? -static_cast<std::uint64_t>(-weight) : static_cast<std::uint64_t>(weight);
}

struct NestedWeights {
  std::vector<std::int64_t> sizes;
  Weights values;
};
// Refuses ragged and empty lists, and numbers that `dtype` cannot hold.
NestedWeights read_weights(const Attribute& nested, DType dtype);
// The weights with their axes in the tensor's order, from the order of `axes`.
Weights in_axis_order(const NestedWeights& weights, const std::vector<int>& axes);

// Weight [j][k] is outer[j] * inner[k].
struct Factors {
  Weights outer;
  Weights inner;
};
// Splits a matrix of `rows` rows, if that is exact or within the rounding of `dtype`. Short binary
// fractions, whole numbers among them, split exactly or not at all, so that exact sums stay exact.
// The factors of integers are whole.
// Where it can, `inner` ends in 1, which saves a multiplication.
std::optional<Factors> factorise(const Weights& weights, std::size_t rows, DType dtype);

}  // namespace mullion::detail
