// Each op joined its group under the tile that suited it, and no one tile may suit them all. So a
// group that spends much on being one is tried in parts, and so are those parts. The cheapest
// stays.
//
// A trial cuts after the stage that is most to blame, if one is: it is computed many times over, or
// its tile alone crowds the cache. Otherwise it cuts where the fewest bytes are live. A chain of
// 200 blurs is thus halved until the halos and kept rows of a part cost less than one more trip
// through memory.
//
// A cut is just what listing a tensor in a schedule is, so the plan's schedule gives the same
// groups.
#include <algorithm>
#include <map>
#include <tuple>

#include "mullion/scheduler/model/move_loops.h"
#include "mullion/scheduler/passes/passes.h"

namespace mullion::detail {
namespace {

// Both keep planning linear: a node is priced once at each depth of each round.
constexpr int most_trial_depth = 10;
constexpr int most_cut_rounds = 3;
// How many times faster the parts must be. Fusion that was asked for is given up only at a cliff.
constexpr double least_gain = 1.03;
constexpr double least_gain_by_hand = 4;

struct Cut {
  int node = -1;
  const char* why = nullptr;
};

class GroupCutter {
 public:
  explicit GroupCutter(Program& program) : program_(program), target_(program.plan.target) {}

  // Leaves the program as it was.
  std::vector<Cut> cuts_for(const Group& group) {
    const bool by_hand = !program_.at_least(Strategy::automatic) ||
                         choice_for(program_, group).tile.rank() > 0 ||
                         program_.options.schedule.tile.rank() > 0;
    // Nothing that is over so soon is worth overruling a user for.
    if (by_hand && group.ns < 1000 * target_.costs.wake) return {};
    if (group.nodes.size() == 1) return {};
    // Large graphs repeat themselves. Groups with the very same price are cut at the same places.
    const auto [known, is_new] =
        places_.try_emplace({group.nodes.size(), group.ns, group.avoidable_ns, by_hand});
    std::vector<Cut> cuts;
    if (!is_new) {
      for (const auto& [place, why] : known->second) {
        const int node = group.nodes[place];
        if (!is_transparent(program_, program_.node(node))) cuts.push_back({node, why});
      }
      return cuts;
    }
    if (cheapest(group, 0, cuts) * (by_hand ? least_gain_by_hand : least_gain) >= elapsed(group))
      return {};
    for (const auto& [node, why] : cuts) {
      known->second.emplace_back(
          std::find(group.nodes.begin(), group.nodes.end(), node) - group.nodes.begin(), why);
    }
    return cuts;
  }

 private:
  double elapsed(const Group& group) const {
    if (group.kind == Group::Kind::view || group.kind == Group::Kind::filled) return 0;
    double ns = group.ns;
    double threads = target_.threads;
    if (group.kind == Group::Kind::tiled) {
      threads = std::min(threads, tile_count(group.space.window, group.tiling.tile));
    } else if (const Node& node = program_.node(group.nodes[0]); map_of(node) != nullptr) {
      // By itself a move has all of the copy engine, which also shuffles parts together.
      const Box& window = group.space.window;
      double each = move_loops(node, window, program_.graph.tensors, target_.costs).ns;
      if (node.inputs.size() > 1) each = std::min(each, target_.costs.shuffled_element);
      ns += static_cast<double>(volume(window)) * each;
    }
    // Threads meet after each step.
    return (ns + target_.costs.wake) / threads;
  }

  // The least time of a group, whole or in parts. Adds the cuts that it takes.
  double cheapest(const Group& group, int depth, std::vector<Cut>& cuts) {
    const double whole = elapsed(group);
    if (group.nodes.size() == 1 || depth == most_trial_depth ||
        group.avoidable_ns < target_.costs.wake)
      return whole;
    std::vector<Cut> tried = choose_cut(group, depth);
    if (tried.empty() || group.avoidable_ns <= storing_ns(tried, group)) return whole;

    std::vector<std::pair<int, TensorState>> saved;
    for (const int node : group.nodes) {
      for (const int output : program_.node(node).outputs)
        saved.emplace_back(output, program_.tensors[output]);
    }
    for (const auto& [node, why] : tried) cut_after(program_, node, why);
    std::vector<Group> parts = regroup(program_, group.nodes);
    double ns = 0;
    for (Group& part : parts) {
      price_group(program_, part);
      ns += parts.size() > 1 ? cheapest(part, depth + 1, tried) : elapsed(part);
    }
    for (const auto& [tensor, state] : saved) program_.tensors[tensor] = state;
    if (ns * least_gain >= whole) return whole;
    cuts.insert(cuts.end(), tried.begin(), tried.end());
    return ns;
  }

  double storing_ns(std::span<const Cut> cuts, const Group& group) const {
    double bytes = 0;
    for (const Cut& cut : cuts) {
      for (const int output : program_.node(cut.node).outputs)
        bytes += static_cast<double>(program_.demanded_bytes(output));
    }
    // Each part has about half of the group's own traffic beside it.
    const double each = bytes + group.bytes / 2;
    return 2 * bytes * traffic_ns(each, target_) / each;
  }

  std::vector<Cut> choose_cut(const Group& group, int depth) const {
    // Blame peels off one stage at a time, so the last levels halve what is left.
    if (depth < most_trial_depth / 2) {
      if (const std::optional<Cut> cut = most_to_blame(group)) return {*cut};
    }
    const Interval all{1, std::ssize(group.nodes)};
    std::vector<Cut> cuts;
    for (const int node : narrowest_cuts(program_, group.nodes, {&all, 1})) {
      cuts.push_back({node, "its group is cheaper in parts, and the fewest bytes are live here"});
    }
    return cuts;
  }

  // A node's one reader, if that halves its result inside the group, as a pool does. A cut there
  // frees the node's tiles just as well, and stores less. Otherwise the node itself.
  int smaller_reader(int node, const Group& group) const {
    const std::vector<int>& outputs = program_.node(node).outputs;
    const std::span<const Use> readers = program_.readers(outputs[0]);
    if (outputs.size() > 1 || readers.size() != 1 || program_.tensors[outputs[0]].stored)
      return node;
    const Node& reader = program_.node(readers[0].node);
    const bool halves =
        2 * program_.demanded_bytes(reader.outputs[0]) <= program_.demanded_bytes(outputs[0]);
    return halves && readers[0].node != group.nodes.back() && reader.outputs.size() == 1 &&
                   !is_transparent(program_, reader)
               ? readers[0].node
               : node;
  }

  // The last such stage, since those before it inherit its footprint.
  std::optional<Cut> most_to_blame(const Group& group) const {
    const GroupModel model = model_of(program_, group);
    std::vector<Load> loads = loads_of(program_, group, model);
    std::erase_if(loads, [](const Load& load) { return load.kind != Load::Kind::compute; });
    const auto& [tile, slide_axis, ns, fetches] = group.tiling;
    double largest = 0;
    for (auto stage = std::ssize(loads) - 2; stage >= 0; --stage) {
      const int node = model.stages[stage].node;
      if (is_transparent(program_, program_.node(node))) continue;
      const Load& load = loads[stage];
      const Cut cut{node, "its readers' tiles would compute it many times over"};
      const double again = recomputed_ns(load, group.space.window, tile, slide_axis);
      const double once = load.ns * bytes_of(load) / load.element_size;
      if (again > std::max(once, storing_ns({&cut, 1}, group))) return cut;
      // Halos that add up along a chain are no one stage's fault.
      const double bytes = elements_of(load.footprint, tile) * load.element_size;
      if (bytes > std::max(static_cast<double>(target_.caches.l2), 2 * largest))
        return Cut{smaller_reader(node, group),
                   "each tile of its readers needs more of it than the cache holds"};
      largest = std::max(largest, bytes);
    }
    return std::nullopt;
  }

  Program& program_;
  const Target& target_;
  std::map<std::tuple<std::size_t, double, double, bool>,
           std::vector<std::pair<std::ptrdiff_t, const char*>>>
      places_;
};

}  // namespace

void cut_groups(Program& program) {
  if (!program.at_least(Strategy::aliased)) return;
  // A cut changes the depths of the groups before it, which may then form otherwise.
  for (int round = 0; round < most_cut_rounds; ++round) {
    GroupCutter cutter(program);
    std::vector<Cut> cuts;
    for (const Group& group : program.groups) {
      const std::vector<Cut> found = cutter.cuts_for(group);
      cuts.insert(cuts.end(), found.begin(), found.end());
    }
    if (cuts.empty()) return;
    for (const auto& [node, why] : cuts) cut_after(program, node, why);
    form_groups(program);
    choose_tiles(program);
  }
}

}  // namespace mullion::detail
