// Runs programs, and throws where the engine goes wrong.
#pragma once

#include <vector>

#include "mullion/core/region.h"
#include "mullion/scheduler/plan.h"
#include "tests/properties/program.h"

namespace mullion::test {

// Every tensor, by number. Each op is run on its own and compared with the reference applied to
// the same operands, so rounding differences do not add up. The results are the engine's bits with
// the reference's validity: what every other way of running the program must give exactly.
std::vector<Array> checked_baseline(const Program& with_loops);

// Plans the program in a random way, and runs it three times on one executor and on random memory.
void run_trial(const Program& program, const std::vector<Array>& baseline, int trial);

// The region as one flag for each element.
// Throws unless the view holds what `expected` has in its box, wherever that is valid.
void expect_box_of(const Plan& plan, const std::string& name, Array expected, const AnyView& found);

Flags flags_of(const Region& region);

}  // namespace mullion::test
