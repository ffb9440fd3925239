// The typed functions of scatter_add and histogram.
#include <cmath>

#include "mullion/core/detail/text.h"
#include "mullion/kernels/detail/op.h"
#include "mullion/kernels/ops.h"

namespace mullion::detail {

Value apply_scatter_add(const Value& values, const std::vector<Value>& indices,
                        const Shape& shape) {
  std::vector<Value> inputs = {values};
  inputs.insert(inputs.end(), indices.begin(), indices.end());
  return apply_built_in("scatter_add", inputs, {{"shape", list_attribute(shape)}})[0];
}

Value apply_histogram(const Value& x, std::int64_t bins) {
  return apply_built_in("histogram", {x}, {{"bins", bins}})[0];
}

// In f64, which holds every element of up to 32 bits, and tells it from the edge of a bin. Dividing
// last keeps an element on its edge where that is exact.
Value apply_histogram(const Value& x, std::int64_t bins, double low, double high) {
  constexpr std::int64_t most_bins = 1 << 30;
  const auto count = static_cast<double>(bins);
  if (bins < 1 || bins > most_bins || !(low < high) || !std::isfinite((high - low) * count)) {
    fail(ErrorCode::invalid_argument, "histogram of ", describe(x), ": needs 1 to ", most_bins,
         " bins over a finite range that is not empty, but has ", bins, " from ", low, " to ",
         high);
  }
  const Value wide = cast(x, DType::f64);
  const Value bin = cast(min((wide - low) * count / (high - low), count - 1), DType::i32);
  const Value inside =
      apply_binary("and", apply_binary("ge", wide, low), apply_binary("le", wide, high));
  return apply_histogram(apply_select(inside, bin, -1), bins);
}

}  // namespace mullion::detail
