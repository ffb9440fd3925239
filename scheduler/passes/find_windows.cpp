// An expression that loads at computed coordinates declares whole axes. This pass gives each such
// window a function that narrows it for a tile, by interval analysis of the coordinates. Those are
// traced back through the expressions that make them, whether or not these were inlined, so a
// rotation reads a small box, and so does an index plus a flow that is clamped.
#include <algorithm>

#include "mullion/kernels/services.h"
#include "mullion/scheduler/passes/passes.h"
#include "mullion/windows/expression/builder.h"
#include "mullion/windows/expression/draft.h"
#include "mullion/windows/expression/reach.h"

namespace mullion::detail {
namespace {

// For each axis of the input that an expression loads from, a result whose reach holds all its
// coordinates there. A choice between them that nothing decides does that.
Node coordinates_of(const Node& node, int input) {
  const Compute& compute = *kernel_of(node);
  Expression expression = *compute.expression;
  const int count = static_cast<int>(expression.terms.size());
  const auto append = [&](const Term& term) {
    expression.terms.push_back(term);
    return static_cast<int>(expression.terms.size()) - 1;
  };
  expression.results.assign(compute.reads[input].axes.rank(), -1);
  for (int id = 0; id < count; ++id) {
    const Term term = expression.terms[id];
    if (term.opcode != Opcode::locate ||
        expression.taps[expression.terms[term.b].bits].input != input)
      continue;
    int& result = expression.results[term.bits];
    result = result < 0 ? term.a
                        : append({Opcode::select, term.from, term.from, term.b, result, term.a});
  }
  for (int& result : expression.results) {
    if (result < 0) result = append({.opcode = Opcode::tap, .type = DType::i64});  // Anything.
  }
  Node coordinates{.inputs = node.inputs};
  for (int axis = 0; axis < std::ssize(expression.results); ++axis)
    coordinates.outputs.push_back(axis);
  coordinates.body = expression_kernel(std::move(expression), compute.domain, compute.reads);
  return coordinates;
}

// Inlines whatever can be, as long as the result stays short.
Node traced_back(const Program& program, const Node& node, const Box& window) {
  Node traced = Draft(node, window, program.graph.tensors).finish();
  for (std::size_t k = 0; k < traced.inputs.size(); ++k) {
    const int producer = program.graph.tensors[traced.inputs[k]].producer;
    if (producer < 0) continue;
    std::optional<Node> source = program.node(producer);
    if (map_of(*source) != nullptr) {
      source =
          move_as_taps(*source, window_of(program, *source), program.graph.tensors, most_planes);
    }
    if (!source || !is_expression(*source)) continue;
    Draft draft(traced, window, program.graph.tensors);
    const std::optional<Draft::Inlining> inlining = draft.plan_inlining(*source);
    if (!inlining ||
        draft.terms() + inlining->copies.size() * kernel_of(*source)->expression->terms.size() >
            most_reach_terms / 2)
      continue;
    draft.inline_producer(*source, *inlining);
    traced = draft.finish();
    k = -1;
  }
  return traced;
}

std::shared_ptr<const WindowFunction> window_function(const Program& program, const Node& node,
                                                      int input, const Box& window) {
  const Node traced = traced_back(program, coordinates_of(node, input), window);
  std::shared_ptr<const Expression> coordinates = kernel_of(traced)->expression;
  if (coordinates->terms.size() > most_reach_terms) return nullptr;
  Access read = kernel_of(node)->reads[input];
  Box middle;
  for (const Interval span : window)
    middle.push_back({span.lo + span.extent() / 2, span.lo + span.extent() / 2 + 1});
  const std::int64_t declared = volume(touched(read, middle));
  read.find = std::make_shared<const WindowFunction>(
      [coordinates](const Box& tile) { return reach_of(*coordinates, tile); });
  // A tile with a window of its own cannot be replayed, which a small table would not repay.
  const std::int64_t saved = declared - volume(touched(read, middle));
  const bool pays =
      saved * program.element_size(node.inputs[input]) > program.plan.target.caches.l1;
  return pays ? read.find : nullptr;
}

}  // namespace

void find_windows(Program& program) {
  const std::vector<std::shared_ptr<const Node>>& nodes = program.graph.nodes;
  const auto loads = [](const std::shared_ptr<const Node>& node) {
    return is_expression(*node) && !views_of(*kernel_of(*node)->expression).empty();
  };
  if (!program.at_least(Strategy::fused) || std::none_of(nodes.begin(), nodes.end(), loads)) return;
  for (std::shared_ptr<const Node>& node : program.graph.nodes) {
    if (!loads(node)) continue;
    auto found = std::make_shared<Node>(*node);
    for (const int input : views_of(*kernel_of(*node)->expression)) {
      std::get<Compute>(found->body).reads[input].find =
          window_function(program, *node, input, window_of(program, *node));
    }
    node = std::move(found);
  }
  prune(program);
}

}  // namespace mullion::detail
