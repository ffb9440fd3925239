// Ops that scale and shift a tensor, by stored statistics or by its own.
#include <numeric>

#include "mullion/interop/onnx/layer.h"
#include "mullion/interop/onnx/ops/operands.h"

namespace mullion::detail::importer {
namespace {

Axes axes_from(int first, int rank) {
  Axes axes(rank - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

// The shape of input 0, which has a batch and channels.
Shape channel_shape(NodeArgs& args) {
  const Shape shape = args.input(0).shape();
  if (shape.rank() < 2) refuse_node("it needs a batch and channels, but has the shape ", shape);
  return shape;
}

void expect_one_per_channel(NodeArgs& args, std::size_t inputs) {
  for (std::size_t k = 1; k < inputs; ++k) {
    expect_count(text("input ", k), volume(args.input(k).shape()), channel_shape(args)[1]);
  }
}

// An operand whose first axis is that of the channels of `x`, as it broadcasts with `x`.
Value from_channels_on(NodeArgs& args, const ModelValue& operand, const Value& x) {
  return args.value_of(args.derived({operand}, [&](const std::vector<Value>& v) {
    return as_type(as_shape(v[0], extended(v[0].shape(), x.shape().rank() - 1)), x.type().dtype);
  }));
}

// x * factors + offsets, along the channels. A layer takes both into its weights.
ModelValue channel_affine(NodeArgs& args, const ModelValue& factors, const ModelValue& offsets) {
  const ModelValue& input = args.input(0);
  if (input.layer && factors.shape().rank() == 1) {
    std::optional<ModelValue> layer = scaled_layer(args, *input.layer, factors);
    if (layer) layer = shifted_layer(args, *layer->layer, offsets);
    if (layer) return *layer;
  }
  const Value x = computable(args.value(0));
  const Value scaled = x * from_channels_on(args, factors, x);
  return as_type(scaled + from_channels_on(args, offsets, x), input.dtype());
}

// An experimental op of opset 1, with which converted detectors begin.
Results lower_image_scaler(NodeArgs& args) {
  const std::vector<Scalar> bias = args.attributes().numbers("bias");
  expect_count("\"bias\"", bias.size(), channel_shape(args)[1]);
  const Scalar scale = args.real("scale", 1);
  return {channel_affine(args, tensor_of(DType::f32, {1}, {&scale, 1}),
                         tensor_of(DType::f32, {std::ssize(bias)}, bias))};
}

Value mean_over(const Value& x, const Axes& axes) {
  return reduce(x, Reduction::mean, axes, {.keep_dims = true});
}

// The variance is that of x - mean, which does not cancel as a difference of two means would.
struct Statistics {
  Value mean;
  Value variance;
};

Statistics statistics_of(const Value& x, const Axes& axes) {
  const Value mean = mean_over(x, axes);
  const Value centred = x - mean;
  return {mean, mean_over(centred * centred, axes)};
}

Value inverse_deviation(NodeArgs& args, const Value& variance) {
  return 1 / sqrt(variance + args.real("epsilon", 1e-5));
}

// The statistics have one entry for each channel of each item.
Value normalised_channels(NodeArgs& args, const Statistics& statistics, const ModelValue& scale,
                          const ModelValue& bias) {
  const Value x = computable(args.value(0));
  const Value factors =
      inverse_deviation(args, statistics.variance) * from_channels_on(args, scale, x);
  const Value scaled = (x - statistics.mean) * factors;
  return as_type(scaled + from_channels_on(args, bias, x), args.input(0).dtype());
}

// As in training, which is how standardised weights are exported. It also gives the running mean
// and variance.
Results normalised_by_batch(NodeArgs& args) {
  const Value x = computable(args.value(0));
  Axes axes = axes_from(2, channel_shape(args).rank());
  axes.push_back(0);
  const Statistics statistics = statistics_of(x, axes);
  const auto running = [&](std::size_t k, const Value& found) {
    const double momentum = args.real("momentum", 0.9);
    const Value before = as_type(args.value(k), x.type().dtype);
    return as_type(before * momentum + reshape(found, before.shape()) * (1 - momentum),
                   args.input(k).dtype());
  };
  return {normalised_channels(args, statistics, args.input(1), args.input(2)),
          running(3, statistics.mean), running(4, statistics.variance)};
}

// Its inputs are x, scale, bias, mean and variance. Without "spatial" they also vary over an image.
Results lower_batch_normalization(NodeArgs& args) {
  if (args.integer("spatial", 1) == 1) expect_one_per_channel(args, 5);
  const bool of_batch = args.opset() < 14 ? args.gives(1) : args.integer("training_mode", 0) == 1;
  if (of_batch) return normalised_by_batch(args);
  const DType dtype = args.input(0).dtype() == DType::f64 ? DType::f64 : DType::f32;
  const ModelValue factors = args.derived({args.input(1), args.input(4)}, [&](auto& v) {
    return as_type(v[0], dtype) / sqrt(as_type(v[1], dtype) + args.real("epsilon", 1e-5));
  });
  const ModelValue offsets = args.derived({args.input(2), args.input(3), factors}, [&](auto& v) {
    return as_type(v[0], dtype) - as_type(v[1], dtype) * v[2];
  });
  return {channel_affine(args, factors, offsets)};
}

Results lower_instance_normalization(NodeArgs& args) {
  expect_one_per_channel(args, 3);
  const Value x = computable(args.value(0));
  const Statistics statistics = statistics_of(x, axes_from(2, x.shape().rank()));
  return {normalised_channels(args, statistics, args.input(1), args.input(2))};
}

// Only the statistics are regrouped, so the image keeps its axes. Before opset 21, scale and bias
// have one entry for each group.
Results lower_group_normalization(NodeArgs& args) {
  const Shape shape = channel_shape(args);
  const std::int64_t groups = args.attributes().integer("num_groups");
  if (groups < 1 || shape[1] % groups != 0) {
    refuse_node(shape[1], " channels do not make ", groups, " groups");
  }
  if (args.opset() >= 21) expect_one_per_channel(args, 3);
  const Shape grouped = {shape[0], groups, shape[1] / groups};
  const Value x = computable(args.value(0));
  const auto group_mean = [&](const Value& terms) {
    const Value means = mean_over(terms, axes_from(2, shape.rank()));
    return reshape(broadcast(mean_over(reshape(means, grouped), {2}), grouped), means.shape());
  };
  const auto per_channel = [&](std::size_t k) {
    return args.derived({args.input(k)}, [&](const std::vector<Value>& v) {
      return reshape(broadcast(reshape(v[0], {groups, -1}), {groups, grouped[2]}), {-1});
    });
  };
  const Value mean = group_mean(x);
  const Value centred = x - mean;
  const Statistics statistics{mean, group_mean(centred * centred)};
  return {normalised_channels(args, statistics, per_channel(1), per_channel(2))};
}

Axes normalised_axes(NodeArgs& args) {
  const int rank = args.input(0).shape().rank();
  return axes_from(axis_among(args.integer("axis", -1), rank), rank);
}

Value scaled_and_shifted(NodeArgs& args, const Value& normalised) {
  Value y = combine_with("mul", normalised, args, 1);
  if (args.has(2)) y = combine_with("add", y, args, 2);
  if (y.shape() != normalised.shape()) {
    refuse_node("its scale or bias does not fit an input of shape ", normalised.shape());
  }
  return as_type(y, args.input(0).dtype());
}

Results lower_layer_normalization(NodeArgs& args) {
  const Value x = computable(args.value(0));
  const Statistics statistics = statistics_of(x, normalised_axes(args));
  const Value factors = inverse_deviation(args, statistics.variance);
  const Value normalised = (x - statistics.mean) * factors;
  return {scaled_and_shifted(args, normalised), as_type(statistics.mean, DType::f32),
          as_type(factors, DType::f32)};
}

Results lower_rms_normalization(NodeArgs& args) {
  const Value x = computable(args.value(0));
  const Value mean_square = mean_over(x * x, normalised_axes(args));
  return {scaled_and_shifted(args, x * inverse_deviation(args, mean_square))};
}

Results lower_lp_normalization(NodeArgs& args) {
  const Value x = computable(args.value(0));
  const int axis = axis_among(args.integer("axis", -1), x.shape().rank());
  const Value norm = vector_norm(x, args.integer("p", 2), {axis});
  return {as_type(select(eq(norm, 0), 0, x / norm), args.input(0).dtype())};
}

// Each element is divided by a power of the mean square of the channels around it.
Results lower_lrn(NodeArgs& args) {
  const Value x = computable(args.value(0));
  const std::int64_t size = args.attributes().integer("size");
  if (size < 1) refuse_node("\"size\" must be at least 1, but is ", size);
  const Value mean = pool(x * x, Reduction::mean, {size}, Border::constant(),
                          {.axes = {1}, .anchor = {(size - 1) / 2}});
  const Value base = mean * args.real("alpha", 1e-4) + args.real("bias", 1);
  return {as_type(x * pow(base, -args.real("beta", 0.75)), args.input(0).dtype())};
}

}  // namespace

std::span<const OnnxOp> normalising_ops() {
  static constexpr OnnxOp ops[] = {
      {"BatchNormalization", lower_batch_normalization,
       "epsilon momentum spatial=0|1 training_mode=0|1 is_test consumed_inputs", 5},
      {"GroupNormalization", lower_group_normalization, "epsilon num_groups stash_type", 3},
      {"ImageScaler", lower_image_scaler, "bias scale"},
      {"InstanceNormalization", lower_instance_normalization, "epsilon consumed_inputs", 3},
      {"LayerNormalization", lower_layer_normalization, "axis epsilon stash_type=1", 3},
      {"LpNormalization", lower_lp_normalization, "axis p=1|2"},
      {.type = "LRN",
       .lower = lower_lrn,
       .attributes = "alpha beta bias size",
       .stage = Stage::run},
      {"RMSNormalization", lower_rms_normalization, "axis epsilon stash_type", 2}};
  return ops;
}

}  // namespace mullion::detail::importer
