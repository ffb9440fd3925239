// A network's output has the same bits however its work is divided.
#include <cstring>

#include "mullion/scheduler/parts.h"
#include "mullion/scheduler/stream.h"
#include "tests/interop/networks/network.h"

namespace mullion::test::onnx_files {
namespace {

std::string upscaler(Network& net) {
  std::string y = net.op("Relu", {net.conv("x", {20, 3, 5, 5})});
  y = net.op("Add", {y, net.op("LeakyRelu", {net.conv(y, {20, 20, 3, 3})})});
  y = net.op("DepthToSpace", {net.conv(y, {16, 20, 3, 3})},
             {integer("blocksize", 2), word("mode", "CRD")});
  return net.conv(y, {2, 4, 3, 3});
}

std::string u_net(Network& net) {
  const Strings halve = {integers("kernel_shape", {2, 2}), integers("strides", {2, 2})};
  const std::string skip = net.op("Relu", {net.batch_norm(net.conv("x", {8, 3, 3, 3}), 8)});
  const std::string middle = net.conv(net.op("MaxPool", {skip}, halve), {12, 8, 3, 3});
  std::string y =
      net.conv(middle, {12, 1, 3, 3}, {integer("group", 12), integers("strides", {2, 2})});
  y = net.op("Add", {middle, net.op("ConvTranspose", {y, net.weights({12, 12, 2, 2})}, halve)});
  y = net.op("Resize", {y, "", net.stored(floats({1, 1, 2, 2}))}, {word("mode", "linear")});
  y = net.op("Concat", {skip, y}, {integer("axis", 1)});
  return net.op("Softmax", {net.conv(y, {3, 20, 3, 3})}, {integer("axis", 1)});
}

// Every output depends on the whole image.
std::string gated(Network& net) {
  const std::string features = net.op("HardSwish", {net.conv("x", {8, 3, 3, 3})});
  const std::string gate = net.conv(net.op("GlobalAveragePool", {features}), {8, 8, 1, 1});
  return net.conv(net.op("Mul", {features, net.op("Sigmoid", {gate})}), {2, 8, 3, 3});
}

struct NamedNetwork {
  const char* name;
  std::string (*build)(Network&);
};

class OnnxSeams : public ::testing::TestWithParam<NamedNetwork> {
 protected:
  OnnxSeams() {
    Network net(x.shape());
    graph = parse_onnx(net.giving({GetParam().build(net)}).bytes());
    y = graph.outputs()[0];
    whole = run({.schedule = {Strategy::stepwise}, .threads = 1});
  }

  Tensor blank() const { return {y.type(), y.shape()}; }
  Tensor run(const PlanOptions& options) const {
    Tensor result = blank();
    Executor(plan(graph, options)).run({x}, {result});
    return result;
  }
  bool is_whole(const Tensor& result) const {
    return std::memcmp(result.view().data(), whole.view().data(),
                       volume(y.shape()) * sizeof(float)) == 0;
  }

  Tensor x = noise({1, 3, 200, 52}).tensor();
  Graph graph;
  Value y;
  Tensor whole;
};

TEST_P(OnnxSeams, TilesHaveTheBitsOfAWholeRun) {
  ASSERT_FALSE(is_whole(blank()));
  EXPECT_TRUE(is_whole(run({})));
  EXPECT_TRUE(is_whole(run({.caches = {8 << 10, 128 << 10, 256 << 10}})));
  for (const Shape& tile : {Shape{7, 19}, Shape{1, 1000}, Shape{32, 32}}) {
    EXPECT_TRUE(is_whole(run({.schedule = {Strategy::fused, tile}, .threads = 2}))) << tile;
  }
}

TEST_P(OnnxSeams, PartsHaveTheBitsOfAWholeRun) {
  const Plan planned = plan(graph);
  PartExecutor executor(planned);
  Tensor result = blank();
  const Shape shape = y.shape();
  for (const Interval rows : {Interval{0, 29}, Interval{29, 30}, Interval{30, shape[2]}}) {
    for (const Interval columns : {Interval{0, 17}, Interval{17, shape[3]}}) {
      const Box box = {{0, 1}, {0, shape[1]}, rows, columns};
      const auto required = planned.required({{y.name(), box}});
      std::vector<Binding> inputs;
      for (const Box& part : required.at("x")) inputs.emplace_back("x", x.view().crop(part));
      executor.run(inputs, {result.view().crop(box)});
    }
  }
  EXPECT_TRUE(is_whole(result));
}

TEST_P(OnnxSeams, AStreamHasTheBitsOfAWholeRun) {
  Tensor result = blank();
  ViewSource source(x.view());
  ViewSink sink(result.view());
  const Plan planned = plan(graph, {.threads = 1});
  // In about the least memory that it accepts, which depends on the machine's caches.
  StreamReport report;
  for (std::int64_t memory = 64 << 10; report.parts == 0 && memory < 16 << 20;
       memory += memory / 8) {
    try {
      report = stream(planned, {{"x", &source}}, {{y.name(), &sink}}, {.memory = memory});
    } catch (const Error& error) {
      ASSERT_EQ(error.code(), ErrorCode::limit) << error.what();
    }
  }
  EXPECT_GT(report.parts, 1);
  EXPECT_TRUE(is_whole(result));
}

INSTANTIATE_TEST_SUITE_P(Networks, OnnxSeams,
                         ::testing::Values(NamedNetwork{"Upscaler", upscaler},
                                           NamedNetwork{"UNet", u_net},
                                           NamedNetwork{"Gated", gated}),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace mullion::test::onnx_files
