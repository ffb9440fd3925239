#include "mullion/scheduler/loops/skew.h"

#include "mullion/core/detail/math.h"
#include "mullion/core/detail/walk.h"

namespace mullion::detail {

Interval SkewedAxis::stretch(int part) const {
  const auto cut = [&](std::int64_t k) {
    return k == stretches ? extent : round_down(extent / stretches * k, grain);
  };
  return {cut(part), cut(part + 1)};
}

bool SkewedAxis::allows(int levels) const {
  const std::int64_t shortest = stretches == 1 ? extent : round_down(extent / stretches, grain);
  return shortest > 0 &&
         ((seams() == 0 && !is_open()) || skew <= shortest / (2 * std::int64_t{levels}));
}

std::int64_t SkewedAxis::blocks(int part, int levels) const {
  if (part >= stretches || block >= stretch(part).extent()) return 1;
  const bool leans_in = part == stretches - 1 && !has_end_seam();
  return ceil_div(stretch(part).extent() + (leans_in ? (levels - 1) * skew : 0), block);
}

std::array<Interval, 2> SkewedAxis::intervals(int part, std::int64_t index, int level) const {
  if (!is_cut()) return {Interval{0, extent}};
  const std::int64_t shift = level * skew;
  if (part == 2 * stretches - 1) return {Interval{0, shift}, Interval{extent - shift, extent}};
  if (part >= stretches) {
    const std::int64_t cut = stretch(part - stretches).hi;
    return {Interval{cut - shift, cut + shift}};
  }
  const auto [lo, hi] = stretch(part);
  const Interval own = {lo > 0 || open_before || has_end_seam() ? lo + shift : lo,
                        hi < extent || open_after || has_end_seam() ? hi - shift : hi};
  if (block >= hi - lo) return {own};
  return {intersect(own, {lo + index * block - shift, lo + (index + 1) * block - shift})};
}

std::vector<std::vector<Index>> phases_of(const SkewedAxes& axes) {
  Shape parts;
  for (const SkewedAxis& axis : axes) parts.push_back(axis.stretches + axis.seams());
  std::vector<std::vector<Index>> phases;
  for_each_index(box_of(parts), [&](const Index& task) {
    std::size_t seams = 0;
    for (int a = 0; a < axes.rank(); ++a) seams += task[a] >= axes[a].stretches ? 1 : 0;
    phases.resize(std::max(phases.size(), seams + 1));
    phases[seams].push_back(task);
  });
  return phases;
}

}  // namespace mullion::detail
