// The ops of networks, one at a time, against values worked out from ONNX's definitions.
#include "tests/interop/networks/network.h"

namespace mullion::test::onnx_files {
namespace {

Data signal(const std::vector<Exact>& values) { return floats({1, 1, std::ssize(values)}, values); }

TEST(OnnxConv, PlacesItsWindowsByItsAttributes) {
  const auto conv = [](const Strings& attributes) {
    return run_node({"Conv", {signal({1, 2, 3, 4}), signal({1, 10}), floats({100})}, attributes});
  };
  EXPECT_EQ(conv({}), signal({121, 132, 143}));
  EXPECT_EQ(conv({integers("pads", {1, 0}), integers("strides", {2})}), signal({110, 132}));
  EXPECT_EQ(conv({integers("dilations", {2})}), signal({131, 142}));
  EXPECT_EQ(conv({word("auto_pad", "SAME_UPPER")}), signal({121, 132, 143, 104}));
  EXPECT_EQ(conv({word("auto_pad", "SAME_LOWER")}), signal({110, 121, 132, 143}));
}

TEST(OnnxConv, TakesGroupsAndHalves) {
  const Data x{DType::f16, {1, 2, 1}, {3, 5}};
  const Data weights{DType::f16, {2, 1, 1}, {2, -1}};
  EXPECT_EQ(run_node({"Conv", {x, weights}, {integer("group", 2)}}),
            (Data{DType::f16, {1, 2, 1}, {6, -5}}));
}

TEST(OnnxConv, WeightsThatDoNotFitAreRefusedAtTheirNode) {
  const Data x = counting({1, 2, 4});
  EXPECT_TRUE(refuses({"Conv", {x, counting({1, 3, 2})}}, {"Conv \"y0\"", "[1, 3, 2]"}));
  EXPECT_TRUE(refuses({"Conv", {x, counting({1, 2})}}, {"weights of shape [1, 2]"}));
  EXPECT_TRUE(refuses({"Conv", {x, counting({1, 2, 5})}}, {"window of 5"}));
  EXPECT_TRUE(refuses({"Conv", {x, counting({1, 2, 2})}, {integers("kernel_shape", {3})}},
                      {"kernel_shape"}));
  EXPECT_TRUE(
      refuses({"ConvTranspose", {x, counting({2, 1, 2})}, {integer("group", 0)}}, {"group"}));
}

TEST(OnnxConvTranspose, CropsOrExtendsToTheShapeThatIsAsked) {
  const auto spread = [](Strings attributes) {
    attributes.push_back(integers("strides", {2}));
    return run_node({"ConvTranspose", {signal({1, 2}), signal({1, 10, 100})}, attributes});
  };
  EXPECT_EQ(spread({}), signal({1, 10, 102, 20, 200}));
  EXPECT_EQ(spread({integers("pads", {1, 1}), integers("output_padding", {1})}),
            signal({10, 102, 20, 200}));
  EXPECT_EQ(spread({word("auto_pad", "SAME_UPPER")}), signal({1, 10, 102, 20}));
  EXPECT_EQ(spread({integers("output_shape", {4})}), signal({10, 102, 20, 200}));
  EXPECT_EQ(spread({integers("output_shape", {1, 1, 6})}), signal({1, 10, 102, 20, 200, 0}));
}

TEST(OnnxProducts, TakeVectorsTransposesAndFactors) {
  const Data matrix = counting({2, 3});
  EXPECT_EQ(run_node({"MatMul", {matrix, floats({1, 10, 100})}}), floats({210, 543}));
  EXPECT_EQ(run_node({"MatMul", {floats({1, 10}), matrix}}), floats({30, 41, 52}));
  EXPECT_EQ(run_node({"MatMul", {floats({1, 2}), floats({3, 4})}}), floats({}, {11}));
  EXPECT_EQ(
      run_node({"Gemm",
                {floats({3, 1}, {1, 10, 100}), matrix, floats({1, 2})},
                {integer("transA", 1), integer("transB", 1), real("alpha", 2), real("beta", 3)}}),
      floats({1, 2}, {423, 1092}));
  EXPECT_EQ(run_node({"Gemm", {floats({1, 10}), matrix}}), floats({30, 41, 52}));
  EXPECT_TRUE(refuses({"Gemm", {counting({1, 2}), matrix, matrix}}, {"cannot add shape [2, 3]"}));
}

TEST(OnnxNormalisation, UsesStoredStatistics) {
  const OneNode node{"BatchNormalization",
                     {floats({1, 2, 2}, {1, 3, 5, 7}), floats({2, 3}), floats({10, 20}),
                      floats({1, 1}), floats({3, 8})},
                     {real("epsilon", 1)}};
  EXPECT_TRUE(close_to(run_node(node), floats({1, 2, 2}, {10, 12, 24, 26})));
}

TEST(OnnxNormalisation, MayTakeThoseOfTheBatch) {
  const OneNode node{"BatchNormalization",
                     {floats({2, 1}, {1, 3}), floats({2}), floats({10}), floats({4}), floats({5})},
                     {real("epsilon", 3), real("momentum", 0.5), integer("training_mode", 1)}};
  EXPECT_EQ(node.outputs(3), (std::vector{floats({2, 1}, {9, 11}), floats({3}), floats({3})}));
}

TEST(OnnxNormalisation, FindsStatisticsOverItsOwnAxes) {
  const Data x = floats({1, 2, 2}, {-1, 1, 5, 7});  // Its mean is 3, and its variance 10.
  const Data scale = floats({2, 4});
  const Data bias = floats({10, 20});
  EXPECT_TRUE(close_to(run_node({"InstanceNormalization", {x, scale, bias}, {real("epsilon", 3)}}),
                       floats({1, 2, 2}, {9, 11, 18, 22})));
  EXPECT_TRUE(close_to(
      run_node(
          {"GroupNormalization", {x, scale, bias}, {real("epsilon", 6), integer("num_groups", 1)}}),
      floats({1, 2, 2}, {8, 9, 22, 24})));
  const auto layer =
      OneNode{"LayerNormalization", {x, scale, bias}, {real("epsilon", 3)}}.outputs(3);
  EXPECT_TRUE(close_to(layer[0], floats({1, 2, 2}, {9, 22, 9, 22})));
  EXPECT_TRUE(close_to(layer[1], floats({1, 2, 1}, {0, 6})));
  EXPECT_TRUE(close_to(layer[2], floats({1, 2, 1}, {0.5, 0.5})));
  EXPECT_TRUE(
      close_to(run_node({"RMSNormalization", {floats({1, 7}), scale}}), floats({0.4, 5.6})));
  EXPECT_TRUE(
      refuses({"InstanceNormalization", {x, floats({1, 2, 3}), bias}}, {"needs 2 entries"}));
}

TEST(OnnxNormalisation, DividesByNorms) {
  const Data x = floats({2, 2}, {3, -4, 0, 0});
  EXPECT_TRUE(close_to(run_node({"LpNormalization", {x}}), floats({2, 2}, {0.6, -0.8, 0, 0})));
  EXPECT_EQ(run_node({"ReduceL2", {x, ints({1})}, {integer("keepdims", 0)}}), floats({5, 0}));
  EXPECT_EQ(run_node({"ReduceL1", {x}}), floats({1, 1}, {7}));
  EXPECT_TRUE(close_to(run_node({"ReduceLogSumExp", {floats({100, 100})}}), floats({100.69315})));
  EXPECT_TRUE(close_to(
      run_node({"LRN",
                {floats({1, 2, 1}, {3, 4})},
                {integer("size", 2), real("alpha", 2), real("beta", 0.5), real("bias", 0)}}),
      floats({1, 2, 1}, {0.6, 1})));
}

TEST(OnnxTopK, RanksAlongAnyAxisAndPrefersTheEarlier) {
  const Data x = floats({4, 2}, {1, 5, 3, NAN, 2, 7, 3, 6});
  EXPECT_EQ((OneNode{"TopK", {x, ints({2})}, {integer("axis", 0)}}.outputs(2)),
            (std::vector{floats({2, 2}, {3, NAN, 3, 7}), Data{DType::i64, {2, 2}, {1, 1, 3, 2}}}));
  EXPECT_EQ(
      run_node({"TopK", {list_of(DType::u64, {0x1p63, 4, 1}), ints({2})}, {integer("largest", 0)}}),
      list_of(DType::u64, {1, 4}));
  EXPECT_TRUE(refuses({"TopK", {x, ints({3})}}, {"the best 3"}));
}

TEST(OnnxBitShift, ANegativeCountShiftsAllBitsOut) {
  const auto shifted = [](const char* direction) {
    return run_node(
        {"BitShift", {ints({-8, 8, 8}), ints({-1, -1, 1})}, {word("direction", direction)}});
  };
  EXPECT_EQ(shifted("LEFT"), ints({0, 0, 16}));
  EXPECT_EQ(shifted("RIGHT"), ints({-1, 0, 4}));
}

TEST(OnnxDropout, DropsNothingAndRefusesTraining) {
  const Data on{DType::boolean, {}, {1}};
  EXPECT_EQ((OneNode{"Dropout", {floats({1, 2})}}.outputs(2)),
            (std::vector{floats({1, 2}), list_of(DType::boolean, {1, 1})}));
  EXPECT_TRUE(refuses({"Dropout", {floats({1, 2}), floats({}, {0.5}), on}}, {"training"},
                      ErrorCode::unsupported));
}

TEST(OnnxGather, TakesIndicesThatARunComputes) {
  OnnxModel model;
  model.input("x", ints({0, 0, 0})).constant("table", floats({5, 6, 7}));
  model.node("Neg", {"x"}, {"i"}).node("Gather", {"table", "i"}, {"y"}).output("y");
  const Tensor x = ints({1, 0, -1}).tensor();
  EXPECT_EQ(outputs_of(parse_onnx(model.bytes()), {.values = {{"x", x.view()}}})[0],
            floats({7, 5, 6}));
}

TEST(OnnxGather, TakesElementsAndListsOfCoordinates) {
  const Data x = counting({2, 3});
  const Data indices{DType::i64, {2, 2}, {1, -1, 0, 1}};
  EXPECT_EQ(run_node({"GatherElements", {x, indices}, {integer("axis", 1)}}),
            floats({2, 2}, {1, 2, 3, 4}));
  EXPECT_EQ(run_node({"GatherND", {x, indices}}), floats({5, 1}));
  EXPECT_EQ(run_node({"ScatterND", {x, indices, floats({8, 9})}}),
            floats({2, 3}, {0, 9, 2, 3, 4, 8}));
  EXPECT_EQ(run_node({"ScatterND", {x, Data{DType::i64, {1, 1}, {0}}, floats({1, 3}, {7, 8, 9})}}),
            floats({2, 3}, {7, 8, 9, 3, 4, 5}));
  EXPECT_TRUE(refuses({"GatherElements", {x, ints({0})}}, {"indices of shape [1]"}));
}

TEST(OnnxGridSample, ReadsEachItemAtItsOwnGrid) {
  const auto sampled = [](const Strings& attributes) {
    const Data x = floats({2, 1, 1, 2}, {2, 4, 10, 20});
    return run_node({"GridSample", {x, floats({2, 1, 1, 2}, {0, 0, 2, 0})}, attributes}).values;
  };
  using Values = std::vector<Exact>;
  EXPECT_EQ(sampled({}), (Values{3, 0}));
  EXPECT_EQ(sampled({word("padding_mode", "border")}), (Values{3, 20}));
  EXPECT_EQ(sampled({word("padding_mode", "reflection")}), (Values{3, 15}));
  EXPECT_EQ(sampled({integer("align_corners", 1)}), (Values{3, 10}));
  EXPECT_EQ(sampled({word("mode", "cubic")}), (Values{6 * 0.59375, 20 * -0.09375}));
}

}  // namespace
}  // namespace mullion::test::onnx_files
