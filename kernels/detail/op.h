// What built-in ops are written with. An op is a function from OpArgs to an Operation. It throws
// messages without its own name: the registry puts `split "q": ` in front.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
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

struct BuiltInOp {
  const char* name;  // In lower case.
  Operation (*build)(OpArgs&);
  bool is_source = false;  // It has no inputs.
};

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

// Refuses any other field at once, so that a misspelt one is not reported as a missing one.
void expect_fields(OpArgs& args, std::initializer_list<std::string_view> fields);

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

// Movement.
Operation pad_op(OpArgs& args);
Operation unpad_op(OpArgs& args);
Operation align_op(OpArgs& args);
Operation slice_op(OpArgs& args);
Operation split_op(OpArgs& args);
Operation concat_op(OpArgs& args);
Operation stack_op(OpArgs& args);
Operation roll_op(OpArgs& args);
Operation frame_op(OpArgs& args);
Operation transpose_op(OpArgs& args);
Operation reshape_op(OpArgs& args);
Operation broadcast_op(OpArgs& args);
Operation dynamic_slice_op(OpArgs& args);
Operation dynamic_update_slice_op(OpArgs& args);

// Compute.
Operation cast_op(OpArgs& args);
Operation add_op(OpArgs& args);
Operation sub_op(OpArgs& args);
Operation mul_op(OpArgs& args);
Operation div_op(OpArgs& args);
Operation min_op(OpArgs& args);
Operation max_op(OpArgs& args);
Operation neg_op(OpArgs& args);
Operation abs_op(OpArgs& args);
Operation sqrt_op(OpArgs& args);
Operation stencil_op(OpArgs& args);
Operation pool_op(OpArgs& args);
Operation shift_op(OpArgs& args);
Operation sample_op(OpArgs& args);
Operation resize_op(OpArgs& args);
Operation reduce_op(OpArgs& args);
Operation scan_op(OpArgs& args);
Operation scatter_add_op(OpArgs& args);
Operation histogram_op(OpArgs& args);
// Comparisons, logic, whole numbers, functions and iota.
std::span<const BuiltInOp> scalar_family();

}  // namespace mullion::detail
