// Checked mode: a kernel is tested against its declaration each time it is called.
#pragma once

#include <span>

#include "mullion/core/region.h"
#include "mullion/windows/detail/node.h"

namespace mullion::detail {

// Has the effect of the node's `kernel.run(call)`, or throws Error(kernel_fault). The call's boxes
// are true ones. Its outputs may be its inputs' memory. `valid` has one region for each tensor.
void checked_call(const Node& node, std::span<const TensorInfo> tensors,
                  std::span<const Region> valid, const Call& call);

// Overwrites the elements outside `valid` with a value that shows.
void poison_invalid(const AnyView& output, const Region& valid);

}  // namespace mullion::detail
