// What each movement op moves, and what it refuses.
#include <gtest/gtest.h>

#include <limits>

#include "mullion/kernels/ops.h"
#include "mullion/kernels/registry.h"
#include "mullion/windows/detail/graph_data.h"
#include "tests/kernels/refusals.h"
#include "tests/support/map_elements.h"

namespace mullion::test {
namespace {

using Moved = std::vector<std::int64_t>;
using List = Attribute::List;

constexpr std::int64_t highest = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t lowest = std::numeric_limits<std::int64_t>::min();

// An op's output when its first input holds 1, 2, 3, ... and its second 101, 102, 103, ...
Moved moved_by(const Value& y) {
  const detail::GraphLists& graph = detail::GraphAccess::lists(y);
  const detail::Node& node = *graph.nodes[detail::GraphAccess::info(y).producer];
  const auto& maps = std::get<detail::Move>(node.body).maps;
  return mapped_values(maps.at(detail::GraphAccess::id(y) - node.outputs[0]),
                       [&](const detail::Product& product, const Index& index) {
                         const Shape& shape = graph.tensors[node.inputs[product.source]].shape;
                         return 100 * product.source + 1 + row_major_position(index, shape);
                       });
}

class Movement : public ::testing::Test {
 public:
  Graph graph;
  Value row = graph.input<std::int32_t>("row", {3});
  Value six = graph.input<std::int32_t>("six", {6});
  Value grid = graph.input<std::int32_t>("grid", {2, 3});
  Value none = graph.input<std::int32_t>("none", {0});
  Value at = graph.input<std::int64_t>("at", {2});
};

TEST_F(Movement, PadHasFiveModes) {
  const auto by_two = [&](const Border& b) { return moved_by(pad(row, {{2, 2}}, {.border = b})); };
  EXPECT_EQ(by_two(Border::constant(9)), (Moved{9, 9, 1, 2, 3, 9, 9}));
  EXPECT_EQ(by_two(Border::edge()), (Moved{1, 1, 1, 2, 3, 3, 3}));
  EXPECT_EQ(by_two(Border::reflect()), (Moved{3, 2, 1, 2, 3, 2, 1}));
  EXPECT_EQ(by_two(Border::symmetric()), (Moved{2, 1, 1, 2, 3, 3, 2}));
  EXPECT_EQ(by_two(Border::wrap()), (Moved{2, 3, 1, 2, 3, 1, 2}));
}

TEST_F(Movement, PadTakesAModeForEachOfItsAxes) {
  const Value y = pad(grid, {{0, 1}, {1, 0}}, {{-1, 0}, {{Mode::wrap, Mode::constant}}});
  EXPECT_EQ(moved_by(y), (Moved{0, 0, 0, 0, 1, 2, 3, 1, 4, 5, 6, 4}));
}

TEST_F(Movement, PadSpreadsThenCropsThenPads) {
  EXPECT_EQ(moved_by(pad(row, {{-1, 1}}, {.interior = {1}})), (Moved{0, 2, 0, 3, 0}));
  EXPECT_EQ(moved_by(pad(row, {{-1, 3}}, {.border = Border::wrap()})), (Moved{2, 3, 2, 3, 2}));
  EXPECT_EQ(moved_by(pad(none, {{1, 1}}, {.interior = {4}})), (Moved{0, 0}));
}

TEST_F(Movement, AQuantisedTensorIsPaddedWithItsZeroPoint) {
  const Value q = graph.input("q", Type(DType::u8, {0.5, 128}), {1});
  EXPECT_EQ(moved_by(pad(q, {{1, 0}})), (Moved{128, 1}));
  EXPECT_EQ(moved_by(align(q, {.bytes = 2})), (Moved{1, 128}));
  EXPECT_EQ(pad(q, {{1, 0}}).type(), q.type());
}

TEST_F(Movement, PadRefusesWhatItCannotDo) {
  EXPECT_REFUSED(pad(row, {{-2, -2}}), "pad: ", "[-2, -2]", "3 elements", "axis 0", "\"row\"");
  EXPECT_REFUSED(pad(row, {{lowest, lowest}}), "crop more");
  EXPECT_REFUSED(pad(none, {{1, 0}}, {.border = Border::edge()}), "\"none\"", "empty", "edge");
  EXPECT_REFUSED(pad(row, {{-3, 1}}, {.border = Border::wrap()}), "cropped to be empty");
  EXPECT_REFUSED(pad(row, {{1, 1}}, {.border = Border::undefined()}), "undefined");
  EXPECT_REFUSED(pad(row, {{0, 0}}, {{}, Border::edge(), {1}}), "interior", "constant");
  EXPECT_REFUSED(pad(row, {{0, 0}}, {.interior = {-1}}), "interior", "negative");
  EXPECT_REFUSED(pad(row, {{1, 1}}, {.border = Border::constant(0.5)}), "0.5", "i32");
  EXPECT_REFUSED(pad(row, {{1, 1}, {1, 1}}), "2 axes", "\"row\"");
  EXPECT_REFUSED(pad(grid, {{1, 1}, {1, 1}}, {{1, -1}}), "axis 1", "repeated");
  EXPECT_REFUSED(apply_op("pad", {row}, {{"pads", List{1, 1}}}), "[before, after]");
}

TEST_F(Movement, ASizeThatOverflowsIsRefused) {
  EXPECT_PAST_LIMIT(pad(row, {{highest, 0}}), "axis 0", "overflows");
  EXPECT_PAST_LIMIT(pad(row, {{highest / 2, 0}}), "pad", "overflows");  // In bytes.
  EXPECT_PAST_LIMIT(pad(row, {{0, 0}}, {.interior = {highest / 2}}), "interior", "overflows");
  EXPECT_PAST_LIMIT(unpad(row, {{lowest, 0}}), "overflows");
  EXPECT_PAST_LIMIT(align(row, {.multiple = 2, .before = highest}), "overflows");
  EXPECT_PAST_LIMIT(split_sizes(row, {highest, highest, 5}, 0), "overflows");
  EXPECT_PAST_LIMIT(reshape(row, {highest, 2}), "overflows");
  EXPECT_PAST_LIMIT(broadcast(row, {highest, 3}), "overflows");
  const Value huge = graph.input<std::uint8_t>("huge", {highest});
  EXPECT_PAST_LIMIT(concat({huge, huge}, 0), "overflows");
  EXPECT_PAST_LIMIT(frame(huge, 3), "overflows");
  EXPECT_EQ(slice(huge, {{.step = -2}}).shape(), Shape{highest / 2 + 1});
}

TEST_F(Movement, UnpadRemovesPadding) {
  EXPECT_EQ(moved_by(unpad(six, {{1, 2}})), (Moved{2, 3, 4}));
  EXPECT_EQ(moved_by(unpad(grid, {{1, 0}}, {0})), (Moved{4, 5, 6}));
  EXPECT_REFUSED(unpad(row, {{2, 2}}), "unpad: ", "[2, 2]", "3 elements");
}

TEST_F(Movement, AlignPadsUpToAMultiple) {
  EXPECT_EQ(moved_by(align(grid, {.bytes = 16, .value = 9})), (Moved{1, 2, 3, 9, 4, 5, 6, 9}));
  EXPECT_EQ(moved_by(align(row, {.multiple = 3, .before = 1})), (Moved{0, 1, 2, 3, 0, 0}));
  EXPECT_EQ(align(grid, {.multiple = 2, .axis = 0}).shape(), grid.shape());
  EXPECT_REFUSED(align(row, {}), "\"bytes\"", "\"multiple\"");
  EXPECT_REFUSED(align(row, {.bytes = 4, .multiple = 4}), "exactly one");
  EXPECT_REFUSED(align(row, {.bytes = 6}), "6 bytes", "4-byte");
  EXPECT_REFUSED(align(row, {.multiple = -1}), "\"multiple\"", "-1");
}

TEST_F(Movement, SliceFollowsNumPy) {
  EXPECT_EQ(moved_by(slice(six, {{1, -1, 2}})), (Moved{2, 4}));
  EXPECT_EQ(moved_by(slice(six, {{.step = -2}})), (Moved{6, 4, 2}));
  EXPECT_EQ(moved_by(slice(six, {{2, -100, -1}})), (Moved{3, 2, 1}));
  EXPECT_EQ(moved_by(slice(six, {{2, -1, -1}})), Moved{});
  EXPECT_EQ(moved_by(slice(none, {{.step = -1}})), Moved{});
  EXPECT_EQ(moved_by(slice(six, {{lowest, highest, highest}})), Moved{1});
  EXPECT_EQ(moved_by(slice(six, {{highest, lowest, lowest}})), Moved{6});
  EXPECT_EQ(moved_by(slice(grid, {{1}}, {0})), (Moved{4, 5, 6}));
  const Attributes to_the_end = {{"starts", List{4}}, {"ends", List{~std::uint64_t{0}}}};
  EXPECT_EQ(moved_by(apply_op("slice", {six}, to_the_end)[0]), (Moved{5, 6}));
  EXPECT_REFUSED(slice(six, {{.step = 0}}), "step of 0", "axis 0", "\"six\"");
  EXPECT_REFUSED(apply_op("slice", {six}, {{"starts", List{0}}, {"ends", List{}}}), "\"ends\"");
}

TEST_F(Movement, SplitCutsAnAxisIntoParts) {
  EXPECT_EQ(moved_by(split(grid, 3, -1).at(1)), (Moved{2, 5}));
  const std::vector<Value> parts = split_sizes(six, {1, 0, 5}, 0);
  EXPECT_EQ(moved_by(parts.at(1)), Moved{});
  EXPECT_EQ(moved_by(parts.at(2)), (Moved{2, 3, 4, 5, 6}));
  EXPECT_REFUSED(apply_op("split", {grid}, {{"axis", 1}, {"count", 2}}, {"q", "k"}),
                 R"(split "q": 2 parts do not divide axis 1 of "grid" (i32[2, 3]); give sizes)");
  EXPECT_REFUSED(split(six, 0, 0), "\"count\"", "at least 1");
  EXPECT_REFUSED(split(six, 2, -2), "axis -2", "out of range");
  EXPECT_REFUSED(split_sizes(six, {1, 2}, 0), "add up to 3", "6 elements");
  EXPECT_REFUSED(split_sizes(six, {7, -1}, 0), "negative");
  EXPECT_REFUSED(apply_op("split", {six}, {{"axis", 0}}), "\"count\"", "\"sizes\"");
  EXPECT_REFUSED(apply_op("split", {six}, {{"axis", 0}, {"count", 3}}, {"a"}), "3", "1 is named");
  EXPECT_PAST_LIMIT(split(none, highest, 0), "limit");
}

TEST_F(Movement, ConcatJoinsTensorsThatAgree) {
  const Value column = graph.input<std::int32_t>("column", {2, 1});
  EXPECT_EQ(moved_by(concat({grid, column}, -1)), (Moved{1, 2, 3, 101, 4, 5, 6, 102}));
  EXPECT_EQ(moved_by(concat({none, row}, 0)), (Moved{101, 102, 103}));
  EXPECT_REFUSED(concat({grid, column}, 0), "\"column\"", "axis 1", "\"grid\"");
  EXPECT_REFUSED(concat({row, grid}, 0), "rank");
  EXPECT_REFUSED(concat({row, at}, 0), "type", "i32", "i64");
  const Value q = graph.input("q", Type(DType::i32, {0.5, 0}), {1});
  EXPECT_REFUSED(concat({row, q}, 0), "quantisation");
  EXPECT_REFUSED(concat({}, 0), "at least 1 input");
  EXPECT_REFUSED(concat({row, Graph().input<std::int32_t>("far", {1})}, 0), "another graph");
}

TEST_F(Movement, RollShiftsByAnyAmount) {
  EXPECT_EQ(moved_by(roll(row, {1})), (Moved{3, 1, 2}));
  EXPECT_EQ(moved_by(roll(grid, {3, -4})), (Moved{5, 6, 4, 2, 3, 1}));
  EXPECT_EQ(moved_by(roll(row, {lowest})), (Moved{3, 1, 2}));  // -2^63 is 1 modulo 3.
  EXPECT_EQ(moved_by(roll(none, {1})), Moved{});
  EXPECT_REFUSED(roll(grid, {1}, {0, 1}), "\"axes\"", "1 entry", "has 2");
}

TEST_F(Movement, FramePutsEachFrameOnANewLastAxis) {
  EXPECT_EQ(moved_by(frame(six, 3, 2)), (Moved{1, 2, 3, 3, 4, 5}));
  EXPECT_EQ(frame(grid, 2, 1, 0).shape(), (Shape{1, 3, 2}));
  EXPECT_EQ(moved_by(frame(grid, 2, highest, 0)), (Moved{1, 4, 2, 5, 3, 6}));
  EXPECT_REFUSED(frame(row, 4), "size 4", "3 elements", "\"row\"");
  EXPECT_REFUSED(frame(row, 0), "\"size\"");
  EXPECT_REFUSED(frame(row, 1, 0), "\"step\"");
  EXPECT_PAST_LIMIT(frame(graph.input<float>("deep", Shape::filled(8, 1)), 1), "\"deep\"", "rank");
}

TEST_F(Movement, TransposePermutesAxes) {
  EXPECT_EQ(moved_by(transpose(grid, {-1, 0})), (Moved{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(transpose(graph.input<float>("cube", {2, 3, 4}), {2, 0, 1}).shape(), (Shape{4, 2, 3}));
  EXPECT_REFUSED(transpose(grid, {0}), "\"perm\"", "2 entries", "has 1");
  EXPECT_REFUSED(transpose(grid, {0, 0}), "repeated");
}

TEST_F(Movement, ReshapeWorksOutOneExtent) {
  EXPECT_EQ(reshape(grid, {-1, 2}).shape(), (Shape{3, 2}));
  EXPECT_EQ(moved_by(reshape(grid, {-1, 2})), (Moved{1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(reshape(none, {5, 0}).shape(), (Shape{5, 0}));
  EXPECT_EQ(moved_by(reshape(graph.input<float>("one", {1, 1}), {})), Moved{1});
  EXPECT_REFUSED(reshape(grid, {0, 3}), "[0, 3]", "0 elements", "6 elements");
  EXPECT_REFUSED(reshape(grid, {-1, 4}), "cannot hold");
  EXPECT_REFUSED(reshape(grid, {-1, -1}), "more than one -1");
  EXPECT_REFUSED(reshape(grid, {-2, -3}), "-2");
  EXPECT_REFUSED(reshape(none, {-1, 0}), "ambiguous");
  EXPECT_PAST_LIMIT(apply_op("reshape", {row}, {{"shape", List(9, 1)}}), "9 entries", "8");
}

TEST_F(Movement, BroadcastRepeatsAxesOfOneElement) {
  EXPECT_EQ(moved_by(broadcast(row, {2, 3})), (Moved{1, 2, 3, 1, 2, 3}));
  const Value column = graph.input<float>("column", {2, 1});
  EXPECT_EQ(moved_by(broadcast(column, {2, 3})), (Moved{1, 1, 1, 2, 2, 2}));
  EXPECT_REFUSED(broadcast(grid, {3}), "fewer axes");
  EXPECT_REFUSED(broadcast(grid, {4, 3}), "axis 0", "\"grid\"", "[4, 3]");
}

TEST_F(Movement, DynamicOpsCheckAllButTheValuesOfTheirStarts) {
  const Value patch = dynamic_slice(grid, at, {1, 2}).named("patch");
  EXPECT_EQ(patch.shape(), (Shape{1, 2}));
  EXPECT_EQ(dynamic_update_slice(grid, patch, at).shape(), grid.shape());
  EXPECT_REFUSED(dynamic_slice(grid, at, {1, 4}), "size of 4", "3 elements", "axis 1");
  EXPECT_REFUSED(dynamic_slice(grid, at, {1}), "\"sizes\"", "2 entries");
  EXPECT_REFUSED(dynamic_slice(grid, row, {1, 1}), "i32[2] or i64[2]", "\"row\"");
  EXPECT_REFUSED(dynamic_slice(grid, graph.input<float>("real", {2}), {1, 1}), "\"real\"");
  EXPECT_REFUSED(dynamic_update_slice(patch, grid, at), "\"grid\"", "axis 0", "only 1");
  EXPECT_REFUSED(dynamic_update_slice(grid, row, at), "rank");
}

}  // namespace
}  // namespace mullion::test
