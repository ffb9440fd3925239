#include "mullion/mpi/distributed.h"

#include <gtest/gtest.h>

#include <cstring>

#include "mullion/core/detail/owned_box.h"
#include "tests/mpi/world.h"
#include "tests/scheduler/float_run.h"
#include "tests/support/errors.h"

namespace mullion::test {
namespace {

Value averaged(const Value& x, const Border& border) {
  return stencil(x, {3, 3}, std::vector<double>(9, 0.111), border);
}

Graph graph_with(const Shape& shape, const std::function<std::vector<Value>(Value)>& build) {
  Graph graph;
  for (const Value& output : build(graph.input<float>("x", shape))) graph.output(output);
  return graph;
}

// The ranks' blocks of a graph's tensors, beside a run in one process.
class Shares {
 public:
  explicit Shares(const Graph& graph, const DistributedOptions& options = {})
      : graph_(graph), executor(MPI_COMM_WORLD, graph, options) {
    for (const Value& input : graph.inputs()) {
      const Floats all = some_floats(input.shape(), static_cast<int>(inputs.size()));
      const AnyView block =
          inputs.emplace_back(memory.emplace_back(input.type(), executor.block(input)).view());
      copy(block, View<const float>(all.data(), input.shape()).crop(block.box()));
    }
    for (const Value& output : graph.outputs()) {
      outputs.push_back(memory.emplace_back(output.type(), executor.block(output)).view());
    }
  }

  void run(const RunOptions& options = {}) { executor.run(inputs, outputs, options); }

  void expect_bits_of_one_process() {
    run();
    const Plan alone = plan(graph_);
    FloatRun whole(alone);
    Executor(alone).run(whole.bound_inputs, whole.bound_outputs);
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      const AnyView block = outputs[k];
      const Tensor expected = Tensor::copy_of(whole.bound_outputs[k].view().crop(block.box()));
      EXPECT_TRUE(is_empty(block.box()) ||
                  std::memcmp(block.data(), expected.view().data(), 4 * volume(block.box())) == 0)
          << "output " << k << " on rank " << own_rank();
    }
  }

 private:
  const Graph& graph_;

 public:
  DistributedExecutor executor;
  std::vector<detail::OwnedBox> memory;
  std::vector<AnyView> inputs;
  std::vector<AnyView> outputs;
};

TEST(Ranks, ShareOutEachTensorOnce) {
  const Graph graph = graph_with({101, 67}, [](Value x) { return std::vector{x * 2}; });
  std::int64_t elements = volume(Shares(graph).executor.block("x"));
  EXPECT_LE(elements, 101 * 67 * 5 / 4 / rank_count());
  MPI_Allreduce(MPI_IN_PLACE, &elements, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
  EXPECT_EQ(elements, 101 * 67);
}

TEST(Ranks, ReachPastBlocksThatAreThinnerThanTheHalo) {
  Shares(graph_with({9, 5}, [](Value x) {
    return std::vector{pool(x, Reduction::sum, {8, 5}, Border::wrap(), {.anchor = {7, 0}})};
  })).expect_bits_of_one_process();
}

TEST(Ranks, CombineAReductionInItsOrder) {
  const Graph graph = graph_with({1500, 1100}, [](Value x) -> std::vector<Value> {
    const Value smooth = averaged(x, Border::reflect());
    const Value mean = reduce(smooth, Reduction::mean, {0, 1});
    return {smooth - mean, mean, reduce(smooth, Reduction::sum, {0})};
  });
  Shares shares(graph);
  shares.expect_bits_of_one_process();
  EXPECT_LT(shares.executor.workspace_bytes(), (3 << 20) + 2 * 1500 * 1100 * 4 / rank_count());
}

TEST(Ranks, ReuseTheMemoryOfEarlierLoops) {
  const Graph graph = graph_with({512, 512}, [](Value x) {
    for (int loop = 0; loop < 12; ++loop) {
      x = iterate(x, 2, [](const Value& u) { return averaged(u, Border::edge()); }) * 2;
    }
    return std::vector{x};
  });
  Shares shares(graph, {.plan = {.schedule = {.tile = {4, 64}}, .threads = 1}});
  shares.expect_bits_of_one_process();
  EXPECT_LT(shares.executor.workspace_bytes(), (2 << 20) + 5 * 512 * 512 * 4 / rank_count());
}

TEST(Ranks, TransposeAndComputeABox) {
  const Graph graph = graph_with({90, 70}, [](Value x) {
    return std::vector{transpose(x, {1, 0}).named("y")};
  });
  Shares shares(graph, {.boxes = {{"y", {{10, 30}, {5, 80}}}}});
  EXPECT_TRUE(contains(Box{{10, 30}, {5, 80}}, shares.executor.block("y")));
  shares.expect_bits_of_one_process();
}

TEST(Ranks, SweepTheirBlocksOfAWave) {
  using Values = std::vector<Value>;
  for (const Border& border : {Border::wrap(), Border::constant(1), Border::reflect()}) {
    const Graph graph = graph_with({210, 250}, [&](Value x) {
      return iterate(Values{x, x * 0.5}, 23, [&](const Values& s) {
        return Values{averaged(s[0], border) - s[1] * 0.5 + x * 0.1, s[0]};
      });
    });
    for (const int steps : {0, 1, 5}) {
      const PlanOptions tiled{.schedule = {.tile = {8, 32}}, .threads = 1 + steps % 2};
      Shares(graph, {.plan = tiled, .steps_per_exchange = steps}).expect_bits_of_one_process();
    }
  }
}

TEST(Ranks, SendALoopAnOperandThatIsDividedUnlikeItsState) {
  Graph graph;
  const Value x = graph.input<float>("x", {210, 250});
  const Value heat = graph.input<float>("heat", {210, 250});
  graph.output(iterate(x, 9, [&](const Value& u) { return averaged(u, Border::edge()) + heat; }));
  std::vector<Box> first_has_all(rank_count(), {{0, 0}, {0, 0}});
  first_has_all[0] = box_of(heat.shape());
  for (const int steps : {0, 1, 4}) {
    Shares(graph, {.plan = {.schedule = {.tile = {8, 32}}, .threads = 1},
                   .blocks = {{"heat", first_has_all}},
                   .steps_per_exchange = steps})
        .expect_bits_of_one_process();
  }
}

TEST(Ranks, StopALoopTogetherWhenItHasConverged) {
  const Graph graph = graph_with({60, 50}, [](Value x) -> std::vector<Value> {
    const auto [state, steps] = iterate_until(
        x, 5000, [&](const Value& u) { return averaged(u, Border::wrap()) * 0.9 + x * 0.1; },
        [](const Value& before, const Value& after) {
          return reduce(abs(after - before), Reduction::sum, {0, 1}) < 1.0;
        },
        7);
    return {state, cast(steps, DType::f32)};
  });
  for (const int steps : {0, 1, 4}) {
    Shares shares(graph, {.plan = {.schedule = {.tile = {8, 16}}}, .steps_per_exchange = steps});
    shares.expect_bits_of_one_process();
    shares.expect_bits_of_one_process();
    EXPECT_LT(*View<float>(shares.outputs[1]).data(), 200);
  }
}

TEST(Ranks, AllEndWithTheMessageOfAKernelThatThrowsOnOne) {
  const int last = rank_count() - 1;
  const Graph graph = graph_with({64, 64}, [&](Value x) {
    return std::vector{iterate(x, 1000000000, [&](const Value& u) {
      Kernel kernel{"fickle", {{}}, {{DType::f32, u.shape()}}};
      kernel.run = [last, rank = own_rank()](const Call& /*call*/) {
        if (rank == last) throw std::runtime_error("no fuel");
      };
      return mullion::apply(kernel, {averaged(u, Border::edge())})[0];
    })};
  });
  Shares shares(graph);
  const std::string message = "rank " + std::to_string(last) + ": no fuel";
  EXPECT_TRUE(throws(ErrorCode::kernel_fault, {message}, [&] { shares.run(); }));
  EXPECT_TRUE(throws(ErrorCode::kernel_fault, {message}, [&] { shares.run(); }));
}

TEST(Ranks, AllStopIfOneIsAsked) {
  const Graph graph = graph_with({64, 64}, [](Value x) {
    return std::vector{
        iterate(x, 1000000000, [](const Value& u) { return averaged(u, Border::edge()); })};
  });
  std::stop_source stop;
  const int last = rank_count() - 1;
  if (own_rank() == last) stop.request_stop();
  std::vector<Box> first_has_all(rank_count(), {{0, 0}, {0, 0}});
  first_has_all[0] = {{0, 64}, {0, 64}};
  Shares shares(graph, {.blocks = {{graph.outputs()[0].name(), first_has_all}}});
  const std::string who = "rank " + std::to_string(last);
  EXPECT_TRUE(throws(ErrorCode::cancelled, {who}, [&] { shares.run({.stop = stop.get_token()}); }));
}

TEST(Ranks, AllRefuseWhatOneGetsWrong) {
  const bool last = own_rank() == rank_count() - 1;
  const Graph graph = graph_with({40, 40}, [](Value x) { return std::vector{x * 2}; });
  Shares shares(graph);
  if (last) shares.inputs[0] = shares.memory.emplace_back(DType::f32, box_of({3, 3})).view();
  EXPECT_TRUE(throws(ErrorCode::bad_binding, {"\"x\"", "[0, 3) x [0, 3)"}, [&] { shares.run(); }));

  const std::vector<Box> corners(rank_count(), {{0, 40}, {0, 39}});
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"no rank holds [0, 40) x [39, 40)"}, [&] {
    Shares(graph, {.blocks = {{"x", corners}}});
  }));
  if (rank_count() == 1) return;
  const Graph other =
      graph_with({40, 40}, [&](Value x) { return std::vector{x * (last ? 3 : 2)}; });
  EXPECT_TRUE(
      throws(ErrorCode::invalid_argument, {"graph is not that of rank 0"}, [&] { Shares{other}; }));
  const std::vector<Box> wholes(rank_count(), {{0, 40}, {0, 40}});
  DistributedOptions options;
  if (last) options.blocks["x"] = wholes;
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"options are not those of rank 0"},
                     [&] { Shares(graph, options); }));
}

}  // namespace
}  // namespace mullion::test
