// ONNX's comparisons, logic and functions, against values worked out from their specification.
#include <cmath>
#include <numbers>

#include "tests/interop/onnx_model.h"

namespace mullion::test::onnx_files {
namespace {

Data flags(const std::vector<Exact>& values) { return list_of(DType::boolean, values); }
Data bytes(const std::vector<Exact>& values) { return list_of(DType::u8, values); }

TEST(OnnxLogic, ComparesAndCombinesAtRunTime) {
  const Data a = floats({1, 2, 3, NAN});
  const Data b = floats({}, {2});
  EXPECT_EQ(run_node({"Equal", {a, b}}), flags({0, 1, 0, 0}));
  EXPECT_EQ(run_node({"Less", {a, b}}), flags({1, 0, 0, 0}));
  EXPECT_EQ(run_node({"LessOrEqual", {a, b}}), flags({1, 1, 0, 0}));
  EXPECT_EQ(run_node({"Greater", {a, b}}), flags({0, 0, 1, 0}));
  EXPECT_EQ(run_node({"GreaterOrEqual", {a, b}}), flags({0, 1, 1, 0}));
  EXPECT_EQ(run_node({"IsNaN", {a}}), flags({0, 0, 0, 1}));
  const Data ends = floats({-INFINITY, NAN, INFINITY});
  EXPECT_EQ(run_node({"IsInf", {ends}}), flags({1, 0, 1}));
  EXPECT_EQ(run_node({"IsInf", {ends}, {integer("detect_negative", 0)}}), flags({0, 0, 1}));

  const Data p = flags({0, 0, 1, 1});
  const Data q = flags({0, 1, 0, 1});
  EXPECT_EQ(run_node({"And", {p, q}}), flags({0, 0, 0, 1}));
  EXPECT_EQ(run_node({"Or", {p, q}}), flags({0, 1, 1, 1}));
  EXPECT_EQ(run_node({"Xor", {p, q}}), flags({0, 1, 1, 0}));
  EXPECT_EQ(run_node({"Not", {p}}), flags({1, 1, 0, 0}));
  EXPECT_EQ(run_node({"Where", {q, counting({4}), b}}), floats({2, 1, 2, 3}));
  EXPECT_TRUE(refuses({"Less", {a, ints({1})}}, {"Less", "differ in type"}));
}

TEST(OnnxSequences, FindTheFirstOrTheLastExtreme) {
  const Data x = floats({2, 3}, {5, 1, 5, 2, 2, 7});
  const std::string rows = integer("axis", -1);
  const std::string flat = integer("keepdims", 0);
  EXPECT_EQ(run_node({"ArgMax", {x}, {flat}}), ints({0, 1, 1}));
  EXPECT_EQ(run_node({"ArgMax", {x}, {rows, flat}}), ints({0, 2}));
  EXPECT_EQ(run_node({"ArgMin", {x}, {rows, flat, integer("select_last_index", 1)}}), ints({1, 1}));
}

TEST(OnnxSequences, SumInEitherDirection) {
  const Data x = floats({1, 2, 3});
  const std::string exclusive = integer("exclusive", 1);
  EXPECT_EQ(run_node({"CumSum", {x, ints({0})}}), floats({1, 3, 6}));
  EXPECT_EQ(run_node({"CumSum", {x, ints({-1})}, {exclusive}}), floats({0, 1, 3}));
  EXPECT_EQ(run_node({"CumSum", {x, ints({0})}, {exclusive, integer("reverse", 1)}}),
            floats({5, 3, 0}));
}

TEST(OnnxLogic, WorksOnBits) {
  const Data a = bytes({12, 129});
  const Data b = bytes({10, 1});
  EXPECT_EQ(run_node({"BitwiseAnd", {a, b}}), bytes({8, 1}));
  EXPECT_EQ(run_node({"BitwiseOr", {a, b}}), bytes({14, 129}));
  EXPECT_EQ(run_node({"BitwiseXor", {a, b}}), bytes({6, 128}));
  EXPECT_EQ(run_node({"BitwiseNot", {a}}), bytes({243, 126}));
  EXPECT_EQ(run_node({"BitShift", {a, b}, {word("direction", "LEFT")}}), bytes({0, 2}));
  EXPECT_EQ(run_node({"BitShift", {a, b}, {word("direction", "RIGHT")}}), bytes({0, 64}));
  EXPECT_TRUE(refuses({"BitShift", {a, b}}, {"\"direction\" is missing"}));
}

TEST(OnnxMod, TakesTheSignOfTheDivisorOrOfTheDividend) {
  const Data a = ints({7, -7, 7, -7, -6});
  const Data b = ints({3, 3, -3, -3, 3});
  const Strings fmod = {integer("fmod", 1)};
  EXPECT_EQ(run_node({"Mod", {a, b}}), ints({1, 2, -2, -1, 0}));
  EXPECT_EQ(run_node({"Mod", {a, b}, fmod}), ints({1, -1, 1, -1, 0}));
  EXPECT_EQ(run_node({"Div", {a, b}}), ints({2, -2, -2, 2, -2}));
  EXPECT_EQ(run_node({"Mod", {floats({-7.5, 0x1p100}), floats({2, 3})}, fmod}), floats({-1.5, 1}));
  EXPECT_EQ(run_node({"Mod", {floats({-7.5, 6}), floats({2, -3})}}), floats({0.5, 0}));
}

TEST(OnnxPow, TakesAnExponentOfAnyType) {
  EXPECT_TRUE(close_to(run_node({"Pow", {floats({2, 9}), floats({-1, 0.5})}}), floats({0.5, 3})));
  EXPECT_EQ(run_node({"Pow", {floats({-1, 3}), ints({16777217, 2})}}), floats({-1, 9}));
  EXPECT_EQ(run_node({"Pow", {ints({3, -7, 10, 2}), ints({5, 3, 12, -1})}}),
            ints({243, -343, 1e12, 0}));
  EXPECT_EQ(run_node({"Pow", {ints({9, 8}), floats({0.5, 0.5})}}), ints({3, 2}));
  const Data x = ints({3, -2});
  OnnxModel model;
  model.input("x", x).constant("n", ints({39})).node("Pow", {"x", "n"}, {"y"}).output("y");
  EXPECT_EQ(run_model(model, {{"x", x}})[0], ints({4052555153018976267, -0x1p39}));
}

void expect_formula(const std::string& op, Exact (*formula)(Exact),
                    const Strings& attributes = {}) {
  for (const DType dtype : {DType::f16, DType::f32, DType::f64}) {
    const Data x = list_of(dtype, {-20, -2.5, -0.75, -0x1p-13, 0, 0.125, 1, 3.5, 20});
    const Data y = run_node({op, {x}, attributes});
    ASSERT_EQ(y.dtype, dtype);
    for (std::size_t k = 0; k < x.values.size(); ++k) {
      const Exact exact = formula(x.values[k]);
      if (std::isnan(exact) ? std::isnan(y.values[k]) : y.values[k] == exact) continue;
      const Exact slack =
          dtype == DType::f16 ? 1e-3 * std::abs(exact) + 1e-7 : 1e-5 * std::abs(exact) + 1e-12;
      EXPECT_NEAR(y.values[k], exact, slack) << op << " of " << dtype << " " << x.values[k];
    }
  }
}

TEST(OnnxFunctions, AreThoseOfTheCLibrary) {
  expect_formula("Floor", floorl);
  expect_formula("Ceil", ceill);
  expect_formula("Round", nearbyintl);
  expect_formula("Log", logl);
  expect_formula("Tanh", tanhl);
  expect_formula("Erf", erfl);
  expect_formula("Sin", sinl);
  expect_formula("Cos", cosl);
  expect_formula("Tan", tanl);
  expect_formula("Asin", asinl);
  expect_formula("Acos", acosl);
  expect_formula("Atan", atanl);
  expect_formula("Reciprocal", [](Exact x) { return 1 / x; });
  expect_formula("Sign", [](Exact x) -> Exact { return (x > 0) - (x < 0); });
  EXPECT_EQ(run_node({"Sign", {ints({-5, 0, 5})}}), ints({-1, 0, 1}));
  EXPECT_TRUE(close_to(run_node({"Exp", {floats({0, 1})}}), floats({1, std::numbers::e})));
}

TEST(OnnxFunctions, IncludeTheActivations) {
  const Strings half = {real("alpha", 0.5)};
  expect_formula("Sigmoid", [](Exact x) { return 1 / (1 + expl(-x)); });
  expect_formula("LeakyRelu", [](Exact x) { return x < 0 ? x / 100 : x; });
  expect_formula(
      "ThresholdedRelu", [](Exact x) { return x > 0.5 ? x : 0; }, half);
  expect_formula(
      "Elu", [](Exact x) { return x < 0 ? expm1l(x) / 2 : x; }, half);
  expect_formula("Selu", [](Exact x) { return 1.050701 * (x < 0 ? 1.6732632 * expm1l(x) : x); });
  expect_formula(
      "HardSigmoid", [](Exact x) { return fminl(fmaxl(x / 2 + 0.5, 0), 1); }, half);
  expect_formula("HardSwish", [](Exact x) { return x * fminl(fmaxl(x / 6 + 0.5, 0), 1); });
  expect_formula(
      "Swish", [](Exact x) { return x / (1 + expl(-x / 2)); }, half);
  expect_formula("Softsign", [](Exact x) { return x / (1 + fabsl(x)); });
  expect_formula("Softplus", [](Exact x) { return log1pl(expl(x)); });
  expect_formula("Mish", [](Exact x) { return x * tanhl(log1pl(expl(x))); });
  expect_formula("Gelu", [](Exact x) { return x * (1 + erfl(x / sqrtl(2))) / 2; });
  const auto approximate = [](Exact x) {
    return x * (1 + tanhl(sqrtl(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
  };
  expect_formula("Gelu", approximate, {word("approximate", "tanh")});

  const Data x = floats({1, 2, 2}, {-4, 4, -8, -2});
  EXPECT_EQ(run_node({"PRelu", {x, floats({0.5, 2})}}), floats({1, 2, 2}, {-2, 4, -4, -4}));
  EXPECT_EQ(run_node({"PRelu", {x, floats({0.5, 2})}, {}, 6}), floats({1, 2, 2}, {-2, 4, -16, -4}));
}

TEST(OnnxSoftmax, SpansOneAxisFromOpset13) {
  const Data x = floats({1, 2, 2}, {1000, 1000, 1000, -INFINITY});
  EXPECT_EQ(run_node({"Softmax", {x}}), floats({1, 2, 2}, {0.5, 0.5, 1, 0}));
  const Exact third = 1.0L / 3;
  EXPECT_TRUE(
      close_to(run_node({"Softmax", {x}, {}, 11}), floats({1, 2, 2}, {third, third, third, 0})));
  EXPECT_TRUE(close_to(run_node({"LogSoftmax", {floats({0, 200})}}), floats({-200, 0})));
}

TEST(OnnxSum, TakesAnyNumberOfInputs) {
  const std::vector<std::optional<Data>> inputs = {floats({1, 2}), floats({}, {4}), floats({1, 3})};
  EXPECT_EQ(run_node({"Sum", inputs}), floats({6, 9}));
  EXPECT_EQ(run_node({"Mean", inputs}), floats({2, 3}));
}

}  // namespace
}  // namespace mullion::test::onnx_files
