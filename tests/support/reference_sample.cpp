#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/support/meaning.h"

namespace mullion::test {
namespace {

// Brings a far coordinate near, so that walking it through a border takes few steps.
std::int64_t within_a_period(std::int64_t at, std::int64_t extent, Mode mode) {
  if (mode == Mode::constant || mode == Mode::edge) return at;
  return at % (2 * std::max<std::int64_t>(mode == Mode::reflect ? extent - 1 : extent, 1));
}

struct SampleMeaning {
  std::uint64_t operator()(const Index& index, Reader& reader) const {
    const Array& x = *inputs[0];
    const int count = static_cast<int>(inputs.size()) - 1;
    const Index place(std::span(index.begin() + first, spread));
    Box whole;
    for (int axis = 0; axis < x.shape.rank(); ++axis) {
      const bool sampled = axis >= first && axis < first + count;
      const std::int64_t own = sampled ? 0 : index[axis < first ? axis : axis - count + spread];
      whole.push_back({own, sampled ? x.shape[axis] : own + 1});
    }
    // Validity and demand do not depend on the coordinates' values.
    for_each_index(whole, [&](const Index& from) { reader.read(0, from); });
    std::vector<Exact> at;
    for (int k = 1; k <= count; ++k) {
      const Exact given =
          value_of(reader.read(k, broadcast_index(inputs[k]->shape, place)), inputs[k]->type.dtype);
      at.push_back(std::isnan(given) ? INT32_MIN : std::clamp<Exact>(given, INT32_MIN, INT32_MAX));
    }

    std::uint64_t bits = 0;
    Exact sum = 0;
    Exact magnitude = 0;
    for_each_index(Box::filled(count, {0, linear ? 2 : 1}), [&](const Index& side) {
      Index from;
      for (const Interval& range : whole) from.push_back(range.lo);
      Exact weight = 1;
      for (int k = 0; k < count; ++k) {
        const Exact corner = linear ? std::floor(at[k]) + side[k] : std::nearbyint(at[k]);
        if (linear) weight *= side[k] ? at[k] - (corner - 1) : corner + 1 - at[k];
        from[first + k] = within_a_period(static_cast<std::int64_t>(corner), x.shape[first + k],
                                          modes[first + k]);
      }
      bits = reader.read(0, from, modes, fill);
      if (!linear || weight == 0) return;
      sum += weight * value_of(bits, x.type.dtype);
      magnitude += std::abs(value_of(bits, x.type.dtype));
    });
    if (!linear) return bits;
    // The weights are as precise as the coordinates, which may be f32.
    using Single = std::numeric_limits<float>;
    reader.slack = magnitude < Single::max() / 16
                       ? 8 * (magnitude * Single::epsilon() + Single::min())
                       : INFINITY;
    return bits_of(sum, x.type.dtype);
  }

  Operands inputs;
  int first;
  int spread;  // The rank of the coordinates.
  bool linear;
  PerAxis<Mode> modes;
  std::uint64_t fill;
};

}  // namespace

Meaning sample_meaning(const Fields& fields, const Operands& inputs) {
  const Array& x = *inputs.at(0);
  const int rank = x.shape.rank();
  const int first = fields.axis(rank);
  const int count = static_cast<int>(inputs.size()) - 1;
  const Shape spread = broadcast_of({inputs.begin() + 1, inputs.end()});
  auto modes = PerAxis<Mode>::filled(rank, Mode::edge);
  const std::vector<Mode> given = modes_of(fields, "border", count);
  std::copy(given.begin(), given.end(), modes.begin() + first);
  Shape shape(std::span(x.shape.begin(), first));
  for (const std::int64_t extent : spread) shape.push_back(extent);
  for (int axis = first + count; axis < rank; ++axis) shape.push_back(x.shape[axis]);
  const bool linear = fields.get<std::string>("mode") == "linear";
  return {x.type, shape,
          SampleMeaning{inputs, first, spread.rank(), linear, modes, fill_of(x.type, fields)},
          linear};
}

}  // namespace mullion::test
