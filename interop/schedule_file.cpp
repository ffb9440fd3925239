#include "mullion/interop/schedule_file.h"

#include <array>
#include <functional>
#include <iomanip>
#include <set>

#include "mullion/core/detail/choices.h"
#include "mullion/interop/io/pending_file.h"
#include "mullion/interop/json/document.h"
#include "mullion/interop/json/write.h"
#include "mullion/kernels/detail/op.h"
#include "mullion/windows/detail/graph_data.h"
#include "mullion/windows/iteration/iteration.h"

namespace mullion::detail {
namespace {

std::uint64_t fnv1a(std::string_view bytes) {
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001B3;
  return hash;
}

// One spelling for all that mean the same: 3.0 and 3, "EDGE" and "edge", "float32" and "f32".
std::string canonical(const Attribute& attribute, bool is_type) {
  const auto& value = attribute.value;
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
  if (const auto* number = std::get_if<Scalar>(&value)) {
    const std::optional<std::int64_t> whole = number->to_int();
    return json_number(whole ? Scalar(*whole) : *number);
  }
  if (const auto* word = std::get_if<std::string>(&value)) {
    return json_string(is_type ? std::string(name_of(parse_dtype(*word))) : lower_case(*word));
  }
  const auto* list = std::get_if<Attribute::List>(&value);
  if (!list) return "null";
  return json_list(*list, [](const Attribute& item) { return canonical(item, false); });
}

std::string canonical_fields(const Node& node) {
  if (!node.attributes) return "";
  std::set<std::string> fields;
  for (const auto& [field, value] : *node.attributes) {
    fields.insert(json_string(field) + canonical(value, node.op == "cast" && field == "to"));
  }
  return json_list(fields, std::identity());
}

// Part of the file format, so it must never change. It is a sum of one hash for each tensor, op and
// output, so that the order in which they were added does not matter.
std::uint64_t hash_of(const GraphLists& lists) {
  const auto name = [&](int id) { return json_string(lists.tensors[id].name); };
  std::uint64_t sum = 0;
  for (const TensorInfo& tensor : lists.tensors) {
    sum += fnv1a(json_string(tensor.name) + std::string(name_of(tensor.type.dtype)) +
                 json_list(tensor.shape) + (tensor.donated ? "donated" : ""));
  }
  for (const auto& node : lists.nodes) {
    sum += fnv1a(lower_case(node->op) + json_list(node->inputs, name) +
                 json_list(node->outputs, name) + canonical_fields(*node));
    if (const Iteration* iteration = iteration_of(*node)) sum += 3 * hash_of(iteration->body);
  }
  for (const int output : lists.outputs) sum += fnv1a(name(output));
  return sum;
}

std::string fingerprint(const Graph& graph) {
  return text(std::hex, std::setfill('0'), std::setw(16), hash_of(GraphAccess::lists(graph)));
}

Strategy read_strategy(const Json& value) {
  const std::string word = lower_case(value.string("\"strategy\""));
  std::array<std::string_view, 4> names;
  for (std::size_t i = 0; i < names.size(); ++i) {
    names[i] = name_of(static_cast<Strategy>(i));
    if (word == names[i]) return static_cast<Strategy>(i);
  }
  value.refuse("unknown strategy ", quote(word), advice_among(word, names, "strategies"));
}

Shape read_tile(const Json& object) {
  const std::optional<Json> field = object.find("tile");
  const Shape tile = field ? field->integers("\"tile\"") : Shape();
  for (const std::int64_t extent : tile) {
    if (extent < 1) field->refuse("a tile's extents must be positive, not ", extent);
  }
  return tile;
}

// "y#channels_last" and the like are twins of "y" that the planner makes, and checks.
void expect_listed_tensor(const Graph& graph, std::string_view name) {
  try {
    graph.value(name);
  } catch (const Error&) {
    const std::size_t mark = name.rfind('#');
    if (mark == name.npos) throw;
    graph.value(name.substr(0, mark));
  }
}

GroupSchedule read_group(const Json& spec, const Graph& graph) {
  spec.expect_fields("a group", {"tensor", "tile", "slide", "streaming", "threads"});
  GroupSchedule group = {.tensor = std::string(spec.get("tensor").string("\"tensor\"")),
                         .tile = read_tile(spec)};
  spec.blame([&] { expect_listed_tensor(graph, group.tensor); });
  if (const auto slide = spec.find("slide")) group.slide = slide->flag("\"slide\"");
  if (const auto stream = spec.find("streaming")) group.streaming = stream->flag("\"streaming\"");
  if (const auto threads = spec.find("threads")) {
    const std::int64_t count = threads->integer("\"threads\"");
    if (count < 0 || !std::in_range<int>(count)) threads->refuse("cannot use ", count, " threads");
    group.threads = static_cast<int>(count);
  }
  return group;
}

std::string group_json(const GroupSchedule& group) {
  std::string json = "{\"tensor\": " + json_string(group.tensor);
  if (group.tile.rank() > 0) json += ", \"tile\": " + json_list(group.tile);
  if (group.slide) json += text(", \"slide\": ", std::boolalpha, *group.slide);
  if (group.streaming) json += text(", \"streaming\": ", std::boolalpha, *group.streaming);
  if (group.threads != 0) json += text(", \"threads\": ", group.threads);
  return json += '}';
}

}  // namespace
}  // namespace mullion::detail

namespace mullion {

Schedule parse_schedule(std::string_view json, const Graph& graph) {
  const detail::JsonDocument document(json);
  const detail::Json root = document.root();
  root.expect_version("a schedule file");
  root.expect_fields("a schedule file", {"version", "graph", "strategy", "tile", "groups"});
  root.get("version");
  const detail::Json made_for = root.get("graph");
  if (const std::string own = detail::fingerprint(graph); made_for.string("\"graph\"") != own) {
    made_for.refuse("this schedule is for another graph: its fingerprint is ",
                    detail::quote(made_for.string("")), " and the graph's is ", detail::quote(own),
                    "; tune this graph to get one");
  }
  Schedule schedule = {.strategy = detail::read_strategy(root.get("strategy")),
                       .tile = detail::read_tile(root)};
  if (const std::optional<detail::Json> groups = root.find("groups")) {
    std::set<std::string> seen;
    for (const detail::Json& spec : groups->list("\"groups\"")) {
      const GroupSchedule& group = schedule.groups.emplace_back(detail::read_group(spec, graph));
      if (!seen.insert(group.tensor).second) {
        spec.refuse("the group ", detail::quote(group.tensor), " is listed twice");
      }
    }
  }
  return schedule;
}

Schedule load_schedule(const std::filesystem::path& path, const Graph& graph) {
  return detail::with_path(
      path, [&] { return parse_schedule(detail::read_json_file(path).bytes, graph); });
}

std::string to_json(const Schedule& schedule, const Graph& graph) {
  std::string json =
      detail::text("{\n  \"version\": 1,\n  \"graph\": \"", detail::fingerprint(graph),
                   "\",\n  \"strategy\": \"", name_of(schedule.strategy), '"');
  if (schedule.tile.rank() > 0) json += ",\n  \"tile\": " + detail::json_list(schedule.tile);
  return json + ",\n  \"groups\": " + detail::json_lines(schedule.groups, detail::group_json) +
         "\n}\n";
}

void save_schedule(const std::filesystem::path& path, const Schedule& schedule,
                   const Graph& graph) {
  detail::write_file(path, to_json(schedule, graph));
}

}  // namespace mullion
