// The elementary functions' error, through plans, against the C library in a wider type.
// MULLION_STRIDE=1 tries every f32, which takes about ten minutes for each function.
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <numbers>

#include "tests/support/random.h"
#include "tests/support/run.h"
#include "tests/support/targets.h"

namespace mullion::test {
namespace {

template <class T>
using Wider = std::conditional_t<std::is_same_v<T, float>, double, long double>;

template <class T>
Wider<T> (*true_function(std::string_view op))(Wider<T>, Wider<T>) {
  using W = Wider<T>;
  if (op == "exp") return [](W x, W) { return std::exp(x); };
  if (op == "log") return [](W x, W) { return std::log(x); };
  if (op == "tanh") return [](W x, W) { return std::tanh(x); };
  if (op == "sigmoid") return [](W x, W) { return 1 / (1 + std::exp(-x)); };
  if (op == "erf") return [](W x, W) { return std::erf(x); };
  if (op == "sin") return [](W x, W) { return std::sin(x); };
  if (op == "cos") return [](W x, W) { return std::cos(x); };
  if (op == "pow") return [](W x, W y) { return std::pow(x, y); };
  return [](W y, W x) { return std::atan2(y, x); };
}

// In units of the exact result's last place. Infinity stands for the next power of two, and a wrong
// sign or special value is infinitely far.
template <class T>
double ulps_between(T found, Wider<T> exact) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(found) || std::isnan(exact))
    return std::isnan(found) == std::isnan(exact) ? 0 : INFINITY;
  if (std::signbit(found) != std::signbit(exact)) return INFINITY;
  if (found == static_cast<T>(exact)) return 0;
  if (exact == 0 || std::isinf(exact)) return INFINITY;
  const Wider<T> size =
      std::isinf(found) ? std::ldexp(Wider<T>{1}, Limits::max_exponent) : std::abs(found);
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return std::ldexp(std::abs(size - std::abs(exact)), Limits::digits - 1 - exponent);
}

class Elementary : public testing::TestWithParam<std::string> {
 protected:
  static bool is_binary() { return GetParam() == "pow" || GetParam() == "atan2"; }
  static bool is_periodic() { return GetParam() == "sin" || GetParam() == "cos"; }

  template <class T>
  void expect_within_4_ulp(const std::vector<T>& xs, const std::vector<T>& ys) {
    Graph graph;
    std::vector<Value> operands = {graph.input<T>("x", {std::ssize(xs)})};
    if (is_binary()) operands.push_back(graph.input<T>("y", {std::ssize(xs)}));
    graph.output(apply_op(GetParam(), operands)[0]);
    std::vector<Wider<T>> exact(xs.size());
    std::transform(xs.begin(), xs.end(), ys.begin(), exact.begin(), true_function<T>(GetParam()));
    for_each_target([&] {
      const std::vector<T> found = run_graph<T>(graph, {xs, ys}, {.codegen = Codegen::on});
      for (std::size_t k = 0; k < xs.size(); ++k) {
        const double error = ulps_between(found[k], exact[k]);
        worst_ = std::max(worst_, error);
        if (error <= 4) continue;
        FAIL() << std::hexfloat << found[k] << " is not " << exact[k] << " at " << xs[k] << ", "
               << ys[k];
      }
    });
    RecordProperty("worst_ulp", std::to_string(worst_));
  }

  // Any bits, numbers of every size that matters, and the hard cases of each function.
  template <class T>
  void expect_samples_within_4_ulp() {
    using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
    const double range = 1.2 * std::log(std::numeric_limits<T>::max());
    Random random(sizeof(T));
    const auto any = [&] { return std::bit_cast<T>(static_cast<Bits>(random.bits())); };
    const auto unit = [&] { return static_cast<std::int64_t>(random.bits()) * 0x1p-63; };
    std::vector<T> xs;
    std::vector<T> ys;
    const auto add = [&](T x, T y) {
      if (is_periodic() && sizeof(T) == 8 && std::abs(x) > 0x1p30) return;
      xs.push_back(x);
      ys.push_back(y);
    };
    for (int k = 0; k < 5000; ++k) {
      add(any(), any());
      add(unit() * 6, unit() * 6);
      add(unit() * range, std::round(unit() * 12));
      add(std::round(std::exp2(15 + 15 * unit())) * std::numbers::pi_v<long double> / 2, 1);
      add((std::round(unit() * unit() * range) + unit() / 100) * std::numbers::ln2, 1);
      for (const T x : {T(1 + unit() / 2), T(1 + unit() * std::exp2(20 * unit() - 20)), any()}) {
        add(x, unit() * range / std::log(std::abs(x)));
      }
    }
    add(0x1.f37c8ap+95, 1);  // No f32 is nearer to a multiple of π/2.
    expect_within_4_ulp(xs, ys);
  }

 private:
  double worst_ = 0;
};

TEST_P(Elementary, IsWithin4UlpOverTheWholeRangeOfF32) {
  const char* given = std::getenv("MULLION_STRIDE");
  const std::uint64_t stride = given != nullptr ? std::stoull(given) : 10'007;
  ASSERT_GT(stride, 0);
  for (std::uint64_t bits = 0; bits >> 32 == 0 && !HasFailure();) {
    std::vector<float> xs;
    std::vector<float> ys;
    for (; bits >> 32 == 0 && xs.size() < 1 << 18; bits += stride) {
      xs.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
      ys.push_back(static_cast<float>(static_cast<std::int16_t>(mix(bits, 0))) / 4096);
    }
    expect_within_4_ulp(xs, ys);
  }
}

TEST_P(Elementary, IsWithin4UlpOnSamplesOfF32) { expect_samples_within_4_ulp<float>(); }
TEST_P(Elementary, IsWithin4UlpOnSamplesOfF64) { expect_samples_within_4_ulp<double>(); }

INSTANTIATE_TEST_SUITE_P(All, Elementary,
                         testing::Values("exp", "log", "pow", "tanh", "sigmoid", "erf", "sin",
                                         "cos", "atan2"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace mullion::test
