// A route is the passes of a stream, and the tensors that are kept between them.
//
// First each output is given the barriers that it needs (barriers.h), and those theirs. Then all
// that waits for no barrier makes the first pass, all that waits only for those the second, and so
// on. A forward source is kept whole if two passes read it, or if one needs its rows too far out of
// order; and the same holds for what a forward sink takes.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "mullion/scheduler/streams/choose_parts.h"

namespace mullion::detail {

struct RouteRequest {
  std::vector<Channel> sources;
  std::vector<Channel> sinks;  // None is empty.
  std::int64_t memory = 0;
  bool allow_spilling = true;
};

struct Route {
  std::vector<PassPlan> passes;
  std::map<int, Channel> stores;  // By tensor.
  // The most that it holds at once. If that is more than the request's, there is no route.
  std::int64_t bytes = 0;
};

Route find_route(const PlanData& plan, const RouteRequest& request);

}  // namespace mullion::detail
