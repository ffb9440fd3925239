#include "mullion/scheduler/ranks/rank_plan.h"

#include <algorithm>
#include <set>

#include "mullion/core/detail/choices.h"
#include "mullion/core/detail/text.h"
#include "mullion/scheduler/detail/plan_access.h"
#include "mullion/scheduler/parts/ports.h"
#include "mullion/scheduler/ranks/messages.h"
#include "mullion/scheduler/ranks/strides.h"
#include "mullion/windows/iteration/iteration.h"

namespace mullion::detail {
namespace {

constexpr int most_ranks = 1 << 16;
constexpr int most_steps_per_exchange = 256;

// What the options say of the outer graph's tensors does not hold for a body.
PlanOptions options_for_bodies(const PlanOptions& options) {
  return {.schedule = {options.schedule.strategy, options.schedule.tile},
          .threads = options.threads,
          .caches = options.caches,
          .checked = options.checked,
          .target = options.target,
          .codegen = options.codegen};
}

class RankPlanner {
 public:
  RankPlanner(std::shared_ptr<const PlanData> parts, const PlanOptions& for_bodies,
              const RankRequest& request, const Shape& grid)
      : plan_{std::move(parts), request.ranks},
        parts_(plan_.parts()),
        for_bodies_(for_bodies),
        request_(request),
        grid_(grid),
        tracer_(parts_),
        given_(given_to_every_part(parts_)),
        steps_(given_.size(), -1) {
    for (const TensorInfo& tensor : parts_.graph.tensors) stored_.push_back(box_of(tensor.shape));
    for (const Root& root : parts_.roots) stored_[root.tensor] = root.box;
    for (int step = 0; step < std::ssize(parts_.steps); ++step) {
      for (const int tensor : parts_.steps[step].outputs) steps_[tensor] = step;
    }
  }

  // Each has its blocks, in the order of the ports.
  RankPlan plan(std::vector<Holding> inputs, std::vector<Holding> outputs) && {
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      inputs[k].tensor = tensor_of(parts_, parts_.inputs[k]);
      mark_ready(plan_.inputs.emplace_back(add(std::move(inputs[k]))));
    }
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      outputs[k].tensor = tensor_of(parts_, parts_.outputs[k]);
      pending_.push_back(plan_.outputs.emplace_back(add(std::move(outputs[k]))));
    }
    for (const Step& step : parts_.steps) {
      if (std::holds_alternative<LoopStep>(step.work) && plan_.ranks > 1) add_loop(step);
    }
    compute(pending_);
    return std::move(plan_);
  }

 private:
  const Shape& shape(int tensor) const { return parts_.graph.tensors[tensor].shape; }
  int tensor_in(int holding) const { return plan_.holdings[holding].tensor; }
  bool is_whole(int holding) const {
    return !gap_in(plan_.holdings[holding].blocks, stored_[tensor_in(holding)]);
  }

  int add(Holding holding) {
    plan_.holdings.push_back(std::move(holding));
    return static_cast<int>(plan_.holdings.size()) - 1;
  }

  // The holding of an output, if later phases can read it there; and otherwise a new one.
  int holding_for(int tensor) {
    const auto output = std::find_if(pending_.begin(), pending_.end(), [&](int holding) {
      return tensor_in(holding) == tensor && is_whole(holding);
    });
    if (output != pending_.end()) return *output;
    return add({tensor, divide(stored_[tensor], grid_, plan_.ranks)});
  }

  void mark_ready(int holding) {
    std::erase(pending_, holding);
    if (given_[tensor_in(holding)] && parts_.graph.tensors[tensor_in(holding)].constant) return;
    if (!is_whole(holding)) return;
    ready_.try_emplace(tensor_in(holding), holding);
    given_[tensor_in(holding)] = true;
  }

  // Partial results are small, so it is they that travel, and not what they are made from.
  bool is_partial(int tensor) const {
    const auto* compute =
        std::get_if<Compute>(&parts_.graph.nodes[parts_.graph.tensors[tensor].producer]->body);
    return compute != nullptr &&
           std::any_of(compute->writes[0].axes.begin(), compute->writes[0].axes.end(),
                       [](const Axis& axis) { return axis.divisor > 1; });
  }

  // The last tensor that the busiest rank computes far more than its share of, if a message is
  // cheaper than that. Its bytes do not count, since that rank would need those of its operands.
  int find_barrier(const Phase& phase, const std::vector<double>& most_ns) {
    if (plan_.ranks == 1) return -1;
    std::vector<TensorBox> all;
    for (const int holding : phase.writes) {
      all.push_back({tensor_in(holding), hull_of(plan_.holdings[holding].blocks)});
    }
    const Part whole = tracer_.trace(all, given_);
    std::vector<double> share(most_ns.size());
    for (const Part::Run& run : whole.runs) share[run.step] += run.ns / plan_.ranks;
    int found = -1;
    double excess = 0;
    for (std::size_t step = 0; step < share.size(); ++step) {
      excess += most_ns[step] - share[step];
      // Halos that are computed twice add a part of a share, and a reduction all the other shares.
      const bool repeated = most_ns[step] > std::min(0.9 * plan_.ranks, 4.0) * share[step] &&
                            excess > exchange_ns({.messages = 1}, parts_.target);
      for (const int tensor : parts_.steps[step].outputs) {
        if (may_be_barrier(whole, tensor) && (repeated || is_partial(tensor))) found = tensor;
      }
    }
    return found;
  }

  // Also gives the time of each step on the rank that takes the longest over it.
  Phase trace_phase(const std::vector<int>& writes, std::vector<double>& most_ns) {
    Phase phase{.writes = writes, .given = given_};
    std::set<int> reads;
    most_ns.assign(parts_.steps.size(), 0);
    for (int rank = 0; rank < plan_.ranks; ++rank) {
      const Part part = tracer_.trace(boxes_of_rank(plan_, phase, rank), given_);
      std::vector<HeldBox>& needs = phase.needs.emplace_back();
      for (const auto& [tensor, holding] : ready_) {
        for (const Box& box : part.needs[tensor]) needs.push_back({holding, box});
        if (!part.needs[tensor].empty()) reads.insert(holding);
      }
      std::vector<double> ns(most_ns.size());
      for (const Part::Run& run : part.runs) {
        most_ns[run.step] = std::max(most_ns[run.step], ns[run.step] += run.ns);
      }
      phase.ns = std::max(phase.ns, part.ns());
    }
    phase.reads.assign(reads.begin(), reads.end());
    return phase;
  }

  // A block of rows and a block of columns that are traced together need all that lies around both.
  bool is_cheaper_apart(const Phase& phase) {
    if (phase.writes.size() == 1) return false;
    const std::vector<TensorBox> boxes = boxes_of_rank(plan_, phase, plan_.ranks / 2);
    const auto cost = [&](std::span<const TensorBox> wanted) {
      const Part part = tracer_.trace(wanted, given_);
      double ns = part.ns();
      for (const auto& [tensor, holding] : ready_) {
        ns += needed_bytes(parts_, part, tensor) * parts_.target.costs.memory_byte;
      }
      return ns;
    };
    double apart = 0;
    for (const TensorBox& box : boxes) apart += cost({&box, 1});
    return 1.1 * apart < cost(boxes);
  }

  // No two of the holdings are of one tensor.
  void compute(std::vector<int> writes) {
    std::vector<double> most_ns;
    while (!writes.empty()) {
      Phase phase = trace_phase(writes, most_ns);
      const int barrier = find_barrier(phase, most_ns);
      if (barrier < 0 && is_cheaper_apart(phase)) {
        for (const int holding : writes) compute({holding});
        return;
      }
      if (barrier < 0) {
        plan_.phases.emplace_back(std::move(phase));
        for (const int holding : writes) mark_ready(holding);
        return;
      }
      // What does not come after the barrier may share work with it.
      const auto later = std::stable_partition(writes.begin(), writes.end(), [&](int holding) {
        return steps_[tensor_in(holding)] <= steps_[barrier];
      });
      std::vector<int> first(writes.begin(), later);
      writes.erase(writes.begin(), later);
      first.push_back(holding_for(barrier));
      compute(first);
    }
  }

  int held_as(int tensor, const Division& blocks) {
    const auto ready = ready_.find(tensor);
    if (ready != ready_.end() && plan_.holdings[ready->second].blocks == blocks)
      return ready->second;
    const int holding = add({tensor, blocks});
    compute({holding});
    return holding;
  }

  int held_anyhow(int tensor) {
    if (const auto ready = ready_.find(tensor); ready != ready_.end()) return ready->second;
    const int holding = holding_for(tensor);
    compute({holding});
    return holding;
  }

  Division everywhere(const Shape& extents) const { return Division(plan_.ranks, box_of(extents)); }

  RankPlan plan_steps(const LoopPhase& loop, int steps, bool tested) const {
    const Iteration& iteration = *loop.iteration;
    std::vector<Holding> inputs;
    inputs.reserve(iteration.body.inputs.size());
    for (int k = 0; k < std::ssize(iteration.body.inputs); ++k) {
      inputs.push_back({-1, plan_.holdings[loop.operands[k]].blocks, k >= iteration.states()});
    }
    std::vector<Holding> outputs(inputs.begin(), inputs.begin() + iteration.states());
    for (const int state : states_left_alone(loop, steps)) {
      for (Box& block : outputs[state].blocks) block[0] = {};
    }
    if (tested) outputs.push_back({-1, everywhere(iteration.body.tensors[iteration.until].shape)});
    const Graph graph = unrolled(iteration, steps, tested);
    RankPlan plan = RankPlanner(plan_for_parts(GraphAccess::lists(graph), for_bodies_, true),
                                for_bodies_, request_, grid_)
                        .plan(std::move(inputs), std::move(outputs));
    plan.steps = steps;
    return plan;
  }

  void add_loop(const Step& step) {
    const Node& node = *step.nodes[0];
    LoopPhase loop{iteration_of(node), describe(node, parts_.graph)};
    const Iteration& iteration = *loop.iteration;
    for (int k = 0; k < std::ssize(node.outputs); ++k) {
      const int tensor = node.outputs[k];
      loop.results.push_back(k < iteration.states() ? holding_for(tensor)
                                                    : add({tensor, everywhere({})}));
    }
    for (int k = 0; k < std::ssize(node.inputs); ++k) {
      const int tensor = node.inputs[k];
      loop.operands.push_back(
          k < iteration.states() ? held_as(tensor, Division(plan_.holdings[loop.results[k]].blocks))
          : k < std::ssize(iteration.body.inputs) ? held_anyhow(tensor)
                                                  : held_as(tensor, everywhere(shape(tensor))));
    }
    choose_strides(loop, plan_, *std::get<LoopStep>(step.work).plan, request_.steps_per_exchange,
                   [&](int steps) { return plan_steps(loop, steps, false); });
    if (iteration.tests()) loop.tested = std::make_shared<RankPlan>(plan_steps(loop, 1, true));
    for (const int holding : loop.results) mark_ready(holding);
    plan_.phases.emplace_back(std::move(loop));
  }

  RankPlan plan_;
  const PlanData& parts_;
  const PlanOptions& for_bodies_;
  const RankRequest& request_;
  Shape grid_;
  PartTracer tracer_;
  std::vector<bool> given_;
  std::vector<Box> stored_;   // All that the plan computes of each tensor.
  std::vector<int> steps_;    // That writes each tensor.
  std::map<int, int> ready_;  // By tensor, the holding that later phases read.
  std::vector<int> pending_;  // The outputs that no phase writes yet.
};

void check_request(const PlanData& plan, const RankRequest& request) {
  if (request.ranks < 1 || request.ranks > most_ranks) {
    fail(ErrorCode::limit, "the number of ranks must be from 1 to ", most_ranks, ", but is ",
         request.ranks);
  }
  if (request.steps_per_exchange < 0 || request.steps_per_exchange > most_steps_per_exchange) {
    fail(ErrorCode::limit, "steps_per_exchange must be from 0 to ", most_steps_per_exchange,
         ", but is ", request.steps_per_exchange);
  }
  std::vector<std::string_view> names;
  for (const auto* ports : {&plan.inputs, &plan.outputs}) {
    for (const Port& port : *ports) names.emplace_back(plan.graph.tensors[port.tensor].name);
  }
  for (const auto& [name, blocks] : request.blocks) {
    if (std::find(names.begin(), names.end(), name) == names.end()) {
      fail(ErrorCode::invalid_argument, "blocks: the graph has no input or output named ",
           quote(name), advice_among(name, names, "inputs and outputs"));
    }
    if (std::ssize(blocks) != request.ranks) {
      fail(ErrorCode::invalid_argument, "blocks: ", quote(name), " has ", blocks.size(),
           ", but there are ", request.ranks, " ranks");
    }
  }
  for (const auto& [name, box] : request.boxes) {
    check_box(plan.graph.tensors[output_named(plan, name)], "output", box);
    if (!request.blocks.contains(name)) continue;
    fail(ErrorCode::invalid_argument, "output ", quote(name), " has both a box and blocks");
  }
}

std::vector<Holding> divide_ports(const PlanData& plan, const RankRequest& request,
                                  const Shape& grid, bool inputs) {
  std::vector<Holding> holdings;
  for (const Port& port : inputs ? plan.inputs : plan.outputs) {
    const TensorInfo& tensor = plan.graph.tensors[port.tensor];
    const auto given = request.blocks.find(tensor.name);
    if (given == request.blocks.end()) {
      const bool has_box = !inputs && request.boxes.contains(tensor.name);
      const Box box = has_box ? request.boxes.at(tensor.name) : box_of(tensor.shape);
      const bool is_input =
          std::count(plan.graph.inputs.begin(), plan.graph.inputs.end(), port.tensor) > 0;
      holdings.push_back({-1, divide(is_input ? box_of(tensor.shape) : box, grid, request.ranks)});
      for (Box& block : holdings.back().blocks) block = clamped(block, box);
      continue;
    }
    for (const Box& block : given->second) check_box(tensor, inputs ? "input" : "output", block);
    if (const std::optional<Box> gap =
            inputs ? gap_in(given->second, box_of(tensor.shape)) : std::nullopt) {
      fail(ErrorCode::invalid_argument, "blocks: no rank holds ", *gap, " of input ",
           describe(tensor));
    }
    holdings.push_back({-1, given->second});
  }
  return holdings;
}

}  // namespace

std::vector<TensorBox> boxes_of_rank(const RankPlan& plan, const Phase& phase, int rank) {
  std::vector<TensorBox> boxes;
  boxes.reserve(phase.writes.size());
  for (const int holding : phase.writes) {
    boxes.push_back({plan.holdings[holding].tensor, plan.holdings[holding].blocks[rank]});
  }
  return boxes;
}

RankPlan plan_for_ranks(const Graph& graph, const PlanOptions& options,
                        const RankRequest& request) {
  const auto owner = plan_for_parts(GraphAccess::lists(graph), options, request.ranks > 1);
  const PlanData& parts = *owner;
  check_request(parts, request);
  const PlanOptions for_bodies = options_for_bodies(options);
  const Shape grid = choose_rank_grid(parts, for_bodies, request.ranks);
  return RankPlanner(owner, for_bodies, request, grid)
      .plan(divide_ports(parts, request, grid, true), divide_ports(parts, request, grid, false));
}

}  // namespace mullion::detail
