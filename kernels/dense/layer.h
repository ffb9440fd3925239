// A layer is what runs in place of a convolution, a transposed one or a matrix product. Its input
// and its result have their channels last, and all their other axes count pixels. A matrix is a row
// of pixels, under a kernel of one tap.
//
// Each result starts from its bias. The products are added tap by tap, in row-major order, and
// within a tap channel by channel. Nothing but the op decides that order.
//
// The weights are packed in that order too. The output channels of a group are dealt into blocks of
// a few vectors, and a block has a row of them for the bias and one for each product. With 16 lanes
// and up to 4 vectors, a 3x3 layer from 32 to 72 channels has two blocks of 1 + 9 * 32 rows. Those
// of the first hold 48 channels, and those of the second 24, and 8 zeros.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>

#include "mullion/core/detail/math.h"
#include "mullion/kernels/dense/products.h"
#include "mullion/windows/detail/adaptation.h"

namespace mullion::detail {

// Tap k joins output i with input i * stride + k * dilation - before. In a transposed layer it
// joins input i with that output.
struct TapAxis {
  std::int64_t size = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;

  std::int64_t span() const { return (size - 1) * dilation + 1; }
  AxisWindow window(bool transposed) const {
    if (!transposed) return {.scale = stride, .offset = -before, .size = span()};
    return {
        .offset = before - span() + stride, .divisor = stride, .size = ceil_div(span(), stride)};
  }
};

struct Layer {
  std::string op;
  Shape shape;            // Of the result.
  PerAxis<TapAxis> axes;  // The last ones before the channels. A matrix product has none.
  bool transposed = false;
  Border border;       // With a mode for each of `axes`.
  Shape input;         // With its channels last. Only a convolution has it.
  bool clips = false;  // It skips the taps that fall into its border of zeros, and so needs none.
  std::int64_t groups = 1;
  std::int64_t inputs = 0;  // Channels of one group, like the next.
  std::int64_t outputs = 0;
  int batch_axes = 0;  // Leading axes along which the weights differ.

  std::int64_t taps() const {
    std::int64_t all = 1;
    for (const TapAxis& axis : axes) all *= axis.size;
    return all;
  }
};

// Whether a layer can clip, and gains by it. A transposed one does, as it has no border by rights.
bool should_clip(const Layer& layer);

// How a layer's weights lie, for the loops of this processor.
struct Packing {
  Packing(const Layer& layer, DType type);

  // The channels of one block.
  struct Block {
    std::int64_t group = 0;
    std::int64_t first = 0;  // Of the group's outputs.
    std::int64_t count = 0;
  };
  Block block(std::int64_t index) const {
    const std::int64_t first = index % blocks_per_group * width;
    return {index / blocks_per_group, first, std::min(width, outputs - first)};
  }

  // Each channel reads only its own. They then count as one group.
  bool depthwise = false;
  ProductLoops loops;
  std::int64_t outputs = 0;  // Of a group.
  std::int64_t width = 0;    // Of all but its last block.
  std::int64_t blocks_per_group = 0;
  std::int64_t blocks = 0;
  std::int64_t rows = 0;
  int element_size = 0;
};

Compute resolved(Kernel kernel, std::span<const Value> inputs);
// To the graph of its operands, whose type its result has.
Value add_node(const Layer& layer, Compute compute, std::span<const Value> inputs,
               const Shape& shape);

// Both add a node to the graph of their operands. Packed weights have the batch axes of the
// weights, then one for the blocks, and one for all that a block holds.
Value add_packing(const Layer& layer, const Packing& packing,
                  std::span<const Value> weights_and_bias);
Value add_layer(const Layer& layer, const Packing& packing, const Value& x, const Value& packed,
                const Target& target);

// What follows the sums of a layer.
struct Epilogue {
  Epilogue() = default;
  // `own` is the input of `expression` that the sums are.
  Epilogue(Compute expression, int own);

  ResultBounds bounds;  // If the expression is no more than that, and then it is not run.
  std::shared_ptr<const Compute> loops;
  int own = 0;
};

void run_layer(const Layer& layer, const Packing& packing, const Epilogue& epilogue,
               const Call& call);

}  // namespace mullion::detail
