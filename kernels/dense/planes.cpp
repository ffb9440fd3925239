#include "mullion/kernels/dense/planes.h"

#include <algorithm>
#include <utility>

#include "mullion/core/detail/walk.h"

namespace mullion::detail {
namespace {

// The steps of a call, which all its rows share.
PlaneProducts plane_steps(const Layer& layer, const Call& call) {
  const Index& in = call.inputs[0].strides();
  const Index& weights = call.inputs[1].strides();
  PlaneProducts job{.columns = call.tile.back().extent(),
                    .out_step = call.outputs[0].strides()[1],
                    .weights_step = weights[0]};
  job.sums.back() = {layer.inputs, in[1], weights[1]};
  for (int a = 0; a < layer.axes.rank(); ++a) {
    job.sums[most_tap_axes - layer.axes.rank() + a] = {
        layer.axes[a].size, layer.axes[a].dilation * in[2 + a], weights[2 + a]};
  }
  // The innermost loop should be a long one.
  if (layer.inputs == 1) std::rotate(job.sums.begin(), job.sums.end() - 1, job.sums.end());
  return job;
}

void run_planes(const Layer& layer, const PlaneLoops& loops, const Call& call) {
  PlaneProducts job = plane_steps(layer, call);
  Box rows = call.tile;
  rows[1] = {0, layer.groups};
  for_each_row(rows, [&](Index at) {
    const std::int64_t first = at[1] * layer.outputs;
    Index from = at;
    from[1] = at[1] * layer.inputs;
    for (int a = 0; a < layer.axes.rank(); ++a)
      from[2 + a] = at[2 + a] * layer.axes[a].stride - layer.axes[a].before;
    at[1] = first;
    job.in = reinterpret_cast<const float*>(address(call.inputs[0], from));
    job.out = reinterpret_cast<float*>(address(call.outputs[0], at));
    job.weights = static_cast<const float*>(call.inputs[1].data()) + first * job.weights_step;
    if (call.inputs.size() > 2) job.bias = static_cast<const float*>(call.inputs[2].data()) + first;
    job.outputs = layer.outputs;
    call.progress(job.outputs * job.columns * size_of(DType::f32));
    loops.run(job);
  });
}

}  // namespace

bool prefers_planes(const Layer& layer) {
  // In operations for each element of the input, with the widest vectors.
  constexpr double lanes = 16;
  constexpr double turning = 2;
  constexpr double unaligned = 1.3;
  constexpr std::int64_t least_columns = 48;
  const std::int64_t columns = layer.shape[layer.shape.rank() - 2];
  // A depthwise layer fills its vectors with groups, and 8 channels fill the narrower ones.
  const std::int64_t filled =
      layer.inputs == 1 && layer.outputs == 1 ? layer.groups : layer.outputs;
  if (layer.transposed || layer.axes.back().stride > 1 || columns < least_columns ||
      layer.inputs == 0 || filled % 8 == 0) {
    return false;
  }
  double taps = 1;
  for (const TapAxis& axis : layer.axes)
    taps *= static_cast<double>(axis.size) / static_cast<double>(axis.stride);
  return taps * (1 - unaligned * static_cast<double>(filled) / lanes) > turning;
}

Value add_planar_conv(const Layer& layer, Kernel kernel, std::span<const Value> inputs,
                      const Target& target) {
  const PlaneLoops loops = plane_loops();
  const auto products = static_cast<double>(layer.taps() * layer.inputs);
  // With one output, a product takes as long as its two loads.
  kernel.options = {
      .unsplit_axes = {1},
      .cost = (products + 1) * (layer.outputs == 1 ? 2 : 1) * target.costs.vector_op / loops.lanes};
  kernel.run = [layer, loops](const Call& call) { run_planes(layer, loops, call); };
  const Shape shape = kernel.writes[0].shape;
  return add_node(layer, resolved(std::move(kernel), inputs), inputs, shape);
}

}  // namespace mullion::detail
