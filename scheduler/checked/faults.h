// Finding out whether a tile's results depend on anything but its windows and, if so, on what.
#pragma once

#include "mullion/scheduler/checked/sandbox.h"

namespace mullion::detail {

// Runs the tile amid plain, high and low values, and throws unless the results are the same.
Results results_of_windows_alone(Sandbox& sandbox);

// For a tile that is known to be at fault: changes one thing at a time, and throws with the cause.
[[noreturn]] void explain_fault(Sandbox& sandbox, const Difference& symptom);

// `"y" (f32[4, 6]) at [0, 4) x [5, 6)`
std::string describe(const Subject& subject, const Difference& difference);

}  // namespace mullion::detail
