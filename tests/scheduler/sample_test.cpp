// Reading at computed coordinates, and windows that are found from them or from a function.
#include <gtest/gtest.h>

#include <cmath>
#include <cstring>

#include "mullion/core/detail/element_bits.h"
#include "mullion/core/detail/walk.h"
#include "tests/support/errors.h"
#include "tests/support/memory.h"
#include "tests/support/random.h"
#include "tests/support/run.h"

namespace mullion::test {
namespace {

using Reals = std::vector<double>;

std::int64_t bordered(std::int64_t at, std::int64_t n, Mode mode) {
  const std::int64_t period = mode == Mode::wrap        ? n
                              : mode == Mode::symmetric ? 2 * n
                                                        : std::max<std::int64_t>(2 * n - 2, 1);
  const std::int64_t phase = (at % period + period) % period;
  if (mode == Mode::edge) return std::clamp<std::int64_t>(at, 0, n - 1);
  if (mode == Mode::constant) return at >= 0 && at < n ? at : -1;
  return phase < n ? phase : period - phase - (mode == Mode::symmetric ? 1 : 0);
}

// The definition, from axis `axis` on, with the coordinates of all axes in `at`.
double sampled(const Reals& x, const Shape& shape, const Reals& at, const SampleOptions& options,
               int axis = 0, std::int64_t offset = 0) {
  if (axis == shape.rank()) return x[offset];
  const double position =
      std::isnan(at[axis]) ? INT32_MIN : std::clamp<double>(at[axis], INT32_MIN, INT32_MAX);
  const double below =
      options.mode == Interpolation::linear ? std::floor(position) : std::nearbyint(position);
  double sum = 0;
  for (const double corner : {below, below + 1}) {
    const double weight =
        options.mode == Interpolation::linear ? 1 - std::abs(corner - position) : corner == below;
    const std::int64_t element =
        bordered(static_cast<std::int64_t>(corner), shape[axis], options.border.modes[0]);
    if (weight == 0) continue;
    sum += weight *
           (element < 0 ? 7
                        : sampled(x, shape, at, options, axis + 1, offset * shape[axis] + element));
  }
  return sum;
}

// The tensor lies against a guard page, or has any strides.
class SampleTrial {
 public:
  explicit SampleTrial(int seed) : random_(seed) {
    options_.axis = random_.pick({0, 0, 1});
    count_ = random_.between(1, 3);
    for (int axis = options_.axis + count_ + random_.pick({0, 0, 1}); axis > 0; --axis)
      shape_.push_back(random_.pick({1, 2, 3, 4, 9}));
    type_ = random_.pick({DType::u8, DType::i8, DType::u16, DType::i32, DType::f16, DType::f32,
                          DType::f32, DType::f64, DType::i64});
    if (type_ != DType::i64 && random_.percent(50)) options_.mode = Interpolation::linear;
    options_.border = {
        {random_.pick({Mode::constant, Mode::edge, Mode::reflect, Mode::symmetric, Mode::wrap})},
        7};
    coordinate_type_ = random_.pick({DType::f32, DType::f32, DType::f64, DType::i32, DType::i64});
    length_ = random_.pick({1, 5, 40, 100});
    for (int k = 0; k < count_ * length_; ++k) coordinates_.push_back(some_coordinate());
    for (std::int64_t k = 0; k < volume(shape_); ++k)
      x_.push_back(random_.between(type_ == DType::i8 ? -99 : 0, 100));
  }

  void check(InstructionSet set, Codegen codegen) {
    Graph graph;
    const Value x = graph.input("x", type_, shape_);
    const Value at = cast(graph.input<double>("at", {count_, length_}), coordinate_type_);
    std::vector<Value> coordinates;
    for (const Value& row : split(at, count_, 0)) coordinates.push_back(reshape(row, {length_}));
    const Value y = graph.output("y", cast(sample(x, coordinates, options_), DType::f64));
    const Layout layout = random_.pick({Layout::dense, Layout::dense, Layout::any});
    const Plan planned =
        plan(graph, {.layouts = {{"x", layout}}, .target = Target{set}, .codegen = codegen});
    CallerMemory memory = random_memory(planned, "x", layout, random_);
    const double* value = x_.data();
    detail::for_each_index(box_of(shape_), [&](const Index& index) {
      const std::uint64_t bits = *detail::element_bits(*value++, type_);
      std::memcpy(detail::address(memory.view(), index), &bits, size_of(type_));
    });
    Reals found(volume(y.shape()));
    Executor(planned).run(
        {memory.bind(false), View<double>(coordinates_.data(), {count_, length_})},
        {View<double>(found.data(), y.shape())});
    const double tolerance = options_.mode == Interpolation::nearest ? 0
                             : !is_float(type_)                      ? 0.501
                             : type_ == DType::f16                   ? 0.04
                                                                     : 1e-4;
    value = found.data();
    detail::for_each_index(box_of(y.shape()), [&](const Index& index) {
      Reals point;
      for (int axis = 0; axis < index.rank(); ++axis) {
        for (int k = 0; axis == options_.axis && k < count_; ++k)
          point.push_back(coordinates_[k * length_ + index[axis]]);
        if (axis != options_.axis) point.push_back(static_cast<double>(index[axis]));
      }
      const double got = *value++;
      if (!testing::Test::HasFailure()) {
        EXPECT_NEAR(got, sampled(x_, shape_, point, options_), tolerance)
            << type_ << shape_ << " at " << testing::PrintToString(point) << ", "
            << options_.border.modes[0] << ", " << set;
      }
    });
  }

 private:
  double some_coordinate() {
    const bool whole = !is_float(coordinate_type_);
    if (random_.percent(90)) return static_cast<double>(random_.between(-50, 80)) / (whole ? 1 : 4);
    if (coordinate_type_ == DType::i32)
      return random_.pick<double>({INT32_MIN, INT32_MAX, 123456789});
    return whole ? random_.pick({-0x1p40, 0x1p40, 0x1p31})
                 : random_.pick<double>({NAN, INFINITY, -INFINITY, 0x1p31, -0x1p70, 0x1p25});
  }

  Random random_;
  SampleOptions options_;
  int count_ = 0;
  int length_ = 0;
  Shape shape_;
  DType type_;
  DType coordinate_type_;
  Reals x_;
  Reals coordinates_;
};

TEST(Sample, MeetsItsDefinitionAtAnyCoordinateAndStaysInsideItsTensor) {
  const InstructionSet best = host_target().instruction_set;
  for (int seed = 0; seed < 400 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    SampleTrial trial(seed);
    trial.check(best, Codegen::on);
    trial.check(best, Codegen::off);
    trial.check(InstructionSet::avx2, Codegen::on);
  }
}

TEST(Sample, ACornerOfWeightZeroAddsNothing) {
  Graph graph;
  const Value x = graph.input<float>("x", {3});
  graph.output("y", sample(x, {graph.input<float>("at", {4})}, {.mode = Interpolation::linear}));
  EXPECT_EQ(run_graph<float>(graph, {{2, INFINITY, 4}, {0, 0.5, 1, 2}}),
            (std::vector<float>{2, INFINITY, INFINITY, 4}));
}

TEST(Sample, FindsTheEndOfAnAxisWhoseLastIndexIsNoFloat) {
  constexpr std::int64_t length = (1 << 24) + 4;
  Graph graph;
  const Value x = iota(graph, {length}, 0, DType::i32);
  graph.output("y", sample(x, {graph.input<float>("at", {2})}, {.border = Border::constant(-1)}));
  EXPECT_EQ((run_graph<int, float>(graph, {{length - 2, length}})),
            (std::vector<int>{length - 2, -1}));
}

TEST(Sample, RefusesWhatItCannotRead) {
  Graph graph;
  const Value x = graph.input<float>("x", {3, 4});
  const Value at = graph.input<float>("at", {5});
  constexpr ErrorCode invalid = ErrorCode::invalid_argument;
  EXPECT_TRUE(throws(invalid, {"3 coordinates", "\"x\""}, [&] { sample(x, {at, at, at}); }));
  EXPECT_TRUE(
      throws(invalid, {"undefined"}, [&] { sample(x, {at}, {.border = Border::undefined()}); }));
  EXPECT_TRUE(throws(invalid, {"broadcast"}, [&] { sample(x, {at, x}); }));
  EXPECT_TRUE(throws(invalid, {"6 or 9"}, [&] { warp(x, {1.0, 0.0, 0.0}, {2, 2}); }));
  EXPECT_TRUE(throws(invalid, {"\"at\"", "[2, 3]"}, [&] { warp(x, at, {2, 2}); }));
  EXPECT_TRUE(throws(invalid, {"\"at\"", "4]"}, [&] { crop_and_resize(x, at, {2, 2}); }));
  EXPECT_TRUE(throws(invalid, {"coordinates", "\"at\""}, [&] {
    warp(at, {1., 0., 0., 0., 1., 0.}, {2, 2});
  }));
  EXPECT_EQ(graph.values().size(), 2);
  EXPECT_TRUE(throws(invalid, {"empty"}, [&] { lookup(graph.input<float>("none", {0}), at); }));
}

TEST(Lookup, FindsEveryByteInATableOfBytes) {
  Graph graph;
  const Value table = graph.input<std::uint8_t>("table", {256});
  graph.output("y", lookup(table, graph.input<std::uint8_t>("x", {3, 259})));
  std::vector<std::uint8_t> entries(256);
  for (int k = 0; k < 256; ++k) entries[k] = mix(1, k);
  const auto found = run_graph<std::uint8_t>(graph, {entries, ramp<std::uint8_t>({3, 259})});
  for (int k = 0; k < 3 * 259; ++k) ASSERT_EQ(found[k], entries[k % 256]) << k;
}

TEST(Warp, TakesTheResultsColumnAndRowToThoseOfTheImage) {
  const std::vector<float> image = {0, 10, 20, 30, 40, 50};
  const Reals transposes = {0, 1, 0.5, 1, 0, 0};
  Graph fixed;
  fixed.output("y", warp(fixed.input<float>("x", {2, 3}), transposes, {3, 2}));
  EXPECT_EQ(run_graph<float>(fixed, {image}), (std::vector<float>{5, 35, 15, 45, 10, 25}));
  Graph given;
  const Value x = given.input<float>("x", {2, 3});
  given.output("y", warp(x, given.input<float>("matrix", {3, 3}), {1, 4}));
  EXPECT_EQ(run_graph<float>(given, {image, {1, 0, 0, 0, 1, 2, 0, 0, 2}}),
            (std::vector<float>{30, 35, 40, 45}));
}

TEST(CropAndResize, StretchesEachBoxWithHalfPixelCentres) {
  Graph graph;
  const Value x = graph.input<float>("x", {2, 4});
  const Value y =
      graph.output("y", crop_and_resize(x, graph.input<float>("boxes", {2, 4}), {1, 2}));
  EXPECT_EQ(y.shape(), (Shape{2, 1, 2}));
  EXPECT_EQ(run_graph<float>(graph, {ramp<float>({2, 4}), {0, 0, 2, 4, 1, 1, 2, 3}}),
            (std::vector<float>{2.5, 4.5, 5, 6}));
}

TEST(CropAndResize, KeepsItsEdgeBorderWhenAnotherOptionIsGiven) {
  Graph graph;
  const Value x = graph.input<float>("x", {1, 1, 2});
  graph.output(crop_and_resize(x, graph.input<float>("box", {4}), {1, 4}, {.axis = 1}));
  EXPECT_EQ(run_graph<float>(graph, {{4, 8}, {0, 0, 1, 2}}), (std::vector<float>{4, 5, 7, 8}));
}

const Shape large_image = {1200, 1500};
const PlanOptions small_caches{
    .threads = 2,
    .target = Target{host_target().instruction_set, 2, {32 << 10, 512 << 10, 2 << 20}}};

// The graph's one input is a blurred image, which `read` samples.
template <class Function>
void expect_fused_with_its_producer(const Function& read) {
  Graph graph;
  const Value x = graph.input<float>("x", large_image);
  const Value blurred = pool(x, Reduction::mean, {3, 3}, Border::edge()).named("blurred");
  graph.output("y", read(graph, x, blurred));
  const Plan planned = plan(graph, small_caches);
  EXPECT_EQ(planned.tensor("blurred").storage, Storage::scratch) << planned;
  EXPECT_LT(planned.workspace_bytes(), 1 << 20);
  std::vector<float> values(volume(large_image));
  for (std::size_t k = 0; k < values.size(); ++k)
    values[k] = static_cast<float>(mix(2, k) % 200) - 100;
  values[1234] = NAN;
  const std::vector<float> fused = run_graph<float>(graph, {values}, small_caches);
  const std::vector<float> stepwise =
      run_graph<float>(graph, {values}, {.schedule = {Strategy::stepwise}});
  EXPECT_TRUE(std::equal(fused.begin(), fused.end(), stepwise.begin(), [](float a, float b) {
    return a == b || (std::isnan(a) && std::isnan(b));
  }));
}

TEST(FoundWindows, LetARotationFuseWithItsProducer) {
  expect_fused_with_its_producer([](Graph&, const Value&, const Value& blurred) {
    return warp(blurred, {0.98, 0.17, -90.0, -0.17, 0.98, 140.0}, large_image);
  });
}

TEST(FoundWindows, LetABoundedFlowFuseWithItsProducer) {
  expect_fused_with_its_producer([](Graph& graph, const Value& x, const Value& blurred) {
    const Value row = iota(graph, {large_image[0], 1}, 0, DType::f32) + clamp(x * 0.1, -4, 4);
    const Value column = iota(graph, {large_image[1]}, 0, DType::f32) - clamp(x, -4, 4);
    return sample(blurred, {row, column},
                  {.mode = Interpolation::linear, .border = Border::constant()});
  });
}

TEST(FoundWindows, ReachTheFirstElementWhereABoundedFlowIsNaN) {
  constexpr std::int64_t length = 100'000;
  Graph graph;
  const Value x = graph.input<float>("x", {length});
  const Value flow = clamp(graph.input<float>("flow", {length}), -4, 4);
  graph.output("y", sample(x + 1, {iota(graph, {length}, 0, DType::f32) + flow}));
  std::vector<float> flows(length, 0);
  flows[70'000] = NAN;
  const std::vector<float> y =
      run_graph<float>(graph, {ramp<float>({length}), flows},
                       {.schedule = {Strategy::fused, {1024}}, .target = small_caches.target});
  EXPECT_EQ(y[70'000], 1);
  EXPECT_EQ(y[70'001], 70'002);
}

TEST(FoundWindows, KeepTheWorkspaceSmallOnAHugeImage) {
  Graph graph;
  const Value x = graph.input<std::uint8_t>("x", {1'000'000, 1'000'000});
  graph.output("y", warp(x + 1, {0.8, 0.6, 500'000.0, -0.6, 0.8, 400'000.0}, {512, 512}));
  EXPECT_LT(plan(graph, small_caches).workspace_bytes(), 1 << 20);
}

TEST(Sample, KeepsItsCoordinatesWhereAnotherReaderWraps) {
  Graph graph;
  const Value x = graph.input<float>("x", {200});
  const Value t = stencil(x, {3}, {1, 2, 1}, Border::wrap());
  graph.output("y", stencil(t, {9}, std::vector<double>(9, 1), Border::wrap()) + lookup(t, x));
  EXPECT_EQ(run_graph<float>(graph, {ramp<float>({200})}, {.schedule = {Strategy::fused, {32}}}),
            run_graph<float>(graph, {ramp<float>({200})}, {.schedule = {Strategy::stepwise}}));
}

// Row y of the result is row y * y / 100 of the operand.
Value squeezed_rows(const Value& x, std::int64_t slack = 1) {
  const auto find = [=](const Box& tile) {
    return Box{{tile[0].lo * tile[0].lo / 100, (tile[0].hi - 1) * (tile[0].hi - 1) / 100 + slack},
               tile[1]};
  };
  return apply<float>("squeeze", reads(x, find), [](View<float> out, View<const float> in) {
    for (const auto y : out.box()[0]) {
      for (const auto column : out.box()[1]) out(y, column) = in(y * y / 100, column);
    }
  });
}

TEST(FunctionWindows, FuseAndNeedOnlyWhatTheyName) {
  Graph graph;
  const Value doubled = (graph.input<float>("x", {100, 70}) * 2).named("doubled");
  graph.output("y", slice(squeezed_rows(doubled), {{20, 90}, {}}));
  for (const bool checked : {false, true}) {
    const PlanOptions options{.schedule = {Strategy::fused, {8, 32}}, .checked = checked};
    EXPECT_EQ(plan(graph, options).tensor("doubled").storage, Storage::scratch);
    EXPECT_EQ(plan(graph, options).tensor("x").required, (Box{{4, 80}, {0, 70}}));
    const std::vector<float> y = run_graph<float>(graph, {ramp<float>({100, 70})}, options);
    for (int k = 0; k < 70 * 70; ++k)
      ASSERT_EQ(y[k], 2 * ((k / 70 + 20) * (k / 70 + 20) / 100 * 70 + k % 70)) << k;
  }
}

// Row y of the result is the sum of rows `first[y]` and `first[y] + 1` of the operand.
Value paired_rows(const Value& x, const std::vector<std::int64_t>& first) {
  const auto find = [=](const Box& tile) {
    const auto [lo, hi] =
        std::minmax_element(first.begin() + tile[0].lo, first.begin() + tile[0].hi);
    return Box{{*lo, *hi + 2}, tile[1]};
  };
  return apply<float>("pairs", reads(x, find), [=](View<float> out, View<const float> in) {
    for (const auto y : out.box()[0]) {
      for (const auto column : out.box()[1])
        out(y, column) = in(first[y], column) + in(first[y] + 1, column);
    }
  });
}

TEST(FunctionWindows, GiveTheSameResultInAnyChainUnderAnySchedule) {
  for (int seed = 0; seed < 150 && !HasFailure(); ++seed) {
    Random random(seed);
    const std::int64_t rows = random.between(2, 60);
    const std::int64_t columns = random.between(1, 50);
    Graph graph;
    Value y = graph.input<float>("x", {rows, columns});
    std::vector<float> expected = ramp<float>({rows, columns});
    for (auto links = random.between(1, 3); links > 0; --links) {
      const std::int64_t reach = random.pick({0, 2, 60});
      const bool flips = random.percent(30);
      std::vector<std::int64_t> first(rows);
      const std::vector<float> before = expected;
      for (std::int64_t row = 0; row < rows; ++row) {
        first[row] = std::clamp<std::int64_t>(
            (flips ? rows - row : row) + random.between(-reach, reach), 0, rows - 2);
        for (std::int64_t k = 0; k < columns; ++k) {
          expected[row * columns + k] =
              before[first[row] * columns + k] + before[(first[row] + 1) * columns + k] + 2;
        }
      }
      y = paired_rows(y + 1, first);
    }
    graph.output("y", y);
    PlanOptions options{.threads = random.pick({1, 2}), .checked = random.percent(20)};
    if (random.percent(80))
      options.schedule = {Strategy::fused, {random.between(1, 20), random.between(1, 60)}};
    EXPECT_EQ(run_graph<float>(graph, {ramp<float>({rows, columns})}, options), expected) << seed;
  }
}

TEST(FunctionWindows, AreTestedInCheckedMode) {
  Graph graph;
  graph.output("y", squeezed_rows(graph.input<float>("x", {100, 70}), 0));
  EXPECT_TRUE(throws(ErrorCode::kernel_fault, {"squeeze", "\"x\""}, [&] {
    run_graph<float>(graph, {ramp<float>({100, 70})},
                     {.schedule = {Strategy::fused, {25, 70}}, .checked = true});
  }));
}

TEST(FunctionWindows, MustHaveTheTensorsRankAndGrowWithTheTile) {
  const auto nothing = [](View<float> /*out*/, View<const float> /*in*/) {};
  Graph graph;
  const Value x = graph.input<float>("x", {100, 70});
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"flat", "2 axes"}, [&] {
    apply<float>("flat", reads(x, [](const Box& tile) { return Box{tile[0]}; }), nothing);
  }));
  const auto first_row = [](const Box& tile) { return Box{{tile[0].lo, tile[0].lo + 1}, tile[1]}; };
  graph.output("y", apply<float>("fickle", reads(x, first_row), nothing));
  EXPECT_TRUE(throws(ErrorCode::kernel_fault, {"fickle", "window function"}, [&] {
    run_graph<float>(graph, {ramp<float>({100, 70})}, {.schedule = {Strategy::fused, {10, 70}}});
  }));
}

TEST(Sample, ReadsTheRightChannelsThroughASliceThatReversesThem) {
  Graph graph;
  const Value x = graph.input<float>("x", {2, 2, 3});
  const Value picked = sample(x * 2.0, {graph.input<float>("at", {19})});
  graph.output(apply_op("slice", {picked + 1.0},
                        {{"starts", Attribute::List{-1}},
                         {"ends", Attribute::List{Attribute()}},
                         {"steps", Attribute::List{-1}}})[0]);
  std::vector<float> at(19);
  std::vector<float> expected;
  for (int i = 0; i < 19; ++i) {
    at[i] = static_cast<float>(i % 2);
    for (const int element : {2, 1, 0, 5, 4, 3})
      expected.push_back(static_cast<float>(2 * (i % 2 * 6 + element) + 1));
  }
  for (const Strategy strategy : all_strategies) {
    EXPECT_EQ(run_graph<float>(graph, {ramp<float>(x.shape()), at}, {.schedule = {strategy}}),
              expected)
        << strategy;
  }
}

}  // namespace
}  // namespace mullion::test
