// A Trace observes runs of one plan, and writes them as Chrome trace JSON, which Perfetto opens.
// It has a span for each step, and on each worker's track one for each tile, with the stages of a
// fused group inside it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "mullion/scheduler/executor.h"

namespace mullion {

class Trace;
namespace detail {
class PendingFile;
void append_trace(PendingFile& file, const Trace& trace);
}  // namespace detail

class Trace : public Observer {
 public:
  explicit Trace(const Plan& plan);
  ~Trace() override;

  // Call these between runs. A worker's spans past its first million are counted, but not kept.
  std::string to_json() const;
  void save(const std::filesystem::path& path) const;

  void step_begin(int step) override;
  void step_end(int step) override;
  void tile_begin(int step, int worker, std::int64_t tile) override;
  void tile_end(int step, int worker, std::int64_t tile) override;
  void stage_end(int step, int worker, int stage) override;

 private:
  friend void detail::append_trace(detail::PendingFile& file, const Trace& trace);

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace mullion
