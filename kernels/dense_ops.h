// Convolutions and matrix products. Include ops.h, not this.
//
// All these are newer than release 1.0, so each gives way to a program's own function, as
// parameters.h describes.
#pragma once

#include <cstdint>
#include <vector>

#include "mullion/kernels/parameters.h"

namespace mullion {

// Lists have an entry for each spatial axis, or none.
struct ConvOptions {
  Padding pads = {};
  Index strides = {};
  Index dilations = {};
  std::int64_t groups = 1;
  Border border = Border::constant();  // What the pads hold.
};

struct ConvTransposeOptions {
  Padding pads = {};  // They are taken from the result.
  Index strides = {};
  Index dilations = {};
  std::int64_t groups = 1;
  Index output_padding = {};  // It is added at the result's end.
};

namespace detail {

Value apply_conv(const std::vector<Value>& inputs, const ConvOptions& options);
Value apply_conv_transpose(const std::vector<Value>& inputs, const ConvTransposeOptions& options);
Value apply_matmul(const Value& a, const Value& b);

namespace newer {

// ONNX's Conv, on f32. x is [batch, channels, 1 to 3 spatial axes], the weights are
// [outputs, channels / groups, taps...], and the bias is [outputs].
template <int = 0>
Value conv(Arg<Value> x, Arg<Value> weights, const ConvOptions& options = {}) {
  return apply_conv({*x, *weights}, options);
}
template <int = 0>
Value conv(Arg<Value> x, Arg<Value> weights, Arg<Value> bias, const ConvOptions& options = {}) {
  return apply_conv({*x, *weights, *bias}, options);
}

// ONNX's ConvTranspose. The weights are [channels, outputs / groups, taps...].
template <int = 0>
Value conv_transpose(Arg<Value> x, Arg<Value> weights, const ConvTransposeOptions& options = {}) {
  return apply_conv_transpose({*x, *weights}, options);
}
template <int = 0>
Value conv_transpose(Arg<Value> x, Arg<Value> weights, Arg<Value> bias,
                     const ConvTransposeOptions& options = {}) {
  return apply_conv_transpose({*x, *weights, *bias}, options);
}

// The matrix product over the last two axes, of floats. The other axes broadcast.
template <int = 0>
Value matmul(Arg<Value> a, Arg<Value> b) {
  return apply_matmul(*a, *b);
}

}  // namespace newer
}  // namespace detail
}  // namespace mullion
