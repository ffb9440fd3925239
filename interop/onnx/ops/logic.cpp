// Comparisons, conditions and bits.
#include <limits>

#include "mullion/interop/onnx/ops/operands.h"

namespace mullion::detail::importer {
namespace {

Results combine_inputs(std::string_view op, NodeArgs& args) {
  common_type(args);
  return {combine_with(op, args.value(0), args, 1)};
}

Results lower_equal(NodeArgs& args) { return combine_inputs("eq", args); }
Results lower_less(NodeArgs& args) { return combine_inputs("lt", args); }
Results lower_less_or_equal(NodeArgs& args) { return combine_inputs("le", args); }
Results lower_greater(NodeArgs& args) { return combine_inputs("gt", args); }
Results lower_greater_or_equal(NodeArgs& args) { return combine_inputs("ge", args); }
Results lower_and(NodeArgs& args) { return combine_inputs("and", args); }
Results lower_or(NodeArgs& args) { return combine_inputs("or", args); }
Results lower_xor(NodeArgs& args) { return combine_inputs("xor", args); }
Results lower_not(NodeArgs& args) { return {~args.value(0)}; }

// A negative count shifts all bits out, as one that is too large does.
Results lower_bit_shift(NodeArgs& args) {
  const char* op = args.attributes().word("direction") == "LEFT" ? "shl" : "shr";
  if (common_type(args) >= DType::u8) return combine_inputs(op, args);
  const Value count = args.value(1);
  return {apply_binary(op, args.value(0), select(count < 0, 64, count))};
}

Results lower_where(NodeArgs& args) {
  common_type(args, 1);
  return {mullion::select(args.value(0), args.value(1), args.value(2))};
}

Results lower_is_nan(NodeArgs& args) { return {ne(args.value(0), args.value(0))}; }

Results lower_is_inf(NodeArgs& args) {
  const Value x = args.value(0);
  const auto detects = [&](std::string_view attribute, double sign) {
    using Limits = std::numeric_limits<double>;  // Nothing equals NaN.
    return eq(x, args.integer(attribute, 1) == 1 ? sign * Limits::infinity() : Limits::quiet_NaN());
  };
  const Value negative = detects("detect_negative", -1);
  return {negative | detects("detect_positive", 1)};
}

}  // namespace

std::span<const OnnxOp> logic_ops() {
  static constexpr OnnxOp ops[] = {
      {"And", lower_and, legacy_binary, 2},
      {"BitShift", lower_bit_shift, "direction=LEFT|RIGHT", 2},
      {"BitwiseAnd", lower_and, {}, 2},
      {"BitwiseNot", lower_not},
      {"BitwiseOr", lower_or, {}, 2},
      {"BitwiseXor", lower_xor, {}, 2},
      {"Equal", lower_equal, legacy_binary, 2},
      {"Greater", lower_greater, legacy_binary, 2},
      {"GreaterOrEqual", lower_greater_or_equal, {}, 2},
      {"IsInf", lower_is_inf, "detect_negative=0|1 detect_positive=0|1"},
      {"IsNaN", lower_is_nan},
      {"Less", lower_less, legacy_binary, 2},
      {"LessOrEqual", lower_less_or_equal, {}, 2},
      {"Not", lower_not},
      {"Or", lower_or, legacy_binary, 2},
      {"Where", lower_where, {}, 3},
      {"Xor", lower_xor, legacy_binary, 2}};
  return ops;
}

}  // namespace mullion::detail::importer
