#include "mullion/core/detail/text.h"
#include "mullion/scheduler/passes/passes.h"

namespace mullion::detail {
namespace {

// Returns null, or why the source's strides do not allow the view.
const char* place_view(Program& program, const Node& node, const Box& window) {
  const Piece piece = single_piece(*map_of(node), window).value();
  const Placement view = view_through(program.placement(node.inputs[piece.source]), piece);
  const int output = node.outputs[0];
  const Box& box = *program.demand[output];
  if (const auto placement = reshaped(view, box, program.plan.roots[view.root])) {
    program.place(output, *placement);
    return nullptr;
  }
  Root promised = program.plan.roots[view.root];
  promised.layout = Layout::dense;
  const bool is_bound = promised.kind == Root::Kind::input || promised.kind == Root::Kind::output;
  return is_bound && reshaped(view, box, promised)
             ? "a reshape needs dense strides, and its source is not promised to have them"
             : "a reshape merges axes that are not contiguous in its source";
}

void place_dynamic_slice(Program& program, const Node& node) {
  const Placement source = program.placement(node.inputs[0]);
  const Root parent = program.plan.roots[source.root];
  Root& root = program.add_root(node.outputs[0], Root::Kind::offset);
  root.owner = parent.owner;
  root.layout = Layout::any;  // Until the parent's memory is known.
}

void place_outputs(Program& program, const Node& node, Group& group) {
  TensorState& first = program.tensors[node.outputs[0]];
  if (group.kind == Group::Kind::offset) return place_dynamic_slice(program, node);
  if (group.kind == Group::Kind::view) {
    const char* reason = place_view(program, node, group.space.window);
    if (reason == nullptr) return;
    first.reason = reason;
    group.kind = Group::Kind::copy;
    group.bytes = 2 * static_cast<double>(program.demanded_bytes(node.outputs[0]));
    group.ns = traffic_ns(group.bytes, program.plan.target);
  }
  for (const int output : node.outputs) {
    const TensorState& state = program.tensors[output];
    if (state.stored && state.placement < 0) program.add_root(output, Root::Kind::workspace);
  }
  if (const IndexMap* map = map_of(node); map != nullptr && first.stored) {
    // The move writes its output as its domain, which may need the root to stay dense.
    const Placement& whole = program.placement(node.outputs[0]);
    reshaped(whole, window_of(program, node), program.plan.roots[whole.root]);
  }
}

void check_view(const Program& program, int output) {
  if (!program.tensors[output].view || !program.demand[output]) return;
  const Root& root = program.plan.roots[program.placement(output).root];
  if (root.kind == Root::Kind::input) return;
  const char* reason = program.tensors[output].reason;
  fail(ErrorCode::invalid_argument, "views: ", quote(program.graph.tensors[output].name),
       " is not one strided view of an input", reason != nullptr ? ": " : "",
       reason != nullptr ? reason : "");
}

}  // namespace

void place_tensors(Program& program) {
  program.plan.roots.reserve(program.plan.roots.size() + program.groups.size());
  std::vector<int> groups(program.graph.nodes.size(), -1);
  for (int group = 0; group < std::ssize(program.groups); ++group) {
    for (const int node : program.groups[group].nodes) groups[node] = group;
  }
  // Kernels first: joined ones are out of order, and none depends on where its inputs are.
  for (const bool kernels : {true, false}) {
    for (int index = 0; index < std::ssize(groups); ++index) {
      const Node& node = program.node(index);
      if (groups[index] < 0 || (kernel_of(node) != nullptr) != kernels) continue;
      place_outputs(program, node, program.groups[groups[index]]);
    }
  }
  for (const int output : program.graph.outputs) check_view(program, output);
}

}  // namespace mullion::detail
