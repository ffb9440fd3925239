#include <algorithm>

#include "mullion/scheduler/passes/emit_tiled.h"
#include "mullion/scheduler/passes/passes.h"

namespace mullion::detail {
namespace {

void add_ports(Program& program) {
  PlanData& plan = program.plan;
  for (int index = 0; index < std::ssize(plan.roots); ++index) {
    const Root& root = plan.roots[index];
    if (root.kind == Root::Kind::workspace) {
      const Root& home = plan.roots[root.home];
      if (home.kind == Root::Kind::input) plan.inputs[home.binding].overwritten = true;
    }
    if (root.binding < 0) continue;
    Port& port = (root.kind == Root::Kind::input ? plan.inputs : plan.outputs).emplace_back();
    port.tensor = program.original(root.tensor);
    port.root = index;
    port.layout = root.layout;
    if (root.taken_from >= 0) port.takes_over = plan.roots[root.taken_from].binding;
  }
  for (const int output : program.graph.outputs) {
    if (!program.tensors[output].view) continue;
    plan.views.emplace(program.original(output),
                       program.demand[output] ? program.placement(output) : Placement{});
  }
}

bool is_defined(const Access& access) {
  return std::any_of(access.modes.begin(), access.modes.end(),
                     [](Mode mode) { return mode != Mode::undefined; });
}

// An input's padding can hold one border: that of the first kernel which reads it with one.
void choose_borders(Program& program) {
  PlanData& plan = program.plan;
  for (const Step& step : plan.steps) {
    const auto* tiled = std::get_if<TiledStep>(&step.work);
    if (tiled == nullptr) continue;
    for (const Stage& stage : tiled->stages) {
      for (const Operand& operand : stage.inputs) {
        const int tensor = tiled->values[operand.value].tensor;
        if (!operand.border || program.tensors[tensor].placement < 0) continue;
        const Root& root = plan.roots[program.placement(tensor).root];
        if (root.kind != Root::Kind::input || root.tensor != tensor) continue;
        std::unique_ptr<BorderMap>& border = plan.inputs[root.binding].border;
        const Access& access = *operand.border->access;
        if (border || !is_defined(access) || is_empty(root.box)) continue;
        border = border_map(access, shape_of(root.box), plan.reach[tensor].halo);
      }
    }
  }
}

StorageRecord storage_of(const Program& program, int tensor) {
  if (program.tensors[tensor].placement < 0) return {};
  const std::vector<Root>& roots = program.plan.roots;
  const Root& root = roots[program.placement(tensor).root];
  const int base = program.original(roots[roots[root.owner].home].tensor);
  if (root.tensor != tensor ||
      base != (program.tensors[tensor].stands_in ? program.original(tensor) : tensor))
    return {Storage::alias, base};
  switch (root.kind) {
    case Root::Kind::input:
      return {Storage::input};
    case Root::Kind::output:
      return {Storage::output, root.taken_from < 0 ? -1 : roots[root.taken_from].tensor};
    case Root::Kind::constant:
      return {Storage::constant};
    default:
      return {Storage::workspace};
  }
}

void record_storage(Program& program) {
  PlanData& plan = program.plan;
  for (int tensor = 0; tensor < std::ssize(plan.valid); ++tensor) {
    plan.storage.push_back(storage_of(program, tensor));
    plan.layouts.push_back(program.tensors[tensor].layout);
  }
  for (const Step& step : plan.steps) {
    const auto* tiled = std::get_if<TiledStep>(&step.work);
    if (tiled == nullptr) continue;
    for (const TileValue& value : tiled->values) {
      StorageRecord& record = plan.storage[program.original(value.tensor)];
      if (value.producer >= 0 && record.storage == Storage::none) record.storage = Storage::scratch;
    }
  }
}

void record_reasons(Program& program) {
  for (int tensor = 0; tensor < std::ssize(program.tensors); ++tensor) {
    const TensorState& state = program.tensors[tensor];
    if (state.group < 0 || !state.stored || (state.original >= 0 && !state.stands_in)) continue;
    const Group::Kind kind = program.groups[state.group].kind;
    StorageRecord& record = program.plan.storage[program.original(tensor)];
    if (state.stands_in) record = storage_of(program, tensor);
    const bool written = kind != Group::Kind::view && kind != Group::Kind::offset;
    if (written && (record.storage == Storage::workspace || record.storage == Storage::alias))
      record.reason = state.why_stored;
  }
}

// An update in place touches only what it replaces.
std::int64_t min_traffic_bytes(const Program& program) {
  const PlanData& plan = program.plan;
  double bytes = 0;
  for (const Port& port : plan.inputs)
    bytes += static_cast<double>(program.demanded_bytes(port.tensor));
  for (const Port& port : plan.outputs) {
    int tensor = plan.roots[port.root].tensor;
    const auto whole = static_cast<double>(program.demanded_bytes(tensor));
    double updated = 0;
    while (port.takes_over >= 0 && program.tensors[tensor].takes_place) {
      const Node& node = program.node(program.graph.tensors[tensor].producer);
      if (!std::holds_alternative<DynamicUpdate>(node.body)) break;
      updated += static_cast<double>(program.demanded_bytes(node.inputs[1]));
      tensor = node.inputs[0];
    }
    const bool only_updates = port.takes_over >= 0 && tensor == plan.inputs[port.takes_over].tensor;
    if (only_updates && program.readers(tensor).size() == 1) bytes -= whole;
    bytes += only_updates ? updated : whole;
  }
  return static_cast<std::int64_t>(std::min(bytes, 0x1p62));
}

}  // namespace

void emit_ports(Program& program) {
  add_ports(program);
  choose_borders(program);
  record_storage(program);
  record_reasons(program);
  program.plan.min_traffic_bytes = min_traffic_bytes(program);
  for (const CopyRecord& copy : program.plan.copies) {
    program.plan.bytes_copied = checked_add(program.plan.bytes_copied, copy.bytes);
  }
}

}  // namespace mullion::detail
