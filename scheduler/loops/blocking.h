// Chooses how many time steps share a pass over memory, and the blocks in which they do.
#pragma once

#include <cstdint>
#include <optional>

#include "mullion/core/target.h"
#include "mullion/scheduler/loops/locality.h"
#include "mullion/scheduler/loops/skew.h"

namespace mullion::detail {

// A worker keeps a recording for each level.
inline constexpr int most_levels = 32;

struct Blocking {
  SkewedAxes axes;
  int front = 0;  // As for `for_each_box`.
  int steps = 1;  // The most time steps of one sweep.
  int threads = 1;

  Shape block() const;
};

struct BlockingRequest {
  Locality locality;
  double bytes = 0;             // Of all the tensors that the steps go over.
  std::int64_t most_steps = 0;  // That follow each other without a test.
  // Set by hand, or else empty and 0.
  Shape tile = {};
  int threads = 0;
};

// Nothing if steps had better run one by one.
std::optional<Blocking> choose_blocking(const BlockingRequest& request, const Target& target);

}  // namespace mullion::detail
