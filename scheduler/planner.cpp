#include <algorithm>
#include <ostream>

#include "mullion/core/detail/text.h"
#include "mullion/scheduler/detail/plan_access.h"
#include "mullion/scheduler/passes/passes.h"
#include "mullion/scheduler/passes/peaks.h"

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
    {"unroll loops", unroll_loops},
    {"lower ops", lower_ops},
    {"fold constants", fold_constants},
    {"lower dynamic ops", lower_dynamic_ops},
    {"compose moves", compose_moves},
    {"separate outputs", separate_outputs},
    {"split carried ops", split_carried},
    {"prune", prune},
    {"interleave phases", interleave_phases},
    {"inline expressions", inline_expressions},
    {"shape loops", shape_loops},
    {"unwrap borders", unwrap_borders},
    {"find windows", find_windows},
    {"attach epilogues", attach_epilogues},
    {"share borders", share_borders},
    {"cut at seams", cut_at_seams},
    {"end groups at reductions", end_groups_at_reductions},
    {"form groups", form_groups},
    {"choose tiles", choose_tiles},
    {"cut groups", cut_groups},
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

constexpr const char* to_save_workspace = "fusing it would take more workspace than not fusing";

enum class PlanUse : std::uint8_t { whole_runs, sweeps, parts, parts_and_loops };

// `stored` are tensors to store besides those that the schedule lists. `last` is the last pass to
// run.
std::shared_ptr<PlanData> run_passes(const GraphLists& graph, const PlanOptions& options,
                                     std::span<const int> stored = {},
                                     void (*last)(Program&) = record_schedule,
                                     PlanUse use = PlanUse::whole_runs) {
  auto data = std::make_shared<PlanData>();
  data->graph = graph;
  data->keeps_loops = use == PlanUse::parts_and_loops;
  data->for_parts = use == PlanUse::parts || data->keeps_loops;
  data->only_tiles = use != PlanUse::whole_runs;
  data->target = target_for(options);
  data->strategy = options.schedule.strategy;
  data->checked = options.checked;
  data->allow_staging = options.allow_staging;

  Program program{options, *data, data->graph};
  for (const Pass& pass : passes) {
    run_pass(pass, program);
    if (pass.run == last) break;
    if (pass.run != read_options) continue;
    for (const int tensor : stored) {
      program.tensors[tensor].cut = true;
      program.tensors[tensor].why_cut = to_save_workspace;
    }
  }
  return data;
}

// A fused step keeps all its operands and results alive at once, where ops that run one by one can
// free or overwrite them on the way. So a plan that outgrows that of `aliased` is made again, with
// the steps at its peaks taken apart, and as a last resort with all of them.
std::shared_ptr<PlanData> within_aliased_workspace(const GraphLists& graph,
                                                   const PlanOptions& options,
                                                   std::shared_ptr<PlanData> plan) {
  constexpr int most_attempts = 3;
  const std::int64_t tiles = plan->target.caches.l2 * plan->target.threads;
  if (plan->tensor_bytes <= tiles) return plan;
  PlanOptions aliased = options;
  aliased.schedule.strategy = Strategy::aliased;
  aliased.dump = nullptr;
  const std::int64_t limit =
      checked_add(run_passes(graph, aliased, {}, assign_memory)->tensor_bytes, tiles);
  std::vector<int> stored;
  for (int attempt = 0; attempt < most_attempts && plan->tensor_bytes > limit; ++attempt) {
    if (!add_tensors_at_peaks(*plan, graph, limit, stored)) break;
    plan = run_passes(graph, options, stored);
  }
  if (plan->tensor_bytes <= limit) return plan;
  plan = run_passes(graph, aliased);
  plan->strategy = options.schedule.strategy;
  for (StorageRecord& record : plan->storage) {
    if (*record.reason != 0) record.reason = to_save_workspace;
  }
  return plan;
}

}  // namespace

Plan plan_for_sweeps(const Graph& graph, const PlanOptions& options) {
  return PlanAccess::make(
      run_passes(GraphAccess::lists(graph), options, {}, record_schedule, PlanUse::sweeps));
}

std::shared_ptr<const PlanData> plan_for_parts(const GraphLists& graph, PlanOptions options,
                                               bool keeps_loops) {
  options.dump = nullptr;
  // Memory that does not suit a step is copied as it is bound.
  options.layout = Layout::dense;
  options.layouts = {};
  options.allow_staging = true;
  options.in_place = options.views = {};
  return run_passes(graph, options, {}, emit_ports,
                    keeps_loops ? PlanUse::parts_and_loops : PlanUse::parts);
}

const PlanData& plan_for_parts(const Plan& plan) {
  const PlanData& whole = PlanAccess::data(plan);
  std::call_once(whole.parts_planned, [&] {
    PlanOptions options = whole.source.options;
    options.target = whole.target;
    whole.parts = plan_for_parts(whole.source.graph, std::move(options), false);
  });
  return *whole.parts;
}

}  // namespace detail

Plan plan(const Graph& graph, const PlanOptions& options) {
  const detail::GraphLists& lists = detail::GraphAccess::lists(graph);
  std::shared_ptr<detail::PlanData> data = detail::run_passes(lists, options);
  // What was set by hand stands.
  if (options.schedule == Schedule{} && options.in_place.empty()) {
    data = detail::within_aliased_workspace(lists, options, std::move(data));
  }
  data->source = {lists, options};
  return detail::PlanAccess::make(std::move(data));
}

}  // namespace mullion
