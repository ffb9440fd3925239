// What can be told of a stream without a known end, from its plans for two long extents.
//
// A tensor whose shape differs between them grows with the stream. Near the end of such a tensor, a
// border or a crop may change results. So the last index of each is traced back to the sources, and
// how far before their end that reaches is the lag. A result is sure once the sources have been
// read that far past all that it needs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "mullion/scheduler/plan.h"

namespace mullion::detail {

// Whether the kernels of two plans of one graph read alike, whatever their extents.
bool have_same_windows(const Plan& a, const Plan& b);

// Whether the first rows of an output need the same boxes of the inputs under both.
bool start_alike(const Plan& a, const Plan& b, const std::string& output, std::int64_t rows);

// `shorter` is for this extent. Nothing if results depend on the end from afar.
std::optional<std::int64_t> find_lag(const Plan& shorter, const Plan& longer, std::int64_t extent);

}  // namespace mullion::detail
