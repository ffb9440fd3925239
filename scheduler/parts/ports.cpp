#include "mullion/scheduler/parts/ports.h"

#include <string_view>
#include <vector>

#include "mullion/core/detail/choices.h"
#include "mullion/core/detail/text.h"
#include "mullion/scheduler/parts/part.h"

namespace mullion::detail {
namespace {

int port_named(const PlanData& plan, std::span<const Port> ports, const char* role,
               const std::string& name) {
  std::vector<std::string_view> names;
  for (const Port& port : ports) {
    if (names.emplace_back(plan.graph.tensors[port.tensor].name) == name)
      return tensor_of(plan, port);
  }
  fail(ErrorCode::bad_binding, "the plan has no ", role, " named ", quote(name),
       advice_among(name, names, text(role, "s")));
}

}  // namespace

int input_named(const PlanData& plan, const std::string& name) {
  return port_named(plan, plan.inputs, "input", name);
}

int output_named(const PlanData& plan, const std::string& name) {
  return port_named(plan, plan.outputs, "output", name);
}

void check_box(const TensorInfo& tensor, const char* role, const Box& box) {
  if (box.rank() != tensor.shape.rank()) {
    fail(ErrorCode::bad_binding, role, " ", describe(tensor), " has ", tensor.shape.rank(),
         " axes, but the box ", box, " has ", box.rank());
  }
  for (int axis = 0; axis < box.rank(); ++axis) {
    if (0 <= box[axis].lo && box[axis].lo <= box[axis].hi && box[axis].hi <= tensor.shape[axis])
      continue;
    fail(ErrorCode::out_of_range, "the box ", box, " does not lie within ", role, " ",
         describe(tensor), " on axis ", axis);
  }
}

}  // namespace mullion::detail
