#include "mullion/windows/expression/reach.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>

namespace mullion::detail {
namespace {

// The numbers from `lo` to `hi`, and perhaps NaN. A condition is from 0 to 1.
struct Reach {
  double lo;
  double hi;
  bool nan;
};

constexpr Reach any_float = {-HUGE_VAL, HUGE_VAL, true};
constexpr double exact_limit = 0x1p53;

Reach any_value(DType type) {
  if (is_float(type)) return any_float;
  if (type == DType::boolean) return {0, 1};
  return {static_cast<double>(lowest_of(type)), static_cast<double>(highest_of(type))};
}

Reach either(const Reach& a, const Reach& b) {
  return {std::min(a.lo, b.lo), std::max(a.hi, b.hi), a.nan || b.nan};
}

bool is_finite(const Reach& a) { return std::isfinite(a.lo) && std::isfinite(a.hi); }

// For a function that is monotonic in each operand. Infinities could give NaN.
template <class Function>
Reach by_corners(const Reach& a, const Reach& b, const Function& function) {
  if (!is_finite(a) || !is_finite(b)) return any_float;
  const auto [lo, hi] = std::minmax(
      {function(a.lo, b.lo), function(a.lo, b.hi), function(a.hi, b.lo), function(a.hi, b.hi)});
  return {lo, hi, a.nan || b.nan};
}

template <class Function>
Reach by_ends(const Reach& a, const Function& function) {
  return {function(a.lo), function(a.hi), a.nan};
}

// Allows for a rounding to the type, or for an integer that wraps.
Reach in_type(const Reach& a, DType type) {
  const Reach all = any_value(type);
  if (!is_float(type)) {
    return a.lo >= std::max(all.lo, -exact_limit) && a.hi <= std::min(all.hi, exact_limit) ? a
                                                                                           : all;
  }
  if (size_of(type) < 4) return all;
  const auto outwards = [&](double x, double way) {
    const double moved = x + way * (std::abs(x) * (type == DType::f32 ? 0x1p-23 : 0x1p-51) + 1e-37);
    return std::abs(x) < 1e38 ? moved : way * x > 0 ? way * HUGE_VAL : -way * 9e37;
  };
  return {outwards(a.lo, -1), outwards(a.hi, 1), a.nan};
}

Reach reach_of_constant(const Term& term) {
  if (size_of(term.type) == 2 && is_float(term.type)) return any_float;
  const double value =
      term.type == DType::f64   ? std::bit_cast<double>(term.bits)
      : term.type == DType::f32 ? std::bit_cast<float>(static_cast<std::uint32_t>(term.bits))
      : is_signed(term.type)
          ? static_cast<double>(static_cast<std::int64_t>(extended(term.bits, term.type)))
          : static_cast<double>(term.bits);
  return std::isnan(value)     ? any_float
         : is_float(term.type) ? Reach{value, value}
                               : in_type({value, value}, term.type);
}

Reach reach_of_comparison(const Term& term, const Reach& a, const Reach& b) {
  if (term.opcode == Opcode::eq) {
    return {term.a == term.b && !a.nan ? 1.0 : 0.0, a.hi < b.lo || b.hi < a.lo ? 0.0 : 1.0};
  }
  return {a.hi < b.lo && !a.nan && !b.nan ? 1.0 : 0.0, a.lo > b.hi ? 0.0 : 1.0};
}

Reach magnitude_of(const Reach& a) {
  return {std::max({a.lo, -a.hi, 0.0}), std::max(a.hi, -a.lo), a.nan};
}

class ReachFinder {
 public:
  ReachFinder(const Expression& expression, const Box& tile)
      : terms_(expression.terms), tile_(tile) {
    for (std::size_t id = 0; id < terms_.size(); ++id) reaches_[id] = find(terms_[id]);
  }

  Reach of(int id) const { return id < 0 ? Reach{} : reaches_[id]; }

 private:
  // Negation and magnitude are spelled as changes to a float's sign bit.
  Reach reinterpreted(const Term& term) const {
    const Term& change = terms_[term.a];
    if (!is_float(term.type) || change.b < 0) return any_value(term.type);
    const Term& word = terms_[change.a];
    const Term& mask = terms_[change.b];
    if (word.opcode != Opcode::reinterpret || word.from != term.type ||
        mask.opcode != Opcode::constant)
      return any_float;
    const Reach x = of(word.a);
    const std::uint64_t others = all_ones(size_of(term.type)) >> 1;
    if (change.opcode == Opcode::bit_xor && mask.bits == others + 1) return {-x.hi, -x.lo, x.nan};
    return change.opcode == Opcode::bit_and && mask.bits == others ? magnitude_of(x) : any_float;
  }

  // A test for NaN tells each side something.
  Reach selected(const Term& term) const {
    const Term& test = terms_[term.a];
    Reach chosen = of(term.b);
    const bool is_number = test.opcode == Opcode::eq && test.a == test.b;
    if (is_number && term.b == test.a) chosen.nan = false;
    if (is_number && term.c == test.a) return {chosen.lo, chosen.hi, chosen.nan || of(term.c).nan};
    return of(term.a).lo == 1   ? chosen
           : of(term.a).hi == 0 ? of(term.c)
                                : either(chosen, of(term.c));
  }

  Reach converted(const Term& term, const Reach& a) const {
    if (is_float(term.type) || !is_float(term.from)) return in_type(a, term.type);
    const Reach all = any_value(term.type);
    return {std::clamp(std::trunc(a.lo), all.lo, all.hi),
            std::clamp(std::trunc(a.hi), all.lo, all.hi)};
  }

  Reach arithmetic(const Term& term, const Reach& a, const Reach& b) const {
    const bool whole = !is_float(term.type);
    switch (term.opcode) {
      case Opcode::add:
        return by_corners(a, b, std::plus());
      case Opcode::sub:
        return by_corners(a, b, std::minus());
      case Opcode::mul:
        return by_corners(a, b, std::multiplies());
      case Opcode::fma:
        return by_corners(in_type(by_corners(a, b, std::multiplies()), term.type), of(term.c),
                          std::plus());
      case Opcode::div:
        if (b.lo <= 0 && b.hi >= 0) return any_float;
        return by_corners(a, b,
                          [&](double x, double y) { return whole ? std::floor(x / y) : x / y; });
      case Opcode::abs:
        return magnitude_of(a);
      case Opcode::sqrt:
        return {std::sqrt(std::max(a.lo, 0.0)), std::sqrt(std::max(a.hi, 0.0)), a.nan || a.lo < 0};
      case Opcode::shl:
      case Opcode::shr:
        if (b.lo < 0 || b.hi > 63) return any_float;
        return by_corners(a, b, [&](double x, double count) {
          return std::floor(
              std::ldexp(x, static_cast<int>(term.opcode == Opcode::shl ? count : -count)));
        });
      case Opcode::bit_and:
        return b.lo >= 0 ? Reach{0, b.hi} : a.lo >= 0 ? Reach{0, a.hi} : any_float;
      default:
        return any_float;
    }
  }

  Reach find(const Term& term) const {
    const Reach a = of(term.a);
    const Reach b = of(term.b);
    switch (term.opcode) {
      case Opcode::constant:
        return reach_of_constant(term);
      case Opcode::index: {
        const Interval indices = tile_[static_cast<int>(term.bits)];
        return in_type({static_cast<double>(indices.lo), static_cast<double>(indices.hi - 1)},
                       term.type);
      }
      case Opcode::floor:
        return by_ends(a, [](double x) { return std::floor(x); });
      case Opcode::ceil:
        return by_ends(a, [](double x) { return std::ceil(x); });
      case Opcode::round:
        return by_ends(a, [](double x) { return std::nearbyint(x); });
      case Opcode::trunc:
        return by_ends(a, [](double x) { return std::trunc(x); });
      case Opcode::lesser:
        return {std::min(a.lo, b.lo), a.nan ? b.hi : std::min(a.hi, b.hi), b.nan};
      case Opcode::greater:
        return {a.nan ? b.lo : std::max(a.lo, b.lo), std::max(a.hi, b.hi), b.nan};
      case Opcode::eq:
      case Opcode::lt:
      case Opcode::le:
        return reach_of_comparison(term, a, b);
      case Opcode::select:
        return selected(term);
      case Opcode::convert:
        return converted(term, a);
      case Opcode::reinterpret:
        return reinterpreted(term);
      default:
        if (term.type != DType::boolean) return in_type(arithmetic(term, a, b), term.type);
        return term.opcode == Opcode::bit_and ? Reach{a.lo * b.lo, a.hi * b.hi} : Reach{0, 1};
    }
  }

  const std::vector<Term>& terms_;
  const Box& tile_;
  std::array<Reach, most_reach_terms> reaches_;
};

}  // namespace

Box reach_of(const Expression& expression, const Box& tile) {
  const ReachFinder finder(expression, tile);
  const auto whole = [](double x) {
    return static_cast<std::int64_t>(std::clamp(x, -0x1p62, 0x1p62));
  };
  Box box;
  for (const int result : expression.results) {
    box.push_back({whole(finder.of(result).lo), whole(finder.of(result).hi) + 1});
  }
  return box;
}

}  // namespace mullion::detail
