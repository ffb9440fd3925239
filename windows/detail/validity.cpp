// The forward walk. Every kind of op is put in terms of windows and maps.
#include "mullion/windows/detail/validity.h"

#include <algorithm>

#include "mullion/windows/detail/propagate.h"
#include "mullion/windows/iteration/iteration.h"

namespace mullion::detail {
namespace {

// How many tensors the steps of all a graph's loops may look at.
constexpr std::int64_t loop_effort = 1 << 18;

Access access_of_axes(const PerAxis<Axis>& axes, Mode mode) {
  return {.axes = axes,
          .modes = PerAxis<Mode>::filled(axes.rank(), mode),
          .overread = Padding::filled(axes.rank(), {})};
}

// The window by which an output's element depends on the indices that write it.
Access inverse_of(const Access& write, const Shape& domain) {
  PerAxis<Axis> axes;
  for (std::int64_t extent : domain) axes.push_back({.size = extent});
  for (int a = 0; a < write.axes.rank(); ++a) {
    const Axis& axis = write.axes[a];
    if (axis.domain_axis < 0) continue;
    axes[axis.domain_axis] = {
        .domain_axis = a, .scale = 1, .offset = -axis.offset, .divisor = axis.scale};
  }
  return access_of_axes(axes, Mode::undefined);
}

// Index i of `part` meets i + [0, slack] of `whole`, for one start or another. Seen from `whole`,
// that is i + [-slack, 0] of `part`.
Access for_every_start(const Shape& whole, const Shape& part, bool from_whole) {
  PerAxis<Axis> axes;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    const std::int64_t slack = whole[axis] - part[axis];
    axes.push_back(
        {.domain_axis = axis, .scale = 1, .offset = from_whole ? -slack : 0, .size = slack + 1});
  }
  return access_of_axes(axes, Mode::constant);
}

// The window by which an index of a scan depends on those that come before it.
Access running_window(const Shape& domain, Compute::Running running) {
  PerAxis<Axis> axes;
  for (int axis = 0; axis < domain.rank(); ++axis)
    axes.push_back({.domain_axis = axis, .scale = 1});
  axes[running.axis].size = domain[running.axis];
  if (!running.reversed) axes[running.axis].offset = 1 - domain[running.axis];
  return access_of_axes(axes, Mode::constant);
}

struct ValidityStep {
  const Node& node;
  std::span<const TensorInfo> tensors;
  std::span<Region> valid;
  std::int64_t& effort;

  const Region& input(std::size_t k) const { return valid[node.inputs[k]]; }
  const Shape& shape(std::size_t k) const { return tensors[node.outputs[k]].shape; }
  Region& output(std::size_t k) const { return valid[node.outputs[k]]; }

  void through_loop(const Iteration& iteration) const {
    std::vector<Region> operands;
    for (const int id : node.inputs) operands.push_back(valid[id]);
    const std::vector<Region> results = valid_results(iteration, operands, effort);
    for (std::size_t k = 0; k < results.size(); ++k) output(k) = results[k];
  }

  void operator()(const Compute& compute) const {
    if (compute.iteration) return through_loop(*compute.iteration);
    Region indices = Region::all(compute.domain);
    for (std::size_t k = 0; k < compute.reads.size(); ++k) {
      const Region own = valid_indices(input(k), compute.reads[k], compute.domain);
      if (!own.is_all()) indices = indices & own;
    }
    if (compute.running.axis >= 0 && !indices.is_all()) {
      indices =
          valid_indices(indices, running_window(compute.domain, compute.running), compute.domain);
    }
    for (std::size_t k = 0; k < compute.writes.size(); ++k) {
      output(k) =
          indices.is_all()
              ? Region::all(shape(k))
              : valid_indices(indices, inverse_of(compute.writes[k], compute.domain), shape(k));
    }
  }

  void operator()(const Move& move) const {
    for (std::size_t k = 0; k < move.maps.size(); ++k) {
      const IndexMap& map = move.maps[k];
      Region indices = Region::all(map.domain);
      for (const Product& product : map.products) {
        if (product.source == Product::fill || input(product.source).is_all()) continue;
        indices = indices & valid_indices(input(product.source), product, map.domain);
      }
      output(k) = reshaped(indices, shape(k));
    }
  }

  void operator()(DynamicSlice) const {
    if (!input(1).is_all() || volume(shape(0)) == 0) {
      output(0) = Region::none(shape(0));
    } else {
      output(0) =
          valid_indices(input(0), for_every_start(input(0).shape(), shape(0), false), shape(0));
    }
  }

  void operator()(DynamicUpdate) const {
    const Shape& update = input(1).shape();
    if (!input(2).is_all()) {
      output(0) = Region::none(shape(0));
      return;
    }
    Box always_overwritten;
    for (int axis = 0; axis < update.rank(); ++axis) {
      always_overwritten.push_back({shape(0)[axis] - update[axis], update[axis]});
    }
    output(0) = input(0) | Region::of(shape(0), always_overwritten);
    if (input(1).is_all()) return;
    output(0) =
        output(0) & valid_indices(input(1), for_every_start(shape(0), update, true), shape(0));
  }
};

}  // namespace

std::vector<Region> propagate_validity(const GraphLists& graph, std::span<const Region> inputs,
                                       std::int64_t& effort) {
  std::vector<Region> valid;
  valid.reserve(graph.tensors.size());
  for (const TensorInfo& tensor : graph.tensors) valid.push_back(Region::all(tensor.shape));
  for (std::size_t k = 0; k < inputs.size(); ++k) valid[graph.inputs[k]] = inputs[k];
  for (const auto& node : graph.nodes) {
    std::visit(ValidityStep{*node, graph.tensors, valid, effort}, node->body);
  }
  return valid;
}

std::vector<Region> propagate_validity(const GraphLists& graph) {
  std::vector<Region> inputs;
  inputs.reserve(graph.inputs.size());
  for (const int id : graph.inputs) {
    const TensorInfo& input = graph.tensors[id];
    inputs.push_back(input.valid ? Region::of(input.shape, *input.valid)
                                 : Region::all(input.shape));
  }
  std::int64_t effort = loop_effort;
  return propagate_validity(graph, inputs, effort);
}

}  // namespace mullion::detail
