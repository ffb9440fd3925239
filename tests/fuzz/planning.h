// A fuzzer's input may be refused with an Error. Any other exception, a crash, a sanitizer's
// report, a hang or a large allocation is a finding.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string_view>

#include "mullion/core/error.h"
#include "mullion/scheduler/plan.h"
#include "mullion/scheduler/ranks/rank_plan.h"

namespace mullion::fuzz {

// What `read` makes of the bytes, unless it refuses them.
template <class Read>
auto accepted(const std::uint8_t* data, std::size_t size, Read read)
    -> std::optional<decltype(read(std::string_view()))> {
  try {
    return read(std::string_view(reinterpret_cast<const char*>(data), size));
  } catch (const Error&) {
    return std::nullopt;
  }
}

inline void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

inline void plan_and_print(const Graph& graph, const Schedule& schedule) {
  try {
    const Plan planned = plan(graph, {.schedule = schedule, .threads = 4});
    std::ostringstream text;
    text << planned;
    require(planned.min_workspace_bytes() >= 0 && planned.bytes_copied() >= 0 &&
                planned.min_workspace_bytes() <= planned.workspace_bytes(),
            "a plan's sizes have overflowed");
  } catch (const Error&) {
    // Such as a workspace past 63 bits.
  }
}

inline void plan_every_way(const Graph& graph) {
  for (const Strategy strategy :
       {Strategy::stepwise, Strategy::aliased, Strategy::fused, Strategy::automatic}) {
    plan_and_print(graph, {strategy});
  }
}

// The last element of each output, and the blocks of three ranks.
inline void plan_parts_and_ranks(const Graph& graph) {
  try {
    std::map<std::string, Box> corners;
    for (const Value& output : graph.outputs()) {
      Box& box = corners[output.name()] = box_of(output.shape());
      for (Interval& span : box) span.lo = std::max<std::int64_t>(span.hi - 1, 0);
    }
    for (const auto& [name, boxes] : plan(graph).required(corners)) {
      for (const Box& box : boxes) {
        require(contains(box_of(graph.value(name).shape()), box),
                "a required box leaves its input");
      }
    }
    detail::plan_for_ranks(graph, {}, {.ranks = 3});
  } catch (const Error&) {
    // As above.
  }
}

}  // namespace mullion::fuzz
