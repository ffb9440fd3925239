// The two nodes of a layer, and the packing of its weights.
#include "mullion/kernels/dense/layer.h"

#include <cstring>
#include <utility>
#include <vector>

#include "mullion/core/detail/walk.h"
#include "mullion/windows/detail/graph_data.h"

namespace mullion::detail {
namespace {

// From this size on, tiles may part the output channels, so that threads can share out the weights.
constexpr std::int64_t least_parted_weights = 256 << 10;

// With fewer channels, a tap is too short to be worth a pass over the sums of its own.
constexpr std::int64_t least_clipped_inputs = 128;

ProductLoops loops_for(const Layer& layer, bool depthwise, DType type) {
  if (!depthwise) return dense_loops(type);
  const TapAxis& row = layer.axes.back();
  const bool together = row.dilation == 1 && !layer.transposed && !layer.clips;
  return depthwise_loops(together ? row.size : 1, row.stride);
}

// In elements, from the weights of one output channel, input channel or group to the next.
struct WeightSteps {
  std::int64_t output = 0;
  std::int64_t input = 0;
  std::int64_t group = 0;
};

WeightSteps weight_steps(const Layer& layer, const Packing& packing, const Index& strides) {
  const std::int64_t first = strides[layer.batch_axes];
  const std::int64_t second = strides[layer.batch_axes + 1];
  const bool inputs_first = layer.axes.rank() == 0 || (layer.transposed && !packing.depthwise);
  return inputs_first ? WeightSteps{second, first, first * layer.inputs}
                      : WeightSteps{first, second, first * layer.outputs};
}

// `at` is the index of the block, after those of the batch.
template <class T>
void pack_block(const Layer& layer, const Packing& packing, const Call& call, Index at) {
  const Packing::Block block = packing.block(at.back());
  const std::int64_t width = round_up(block.count, packing.loops.lanes);
  at.push_back(0);
  auto* row = reinterpret_cast<T*>(address(call.outputs[0], at));
  std::memset(row, 0, packing.rows * packing.width * sizeof(T));
  for (std::int64_t m = 0; call.inputs.size() > 1 && m < block.count; ++m) {
    row[m] = call.in<T>(1)(block.group * packing.outputs + block.first + m);
  }
  if (layer.inputs == 0) return;

  const AnyView& weights = call.inputs[0];
  const WeightSteps steps = weight_steps(layer, packing, weights.strides());
  Box taps = weights.box();
  for (int axis = 0; axis < layer.batch_axes + 2; ++axis) {
    taps[axis].lo = axis < layer.batch_axes ? at[axis] : 0;
    taps[axis].hi = taps[axis].lo + 1;
  }
  for_each_index(taps, [&](const Index& tap) {
    const T* first = reinterpret_cast<const T*>(address(weights, tap)) + block.group * steps.group +
                     block.first * steps.output;
    for (std::int64_t c = 0; c < layer.inputs; ++c) {
      row += width;
      for (std::int64_t m = 0; m < block.count; ++m)
        row[m] = first[c * steps.input + m * steps.output];
    }
  });
}

// The first `count` axes follow those of the domain, and the others are whole.
AccessWindow leading_axes(int count, int rank) {
  AccessWindow window = whole(rank);
  for (int axis = 0; axis < count; ++axis) window[axis] = {.domain_axis = axis};
  return window;
}

Read layer_input(const Layer& layer) {
  Read read{.border = {{}, layer.border.value}};
  for (int a = 0; a < layer.axes.rank(); ++a) {
    read.window.push_back(layer.axes[a].window(layer.transposed));
    read.border.modes.push_back(layer.border.modes[a]);
  }
  read.window.push_back(AxisWindow::whole());
  read.border.modes.push_back(Mode::undefined);
  return read;
}

// An axis keeps its border if some window lies wholly outside, though the layer reads none of that.
void clip_windows(const Layer& layer, Access& read) {
  for (int a = 1; a <= layer.axes.rank(); ++a) {
    Axis& axis = read.axes[a];
    const std::int64_t extent = layer.input[a];
    if (extent == 0 || axis.first(0) + axis.size <= 0 || axis.first(layer.shape[a] - 1) >= extent)
      continue;
    axis.clipped_to = extent;
    read.modes[a] = Mode::undefined;
  }
}

// For each element of the result.
double layer_ns(const Layer& layer, const Packing& packing, const Target& target) {
  constexpr double ops_around_sum = 3;
  auto products = static_cast<double>(packing.rows - 1);
  for (const TapAxis& axis : layer.axes)
    products /= layer.transposed ? static_cast<double>(axis.stride) : 1;
  const auto vectors = static_cast<double>(ceil_div(packing.outputs, packing.loops.lanes));
  return (products + ops_around_sum) * target.costs.vector_op * vectors /
         static_cast<double>(packing.outputs);
}

std::function<void(const Call&)> layer_function(const Layer& layer, const Packing& packing,
                                                const Epilogue& epilogue) {
  return [=](const Call& call) { run_layer(layer, packing, epilogue, call); };
}

}  // namespace

Compute resolved(Kernel kernel, std::span<const Value> inputs) {
  std::vector<const TensorInfo*> infos;
  infos.reserve(inputs.size());
  for (const Value& input : inputs) infos.push_back(&GraphAccess::info(input));
  return resolve(std::move(kernel), infos);
}

Value add_node(const Layer& layer, Compute compute, std::span<const Value> inputs,
               const Shape& shape) {
  return GraphAccess::add({.op = layer.op, .body = std::move(compute), .built_in = true}, inputs,
                          {{{}, inputs[0].type(), shape}})[0];
}

bool should_clip(const Layer& layer) {
  const double fill = layer.border.value.value_or(0).to_double();
  double growth = 1;  // Of the input, if it is given its border.
  bool dilated = false;
  for (int a = 0; a < layer.axes.rank(); ++a) {
    if (layer.border.modes[a] != Mode::constant || fill != 0) return false;
    const AxisWindow window = layer.axes[a].window(layer.transposed);
    const Axis axis{0, window.scale, window.offset, window.divisor, window.size};
    const Interval inside{0, layer.input[1 + a]};
    growth *= static_cast<double>(hull(axis.unclipped({0, layer.shape[1 + a]}), inside).extent()) /
              std::max(static_cast<double>(inside.hi), 0.5);
    dilated |= layer.axes[a].dilation > 1;
  }
  if (layer.inputs == 0 || growth == 1) return false;
  return layer.transposed || layer.inputs >= least_clipped_inputs || (dilated && growth > 2);
}

Packing::Packing(const Layer& layer, DType type)
    : depthwise(layer.inputs == 1 && layer.outputs == 1 && layer.axes.rank() > 0),
      loops(loops_for(layer, depthwise, type)),
      outputs(depthwise ? layer.groups : layer.outputs),
      rows(1 + layer.taps() * layer.inputs),
      element_size(size_of(type)) {
  const std::int64_t vectors = ceil_div(outputs, loops.lanes);
  width = ceil_div(vectors, ceil_div(vectors, loops.most_vectors)) * loops.lanes;
  blocks_per_group = ceil_div(outputs, width);
  blocks = blocks_per_group * (depthwise ? 1 : layer.groups);
}

Value add_packing(const Layer& layer, const Packing& packing,
                  std::span<const Value> weights_and_bias) {
  const Value& weights = weights_and_bias[0];
  Shape domain;
  for (int axis = 0; axis < layer.batch_axes; ++axis) domain.push_back(weights.shape()[axis]);
  domain.push_back(packing.blocks);
  Shape shape = domain;
  shape.push_back(checked_mul(packing.rows, packing.width));

  Kernel kernel{.reads = {{leading_axes(layer.batch_axes, weights.shape().rank())}},
                .writes = {{weights.type(), shape, leading_axes(domain.rank(), shape.rank())}},
                .domain = domain,
                .options = {.cost = static_cast<double>(shape.back())}};
  if (weights_and_bias.size() > 1) kernel.reads.push_back({whole(1)});
  const auto pack = packing.element_size == 4 ? pack_block<float> : pack_block<double>;
  kernel.run = [=](const Call& call) {
    for_each_index(call.tile, [&](const Index& at) { pack(layer, packing, call, at); });
  };
  return add_node(layer, resolved(std::move(kernel), weights_and_bias), weights_and_bias, shape);
}

Value add_layer(const Layer& layer, const Packing& packing, const Value& x, const Value& packed,
                const Target& target) {
  Kernel kernel{
      .reads = {layer_input(layer), {leading_axes(layer.batch_axes, layer.batch_axes + 2)}},
      .writes = {{x.type(), layer.shape}},
      .domain = layer.shape,
      .options = {.cost = layer_ns(layer, packing, target)},
      .run = layer_function(layer, packing, {})};
  const bool parts = packing.outputs % packing.width == 0 &&
                     volume(packed.shape()) * packing.element_size >= least_parted_weights;
  if (parts) {
    kernel.options.step = {packing.width};
    kernel.reads[1].window[layer.batch_axes] = {.domain_axis = -1, .divisor = packing.width};
  } else {
    kernel.options.unsplit_axes = {-1};
  }
  Adaptation adaptation{.streamed = 1};
  if (x.type().dtype == DType::f32) {
    adaptation.with_epilogue = [layer, packing](Compute expression, int own) {
      return layer_function(layer, packing, {std::move(expression), own});
    };
  }
  const std::vector<Value> inputs = {x, packed};
  Compute compute = resolved(std::move(kernel), inputs);
  compute.adaptation = std::make_shared<const Adaptation>(std::move(adaptation));
  if (layer.clips) clip_windows(layer, compute.reads[0]);
  return add_node(layer, std::move(compute), inputs, layer.shape);
}

}  // namespace mullion::detail
