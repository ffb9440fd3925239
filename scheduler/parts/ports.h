// Checks what callers say about the inputs and outputs of a plan for parts.
#pragma once

#include <string>

#include "mullion/scheduler/parts/part.h"

namespace mullion::detail {

// The stored tensor of the input or the output of this name. They throw if there is none.
int input_named(const PlanData& plan, const std::string& name);
int output_named(const PlanData& plan, const std::string& name);

// `role` is "input" or "output". Throws unless the box has the tensor's rank and lies within it.
void check_box(const TensorInfo& tensor, const char* role, const Box& box);

// The same for a view's box, and it checks its type too.
void check_view(const TensorInfo& tensor, const char* role, const AnyView& view);
// Throws unless each result can be written without harm to any other view.
void check_results(const PlanData& plan, std::span<const TensorView> results,
                   std::span<const TensorView> given);

// Plain memory may stand for a quantised tensor.
inline bool may_hold(const Type& type, const TensorInfo& tensor) {
  return type == tensor.type || type == tensor.type.dtype;
}

}  // namespace mullion::detail
