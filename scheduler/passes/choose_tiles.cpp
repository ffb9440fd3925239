#include <algorithm>
#include <list>

#include "mullion/scheduler/model/strips.h"
#include "mullion/scheduler/passes/passes.h"

namespace mullion::detail {
namespace {

// The stage at which the most tensors are in use.
int busiest_stage(const GroupModel& model) {
  std::vector<int> in_use(model.stages.size());
  for (const GroupModel::Value& value : model.values) {
    for (int stage = value.first_use; stage <= value.last_use; ++stage) ++in_use[stage];
  }
  return static_cast<int>(std::max_element(in_use.begin(), in_use.end()) - in_use.begin());
}

bool reduces(const Node& node, const Access& read) {
  if (drops_axis(node)) return true;
  return std::any_of(read.axes.begin(), read.axes.end(),
                     [](const Axis& axis) { return axis.domain_axis < 0 && axis.size > 1; });
}

class LoadLister {
 public:
  LoadLister(const Program& program, const GroupModel& model)
      : program_(program), model_(model), peak_(busiest_stage(model)) {}

  std::vector<Load> loads() && {
    loads_.reserve(model_.stages.size() * 2 + model_.values.size());
    for (int stage = 0; stage < std::ssize(model_.stages); ++stage) {
      const GroupModel::Stage& s = model_.stages[stage];
      const Node& node = program_.node(s.node);
      const Compute* compute = kernel_of(node);
      loads_.push_back({.footprint = s.indices,
                        .element_size = program_.element_size(node.outputs[0]),
                        .ns = index_ns(program_, node),
                        .fetches_ahead = is_expression(node),
                        .band = compute != nullptr ? compute->band : Compute::Band{}});
      for (int k = 0; k < std::ssize(s.inputs); ++k) add_read(stage, k);
      for (const int output : s.outputs) add_write(model_.values[output]);
    }
    return std::move(loads_);
  }

 private:
  void add_read(int stage, int input) {
    const GroupModel::Stage& s = model_.stages[stage];
    const GroupModel::Value& value = model_.values[s.inputs[input]];
    if (value.producer >= 0) return;
    const Node& node = program_.node(s.node);
    const auto need = need_of(program_, node, input, s.indices);
    if (!need) return;
    const Compute* compute = kernel_of(node);
    Footprint read = compute != nullptr ? touched(compute->reads[input], s.indices) : *need;
    if (compute == nullptr) {  // A roll's pieces lie far apart, but it reads nothing between them.
      for (Track& track : read) track.hi = track.lo;
    }
    const auto under = in_memory(value.tensor, *need);
    const bool leaves = !contains(*program_.demand[value.tensor], limit_of(read));
    const bool staged = leaves || compute == nullptr || compute->kernel.options.alignment > 0 ||
                        (compute->kernel.options.unit_stride &&
                         (under || program_.tensors[value.tensor].layout == Layout::any));
    loads_.push_back(
        {.kind = Load::Kind::stored,
         .footprint = under.value_or(read),
         .halo = under ? Index{} : halo_of(value.tensor),
         .element_size = program_.element_size(value.tensor),
         .at_peak = stage == peak_,
         .staged_at_edges = leaves,
         .in_strips = compute != nullptr && takes_strips(*compute),
         .read_once = !staged && value.reads == 1 && reduces(node, compute->reads[input])});
  }

  // For a view, what is read of the tensor under it, whose rows may run another way.
  std::optional<Footprint> in_memory(int tensor, const Footprint& need) const {
    const int producer = program_.graph.tensors[tensor].producer;
    if (producer < 0 || program_.tensors[tensor].placement >= 0) return std::nullopt;
    const Node& node = program_.node(producer);
    const IndexMap* map = map_of(node);
    if (map == nullptr || node.inputs.size() != 1 || !program_.at_least(Strategy::aliased) ||
        map->domain != program_.graph.tensors[tensor].shape) {
      return std::nullopt;
    }
    return need_of(program_, node, 0, need);
  }

  Index halo_of(int tensor) const {
    Index halo = Index::filled(program_.graph.tensors[tensor].shape.rank(), 0);
    for (const GroupModel::Stage& stage : model_.stages) {
      const Node& node = program_.node(stage.node);
      for (int k = 0; kernel_of(node) != nullptr && k < std::ssize(node.inputs); ++k) {
        for (int axis = 0; node.inputs[k] == tensor && axis < halo.rank(); ++axis) {
          halo[axis] = std::max(halo[axis], kernel_of(node)->reads[k].axes[axis].size - 1);
        }
      }
    }
    return halo;
  }

  void add_write(const GroupModel::Value& value) {
    const bool stored = program_.tensors[value.tensor].stored;
    loads_.push_back({.kind = stored ? Load::Kind::stored : Load::Kind::scratch,
                      .footprint = *value.box,
                      .halo = halo_of(value.tensor),
                      .element_size = program_.element_size(value.tensor),
                      .accesses = 1 + value.reads,
                      .at_peak = value.first_use <= peak_ && peak_ <= value.last_use});
  }

  const Program& program_;
  const GroupModel& model_;
  int peak_;
  std::vector<Load> loads_;
};

// The time that the group's ops would take one after another, with no halo computed twice.
double unfused_ns(const std::vector<Load>& loads, const Target& target) {
  double ns = 0;
  for (const Load& load : loads) {
    if (load.kind == Load::Kind::compute) {
      ns += 100 + load.ns * bytes_of(load);
    } else {
      ns += traffic_ns(bytes_of(load), target) * load.accesses;
    }
  }
  return ns;
}

// Large graphs repeat themselves, and a search costs more than the rest of a group's planning.
class RecentTilings {
 public:
  const Tiling& find(const TilingRequest& request, const Target& target) {
    for (const auto& [known, tiling] : recent_) {
      if (known == request) return tiling;
    }
    if (recent_.size() == 16) recent_.pop_back();
    return recent_.emplace_front(request, choose_tiling(request, target)).second;
  }

 private:
  std::list<std::pair<TilingRequest, Tiling>> recent_;
};

// Returns whether the group is worth keeping.
bool tile_group(const Program& program, Group& group, RecentTilings& tilings) {
  const GroupSchedule& choice = choice_for(program, group);
  const Shape& tile = choice.tile.rank() > 0 ? choice.tile : program.options.schedule.tile;
  const GroupModel model = model_of(program, group);
  const TilingRequest request{restricted(group.space, tile), LoadLister(program, model).loads(),
                              choice.slide};
  const Target& target = program.plan.target;
  group.tiling = tilings.find(request, target);
  for (const GroupModel::Value& value : model.values) {
    if (value.producer >= 0 && !program.tensors[value.tensor].stored) continue;
    group.bytes += static_cast<double>(program.demanded_bytes(value.tensor));
  }
  group.ns = group.tiling.ns + traffic_ns(group.bytes, target);
  if (group.nodes.size() == 1 || tile.rank() > 0) return true;
  const double tolerance = program.at_least(Strategy::automatic) ? 2.5 : 4;
  return group.tiling.ns <= tolerance * unfused_ns(request.loads, target);
}

void price_move(const Program& program, Group& group) {
  const Node& node = program.node(group.nodes[0]);
  if (group.kind == Group::Kind::copy || group.kind == Group::Kind::update) {
    group.bytes = 2 * static_cast<double>(program.demanded_bytes(node.outputs[0]));
  }
  group.ns = traffic_ns(group.bytes, program.plan.target);
}

}  // namespace

void choose_tiles(Program& program) {
  std::vector<Group>& groups = program.groups;
  RecentTilings tilings;
  for (std::size_t index = 0; index < groups.size(); ++index) {
    if (groups[index].kind != Group::Kind::tiled) {
      price_move(program, groups[index]);
    } else if (!tile_group(program, groups[index], tilings)) {
      // Each op chose to join under the tile that suited it, and no one tile suits them all.
      for (const int node : std::exchange(groups[index].nodes, {})) {
        groups.push_back(lone_group(program, node));
      }
    }
  }
  std::erase_if(groups, [](const Group& group) { return group.nodes.empty(); });
}

}  // namespace mullion::detail
