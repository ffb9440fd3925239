// What `iterate` means. Expected values come from arithmetic, or from loops written out here.
#include <gtest/gtest.h>

#include "mullion/scheduler/parts.h"
#include "tests/support/allocations.h"
#include "tests/support/errors.h"
#include "tests/support/run.h"

namespace mullion::test {
namespace {

using Values = std::vector<Value>;
using Longs = std::vector<std::int64_t>;

Value plus_one(const Value& x) { return x + 1; }
Value smoothed(const Value& x) { return stencil(x, {3}, {0.25, 0.5, 0.25}, Border::undefined()); }

// The only element of each output, for a graph on single i64.
Longs run_on_numbers(const Graph& graph, Longs inputs, Strategy strategy = Strategy::automatic) {
  Longs outputs(graph.outputs().size(), -1);
  const auto views = [](const Values& values, Longs& numbers) {
    std::vector<AnyView> all;
    for (const Value& value : values)
      all.emplace_back(&numbers[all.size()], DType::i64, value.shape());
    return all;
  };
  Executor(plan(graph, {.schedule = {strategy}}))
      .run(views(graph.inputs(), inputs), views(graph.outputs(), outputs));
  return outputs;
}

class Iterate : public ::testing::Test {
 protected:
  Graph graph;
  Value a = graph.input<std::int64_t>("a", {1});
  Value b = graph.input<std::int64_t>("b", {1});

  void output_all(const Values& values) {
    for (const Value& value : values) graph.output(value);
  }
};

TEST_F(Iterate, TakesACountAtRunTime) {
  const Value count = graph.input<std::int64_t>("count", {});
  output_all(iterate({a, b}, count, [](const Values& s) { return Values{s[0] + s[1], s[0]}; }));
  const Longs fibonacci = {0, 1, 1, 2, 3, 5, 8, 13, 21};
  for (const Strategy strategy : all_strategies) {
    for (int n = 0; n < 8; ++n) {
      EXPECT_EQ(run_on_numbers(graph, {1, 0, n}, strategy),
                (Longs{fibonacci[n + 1], fibonacci[n]}));
    }
  }
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"iterate", "count", "-3"}, [&] {
    run_on_numbers(graph, {1, 0, -3});
  }));
}

TEST_F(Iterate, StatesMaySwapStayOrBeSetFromOutside) {
  output_all(iterate({a, b, a, a, a}, 3, [&](const Values& s) {
    return Values{s[1], s[0], s[2], b, b};
  }));
  EXPECT_EQ(run_on_numbers(graph, {1, 2}), (Longs{2, 1, 1, 2, 2}));
}

TEST(LoopStates, OneMayBeTheTransposeOfAnother) {
  Graph graph;
  const Value x = graph.input<int>("x", {2, 2});
  const auto step = [](const Values& s) { return Values{s[0] + 10, transpose(s[0], {1, 0})}; };
  graph.output(iterate({x, x}, 3, step)[1]);
  EXPECT_EQ(run_graph<int>(graph, {{1, 2, 3, 4}}), (std::vector{21, 23, 22, 24}));
}

TEST_F(Iterate, NestsAndCapturesFromEveryLevel) {
  graph.output(iterate(a, 3, [&](const Value& x) {
    return iterate(a, 2, [&](const Value& y) { return y + x + b * 10; });
  }));
  // Each outer step gives a + 2 * (x + 10 * b).
  EXPECT_EQ(run_on_numbers(graph, {1, 1}), Longs{155});
}

TEST_F(Iterate, StopsAtTheFirstTestedStepWhoseConditionHolds) {
  const auto [state, steps] = iterate_until(
      {a, a}, 20,
      [](const Values& s) {
        return Values{s[0] + 1, s[0]};
      },
      [&](const Values& before, const Values& /*after*/) { return before[0] >= b; }, 3);
  output_all({state[0], state[1], steps});
  for (const Strategy strategy : all_strategies) {
    EXPECT_EQ(run_on_numbers(graph, {0, 0}, strategy), (Longs{3, 2, 3}));
    EXPECT_EQ(run_on_numbers(graph, {0, 5}, strategy), (Longs{6, 5, 6}));
    EXPECT_EQ(run_on_numbers(graph, {0, 6}, strategy), (Longs{9, 8, 9}));
    EXPECT_EQ(run_on_numbers(graph, {0, 18}, strategy), (Longs{20, 19, 20}));
  }
}

TEST_F(Iterate, AnEarlyEndLeavesTheStateInTheResultWhateverItsParity) {
  const auto [state, steps] = iterate_until(
      a, 9, plus_one, [&](const Value& /*before*/, const Value& after) { return after >= b; });
  output_all({state, steps});
  for (int n = 1; n < 5; ++n) EXPECT_EQ(run_on_numbers(graph, {0, n}), (Longs{n, n}));
}

TEST(LoopMemory, AResultTakesOverItsDonatedOperand) {
  Graph graph;
  Values state;
  for (const char* name : {"a", "b", "c"})
    state.push_back(graph.input<std::int64_t>(name, {1}, {.donate = true}));
  const auto step = [](const Values& s) { return Values{s[0] + s[1], s[0], s[2] * 3}; };
  for (const Value& result : iterate(state, graph.input<std::int64_t>("n", {}), step))
    graph.output(result);
  const Longs expected[] = {{5, 1, 1}, {6, 5, 3}, {11, 6, 9}, {17, 11, 27}, {28, 17, 81}};
  for (const Strategy strategy : all_strategies) {
    Executor executor(plan(graph, {.schedule = {strategy}}));
    for (std::int64_t n = 0; n < 5; ++n) {
      Longs memory = expected[0];
      const auto view = [&](int k) { return AnyView(&memory[k], DType::i64, {1}); };
      executor.run({view(0), view(1), view(2), AnyView(&n, DType::i64, {})},
                   {view(0), view(1), view(2)});
      EXPECT_EQ(memory, expected[n]);
    }
  }
}

TEST_F(Iterate, RefusesWhatIsNoLoop) {
  const auto refused = [](std::initializer_list<std::string_view> words, auto action) {
    return throws(ErrorCode::invalid_argument, words, action);
  };
  const auto narrowed = [](const Value& x) { return cast(x, DType::i32); };
  const auto doubled = [](const Values& s) { return Values{s[0], s[0]}; };
  const auto same = [](const Value& x, const Value& y) { return x - y; };
  const auto less = [](const Value& x, const Value& y) { return x < y; };
  EXPECT_TRUE(refused({"negative", "-1"}, [&] { iterate(a, -1, plus_one); }));
  EXPECT_TRUE(refused({"integer", "2.5"}, [&] { iterate(a, 2.5, plus_one); }));
  EXPECT_TRUE(refused({"one integer", "f32"}, [&] { iterate(a, cast(b, DType::f32), plus_one); }));
  EXPECT_TRUE(refused({"i64[1]", "i32[1]"}, [&] { iterate(a, 2, narrowed); }));
  EXPECT_TRUE(refused({"returns 2"}, [&] { iterate(Values{a}, 2, doubled); }));
  EXPECT_TRUE(refused({"one bool"}, [&] { iterate_until(a, 2, plus_one, same); }));
  EXPECT_TRUE(refused({"every", "0"}, [&] { iterate_until(a, 2, plus_one, less, 0); }));
  EXPECT_TRUE(refused({"call the function"}, [&] { apply_op("iterate", {a}, {{"count", 1}}); }));

  Graph other;
  const Value foreign = other.input<std::int64_t>("foreign", {1});
  Value leaked;
  EXPECT_TRUE(refused({"\"foreign\"", "another graph"}, [&] {
    iterate(a, 2, [&](const Value& x) { return leaked = x + foreign; });
  }));
  EXPECT_TRUE(refused({"another graph"}, [&] { return a + leaked; }));
}

TEST_F(Iterate, RefusesToNestWithoutEnd) {
  const std::function<Value(const Value&, int)> nest = [&](const Value& x, int depth) {
    return depth == 0 ? x + 1 : iterate(x, 2, [&](const Value& y) { return nest(y, depth - 1); });
  };
  graph.output(nest(a, 8));
  EXPECT_EQ(run_on_numbers(graph, {0, 0}), Longs{256});
  EXPECT_TRUE(throws(ErrorCode::limit, {"8 deep"}, [&] { nest(a, 9); }));
}

TEST_F(Iterate, PlansNoMoreForAnyCount) {
  const auto plan_of = [](std::int64_t count) {
    Graph own;
    const Tensor zeros(DType::f32, {64});
    own.output("y", iterate(own.constant("x", zeros.view()), count, plus_one) + 1);
    const std::int64_t before = allocations_made_here();
    const Plan made = plan(own, {.codegen = Codegen::off});
    return std::pair(made.workspace_bytes(), allocations_made_here() - before);
  };
  plan_of(1000);  // It fills the caches.
  EXPECT_EQ(plan_of(INT64_MAX), plan_of(1000));
}

TEST(LoopValidity, ShrinksWithEachStepOverAnUndefinedBorder) {
  Graph graph;
  const Value x = graph.input<float>("x", {100});
  const Value count = graph.input<std::int32_t>("count", {});
  const Value some = graph.output("some", iterate(x, 7, smoothed));
  const Value many = iterate(x, INT64_MAX, smoothed);
  const Value any = iterate(x, count, smoothed);
  const Plan made = plan(graph);
  EXPECT_EQ(made.valid(some), Region::of({100}, {{7, 93}}));
  EXPECT_TRUE(made.valid(some).is_exact());
  EXPECT_TRUE(made.valid(many).is_empty());
  EXPECT_TRUE(made.valid(any).is_empty());
  EXPECT_NE(made.warnings().at(0).find("border of iterate \"some\""), std::string::npos);
}

TEST(LoopValidity, TakesBoundedTimeWhereItNeverSettles) {
  Graph graph;
  const Value left = graph.input<float>("left", {10}, {.valid = Box{{0, 7}}});
  const Value right = graph.input<float>("right", {10}, {.valid = Box{{2, 10}}});
  const Values swapped = iterate({left, right}, INT64_MAX, [](const Values& s) {
    return Values{s[1], s[0]};
  });
  const Value vast = iterate(graph.input<float>("x", {1LL << 40}), 1LL << 38, smoothed);
  const Plan made = plan(graph);
  EXPECT_EQ(made.valid(swapped[0]), Region::of({10}, {{2, 7}}));
  EXPECT_FALSE(made.valid(swapped[0]).is_exact());
  EXPECT_FALSE(made.valid(vast).is_exact());
}

TEST(LoopValidity, IsNoneIfTheConditionReadsGarbage) {
  Graph graph;
  const Value x = graph.input<float>("x", {10}, {.valid = Box{{0, 7}}});
  const auto sum_is_large = [](std::int64_t elements) {
    return [=](const Value& /*before*/, const Value& after) {
      return reduce(unpad(after, {{0, 10 - elements}}), Reduction::sum, {0}) > 100;
    };
  };
  const Value sound = iterate_until(x, 50, plus_one, sum_is_large(7), 4).state;
  const Value spoilt = iterate_until(x, 50, plus_one, sum_is_large(8), 4).state;
  const Plan made = plan(graph);
  EXPECT_EQ(made.valid(sound), Region::of({10}, {{0, 7}}));
  EXPECT_TRUE(made.valid(spoilt).is_empty());
}

TEST(LoopParts, AShortLoopRequiresOnlyWhatItsStepsReachAndALongOneAll) {
  for (const int count : {7, 7000}) {
    Graph graph;
    const auto step = [](const Value& x) { return shift(x, {1}, Border::edge()) + 1; };
    graph.output("y", iterate(graph.input<float>("x", {100}), count, step) * 2);
    const Plan whole = plan(graph);
    const Box box = {{50, 52}};
    const Box required = whole.required({{"y", box}}).at("x").at(0);
    EXPECT_EQ(volume(required), count == 7 ? 2 : 100);

    std::vector<float> x = ramp<float>({100});
    std::vector<float> y(2);
    PartExecutor(whole).run({AnyView(x.data(), DType::f32, {100}).crop(required)},
                            {AnyView(y.data(), DType::f32, {2}).placed_at({50})});
    const std::vector<float> all = run_graph<float>(graph, {x});
    EXPECT_EQ(y, (std::vector<float>{all[50], all[51]}));
  }
}

TEST_F(Iterate, ReportsProgressAndCanBeCancelled) {
  struct Watcher : Observer {
    void loop_progress(int /*step*/, std::int64_t done, std::int64_t count) override {
      EXPECT_GT(done, last);
      EXPECT_EQ(count, INT64_MAX);
      last = done;
      if (done >= 100) source.request_stop();
    }
    std::int64_t last = 0;
    std::stop_source source;
  };
  graph.output(iterate(a, INT64_MAX, plus_one));
  for (const Strategy strategy : all_strategies) {
    Watcher watcher;
    const Tensor in(DType::i64, {1});
    Tensor out(DType::i64, {1});
    Executor executor(plan(graph, {.schedule = {strategy}}));
    EXPECT_TRUE(throws(ErrorCode::cancelled, {}, [&] {
      executor.run({in, in}, {out}, {&watcher, watcher.source.get_token()});
    }));
    EXPECT_GE(watcher.last, 100);
    EXPECT_LT(watcher.last, 200);
  }
}

}  // namespace
}  // namespace mullion::test
