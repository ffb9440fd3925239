#include "mullion/windows/expression/builder.h"

#include <bit>
#include <utility>

namespace mullion::detail {
namespace {

bool commutes(const Term& term) {
  using enum Opcode;
  const Opcode opcode = term.opcode;
  if (opcode == lesser || opcode == greater) return !is_float(term.type);
  return opcode == add || opcode == mul || opcode == fma || opcode == eq ||
         (opcode >= bit_and && opcode <= bit_xor);
}

// Whether an integer stays as it is with this constant as the second operand.
bool is_neutral(const Term& term, std::uint64_t bits) {
  using enum Opcode;
  const Opcode opcode = term.opcode;
  if (opcode == mul || opcode == div) return bits == 1;
  return bits == 0 && (opcode == add || opcode == sub || (opcode >= bit_or && opcode <= shr));
}

Expr sign_bit_like(Expr word) {
  return word.bits(std::uint64_t{1} << (8 * size_of(word.type()) - 1));
}
Expr word_of(Expr x) { return reinterpret(x, integer_type(size_of(x.type()), false)); }

// `lesser` and `greater` pass on a NaN in their second operand alone.
Expr extreme(Opcode opcode, Expr a, Expr b) {
  if (!is_float(a.type())) return apply(opcode, a, b);
  if (b.builder->term(b.id).opcode == Opcode::constant) std::swap(a, b);
  return select(equals(a, a), apply(opcode, a, b), a);
}

}  // namespace

DType Expr::type() const { return builder->term(id).type; }

Expr Expr::bits(std::uint64_t bits) const { return builder->constant(type(), bits); }

Expr Expr::number(double value) const {
  if (type() == DType::f32) return bits(std::bit_cast<std::uint32_t>(static_cast<float>(value)));
  if (type() == DType::f64) return bits(std::bit_cast<std::uint64_t>(value));
  return bits(static_cast<std::int64_t>(value));
}

Expr ExpressionBuilder::tap(DType type, const Tap& tap) {
  const auto position = static_cast<std::uint64_t>(taps_.number(tap));
  return {this, terms_.number({.opcode = Opcode::tap, .type = type, .bits = position})};
}

Expr ExpressionBuilder::constant(DType type, std::uint64_t bits) {
  bits &= type == DType::boolean ? 1 : all_ones(size_of(type));
  return {this, terms_.number({.opcode = Opcode::constant, .type = type, .bits = bits})};
}

Expr ExpressionBuilder::index(DType type, int axis) {
  return add({.opcode = Opcode::index, .type = type, .bits = static_cast<std::uint64_t>(axis)});
}

Expr ExpressionBuilder::add(Term term) {
  if (term.a < 0) return {this, terms_.number(term)};
  const auto order = [&](int id) { return std::pair(terms_[id].opcode == Opcode::constant, id); };
  if (commutes(term) && order(term.a) > order(term.b)) std::swap(term.a, term.b);
  const int simple = simplified(term);
  return {this, simple >= 0 ? simple : terms_.number(term)};
}

// A term that gives the same bits more simply, or -1.
int ExpressionBuilder::simplified(const Term& term) {
  const auto is_known = [&](int id) { return id < 0 || terms_[id].opcode == Opcode::constant; };
  const auto bits = [&](int id) { return id < 0 ? 0 : terms_[id].bits; };
  const Term a = terms_[term.a];
  if (term.opcode == Opcode::select) {
    if (is_known(term.a) || term.b == term.c) return bits(term.a) != 0 ? term.b : term.c;
    if (a.opcode != Opcode::bit_xor || !is_known(a.b)) return -1;  // Not a negation.
    return select({this, a.a}, {this, term.c}, {this, term.b}).id;
  }
  // What `fma` gives depends on the instruction set.
  if (is_known(term.a) && is_known(term.b) && term.opcode != Opcode::fma) {
    return constant(term.type, evaluate(term, a.bits, bits(term.b), 0, true)).id;
  }
  if (term.opcode == Opcode::convert || term.opcode == Opcode::reinterpret) {
    if (term.type == term.from) return term.a;
    const bool twice = term.opcode == Opcode::reinterpret && a.opcode == Opcode::reinterpret;
    return twice ? reinterpret({this, a.a}, term.type).id : -1;
  }
  if (is_float(term.from)) return -1;
  if (term.opcode == Opcode::le) return (~(Expr{this, term.b} < Expr{this, term.a})).id;
  if (term.b < 0 || !is_known(term.b)) return -1;
  // A condition that went through a `bool` tensor.
  if (term.opcode == Opcode::eq && a.opcode == Opcode::convert && a.from == DType::boolean &&
      bits(term.b) == 0) {
    return (~Expr{this, a.a}).id;
  }
  if (term.opcode == Opcode::bit_xor && a.opcode == Opcode::bit_xor && a.b == term.b) return a.a;
  return is_neutral(term, bits(term.b)) ? term.a : -1;
}

Expression ExpressionBuilder::finish(std::span<const int> results) const {
  Expression expression{.terms = terms_.items(), .results = {results.begin(), results.end()}};
  keep_needed(expression.terms, expression.results);
  expression.taps.reserve(taps_.size());
  for (Term& term : expression.terms) {
    if (term.opcode != Opcode::tap) continue;
    expression.taps.push_back(taps_[static_cast<int>(term.bits)]);
    term.bits = expression.taps.size() - 1;
  }
  return expression;
}

std::vector<int> views_of(const Expression& expression) {
  std::vector<int> inputs;
  for (const Term& term : expression.terms) {
    if (term.opcode == Opcode::tap && term.type == view_type)
      inputs.push_back(static_cast<int>(expression.taps[term.bits].input));
  }
  return inputs;
}

void keep_needed(std::vector<Term>& terms, std::span<int> results) {
  std::vector<int> ids(terms.size(), -1);
  for (const int result : results) ids[result] = 0;
  for (int id = static_cast<int>(terms.size()) - 1; id >= 0; --id) {
    for (const int operand : terms[id].operands()) {
      if (operand >= 0 && ids[id] == 0) ids[operand] = 0;
    }
  }
  int kept = 0;
  for (std::size_t id = 0; id < terms.size(); ++id) {
    if (ids[id] < 0) continue;
    Term& term = terms[ids[id] = kept++] = terms[id];
    for (int* operand : {&term.a, &term.b, &term.c}) *operand = *operand < 0 ? -1 : ids[*operand];
  }
  terms.resize(kept);
  for (int& result : results) result = ids[result];
}

Expr apply(Opcode opcode, Expr a, Expr b, Expr c) {
  return a.builder->add({.opcode = opcode, .type = a.type(), .a = a.id, .b = b.id, .c = c.id});
}

Expr compare(Opcode opcode, Expr a, Expr b) {
  return a.builder->add({opcode, DType::boolean, a.type(), a.id, b.id});
}

Expr select(Expr condition, Expr a, Expr b) {
  return a.builder->add({Opcode::select, a.type(), a.type(), condition.id, a.id, b.id});
}

Expr convert(Expr x, DType to) { return x.builder->add({Opcode::convert, to, x.type(), x.id}); }

Expr reinterpret(Expr x, DType to) {
  return x.builder->add({Opcode::reinterpret, to, x.type(), x.id});
}

Expr locate(Expr view, int axis, Expr coordinate) {
  return view.builder->add({Opcode::locate, DType::i64, coordinate.type(), coordinate.id, view.id,
                            -1, std::uint64_t(axis)});
}

Expr load(Expr view, Expr offset, int size, int count) {
  return view.builder->add({Opcode::load, size == 8 ? DType::u64 : DType::u32,
                            integer_type(size, false), offset.id, view.id, -1,
                            std::uint64_t(size * count)});
}

Expr minimum(Expr a, Expr b) { return extreme(Opcode::lesser, a, b); }
Expr maximum(Expr a, Expr b) { return extreme(Opcode::greater, a, b); }

Expr magnitude(Expr x) {
  if (!is_float(x.type())) return is_signed(x.type()) ? apply(Opcode::abs, x) : x;
  const Expr word = word_of(x);
  return reinterpret(word & ~sign_bit_like(word), x.type());
}

Expr operator-(Expr x) {
  if (!is_float(x.type())) return x.bits(0) - x;
  const Expr word = word_of(x);
  return reinterpret(word ^ sign_bit_like(word), x.type());
}

Expr operator~(Expr x) { return x ^ x.bits(~std::uint64_t{0}); }

}  // namespace mullion::detail
