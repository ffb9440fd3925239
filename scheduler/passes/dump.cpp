#include <ostream>

#include "mullion/core/detail/text.h"
#include "mullion/scheduler/passes/passes.h"

namespace mullion::detail {
namespace {

void dump_tensor(std::ostream& out, const Program& program, int tensor) {
  out << ' ' << quote(program.graph.tensors[tensor].name);
  if (tensor >= std::ssize(program.tensors)) return;
  if (program.tensors[tensor].original >= 0) out << '#' << tensor;
  if (program.tensors[tensor].placement >= 0) {
    out << "@root" << program.plan.roots[program.placement(tensor).root].home;
  }
}

void dump_node(std::ostream& out, const Program& program, const Node& node) {
  out << "   ";
  for (const int output : node.outputs) dump_tensor(out, program, output);
  out << " = " << quote(node.op);
  for (const int input : node.inputs) dump_tensor(out, program, input);
  if (const IndexMap* map = map_of(node)) out << ", " << map->products.size() << " products";
  const int first = node.outputs[0];
  if (first < std::ssize(program.demand) && program.demand[first]) {
    out << ", over " << *program.demand[first];
  }
  out << '\n';
}

}  // namespace

void dump(std::ostream& out, const Program& program) {
  if (program.groups.empty()) {
    for (const auto& node : program.graph.nodes) dump_node(out, program, *node);
  }
  constexpr const char* kinds[] = {"tiled", "copy", "view", "filled", "offset", "update", "loop"};
  static_assert(std::size(kinds) == static_cast<std::size_t>(Group::Kind::loop) + 1);
  for (const Group& group : program.groups) {
    out << "  " << kinds[static_cast<int>(group.kind)];
    if (group.tiling.tile.rank() > 0) out << ", tile " << group.tiling.tile;
    if (group.tiling.slide_axis >= 0) out << ", sliding on axis " << group.tiling.slide_axis;
    if (group.ns > 0) out << ", about " << group.ns / 1000 << " us";
    if (group.wave >= 0) out << ", wave " << group.wave;
    out << '\n';
    for (const int node : group.nodes) dump_node(out, program, program.node(node));
  }
}

}  // namespace mullion::detail
