// The exact boxes of one tile of a step, traced from its outputs backwards. Touches no memory.
//
// The stages are visited last to first. Each finds the indices that give what later stages need of
// its outputs, and adds what those indices read to the needs of its inputs. Each box knows how it
// moves from tile to tile (motion.h), so the trace also finds the range of tiles for which it would
// go the same way.
//
// For example, a = f(x) and b = g(a) are stencils of three taps on 100 elements, in tiles of 10.
// Tile 3 is [30, 40) of b. It needs [29, 41) of a, and so reads [28, 42) of x. All of these move by
// 10 for each tile, and the box of a stays inside its tensor for the tiles 1 to 8, which are the
// range. Tile 0 *holds* [-1, 11) of a, but *needs* only [0, 11), since the rest is a border. Its
// range is itself alone.
#pragma once

#include <span>
#include <vector>

#include "mullion/scheduler/run/motion.h"
#include "mullion/scheduler/run/plan_data.h"

namespace mullion::detail {

// A box that grows around what is added to it.
struct Bounds {
  bool any = false;
  MovingBox box;
};

class TileGeometry {
 public:
  struct Value {
    Bounds need;  // The elements that later stages depend on.
    Bounds held;  // Those, and all that is touched around them.
    Box was_held;
  };
  struct Stage {
    Bounds indices;   // What its outputs must hold.
    MovingBox fresh;  // The part of that to compute.
    bool runs = false;
    int kept_axis = -1;  // If the rest is kept from the tile before, the axis on which they differ.
    bool had_indices = false;
    Box last_indices;
  };
  // One input or output of a stage.
  struct Touch {
    Bounds all;      // With overrun and overread.
    MovingBox live;  // What matters of a read, or this tile's own part of a write.
  };

  // Makes room for a step, so that tracing it allocates nothing.
  void reserve(const TiledStep& step);
  // `follows` says that the tile before this one on the slide axis has just run, and that it was
  // either the last one traced or in that one's range.
  void trace(const TiledStep& step, const TileGrid& grid, std::span<const TensorInfo> tensors,
             const Index& tile, bool follows);
  // The same for any box of the window that is no larger than a tile, and is in whole steps. The
  // range is then one of corners, for boxes of that shape.
  void trace(const TiledStep& step, std::span<const TensorInfo> tensors, const Box& box);
  // Makes the stage's touches those of one part of its fresh indices, and returns that part.
  MovingBox narrow_to(int index, const Compute& compute, const Box& part);

  TileRange& range() { return range_; }
  const Value& value(int index) const { return values_[index]; }
  const Stage& stage(int index) const { return stages_[index]; }
  const Touch& touch(int view) const { return touches_[view]; }

 private:
  void remember_last_tile(const Index& tile);
  void start(const TileGrid& grid, const Index& tile);
  void trace_stages(bool follows);
  void widen(Bounds& bounds, const MovingBox& box);
  MovingBox touched(const Access& access, const MovingBox& indices);
  MovingBox writers(const Compute& compute, int output, const MovingBox& need, const Box& window);
  void trace_writes(int index, const Compute& compute);
  void keep_overlap(int index);
  bool is_steady(int index) const;
  void touch_inputs(int index, const Compute& compute, const MovingBox& indices);
  void trace_reads(int index, const Compute& compute);
  Span follow_runs(const MapAxis& axis, const Span& span, std::int64_t extent);
  void trace_move(int index, const IndexMap& map);

  const TiledStep* step_ = nullptr;
  std::span<const TensorInfo> tensors_;
  TileRange range_;
  MovingBox tile_;
  std::vector<Value> values_;
  std::vector<Stage> stages_;
  std::vector<Touch> touches_;
};

}  // namespace mullion::detail
