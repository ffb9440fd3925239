// For readers of files that build an op themselves, because no attribute can hold its fields.
#pragma once

#include <string_view>

#include "mullion/kernels/detail/op.h"

namespace mullion::detail {

// The built-in op that a name means if a user supplies it. Null if it means another or none.
const BuiltInOp* built_in_named(std::string_view name);

}  // namespace mullion::detail
