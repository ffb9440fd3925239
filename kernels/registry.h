// Ops by name, as graph files and importers add them. Users can register their own.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mullion/windows/attributes.h"
#include "mullion/windows/graph.h"
#include "mullion/windows/kernel.h"

namespace mullion {

namespace detail {
struct OpArgsAccess;
}  // namespace detail

// What an op is built from. A getter throws, naming the field, if it is missing or of another form.
// A field that the op never asks for is refused as unknown. A null one counts as missing.
class OpArgs {
 public:
  // It lives only while its op is being built.
  OpArgs(const OpArgs&) = delete;
  OpArgs& operator=(const OpArgs&) = delete;

  std::span<const Value> inputs() const { return inputs_; }
  const Value& input(std::size_t index) const;
  // Throws unless there are this many inputs.
  void expect_inputs(std::size_t count) const;
  // How many outputs the caller named; 0 if it named none.
  std::size_t output_count() const { return outputs_; }

  bool has(std::string_view field);
  const Attribute& get(std::string_view field);
  bool flag(std::string_view field);
  std::int64_t integer(std::string_view field);
  Scalar number(std::string_view field);  // "nan", "inf" and "-inf" are numbers.
  std::string word(std::string_view field);
  std::vector<std::int64_t> integers(std::string_view field);
  std::vector<Scalar> numbers(std::string_view field);

 private:
  friend struct detail::OpArgsAccess;

  OpArgs(std::span<const Value> inputs, const Attributes& attributes, std::size_t outputs);
  const Attribute* find(std::string_view field);

  std::span<const Value> inputs_;
  const Attributes& attributes_;
  std::size_t outputs_;
  std::vector<std::string> asked_;
};

// Names are compared without regard to case. One that a user or release 1.0 has taken is refused.
// The name of a newer built-in op is free, and then means the user's op; "mullion.NAME" still means
// the built-in one. An op stays registered until the process ends. Both functions are thread-safe,
// and `build` may be called on any thread.
void register_op(std::string name, std::function<Kernel(OpArgs&)> build);
std::vector<std::string> registered_ops();  // In alphabetical order.

// Adds the op to the graph of its inputs. `names` name all its outputs, or none. If it throws,
// the graph is unchanged.
std::vector<Value> apply_op(std::string_view op, const std::vector<Value>& inputs,
                            Attributes attributes = {}, const std::vector<std::string>& names = {});

}  // namespace mullion
