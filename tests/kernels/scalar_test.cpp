// Comparisons, logic, whole numbers, functions and iota, through plans, against the reference.
#include <gtest/gtest.h>

#include <cmath>
#include <set>
#include <sstream>

#include "tests/support/errors.h"
#include "tests/support/reference.h"
#include "tests/support/run.h"
#include "tests/support/targets.h"

namespace mullion::test {
namespace {

using Types = std::vector<DType>;
using Names = std::vector<std::string>;

const Types whole_types = {DType::i8, DType::i16, DType::i32, DType::i64,
                           DType::u8, DType::u16, DType::u32, DType::u64};
const Types float_types = {DType::f16, DType::bf16, DType::f32, DType::f64};

Types every_type() {
  Types types = whole_types;
  types.insert(types.end(), float_types.begin(), float_types.end());
  types.push_back(DType::boolean);
  return types;
}

// Limits, ties, shift counts and special values, as near as the type has them.
Array edge_values(DType dtype, const Shape& shape) {
  const std::vector<Exact> sizes = {0,   0.5,  1,    1.5,      2,       2.5,       3,        7,
                                    8,   15,   16,   31,       32,      63,        64,       100,
                                    1e4, 1e-7, 1e30, 0x1p-140, 8388609, 0x1p-1070, INFINITY, NAN};
  Array array(dtype, shape);
  for (std::size_t k = 0; k < array.bits.size(); ++k) {
    array.bits[k] = bits_of(sizes[k / 2 % sizes.size()] * (k % 2 == 0 ? 1 : -1), dtype);
  }
  return array;
}

void expect_reference(const Op& op, const std::vector<Array>& arrays) {
  Graph graph;
  std::vector<Value> values;
  std::vector<Tensor> tensors;
  Operands operands;
  for (const Array& array : arrays) {
    values.push_back(graph.input("x" + std::to_string(values.size()), array.type, array.shape));
    store(tensors.emplace_back(array.type, array.shape).view(), array);
    operands.push_back(&array);
  }
  const Value y = graph.output(add_op(graph, op, values)[0]);
  const Array expected = evaluate(op, operands)[0];
  const std::vector<Binding> inputs(tensors.begin(), tensors.end());
  for_each_target([&] {
    for (const Codegen codegen : {Codegen::on, Codegen::off}) {
      Tensor result(y.type(), y.shape());
      Executor(plan(graph, {.codegen = codegen})).run(inputs, std::vector<Binding>{result});
      EXPECT_EQ(mismatch(expected, array_of(result.view())), "")
          << op.name << " of " << (arrays.empty() ? y.type() : arrays.back().type);
    }
  });
}

void expect_unary(const Names& ops, const Types& types) {
  Random random(1);
  for (const std::string& op : ops) {
    for (const DType dtype : types) {
      expect_reference({op}, {edge_values(dtype, {48})});
      expect_reference({op}, {random_array(dtype, {3, 67}, random, 30)});
    }
  }
}

// Every pair of edge values, random pairs, and scalars on either side.
void expect_binary(const Names& ops, const Types& types, const std::vector<Scalar>& scalars) {
  Random random(2);
  for (const std::string& op : ops) {
    for (const DType dtype : types) {
      expect_reference({op}, {edge_values(dtype, {48, 1}), edge_values(dtype, {48})});
      const Array x = random_array(dtype, {131}, random, 30);
      expect_reference({op}, {x, random_array(dtype, {131}, random, 30)});
      for (const Scalar& scalar : scalars) {
        const Exact value = value_of(scalar);
        if (!is_float(dtype) && value_of(bits_of(value, dtype), dtype) != value) continue;
        expect_reference({op, {{"scalar", scalar}}}, {edge_values(dtype, {48})});
        expect_reference({op, {{"scalar", scalar}, {"reverse", random.percent(50)}}}, {x});
      }
    }
  }
}

TEST(ScalarOps, CompareEveryType) {
  expect_binary({"eq", "ne", "lt", "le", "gt", "ge"}, every_type(), {0, 100});
}

TEST(ScalarOps, CombineBitsAndConditions) {
  Types types = whole_types;
  types.push_back(DType::boolean);
  expect_binary({"and", "or", "xor"}, types, {1, -16});
  expect_unary({"not"}, types);
}

TEST(ScalarOps, ShiftByClampedCounts) {
  expect_binary({"shl", "shr"}, whole_types, {-1, 0, 3, 7, 8, 31, 64});
}

TEST(ScalarOps, DivideByPythonsRule) {
  expect_binary({"floor_div", "mod"}, whole_types, {-8, -3, -1, 0, 1, 7, 16, 127, 128});
}

// -128 / -1 is the one quotient of two signed bytes that is no signed byte.
TEST(ScalarOps, SaturateAQuotientOfWidenedBytes) {
  Graph graph;
  const Value a = graph.input<std::int8_t>("a", {4});
  const Value b = graph.input<std::int8_t>("b", {4});
  const Value quotient = floor_div(cast(a, DType::i32), cast(b, DType::i32));
  graph.output(cast(quotient, DType::i8, {.saturate = true}));
  for (const Codegen codegen : {Codegen::on, Codegen::off}) {
    EXPECT_EQ(run_graph<std::int8_t>(graph, {{-128, -128, 127, -127}, {-1, 1, -1, 2}},
                                     {.codegen = codegen}),
              (std::vector<std::int8_t>{127, -128, -127, -64}));
  }
}

TEST(ScalarOps, RoundEveryFloatType) { expect_unary({"floor", "ceil", "round"}, float_types); }

TEST(ScalarOps, HaveTheCLibrarysFunctions) {
  expect_unary({"exp", "log", "tanh", "sigmoid", "erf", "sin", "cos"}, float_types);
  expect_binary({"pow"}, float_types, {-3, -1, 0, 0.5, 1, 2, 2.5, 3, 4, INFINITY});
  expect_binary({"atan2"}, float_types, {0, -1});
}

TEST(ScalarOps, SelectEveryTypeBitForBit) {
  Random random(3);
  for (const DType dtype : every_type()) {
    const Array condition = random_array(DType::boolean, {3, 67}, random);
    const Array a = random_array(dtype, {67}, random, 50);
    expect_reference({"select"}, {condition, a, random_array(dtype, {2, 3, 1}, random, 50)});
    expect_reference({"select", {{"scalar", 1}}}, {condition, a});
    expect_reference({"select", {{"scalar", 1}, {"reverse", true}}}, {condition, a});
  }
}

TEST(ScalarOps, CountAlongAnyAxisInEveryType) {
  for (const DType dtype : every_type()) {
    const auto iota = [&](const Integers& shape, int axis) {
      expect_reference(
          {"iota",
           {{"shape", list_of(shape)}, {"axis", axis}, {"dtype", std::string(name_of(dtype))}}},
          {});
    };
    for (const int axis : {0, 1, -1}) iota({3, 19, 5}, axis);
    iota({2500}, 0);
    iota({0, 4}, 1);
  }
}

TEST(ScalarOps, GiveWholePowersOfTwoExactly) {
  Graph graph;
  graph.output(pow(2, graph.input<float>("n", {5})));
  EXPECT_EQ(run_graph<float>(graph, {{-149, -3, 0, 11, 127}}),
            (std::vector<float>{0x1p-149F, 0.125F, 1, 2048, 0x1p127F}));
}

TEST(ScalarOps, HaveOperatorsThatTakeNumbersOnEitherSide) {
  const auto values_of = [](auto formula) {
    Graph graph;
    graph.output(cast(formula(graph.input<int>("x", {3})), DType::i32));
    return run_graph<int>(graph, {{-7, 2, 5}});
  };
  using Ints = std::vector<int>;
  EXPECT_EQ(values_of([](Value x) { return x < 2; }), (Ints{1, 0, 0}));
  EXPECT_EQ(values_of([](Value x) { return 2 < x; }), (Ints{0, 0, 1}));
  EXPECT_EQ(values_of([](Value x) { return (x <= 2) & (2 <= x); }), (Ints{0, 1, 0}));
  EXPECT_EQ(values_of([](Value x) { return (x > 2) | (-7 >= x); }), (Ints{1, 0, 1}));
  EXPECT_EQ(values_of([](Value x) { return ~((x >= 2) ^ (5 > x)); }), (Ints{0, 1, 0}));
  EXPECT_EQ(values_of([](Value x) { return eq(x, 2) | ne(5, abs(x)); }), (Ints{1, 1, 0}));
  EXPECT_EQ(values_of([](Value x) { return (1 << x) + (x << 1); }), (Ints{-13, 8, 42}));
  EXPECT_EQ(values_of([](Value x) { return (64 >> x) + (x >> 1); }), (Ints{60, 17, 4}));
  EXPECT_EQ(values_of([](Value x) { return x % 3 * 10 + 9 % x; }), (Ints{15, 21, 24}));
  EXPECT_EQ(values_of([](Value x) { return floor_div(x, 2); }), (Ints{-4, 1, 2}));
  EXPECT_EQ(values_of([](Value x) { return (6 & x) + (1 | x) + (3 ^ x); }), (Ints{-13, 6, 15}));
  EXPECT_EQ(values_of([](Value x) { return select(x < 0, 0, select(x < 3, x, 9)); }),
            (Ints{0, 2, 9}));
  const auto compound = [](Value x) { return (((((x %= 8) <<= 3) |= 5) ^= 1) &= 60) >>= 1; };
  EXPECT_EQ(values_of(compound), (Ints{6, 10, 22}));
}

TEST(ScalarOps, FuseAnIotaWithWhatReadsIt) {
  Graph graph;
  const Value x = graph.input<int>("x", {40, 70});
  const Value rows = iota(graph, {40, 1}, 0, DType::i32);
  const Value columns = slice(iota(graph, {40, 150}, 1, DType::i32), {{10, {}, 2}});
  graph.output(x - rows * 70 - (columns >> 1));
  for (const Strategy strategy : all_strategies) {
    EXPECT_EQ(run_graph<int>(graph, {ramp<int>({40, 70})}, {.schedule = {strategy}}),
              std::vector<int>(40 * 70, -5));
  }
}

TEST(ScalarOps, RefuseOperandsThatDoNotFit) {
  Graph graph;
  const Value x = graph.input<float>("x", {3});
  const Value n = graph.input<int>("n", {3});
  const Value q = graph.input("q", Type(DType::u8, {0.5, 3}), {3});
  const auto refuses = [](std::initializer_list<std::string_view> words, auto add) {
    return throws(ErrorCode::invalid_argument, words, add);
  };
  EXPECT_TRUE(refuses({"exp", "floats", "\"n\""}, [&] { exp(n); }));
  EXPECT_TRUE(refuses({"shl", "integers", "\"x\""}, [&] { x << 1; }));
  EXPECT_TRUE(refuses({"and", "integers", "\"x\""}, [&] { x& x; }));
  EXPECT_TRUE(refuses({"lt", "differ in type"}, [&] { return x < n; }));
  EXPECT_TRUE(refuses({"lt", "0.5", "i32"}, [&] { return n < 0.5; }));
  EXPECT_TRUE(refuses({"lt", "\"q\"", "cast"}, [&] { return q < 1; }));
  EXPECT_TRUE(refuses({"select", "bool", "\"n\""}, [&] { select(n, x, x); }));
  EXPECT_TRUE(refuses({"select", "differ in type"}, [&] { select(x < 0, q, cast(n, DType::u8)); }));
  EXPECT_TRUE(refuses({"select", "numbers"}, [&] { select(x < 0, 1, 2); }));
  EXPECT_TRUE(refuses({"iota", "axis 2"}, [&] { iota(graph, {2, 2}, 2, DType::i32); }));
  EXPECT_TRUE(refuses({"iota", "-2"}, [&] { iota(graph, {-2}, 0, DType::i32); }));
  EXPECT_TRUE(refuses({"iota", "graph"}, [&] { apply_op("iota", {}); }));
  EXPECT_TRUE(refuses({"iota", "0 inputs"}, [&] { apply_op("iota", {x}); }));
}

}  // namespace
}  // namespace mullion::test

// A program of release 1.0 that has these names for its own ends.
namespace older_program {

using namespace mullion;

std::ostream& operator<<(std::ostream& out, const Value& x) { return out << x.name(); }
bool operator<(const Value& a, const Value& b) { return a.name() < b.name(); }
int operator|(const Value& /*x*/, int (*stage)()) { return stage(); }
int tanh(const Value& /*x*/) { return 7; }
int pow(const Value& /*x*/, int power) { return power; }

TEST(ScalarOps, GiveWayToAnOlderProgramsOwn) {
  Graph graph;
  const Value a = graph.input<float>("a", {});
  const Value b = graph.input<float>("b", {});
  const auto by_name = [](const Value& x, const Value& y) { return x < y; };
  std::ostringstream text;
  for (const Value& x : std::set<Value, decltype(by_name)>{b, a}) text << x;
  EXPECT_EQ(text.str(), "ab");
  EXPECT_EQ(
      a | [] { return 5; }, 5);
  EXPECT_EQ(tanh(a), 7);
  EXPECT_EQ(pow(a, 3), 3);
  EXPECT_EQ(exp(0.0) + floor(2.5) + atan2(0, 1), 3);
  EXPECT_TRUE(a == a && a != b);
}

}  // namespace older_program
