// The ops that are newer than release 1.0, as programs use them. If a change breaks this file, it
// breaks them: add to it, and change nothing that is here. Structs are filled in by name and in
// order, since both are part of the interface.
#include <gtest/gtest.h>

#include "mullion/mullion.h"

namespace {

namespace ml = mullion;

static_assert(static_cast<int>(ml::Reduction::median) == 4);
static_assert(static_cast<int>(ml::Interpolation::cubic) == 2 &&
              static_cast<int>(ml::Interpolation::lanczos) == 3 &&
              static_cast<int>(ml::Interpolation::box) == 4);

class NewerOpsApi : public ::testing::Test {
 protected:
  static void expect_shapes(const std::vector<std::pair<ml::Value, ml::Shape>>& results) {
    for (const auto& [value, shape] : results) EXPECT_EQ(value.shape(), shape) << value.name();
  }
  static void expect_type(ml::DType dtype, const std::vector<ml::Value>& results) {
    for (const ml::Value& value : results) EXPECT_EQ(value.type().dtype, dtype) << value.name();
  }

  ml::Graph graph;
  ml::Value x = graph.input<float>("x", {4, 6});
  ml::Value n = graph.input<int>("n", {6});
};

TEST_F(NewerOpsApi, ComparisonsLogicAndFunctions) {
  expect_type(ml::DType::boolean,
              {ml::eq(x, x), ml::ne(x, 0), (x < 1), (x <= x), (1 > x), (x >= 0.5), ~(n > 0)});
  expect_type(ml::DType::i32, {(n & 1), (n | n), (1 ^ n), ~n, (n << 1), (n >> n), (n % 3),
                               ml::floor_div(7, n), ml::iota(graph, {2, 3}, -1, ml::DType::i32)});
  expect_type(ml::DType::f32,
              {ml::select(n > 0, x, 0), ml::clamp(x, 0, x), ml::floor(x), ml::ceil(x), ml::round(x),
               ml::exp(x), ml::log(x), ml::tanh(x), ml::sigmoid(x), ml::erf(x), ml::sin(x),
               ml::cos(x), ml::pow(x, 2), ml::pow(2, x), ml::atan2(x, 1)});
}

TEST_F(NewerOpsApi, CompoundAssignments) {
  expect_type(ml::DType::f32, {x += x, x -= 1, x *= 0.5, x /= x});
  expect_type(ml::DType::i32, {n &= n, n |= 1, n ^= 2, n <<= 3, n >>= n, n %= 5});
  EXPECT_EQ(graph.values().size(), 12);
}

TEST_F(NewerOpsApi, MovesAndSizes) {
  const auto cubic = ml::Interpolation::cubic;
  const ml::ResizeOptions resizing{
      .scales = {}, .antialias = true, .cubic_a = -0.6, .exclude_outside = false};
  expect_shapes({{ml::stack_along({x, x}, 1), {4, 2, 6}},
                 {ml::shift(x, {1}, ml::Border::edge()), {4, 6}},
                 {ml::shift(x, {1}, ml::Border::edge(), {0}), {4, 6}},
                 {ml::crop_or_pad(x, {2, 8}), {2, 8}},
                 {ml::crop_or_pad(x, {8}, ml::Border::edge(), {0}), {8, 6}},
                 {ml::resize(x, {3}, cubic, resizing), {4, 3}},
                 {ml::rescale(x, {0.5}, cubic), {4, 3}},
                 {ml::rescale(x, {0.5, 2.0}, cubic, resizing), {2, 12}},
                 {ml::resize_inside(x, {12, 12}, cubic), {8, 12}},
                 {ml::resize_inside(x, {3, 3}, cubic, resizing), {2, 3}},
                 {ml::resize_to_cover(x, {12, 12}, cubic), {12, 18}},
                 {ml::resize_to_cover(x, {2, 2}, cubic, resizing), {2, 3}}});
}

TEST_F(NewerOpsApi, ReductionsScansAndScatters) {
  const ml::PositionOptions keeping{.keep_dims = true};
  expect_shapes({{ml::argmax(x, 0), {6}},
                 {ml::argmax(x, 0, keeping), {1, 6}},
                 {ml::argmin(x, 1), {4}},
                 {ml::argmin(x, 1, keeping), {4, 1}},
                 {ml::scan(x, 0), {4, 6}},
                 {ml::scan(x, 0, ml::ScanOptions{.decay = 0.5, .reverse = true}), {4, 6}},
                 {ml::scatter_add(x, {n, n}, {2, 3}), {2, 3}},
                 {ml::histogram(n, 5), {5}},
                 {ml::histogram(x, 7, 0, 1.5), {7}}});
}

TEST_F(NewerOpsApi, ConvolutionsAndProducts) {
  const ml::Value image = graph.input<float>("image", {1, 2, 8});
  const ml::Value weights = graph.input<float>("weights", {2, 2, 3});
  const ml::Value bias = graph.input<float>("bias", {2});
  const ml::ConvOptions down{.pads = {{1, 1}},
                             .strides = {2},
                             .dilations = {1},
                             .groups = 1,
                             .border = ml::Border::edge()};
  const ml::ConvTransposeOptions up{
      .pads = {{1, 1}}, .strides = {2}, .dilations = {1}, .groups = 1, .output_padding = {1}};
  expect_shapes({{ml::conv(image, weights), {1, 2, 6}},
                 {ml::conv(image, weights, {.strides = {2}}), {1, 2, 3}},
                 {ml::conv(image, weights, bias), {1, 2, 6}},
                 {ml::conv(image, weights, bias, down), {1, 2, 4}},
                 {ml::conv_transpose(image, weights), {1, 2, 10}},
                 {ml::conv_transpose(image, weights, {.strides = {2}}), {1, 2, 17}},
                 {ml::conv_transpose(image, weights, bias), {1, 2, 10}},
                 {ml::conv_transpose(image, weights, bias, up), {1, 2, 16}},
                 {ml::matmul(x, ml::transpose(x, {1, 0})), {4, 4}}});
}

TEST_F(NewerOpsApi, ReadingAtCoordinates) {
  const auto mode = ml::Interpolation::nearest;
  const ml::SampleOptions sampling{.axis = 1, .mode = mode, .border = ml::Border::wrap()};
  const ml::WarpOptions warping{.axis = 0, .mode = mode, .border = ml::Border::wrap()};
  const ml::CropAndResizeOptions cropping{.axis = 0, .mode = mode, .border = ml::Border::wrap()};
  const ml::Value matrix = graph.input<float>("matrix", {3, 3});
  const ml::Value boxes = graph.input<float>("boxes", {5, 4});
  expect_shapes({{ml::sample(x, {n, n}), {6}},
                 {ml::sample(x, {x}, sampling), {4, 4, 6}},
                 {ml::lookup(x, n), {6, 6}},
                 {ml::warp(x, {1.0, 0.0, 0.5, 0.0, 1.0, 0.5}, {2, 3}), {2, 3}},
                 {ml::warp(x, std::vector<double>(9, 1), {2, 3}, warping), {2, 3}},
                 {ml::warp(x, matrix, {2, 3}), {2, 3}},
                 {ml::warp(x, matrix, {2, 3}, warping), {2, 3}},
                 {ml::crop_and_resize(x, boxes, {2, 3}), {5, 2, 3}},
                 {ml::crop_and_resize(x, boxes, {2, 3}, cropping), {5, 2, 3}}});
}

TEST_F(NewerOpsApi, Loops) {
  using Values = std::vector<ml::Value>;
  const ml::Value count = graph.input<int>("count", {});
  const auto less_one = [](const ml::Value& before) { return before - 1; };
  const auto is_zero = [](const ml::Value&, const ml::Value& after) { return ml::eq(after, 0); };
  const auto both = [](const Values& before) { return Values{before[0] * 2, before[1] - 1}; };
  const auto ended = [](const Values&, const Values& after) { return after[1] < 0; };
  const auto [state, steps] = ml::iterate_until(count, 9, less_one, is_zero);
  const auto several = ml::iterate_until({x, count}, count, both, ended, 2);
  expect_type(ml::DType::f32, {ml::iterate(x, 3, less_one), ml::iterate(x, count, less_one),
                               ml::iterate({x, n}, 3, both).at(0), several.state.at(0)});
  expect_type(ml::DType::i32, {state, ml::iterate_until(count, 9, less_one, is_zero, 2).state,
                               ml::iterate_until({x, count}, 9, both, ended).state.at(1)});
  expect_type(ml::DType::i64, {steps, several.steps});
}

}  // namespace
