#include "mullion/kernels/loops/ranges.h"

#include <algorithm>
#include <bit>
#include <optional>

namespace mullion::detail {
namespace {

Wide floored(Wide a, Wide b) { return a / b - (a % b < 0 ? 1 : 0); }

template <class Function>
std::optional<Bounded> over_corners(const Bounded& a, const Bounded& b, const Function& function) {
  const auto [lo, hi] = std::minmax(
      {function(a.lo, b.lo), function(a.lo, b.hi), function(a.hi, b.lo), function(a.hi, b.hi)});
  return Bounded{lo, hi};
}

// Bitwise operations stay within the bits that their operands use.
Bounded within_bits(const Bounded& both) {
  const auto largest = static_cast<std::uint64_t>(std::max(both.hi, -both.lo - 1));
  const Wide limit = Wide{1} << std::bit_width(largest);
  return {both.lo < 0 ? -limit : 0, limit - 1};
}

// The bounds of the exact result, where any are known.
std::optional<Bounded> exact_bounds(const Term& term, const Bounded& a, const Bounded& b,
                                    const Bounded& c) {
  const Bounded counts{std::clamp<Wide>(b.lo, 0, 63), std::clamp<Wide>(b.hi, 0, 63)};
  switch (term.opcode) {
    case Opcode::constant: {
      const std::uint64_t bits = extended(term.bits, term.type);
      const Wide value = is_signed(term.type) ? Wide{static_cast<std::int64_t>(bits)} : Wide{bits};
      return Bounded{value, value};
    }
    case Opcode::add:
      return Bounded{a.lo + b.lo, a.hi + b.hi};
    case Opcode::sub:
      return Bounded{a.lo - b.hi, a.hi - b.lo};
    case Opcode::mul:
      if (a.hi > INT64_MAX && b.hi > INT64_MAX) return std::nullopt;
      return over_corners(a, b, [](Wide x, Wide y) { return x * y; });
    case Opcode::div:
      if (b.lo > 0) return over_corners(a, b, floored);
      return Bounded{b.lo < 0 || a.lo < 0 ? std::min(a.lo, -a.hi) : 0, std::max(a.hi, -a.lo)};
    case Opcode::abs:
      return Bounded{0, std::max(a.hi, -a.lo)};
    case Opcode::lesser:
      return Bounded{std::min(a.lo, b.lo), std::min(a.hi, b.hi)};
    case Opcode::greater:
      return Bounded{std::max(a.lo, b.lo), std::max(a.hi, b.hi)};
    case Opcode::bit_and:
      if (a.lo < 0 && b.lo < 0) return within_bits(hull(a, b));
      return Bounded{0, a.lo < 0 ? b.hi : b.lo < 0 ? a.hi : std::min(a.hi, b.hi)};
    case Opcode::bit_or:
    case Opcode::bit_xor:
      return within_bits(hull(a, b));
    case Opcode::shl:
      return over_corners(a, counts, [](Wide x, Wide count) { return x * (Wide{1} << count); });
    case Opcode::shr:
      return over_corners(a, counts,
                          [](Wide x, Wide count) { return floored(x, Wide{1} << count); });
    case Opcode::locate:  // Untrue, but it makes no sum seem to wrap. lanes.h says what holds them.
      return Bounded{-1, 1};
    case Opcode::select:
      return hull(b, c);
    case Opcode::convert:
    case Opcode::reinterpret:
      return Bounded{a.lo, a.hi};
    default:
      return std::nullopt;
  }
}

}  // namespace

int Bounded::bytes() const {
  int bytes = 1;
  while (bytes < 8 && !fits(integer_type(bytes, lo < 0))) bytes *= 2;
  return bytes;
}

Bounded hull(const Bounded& a, const Bounded& b) {
  return {std::min(a.lo, b.lo), std::max(a.hi, b.hi)};
}

std::vector<Bounded> bound_terms(const Expression& expression) {
  std::vector<Bounded> bounds;
  bounds.reserve(expression.terms.size());
  const auto of = [&](int id) { return id < 0 ? Bounded{} : bounds[id]; };
  for (const Term& term : expression.terms) {
    if (term.type == DType::boolean) {
      bounds.push_back({0, 1});
      continue;
    }
    const DType type = integer_type(size_of(term.type), is_signed(term.type));
    const std::optional<Bounded> exact =
        is_float(term.type) || is_float(term.from)
            ? std::nullopt
            : exact_bounds(term, of(term.a), of(term.b), of(term.c));
    const bool fits = exact && exact->fits(type);
    bounds.push_back(fits ? *exact : Bounded{lowest_of(type), highest_of(type), true});
  }
  return bounds;
}

}  // namespace mullion::detail
