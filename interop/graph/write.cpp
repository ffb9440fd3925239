// Writes a graph file, with one line for each tensor and op.
#include "mullion/interop/json/write.h"

#include <charconv>
#include <cmath>

#include "mullion/core/detail/walk.h"
#include "mullion/interop/graph_file.h"
#include "mullion/interop/io/pending_file.h"
#include "mullion/kernels/detail/op.h"
#include "mullion/windows/iteration/iteration.h"

namespace mullion::detail {
namespace {

std::string exact_string(std::string_view word) {
  if (!is_utf8(word))
    fail(ErrorCode::unsupported, "cannot save ", quote(word), ": it is not UTF-8");
  return json_string(word);
}

// 0.1 and not 0.10000000149011612, wherever reading it as a double first gives the same float.
Scalar shortest(float value) {
  char digits[32];
  const char* end = std::to_chars(digits, digits + sizeof digits, value).ptr;
  double read_back = 0;
  std::from_chars(digits, end, read_back);
  return std::abs(value) < 1e38F && static_cast<float>(read_back) == value ? read_back : value;
}

Scalar element_at(const void* at, DType dtype) {
  switch (dtype) {
    case DType::i8:
      return *static_cast<const std::int8_t*>(at);
    case DType::i16:
      return *static_cast<const std::int16_t*>(at);
    case DType::i32:
      return *static_cast<const std::int32_t*>(at);
    case DType::i64:
      return *static_cast<const std::int64_t*>(at);
    case DType::boolean:
    case DType::u8:
      return *static_cast<const std::uint8_t*>(at);
    case DType::u16:
      return *static_cast<const std::uint16_t*>(at);
    case DType::u32:
      return *static_cast<const std::uint32_t*>(at);
    case DType::u64:
      return *static_cast<const std::uint64_t*>(at);
    case DType::f16:
      return static_cast<float>(*static_cast<const f16*>(at));
    case DType::bf16:
      return static_cast<float>(*static_cast<const bf16*>(at));
    case DType::f32:
      return shortest(*static_cast<const float*>(at));
    default:
      return *static_cast<const double*>(at);
  }
}

std::string values_json(const AnyView& view) {
  std::string result = "[";
  for_each_index(view.box(), [&](const Index& index) {
    if (result.size() > 1) result += ", ";
    result += json_number(element_at(address(view, index), view.dtype()));
  });
  return result += ']';
}

std::string source_json(const TensorInfo& tensor) {
  std::string result = text("{\"name\": ", exact_string(tensor.name), ", \"dtype\": \"",
                            tensor.type.dtype, "\", \"shape\": ", json_list(tensor.shape));
  if (const std::optional<Quant>& quant = tensor.type.quant) {
    result += text(", \"quant\": {\"scale\": ", json_number(quant->scale),
                   ", \"zero_point\": ", quant->zero_point, "}");
  }
  if (tensor.valid) result += ", \"valid\": " + json_list(*tensor.valid);
  if (tensor.donated) result += ", \"donate\": true";
  if (tensor.constant) result += ", \"values\": " + values_json(tensor.constant->view());
  return result += '}';
}

std::string attribute_json(const Attribute& attribute) {
  const auto& value = attribute.value;
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
  if (const auto* number = std::get_if<Scalar>(&value)) return json_number(*number);
  if (const auto* word = std::get_if<std::string>(&value)) return exact_string(*word);
  if (const auto* list = std::get_if<Attribute::List>(&value)) {
    return json_list(*list, attribute_json);
  }
  return "null";
}

std::string names_json(const std::vector<int>& ids, const GraphLists& graph) {
  return json_list(ids, [&](int id) { return exact_string(graph.tensors[id].name); });
}

std::string lists_json(const GraphLists& lists);

// Strings hold no line breaks, so each one is between two items.
std::string indented(std::string_view json) {
  std::string result;
  for (const char c : json) result += c == '\n' ? "\n    " : std::string(1, c);
  return result;
}

std::string op_json(const Node& node, const GraphLists& graph) {
  if (!node.attributes) {
    fail(ErrorCode::unsupported, "cannot save ", describe(node, graph),
         ": a file cannot hold a kernel's code; register it with register_op, and add it with "
         "apply_op");
  }
  std::string result = "{\"op\": " + exact_string(saved_name(node)) +
                       ", \"in\": " + names_json(node.inputs, graph) +
                       ", \"out\": " + names_json(node.outputs, graph);
  for (const auto& [field, value] : *node.attributes) {
    if (field == "op" || field == "in" || field == "out") {
      fail(ErrorCode::unsupported, "cannot save ", describe(node, graph), ": the field name ",
           quote(field), " belongs to the file format");
    }
    result += ", " + exact_string(field) + ": " + attribute_json(value);
  }
  if (const Iteration* iteration = iteration_of(node)) {
    result += indented(", \"body\": {" + lists_json(iteration->body) + "\n}");
  }
  return result += '}';
}

// The fields of a graph or a loop's body, each on a new line.
std::string lists_json(const GraphLists& lists) {
  const auto source = [&](int id) { return source_json(lists.tensors[id]); };
  const auto op = [&](const auto& node) { return op_json(*node, lists); };
  std::vector<int> constants;
  for (int id = 0; id < std::ssize(lists.tensors); ++id) {
    if (lists.tensors[id].constant) constants.push_back(id);
  }
  std::string json = "\n  \"inputs\": " + json_lines(lists.inputs, source);
  if (!constants.empty()) json += ",\n  \"constants\": " + json_lines(constants, source);
  json += ",\n  \"ops\": " + json_lines(lists.nodes, op);
  return json += ",\n  \"outputs\": " + names_json(lists.outputs, lists);
}

}  // namespace
}  // namespace mullion::detail

namespace mullion {

std::string to_json(const Graph& graph) {
  return "{\n  \"version\": 1," + detail::lists_json(detail::GraphAccess::lists(graph)) + "\n}\n";
}

void save_graph(const std::filesystem::path& path, const Graph& graph) {
  detail::write_file(path, to_json(graph));
}

}  // namespace mullion
