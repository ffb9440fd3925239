#include <algorithm>
#include <ostream>

#include "mullion/core/detail/text.h"
#include "mullion/scheduler/passes/passes.h"

namespace mullion {
namespace detail {
namespace {

struct Pass {
  const char* name;
  void (*run)(Program&);
};

constexpr Pass passes[] = {
    {"read options", read_options},
    {"propagate", propagate},
    {"compose moves", compose_moves},
    {"move before widening", move_before_widening},
    {"separate outputs", separate_outputs},
    {"prune", prune},
    {"fold into stencils", fold_into_stencils},
    {"share borders", share_borders},
    {"form groups", form_groups},
    {"join runs", join_runs},
    {"choose tiles", choose_tiles},
    {"place tensors", place_tensors},
    {"order groups", order_groups},
    {"assign memory", assign_memory},
    {"emit steps", emit_steps},
    {"emit ports", emit_ports},
    {"record schedule", record_schedule},
};

// Each tensor fits 63 bits, but their sum, or one with its padding, may not.
[[noreturn]] void blame_largest_tensor(const GraphLists& graph, const Error& error) {
  const auto weight = [](const TensorInfo& tensor) {
    return std::pair(tensor.producer >= 0, volume(tensor.shape) * size_of(tensor.type.dtype));
  };
  const auto largest =
      std::max_element(graph.tensors.begin(), graph.tensors.end(),
                       [&](const auto& a, const auto& b) { return weight(a) < weight(b); });
  fail(error.code(), "the graph is too large to plan, with ", describe(*largest),
       " as its largest result: ", error.what());
}

void run_pass(const Pass& pass, Program& program) {
  try {
    pass.run(program);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::limit) throw;
    blame_largest_tensor(program.graph, error);
  }
  if (std::ostream* out = program.options.dump)
    dump(*out << "after " << pass.name << ":\n", program);
}

}  // namespace

void propagate(Program& program) {
  PlanData& plan = program.plan;
  plan.valid = propagate_validity(plan.graph);
  plan.required = propagate_demand(plan.graph);
  plan.reach = propagate_padding(plan.graph, plan.required);
  plan.alignments.resize(plan.graph.tensors.size());
  for (const auto& node : plan.graph.nodes) {
    const Compute* compute = kernel_of(*node);
    if (compute == nullptr) continue;
    for (const auto* tensors : {&node->inputs, &node->outputs}) {
      for (const int tensor : *tensors) {
        plan.alignments[tensor] =
            std::max(plan.alignments[tensor], compute->kernel.options.alignment);
      }
    }
  }
}

}  // namespace detail

Plan plan(const Graph& graph, const PlanOptions& options) {
  auto data = std::make_shared<detail::PlanData>();
  data->graph = detail::GraphAccess::lists(graph);
  data->machine = detail::machine_for(options);
  data->strategy = options.schedule.strategy;
  data->checked = options.checked;
  data->allow_staging = options.allow_staging;

  detail::Program program{options, *data, data->graph};
  for (const detail::Pass& pass : detail::passes) detail::run_pass(pass, program);
  return detail::PlanAccess::make(std::move(data));
}

}  // namespace mullion
