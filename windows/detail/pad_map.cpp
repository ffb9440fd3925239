#include "mullion/windows/detail/pad_map.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "mullion/core/detail/math.h"
#include "mullion/windows/detail/runs.h"

namespace mullion::detail {
namespace {

// One axis of a pad: which of its indices read the source, and which are filled.
struct PaddedAxis {
  std::int64_t extent = 0;
  std::vector<Run> data;
  std::vector<Run> fill;
};

Run fill_run(std::int64_t at, std::int64_t count) { return {.at = at, .count = count, .step = 0}; }

PaddedAxis pad_with_fill(std::int64_t n, Margin pad, std::int64_t gap) {
  if (n < 2) gap = 0;
  const std::int64_t spread = checked_add(n, checked_mul(n - 1, gap));
  PaddedAxis axis{.extent = checked_add(checked_add(spread, std::min(pad.before, pad.after)),
                                        std::max(pad.before, pad.after))};
  const std::int64_t pitch = gap + 1;
  const std::int64_t first = pad.before < 0 ? ceil_div(-pad.before, pitch) : 0;
  const std::int64_t kept = n - first - (pad.after < 0 ? ceil_div(-pad.after, pitch) : 0);
  if (kept <= 0) {
    axis.fill = {fill_run(0, axis.extent)};
    return axis;
  }
  const std::int64_t at = pad.before + first * pitch;
  const std::int64_t end = at + (kept - 1) * pitch + 1;
  axis.data = {gap == 0 ? Run{at, kept, first} : repeated({at, 1, first}, kept, pitch, 1)};
  if (at > 0) axis.fill.push_back(fill_run(0, at));
  if (gap > 0 && kept > 1) axis.fill.push_back(repeated(fill_run(at + 1, gap), kept - 1, pitch));
  if (end < axis.extent) axis.fill.push_back(fill_run(end, axis.extent - end));
  return axis;
}

// The `width` elements that follow an axis of n, counted from its end. They are legs that cross
// the axis, forwards for a wrap and to and fro for a mirror.
std::vector<Run> runs_after(std::int64_t n, std::int64_t width, Mode mode) {
  if (width <= 0) return {};
  if (mode == Mode::edge || n == 1) return {Run{0, width, n - 1, 0}};
  const std::int64_t skip = mode == Mode::reflect ? 1 : 0;
  const std::int64_t leg = n - skip;
  const std::int64_t kinds = mode == Mode::wrap ? 1 : 2;
  const auto leg_run = [&](std::int64_t k, std::int64_t count) {
    const bool back = kinds == 2 && k % 2 == 0;
    return Run{k * leg, count, back ? n - 1 - skip : skip, back ? -1 : 1};
  };
  const std::int64_t legs = width / leg;
  std::vector<Run> runs;
  for (std::int64_t k = 0; k < std::min(kinds, legs); ++k) {
    runs.push_back(repeated(leg_run(k, leg), ceil_div(legs - k, kinds), kinds * leg));
  }
  if (width % leg != 0) runs.push_back(leg_run(legs, width % leg));
  return runs;
}

PaddedAxis pad_from_source(std::int64_t n, Margin pad, Mode mode) {
  const std::int64_t first = std::max<std::int64_t>(-pad.before, 0);
  const std::int64_t kept = n - first + std::min<std::int64_t>(pad.after, 0);
  const std::int64_t before = std::max<std::int64_t>(pad.before, 0);
  const std::int64_t end = checked_add(before, kept);
  PaddedAxis axis{.extent = checked_add(end, std::max<std::int64_t>(pad.after, 0))};
  if (kept <= 0) return axis;
  // What comes before the axis is the mirror image of what would follow it.
  for (Run run : runs_after(kept, before, mode)) {
    run.at = before - run.span().hi;
    run.from = first + (kept - 1 - (run.from + (run.count - 1) * run.step));
    axis.data.push_back(run);
  }
  axis.data.push_back({before, kept, first});
  for (Run run : runs_after(kept, pad.after, mode)) {
    run.at += end;
    run.from += first;
    axis.data.push_back(run);
  }
  sort_runs(axis.data);
  return axis;
}

// The elements whose first filled axis is `filled`.
Product fill_product(const std::vector<PaddedAxis>& axes, std::size_t filled, std::uint64_t bits) {
  Product product{.fill_bits = bits};
  product.axes.resize(axes.size());
  for (std::size_t a = 0; a < axes.size(); ++a) {
    std::vector<Run>& runs = product.axes[a].runs;
    if (a == filled) {
      runs = axes[a].fill;
    } else if (a > filled || axes[a].fill.empty()) {
      runs = {fill_run(0, axes[a].extent)};
    } else {
      const Run& data = axes[a].data.front();
      runs = {repeated(fill_run(data.at, data.count), data.repeats, data.period)};
    }
  }
  return product;
}

}  // namespace

IndexMap pad_map(const Shape& shape, const Padding& pads, const PerAxis<Mode>& modes,
                 std::uint64_t fill_bits, const Index& interior) {
  IndexMap map;
  std::vector<PaddedAxis> axes;
  axes.reserve(shape.rank());
  for (int a = 0; a < shape.rank(); ++a) {
    const bool fills = modes[a] == Mode::constant || modes[a] == Mode::undefined;
    axes.push_back(fills ? pad_with_fill(shape[a], pads[a], interior.rank() > 0 ? interior[a] : 0)
                         : pad_from_source(shape[a], pads[a], modes[a]));
    map.domain.push_back(axes.back().extent);
  }
  if (std::find(map.domain.begin(), map.domain.end(), 0) != map.domain.end()) return map;

  Product data{.source = 0, .origin = Index::filled(shape.rank(), 0)};
  for (int a = 0; a < shape.rank(); ++a) {
    if (!axes[a].fill.empty()) map.products.push_back(fill_product(axes, a, fill_bits));
    if (axes[a].data.empty()) return map;
    data.axes.push_back({a, axes[a].data});
  }
  map.products.insert(map.products.begin(), std::move(data));
  return map;
}

Interval through_border(Interval span, std::int64_t extent, Mode mode) {
  const Interval all{0, extent};
  if (span.is_empty() || extent == 0) return {};
  if (contains(all, span)) return span;
  if (mode == Mode::constant || mode == Mode::undefined) {
    const Interval inside = intersect(span, all);
    return inside.is_empty() ? Interval{} : inside;
  }
  if (mode == Mode::edge || extent == 1) {
    return {std::clamp<std::int64_t>(span.lo, 0, extent - 1),
            std::clamp<std::int64_t>(span.hi, 1, extent)};
  }
  const std::int64_t leg = mode == Mode::reflect ? extent - 1 : extent;
  const auto element = [&](std::int64_t k, std::int64_t index) {
    const std::int64_t along = floor_mod(index, leg);
    const std::int64_t at = mode == Mode::wrap || k % 2 == 0 ? along : extent - 1 - along;
    return Interval{at, at + 1};
  };
  const std::int64_t first_leg = floor_div(span.lo, leg);
  const std::int64_t last_leg = floor_div(span.hi - 1, leg);
  const Interval ends = hull(element(first_leg, span.lo), element(last_leg, span.hi - 1));
  if (first_leg == last_leg) return ends;
  if (mode == Mode::wrap || last_leg > first_leg + 1) return all;
  return first_leg % 2 == 0 ? Interval{ends.lo, extent} : Interval{0, ends.hi};
}

}  // namespace mullion::detail
