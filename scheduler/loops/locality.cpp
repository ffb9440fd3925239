// Each step is walked forwards. A value's distance on an axis says how far from its own index the
// stored elements lie that it depends on, leaving out those that no step changes. A window of
// i + [-1, 3) adds 2. So does a slice that starts at 2, and a roll by 2 or by the extent less 2.
#include "mullion/scheduler/loops/locality.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <numeric>

namespace mullion::detail {
namespace {

constexpr std::int64_t farthest = std::int64_t{1} << 40;  // So that sums cannot overflow.
constexpr double unknown_kernel_ns = 1;
// What stands aside has no more elements than this, nor than this part of the largest state.
constexpr std::int64_t most_elements_aside = 1024;
constexpr std::int64_t least_grid_over_aside = 64;

bool is_at_index(const Axis& axis, int a) {
  return axis.domain_axis == a && axis.scale == 1 && axis.divisor == 1;
}

// Memory that two tensors take in turn would be shared by levels that run side by side.
bool reuses_memory(const PlanData& plan) {
  for (const BufferRecord& a : plan.buffers) {
    for (const BufferRecord& b : plan.buffers) {
      if (&a != &b && a.offset <= b.offset && b.offset < a.offset + a.bytes) return true;
    }
  }
  return false;
}

class LocalityFinder {
 public:
  LocalityFinder(const PlanData& plan, int states) : plan_(plan), of_grid_(plan.roots.size()) {
    std::int64_t largest = 0;
    for (const Port& state : std::span(plan.inputs).first(states))
      largest = std::max(largest, volume(plan.roots[state.root].box));
    most_aside_ = std::min(most_elements_aside, largest / least_grid_over_aside);
    for (const Port& state : std::span(plan.inputs).first(states))
      of_grid_[state.root] = !is_small(state.root);
  }

  std::optional<Locality> find() && {
    for (const Step& step : plan_.steps) {
      if (!std::holds_alternative<TiledStep>(step.work)) return std::nullopt;
      sort_in(step);
    }
    if (!keeps_small_states_aside() || !find_extents() || reuses_memory(plan_)) return std::nullopt;
    for (const Step* step : grid_steps_) {
      if (!add_step(*step, std::get<TiledStep>(step->work))) return std::nullopt;
    }
    for (Locality::Axis& axis : found_.axes) axis.local &= axis.reach < axis.extent;
    return found_;
  }

 private:
  using Distance = std::optional<Index>;  // None if nothing that changes leads to the value.

  int rank() const { return found_.axes.rank(); }

  bool is_small(int root) const { return volume(plan_.roots[root].box) <= most_aside_; }

  void sort_in(const Step& step) {
    const bool aside =
        std::none_of(step.places.begin(), step.places.end(), [&](const Place& place) {
          const int root = place.placement.root;
          return of_grid_[root] || (!is_small(root) && writes_root(step, root));
        });
    found_.aside.push_back(aside);
    if (aside) return;
    grid_steps_.push_back(&step);
    for (const Place& place : step.places) {
      if (writes_root(step, place.placement.root)) of_grid_[place.placement.root] = true;
    }
  }

  // One that followed from the grid would be needed everywhere before the grid had given it.
  bool keeps_small_states_aside() const {
    return std::none_of(plan_.outputs.begin(), plan_.outputs.end(), [&](const Port& state) {
      return is_small(state.root) && of_grid_[state.root];
    });
  }

  bool find_extents() {
    found_.steps = static_cast<int>(grid_steps_.size());
    for (const Step* step : grid_steps_) {
      const auto& tiled = std::get<TiledStep>(step->work);
      if (step == grid_steps_[0])
        found_.axes = PerAxis<Locality::Axis>::filled(tiled.window.rank(), {});
      if (tiled.window.rank() != rank()) return false;
      for (int a = 0; a < rank(); ++a) add_axis(tiled, a, found_.axes[a]);
    }
    for (Locality::Axis& axis : found_.axes) {
      if (axis.extent > farthest) return false;
      if (axis.local) axis.extent = round_up(axis.extent, axis.step);
    }
    return rank() > 0;
  }

  static void add_axis(const TiledStep& step, int a, Locality::Axis& axis) {
    axis.extent = std::max(axis.extent, step.window[a].hi);
    for (const Stage& stage : step.stages) {
      const auto* compute = std::get_if<Compute>(&stage.node->body);
      if (compute == nullptr || compute->domain.rank() != step.window.rank()) continue;
      axis.local &= !compute->unsplit[a] && compute->step[a] < INT32_MAX && axis.step < INT32_MAX;
      if (axis.local) axis.step = std::lcm(axis.step, compute->step[a]);
      if (compute->band.axis == a)
        axis.band = std::max<std::int64_t>(axis.band, compute->band.height);
    }
  }

  // Values that take turns in scratch have one offset, and count once.
  int scratch_of(const TiledStep& step) const {
    std::map<std::int64_t, int> sizes;
    for (const TileValue& value : step.values) {
      if (value.scratch.reserved())
        sizes[value.scratch.offset] = size_of(plan_.graph.tensors[value.tensor].type.dtype);
    }
    int bytes = 0;
    for (const auto& entry : sizes) bytes += entry.second;
    return bytes;
  }

  bool add_step(const Step& step, const TiledStep& tiled) {
    found_.scratch = std::max(found_.scratch, scratch_of(tiled));
    distances_.assign(tiled.values.size(), std::nullopt);
    for (std::size_t k = 0; k < tiled.values.size(); ++k) {
      const TileValue& value = tiled.values[k];
      if (value.place < 0 || !of_grid_[step.places[value.place].placement.root]) continue;
      if (!add_stored(step.places[value.place])) return false;
      distances_[k] = Index::filled(rank(), 0);
    }
    return std::all_of(tiled.stages.begin(), tiled.stages.end(),
                       [&](const Stage& stage) { return add_stage(tiled, stage); });
  }

  bool add_stored(const Place& place) {
    const TensorInfo& tensor = plan_.graph.tensors[place.tensor];
    found_.element = std::min(found_.element, size_of(tensor.type.dtype));
    return tensor.shape.rank() == rank();
  }

  bool add_stage(const TiledStep& tiled, const Stage& stage) {
    const auto* compute = std::get_if<Compute>(&stage.node->body);
    if (compute != nullptr ? !add_kernel(*compute, stage) : is_reshape(*stage.node)) return false;
    Distance farthest_read;
    for (int k = 0; k < std::ssize(stage.inputs); ++k) {
      const int value = stage.inputs[k].value;
      if (!distances_[value]) continue;
      const Shape& shape = plan_.graph.tensors[tiled.values[value].tensor].shape;
      if (shape.rank() != rank() || stage.window.rank() != rank()) return false;
      if (!farthest_read) farthest_read = Index::filled(rank(), 0);
      for (int a = 0; a < rank(); ++a) {
        const std::int64_t own = compute != nullptr
                                     ? through_window(compute->reads[k], a, shape[a])
                                     : through_map(std::get<Move>(stage.node->body).maps[0], k, a);
        const std::int64_t all =
            std::min(farthest, own + rounding(tiled, stage, a) + (*distances_[value])[a]);
        (*farthest_read)[a] = std::max((*farthest_read)[a], all);
        if (tiled.values[value].producer >= 0) found_.axes[a].recomputed += own;
      }
    }
    for (const int output : stage.outputs) distances_[output] = farthest_read;
    for (int a = 0; farthest_read && a < rank(); ++a) {
      found_.axes[a].reach = std::max(found_.axes[a].reach, (*farthest_read)[a]);
    }
    return true;
  }

  // What its readers need of a kernel is rounded out to its steps, and it reads for all of that.
  static std::int64_t rounding(const TiledStep& tiled, const Stage& stage, int a) {
    const auto* compute = std::get_if<Compute>(&stage.node->body);
    if (compute == nullptr || &stage == &tiled.stages.back()) return 0;
    return compute->step[a] < compute->domain[a] ? std::min(farthest, compute->step[a] - 1) : 0;
  }

  // It writes its result in other coordinates than its readers use.
  bool is_reshape(const Node& move) const {
    return std::get<Move>(move.body).maps[0].domain != plan_.graph.tensors[move.outputs[0]].shape;
  }

  bool add_kernel(const Compute& compute, const Stage& stage) {
    const KernelOptions& options = compute.kernel.options;
    found_.ns += (options.cost > 0 ? options.cost : unknown_kernel_ns) *
                 static_cast<double>(volume(stage.window));
    for (const Access& write : compute.writes) {
      if (write.axes.rank() != compute.domain.rank()) return false;
      for (int a = 0; a < write.axes.rank(); ++a) {
        if (!is_at_index(write.axes[a], a) || write.axes[a].offset != 0) return false;
      }
    }
    // Scratch for a window that is found was sized for the plan's own tiles alone.
    return !options.serial && std::none_of(compute.reads.begin(), compute.reads.end(),
                                           [](const Access& read) { return read.find != nullptr; });
  }

  std::int64_t through_window(const Access& read, int a, std::int64_t extent) {
    const Axis& window = read.axes[a];
    Locality::Axis& axis = found_.axes[a];
    const Wide first = Wide{window.offset} - read.overread[a].before;
    const Wide last = Wide{window.offset} + window.size - 1 + read.overread[a].after;
    const Wide distance = std::max({first, -first, last, -last});
    axis.local &= is_at_index(window, a) && distance < farthest;
    axis.periodic |= read.modes[a] == Mode::wrap;
    if (!axis.local) return 0;
    // A border lies at the end of its own tensor, which need not be that of the axis.
    const bool has_border = read.modes[a] != Mode::undefined || window.clipped_to > 0;
    return static_cast<std::int64_t>(distance) +
           (has_border ? std::min(farthest, std::abs(axis.extent - extent)) : 0);
  }

  std::int64_t through_map(const IndexMap& map, int input, int a) {
    Locality::Axis& axis = found_.axes[a];
    std::int64_t distance = 0;
    for (const Product& product : map.products) {
      if (product.source != input) continue;
      axis.local &= product.axes[a].source_axis == a;
      for (const Run& run : product.axes[a].runs) {
        axis.local &= run.repeats == 1;
        std::int64_t first = product.origin[a] + run.from - run.at;
        const std::int64_t drift = (run.count - 1) * (run.step - 1);
        if (std::abs(first) > axis.extent / 2) {
          first += first > 0 ? -axis.extent : axis.extent;
          axis.periodic = true;
        }
        distance = std::max({distance, std::abs(first), std::abs(first + drift)});
      }
    }
    return std::min(farthest, distance);
  }

  const PlanData& plan_;
  std::vector<bool> of_grid_;  // For each root, whether it changes as the sweep goes on.
  std::int64_t most_aside_ = 0;
  std::vector<const Step*> grid_steps_;
  Locality found_;
  std::vector<Distance> distances_;  // Of each value of the step at hand.
};

}  // namespace

bool writes_root(const Step& step, int root) {
  const std::vector<TileValue>& values = std::get<TiledStep>(step.work).values;
  return std::any_of(values.begin(), values.end(), [&](const TileValue& value) {
    return value.producer >= 0 && value.place >= 0 &&
           step.places[value.place].placement.root == root;
  });
}

std::optional<Locality> locality_of(const PlanData& plan, int states) {
  return LocalityFinder(plan, states).find();
}

}  // namespace mullion::detail
