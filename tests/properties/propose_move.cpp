#include <algorithm>

#include "tests/properties/generator.h"

namespace mullion::test {
namespace {

Proposal propose_pad(Generator& g, int x) {
  const TensorSpec spec = g.spec(x);
  Op op{"pad"};
  const std::vector<int> axes = g.some_axes(spec.shape.rank(), 3, op.attributes);
  const bool constant = volume(spec.shape) == 0 || g.random.percent(35);
  const bool spreads = constant && g.random.percent(20);
  Attribute::List pads;
  Integers interior;
  for (const int axis : axes) {
    const std::int64_t n = spec.shape[axis];
    const auto width = [&] {
      if (g.random.percent(15)) return -g.random.between(0, std::max<std::int64_t>(n - 1, 0) / 2);
      return g.random.between(0, g.random.percent(10) ? std::min<std::int64_t>(3 * n, 40) : 3);
    };
    pads.push_back(list_of({width(), width()}));
    interior.push_back(g.random.between(0, 2));
  }
  op.attributes.emplace_back("pads", pads);
  if (spreads) op.attributes.emplace_back("interior", list_of(interior));
  if (!constant) op.attributes.emplace_back("mode", g.modes(axes.size(), false));
  if (constant && g.random.percent(60)) {
    op.attributes.emplace_back("value", g.number_for(spec.type.dtype));
  }
  return Application{op, {x}};
}

Proposal propose_unpad(Generator& g, int x) {
  const Shape shape = g.spec(x).shape;
  Op op{"unpad"};
  Attribute::List pads;
  for (const int axis : g.some_axes(shape.rank(), 3, op.attributes)) {
    const std::int64_t most = shape[axis] / 3;
    pads.push_back(list_of({g.random.between(0, most), g.random.between(0, most)}));
  }
  op.attributes.emplace_back("pads", pads);
  return Application{op, {x}};
}

Attribute any_axis(Generator& g, int x) {
  const int rank = g.spec(x).shape.rank();
  return g.random.between(-rank, rank - 1);
}

Proposal propose_align(Generator& g, int x) {
  const DType dtype = g.spec(x).type.dtype;
  Op op{"align", {{"axis", any_axis(g, x)}, {"before", g.random.below(3)}}};
  if (g.random.percent(50)) {
    op.attributes.emplace_back("multiple", g.random.between(1, 9));
  } else {
    op.attributes.emplace_back("bytes", g.random.pick({8, 16, 64}));
  }
  if (g.random.percent(50)) op.attributes.emplace_back("value", g.number_for(dtype));
  return Application{op, {x}};
}

Proposal propose_slice(Generator& g, int x) {
  const Shape shape = g.spec(x).shape;
  Op op{"slice"};
  Attribute::List starts;
  Attribute::List ends;
  Integers steps;
  for (const int axis : g.some_axes(shape.rank(), 3, op.attributes)) {
    const std::int64_t n = shape[axis];
    const auto bound = [&](std::int64_t usual) -> Attribute {
      if (g.random.percent(25)) return {};
      if (g.random.percent(10)) return g.random.between(-n - 2, n + 2);
      return usual < n && g.random.percent(30) ? usual - n : usual;
    };
    steps.push_back(g.random.pick({1, 1, 1, 1, 2, 3, -1, -2}));
    (steps.back() > 0 ? starts : ends).push_back(bound(g.random.between(0, n / 3)));
    (steps.back() > 0 ? ends : starts).push_back(bound(n - g.random.between(0, n / 3)));
  }
  op.attributes.insert(op.attributes.end(),
                       {{"starts", starts}, {"ends", ends}, {"steps", list_of(steps)}});
  return Application{op, {x}};
}

Proposal propose_split(Generator& g, int x) {
  const Shape shape = g.spec(x).shape;
  const int axis = g.random.below(shape.rank());
  const std::int64_t count = g.random.between(1, 4);
  Op op{"split", {{"axis", g.spelled(axis, shape.rank())}}};
  if (shape[axis] % count == 0) {
    op.attributes.emplace_back("count", count);
  } else {
    Integers sizes(count);
    for (std::int64_t k = 0; k < shape[axis]; ++k) ++sizes[g.random.below(count)];
    op.attributes.emplace_back("sizes", list_of(sizes));
  }
  return Application{op, {x}};
}

Proposal propose_concat(Generator& g, int x) {
  const TensorSpec spec = g.spec(x);
  const int axis = g.random.below(spec.shape.rank());
  std::vector<int> parts = {x};
  for (int more = g.random.pick({0, 1, 1, 1, 2, 3}); more > 0; --more) {
    Shape shape = spec.shape;
    if (g.random.percent(35)) shape[axis] = g.random.between(0, 5);
    const int part = g.tensor_like(spec.type, shape);
    parts.insert(parts.begin() + g.random.between(0, std::ssize(parts)), part);
  }
  return Application{{"concat", {{"axis", g.spelled(axis, spec.shape.rank())}}}, parts};
}

Proposal propose_roll(Generator& g, int x) {
  Op op{"roll"};
  Integers shifts(g.some_axes(g.spec(x).shape.rank(), 3, op.attributes).size());
  for (std::int64_t& shift : shifts) shift = g.random.between(-12, 12);
  op.attributes.emplace_back("shifts", list_of(shifts));
  return Application{op, {x}};
}

Proposal propose_frame(Generator& g, int x) {
  const Shape shape = g.spec(x).shape;
  const int axis = g.random.below(shape.rank());
  if (shape[axis] == 0 || shape.rank() == max_rank) return {};
  const Attributes fields = {{"axis", g.spelled(axis, shape.rank())},
                             {"size", g.random.between(1, std::min<std::int64_t>(shape[axis], 6))},
                             {"step", g.random.between(1, 4)}};
  return Application{{"frame", fields}, {x}};
}

Proposal propose_transpose(Generator& g, int x) {
  const std::vector<int> perm = g.random.permutation(g.spec(x).shape.rank());
  return Application{{"transpose", {{"perm", list_of(perm)}}}, {x}};
}

// Merges, splits and adds axes.
Proposal propose_reshape(Generator& g, int x) {
  const Shape old = g.spec(x).shape;
  Integers shape(old.begin(), old.end());
  for (int edits = g.random.pick({1, 1, 2, 3}); edits > 0; --edits) {
    const auto at = shape.begin() + g.random.between(0, std::ssize(shape));
    if (at != shape.begin() && at != shape.end() && g.random.percent(60)) {
      at[-1] *= *at;
      shape.erase(at);
    } else if (shape.size() < max_rank) {
      std::int64_t factor = at == shape.end() ? 1 : g.random.between(1, 7);
      while (factor > 1 && *at % factor != 0) --factor;
      if (factor > 1) *at /= factor;
      shape.insert(factor > 1 && g.random.percent(50) ? at + 1 : at, factor);
    }
  }
  if (volume(old) > 0 && g.random.percent(30)) shape[g.random.below(std::ssize(shape))] = -1;
  return Application{{"reshape", {{"shape", list_of(shape)}}}, {x}};
}

Proposal propose_broadcast(Generator& g, int x) {
  Integers shape(g.spec(x).shape.rank() < 5 ? g.random.below(2) : 0, 1);
  for (const std::int64_t n : g.spec(x).shape) shape.push_back(n);
  for (std::int64_t& n : shape) n = n == 1 ? g.random.between(1, 4) : n;
  return Application{{"broadcast", {{"shape", list_of(shape)}}}, {x}};
}

// The reference tries every start, so the part leaves room for few.
Proposal propose_dynamic(Generator& g, int x) {
  const TensorSpec spec = g.spec(x);
  Shape part = spec.shape;
  for (int cuts = g.random.between(0, 3); cuts > 0; --cuts) {
    std::int64_t& extent = part[g.random.below(part.rank())];
    const bool small = volume(spec.shape) < 200;
    extent -= g.random.between(0, small ? extent * 3 / 4 : std::min<std::int64_t>(extent, 2));
  }
  const DType index_type = g.random.pick({DType::i32, DType::i64});
  const int starts = g.add_source({index_type, {part.rank()}, {}, g.random.percent(20), true});
  if (g.random.percent(45)) {
    return Application{{"dynamic_slice", {{"sizes", list_of(part)}}}, {x, starts}};
  }
  return Application{{"dynamic_update_slice"}, {x, g.tensor_like(spec.type, part), starts}};
}

}  // namespace

Proposal propose_move(Generator& generator, int x) {
  if (generator.spec(x).shape.rank() == 0) return propose_reshape(generator, x);
  return generator.random.pick({propose_pad, propose_pad, propose_pad, propose_unpad, propose_align,
                                propose_slice, propose_slice, propose_split, propose_concat,
                                propose_concat, propose_roll, propose_frame, propose_transpose,
                                propose_reshape, propose_reshape, propose_broadcast,
                                propose_dynamic})(generator, x);
}

}  // namespace mullion::test
