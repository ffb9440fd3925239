// What tensors, kernels, plans and runs have gained since release 1.0, as programs use it. If a
// change breaks this file, it breaks them: add to it, and change nothing that is here. Structs are
// filled in by name and in order, since both are part of the interface.
#include <gtest/gtest.h>

#include <array>
#include <sstream>

#include "mullion/mullion.h"
#include "mullion/scheduler/parts.h"
#include "mullion/scheduler/stream.h"

namespace {

namespace ml = mullion;

static_assert(static_cast<int>(ml::InstructionSet::ssse3) == 0 &&
              static_cast<int>(ml::InstructionSet::avx2) == 1 &&
              static_cast<int>(ml::InstructionSet::avx512) == 2 &&
              static_cast<int>(ml::InstructionSet::avx512_vbmi) == 3 &&
              static_cast<int>(ml::InstructionSet::neon) == 4);
static_assert(static_cast<int>(ml::Codegen::automatic) == 0 &&
              static_cast<int>(ml::Codegen::on) == 1 && static_cast<int>(ml::Codegen::off) == 2);

// "y" is twice "x". Most of the engine is shown on this.
class NewerEngineApi : public ::testing::Test {
 protected:
  using Four = std::array<float, 4>;

  static ml::Plan doubling(std::int64_t extent, const ml::PlanOptions& options = {}) {
    ml::Graph graph;
    graph.output("y", graph.input<float>("x", {extent}) * 2);
    return ml::plan(graph, options);
  }

  Four x = {1, 2, 3, 4};
  Four y = {};
  ml::View<float> in = {x.data(), {4}};
  ml::View<float> out = {y.data(), {4}};
};

TEST_F(NewerEngineApi, ViewsAndTensors) {
  const ml::Tensor image(ml::DType::u8, {2, 5, 3}, {.row_alignment = 64, .aligned_axis = -3});
  EXPECT_EQ(image.view().strides(), (ml::Index{64, 3, 1}));
  EXPECT_EQ(ml::Tensor::from_padded(in, {{1, 1}}).shape(), ml::Shape{2});
  EXPECT_EQ(ml::Tensor::from_padded(in, {{1, 0}}, std::make_shared<int>()).view().data(), &x[1]);
  const ml::View<float> placed = in.placed_at({10});
  EXPECT_EQ(placed(11), 2);
  EXPECT_EQ(ml::AnyView(in).placed_at({10}).box(), placed.box());
}

TEST_F(NewerEngineApi, WindowFunctions) {
  const ml::WindowFunction same = [](const ml::Box& tile) { return tile; };
  const ml::Read read{.window = ml::whole(1), .overread = {}, .find = same};
  const auto add = [](ml::View<float> sum, ml::View<const float> a, ml::View<const float> b,
                      const ml::Call& call) {
    call.progress(4 * ml::volume(call.tile));
    for (const std::int64_t i : sum.box()[0]) sum(i) = a(i) + b(i);
  };
  ml::Graph graph;
  const ml::Value input = graph.input<float>("x", {4});
  const ml::KernelOptions options{
      .make_state = {}, .aligned_axis = -2, .output_shape = ml::Shape{3}, .block = {}};
  graph.output(
      ml::apply<float>("add", ml::reads(input, same), ml::Operand(input, read), add, options));
  ml::Executor(ml::plan(graph)).run({in}, {out.crop({{0, 3}})});
  EXPECT_EQ(y, (Four{2, 4, 6, 0}));
}

TEST_F(NewerEngineApi, KernelsThatReduce) {
  const auto add_block = [](const ml::Call& call) {
    call.out<float>()() = 0;
    for (const std::int64_t i : call.tile[0]) call.out<float>()() += call.in<float>()(i);
  };
  const ml::Kernel total{
      .name = "total",
      .reads = {ml::Read{}},
      .writes = {{ml::DType::f32, {}}},
      .domain = ml::Shape{4},
      .options = {.block = {2}},
      .run = add_block,
      .merge = [](const ml::Call& call) { call.out<float>()() += call.in<float>()(); }};
  ml::Graph graph;
  graph.output(ml::apply(total, {graph.input<float>("x", {4})}).at(0));
  ml::Executor(ml::plan(graph)).run({in}, {ml::View<float>(y.data(), {})});
  EXPECT_EQ(y[0], 10);
}

TEST_F(NewerEngineApi, PlansForATarget) {
  const ml::Target target{.instruction_set = ml::InstructionSet::neon,
                          .threads = 3,
                          .caches = ml::Caches{.l1 = 1 << 15, .l2 = 1 << 19, .l3 = 1 << 23},
                          .costs = ml::host_target().costs};
  std::ostringstream name;
  name << target.instruction_set;
  EXPECT_EQ(name.str(), ml::name_of(ml::InstructionSet::neon));
  const ml::Plan plan = doubling(4, {.dump = nullptr,
                                     .allow_valid_nowhere = false,
                                     .target = target,
                                     .codegen = ml::Codegen::off});
  EXPECT_EQ(plan.threads(), 3);
  EXPECT_EQ(plan.warnings(), std::vector<std::string>());
  EXPECT_FALSE(plan.code().empty());
  EXPECT_EQ(plan.tensor("y").reason, "");
  EXPECT_TRUE(plan.steps().at(0).time_steps == 0 && !plan.steps().at(0).stages.at(0).generated);

  std::vector<ml::Measurement> results = ml::measure({plan}, {.seconds = 0.001});
  results.at(0).name = "mine";
  name << results;
  EXPECT_NE(name.str().find("mine"), std::string::npos);
}

TEST_F(NewerEngineApi, BindsByNameAndFromRanges) {
  ml::Executor executor(doubling(4));
  executor.run({{"x", in}}, {{"y", out}});
  EXPECT_EQ(y[3], 8);
  EXPECT_EQ(ml::Binding("x", in).name(), "x");
  std::vector<ml::Tensor> tensors;
  tensors.emplace_back(ml::DType::f32, ml::Shape{4});
  executor.run(std::array{out}, tensors);
  executor.run(std::as_const(tensors), std::vector<ml::AnyView>{out});
  EXPECT_EQ(y[3], 32);
}

TEST_F(NewerEngineApi, ObserversFollowLoops) {
  struct Follower : ml::Observer {
    void loop_progress(int /*step*/, std::int64_t done, std::int64_t count) override {
      left = count - done;
    }
    std::int64_t left = -1;
  } follower;
  ml::Graph graph;
  const auto twice = [](const ml::Value& before) { return before * 2; };
  graph.output(ml::iterate(graph.input<float>("x", {4}), 100, twice));
  ml::Executor(ml::plan(graph)).run({in}, {out}, {.observer = &follower});
  EXPECT_EQ(follower.left, 0);
}

TEST_F(NewerEngineApi, Parts) {
  const ml::Plan plan = doubling(4);
  const ml::Box box = {{1, 3}};
  const std::map<std::string, std::vector<ml::Box>> required = plan.required({{"y", box}});
  EXPECT_EQ(required.at("x"), std::vector{box});
  ml::PartExecutor executor(plan);
  executor = ml::PartExecutor(plan);
  executor.run({{"x", in.crop(box)}}, {{"y", out.crop(box)}});
  executor.run({in}, {out.crop({{0, 1}})}, ml::RunOptions{});
  EXPECT_EQ(y, (Four{2, 4, 6, 0}));
}

TEST_F(NewerEngineApi, StreamsOfViews) {
  ml::ViewSource source(in);
  ml::ViewSink sink(out.crop({{0, 2}}));
  const ml::StreamOptions options{.memory = 1 << 24,
                                  .boxes = {{"y", ml::Box{{2, 4}}}},
                                  .spill_folder = "",
                                  .allow_spilling = false,
                                  .progress = [](double /*share*/) {},
                                  .stop = std::stop_token()};
  const ml::StreamReport report =
      ml::stream(doubling(4), ml::Sources{{"x", &source}}, ml::Sinks{{"y", &sink}}, options);
  EXPECT_EQ(y, (Four{6, 8, 0, 0}));
  EXPECT_TRUE(report.parts == 1 && report.passes == 1 && report.spilled_bytes == 0);
  EXPECT_LE(report.memory_bytes, options.memory);
}

TEST_F(NewerEngineApi, StreamsWithAnOpenEnd) {
  static const ml::StreamFormat open{.type = ml::DType::f32,
                                     .shape = {ml::open_extent},
                                     .forwards = true,
                                     .block = {},
                                     .memory_bytes = 0};
  struct FiveOnes : ml::Source {
    ml::StreamFormat format() const override { return open; }
    void read(const ml::AnyView& into) override {
      const ml::View<float> ones(into);
      for (const std::int64_t i : into.box()[0]) ones(i) = 1;
      if (into.box()[0].hi > 5) end_at(5);
    }
  } source;
  struct Total : ml::Sink {
    ml::StreamFormat format() const override { return open; }
    void write(const ml::AnyView& from) override {
      const ml::View<const float> values(from);
      for (const std::int64_t i : from.box()[0]) sum += values(i);
    }
    float sum = 0;
  } sink;
  const auto plan_for = [](std::int64_t extent) { return doubling(extent); };
  ml::stream(plan_for, {{"x", &source}}, {{"y", &sink}}, {.memory = 1 << 24});
  EXPECT_EQ(source.end(), std::optional<std::int64_t>(5));
  EXPECT_EQ(sink.sum, 10);
}

}  // namespace
