#include "mullion/interop/onnx/ops/filter.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "mullion/core/detail/text.h"
#include "mullion/core/detail/walk.h"
#include "mullion/windows/apply.h"

namespace mullion::detail::importer {
namespace {

constexpr double max_filter_radius = 1 << 20;

struct FilterTap {
  std::int64_t offset;  // From the start of the axis, in elements of memory.
  double weight;
};

// Taps of weight 0 are left out, so that they cannot spread NaN.
std::span<const FilterTap> filter_taps(const Filter& filter, std::int64_t output, const AnyView& in,
                                       int axis, FilterTap* taps) {
  const std::int64_t last = in.box()[axis].hi - 1;
  const double position = filter.position(output);
  const Interval inputs{static_cast<std::int64_t>(std::ceil(position - filter.radius)),
                        static_cast<std::int64_t>(std::floor(position + filter.radius)) + 1};
  std::size_t count = 0;
  double total = 0;
  for (const std::int64_t input : inputs) {
    const std::int64_t inside = std::clamp<std::int64_t>(input, 0, last);
    const double weight = filter.weight(static_cast<double>(input) - position);
    if (weight == 0 || (filter.exclude_outside && inside != input)) continue;
    taps[count++] = {inside * in.strides()[axis], weight};
    total += weight;
  }
  for (FilterTap& tap : std::span(taps, count)) tap.weight /= total;
  return {taps, count};
}

// Outputs that share their taps are computed together, in lines along the innermost other axis.
template <class T>
void filter_tile(const Filter& filter, int axis, const Call& call) {
  const AnyView& in = call.inputs[0];
  const AnyView& out = call.outputs[0];
  const int along = std::max(0, in.rank() - (axis == in.rank() - 1 ? 2 : 1));
  const std::int64_t length = along == axis ? 1 : call.tile[along].extent();
  Box lines = call.tile;
  lines[along].hi = lines[along].lo + 1;
  for (const std::int64_t output : call.tile[axis]) {
    const std::span<const FilterTap> taps =
        filter_taps(filter, output, in, axis, reinterpret_cast<FilterTap*>(call.scratch.data()));
    lines[axis] = {output, output + 1};
    for_each_index(lines, [&](Index index) {
      T* to = reinterpret_cast<T*>(address(out, index));
      index[axis] = 0;
      const T* from = reinterpret_cast<const T*>(address(in, index));
      for (std::int64_t i = 0; i < length; ++i) {
        double sum = 0;
        for (const FilterTap& tap : taps)
          sum += tap.weight * from[i * in.strides()[along] + tap.offset];
        to[i * out.strides()[along]] = static_cast<T>(sum);
      }
    });
  }
}

}  // namespace

Value filter_axis(const Value& x, int axis, std::int64_t outputs, const Filter& filter) {
  if (!(filter.radius <= max_filter_radius)) {
    fail(ErrorCode::limit, "a filter that reaches ", filter.radius,
         " elements is past the limit of ", static_cast<std::int64_t>(max_filter_radius));
  }
  Shape shape = x.shape();
  shape[axis] = outputs;
  Read read{AccessWindow::filled(shape.rank(), {})};
  read.window[axis] = AxisWindow::whole();
  const auto taps = static_cast<std::int64_t>(2 * filter.radius) + 3;
  const auto run = x.type().dtype == DType::f32 ? filter_tile<float> : filter_tile<double>;
  return apply(Kernel{.name = "filter",
                      .reads = {read},
                      .writes = {{.type = x.type(), .shape = shape}},
                      .options = {.unit_stride = false,
                                  .scratch_bytes = taps * std::int64_t{sizeof(FilterTap)},
                                  .cost = static_cast<double>(taps)},
                      .run = [=](const Call& call) { run(filter, axis, call); }},
               {x})[0];
}

}  // namespace mullion::detail::importer
