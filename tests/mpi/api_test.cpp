// The whole public interface of mullion::mpi, as programs use it. If a change breaks this file, it
// breaks them: add to it, and change nothing that is here.
#include <gtest/gtest.h>

#include "mullion/mpi/distributed.h"
#include "mullion/mullion.h"
#include "tests/mpi/world.h"

namespace {

namespace ml = mullion;

TEST(MpiApi, RanksRunTheirBlocks) {
  const std::int64_t count = ml::test::rank_count();
  const std::int64_t rank = ml::test::own_rank();
  ml::Graph graph;
  const ml::Value y = graph.output("y", ml::roll(graph.input<float>("x", {count}), {1}));
  graph.output("z", -y);
  std::vector<ml::Box> one_each;
  for (const std::int64_t k : ml::Interval{0, count}) one_each.push_back({{k, k + 1}});
  const ml::DistributedOptions options{.plan = {.threads = 1},
                                       .blocks = {{"x", one_each}, {"y", one_each}},
                                       .boxes = {{"z", ml::Box{{0, 1}}}},
                                       .steps_per_exchange = 0};
  ml::DistributedExecutor executor(MPI_COMM_WORLD, graph);
  executor = ml::DistributedExecutor(MPI_COMM_WORLD, graph, options);
  EXPECT_TRUE(executor.block("x") == one_each[rank] && executor.block(y) == one_each[rank]);
  EXPECT_GE(executor.workspace_bytes(), 0);

  float mine = 0;
  float before = -1;
  ml::on_every_rank(MPI_COMM_WORLD, [&] { mine = static_cast<float>(rank); });
  const ml::View<float> in(&mine, {1});
  const ml::View<float> out(&before, {1});
  ml::Tensor z(ml::DType::f32, ml::shape_of(executor.block("z")));
  executor.run({in}, {out, z});
  EXPECT_EQ(before, (rank + count - 1) % count);
  executor.run({{"x", in}}, {{"z", z}, {"y", out}}, ml::RunOptions{});
  EXPECT_EQ(before, (rank + count - 1) % count);
}

}  // namespace
