#include "mullion/scheduler/streams/open_end.h"

#include <algorithm>

#include "mullion/scheduler/run/plan_data.h"

namespace mullion::detail {
namespace {

const GraphLists& graph_behind(const Plan& plan) { return PlanAccess::data(plan).source.graph; }

bool read_alike(const Access& a, const Access& b) {
  return std::equal(a.axes.begin(), a.axes.end(), b.axes.begin(), b.axes.end(),
                    [](const Axis& x, const Axis& y) {
                      return x.domain_axis == y.domain_axis && x.scale == y.scale &&
                             x.offset == y.offset && x.divisor == y.divisor && x.size == y.size;
                    });
}

// What the first or the last index of each tensor that grows needs.
std::vector<Demand> demand_at(const GraphLists& graph, const GraphLists& other, bool end) {
  std::vector<Demand> demand(graph.tensors.size());
  for (std::size_t id = 0; id < demand.size(); ++id) {
    const Shape& shape = graph.tensors[id].shape;
    Box box = box_of(shape);
    if (shape == other.tensors[id].shape || is_empty(box)) continue;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] == other.tensors[id].shape[axis]) continue;
      box[axis] = end ? Interval{shape[axis] - 1, shape[axis]} : Interval{0, 1};
    }
    demand[id] = box;
  }
  return propagate_demand(graph, std::move(demand));
}

}  // namespace

bool have_same_windows(const Plan& a, const Plan& b) {
  const GraphLists& x = graph_behind(a);
  const GraphLists& y = graph_behind(b);
  const auto same_rank = [](const TensorInfo& s, const TensorInfo& t) {
    return s.shape.rank() == t.shape.rank();
  };
  const auto same_op = [](const auto& m, const auto& n) {
    const auto* p = std::get_if<Compute>(&m->body);
    const auto* q = std::get_if<Compute>(&n->body);
    if (m->op != n->op || m->inputs != n->inputs) return false;
    return p == nullptr || q == nullptr ||
           std::equal(p->reads.begin(), p->reads.end(), q->reads.begin(), q->reads.end(),
                      read_alike);
  };
  return std::equal(x.tensors.begin(), x.tensors.end(), y.tensors.begin(), y.tensors.end(),
                    same_rank) &&
         std::equal(x.nodes.begin(), x.nodes.end(), y.nodes.begin(), y.nodes.end(), same_op);
}

bool start_alike(const Plan& a, const Plan& b, const std::string& output, std::int64_t rows) {
  const auto needs = [&](const Plan& plan) {
    const GraphLists& graph = graph_behind(plan);
    const int tensor = PlanAccess::find(plan, output);
    std::vector<Demand> demand(graph.tensors.size());
    demand[tensor] = box_of(graph.tensors[tensor].shape);
    (*demand[tensor])[0].hi = rows;
    return propagate_demand(graph, std::move(demand));
  };
  if (rows == 0) return true;
  const std::vector<Demand> x = needs(a);
  const std::vector<Demand> y = needs(b);
  const std::vector<int>& inputs = graph_behind(a).inputs;
  return std::all_of(inputs.begin(), inputs.end(), [&](int input) { return x[input] == y[input]; });
}

std::optional<std::int64_t> find_lag(const Plan& shorter, const Plan& longer, std::int64_t extent) {
  const GraphLists& graph = graph_behind(shorter);
  const GraphLists& other = graph_behind(longer);
  // The blocks of a carried op, and so its bits, follow from its shapes.
  const auto is_carried = [](const auto& node) {
    const auto* compute = std::get_if<Compute>(&node->body);
    return compute != nullptr && compute->carry != nullptr;
  };
  if (!have_same_windows(shorter, longer) ||
      std::any_of(graph.nodes.begin(), graph.nodes.end(), is_carried))
    return std::nullopt;
  const std::vector<Demand> at_start = demand_at(graph, other, false);
  const std::vector<Demand> at_other_start = demand_at(other, graph, false);
  const std::vector<Demand> at_end = demand_at(graph, other, true);
  std::int64_t lag = 1;
  for (const int input : graph.inputs) {
    if (graph.tensors[input].shape == other.tensors[input].shape || !at_end[input]) continue;
    if (at_start[input] != at_other_start[input]) return std::nullopt;
    lag = std::max(lag, extent - (*at_end[input])[0].lo);
  }
  return lag <= extent / 4 ? std::optional(lag) : std::nullopt;
}

}  // namespace mullion::detail
