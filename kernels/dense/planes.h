// A convolution with few outputs in a group would leave most lanes of a layer idle. It keeps its
// channels in planes instead, and its vectors run along the rows. The sums are a layer's, in the
// same order, and the weights are read where they lie.
#pragma once

#include "mullion/kernels/dense/layer.h"

namespace mullion::detail {

// Whether that repays turning its input into planes. The same on every processor.
bool prefers_planes(const Layer& layer);

// `kernel` has the op's own windows and shapes.
Value add_planar_conv(const Layer& layer, Kernel kernel, std::span<const Value> inputs,
                      const Target& target);

}  // namespace mullion::detail
