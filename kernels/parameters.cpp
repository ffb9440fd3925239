#include "mullion/kernels/parameters.h"

#include "mullion/core/detail/text.h"
#include "mullion/kernels/detail/op.h"

namespace mullion::detail {
namespace {

// An op whose last two operands follow `inputs`.
Value apply_to_pair(std::string_view op, std::vector<Value> inputs, const TensorOrNumber& a,
                    const TensorOrNumber& b) {
  const Scalar* first = std::get_if<Scalar>(&a);
  const Scalar* second = std::get_if<Scalar>(&b);
  if (first != nullptr && second != nullptr) {
    fail(ErrorCode::invalid_argument, op, ": both operands are numbers, so they have no type");
  }
  if (first == nullptr) inputs.push_back(std::get<Value>(a));
  if (second == nullptr) inputs.push_back(std::get<Value>(b));
  if (first != nullptr)
    return apply_built_in(op, inputs, {{"scalar", *first}, {"reverse", true}})[0];
  if (second != nullptr) return apply_built_in(op, inputs, {{"scalar", *second}})[0];
  return apply_built_in(op, inputs)[0];
}

}  // namespace

Value apply_binary(std::string_view op, const TensorOrNumber& a, const TensorOrNumber& b) {
  return apply_to_pair(op, {}, a, b);
}

Value apply_unary(std::string_view op, const Value& x) { return apply_built_in(op, {x})[0]; }

Value apply_select(const Value& condition, const TensorOrNumber& a, const TensorOrNumber& b) {
  return apply_to_pair("select", {condition}, a, b);
}

Value apply_iota(Graph& graph, const Shape& shape, int axis, DType type) {
  Attributes fields = {
      {"shape", list_attribute(shape)}, {"axis", axis}, {"dtype", std::string(name_of(type))}};
  return apply_built_in("iota", {}, std::move(fields), {}, &graph)[0];
}

Value apply_stack(const std::vector<Value>& parts, int axis) {
  return apply_built_in("stack", parts, {{"axis", axis}})[0];
}

}  // namespace mullion::detail
