// The windows and blocks of a reduction.
#include <algorithm>
#include <utility>

#include "mullion/core/detail/walk.h"
#include "mullion/kernels/reduce/reduce.h"
#include "mullion/kernels/services.h"

namespace mullion::detail {

ReducedAxes::ReducedAxes(const Shape& operand, const PerAxis<bool>& reduced, bool keep_dims)
    : operand(operand), reduced(reduced), keep_dims(keep_dims) {
  const bool empty = volume(operand) == 0;
  for (int axis = 0; axis < operand.rank(); ++axis) {
    result_axes.push_back(reduced[axis] ? -1 : result.rank());
    if (!reduced[axis] || keep_dims) result.push_back(reduced[axis] ? 1 : operand[axis]);
    if (reduced[axis]) length *= empty ? 0 : operand[axis];
  }
}

std::int64_t ReducedAxes::channels() const {
  std::int64_t count = 1;
  for (int axis = operand.rank() - 1; axis >= 0 && (!reduced[axis] || operand[axis] == 1); --axis) {
    count *= operand[axis];
  }
  return count;
}

ReducedAxes ReducedAxes::of_blocks(const Shape& block) const {
  Shape partials = count_blocks(operand, block);
  for (int axis = 0; axis < operand.rank(); ++axis) {
    if (!reduced[axis]) partials[axis] = operand[axis];
  }
  return {partials, reduced, keep_dims};
}

Compute reduction_kernel(const ReducedAxes& axes, const Type& from, const Type& to) {
  Kernel kernel{.reads = {Read{}},
                .writes = {{.type = to, .shape = axes.result}},
                .domain = axes.operand,
                .run = [](const Call& /*call*/) {}};
  for (int axis = 0; axis < axes.operand.rank(); ++axis) {
    AccessWindow& window = kernel.writes[0].window;
    if (axes.reduced[axis]) kernel.options.unsplit_axes.push_back(axis);
    if (!axes.reduced[axis]) window.push_back({.domain_axis = axis});
    if (axes.reduced[axis] && axes.keep_dims) window.push_back(AxisWindow::whole());
  }
  kernel.options.cost = 0.01 * size_of(from.dtype) * (1 + 1 / static_cast<double>(axes.length));
  const TensorInfo operand{.type = from, .shape = axes.operand};
  const TensorInfo* inputs[] = {&operand};
  return resolve(std::move(kernel), inputs);
}

Shape reduction_block(const ReducedAxes& axes, int element_size, int partial_size) {
  // A tile has whole sequences, of as many neighbouring results as make a good row. Where there are
  // too few results to share among threads, it is cut sooner.
  constexpr std::int64_t good_row = 256;
  const std::int64_t channels = axes.channels();
  const std::int64_t results = volume(axes.result);
  const std::int64_t most_tile_bytes = results < 16 ? 128 << 10 : 256 << 10;
  const std::int64_t row_bytes = std::min(channels, good_row) * element_size;
  if (axes.length * row_bytes <= most_tile_bytes) return {};

  const std::int64_t least = std::clamp<std::int64_t>((32 << 10) / element_size / channels, 64,
                                                      (16 << 10) / std::min(element_size, 4));
  const Shape block = choose_block({.domain = axes.operand,
                                    .carried = axes.reduced,
                                    .least = least,
                                    .most = std::max((128 << 10) / row_bytes, 4 * std::int64_t{64}),
                                    .partial_bytes = checked_mul(results, partial_size)});
  return volume(count_blocks(axes.operand, block)) > 1 ? block : Shape{};
}

Carry reduction_parts(const Compute& whole, const ReducedAxes& axes, const Shape& block,
                      const std::vector<DType>& partials, const Type& to) {
  const ReducedAxes rest = axes.of_blocks(block);
  Carry::Part first{.inputs = {0}, .compute = on_blocks(whole, block)};
  Carry::Part second{.outputs = {1}, .compute = reduction_kernel(rest, partials[0], to)};
  PerAxis<Axis> written;
  for (int axis = 0; axis < block.rank(); ++axis) {
    const bool one_block = axes.reduced[axis] && rest.operand[axis] == 1;
    written.push_back(one_block ? Axis{}
                                : block_counter(axis, std::max<std::int64_t>(block[axis], 1)));
  }
  Carry carry{.block = block};
  for (const DType type : partials) {
    first.outputs.push_back(2 + static_cast<int>(carry.partials.size()));
    first.compute.writes.push_back(plain_access(written));
    carry.partials.push_back({.type = type, .shape = rest.operand});
  }
  second.inputs = first.outputs;
  second.compute.reads.resize(partials.size(), Access(second.compute.reads[0]));
  carry.parts = {std::move(first), std::move(second)};
  return carry;
}

bool suits_expression(const ReducedAxes& axes, std::int64_t most_in_pixel) {
  constexpr std::int64_t most_written_elements = 32;
  constexpr std::int64_t long_row = 64;
  if (axes.length > most_written_elements) return false;
  // Vectors run along the last kept axes. What is reduced behind them is picked out of a pixel.
  std::int64_t row = 1;
  std::int64_t pixel = 1;
  std::int64_t picked = 1;
  for (int axis = axes.operand.rank() - 1; axis >= 0; --axis) {
    const std::int64_t extent = axes.operand[axis];
    if (!axes.reduced[axis]) row = std::min(row * std::min(extent, long_row), long_row);
    if (!axes.reduced[axis] || extent == 1) continue;
    if (row >= widest_pixel)
      return picked <= most_in_pixel && (row >= long_row || axes.length <= most_planes);
    pixel *= std::exchange(row, 1) * extent;
    picked *= extent;
    if (pixel > widest_pixel) return false;
  }
  return picked <= most_in_pixel;
}

Read sequence_read(const ReducedAxes& axes) {
  Read read;
  for (const int axis : axes.result_axes) {
    read.window.push_back(axis < 0 ? AxisWindow::whole() : AxisWindow{.domain_axis = axis});
  }
  return read;
}

std::vector<Tap> sequence_taps(const ReducedAxes& axes) {
  Box window;
  for (int axis = 0; axis < axes.operand.rank(); ++axis) {
    window.push_back({0, axes.reduced[axis] ? axes.operand[axis] : 1});
  }
  std::vector<Tap> taps;
  for_each_index(window, [&](const Index& index) {
    std::copy(index.begin(), index.end(), taps.emplace_back().at.begin());
  });
  return taps;
}

}  // namespace mullion::detail
