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
    {"separate outputs", separate_outputs},
    {"split carried ops", split_carried},
    {"prune", prune},
    {"inline expressions", inline_expressions},
    {"shape loops", shape_loops},
    {"share borders", share_borders},
    {"end groups at reductions", end_groups_at_reductions},
    {"form groups", form_groups},
    {"choose tiles", choose_tiles},
    {"place tensors", place_tensors},
    {"order groups", order_groups},
    {"assign memory", assign_memory},
    {"emit steps", emit_steps},
    {"generate code", generate_code},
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

struct Attempt {
  std::shared_ptr<const PlanData> plan;
  // A group was broken up, and left a move as a bare copy. With the cuts known from the start, that
  // move may get slots or become a border.
  bool strands_move = false;
};

Attempt run_passes(const Graph& graph, const PlanOptions& options) {
  auto data = std::make_shared<PlanData>();
  data->graph = GraphAccess::lists(graph);
  data->target = target_for(options);
  data->strategy = options.schedule.strategy;
  data->checked = options.checked;
  data->allow_staging = options.allow_staging;

  Program program{options, *data, data->graph};
  for (const Pass& pass : passes) run_pass(pass, program);
  const auto is_stranded = [&](const Group& group) {
    return group.kind != Group::Kind::tiled &&
           program.tensors[program.node(group.nodes[0]).outputs[0]].joined;
  };
  return {data, std::any_of(program.groups.begin(), program.groups.end(), is_stranded)};
}

}  // namespace
}  // namespace detail

Plan plan(const Graph& graph, const PlanOptions& options) {
  detail::Attempt attempt = detail::run_passes(graph, options);
  if (attempt.strands_move) {
    PlanOptions settled = options;
    settled.schedule = attempt.plan->schedule;
    attempt = detail::run_passes(graph, settled);
  }
  return detail::PlanAccess::make(std::move(attempt.plan));
}

}  // namespace mullion
