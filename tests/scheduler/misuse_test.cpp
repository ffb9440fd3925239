// Misuse is an error that names its cause, after which the executor still works.
#include <gtest/gtest.h>

#include <atomic>
#include <sstream>
#include <thread>

#include "tests/scheduler/sample_kernels.h"
#include "tests/support/errors.h"
#include "tests/support/memory.h"

namespace mullion::test {
namespace {

// "sum" and "twice", of "x", in parts of one buffer.
class Misuse : public ::testing::Test {
 protected:
  Misuse() {
    const Value input = graph.input<float>("x", {4, 6});
    graph.output("sum", sum_3x3(input, Border::edge()));
    graph.output("twice", input * 2);
    fill_with_ramp(x);
  }

  View<float> at(std::int64_t offset, const Index& strides = {}) {
    return {buffer.data() + offset, {4, 6}, strides};
  }
  ::testing::AssertionResult refused(std::initializer_list<Binding> inputs,
                                     std::initializer_list<Binding> outputs,
                                     std::initializer_list<std::string_view> words,
                                     const PlanOptions& options = {}) {
    Executor executor(plan(graph, options));
    const std::vector<float> before = buffer;
    auto result = throws(ErrorCode::bad_binding, words, [&] { executor.run(inputs, outputs); });
    EXPECT_EQ(buffer, before) << "a refused run wrote";
    executor.run({x}, {sum, twice});
    EXPECT_EQ(floats_of(sum), edge_sums(ramp<float>({4, 6}), {4, 6}));
    return result;
  }

  Graph graph;
  std::vector<float> buffer = std::vector<float>(200);
  View<float> x = at(0);
  View<float> sum = at(24);
  View<float> twice = at(48);
};

TEST_F(Misuse, AWrongShapeOrTypeSaysWhatWasExpectedAndFound) {
  const AnyView integers(buffer.data(), DType::i32, {4, 6});
  EXPECT_TRUE(refused({View(buffer.data(), {6, 4})}, {sum, twice}, {"\"x\"", "[4, 6]", "[6, 4]"}));
  EXPECT_TRUE(refused({x}, {View(&buffer[24], {24}), twice}, {"\"sum\"", "[4, 6]", "[24]"}));
  EXPECT_TRUE(refused({integers}, {sum, twice}, {"\"x\"", "f32", "i32"}));
}

TEST_F(Misuse, AKeptBindingIsCheckedAgainOnceItIsAssignedToOrMovedInTheList) {
  Executor executor(plan(graph));
  std::vector<Binding> outputs = {sum, twice};
  const auto run = [&] { executor.run({x}, outputs); };
  run();
  std::swap(outputs[0], outputs[1]);
  run();
  EXPECT_EQ(floats_of(twice), edge_sums(ramp<float>({4, 6}), {4, 6}));
  outputs[1] = outputs[0];
  for (int again = 0; again < 2; ++again) {
    EXPECT_TRUE(throws(ErrorCode::bad_binding, {"overlaps"}, run));
  }
  std::thread([&] { outputs[1] = sum.read_only(); }).join();
  EXPECT_TRUE(throws(ErrorCode::bad_binding, {"read-only"}, run));
}

TEST_F(Misuse, AMissingOrSurplusBindingIsRefused) {
  EXPECT_TRUE(refused({}, {sum, twice}, {"input"}));
  EXPECT_TRUE(refused({x}, {sum}, {"output"}));
  EXPECT_TRUE(refused({x, x}, {sum, twice}, {"input"}));
  EXPECT_TRUE(refused({AnyView()}, {sum, twice}, {"\"x\""}));
  EXPECT_TRUE(refused({x}, {sum, Tensor()}, {"\"twice\""}));
}

TEST_F(Misuse, AReadOnlyOutputIsRefused) {
  EXPECT_TRUE(refused({x}, {sum, twice.read_only()}, {"\"twice\""}));
}

TEST_F(Misuse, OutputsThatOverlapAnythingAreRefused) {
  EXPECT_TRUE(refused({x}, {sum, sum}, {"\"sum\"", "\"twice\""}));
  EXPECT_TRUE(refused({x}, {sum, at(47)}, {"\"sum\"", "\"twice\""}));
  EXPECT_TRUE(refused({x}, {sum, x}, {"\"x\"", "\"twice\""}));
  EXPECT_TRUE(refused({x}, {at(41, {-6, 1}), twice}, {"\"x\"", "\"sum\""}));
}

TEST_F(Misuse, AnOutputThatOverlapsItselfIsRefused) {
  EXPECT_TRUE(refused({x}, {at(24, {0, 1}), twice}, {"\"sum\""}));
  EXPECT_TRUE(refused({x}, {at(24, {5, 1}), twice}, {"\"sum\""}));
}

TEST_F(Misuse, OutputsSideBySideInOneImageDoNotOverlap) {
  Executor(plan(graph)).run({x}, {at(24, {12, 1}), at(30, {12, 1})});
  EXPECT_EQ(floats_of(at(24, {12, 1})), edge_sums(ramp<float>({4, 6}), {4, 6}));
  EXPECT_EQ(at(30, {12, 1})(3, 5), 2 * 23);
}

TEST_F(Misuse, AnInputMayRepeatItsElements) {
  Executor(plan(graph, {.layout = Layout::any})).run({at(7, {0, 0})}, {sum, twice});
  EXPECT_EQ(floats_of(sum), std::vector<float>(24, 9 * 7));
}

TEST_F(Misuse, PaddingThatHoldsAnOutputIsLeftToThatOutput) {
  Tensor padded(DType::f32, {4, 6}, {.padding = {{4, 1}, {1, 1}}});
  fill_with_ramp(padded.view());
  const AnyView above = padded.padded_view().crop({{-4, 0}, {0, 6}});
  Executor(plan(graph)).run({padded}, {sum, above});
  EXPECT_EQ(floats_of(sum), edge_sums(ramp<float>({4, 6}), {4, 6}));
  EXPECT_EQ(View<float>(above)(-1, 5), 2 * 23);
}

TEST_F(Misuse, ElementsThatAreNotAlignedToTheirSizeAreRefused) {
  const AnyView odd(reinterpret_cast<char*>(&buffer[100]) + 1, DType::f32, {4, 6});
  EXPECT_TRUE(refused({odd}, {sum, twice}, {"\"x\"", "aligned"}));
  Executor executor(plan(graph));
  executor.run({x}, {sum, twice});
  EXPECT_TRUE(throws(ErrorCode::bad_binding, {"\"sum\"", "aligned"}, [&] {
    executor.run({x}, {odd, twice});
  }));
}

TEST_F(Misuse, ABrokenLayoutPromiseNamesTheOptionToSet) {
  EXPECT_TRUE(refused({at(0, {1, 4})}, {sum, twice}, {"\"x\"", "Layout::any"}));
  EXPECT_TRUE(
      refused({x}, {sum, at(48, {8, 1})}, {"\"twice\"", "Layout::"}, {.layout = Layout::dense}));
}

TEST_F(Misuse, AWorkspaceThatIsTooSmallOrMisalignedIsRefused) {
  const Plan planned = SumChain().planned(Strategy::stepwise, 2);
  const std::int64_t least = planned.min_workspace_bytes();
  const GuardedBytes memory(least + 64, GuardedBytes::Against::start);
  EXPECT_TRUE(throws(ErrorCode::bad_binding, {"workspace", std::to_string(least)},
                     [&] { Executor(planned, memory.bytes().first(least - 1)); }));
  EXPECT_TRUE(throws(ErrorCode::bad_binding, {"workspace", "64"},
                     [&] { Executor(planned, memory.bytes().subspan(8)); }));
}

TEST_F(Misuse, ATensorInsideTheWorkspaceIsRefused) {
  const SumChain chain;
  const Plan planned = chain.planned(Strategy::stepwise, 1);
  const GuardedBytes memory(planned.workspace_bytes(), GuardedBytes::Against::start);
  Executor executor(planned, memory.bytes());
  const AnyView inside(memory.bytes().data(), DType::f32, chain.shape);
  Tensor other(DType::f32, chain.shape);
  const auto code = ErrorCode::bad_binding;
  EXPECT_TRUE(throws(code, {"\"x\"", "workspace"}, [&] { executor.run({inside}, {other}); }));
  EXPECT_TRUE(throws(code, {"\"y\"", "workspace"}, [&] { executor.run({other}, {inside}); }));
}

TEST_F(Misuse, ADonatedInputIsWritableAndEitherItsOutputOrApartFromIt) {
  Graph donating;
  donating.output("y", donating.input<float>("x", {4, 6}, {.donate = true}) + 1);
  Executor executor(plan(donating));
  const auto code = ErrorCode::bad_binding;
  EXPECT_TRUE(throws(code, {"\"x\""}, [&] { executor.run({x.read_only()}, {sum}); }));
  EXPECT_TRUE(throws(code, {"\"x\"", "\"y\""}, [&] { executor.run({x}, {at(6)}); }));
  EXPECT_TRUE(throws(code, {"\"x\"", "\"y\""}, [&] { executor.run({x}, {at(0, {7, 1})}); }));
  executor.run({x}, {x});
  EXPECT_EQ(x(3, 5), 24);
}

TEST_F(Misuse, ADonatedInputThatIsAlsoAnotherInputIsRefused) {
  Graph donating;
  const Value a = donating.input<float>("a", {4, 6}, {.donate = true});
  donating.output("y", a + roll(donating.input<float>("b", {4, 6}), {1, 1}));
  EXPECT_TRUE(throws(ErrorCode::bad_binding, {"\"b\"", "\"y\""}, [&] {
    Executor(plan(donating)).run({x, x}, {x});
  }));
}

TEST_F(Misuse, AValueOrNameFromElsewhereIsRefused) {
  Graph other;
  const Value foreign = other.input<float>("x", {4, 6});
  const auto code = ErrorCode::invalid_argument;
  EXPECT_TRUE(throws(code, {"graph"}, [&] { graph.value("x") + foreign; }));
  EXPECT_TRUE(throws(code, {"graph"}, [&] { graph.output(foreign); }));
  EXPECT_TRUE(throws(code, {"graph"}, [&] { plan(graph).allocate(foreign); }));
  EXPECT_TRUE(throws(code, {}, [&] { plan(graph).valid(Value()); }));
  EXPECT_TRUE(throws(code, {"\"summ\""}, [&] { plan(graph).valid("summ"); }));
  const Plan earlier = plan(graph);
  const Value later = graph.value("x") + 1;
  EXPECT_TRUE(throws(code, {}, [&] { earlier.valid(later); }));
}

TEST_F(Misuse, OptionsThatMakeNoSenseAreRefused) {
  const std::vector<PlanOptions> senseless = {{.threads = -1},
                                              {.schedule = {.tile = {4, -1}}},
                                              {.schedule = {.groups = {{"nobody"}}}},
                                              {.caches = {.l1 = -1}},
                                              {.layouts = {{"nobody", Layout::any}}},
                                              {.in_place = {"nobody"}},
                                              {.in_place = {"twice"}},
                                              {.views = {"sum"}}};
  for (const PlanOptions& options : senseless) {
    EXPECT_TRUE(throws(ErrorCode::invalid_argument, {}, [&] { plan(graph, options); }))
        << "entry " << &options - senseless.data();
  }
}

TEST_F(Misuse, ASecondRunOnABusyExecutorIsRefusedAndTheFirstGoesOn) {
  std::function<void()> intrude;
  const SumChain chain([&](const Call&) {
    if (intrude) std::thread(std::exchange(intrude, {})).join();
  });
  Executor executor(chain.planned(Strategy::automatic, 1));
  bool refused = false;
  intrude = [&] {
    try {
      chain.gives_the_sums(executor);
    } catch (const Error&) {
      refused = true;
    }
  };
  EXPECT_TRUE(chain.gives_the_sums(executor));
  EXPECT_TRUE(refused);
}

TEST_F(Misuse, AMovedFromExecutorThrows) {
  std::vector<Executor> executors;
  executors.emplace_back(plan(graph));
  Executor successor = std::move(executors[0]);
  EXPECT_THROW(executors[0].run({x}, {sum, twice}), Error);
  successor.run({x}, {sum, twice});
  EXPECT_EQ(twice(3, 5), 2 * 23);
}

TEST_F(Misuse, APlanOutlivesItsGraphAndAnExecutorItsPlan) {
  std::optional<Plan> planned;
  {
    Graph brief;
    const std::vector<float> ones(24, 1);
    const Value bias = brief.constant("ones", View(ones.data(), {4, 6}));
    brief.output("y", sum_3x3(brief.input<float>("x", {4, 6}) * 0 + bias, Border::edge()));
    planned = plan(brief);
  }
  EXPECT_TRUE(planned->valid("y").is_all());
  std::ostringstream text;
  text << *planned;
  EXPECT_NE(text.str().find("sum_3x3"), std::string::npos);
  Executor executor(*planned);
  planned.reset();
  executor.run({x}, {sum});
  EXPECT_EQ(floats_of(sum), std::vector<float>(24, 9));
}

}  // namespace
}  // namespace mullion::test
