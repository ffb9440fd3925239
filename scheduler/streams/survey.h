// What a pass would take, found by tracing its parts without running them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "mullion/scheduler/parts/part_runner.h"
#include "mullion/scheduler/streams/pass.h"

namespace mullion::detail {

struct PassSurvey {
  // The most that any part takes: of buffers, for each read and each write, and for its work.
  std::vector<std::int64_t> read_bytes;
  std::vector<std::int64_t> write_bytes;
  PartMemory memory;
  std::int64_t largest_part = 0;
  // For each forward read and each part that was traced, as `next_intake` takes it.
  std::vector<std::vector<std::int64_t>> keep_from;

  // On one thread, for the whole pass.
  std::vector<double> step_ns;
  double compute_ns = 0;
  double transfer_ns = 0;

  std::int64_t buffer_bytes() const;
  double work_ns() const { return compute_ns + transfer_ns; }
};

// What it costs to read or write this much of a file, roughly.
double file_ns(double bytes);

PassSurvey survey_all(const PlanData& plan, PartTracer& tracer, const StreamPass& pass);
// An estimate from the first, the last and the middle parts, and from `others`.
PassSurvey survey_some(const PlanData& plan, PartTracer& tracer, const StreamPass& pass,
                       std::vector<std::int64_t> others);

}  // namespace mullion::detail
