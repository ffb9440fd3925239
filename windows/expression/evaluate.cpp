// What each opcode means, one element at a time. Constants are folded with it, and the tests hold
// the interpreter and generated code against it.
#include <algorithm>
#include <bit>
#include <cmath>

#include "mullion/windows/expression/expression.h"

namespace mullion::detail {
namespace {

__extension__ using Exact = __int128;

Exact integer_of(std::uint64_t bits, DType type) {
  return is_signed(type) ? Exact{static_cast<std::int64_t>(extended(bits, type))} : Exact{bits};
}

float single_of(std::uint64_t bits) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
}
std::uint64_t bytes_of(float value) { return std::bit_cast<std::uint32_t>(value); }
std::uint64_t bytes_of(double value) { return std::bit_cast<std::uint64_t>(value); }

template <class T>
std::uint64_t on_floats(Opcode opcode, T a, T b, T c, bool fuses) {
  switch (opcode) {
    case Opcode::add:
      return bytes_of(a + b);
    case Opcode::sub:
      return bytes_of(a - b);
    case Opcode::mul:
      return bytes_of(a * b);
    case Opcode::div:
      return bytes_of(a / b);
    case Opcode::fma:
      return bytes_of(fuses ? std::fma(a, b, c) : a * b + c);
    case Opcode::sqrt:
      return bytes_of(std::sqrt(a));
    case Opcode::floor:
      return bytes_of(std::floor(a));
    case Opcode::ceil:
      return bytes_of(std::ceil(a));
    case Opcode::round:
      return bytes_of(std::nearbyint(a));
    case Opcode::trunc:
      return bytes_of(std::trunc(a));
    case Opcode::lesser:
      return bytes_of(a < b ? a : b);
    case Opcode::greater:
      return bytes_of(a > b ? a : b);
    case Opcode::eq:
      return a == b;
    case Opcode::lt:
      return a < b;
    default:
      return a <= b;
  }
}

Exact on_integers(Opcode opcode, Exact a, Exact b) {
  switch (opcode) {
    case Opcode::add:
      return a + b;
    case Opcode::sub:
      return a - b;
    case Opcode::mul:
      return static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b);
    case Opcode::div:
      return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
    case Opcode::abs:
      return a < 0 ? -a : a;
    case Opcode::lesser:
      return std::min(a, b);
    case Opcode::greater:
      return std::max(a, b);
    case Opcode::bit_and:
      return a & b;
    case Opcode::bit_or:
      return a | b;
    case Opcode::bit_xor:
      return a ^ b;
    case Opcode::shl:
      return static_cast<std::uint64_t>(a) << (b & 63);
    case Opcode::shr:
      return a < 0 ? Exact{static_cast<std::int64_t>(a) >> (b & 63)}
                   : Exact{static_cast<std::uint64_t>(a) >> (b & 63)};
    case Opcode::eq:
      return a == b;
    case Opcode::lt:
      return a < b;
    default:
      return a <= b;
  }
}

std::uint64_t converted(std::uint64_t bits, DType from, DType to) {
  if (!is_float(from) && !is_float(to)) return extended(bits, from);
  const double value = from == DType::f64   ? std::bit_cast<double>(bits)
                       : from == DType::f32 ? single_of(bits)
                       : from == DType::f16
                           ? static_cast<float>(f16{static_cast<std::uint16_t>(bits)})
                           : static_cast<double>(integer_of(bits, from));
  if (to == DType::f64) return bytes_of(value);
  if (to == DType::f32) return bytes_of(static_cast<float>(value));
  if (to == DType::f16) return f16::from(value).bits;
  return std::abs(value) < 0x1p62 ? static_cast<std::int64_t>(value) : 0;
}

}  // namespace

std::uint64_t evaluate(const Term& term, std::uint64_t a, std::uint64_t b, std::uint64_t c,
                       bool fuses) {
  const std::uint64_t mask = all_ones(size_of(term.type));
  if (term.opcode == Opcode::select) return a != 0 ? b : c;
  if (term.opcode == Opcode::reinterpret) return a;
  if (term.opcode == Opcode::convert) return converted(a, term.from, term.type) & mask;
  if (term.from == DType::f32) {
    return on_floats(term.opcode, single_of(a), single_of(b), single_of(c), fuses);
  }
  if (term.from == DType::f64) {
    return on_floats(term.opcode, std::bit_cast<double>(a), std::bit_cast<double>(b),
                     std::bit_cast<double>(c), fuses);
  }
  return on_integers(term.opcode, integer_of(a, term.from), integer_of(b, term.from)) & mask;
}

std::vector<std::uint64_t> evaluate(const Expression& expression,
                                    std::span<const std::uint64_t> taps, const Index& index,
                                    bool fuses) {
  std::vector<std::uint64_t> values;
  values.reserve(expression.terms.size());
  const auto value = [&](int term) { return term < 0 ? 0 : values[term]; };
  for (const Term& term : expression.terms) {
    values.push_back(term.opcode == Opcode::tap        ? taps[term.bits]
                     : term.opcode == Opcode::constant ? term.bits
                     : term.opcode == Opcode::index
                         ? index[static_cast<int>(term.bits)] & all_ones(size_of(term.type))
                         : evaluate(term, value(term.a), value(term.b), value(term.c), fuses));
  }
  std::vector<std::uint64_t> results;
  results.reserve(expression.results.size());
  for (const int result : expression.results) results.push_back(values[result]);
  return results;
}

}  // namespace mullion::detail
