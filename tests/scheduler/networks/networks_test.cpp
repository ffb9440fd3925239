// How chains of layers are planned.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "mullion/windows/detail/receptive_field.h"
#include "tests/support/errors.h"
#include "tests/support/random.h"
#include "tests/support/run.h"

namespace mullion::test {
namespace {

constexpr Target known_machine{InstructionSet::avx2, 2, {32 << 10, 1 << 20, 16 << 20}};

class Network {
 public:
  explicit Network(const Shape& shape) : x(graph.input<float>("x", shape)) {}

  std::vector<float> numbers(const Shape& shape) {
    std::vector<float> values(volume(shape));
    for (float& value : values) value = static_cast<float>(random_.between(-99, 99)) / 300;
    return values;
  }
  Value constant(const Shape& shape) {
    return graph.constant("w" + std::to_string(graph.values().size()),
                          AnyView(numbers(shape).data(), DType::f32, shape));
  }
  Value layer(const Value& from, std::int64_t outputs, std::int64_t size, std::int64_t groups = 1) {
    const Value weights = constant({outputs, from.shape()[1] / groups, size, size});
    const Margin half{size / 2, size / 2};
    return conv(from, weights, constant({outputs}), {.pads = {half, half}, .groups = groups});
  }

  void expect_one_result() {
    const std::vector<float> input = numbers(x.shape());
    const auto run = [&](const PlanOptions& options) {
      return run_graph<float>(graph, {input}, options);
    };
    const std::vector<float> expected = run({.schedule = {Strategy::stepwise}, .threads = 1});
    for (const Strategy strategy : all_strategies) {
      for (const Shape& tile : {Shape{}, Shape{3, 8}, Shape{5, 7, 1000}}) {
        EXPECT_EQ(run({.schedule = {strategy, tile}, .threads = 2}), expected) << strategy << tile;
      }
    }
  }

  Graph graph;
  Value x;

 private:
  Random random_{7};
};

std::vector<std::string> stage_ops(const Plan& planned) {
  std::vector<std::string> ops;
  for (const StepPlan& step : planned.steps()) {
    for (const StagePlan& stage : step.stages) ops.push_back(stage.op);
  }
  return ops;
}

Network upscaler(std::int64_t height) {
  Network net({1, 1, height, 1920});
  Value y = max(net.layer(net.x, 64, 5), 0);
  y = max(net.layer(y, 64, 3), 0);
  y = net.layer(max(net.layer(y, 32, 3), 0), 9, 3);
  y = transpose(reshape(y, {3, 3, height, 1920}), {2, 0, 3, 1});
  net.graph.output("y", reshape(y, {3 * height, 3 * 1920}));
  return net;
}

// Down through a pool, up through a resize and a transposed layer, and across through a concat.
Network hourglass() {
  Network net({1, 3, 24, 36});
  const Value top = max(net.layer(net.x, 20, 3), 0).named("top");
  Value low = pool(top, Reduction::max, {2, 2}, Border::edge(), {.strides = {2, 2}});
  low = sigmoid(net.layer(net.layer(low, 20, 3, 20), 20, 1)) + low;
  low = low * reduce(low, Reduction::mean, {2, 3}, {.keep_dims = true});
  const Value spread = conv_transpose(low, net.constant({20, 4, 2, 2}), {.strides = {2, 2}});
  const Value both = concat({top, resize(low, {24, 36}, Interpolation::linear), spread}, 1);
  net.graph.output("y", net.layer(both, 5, 3));
  return net;
}

TEST(Networks, RunDepthFirstInAWorkspaceThatDoesNotGrowWithTheHeight) {
  const Plan frame = plan(upscaler(1080).graph, {.target = known_machine});
  EXPECT_EQ(frame.steps().size(), 1);
  EXPECT_LT(frame.workspace_bytes(), 16 << 20);
  EXPECT_EQ(plan(upscaler(10800).graph, {.target = known_machine}).workspace_bytes(),
            frame.workspace_bytes());
}

TEST(Networks, GiveTheSameBitsUnderEverySchedule) { hourglass().expect_one_result(); }

TEST(Networks, ChangeTheirLayoutOnlyAtTheirEnds) {
  const std::vector<std::string> ops =
      stage_ops(plan(hourglass().graph, {.schedule = {Strategy::stepwise}}));
  EXPECT_EQ(std::count(ops.begin(), ops.end(), "layout"), 2) << testing::PrintToString(ops);
}

TEST(Networks, PackConstantWeightsOnceAndOthersInEachRun) {
  for (const bool known : {true, false}) {
    Network net({1, 1, 8, 8});
    const Shape shape = {4, 1, 3, 3};
    const Value w = known ? net.constant(shape) : net.graph.input<float>("w", shape);
    const Value scaled = (w * 2.0).named("scaled");
    net.graph.output(conv(net.x, scaled));
    const Plan planned = plan(net.graph, {.schedule = {Strategy::aliased}});
    const std::vector<std::string> ops = stage_ops(planned);
    EXPECT_EQ(std::count(ops.begin(), ops.end(), "conv"), known ? 1 : 2);
    EXPECT_EQ(std::count(ops.begin(), ops.end(), "mul"), known ? 0 : 1);
  }
}

TEST(Networks, DoNotFoldAConstantUnderAVastWindow) {
  Graph graph;
  const std::vector<float> ones(20, 1);
  const Value small = graph.constant("small", View<const float>(ones.data(), {5, 4}));
  const Value pooled =
      pool(small, Reduction::sum, {100'001, 3}, Border::constant()).named("pooled");
  graph.output("y", graph.input<float>("x", {5, 4}) / pooled);
  const std::vector<StepPlan> steps = plan(graph).steps();
  EXPECT_EQ(steps.front().stages.front().op, "pool");
}

TEST(Networks, DoNotFoldAConstantIntoAHugeOne) {
  Network net({1 << 20, 1 << 20});
  const Value outer = (net.constant({1 << 10, 1}) * net.constant({1, 1 << 20})).named("outer");
  net.graph.output(slice(net.x, {{0, 1 << 10}}, {0}) + outer);
  EXPECT_NE(plan(net.graph).tensor("outer").storage, Storage::constant);
}

TEST(Networks, RunAnActivationAndAResidualAsAnEpilogue) {
  Network net({1, 24, 40, 50});
  const Value skip = min(max(net.layer(net.x, 24, 1), -1), 0.25);
  const Value sums = net.layer(skip, 24, 3);
  const Value y = sums * sigmoid(sums) * net.constant({24, 1, 1}) + skip;
  net.graph.output(net.layer(y, 8, 1));
  const std::vector<std::string> ops = stage_ops(plan(net.graph));
  EXPECT_EQ(std::count(ops.begin(), ops.end(), "conv+max+min"), 1);
  EXPECT_EQ(std::count(ops.begin(), ops.end(), "conv+sigmoid+mul+mul+add"), 1)
      << testing::PrintToString(ops);
  net.expect_one_result();
}

TEST(Networks, TakeMoreOperandsAfterALayerThanAnEpilogueHolds) {
  for (const int operands : {7, 8, 14}) {
    Network net({1, 16, 6, 10});
    Value y = net.layer(net.x, 16, 3);
    for (int k = 0; k < operands; ++k) y = y + net.constant({16, 1, 1});
    net.graph.output(net.layer(y, 4, 1));
    net.expect_one_result();
  }
}

TEST(Networks, KeepANaNThroughTheirBounds) {
  Network net({1, 1, 1, 3});
  const float one = 1;
  const Value w = net.graph.constant("one", AnyView(&one, DType::f32, {1, 1, 1, 1}));
  net.graph.output(conv(min(max(conv(net.x, w), 0), 6), w));
  const std::vector<float> y = run_graph<float>(net.graph, {{-2, NAN, 9}});
  EXPECT_TRUE(y[0] == 0 && std::isnan(y[1]) && y[2] == 6);
}

TEST(Networks, AreCutAtAGlobalPoolAndWhereTheirFieldIsDeep) {
  Network pooled({1, 32, 512, 512});
  const Value a = pooled.layer(pooled.x, 32, 3).named("a");
  pooled.graph.output(
      pooled.layer(a * reduce(a, Reduction::mean, {2, 3}, {.keep_dims = true}), 4, 3));
  EXPECT_EQ(plan(pooled.graph, {.target = known_machine}).tensor("a").storage, Storage::workspace);

  Network deep({1, 64, 512, 512});
  Value y = deep.x;
  for (int k = 0; k < 40; ++k) y = max(deep.layer(y, 64, 3), 0);
  deep.graph.output(y);
  const std::size_t steps = plan(deep.graph, {.target = known_machine}).steps().size();
  EXPECT_GT(steps, 1);
  EXPECT_LE(steps, 20);
}

TEST(Networks, TakeAScheduleThatNamesATensorInEitherLayout) {
  const Network net = hourglass();
  const Plan planned = plan(net.graph, {.schedule = {.groups = {{"top"}, {"y#channels_last"}}}});
  EXPECT_EQ(planned.tensor("top").storage, Storage::workspace);
  EXPECT_EQ(planned.steps().back().stages.size(), 1);
  EXPECT_EQ(planned.steps().back().stages[0].op, "layout");
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"no tensor", "y#1000"},
                     [&] { plan(net.graph, {.schedule = {.groups = {{"y#1000"}}}}); }));
}

TEST(Networks, HaveTheReceptiveFieldOfTheirWindows) {
  const Network net = upscaler(1080);
  const std::vector<detail::ReceptiveField> fields = detail::receptive_fields(net.graph);
  ASSERT_EQ(fields.size(), 1);
  EXPECT_EQ(fields[0].input, "x");
  EXPECT_EQ(fields[0].extents, (Shape{1, 1, 11, 11}));
}

}  // namespace
}  // namespace mullion::test
