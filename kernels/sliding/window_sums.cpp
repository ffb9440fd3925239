#include "mullion/kernels/sliding/window_sums.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "mullion/windows/expression/builder.h"

namespace mullion::detail {
namespace {

// Taps of equal weight are added before they are multiplied. Of floats no more than this many are,
// since their sum can overflow where their products would not.
constexpr int most_alike = 8;
// Each multiply-add waits for the one before it, so a long sum is made of several.
constexpr std::int64_t longest_chain = 9;

struct Weighted {
  Expr value;
  Weight weight;
  int count = 1;
};

Expr plus_product(Expr sum, Expr value, Weight weight) {
  const Expr factor = is_float(value.type()) ? value.number(static_cast<double>(weight))
                                             : value.bits(wrapped(weight));
  if (sum.id < 0) return weight == 1 ? value : value * factor;
  if (std::abs(weight) == 1) return weight > 0 ? sum + value : sum - value;
  return is_float(value.type()) ? apply(Opcode::fma, value, factor, sum) : sum + value * factor;
}

Expr weighted_sum(const std::vector<Weighted>& terms) {
  std::vector<Weighted> groups;
  for (const Weighted& term : terms) {
    const auto group = std::find_if(groups.begin(), groups.end(), [&](const Weighted& other) {
      return std::abs(other.weight) == std::abs(term.weight) && std::isfinite(term.weight) &&
             (other.count < most_alike || !is_float(term.value.type()));
    });
    if (group == groups.end()) {
      groups.push_back(term);
      continue;
    }
    if (group->weight == term.weight) {
      group->value = group->value + term.value;
    } else if (group->weight > 0) {
      group->value = group->value - term.value;
    } else {
      *group = {term.value - group->value, term.weight, group->count};
    }
    ++group->count;
  }
  // Starting with a weight of 1 saves a multiplication.
  std::stable_partition(groups.begin(), groups.end(),
                        [](const Weighted& g) { return g.weight == 1; });
  const std::int64_t length =
      ceil_div(std::ssize(groups), ceil_div(std::ssize(groups), longest_chain));
  Expr total;
  Expr chain;
  for (std::int64_t k = 0; k < std::ssize(groups); ++k) {
    chain = plus_product(chain, groups[k].value, groups[k].weight);
    if ((k + 1) % length == 0 || k + 1 == std::ssize(groups))
      total = plus_product(total, std::exchange(chain, {}), 1);
  }
  return total;
}

class WindowWriter {
 public:
  WindowWriter(DType type, const Slides& slides)
      : type_(type), slides_(slides), axes_(tapped_axes(slides)) {}

  // Over the tapped axes from `level` on, with the ones before at `tap`.
  Expr stencil(const Weights& weights, int level = 0, Tap tap = {}) {
    std::vector<Weighted> terms;
    const std::optional<Factors> factors =
        level + 1 < axes_.rank() ? factorise(weights, slides_[axes_[level]].size, type_)
                                 : std::nullopt;
    const Weights& outer = factors ? factors->outer : weights;
    for (std::int64_t k = 0; k < std::ssize(outer); ++k) {
      if (outer[k] == 0) continue;
      for (std::int64_t rest = k, at = factors ? level : axes_.rank() - 1; at >= level; --at) {
        const Slide& slide = slides_[axes_[static_cast<int>(at)]];
        tap.at[axes_[static_cast<int>(at)]] = rest % slide.size * slide.dilation;
        rest /= slide.size;
      }
      terms.push_back(
          {factors ? stencil(factors->inner, level + 1, tap) : builder_.tap(type_, tap), outer[k]});
    }
    return terms.empty() ? builder_.constant(type_, 0) : weighted_sum(terms);
  }

  Expr pool(Reduction kind, double scale, int level = 0, Tap tap = {}) {
    if (level == axes_.rank()) return builder_.tap(type_, tap);
    const Slide& slide = slides_[axes_[level]];
    Expr total;
    for (std::int64_t k = 0; k < slide.size; ++k) {
      tap.at[axes_[level]] = k * slide.dilation;
      const Expr next = pool(kind, scale, level + 1, tap);
      if (kind == Reduction::max || kind == Reduction::min) {
        total = k == 0                   ? next
                : kind == Reduction::max ? maximum(next, total)
                                         : minimum(next, total);
      } else {
        total = plus_product(total, next, level + 1 == axes_.rank() ? scale : 1);
      }
    }
    return total;
  }

  Expression finish(Expr result) const { return builder_.finish({&result.id, 1}); }

 private:
  DType type_;
  const Slides& slides_;
  PerAxis<int> axes_;
  ExpressionBuilder builder_;
};

}  // namespace

Expression stencil_expression(DType type, const Slides& slides, const Weights& weights) {
  WindowWriter writer(type, slides);
  return writer.finish(writer.stencil(weights));
}

Expression pool_expression(DType type, const Slides& slides, Reduction kind) {
  WindowWriter writer(type, slides);
  const double count = tap_count(slides);
  const double scale = kind == Reduction::mean ? scale_of_mean(count) : 1;
  const Expr total = writer.pool(kind, scale);
  const bool divides = kind == Reduction::mean && count * scale != 1;
  return writer.finish(divides ? total / total.number(count * scale) : total);
}

double scale_of_mean(double count) { return std::exp2(-std::ceil(std::log2(count))); }

}  // namespace mullion::detail
