#include "mullion/scheduler/model/move_loops.h"

#include <algorithm>
#include <cmath>

#include "mullion/scheduler/model/footprint.h"

namespace mullion::detail {
namespace {

// In elements of the source, were it dense.
double source_stride(const MapAxis& axis, const Shape& source) {
  if (axis.source_axis < 0) return 0;
  const Run& run = longest_run(axis);
  auto stride = static_cast<double>(run.count > 1 ? run.step : run.drift);
  for (int a = axis.source_axis + 1; a < source.rank(); ++a)
    stride *= static_cast<double>(source[a]);
  return stride;
}

MoveLoops product_loops(const Product& product, const Box& window, const Shape& source, int element,
                        const Costs& costs) {
  const double copy_ns = 2 * element * costs.l1_byte;
  double run = 1;  // Elements that are contiguous on both sides.
  int axis = window.rank() - 1;
  bool whole = true;
  for (; axis >= 0 && whole; --axis) {
    const std::int64_t extent = window[axis].extent();
    if (extent == 1) continue;
    if (source_stride(product.axes[axis], source) != run) break;
    const std::int64_t count = std::min(longest_run(product.axes[axis]).count, extent);
    run *= static_cast<double>(count);
    whole = count == extent;
  }
  if (run * element >= cache_line || (axis < 0 && whole)) return {copy_ns + costs.row / run, true};
  if (run > 1 || axis < 0) return {copy_ns + costs.gathered_element / std::sqrt(run), false, true};
  // A part that has one index of the innermost axis is written an element at a time.
  const Run& inner = longest_run(product.axes[axis]);
  bool shuffles = std::abs(source_stride(product.axes[axis], source)) <= 4;
  for (int outer = 0; outer < axis; ++outer) {
    shuffles |= std::abs(source_stride(product.axes[outer], source)) == 1;
  }
  shuffles = shuffles && inner.count > 1;
  return {copy_ns + (shuffles ? costs.shuffled_element : costs.gathered_element), false, !shuffles};
}

}  // namespace

MoveLoops move_loops(const Node& move, const Box& window, std::span<const TensorInfo> tensors,
                     const Costs& costs) {
  const int element = size_of(tensors[move.outputs[0]].type.dtype);
  MoveLoops all;
  for (const Product& product : std::get<Move>(move.body).maps[0].products) {
    const std::int64_t elements = covered(product, window);
    if (elements == 0) continue;
    const MoveLoops part =
        product.source == Product::fill
            ? MoveLoops{element * costs.l1_byte}
            : product_loops(product, window, tensors[move.inputs[product.source]].shape, element,
                            costs);
    all.ns += part.ns * static_cast<double>(elements) / static_cast<double>(volume(window));
    all.gathers = all.gathers || part.gathers;
    all.keeps_rows = all.keeps_rows && part.keeps_rows;
  }
  return all;
}

}  // namespace mullion::detail
