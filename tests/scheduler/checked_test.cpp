// Checked mode names each kind of fault, and leaves honest kernels alone.
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <limits>

#include "tests/support/errors.h"
#include "tests/support/run.h"

namespace mullion::test {
namespace {

const Shape checked_shape = {12, 21};
const Read edged_3x3 = {relative({{-1, 1}, {-1, 1}}), Border::edge()};

// A kernel "k" from "x" to "y", whose result at each element is `value(in, y, x)`.
template <class T = float, class Function>
Kernel kernel_by_element(const Read& read, Function value, const KernelOptions& options = {}) {
  const auto loops = [value](View<T> out, View<const T> in) {
    for (const std::int64_t y : out.box()[0]) {
      for (const std::int64_t x : out.box()[1]) out(y, x) = value(in, y, x);
    }
  };
  return {"k", {read}, {{dtype_of<T>, checked_shape}}, {}, options, on_views(loops)};
}

template <class T = float, class Function>
Kernel kernel_by_tile(const Read& read, Function function, const KernelOptions& options = {}) {
  return {"k", {read}, {{dtype_of<T>, checked_shape}}, {}, options, on_views(function)};
}

// In one tile, unless the options say otherwise.
template <class T = float>
std::vector<T> run_checked(const Kernel& kernel, PlanOptions options = {},
                           std::vector<T> values = ramp<T>(checked_shape)) {
  Graph graph;
  graph.output(apply(kernel, {graph.input<T>("x", checked_shape)}, {"y"})[0]);
  options.checked = true;
  return run_graph<T>(graph, {std::move(values)}, options);
}

template <class T = float>
::testing::AssertionResult is_caught(const Kernel& kernel,
                                     std::initializer_list<std::string_view> words) {
  for (const Strategy strategy : all_strategies) {
    auto result = throws(ErrorCode::kernel_fault, words, [&] {
      run_checked<T>(kernel, {.schedule = {strategy, checked_shape}, .threads = 1});
    });
    if (!result) return result << " (" << name_of(strategy) << ")";
  }
  return ::testing::AssertionSuccess();
}

// It passes, with the results of an unchecked run.
void expect_honest(const Kernel& kernel,
                   const std::vector<float>& values = ramp<float>(checked_shape)) {
  Graph graph;
  graph.output(apply(kernel, {graph.input<float>("x", checked_shape)})[0]);
  const std::vector<float> expected = run_graph<float>(graph, {values});
  for (const Strategy strategy : all_strategies) {
    const std::vector<float> found = run_checked(kernel, {.schedule = {strategy, {5, 8}}}, values);
    EXPECT_EQ(std::memcmp(found.data(), expected.data(), found.size() * sizeof(float)), 0);
  }
}

TEST(CheckedMode, NamesTheAxisAndTheReachOfAReadOutsideTheWindow) {
  const Kernel kernel = kernel_by_element(
      edged_3x3, [](auto& in, auto y, auto x) { return in(y - 1, x - 2) + in(y + 1, x + 4); });
  EXPECT_TRUE(is_caught(kernel, {"k \"y\": reads \"x\" (f32[12, 21]) outside its window: on axis 1 "
                                 "it declares i + [-1, 2), but reads i + [-2, 5)"}));
}

TEST(CheckedMode, SeesThroughRawPointers) {
  const Kernel kernel = kernel_by_element(
      edged_3x3, [](auto& in, auto y, auto x) { return (&in(y, x))[2 * in.strides()[0]]; });
  EXPECT_TRUE(is_caught(kernel, {"on axis 0 it declares i + [-1, 2), but reads i + [-1, 3)"}));
}

TEST(CheckedMode, SeesToTheEndOfTheGuardBand) {
  const Kernel kernel =
      kernel_by_element({}, [](auto& in, auto y, auto x) { return in(y - 16, x); });
  EXPECT_TRUE(is_caught(kernel, {"axis 0", "reads i + [-16, 1) or more"}));
}

TEST(CheckedMode, CatchesMinimaAndMaximaOfIntegers) {
  using Byte = std::uint8_t;
  const auto least = [](auto& in, auto y, auto x) { return std::min(in(y, x), in(y, x + 2)); };
  const auto most = [](auto& in, auto y, auto x) { return std::max(in(y, x), in(y, x + 2)); };
  EXPECT_TRUE(is_caught<Byte>(kernel_by_element<Byte>(edged_3x3, least), {"reads i + [-1, 3)"}));
  EXPECT_TRUE(is_caught<Byte>(kernel_by_element<Byte>(edged_3x3, most), {"reads i + [-1, 3)"}));
}

TEST(CheckedMode, CatchesAResultThatUsesItsOverread) {
  const Kernel kernel = kernel_by_element(
      {.overread = {{0, 3}}}, [](auto& in, auto y, auto x) { return in(y, x) + 0 * in(y, x + 1); });
  EXPECT_TRUE(is_caught(kernel, {"declares i + [0, 1), but reads i + [0, 2)"}));
}

TEST(CheckedMode, CatchesAReadThatOnlyInnerElementsMake) {
  const Kernel kernel = kernel_by_element(
      {}, [](auto& in, auto y, auto x) { return in(y, std::max<std::int64_t>(x - 1, 0)); });
  EXPECT_TRUE(is_caught(kernel, {"axis 1", "reads i + [-1, 1)"}));
}

TEST(CheckedMode, NamesTheInputWhoseStaticWindowIsTooShort) {
  Graph graph;
  const Value x = graph.input<float>("x", {6});
  const Value table = graph.input<float>("table", {8});
  graph.output(apply<float>("look", x, reads(table, fixed({{1, 4}})),
                            [](View<float> out, View<const float> in, View<const float> entries) {
                              for (const std::int64_t i : out.box()[0]) out(i) = in(i) + entries(5);
                            }));
  EXPECT_TRUE(
      throws(ErrorCode::kernel_fault, {"\"table\"", "declares [1, 4), but reads [1, 6)"}, [&] {
        run_graph<float>(graph, {ramp<float>({6}), ramp<float>({8})}, {.checked = true});
      }));
}

TEST(CheckedMode, CatchesAWriteOutsideTheTile) {
  const Kernel kernel = kernel_by_tile({}, [](View<float> out, View<const float>) {
    for (const std::int64_t y : out.box()[0]) {
      std::fill_n(&out(y, out.box()[1].lo), (out.box()[1].extent() + 7) / 8 * 8, 0.0F);
    }
  });
  EXPECT_TRUE(is_caught(kernel, {"writes \"y\" (f32[12, 21]) outside its tile: on axis 1 the tile "
                                 "covers [0, 21), but it wrote to [21, 24)"}));
}

TEST(CheckedMode, CatchesAWriteToAnInput) {
  const Kernel kernel = kernel_by_element(
      {}, [](auto& in, auto y, auto x) { return const_cast<float&>(in(y, x)) = -1; });
  EXPECT_TRUE(is_caught(kernel, {"writes to its input \"x\"", "[0, 12) x [0, 21)"}));
}

TEST(CheckedMode, CatchesATailThatIsLeftUnwritten) {
  const Kernel kernel =
      kernel_by_tile<std::int8_t>({}, [](View<std::int8_t> out, View<const std::int8_t>) {
        for (const std::int64_t y : out.box()[0]) {
          std::fill_n(&out(y, out.box()[1].lo), out.box()[1].extent() / 4 * 4, 1);
        }
      });
  EXPECT_TRUE(is_caught<std::int8_t>(
      kernel, {"leaves \"y\" (i8[12, 21]) at [0, 12) x [20, 21) unwritten", "axis 1"}));
}

TEST(CheckedMode, CatchesASumIntoAnOutputThatWasNotCleared) {
  const Kernel kernel = kernel_by_tile({}, [](View<float> out, View<const float> in) {
    for (const std::int64_t y : out.box()[0]) {
      for (const std::int64_t x : out.box()[1]) out(y, x) += in(y, x);
    }
  });
  EXPECT_TRUE(is_caught(kernel, {"reads it before writing it"}));
}

TEST(CheckedMode, CatchesResultsThatDependOnTheTiling) {
  const Kernel counting = kernel_by_element(
      {}, [](auto& in, auto, auto x) { return static_cast<float>((x - in.box()[1].lo) % 2); });
  EXPECT_TRUE(
      is_caught(counting, {"depend on the tiling", "\"y\"", "[0, 21) on axis 1 is cut at 11"}));
  const Kernel clamping = kernel_by_element(
      {}, [](auto& in, auto y, auto x) { return in(std::max(y - 1, in.box()[0].lo), x); });
  EXPECT_TRUE(is_caught(clamping, {"depend on the tiling", "at [7, 8) x [0, 21)", "axis 0"}));
}

TEST(CheckedMode, CatchesAKernelThatRemembersEarlierCalls) {
  std::atomic<int> count = 0;
  const Kernel kernel =
      kernel_by_element({}, [&](auto&, auto, auto) { return static_cast<float>(++count); });
  EXPECT_TRUE(is_caught(kernel, {"called again", "serial"}));
}

Kernel scratch_user(std::size_t written, std::size_t read) {
  const auto loops = [=](View<float> out, const Call& call) {
    std::fill_n(call.scratch.data(), written, std::byte{1});
    const auto value = static_cast<float>(call.scratch[read]);
    copy(out, View(&value, out.shape(), {0, 0}));
  };
  return kernel_by_tile({}, loops, {.scratch_bytes = 100});
}

TEST(CheckedMode, CatchesMisuseOfScratch) {
  EXPECT_TRUE(is_caught(scratch_user(101, 0), {"scratch", "[0, 100)", "wrote to [100, 101)"}));
  EXPECT_TRUE(is_caught(scratch_user(50, 50), {"reads scratch that it has not written"}));
  expect_honest(scratch_user(100, 99));
}

TEST(CheckedMode, CatchesAKernelThatCannotWorkInPlaceAsItClaims) {
  const auto clear_then_add = [](View<float> out, View<const float> in) {
    for (const std::int64_t i : out.box()[0]) {
      out(i) = 1;
      out(i) += in(i);
    }
  };
  Graph graph;
  const Value x = graph.input<float>("x", {9}, {.donate = true});
  graph.output("y", apply<float>("k", x, clear_then_add, {.in_place = true}));
  Tensor memory(DType::f32, {9});
  Executor executor(plan(graph, {.in_place = {"y"}, .checked = true}));
  EXPECT_TRUE(throws(ErrorCode::kernel_fault, {"\"y\"", "in_place"},
                     [&] { executor.run({memory}, {memory}); }));
}

TEST(CheckedMode, CatchesASerialKernelOfFloats) {
  const auto far = [](auto& in, auto y, auto x) { return -in(y, x - 3) * 2; };
  EXPECT_TRUE(
      is_caught(kernel_by_element(edged_3x3, far, {.serial = true}), {"reads i + [-3, 2)"}));
  EXPECT_TRUE(is_caught(kernel_by_tile({}, [] {}, {.serial = true}), {"unwritten"}));
}

TEST(CheckedMode, CallsASerialKernelOnceForEachElement) {
  float count = 0;
  const Kernel kernel =
      kernel_by_element({}, [&](auto&, auto, auto) { return count++; }, {.serial = true});
  EXPECT_EQ(run_checked(kernel, {.schedule = {.tile = {2, 21}}}), ramp<float>(checked_shape));
}

TEST(CheckedMode, PoisonsInvalidResultsAndLetsAKernelSkipThem) {
  const Kernel kernel =
      kernel_by_tile({relative({{-1, 0}})}, [](View<float> out, View<const float> in) {
        for (const std::int64_t y : out.box()[0]) {
          for (const std::int64_t x : intersect(out.box()[1], {1, 21})) out(y, x) = in(y, x - 1);
        }
      });
  const std::vector<float> result = run_checked(kernel);
  for (int k = 0; k < std::ssize(result); ++k) {
    EXPECT_TRUE(k % 21 == 0 ? std::isnan(result[k]) : result[k] == k - 1) << k;
  }
  const auto next = [](auto& in, auto y, auto x) { return in(y, x + 1); };
  const Kernel of_bytes = kernel_by_element<std::uint8_t>({relative({{1, 1}})}, next);
  EXPECT_EQ(run_checked<std::uint8_t>(of_bytes)[20], 0xcd);
}

TEST(CheckedMode, AcceptsNansInfinitiesStepsFixedTilesAndAlignment) {
  std::vector<float> values = ramp<float>(checked_shape);
  values[30] = std::numeric_limits<float>::quiet_NaN();
  values[100] = std::numeric_limits<float>::infinity();
  const auto slope = [](auto& in, auto y, auto x) { return in(y + 1, x + 1) - in(y - 1, x - 1); };
  for (const KernelOptions& options :
       std::vector<KernelOptions>{{},
                                  {.step = {8}},
                                  {.step = {8, 8}, .max_tile = {8, 8}},
                                  {.alignment = 128},
                                  {.serial = true}}) {
    expect_honest(kernel_by_element(edged_3x3, slope, options), values);
  }
}

TEST(CheckedMode, AcceptsAnOverreadThatIsIgnored) {
  expect_honest(kernel_by_element({.overread = {{0, 3}}}, [](auto& in, auto y, auto x) {
    std::array<volatile float, 4> lanes;
    std::copy_n(&in(y, x), lanes.size(), lanes.begin());
    return +lanes[0];
  }));
}

TEST(CheckedMode, CutsTilesOnlyWhereTheKernelAllows) {
  const auto phase = [](auto& in, auto, auto x) {
    return static_cast<float>((x - in.box()[1].lo) % 2);
  };
  expect_honest(kernel_by_element({}, phase, {.step = {2}}));
  expect_honest(kernel_by_element({}, phase, {.unsplit_axes = {1}}));
}

TEST(CheckedMode, HandsEveryCallItsWorkersState) {
  const auto through_state = [](View<float> out, View<const float> in, const Call& call) {
    auto& buffer = *static_cast<std::vector<float>*>(call.state);
    buffer.resize(volume(in.box()));
    copy(View(buffer.data(), in.shape()), in);
    copy(out, View(buffer.data(), in.shape()));
  };
  expect_honest(kernel_by_tile(
      {}, through_state, {.make_state = [] { return std::make_shared<std::vector<float>>(); }}));
}

TEST(CheckedMode, AcceptsAKernelThatWorksInPlace) {
  Graph graph;
  const Value x = graph.input<int>("x", {3}, {.donate = true});
  graph.output("y", elementwise<int>("halve", x, [](int a) { return a / 2; }));
  std::vector<int> values = {8, 16, 32};
  const View<int> view(values.data(), {3});
  Executor(plan(graph, {.in_place = {"y"}, .checked = true})).run({view}, {view});
  EXPECT_EQ(values, (std::vector{4, 8, 16}));
}

}  // namespace
}  // namespace mullion::test
