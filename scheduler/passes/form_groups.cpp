// Ops are visited from the outputs backwards. A group's depth is its longest distance from them, so
// groups of one depth do not depend on each other. An op may join the deepest groups that read it,
// which merges them; its other readers run later, and find it stored.
//
// Each op is judged alone here, under the tile that would suit it best. cut_groups.cpp then prices
// whole groups.
#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <unordered_map>

#include "mullion/scheduler/model/move_loops.h"
#include "mullion/scheduler/model/shared_space.h"
#include "mullion/scheduler/passes/passes.h"

namespace mullion::detail {
namespace {

// It bounds what a worker records of a tile, and the time to price a group.
constexpr std::size_t max_group_ops = 256;
constexpr double max_recomputation = 2;

bool runs_anywhere(const Compute& compute) {
  const KernelOptions& options = compute.kernel.options;
  return !options.serial && options.alignment == 0 &&
         std::all_of(compute.max_tile.begin(), compute.max_tile.end(), std::logical_not());
}

bool is_plain(const Node& node) {
  return kernel_of(node) == nullptr || runs_anywhere(*kernel_of(node));
}

// About whether `fill_slots` would leave nothing of a move to copy.
bool may_fill_slots(const Program& program, const Node& move) {
  const Box& window = window_of(program, move);
  const std::vector<Product>& products = map_of(move)->products;
  return move_loops(move, window, program.graph.tensors, program.plan.target.costs).keeps_rows &&
         std::all_of(products.begin(), products.end(), [&](const Product& product) {
           if (product.source == Product::fill) return true;
           const int source = move.inputs[product.source];
           const int producer = program.graph.tensors[source].producer;
           const auto piece = main_piece(product, window);
           return producer >= 0 && runs_in_tiles(program.node(producer)) && piece &&
                  !program.tensors[source].output &&
                  volume(piece->box) == volume(*program.demand[source]);
         });
}

class GroupBuilder {
 public:
  // A trial sees only some nodes, and fills no slots.
  GroupBuilder(Program& program, std::size_t most_ops, bool trial)
      : program_(program), most_ops_(most_ops), trial_(trial) {}

  // `nodes` are in the order of their ranks, and so are the groups and their own nodes.
  std::vector<Group> build(std::span<const int> nodes) && {
    members_.reserve(nodes.size());
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) visit(*node);
    if (program_.at_least(Strategy::automatic)) merge_column_readers(nodes);
    std::erase_if(groups_, [](const Group& group) { return group.nodes.empty(); });
    std::reverse(groups_.begin(), groups_.end());
    for (Group& group : groups_) {
      std::sort(group.nodes.begin(), group.nodes.end(),
                [&](int a, int b) { return program_.ranks[a] < program_.ranks[b]; });
      if (group.nodes.size() > 1 || (program_.plan.only_tiles && group.kind == Group::Kind::copy))
        group.kind = Group::Kind::tiled;
    }
    return std::move(groups_);
  }

 private:
  struct Member {
    int group = -1;
    int indices = -1;  // In `footprints_`. A group's first op runs on the tile itself.
  };
  struct Info {
    int depth = 0;
    const char* why_closed = nullptr;  // Null if producers may join it.
    bool plain = false;                // It may store more than its first op.
  };

  void visit(int index) {
    const Node& node = program_.node(index);
    const int depth = find_deepest_readers(node);
    const char* why = try_join(index);
    if (why != nullptr) start_group(index, depth + 1);
    for (const int output : node.outputs) {
      program_.tensors[output].why_stored = why != nullptr ? why : "a later step reads it too";
    }
  }

  int group_of(int node) const {
    const auto member = members_.find(node);
    return member != members_.end() ? member->second.group : -1;
  }

  int find_deepest_readers(const Node& node) {
    int depth = -1;
    deepest_.clear();
    for (const int output : node.outputs) {
      for (const Use use : program_.readers(output)) {
        const int group = group_of(use.node);
        if (group < 0) continue;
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

  const char* why_readers_refuse() {
    if (deepest_.empty()) return "a later step reads it";
    std::size_t ops = 1;
    space_ = groups_[deepest_[0]].space;
    for (const int group : deepest_) {
      ops += groups_[group].nodes.size();
      if (infos_[group].why_closed != nullptr) return infos_[group].why_closed;
      if (deepest_.size() > 1 && !(infos_[group].plain && share_space(groups_[group].space)))
        return "its readers cannot share one set of tiles";
    }
    return ops <= most_ops_ ? nullptr : "the group of its readers is full";
  }

  const TileSpace& space() const { return space_; }
  bool is_inside(Use use) const {
    const int group = group_of(use.node);
    return group >= 0 && infos_[group].depth == infos_[deepest_[0]].depth;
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
                    [&](Use use) { return !runs_in_tiles(program_.node(use.node)); })) {
      return false;
    }
    const bool computed = std::any_of(node.inputs.begin(), node.inputs.end(), [&](int input) {
      const int producer = program_.graph.tensors[input].producer;
      return producer >= 0 && runs_in_tiles(program_.node(producer));
    });
    if (computed && program_.at_least(Strategy::fused)) return true;
    if (program_.plan.only_tiles || is_worth_gathering(program_, node)) return true;
    if (!node.inputs.empty() && single_piece(*map_of(node), window)) return false;
    return !computed || is_border(node, window);
  }

  const char* why_unfit(const Node& node, const Box& window, bool sink) {
    constexpr const char* other_reader =
        "a later step reads it too, and its tiles differ from its readers'";
    if (iteration_of(node) != nullptr) return "it comes out of a loop";
    if (const Compute* compute = kernel_of(node)) {
      if (!program_.at_least(Strategy::fused)) return "this schedule fuses no kernels";
      if (!runs_anywhere(*compute))
        return "its kernel is serial, or has a largest tile or an alignment";
      return !sink || (infos_[deepest_[0]].plain && share_space(space_of(node, window)))
                 ? nullptr
                 : other_reader;
    }
    if (map_of(node) == nullptr) return "it comes out of a dynamic slice or update";
    if (is_one_of_many_columns(program_, node))
      return "it is one of many columns, which are split in one pass";
    if (sink) return "several steps read it";
    return move_may_join(node, window) ? nullptr
                                       : "it is a move that is made once, ahead of its readers";
  }

  Footprint indices_of(int node) const {
    const Member& member = members_.at(node);
    return member.indices >= 0 ? footprints_[member.indices]
                               : tile_footprint(groups_[member.group].space.window);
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

  const char* why_too_dear(const Node& node, const Footprint& indices, bool sink) const {
    const Compute* compute = kernel_of(node);
    const Target& target = program_.plan.target;
    const int output = node.outputs[0];
    const auto times =
        recomputation(indices, compute != nullptr ? touched(compute->writes[0], indices) : indices,
                      program_.element_size(output), space(), target);
    if (!times) return "each tile of its readers needs more of it than the cache holds";
    if (*times > max_recomputation)
      return "its readers' tiles would compute it more than twice over";
    if (compute == nullptr || !program_.at_least(Strategy::automatic)) return nullptr;
    double bytes = 0;
    for (const int tensor : node.outputs)
      bytes += static_cast<double>(program_.demanded_bytes(tensor));
    const double work = index_ns(program_, node) * static_cast<double>(volume(limit_of(indices)));
    return work * (*times - 1) <= traffic_ns(bytes, target) * (sink ? 1 : 3)
               ? nullptr
               : "computing its halos again would cost more than storing it";
  }

  // Returns null, or why the node does not join.
  const char* try_join(int index) {
    const Node& node = program_.node(index);
    if (!program_.at_least(Strategy::aliased)) return "the stepwise schedule stores every tensor";
    for (const int output : node.outputs) {
      const TensorState& state = program_.tensors[output];
      if (state.why_cut != nullptr) return state.why_cut;
      if (state.cut && state.choice != nullptr) return "the schedule lists it";
      if (state.cut) return "it comes out of a reduction or a scan, which ends a group";
      if (state.must_overwrite) return "it must overwrite an operand";
    }
    if (const char* why = why_readers_refuse()) return why;
    const bool sink = std::any_of(node.outputs.begin(), node.outputs.end(),
                                  [&](int tensor) { return leaves_group(tensor); });
    const Box& window = window_of(program_, node);
    if (const char* why = why_unfit(node, window, sink)) return why;
    std::optional<Footprint> indices = needed_indices(node, window);
    if (!indices) return "its readers need none of it in their tiles";
    if (sink) widen(indices, tile_footprint(window));
    if (const char* why = why_too_dear(node, *indices, sink)) return why;

    for (const int tensor : node.outputs) program_.tensors[tensor].stored = leaves_group(tensor);
    const int group = merge(deepest_);
    groups_[group].space = space_;
    members_[index] = {group, static_cast<int>(footprints_.size())};
    footprints_.push_back(*indices);
    groups_[group].nodes.push_back(index);
    return nullptr;
  }

  // Into the largest, so that no node is moved often.
  int merge(std::span<const int> groups) {
    const int into = *std::max_element(groups.begin(), groups.end(), [&](int a, int b) {
      return groups_[a].nodes.size() < groups_[b].nodes.size();
    });
    for (const int group : groups) {
      if (group == into) continue;
      for (const int node : std::exchange(groups_[group].nodes, {})) {
        members_[node].group = into;
        groups_[into].nodes.push_back(node);
      }
    }
    return into;
  }

  // The large tensor of whose rows a kernel reads only a narrow part, directly or through a move.
  int narrowly_read(const Node& node, int input) const {
    int tensor = node.inputs[input];
    Box box = touched(kernel_of(node)->reads[input], window_of(program_, node));
    const int producer = program_.graph.tensors[tensor].producer;
    if (producer >= 0 && map_of(program_.node(producer)) != nullptr) {
      const Node& move = program_.node(producer);
      const std::vector<Product>& products = map_of(move)->products;
      if (products.size() == 1 && products[0].source != Product::fill) {
        tensor = move.inputs[0];
        box = source_box(products[0], window_of(program_, move)).value_or(Box{});
      }
    }
    if (box.rank() < 2 || program_.demanded_bytes(tensor) <= program_.plan.target.caches.l2)
      return -1;
    const std::int64_t row = box.back().extent();
    const bool narrow = is_narrow(row, program_.element_size(tensor)) &&
                        2 * row <= program_.graph.tensors[tensor].shape.back();
    return narrow && program_.tensors[tensor].stored ? tensor : -1;
  }

  // Groups that each read a narrow column of one stored tensor would each bring all of it into the
  // cache. So they share their tiles, though none reads another's results.
  void merge_column_readers(std::span<const int> nodes) {
    std::map<std::pair<int, int>, int> readers;  // A node, by the tensor and its group's depth.
    for (const int index : nodes) {
      const Node& node = program_.node(index);
      for (int k = 0; kernel_of(node) != nullptr && k < std::ssize(node.inputs); ++k) {
        const int group = group_of(index);
        const int tensor = infos_[group].why_closed == nullptr && infos_[group].plain
                               ? narrowly_read(node, k)
                               : -1;
        if (tensor < 0) continue;
        int& first = readers.try_emplace({tensor, infos_[group].depth}, index).first->second;
        const int other = group_of(std::exchange(first, index));
        if (other != group && groups_[other].space == groups_[group].space &&
            groups_[other].nodes.size() + groups_[group].nodes.size() <= max_group_ops) {
          merge(std::array{other, group});
        }
      }
    }
  }

  // Returns whether it placed any.
  bool place_sources(int index, Group& group) {
    if (program_.plan.only_tiles) return false;
    if (trial_) {
      const Node& node = program_.node(index);
      const bool fills =
          program_.tensors[node.outputs[0]].why_cut != nullptr && may_fill_slots(program_, node);
      if (fills) group.kind = Group::Kind::filled;
      return fills;
    }
    std::shared_ptr<const Node> whole = program_.graph.nodes[index];
    if (!fill_slots(program_, index)) return false;
    program_.whole_moves.emplace_back(index, std::move(whole));
    return true;
  }

  // Returns null, or why no producer may join the group.
  const char* open_group(int index, Group& group) {
    if (group.kind == Group::Kind::copy) {
      const bool placed = program_.at_least(Strategy::aliased) && place_sources(index, group);
      if (map_of(program_.node(index))->products.empty()) group.kind = Group::Kind::filled;
      if (is_one_of_many_columns(program_, program_.node(index)))
        return "it is split into many columns in one pass";
      if (placed) return "it goes into a move whose parts are written in place";
      if (program_.node(index).inputs.size() > max_group_ops)
        return "it is one of too many sources of a move";
    } else if (group.kind == Group::Kind::view) {
      return "it is read through a view";
    } else if (group.kind == Group::Kind::loop) {
      return "it goes into a loop";
    } else if (const Compute* compute = kernel_of(program_.node(index))) {
      if (compute->kernel.options.alignment != 0) return "its reader needs aligned rows";
    } else {
      return "it goes into a dynamic slice or update";
    }
    for (const int output : program_.node(index).outputs) {
      if (program_.tensors[output].must_overwrite) return "its reader must overwrite an operand";
    }
    return nullptr;
  }

  void start_group(int index, int depth) {
    members_[index].group = static_cast<int>(groups_.size());
    const char* why_closed = open_group(index, groups_.emplace_back(lone_group(program_, index)));
    infos_.push_back({depth, why_closed, is_plain(program_.node(index))});
  }

  Program& program_;
  std::size_t most_ops_;
  bool trial_;
  std::vector<Group> groups_;
  std::unordered_map<int, Member> members_;  // By node.
  std::vector<Info> infos_;                  // For each group.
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

// Forgets the groups that were formed before, if any.
void build_groups(Program& program, std::span<const int> nodes, std::size_t most_ops) {
  for (auto& [index, node] : std::exchange(program.whole_moves, {})) {
    program.graph.nodes[index] = std::move(node);
  }
  program.plan.roots.clear();
  program.placements.clear();
  for (TensorState& state : program.tensors) {
    state.stored = false;
    state.placement = -1;
  }
  add_outer_roots(program);
  program.groups = GroupBuilder(program, most_ops, false).build(nodes);
}

// Returns whether any group was too large.
bool cut_large_groups(Program& program) {
  bool any = false;
  for (const Group& group : program.groups) {
    constexpr auto most = static_cast<std::int64_t>(max_group_ops);
    any |= std::ssize(group.nodes) > most;
    if (std::ssize(group.nodes) <= most) continue;
    // One cut in each stretch of half the limit.
    std::vector<Interval> stretches;
    for (std::int64_t at = most / 4; at + most / 4 < std::ssize(group.nodes); at += most / 2) {
      stretches.push_back({at, std::min(at + most / 2, std::ssize(group.nodes) - most / 4)});
    }
    for (const int node : narrowest_cuts(program, group.nodes, stretches)) {
      cut_after(program, node, "its group was too large, and the fewest bytes are live here");
    }
  }
  return any;
}

}  // namespace

std::vector<Group> regroup(Program& program, std::span<const int> nodes) {
  for (const int node : nodes) {
    for (const int output : program.node(node).outputs) {
      // What is read outside stays stored, since the builder finds its readers in no group.
      program.tensors[output].stored = program.tensors[output].placement >= 0;
    }
  }
  return GroupBuilder(program, max_group_ops, true).build(nodes);
}

void form_groups(Program& program) {
  if (program.ranks.empty()) rank_nodes(program);
  std::vector<int> nodes(program.ranks.size());
  for (int node = 0; node < std::ssize(nodes); ++node) nodes[program.ranks[node]] = node;
  program.placements.reserve(program.tensors.size());
  build_groups(program, nodes, SIZE_MAX);
  if (cut_large_groups(program)) build_groups(program, nodes, max_group_ops);
}

}  // namespace mullion::detail
