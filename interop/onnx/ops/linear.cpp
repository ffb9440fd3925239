// Convolutions and products of matrices.
#include <algorithm>

#include "mullion/interop/onnx/layer.h"
#include "mullion/interop/onnx/ops/operands.h"
#include "mullion/interop/onnx/ops/sliding.h"
#include "mullion/kernels/detail/op.h"

namespace mullion::detail::importer {
namespace {

// Input k, with 16-bit floats as f32.
ModelValue widened(NodeArgs& args, std::size_t k) {
  if (size_of(args.input(k).dtype()) != 2) return args.input(k);
  return args.derived({args.input(k)}, [](auto& x) { return computable(x[0]); });
}

OpenLayer layer_of(NodeArgs& args, std::string_view op, const SlidingAxes& axes) {
  number_type(args);
  Attribute::List pads;
  Attribute::List strides;
  Attribute::List dilations;
  for (const SlidingAxis& axis : axes) {
    pads.emplace_back(Attribute::List{axis.pads.before, axis.pads.after});
    strides.emplace_back(axis.stride);
    dilations.emplace_back(axis.dilation);
  }
  return {.op = op,
          .fields = {{"pads", pads},
                     {"strides", strides},
                     {"dilations", dilations},
                     {"groups", args.integer("group", 1)}},
          .input = computable(args.value(0)),
          .weights = widened(args, 1),
          .bias = args.has(2) ? std::optional(widened(args, 2)) : std::nullopt};
}

Results layer_results(NodeArgs& args, OpenLayer layer) {
  const ModelValue open = open_layer(std::move(layer));
  const DType dtype = args.input(0).dtype();
  return {dtype == DType::f32 ? open : ModelValue(cast(args.value_of(open), dtype))};
}

Results lower_conv(NodeArgs& args) {
  const Shape weights = args.input(1).shape();
  OpenLayer layer = layer_of(args, "conv", read_sliding_axes(args, weights));
  layer.weight_blocks = {1, 1, weights[0], volume(weights) / weights[0]};
  return layer_results(args, std::move(layer));
}

// The extents that "output_shape" or "auto_pad" ask for, if either does.
std::optional<Integers> asked_extents(NodeArgs& args, const SlidingAxes& axes) {
  std::optional<Integers> extents = args.list("output_shape");
  if (extents) {
    if (std::ssize(*extents) == axes.rank() + 2)
      extents->erase(extents->begin(), extents->begin() + 2);
    expect_count("\"output_shape\"", shape_from(*extents).rank(), axes.rank());
  } else if (args.word("auto_pad", "NOTSET").starts_with("SAME")) {
    extents.emplace();
    for (int k = 0; k < axes.rank(); ++k) {
      extents->push_back(checked_mul(args.input(0).shape()[k + 2], axes[k].stride));
    }
  }
  return extents;
}

// Its pads crop the result. What an asked extent has beyond the last window goes behind.
Results lower_conv_transpose(NodeArgs& args) {
  const Shape weights = args.input(1).shape();
  SlidingAxes axes = listed_sliding_axes(args, weights);
  Integers behind = sliding_list(args, "output_padding", axes.rank(), 0);
  const std::optional<Integers> asked = asked_extents(args, axes);
  for (int k = 0; asked && k < axes.rank(); ++k) {
    const std::int64_t last = checked_mul(args.input(0).shape()[k + 2] - 1, axes[k].stride);
    const std::int64_t surplus =
        checked_add(checked_add(last, axes[k].span()), behind[k]) - (*asked)[k];
    axes[k].pads =
        halved(std::max<std::int64_t>(surplus, 0), args.word("auto_pad", "") == "SAME_UPPER");
    behind[k] -= std::min<std::int64_t>(surplus, 0);
  }
  OpenLayer layer = layer_of(args, "conv_transpose", axes);
  layer.fields.emplace_back("output_padding", list_attribute(behind));
  const std::int64_t groups = std::max<std::int64_t>(args.integer("group", 1), 1);
  layer.weight_blocks = {groups, weights[0] / groups, weights[1],
                         volume(weights) / weights[0] / weights[1]};
  return layer_results(args, std::move(layer));
}

// A vector is a row on the left and a column on the right, and that axis is dropped again.
Value matrix_product(const Value& a, const Value& b) {
  const Shape left = a.shape();
  const Shape right = b.shape();
  const Value row = left.rank() == 1 ? reshape(a, {1, left[0]}) : a;
  const Value column = right.rank() == 1 ? reshape(b, {right[0], 1}) : b;
  const Value product = apply_built_in("matmul", {row, column})[0];
  const Shape full = product.shape();
  Shape shape(std::span(full.begin(), full.rank() - 2));
  if (left.rank() > 1) shape.push_back(full[full.rank() - 2]);
  if (right.rank() > 1) shape.push_back(full.back());
  return as_shape(product, shape);
}

Results lower_mat_mul(NodeArgs& args) {
  const DType dtype = number_type(args);
  const Value a = computable(args.value(0));
  return {as_type(matrix_product(a, args.value_of(widened(args, 1))), dtype)};
}

Value gemm_matrix(NodeArgs& args, std::size_t k, std::string_view transposed) {
  const ModelValue matrix = widened(args, k);
  const int rank = matrix.shape().rank();
  if (k == 1 && rank != 2) refuse_node("it needs a matrix, but has the shape ", matrix.shape());
  if (args.integer(transposed, 0) == 0 || rank < 2) return args.value_of(matrix);
  Axes perm = axes_among(std::nullopt, rank, rank);
  std::swap(perm[rank - 2], perm[rank - 1]);
  return args.value_of(args.derived({matrix}, [&](auto& x) { return transpose(x[0], perm); }));
}

Results lower_gemm(NodeArgs& args) {
  const DType dtype = number_type(args);
  const auto times = [&](const Value& x, std::string_view factor) {
    return args.real(factor, 1) == 1 ? x : x * args.real(factor, 1);
  };
  const Value a = gemm_matrix(args, 0, "transA");
  const Value product = times(matrix_product(a, gemm_matrix(args, 1, "transB")), "alpha");
  if (!args.has(2) || args.real("beta", 1) == 0) return {as_type(product, dtype)};
  const Value sum = product + times(computable(args.value(2)), "beta");
  if (sum.shape() != product.shape()) {
    refuse_node("it cannot add shape ", args.input(2).shape(), " to shape ", product.shape());
  }
  return {as_type(sum, dtype)};
}

constexpr OnnxOp linear_op(std::string_view type, Results (*lower)(NodeArgs&), std::size_t inputs,
                           std::string_view attributes = {}) {
  return {type, lower, attributes, inputs, OnnxOp::all, OnnxOp::all, Stage::run};
}

}  // namespace

std::span<const OnnxOp> linear_ops() {
  static constexpr OnnxOp ops[] = {
      linear_op("Conv", lower_conv, 3,
                "kernel_shape strides dilations pads group "
                "auto_pad=NOTSET|SAME_UPPER|SAME_LOWER|VALID"),
      linear_op("ConvTranspose", lower_conv_transpose, 3,
                "kernel_shape strides dilations pads group output_padding output_shape "
                "auto_pad=NOTSET|SAME_UPPER|SAME_LOWER|VALID"),
      linear_op("Gemm", lower_gemm, 3, "alpha beta transA transB broadcast"),
      linear_op("MatMul", lower_mat_mul, 2)};
  return ops;
}

}  // namespace mullion::detail::importer
