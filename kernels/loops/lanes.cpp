#include "mullion/kernels/loops/lanes.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>

#include "mullion/core/detail/numbering.h"
#include "mullion/kernels/loops/ranges.h"

namespace mullion::detail {
namespace {

// x / divisor is x * factor >> shift, for every x up to a limit.
struct Reciprocal {
  Wide factor;
  int shift;
};

// With the least shift from `shift` on. The limit and the divisor have at most 32 bits.
Reciprocal reciprocal_of(Wide divisor, Wide limit, int shift) {
  for (;; ++shift) {
    const Wide one = Wide{1} << shift;
    const Wide factor = (one + divisor - 1) / divisor;
    if ((factor * divisor - one) * limit < one) return {factor, shift};
  }
}

bool is_positive_constant(const Bounded& b) { return b.lo == b.hi && b.lo > 0; }

// The narrowest lanes in which a term can run.
int least_lane_bytes(const Term& term, const std::vector<Bounded>& bounds, int id) {
  const int own = bounds[id].bytes();
  if (term.opcode == Opcode::locate) return 4;
  if (term.b < 0 || term.opcode == Opcode::select || is_float(term.from)) return own;
  const Bounded& b = bounds[term.b];
  const int both = hull(bounds[term.a], b).bytes();
  switch (term.opcode) {
    case Opcode::mul:  // No instruction set multiplies or shifts bytes, and some not shorts by
                       // shorts.
      return std::max(own, 2);
    case Opcode::shl:
    case Opcode::shr:
      return std::max(own, b.lo == b.hi ? 2 : std::max(4, size_of(term.type)));
    case Opcode::div:  // By a variable, it goes through floats of twice the size.
      return std::max(own, is_positive_constant(b) ? 2 : std::clamp(2 * both, 4, 8));
    case Opcode::lesser:
    case Opcode::greater:
    case Opcode::eq:
    case Opcode::lt:
      return both;
    default:
      return own;
  }
}

class LaneLowering {
 public:
  LaneLowering(const LoopBody& body, const LoopShape& shape, Loads loads)
      : body_(body),
        shape_(shape),
        terms_(body.expression.terms),
        cautious_(loads == Loads::cautious),
        with_tables_(loads == Loads::with_tables),
        width_(cautious_ ? 8 : 1) {
    bounds_ = bound_terms(body.expression);
    for (int id = 0; id < std::ssize(terms_); ++id) {
      width_ = std::max(width_, least_lane_bytes(terms_[id], bounds_, id));
    }
    for (const Tap& store : body.stores) {
      width_ = std::max(width_, static_cast<int>(shape.operands[store.input].size));
    }
    word_ = integer_type(width_, false);
    signed_word_ = integer_type(width_, true);
  }

  LaneProgram program(int height) && {
    const std::vector<int>& results = body_.expression.results;
    std::vector<int> stores(results.size());
    std::iota(stores.begin(), stores.end(), 0);
    std::sort(stores.begin(), stores.end(),
              [&](int a, int b) { return std::pair(results[a], a) < std::pair(results[b], b); });
    auto store = stores.begin();
    values_.reserve(terms_.size());
    for (int id = 0; id < std::ssize(terms_); ++id) {
      values_.push_back(lower_term(terms_[id], bounds_[id]));
      values_.back().exact |= size_of(terms_[id].type) >= width_;
      for (; store != stores.end() && results[*store] == id; ++store) add_store(*store);
    }
    program_.lane_bytes = width_;
    program_.height = height;
    program_.terms = std::move(lanes_).items();
    return std::move(program_);
  }

 private:
  // Wrapping arithmetic may leave garbage above a narrow integer. That is cleared only for the
  // terms that it would affect.
  struct Held {
    int id = -1;
    bool exact = true;
  };

  int op(Opcode opcode, DType type, int a, int b = -1, int c = -1) {
    return lanes_.number({opcode, type, type, a, b, c});
  }
  int constant(std::uint64_t bits) {
    return lanes_.number({.type = word_, .bits = bits & all_ones(width_)});
  }
  int shift(Opcode opcode, DType type, int a, std::int64_t count) {
    if (count == 0) return a;
    if (count >= 8 * width_ && !is_signed(type)) return constant(0);
    const auto bits = static_cast<std::uint64_t>(std::min<std::int64_t>(count, 8 * width_ - 1));
    return lanes_.number({.opcode = opcode, .type = type, .a = a, .bits = bits});
  }
  int conversion(DType to, DType from, int a) {
    return lanes_.number({Opcode::convert, to, from, a});
  }

  int site_of(const Tap& tap) {
    const LoopOperand& operand = shape_.operands[tap.input];
    Tap pointer = tap;
    LaneProgram::Site site;
    for (int a = 0; a < max_rank; ++a) {
      if (operand.baked[a] == 0) continue;
      site.at[a] = std::exchange(pointer.at[a], 0);
      site.offset += static_cast<int>(site.at[a] * operand.baked[a] * operand.size);
    }
    const Interval bytes{site.offset, site.offset + operand.size};
    site.row = rows_.number(pointer);
    if (site.row == std::ssize(program_.rows)) {
      program_.rows.push_back({static_cast<int>(tap.input), pointer.at, operand.step, bytes});
    }
    program_.rows[site.row].bytes = hull(program_.rows[site.row].bytes, bytes);
    program_.sites.push_back(site);
    return static_cast<int>(program_.sites.size()) - 1;
  }

  int access(Opcode opcode, DType type, const Tap& tap, int value = -1) {
    return lanes_.number({.opcode = opcode,
                          .type = integer_type(size_of(type), is_signed(type)),
                          .a = value,
                          .bits = static_cast<std::uint64_t>(site_of(tap))});
  }

  void add_store(int store) {
    const int id = body_.expression.results[store];
    const LoopOperand& output = shape_.operands[body_.stores[store].input];
    int value = values_[id].id;
    if (output.step > output.size && output.size < width_ &&
        (!values_[id].exact || bounds_[id].lo < 0)) {
      value = op(Opcode::bit_and, word_, value, constant(all_ones(size_of(terms_[id].type))));
    }
    access(Opcode::store, terms_[id].type, body_.stores[store], value);
  }

  int exact(int id) {
    const int value = values_[id].id;
    if (values_[id].exact) return value;
    const int size = size_of(terms_[id].type);
    if (bounds_[id].lo >= 0) return op(Opcode::bit_and, word_, value, constant(all_ones(size)));
    const int spare = 8 * (width_ - size);
    return shift(Opcode::shr, signed_word_, shift(Opcode::shl, word_, value, spare), spare);
  }

  // The type of lane that puts these values in order.
  DType ordering(const Bounded& values) const {
    return values.fits(signed_word_) ? signed_word_ : word_;
  }

  // In lanes of 8 bytes, an integer of up to 51 bits lies in the low end of this plus itself.
  static constexpr std::uint64_t integer_bias = std::bit_cast<std::uint64_t>(0x1.8p52);

  // To and from the float that fills a lane.
  DType lane_float() const { return width_ == 4 ? DType::f32 : DType::f64; }
  int float_of_integer(int a) {
    if (width_ == 4) return conversion(DType::f32, DType::i32, a);
    const int bias = constant(integer_bias);
    return op(Opcode::sub, DType::f64, op(Opcode::add, word_, a, bias), bias);
  }
  int integer_of_float(int a) {
    const Term from = lanes_[a];
    if (width_ == 4 && from.opcode == Opcode::round) {
      return lanes_.number({Opcode::convert_nearest, DType::i32, DType::f32, from.a});
    }
    if (width_ == 4) return conversion(DType::i32, DType::f32, a);
    const int bias = constant(integer_bias);
    const int whole = op(Opcode::trunc, DType::f64, a);
    return op(Opcode::sub, word_, op(Opcode::add, DType::f64, whole, bias), bias);
  }
  int as_float(DType to, DType from, int a) { return to == from ? a : conversion(to, from, a); }

  Held lower_conversion(const Term& term, const Bounded& bounds) {
    const Held a = values_[term.a];
    if (term.from == DType::boolean) return {op(Opcode::bit_and, word_, a.id, constant(1))};
    if (term.opcode == Opcode::reinterpret || (is_integer(term.from) && is_integer(term.type))) {
      if (size_of(term.type) > size_of(term.from)) return {exact(term.a), !bounds.wraps};
      return {a.id, a.exact && !bounds.wraps};
    }
    if (is_integer(term.from)) {
      return {as_float(term.type, lane_float(), float_of_integer(exact(term.a))), false};
    }
    if (is_integer(term.type)) return {integer_of_float(as_float(lane_float(), term.from, a.id))};
    return {conversion(term.type, term.from, a.id), false};
  }

  Held lower_float(const Term& term) {
    const auto [a, b, c] = term.operands();
    const auto id = [&](int operand) { return operand < 0 ? -1 : values_[operand].id; };
    if (term.type != DType::boolean)
      return {op(term.opcode, term.type, id(a), id(b), id(c)), false};
    const int left = as_float(lane_float(), term.from, id(a));
    return {op(term.opcode, lane_float(), left, as_float(lane_float(), term.from, id(b)))};
  }

  // x is from 0 to `limit`. Returns -1 if the products would not fit.
  int quotient_by_constant(int x, Wide limit, Wide divisor) {
    const auto bits = static_cast<std::uint64_t>(divisor);
    if (divisor > limit) return constant(0);
    if (std::has_single_bit(bits)) return shift(Opcode::shr, word_, x, std::countr_zero(bits));
    if (limit > UINT32_MAX) return -1;
    const int lane_bits = 8 * width_;
    const auto [factor, count] = reciprocal_of(divisor, limit, width_ == 2 ? lane_bits : 0);
    if (factor * limit <= all_ones(width_)) {
      return shift(Opcode::shr, word_, op(Opcode::mul, word_, x, constant(factor)), count);
    }
    if (width_ == 8) return -1;
    const auto [high_factor, high_count] = reciprocal_of(divisor, limit, lane_bits);
    const int high = op(Opcode::mul_high, word_, x, constant(high_factor));
    if (high_factor <= all_ones(width_))
      return shift(Opcode::shr, word_, high, high_count - lane_bits);
    // The factor has one bit too many, which stands for adding x. Halving first keeps the sum in.
    const int half = shift(Opcode::shr, word_, op(Opcode::sub, word_, x, high), 1);
    return shift(Opcode::shr, word_, op(Opcode::add, word_, half, high),
                 high_count - lane_bits - 1);
  }

  int lower_quotient(const Term& term) {
    const Bounded& top = bounds_[term.a];
    const int a = exact(term.a);
    const int b = exact(term.b);
    if (is_positive_constant(bounds_[term.b])) {
      // Rounding down commutes with flipping all bits, which makes a negative number positive.
      const int sign = top.lo < 0 ? shift(Opcode::shr, signed_word_, a, 64) : -1;
      const auto flip = [&](int x) { return sign < 0 ? x : op(Opcode::bit_xor, word_, x, sign); };
      const int quotient =
          quotient_by_constant(flip(a), std::max(top.hi, -top.lo - 1), bounds_[term.b].lo);
      if (quotient >= 0) return flip(quotient);
    }
    if (hull(top, bounds_[term.b]).bytes() == 8) {
      return op(Opcode::div, integer_type(8, is_signed(term.type)), a, b);
    }
    const int dividend = float_of_integer(a);
    const int ratio = op(Opcode::div, lane_float(), dividend, float_of_integer(b));
    const int quotient = integer_of_float(op(Opcode::floor, lane_float(), ratio));
    const int zero = constant(0);
    return op(Opcode::select, word_, op(Opcode::eq, word_, b, zero), zero, quotient);
  }

  Held lower_extreme(const Term& term) {
    const Bounded& a = bounds_[term.a];
    const Bounded& b = bounds_[term.b];
    const bool lesser = term.opcode == Opcode::lesser;
    if (a.hi <= b.lo) return values_[lesser ? term.a : term.b];
    if (b.hi <= a.lo) return values_[lesser ? term.b : term.a];
    const int left = exact(term.a);
    return {op(term.opcode, ordering(hull(a, b)), left, exact(term.b))};
  }

  Held lower_shift(const Term& term, const Bounded& bounds) {
    const bool left = term.opcode == Opcode::shl;
    const DType type = !left && bounds_[term.a].lo < 0 ? signed_word_ : word_;
    const Held a = left ? values_[term.a] : Held{exact(term.a)};
    const Bounded& count = bounds_[term.b];
    return {count.lo == count.hi ? shift(term.opcode, type, a.id, static_cast<int>(count.lo))
                                 : op(term.opcode, type, a.id, exact(term.b)),
            a.exact && !bounds.wraps};
  }

  Held lower_integer(const Term& term, const Bounded& bounds) {
    switch (term.opcode) {
      case Opcode::div:
        return {lower_quotient(term), !bounds.wraps};
      case Opcode::abs:
        if (bounds_[term.a].lo >= 0) return values_[term.a];
        return {op(Opcode::abs, signed_word_, exact(term.a)), !bounds.wraps};
      case Opcode::lesser:
      case Opcode::greater:
        return lower_extreme(term);
      case Opcode::shl:
      case Opcode::shr:
        return lower_shift(term, bounds);
      case Opcode::eq:
      case Opcode::lt: {
        const int left = exact(term.a);
        return {
            op(term.opcode, ordering(hull(bounds_[term.a], bounds_[term.b])), left, exact(term.b))};
      }
      default:
        break;
    }
    const Held a = values_[term.a];
    const Held b = values_[term.b];
    const bool exact = a.exact && b.exact && !bounds.wraps;
    const auto factor = static_cast<std::uint64_t>(bounds_[term.b].lo);
    if (term.opcode == Opcode::mul && is_positive_constant(bounds_[term.b]) &&
        std::has_single_bit(factor)) {
      return {shift(Opcode::shl, word_, a.id, std::countr_zero(factor)), exact};
    }
    return {op(term.opcode, word_, a.id, b.id), exact};
  }

  // A number that describes a view, in every lane.
  int about_view(int view, LaneProgram::Row::Holds what, std::uint64_t axis = 0) {
    const std::int64_t input = body_.expression.taps[terms_[view].bits].input;
    const Tap key{input, {static_cast<std::int64_t>(axis), static_cast<int>(what)}};
    const auto [known, fresh] =
        view_numbers_.try_emplace(std::pair(input, key.at[0] * 8 + key.at[1]));
    if (fresh) {
      known->second = access(Opcode::index, word_, key);
      program_.rows.back().holds = what;
    }
    return known->second;
  }

  // Coordinates below the first index become large, so one minimum keeps all inside the view.
  int lower_locate(const Term& term) {
    using enum LaneProgram::Row::Holds;
    const int coordinate = exact(term.a);
    const int relative = op(Opcode::sub, word_, coordinate, about_view(term.b, first, term.bits));
    const int inside = op(Opcode::lesser, word_, relative, about_view(term.b, last, term.bits));
    return op(Opcode::mul, word_, inside, about_view(term.b, stride, term.bits));
  }

  // A word that would end past the view is loaded from further back, and shifted down.
  int lower_load(const Term& term) {
    const int offset = values_[term.a].id;
    const auto load = [&](int at, int end) {
      return lanes_.number(
          {Opcode::load, term.type, term.type, at, end, -1, std::uint64_t(values_[term.b].id)});
    };
    LaneProgram::Row& row = program_.rows[program_.sites[values_[term.b].id].row];
    if (with_tables_) row.table_bytes = shape_.operands[row.operand].table_bytes;
    if (!cautious_ && size_of(term.from) == size_of(term.type)) return load(offset, -1);
    if (row.table_bytes > 0) {
      const int word = load(offset, -1);
      const int skipped = op(Opcode::bit_and, word_, offset, constant(3));
      return op(Opcode::shr, word_, word, shift(Opcode::shl, word_, skipped, 3));
    }
    const int end = about_view(term.b, LaneProgram::Row::Holds::end);
    if (cautious_) return load(offset, end);
    const int start =
        op(Opcode::lesser, signed_word_, offset, op(Opcode::sub, word_, end, constant(4)));
    const int word = load(start, -1);
    return op(Opcode::shr, word_, word,
              shift(Opcode::shl, word_, op(Opcode::sub, word_, offset, start), 3));
  }

  Held lower_term(const Term& term, const Bounded& bounds) {
    switch (term.opcode) {
      case Opcode::locate:
        return {lower_locate(term)};
      case Opcode::load:
        return {lower_load(term), false};
      case Opcode::tap:
        if (term.type == view_type)
          return {site_of(body_.expression.taps[term.bits])};  // Not a value.
        return {access(Opcode::tap, term.type, body_.expression.taps[term.bits])};
      case Opcode::index:
        return {access(Opcode::index, word_, {static_cast<std::int64_t>(term.bits)}), false};
      case Opcode::constant:
        return {
            constant(term.type == DType::boolean ? -term.bits : extended(term.bits, term.type))};
      case Opcode::select: {
        const Held b = values_[term.b];
        const Held c = values_[term.c];
        return {op(Opcode::select, word_, values_[term.a].id, b.id, c.id), b.exact && c.exact};
      }
      case Opcode::convert:
      case Opcode::reinterpret:
        return lower_conversion(term, bounds);
      default:
        return is_float(term.from) ? lower_float(term) : lower_integer(term, bounds);
    }
  }

  const LoopBody& body_;
  const LoopShape& shape_;
  const std::vector<Term>& terms_;
  bool cautious_;
  bool with_tables_;
  int width_;
  std::vector<Bounded> bounds_;
  DType word_;
  DType signed_word_;
  std::vector<Held> values_;
  Numbering<Term> lanes_;
  Numbering<Tap> rows_;
  std::map<std::pair<std::int64_t, std::int64_t>, int> view_numbers_;
  LaneProgram program_;
};

}  // namespace

LaneProgram lower(const LoopBody& body, const LoopShape& shape, int height, Loads loads) {
  LaneProgram program = LaneLowering(body, shape, loads).program(height);
  std::vector<int> stores;
  for (int id = 0; id < std::ssize(program.terms); ++id) {
    if (program.terms[id].opcode == Opcode::store) stores.push_back(id);
  }
  keep_needed(program.terms, stores);
  return program;
}

}  // namespace mullion::detail
