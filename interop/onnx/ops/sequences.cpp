// Positions of extremes, and running sums.
#include "mullion/interop/onnx/op_table.h"

namespace mullion::detail::importer {
namespace {

template <bool greatest>
Results lower_position(NodeArgs& args) {
  const Value x = computable(args.value(0));
  const int axis = axis_among(args.integer("axis", 0), x.shape().rank());
  const auto find = [&](const Value& among) {
    return apply_position(greatest ? "argmax" : "argmin", among, axis,
                          args.integer("keepdims", 1) == 1);
  };
  if (args.integer("select_last_index", 0) == 0) return {find(x)};
  return {x.shape()[axis] - 1 - find(slice(x, {{.step = -1}}, {axis}))};
}

Results lower_cum_sum(NodeArgs& args) {
  const Value x = args.value(0);
  const Integers given = args.integers(1);
  expect_count("axis", given.size(), 1);
  const int axis = axis_among(given[0], x.shape().rank());
  const bool reverse = args.integer("reverse", 0) == 1;
  const Value sums = apply_scan(x, axis, {.reverse = reverse});
  if (args.integer("exclusive", 0) == 0 || x.shape()[axis] == 0) return {sums};
  return {apply_shift(sums, {reverse ? -1 : 1}, Border::constant(), {axis})};
}

}  // namespace

std::span<const OnnxOp> sequence_ops() {
  static constexpr std::string_view position = "axis keepdims=0|1 select_last_index=0|1";
  static constexpr OnnxOp ops[] = {{"ArgMax", lower_position<true>, position},
                                   {"ArgMin", lower_position<false>, position},
                                   {"CumSum", lower_cum_sum, "exclusive=0|1 reverse=0|1", 2, 1}};
  return ops;
}

}  // namespace mullion::detail::importer
