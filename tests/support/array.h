// The reference's tensors: one word and one validity flag for each element, in row-major order.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "mullion/core/scalar.h"
#include "mullion/core/view.h"
#include "tests/support/random.h"

namespace mullion::test {

// Holds every value of every element type exactly.
using Exact = long double;

struct Array {
  Array() = default;
  Array(const Type& type, const Shape& shape);  // Zero, and all valid.

  Type type;
  Shape shape;
  std::vector<std::uint64_t> bits;  // An element's bytes, in the low end.
  std::vector<char> valid;
  // Only for computed floats, where any NaN stands for another: how far a right result may be from
  // `bits`. At 0, even the sign of a zero counts.
  std::vector<Exact> slack;
};

// Calls visit(index) for each index of the box, in row-major order.
template <class Visit>
void for_each_index(const Box& box, Visit visit) {
  if (is_empty(box)) return;
  Index index;
  for (const Interval span : box) index.push_back(span.lo);
  for (int axis = 0; axis >= 0;) {
    visit(std::as_const(index));
    for (axis = box.rank() - 1; axis >= 0 && ++index[axis] == box[axis].hi; --axis) {
      index[axis] = box[axis].lo;
    }
  }
}

std::int64_t flat_index(const Shape& shape, const Index& index);
Index index_at(const Shape& shape, std::int64_t flat);

Exact value_of(std::uint64_t bits, DType dtype);
Exact value_of(const Scalar& scalar);
// Floats round once, to even. Integers truncate and clamp, and NaN gives 0.
std::uint64_t bits_of(Exact value, DType dtype);
// The low bytes that an element of this type has.
std::uint64_t wrapped(std::uint64_t bits, DType dtype);

// Any integer or flag, or a finite float of modest size.
std::uint64_t ordinary_bits(std::uint64_t hash, DType dtype);
// Ordinary values, and in `odd_percent` of the elements any bits, NaN, an infinity or an extreme.
Array random_array(const Type& type, const Shape& shape, Random& random, int odd_percent = 0);

// These reach elements by their strides alone, so they share no code with the copy engine.
const std::byte* address_of(const AnyView& view, const Index& index);
std::uint64_t load(const AnyView& view, const Index& index);
void store(const AnyView& view, const Index& index, std::uint64_t bits);
Array array_of(const AnyView& view);
void store(const AnyView& view, const Array& array);

// Describes the valid elements of `expected` that `found` gets wrong. Empty if there are none.
std::string mismatch(const Array& expected, const Array& found);

}  // namespace mullion::test
