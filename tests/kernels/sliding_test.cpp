#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "tests/kernels/windowed_call.h"
#include "tests/support/errors.h"

namespace mullion::test {
namespace {

using TapWeights = std::vector<double>;

// A window, with every option spelt out.
struct SlidingWindow {
  Shape size;
  SlidingOptions options;
};

std::ostream& operator<<(std::ostream& out, const SlidingWindow& window) {
  return out << window.size << " on " << testing::PrintToString(window.options.axes) << ", strides "
             << window.options.strides << ", dilations " << window.options.dilations;
}

SlidingWindow plain_window(const Shape& size, const Axes& axes) {
  const Index ones = Index::filled(size.rank(), 1);
  Index anchor = size;
  for (std::int64_t& entry : anchor) entry /= 2;
  return {size, {axes, anchor, ones, ones}};
}

SlidingWindow varied(SlidingWindow window, Random& random) {
  for (int k = 0; k < window.size.rank(); ++k) {
    window.options.anchor[k] = random.below(window.size[k]);
    window.options.strides[k] = random.pick({1, 1, 2, 2, 3, 7});
    window.options.dilations[k] = random.pick({1, 1, 1, 2, 3});
  }
  return window;
}

// Finds the elements under a window, in the row-major order of its taps.
class TapFinder {
 public:
  explicit TapFinder(SlidingWindow window) : window_(std::move(window)) {}

  std::vector<long double> under(const Index& output, const Field& input,
                                 const std::vector<long double>& numbers) {
    const Index first = Index::filled(window_.size.rank(), 0);
    const std::int64_t corner = input.position(tap_index(output, first));
    if (offsets_.empty()) {
      detail::for_each_index(box_of(window_.size), [&](const Index& tap) {
        offsets_.push_back(input.position(tap_index(output, tap)) - corner);
      });
    }
    std::vector<long double> values(offsets_.size());
    for (std::size_t k = 0; k < values.size(); ++k) values[k] = numbers.at(corner + offsets_[k]);
    return values;
  }

 private:
  Index tap_index(Index index, const Index& tap) const {
    const SlidingOptions& options = window_.options;
    for (int k = 0; k < tap.rank(); ++k) {
      std::int64_t& at = index[options.axes[k]];
      at = at * options.strides[k] + (tap[k] - options.anchor[k]) * options.dilations[k];
    }
    return index;
  }

  SlidingWindow window_;
  std::vector<std::int64_t> offsets_;
};

void expect_stencil(DType type, const Shape& shape, const SlidingWindow& window,
                    const TapWeights& weights, Random& random, int nans = 0) {
  SCOPED_TRACE(testing::Message() << testing::PrintToString(weights) << " of " << window);
  TapFinder finder(window);
  const auto op = [&](const Value& x) {
    return stencil(x, window.size, weights, Border::edge(), window.options);
  };
  const auto define = [&](const Index& index, const Field& input, const auto& numbers) {
    const std::vector<long double> values = finder.under(index, input, numbers);
    Bounded sum;
    for (std::size_t k = 0; k < values.size(); ++k) {
      if (weights[k] == 0) continue;
      sum.value += weights[k] * values[k];
      sum.error += std::abs(weights[k] * values[k]);
    }
    sum.error *= (4 + std::sqrt(values.size())) * epsilon_of(type);
    return sum;
  };
  expect_definition({type, shape, op, define, nans}, random);
}

void expect_pool(DType type, const Shape& shape, Reduction kind, const SlidingWindow& window,
                 Random& random) {
  SCOPED_TRACE(testing::Message() << "kind " << static_cast<int>(kind) << " of " << window);
  TapFinder finder(window);
  const auto op = [&](const Value& x) {
    return pool(x, kind, window.size, Border::edge(), window.options);
  };
  const auto define = [&](const Index& index, const Field& input, const auto& numbers) {
    std::vector<long double> values = finder.under(index, input, numbers);
    long double sum = 0;
    std::uint64_t wrapped = 0;
    for (const long double value : values) {
      sum += value;
      if (!is_float(type)) wrapped += value < 0 ? -std::uint64_t(-value) : std::uint64_t(value);
    }
    if (kind == Reduction::sum) {
      return is_float(type) ? Bounded{sum, 4 * values.size() * epsilon_of(type)}
                            : Bounded{number_in(type, wrapped)};
    }
    if (kind == Reduction::median) {
      std::sort(values.begin(), values.end(), [](long double a, long double b) {
        return a < b || (std::isnan(b) && !std::isnan(a));
      });
      return Bounded{values[values.size() / 2]};
    }
    if (kind == Reduction::mean) return Bounded{sum / values.size(), 4 * epsilon_of(type)};
    const auto [least, most] = std::minmax_element(values.begin(), values.end());
    return Bounded{std::isnan(sum) ? sum : *(kind == Reduction::max ? most : least)};
  };
  expect_definition({type, shape, op, define,
                     kind == Reduction::median  ? 300
                     : volume(window.size) > 49 ? 1
                                                : 5},
                    random);
}

TapWeights outer_product(const TapWeights& down, const TapWeights& across) {
  TapWeights weights;
  for (const double a : down) {
    for (const double b : across) weights.push_back(a * b);
  }
  return weights;
}

TapWeights random_weights(std::int64_t count, int zeros, Random& random) {
  TapWeights weights(count);
  for (double& weight : weights) weight = random.percent(zeros) ? 0 : random.between(1, 999) / 317.;
  return weights;
}

DType random_float(Random& random) { return random.pick({DType::f32, DType::f32, DType::f64}); }

// Rows of a few lanes to a few vectors, planar or with interleaved channels.
Shape random_image(Random& random) {
  if (random.percent(30))
    return {random.between(1, 11), random.between(1, 25), random.between(1, 4)};
  return {random.between(1, 13), random.pick<std::int64_t>({1, 3, 7, 16, 17, 33, 47, 64, 83})};
}

TEST(Stencil, ProductsOfLinesMeetTheDefinition) {
  const std::vector<TapWeights> lines = {{1},          {1, 1, 1},
                                         {1, 2, 1},    {0.3, 0.4, 0.3},
                                         {-1, 0, 1},   {0.1, 0, -0.1},
                                         {0.5, -2, 3}, {0.0625, 0.25, 0.375, 0.25, 0.0625},
                                         {1, 2, 0, 4}, {1, 6, 15, 20, 15, 6, 1}};
  Random random(1);
  for (const TapWeights& down : lines) {
    for (const TapWeights& across : lines) {
      const SlidingWindow window = plain_window({std::ssize(down), std::ssize(across)}, {0, 1});
      expect_stencil(random_float(random), random_image(random),
                     random.percent(25) ? varied(window, random) : window,
                     outer_product(down, across), random);
    }
  }
}

TEST(Stencil, EveryWidthHasItsTail) {
  Random random(2);
  const SlidingWindow window = plain_window({3, 3}, {0, 1});
  for (std::int64_t width = 1; width <= 70; ++width) {
    const TapWeights weights = random.pick<TapWeights>(
        {{1, 1, 1, 1, 1, 1, 1, 1, 1}, {0, 1, 0, 1, -4, 1, 0, 1, 0}, {1, 2, 3, 4, 5, 6, 7, 8, 10}});
    expect_stencil(DType::f32, {random.between(1, 6), width}, window, weights, random);
  }
}

TEST(Stencil, StarsMeetTheDefinition) {
  TapWeights star(27);
  star[13] = 0.4;
  star[12] = star[14] = 0.3;
  star[10] = star[16] = 0.2;
  star[4] = star[22] = 0.1;
  Random random(3);
  for (int round = 0; round < 12; ++round) {
    const SlidingWindow window = plain_window({3, 3, 3}, {0, 1, 2});
    const Shape shape = {random.between(1, 3), random.between(1, 7), random.between(1, 70)};
    expect_stencil(random_float(random), shape, round < 8 ? window : varied(window, random), star,
                   random, 5);
  }
}

TEST(Stencil, DenseWeightsMeetTheDefinition) {
  Random random(4);
  for (int round = 0; round < 40; ++round) {
    const Shape size = {random.between(1, 7), random.between(1, 7)};
    const SlidingWindow window = plain_window(size, {0, 1});
    expect_stencil(random_float(random), random_image(random),
                   round % 2 == 0 ? window : varied(window, random),
                   random_weights(volume(size), 0, random), random);
  }
}

TEST(Stencil, ZeroWeightsAreSkippedOnAnyAxesEvenOverNan) {
  Random random(5);
  for (int round = 0; round < 50; ++round) {
    Shape shape = {random.between(1, 4), random.between(1, 5), random.between(1, 4), 1};
    shape[random.below(4)] = random.between(1, 24);
    Axes axes = random.permutation(4);
    axes.resize(random.between(1, 3));
    Shape size;
    while (size.rank() < std::ssize(axes)) size.push_back(random.between(1, 3));
    expect_stencil(random_float(random), shape, varied(plain_window(size, axes), random),
                   random_weights(volume(size), 40, random), random, 30);
  }
}

TEST(Stencil, LongRowsAndManyBlocksMeetTheDefinition) {
  Random random(6);
  const TapWeights line = {1, 3, 4, 9, 4, 3, 1};
  expect_stencil(DType::f32, {41, 1100}, plain_window({5}, {0}), {1, 4, 6, 4, 1}, random);
  expect_stencil(DType::f64, {11, 290}, plain_window({7, 7}, {0, 1}), outer_product(line, line),
                 random);
}

TEST(Stencil, LongFiltersAlongARowMeetTheDefinitionAtAnyStride) {
  Random random(12);
  for (const std::int64_t taps : {4, 17, 33, 127, 256, 257}) {
    for (const Shape& shape : {Shape{1, 300}, Shape{1, 140, 2}}) {
      SlidingWindow window = plain_window({taps}, {1});
      window.options.strides[0] = random.pick({1, 1, 2, 4});
      expect_stencil(DType::f32, shape, window, random_weights(taps, 10, random), random);
    }
  }
}

TEST(Stencil, OnIntegersWrapsWithFewTapsOrMany) {
  Random random(9);
  for (const DType type : {DType::i8, DType::i16, DType::i32, DType::i64, DType::u8, DType::u16,
                           DType::u32, DType::u64}) {
    for (const std::int64_t size : {3, 11}) {
      const auto whole = [&](std::int64_t count) {
        TapWeights weights(count);
        for (double& weight : weights) weight = random.between(has_sign(type) ? -9 : 0, 9);
        return weights;
      };
      const TapWeights weights =
          random.percent(50) ? whole(size * size) : outer_product(whole(size), whole(size));
      const SlidingWindow plain = plain_window({size, size}, {0, 1});
      const SlidingWindow window = random.percent(50) ? plain : varied(plain, random);
      TapFinder finder(window);
      const auto define = [&](const Index& index, const Field& input, const auto& numbers) {
        const std::vector<long double> values = finder.under(index, input, numbers);
        std::uint64_t sum = 0;
        for (std::size_t k = 0; k < values.size(); ++k) {
          const auto bits = values[k] < 0 ? -std::uint64_t(-values[k]) : std::uint64_t(values[k]);
          sum += bits * static_cast<std::int64_t>(weights[k]);
        }
        return Bounded{number_in(type, sum)};
      };
      const auto op = [&](const Value& x) {
        return stencil(x, window.size, weights, Border::edge(), window.options);
      };
      expect_definition({type, {5, 75}, op, define}, random);
    }
  }
}

TEST(Pool, WideWindowsMeetTheDefinitionOnAnyAxes) {
  Random random(10);
  for (int round = 0; round < 60; ++round) {
    const DType type = random.pick(
        {DType::u8, DType::i16, DType::u32, DType::i64, DType::f32, DType::f32, DType::f64});
    const Reduction kind = random.pick({Reduction::sum, Reduction::min, Reduction::max,
                                        is_float(type) ? Reduction::mean : Reduction::sum});
    const Shape shape = random.pick({Shape{9, 2, 140}, Shape{2, 12, 45}, Shape{14, 20, 3}});
    const SlidingWindow window = random.pick(
        {plain_window({7, 9}, {0, 1}), plain_window({random.between(50, 70)}, {random.below(3)}),
         plain_window({4, 13}, {0, 2}), plain_window({5, 2, 6}, {0, 1, 2}),
         plain_window({8, 8}, {1, 2})});
    expect_pool(type, shape, kind, random.percent(50) ? window : varied(window, random), random);
  }
  expect_pool(DType::f32, {3, 5000}, Reduction::sum, plain_window({5, 11}, {0, 1}), random);
}

TEST(Pool, WindowsOfEveryWidthAlongARowMeetTheDefinition) {
  Random random(13);
  for (std::int64_t width = 5; width <= 40; ++width) {
    const SlidingWindow window = plain_window({11, width}, {0, 1});
    expect_pool(DType::i16, {3, 70}, width % 2 == 0 ? Reduction::sum : Reduction::max, window,
                random);
    expect_pool(DType::u8, {3, 70}, width % 2 == 0 ? Reduction::min : Reduction::sum, window,
                random);
  }
}

TEST(Pool, SmallWindowsFarApartMeetTheDefinition) {
  Random random(14);
  for (const Shape& shape : {Shape{13, 100, 3}, Shape{13, 100, 12}, Shape{13, 28}}) {
    for (const std::int64_t stride : {2, 6, 20}) {
      SlidingWindow window = plain_window({3, std::min<std::int64_t>(stride + 1, 16)}, {0, 1});
      window.options.strides = {stride, stride};
      expect_pool(DType::f32, shape, Reduction::max, window, random);
      expect_pool(DType::u8, shape, Reduction::sum, window, random);
    }
  }
}

TEST(Pool, AWindowOfNearly63BitsIsRefusedAsTooLarge) {
  Graph graph;
  const Value x = graph.input<std::uint8_t>("x", {1, 1});
  EXPECT_TRUE(throws(ErrorCode::limit, {"overflow"}, [&] {
    pool(x, Reduction::max, {1, INT64_MAX - 8}, Border::edge());
  }));
}

TEST(Pool, MediansMeetTheDefinitionWithNanLast) {
  Random random(11);
  for (const DType type : {DType::u8, DType::i8, DType::u16, DType::i32, DType::f32, DType::f64}) {
    for (const Shape& size :
         {Shape{1, 1}, Shape{3, 3}, Shape{5, 5}, Shape{7, 1}, Shape{3, 7}, Shape{9, 7}}) {
      const SlidingWindow window = plain_window(size, {0, 1});
      expect_pool(type, random.percent(70) ? Shape{5, 70} : Shape{4, 23, 3}, Reduction::median,
                  random.percent(60) ? window : varied(window, random), random);
    }
  }
  Graph graph;
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"odd", "axis 1"}, [&] {
    pool(graph.input<float>("x", {4, 4}), Reduction::median, {3, 2}, Border::edge());
  }));
}

TEST(Pool, EveryTypeAndKindMeetsTheDefinition) {
  Random random(7);
  for (const DType type : {DType::i8, DType::i16, DType::i32, DType::i64, DType::u8, DType::u16,
                           DType::u32, DType::u64, DType::f32, DType::f64}) {
    for (const Reduction kind : {Reduction::max, Reduction::min, Reduction::mean, Reduction::sum}) {
      if (kind == Reduction::mean && !is_float(type)) continue;
      const SlidingWindow window = plain_window({random.between(1, 4), 3}, {0, 1});
      expect_pool(type, {3, 280 / size_of(type)}, kind, window, random);
      expect_pool(type, random_image(random), kind, varied(window, random), random);
    }
  }
}

TEST(Pool, StridesMeetTheDefinitionOnPlanesAndInterleavedChannels) {
  Random random(8);
  for (int round = 0; round < 60; ++round) {
    const DType type = random.pick({DType::u8, DType::i16, DType::f32, DType::f32, DType::f64});
    const Reduction kind = is_float(type) && random.percent(50) ? Reduction::mean : Reduction::max;
    const std::int64_t stride = random.pick({2, 2, 2, 3, 4});
    SlidingWindow window = plain_window(Shape::filled(2, stride + random.below(2)), {1, 2});
    window.options.strides = {stride, stride};
    const std::int64_t channels = random.pick({1, 1, 3, 4, 20});
    Shape shape = {2, random.between(1, 7), random.between(1, 600 / size_of(type) / channels + 2)};
    if (channels > 1) shape.push_back(channels);
    expect_pool(type, shape, kind, window, random);
  }
}

TEST(Sliding, TheOutputHasOneElementForEachStride) {
  Graph graph;
  const Value x = graph.input<float>("x", {2, 7, 9});
  EXPECT_EQ(pool(x, Reduction::max, {2, 2}, Border::edge(), {.strides = {2, 3}}).shape(),
            (Shape{2, 4, 3}));
  EXPECT_EQ(stencil(graph.input<float>("e", {0, 4}), {3}, {1, 2, 1}, Border::edge()).shape(),
            (Shape{0, 4}));
}

TEST(Sliding, BadFieldsAreRefusedByName) {
  Graph graph;
  const Value x = graph.input<float>("x", {4, 4});
  const Value bytes = graph.input<std::uint8_t>("bytes", {4, 4});
  const Border edge = Border::edge();
  constexpr ErrorCode invalid = ErrorCode::invalid_argument;
  EXPECT_TRUE(throws(invalid, {"2 weights", "3"}, [&] { stencil(x, {3}, {1, 2}, edge); }));
  EXPECT_TRUE(throws(invalid, {"\"weights\"", "u8"}, [&] { stencil(bytes, {1}, {-1}, edge); }));
  EXPECT_TRUE(throws(invalid, {"\"weights\"", "f32"}, [&] { stencil(x, {1}, {1e300}, edge); }));
  EXPECT_TRUE(throws(invalid, {"\"anchor\"", "axis 1"}, [&] {
    stencil(x, {2}, {1, 2}, edge, {.anchor = {2}});
  }));
  EXPECT_TRUE(throws(invalid, {"\"strides\"", "at least 1"},
                     [&] { pool(x, Reduction::max, {2}, edge, {.strides = {0}}); }));
  EXPECT_TRUE(throws(invalid, {"mean", "cast"}, [&] { pool(bytes, Reduction::mean, {2}, edge); }));
}

}  // namespace
}  // namespace mullion::test
