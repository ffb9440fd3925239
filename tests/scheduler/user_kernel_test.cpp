// Kernels as people have them, and watching them run.
#include <gtest/gtest.h>

#include <atomic>
#include <map>
#include <set>

#include "tests/scheduler/sample_kernels.h"

namespace mullion::test {
namespace {

class UserKernel : public ::testing::TestWithParam<Strategy> {
 protected:
  static PlanOptions options(const Shape& tile = {4, 8}) { return {{GetParam(), tile}, 3}; }
};

INSTANTIATE_TEST_SUITE_P(On, UserKernel, ::testing::ValuesIn(all_strategies),
                         [](const auto& info) { return std::string(name_of(info.param)); });

TEST_P(UserKernel, MayHaveSeveralInputsAndOutputsOfOtherShapesAndTypes) {
  const auto run = [](const Call& call) {
    for_each_index(call.tile, [&](const Index& at) {
      const std::int64_t i = at[0];
      const View<const float> pairs = call.in<float>(0);
      call.out<double>(0)(i) = pairs(2 * i) + pairs(2 * i + 1) + call.in<std::int8_t>(1)(0);
      for (int k = 0; k < 3; ++k) call.out<std::int32_t>(1)(3 * i + k) = static_cast<int>(i);
    });
  };
  Graph graph;
  const Kernel kernel{.name = "pairs",
                      .reads = {{blocks({2})}, {whole(1)}},
                      .writes = {{DType::f64, {3}}, {DType::i32, {8}, blocks({3})}},
                      .run = run};
  const Value x = graph.input<float>("x", {6});
  for (const Value& result : mullion::apply(kernel, {x, graph.input<std::int8_t>("bias", {1})})) {
    graph.output(result);
  }
  std::vector<float> values = ramp<float>({6});
  std::int8_t bias = 10;
  std::vector<double> sums(3);
  std::vector<std::int32_t> owners(9, -1);
  Executor(plan(graph, options({1})))
      .run({View(values.data(), {6}), View(&bias, {1})},
           {View(sums.data(), {3}), View(owners.data(), {8})});
  EXPECT_EQ(sums, (std::vector<double>{11, 15, 19}));
  EXPECT_EQ(owners, (std::vector<std::int32_t>{0, 0, 0, 1, 1, 1, 2, 2, -1}));
}

TEST_P(UserKernel, GetsStateThatIsMadeOncePerWorkerAndFreedWithTheExecutor) {
  std::vector<std::weak_ptr<void>> made;
  std::mutex mutex;
  std::atomic<std::int64_t> computed = 0;
  const auto make_state = [&]() -> std::shared_ptr<void> {
    const std::lock_guard lock(mutex);
    const auto state = std::make_shared<int>(42);
    made.push_back(state);
    return state;
  };
  const auto hook = [&](const Call& call) {
    if (*static_cast<int*>(call.state) == 42) computed += volume(call.tile);
  };
  const Plan planned =
      plan(sum_graph({20, 30}, Border::edge(), {.cost = 1e3, .make_state = make_state}, hook),
           options());
  EXPECT_TRUE(made.empty());
  Tensor x = planned.allocate("x");
  Tensor y = planned.allocate("y");
  std::optional<Executor> executor(planned);
  for (int round = 0; round < 5; ++round) executor->run({x}, {y});
  EXPECT_EQ(computed, 5 * 20 * 30);
  EXPECT_LE(made.size(), 3);
  executor.reset();
  for (const auto& state : made) EXPECT_TRUE(state.expired());
}

TEST_P(UserKernel, WithAFixedTileGetsNoOtherSize) {
  CallLog log;
  Graph graph;
  const Shape shape = {37, 50};
  const Value x = graph.input<float>("x", shape);
  const Value inner =
      sum_3x3(x + 0.0f, Border::edge(), {.step = {16, 16}, .max_tile = {16, 16}}, log.hook());
  graph.output(sum_3x3(inner, Border::edge()));
  EXPECT_EQ(run_graph<float>(graph, {ramp<float>(shape)}, options()),
            edge_sums(edge_sums(ramp<float>(shape), shape), shape));
  EXPECT_GE(log.entries.size(), 3 * 4);
  for (const CallLog::Entry& call : log.entries) {
    EXPECT_EQ(call.out.shape(), (Shape{16, 16}));
    EXPECT_EQ(call.in.shape(), (Shape{18, 18}));
  }
}

TEST_P(UserKernel, WithAnUnsplitAxisFeedsEachTileOfAMoveItsOwnRows) {
  const Shape shape = {20, 6};
  Graph graph;
  const Value x = graph.input<float>("x", shape);
  const Value sums = sum_3x3(x, Border::edge(), {.unsplit_axes = {0}});
  graph.output(pad(sums, {{0, 2}}) + 0.0f);
  std::vector<float> expected = edge_sums(ramp<float>(shape), shape);
  for (int row = 20; row > 0; --row) expected.insert(expected.begin() + 6 * row, 2, 0);
  EXPECT_EQ(run_graph<float>(graph, {ramp<float>(shape)}, options({2, 8})), expected);
}

TEST(UserKernelInASlot, WritesItsRowsUpsideDownWhereTheOutputIsReversed) {
  Graph graph;
  const Value negated = elementwise<float>("negate", graph.input<float>("x", {3, 2}),
                                           [](float value) { return -value; });
  graph.output(pad(slice(negated, {{.step = -1}}, {0}), {{1, 1}, {0, 0}}));
  const PlanOptions options{.schedule = {Strategy::aliased}};
  EXPECT_EQ(plan(graph, options).tensor(negated).storage, Storage::alias);
  EXPECT_EQ(run_graph<float>(graph, {ramp<float>({3, 2})}, options),
            (std::vector<float>{0, 0, -4, -5, -2, -3, 0, -1, 0, 0}));
}

TEST_P(UserKernel, ThatIsSerialSeesEachElementOnceAndInOrder) {
  float total = 0;
  const auto run = [&](const Call& call) {
    for_each_index(call.tile, [&](const Index& at) {
      call.out<float>().at(at) = total += call.in<float>().at(at);
    });
  };
  Graph graph;
  const Kernel scan{"scan", {{}}, {{DType::f32, {100}}}, {}, {.serial = true, .cost = 1e4}, run};
  const Value sums = mullion::apply(scan, {graph.input<float>("x", {100})})[0];
  graph.output(stencil(sums, {2}, {-1, 1}, Border::constant()));  // Undoes the scan.
  EXPECT_EQ(run_graph<float>(graph, {ramp<float>({100})}, options()), ramp<float>({100}));
  EXPECT_EQ(total, 99 * 50);
}

TEST_P(UserKernel, TakesNewParametersWithoutANewPlan) {
  float captured = 0;
  const auto run = [&](const Call& call) {
    const float gain = call.in<float>(1)();
    for_each_index(call.tile, [&](const Index& at) {
      call.out<float>().at(at) = call.in<float>(0).at(at) * gain + captured;
    });
  };
  Graph graph;
  const Value x = graph.input<float>("x", {2});
  const Kernel kernel{.name = "gain", .reads = {{}, {}}, .writes = {{DType::f32, {2}}}, .run = run};
  graph.output(mullion::apply(kernel, {x, graph.input<float>("gain", {})})[0]);
  Executor executor(plan(graph, options()));
  std::vector<float> values = {1, 2};
  std::vector<float> y(2);
  for (float gain : {2.0f, 5.0f}) {
    captured = 100 * gain;
    executor.run({View(values.data(), {2}), View(&gain, {})}, {View(y.data(), {2})});
    EXPECT_EQ(y, (std::vector{101 * gain, 102 * gain}));
  }
}

TEST_P(UserKernel, IsNotCalledForAnEmptyOrUnusedResult) {
  CallLog log;
  Graph graph;
  const Value x = graph.input<float>("x", {4, 4});
  sum_3x3(x, Border::edge(), {}, log.hook());
  graph.output(slice(sum_3x3(x, Border::edge(), {}, log.hook()), {{2, 2}}));
  EXPECT_TRUE(run_graph<float>(graph, {ramp<float>({4, 4})}, options()).empty());
  EXPECT_TRUE(log.entries.empty());
}

TEST_P(UserKernel, MayReadNothingButTheBorderOfAComputedTensor) {
  Graph graph;
  Value x = graph.input<float>("x", {4});
  for (int k = 0; k < 100; ++k) x = -x;
  const auto beyond = [](View<float> out, View<const float> in) {
    for (const std::int64_t i : out.box()[0]) out(i) = in(i + 9);
  };
  graph.output(apply<float>("beyond", reads(x, relative({{9, 9}}), Border::constant(7)), beyond));
  EXPECT_EQ(run_graph<float>(graph, {ramp<float>({4})}, options()), std::vector<float>(4, 7));
}

// Fails the test at any event that is out of place.
class Recorder : public Observer {
 public:
  explicit Recorder(const Plan& plan) : steps_(plan.steps()), current_(plan.threads(), -1) {}

  void step_begin(int step) override {
    const std::lock_guard lock(mutex_);
    EXPECT_TRUE(open_.insert(step).second);
  }
  void step_end(int step) override {
    const std::lock_guard lock(mutex_);
    EXPECT_EQ(open_.erase(step), 1);
    EXPECT_EQ(std::ssize(tiles_[step]), steps_.at(step).tiles);
    EXPECT_EQ(stages_[step].size(), steps_.at(step).stages.size());
    ++steps_ended;
  }
  void tile_begin(int step, int worker, std::int64_t tile) override {
    const std::lock_guard lock(mutex_);
    EXPECT_TRUE(open_.contains(step));
    EXPECT_EQ(std::exchange(current_.at(worker), tile), -1);
    EXPECT_TRUE(tiles_[step].insert(tile).second);
  }
  void tile_end(int /*step*/, int worker, std::int64_t tile) override {
    const std::lock_guard lock(mutex_);
    EXPECT_EQ(std::exchange(current_.at(worker), -1), tile);
  }
  void stage_end(int step, int worker, int stage) override {
    const std::lock_guard lock(mutex_);
    EXPECT_NE(current_.at(worker), -1);
    EXPECT_LT(stage, std::ssize(steps_.at(step).stages));
    stages_[step].insert(stage);
  }

  std::size_t steps_ended = 0;

 private:
  std::mutex mutex_;
  std::vector<StepPlan> steps_;
  std::vector<std::int64_t> current_;  // Each worker's tile.
  std::set<int> open_;
  std::map<int, std::set<std::int64_t>> tiles_;
  std::map<int, std::set<int>> stages_;
};

TEST_P(UserKernel, ShowsAnObserverEveryStepTileAndStageOfItsPlan) {
  const SumChain chain;
  const Plan planned = chain.planned(GetParam(), 3);
  Recorder recorder(planned);
  Executor executor(planned);
  EXPECT_TRUE(chain.gives_the_sums(executor, {.observer = &recorder}));
  EXPECT_EQ(recorder.steps_ended, planned.steps().size());
}

}  // namespace
}  // namespace mullion::test
