#include <algorithm>

#include "mullion/core/detail/math.h"
#include "mullion/scheduler/model/pack.h"
#include "mullion/scheduler/passes/lifetimes.h"
#include "mullion/scheduler/passes/passes.h"

namespace mullion::detail {
namespace {

// Rows a multiple of this apart fall into few cache sets.
constexpr std::int64_t aliasing_bytes = 1024;

// Returns the root's size in bytes.
std::int64_t choose_strides(Root& root, int element_size) {
  Shape extents = shape_of(root.box);
  if (extents.rank() > 1 && !root.needs_dense && volume(extents) > extents.back() &&
      extents.back() * element_size % aliasing_bytes == 0) {
    extents.back() += cache_line / element_size;
    root.layout = Layout::rows;
  }
  root.strides = dense_strides(extents);
  return checked_mul(volume(extents), element_size);
}

void pack_workspace(Program& program, std::vector<Lifetime> lifetimes) {
  PlanData& plan = program.plan;
  for (const Root& root : plan.roots) {
    if (root.kind != Root::Kind::workspace) continue;
    lifetimes[root.home].last = std::max(lifetimes[root.home].last, lifetimes[root.owner].last);
  }
  const bool reuse = program.at_least(Strategy::aliased);
  std::vector<Block> blocks;
  for (Root& root : plan.roots) {
    if (root.kind != Root::Kind::workspace || root.home != root.owner) continue;
    const Lifetime& life = lifetimes[root.owner];
    const std::int64_t bytes = choose_strides(root, program.element_size(root.tensor));
    blocks.push_back({bytes, reuse ? life.first : 0, reuse ? life.last : 0});
    plan.buffers.push_back({root.tensor, 0, bytes, life.first, life.last});
  }
  plan.tensor_bytes = pack(blocks);
  for (std::size_t k = 0; k < blocks.size(); ++k) {
    plan.buffers[k].offset = blocks[k].offset;
    plan.roots[program.placement(plan.buffers[k].tensor).root].offset = blocks[k].offset;
  }
}

void inherit_layouts(Program& program) {
  std::vector<Root>& roots = program.plan.roots;
  for (Root& root : roots) root.layout = roots[root.home].layout;
  for (Root& root : roots) {  // An offset comes after the root that it is a part of.
    if (root.kind != Root::Kind::offset) continue;
    const Node& slice = program.node(program.graph.tensors[root.tensor].producer);
    const Placement& source = program.placement(slice.inputs[0]);
    if (has_unit_stride(source, roots[source.root])) root.layout = Layout::rows;
  }
}

}  // namespace

std::vector<Lifetime> find_lifetimes(const Program& program) {
  std::vector<Lifetime> lifetimes(program.plan.roots.size());
  const auto use = [&](int tensor, int group, int first, int last) {
    if (program.tensors[tensor].placement < 0) return;
    Lifetime& life = lifetimes[program.plan.roots[program.placement(tensor).root].owner];
    life.first = std::min(life.first, first);
    life.last_group = last > life.last || group == life.last_group ? group : -1;
    life.last = last;
  };
  for (const int index : program.order) {
    const Group& group = program.groups[index];
    for (const int node : group.nodes) {
      for (const auto* tensors : {&program.node(node).inputs, &program.node(node).outputs}) {
        for (const int tensor : *tensors) use(tensor, index, group.first_wave(), group.wave);
      }
    }
  }
  for (const int output : program.graph.outputs) use(output, -1, INT_MAX, INT_MAX);
  return lifetimes;
}

void assign_memory(Program& program) {
  if (program.plan.for_parts) return;
  std::vector<Lifetime> lifetimes = find_lifetimes(program);
  overwrite_operands(program, lifetimes);
  pack_workspace(program, std::move(lifetimes));
  inherit_layouts(program);
}

}  // namespace mullion::detail
