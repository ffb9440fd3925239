// A run allocates nothing, and a failure of any kind leaves the executor usable.
#include <gtest/gtest.h>
#include <tbb/global_control.h>

#include <atomic>

#include "tests/scheduler/sample_kernels.h"
#include "tests/support/errors.h"

namespace mullion::test {
namespace {

// An op of each kind, in two branches.
Graph graph_of_every_kind(const Shape& shape) {
  Graph graph;
  const Value x = graph.input<float>("x", shape);
  const Value starts = graph.input<int>("starts", {2});
  const Value padded = pad(x, {{2, 2}, {3, 3}}, {.border = Border::reflect()});
  const Value sums = sum_3x3(padded * 2 + 1, Border::wrap(), {.step = {8}, .cost = 1000});
  const Value blurred = stencil(x, {3}, {1, 2, 1}, Border::edge());
  const Value part = dynamic_slice(transpose(blurred, {1, 0}), starts, {4, 4});
  const Value patched = dynamic_update_slice(sums, part, starts);
  const Value small = resize(patched, {9, 9}, Interpolation::linear);
  const Value turned =
      warp(small, {0.8, 0.6, 0.0, -0.6, 0.8, 4.0}, {9, 9}, {.mode = Interpolation::nearest});
  const Value running = scan(pool(turned, Reduction::max, {9, 9}, Border::edge()), 0);
  graph.output("y", concat({reduce(running, Reduction::sum, {0}), reshape(part, {-1})}, 0));
  return graph;
}

TEST(Allocation, ASecondRunMakesNone) {
  // TBB allocates when it starts a thread, and with more of them may still do so after a run.
  const tbb::global_control two(tbb::global_control::max_allowed_parallelism, 2);
  const Graph graph = graph_of_every_kind({60, 70});
  Tensor x(DType::f32, {60, 70});
  Tensor starts(DType::i32, {2});
  Tensor y(DType::f32, {25});
  for (const Strategy strategy : all_strategies) {
    for (const int threads : {1, runs_on_tbb ? 2 : 1}) {
      const Plan planned = plan(graph, {{strategy, {16, 32}}, threads});
      Tensor padded = planned.allocate("x");
      Executor executor(planned);
      executor.run({x, starts}, {y});
      const std::int64_t before = allocations_made();
      executor.run({x, starts}, {y});
      executor.run({padded, starts}, {y});
      EXPECT_EQ(allocations_made() - before, 0) << name_of(strategy) << " on " << threads;
    }
  }
}

// Makes each allocation of `action` fail in turn, and gives how many there were.
template <class Action>
std::int64_t fail_every_allocation(Action action) {
  action();  // What is made once for the whole process is no leak.
  for (std::int64_t successes = 0;; ++successes) {
    const std::int64_t held = allocations_held();
    bool failed = false;
    try {
      const FailingAllocation failure(successes);
      action();
      if (!failure.happened()) return successes;
    } catch (const std::bad_alloc&) {
      failed = true;
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::out_of_memory) << error.what();
    }
    EXPECT_EQ(allocations_held(), held) << "allocation " << successes << " threw: " << failed;
  }
}

TEST(Faults, AnyFailedAllocationInBuildingAGraphIsThrownAndLeaksNothing) {
  EXPECT_GT(fail_every_allocation([] { graph_of_every_kind({8, 9}); }), 0);
}

TEST(Faults, AnyFailedAllocationInPlanningAndRunningIsThrownAndLeaksNothing) {
  const Graph graph = graph_of_every_kind({8, 9});
  for (const Strategy strategy : {Strategy::stepwise, Strategy::automatic}) {
    const auto plan_and_run = [&] {
      const Plan planned = plan(graph, {{strategy}, 1});
      Tensor y = planned.allocate("y");
      Executor(planned).run({planned.allocate("x"), planned.allocate("starts")}, {y});
    };
    EXPECT_GT(fail_every_allocation(plan_and_run), 0);
  }
}

TEST(Faults, AnExecutorWorksAfterAFailedAllocationInItsRun) {
  const SumChain chain(
      [](const Call& call) { const Tensor staged = Tensor::copy_of(call.inputs[0]); });
  Executor executor(chain.planned(Strategy::fused, 1));
  EXPECT_GT(fail_every_allocation([&] { EXPECT_TRUE(chain.gives_the_sums(executor)); }), 1);
}

TEST(Faults, AWorkspaceBeyondMemorySaysHowMuchItNeeds) {
  Graph graph;
  const Value x = graph.input<float>("x", {2, 2});
  const Value huge = resize(x, {1 << 22, 1 << 22}, Interpolation::nearest);
  graph.output(reduce(huge, Reduction::max, {0, 1}));
  const Plan planned = plan(graph, {{Strategy::stepwise}});
  EXPECT_GE(planned.min_workspace_bytes(), std::int64_t{4} << 44);
  EXPECT_TRUE(throws(ErrorCode::out_of_memory, {"TiB"}, [&] { const Executor executor(planned); }));
}

TEST(AKernelsError, NamesItsOpUnlessItIsOfTheUsersOwnType) {
  struct OwnError : Error {
    using Error::Error;
  };
  const auto run = [](std::function<void(const Call&)> function) {
    Graph graph;
    const Kernel kernel{"k", {Read{}}, {{DType::f64, {4}}}, {}, {}, std::move(function)};
    graph.output("y", apply(kernel, {graph.input<float>("x", {4})})[0]);
    const Plan planned = plan(graph);
    Tensor y = planned.allocate("y");
    Executor(planned).run({planned.allocate("x")}, {y});
  };
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"k \"y\": ", "f64", "f32"},
                     [&] { run([](const Call& call) { call.out<float>(); }); }));
  EXPECT_THROW(run([](const Call&) { throw OwnError(ErrorCode::io, "mine"); }), OwnError);
}

struct KernelsOwnException {};

TEST(Faults, AKernelsExceptionReachesTheCallerAndTheExecutorGoesOn) {
  std::atomic<int> calls_left = 0;
  const SumChain chain([&](const Call&) {
    if (--calls_left < 0) throw KernelsOwnException();
  });
  for (const Strategy strategy : all_strategies) {
    for (const int threads : {1, 4}) {
      Executor executor(chain.planned(strategy, threads));
      for (const int good_calls : {0, 1, 7}) {
        calls_left = good_calls;
        EXPECT_THROW(chain.gives_the_sums(executor), KernelsOwnException);
        calls_left = 1 << 30;
        EXPECT_TRUE(chain.gives_the_sums(executor));
      }
    }
  }
}

TEST(Faults, AnObserversExceptionReachesTheCaller) {
  struct Throwing : Observer {
    void tile_end(int /*step*/, int /*worker*/, std::int64_t /*tile*/) override {
      throw KernelsOwnException();
    }
  } observer;
  const SumChain chain;
  Executor executor(chain.planned(Strategy::fused, 2));
  EXPECT_THROW(chain.gives_the_sums(executor, {.observer = &observer}), KernelsOwnException);
  EXPECT_TRUE(chain.gives_the_sums(executor));
}

TEST(Faults, ACancelledRunStopsBetweenTilesAndTheExecutorGoesOn) {
  std::stop_source source;
  std::atomic<std::int64_t> computed = 0;
  const SumChain chain([&](const Call& call) {
    source.request_stop();
    computed += volume(call.tile);
  });
  for (const Strategy strategy : all_strategies) {
    for (const int threads : {1, 2}) {
      Executor executor(chain.planned(strategy, threads));
      source = {};
      computed = 0;
      const auto run = [&] { chain.gives_the_sums(executor, {.stop = source.get_token()}); };
      EXPECT_TRUE(throws(ErrorCode::cancelled, {}, run));
      EXPECT_TRUE(throws(ErrorCode::cancelled, {}, run));
      EXPECT_LE(computed, threads * 8 * 16);
      EXPECT_TRUE(chain.gives_the_sums(executor));
    }
  }
}

}  // namespace
}  // namespace mullion::test
