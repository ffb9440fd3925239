// Runs the parts of one pass through three stages: read, compute and write.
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
