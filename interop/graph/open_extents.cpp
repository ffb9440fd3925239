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

Shape input_shape(const Json& declared, const std::string& name, const Type& type,
                  const ShapesByName& shapes, const ShapeFinder& find) {
  const std::string what = "the shape of " + quote(name);
  const auto is_null = [](const Json& extent) { return extent.kind() == JsonKind::null; };
  const std::vector<Json> list = declared.list(what);
  const auto given = shapes.find(name);
  if (list.size() > max_rank || (given == shapes.end() && std::ranges::none_of(list, is_null))) {
    return declared.integers(what);
  }
  OpenExtents extents(list.size());
  for (std::size_t axis = 0; axis < list.size(); ++axis) {
    if (!is_null(list[axis])) extents[axis] = list[axis].integer("each entry of " + what);
  }
  std::optional<Shape> shape;
  if (given != shapes.end()) shape = given->second;
  if (!shape && find) shape = find(name, type, extents);
  if (!shape) {
    declared.refuse("input ", quote(name), " has the open shape ", extents_text(extents),
                    "; give its shape (--shape) or its file (--input)");
  }
  if (!has_extents(*shape, extents)) {
    declared.refuse("input ", quote(name), " needs the shape ", extents_text(extents),
                    ", but is given ", *shape);
  }
  return *shape;
}

void expect_inputs_named(const ShapesByName& shapes, const Graph& graph) {
  if (shapes.empty()) return;
  std::vector<std::string> names;
  for (const Value& input : graph.inputs()) names.push_back(input.name());
  std::ranges::sort(names);
  for (const auto& [name, shape] : shapes) {
    if (std::ranges::binary_search(names, name)) continue;
    const std::vector<std::string_view> known(names.begin(), names.end());
    fail(ErrorCode::invalid_argument, "the graph has no input ", quote(name),
         advice_among(name, known, "inputs"));
  }
}

}  // namespace mullion::detail
