// The three propagations through kernels, against a visit to every element.
#include <gtest/gtest.h>

#include "mullion/windows/apply.h"
#include "mullion/windows/detail/propagate.h"
#include "mullion/windows/detail/validity.h"
#include "mullion/windows/execution_window.h"
#include "tests/windows/definitions.h"

namespace mullion::test {
namespace {

using detail::Demand;
using detail::for_each_index;
using detail::GraphAccess;

bool reads_only_valid(const Read& read, const Region& input, const Index& index) {
  bool valid = true;
  for_each_index(touched_at(read.window, input.shape(), index), [&](const Index& position) {
    const Behind source = behind(position, input.shape(), read.border.modes);
    valid &= !source.undefined && (!source.element || input.contains(*source.element));
  });
  return valid;
}

void include_box(Demand& demand, const Box& box) { demand = demand ? hull(*demand, box) : box; }

Padding overhang(const Box& box, const Shape& shape) {
  Padding padding = Padding::filled(shape.rank(), {});
  for (int axis = 0; axis < shape.rank(); ++axis) {
    while (-padding[axis].before > box[axis].lo) ++padding[axis].before;
    while (shape[axis] + padding[axis].after < box[axis].hi) ++padding[axis].after;
  }
  return padding;
}

// A random kernel, alone in a graph, with a random demand on its outputs. Tensors 0 and 1 are its
// inputs, and 2 and 3 its outputs.
struct LoneKernel {
  explicit LoneKernel(int seed) : random(seed) {
    domain = some_shape(random, 1 + random.below(2), 9);
    kernel.domain = domain;
    for (int axis = 0; axis < domain.rank(); ++axis) {
      kernel.options.step.push_back(random.pick({1, 1, 2, 4}));
    }
    if (random.percent(15)) kernel.options.unsplit_axes = {0};
    for (const char* name : {"a", "b"}) add_input(name);
    for (const int id : {2, 3}) {
      kernel.writes.push_back(some_write());
      if (id == 2 || random.percent(50)) demand[id] = some_box(random, kernel.writes.back().shape);
    }
    mullion::apply(kernel, graph.inputs());
  }

  void add_input(const char* name) {
    const Shape shape = some_shape(random, 1 + random.below(2), 12);
    const Box box = random.percent(50) ? box_of(shape) : some_box(random, shape);
    graph.input<float>(name, shape, {.valid = box});
    valid_inputs.push_back(Region::of(shape, box));
    kernel.reads.push_back(some_read(random, shape, domain));
  }

  // Blocks, on the domain's axes in any order, that may overhang the output at both ends.
  Write some_write() {
    Write write;
    for (const int axis : random.permutation(domain.rank())) {
      const std::int64_t block = random.between(1, 3);
      const std::int64_t lead = random.below(block);
      write.window.push_back({.domain_axis = axis, .scale = block, .offset = -lead, .size = block});
      write.shape.push_back(domain[axis] * block - lead - random.below(block - lead));
    }
    return write;
  }

  const detail::GraphLists& lists() const { return GraphAccess::lists(graph); }
  const Shape& shape(int id) const { return lists().tensors[id].shape; }
  Box written(int k, const Index& index) const {
    return touched_at(kernel.writes[k].window, shape(2 + k), index);
  }

  Box execution_window() const {
    Demand indices;
    for_each_index(box_of(domain), [&](const Index& index) {
      for (const int k : {0, 1}) {
        if (!demand[2 + k] || is_empty(intersect(written(k, index), *demand[2 + k]))) continue;
        include_box(indices, detail::box_at(index));
      }
    });
    Box box = indices.value();
    if (!kernel.options.unsplit_axes.empty()) box[0] = {0, domain[0]};
    for (int axis = 0; axis < box.rank(); ++axis) {
      while (box[axis].lo % kernel.options.step[axis] != 0) --box[axis].lo;
      while (box[axis].hi % kernel.options.step[axis] != 0) ++box[axis].hi;
    }
    return box;
  }

  Random random;
  Graph graph;
  Shape domain;
  Kernel kernel{.run = [](const Call&) {}};
  std::vector<Region> valid_inputs;
  std::vector<Demand> demand = std::vector<Demand>(4);
};

TEST(Validity, ThroughAWindowIsExactForAnyRegionAndBorder) {
  int partly_valid = 0;
  for (int seed = 0; seed < 3000; ++seed) {
    Random random(seed);
    const int rank = random.pick({1, 1, 2});
    const Shape domain = some_shape(random, rank, rank == 1 ? 30 : 8);
    const Region input = some_region(random, some_shape(random, random.pick({rank, 2}), 12));
    const Read read = some_read(random, input.shape(), domain);
    const Region valid = valid_region(domain, ExecutionWindow(box_of(domain)), input, read);
    ASSERT_TRUE(valid.is_exact()) << seed;
    ASSERT_TRUE(matches(valid, [&](const Index& at) { return reads_only_valid(read, input, at); }))
        << seed;
    partly_valid += !valid.is_all() && !valid.is_empty();
  }
  EXPECT_GT(partly_valid, 600);
}

TEST(Validity, OfAnElementIsThatOfTheIndexThatWritesIt) {
  for (int seed = 0; seed < 600; ++seed) {
    const LoneKernel lone(seed);
    const std::vector<Region> valid = detail::propagate_validity(lone.lists());
    for_each_index(box_of(lone.domain), [&](const Index& index) {
      const bool expected = reads_only_valid(lone.kernel.reads[0], lone.valid_inputs[0], index) &&
                            reads_only_valid(lone.kernel.reads[1], lone.valid_inputs[1], index);
      for (const int k : {0, 1}) {
        const Box block = intersect(lone.written(k, index), box_of(lone.shape(2 + k)));
        EXPECT_TRUE((expected ? valid[2 + k] : valid[2 + k].complement()).covers(block)) << seed;
      }
    });
  }
}

TEST(Demand, IsTheBoxAroundWhatTheExecutionWindowReads) {
  for (int seed = 0; seed < 800; ++seed) {
    LoneKernel lone(seed);
    const detail::Node& node = *lone.lists().nodes[0];
    const Box window = lone.execution_window();
    ASSERT_EQ(detail::execution_box(node, lone.demand), window) << seed;
    detail::add_demand(node, lone.lists().tensors, lone.demand);
    for (const int k : {0, 1}) {
      const Read& read = lone.kernel.reads[k];
      const Box view =
          touched_by(read.window, lone.shape(k), intersect(window, box_of(lone.domain)));
      Demand expected;
      for_each_index(view, [&](const Index& position) {
        const Behind source = behind(position, lone.shape(k), read.border.modes);
        if (source.element) include_box(expected, detail::box_at(*source.element));
      });
      ASSERT_EQ(lone.demand[k], expected) << seed;
    }
  }
}

TEST(Padding, KeepsTheHaloApartFromOverrunAndOverread) {
  for (int seed = 0; seed < 800; ++seed) {
    const LoneKernel lone(seed);
    const Box window = lone.execution_window();
    const Box indices = intersect(window, box_of(lone.domain));
    const std::vector<detail::Reach> reach = detail::propagate_padding(lone.lists(), lone.demand);
    for (const int k : {0, 1}) {
      const Read& read = lone.kernel.reads[k];
      const Shape& in = lone.shape(k);
      const Shape& out = lone.shape(2 + k);
      const Box loaded = grow(touched_by(read.window, in, window), read.overread);
      const Box stored = touched_by(lone.kernel.writes[k].window, out, window);
      ASSERT_EQ(reach[k].halo, overhang(touched_by(read.window, in, indices), in)) << seed;
      ASSERT_EQ(reach[k].read, overhang(loaded, in)) << seed;
      ASSERT_EQ(reach[2 + k].written, overhang(stored, out)) << seed;
    }
  }
}

Value reader_of(const Value& x, const AxisWindow& window, std::int64_t extent) {
  return mullion::apply(
      {.reads = {{{window}}}, .writes = {{DType::f32, {extent}}}, .run = [](const Call&) {}},
      {x})[0];
}

TEST(Propagation, JoinsTheNeedsOfAllReadersAndIgnoresDeadOnes) {
  Graph graph;
  const Value x = graph.input<float>("x", {20});
  const Value blurred = reader_of(x, AxisWindow::relative(-2, 1), 20);
  graph.output(reader_of(blurred, AxisWindow::relative(1, 1), 3));
  graph.output(reader_of(blurred, AxisWindow::relative(8, 9), 4));
  graph.output(reader_of(x, AxisWindow::fixed({18, 23}), 1));
  const Value dead = reader_of(x, AxisWindow::relative(-9, 9), 20);
  const detail::GraphLists& lists = GraphAccess::lists(graph);
  const std::vector<Demand> demand = detail::propagate_demand(lists);
  EXPECT_EQ(demand[GraphAccess::id(blurred)], (Box{{1, 13}}));
  EXPECT_EQ(demand[0], (Box{{0, 20}}));
  EXPECT_FALSE(demand[GraphAccess::id(dead)]);
  EXPECT_EQ(detail::propagate_padding(lists, demand)[0].read, (Padding{{1, 3}}));
  EXPECT_EQ(detail::propagate_validity(lists)[lists.outputs[0]], Region::of({3}, {{1, 3}}));
}

TEST(Propagation, WalksAChainOfAnyDepthOnAnAxisOfAnyLength) {
  constexpr std::int64_t extent = std::int64_t{1} << 40;
  constexpr int depth = 20000;
  Graph graph;
  Value x = graph.input<float>("x", {extent});
  for (int k = 0; k < depth; ++k) x = reader_of(x, AxisWindow::relative(-1, 2), extent);
  graph.output(reader_of(x, AxisWindow::fixed({50000, 50001}), 1));
  const detail::GraphLists& lists = GraphAccess::lists(graph);
  EXPECT_EQ(detail::propagate_validity(lists)[depth],
            Region::of({extent}, {{depth, extent - 2 * depth}}));
  EXPECT_EQ(detail::propagate_demand(lists)[0], (Box{{50000 - depth, 50001 + 2 * depth}}));
}

}  // namespace
}  // namespace mullion::test
