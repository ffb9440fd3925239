// What the planner inlines, and that the bits stay those of one op after another.
#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <thread>

#include "mullion/core/detail/walk.h"
#include "mullion/mullion.h"
#include "tests/support/errors.h"
#include "tests/support/random.h"
#include "tests/support/run.h"

namespace mullion::test {
namespace {

std::vector<std::string> stages_of(const Graph& graph, const PlanOptions& options = {}) {
  std::vector<std::string> stages;
  for (const StepPlan& step : plan(graph, options).steps()) {
    for (const StagePlan& stage : step.stages) stages.push_back(stage.op);
  }
  return stages;
}

bool mentions(const std::string& text, const char* words) {
  return text.find(words) != std::string::npos;
}

using Stages = std::vector<std::string>;
const PlanOptions on_avx2{.target = Target{InstructionSet::avx2}};

TEST(Inlining, ChannelsAreSplitAndMergedInOneKernel) {
  Graph graph;
  const std::vector<Value> rgb =
      split(cast(graph.input<std::uint8_t>("x", {64, 256, 3}), DType::f32), 3, 2);
  graph.output("y", concat({rgb[2] - rgb[1], rgb[0] * rgb[1]}, 2));
  EXPECT_EQ(stages_of(graph, on_avx2), Stages{"cast+split+sub+mul+concat"});
  EXPECT_EQ(plan(graph, on_avx2).bytes_copied(), 0);
}

TEST(Inlining, RowSumsGoIntoTheStencilBelowThemButColumnSumsAreStored) {
  const auto blur = [](int first, int second) {
    Graph graph;
    const std::vector<double> weights = {0.1, 0.2, 0.4, 0.2, 0.1};
    const Value once = stencil(graph.input<float>("x", {256, 512}), {5}, weights, Border::reflect(),
                               {.axes = {first}});
    graph.output("y", stencil(once, {5}, weights, Border::reflect(), {.axes = {second}}));
    return stages_of(graph, {.target = Target{InstructionSet::avx512}});
  };
  EXPECT_EQ(blur(1, 0), Stages{"stencil+stencil"});
  EXPECT_EQ(blur(0, 1), (Stages{"stencil", "stencil"}));
}

TEST(Inlining, StencilsOfOneTensorShareTheirLoads) {
  Graph graph;
  const Value x = graph.input<float>("x", {256, 512});
  graph.output("low", pool(x, Reduction::mean, {3, 3}, Border::edge()));
  graph.output("high", stencil(x, {3, 3}, {1, 2, 1, 0, 0, 0, -1, -2, -1}, Border::edge()));
  EXPECT_EQ(stages_of(graph, on_avx2), Stages{"pool+stencil"});
}

TEST(Inlining, AConstantBorderIsPassedOnOnlyIfTheProducerMakesIt) {
  const auto stages = [](float added) {
    Graph graph;
    const Value x = cast(graph.input<std::uint8_t>("x", {64, 256}), DType::f32) + added;
    graph.output("y", stencil(x, {3}, {1, 2, 3}, Border::constant(), {.axes = {0}}));
    return stages_of(graph, on_avx2).size();
  };
  EXPECT_EQ(stages(0), 1);
  EXPECT_EQ(stages(1), 2);
}

TEST(Inlining, WhatIsBroadcastIsComputedOnce) {
  Graph graph;
  const Value x = graph.input<float>("x", {256, 512});
  graph.output("y", x * sqrt(1.0F / graph.input<float>("scale", {256, 1})));
  EXPECT_EQ(stages_of(graph, on_avx2), (Stages{"div+sqrt", "mul"}));
}

TEST(Code, IntegersRunInTheNarrowestLanesThatHoldThem) {
  const auto code = [](int factor) {
    Graph graph;
    const Value x = cast(graph.input<std::uint8_t>("x", {64, 256}), DType::i32);
    graph.output("y", cast(x * factor - 100, DType::u8, {.saturate = true}));
    return plan(graph, on_avx2).code();
  };
  EXPECT_TRUE(mentions(code(100), "lanes of 16 bits"));
  EXPECT_TRUE(mentions(code(100), "vpackuswb"));
  EXPECT_TRUE(mentions(code(1000), "lanes of 32 bits"));
}

Graph small_blur(std::int64_t width) {
  Graph graph;
  graph.output("y", stencil(graph.input<float>("x", {4, width}), {3}, {1, 2, 1}, Border::edge()));
  return graph;
}

bool runs_code(const Graph& graph, const PlanOptions& options = {}) {
  return plan(graph, options).steps()[0].stages[0].generated;
}

TEST(Code, IsGeneratedUnlessTheWorkIsTinyOrTheOptionsForbidIt) {
  if (host_target().instruction_set == InstructionSet::ssse3) GTEST_SKIP();
  EXPECT_TRUE(runs_code(small_blur(500)));
  EXPECT_FALSE(runs_code(small_blur(500), {.codegen = Codegen::off}));
  EXPECT_FALSE(runs_code(small_blur(5)));
  EXPECT_TRUE(runs_code(small_blur(5), {.codegen = Codegen::on}));
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) EXPECT_FALSE(mentions(line, " rwx")) << line;
}

TEST(Code, APlanForAnotherMachineStillRuns) {
  const Graph graph = small_blur(500);
  const std::vector<float> x = ramp<float>({4, 500});
  for (const InstructionSet set :
       {InstructionSet::ssse3, InstructionSet::avx512_vbmi, InstructionSet::neon}) {
    EXPECT_EQ(run_graph<float>(graph, {x}, {.target = Target{set, 3}}),
              run_graph<float>(graph, {x}));
  }
  EXPECT_TRUE(mentions(plan(graph, {.target = Target{InstructionSet::neon}}).code(), "fmla"));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"costs", "-1"},
                     [&] { plan(graph, {.target = Target{.costs = {.call = -1}}}); }));
}

// As hardened systems do, makes the kernel refuse to turn memory executable.
bool deny_executable_memory() {
  sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const sock_fprog program{std::size(filter), filter};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

TEST(Code, IsInterpretedWhereExecutableMemoryIsDenied) {
  Graph graph;
  graph.output("y", graph.input<float>("x", {4, 500}) * 3.25F + 1234.5F);  // In no other test.
  bool denied = false;
  std::thread([&] {  // The filter ends with its thread.
    denied = deny_executable_memory();
    if (!denied) return;
    EXPECT_FALSE(runs_code(graph, {.threads = 1}));
    EXPECT_EQ(run_graph<float>(graph, {ramp<float>({4, 500})}, {.threads = 1})[1000], 4484.5F);
  })
      .join();
  if (!denied) GTEST_SKIP() << "this system has no seccomp filters";
}

TEST(Code, IsNamedForProfilersOnceForAllShapes) {
  if (host_target().instruction_set == InstructionSet::ssse3) GTEST_SKIP();
  const std::string map = "/tmp/perf-" + std::to_string(getpid()) + ".map";
  setenv("MULLION_PERF_MAP", "1", 1);
  for (const std::int64_t width : {500, 777}) {
    Graph graph;
    graph.output("scaled\nonce", graph.input<float>("x", {4, width}) * 4321.5F);
    plan(graph);
  }
  unsetenv("MULLION_PERF_MAP");
  std::vector<std::string> lines;
  std::ifstream file(map);
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  std::remove(map.c_str());
  ASSERT_EQ(lines.size(), 1);
  EXPECT_TRUE(mentions(lines[0], "mullion \"scaled"));
}

// Images, with the ops that can be inlined and shapes on which vectors and tiles come into play.
class RandomPipeline {
 public:
  explicit RandomPipeline(Random& random) : random_(random) {
    Shape shape = {random.between(5, 40), random.pick({20, 64, 70, 130, 300})};
    if (random.percent(40)) shape.push_back(random.between(2, 4));
    if (shape.rank() == 2 && random.percent(25)) shape = {3, shape[0], shape[1]};
    pool_ = {graph.input("x", random.pick({DType::u8, DType::i16, DType::f32, DType::f32}), shape)};
    for (int ops = random.between(2, 14); ops > 0; --ops) pool_.push_back(new_op(some_value()));
    graph.output("y", pool_.back() + 0);
    if (random.percent(30)) graph.output("z", random.pick(pool_));
  }

  Graph graph;

 private:
  Value some_value() { return random_.percent(65) ? pool_.back() : random_.pick(pool_); }
  Border some_border() {
    return random_.pick({Border::edge(), Border::edge(), Border::reflect(), Border::symmetric(),
                         Border::wrap(), Border::constant(), Border::constant(3),
                         Border::undefined()});
  }

  // A tensor that broadcasts with `x`.
  Value partner(const Value& x) {
    for (int tries = 0; tries < 6; ++tries) {
      const Value other = random_.pick(pool_);
      bool fits = other.shape().rank() == x.shape().rank();
      for (int a = 0; fits && a < x.shape().rank(); ++a)
        fits = other.shape()[a] == x.shape()[a] || other.shape()[a] == 1;
      if (fits) return cast(other, x.type().dtype);
    }
    return x;
  }

  Value new_move(const Value& x, int axis) {
    const std::int64_t extent = x.shape()[axis];
    switch (random_.below(7)) {
      case 0: {
        const Border border = some_border();
        return pad(x, {{random_.below(4), random_.below(4)}},
                   {{axis}, border.modes[0] == Mode::undefined ? Border::edge() : border});
      }
      case 1:
        return slice(
            x, {{random_.below(std::min<std::int64_t>(extent, 3)), {}, random_.pick({1, 1, 2})}},
            {axis});
      case 2:
        return extent > 4 ? unpad(x, {{1, 1}}, {axis}) : random_.pick(split(x, extent, axis));
      case 3:
        return extent <= 2 ? concat({x, x * 2}, axis) : x;
      case 4:
        return extent <= 4 ? slice(x, {{{}, {}, -1}}, {axis}) : x;
      case 5:
        return x.shape().rank() == 3
                   ? transpose(x, x.shape()[0] <= 4 ? Axes{1, 2, 0} : Axes{2, 0, 1})
                   : x;
      default:
        return extent < 100
                   ? resize(x, {extent * random_.between(2, 3)}, Interpolation::nearest, {{axis}})
                   : x;
    }
  }

  Value new_op(const Value& x) {
    const int axis = random_.below(x.shape().rank());
    const int other = (axis + 1) % x.shape().rank();
    const SlidingOptions along{.axes = {axis},
                               .strides = {random_.pick({1, 1, 1, 2})},
                               .dilations = {random_.pick({1, 1, 1, 2, 20})}};
    switch (random_.below(12)) {
      case 0:
        return cast(x, random_.pick({DType::u8, DType::i16, DType::i32, DType::f32}),
                    {random_.percent(50)});
      case 1:
        return x * 3 + 1;
      case 2:
        return random_.percent(50) ? x - partner(x) : max(x, partner(x));
      case 3:
        return x * partner(x);
      case 4:
        return stencil(x, {3}, {1, 2, 4}, some_border(), along);
      case 5:
        return stencil(x, {3, 3}, {1, 2, 1, 2, 4, 2, 1, 2, 1}, some_border(), {{axis, other}});
      case 6:
        return pool(x, Reduction::min, {2}, some_border(), along);
      case 7:
        return x + shift(x, {random_.between(-2, 2)}, some_border(), {axis});
      default:
        return new_move(x, axis);
    }
  }

  Random& random_;
  std::vector<Value> pool_;
};

// The bytes of the valid elements of all outputs.
std::string valid_bytes(const Graph& graph, const Tensor& input, const PlanOptions& options) {
  const Plan planned = plan(graph, options);
  std::vector<Tensor> outputs;
  for (const Value& output : graph.outputs()) outputs.emplace_back(output.type(), output.shape());
  Executor(planned).run(std::vector<Binding>{input},
                        std::vector<Binding>(outputs.begin(), outputs.end()));
  std::string bytes;
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    const AnyView view = outputs[k].view();
    const Region valid = planned.tensor(graph.outputs()[k]).valid;
    for (const Box& box : valid.boxes()) {
      detail::for_each_row(box, [&](const Index& row) {
        bytes.append(reinterpret_cast<const char*>(detail::address(view, row)),
                     box.back().extent() * size_of(view.dtype()));
      });
    }
  }
  return bytes;
}

TEST(RandomPipelines, GiveTheBitsOfOneOpAfterAnother) {
  const char* wanted = std::getenv("MULLION_SEEDS");
  for (int seed = 0; seed < (wanted != nullptr ? 2 * std::atoi(wanted) : 1000); ++seed) {
    Random random(seed);
    const Graph graph = std::move(RandomPipeline(random).graph);
    const Value x = graph.inputs()[0];
    std::vector<std::uint8_t> bytes(volume(x.shape()));
    for (std::uint8_t& byte : bytes) byte = random.below(x.type() == DType::f32 ? 3 : 256);
    Graph widen;
    widen.output("x", cast(widen.input<std::uint8_t>("bytes", x.shape()), x.type().dtype));
    Tensor input(x.type(), x.shape());
    Executor(plan(widen)).run({AnyView(bytes.data(), DType::u8, x.shape())}, {input});
    const std::string expected =
        valid_bytes(graph, input, {.schedule = {Strategy::stepwise}, .codegen = Codegen::off});
    const Shape tile = {random.pick({1, 3, 4, 8}), random.pick({3, 16, 50, 1000})};
    for (const PlanOptions& options :
         {PlanOptions{}, PlanOptions{.schedule = {Strategy::fused, tile}}}) {
      ASSERT_TRUE(valid_bytes(graph, input, options) == expected)
          << "seed " << seed << '\n'
          << plan(graph, options) << plan(graph, options).code().substr(0, 3000);
    }
  }
}

}  // namespace
}  // namespace mullion::test
