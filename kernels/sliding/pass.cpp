#include "mullion/kernels/sliding/pass.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <span>
#include <utility>

#include "mullion/core/detail/math.h"
#include "mullion/core/detail/text.h"
#include "mullion/core/detail/view_access.h"

namespace mullion::detail {
namespace {

// At most one for each axis, and one that applies a stride.
constexpr int max_passes = max_rank + 1;
// Intermediates pad their rows to whole lines from this length on, so by at most a quarter.
constexpr std::int64_t padded_row_bytes = 4 * cache_line;

// For a block of the result: the most elements that each pass writes. In floating point, since a
// window may be far larger than any memory.
std::vector<double> pass_volumes(const std::vector<Pass>& passes, const Shape& block) {
  std::vector<double> volumes(passes.size(), 1);
  for (int axis = 0; axis < block.rank(); ++axis) {
    auto extent = static_cast<double>(block[axis]);
    for (std::size_t k = passes.size(); k-- > 0;) {
      volumes[k] *= extent;
      const AxisWindow& window = passes[k].window[axis];
      extent = std::ceil((extent - 1) * window.scale / window.divisor) + window.size;
    }
  }
  return volumes;
}

double intermediate_bytes(const std::vector<Pass>& passes, const Shape& block, int element) {
  const std::vector<double> volumes = pass_volumes(passes, block);
  return *std::max_element(volumes.begin(), volumes.end() - 1) * element;
}

// The proportions of a good block: long rows, a band of them, and little halo to compute twice.
PerAxis<double> block_proportions(const std::vector<Pass>& passes, const Shape& shape,
                                  int element) {
  auto wanted = PerAxis<double>::filled(shape.rank(), 1);
  double row = 2048.0 / element;
  double rows = 8;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    const auto extent = static_cast<double>(shape[axis]);
    double& left = row > 4 ? row : rows;
    wanted[axis] = std::max(left, 1.0);
    left = &left == &row && extent >= 32 ? 1 : left / extent;
    for (std::size_t k = 1; k < passes.size(); ++k) {
      const AxisWindow& window = passes[k].window[axis];
      wanted[axis] =
          std::max(wanted[axis], 4.0 * (window.size - 1) * window.divisor / window.scale);
    }
  }
  return wanted;
}

Shape choose_block(const std::vector<Pass>& passes, const Shape& shape, int element) {
  const double least = intermediate_bytes(passes, Shape::filled(shape.rank(), 1), element);
  const double budget = std::max(20.0 * 1024, std::min(32 * least, least + 1024 * 1024));
  const PerAxis<double> wanted = block_proportions(passes, shape, element);
  Shape block = shape;
  while (intermediate_bytes(passes, block, element) > budget) {
    const auto excess = [&](int axis) { return block[axis] > 1 ? block[axis] / wanted[axis] : 0; };
    int longest = 0;
    for (int axis = 1; axis < block.rank(); ++axis) {
      if (excess(axis) > excess(longest)) longest = axis;
    }
    // Round extents keep the blocks of a row aligned, and bands whole.
    const std::int64_t half = ceil_div(block[longest], 2);
    block[longest] = round_up(half, half > 64 ? 64 : half > 4 ? 4 : 1);
  }
  return block;
}

Box box_read_by(const AccessWindow& windows, Box box) {
  for (int axis = 0; axis < box.rank(); ++axis) {
    const AxisWindow& window = windows[axis];
    const auto first = [&](std::int64_t index) {
      const std::int64_t position = window.scale * index + window.offset;
      return window.divisor == 1 ? position : floor_div(position, window.divisor);
    };
    box[axis] = {first(box[axis].lo), first(box[axis].hi - 1) + window.size};
  }
  return box;
}

// Makes `view` an intermediate that holds `box` in `memory`.
void lay_out_intermediate(AnyView& view, const Box& box, std::byte* memory) {
  const int element = size_of(view.dtype());
  ViewAccess::data(view) = memory;
  ViewAccess::box(view) = box;
  std::int64_t bytes = element;
  for (int axis = box.rank() - 1; axis >= 0; --axis) {
    ViewAccess::strides(view)[axis] = bytes / element;
    bytes *= box[axis].extent();
    if (bytes >= padded_row_bytes) bytes = round_up(bytes, cache_line);
  }
}

// Moves `block` on through `tile`, in row-major order. False after the last one.
bool next_block(Box& block, const Box& tile, const Shape& extents) {
  for (int axis = tile.rank() - 1; axis >= 0; --axis) {
    const bool more = block[axis].hi < tile[axis].hi;
    const std::int64_t lo = more ? block[axis].hi : tile[axis].lo;
    block[axis] = {lo, lo + std::min(extents[axis], tile[axis].hi - lo)};
    if (more) return true;
  }
  return false;
}

class PassChain {
 public:
  PassChain(std::vector<Pass> passes, const Shape& shape, int element)
      : passes_(std::move(passes)), block_(choose_block(passes_, shape, element)) {
    const double bytes = 1.25 * intermediate_bytes(passes_, block_, element) + cache_line;
    if (bytes > 0x1p60) fail(ErrorCode::limit, "the window's size overflows 63 bits");
    buffer_bytes_ = round_up(static_cast<std::int64_t>(bytes), cache_line);
    for (const Pass& pass : passes_) own_bytes_ = std::max(own_bytes_, pass.scratch_bytes);
    own_bytes_ = round_up(own_bytes_, cache_line);
  }

  // The passes' own scratch, and then one buffer or two, which intermediates take in turn.
  std::int64_t scratch_bytes() const {
    return own_bytes_ + buffer_bytes_ * (passes_.size() > 2 ? 2 : 1);
  }

  void operator()(const Call& call) const {
    // Boxes follow from the tile alone, so that the views may lie anywhere.
    AnyView in = call.inputs[0];
    AnyView out = call.outputs[0];
    ViewAccess::box(out) = ViewAccess::box(in) = call.tile;
    for (std::size_t k = passes_.size(); k-- > 0;) {
      ViewAccess::box(in) = box_read_by(passes_[k].window, in.box());
    }
    std::array<AnyView, 2> buffers = {out, out};
    std::array<Box, max_passes + 1> boxes;
    Box& block = boxes[passes_.size()] = call.tile;
    for (int axis = 0; axis < block.rank(); ++axis) {
      block[axis].hi = block[axis].lo + std::min(block_[axis], block[axis].extent());
    }
    do {
      for (std::size_t k = passes_.size(); k-- > 0;) {
        boxes[k] = box_read_by(passes_[k].window, boxes[k + 1]);
      }
      reframe(in, boxes[0]);
      reframe(out, block);
      run_block(call, boxes, in, out, buffers);
    } while (next_block(block, call.tile, block_));
  }

 private:
  // Pass k reads boxes[k], and writes the next.
  void run_block(const Call& call, std::span<const Box> boxes, const AnyView& in,
                 const AnyView& out, std::array<AnyView, 2>& buffers) const {
    Call part{.inputs = {&in, 1}, .scratch = call.scratch.first(own_bytes_)};
    for (std::size_t k = 0; k < passes_.size(); ++k) {
      part.tile = boxes[k + 1];
      if (k + 1 == passes_.size()) {
        part.outputs = {&out, 1};
        part.streaming = call.streaming;
      } else {
        std::byte* memory = call.scratch.data() + own_bytes_ + k % 2 * buffer_bytes_;
        lay_out_intermediate(buffers[k % 2], part.tile, memory);
        part.outputs = {&buffers[k % 2], 1};
      }
      passes_[k].run(part);
      part.inputs = part.outputs;
    }
  }

  std::vector<Pass> passes_;
  Shape block_;
  std::int64_t own_bytes_ = 0;
  std::int64_t buffer_bytes_ = 0;
};

}  // namespace

Kernel chain_passes(std::vector<Pass> passes, Read read, const Type& type, const Shape& shape) {
  Kernel kernel{.reads = {std::move(read)}, .writes = {{.type = type, .shape = shape}}};
  const int element = size_of(type.dtype);
  const bool empty = volume(shape) == 0;
  if (!empty) {
    const std::vector<double> volumes = pass_volumes(passes, shape);
    for (std::size_t k = 0; k < passes.size(); ++k) {
      kernel.options.cost += passes[k].cost * element * volumes[k] / volumes.back();
    }
  }
  if (passes.size() == 1 || empty) {  // An empty kernel is never called.
    kernel.options.scratch_bytes = passes[0].scratch_bytes;
    kernel.run = std::move(passes[0].run);
    return kernel;
  }
  PassChain chain(std::move(passes), shape, element);
  kernel.options.scratch_bytes = chain.scratch_bytes();
  kernel.run = std::move(chain);
  return kernel;
}

}  // namespace mullion::detail
