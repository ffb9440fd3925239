// A progress bar on standard error. It appears only on a terminal, and only once the work has
// lasted long enough to wonder about.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>

#include "mullion/scheduler/executor.h"
#include "mullion/scheduler/measure/race.h"

namespace mullion::cli {

class Progress {
 public:
  explicit Progress(std::string label);
  ~Progress() { clear(); }

  bool visible() const { return visible_; }
  // Any thread may call it.
  void show(double fraction);
  void clear();

 private:
  std::string label_;
  bool visible_;
  bool drawn_ = false;
  double next_draw_ = 0.3;  // In seconds.
  detail::Stopwatch watch_;
  std::mutex mutex_;
};

// Shows the share of a run's tiles that are done.
class RunProgress : public Observer {
 public:
  RunProgress(const Plan& plan, Progress& progress);
  void tile_end(int step, int worker, std::int64_t tile) override;
  // A loop is one tile however long it takes, so the bar shows its own share meanwhile.
  void loop_progress(int step, std::int64_t done, std::int64_t count) override;

 private:
  Progress& progress_;
  std::int64_t tiles_ = 0;
  std::atomic<std::int64_t> done_ = 0;
};

}  // namespace mullion::cli
