#include <bit>
#include <iterator>
#include <ostream>

#include "mullion/windows/detail/node.h"

namespace mullion::detail {
namespace {

constexpr const char* opcode_names[] = {
    "tap",    "constant", "index",       "add",    "sub",   "mul",   "div",    "fma",
    "abs",    "sqrt",     "floor",       "ceil",   "round", "trunc", "lesser", "greater",
    "and",    "or",       "xor",         "shl",    "shr",   "eq",    "lt",     "le",
    "select", "convert",  "reinterpret", "locate", "load"};
static_assert(std::size(opcode_names) == static_cast<int>(Opcode::mul_high));

// `in0[i0 - 1, 2 * i1, 0]`
void print_tap(std::ostream& out, const Tap& tap, const Access& read) {
  out << "in" << tap.input << '[';
  for (int a = 0; a < read.axes.rank(); ++a) {
    const Axis& axis = read.axes[a];
    const std::int64_t offset = axis.offset + tap.at[a] * axis.divisor;
    out << (a > 0 ? ", " : "") << (axis.divisor > 1 ? "(" : "");
    if (axis.domain_axis < 0) {
      out << offset;
      continue;
    }
    if (axis.scale != 1) out << axis.scale << " * ";
    out << 'i' << axis.domain_axis;
    if (offset != 0) out << (offset < 0 ? " - " : " + ") << std::abs(offset);
    if (axis.divisor > 1) out << ") / " << axis.divisor;
  }
  out << ']';
}

void print_constant(std::ostream& out, const Term& term) {
  if (term.type == DType::f32) {
    out << Scalar(std::bit_cast<float>(static_cast<std::uint32_t>(term.bits)));
  } else if (term.type == DType::f64) {
    out << Scalar(std::bit_cast<double>(term.bits));
  } else if (is_signed(term.type)) {
    out << static_cast<std::int64_t>(extended(term.bits, term.type));
  } else {
    out << term.bits;
  }
}

}  // namespace

void print_expression(std::ostream& out, const Compute& compute) {
  const Expression& expression = *compute.expression;
  for (std::size_t id = 0; id < expression.terms.size(); ++id) {
    const Term& term = expression.terms[id];
    out << "  t" << id << ": " << term.type << " = ";
    if (term.opcode == Opcode::tap) {
      const Tap& tap = expression.taps[term.bits];
      if (term.type == view_type) out << "the window of in" << tap.input;
      if (term.type != view_type) print_tap(out, tap, compute.reads[tap.input]);
    } else if (term.opcode == Opcode::constant) {
      print_constant(out, term);
    } else if (term.opcode == Opcode::index) {
      out << 'i' << term.bits;
    } else {
      out << opcode_names[static_cast<int>(term.opcode)];
    }
    for (const int operand : term.operands()) {
      if (operand >= 0) out << " t" << operand;
    }
    if (term.opcode == Opcode::locate) out << " on axis " << term.bits;
    out << '\n';
  }
  for (std::size_t k = 0; k < expression.results.size(); ++k) {
    out << "  out" << k << " = t" << expression.results[k] << '\n';
  }
}

}  // namespace mullion::detail
