// Blocking in time: the order of boxes by itself, and then solvers beside their steps one by one.
#include <gtest/gtest.h>

#include <atomic>

#include "mullion/scheduler/loops/skew.h"
#include "tests/support/allocations.h"
#include "tests/support/array.h"
#include "tests/support/run.h"

namespace mullion::test {
namespace {

using detail::SkewedAxes;
using State = std::vector<Value>;
using Body = std::function<State(const State&)>;

// Two buffers take turns, so an index needs each neighbour at its own level or at the next.
class LevelGrid {
 public:
  explicit LevelGrid(const SkewedAxes& axes)
      : axes_(axes), shape_{axes[0].extent, axes[1].extent}, done_(volume(shape_)) {}

  void compute(int level, const Box& box) {
    for_each_index(box, [&](const Index& at) {
      for_each_index(around(at), [&](Index other) {
        for (int a = 0; a < 2; ++a) other[a] = (other[a] + shape_[a]) % shape_[a];
        const int done = done_[flat_index(shape_, other)];
        is_sound_ &= done == level || (done == level + 1 && other != at);
      });
      ++done_[flat_index(shape_, at)];
    });
  }
  bool has_soundly_reached(int levels) const {
    return is_sound_ && std::ranges::count(done_, levels) == std::ssize(done_);
  }

 private:
  Box around(const Index& at) const {
    Box box;
    for (int a = 0; a < 2; ++a) {
      const Interval span{at[a] - axes_[a].skew, at[a] + axes_[a].skew + 1};
      box.push_back(axes_[a].periodic ? span : intersect(span, {0, shape_[a]}));
    }
    return box;
  }

  SkewedAxes axes_;
  Shape shape_;
  std::vector<int> done_;
  bool is_sound_ = true;
};

TEST(Skew, ComputesEachIndexOnceAfterItsNeighboursInAnyOrderOfTasks) {
  Random random(1);
  for (int tried = 0; tried < 60;) {
    const int levels = random.pick({1, 2, 3, 4});
    SkewedAxes axes;
    while (axes.rank() < 2) {
      axes.push_back({.extent = random.between(5, 26),
                      .skew = random.pick({0, 1, 1, 2}),
                      .block = random.pick({1, 3, 7, 30}),
                      .stretches = random.pick({1, 1, 2, 3}),
                      .periodic = random.percent(50)});
    }
    if (!axes[0].allows(levels) || !axes[1].allows(levels)) continue;
    LevelGrid grid(axes);
    for (const std::vector<Index>& tasks : detail::phases_of(axes)) {
      for (const int task : random.permutation(static_cast<int>(tasks.size()))) {
        detail::for_each_box(axes, tried % 2, tasks[task], levels,
                             [&](int level, const Box& box) { grid.compute(level, box); });
      }
    }
    EXPECT_TRUE(grid.has_soundly_reached(levels)) << "case " << tried;
    ++tried;
  }
}

Value diffused(const Value& u, const Border& border) {
  return u + stencil(u, {3, 3}, {1, 2, 1, 3, -14, 1, 2, 3, 1}, border) * 0.05;
}

Body wave_on(int rank, const Border& border) {
  return [=](const State& s) {
    Value sum = s[0] * 2 - s[1];
    for (int axis = 0; axis < rank; ++axis)
      sum = sum + stencil(s[0], {5}, {-0.01, 0.13, -0.24, 0.13, -0.01}, border, {.axes = {axis}});
    return State{sum, s[0]};
  };
}

Graph solver(const Shape& shape, int states, int count, const Body& body, bool looped = true) {
  Graph graph;
  State state;
  for (int k = 0; k < states; ++k) state.push_back(graph.input<float>(std::to_string(k), shape));
  if (looped) state = iterate(state, count, body);
  for (int step = 0; !looped && step < count; ++step) state = body(state);
  graph.output(concat(state, 0));
  return graph;
}

std::vector<float> run_solver(const Graph& graph, const PlanOptions& options) {
  Random random(2);
  std::vector<std::vector<float>> inputs;
  for (const Value& input : graph.inputs()) {
    for (float& x : inputs.emplace_back(volume(input.shape())))
      x = static_cast<float>(random.below(99));
  }
  return run_graph<float>(graph, inputs, options);
}

void expect_blocked_bits(const Shape& shape, int states, const Body& body) {
  constexpr int count = 11;
  const std::vector<float> expected =
      run_solver(solver(shape, states, count, body, false), {.schedule = {Strategy::stepwise}});
  const Graph graph = solver(shape, states, count, body);
  for (const PlanOptions& options : {PlanOptions{.threads = 1, .caches = {1024, 16384, 65536}},
                                     PlanOptions{.schedule = {.tile = {5, 19}}, .threads = 3}}) {
    EXPECT_GT(plan(graph, options).steps().at(0).time_steps, 1);
    EXPECT_TRUE(run_solver(graph, options) == expected) << options.threads << " threads";
  }
}

TEST(TimeBlocking, KeepsTheBitsWithEveryBorder) {
  for (const Border& border : {Border::constant(3),
                               Border::edge(),
                               Border::reflect(),
                               Border::symmetric(),
                               Border::wrap(),
                               {{Mode::wrap, Mode::reflect}}}) {
    SCOPED_TRACE(border.modes.back());
    const Body heat = [&](const State& s) { return State{diffused(s[0], border)}; };
    expect_blocked_bits({70, 90}, 1, heat);
    expect_blocked_bits({24, 2100}, 1, heat);  // Its result is one of its two buffers.
  }
}

TEST(TimeBlocking, KeepsTheBitsOfAWaveThatOverwritesItsPast) {
  expect_blocked_bits({30, 28, 40}, 2, wave_on(3, Border::constant()));
  expect_blocked_bits({30, 2100}, 2, wave_on(2, Border::wrap()));
}

TEST(TimeBlocking, KeepsTheBitsOfFieldsThatFeedEachOther) {
  expect_blocked_bits({80, 90}, 2, [](const State& s) {
    const Value e = s[0] + stencil(s[1], {2, 2}, {0, -0.2, -0.2, 0.4}, Border::wrap());
    return State{e, s[1] + diffused(e, Border::wrap()) * 0.1};
  });
  expect_blocked_bits({80, 90}, 2, [](const State& s) {
    return State{diffused(s[0], Border::edge()), diffused(s[1], Border::reflect())};
  });
}

TEST(TimeBlocking, KeepsTheBitsOfBodiesMadeOfMoves) {
  expect_blocked_bits({80, 90}, 1, [](const State& s) {
    return State{(roll(s[0], {1, 0}) + roll(s[0], {-1, 2})) * 0.5};
  });
  expect_blocked_bits({80, 90}, 1, [](const State& s) {
    return State{
        pad(unpad(diffused(s[0], Border::undefined()), {{1, 1}, {1, 1}}), {{1, 1}, {1, 1}})};
  });
}

TEST(TimeBlocking, KeepsTheBitsOfASourceThatFollowsAClock) {
  const auto driven = [](int count, bool looped) {
    Graph graph;
    const Value u = graph.input<float>("u", {60, 70});
    const Value wavelet = graph.input<float>("wavelet", {5000});
    const Body body = [&](const State& s) {
      const Value amplitude = exp(lookup(wavelet, s[1]) * 0.01);
      return State{diffused(s[0], Border::edge()) + u * amplitude + s[2], s[1] + 1, s[1]};
    };
    const Value time = graph.input<float>("time", {});
    State state = {u, time, time};
    if (looped) state = iterate(state, count, body);
    for (int step = 0; !looped && step < count; ++step) state = body(state);
    graph.output(state[0] + state[1] * state[2]);
    return graph;
  };
  const PlanOptions options{.schedule = {.tile = {5, 19}}, .threads = 2};
  EXPECT_GT(plan(driven(45, true), options).steps().at(0).time_steps, 1);
  EXPECT_TRUE(run_solver(driven(45, true), options) == run_solver(driven(45, false), {}));
}

TEST(TimeBlocking, RunsAUsersKernelOnceForEachElementAndStep) {
  std::atomic<std::int64_t> elements = 0;
  const auto lean = [&](const Call& call) {
    elements += volume(call.tile);
    const View<const float> in = call.in<float>();
    for (const std::int64_t y : call.tile[0]) {
      for (const std::int64_t x : call.tile[1])
        call.out<float>()(y, x) = (in(y - 1, x + 2) + in(y + 1, x)) / 2;
    }
  };
  const Body body = [&](const State& s) {
    return apply(Kernel{.reads = {{relative({{-1, 1}, {0, 2}}), Border::wrap()}},
                        .writes = {{DType::f32, s[0].shape()}},
                        .run = lean},
                 s);
  };
  expect_blocked_bits({60, 70}, 1, body);
  EXPECT_EQ(elements, 3 * 11 * 60 * 70);
}

TEST(TimeBlocking, StopsWhereSteppingWouldAndAllocatesNothing) {
  Graph graph;
  const auto [state, steps] = iterate_until(
      graph.input<float>("u", {40, 50}), 1000,
      [](const Value& u) { return diffused(u, Border::wrap()); },
      [](const Value& before, const Value& after) {
        return reduce(abs(after - before), Reduction::max, {0, 1}) < 0.5;
      },
      7);
  graph.output(state + cast(steps, DType::f32) * 1000);
  const std::vector<float> expected = run_solver(graph, {.schedule = {Strategy::stepwise}});
  EXPECT_GT(expected[0], 14'000);
  EXPECT_LT(expected[0], 100'000);
  EXPECT_TRUE(run_solver(graph, {.schedule = {.tile = {6, 16}}, .threads = 2}) == expected);

  const Plan blocked = plan(graph, {.threads = 1});
  EXPECT_EQ(blocked.steps().at(0).time_steps, 6);
  Tensor in(DType::f32, {40, 50});
  Tensor out(DType::f32, {40, 50});
  Executor executor(blocked);
  const std::int64_t before = allocations_made_here();
  executor.run({in}, {out});
  EXPECT_EQ(allocations_made_here(), before);
}

TEST(TimeBlocking, NeedsOneCopyOfALargeStateBesideItsResult) {
  const auto copies = [](const Shape& shape, int states, const Body& body) {
    Graph graph;
    State state;
    for (int k = 0; k < states; ++k) state.push_back(graph.input<float>(std::to_string(k), shape));
    for (const Value& result : iterate(state, 100, body)) graph.output(result);
    const Plan made = plan(graph, {.target = Target{.threads = 2}});
    EXPECT_GT(made.steps().at(0).time_steps, 3);
    return static_cast<double>(made.workspace_bytes()) /
           static_cast<double>(states * volume(shape) * sizeof(float));
  };
  const Body heat = [](const State& s) { return State{diffused(s[0], Border::edge())}; };
  EXPECT_LT(copies({4096, 4096}, 1, heat), 1.05);
  EXPECT_LT(copies({512, 512, 512}, 2, wave_on(3, Border::constant())), 1.1);
}

}  // namespace
}  // namespace mullion::test
