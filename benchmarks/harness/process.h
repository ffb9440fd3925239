// Other programs that the benchmarks run.
#pragma once

#include <string>
#include <vector>

namespace mullion::bench {

// Runs a program with its arguments, and returns what it printed. Throws if it fails.
std::string output_of(const std::vector<std::string>& command);

}  // namespace mullion::bench
