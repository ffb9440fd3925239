// A finished plan: flat steps that name memory by number, grouped into waves.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "mullion/core/tensor.h"
#include "mullion/kernels/services.h"
#include "mullion/scheduler/model/cost.h"
#include "mullion/scheduler/model/machine.h"
#include "mullion/scheduler/model/placement.h"
#include "mullion/scheduler/plan_options.h"
#include "mullion/scheduler/steps.h"
#include "mullion/windows/detail/propagate.h"
#include "mullion/windows/graph.h"

namespace mullion::detail {

// Room in a worker's scratch for one tile of a tensor.
struct ScratchBuffer {
  std::int64_t offset = -1;  // Negative if none is reserved.
  std::int64_t bytes = 0;    // With slack for the alignment.
  std::int64_t alignment = 0;
  Shape extents;
  Index strides;

  bool reserved() const { return offset >= 0; }
};

// A border as a pad: index i of the tensor is index i + pads.before of the map's domain.
struct BorderMap {
  const Access* access = nullptr;
  Padding pads;
  IndexMap map;

  Box in_domain(Box box) const {
    for (int axis = 0; axis < box.rank(); ++axis) {
      box[axis] = {box[axis].lo + pads[axis].before, box[axis].hi + pads[axis].before};
    }
    return box;
  }
};

// A tensor, as one tiled step sees it.
struct TileValue {
  int tensor = -1;
  int producer = -1;  // A stage, or -1 if it is only read.
  int place = -1;     // Among the step's places, if it is stored.
  bool unit_stride = false;
  bool streaming = false;
  bool gathered = false;  // A move that is copied even where a tile of it could be a view.
  ScratchBuffer scratch;  // A stored value without any is always written in place.
};

struct Operand {
  int value = -1;
  std::unique_ptr<BorderMap> border;  // If the window leaves the tensor.
  ScratchBuffer staging;              // For a value that may not be usable where it is.
};

struct Stage {
  const Node* node = nullptr;
  Box window;
  bool sink = false;    // It stores an output, so the step's tile is a tile of its own domain.
  bool slides = false;  // It keeps what the last tile computed.
  int parts = 1;  // The most calls that one tile takes: its interior, and strips at the edges.
  std::vector<Operand> inputs;
  std::vector<int> outputs;  // Values.
  std::int64_t scratch_offset = 0;
  int state = -1;        // Among a worker's kernel states.
  int first_view = 0;    // Among the step's views: one for each input, then one for each output.
  double work_done = 0;  // Of the step's `fetch_work`, when the stage ends.
  LoopOptions loops;     // Of an expression, like the next.
  bool generated = false;

  int output_view(int output) const {
    return first_view + static_cast<int>(inputs.size()) + output;
  }
};

// What a tile touches of one of its step's places.
struct Fetch {
  int place = -1;
  Footprint footprint;
  const Access* found = nullptr;  // In place of that: a window function of the tile.
};

// A window, cut into tiles from its corner.
struct TileGrid {
  Box window;
  Shape tile;
  Shape counts;         // Tiles along each axis.
  int slide_axis = -1;  // If there is one, it runs fastest. Otherwise tiles are in row-major order.

  void count_tiles() {
    counts = tile;
    for (int axis = 0; axis < tile.rank(); ++axis) {
      counts[axis] = ceil_div(window[axis].extent(), tile[axis]);
    }
  }
  // The axis along which most tiles follow one another, or -1 if there is one tile.
  int fastest_axis() const {
    int axis = counts.rank() - 1;
    while (axis >= 0 && counts[axis] == 1) --axis;
    return slide_axis >= 0 ? slide_axis : axis;
  }
};

// Stages that run together, a tile at a time. A part runs them on a grid of its own.
struct TiledStep : TileGrid {
  std::vector<TileValue> values;
  std::vector<Stage> stages;
  Shape grain;  // Such a grid's tiles start at multiples of these from the window's corner.
  int views = 0;
  bool fetches_ahead = false;
  std::vector<Fetch> fetches;
  double fetch_work = 1;  // What a tile spreads them over: the bytes that its kernels write.
};

// Its places are the job's targets, then its sources, then the starts if it has any.
struct CopyStep {
  CopyJob job;
  int targets = 0;
  int sources = 0;
  bool skip_if_same = false;  // The first half of an update: free if it is in place.
  Shape slack = {};           // The second half: the target moves by the starts, up to these.
};

// A dynamic slice. Its places are the source and the starts, if there are any.
struct OffsetStep {
  int root = -1;
  Shape slack;  // The largest start on each axis.
};

struct LoopPlan;

// Its places are the node's inputs and then its outputs, each whole, but without the empty ones. It
// is one tile in a wave of its own. Its scratch is the loop's workspace, and it starts its own
// threads.
struct LoopStep {
  std::shared_ptr<const LoopPlan> plan;
};

struct Place {
  int tensor = -1;
  Placement placement;
};

struct Step {
  std::variant<TiledStep, CopyStep, OffsetStep, LoopStep> work;
  std::vector<const Node*> nodes;  // Of a step that is not tiled.
  std::vector<Place> places;
  std::vector<int> outputs;  // The tensors that it stores.
  std::int64_t tiles = 1;
  std::int64_t chunk = 1;  // Tiles that a worker takes at once.
  std::int64_t scratch_bytes = 0;
  double ns = 0;  // On one thread.
  int threads = 1;
  bool streaming = false;
  double cached_share = 0;  // Of the tiles, which come first and do not stream even so.

  bool streams(std::int64_t tile) const {
    return streaming && static_cast<double>(tile + 1) > cached_share * static_cast<double>(tiles);
  }
};

// Steps that run side by side.
struct Wave {
  int first = 0;
  int end = 0;
  int threads = 1;
  std::int64_t slot_bytes = 0;  // Scratch for each worker.
  bool streaming = false;
};

// An input or an output.
struct Port {
  int tensor = -1;  // The user's.
  int root = -1;
  Layout layout = Layout::rows;
  bool overwritten = false;  // A donated input that the run writes to.
  int takes_over = -1;       // The input that an output may share its memory with.
  // What a run writes into an input's padding, if the caller hands it over.
  std::unique_ptr<BorderMap> border;
};

struct CopyRecord {
  int tensor = -1;
  std::int64_t bytes = 0;
  const char* reason = "";
  int step = 0;
};

struct BufferRecord {
  int tensor = -1;
  std::int64_t offset = 0;
  std::int64_t bytes = 0;
  int first_wave = 0;
  int last_wave = 0;
};

struct StorageRecord {
  Storage storage = Storage::none;
  int base = -1;
  const char* reason = "";
};

// What a plan was made from.
struct PlanSource {
  GraphLists graph;
  PlanOptions options;
};

struct PlanData {
  // The lowered graph. The user's tensors come first, under their own ids.
  GraphLists graph;
  Target target;
  Strategy strategy = Strategy::automatic;
  Schedule schedule;  // The options', with the planner's choices filled in.
  bool checked = false;
  bool allow_staging = true;
  bool keeps_loops = false;
  bool for_parts = false;  // See `plan_for_parts`.
  // Moves run as tiled steps, and nothing is a view, a slot or streamed. So any box of a step can
  // run.
  bool only_tiles = false;

  // Of the user's tensors, and the same under every schedule.
  std::vector<Region> valid;
  std::vector<Demand> required;
  std::vector<Reach> reach;
  std::vector<StorageRecord> storage;
  std::vector<Layout> layouts;
  std::vector<Alignment> alignments;  // The most that a kernel asks of its rows.
  std::vector<std::string> warnings;

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::unordered_map<int, Placement> views;  // Outputs that are views of inputs, by tensor.
  std::vector<Root> roots;
  std::vector<Step> steps;
  std::vector<Wave> waves;
  std::vector<const Node*> stateful;  // Kernels with a state for each worker.

  std::vector<CopyRecord> copies;
  std::vector<BufferRecord> buffers;
  std::int64_t bytes_copied = 0;
  std::int64_t min_traffic_bytes = 0;
  std::int64_t tensor_bytes = 0;  // The workspace's first part. Workers' scratch follows.
  std::int64_t least_scratch_bytes = 0;
  std::int64_t scratch_bytes = 0;

  // Built when a tensor is first looked up by name.
  mutable std::once_flag names_indexed;
  mutable std::unordered_map<std::string_view, int> ids;

  PlanSource source;
  mutable std::once_flag parts_planned;
  mutable std::shared_ptr<const PlanData> parts;
};

// Room for the windows of the readers and the writer of one of the user's tensors.
Padding full_padding(const PlanData& plan, int tensor);

// `no tensor is named "x"`, with the nearest name.
std::string no_such_tensor(std::string_view name, std::span<const TensorInfo> tensors);

}  // namespace mullion::detail
