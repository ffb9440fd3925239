#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <numeric>
#include <string>
#include <vector>

#include "mullion/kernels/ops.h"
#include "mullion/kernels/registry.h"
#include "tests/kernels/direct_call.h"
#include "tests/support/errors.h"
#include "tests/support/memory.h"
#include "tests/support/targets.h"

namespace mullion::test {
namespace {

const std::vector<DType> castable_types = {
    DType::boolean, DType::i8,  DType::i16, DType::i32,  DType::i64, DType::u8, DType::u16,
    DType::u32,     DType::u64, DType::f16, DType::bf16, DType::f32, DType::f64};

bool takes_arithmetic(DType type) { return is_integer(type) || type >= DType::f32; }

// The nearest number of a float type, with ties to even.
long double nearest_in(DType type, long double x) {
  if (!std::isfinite(x) || x == 0) return x;
  const auto [digits, bias] = format_of(type);
  const int last_place = std::max(std::ilogb(x), 1 - bias) - digits;
  const long double rounded = std::ldexp(std::nearbyint(std::ldexp(x, -last_place)), last_place);
  return std::abs(rounded) >= std::ldexp(1.0L, bias + 1) ? x * INFINITY : rounded;
}

long double defined_cast(long double x, DType from, DType to, bool saturate) {
  if (to == DType::boolean) return x != 0;
  if (is_float(to)) return nearest_in(to, x);
  if (!is_float(from) && !saturate) {
    return number_in(to, x < 0 ? static_cast<std::int64_t>(x) : static_cast<std::uint64_t>(x));
  }
  const long double end = std::ldexp(1.0L, 8 * size_of(to) - has_sign(to));
  const long double whole = saturate ? std::nearbyint(x) : std::trunc(x);
  return std::isnan(x) ? 0 : std::clamp(whole, has_sign(to) ? -end : 0, end - 1) + 0.0L;
}

template <class T>
T defined_float_op(const std::string& op, T a, T b) {
  if (op == "add" || op == "sub") return op == "add" ? a + b : a - b;
  if (op == "mul" || op == "div") return op == "mul" ? a * b : a / b;
  if (op == "neg" || op == "abs") return op == "neg" ? -a : std::abs(a);
  return std::sqrt(a);
}

long double defined_op(const std::string& op, DType type, std::uint64_t a, std::uint64_t b) {
  const long double x = number_in(type, a);
  const long double y = number_in(type, b);
  if (op == "min" || op == "max") return std::isnan(x) || (op == "min" ? x < y : x > y) ? x : y;
  if (type == DType::f32) return defined_float_op<float>(op, x, y);
  if (type == DType::f64) return defined_float_op<double>(op, x, y);
  if (op == "neg" || op == "abs") return number_in(type, op == "neg" || x < 0 ? 0 - a : a);
  return number_in(type, op == "add" ? a + b : (op == "sub" ? a - b : a * b));
}

bool same_number(long double a, long double b) {
  return (std::isnan(a) && std::isnan(b)) || (a == b && std::signbit(a) == std::signbit(b));
}

// Numbers at and beside the limits of every type, and ties of every float type.
ElementBits awkward_elements(DType type) {
  ElementBits values;
  const auto around = [&](std::uint64_t bits) {
    values.insert(values.end(), {bits - 1, bits, bits + 1});
  };
  const auto both_signs = [&](double x) {
    for (const double v : {x, -x}) {
      if (type == DType::f64) around(std::bit_cast<std::uint64_t>(v));
      if (type == DType::f32) around(std::bit_cast<std::uint32_t>(static_cast<float>(v)));
      if (type == DType::f16) around(f16::from(v).bits);
      if (type == DType::bf16) around(bf16::from(v).bits);
      if (!is_float(type) && x < 0x1p64) around((v < 0 ? -1 : 1) * static_cast<std::uint64_t>(x));
    }
  };
  for (const double x : {0.0, 0.5, 1.5, 2.5, 127.5, 254.5, 255.5, 32767.5, 65520.0, 2147483647.5,
                         4294967294.5, 0x1.ffp127, 0x1.ffffffp127, 0x1p-149, double{INFINITY}}) {
    both_signs(x);
  }
  for (const int power :
       {-134, -133, -126, -25, -24, -14, 0, 7, 8, 15, 16, 31, 32, 53, 62, 63, 64}) {
    for (const double factor : {1.0, 1.5, 1 + 0x1p-8, 1 + 0x3p-8, 1 + 0x1p-11, 1 + 0x1p-24}) {
      both_signs(std::ldexp(factor, power));
    }
  }
  return values;
}

// Mostly tame numbers, so that long expressions do not all end in NaN.
ElementBits random_elements(DType type, std::int64_t count, Random& random) {
  const ElementBits awkward = awkward_elements(type);
  ElementBits values(count);
  for (std::uint64_t& bits : values) {
    const double x = static_cast<double>(random.between(-3000, 3000)) / 301;
    bits = random.bits();
    if (type == DType::f32) bits = std::bit_cast<std::uint32_t>(static_cast<float>(x));
    if (type == DType::f64) bits = std::bit_cast<std::uint64_t>(x);
    if (random.percent(8))
      bits = random.percent(30) ? awkward[1 + 3 * random.below(2)] : random.pick(awkward);
  }
  return values;
}

ElementBits run_dense(const Value& result, const std::vector<Value>& inputs,
                      const std::vector<ElementBits>& elements) {
  std::vector<GuardedOperand> operands;
  std::vector<AnyView> views;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    operands.emplace_back(inputs[k].type().dtype, inputs[k].shape()).write(elements[k]);
    views.push_back(operands.back().view());
  }
  const GuardedOperand out(result.type().dtype, result.shape());
  kernel_of(producer_of(result))
      .run({.tile = out.view().box(), .inputs = views, .outputs = {&out.view(), 1}});
  EXPECT_TRUE(out.guards_are_intact());
  return out.read();
}

void check_cast(const Type& from, DType to, bool saturate, const ElementBits& elements) {
  Graph graph;
  const Value x = graph.input("x", from, {std::ssize(elements)});
  const ElementBits got = run_dense(cast(x, to, {.saturate = saturate}), {x}, {elements});
  for (std::size_t i = 0; i < got.size(); ++i) {
    long double number = number_in(from.dtype, elements[i]);
    if (from.quant) {
      number = (static_cast<float>(number) - static_cast<float>(from.quant->zero_point)) *
               static_cast<float>(from.quant->scale);
    }
    const long double want =
        defined_cast(number, from.quant ? DType::f32 : from.dtype, to, saturate);
    if (same_number(number_in(to, got[i]), want) && (to != DType::boolean || got[i] <= 1)) continue;
    FAIL() << from << " " << number << " to " << to << (saturate ? ", saturating" : "") << " gave "
           << number_in(to, got[i]) << ", not " << want;
  }
}

TEST(Cast, EveryPairOfTypesRoundsOnceWrapsOrClamps) {
  for_each_target([] {
    for (const DType from : castable_types) {
      const ElementBits elements = awkward_elements(from);
      for (const DType to : castable_types) {
        check_cast(from, to, false, elements);
        if (is_integer(to)) check_cast(from, to, true, elements);
      }
    }
  });
}

TEST(Cast, EveryHalfWidensExactly) {
  ElementBits all(1 << 16);
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = i;
  for_each_target([&] {
    check_cast(DType::f16, DType::f32, false, all);
    check_cast(DType::bf16, DType::f16, false, all);
  });
}

TEST(Cast, QuantisedValuesAreDequantisedInF32) {
  for_each_target([] {
    for (const DType from : {DType::u8, DType::i8, DType::i32, DType::u64}) {
      for (const DType to : {DType::f16, DType::f32, DType::f64, DType::i16}) {
        check_cast(Type(from, {.scale = 0.1, .zero_point = 7}), to, false, awkward_elements(from));
      }
    }
  });
}

void check_arithmetic(const std::string& op, DType type, std::int64_t count, Random& random) {
  const bool unary = op == "neg" || op == "abs" || op == "sqrt";
  Graph graph;
  std::vector<Value> inputs = {graph.input("a", type, {count})};
  if (!unary) inputs.push_back(graph.input("b", type, {count}));
  const std::vector elements = {random_elements(type, count, random),
                                random_elements(type, count, random)};
  const ElementBits got = run_dense(apply_op(op, inputs)[0], inputs, elements);
  for (std::int64_t i = 0; i < count; ++i) {
    const long double want = defined_op(op, type, elements[0][i], elements[1][i]);
    const long double found = number_in(type, got[i]);
    if (same_number(found, want) || (found == want && (op == "min" || op == "max"))) continue;
    FAIL() << op << " on " << type << " gave " << found << ", not " << want << ", at " << i;
  }
}

TEST(Arithmetic, FollowsItsDefinitionForEveryTypeAndLength) {
  for_each_target([] {
    Random random(1);
    for (const DType type : castable_types) {
      for (const std::string op :
           {"add", "sub", "mul", "div", "min", "max", "neg", "abs", "sqrt"}) {
        if (!takes_arithmetic(type) || (!is_float(type) && (op == "div" || op == "sqrt"))) continue;
        for (const int count : {1, 31, 1003}) check_arithmetic(op, type, count, random);
      }
    }
  });
}

TEST(Arithmetic, AScalarMayComeOnEitherSide) {
  Graph graph;
  const Value x = graph.input<float>("x", {});
  const auto of_four = [&](const Value& y) {
    return number_in(DType::f32, run_dense(y, {x}, {{std::bit_cast<std::uint32_t>(4.0F)}})[0]);
  };
  EXPECT_EQ(of_four(x - 1), 3);
  EXPECT_EQ(of_four(1 - x), -3);
  EXPECT_EQ(of_four(x / 2), 2);
  EXPECT_EQ(of_four(2 / x), 0.5);
  const Value n = graph.input<std::uint64_t>("n", {1});
  EXPECT_EQ(run_dense(~std::uint64_t{0} - n, {n}, {{2}})[0], ~std::uint64_t{2});
}

TEST(Arithmetic, BroadcastsBothInputs) {
  Graph graph;
  const Value a = graph.input<std::int32_t>("a", {2, 1});
  const Value b = graph.input<std::int32_t>("b", {3});
  EXPECT_EQ(run_dense(a - b, {a, b}, {{10, 20}, {1, 2, 3}}), (ElementBits{9, 8, 7, 19, 18, 17}));
  EXPECT_EQ((a + graph.input<std::int32_t>("empty", {0})).shape(), (Shape{2, 0}));
}

TEST(Arithmetic, RefusesWhatItCannotCompute) {
  Graph graph;
  const Value x = graph.input<float>("x", {4, 3});
  const Value n = graph.input<std::uint8_t>("n", {4, 3});
  const auto code = ErrorCode::invalid_argument;
  EXPECT_TRUE(throws(code, {"\"x\"", "\"n\"", "cast"}, [&] { x + n; }));
  EXPECT_TRUE(throws(code, {"\"y\"", "axis -1"}, [&] { x* graph.input<float>("y", {4}); }));
  EXPECT_TRUE(throws(code, {"div", "floats"}, [&] { n / n; }));
  EXPECT_TRUE(throws(code, {"256"}, [&] { n + 256; }));
  EXPECT_TRUE(throws(code, {"cast"}, [&] { -cast(x, DType::boolean); }));
  EXPECT_TRUE(throws(code, {"scalar"}, [&] { apply_op("add", {x, x}, {{"scalar", 1}}); }));
}

// The first or the last element lies against a guard page.
template <class Byte>
void check_channel_cast(std::int64_t channels, std::int64_t count, GuardedBytes::Against against) {
  const GuardedBytes memory((count - 1) * channels + 1, against);
  auto* pixels = reinterpret_cast<Byte*>(memory.bytes().data());
  std::iota(pixels, pixels + memory.bytes().size(), Byte{100});
  Graph graph;
  const Value y = cast(graph.input<Byte>("x", {count}), DType::f32);
  std::vector<float> found(count);
  const AnyView inputs[] = {View<const Byte>(pixels, {count}, {channels})};
  const AnyView outputs[] = {View<float>(found.data(), {count})};
  kernel_of(producer_of(y))
      .run({.tile = {{0, count}},
            .inputs = inputs,
            .outputs = outputs,
            .streaming = static_cast<std::uint64_t>(count % 2)});
  for (std::int64_t i = 0; i < count; ++i) ASSERT_EQ(found[i], pixels[i * channels]) << i;
}

TEST(Cast, PicksOneChannelOfPixelsWithoutReadingPastThem) {
  for_each_target([] {
    for (const auto against : {GuardedBytes::Against::start, GuardedBytes::Against::end}) {
      for (const int channels : {2, 3, 4, 5}) {
        for (const int count : {3, 4, 8, 16, 17, 64, 75, 128, 1001, 5000}) {
          check_channel_cast<std::uint8_t>(channels, count, against);
          check_channel_cast<std::int8_t>(channels, count, against);
        }
      }
    }
  });
}

}  // namespace
}  // namespace mullion::test
