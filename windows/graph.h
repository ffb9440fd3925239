// A Graph is built op by op, and each op is checked as it is added. A Value names one of its
// tensors, and keeps what it refers to alive. Any number of threads may read or plan a graph at
// once, but none while another adds to it or names a tensor.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mullion/core/view.h"

namespace mullion {

namespace detail {
class GraphData;
struct GraphAccess;
}  // namespace detail

class Value {
 public:
  Value() = default;  // Refers to nothing; using it throws.

  std::string name() const;
  Type type() const;
  Shape shape() const;
  // Gives the tensor a name, unique in its graph, for plans, messages and files.
  Value named(std::string name) const;

  friend bool operator==(const Value&, const Value&) = default;

 private:
  friend struct detail::GraphAccess;

  std::shared_ptr<detail::GraphData> graph_;
  int id_ = -1;
};

struct InputOptions {
  std::optional<Box> valid = {};  // The rest holds garbage.
  bool donate = false;            // A run may overwrite it.
};

class Graph {
 public:
  Graph();
  Graph(Graph&&) noexcept = default;
  Graph& operator=(Graph&&) noexcept = default;
  ~Graph() = default;

  Value input(std::string name, const Type& type, const Shape& shape,
              const InputOptions& options = {});
  template <class T>
  Value input(std::string name, const Shape& shape, const InputOptions& options = {}) {
    return input(std::move(name), dtype_of<T>, shape, options);
  }
  // Keeps a copy of the values.
  Value constant(std::string name, const AnyView& values);

  // Makes a tensor the next output, under its own name.
  Value output(const Value& value);
  // Names it first. An input, a constant or an output keeps its name, and a copy gets the new one.
  Value output(std::string name, const Value& value);

  // In the order in which they were added, which is the order of a run's bindings.
  std::vector<Value> inputs() const;
  std::vector<Value> outputs() const;
  std::vector<Value> values() const;
  // Throws if there is none, and suggests the nearest name.
  Value value(std::string_view name) const;

 private:
  friend struct detail::GraphAccess;

  std::shared_ptr<detail::GraphData> data_;
};

}  // namespace mullion
