// The typed forms of stencil, pool, shift and resize. They spell out fields, and the ops check
// them.
#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "mullion/core/detail/text.h"
#include "mullion/kernels/detail/op.h"
#include "mullion/kernels/ops.h"
#include "mullion/kernels/sizing.h"

namespace mullion {
namespace {

template <class Numbers>
Attribute::List number_list(const Numbers& numbers) {
  return Attribute::List(numbers.begin(), numbers.end());
}

template <class Numbers>
void add_if_given(Attributes& fields, const char* field, const Numbers& numbers) {
  if (numbers.begin() != numbers.end()) fields.emplace_back(field, number_list(numbers));
}

// The names are in the order of the enumerators. A value that has none is left for the op to
// refuse.
template <class Enum>
Attribute enumerator_name(Enum value, std::initializer_list<const char*> names) {
  const auto index = static_cast<std::size_t>(value);
  return index < names.size() ? Attribute(names.begin()[index]) : Attribute(index);
}

Value apply_sliding(const char* op, const Value& x, Attributes fields, const Border& border,
                    const SlidingOptions& options) {
  detail::add_border(fields, "border", border);
  add_if_given(fields, "axes", options.axes);
  add_if_given(fields, "anchor", options.anchor);
  add_if_given(fields, "strides", options.strides);
  add_if_given(fields, "dilations", options.dilations);
  return detail::apply_built_in(op, {x}, std::move(fields))[0];
}

Attribute nest_weights(const std::vector<double>& weights, const Shape& size) {
  Attribute::List level = number_list(weights);
  for (int axis = size.rank() - 1; axis >= 0; --axis) {
    Attribute::List lists;
    for (auto first = level.begin(); first != level.end(); first += size[axis]) {
      lists.emplace_back(Attribute::List(std::make_move_iterator(first),
                                         std::make_move_iterator(first + size[axis])));
    }
    level = std::move(lists);
  }
  return std::move(level[0]);
}

}  // namespace

Value detail::apply_shift(const Value& x, const Index& offsets, const Border& border,
                          const Axes& axes) {
  return apply_sliding("shift", x, {{"offsets", number_list(offsets)}}, border, {.axes = axes});
}

Value stencil(const Value& x, const Shape& size, const std::vector<double>& weights,
              const Border& border, const SlidingOptions& options) {
  if (weights.empty() || volume(size) != std::ssize(weights)) {
    detail::fail(ErrorCode::invalid_argument, "stencil: ", weights.size(),
                 " weights do not make a window of size ", size);
  }
  return apply_sliding("stencil", x, {{"weights", nest_weights(weights, size)}}, border, options);
}

Value pool(const Value& x, Reduction kind, const Shape& size, const Border& border,
           const SlidingOptions& options) {
  Attributes fields = {{"kind", enumerator_name(kind, {"sum", "mean", "max", "min", "median"})},
                       {"size", number_list(size)}};
  return apply_sliding("pool", x, std::move(fields), border, options);
}

Value detail::apply_resize(const Value& x, const Shape& sizes, std::string_view fit,
                           Interpolation mode, const ResizeOptions& options) {
  Attributes fields;
  if (sizes.rank() > 0 || options.scales.empty()) fields.emplace_back("sizes", number_list(sizes));
  fields.emplace_back("mode",
                      enumerator_name(mode, {"nearest", "linear", "cubic", "lanczos", "box"}));
  if (!fit.empty()) fields.emplace_back("fit", std::string(fit));
  add_if_given(fields, "axes", options.axes);
  add_if_given(fields, "scales", options.scales);
  if (options.coordinates != Coordinates::half_pixel) {
    fields.emplace_back("coordinates",
                        enumerator_name(options.coordinates,
                                        {"half_pixel", "pytorch_half_pixel", "half_pixel_symmetric",
                                         "align_corners", "asymmetric", "tf_half_pixel_for_nn"}));
  }
  if (options.rounding != Rounding::round_prefer_ceil) {
    fields.emplace_back(
        "rounding", enumerator_name(options.rounding,
                                    {"round_prefer_ceil", "round_prefer_floor", "floor", "ceil"}));
  }
  if (options.antialias) fields.emplace_back("antialias", true);
  if (options.cubic_a) fields.emplace_back("cubic_a", *options.cubic_a);
  if (options.exclude_outside) fields.emplace_back("exclude_outside", *options.exclude_outside);
  return apply_op("resize", {x}, std::move(fields))[0];
}

Value resize(const Value& x, const Shape& sizes, Interpolation mode, const ResizeOptions& options) {
  return detail::apply_resize(x, sizes, {}, mode, options);
}

}  // namespace mullion
