// Plans, what they say of themselves, and timing them.
#pragma once

#include "python/binding/interpreter.h"

namespace mullion::python {

void bind_plans(nb::module_& module);

}  // namespace mullion::python
