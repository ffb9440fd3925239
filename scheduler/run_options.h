// Watching a run, and stopping it.
#pragma once

#include <cstdint>
#include <stop_token>

namespace mullion {

// Hooks around the parts of a run. `step` counts `Plan::steps()`, and `stage` a step's stages.
// Tile and stage hooks are called on the workers, at the same time; `worker` is below the plan's
// thread count, and no two threads use one at once.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void step_begin(int /*step*/) {}
  virtual void step_end(int /*step*/) {}
  virtual void tile_begin(int /*step*/, int /*worker*/, std::int64_t /*tile*/) {}
  virtual void tile_end(int /*step*/, int /*worker*/, std::int64_t /*tile*/) {}
  // A stage of the current tile has finished. It began where the last one ended.
  virtual void stage_end(int /*step*/, int /*worker*/, int /*stage*/) {}
  // The step is a loop, and has taken `done` of at most `count` steps of its body. A loop is one
  // tile, and this is called on that tile's thread.
  virtual void loop_progress(int /*step*/, std::int64_t /*done*/, std::int64_t /*count*/) {}
};

struct RunOptions {
  Observer* observer = nullptr;
  // Looked at between tiles. A stopped run throws Error(cancelled), and its outputs are
  // unspecified.
  std::stop_token stop = {};
};

}  // namespace mullion
