#include "mullion/scheduler/model/footprint.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "mullion/core/detail/math.h"
#include "mullion/windows/detail/access.h"

namespace mullion::detail {
namespace {

Track constant_track(Interval limit) { return {.limit = limit}; }

// The track of factor * i + [lo, hi], for each i of `track`.
Track scaled(const Track& track, double factor, double lo, double hi, Interval limit) {
  if (track.tile_axis < 0 || factor == 0) return constant_track(limit);
  const double a = track.lo * factor;
  const double b = track.hi * factor;
  return {track.tile_axis,
          track.slope * factor,
          std::min(a, b) + lo,
          std::max(a, b) + hi,
          limit,
          track.estimated,
          track.cross_axis,
          track.cross_slope * std::abs(factor)};
}

// Asks a window function about a few small tiles, to see how its box grows with each of their axes.
void estimate(const Access& access, const Footprint& indices, Footprint& result) {
  // Each tile is traced for the room that it really needs, which must not take for ever.
  constexpr double most_traced_indices = 0x1p36;
  constexpr std::int64_t probe_extent = 64;
  const Box window = limit_of(indices);
  if (real(volume(window)) > most_traced_indices) return;
  Shape least = Shape::filled(result.rank(), 1);
  std::array<std::array<double, max_rank>, max_rank> slopes = {};
  for (const std::int64_t quarter : {1, 2, 3}) {
    Box tile = window;
    for (int d = 0; d < window.rank(); ++d) {
      const std::int64_t at = window[d].lo + window[d].extent() / 5 * quarter;
      if (indices[d].tile_axis >= 0) tile[d] = {at, at + 1};
    }
    const Shape point = shape_of(touched(access, tile));
    for (int d = 0; d < window.rank(); ++d) {
      Box line = tile;
      line[d].hi = std::min(tile[d].hi + probe_extent, window[d].hi);
      if (line == tile) continue;
      const Shape grown = shape_of(touched(access, line));
      for (int a = 0; a < result.rank(); ++a) {
        slopes[a][d] =
            std::max(slopes[a][d], real(grown[a] - point[a]) / real(line[d].hi - tile[d].hi));
      }
    }
    for (int a = 0; a < result.rank(); ++a) least[a] = std::max(least[a], point[a]);
  }
  for (int a = 0; a < result.rank(); ++a) {
    std::array<double, max_rank>& by_axis = slopes[a];
    const auto steepest = [&] {
      return static_cast<int>(std::max_element(by_axis.begin(), by_axis.end()) - by_axis.begin());
    };
    const int first = steepest();
    if (access.axes[a].domain_axis >= 0 || by_axis[first] == 0) continue;
    Track& track = result[a] = scaled(indices[first], std::exchange(by_axis[first], 0), 0,
                                      real(least[a]), result[a].limit);
    track.estimated = true;
    if (const int second = steepest(); by_axis[second] > 0) {
      track.cross_axis = indices[second].tile_axis;
      track.cross_slope = by_axis[second] * std::abs(indices[second].slope);
    }
  }
}

Footprint window_footprint(const Access& access, const Footprint& indices) {
  const Box limit = touched(access, limit_of(indices));
  Footprint result;
  for (int a = 0; a < limit.rank(); ++a) {
    const Axis& axis = access.axes[a];
    const double divisor = real(axis.divisor);
    const double offset = real(axis.offset) / divisor;
    result.push_back(axis.domain_axis < 0
                         ? constant_track(limit[a])
                         : scaled(indices[axis.domain_axis], real(axis.scale) / divisor,
                                  offset - (divisor - 1) / divisor, offset + real(axis.size - 1),
                                  limit[a]));
  }
  if (access.find && !is_empty(limit)) estimate(access, indices, result);
  return result;
}

// A window that starts b before the edge reads up to element b through a mirror, and element 0
// through an edge. Either can lie past the window's own end.
Track through_border(Track track, const Axis& axis, Mode mode, std::int64_t extent) {
  const double before = real(std::max<std::int64_t>(-track.limit.lo, 0));
  const double after = real(std::max<std::int64_t>(track.limit.hi - extent, 0));
  if (mode == Mode::constant || mode == Mode::undefined || before + after == 0) return track;
  if (mode == Mode::wrap) return constant_track(track.limit);
  const double factor = mode == Mode::edge ? 1 : 2;
  track.hi += std::max(0.0, factor * before - real(axis.size - 1));
  track.lo -= std::max(0.0, factor * after - real(axis.size - 1));
  return track;
}

double slope_of(const Run& run) {
  return run.repeats > 1 ? real(run.drift) / real(run.period) : real(run.step);
}

// Widens [lo, hi] by how far the runs, within `limit`, stray from `slope` times the index.
void add_deviation(const MapAxis& axis, double slope, Interval limit, double& lo, double& hi) {
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  for (const Run& run : axis.runs) {
    const Interval part = intersect(run.span(), limit);
    if (part.is_empty()) continue;
    const Interval within =
        run.repeats > 1 ? Interval{0, run.count} : Interval{part.lo - run.at, part.hi - run.at};
    for (const std::int64_t r : {std::int64_t{0}, run.repeats - 1}) {
      for (const std::int64_t i : {within.lo, within.hi - 1}) {
        const double off = real(run.from + r * run.drift + i * run.step) -
                           slope * real(run.at + r * run.period + i);
        least = std::min(least, off);
        most = std::max(most, off);
      }
    }
  }
  lo += least;
  hi += most;
}

// Of the domain axes that add to a source axis, the steepest is followed. The rest count in full.
Track source_track(const Product& product, int source_axis, const Footprint& indices,
                   Interval limit) {
  int followed = -1;
  double slope = 0;
  for (int d = 0; d < indices.rank(); ++d) {
    if (product.axes[d].source_axis != source_axis || indices[d].tile_axis < 0) continue;
    const double candidate = slope_of(longest_run(product.axes[d]));
    if (std::abs(candidate) > std::abs(slope)) std::tie(followed, slope) = std::pair(d, candidate);
  }
  if (followed < 0) return constant_track(limit);
  double lo = real(product.origin[source_axis]);
  double hi = lo;
  for (int d = 0; d < indices.rank(); ++d) {
    if (product.axes[d].source_axis != source_axis) continue;
    add_deviation(product.axes[d], d == followed ? slope : 0, indices[d].limit, lo, hi);
  }
  return scaled(indices[followed], slope, lo, hi, limit);
}

std::optional<Footprint> map_need(const IndexMap& map, int input, const Footprint& indices) {
  std::optional<Footprint> need;
  const Box limit = limit_of(indices);
  for (const Product& product : map.products) {
    const auto box = product.source == input ? source_box(product, limit) : std::nullopt;
    if (!box) continue;
    Footprint part;
    for (int a = 0; a < box->rank(); ++a) {
      part.push_back(source_track(product, a, indices, (*box)[a]));
    }
    widen(need, part);
  }
  return need;
}

}  // namespace

const Run& longest_run(const MapAxis& axis) {
  return *std::max_element(axis.runs.begin(), axis.runs.end(), [](const Run& a, const Run& b) {
    return a.count * a.repeats < b.count * b.repeats;
  });
}

Footprint tile_footprint(const Box& window) {
  Footprint result;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const Interval limit = window[axis];
    result.push_back(limit.extent() == 1 ? constant_track(limit) : Track{axis, 1, 0, 0, limit});
  }
  return result;
}

bool is_estimated(const Footprint& footprint) {
  return std::any_of(footprint.begin(), footprint.end(),
                     [](const Track& track) { return track.estimated; });
}

Box limit_of(const Footprint& footprint) {
  Box box;
  for (const Track& track : footprint) box.push_back(track.limit);
  return box;
}

void widen(std::optional<Footprint>& footprint, const Footprint& other) {
  if (!footprint) {
    footprint = other;
    return;
  }
  for (int axis = 0; axis < other.rank(); ++axis) {
    Track& a = (*footprint)[axis];
    const Track& b = other[axis];
    const Interval limit = hull(a.limit, b.limit);
    a = a.tile_axis == b.tile_axis && a.slope == b.slope
            ? Track{a.tile_axis,
                    a.slope,
                    std::min(a.lo, b.lo),
                    std::max(a.hi, b.hi),
                    limit,
                    a.estimated || b.estimated,
                    std::max(a.cross_axis, b.cross_axis),
                    std::max(a.cross_slope, b.cross_slope)}
            : constant_track(limit);
  }
}

std::int64_t extent_of(const Track& track, const Shape& tile) {
  const std::int64_t most = track.limit.extent();
  if (track.tile_axis < 0) return most;
  // Rounding must never make the bound too small.
  const double slack = 1e-6 + 1e-14 * (std::abs(track.lo) + std::abs(track.hi) + real(most));
  const double extent =
      std::abs(track.slope) * real(tile[track.tile_axis] - 1) + (track.hi - track.lo) + 1 + slack +
      (track.cross_axis < 0 ? 0 : track.cross_slope * real(tile[track.cross_axis] - 1));
  return extent < real(most) ? static_cast<std::int64_t>(extent) : most;
}

Interval interval_of(const Track& track, Interval tile) {
  const double first = track.slope * real(tile.lo);
  const double last = track.slope * real(tile.hi - 1);
  const auto limited = [&](double at) {
    return at <= real(track.limit.lo)   ? track.limit.lo
           : at >= real(track.limit.hi) ? track.limit.hi
                                        : static_cast<std::int64_t>(at);
  };
  return {limited(std::min(first, last) + track.lo), limited(std::max(first, last) + track.hi + 1)};
}

Shape extents_of(const Footprint& footprint, const Shape& tile) {
  Shape extents;
  for (const Track& track : footprint) extents.push_back(extent_of(track, tile));
  return extents;
}

Footprint touched(const Access& access, const Footprint& indices) {
  Footprint result = window_footprint(access, indices);
  for (int axis = 0; axis < result.rank(); ++axis) {
    const auto [before, after] = access.overread[axis];
    Track& track = result[axis];
    track = scaled(track, 1, -real(before), real(after),
                   {track.limit.lo - before, track.limit.hi + after});
  }
  return result;
}

Footprint indices_for(const Node& node, int output, const Footprint& need, const Box& window) {
  const auto* compute = std::get_if<Compute>(&node.body);
  if (compute == nullptr) return need;
  const Access& write = compute->writes[output];
  const Box writers =
      round_outwards(writers_of(write, limit_of(need), compute->domain), compute->step);
  Footprint result;
  for (const Interval limit : window) result.push_back(constant_track(limit));
  for (int a = 0; a < need.rank(); ++a) {
    const Axis& axis = write.axes[a];
    const int d = axis.domain_axis;
    if (d < 0 || compute->unsplit[d]) continue;
    const std::int64_t step = compute->step[d];
    const double scale = real(axis.scale);
    result[d] =
        scaled(need[a], 1 / scale, (-real(axis.offset) - scale + 1) / scale - real(step - 1),
               -real(axis.offset) / scale + real(step - 1), writers[d]);
  }
  return result;
}

std::optional<Footprint> need_of(const Node& node, int input, const Footprint& indices,
                                 const Shape& shape, const Box& demand) {
  if (const auto* move = std::get_if<Move>(&node.body)) {
    return map_need(move->maps[0], input, indices);
  }
  const Access& read = std::get<Compute>(node.body).reads[input];
  Footprint need = window_footprint(read, indices);
  for (int a = 0; a < need.rank(); ++a) {
    const bool inside = contains(Interval{0, shape[a]}, need[a].limit);
    need[a] = through_border(need[a], read.axes[a], read.modes[a], shape[a]);
    need[a].limit = inside ? intersect(need[a].limit, demand[a]) : demand[a];
    if (need[a].limit.is_empty()) return std::nullopt;
  }
  return need;
}

}  // namespace mullion::detail
