// Demand and padding. Validity has files of its own.
#include "mullion/windows/detail/propagate.h"

#include <algorithm>

#include "mullion/windows/detail/access.h"
#include "mullion/windows/detail/pad_map.h"

namespace mullion::detail {
namespace {

void widen_demand(Demand& demand, const Box& box) {
  if (!is_empty(box)) demand = demand ? hull(*demand, box) : box;
}

void widen_padding(Padding& padding, const Box& box, const Shape& shape) {
  const Padding reach = reach_outside(box, shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    padding[axis] = {std::max(padding[axis].before, reach[axis].before),
                     std::max(padding[axis].after, reach[axis].after)};
  }
}

struct DemandStep {
  const Node& node;
  std::span<const TensorInfo> tensors;
  std::span<Demand> demand;

  const Shape& shape(std::size_t k) const { return tensors[node.inputs[k]].shape; }
  void need(std::size_t k, const Box& box) const { widen_demand(demand[node.inputs[k]], box); }

  void operator()(const Compute& compute) const {
    const std::optional<Box> window = execution_box(node, demand);
    if (!window) return;
    const Box indices = intersect(*window, box_of(compute.domain));
    for (std::size_t k = 0; k < compute.reads.size(); ++k) {
      Box box = touched(compute.reads[k], indices);
      if (is_empty(box)) continue;
      for (int axis = 0; axis < box.rank(); ++axis) {
        box[axis] = through_border(box[axis], shape(k)[axis], compute.reads[k].modes[axis]);
      }
      need(k, box);
    }
  }

  void operator()(const Move& move) const {
    for (std::size_t k = 0; k < move.maps.size(); ++k) {
      const Demand& asked = demand[node.outputs[k]];
      if (!asked) continue;
      const Box box = reshape_box(*asked, tensors[node.outputs[k]].shape, move.maps[k].domain);
      for (const Product& product : move.maps[k].products) {
        if (product.source == Product::fill) continue;
        if (const auto read = source_box(product, box)) need(product.source, *read);
      }
    }
  }

  void operator()(DynamicSlice) const {
    Demand asked = demand[node.outputs[0]];
    if (!asked) return;
    for (int axis = 0; axis < asked->rank(); ++axis) {
      (*asked)[axis].hi += shape(0)[axis] - tensors[node.outputs[0]].shape[axis];
    }
    need(0, *asked);
    need(1, box_of(shape(1)));
  }

  void operator()(DynamicUpdate) const {
    const Demand& asked = demand[node.outputs[0]];
    if (!asked) return;
    need(0, *asked);
    need(1, box_of(shape(1)));
    need(2, box_of(shape(2)));
  }
};

}  // namespace

std::optional<Box> execution_box(const Node& node, std::span<const Demand> demand) {
  const auto& compute = std::get<Compute>(node.body);
  Demand indices;
  for (std::size_t k = 0; k < node.outputs.size(); ++k) {
    const Demand& asked = demand[node.outputs[k]];
    if (asked) widen_demand(indices, writers_of(compute.writes[k], *asked, compute.domain));
  }
  if (!indices) return std::nullopt;
  for (int axis = 0; axis < indices->rank(); ++axis) {
    if (compute.unsplit[axis]) (*indices)[axis] = {0, compute.domain[axis]};
  }
  Box window = round_outwards(*indices, compute.step);
  for (const Axis& axis : compute.writes[0].axes) {  // The blocks of a carried op never overrun.
    if (axis.divisor > 1) window[axis.domain_axis] = (*indices)[axis.domain_axis];
  }
  return window;
}

void add_demand(const Node& node, std::span<const TensorInfo> tensors, std::span<Demand> demand) {
  std::visit(DemandStep{node, tensors, demand}, node.body);
}

std::vector<Demand> propagate_demand(const GraphLists& graph) {
  std::vector<Demand> demand(graph.tensors.size());
  for (int id : graph.outputs) widen_demand(demand[id], box_of(graph.tensors[id].shape));
  return propagate_demand(graph, std::move(demand));
}

std::vector<Demand> propagate_demand(const GraphLists& graph, std::vector<Demand> demand) {
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    add_demand(**node, graph.tensors, demand);
  }
  return demand;
}

std::vector<Reach> propagate_padding(const GraphLists& graph, std::span<const Demand> demand) {
  std::vector<Reach> reach;
  reach.reserve(graph.tensors.size());
  for (const TensorInfo& tensor : graph.tensors) {
    const Padding none = Padding::filled(tensor.shape.rank(), {});
    reach.push_back({none, none, none});
  }
  for (const auto& node : graph.nodes) {
    const auto* compute = std::get_if<Compute>(&node->body);
    const std::optional<Box> window = compute ? execution_box(*node, demand) : std::nullopt;
    if (!window) continue;
    const Box indices = intersect(*window, box_of(compute->domain));
    for (std::size_t k = 0; k < node->inputs.size(); ++k) {
      const int id = node->inputs[k];
      const Access& read = compute->reads[k];
      const Shape& shape = graph.tensors[id].shape;
      widen_padding(reach[id].halo, touched(read, indices), shape);
      widen_padding(reach[id].read, grow(touched(read, *window), read.overread), shape);
    }
    for (std::size_t k = 0; k < node->outputs.size(); ++k) {
      const int id = node->outputs[k];
      widen_padding(reach[id].written, touched(compute->writes[k], *window),
                    graph.tensors[id].shape);
    }
  }
  return reach;
}

}  // namespace mullion::detail
