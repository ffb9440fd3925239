// What can be told of a stream without a known end, from its plans for two long extents.
//
// The first rows of an output need the same boxes of every tensor under both plans. At some row
// that stops being so, because a border, a crop or a fade at the end of the shorter stream comes
// into it. Take a blur of five taps over x[:-40], planned for 1000 rows and for 2000. Rows up to
// 958 are alike. So the output lags by 42: a row is sure once the source has been read that far
// past it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "mullion/scheduler/plan.h"

namespace mullion::detail {

// Whether the kernels of two plans of one graph read alike, whatever their extents.
bool have_same_windows(const Plan& a, const Plan& b);

// Whether the first rows of an output need the same boxes of every tensor under both.
bool start_alike(const Plan& a, const Plan& b, const std::string& output, std::int64_t rows);

// In rows of the sources.
struct Pace {
  double per_row = 1;     // Of the output.
  std::int64_t lag = 0;   // It may be negative.
  std::int64_t back = 0;  // How far before their end the rows that are not alike read.

  // How far the sources must go on, for so many rows of the output to be sure.
  std::int64_t sure_at(std::int64_t rows) const;
};

struct ExtentPlan {
  Plan plan;
  std::int64_t extent = 0;
};

// Nothing if the output does not grow with the stream, or depends on its end from afar.
std::optional<Pace> pace_of(const ExtentPlan& shorter, const ExtentPlan& longer,
                            const std::string& output);

}  // namespace mullion::detail
