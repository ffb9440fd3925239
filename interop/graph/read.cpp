// Reads a graph file. Each op is checked by the registry; this file checks how they are joined.
#include <cstring>
#include <unordered_map>

#include "mullion/core/detail/element_bits.h"
#include "mullion/core/tensor.h"
#include "mullion/interop/graph/open_extents.h"
#include "mullion/interop/io/file_bytes.h"
#include "mullion/interop/json/document.h"
#include "mullion/kernels/detail/lookup.h"
#include "mullion/windows/detail/dependency_order.h"
#include "mullion/windows/iteration/iteration.h"

namespace mullion::detail {
namespace {

std::vector<Json> optional_list(const Json& object, std::string_view field) {
  const std::optional<Json> value = object.find(field);
  return value ? value->list(quote(field)) : std::vector<Json>();
}

Type read_type(const Json& spec) {
  const Json word = spec.get("dtype");
  const std::string_view name = word.string("\"dtype\"");
  const DType dtype = word.blame([&] { return parse_dtype(name); });
  const std::optional<Json> quant = spec.find("quant");
  if (!quant) return dtype;
  quant->expect_fields("\"quant\"", {"scale", "zero_point"});
  const Quant values = {quant->get("scale").number("\"scale\"").to_double(),
                        quant->get("zero_point").integer("\"zero_point\"")};
  return quant->blame([&] { return Type(dtype, values); });
}

Box read_valid_box(const Json& list) {
  Box box;
  for (const Json& pair : list.list("\"valid\"")) {
    const Index ends = pair.integers("each axis of \"valid\"");
    if (ends.rank() != 2) pair.refuse("\"valid\" takes one [lo, hi] for each axis");
    pair.blame([&] { box.push_back({ends[0], ends[1]}); });
  }
  return box;
}

// Values are one flat list, or are nested as the shape is.
void collect_values(const Json& values, const Shape& shape, int axis, std::vector<Json>& out) {
  if (axis == shape.rank()) return out.push_back(values);
  const std::vector<Json> items = values.list("\"values\"");
  if (std::ssize(items) != shape[axis]) {
    values.refuse("axis ", axis, " of shape ", shape, " needs ", shape[axis], " values, but has ",
                  items.size());
  }
  for (const Json& item : items) collect_values(item, shape, axis + 1, out);
}

std::vector<Json> flat_values(const Json& values, const Shape& shape) {
  if (values.kind() != JsonKind::list) return {values};
  std::vector<Json> items = values.list("\"values\"");
  if (items.empty() || items[0].kind() != JsonKind::list) return items;
  items.clear();
  collect_values(values, shape, 0, items);
  return items;
}

Tensor read_constant(const Json& spec, std::string_view name) {
  const Type type = read_type(spec);
  const Shape shape = spec.get("shape").integers("the shape of " + quote(name));
  const std::vector<Json> values = flat_values(spec.get("values"), shape);
  const std::int64_t count = spec.blame([&] { return volume(shape); });
  if (std::ssize(values) != count) {
    spec.refuse("constant ", quote(name), " (", describe(type, shape), ") needs ", count,
                " values, but has ", values.size());
  }
  Tensor tensor = spec.blame([&] { return Tensor(type, shape); });
  auto* to = static_cast<std::byte*>(tensor.view().mutable_data());
  for (const Json& value : values) {
    const Scalar number = value.kind() == JsonKind::flag ? Scalar(value.flag("") ? 1 : 0)
                                                         : value.number("each of \"values\"");
    const std::optional<std::uint64_t> bits = element_bits(number, type.dtype);
    if (!bits) value.refuse("constant ", quote(name), ": ", type.dtype, " cannot hold ", number);
    std::memcpy(to, &*bits, size_of(type.dtype));
    to += size_of(type.dtype);
  }
  return tensor;
}

// It recurses no deeper than the limit on nesting.
Attribute read_attribute(const Json& value, std::string_view field) {
  switch (value.kind()) {
    case JsonKind::null:
      return {};
    case JsonKind::flag:
      return value.flag(field);
    case JsonKind::string:
      return std::string(value.string(field));
    case JsonKind::list: {
      Attribute::List items;
      items.reserve(value.size());
      for (const Json& item : value.list(field)) items.push_back(read_attribute(item, field));
      return items;
    }
    case JsonKind::object:
      value.refuse("the field ", quote(field), " of an op cannot hold an object");
    default:
      return value.number(field);
  }
}

class GraphReader {
 public:
  explicit GraphReader(ShapesByName shapes = {}, ShapeFinder find_shape = {})
      : shapes_(std::move(shapes)), find_shape_(std::move(find_shape)) {}

  Graph read(const Json& root) {
    root.expect_version("a graph file");
    root.expect_fields("a graph file", {"version", "inputs", "constants", "ops", "outputs"});
    root.get("version");
    return read_lists(root);
  }

 private:
  Graph read_lists(const Json& root) {
    for (const Json& spec : optional_list(root, "inputs")) add_input(spec);
    expect_inputs_named(shapes_, graph_);
    for (const Json& spec : optional_list(root, "constants")) add_constant(spec);
    ops_ = optional_list(root, "ops");
    tensors_.reserve(tensors_.size() + ops_.size());
    GraphAccess::reserve(graph_, ops_.size());
    for (int op = 0; op < std::ssize(ops_); ++op) declare_outputs(op);
    for (const int op : op_order()) add_op(op);
    for (const Json& name : root.get("outputs").list("\"outputs\"")) {
      const Value value = find(name, nullptr).value;
      name.blame([&] { graph_.output(value); });
    }
    return std::move(graph_);
  }

  struct Named {
    int producer = -1;
    Value value;
  };
  // For each op, some tensors. Names are looked up once, as that is slow in a large table.
  struct NamedLists {
    std::vector<Named*> all;
    std::vector<std::size_t> starts = {0};

    void close_list() { starts.push_back(all.size()); }
    std::span<Named* const> of(int op) const {
      return {all.data() + starts[op], all.data() + starts[op + 1]};
    }
  };

  Named& declare(const Json& name) {
    const std::string_view word = name.string("a tensor's name");
    if (word.empty()) name.refuse("a tensor's name cannot be empty");
    const auto [entry, fresh] = tensors_.try_emplace(word);
    if (!fresh) name.refuse("the tensor ", quote(word), " is defined twice");
    return entry->second;
  }

  // `reader` is the op that asks, if any.
  Named& find(const Json& name, const Json* reader) {
    const std::string_view word = name.string("a tensor's name");
    if (const auto entry = tensors_.find(word); entry != tensors_.end()) return entry->second;
    std::vector<std::string_view> known;
    for (const auto& entry : tensors_) known.push_back(entry.first);
    name.refuse(reader ? title(*reader) : "outputs", ": unknown tensor ", quote(word),
                suggestion(word, known));
  }

  static std::string title(const Json& op) {
    const std::string kind = quote(op.get("op").string("\"op\""));
    return kind.substr(1, kind.size() - 2) + " " + first_output(op);
  }

  static std::string first_output(const Json& op) {
    return quote(op.get("out").list("\"out\"")[0].string(""));
  }

  void add_input(const Json& spec) {
    spec.expect_fields("an input", {"name", "dtype", "shape", "valid", "donate", "quant"});
    Named& named = declare(spec.get("name"));
    const std::string name(spec.get("name").string(""));
    const Type type = read_type(spec);
    const Shape shape = input_shape(spec.get("shape"), name, type, shapes_, find_shape_);
    InputOptions options;
    if (const auto valid = spec.find("valid")) options.valid = read_valid_box(*valid);
    if (const auto donate = spec.find("donate")) options.donate = donate->flag("\"donate\"");
    named.value = spec.blame([&] { return graph_.input(name, type, shape, options); });
  }

  void add_constant(const Json& spec) {
    spec.expect_fields("a constant", {"name", "dtype", "shape", "values", "quant"});
    Named& named = declare(spec.get("name"));
    const std::string name(spec.get("name").string(""));
    const Tensor values = read_constant(spec, name);
    named.value = spec.blame([&] { return graph_.constant(name, values.view()); });
  }

  void declare_outputs(int index) {
    const Json& op = ops_[index];
    if (op.kind() != JsonKind::object) op.refuse("each op must be an object");
    const std::vector<Json> names = op.get("out").list("\"out\"");
    if (names.empty()) op.refuse("\"out\" must name at least one tensor");
    for (const Json& name : names) outputs_.all.emplace_back(&declare(name))->producer = index;
    outputs_.close_list();
  }

  std::vector<int> op_order() {
    std::vector<Dependency> dependencies;
    for (int op = 0; op < std::ssize(ops_); ++op) {
      for (const Json& name : ops_[op].get("in").list("\"in\"")) {
        const int producer = inputs_.all.emplace_back(&find(name, &ops_[op]))->producer;
        if (producer >= 0) dependencies.push_back({producer, op});
      }
      inputs_.close_list();
    }
    Ordering ordering = dependency_order(static_cast<int>(ops_.size()), dependencies);
    if (!ordering.cycle.empty()) refuse_cycle(ordering.cycle);
    return std::move(ordering.order);
  }

  [[noreturn]] void refuse_cycle(const std::vector<int>& cycle) const {
    constexpr std::size_t shown = 12;
    std::string chain;
    for (std::size_t i = 0; i < std::min(cycle.size(), shown); ++i) {
      chain += first_output(ops_[cycle[i]]) + " needs ";
    }
    if (cycle.size() > shown)
      chain += text(cycle.size() - shown, " more, of which the last needs ");
    ops_[cycle[0]].refuse("the ops form a cycle: ", chain, first_output(ops_[cycle[0]]));
  }

  // It recurses no deeper than the limit on nesting.
  static Iteration read_loop(const Json& op) {
    op.expect_fields(title(op), {"op", "in", "out", "body", "count", "until", "every"});
    const Json body = op.get("body");
    body.expect_fields("a loop's body", {"inputs", "constants", "ops", "outputs"});
    GraphReader reader;
    Iteration iteration{GraphAccess::lists(reader.read_lists(body))};
    if (const auto count = op.find("count")) iteration.count = count->integer("\"count\"");
    if (const auto until = op.find("until"))
      iteration.until = GraphAccess::id(reader.find(*until, &op).value);
    if (const auto every = op.find("every")) {
      if (!iteration.tests()) every->refuse(title(op), ": \"every\" needs an \"until\"");
      iteration.every = every->integer("\"every\"");
    }
    return iteration;
  }

  std::vector<Value> apply(const Json& op, const std::vector<Value>& inputs,
                           const std::vector<std::string>& names) {
    const std::string_view kind = op.get("op").string("\"op\"");
    const BuiltInOp* built_in = built_in_named(kind);
    if (built_in != nullptr && built_in->name == std::string_view("iterate")) {
      Iteration iteration = read_loop(op);
      return op.blame([&] { return add_iteration(std::move(iteration), inputs, names); });
    }
    Attributes attributes;
    for (const auto& [field, value] : op.fields("")) {
      if (field == "op" || field == "in" || field == "out") continue;
      attributes.emplace_back(field, read_attribute(value, field));
    }
    return op.blame([&] { return apply_in(&graph_, kind, inputs, std::move(attributes), names); });
  }

  void add_op(int index) {
    const Json& op = ops_[index];
    std::vector<Value> inputs;
    for (const Named* input : inputs_.of(index)) inputs.push_back(input->value);
    const std::vector<Json> outputs = op.get("out").list("");
    std::vector<std::string> names;
    names.reserve(outputs.size());
    for (const Json& name : outputs) names.emplace_back(name.string(""));
    const std::vector<Value> results = apply(op, inputs, names);
    for (std::size_t i = 0; i < outputs.size(); ++i) outputs_.of(index)[i]->value = results[i];
  }

  ShapesByName shapes_;
  ShapeFinder find_shape_;
  Graph graph_;
  std::vector<Json> ops_;
  std::unordered_map<std::string_view, Named> tensors_;
  NamedLists inputs_;
  NamedLists outputs_;
};

}  // namespace
}  // namespace mullion::detail

namespace mullion {

Graph detail::load_graph(const std::filesystem::path& path, const ShapesByName& shapes,
                         const ShapeFinder& find) {
  return with_path(path, [&] {
    const FileBytes file = read_json_file(path);
    return GraphReader(shapes, find).read(JsonDocument(file.bytes).root());
  });
}

Graph load_graph(const std::filesystem::path& path, const std::map<std::string, Shape>& shapes) {
  return detail::load_graph(path, shapes, {});
}

Graph parse_graph(std::string_view json, const std::map<std::string, Shape>& shapes) {
  return detail::GraphReader(shapes).read(detail::JsonDocument(json).root());
}

Graph load_graph(const std::filesystem::path& path) { return load_graph(path, {}); }

Graph parse_graph(std::string_view json) { return parse_graph(json, {}); }

}  // namespace mullion
