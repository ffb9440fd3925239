// Ops that exporters use on shapes, and that the engine has no kernels for. They are computed at
// import, an element at a time.
#include <algorithm>
#include <cmath>

#include "mullion/core/detail/math.h"
#include "mullion/interop/onnx/op_table.h"

namespace mullion::detail::importer {
namespace {

std::int64_t whole_number(const Scalar& number) {
  const std::optional<std::int64_t> whole = number.to_int();
  if (!whole) refuse_node("at import it needs whole numbers of at most 63 bits, but has ", number);
  return *whole;
}

Tensor float_range(NodeArgs& args) {
  const double start = args.number(0).to_double();
  const double step = args.number(2).to_double();
  const double steps = std::ceil((args.number(1).to_double() - start) / step);
  if (!std::isfinite(steps)) refuse_node("its step is 0, or it has a number that is not finite");
  const auto count = static_cast<std::int64_t>(std::clamp(steps, 0.0, 0x1p62));
  args.allowance().spend(count, sizeof(Scalar));
  Tensor result(args.input(0).dtype(), {count});
  for (std::int64_t k = 0; k < count; ++k)
    set_element(result, k, start + static_cast<double>(k) * step);
  return result;
}

Results lower_range(NodeArgs& args) {
  if (is_float(args.input(0).dtype())) return {float_range(args)};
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

// Before opset 11 had Range, exporters counted by the places of a tensor of ones.
Results lower_non_zero(NodeArgs& args) {
  const Shape shape = extended(args.input(0).shape(), 1);
  const std::vector<Scalar> numbers = args.numbers(0);
  const std::int64_t count =
      std::ranges::count_if(numbers, [](Scalar x) { return x.to_double() != 0; });
  args.allowance().spend(count, shape.rank() * std::int64_t{sizeof(std::int64_t)});
  Tensor result(DType::i64, {shape.rank(), count});
  for (std::int64_t k = 0, column = 0; column < count; ++k) {
    if (numbers[k].to_double() == 0) continue;
    std::int64_t rest = k;
    for (int axis = shape.rank() - 1; axis >= 0; rest /= shape[axis--]) {
      set_element(result, axis * count + column, rest % shape[axis]);
    }
    ++column;
  }
  return {std::move(result)};
}

constexpr OnnxOp import_only(std::string_view type, Results (*lower)(NodeArgs&), std::size_t inputs,
                             std::string_view attributes = {}) {
  return {type, lower, attributes, inputs, 0, OnnxOp::all, Stage::import};
}

}  // namespace

std::span<const OnnxOp> shape_arithmetic_ops() {
  static constexpr OnnxOp ops[] = {import_only("NonZero", lower_non_zero, 1),
                                   import_only("Range", lower_range, 3),
                                   import_only("ReduceProd", lower_reduce_prod, 2,
                                               "axes keepdims=0|1 noop_with_empty_axes=0|1")};
  return ops;
}

}  // namespace mullion::detail::importer
