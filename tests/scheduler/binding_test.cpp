// The ways to give a run its memory: by name, in vectors, with the caller's padding, and shared.
#include <gtest/gtest.h>

#include <thread>

#include "tests/scheduler/sample_kernels.h"
#include "tests/support/errors.h"

namespace mullion::test {
namespace {

Tensor tensor_holding(float value) { return Tensor::copy_of(View<float>(&value, {1})); }

struct Difference : ::testing::Test {
  static Plan planned() {
    Graph graph;
    const Value a = graph.input<float>("the_input_on_the_left", {1});
    const Value b = graph.input<float>("b", {1});
    graph.output("difference", a - b);
    graph.output("sum", a + b);
    return plan(graph);
  }

  Executor executor{planned()};
  Tensor a = tensor_holding(5);
  Tensor b = tensor_holding(3);
  Tensor difference = tensor_holding(0);
  Tensor sum = tensor_holding(0);
};

TEST_F(Difference, NamesDecideAndNotPositions) {
  executor.run({{"b", b}, {"the_input_on_the_left", a.view<float>()}},
               {{"sum", sum}, {"difference", difference}});
  EXPECT_EQ(difference.view<float>()(0), 2);
  EXPECT_EQ(sum.view<float>()(0), 8);
  const std::vector<Binding> swapped = {{"b", a}, {"the_input_on_the_left", b}};
  const std::int64_t before = allocations_made_here();
  executor.run(swapped, {difference, sum});
  EXPECT_EQ(allocations_made_here(), before);
  EXPECT_EQ(difference.view<float>()(0), -2);
}

TEST_F(Difference, ANameThatIsWrongMissingOrRepeatedIsRefused) {
  const auto refused = [&](std::vector<Binding> inputs, std::string_view words) {
    return throws(ErrorCode::bad_binding, {words}, [&] {
      executor.run(inputs, {difference, sum});
    });
  };
  EXPECT_TRUE(
      refused({{"b", b}, {"the_input_on_the_lef", a}}, "did you mean \"the_input_on_the_left\""));
  EXPECT_TRUE(refused({{"b", b}, {"sum", a}}, "no input named \"sum\""));
  EXPECT_TRUE(refused({{"b", b}}, "input \"the_input_on_the_left\" is missing"));
  EXPECT_TRUE(refused({{"b", b}, {"b", a}}, "input \"b\" is bound twice"));
  EXPECT_TRUE(refused({a, {"b", b}}, "name all of them or none"));
  EXPECT_TRUE(throws(ErrorCode::bad_binding, {"empty"}, [&] { Binding("", a); }));
}

TEST_F(Difference, VectorsOfTensorsAndOfViewsAreBoundInOrder) {
  std::vector<Tensor> outputs;
  outputs.push_back(std::move(difference));
  outputs.push_back(std::move(sum));
  const std::vector<AnyView> views = {a.view(), b.view()};
  const std::int64_t before = allocations_made_here();
  executor.run(views, outputs);
  EXPECT_EQ(allocations_made_here(), before);
  EXPECT_EQ(outputs[0].view<float>()(0), 2);
  EXPECT_EQ(outputs[1].view<float>()(0), 8);
  executor.run(std::as_const(outputs), {a, b});
  EXPECT_EQ(a.view<float>()(0), -6);
  EXPECT_TRUE(throws(ErrorCode::bad_binding, {"read-only"},
                     [&] { executor.run(views, std::as_const(outputs)); }));
  outputs.pop_back();
  EXPECT_TRUE(throws(ErrorCode::bad_binding, {"\"sum\" is missing"},
                     [&] { executor.run(views, outputs); }));
}

const Shape frame_shape = {6, 7};
const Padding frame_padding = {{1, 1}, {1, 1}};

TEST(CallersPadding, IsFilledAndReadWhereItLies) {
  CallLog log;
  const Plan planned =
      plan(sum_graph(frame_shape, Border::edge(), {}, log.hook()), {.allow_staging = false});
  std::vector<float> buffer(8 * 12, -1);  // Rows of 9, with a pitch of 12.
  std::vector<Tensor> frames;
  frames.push_back(Tensor::from_padded(View<float>(buffer.data(), {8, 9}, {12, 1}), frame_padding));
  ASSERT_EQ(frames[0].shape(), frame_shape);
  fill_with_ramp(frames[0].view());
  Tensor y = planned.allocate("y");
  Executor(planned).run(frames, {y});
  EXPECT_EQ(floats_of(y.view()), edge_sums(ramp<float>(frame_shape), frame_shape));
  EXPECT_EQ(log.entries.at(0).in.data(), buffer.data());
  EXPECT_EQ(std::count(buffer.begin(), buffer.end(), -1), 8 * 3);
}

TEST(CallersPadding, MustFitAndBeWritable) {
  std::vector<float> buffer(12);
  const View<float> memory(buffer.data(), {3, 4});
  const auto refused = [](const AnyView& view, const Padding& padding, std::string_view words) {
    return throws(ErrorCode::invalid_argument, {words},
                  [&] { Tensor::from_padded(view, padding); });
  };
  EXPECT_TRUE(refused(memory, {{2, 2}, {0, 0}}, "smaller on axis 0"));
  EXPECT_TRUE(refused(memory, {{1, 1}}, "each axis"));
  EXPECT_TRUE(refused(memory, {{0, 0}, {-1, 0}}, "negative"));
  EXPECT_TRUE(refused(memory.read_only(), frame_padding, "read-only"));
  EXPECT_TRUE(refused(View<float>(buffer.data(), {3, 4}, {2, 1}), frame_padding, "overlap"));
}

// While a run with an edge border is inside its kernel, another thread makes a whole run with a
// border of zeros. Both must be right.
void expect_both_right(Tensor& first, Tensor& second) {
  fill_with_ramp(first.view());
  fill_with_ramp(second.view());
  const std::vector<float> x = ramp<float>(frame_shape);
  CallLog log;
  Executor zeros(plan(sum_graph(frame_shape, Border::constant(), {}, log.hook())));
  const std::vector<float> zero_sums =
      run_graph<float>(sum_graph(frame_shape, Border::constant()), {x});
  const auto reads_in_place = [&] {
    Tensor y(DType::f32, frame_shape);
    zeros.run({second}, {y});
    EXPECT_EQ(floats_of(y.view()), zero_sums);
    return log.entries.back().in.data() == second.padded_view().data();
  };
  const auto interrupt = [&](const Call& call) {
    EXPECT_EQ(call.inputs[0].data(), first.padded_view().data());
    std::jthread([&] { EXPECT_FALSE(reads_in_place()); }).join();
  };
  EXPECT_TRUE(reads_in_place());
  Tensor y(DType::f32, frame_shape);
  Executor(plan(sum_graph(frame_shape, Border::edge(), {}, interrupt))).run({first}, {y});
  EXPECT_EQ(floats_of(y.view()), edge_sums(x, frame_shape));
  EXPECT_TRUE(reads_in_place());
}

TEST(SharedPadding, OneRunClaimsItAndTheOtherStagesItsEdges) {
  Tensor x(DType::f32, frame_shape, {frame_padding});
  expect_both_right(x, x);
  Tensor same_memory = Tensor::from_padded(x.padded_view(), frame_padding);
  expect_both_right(x, same_memory);
}

TEST(SharedPadding, SoDoFramesThatShareTheRowBetweenThem) {
  std::vector<float> pool(15 * 9);
  Tensor first = Tensor::from_padded(View<float>(&pool[0], {8, 9}), frame_padding);
  Tensor second = Tensor::from_padded(View<float>(&pool[7 * 9], {8, 9}), frame_padding);
  expect_both_right(first, second);
}

TEST(SharedPadding, ARunThatThrowsGivesItUp) {
  Tensor x(DType::f32, frame_shape, {frame_padding});
  Tensor y(DType::f32, frame_shape);
  Executor failing(plan(sum_graph(frame_shape, Border::edge(), {}, [](const Call&) { throw 1; })));
  EXPECT_THROW(failing.run({x}, {y}), int);
  expect_both_right(x, x);
}

TEST(SharedPadding, RacingPoolsWithDifferentBordersAreNeverWrong) {
  const Shape shape = {64, 64};
  Tensor x(DType::f32, shape, {frame_padding});
  fill_with_ramp(x.view());
  const auto race = [&](const Border& border) {
    Graph graph;
    graph.output(pool(graph.input<float>("x", shape), Reduction::mean, {3, 3}, border));
    const std::vector<float> expected =
        run_graph<float>(graph, {ramp<float>(shape)}, {.threads = 1});
    Executor executor(plan(graph, {.threads = 1, .allow_staging = false}));
    std::vector<float> y(expected.size());
    for (int run = 0; run < 500; ++run) {
      executor.run({x}, {View<float>(y.data(), shape)});
      ASSERT_TRUE(y == expected) << "run " << run;
    }
  };
  const std::jthread other(race, Border::constant(-9));
  race(Border::edge());
}

}  // namespace
}  // namespace mullion::test
