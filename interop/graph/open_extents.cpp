#include "mullion/interop/graph/open_extents.h"

#include <algorithm>

#include "mullion/core/detail/choices.h"
#include "mullion/interop/json/document.h"

namespace mullion::detail {

bool has_extents(const Shape& shape, const OpenExtents& extents) {
  return std::equal(
      shape.begin(), shape.end(), extents.begin(), extents.end(),
      [](std::int64_t found, auto extent) { return extent.value_or(found) == found; });
}

std::string extents_text(const OpenExtents& extents) {
  std::string list;
  for (const std::optional<std::int64_t>& extent : extents) {
    list += (list.empty() ? "" : ", ") + (extent ? text(*extent) : "?");
  }
  return "[" + list + "]";
}

}  // namespace mullion::detail
