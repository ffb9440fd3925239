// A fuzzer's input may be refused with an Error. Any other exception, a crash, a sanitizer's
// report, a hang or a large allocation is a finding.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string_view>

#include "mullion/core/error.h"
#include "mullion/scheduler/plan.h"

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

}  // namespace mullion::fuzz
