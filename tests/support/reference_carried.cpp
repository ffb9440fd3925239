// Positions of extremes, scans and scatters.
#include <cmath>
#include <limits>

#include "tests/support/meaning.h"

namespace mullion::test {
namespace {

Meaning position_meaning(const Fields& fields, const Array& x) {
  const auto axis = static_cast<int>(fields.axes(x.shape.rank(), 0).at(0));
  const Exact sign = fields.get<std::string>("kind") == "argmax" ? 1 : -1;
  Shape kept = x.shape;
  kept[axis] = 1;
  Shape shape;
  for (int a = 0; a < kept.rank(); ++a) {
    if (a != axis || fields.get<bool>("keep_dims")) shape.push_back(kept[a]);
  }
  return {DType::i64, shape, [=, &x](const Index& index, Reader& reader) {
            Index from = index_at(kept, flat_index(shape, index));
            std::uint64_t position = 0;
            Exact best = 0;
            for (; from[axis] < x.shape[axis]; ++from[axis]) {
              const Exact value = sign * value_of(reader.read(0, from), x.type.dtype);
              if (from[axis] > 0 && (std::isnan(best) || value <= best)) continue;
              best = value;
              position = from[axis];
            }
            return position;
          }};
}

// To the bit, which holds for all but very long sequences.
Meaning scan_meaning(const Fields& fields, const Array& x) {
  const int axis = fields.axis(x.shape.rank());
  const bool reverse = fields.get<bool>("reverse");
  const DType dtype = x.type.dtype;
  const auto rounded = [=](double value) {
    return dtype == DType::f32 ? static_cast<float>(value) : value;
  };
  const double decay = rounded(fields.get<Scalar>("decay", 1).to_double());
  const auto element = [=, &x](const Index& index, Reader& reader) {
    Index from = index;
    from[axis] = reverse ? x.shape[axis] - 1 : 0;
    std::uint64_t bits = reader.read(0, from);
    while (from != index) {
      from[axis] += reverse ? -1 : 1;
      const std::uint64_t next = reader.read(0, from);
      if (is_float(dtype)) {
        const double kept = rounded(decay * static_cast<double>(value_of(bits, dtype)));
        bits = bits_of(static_cast<double>(value_of(next, dtype)) + kept, dtype);
      } else {
        bits = wrapped(bits + next, dtype);
      }
    }
    return bits;
  };
  return {x.type, x.shape, element, true};
}

// A histogram has no values, and `first_index` is then 0.
Meaning scatter_meaning(const Type& type, const Shape& shape, const Operands& inputs,
                        int first_index) {
  const DType dtype = type.dtype;
  const auto element = [=](const Index& index, Reader& reader) {
    std::uint64_t bits = 0;
    Exact sum = 0;
    Exact magnitude = 0;
    for_each_index(box_of(broadcast_of(inputs)), [&](const Index& from) {
      const auto read = [&](int k) {
        return reader.read(k, broadcast_index(inputs[k]->shape, from));
      };
      const std::uint64_t value = first_index == 0 ? 1 : read(0);
      bool lands = true;
      for (int axis = 0; axis < index.rank(); ++axis) {
        const int k = first_index + axis;
        lands = value_of(read(k), inputs[k]->type.dtype) == index[axis] && lands;
      }
      if (!lands) return;
      bits += value;
      sum += value_of(value, dtype);
      magnitude += std::abs(value_of(value, dtype));
    });
    if (!is_float(dtype)) return wrapped(bits, dtype);
    using Double = std::numeric_limits<double>;
    reader.slack = magnitude > Double::max() / 2
                       ? INFINITY
                       : magnitude * (dtype == DType::f32 ? 0x1p-23 : 0x1p-42) + Double::min();
    return bits_of(sum, dtype);
  };
  return {type, shape, element, true};
}

}  // namespace

std::optional<Meaning> carried_meaning(const Op& op, const Operands& inputs) {
  const Fields fields(op.attributes);
  if (op.name == "scan") return scan_meaning(fields, *inputs[0]);
  if (op.name == "histogram")
    return scatter_meaning(DType::i64, {fields.integer("bins")}, inputs, 0);
  if (op.name == "scatter_add")
    return scatter_meaning(inputs[0]->type, Shape(fields.integers("shape")), inputs, 1);
  if (op.name == "reduce" && fields.get<std::string>("kind").starts_with("arg"))
    return position_meaning(fields, *inputs[0]);
  return std::nullopt;
}

}  // namespace mullion::test
