// All that a plan depends on besides its graph.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "mullion/core/target.h"
#include "mullion/scheduler/schedule.h"

namespace mullion {

// What the caller promises of a tensor's memory. A run refuses a view that breaks the promise.
enum class Layout : std::uint8_t {
  rows,   // The last axis has stride 1. Fits padded tensors and regions of images.
  dense,  // Row-major with no gaps, which allows more aliases.
  any,    // Any strides, which reserves staging.
};

std::string_view name_of(Layout layout);
std::ostream& operator<<(std::ostream& out, Layout layout);

// Whether the planner generates machine code for expressions. The results are the same either way.
enum class Codegen : std::uint8_t {
  automatic,  // Unless they are tiny.
  on,
  off,  // They run in an interpreter, as they do wherever code cannot be generated.
};

// This machine, with all the threads that the process may use.
Target host_target();

struct PlanOptions {
  Schedule schedule = {};
  int threads = 0;  // 0 is the target's, as in the next.
  Caches caches = {};
  Layout layout = Layout::rows;
  std::map<std::string, Layout> layouts = {};  // For single inputs and outputs, by name.
  // Tensors that must overwrite an operand. If one cannot, planning fails and says why.
  std::vector<std::string> in_place = {};
  // Outputs that are views of an input. They are not bound or written; `Plan::view` gives them.
  std::vector<std::string> views = {};
  // If false, a run refuses a tensor that lacks the padding that `Plan::allocate` gives it, rather
  // than send its edges through a padded copy.
  bool allow_staging = true;
  // Test every call of every kernel against its declaration, and poison invalid results. Slow.
  bool checked = false;
  // Receives the program after each pass of the planner, in a form that may change.
  std::ostream* dump = nullptr;
  // If false, an output that is valid nowhere is an error, and not just one of `Plan::warnings`.
  bool allow_valid_nowhere = true;
  // By default `host_target()`. The planner asks nothing else of the machine.
  std::optional<Target> target = {};
  Codegen codegen = Codegen::automatic;
};

}  // namespace mullion
