// Whole networks: what is folded, other sizes than the exported one, and models inside graphs.
#include "mullion/interop/graph_file.h"
#include "tests/interop/folder.h"
#include "tests/interop/networks/network.h"

namespace mullion::test::onnx_files {
namespace {

int ops_in(const OnnxModel& model) {
  const std::string json = to_json(parse_onnx(model.bytes()));
  int count = 0;
  for (auto at = json.find("\"op\""); at != json.npos; at = json.find("\"op\"", at + 1)) ++count;
  return count;
}

// A convolution that is an output too takes nothing in, so it gives the values to expect.
TEST(OnnxLayers, TakeInConstantsThatScaleOrShiftEachChannel) {
  const Data x = noise({1, 4, 5, 6});
  for (const bool transposed : {false, true}) {
    Network net(x.shape);
    const std::string weights = net.weights(transposed ? Shape{4, 3, 2, 2} : Shape{6, 2, 2, 2});
    const std::string conv = net.op(transposed ? "ConvTranspose" : "Conv",
                                    {"x", net.op("Neg", {weights})}, {integer("group", 2)});
    std::string y = net.op("Add", {conv, net.reshape(net.weights({6}), {1, 6, 1, 1})});
    y = net.batch_norm(net.op("Dropout", {y}), 6);
    y = net.op("Mul", {net.weights({6, 1, 1}), y});
    y = net.op("Div", {net.op("Sub", {y, net.weights({})}), net.weights({6, 1, 1}, 1)});
    EXPECT_EQ(ops_in(net.giving({y})), 1);
    EXPECT_GT(ops_in(net.giving({y, conv})), 5);
    EXPECT_TRUE(close_to(result_of(net.giving({y}), x), result_of(net.giving({y, conv}), x)));
  }
}

TEST(OnnxLayers, LeaveOtherArithmeticAlone) {
  const Data x = noise({1, 2, 2, 2});
  const auto check = [&](const char* op, const Data& constant, bool first) {
    Network net(x.shape);
    const std::string conv = net.conv("x", {2, 2, 1, 1});
    const std::string k = net.stored(constant);
    const std::string y = net.op(op, first ? Strings{k, conv} : Strings{conv, k});
    EXPECT_EQ(ops_in(net.giving({y})), 2) << op << constant;
    EXPECT_EQ(result_of(net.giving({y}), x), result_of(net.giving({y, conv}), x));
  };
  check("Mul", noise({2}), false);  // It varies along the width.
  check("Add", noise({2, 1, 1, 1}), false);
  check("Add", noise({1, 1, 1, 1, 1}), false);
  check("Div", noise({2, 1, 1}, 1, 1), true);
  check("Div", floats({2, 1, 1}, {1, 0}), false);
}

TEST(OnnxFolding, ConstantsAreComputedUnlessTheyWouldGrow) {
  for (const int extent : {8, 1024}) {
    Network net({extent, extent});
    const std::string table = net.op("Mul", {net.weights({extent, 1}), net.weights({extent})});
    EXPECT_EQ(ops_in(net.giving({net.op("Add", {"x", table})})), extent == 8 ? 1 : 2);
  }
}

using Builder = std::string (*)(Network& net, Exact h, Exact w);

// Gives a model that was exported for 8 x 8 an input of 12 x 20, as if it were exported for that.
void expect_rescales(Builder build) {
  const auto exported = [&](std::int64_t h, std::int64_t w) {
    Network net({1, 3, h, w});
    return net.giving({build(net, h, w)});
  };
  const Data x = noise({1, 3, 12, 20});
  EXPECT_EQ(result_of(exported(8, 8), x), result_of(exported(12, 20), x));
}

TEST(OnnxOtherSize, AReshapeThatShufflesPixelsFollows) {
  expect_rescales([](Network& net, Exact h, Exact w) {
    std::string y = net.reshape(net.conv("x", {8, 3, 3, 3}), {-1, 2, 2, 2, h, w});
    y = net.op("Transpose", {y}, {integers("perm", {0, 1, 4, 2, 5, 3})});
    y = net.reshape(y, {-1, 2, 2 * h, 2 * w});
    return net.reshape(y, {1, 2, h / 2, 4, w / 2, 4});
  });
}

TEST(OnnxOtherSize, AReshapeThatMergesTheImageOrUndoesThatFollows) {
  expect_rescales([](Network& net, Exact h, Exact w) {
    std::string y = net.reshape(net.conv("x", {8, 3, 3, 3}), {1, 2, 4 * h * w});
    y = net.op("InstanceNormalization", {y, net.weights({2}), net.weights({2})});
    y = net.op("Transpose", {net.reshape(y, {1, 8, h, w})}, {integers("perm", {0, 2, 3, 1})});
    return net.reshape(y, {1, 2 * h * w, 4});
  });
}

TEST(OnnxOtherSize, ResizesPoolsAndCropsFollow) {
  expect_rescales([](Network& net, Exact h, Exact w) {
    const auto resized = [&](const std::string& x, Exact height, Exact width) {
      return net.op("Resize", {x, "", "", net.stored(ints({1, 2, height, width}))});
    };
    const std::string small = net.conv("x", {2, 3, 3, 3}, {integers("strides", {2, 2})});
    const Ints whole = {static_cast<std::int64_t>(h / 2), static_cast<std::int64_t>(w / 2)};
    const std::string mean = net.op("AveragePool", {small}, {integers("kernel_shape", whole)});
    const std::string spread = net.op("Expand", {mean, net.stored(ints({1, 2, h / 2, w / 2}))});
    const std::string y =
        resized(net.op("Sum", {small, spread, resized(mean, h / 2, w / 2)}), 3 * h, 3 * w);
    return net.op("Slice", {y, net.stored(ints({1, 0})), net.stored(ints({-1, 3 * w})),
                            net.stored(ints({2, 3}))});
  });
}

TEST(OnnxOtherSize, WhatCannotFollowIsRefusedWithBothSizes) {
  const auto refused = [](Builder build, std::string_view why) {
    Network net({1, 3, 8, 8});
    return refuses(net.giving({build(net, 8, 8)}), ErrorCode::invalid_argument,
                   {why, "[1, 3, 8, 8]", "[1, 3, 9, 12]"}, {.shapes = {{"x", {1, 3, 9, 12}}}});
  };
  EXPECT_TRUE(refused(
      [](Network& net, Exact h, Exact w) {
        const std::string flat = net.reshape(net.conv("x", {1, 3, 1, 1}), {1, h * w});
        return net.op("Gemm", {flat, net.weights({64, 2})});
      },
      "Gemm"));
  EXPECT_TRUE(refused(
      [](Network& net, Exact h, Exact w) {
        return net.reshape(net.conv("x", {1, 3, 1, 1}), {1, h / 2, 2, w});
      },
      "a multiple of 2"));
  EXPECT_TRUE(refused(
      [](Network& net, Exact, Exact) {
        return net.op("Resize",
                      {net.conv("x", {1, 3, 1, 1}), "", "", net.stored(ints({1, 1, 5, 5}))});
      },
      "from 8 to 5"));
  EXPECT_TRUE(refused(
      [](Network& net, Exact, Exact) {
        return net.op("Slice", {net.conv("x", {1, 3, 1, 1}), net.stored(ints({2})),
                                net.stored(ints({6})), net.stored(ints({2}))});
      },
      "ends at 6"));
}

TEST(OnnxOtherSize, IsOnlyForTheImagesOfNetworks) {
  Network net({1, 3, 8, 8});
  EXPECT_TRUE(refuses(net.giving({net.op("Relu", {"x"})}), ErrorCode::invalid_argument,
                      {"needs the shape"}, {.shapes = {{"x", {1, 3, 9, 9}}}}));
  EXPECT_TRUE(refuses(net.giving({net.conv("x", {1, 3, 1, 1})}), ErrorCode::invalid_argument,
                      {"needs the shape"}, {.shapes = {{"x", {1, 8, 8, 3}}}}));
}

class OnnxInGraph : public ::testing::Test {
 protected:
  OnnxInGraph() {
    Network net({1, 2, 8, 8});
    model = net.giving({net.op("Relu", {net.conv("x", {2, 2, 3, 3})})});
    path = folder.write("net.onnx", model.bytes());
  }

  Folder folder;
  OnnxModel model;
  std::filesystem::path path;
  Graph graph;
};

TEST_F(OnnxInGraph, AModelMayBeAppliedTwiceAtAnySize) {
  const Data x = noise({1, 2, 5, 9});
  const Value once = apply_onnx(path, {graph.input<float>("x", x.shape)})[0];
  const Value twice = graph.output(apply_onnx(path, {once})[0]);
  EXPECT_TRUE(once.name().starts_with("net/") && twice.name().starts_with("net_2/"));
  const Tensor given = x.tensor();
  EXPECT_EQ(outputs_of(graph, {.values = {{"x", given.view()}}})[0],
            result_of(model, result_of(model, x)));
}

TEST_F(OnnxInGraph, InputsThatDoNotFitLeaveTheGraphAlone) {
  const auto refused = [&](const std::vector<Value>& inputs, std::string_view why) {
    return throws(ErrorCode::invalid_argument, {"net.onnx", why},
                  [&] { apply_onnx(path, inputs); });
  };
  const Value wide = graph.input<float>("wide", {1, 3, 8, 8});
  EXPECT_TRUE(refused({wide}, "needs the shape"));
  EXPECT_TRUE(refused({wide, wide}, "is given 2"));
  EXPECT_TRUE(refused({graph.input<double>("exact", {1, 2, 8, 8})}, "needs the type f32"));
  EXPECT_EQ(graph.values().size(), 2);
}

TEST_F(OnnxInGraph, TheModelSaysWhatItTakes) {
  model.input("open", 2, {"N", "3"}).input("k1", 1, {"2"});
  const std::vector<OnnxInput> inputs = onnx_inputs(folder.write("more.onnx", model.bytes()));
  ASSERT_EQ(inputs.size(), 2);
  EXPECT_EQ(inputs[0].shape, (Shape{1, 2, 8, 8}));
  EXPECT_EQ(inputs[1].name, "open");
  EXPECT_EQ(inputs[1].dtype, DType::u8);
  EXPECT_EQ(inputs[1].shape, (Shape{-1, 3}));
}

}  // namespace
}  // namespace mullion::test::onnx_files
