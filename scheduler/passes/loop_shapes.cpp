#include "mullion/scheduler/passes/loop_shapes.h"

#include <algorithm>

#include "mullion/scheduler/passes/passes.h"
#include "mullion/windows/detail/access.h"

namespace mullion::detail {
namespace {

// Less work than this is interpreted, unless the options say otherwise.
constexpr std::int64_t least_generated_indices = 256;

// Loops pick channels out of whole pixels, and count on their size. So a window that holds some
// channels is widened to all that memory has: those of an input, or those that are computed.
void widen_to_pixels(const Program& program, Node& node, const Box& window) {
  auto& compute = std::get<Compute>(node.body);
  std::optional<Expression> moved;
  // Computed coordinates count from the corner of their window, so its tap cannot be moved.
  const std::vector<int> views = views_of(*compute.expression);
  for (int k = 0; k < std::ssize(node.inputs); ++k) {
    const TensorInfo& tensor = program.graph.tensors[node.inputs[k]];
    const Demand& demand = program.demand[node.inputs[k]];
    if (!demand || std::count(views.begin(), views.end(), k) > 0) continue;
    const Box held = tensor.producer < 0 ? box_of(tensor.shape) : *demand;
    std::int64_t pixel = 1;
    for (int a = held.rank() - 1; a > 0 && held[a].extent() * pixel <= widest_pixel; --a) {
      pixel *= held[a].extent();
      Axis& axis = compute.reads[k].axes[a];
      const int d = axis.domain_axis;
      const Interval read = axis.touched(window);
      if ((d >= 0 && window[d].extent() != compute.domain[d]) || read == held[a] ||
          !contains(held[a], read))
        continue;
      const std::int64_t before = read.lo - held[a].lo;
      axis.offset -= before * axis.divisor;
      axis.size += held[a].extent() - read.extent();
      if (!moved) moved = *compute.expression;
      for (Tap& tap : moved->taps) tap.at[a] += tap.input == k ? before : 0;
    }
  }
  if (moved) compute.expression = std::make_shared<const Expression>(std::move(*moved));
}

void price_kernel(const Program& program, Compute& compute, const Box& window) {
  const Target& target = program.plan.target;
  const LoopPrice price =
      price_loops(compute, round_outwards(window, compute.step), target.instruction_set);
  compute.kernel.options.cost = price.vector_ops * target.costs.vector_op;
  compute.band = {price.row_axis, price.band};
}

// For each tile, halos aside.
double fetched_bytes(const Program& program, const Step& step) {
  const auto& tiled = std::get<TiledStep>(step.work);
  double bytes = 0;
  for (Fetch fetch : tiled.fetches) {
    for (Track& track : fetch.footprint) track.hi = track.lo;
    bytes += elements_of(fetch.footprint, tiled.tile) *
             program.element_size(step.places[fetch.place].tensor);
  }
  return bytes;
}

}  // namespace

bool generates(const Program& program, const Box& window) {
  const Codegen codegen = program.options.codegen;
  return codegen == Codegen::on ||
         (codegen == Codegen::automatic && volume(shape_of(window)) >= least_generated_indices);
}

void shape_kernel(const Program& program, Node& node, const Box& window) {
  auto& compute = std::get<Compute>(node.body);
  if (program.at_least(Strategy::fused)) widen_to_pixels(program, node, window);
  compute.step = choose_steps(compute, window);
  price_kernel(program, compute, window);
}

// From the outputs backwards, since the steps of a kernel can make the windows before it grow.
void shape_loops(Program& program) {
  const std::vector<std::shared_ptr<const Node>>& nodes = program.graph.nodes;
  if (std::none_of(nodes.begin(), nodes.end(),
                   [](const auto& node) { return is_expression(*node); }))
    return;
  prune(program, [&](std::shared_ptr<const Node>& node) {
    if (!is_expression(*node)) return;
    auto shaped = std::make_shared<Node>(*node);
    auto& compute = std::get<Compute>(shaped->body);
    compute.step = Index::filled(compute.domain.rank(), 1);
    const Box window = *execution_box(*shaped, program.demand);
    compute.step = choose_steps(compute, window);
    price_kernel(program, compute, window);
    node = std::move(shaped);
  });
}

void generate_code(Program& program) {
  for (Step& step : program.plan.steps) {
    auto* tiled = std::get_if<TiledStep>(&step.work);
    for (std::size_t index = 0; tiled != nullptr && index < tiled->stages.size(); ++index) {
      Stage& stage = tiled->stages[index];
      if (!is_expression(*stage.node)) continue;
      stage.loops = {.set = program.plan.target.instruction_set,
                     .generate = generates(program, stage.window),
                     .fetches = tiled->fetches_ahead,
                     .fetches_little = 3 * fetched_bytes(program, step) <= tiled->fetch_work};
      for (std::size_t k = 0; k < stage.outputs.size(); ++k) {
        stage.loops.streaming |= std::uint64_t{tiled->values[stage.outputs[k]].streaming} << k;
      }
      // The node is the plan's own, since `shape_loops` copied it.
      auto& compute = const_cast<Compute&>(*kernel_of(*stage.node));
      stage.generated = implement(compute, stage.window, stage.loops,
                                  program.graph.tensors[stage.node->outputs.back()].name);
    }
  }
}

}  // namespace mullion::detail
