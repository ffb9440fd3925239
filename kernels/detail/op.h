// What built-in ops are written with. An op is a function from OpArgs to an Operation. It throws
// messages without its own name: the registry puts `split "q": ` in front.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "mullion/kernels/registry.h"
#include "mullion/windows/detail/graph_data.h"

namespace mullion::detail {

struct Operation {
  Body body;
  std::vector<NewTensor> outputs;  // Without names.
  // In place of those: its first input goes between two casts, and an integer result is rounded.
  bool in_f32 = false;
};

// The forms that a field's value takes.
enum class FieldKind : std::uint8_t {
  flag,
  integer,
  number,
  operand,  // A number in place of the last input.
  word,
  dtype,
  integers,
  numbers,
  bounds,   // A list of integers, in which null is an open end.
  margins,  // A list of [before, after] pairs.
  modes,    // One border mode, or a list of them.
  weights,  // Nested lists of numbers.
  graph,
};

// `{"pads", margins}` must be given, `{"axes", integers, nullptr}` may be left out, and the op sees
// `{"mode", modes, "constant"}` with that default if it is.
struct OpField {
  const char* name;
  FieldKind kind;
  std::variant<std::monostate, std::nullptr_t, bool, int, const char*> fallback = {};

  bool is_required() const { return fallback.index() == 0; }
  Attribute default_value() const;  // Null if there is none.
};

// The one description of an op. The registry checks fields against it and fills in their defaults,
// and Python makes its functions, docstrings and type stubs from it.
struct BuiltInOp {
  const char* name;  // In lower case.
  Operation (*build)(OpArgs&);
  // Their names, as in "x weights bias?" or "x coordinates...". One with `?` may be left out, and
  // one with `...` stands for any number. `build` checks the count.
  std::string_view inputs;
  std::vector<OpField> fields;  // In the order of Python's arguments: the required ones first.
  const char* doc;              // A few sentences for users, with the choices of each word.
  bool gives_list = false;      // The number of its outputs varies.
};
// Each family has a function that returns its table, and registry.cpp lists those.
using OpFamily = std::vector<BuiltInOp>;

std::span<const BuiltInOp> built_in_ops();
// Refuses a field that `op` does not have, and adds the defaults of those that are left out.
Attributes completed_fields(const BuiltInOp& op, Attributes given);

// Whether register_op gave this name, in any letter case.
bool is_users_op(std::string_view name);

// Like apply_op, but a user's op of the same name does not count. Typed functions and importers'
// lowerings call this; apply_op is for names that the user supplies.
std::vector<Value> apply_built_in(std::string_view op, const std::vector<Value>& inputs,
                                  Attributes attributes = {},
                                  const std::vector<std::string>& names = {},
                                  Graph* graph = nullptr);
// Like apply_op. An op without inputs goes into `graph`, here as above.
std::vector<Value> apply_in(Graph* graph, std::string_view op, const std::vector<Value>& inputs,
                            Attributes attributes, const std::vector<std::string>& names = {});

// The name under which apply_op finds the node's op: qualified, if a user's op shadows it.
std::string saved_name(const Node& node);

// Refuses a repeated field. The result refers to its arguments.
OpArgs op_args(std::span<const Value> inputs, const Attributes& attributes, std::size_t outputs);

Operation compute(const OpArgs& args, Kernel kernel);
// An op with one output, whose taps lie in the windows of `reads`.
Operation expression_operation(const OpArgs& args, Expression expression, std::vector<Read> reads,
                               const Type& type, const Shape& shape);
inline bool is_half(const Value& x) {
  return is_float(x.type().dtype) && size_of(x.type().dtype) == 2;
}

// `"x" (f32[8, 512])`
std::string describe(const Value& value);

// Refuses the fields that the op has not asked for.
void expect_no_other_fields(const OpArgs& args);

// A field's value, or an entry of it, in the form that the name says. Errors name the field.
Scalar as_number(const Attribute& attribute, std::string_view field);
std::int64_t as_integer(const Attribute& attribute, std::string_view field);
const std::string& as_word(const Attribute& attribute, std::string_view field);
const Attribute::List& as_list(const Attribute& attribute, std::string_view field);

// For the typed functions, which go through the registry so that their graphs can be saved.
template <class Numbers>
Attribute list_attribute(const Numbers& numbers) {
  return Attribute::List(numbers.begin(), numbers.end());
}
// Adds the border's modes as `field`, and its value if it has one.
void add_border(Attributes& attributes, std::string field, const Border& border);

// An axis of `x`, from 0.
int checked_axis(std::int64_t axis, const Value& x);
// Axes of `x`, from 0 and each once.
std::vector<int> distinct_axes(std::span<const std::int64_t> given, const Value& x);
// Refuses a list that does not have one entry for each of `count` axes.
void expect_entries(std::string_view field, std::size_t found, std::size_t count);
// The field "axes", from 0 and each once; if it is absent, the last `count` axes.
std::vector<int> read_axes(OpArgs& args, const Value& x, std::size_t count);
// A list of `count` integers; if it is absent, `count` times `fallback`.
std::vector<std::int64_t> read_per_axis(OpArgs& args, std::string_view field, std::size_t count,
                                        std::int64_t fallback);
// A list of extents that must be `least` or more.
Shape read_shape(OpArgs& args, std::string_view field, std::int64_t least = 0);
// A list of [before, after] pairs.
std::vector<Margin> read_margins(OpArgs& args, std::string_view field);
// One mode or a list of `count`, as a list of `count`.
std::vector<Mode> read_modes(OpArgs& args, std::string_view field, std::size_t count);
// The position of the field's word among `choices`, in any letter case.
int read_choice(OpArgs& args, std::string_view field,
                std::initializer_list<std::string_view> choices);
// The bytes of a number that `type` must hold; if the field is absent, of 0 or the zero point.
std::uint64_t read_element(OpArgs& args, std::string_view field, const Type& type);
// Takes "f32", "float32" and the like, in any letter case.
DType parse_dtype(std::string_view word);
// Refuses bool and quantised tensors, with the advice to cast.
void expect_arithmetic(const Value& x);

}  // namespace mullion::detail
