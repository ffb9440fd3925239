// Ops are visited from the outputs backwards. A group's depth is its longest distance from them, so
// groups of one depth do not depend on each other. An op may join the deepest groups that read it,
// which merges them; its other readers run later, and find it stored.
#include <algorithm>

#include "mullion/scheduler/model/shared_space.h"
#include "mullion/scheduler/passes/passes.h"

namespace mullion::detail {
namespace {

constexpr std::size_t max_group_ops = 64;
constexpr double max_recomputation = 2;

bool runs_anywhere(const Compute& compute) {
  const KernelOptions& options = compute.kernel.options;
  return !options.serial && options.alignment == 0 &&
         std::all_of(compute.max_tile.begin(), compute.max_tile.end(), std::logical_not());
}

bool is_plain(const Node& node) {
  return kernel_of(node) == nullptr || runs_anywhere(*kernel_of(node));
}

class GroupBuilder {
 public:
  explicit GroupBuilder(Program& program)
      : program_(program), members_(program.graph.nodes.size()) {}

  void visit(int node) {
    const int depth = find_deepest_readers(program_.node(node));
    if (!try_join(node)) start_group(node, depth + 1);
  }

  void finish() {
    for (int index = 0; index < std::ssize(program_.groups); ++index) {
      Group& group = program_.groups[index];
      std::sort(group.nodes.begin(), group.nodes.end());
      if (group.nodes.size() > 1) group.kind = Group::Kind::tiled;
    }
  }

 private:
  struct Member {
    int group = -1;
    int indices = -1;  // In `footprints_`. A group's first op runs on the tile itself.
  };
  struct Info {
    int depth = 0;
    bool open = false;   // Producers may join it.
    bool plain = false;  // It may store more than its first op.
  };

  int find_deepest_readers(const Node& node) {
    int depth = -1;
    deepest_.clear();
    for (const int output : node.outputs) {
      for (const Use use : program_.readers(output)) {
        const int group = members_[use.node].group;
        if (infos_[group].depth > depth) deepest_.clear();
        depth = std::max(depth, infos_[group].depth);
        if (infos_[group].depth == depth) deepest_.push_back(group);
      }
    }
    std::sort(deepest_.begin(), deepest_.end());
    deepest_.erase(std::unique(deepest_.begin(), deepest_.end()), deepest_.end());
    return depth;
  }

  bool share_space(const TileSpace& other) {
    const std::optional<TileSpace> both = shared_space(space_, other);
    if (both) space_ = *both;
    return both.has_value();
  }

  bool readers_can_merge() {
    std::size_t ops = 1;
    if (!deepest_.empty()) space_ = program_.groups[deepest_[0]].space;
    for (const int group : deepest_) {
      ops += program_.groups[group].nodes.size();
      const bool fits = deepest_.size() == 1 ||
                        (infos_[group].plain && share_space(program_.groups[group].space));
      if (!infos_[group].open || !fits) return false;
    }
    return !deepest_.empty() && ops <= max_group_ops;
  }

  const TileSpace& space() const { return space_; }
  bool is_inside(Use use) const {
    return infos_[members_[use.node].group].depth == infos_[deepest_[0]].depth;
  }
  bool leaves_group(int tensor) const {
    const TensorState& state = program_.tensors[tensor];
    const auto readers = program_.readers(tensor);
    return program_.demand[tensor] &&
           (state.output || state.stored ||
            !std::all_of(readers.begin(), readers.end(), [&](Use use) { return is_inside(use); }));
  }

  // A move joins the kernels that read it, unless a view or a slot makes it free without that.
  bool move_may_join(const Node& node, const Box& window) const {
    const auto readers = program_.readers(node.outputs[0]);
    if (map_of(node)->domain != program_.graph.tensors[node.outputs[0]].shape ||
        node.inputs.size() > max_group_ops ||
        std::any_of(readers.begin(), readers.end(),
                    [&](Use use) { return kernel_of(program_.node(use.node)) == nullptr; })) {
      return false;
    }
    const bool computed = std::any_of(node.inputs.begin(), node.inputs.end(), [&](int input) {
      const int producer = program_.graph.tensors[input].producer;
      return producer >= 0 && kernel_of(program_.node(producer)) != nullptr;
    });
    if (computed && program_.at_least(Strategy::fused)) return true;
    if (!node.inputs.empty() && single_piece(*map_of(node), window)) return false;
    return !computed || is_border(node, window);
  }

  bool may_join(const Node& node, const Box& window, bool sink) {
    if (const Compute* compute = kernel_of(node)) {
      return program_.at_least(Strategy::fused) && runs_anywhere(*compute) &&
             (!sink || (infos_[deepest_[0]].plain && share_space(space_of(node, window))));
    }
    return map_of(node) != nullptr && !sink && move_may_join(node, window);
  }

  Footprint indices_of(int node) const {
    const Member& member = members_[node];
    return member.indices >= 0 ? footprints_[member.indices]
                               : tile_footprint(program_.groups[member.group].space.window);
  }

  std::optional<Footprint> needed_indices(const Node& node, const Box& window) const {
    std::optional<Footprint> indices;
    for (int k = 0; k < std::ssize(node.outputs); ++k) {
      std::optional<Footprint> need;
      for (const Use use : program_.readers(node.outputs[k])) {
        if (!is_inside(use)) continue;
        const auto part =
            need_of(program_, program_.node(use.node), use.input, indices_of(use.node));
        if (part) widen(need, *part);
      }
      if (need) widen(indices, indices_for(node, k, *need, window));
    }
    return indices;
  }

  bool pays(const Node& node, const Footprint& indices, bool sink) const {
    const Compute* compute = kernel_of(node);
    const Target& target = program_.plan.target;
    const int output = node.outputs[0];
    const auto times =
        recomputation(indices, compute != nullptr ? touched(compute->writes[0], indices) : indices,
                      program_.element_size(output), space(), target);
    if (!times || *times > max_recomputation) return false;
    if (compute == nullptr || !program_.at_least(Strategy::automatic)) return true;
    double bytes = 0;
    for (const int tensor : node.outputs)
      bytes += static_cast<double>(program_.demanded_bytes(tensor));
    const double work = index_ns(program_, node) * static_cast<double>(volume(limit_of(indices)));
    return work * (*times - 1) <= traffic_ns(bytes, target) * (sink ? 1 : 3);
  }

  bool try_join(int index) {
    const Node& node = program_.node(index);
    const auto ends_group = [&](int tensor) {
      return program_.tensors[tensor].cut || program_.tensors[tensor].must_overwrite;
    };
    if (!readers_can_merge() || std::any_of(node.outputs.begin(), node.outputs.end(), ends_group)) {
      return false;
    }
    const bool sink = std::any_of(node.outputs.begin(), node.outputs.end(),
                                  [&](int tensor) { return leaves_group(tensor); });
    const Box& window = window_of(program_, node);
    if (!may_join(node, window, sink)) return false;
    std::optional<Footprint> indices = needed_indices(node, window);
    if (!indices) return false;
    if (sink) widen(indices, tile_footprint(window));
    if (!pays(node, *indices, sink)) return false;

    for (const int tensor : node.outputs) {
      program_.tensors[tensor].stored = leaves_group(tensor);
      program_.tensors[tensor].joined = true;
    }
    members_[index] = {deepest_[0], static_cast<int>(footprints_.size())};
    footprints_.push_back(*indices);
    merge_readers().nodes.push_back(index);
    return true;
  }

  Group& merge_readers() {
    Group& merged = program_.groups[deepest_[0]];
    merged.space = space_;
    for (std::size_t k = 1; k < deepest_.size(); ++k) {
      for (const int node : std::exchange(program_.groups[deepest_[k]].nodes, {})) {
        members_[node].group = deepest_[0];
        merged.nodes.push_back(node);
      }
    }
    return merged;
  }

  void start_group(int index, int depth) {
    members_[index].group = static_cast<int>(program_.groups.size());
    Group& group = program_.groups.emplace_back(lone_group(program_, index));
    bool open = program_.at_least(Strategy::aliased);
    if (group.kind == Group::Kind::copy) {
      const bool placed = open && fill_slots(program_, index);
      if (map_of(program_.node(index))->products.empty()) group.kind = Group::Kind::filled;
      open = open && !placed && program_.node(index).inputs.size() <= max_group_ops;
    } else {
      const Compute* compute = kernel_of(program_.node(index));
      open = open && compute != nullptr && compute->kernel.options.alignment == 0;
    }
    for (const int output : program_.node(index).outputs) {
      open = open && !program_.tensors[output].must_overwrite;
    }
    infos_.push_back({depth, open, is_plain(program_.node(index))});
  }

  Program& program_;
  std::vector<Member> members_;  // For each node.
  std::vector<Info> infos_;      // For each group.
  std::vector<Footprint> footprints_;
  std::vector<int> deepest_;
  TileSpace space_;  // The tiles that suit all of `deepest_`, and the op if it joins as a sink.
};

void add_outer_roots(Program& program) {
  const GraphLists& graph = program.graph;
  int binding = 0;
  for (const int input : graph.inputs)
    program.add_root(input, Root::Kind::input).binding = binding++;
  binding = 0;
  for (const int output : graph.outputs) {
    if (!program.tensors[output].view)
      program.add_root(output, Root::Kind::output).binding = binding++;
  }
  for (int tensor = 0; tensor < std::ssize(graph.tensors); ++tensor) {
    if (graph.tensors[tensor].constant) program.add_root(tensor, Root::Kind::constant);
  }
}

}  // namespace

void form_groups(Program& program) {
  program.groups.reserve(program.graph.nodes.size());
  program.placements.reserve(program.tensors.size());
  add_outer_roots(program);
  GroupBuilder builder(program);
  for (int node = static_cast<int>(program.graph.nodes.size()) - 1; node >= 0; --node) {
    builder.visit(node);
  }
  builder.finish();
  std::erase_if(program.groups, [](const Group& group) { return group.nodes.empty(); });
  std::reverse(program.groups.begin(), program.groups.end());
}

}  // namespace mullion::detail
