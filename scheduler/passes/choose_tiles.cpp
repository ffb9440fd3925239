// Prices each group. A tiled one is first described to the cost model (model/cost.h) as a list of
// loads: one for the work of each stage, one for each read from outside the group, and one for each
// result that is not just a view. model/tiling.h then searches for the cheapest tile.
//
// For example, a = f(x) and b = g(a) are stencils of 3 by 3, and only b is stored. They make five
// loads, which for a tile of 32 by 256 cover these boxes:
//
//   compute f    34 by 258
//   stored x     36 by 260
//   scratch a    34 by 258, written once and read once
//   compute g    32 by 256
//   stored b     32 by 256
#include <algorithm>
#include <map>

#include "mullion/scheduler/model/move_loops.h"
#include "mullion/scheduler/model/staging.h"
#include "mullion/scheduler/model/strips.h"
#include "mullion/scheduler/passes/passes.h"
#include "mullion/windows/detail/adaptation.h"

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

Index spread_of(const Footprint& footprint) {
  Index spread;
  for (const Track& track : footprint)
    spread.push_back(static_cast<std::int64_t>(track.hi - track.lo));
  return spread;
}

class LoadLister {
 public:
  LoadLister(const Program& program, const GroupModel& model, const GroupModel& sliding)
      : program_(program), model_(model), peak_(busiest_stage(model)), sliding_(sliding) {}

  std::vector<Load> loads() && {
    loads_.reserve(model_.stages.size() * 2 + model_.values.size());
    for (int stage = 0; stage < std::ssize(model_.stages); ++stage) {
      const GroupModel::Stage& s = model_.stages[stage];
      const Node& node = program_.node(s.node);
      const Compute* compute = kernel_of(node);
      loads_.push_back({.footprint = s.indices,
                        .halo = spread_of(sliding_.stages[stage].indices),
                        .element_size = program_.element_size(node.outputs[0]),
                        .ns = index_ns(program_, node),
                        .row_ns = compute != nullptr ? compute->row_ns : 0,
                        .fetches_ahead = is_expression(node),
                        .band = compute != nullptr ? compute->band : Compute::Band{}});
      const std::size_t own = loads_.size() - 1;
      const bool is_view = compute == nullptr && !s.sink && loads_[own].ns == 0;
      for (int k = 0; k < std::ssize(s.inputs); ++k) add_read(stage, k, own);
      if (is_view) continue;
      for (const int output : s.outputs) add_write(output);
    }
    return std::move(loads_);
  }

 private:
  // `own` is the load of the stage itself.
  void add_read(int stage, int input, std::size_t own) {
    const GroupModel::Stage& s = model_.stages[stage];
    const GroupModel::Value& value = model_.values[s.inputs[input]];
    if (value.producer >= 0) return;
    const Node& node = program_.node(s.node);
    const auto need = need_of(program_, node, input, s.indices);
    if (!need) return;
    const Compute* compute = kernel_of(node);
    Footprint read = compute != nullptr ? touched(compute->reads[input], s.indices) : *need;
    if (compute != nullptr && is_streamed(*compute, input)) {
      loads_.push_back({.kind = Load::Kind::streamed,
                        .footprint = read,
                        .element_size = program_.element_size(value.tensor)});
      return;
    }
    if (compute == nullptr) {  // A roll's pieces lie far apart, but it reads nothing between them.
      for (Track& track : read) track.hi = track.lo;
    }
    const auto under = in_memory(value.tensor, *need);
    const bool leaves = !contains(*program_.demand[value.tensor], limit_of(read));
    const int view = under ? program_.graph.tensors[value.tensor].producer : -1;
    const double gather_ns = under ? index_ns(program_, program_.node(view)) : 0;
    const Fit fit{
        .inside = !leaves,
        .unit_rows = gather_ns == 0 && program_.tensors[value.tensor].layout != Layout::any};
    const bool staged = compute == nullptr ||
                        is_staged(compute->kernel.options.unit_stride, alignment_of(*compute), fit);
    if (gather_ns > 0) {
      // A kernel that takes the view as it is goes through it an element at a time.
      const double each =
          staged ? gather_ns : gather_ns + program_.plan.target.costs.gathered_element;
      loads_[own].ns += each * static_cast<double>(volume(limit_of(*need))) /
                        static_cast<double>(volume(limit_of(s.indices)));
    }
    const int source = under ? program_.node(view).inputs[0] : value.tensor;
    if (shares_lines(source, under.value_or(read))) return;
    loads_.push_back(
        {.kind = Load::Kind::stored,
         .footprint = under.value_or(read),
         .halo = under || compute == nullptr
                     ? Index{}
                     : spread_of(touched(compute->reads[input], sliding_.stages[stage].indices)),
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

  // Narrow columns of one tensor lie in the same cache lines, so they make one load. Returns
  // whether this one was added to an earlier one. If not, the next load is taken to be its own.
  bool shares_lines(int tensor, const Footprint& read) {
    const int last = read.rank() - 1;
    if (last < 1 || !is_narrow(read[last].limit.extent(), program_.element_size(tensor)))
      return false;
    const auto [entry, is_new] = columns_.try_emplace(tensor, loads_.size());
    if (is_new) return false;
    Footprint& known = loads_[entry->second].footprint;
    if (!std::equal(read.begin(), read.end() - 1, known.begin())) return false;
    known[last] = {.limit = hull(known[last].limit, read[last].limit)};
    loads_[entry->second].at_peak = true;
    return true;
  }

  void add_write(int index) {
    const GroupModel::Value& value = model_.values[index];
    std::optional<Footprint> held = sliding_.values[index].need;
    widen(held, *sliding_.values[index].box);
    const bool stored = program_.tensors[value.tensor].stored;
    loads_.push_back({.kind = stored ? Load::Kind::stored : Load::Kind::scratch,
                      .footprint = *value.box,
                      .halo = spread_of(*held),
                      .element_size = program_.element_size(value.tensor),
                      .accesses = 1 + value.reads,
                      .at_peak = value.first_use <= peak_ && peak_ <= value.last_use});
  }

  const Program& program_;
  const GroupModel& model_;
  int peak_;
  const GroupModel& sliding_;
  std::vector<Load> loads_;
  std::map<int, std::size_t> columns_;  // The load of each tensor that is read in narrow columns.
};

void tile_group(Program& program, Group& group) {
  const GroupSchedule& choice = choice_for(program, group);
  const Shape& tile = choice.tile.rank() > 0 ? choice.tile : program.options.schedule.tile;
  const GroupModel model = model_of(program, group);
  const TilingRequest request{restricted(group.space, tile), loads_of(program, group, model),
                              choice.slide};
  const Target& target = program.plan.target;
  group.tiling = program.tilings.find(request, target);
  for (const GroupModel::Value& value : model.values) {
    if (value.producer >= 0 && !program.tensors[value.tensor].stored) continue;
    group.bytes += static_cast<double>(program.demanded_bytes(value.tensor));
  }
  group.ns = group.tiling.ns + traffic_ns(group.bytes, target);
  group.avoidable_ns = group.tiling.ns - least_ns(request.loads, target);
  for (const GroupModel::Stage& stage : model.stages) {
    const Node& node = program.node(stage.node);
    if (kernel_of(node) != nullptr) continue;
    group.avoidable_ns += index_ns(program, node) * static_cast<double>(volume(stage.window));
  }
}

void price_move(const Program& program, Group& group) {
  const Node& node = program.node(group.nodes[0]);
  if (group.kind == Group::Kind::copy || group.kind == Group::Kind::update) {
    group.bytes = 2 * static_cast<double>(program.demanded_bytes(node.outputs[0]));
  }
  group.ns = traffic_ns(group.bytes, program.plan.target);
}

}  // namespace

std::vector<Load> loads_of(const Program& program, const Group& group, const GroupModel& model) {
  if (group.nodes.size() == 1) return LoadLister(program, model, model).loads();
  return LoadLister(program, model, model_of(program, group, Halos::kept)).loads();
}

void price_group(Program& program, Group& group) {
  if (group.kind == Group::Kind::tiled) {
    tile_group(program, group);
  } else {
    price_move(program, group);
  }
}

void choose_tiles(Program& program) {
  for (Group& group : program.groups) price_group(program, group);
}

}  // namespace mullion::detail
