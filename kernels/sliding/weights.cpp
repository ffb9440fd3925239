#include "mullion/kernels/sliding/weights.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <utility>
#include <variant>

#include "mullion/core/detail/element_bits.h"
#include "mullion/core/detail/text.h"
#include "mullion/windows/expression/expression.h"

namespace mullion::detail {
namespace {

Weight rounded_to(DType dtype, Weight value) {
  if (!is_float(dtype)) return std::trunc(value);
  return dtype == DType::f32 ? static_cast<float>(value) : static_cast<double>(value);
}

Weight read_weight(const Attribute& attribute, DType dtype) {
  if (const auto* number = std::get_if<Scalar>(&attribute.value)) {
    const std::optional<std::uint64_t> bits = element_bits(*number, dtype);
    if (!bits) {
      fail(ErrorCode::invalid_argument, "\"weights\" holds ", *number, ", which ", dtype,
           " cannot hold");
    }
    if (is_float(dtype)) return rounded_to(dtype, number->to_double());
    return is_signed(dtype) ? static_cast<Weight>(static_cast<std::int64_t>(extended(*bits, dtype)))
                            : *bits;
  }
  if (const auto* word = std::get_if<std::string>(&attribute.value);
      word != nullptr && is_float(dtype)) {
    const std::string name = lower_case(*word);
    if (name == "nan") return std::numeric_limits<double>::quiet_NaN();
    if (name == "inf") return std::numeric_limits<double>::infinity();
    if (name == "-inf") return -std::numeric_limits<double>::infinity();
  }
  fail(ErrorCode::invalid_argument,
       "\"weights\" must be lists of numbers, all nested equally deep");
}

bool is_short_fraction(Weight exact) {
  const auto weight = static_cast<double>(exact);
  int exponent = 0;
  const double digits = std::ldexp(std::frexp(weight, &exponent), 12);
  return digits == std::trunc(digits) || weight == std::trunc(weight);
}

// The column and the row through the weight at `pivot`, one of them divided by that weight.
std::optional<Factors> cross_at(const Weights& weights, std::size_t columns, std::size_t pivot,
                                bool divide_inner, DType dtype) {
  Factors factors;
  for (std::size_t at = pivot % columns; at < weights.size(); at += columns) {
    factors.outer.push_back(weights[at]);
  }
  for (std::size_t k = 0; k < columns; ++k) {
    factors.inner.push_back(weights[pivot - pivot % columns + k]);
  }
  for (Weight& weight : divide_inner ? factors.inner : factors.outer) {
    const Weight ratio = weight / weights[pivot];
    // Partial sums would overflow long before the result.
    if (is_float(dtype) && std::abs(ratio) > 16) return {};
    weight = rounded_to(dtype, ratio);
  }
  return factors;
}

bool reproduces(const Factors& factors, const Weights& weights, double tolerance) {
  const Weight* weight = weights.data();
  for (const Weight outer : factors.outer) {
    for (const Weight inner : factors.inner) {
      if (*weight == 0 && outer != 0 && inner != 0) return false;
      if (std::abs(outer * inner - *weight) > tolerance * std::abs(*weight)) return false;
      ++weight;
    }
  }
  return true;
}

}  // namespace

NestedWeights read_weights(const Attribute& nested, DType dtype) {
  NestedWeights weights;
  std::vector<const Attribute*> level = {&nested};
  while (const auto* first = std::get_if<Attribute::List>(&level[0]->value)) {
    if (first->empty()) fail(ErrorCode::invalid_argument, "\"weights\" holds an empty list");
    std::vector<const Attribute*> next;
    for (const Attribute* attribute : level) {
      const auto* list = std::get_if<Attribute::List>(&attribute->value);
      if (list == nullptr || list->size() != first->size()) {
        fail(ErrorCode::invalid_argument, "\"weights\" is ragged: every list at depth ",
             weights.sizes.size(), " must have ", first->size(), " entries, like the first");
      }
      for (const Attribute& entry : *list) next.push_back(&entry);
    }
    weights.sizes.push_back(static_cast<std::int64_t>(first->size()));
    level = std::move(next);
  }
  for (const Attribute* attribute : level) weights.values.push_back(read_weight(*attribute, dtype));
  return weights;
}

Weights in_axis_order(const NestedWeights& weights, const std::vector<int>& axes) {
  std::vector<std::int64_t> strides(axes.size(), 1);
  for (std::size_t k = 0; k < axes.size(); ++k) {
    for (std::size_t other = 0; other < axes.size(); ++other) {
      if (axes[other] > axes[k]) strides[k] *= weights.sizes[other];
    }
  }
  Weights ordered(weights.values.size());
  for (std::size_t from = 0; from < ordered.size(); ++from) {
    std::size_t to = 0;
    std::size_t rest = from;
    for (std::size_t k = axes.size(); k-- > 0; rest /= weights.sizes[k]) {
      to += rest % weights.sizes[k] * strides[k];
    }
    ordered[to] = weights.values[from];
  }
  return ordered;
}

std::optional<Factors> factorise(const Weights& weights, std::size_t rows, DType dtype) {
  std::size_t last = 0;
  std::size_t largest = 0;
  for (std::size_t at = 0; at < weights.size(); ++at) {
    if (!std::isfinite(weights[at]) || (!is_float(dtype) && std::abs(weights[at]) > INT32_MAX))
      return {};
    if (weights[at] != 0) last = at;
    if (std::abs(weights[at]) > std::abs(weights[largest])) largest = at;
  }
  if (weights[last] == 0) return {};
  const double epsilon = dtype == DType::f32 ? std::numeric_limits<float>::epsilon()
                                             : std::numeric_limits<double>::epsilon();
  // Four weights and their ratio are each rounded by up to half of epsilon.
  const double tolerance =
      std::all_of(weights.begin(), weights.end(), is_short_fraction) ? 0 : 2.5 * epsilon;
  for (const std::size_t pivot : {last, largest}) {
    for (const bool divide_inner : {true, false}) {
      auto factors = cross_at(weights, weights.size() / rows, pivot, divide_inner, dtype);
      if (factors && reproduces(*factors, weights, tolerance)) return factors;
    }
  }
  return {};
}

}  // namespace mullion::detail
