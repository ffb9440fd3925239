#include "mullion/scheduler/parts/ports.h"

#include <string_view>
#include <vector>

#include "mullion/core/detail/choices.h"
#include "mullion/core/detail/overlap.h"
#include "mullion/core/detail/text.h"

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

void check_view(const TensorInfo& tensor, const char* role, const AnyView& view) {
  if (view.data() == nullptr && !is_empty(view.box())) {
    fail(ErrorCode::bad_binding, role, " ", quote(tensor.name), " is bound to no memory");
  }
  if (!may_hold(view.type(), tensor)) {
    fail(ErrorCode::bad_binding, role, " ", describe(tensor), " is bound to ",
         describe(view.type(), view.shape()));
  }
  check_box(tensor, role, view.box());
}

void check_results(const PlanData& plan, std::span<const TensorView> results,
                   std::span<const TensorView> given) {
  const auto name = [&](int tensor) { return quote(plan.graph.tensors[tensor].name); };
  for (std::size_t k = 0; k < results.size(); ++k) {
    const auto& [tensor, view] = results[k];
    if (is_empty(view.box())) continue;
    if (!view.is_writable() || may_overlap_itself(view)) {
      fail(ErrorCode::bad_binding, "output ", name(tensor), " is bound to memory that ",
           view.is_writable() ? "overlaps itself" : "is read-only");
    }
    for (const std::span<const TensorView> others : {given, results.first(k)}) {
      for (const TensorView& other : others) {
        if (!overlap(view, other.view)) continue;
        fail(ErrorCode::bad_binding, "output ", name(tensor), " overlaps the memory of ",
             name(other.tensor));
      }
    }
  }
}

}  // namespace mullion::detail
