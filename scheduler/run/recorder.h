// Runs one tile from its geometry: finds memory for each box, stages what cannot be used as it is,
// and calls the kernels. What it does is kept in a recording.
//
// A stored tensor is read where it lies if the box is inside usable memory, and the strides and the
// alignment suit the kernel. It is written where it lies on the same terms, if the tile holds no
// more of it than its own part. Anything else goes through scratch. A decision that depends on
// where the tile is narrows the range of tiles that may replay the recording.
//
// For example, a = f(x) and b = g(a) are stencils with borders, and x has no padding. A tile in the
// middle records two calls: f from x to scratch, and g from there to b. Only the pointers into x
// and b move when it is replayed. A small tile at an edge records two sets of copies as well:
// before f, those that stage x with its border, and before g, those that fill in the border of a.
#pragma once

#include <vector>

#include "mullion/core/detail/lookahead.h"
#include "mullion/scheduler/run/bound_step.h"
#include "mullion/scheduler/run/recording.h"
#include "mullion/scheduler/run/tile_geometry.h"
#include "mullion/scheduler/run/worker.h"

namespace mullion::detail {

class Recorder final : private NestSink {
 public:
  // Makes room for a step, so that recording it allocates nothing.
  void reserve(const TiledStep& step);
  // `follows` is as for `TileGeometry::trace`.
  void run(const BoundStep& bound, const Worker& worker, const Index& tile, bool follows,
           Lookahead& lookahead, Recording& recording);
  // The same for a box that need not be a tile.
  void run(const BoundStep& bound, const Worker& worker, const Box& box, Lookahead& lookahead,
           Recording& recording);

 private:
  // A place that a part holds as several boxes, and the box that is read of it.
  struct Scattered {
    int place = -1;
    const MovingBox* read = nullptr;
  };
  // Memory that holds a box of a tensor.
  struct Memory {
    AnyView view;
    Anchor anchor;
    Scattered scattered = {};
  };

  void run_traced(const BoundStep& bound, const Worker& worker, Lookahead& lookahead,
                  Recording& recording);
  static AnyView reframed(AnyView view, const Box& box);
  void take(const Nest& nest) override;
  void set_source(int source, const Memory& memory);
  void aim_source(int source, const Box& read);
  void copy(const IndexMap& map, const Box& box, const Memory& to, CopyOptions options);
  void copy(const Box& box, const Memory& to, const Memory& from, CopyOptions options);
  void copy_border(const BorderMap& border, const Box& box, const Memory& to, const Memory& from);
  void track(void* field, const void* pointer, const Anchor& anchor);
  void track(Box& field, const MovingBox& box);

  Memory in_place(int place, const MovingBox& box) const;
  int view_for(const TileValue& value, const MovingBox& box) const;
  Memory stored(const TileValue& value, int view, const MovingBox& box) const;
  Memory in_scratch(const ScratchBuffer& buffer, int value, const MovingBox& box) const;
  bool suits(const Memory& memory, const MovingBox& box, bool unit_stride, Alignment rows);
  bool is_aligned(const Memory& memory, const MovingBox& box, Alignment rows);
  bool is_within(int place, const MovingBox& box, const Access* read);

  void hold_in_scratch(int stage, int output);
  void keep_rows(int stage, int value);
  bool streams(const TileValue& value) const { return value.streaming && recording_->streams; }
  bool write_in_place(int stage, int output, const Compute& compute);
  void write_back(int stage, int output);
  Memory read(int stage, int input, const Compute& compute);
  AnyView& pass(const Memory& memory, const MovingBox& box);
  void call_kernel(int stage, const Compute& compute, const MovingBox& indices,
                   std::uint64_t streaming);
  Box interior_of(int stage, const Compute& compute) const;
  void run_kernel(int stage, const Compute& compute);
  bool view_piece(int stage, const IndexMap& map);
  void run_move(int stage, const IndexMap& map);

  const BoundStep* bound_ = nullptr;
  const TiledStep* step_ = nullptr;
  const Worker* worker_ = nullptr;
  Lookahead* lookahead_ = nullptr;
  Recording* recording_ = nullptr;
  bool complete_ = false;  // Every copy so far has found room in the recording.
  TileGeometry geometry_;
  std::vector<Memory> values_;
  // The operands of the copy that is being planned.
  Anchor target_;
  std::vector<AnyView> sources_;
  std::vector<Anchor> anchors_;
  std::vector<Scattered> scattered_;
};

}  // namespace mullion::detail
