#include "mullion/kernels/parameters.h"

#include "mullion/core/detail/text.h"
#include "mullion/kernels/detail/op.h"

namespace mullion::detail {

Value apply_binary(std::string_view op, const TensorOrNumber& a, const TensorOrNumber& b) {
  const Value* left = std::get_if<Value>(&a);
  const Value* right = std::get_if<Value>(&b);
  if (left != nullptr && right != nullptr) return apply_built_in(op, {*left, *right})[0];
  if (left != nullptr) return apply_built_in(op, {*left}, {{"scalar", std::get<Scalar>(b)}})[0];
  if (right == nullptr) fail(ErrorCode::invalid_argument, op, ": both operands are numbers");
  return apply_built_in(op, {*right}, {{"scalar", std::get<Scalar>(a)}, {"reverse", true}})[0];
}

Value apply_stack(const std::vector<Value>& parts, int axis) {
  return apply_built_in("stack", parts, {{"axis", axis}})[0];
}

}  // namespace mullion::detail
