// Copies that vanish, and each case in which one must stay.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>

#include "tests/scheduler/float_run.h"
#include "tests/support/errors.h"

namespace mullion::test {
namespace {

const PlanOptions aliased = dense(Strategy::aliased);

// Adds 1 through raw row pointers, so it needs all that its options ask for.
Value add_one_by_rows(const Value& x, const KernelOptions& options = {}) {
  const std::int64_t alignment = std::max<std::int64_t>(options.alignment, 1);
  return apply<float>(
      "rows", x,
      [alignment](View<float> out, View<const float> in) {
        const Interval columns = out.box()[1];
        for (const std::int64_t y : out.box()[0]) {
          const float* from = &in(y, columns.lo);
          float* to = &out(y, columns.lo);
          EXPECT_EQ(reinterpret_cast<std::uintptr_t>(from) % alignment, 0u);
          EXPECT_EQ(reinterpret_cast<std::uintptr_t>(to) % alignment, 0u);
          for (std::int64_t k = 0; k < columns.extent(); ++k) to[k] = from[k] + 1;
        }
      },
      options);
}

Value sum_of_three(const Value& x, const Border& border = Border::edge()) {
  return stencil(x, {3}, {1, 1, 1}, border);
}

Value corner_at(Graph& graph, std::vector<std::int64_t> starts) {
  return graph.constant("at", View<std::int64_t>(starts.data(), {std::ssize(starts)}));
}

TEST(Alias, AChainOfMovesWritesEachByteOnce) {
  Graph graph;
  const Value x = graph.input<float>("x", {6, 8});
  const Value padded = pad(roll(x, {2, 3}), {{1, 1}, {2, 2}}, {.border = Border::reflect()});
  graph.output("y", transpose(reshape(padded, {8, 3, 4}), {1, 0, 2}));
  const Plan planned = agreeing_plan(graph, aliased);
  EXPECT_EQ(planned.steps().size(), 1u);
  EXPECT_EQ(planned.bytes_copied(), 8 * 12 * 4);
  EXPECT_EQ(planned.workspace_bytes(), 0);
  EXPECT_EQ(plan(graph, dense(Strategy::stepwise)).bytes_copied(), (6 * 8 + 3 * 8 * 12) * 4);
}

TEST(Alias, PiecesOfShortRowsMayDriftApartInTheirSource) {
  Graph graph;
  graph.output("y", frame(roll(graph.input<float>("x", {7, 3, 70}), {5, -6}, {0, 2}), 5, 2, 0));
  const Floats x = some_floats({7, 3, 70});
  const Floats y = outputs_of(plan(graph, aliased))[0];
  for (int k = 0; k < std::ssize(y); ++k) {
    const int row = (k / 1050 * 2 + k % 5 + 2) % 7;
    ASSERT_EQ(y[k], x[row * 210 + k / 350 % 3 * 70 + (k / 5 % 70 + 6) % 70]) << k;
  }
}

TEST(Alias, SlicesSplitsAndFramesThatFeedAKernelAreViews) {
  Graph graph;
  const Value x = graph.input<float>("x", {6, 40});
  const std::vector<Value> halves = split(slice(x, {{1, 5}, {}}), 2, 1);
  graph.output("y", frame(halves[0], 8, 4) * frame(halves[1], 8, 4));
  const Plan planned = agreeing_plan(graph, aliased);
  EXPECT_EQ(planned.bytes_copied(), 0);
  EXPECT_EQ(planned.workspace_bytes(), 0);
}

TEST(Alias, APadThatFeedsKernelsIsTheirBorder) {
  Graph graph;
  const Value padded = pad(graph.input<float>("x", {30, 30}), {{2, 2}}, {.border = Border::wrap()});
  graph.output("a", sum_of_three(padded));
  graph.output("b", padded * 2);
  const Plan planned = agreeing_plan(graph, aliased);
  EXPECT_EQ(planned.bytes_copied(), 0);
  EXPECT_TRUE(planned.buffers().empty());
}

TEST(Alias, ProducersWriteIntoTheSlotsOfTheCallersOutput) {
  Graph graph;
  const Value x = graph.input<float>("x", {4, 5});
  graph.output("y", pad(concat({(x + 1).named("a"), x * 2}, 1), {{1, 0}, {0, 0}}));
  const Plan planned = agreeing_plan(graph, aliased);
  EXPECT_EQ(planned.bytes_copied(), 10 * 4);
  EXPECT_EQ(planned.workspace_bytes(), 0);
  EXPECT_EQ(planned.tensor("a").storage, Storage::alias);
  EXPECT_EQ(planned.tensor("a").base, "y");
}

TEST(Alias, OnlyTheRequiredRegionIsComputedAndStored) {
  Graph graph;
  const Value x = graph.input<float>("x", {100, 100});
  std::atomic<std::int64_t> computed = 0;
  const auto count = [&](View<float> out, View<const float>) { computed += volume(out.box()); };
  apply<float>("dead", x, count);
  graph.output("y", slice(sum_of_three(apply<float>("live", x, count)), {{10, 12}, {20, 23}}));
  const Plan planned = plan(graph, aliased);
  outputs_of(planned);
  EXPECT_EQ(computed, 2 * 5);
  ASSERT_EQ(planned.buffers().size(), 1u);
  EXPECT_EQ(planned.buffers()[0].bytes, 2 * 5 * 4);
}

TEST(Alias, AChainOfStencilsTakesTurnsInTwoBuffers) {
  Graph graph;
  Value x = graph.input<float>("x", {10, 16});
  for (int k = 0; k < 7; ++k) x = pool(x, Reduction::max, {1, 3}, Border::edge());
  graph.output("y", x);
  std::int64_t end = 0;
  for (const BufferPlan& buffer : agreeing_plan(graph, aliased).buffers()) {
    end = std::max(end, buffer.offset + buffer.bytes);
  }
  EXPECT_EQ(end, 2 * 640 + 64);
}

TEST(Alias, BranchesThatRunSideBySideShareNoMemory) {
  Graph graph;
  const Value x = graph.input<float>("x", {5, 16});
  for (int k = 0; k < 6; ++k) graph.output(sum_of_three(sum_of_three(sum_of_three(x + k))));
  const Plan planned = agreeing_plan(graph, aliased);
  EXPECT_EQ(planned.steps().back().wave, 3);
  const std::vector<BufferPlan> buffers = planned.buffers();
  for (const BufferPlan& a : buffers) {
    for (const BufferPlan& b : buffers) {
      if (&a == &b || a.last_wave < b.first_wave || b.last_wave < a.first_wave) continue;
      EXPECT_TRUE(a.offset + a.bytes <= b.offset || b.offset + b.bytes <= a.offset);
    }
  }
}

TEST(Alias, ElementwiseOpsOverwriteADonatedInput) {
  Graph graph;
  graph.output("y", (graph.input<float>("x", {3}, {.donate = true}) + 1) * 2);
  PlanOptions options = aliased;
  options.in_place = {"y"};
  const Plan planned = plan(graph, options);
  EXPECT_EQ(planned.workspace_bytes(), 0);
  EXPECT_EQ(planned.tensor("y").base, "x");
  Floats memory = {1, 2, 3};
  const View<float> view(memory.data(), {3});
  Executor(planned).run({view}, {view});
  EXPECT_EQ(memory, (Floats{4, 6, 8}));
}

TEST(Alias, AnUpdateOfADonatedInputWritesOnlyTheUpdate) {
  Graph graph;
  const Value cache = graph.input<float>("cache", {4, 2}, {.donate = true});
  graph.output("y", dynamic_update_slice(cache, graph.input<float>("row", {1, 2}),
                                         corner_at(graph, {2, 0})));
  for (const Strategy strategy : {Strategy::stepwise, Strategy::automatic}) {
    const Plan planned = plan(graph, dense(strategy));
    EXPECT_EQ(planned.bytes_copied(), 2 * 4);
    Floats memory(8, 0);
    Floats other(8, -1);
    Floats row = {5, 6};
    const View<float> view(memory.data(), {4, 2});
    Executor executor(planned);
    executor.run({view, View<float>(row.data(), {1, 2})}, {View<float>(other.data(), {4, 2})});
    EXPECT_EQ(other, (Floats{0, 0, 0, 0, 5, 6, 0, 0}));
    executor.run({view, View<float>(row.data(), {1, 2})}, {view});
    EXPECT_EQ(memory, other);
  }
}

TEST(Alias, AnOutputCanBeAViewOfAnInput) {
  Graph graph;
  const std::vector<Value> parts = split(graph.input<float>("x", {2, 4}), 2, 1);
  graph.output("left", parts[0]);
  graph.output("right", parts[1]);
  graph.output("padded", pad(parts[1], {{1, 1}}));
  const Plan planned = plan(graph, {.views = {"left", "right"}});
  EXPECT_EQ(planned.outputs(), std::vector<std::string>{"padded"});
  Floats memory(20);
  const View<float> right(planned.view("right", View<float>(memory.data(), {2, 4}, {10, 1})));
  EXPECT_EQ(&right(1, 1), &memory[13]);
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"\"padded\"", "not one strided view"},
                     [&] { plan(graph, {.views = {"padded"}}); }));
}

TEST(AliasGuard, AReaderThatNeedsUnitStrideGetsACopy) {
  Graph graph;
  graph.output("y", add_one_by_rows(transpose(graph.input<float>("x", {5, 7}), {1, 0}).named("t")));
  EXPECT_TRUE(copies(agreeing_plan(graph, aliased), "t", 35 * 4, "unit stride"));

  Graph strided;
  const Value x = strided.input<float>("x", {5, 7});
  strided.output("y", apply<float>("any", transpose(x, {1, 0}),
                                   [](View<float> out, View<const float> in) { copy(out, in); },
                                   {.unit_stride = false}));
  EXPECT_EQ(agreeing_plan(strided, aliased).bytes_copied(), 0);
}

TEST(AliasGuard, AWriterThatNeedsUnitStrideGetsNoStridedSlot) {
  Graph graph;
  graph.output("y", transpose(add_one_by_rows(graph.input<float>("x", {5, 7})), {1, 0}));
  EXPECT_TRUE(copies(agreeing_plan(graph, aliased), "y", 35 * 4, "unit stride"));
}

TEST(AliasGuard, AKernelThatNeedsAlignmentGetsItInAViewAndInASlot) {
  Graph graph;
  const Value part = slice(graph.input<float>("x", {4, 35}), {{1, 34}});
  graph.output("y", pad(add_one_by_rows(part, {.alignment = 64}), {{1, 0}}));
  agreeing_plan(graph, aliased);
  agreeing_plan(graph, dense(Strategy::fused, {1, 5}));
}

TEST(AliasGuard, OneBufferIsNeverTwoOutputs) {
  Graph graph;
  const Value x = graph.input<float>("x", {2, 3});
  const Value a = graph.output("a", x + 1);
  graph.output("b", concat({a, x * 2}, 0));
  graph.output("c", reshape(a, {6}));
  const Plan planned = agreeing_plan(graph, aliased);
  EXPECT_TRUE(copies(planned, "b", 6 * 4, "two outputs"));
  EXPECT_TRUE(copies(planned, "c", 6 * 4, "two outputs"));
}

TEST(AliasGuard, OneTensorLiesInOneSlot) {
  Graph graph;
  const Value a = graph.input<float>("x", {2, 3}) + 1;
  graph.output("y", concat({a, a}, 0));
  graph.output("z", pad(a, {{1, 0}, {0, 0}}));
  EXPECT_EQ(agreeing_plan(graph, aliased).bytes_copied(), (12 + 9 - 6) * 4);
}

void expect_not_in_place(const Graph& graph, const std::string& tensor, std::string_view reason) {
  agreeing_plan(graph, aliased);
  PlanOptions options = aliased;
  options.in_place = {tensor};
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {tensor, reason}, [&] { plan(graph, options); }));
}

TEST(AliasGuard, AMoveIsNotWrittenOverItsSource) {
  Graph graph;
  graph.output("y", roll(graph.input<float>("x", {9}, {.donate = true}), {1}));
  expect_not_in_place(graph, "y", "element by element");
}

TEST(AliasGuard, ATensorWithALaterReaderIsNotOverwritten) {
  Graph graph;
  const Value a = sum_of_three(graph.input<float>("x", {9}));
  graph.output("y", sum_of_three((a * 2).named("doubled")) - a);
  expect_not_in_place(graph, "doubled", "later reader");
}

TEST(AliasGuard, ATensorWhoseViewHasALaterReaderIsNotOverwritten) {
  Graph graph;
  const Value a = sum_of_three(graph.input<float>("x", {9}));
  graph.output("y", sum_of_three((a * 2).named("doubled")) - slice(a, {{3, 4}}));
  expect_not_in_place(graph, "doubled", "later reader");
}

TEST(AliasGuard, AnOutputIsNotOverwritten) {
  Graph graph;
  graph.output("y", graph.output("a", graph.input<float>("x", {9}) + 1) * 2);
  expect_not_in_place(graph, "y", "is an output");
}

TEST(AliasGuard, AnInputThatWasNotDonatedIsNotOverwritten) {
  Graph graph;
  graph.output("y", sum_of_three((graph.input<float>("x", {9}) + 1).named("raised")));
  expect_not_in_place(graph, "raised", "not donated");
  const Plan planned = plan(graph, aliased);
  FloatRun run(planned);
  Executor(planned).run(run.bound_inputs, run.bound_outputs);
  EXPECT_EQ(run.inputs[0], some_floats({9}));
}

TEST(AliasGuard, AnOpThatReadsNeighboursOrAViewOfItsOperandIsNotInPlace) {
  Graph graph;
  const Value a = sum_of_three(graph.input<float>("x", {200}));
  graph.output("y", a - slice(a, {{{}, {}, -1}}));
  expect_not_in_place(graph, "y", "view of its own operand");

  Graph neighbours;
  neighbours.output("y", sum_of_three(neighbours.input<float>("x", {9}, {.donate = true})));
  expect_not_in_place(neighbours, "y", "element by element");
}

TEST(AliasGuard, AnUpdateThatOverlapsItsOperandIsNotInPlace) {
  Graph graph;
  const Value x = graph.input<float>("x", {50, 1}, {.donate = true});
  graph.output("y", dynamic_update_slice(x, slice(x, {{0, 40}, {}}), corner_at(graph, {1, 0})));
  expect_not_in_place(graph, "y", "view of its own operand");
  EXPECT_TRUE(copies(plan(graph, aliased), "y", 50 * 4, "view of its own operand"));
}

TEST(AliasGuard, AnOverrunNeverLandsInTheNextSlot) {
  Graph graph;
  const Value x = graph.input<float>("x", {3, 5});
  const Value overrunning = add_one_by_rows(x, {.step = {8}});
  graph.output("y", concat({overrunning, add_one_by_rows(x * 2, {.step = {8}})}, 1));
  const Floats in = some_floats({3, 5});
  const Floats y = outputs_of(plan(graph, aliased))[0];
  for (int k = 0; k < 15; ++k) {
    EXPECT_EQ(y[k / 5 * 10 + k % 5], in[k] + 1);
    EXPECT_EQ(y[k / 5 * 10 + k % 5 + 5], in[k] * 2 + 1);
  }
}

TEST(AliasGuard, ABorderIsNeverWrittenAroundAViewOfAnotherTensor) {
  Graph graph;
  const Value a = graph.input<float>("x", {3, 12}) + 1;
  graph.output("y", sum_of_three(slice(a, {{4, 8}}), Border::constant(100)) + slice(a, {{5, 9}}));
  const Floats in = some_floats({3, 12});
  for (const Strategy strategy : {Strategy::aliased, Strategy::fused}) {
    const Floats y = outputs_of(plan(graph, dense(strategy)))[0];
    EXPECT_EQ(y[3], (in[6] + 1) + (in[7] + 1) + 100 + (in[8] + 1));
  }
}

TEST(AliasGuard, AReshapeOfMemoryThatMayBePaddedIsACopy) {
  Graph graph;
  const Value x = graph.input<float>("x", {2, 3});
  graph.output("y", reshape(x, {6}).named("flat") + 1);
  EXPECT_EQ(plan(graph, aliased).bytes_copied(), 0);
  const Plan planned = plan(graph, {.schedule = {Strategy::aliased}});
  EXPECT_TRUE(copies(planned, "flat", 6 * 4, "reshape"));
  Floats padded = {1, 2, 3, -9, 4, 5, 6};
  Floats y(6);
  Executor(planned).run({View<float>(padded.data(), {2, 3}, {4, 1})}, {View<float>(y.data(), {6})});
  EXPECT_EQ(y, (Floats{2, 3, 4, 5, 6, 7}));
}

TEST(AliasGuard, ABufferThatIsReshapedKeepsDenseRows) {
  Graph graph;
  const Value a = sum_of_three(graph.input<float>("x", {3, 256}));
  graph.output("y", sum_of_three(reshape(a, {768})));
  EXPECT_EQ(agreeing_plan(graph, aliased).bytes_copied(), 0);
}

// Counts the floats of the workspace and the outputs that each step changes.
class ChangeCounter : public Observer {
 public:
  ChangeCounter(const View<float>& workspace, const std::vector<Floats>& outputs)
      : workspace_(workspace), outputs_(outputs) {}

  void step_begin(int /*step*/) override { before_ = snapshot(); }
  void step_end(int /*step*/) override {
    const Floats after = snapshot();
    changed.push_back(0);
    for (std::size_t k = 0; k < after.size(); ++k) changed.back() += after[k] != before_[k];
  }

  std::vector<std::int64_t> changed;

 private:
  // The workspace's gaps are poisoned under the address sanitizer.
  [[gnu::no_sanitize_address]] Floats snapshot() const {
    Floats all;
    for (const std::int64_t k : workspace_.box()[0]) all.push_back(float{workspace_.data()[k]});
    for (const Floats& output : outputs_) all.insert(all.end(), output.begin(), output.end());
    return all;
  }

  View<float> workspace_;
  const std::vector<Floats>& outputs_;
  Floats before_;
};

TEST(Alias, ARunCopiesAndUsesWhatItsPlanSays) {
  Graph graph;
  const Value x = graph.input<float>("x", {6, 10});
  const Value joined = concat({x + 0.25f, slice(x, {{2, 9}})}, 1);
  graph.output("y",
               pad(roll(joined * 1000, {3}), {{2, 1}, {0, 0}}, {.border = Border::constant(-7)}));
  graph.output("z", reduce(transpose(joined, {1, 0}), Reduction::sum, {0}));
  for (const Strategy strategy : {Strategy::stepwise, Strategy::aliased}) {
    PlanOptions options = dense(strategy);
    options.threads = 1;
    const Plan planned = plan(graph, options);
    const std::int64_t floats = planned.workspace_bytes() / 4;
    Tensor memory(DType::f32, {floats + 64});
    const View<float> workspace = memory.view<float>();
    std::fill_n(workspace.data(), floats + 64, -2.0f);
    FloatRun run(planned);
    ChangeCounter counter(workspace, run.outputs);
    Executor(planned, std::as_writable_bytes(std::span(workspace.data(), floats + 64)))
        .run(run.bound_inputs, run.bound_outputs, {.observer = &counter});

    const std::vector<StepPlan> steps = planned.steps();
    std::int64_t planned_bytes = 0;
    std::int64_t seen_bytes = 0;
    for (const CopyPlan& copy : planned.copies()) {
      if (!steps[copy.step].computes) planned_bytes += copy.bytes;
    }
    for (std::size_t k = 0; k < steps.size(); ++k) {
      if (!steps[k].computes) seen_bytes += 4 * counter.changed[k];
    }
    EXPECT_GT(seen_bytes, 0);
    EXPECT_EQ(seen_bytes, planned_bytes) << planned;
    EXPECT_EQ(std::count(workspace.data() + floats, workspace.data() + floats + 64, -2.0f), 64);
    for (const BufferPlan& buffer : planned.buffers()) {
      const float* first = workspace.data() + buffer.offset / 4;
      EXPECT_EQ(std::count(first, first + buffer.bytes / 4, -2.0f), 0) << buffer.tensor;
    }
  }
}

TEST(AliasGuard, AReshapeThatOnlyTheLayoutKeepsACopySaysSo) {
  Graph written;
  written.output("y", reshape(written.input<float>("x", {30, 120}) + 1, {30, 6, 20}));
  EXPECT_TRUE(copies(plan(written), "y", 14400, "the output is not promised"));
  EXPECT_EQ(plan(written, {.layouts = {{"y", Layout::dense}}}).bytes_copied(), 0);

  Graph read;
  const Value flat = reshape(read.input<float>("x", {30, 40, 3}), {30, 120}).named("flat");
  read.output(reduce(flat, Reduction::sum, {1}));
  EXPECT_TRUE(copies(plan(read), "flat", 14400, "its source is not promised"));
  EXPECT_EQ(plan(read, {.layouts = {{"x", Layout::dense}}}).bytes_copied(), 0);
}

}  // namespace
}  // namespace mullion::test
