// What elementwise ops are written with. Each reads its operands, computes, and says what it made:
//
//   Elementwise op(args);
//   return op.result(apply(Opcode::sqrt, op.operand(0)), args.input(0).type().dtype);
#pragma once

#include "mullion/kernels/detail/op.h"
#include "mullion/windows/expression/builder.h"

namespace mullion::detail {

// An element as it is computed on: a `bool` as a condition, and a 16-bit float as f32. `stored` is
// a tap or a constant, of the type `in_memory(type)`.
Expr unpacked(Expr stored, DType type);
// The way back, which rounds once.
Expr packed(Expr value, DType type);
constexpr DType in_memory(DType type) { return type == DType::boolean ? DType::u8 : type; }

// What the cast op does, from one type in memory to another.
Expr cast_element(Expr stored, const Type& from, DType to, bool saturate);

// An op that gives the one element under the window of its input, bit for bit.
Operation copying_operation(const OpArgs& args, const Read& read, const Shape& shape);

// An op whose inputs are broadcast together, and read at the index itself.
class Elementwise {
 public:
  explicit Elementwise(const OpArgs& args) : args_(args) {}

  Expr stored(int input);
  Expr operand(int input) { return unpacked(stored(input), args_.input(input).type().dtype); }
  Expr constant(DType type, std::uint64_t bits) {
    return unpacked(builder_.constant(in_memory(type), bits), type);
  }

  Operation stored_result(Expr stored, const Type& type);
  Operation result(Expr value, DType type) { return stored_result(packed(value, type), type); }

 private:
  const OpArgs& args_;
  ExpressionBuilder builder_;
};

// Checks that there are `count` inputs, or one less and the field "scalar", and says which.
bool expect_operands(OpArgs& args, std::size_t count);
// Whether the last two operands change places.
inline bool is_reversed(OpArgs& args) { return args.flag("reverse"); }
void expect_one_type(const Value& a, const Value& b);

// The types that an op takes. `bits` are integers and bool, and none takes quantised tensors.
enum class Takes : std::uint8_t { numbers, floats, integers, bits, anything };

// Whole ops. The result has the operands' type, or is bool if the function gives a condition.
Operation unary_operation(OpArgs& args, Expr (*function)(Expr), Takes takes = Takes::numbers);
Operation binary_operation(OpArgs& args, Expr (*function)(Expr, Expr),
                           Takes takes = Takes::numbers);

// Their lines in a family's table.
template <Expr (*function)(Expr), Takes takes>
BuiltInOp unary_op(const char* name, const char* doc) {
  return {name, [](OpArgs& args) { return unary_operation(args, function, takes); }, "x", {}, doc};
}

std::vector<OpField> operand_fields();  // "scalar" and "reverse".
template <Expr (*function)(Expr, Expr), Takes takes>
BuiltInOp binary_op(const char* name, const char* doc) {
  return {name, [](OpArgs& args) { return binary_operation(args, function, takes); }, "a b",
          operand_fields(), doc};
}

}  // namespace mullion::detail
