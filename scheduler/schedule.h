// A schedule says how a graph is run, never what it computes: all give the same valid elements, bit
// for bit. It is a plain value that can be compared, stored and written by hand.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mullion/core/per_axis.h"

namespace mullion {

enum class Strategy : std::uint8_t {
  stepwise,   // One op after another, every tensor stored.
  aliased,    // Moves compose or become views, and buffers are reused.
  fused,      // Also, ops run tile by tile in groups wherever they can.
  automatic,  // A cost model picks groups, tiles, stores and threads.
};

std::string_view name_of(Strategy strategy);  // The last is "auto".
std::ostream& operator<<(std::ostream& out, Strategy strategy);

// Choices for the group of ops that ends in one tensor. What is left out is the planner's choice.
struct GroupSchedule {
  // The tensor is stored, so it ends a group. Listing tensors is how groups are set by hand.
  std::string tensor = {};
  Shape tile = {};                 // Extents of the last axes.
  std::optional<bool> slide = {};  // Keep halos as the tile moves, instead of recomputing them.
  // Write the results past the cache. Of a large step's, the share that it can keep may stay there.
  std::optional<bool> streaming = {};
  int threads = 0;  // At most this many.

  friend bool operator==(const GroupSchedule&, const GroupSchedule&) = default;
};

struct Schedule {
  Strategy strategy = Strategy::automatic;
  Shape tile = {};  // For every group without one of its own. Surplus leading extents are ignored.
  std::vector<GroupSchedule> groups = {};

  friend bool operator==(const Schedule&, const Schedule&) = default;
};

}  // namespace mullion
