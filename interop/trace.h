// A Trace observes runs of one plan, and writes them as Chrome trace JSON, which Perfetto opens.
// It has a span for each step, and on each worker's track one for each tile, with the stages of a
// fused group inside it.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "mullion/scheduler/executor.h"

namespace mullion {

class Trace : public Observer {
 public:
  explicit Trace(const Plan& plan);

  // Call these between runs. A worker's spans past its first million are counted, but not kept.
  std::string to_json() const;
  void save(const std::filesystem::path& path) const;

  void step_begin(int step) override;
  void step_end(int step) override;
  void tile_begin(int step, int worker, std::int64_t tile) override;
  void tile_end(int step, int worker, std::int64_t tile) override;
  void stage_end(int step, int worker, int stage) override;

 private:
  struct Span {
    std::int64_t begin;  // In nanoseconds.
    std::int64_t end;
    int step;
    int stage;          // -1 for a whole step or tile.
    std::int64_t tile;  // -1 unless it is a whole tile.
  };
  // Written by one thread at a time. Steps of one wave overlap, so each has a track of its own.
  struct alignas(64) Track {
    void add(const Span& span);

    std::int64_t begin = 0;
    std::int64_t stage_begin = 0;
    std::int64_t dropped = 0;
    std::vector<Span> spans;
  };

  std::int64_t now() const;
  std::string event_json(const Span& span, std::size_t track) const;

  std::vector<StepPlan> steps_;
  std::size_t workers_;
  std::vector<Track> tracks_;  // The workers', and then the steps'.
  std::vector<std::size_t> track_of_step_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace mullion
