// Runs the parts of one pass through three stages: read, compute and write.
//
// Each part that is under way has a buffer of its own, which holds its boxes of the sources and
// then those of the sinks. The buffers are used in turn, so with three, part 5 is read into the one
// from which part 2 was written. Rows that the part before has read are copied from its buffer.
#pragma once

#include <functional>
#include <span>
#include <stop_token>

#include "mullion/scheduler/streams/choose_parts.h"

namespace mullion::detail {

// The far end of a channel: memory, or else a function that reads or writes a dense view.
struct ChannelEnd {
  AnyView memory = {};
  std::function<void(const AnyView&)> transfer = {};
};

// `done` gets the number of parts that have been written.
void run_stream_pass(const PlanData& plan, const PassPlan& chosen,
                     std::span<const ChannelEnd> reads, std::span<const ChannelEnd> writes,
                     const std::stop_token& stop, const std::function<void(std::int64_t)>& done);

// Throws Error(cancelled) if a stop has been asked for.
void expect_no_stop(const std::stop_token& stop);

}  // namespace mullion::detail
