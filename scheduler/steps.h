// What a plan will do, for people and tools to read.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "mullion/core/region.h"
#include "mullion/core/type.h"

namespace mullion {

// Where a tensor's elements are during a run.
enum class Storage : std::uint8_t {
  none,   // Nowhere: it is dead, composed into a later move, or held in registers.
  input,  // In the caller's memory, like the next.
  output,
  constant,
  workspace,  // In a buffer of its own.
  alias,      // In the memory of `TensorPlan::base`.
  scratch,    // A tile at a time, in a worker's scratch.
};

std::string_view name_of(Storage storage);
std::ostream& operator<<(std::ostream& out, Storage storage);

struct TensorPlan {
  std::string name;
  Type type;
  Shape shape;
  Region valid;
  std::optional<Box> required;  // Around all that the outputs depend on.
  Padding padding;              // How far the windows of its readers and writer reach outside it.
  Padding halo;                 // The part of that whose values matter.
  Padding overrun;              // The part of it that its writer writes.
  Storage storage = Storage::none;
  std::string base;  // For an alias; and for an output, the donated input that it takes over.
  // Why a result that is no output is written to memory. Otherwise empty. It is prose, and may
  // change.
  std::string reason = {};
};

// One turn in each tile: a kernel, which may be made of many ops, or a move.
struct StagePlan {
  std::string op;                    // Such as "stencil", or "sub+mul+add".
  std::vector<std::string> tensors;  // What it computes, temporaries included.
  bool generated = false;            // It runs code that was generated for it.
};

// One pass over memory.
struct StepPlan {
  std::vector<StagePlan> stages;
  std::vector<std::string> outputs;  // The tensors that it stores.
  bool computes = false;             // False if it only copies.
  Box window;                        // The execution window.
  Shape tile;                        // Empty where the copy engine chooses.
  std::int64_t tiles = 0;
  int wave = 0;  // Steps of one wave run side by side.
  int threads = 1;
  bool slide = false;
  bool streaming = false;
  bool skipped_in_place = false;  // It runs only if a donated input and its output are bound apart.
  std::int64_t scratch_bytes = 0;  // For each worker. A loop's is all that it needs.
  // 0 unless it is a loop. Then it is how many steps of the body share a pass over memory, and if
  // that is several, `tile` is the block in which they do.
  int time_steps = 0;
};

// A copy or fill that the plan could not remove.
struct CopyPlan {
  std::string tensor;
  std::int64_t bytes = 0;
  std::string reason;
  int step = 0;
};

// A part of the workspace, and the waves during which it is in use, both included.
struct BufferPlan {
  std::string tensor;
  std::int64_t offset = 0;
  std::int64_t bytes = 0;
  int first_wave = 0;
  int last_wave = 0;
};

}  // namespace mullion
