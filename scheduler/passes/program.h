// The planner's working state. Each pass (passes.h) reads what the ones before it wrote.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "mullion/scheduler/model/tiling.h"
#include "mullion/scheduler/run/plan_data.h"
#include "mullion/windows/iteration/iteration.h"

namespace mullion::detail {

struct Use {
  int node = -1;
  int input = -1;
};

struct TensorState {
  // What the caller asked for.
  bool output = false;  // It must be in memory when the run ends.
  bool view = false;    // An output that must be a view of an input.
  bool cut = false;     // It is stored, and ends a group.
  bool must_overwrite = false;
  Layout layout = Layout::rows;
  const GroupSchedule* choice = nullptr;

  // What the passes found.
  int original = -1;     // The user's tensor that a twin stands for.
  bool carried = false;  // It is the result of a carried reduction, or a twin with partial ones.
  bool stored = false;
  bool stands_in = false;     // A twin that has taken the original's place altogether.
  bool has_own_name = false;  // A twin that lowering has made.
  bool channels_last = false;
  bool takes_place = false;  // It is written over an operand.
  int group = -1;            // Of its producer.
  int placement = -1;
  const char* reason = nullptr;   // Why it takes a copy, or is not in place.
  const char* why_cut = nullptr;  // If the planner set `cut`.
  const char* why_stored = "";
};

// A group's stages and tensors, with their footprints.
struct GroupModel {
  struct Value {
    int tensor = -1;
    int producer = -1;  // A stage.
    int first_use = 0;  // Stages, like the next. A move's readers keep its sources in use.
    int last_use = 0;
    int reads = 0;
    std::optional<Footprint> need;  // What readers in the group depend on.
    std::optional<Footprint> box;   // That, with all that is touched around it.
  };
  struct Stage {
    int node = -1;
    Box window;
    bool sink = false;
    Footprint indices;
    std::vector<int> inputs;  // Values.
    std::vector<int> outputs;
  };

  std::vector<Value> values;
  std::vector<Stage> stages;
};

struct Group {
  enum class Kind : std::uint8_t {
    tiled,   // Kernels, and the moves around them.
    copy,    // Moves that read the same tensors.
    view,    // A move of one piece, which needs no memory.
    filled,  // A move whose producers have written all of it.
    offset,  // A dynamic slice.
    update,  // A dynamic update.
    loop,
  };

  Kind kind = Kind::tiled;
  std::vector<int> nodes;  // In dependency order. Empty once merged into another group.
  TileSpace space;
  Tiling tiling;
  double ns = 0;            // On one thread.
  double bytes = 0;         // Of stored tensors that it reads and writes.
  double avoidable_ns = 0;  // The part of `ns` that fusion may be to blame for.
  int threads = 1;
  int wave = -1;  // Its last; an update takes two.

  int first_wave() const { return kind == Kind::update ? wave - 1 : wave; }
};

struct Program {
  const PlanOptions& options;
  PlanData& plan;
  GraphLists& graph;  // The plan's. After lowering, each move has one output.

  std::vector<TensorState> tensors = {};
  std::vector<Demand> demand = {};
  std::vector<Box> windows = {};     // Of each tensor's producer.
  std::vector<int> use_starts = {};  // Of each tensor, in `uses`.
  std::vector<Use> uses = {};
  std::vector<Placement> placements = {};
  std::vector<int> ranks = {};  // Of each node, in the order in which a group runs its stages.
  // The moves that slots were taken out of, as they were.
  std::vector<std::pair<int, std::shared_ptr<const Node>>> whole_moves = {};
  RecentTilings tilings = {};
  std::vector<Group> groups = {};
  std::vector<int> order = {};  // The groups that do work, wave by wave.

  bool at_least(Strategy strategy) const { return plan.strategy >= strategy; }
  const Node& node(int index) const { return *graph.nodes[index]; }
  std::span<const Use> readers(int tensor) const {
    return {uses.data() + use_starts[tensor], uses.data() + use_starts[tensor + 1]};
  }
  const Placement& placement(int tensor) const { return placements[tensors[tensor].placement]; }
  int original(int tensor) const {
    return tensors[tensor].original < 0 ? tensor : tensors[tensor].original;
  }
  // Whether a name in a schedule leads to it.
  bool can_be_listed(int tensor) const {
    return original(tensor) == tensor || tensors[tensor].stands_in || tensors[tensor].has_own_name;
  }
  int element_size(int tensor) const { return size_of(graph.tensors[tensor].type.dtype); }
  std::int64_t demanded_bytes(int tensor) const {
    return demand[tensor] ? volume(*demand[tensor]) * element_size(tensor) : 0;
  }

  // A new tensor with the name, type and shape of another.
  int add_twin(int tensor);
  // Gives the tensor a root of its own, around what is demanded of it.
  Root& add_root(int tensor, Root::Kind kind);
  void place(int tensor, const Placement& placement);
};

inline const Compute* kernel_of(const Node& node) { return std::get_if<Compute>(&node.body); }
inline const IndexMap* map_of(const Node& node) {
  const auto* move = std::get_if<Move>(&node.body);
  return move != nullptr ? move->maps.data() : nullptr;
}

inline bool runs_in_tiles(const Node& node) {
  return kernel_of(node) != nullptr && iteration_of(node) == nullptr;
}
inline bool is_expression(const Node& node) {
  return kernel_of(node) != nullptr && kernel_of(node)->expression != nullptr;
}

std::shared_ptr<const Node> move_node(std::string op, IndexMap map, std::vector<int> inputs,
                                      int output);

// The part of a kernel's or a move's domain that has to run.
inline const Box& window_of(const Program& program, const Node& node) {
  return program.windows[node.outputs[0]];
}
inline std::optional<Footprint> need_of(const Program& program, const Node& node, int input,
                                        const Footprint& indices) {
  const int tensor = node.inputs[input];
  if (!program.demand[tensor]) return std::nullopt;
  return need_of(node, input, indices, program.graph.tensors[tensor].shape,
                 *program.demand[tensor]);
}
// Roughly, for each index of its domain, as a stage of a group.
double index_ns(const Program& program, const Node& node);
// Whether it is a kernel that reduces: neighbours on some axis of its domain share their result.
bool drops_axis(const Node& node);
// Whether a move is one tensor with a rim around it, as a pad is.
bool is_border(const Node& node, const Box& window);
// The tiles that a node allows, if it stores its results.
TileSpace space_of(const Node& node, const Box& window);
// Whether a move had better be copied a tile at a time than read through strides, which costs an
// expression more than the copy engine.
bool is_worth_gathering(const Program& program, const Node& move);
// Whether a move takes single elements from the rows of a large tensor, as several others do. The
// copy engine then shuffles them all apart in one pass.
bool is_one_of_many_columns(const Program& program, const Node& move);
// Whether no schedule can ask for a node's result to be stored by itself, or none would gain by it:
// a view or a border. Its sources are stored instead.
bool is_transparent(const Program& program, const Node& node);
// Stores a node's results, as listing them in the schedule would.
void cut_after(Program& program, int node, const char* why);
// The nodes to cut after, so that a group parts in each stretch of positions in its list of nodes.
// Each cut is where the fewest bytes are live, if the stretch has a place for one.
std::vector<int> narrowest_cuts(const Program& program, std::span<const int> nodes,
                                std::span<const Interval> stretches);
// Gives each node its rank.
void rank_nodes(Program& program);
// The groups that the nodes of one group would form by themselves, under the present cuts. Marks
// what they would store, and places nothing.
std::vector<Group> regroup(Program& program, std::span<const int> nodes);
// Chooses the tile of a tiled group, and gives any group its time.
void price_group(Program& program, Group& group);
// The work of a group's tiles. Each stage has one load of the kind `compute`, in their order.
std::vector<Load> loads_of(const Program& program, const Group& group, const GroupModel& model);
// A group of this node alone. Marks what it must store.
Group lone_group(Program& program, int node);
// Places the kernels that feed a stored move in the move's own memory, where they can be, and takes
// their pieces out of its map. Returns whether it placed any.
bool fill_slots(Program& program, int node);
// What a group's tiles ask of each of its stages and tensors. With halos kept, a kernel computes
// only the leading part of what is asked of it, as it does on the axis along which tiles slide.
enum class Halos : std::uint8_t { recomputed, kept };
GroupModel model_of(const Program& program, const Group& group, Halos halos = Halos::recomputed);
// Whether the stage can keep the rows that it shares with the tile before.
bool can_slide(const Program& program, const GroupModel::Stage& stage);
// Notes the entries of the schedule that are for tensors which lowering has made, and refuses any
// that are left.
void read_remaining_groups(Program& program);
// The hand-set choices for a group; all left open if there are none.
const GroupSchedule& choice_for(const Program& program, const Group& group);

}  // namespace mullion::detail
