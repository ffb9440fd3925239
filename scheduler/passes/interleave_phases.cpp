// A move that merges axes, as a pixel shuffle does, has a finer domain than its result's shape. Its
// readers' tiles are not boxes of that domain, so it would be stored whole. If the merged axes are
// short but for one, this pass gives the map a product for each of their indices, which is a phase:
//
//   domain [H, 2]:   y[i, p] = x[p, i]       becomes
//   domain [2 H]:    y[2 i] = x[0, i]   and   y[2 i + 1] = x[1, i]
//
// That map can run in the tiles between two kernels.
#include <algorithm>
#include <optional>
#include <utility>

#include "mullion/core/detail/walk.h"
#include "mullion/scheduler/passes/passes.h"
#include "mullion/windows/detail/redomain.h"
#include "mullion/windows/detail/reshape_map.h"
#include "mullion/windows/detail/runs.h"

namespace mullion::detail {
namespace {

constexpr std::int64_t most_phases = 64;

// How the axes of a domain make up those of a shape that it refines.
struct MergedAxes {
  PerAxis<int> into;  // For each axis of the domain, like the next: the axis of the shape.
  Index strides;      // Along that axis.
  PerAxis<int> kept;  // For each axis of the shape, the longest that goes into it, or -1.
  Shape phases;       // The domain, with the kept axes as 1.
};

MergedAxes merged_axes(const Shape& domain, const Shape& shape) {
  const Index fine = dense_strides(domain);
  const Index coarse = dense_strides(shape);
  MergedAxes axes{.kept = PerAxis<int>::filled(shape.rank(), -1), .phases = domain};
  for (int d = 0, a = 0; d < domain.rank(); ++d) {
    while (coarse[a] > fine[d]) ++a;
    axes.into.push_back(a);
    axes.strides.push_back(fine[d] / coarse[a]);
    if (domain[d] > (axes.kept[a] < 0 ? 1 : domain[axes.kept[a]])) axes.kept[a] = d;
  }
  for (const int d : axes.kept) {
    if (d >= 0) axes.phases[d] = 1;
  }
  return axes;
}

// Moves each index i of runs that do not repeat to first + i * stride.
MapAxis spread_out(MapAxis axis, std::int64_t first, std::int64_t stride) {
  for (Run& run : axis.runs) {
    run.at = first + run.at * stride;
    if (stride > 1) run = repeated({run.at, 1, run.from}, run.count, stride, run.step);
  }
  return axis;
}

// Nothing if the product has no element in this phase.
std::optional<Product> phase_of(const Product& product, const MergedAxes& axes,
                                const Index& phase) {
  Product part{product.source, product.fill_bits, product.origin};
  Index first = Index::filled(axes.kept.rank(), 0);
  for (int d = 0; d < phase.rank(); ++d) {
    if (axes.kept[axes.into[d]] == d) continue;
    const MapAxis& axis = product.axes[d];
    const auto run = std::ranges::find_if(axis.runs, [&](const Run& candidate) {
      return candidate.at <= phase[d] && phase[d] < candidate.span().hi;
    });
    if (run == axis.runs.end()) return std::nullopt;
    if (axis.source_axis >= 0)
      part.origin[axis.source_axis] += run->from + (phase[d] - run->at) * run->step;
    first[axes.into[d]] += phase[d] * axes.strides[d];
  }
  for (int a = 0; a < first.rank(); ++a) {
    const int d = axes.kept[a];
    part.axes.push_back(d < 0 ? MapAxis{-1, {Run{}}}
                              : spread_out(product.axes[d], first[a], axes.strides[d]));
  }
  return part;
}

bool has_repeats(const Product& product) {
  return std::ranges::any_of(product.axes, [](const MapAxis& axis) {
    return std::ranges::any_of(axis.runs, [](const Run& run) { return run.repeats > 1; });
  });
}

std::optional<IndexMap> in_phases(const IndexMap& map, const Shape& shape) {
  if (!refines(map.domain, shape) || std::ranges::any_of(map.products, has_repeats))
    return std::nullopt;
  const MergedAxes axes = merged_axes(map.domain, shape);
  if (volume(axes.phases) > most_phases / std::ssize(map.products)) return std::nullopt;
  IndexMap result{shape};
  for (const Product& product : map.products) {
    for_each_index(box_of(axes.phases), [&](const Index& phase) {
      if (auto part = phase_of(product, axes, phase)) result.products.push_back(std::move(*part));
    });
  }
  return result;
}

// A bare reshape is a view, and a tensor that stays in the cache is best moved at once.
bool lies_between_kernels(const Program& program, const Node& move) {
  const std::vector<TensorInfo>& tensors = program.graph.tensors;
  const int output = move.outputs[0];
  const auto is_computed = [&](int tensor) {
    return tensors[tensor].producer >= 0 && runs_in_tiles(program.node(tensors[tensor].producer));
  };
  return !program.tensors[output].output && !program.tensors[output].cut &&
         program.demanded_bytes(output) > program.plan.target.caches.l2 &&
         std::ranges::any_of(move.inputs, is_computed) &&
         !is_reshape(*map_of(move), tensors[move.inputs[0]].shape) &&
         std::ranges::all_of(program.readers(output),
                             [&](Use use) { return runs_in_tiles(program.node(use.node)); });
}

}  // namespace

void interleave_phases(Program& program) {
  if (!program.at_least(Strategy::fused)) return;
  bool any = false;
  for (std::shared_ptr<const Node>& node : program.graph.nodes) {
    const Shape& shape = program.graph.tensors[node->outputs[0]].shape;
    const IndexMap* map = map_of(*node);
    if (map == nullptr || map->domain == shape || !lies_between_kernels(program, *node)) continue;
    std::optional<IndexMap> phased = in_phases(*map, shape);
    if (!phased) continue;
    node = move_node(node->op, std::move(*phased), node->inputs, node->outputs[0]);
    any = true;
  }
  if (any) prune(program);
}

}  // namespace mullion::detail
