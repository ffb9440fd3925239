// Sources and sinks that would get in each other's way.
#include <gtest/gtest.h>

#include "mullion/mullion.h"
#include "mullion/scheduler/stream.h"
#include "tests/support/errors.h"

namespace mullion::test {
namespace {

Plan sum_and_difference(std::int64_t rows) {
  Graph graph;
  const Value a = graph.input<float>("a", {rows, 4});
  const Value b = graph.input<float>("b", {rows, 4});
  graph.output("sum", a + b);
  graph.output("difference", a - b);
  return plan(graph);
}

TEST(EndsOfAStream, AViewSinkMayNotOverlapAnotherView) {
  Tensor memory(DType::f32, {8, 12});
  const auto columns = [&](std::int64_t first) {
    return memory.view().crop({{0, 8}, {first, first + 4}});
  };
  const auto stream_into = [&](std::int64_t sum_at, std::int64_t difference_at) {
    ViewSource source(columns(0));
    ViewSink sum(columns(sum_at));
    ViewSink difference(columns(difference_at));
    stream(sum_and_difference(8), {{"a", &source}, {"b", &source}},
           {{"sum", &sum}, {"difference", &difference}});
  };
  EXPECT_NO_THROW(stream_into(4, 8));
  EXPECT_TRUE(
      throws(ErrorCode::bad_binding, {"\"sum\" overlaps", "\"a\""}, [&] { stream_into(3, 8); }));
  EXPECT_TRUE(
      throws(ErrorCode::bad_binding, {"\"sum\"", "\"difference\""}, [&] { stream_into(4, 7); }));
}

TEST(EndsOfAStream, AnOpenSourceServesOnlyOneInput) {
  class Silence final : public Source {
    StreamFormat format() const override { return {DType::f32, {open_extent, 4}}; }
    void read(const AnyView& /*into*/) override { end_at(0); }
  } source;
  EXPECT_TRUE(throws(ErrorCode::bad_binding, {"\"b\"", "another tensor"}, [&] {
    stream(sum_and_difference, {{"a", &source}, {"b", &source}}, {});
  }));
}

}  // namespace
}  // namespace mullion::test
