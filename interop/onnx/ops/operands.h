// What the lowerings of elementwise nodes share.
#pragma once

#include <optional>
#include <string_view>

#include "mullion/interop/onnx/op_table.h"

namespace mullion::detail::importer {

// The attributes of old opsets.
inline constexpr std::string_view legacy_unary = "consumed_inputs";
inline constexpr std::string_view legacy_binary = "axis broadcast=0|1 consumed_inputs";

// The type of all the inputs from `first` on.
DType common_type(NodeArgs& args, std::size_t first = 0);
// The same, but it refuses bool.
DType number_type(NodeArgs& args);
// The shape in which input k is broadcast with input 0.
Shape operand_shape(NodeArgs& args, std::size_t k);
// The number that an input is, if it is known and cannot change the shape of `other`.
std::optional<Scalar> plain_number(const ModelValue& input, const Shape& other);
// Input k as that number, or as a tensor of the type of `x` that broadcasts with it.
TensorOrNumber operand_beside(const Value& x, NodeArgs& args, std::size_t k);
// A built-in op of two operands, on `x` and input k.
Value combine_with(std::string_view op, const Value& x, NodeArgs& args, std::size_t k);
// For p of 1 or 2. The axes are kept.
Value vector_norm(const Value& x, std::int64_t p, const Axes& axes);
// Rounds towards zero.
Value integer_quotient(const Value& a, const TensorOrNumber& b);

}  // namespace mullion::detail::importer
