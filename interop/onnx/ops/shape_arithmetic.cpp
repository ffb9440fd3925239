// Ops that exporters use on shapes, and that the engine has no kernels for. They are computed at
// import, an element at a time.
#include <cmath>
#include <functional>
#include <initializer_list>

#include "mullion/core/detail/math.h"
#include "mullion/core/detail/walk.h"
#include "mullion/interop/onnx/op_table.h"
#include "mullion/windows/detail/broadcast.h"

namespace mullion::detail::importer {
namespace {

using Scalars = std::span<const Scalar>;

std::int64_t whole_number(const Scalar& number) {
  const std::optional<std::int64_t> whole = number.to_int();
  if (!whole) refuse_node("at import it needs whole numbers of at most 63 bits, but has ", number);
  return *whole;
}

void expect_one_type(NodeArgs& args, std::size_t first, std::size_t last) {
  const DType a = args.input(first).dtype();
  const DType b = args.input(last).dtype();
  if (a != b) refuse_node("its inputs differ in type: ", a, " and ", b);
}

// Where `index` of a broadcast result reads a tensor of this shape.
std::int64_t broadcast_position(const Index& index, const Shape& shape) {
  Index own;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    own.push_back(shape[axis] == 1 ? 0 : index[index.rank() - shape.rank() + axis]);
  }
  return position_of(own, shape);
}

// Applies `function` to the elements of the first `count` inputs, broadcast.
template <class Function>
Results each_element(NodeArgs& args, std::size_t count, DType dtype, const Function& function) {
  constexpr std::int64_t cost_of_an_element = 64;  // As bytes, which take about as long to fold.
  Shape shape;
  for (std::size_t k = 0; k < count; ++k) shape = broadcast_shape(shape, args.input(k).shape());
  args.allowance().spend(volume(shape), cost_of_an_element);
  Tensor result(dtype, shape);
  std::vector<Scalar> operands(count);
  for_each_index(box_of(shape), [&](const Index& index) {
    for (std::size_t k = 0; k < count; ++k) {
      const Tensor& input = *args.input(k).known;
      operands[k] = element_at(input, broadcast_position(index, input.shape()));
    }
    set_element(result, position_of(index, shape), function(operands));
  });
  return {std::move(result)};
}

template <class Compare>
Results lower_comparison(NodeArgs& args) {
  expect_one_type(args, 0, 1);
  return each_element(args, 2, DType::boolean,
                      [](Scalars x) { return Compare()(x[0].number(), x[1].number()) ? 1 : 0; });
}

template <class Combine>
Results lower_logic(NodeArgs& args) {
  return each_element(args, 2, DType::boolean, [](Scalars x) {
    return Combine()(x[0].to_double() != 0, x[1].to_double() != 0) ? 1 : 0;
  });
}

Results lower_not(NodeArgs& args) {
  return each_element(args, 1, DType::boolean,
                      [](Scalars x) { return x[0].to_double() == 0 ? 1 : 0; });
}

Results lower_where(NodeArgs& args) {
  expect_one_type(args, 1, 2);
  return each_element(args, 3, args.input(1).dtype(),
                      [](Scalars x) { return x[0].to_double() != 0 ? x[1] : x[2]; });
}

template <bool up>
Results lower_rounding(NodeArgs& args) {
  const DType dtype = args.input(0).dtype();
  if (!is_float(dtype)) refuse_node("it needs floats, but has ", dtype);
  return each_element(args, 1, dtype, [](Scalars x) {
    return up ? std::ceil(x[0].to_double()) : std::floor(x[0].to_double());
  });
}

// The remainder has the sign of the divisor or, with "fmod", of the dividend.
Results lower_mod(NodeArgs& args) {
  expect_one_type(args, 0, 1);
  const bool like_dividend = args.integer("fmod", 0) == 1;
  return each_element(args, 2, args.input(0).dtype(), [&](Scalars x) {
    const std::int64_t divisor = whole_number(x[1]);
    if (divisor == 0) refuse_node("it divides by 0");
    const std::int64_t rest = divisor == -1 ? 0 : whole_number(x[0]) % divisor;
    return like_dividend || rest == 0 || (rest < 0) == (divisor < 0) ? rest : rest + divisor;
  });
}

Results lower_range(NodeArgs& args) {
  const std::int64_t start = whole_number(args.number(0));
  const std::int64_t step = whole_number(args.number(2));
  if (step == 0) refuse_node("its step is 0");
  const std::int64_t sign = step > 0 ? 1 : -1;
  const std::int64_t distance = checked_add(whole_number(args.number(1)), checked_mul(start, -1));
  const std::int64_t count =
      std::max<std::int64_t>(0, ceil_div(checked_mul(distance, sign), checked_mul(step, sign)));
  args.allowance().spend(count, sizeof(Scalar));
  Tensor result(args.input(0).dtype(), {count});
  for (std::int64_t k = 0; k < count; ++k) set_element(result, k, start + k * step);
  return {std::move(result)};
}

Results lower_reduce_prod(NodeArgs& args) {
  const int rank = args.input(0).shape().rank();
  if (rank > 1) fail(ErrorCode::unsupported, "at import it takes a vector, but has rank ", rank);
  const Axes axes = axes_among(args.list("axes", 1), rank, 0);
  if (axes.empty() && args.integer("noop_with_empty_axes", 0) == 1) return {args.input(0)};
  std::int64_t product = 1;
  for (const std::int64_t factor : args.integers(0)) product = checked_mul(product, factor);
  const Scalar result = product;
  const Shape shape = Shape::filled(args.integer("keepdims", 1) == 1 ? rank : 0, 1);
  return {tensor_of(args.input(0).dtype(), shape, {&result, 1})};
}

constexpr OnnxOp import_only(std::string_view type, Results (*lower)(NodeArgs&), std::size_t inputs,
                             std::string_view attributes = {}) {
  return {type, lower, attributes, inputs, 0, OnnxOp::all, Stage::import};
}

}  // namespace

std::span<const OnnxOp> shape_arithmetic_ops() {
  static constexpr OnnxOp ops[] = {
      import_only("And", lower_logic<std::logical_and<>>, 2),
      import_only("Ceil", lower_rounding<true>, 1),
      import_only("Equal", lower_comparison<std::equal_to<>>, 2),
      import_only("Floor", lower_rounding<false>, 1),
      import_only("Greater", lower_comparison<std::greater<>>, 2),
      import_only("GreaterOrEqual", lower_comparison<std::greater_equal<>>, 2),
      import_only("Less", lower_comparison<std::less<>>, 2),
      import_only("LessOrEqual", lower_comparison<std::less_equal<>>, 2),
      import_only("Mod", lower_mod, 2, "fmod=0|1"),
      import_only("Not", lower_not, 1),
      import_only("Or", lower_logic<std::logical_or<>>, 2),
      import_only("Range", lower_range, 3),
      import_only("ReduceProd", lower_reduce_prod, 2, "axes keepdims=0|1 noop_with_empty_axes=0|1"),
      import_only("Where", lower_where, 3),
      import_only("Xor", lower_logic<std::not_equal_to<>>, 2)};
  return ops;
}

}  // namespace mullion::detail::importer
