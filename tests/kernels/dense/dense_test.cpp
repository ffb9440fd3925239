// conv, conv_transpose and matmul. On small whole numbers every order of summation is exact, so the
// results must be the reference's to the last bit.
#include <gtest/gtest.h>

#include <cmath>

#include "tests/kernels/planned_call.h"
#include "tests/kernels/refusals.h"
#include "tests/support/reference.h"
#include "tests/support/run.h"
#include "tests/support/targets.h"

namespace mullion::test {
namespace {

Attribute pads_of(std::initializer_list<Integers> pairs) {
  Attribute::List pads;
  for (const Integers& pair : pairs) pads.push_back(list_of(pair));
  return pads;
}

// On every instruction set, under the default schedule and under a random one.
void expect_reference(const Op& op, const std::vector<Shape>& shapes, DType dtype = DType::f32) {
  Random random(volume(shapes[0]) + volume(shapes[1]));
  Graph graph;
  std::vector<Array> arrays(shapes.size());
  std::vector<ElementBits> inputs;
  Operands operands;
  for (const Shape& shape : shapes) {
    graph.input("in" + std::to_string(inputs.size()), dtype, shape);
    Array& array = arrays[inputs.size()] = Array(dtype, shape);
    for (std::uint64_t& bits : array.bits) bits = bits_of(random.between(-3, 3), dtype);
    inputs.push_back(array.bits);
    operands.push_back(&array);
  }
  graph.output(add_op(graph, op, graph.inputs())[0]);
  Array expected = evaluate(op, operands)[0];
  expected.slack.assign(expected.bits.size(), 1e-30);  // Only the sign of a zero is open.
  for_each_target([&] {
    for (Random* layouts : {static_cast<Random*>(nullptr), &random}) {
      Array found(dtype, graph.outputs()[0].shape());
      found.bits = run_planned(graph, inputs, layouts);
      EXPECT_EQ(mismatch(expected, found), "") << shapes[0] << " with " << shapes[1];
    }
  });
}

TEST(Conv, FillsEveryShapeOfRegisterTile) {
  for (const std::int64_t outputs : {1, 7, 16, 24, 33, 64, 70}) {
    for (const std::int64_t width : {1, 4, 13}) {
      expect_reference({"conv", {{"pads", pads_of({{1, 1}, {1, 1}})}}},
                       {{1, 2, 3, width}, {outputs, 2, 3, 3}, {outputs}});
    }
  }
}

TEST(Conv, TakesStridesAndDilationsOnOneToThreeAxes) {
  expect_reference({"conv", {{"strides", list_of({3})}, {"dilations", list_of({2})}}},
                   {{3, 4, 50}, {5, 4, 4}});
  expect_reference({"conv", {{"strides", list_of({2, 1})}, {"dilations", list_of({1, 3})}}},
                   {{2, 3, 9, 20}, {9, 3, 2, 3}, {9}});
  expect_reference({"conv",
                    {{"pads", pads_of({{1, 0}, {2, 2}, {0, 3}})},
                     {"strides", list_of({2, 1, 2})},
                     {"dilations", list_of({1, 1, 2})}}},
                   {{2, 2, 6, 3, 9}, {3, 2, 3, 5, 3}, {3}});
}

TEST(Conv, ReadsEveryBorder) {
  for (const char* border : {"constant", "edge", "reflect", "symmetric", "wrap", "undefined"}) {
    expect_reference(
        {"conv", {{"pads", pads_of({{2, 1}, {6, 3}})}, {"border", border}, {"value", 2}}},
        {{1, 3, 6, 5}, {4, 3, 3, 3}});
  }
}

TEST(Conv, KeepsGroupsApart) {
  expect_reference({"conv", {{"groups", 3}}}, {{1, 6, 5, 9}, {57, 2, 3, 2}, {57}});
  expect_reference({"conv", {{"groups", 4}}}, {{2, 4, 5, 9}, {12, 1, 3, 3}, {12}});
}

TEST(Conv, IsDepthwiseWithAnyKernelAndNumberOfChannels) {
  for (const auto& [channels, size, stride] : std::vector<std::array<std::int64_t, 3>>{{1, 3, 1},
                                                                                       {19, 3, 1},
                                                                                       {19, 3, 2},
                                                                                       {135, 3, 2},
                                                                                       {17, 5, 1},
                                                                                       {5, 5, 2},
                                                                                       {18, 7, 1},
                                                                                       {6, 4, 3}}) {
    expect_reference({"conv",
                      {{"groups", channels},
                       {"pads", pads_of({{2, 2}, {1, 2}})},
                       {"strides", list_of({stride, stride})}}},
                     {{1, channels, 4, 21}, {channels, 1, size, size}, {channels}});
  }
}

TEST(Conv, SkipsTheZerosAroundManyChannelsOrUnderAWideDilation) {
  expect_reference({"conv", {{"pads", pads_of({{1, 1}, {1, 1}})}}},
                   {{1, 128, 4, 5}, {3, 128, 3, 3}, {3}});
  expect_reference(
      {"conv", {{"pads", pads_of({{1, 1}, {2, 0}, {1, 1}})}, {"strides", list_of({1, 1, 2})}}},
      {{1, 128, 2, 2, 3}, {2, 128, 3, 3, 3}});
  for (const std::int64_t groups : {1, 4}) {
    expect_reference(
        {"conv",
         {{"pads", pads_of({{6, 6}, {4, 4}})}, {"dilations", list_of({6, 4})}, {"groups", groups}}},
        {{1, 4, 5, 9}, {4, 4 / groups, 3, 3}, {4}});
  }
}

TEST(Conv, ReadsAnyOtherBorderAroundManyChannels) {
  for (const char* border : {"constant", "edge"}) {
    expect_reference({"conv", {{"pads", pads_of({{1, 1}})}, {"border", border}, {"value", 2}}},
                     {{1, 128, 5}, {3, 128, 3}});
  }
}

TEST(Conv, RunsAlongLongRowsIfItHasFewOutputs) {
  for (const std::int64_t outputs : {1, 2, 4, 9}) {
    expect_reference({"conv", {{"pads", pads_of({{1, 1}, {2, 0}})}, {"border", "reflect"}}},
                     {{1, 2, 3, 60 + 3 * outputs}, {outputs, 2, 3, 3}, {outputs}});
  }
  expect_reference({"conv", {{"groups", 3}, {"dilations", list_of({2})}}}, {{2, 3, 90}, {3, 1, 7}});
  expect_reference({"conv", {{"groups", 2}, {"strides", list_of({1, 2, 1})}}},
                   {{1, 4, 3, 5, 51}, {6, 2, 2, 3, 3}, {6}});
}

TEST(Conv, OfNothingIsItsBiasOrEmpty) {
  expect_reference({"conv"}, {{1, 0, 4, 4}, {5, 0, 3, 3}, {5}});
  expect_reference({"conv", {{"pads", pads_of({{2, 2}})}, {"value", 1}}},
                   {{1, 2, 0}, {3, 2, 3}, {3}});
  expect_reference({"conv"}, {{0, 2, 4}, {3, 2, 3}});
  expect_reference({"conv"}, {{1, 2, 4}, {0, 2, 3}});
}

TEST(ConvTranspose, ScattersEachInputThroughItsTaps) {
  expect_reference({"conv_transpose", {{"strides", list_of({2, 2})}}},
                   {{1, 5, 4, 9}, {5, 18, 2, 2}, {18}});
  expect_reference({"conv_transpose",
                    {{"pads", pads_of({{1, 1}, {-2, 0}})},
                     {"strides", list_of({2, 3})},
                     {"dilations", list_of({2, 2})},
                     {"output_padding", list_of({1, 4})},
                     {"groups", 2}}},
                   {{2, 4, 3, 5}, {4, 3, 3, 4}, {6}});
  expect_reference({"conv_transpose", {{"strides", list_of({5})}, {"groups", 19}}},
                   {{1, 19, 11}, {19, 1, 3}, {19}});
  expect_reference({"conv_transpose", {{"strides", list_of({2, 1, 2})}}},
                   {{1, 128, 2, 2, 2}, {128, 2, 3, 1, 4}, {2}});
}

TEST(Matmul, BroadcastsItsBatchInEveryFloatType) {
  for (const DType dtype : {DType::f16, DType::bf16, DType::f32, DType::f64}) {
    expect_reference({"matmul"}, {{13, 7}, {7, 35}}, dtype);
    expect_reference({"matmul"}, {{2, 3, 5, 4}, {4, 3}}, dtype);
    expect_reference({"matmul"}, {{3, 1, 2, 6}, {4, 6, 9}}, dtype);
    expect_reference({"matmul"}, {{2, 6}, {3, 6, 1}}, dtype);
    expect_reference({"matmul"}, {{40, 3, 3}, {40, 3, 3}}, dtype);
    expect_reference({"matmul"}, {{3, 2}, {1, 2, 100}}, dtype);
    expect_reference({"matmul"}, {{5, 1}, {1, 20}}, dtype);
  }
  expect_reference({"matmul"}, {{3, 0}, {0, 4}});
}

// The weights are too many for one pass, and tiles may part their columns.
TEST(Matmul, AddsItsProductsInOrderWhateverTheInstructionSet) {
  constexpr std::int64_t rows = 5;
  constexpr std::int64_t depth = 2900;
  constexpr std::int64_t columns = 128;
  Graph graph;
  const Value left = graph.input<float>("a", {rows, depth});
  graph.output(matmul(left, graph.input<float>("b", {depth, columns})));
  Random random(1);
  std::vector<float> a(rows * depth);
  std::vector<float> b(depth * columns);
  for (std::vector<float>* values : {&a, &b}) {
    for (float& value : *values) value = static_cast<float>(random.between(-999, 999)) / 7;
  }
  for_each_target([&] {
    const bool fuses = host_target().instruction_set != InstructionSet::ssse3;
    std::vector<float> expected(rows * columns);
    for (std::int64_t at = 0; at < rows * columns; ++at) {
      for (std::int64_t k = 0; k < depth; ++k) {
        const float x = a[at / columns * depth + k];
        const float w = b[k * columns + at % columns];
        expected[at] = fuses ? std::fma(x, w, expected[at]) : x * w + expected[at];
      }
    }
    EXPECT_EQ(run_graph<float>(graph, {a, b}), expected);
    EXPECT_EQ(run_graph<float>(graph, {a, b}, {.schedule = {.tile = {2, 64}}}), expected);
  });
}

TEST(DenseOps, HaveTypedFunctions) {
  Graph graph;
  const Value x = graph.input<float>("x", {1, 2, 3});
  const Value w = graph.input<float>("w", {2, 1, 2});
  const Value up = conv_transpose(x, w, {.strides = {2}, .groups = 2, .output_padding = {1}});
  graph.output(
      conv(up, w, {.pads = {{1, 0}}, .strides = {3}, .groups = 2, .border = Border::edge()}));
  // `up` is 1 2 2 4 3 6 0, and 12 16 15 20 18 24 0.
  EXPECT_EQ(run_graph<float>(graph, {{1, 2, 3, 4, 5, 6}, {1, 2, 3, 4}}),
            (std::vector<float>{3, 10, 6, 84, 125, 72}));
}

TEST(DenseOps, NameWhatIsWrong) {
  Graph graph;
  const auto tensor = [&](const Shape& shape, DType dtype = DType::f32) {
    return graph.input("t" + std::to_string(graph.inputs().size()), dtype, shape);
  };
  const Value x = tensor({1, 6, 8, 8});
  const Value w = tensor({4, 6, 3, 3});
  EXPECT_REFUSED(conv(tensor({1, 6, 8, 8}, DType::u8), w), "f32", "cast");
  EXPECT_REFUSED(conv(tensor({6, 8}), w), "1 to 3 spatial axes");
  EXPECT_REFUSED(conv(x, tensor({4, 6, 3})), "need 4 axes");
  EXPECT_REFUSED(conv(x, tensor({4, 5, 3, 3})), "axis 1", "extent of 6");
  EXPECT_REFUSED(conv(x, tensor({4, 6, 0, 3})), "axis 2", "empty");
  EXPECT_REFUSED(conv(x, tensor({4, 6, 3, 9})), "spans 9", "axis 3");
  EXPECT_REFUSED(conv(x, w, tensor({6})), "bias", "[4]");
  EXPECT_REFUSED(conv(x, w, {.groups = 3}), "3 groups", "axis 0");
  EXPECT_REFUSED(conv(x, w, {.groups = 0}), "positive");
  EXPECT_REFUSED(conv(x, w, {.strides = {1, 0}}), "strides", "1 or more");
  EXPECT_REFUSED(conv(x, w, {.dilations = {2}}), "dilations", "2 entries");
  EXPECT_REFUSED(conv(x, w, {.pads = {{0, 0}, {-1, 0}}}), "negative");
  EXPECT_PAST_LIMIT(conv(x, w, {.dilations = {1, INT64_MAX}}), "63 bits");
  EXPECT_REFUSED(apply_op("conv", {x}), "weights");
  EXPECT_REFUSED(conv_transpose(x, w), "axis 0", "extent of 6");
  EXPECT_REFUSED(conv_transpose(x, tensor({6, 1, 1, 1}), {.pads = {{5, 5}, {0, 0}}}), "only 8");
  EXPECT_REFUSED(matmul(x, w), "8 columns", "3 rows");
  EXPECT_REFUSED(matmul(x, tensor({8})), "2 axes or more");
  EXPECT_REFUSED(matmul(x, tensor({8, 2}, DType::f64)), "differ in type");
  EXPECT_REFUSED(matmul(tensor({2, 2}, DType::i32), tensor({2, 2}, DType::i32)), "floats");
  EXPECT_REFUSED(matmul(x, tensor({5, 8, 2})), "broadcast");
}

}  // namespace
}  // namespace mullion::test
