// Generated code and the interpreter against the definitions of the opcodes, on random expressions.
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdlib>
#include <deque>
#include <numeric>
#include <sstream>

#include "mullion/kernels/loops/cache.h"
#include "mullion/kernels/loops/interpreter.h"
#include "mullion/windows/detail/access.h"
#include "mullion/windows/expression/builder.h"
#include "mullion/windows/expression/draft.h"
#include "tests/kernels/direct_call.h"
#include "tests/support/memory.h"

namespace mullion::test {
namespace {

using detail::Expr;
using detail::Opcode;

const std::vector<DType> term_types = {DType::i8,  DType::i16, DType::i32, DType::i64,
                                       DType::u8,  DType::u16, DType::u32, DType::u64,
                                       DType::f16, DType::f32, DType::f64};

std::uint64_t notable_bits(DType type, Random& random) {
  const std::uint64_t all = detail::all_ones(size_of(type));
  if (type == DType::f32 || type == DType::f64) {
    const double number =
        random.percent(10)
            ? random.pick<double>({0.0, -0.0, INFINITY, -INFINITY, NAN, 1e-40, 3e9})
            : static_cast<double>(random.between(-4000, 4000)) / random.pick({1, 2, 7, 64});
    return type == DType::f64 ? std::bit_cast<std::uint64_t>(number)
                              : std::bit_cast<std::uint32_t>(static_cast<float>(number));
  }
  return random.pick<std::uint64_t>({random.bits(), random.bits(),
                                     random.bits() >> random.below(64), random.bits() % 9,
                                     -(random.bits() % 9), all >> 1, all / 2 + 1}) &
         all;
}

// A kernel with a random domain, windows and terms.
class RandomExpression {
 public:
  explicit RandomExpression(Random& random) : random_(random) {
    for (int rank = random.below(3); rank > 0; --rank)
      domain_.push_back(random.pick({1, 2, 3, 5, 9}));
    domain_.push_back(random.pick({1, 3, 8, 16, 17, 40, 64, 75, 128, 200, 640}));
    if (volume(domain_) < 700 && random.percent(35)) domain_.push_back(random.between(2, 5));
    if (volume(domain_) > 3000) domain_[0] = 1;
    widest_ = random.pick({1, 2, 2, 4, 4, 4, 8});
    for (int input = random.between(1, 3); input > 0; --input) add_input();
    for (int terms = random.pick({1, 3, 8, 20, 60}); terms > 0; --terms)
      pool_.push_back(new_term());
    std::vector<int> results;
    for (int k = random.pick({1, 1, 2, 3}); k > 0; --k) results.push_back(new_result().id);
    compute = detail::expression_kernel(builder_.finish(results), domain_, std::move(reads_));
    compute.step = detail::choose_steps(compute, box_of(domain_));
    window = detail::round_outwards(box_of(domain_), compute.step);
  }

  detail::Compute compute;
  Box window;
  std::vector<DType> input_types;

 private:
  DType some_type() {
    for (;;) {
      const DType type = random_.pick(term_types);
      const bool half_fits = type != DType::f16 || widest_ >= 4;
      if (size_of(type) <= widest_ && half_fits) return type;
    }
  }

  void add_input() {
    detail::Access read;
    const bool plain = random_.percent(30);
    for (int d = 0; d < domain_.rank(); ++d) {
      detail::Axis axis{d, 1};
      if (!plain && random_.percent(12)) axis = {.size = random_.between(1, 2)};
      if (!plain && axis.domain_axis >= 0) {
        axis.size = random_.pick({1, 1, 1, 2, 3, 5});
        axis.scale = random_.pick({1, 1, 1, 1, 1, 1, 1, 2, 3});
        if (axis.scale == 1 && divisors_ < 2 && random_.percent(8)) axis.divisor = 2, ++divisors_;
        axis.offset = random_.below(2);
      }
      read.axes.push_back(axis);
    }
    if (!plain && random_.percent(20)) read.axes.push_back({.size = random_.between(2, 4)});
    if (!plain && random_.percent(10)) std::swap(read.axes[0], read.axes.back());
    const DType type = input_types.emplace_back(some_type());
    for (int taps = random_.pick({1, 2, 4, 9}); taps > 0; --taps) {
      detail::Tap tap{std::ssize(reads_)};
      for (int a = 0; a < read.axes.rank(); ++a) tap.at[a] = random_.below(read.axes[a].size);
      pool_.push_back(builder_.tap(type, tap));
    }
    reads_.push_back(read);
  }

  Expr some_value() {
    const Expr x = random_.percent(50) ? pool_.back() : random_.pick(pool_);
    return x.type() == DType::f16 ? convert(x, DType::f32) : x;
  }

  Expr clamped(Expr x, double lo, double hi) {
    return apply(Opcode::lesser, apply(Opcode::greater, x, x.number(lo)), x.number(hi));
  }

  // Keeps to the conversions that exist, and to the values that they are defined on.
  Expr as_type(Expr x, DType to) {
    if (to == DType::f16) return convert(as_type(x, DType::f32), to);
    if (is_float(x.type()) == is_float(to)) return convert(x, to);
    if (is_float(to)) {
      const bool held = size_of(x.type()) < 4 || (x.type() == DType::u32 && to == DType::f64);
      return convert(held ? x : convert(x, DType::i32), to);
    }
    const DType whole =
        size_of(to) == 8 || (to == DType::u32 && x.type() == DType::f32) ? DType::i32 : to;
    x = clamped(x, static_cast<double>(detail::lowest_of(whole)),
                std::min<double>(detail::highest_of(whole), 2e9));
    return convert(convert(random_.percent(50) ? apply(Opcode::round, x) : x, whole), to);
  }

  Expr partner(Expr x) {
    return random_.percent(35) ? x.bits(notable_bits(x.type(), random_))
                               : as_type(some_value(), x.type());
  }

  Expr condition() {
    const Expr x = some_value();
    const Expr test = compare(random_.pick({Opcode::eq, Opcode::lt, Opcode::le}), x, partner(x));
    if (random_.percent(75)) return random_.percent(30) ? ~test : test;
    return apply(random_.pick({Opcode::bit_and, Opcode::bit_or, Opcode::bit_xor}), test,
                 condition());
  }

  Expr float_term(Expr x) {
    using enum Opcode;
    if (random_.percent(8)) {  // A computed NaN may have any bits.
      const Expr number = detail::select(equals(x, x), x, x.number(1));
      return detail::reinterpret(number,
                                 detail::integer_type(size_of(x.type()), random_.percent(50)));
    }
    if (random_.percent(20)) return apply(random_.pick({sqrt, floor, ceil, round, trunc}), x);
    const Expr y = partner(x);
    if (random_.percent(25)) return apply(fma, x, y, partner(x));
    return apply(random_.pick({add, sub, mul, div, lesser, greater}), x, y);
  }

  Expr integer_term(Expr x) {
    using enum Opcode;
    const int bits = 8 * size_of(x.type());
    if (random_.percent(6)) return magnitude(x);
    if (random_.percent(8)) return x / x.bits(random_.pick({3, 7, 9, 10, 16, 25, 100, 127}));
    if (random_.percent(20)) {
      const Expr count =
          random_.percent(75) ? x.bits(random_.below(bits)) : partner(x) & x.bits(bits - 1);
      return apply(random_.pick({shl, shr, shr}), x, count);
    }
    return apply(random_.pick({add, add, sub, sub, mul, mul, lesser, greater, bit_and, bit_or,
                               bit_xor, random_.percent(40) ? div : add}),
                 x, partner(x));
  }

  Expr new_term() {
    const Expr x = some_value();
    // A wide type with small values is what gets narrowed.
    if (!is_float(x.type()) && random_.percent(10))
      return convert(x, random_.pick({DType::i32, DType::i64}));
    if (random_.percent(15)) return as_type(x, some_type());
    if (random_.percent(3) && widest_ >= 4)
      return builder_.index(DType::i32, random_.below(domain_.rank()));
    if (random_.percent(3)) return convert(condition(), DType::u8);
    if (random_.percent(10)) {
      const Expr test = condition();
      return detail::select(test, x, partner(x));
    }
    return is_float(x.type()) ? float_term(x) : integer_term(x);
  }

  Expr new_result() {
    const Expr x = random_.percent(60) ? pool_.back() : random_.pick(pool_);
    if (!detail::is_signed(x.type()) || size_of(x.type()) == 1 || random_.percent(50)) {
      return random_.percent(30) ? as_type(some_value(), some_type()) : x;
    }
    const DType to = detail::integer_type(size_of(x.type()) == 2 ? 1 : random_.pick({1, 2}),
                                          random_.percent(40));
    return convert(clamped(x, static_cast<double>(detail::lowest_of(to)),
                           static_cast<double>(detail::highest_of(to))),
                   to);
  }

  Random& random_;
  Shape domain_;
  int widest_ = 0;
  int divisors_ = 0;
  std::vector<detail::Access> reads_;
  detail::ExpressionBuilder builder_;
  std::vector<Expr> pool_;
};

// Dense against a guard page, or with any strides between guard bytes.
class TrialMemory {
 public:
  TrialMemory(DType type, const Shape& shape, bool dense, Random& random) : size_(size_of(type)) {
    if (dense) {
      pages_.emplace(volume(shape) * size_,
                     random.pick({GuardedBytes::Against::start, GuardedBytes::Against::end}));
      view = AnyView(pages_->bytes().data(), type, shape);
    } else {
      view = strided_.emplace(type, shape, &random).view();
    }
  }

  std::uint64_t get(const Index& index) const {
    std::uint64_t bits = 0;
    std::memcpy(&bits, detail::address(view, index), size_);
    return bits;
  }
  void set(const Index& index, std::uint64_t bits) const {
    std::memcpy(detail::address(view, index), &bits, size_);
  }
  bool guards_are_intact() const { return !strided_ || strided_->guards_are_intact(); }

  AnyView view;

 private:
  int size_;
  std::optional<GuardedBytes> pages_;
  std::optional<GuardedOperand> strided_;
};

class ExpressionTrial {
 public:
  explicit ExpressionTrial(int seed) : random_(seed), made_(random_), dense_(random_.percent(65)) {
    for (std::size_t k = 0; k < made_.input_types.size(); ++k) {
      const DType type = made_.input_types[k];
      const TrialMemory& memory = inputs_.emplace_back(
          type, shape_of(touched(made_.compute.reads[k], made_.window)), dense_, random_);
      detail::for_each_index(memory.view.box(),
                             [&](const Index& at) { memory.set(at, notable_bits(type, random_)); });
    }
  }

  // Returns whether it ran generated code.
  bool check(InstructionSet set, bool generate) {
    const detail::Expression& expression = *made_.compute.expression;
    const bool fuses = set != InstructionSet::ssse3;
    if (expected_[fuses].empty()) define(fuses);
    const std::uint64_t streaming =
        random_.percent(40) ? random_.bits() % (1 << expression.results.size()) : 0;
    const detail::LoopOptions options{set, generate, streaming, random_.percent(30)};
    const bool generated = detail::implement(made_.compute, made_.window, options, "test");
    std::deque<TrialMemory> outputs;
    std::vector<AnyView> views;
    for (const TrialMemory& input : inputs_) views.push_back(input.view);
    for (const int result : expression.results) {
      views.push_back(
          outputs
              .emplace_back(expression.terms[result].type, shape_of(made_.window), dense_, random_)
              .view);
    }
    made_.compute.kernel.run({.tile = made_.window,
                              .inputs = std::span(views).first(inputs_.size()),
                              .outputs = std::span(views).last(outputs.size()),
                              .streaming = streaming});
    const std::uint64_t* wanted = expected_[fuses].data();
    detail::for_each_index(made_.window, [&](const Index& index) {
      for (const TrialMemory& output : outputs) {
        const std::uint64_t bits = output.get(index);
        const DType type = output.view.dtype();
        const bool same = bits == *wanted || (std::isnan(number_in(type, bits)) &&
                                              std::isnan(number_in(type, *wanted)));
        if (!same && !testing::Test::HasFailure()) {
          std::ostringstream loops;
          detail::print_loops(loops, made_.compute, made_.window, options);
          ADD_FAILURE() << "at " << index << " of " << made_.window << " is " << std::hex << bits
                        << ", not " << *wanted << ", on " << set << '\n'
                        << loops.str();
        }
        ++wanted;
      }
    });
    for (const TrialMemory& output : outputs) EXPECT_TRUE(output.guards_are_intact());
    return generated;
  }

 private:
  void define(bool fuses) {
    const detail::Expression& expression = *made_.compute.expression;
    std::vector<std::uint64_t> taps(expression.taps.size());
    detail::for_each_index(made_.window, [&](const Index& index) {
      for (std::size_t k = 0; k < taps.size(); ++k) {
        const detail::Tap& tap = expression.taps[k];
        Index at;
        for (const detail::Axis& axis : made_.compute.reads[tap.input].axes) {
          const std::int64_t moved =
              axis.domain_axis < 0 ? 0 : axis.first(index[axis.domain_axis]) - axis.first(0);
          at.push_back(moved + tap.at[at.rank()]);
        }
        taps[k] = inputs_[tap.input].get(at);
      }
      for (const std::uint64_t bits : evaluate(expression, taps, index, fuses))
        expected_[fuses].push_back(bits);
    });
  }

  Random random_;
  RandomExpression made_;
  bool dense_;
  std::deque<TrialMemory> inputs_;
  std::array<ElementBits, 2> expected_;  // Without fused multiply-adds, and with them.
};

TEST(RandomExpressions, GiveTheirDefinitionsBitsInCodeAndInTheInterpreter) {
  const char* wanted = std::getenv("MULLION_SEEDS");
  const int seeds = wanted != nullptr ? 3 * std::atoi(wanted) : 1200;
  int tried = 0;
  int generated = 0;
  for (int seed = 0; seed < seeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    ExpressionTrial trial(seed);
    for (const InstructionSet set :
         {InstructionSet::ssse3, InstructionSet::avx2, InstructionSet::avx512,
          InstructionSet::avx512_vbmi, InstructionSet::neon}) {
      if (!detail::host_runs(set)) continue;
      EXPECT_FALSE(trial.check(set, false));
      if (set == InstructionSet::ssse3) continue;
      ++tried;
      generated += trial.check(set, true) ? 1 : 0;
    }
  }
  EXPECT_GE(generated, 0.95 * tried) << "only a division of 64-bit integers has no code";
}

TEST(RandomExpressions, HaveCodeForEveryBackEndOnAnyMachine) {
  for (int seed = 0; seed < 300; ++seed) {
    Random random(seed);
    const RandomExpression made(random);
    const auto has_code = [&](InstructionSet set) {
      std::ostringstream loops;
      detail::print_loops(loops, made.compute, made.window, {set});
      return loops.str().find("in the interpreter") == std::string::npos;
    };
    const std::vector<detail::Term>& terms = made.compute.expression->terms;
    if (std::any_of(terms.begin(), terms.end(), [](const detail::Term& term) {
          return term.opcode == Opcode::div && size_of(term.type) == 8 && !is_float(term.type);
        })) {
      continue;
    }
    for (const InstructionSet set : {InstructionSet::avx2, InstructionSet::avx512,
                                     InstructionSet::avx512_vbmi, InstructionSet::neon}) {
      ASSERT_TRUE(has_code(set)) << set << ", seed " << seed;
    }
  }
}

TEST(Division, ByAnyConstantIsExactForEveryShort) {
  ElementBits all(1 << 16);
  std::iota(all.begin(), all.end(), 0);
  for (const DType type : {DType::u16, DType::i16}) {
    GuardedOperand in(type, {1 << 16});
    in.write(all);
    for (int divisor = 1; divisor < 1 << 15; divisor += 1 + divisor / 3) {
      detail::ExpressionBuilder builder;
      const Expr quotient = builder.tap(type, {}) / builder.constant(type, divisor);
      detail::Compute compute =
          detail::expression_kernel(builder.finish({&quotient.id, 1}), {1 << 16}, {{{{0, 1}}}});
      detail::implement(compute, in.view().box(), {detail::host_instruction_set()}, "test");
      std::vector<std::int16_t> found(all.size());
      const AnyView out(found.data(), type, {1 << 16});
      compute.kernel.run({.tile = out.box(), .inputs = {&in.view(), 1}, .outputs = {&out, 1}});
      for (int x = 0; x < 1 << 16; ++x) {
        const std::int64_t wanted =
            detail::floor_div(type == DType::i16 ? std::int16_t(x) : x, divisor);
        if (found[x] != std::int16_t(wanted)) FAIL() << type << ' ' << x << " / " << divisor;
      }
    }
  }
}

struct CachedNumber {
  int value;
  static std::size_t bytes() { return 99; }
};

TEST(BoundedCache, ForgetsWhatWasUsedLongestAgo) {
  detail::BoundedCache<CachedNumber> cache(300);
  int made = 0;
  const auto find = [&](const char* key) {
    return cache.find(key,
                      [&] { return std::make_shared<const CachedNumber>(CachedNumber{++made}); });
  };
  const auto first = find("a");
  const auto second = find("b");
  find("c");
  EXPECT_EQ(find("a"), first);
  find("d");
  EXPECT_EQ(find("a"), first);
  EXPECT_EQ(find("b")->value, 5);
  EXPECT_EQ(second->value, 2);
}

}  // namespace
}  // namespace mullion::test
