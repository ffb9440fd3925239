#include <algorithm>

#include "mullion/core/detail/math.h"
#include "mullion/scheduler/passes/program.h"

namespace mullion::detail {
namespace {

// Why a source cannot live in another tensor's memory, if it cannot.
const char* why_fixed(const Program& program, int source) {
  const TensorState& state = program.tensors[source];
  const int producer = program.graph.tensors[source].producer;
  if (producer < 0) return "its source is an input or a constant";
  if (state.output) return "one buffer cannot be two outputs";
  if (state.placement >= 0) return "its source already lies in another slot";
  if (state.must_overwrite) return "its source must be written in place";
  if (!runs_in_tiles(program.node(producer))) return "its source is not a kernel's result";
  return nullptr;
}

// Whether a kernel would write so little of each cache line that interleaving afterwards is faster.
bool is_scattered(const Program& program, int source, const Placement& slot, const Root& root) {
  std::int64_t run = 1;
  for (int axis = slot.box.rank() - 1; axis >= 0; --axis) {
    const std::int64_t extent = slot.box[axis].extent();
    if (extent == 1) continue;
    if (dense_stride(slot.axes[axis], root) != run) break;
    run *= extent;
  }
  return run * program.element_size(source) < cache_line &&
         program.demanded_bytes(source) > program.plan.target.caches.l1;
}

const char* why_no_slot(const Placement& target, const Piece& piece, const Box& source, Root root) {
  if (volume(piece.box) != volume(source)) {
    return "it does not hold each needed element of its source exactly once";
  }
  root.layout = Layout::dense;
  return root.kind == Root::Kind::output && slot_of(target, piece, source, root)
             ? "its source could be written into it only with dense strides, and the output is not "
               "promised to have them"
             : "its source is not one strided view of it";
}

const char* try_slot(Program& program, const Placement& target, const Piece& piece, int source) {
  if (const char* reason = why_fixed(program, source)) return reason;
  Root& root = program.plan.roots[target.root];
  const auto slot = slot_of(target, piece, *program.demand[source], root);
  if (!slot) return why_no_slot(target, piece, *program.demand[source], root);
  const bool scatters = slot->box.rank() > 0 && slot->box.back().extent() > 1 &&
                        dense_stride(slot->axes.back(), root) != 1;
  if (scatters) return "its source's kernel writes rows of unit stride, which the slot lacks";
  if (program.at_least(Strategy::automatic) && is_scattered(program, source, *slot, root)) {
    return "its slots are narrower than a cache line, so interleaving is faster";
  }
  program.place(source, *slot);
  return nullptr;
}

bool has_no_runs(const Product& product) {
  return std::any_of(product.axes.begin(), product.axes.end(),
                     [](const MapAxis& axis) { return axis.runs.empty(); });
}

}  // namespace

bool fill_slots(Program& program, int node_index) {
  const Node& node = program.node(node_index);
  const int output = node.outputs[0];
  const IndexMap& map = *map_of(node);
  const Box& window = window_of(program, node);
  if (program.tensors[output].placement < 0) program.add_root(output, Root::Kind::workspace);
  const Placement whole = program.placement(output);
  const Placement target = reshaped(whole, window, program.plan.roots[whole.root]).value();

  std::optional<IndexMap> rest;
  const char* reason = nullptr;
  for (int p = 0; p < std::ssize(map.products); ++p) {
    const Product& product = map.products[p];
    if (product.source == Product::fill) continue;
    const auto piece = main_piece(product, window);
    const char* why = piece ? try_slot(program, target, *piece, node.inputs[product.source])
                            : "its source's elements are spread out or repeated";
    if (why == nullptr) {
      if (!rest) rest = map;
      remove_piece(*rest, p, piece->extent);
    } else if (reason == nullptr) {
      reason = why;
    }
  }
  const char*& kept = program.tensors[output].reason;
  if (kept == nullptr) kept = reason != nullptr ? reason : "its fill or its rim must be written";
  if (!rest) return false;
  std::erase_if(rest->products, [&](const Product& product) {
    return has_no_runs(product) || !source_box(product, window);
  });
  // The placed sources stay inputs, since the move's readers must wait for them.
  program.graph.nodes[node_index] = move_node(node.op, std::move(*rest), node.inputs, output);
  return true;
}

}  // namespace mullion::detail
