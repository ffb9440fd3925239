// The movement ops.
#include <algorithm>
#include <map>

#include "tests/support/meaning.h"

namespace mullion::test {
namespace {

// Where each index of one output axis comes from. None is a fill.
using Sources = std::vector<std::optional<std::int64_t>>;

// A move that treats each axis by itself. Axes that are not listed stay as they are.
Meaning gather(const Array& x, const std::map<std::int64_t, Sources>& axes,
               std::uint64_t fill = 0) {
  Shape shape = x.shape;
  for (const auto& [axis, sources] : axes) shape[axis] = std::ssize(sources);
  return {x.type, shape, [=](Index index, Reader& reader) {
            for (const auto& [axis, sources] : axes) {
              if (!sources[index[axis]]) return fill;
              index[axis] = *sources[index[axis]];
            }
            return reader.read(0, index);
          }};
}

Sources padded_axis(std::int64_t extent, Margin pads, std::int64_t interior, Mode mode) {
  Sources kept;
  for (std::int64_t at = 0; at < extent; ++at) {
    if (at > 0) kept.resize(kept.size() + interior);
    kept.emplace_back(at);
  }
  kept.erase(kept.begin(), kept.begin() + std::max<std::int64_t>(-pads.before, 0));
  kept.resize(kept.size() - std::max<std::int64_t>(-pads.after, 0));
  Sources sources;
  const std::int64_t end = std::ssize(kept) + std::max<std::int64_t>(pads.after, 0);
  for (std::int64_t at = -std::max<std::int64_t>(pads.before, 0); at < end; ++at) {
    const auto from = through_border(at, std::ssize(kept), mode);
    sources.push_back(from ? kept[*from] : std::nullopt);
  }
  return sources;
}

Meaning pad_meaning(const Fields& fields, const Array& x, int sign) {
  const Attribute::List& pads = items_of(*fields.find("pads"));
  const Integers axes = fields.axes(x.shape.rank(), std::ssize(pads));
  const Integers interior = fields.integers("interior", Integers(pads.size()));
  const std::vector<Mode> modes = modes_of(fields, "mode", pads.size());
  std::map<std::int64_t, Sources> sources;
  for (std::size_t k = 0; k < pads.size(); ++k) {
    const Attribute::List& pair = items_of(pads[k]);
    const Margin margin{sign * integer_of(pair[0]), sign * integer_of(pair[1])};
    sources[axes[k]] = padded_axis(x.shape[axes[k]], margin, interior[k], modes[k]);
  }
  return gather(x, sources, fill_of(x.type, fields));
}

Meaning align_meaning(const Fields& fields, const Array& x) {
  const int axis = fields.axis(x.shape.rank());
  const std::int64_t multiple =
      fields.integer("multiple", fields.integer("bytes") / size_of(x.type.dtype));
  Sources sources = padded_axis(x.shape[axis], {fields.integer("before"), 0}, 0, Mode::constant);
  while (sources.size() % multiple != 0) sources.emplace_back();
  return gather(x, {{axis, sources}}, fill_of(x.type, fields));
}

Sources sliced_axis(std::int64_t extent, const Attribute& start, const Attribute& end,
                    std::int64_t step) {
  const std::int64_t least = step > 0 ? 0 : -1;
  const auto bound = [&](const Attribute& given, bool low) {
    if (!std::holds_alternative<Scalar>(given.value)) return low ? least : least + extent;
    const std::int64_t at = integer_of(given);
    return std::clamp(at < 0 ? at + extent : at, least, least + extent);
  };
  Sources sources;
  const std::int64_t stop = bound(end, step < 0);
  for (auto at = bound(start, step > 0); step > 0 ? at < stop : at > stop; at += step) {
    sources.emplace_back(at);
  }
  return sources;
}

Meaning slice_meaning(const Fields& fields, const Array& x) {
  const Attribute::List& starts = items_of(*fields.find("starts"));
  const Attribute::List& ends = items_of(*fields.find("ends"));
  const Integers axes = fields.axes(x.shape.rank(), std::ssize(starts));
  const Integers steps = fields.integers("steps", Integers(axes.size(), 1));
  std::map<std::int64_t, Sources> sources;
  for (std::size_t k = 0; k < axes.size(); ++k) {
    sources[axes[k]] = sliced_axis(x.shape[axes[k]], starts[k], ends[k], steps[k]);
  }
  return gather(x, sources);
}

std::vector<Meaning> split_meanings(const Fields& fields, const Array& x) {
  const int axis = fields.axis(x.shape.rank());
  const std::int64_t count = fields.integer("count", 1);
  std::vector<Meaning> parts;
  std::int64_t at = 0;
  for (const std::int64_t size : fields.integers("sizes", Integers(count, x.shape[axis] / count))) {
    parts.push_back(gather(x, {{axis, sliced_axis(x.shape[axis], at, at + size, 1)}}));
    at += size;
  }
  return parts;
}

Meaning roll_meaning(const Fields& fields, const Array& x) {
  const Integers shifts = fields.integers("shifts");
  const Integers axes = fields.axes(x.shape.rank(), std::ssize(shifts));
  std::map<std::int64_t, Sources> sources;
  for (std::size_t k = 0; k < axes.size(); ++k) {
    for (std::int64_t at = 0; at < x.shape[axes[k]]; ++at) {
      sources[axes[k]].push_back(through_border(at - shifts[k], x.shape[axes[k]], Mode::wrap));
    }
  }
  return gather(x, sources);
}

Meaning concat_meaning(const Fields& fields, const Operands& parts) {
  Shape shape = parts[0]->shape;
  const int axis = fields.axis(shape.rank());
  shape[axis] = 0;
  for (const Array* part : parts) shape[axis] += part->shape[axis];
  return {parts[0]->type, shape, [=](Index index, Reader& reader) {
            int k = 0;
            while (index[axis] >= parts[k]->shape[axis]) index[axis] -= parts[k++]->shape[axis];
            return reader.read(k, index);
          }};
}

Meaning frame_meaning(const Fields& fields, const Array& x) {
  const int axis = fields.axis(x.shape.rank());
  const std::int64_t step = fields.integer("step", 1);
  Shape shape = x.shape;
  shape.push_back(fields.integer("size"));
  shape[axis] = (x.shape[axis] - shape.back()) / step + 1;
  return {x.type, shape, [=](const Index& index, Reader& reader) {
            Index from(std::span(index.begin(), index.end() - 1));
            from[axis] = index[axis] * step + index.back();
            return reader.read(0, from);
          }};
}

Meaning transpose_meaning(const Fields& fields, const Array& x) {
  Integers perm = fields.integers("perm");
  Shape shape;
  for (std::int64_t& axis : perm) {
    axis = (axis + x.shape.rank()) % x.shape.rank();
    shape.push_back(x.shape[axis]);
  }
  return {x.type, shape, [=](const Index& index, Reader& reader) {
            Index from = index;
            for (int axis = 0; axis < index.rank(); ++axis) from[perm[axis]] = index[axis];
            return reader.read(0, from);
          }};
}

Meaning reshape_meaning(const Fields& fields, const Array& x) {
  Shape shape(fields.integers("shape"));
  if (auto* open = std::find(shape.begin(), shape.end(), -1); open != shape.end()) {
    *open = 1;
    *open = volume(x.shape) / volume(shape);
  }
  return {x.type, shape, [shape, &x](const Index& index, Reader& reader) {
            return reader.read(0, index_at(x.shape, flat_index(shape, index)));
          }};
}

Meaning broadcast_meaning(const Fields& fields, const Array& x) {
  return {x.type, Shape(fields.integers("shape")), [&x](const Index& index, Reader& reader) {
            return reader.read(0, broadcast_index(x.shape, index));
          }};
}

// A part of shape `sizes`, placed in `whole` at run time.
struct Placement {
  Placement(const Shape& whole, const Shape& sizes, const Array& starts) {
    for (int axis = 0; axis < whole.rank(); ++axis) {
      const std::int64_t last = whole[axis] - sizes[axis];
      const Exact start = value_of(starts.bits[axis], starts.type.dtype);
      corner.push_back(static_cast<std::int64_t>(std::clamp<Exact>(start, 0, last)));
      corners.push_back({0, last + 1});
    }
  }

  // The result must be valid for every corner, so this reads for all, and keeps the one in use.
  template <class ReadAt>
  std::uint64_t element(const Index& index, int sign, ReadAt read_at) const {
    std::uint64_t result = 0;
    for_each_index(corners, [&](const Index& candidate) {
      Index moved = index;
      for (int axis = 0; axis < index.rank(); ++axis) moved[axis] += sign * candidate[axis];
      const std::uint64_t bits = read_at(moved);
      if (candidate == corner) result = bits;
    });
    return result;
  }

  Index corner;
  Box corners;
};

Meaning dynamic_slice_meaning(const Fields& fields, const Operands& inputs) {
  const Shape sizes(fields.integers("sizes"));
  const Placement placement(inputs[0]->shape, sizes, *inputs[1]);
  return {inputs[0]->type, sizes, [=](const Index& index, Reader& reader) {
            for (int axis = 0; axis < index.rank(); ++axis) reader.read(1, {axis});
            return placement.element(index, 1, [&](const Index& at) { return reader.read(0, at); });
          }};
}

Meaning dynamic_update_meaning(const Operands& inputs) {
  const Shape sizes = inputs[1]->shape;
  const Placement placement(inputs[0]->shape, sizes, *inputs[2]);
  return {inputs[0]->type, inputs[0]->shape, [=](const Index& index, Reader& reader) {
            return placement.element(index, -1, [&](const Index& at) {
              for (int axis = 0; axis < at.rank(); ++axis) {
                if (at[axis] < 0 || at[axis] >= sizes[axis]) return reader.read(0, index);
              }
              for (int axis = 0; axis < at.rank(); ++axis) reader.read(2, {axis});
              return reader.read(1, at);
            });
          }};
}

}  // namespace

Index broadcast_index(const Shape& operand, const Index& index) {
  Index from(std::span(index.end() - operand.rank(), index.end()));
  for (int axis = 0; axis < from.rank(); ++axis) from[axis] %= operand[axis];
  return from;
}

std::vector<Meaning> move_meanings(const Op& op, const Operands& inputs) {
  const Fields fields(op.attributes);
  const Array& x = *inputs.at(0);
  if (op.name == "pad") return {pad_meaning(fields, x, 1)};
  if (op.name == "unpad") return {pad_meaning(fields, x, -1)};
  if (op.name == "align") return {align_meaning(fields, x)};
  if (op.name == "slice") return {slice_meaning(fields, x)};
  if (op.name == "split") return split_meanings(fields, x);
  if (op.name == "concat") return {concat_meaning(fields, inputs)};
  if (op.name == "roll") return {roll_meaning(fields, x)};
  if (op.name == "frame") return {frame_meaning(fields, x)};
  if (op.name == "transpose") return {transpose_meaning(fields, x)};
  if (op.name == "reshape") return {reshape_meaning(fields, x)};
  if (op.name == "broadcast") return {broadcast_meaning(fields, x)};
  if (op.name == "dynamic_slice") return {dynamic_slice_meaning(fields, inputs)};
  if (op.name == "dynamic_update_slice") return {dynamic_update_meaning(inputs)};
  return {};
}

}  // namespace mullion::test
