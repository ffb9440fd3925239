// A convolution stays out of the graph for as long as its one reader scales or shifts each channel
// by a constant, as batch normalisation does. Such a reader becomes part of its weights and bias:
//
//   (conv(x, w) + b) * s + t  =  conv(x, w * s) + (b * s + t)
//
// That changes the rounding, and so is done here, where it is the same for every schedule.
#pragma once

#include <optional>
#include <string_view>

#include "mullion/interop/onnx/lowering.h"

namespace mullion::detail::importer {

struct OpenLayer {
  std::string_view op;  // "conv" or "conv_transpose".
  Attributes fields;
  Value input;
  ModelValue weights;
  std::optional<ModelValue> bias;
  // The weights are [a, b, c, d] in row-major order, and their output channel is a * C + c.
  Shape weight_blocks;

  Shape shape = {};                  // Of its result, once it is open.
  std::optional<Value> result = {};  // Once it is closed.
};

// Checks the layer as its op does, and finds its shape.
ModelValue open_layer(OpenLayer layer);
// Adds it to the graph, unless it is there.
Value close_layer(OpenLayer& layer, Target& target);

// Whether a tensor of shape `operand`, broadcast to `shape`, can vary only along the channels.
bool is_per_channel(const Shape& operand, const Shape& shape);
// These take one number, or one for each channel. They give nothing unless all numbers are known
// and stay finite.
std::optional<ModelValue> scaled_layer(NodeArgs& args, OpenLayer layer, const ModelValue& factors);
std::optional<ModelValue> shifted_layer(NodeArgs& args, OpenLayer layer, const ModelValue& offsets);

}  // namespace mullion::detail::importer
