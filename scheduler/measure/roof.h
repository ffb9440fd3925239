// The roof of a run: a plain copy that moves as many bytes as the run must read and write.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "mullion/scheduler/measure/race.h"

namespace mullion::detail {

class Roof {
 public:
  Roof(std::int64_t min_traffic_bytes, int threads);

  // Each kind of copy, on one thread and on all. The fastest is the roof. They own their buffers.
  std::vector<Runner> runners() const;

 private:
  std::int64_t size_;
  int threads_;
  std::shared_ptr<void> from_;
  std::shared_ptr<void> to_;
};

}  // namespace mullion::detail
