// The sources and sinks of a stream, checked against its plan.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "mullion/scheduler/stream.h"
#include "mullion/scheduler/streams/route.h"

namespace mullion::detail {

struct StreamEnds {
  RouteRequest request;            // Its memory is what the sources and sinks leave.
  std::map<int, Source*> sources;  // By tensor, like the next.
  std::map<int, Sink*> sinks;
  std::int64_t own_bytes = 0;  // That they hold.
};

inline bool is_open(const StreamFormat& format) {
  return format.shape.rank() > 0 && format.shape[0] == open_extent;
}

// The plan is one for parts. An open extent fits any.
StreamEnds check_ends(const PlanData& plan, const Sources& sources, const Sinks& sinks,
                      const StreamOptions& options);

// The op that needs the most of its inputs for the first of its results, as `describe` names it.
std::string most_demanding_op(const Plan& plan, const RouteRequest& request);

// Throws Error(limit), and names the op that is most to blame for a stream that needs `bytes`.
[[noreturn]] void refuse_stream(const Plan& plan, const StreamEnds& ends,
                                const StreamOptions& options, std::int64_t bytes);

}  // namespace mullion::detail
