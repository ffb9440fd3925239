#include <string_view>
#include <unordered_map>

#include "mullion/core/detail/text.h"
#include "mullion/scheduler/passes/passes.h"

namespace mullion::detail {
namespace {

// Built on first use, since most options name no tensor.
class TensorNames {
 public:
  explicit TensorNames(const GraphLists& graph) : graph_(graph) {}

  int find(std::string_view name, std::string_view option) {
    if (ids_.empty()) {
      for (const TensorInfo& tensor : graph_.tensors) {
        ids_.emplace(tensor.name, static_cast<int>(ids_.size()));
      }
    }
    if (const auto found = ids_.find(name); found != ids_.end()) return found->second;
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

void read_groups(Program& program, TensorNames& names) {
  for (const GroupSchedule& group : program.options.schedule.groups) {
    const int tensor = names.find(group.tensor, "schedule");
    TensorState& state = program.tensors[tensor];
    const auto refuse = [&](const char* why) {
      fail(ErrorCode::invalid_argument, "schedule: ", quote(group.tensor), why);
    };
    if (state.choice != nullptr) refuse(" ends two groups");
    if (program.graph.tensors[tensor].producer < 0) refuse(" is not the result of an op");
    if (group.threads < 0) refuse(" has a negative number of threads");
    check_tile(group.tile);
    state.choice = &group;
    state.cut = true;
  }
}

}  // namespace

void read_options(Program& program) {
  const PlanOptions& options = program.options;
  const GraphLists& graph = program.graph;
  program.tensors.assign(graph.tensors.size(), {.layout = options.layout});
  for (const int output : graph.outputs) program.tensors[output].output = true;

  TensorNames names(graph);
  check_tile(options.schedule.tile);
  read_groups(program, names);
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
