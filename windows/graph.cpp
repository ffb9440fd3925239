#include "mullion/windows/graph.h"

#include <atomic>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "mullion/core/detail/text.h"
#include "mullion/windows/detail/graph_data.h"
#include "mullion/windows/iteration/iteration.h"

namespace mullion {
namespace detail {

// The lists, and their names. Every tensor has one name of its own; a made-up one gives way to a
// user who asks for it.
class GraphData : public std::enable_shared_from_this<GraphData> {
 public:
  GraphData() {
    static std::atomic<std::uint64_t> graphs = 0;
    lists.identity = ++graphs;
  }

  std::optional<int> find(const std::string& name) const {
    const auto entry = ids_.find(name);
    return entry == ids_.end() ? std::nullopt : std::optional(entry->second);
  }

  // Throws unless a user may give this name to tensor `id`.
  void require_free(const std::string& name, int id = -1) const {
    if (name.empty()) fail(ErrorCode::invalid_argument, "a tensor's name cannot be empty");
    const std::optional<int> holder = find(name);
    if (holder && *holder != id && !marks_[*holder].made_up) refuse_second(name);
  }

  [[noreturn]] static void refuse_second(const std::string& name) {
    fail(ErrorCode::invalid_argument, "the name ", quote(name), " is defined twice");
  }

  // Its name must be free, or empty to have one made up from `stem`.
  int add_tensor(TensorInfo tensor, const std::string& stem = {}) {
    const auto id = static_cast<int>(lists.tensors.size());
    std::string name = std::exchange(tensor.name, {});
    lists.tensors.push_back(std::move(tensor));
    marks_.emplace_back();
    if (name.empty()) {
      make_up_name(id, stem);
    } else {
      rename(id, std::move(name));
    }
    return id;
  }

  void rename(int id, std::string name) {
    ids_.erase(lists.tensors[id].name);
    const auto [entry, was_free] = ids_.try_emplace(name, id);
    if (!was_free) make_up_name(std::exchange(entry->second, id), name);
    lists.tensors[id].name = std::move(name);
    marks_[id].made_up = false;
  }

  void reserve(std::size_t more) {
    lists.tensors.reserve(lists.tensors.size() + more);
    ids_.reserve(ids_.size() + more);
  }

  bool is_output(int id) const { return marks_[id].output; }

  void add_output(int id) {
    if (is_output(id)) {
      fail(ErrorCode::invalid_argument, quote(lists.tensors[id].name), " is an output twice");
    }
    lists.outputs.push_back(id);
    marks_[id].output = true;
  }

  // See Capturing.
  struct Captures {
    std::vector<Value> inputs;
    std::map<std::pair<std::uint64_t, int>, int> ids;  // By the foreign graph and tensor.
  };

  int capture(const Value& value) {
    const std::pair key(GraphAccess::lists(value).identity, GraphAccess::id(value));
    if (const auto known = captures->ids.find(key); known != captures->ids.end())
      return known->second;
    const TensorInfo& from = GraphAccess::info(value);
    const int id =
        add_tensor({.type = from.type, .shape = from.shape, .constant = from.constant}, from.name);
    if (!from.constant) {
      lists.inputs.push_back(id);
      captures->inputs.push_back(value);
    }
    return captures->ids[key] = id;
  }

  GraphLists lists;
  std::optional<Captures> captures;

 private:
  struct Marks {
    bool made_up = false;
    bool output = false;
  };

  void make_up_name(int id, std::string name) {
    do {
      name += "_" + std::to_string(id);
    } while (!ids_.try_emplace(name, id).second);
    lists.tensors[id].name = std::move(name);
    marks_[id].made_up = true;
  }

  std::unordered_map<std::string, int> ids_;
  std::vector<Marks> marks_;
};

namespace {

void require_storable(const std::string& name, const Type& type, const Shape& shape) {
  try {
    checked_mul(volume(shape), size_of(type.dtype));
    if (type.quant) static_cast<void>(Type(type.dtype, *type.quant));
  } catch (const Error& error) {
    fail(error.code(), name.empty() ? "the result" : quote(name), " (", describe(type, shape),
         "): ", error.what());
  }
}

void require_addable(const GraphData& graph, const std::vector<NewTensor>& outputs) {
  std::unordered_set<std::string_view> names;
  for (const NewTensor& output : outputs) {
    require_storable(output.name, output.type, output.shape);
    if (output.name.empty()) continue;
    graph.require_free(output.name);
    if (outputs.size() > 1 && !names.insert(output.name).second) {
      GraphData::refuse_second(output.name);
    }
  }
}

void require_valid_box(const TensorInfo& tensor, const Box& box) {
  bool inside = box.rank() == tensor.shape.rank();
  for (int axis = 0; inside && axis < box.rank(); ++axis) {
    inside =
        0 <= box[axis].lo && box[axis].lo <= box[axis].hi && box[axis].hi <= tensor.shape[axis];
  }
  if (inside) return;
  fail(ErrorCode::invalid_argument, "the valid box ", box, " is not a part of ", describe(tensor));
}

int id_in_graph(const GraphData& graph, const Value& value) {
  if (&GraphAccess::data(value) != &graph) {
    fail(ErrorCode::invalid_argument, describe(GraphAccess::info(value)),
         " belongs to another graph");
  }
  return GraphAccess::id(value);
}

// The value whose graph takes an op: that of the innermost loop body, or else the first.
const Value& host_among(std::span<const Value> values) {
  const auto depth = [](const Value& value) {
    const GraphData& graph = GraphAccess::data(value);
    return graph.captures ? graph.lists.identity : 0;
  };
  const Value* host = values.data();
  for (const Value& value : values) host = depth(value) > depth(*host) ? &value : host;
  return *host;
}

int id_or_capture(GraphData& graph, const Value& value) {
  return graph.captures && &GraphAccess::data(value) != &graph ? graph.capture(value)
                                                               : id_in_graph(graph, value);
}

std::vector<Value> values_of(const std::shared_ptr<GraphData>& graph, std::span<const int> ids) {
  std::vector<Value> values;
  values.reserve(ids.size());
  for (int id : ids) values.push_back(GraphAccess::value(graph, id));
  return values;
}

}  // namespace

// A reshape to the same shape, as that is a copy that a graph file can hold.
Value copy_of(const Value& value, std::string name) {
  const Shape shape = value.shape();
  Node node{.op = "reshape",
            .attributes = Attributes{{"shape", Attribute::List(shape.begin(), shape.end())}},
            .body = Move{{identity_map(shape)}}};
  return GraphAccess::add(std::move(node), {&value, 1},
                          {{std::move(name), value.type(), shape}})[0];
}

void expect_one_graph(std::span<const Value> values) {
  const GraphData& graph = GraphAccess::data(host_among(values));
  if (graph.captures) return;
  for (const Value& value : values) id_in_graph(graph, value);
}

Capturing::Capturing(Graph& graph) : graph_(GraphAccess::data(graph)) { graph_.captures.emplace(); }
Capturing::~Capturing() { graph_.captures.reset(); }

Value Capturing::inside(const Value& value) {
  return GraphAccess::value(graph_.shared_from_this(), id_or_capture(graph_, value));
}

const std::vector<Value>& Capturing::captured() const { return graph_.captures->inputs; }

GraphData& GraphAccess::data(const Graph& graph) {
  if (!graph.data_) fail(ErrorCode::invalid_argument, "the graph was moved from");
  return *graph.data_;
}

GraphData& GraphAccess::data(const Value& value) {
  if (!value.graph_) fail(ErrorCode::invalid_argument, "the Value is empty: it names no tensor");
  return *value.graph_;
}

const GraphLists& GraphAccess::lists(const Graph& graph) { return data(graph).lists; }
const GraphLists& GraphAccess::lists(const Value& value) { return data(value).lists; }

void GraphAccess::expect_free_name(const Value& value, const std::string& name) {
  data(value).require_free(name);
}

void GraphAccess::reserve(Graph& graph, std::size_t tensors) { data(graph).reserve(tensors); }

Graph GraphAccess::graph_of(const Value& value) {
  lists(value);
  Graph graph;
  graph.data_ = value.graph_;
  return graph;
}

Value GraphAccess::value(std::shared_ptr<GraphData> graph, int id) {
  Value value;
  value.graph_ = std::move(graph);
  value.id_ = id;
  return value;
}

std::vector<Value> GraphAccess::add(Node node, std::span<const Value> inputs,
                                    std::vector<NewTensor> outputs, Graph* home) {
  if (inputs.empty() && home == nullptr)
    fail(ErrorCode::invalid_argument, "an op needs at least one input");
  GraphData& graph = inputs.empty() ? data(*home) : data(host_among(inputs));
  node.inputs.clear();
  for (const Value& input : inputs) node.inputs.push_back(id_or_capture(graph, input));
  require_addable(graph, outputs);
  node.outputs.clear();
  for (NewTensor& output : outputs) {
    TensorInfo tensor{std::move(output.name), output.type, output.shape,
                      static_cast<int>(graph.lists.nodes.size())};
    node.outputs.push_back(graph.add_tensor(std::move(tensor), node.op));
  }
  graph.lists.nodes.push_back(std::make_shared<const Node>(std::move(node)));
  return values_of(graph.shared_from_this(), graph.lists.nodes.back()->outputs);
}

std::string describe_op(std::string_view op, std::string_view output) {
  const std::string quoted = quote(op);
  return quoted.substr(1, quoted.size() - 2) + (output.empty() ? "" : " " + quote(output));
}

std::string describe(const Node& node, const GraphLists& graph) {
  return describe_op(node.op, node.outputs.empty() ? "" : graph.tensors[node.outputs[0]].name);
}

std::string describe(const TensorInfo& tensor) {
  return quote(tensor.name) + " (" + describe(tensor.type, tensor.shape) + ")";
}

}  // namespace detail

using detail::GraphAccess;

std::string Value::name() const { return GraphAccess::info(*this).name; }
Type Value::type() const { return GraphAccess::info(*this).type; }
Shape Value::shape() const { return GraphAccess::info(*this).shape; }

Value Value::named(std::string name) const {
  GraphAccess::data(*this).require_free(name, id_);
  graph_->rename(id_, std::move(name));
  return *this;
}

Graph::Graph() : data_(std::make_shared<detail::GraphData>()) {}

Value Graph::input(std::string name, const Type& type, const Shape& shape,
                   const InputOptions& options) {
  GraphAccess::data(*this).require_free(name);
  detail::require_storable(name, type, shape);
  detail::TensorInfo tensor{
      .name = std::move(name), .type = type, .shape = shape, .donated = options.donate};
  if (options.valid) {
    detail::require_valid_box(tensor, *options.valid);
    tensor.valid = std::make_shared<const Box>(*options.valid);
  }
  data_->lists.inputs.push_back(data_->add_tensor(std::move(tensor)));
  return GraphAccess::value(data_, data_->lists.inputs.back());
}

Value Graph::constant(std::string name, const AnyView& values) {
  GraphAccess::data(*this).require_free(name);
  detail::TensorInfo tensor{.name = std::move(name),
                            .type = values.type(),
                            .shape = values.shape(),
                            .constant = std::make_shared<const Tensor>(Tensor::copy_of(values))};
  return GraphAccess::value(data_, data_->add_tensor(std::move(tensor)));
}

Value Graph::output(const Value& value) {
  detail::GraphData& graph = GraphAccess::data(*this);
  graph.add_output(detail::id_in_graph(graph, value));
  return value;
}

Value Graph::output(std::string name, const Value& value) {
  const int id = detail::id_in_graph(GraphAccess::data(*this), value);
  data_->require_free(name, id);
  const detail::TensorInfo& tensor = data_->lists.tensors[id];
  const bool keeps_name = tensor.name != name && (tensor.producer < 0 || data_->is_output(id));
  return output(keeps_name ? detail::copy_of(value, std::move(name))
                           : value.named(std::move(name)));
}

std::vector<Value> Graph::inputs() const {
  return detail::values_of(data_, GraphAccess::lists(*this).inputs);
}

std::vector<Value> Graph::outputs() const {
  return detail::values_of(data_, GraphAccess::lists(*this).outputs);
}

std::vector<Value> Graph::values() const {
  std::vector<Value> values(GraphAccess::lists(*this).tensors.size());
  for (int id = 0; id < std::ssize(values); ++id) values[id] = GraphAccess::value(data_, id);
  return values;
}

Value Graph::value(std::string_view name) const {
  if (const auto id = GraphAccess::data(*this).find(std::string(name))) {
    return GraphAccess::value(data_, *id);
  }
  std::vector<std::string_view> known;
  for (const detail::TensorInfo& tensor : data_->lists.tensors) known.emplace_back(tensor.name);
  detail::fail(ErrorCode::invalid_argument, "the graph has no tensor ", detail::quote(name),
               detail::suggestion(name, known));
}

}  // namespace mullion
