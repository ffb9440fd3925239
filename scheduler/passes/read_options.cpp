#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "mullion/core/detail/text.h"
#include "mullion/scheduler/passes/passes.h"

namespace mullion::detail {
namespace {

// Built on first use, since most options name no tensor.
class TensorNames {
 public:
  explicit TensorNames(const GraphLists& graph) : graph_(graph) {}

  // Negative if there is none.
  int look_up(std::string_view name) {
    if (ids_.empty()) {
      for (int id = 0; id < std::ssize(graph_.tensors); ++id) ids_[graph_.tensors[id].name] = id;
    }
    const auto found = ids_.find(name);
    return found != ids_.end() ? found->second : -1;
  }

  int find(std::string_view name, std::string_view option) {
    if (const int tensor = look_up(name); tensor >= 0) return tensor;
    fail(ErrorCode::invalid_argument, option, ": ", no_such_tensor(name, graph_.tensors));
  }

 private:
  const GraphLists& graph_;
  std::unordered_map<std::string_view, int> ids_;
};

void check_tile(const Shape& tile) {
  for (const std::int64_t extent : tile) {
    if (extent < 1) fail(ErrorCode::invalid_argument, "tile extents must be positive: ", tile);
  }
}

void read_group(Program& program, const GroupSchedule& group, int tensor) {
  TensorState& state = program.tensors[tensor];
  const auto refuse = [&](const char* why) {
    fail(ErrorCode::invalid_argument, "schedule: ", quote(group.tensor), why);
  };
  if (state.choice != nullptr) refuse(" ends two groups");
  if (program.graph.tensors[tensor].producer < 0 && state.original < 0)
    refuse(" is not the result of an op");
  if (group.threads < 0) refuse(" has a negative number of threads");
  check_tile(group.tile);
  state.choice = &group;
  state.cut = true;
}

}  // namespace

void read_remaining_groups(Program& program) {
  const std::vector<GroupSchedule>& groups = program.options.schedule.groups;
  if (groups.empty()) return;
  std::unordered_set<const GroupSchedule*> read;
  for (const TensorState& state : program.tensors) read.insert(state.choice);
  TensorNames names(program.graph);
  for (const GroupSchedule& group : groups) {
    if (!read.contains(&group)) read_group(program, group, names.find(group.tensor, "schedule"));
  }
}

void read_options(Program& program) {
  const PlanOptions& options = program.options;
  const GraphLists& graph = program.graph;
  program.tensors.assign(graph.tensors.size(), {.layout = options.layout});
  for (const int output : graph.outputs) program.tensors[output].output = true;

  TensorNames names(graph);
  check_tile(options.schedule.tile);
  for (const GroupSchedule& group : options.schedule.groups) {
    if (const int tensor = names.look_up(group.tensor); tensor >= 0)
      read_group(program, group, tensor);
  }
  for (const auto& [name, layout] : options.layouts) {
    const int tensor = names.find(name, "layouts");
    if (!program.tensors[tensor].output && graph.tensors[tensor].producer >= 0) {
      fail(ErrorCode::invalid_argument, "layouts: ", quote(name), " is no input or output");
    }
    program.tensors[tensor].layout = layout;
  }
  for (const std::string& name : options.in_place) {
    program.tensors[names.find(name, "in_place")].must_overwrite = true;
  }
  for (const std::string& name : options.views) {
    TensorState& state = program.tensors[names.find(name, "views")];
    if (!state.output) fail(ErrorCode::invalid_argument, "views: ", quote(name), " is no output");
    state.view = true;
  }
}

}  // namespace mullion::detail
