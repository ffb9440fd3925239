#include "mullion/scheduler/measure/neighbours.h"

#include <algorithm>
#include <optional>

namespace mullion::detail {
namespace {

constexpr std::size_t most_cuts = 8;  // For one group; a longer one is cut at even intervals.

// Each extent doubled, halved and whole, and then the same area in other proportions.
std::vector<Shape> nearby_tiles(const Shape& tile, const Shape& window) {
  std::vector<Shape> tiles;
  const auto scaled = [&](Shape result, int axis, double factor) {
    const auto whole = static_cast<double>(window[axis + window.rank() - tile.rank()]);
    const double extent = std::min(static_cast<double>(result[axis]) * factor, whole);
    result[axis] = std::max<std::int64_t>(static_cast<std::int64_t>(extent), 1);
    return result;
  };
  for (const double factor : {2.0, 0.5, 4.0, 0.25, 1e9}) {
    for (int axis = tile.rank() - 1; axis >= 0; --axis) tiles.push_back(scaled(tile, axis, factor));
  }
  for (const double factor : {2.0, 0.5, 8.0, 0.125}) {
    for (int axis = tile.rank() - 1; axis > 0; --axis) {
      tiles.push_back(scaled(scaled(tile, axis, factor), axis - 1, 1 / factor));
    }
  }
  std::erase(tiles, tile);
  return tiles;
}

std::vector<GroupSchedule> nearby_groups(const GroupSchedule& group, const StepPlan& step,
                                         int threads) {
  std::vector<GroupSchedule> groups;
  groups.emplace_back(group).streaming = !step.streaming;
  if (step.stages.size() > 1) groups.emplace_back(group).slide = !step.slide;
  for (const int count : {threads, std::max(step.threads / 2, 1), 1}) {
    if (count != step.threads) groups.emplace_back(group).threads = count;
  }
  if (step.tile.rank() <= step.window.rank()) {
    for (const Shape& tile : nearby_tiles(step.tile, shape_of(step.window))) {
      groups.emplace_back(group).tile = tile;
    }
  }
  return groups;
}

std::optional<StepPlan> step_storing(const Plan& plan, const std::string& tensor) {
  for (StepPlan& step : plan.steps()) {
    if (std::count(step.outputs.begin(), step.outputs.end(), tensor) > 0) return std::move(step);
  }
  return std::nullopt;
}

}  // namespace

std::vector<Schedule> neighbours(const Plan& plan, const std::string& tensor) {
  const std::optional<StepPlan> step = step_storing(plan, tensor);
  if (!step) return {};
  Schedule base = plan.schedule();
  const auto listed = std::find_if(base.groups.begin(), base.groups.end(),
                                   [&](const GroupSchedule& g) { return g.tensor == tensor; });
  const std::ptrdiff_t at = listed - base.groups.begin();
  if (listed == base.groups.end()) base.groups.push_back({.tensor = tensor});

  std::vector<Schedule> result;
  for (const GroupSchedule& group : nearby_groups(base.groups[at], *step, plan.threads())) {
    result.emplace_back(base).groups[at] = group;
  }
  if (!step->computes || base.strategy < Strategy::fused) return result;
  // Joined to its readers, and then cut after one of its stages.
  Schedule& joined = result.emplace_back(base);
  joined.strategy = Strategy::fused;
  joined.groups.erase(joined.groups.begin() + at);
  const std::size_t interval = step->stages.size() / most_cuts + 1;
  for (std::size_t stage = interval - 1; stage + 1 < step->stages.size(); stage += interval) {
    if (step->stages[stage].tensors.empty()) continue;
    result.emplace_back(base).groups.push_back({.tensor = step->stages[stage].tensors.back()});
  }
  return result;
}

}  // namespace mullion::detail
