// Sizes past 32 bits. These run only with MULLION_SCALE=1, and need 5 GiB of memory.
#include <gtest/gtest.h>

#include <cstdlib>

#include "tests/scheduler/sample_kernels.h"

namespace mullion::test {
namespace {

class Scale : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!std::getenv("MULLION_SCALE")) GTEST_SKIP() << "set MULLION_SCALE=1";
  }
};

TEST_F(Scale, AnAxisMayBeLongerThanTwoToThe31) {
  constexpr std::int64_t length = (std::int64_t{1} << 31) + 1000;
  Graph graph;
  const Value reversed = slice(graph.input<std::uint8_t>("x", {length}), {{.step = -1}});
  graph.output("y", pool(reversed + 1, Reduction::max, {3}, Border::edge()));
  Tensor x(DType::u8, {length});
  Tensor y(DType::u8, {length});
  const Index marks = {5, std::int64_t{1} << 31, length - 5};
  for (const std::int64_t at : marks) x.view<std::uint8_t>()(at) = 7;
  Executor(plan(graph, {{Strategy::fused}})).run({x}, {y});
  const std::uint8_t* results = y.view<std::uint8_t>().data();
  for (const std::int64_t at : marks) {
    for (const int offset : {-1, 0, 1}) EXPECT_EQ(results[length - 1 - at + offset], 8);
  }
  EXPECT_EQ(std::count(results, results + length, 1), length - 9);
}

TEST_F(Scale, ATensorMayBeLargerThanFourGibibytes) {
  const Shape shape = {33000, 33000};
  Graph graph;
  const Value x = graph.input<float>("x", shape, {.donate = true});
  graph.output("y", x + 1);
  graph.output("sums", reduce(graph.value("y"), Reduction::sum, {1}));
  Tensor data(DType::f32, shape);
  Tensor sums(DType::f32, {33000});
  data.view<float>()(32999, 32999) = 5;
  Executor(plan(graph)).run({data}, {data, sums});
  std::vector<float> expected(33000, 33000);
  expected.back() += 5;
  EXPECT_EQ(floats_of(sums.view()), expected);
  EXPECT_EQ(data.view<float>()(32999, 32999), 6);
}

}  // namespace
}  // namespace mullion::test
