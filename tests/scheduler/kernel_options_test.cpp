// A kernel's choice of the aligned axis, and a lambda's choice of its outputs' shape.
#include <gtest/gtest.h>

#include "tests/scheduler/sample_kernels.h"
#include "tests/support/errors.h"

namespace mullion::test {
namespace {

using Byte = std::uint8_t;

bool has_aligned_rows(const AnyView& view) {
  const bool steps_aligned = view.shape()[0] == 1 || view.strides()[0] % 32 == 0;
  return steps_aligned && reinterpret_cast<std::uintptr_t>(view.data()) % 32 == 0;
}

// "y" is the negative of the pixel to the left. `hook` sees each call first.
Graph shifted_negative(const Shape& shape, const KernelOptions& options,
                       const CallHook& hook = {}) {
  Graph graph;
  const auto negate = [hook](View<Byte> out, View<const Byte> in, const Call& call) {
    if (hook) hook(call);
    for_each_index(out.box(), [&](const Index& at) { out.at(at) = ~in(at[0], at[1] - 1, at[2]); });
  };
  const Operand x =
      reads(graph.input<Byte>("x", shape), relative({{-1, -1}, {0, 0}}), Border::wrap());
  graph.output("y", apply<Byte>("negate", x, negate, options));
  return graph;
}

TEST(AlignedAxis, AligningEachPixelIsPointedOutAndAligningRowsWastesNothing) {
  const Shape image = {1080, 1920, 3};
  const Plan pixels = plan(shifted_negative(image, {.alignment = 32}));
  EXPECT_EQ(pixels.warnings(),
            std::vector<std::string>{
                R"(negate "y" aligns each row of 3 B in "x" (u8[1080, 1920, 3]) to 32 B, which )"
                "takes 10.7 times the memory; with aligned_axis = -3, the rows are longer"});
  for (const int axis : {-3, 0}) {
    const Plan rows = plan(shifted_negative(image, {.alignment = 32, .aligned_axis = axis}));
    EXPECT_TRUE(rows.warnings().empty());
    EXPECT_EQ(rows.allocate("y").view().strides(), (Index{5760, 3, 1}));
    EXPECT_EQ(rows.allocate("x").view().strides(), (Index{5792, 3, 1}));  // With its padding.
  }
}

TEST(AlignedAxis, EveryViewHasAlignedRowsOfPackedPixels) {
  const Shape shape = {9, 21, 3};
  const std::vector<Byte> x = ramp<Byte>(shape);
  std::vector<Byte> expected(x.size());
  for (std::size_t k = 0; k < x.size(); ++k) expected[k] = ~x[k / 63 * 63 + (k + 60) % 63];
  for (const bool checked : {false, true}) {
    const auto check = [checked](const Call& call) {
      for (const AnyView& view : {call.inputs[0], call.outputs[0]}) {
        EXPECT_TRUE(has_aligned_rows(view));
        EXPECT_TRUE(checked || view.strides()[1] == 3);
      }
    };
    const Graph graph = shifted_negative(shape, {.alignment = 32, .aligned_axis = -3}, check);
    for (const Shape& tile : {shape, Shape{4, 5, 3}}) {
      EXPECT_EQ(
          run_graph<Byte>(graph, {x}, {.schedule = {Strategy::fused, tile}, .checked = checked}),
          expected);
    }
  }
}

TEST(AlignedAxis, MemoryWithAlignedRowsIsUsedWhereItLies) {
  CallLog log;
  const Plan planned =
      plan(shifted_negative({9, 21, 3}, {.alignment = 32, .aligned_axis = -3}, log.hook()));
  Tensor x = planned.allocate("x");
  Tensor y(DType::u8, {9, 21, 3}, {.row_alignment = 32, .aligned_axis = 0});
  EXPECT_EQ(y.view().strides(), (Index{64, 3, 1}));
  Executor(planned).run({x}, {y});
  EXPECT_EQ(log.entries.at(0).out.data(), y.view().data());
}

TEST(AlignedAxis, TheLastAxisAndAxesThatDoNotExistAreRefused) {
  for (const int axis : {-1, 2, 3, -4}) {
    EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"negate", "aligned_axis"}, [&] {
      shifted_negative({4, 4, 3}, {.alignment = 32, .aligned_axis = axis});
    }));
    EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"aligned_axis"}, [&] {
      Tensor(DType::u8, {4, 4, 3}, {.row_alignment = 32, .aligned_axis = axis});
    }));
  }
}

TEST(OutputShape, LetsALambdaShrinkItsInputOrDropAnAxis) {
  Graph graph;
  const auto slope = [](View<float> out, View<const float> in) {
    for_each_index(out.box(),
                   [&](const Index& at) { out.at(at) = in(at[0], at[1] + 1) - in(at[0], at[1]); });
  };
  const auto total = [](View<float> out, View<const float> in) {
    for (const std::int64_t y : out.box()[0]) {
      out(y) = 0;
      for (const std::int64_t x : in.box()[1]) out(y) += in(y, x);
    }
  };
  const Value x = graph.input<float>("x", {2, 3});
  const Value slopes =
      apply<float>("slope", reads(x, relative({{0, 1}})), slope, {.output_shape = Shape{2, 2}});
  const AccessWindow row = {{.domain_axis = 0}, AxisWindow::whole()};
  graph.output("y", apply<float>("total", reads(slopes, row), total, {.output_shape = Shape{2}}));
  EXPECT_TRUE(plan(graph).valid("y").is_all());
  EXPECT_EQ(run_graph<float>(graph, {{1, 4, 9, 0, 5, 20}}, {.checked = true}),
            (std::vector<float>{8, 20}));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"slope", "declare a window"}, [&] {
    apply<float>("slope", x, slope, {.output_shape = Shape{2, 2}});
  }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"output_shape"}, [&] {
    sum_3x3(x, {}, {.output_shape = Shape{1, 1}});
  }));
}

}  // namespace
}  // namespace mullion::test
