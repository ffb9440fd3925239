// Random graphs give the same bits on these ranks as in one process, however they are divided.
#include <gtest/gtest.h>

#include "mullion/core/detail/owned_box.h"
#include "mullion/mpi/distributed.h"
#include "tests/mpi/world.h"
#include "tests/properties/search.h"
#include "tests/properties/trial.h"
#include "tests/support/run.h"

namespace mullion::test {
namespace {

// Cuts a box in two again and again, so blocks are uneven, thin or empty. Some then grow a little.
std::vector<Box> random_division(const Shape& shape, Random& random) {
  std::vector<Box> blocks = {box_of(shape)};
  while (std::ssize(blocks) < rank_count()) {
    Box& block = blocks[random.below(std::ssize(blocks))];
    Box rest = block;
    if (shape.rank() > 0) {
      const int axis = random.below(shape.rank());
      block[axis].hi = random.between(block[axis].lo, block[axis].hi);
      rest[axis].lo = std::max(rest[axis].lo, block[axis].hi - (random.percent(20) ? 2 : 0));
    }
    blocks.push_back(rest);
  }
  return blocks;
}

DistributedOptions random_options(const Graph& graph, Random& random) {
  DistributedOptions options{.steps_per_exchange = random.pick({0, 1, 2, 3, 5})};
  options.plan.schedule.strategy = random.percent(70) ? Strategy::automatic : Strategy::stepwise;
  options.plan.threads = random.pick({1, 1, 2});
  options.plan.target = host_target();
  // Under `auto`, a loop is then blocked in time however small it is.
  if (random.percent(60)) options.plan.schedule.tile = {random.pick({3, 8}), random.pick({8, 16})};
  // Where messages cost nothing, even small tensors get phases of their own.
  if (random.percent(60)) options.plan.target->costs = {.wake = 1e-3, .memory_byte = 1e-6};
  for (const std::vector<Value>& values : {graph.inputs(), graph.outputs()}) {
    for (const Value& value : values) {
      if (random.percent(40)) options.blocks[value.name()] = random_division(value.shape(), random);
    }
  }
  return options;
}

void check_on_ranks(const Program& program) {
  const std::vector<Array> baseline = checked_baseline(program);
  const Graph graph = graph_of(program);
  Random random(mix(program.seed, rank_count()));
  DistributedExecutor executor(MPI_COMM_WORLD, graph, random_options(graph, random));
  std::vector<detail::OwnedBox> memory;
  std::vector<AnyView> inputs;
  std::vector<AnyView> outputs;
  for (const Value& input : graph.inputs()) {
    Tensor whole(input.type(), input.shape());
    store(whole.view(), source_values(program, tensor_id(input.name())));
    const AnyView block =
        inputs.emplace_back(memory.emplace_back(input.type(), executor.block(input)).view());
    if (!is_empty(block.box())) copy(block, whole.view().crop(block.box()));
  }
  for (const Value& output : graph.outputs()) {
    outputs.push_back(memory.emplace_back(output.type(), executor.block(output)).view());
  }
  executor.run(inputs, outputs);
  on_every_rank(MPI_COMM_WORLD, [&] {
    const Plan alone = plan(graph);
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      const std::string name = graph.outputs()[k].name();
      expect_box_of(alone, name, baseline[tensor_id(name)], outputs[k]);
    }
  });
}

TEST(RandomGraphs, GiveTheSameBitsOnAnyNumberOfRanks) { search(80, check_on_ranks); }

TEST(RandomLoops, GiveTheSameBitsOnAnyNumberOfRanks) {
  search(40, check_on_ranks, random_loop_program);
}

}  // namespace
}  // namespace mullion::test
