#include <unordered_set>

#include "mullion/scheduler/passes/passes.h"

namespace mullion::detail {
namespace {

// The entry that the caller gave the step's group, or else a new one. Null if no name leads to it.
GroupSchedule* entry_for(Program& program, const Group& group, int tensor) {
  const std::vector<GroupSchedule>& given = program.options.schedule.groups;
  std::vector<GroupSchedule>& entries = program.plan.schedule.groups;
  const GroupSchedule& choice = choice_for(program, group);
  if (!choice.tensor.empty()) return &entries[&choice - given.data()];
  // The name of a carried reduction stands for the group that makes its partial results.
  const bool is_twin = !program.can_be_listed(tensor);
  if (program.tensors[tensor].carried ? !is_twin : is_twin) return nullptr;
  return &entries.emplace_back(GroupSchedule{program.graph.tensors[tensor].name});
}

// A step's entry is for its last result, but the planner may have cut at its others too.
void list_other_cuts(Program& program) {
  std::vector<GroupSchedule>& entries = program.plan.schedule.groups;
  std::unordered_set<std::string> listed;
  for (std::size_t tensor = 0; tensor < program.tensors.size(); ++tensor) {
    if (program.tensors[tensor].why_cut == nullptr) continue;
    if (listed.empty()) {
      for (const GroupSchedule& entry : entries) listed.insert(entry.tensor);
    }
    const std::string& name = program.graph.tensors[tensor].name;
    if (listed.insert(name).second) entries.push_back({name});
  }
}

// Only schedules know a twin by a name of its own. Reports name the tensor that it stands for.
void give_back_names(Program& program) {
  std::vector<TensorInfo>& tensors = program.graph.tensors;
  for (int tensor = 0; tensor < std::ssize(tensors); ++tensor) {
    if (program.original(tensor) != tensor)
      tensors[tensor].name = tensors[program.original(tensor)].name;
  }
}

}  // namespace

void record_schedule(Program& program) {
  program.plan.schedule = program.options.schedule;
  for (const Step& step : program.plan.steps) {
    const Group& group = program.groups[program.tensors[step.outputs.back()].group];
    if (group.kind != Group::Kind::tiled && group.kind != Group::Kind::copy) continue;
    GroupSchedule* entry = entry_for(program, group, step.outputs.back());
    if (entry == nullptr) continue;
    entry->streaming = step.streaming;
    entry->threads = group.threads;
    if (const auto* tiled = std::get_if<TiledStep>(&step.work)) {
      entry->tile = tiled->tile;
      entry->slide = tiled->slide_axis >= 0;
    }
  }
  list_other_cuts(program);
  give_back_names(program);
}

}  // namespace mullion::detail
