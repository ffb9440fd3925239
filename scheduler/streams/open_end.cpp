#include "mullion/scheduler/streams/open_end.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "mullion/scheduler/detail/plan_access.h"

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

std::vector<Demand> demand_of_rows(const Plan& plan, const std::string& output, Interval rows) {
  const GraphLists& graph = graph_behind(plan);
  const int tensor = PlanAccess::find(plan, output);
  std::vector<Demand> demand(graph.tensors.size());
  Box box = box_of(graph.tensors[tensor].shape);
  box[0] = rows;
  if (!is_empty(box)) demand[tensor] = box;
  return propagate_demand(graph, std::move(demand));
}

// The blocks of a carried op, and so its bits, follow from its shapes.
bool has_carried_op(const GraphLists& graph) {
  return std::any_of(graph.nodes.begin(), graph.nodes.end(), [](const auto& node) {
    const auto* compute = std::get_if<Compute>(&node->body);
    return compute != nullptr && compute->carry != nullptr;
  });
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
  return demand_of_rows(a, output, {0, rows}) == demand_of_rows(b, output, {0, rows});
}

// A row more, since extents are rounded.
std::int64_t Pace::sure_at(std::int64_t rows) const {
  return static_cast<std::int64_t>(std::ceil(real(rows + 1) * per_row)) + lag;
}

std::optional<Pace> pace_of(const ExtentPlan& shorter, const ExtentPlan& longer,
                            const std::string& output) {
  const GraphLists& graph = graph_behind(shorter.plan);
  if (!have_same_windows(shorter.plan, longer.plan) || has_carried_op(graph)) return std::nullopt;
  const Shape shape = shorter.plan.tensor(output).shape;
  const Shape other = longer.plan.tensor(output).shape;
  if (shape.rank() == 0 || shape[0] >= other[0] ||
      !std::equal(shape.begin() + 1, shape.end(), other.begin() + 1))
    return std::nullopt;
  Interval unsure{0, shape[0]};
  for (std::int64_t unlike = shape[0] + 1; unlike - unsure.lo > 1;) {
    const std::int64_t rows = std::midpoint(unsure.lo, unlike);
    (start_alike(shorter.plan, longer.plan, output, rows) ? unsure.lo : unlike) = rows;
  }
  Pace pace{real(longer.extent - shorter.extent) / real(other[0] - shape[0])};
  pace.lag = shorter.extent - static_cast<std::int64_t>(real(unsure.lo) * pace.per_row);
  const std::vector<Demand> at_end =
      demand_of_rows(shorter.plan, output, {std::max<std::int64_t>(unsure.lo - 1, 0), unsure.hi});
  for (const int input : graph.inputs) {
    if (!at_end[input] ||
        graph.tensors[input].shape == graph_behind(longer.plan).tensors[input].shape)
      continue;
    pace.back = std::max(pace.back, shorter.extent - (*at_end[input])[0].lo);
  }
  return std::max(pace.lag, pace.back) <= shorter.extent / 4 ? std::optional(pace) : std::nullopt;
}

}  // namespace mullion::detail
