// What a Graph and its Values share.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mullion/windows/detail/node.h"
#include "mullion/windows/graph.h"

namespace mullion::detail {

// A graph's content, as plain lists. Every node comes after the producers of its inputs.
struct GraphLists {
  std::uint64_t identity = 0;  // Unique in the process, so a plan can tell a foreign Value.
  std::vector<TensorInfo> tensors;
  std::vector<std::shared_ptr<const Node>> nodes;
  std::vector<int> inputs;
  std::vector<int> outputs;  // Each tensor at most once.
};

struct NewTensor {
  std::string name;  // Empty to have one made up.
  Type type;
  Shape shape;
};

struct GraphAccess {
  // These throw on a moved-from Graph and on an empty Value.
  static const GraphLists& lists(const Graph& graph);
  static const GraphLists& lists(const Value& value);
  static int id(const Value& value) { return value.id_; }
  static const TensorInfo& info(const Value& value) { return lists(value).tensors[value.id_]; }

  // Adds a node to the graph of `inputs`, or if there are none to `home`, and fills in its tensor
  // ids. Refuses a name in use and a size in bytes that overflows. On failure the graph is
  // unchanged.
  static std::vector<Value> add(Node node, std::span<const Value> inputs,
                                std::vector<NewTensor> outputs, Graph* home = nullptr);

  // Throws if the graph of `value` has a tensor of this name, or cannot have one.
  static void expect_free_name(const Value& value, const std::string& name);

  // Makes room for this many more tensors.
  static void reserve(Graph& graph, std::size_t tensors);

  static Value value(std::shared_ptr<GraphData> graph, int id);
  static Graph graph_of(const Value& value);  // Another handle to the same graph.
  static GraphData& data(const Graph& graph);
  static GraphData& data(const Value& value);
};

// `split "q"`: the op, by its first output.
std::string describe(const Node& node, const GraphLists& graph);
std::string describe_op(std::string_view op, std::string_view output);
// `"x" (f32[8, 512])`
std::string describe(const TensorInfo& tensor);

}  // namespace mullion::detail
