// Runs a worker's tiles. Most tiles differ from an earlier one only in where they are, so a few
// recordings are kept for each step, and replayed.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "mullion/scheduler/run/recorder.h"
#include "mullion/scheduler/run/tile_lookahead.h"

namespace mullion::detail {

// Recordings of boxes that are no tiles. Each serves other boxes of its shape.
struct BoxRecordings {
  static constexpr std::size_t count = 4;

  std::array<Recording, count> recordings;
  std::array<Shape, count> shapes;
};

class TileRunner {
 public:
  // Makes room for one of the plan's steps, so that running it allocates nothing.
  void reserve(const PlanData& plan, int index);
  // `resumes` says that this worker has just run the tiles before these, in the same run.
  void run(const BoundStep& bound, const Worker& worker, Interval tiles, bool resumes);

  // The same for one box, as `TileGeometry::trace` takes it. The caller keeps the recordings, and
  // uses them for one bound step alone. Nothing is streamed or fetched ahead.
  void reserve(const Step& step, BoxRecordings& kept);
  void run(const BoundStep& bound, const Worker& worker, const Box& box, BoxRecordings& kept);

 private:
  std::vector<Recording>& recordings_for(const PlanData& plan, int step);

  Recorder recorder_;
  TileLookahead ahead_;
  std::vector<std::vector<Recording>> recordings_;
  std::uint64_t clock_ = 0;
};

}  // namespace mullion::detail
