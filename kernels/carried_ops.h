// Positions of extremes, scans and scatters. Include ops.h, not this.
//
// All these are newer than release 1.0, so each gives way to a program's own function, as
// parameters.h describes.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "mullion/kernels/parameters.h"

namespace mullion {

struct ScanOptions {
  double decay = 1;  // Of floats.
  bool reverse = false;
};
struct PositionOptions {
  bool keep_dims = false;
};

namespace detail {

Value apply_position(std::string_view kind, const Value& x, int axis, bool keep_dims);
Value apply_scan(const Value& x, int axis, const ScanOptions& options);
Value apply_scatter_add(const Value& values, const std::vector<Value>& indices, const Shape& shape);
Value apply_histogram(const Value& x, std::int64_t bins);
Value apply_histogram(const Value& x, std::int64_t bins, double low, double high);

namespace newer {

// The first index on `axis` of the greatest element, or of a NaN, as i64.
template <int = 0>
Value argmax(Arg<Value> x, Arg<int> axis, const PositionOptions& options = {}) {
  return apply_position("argmax", *x, *axis, options.keep_dims);
}
template <int = 0>
Value argmin(Arg<Value> x, Arg<int> axis, const PositionOptions& options = {}) {
  return apply_position("argmin", *x, *axis, options.keep_dims);
}

// y[i] = x[i] + decay * y[i - 1] along `axis`: a running sum, or a recursive filter.
template <int = 0>
Value scan(Arg<Value> x, Arg<int> axis, const ScanOptions& options = {}) {
  return apply_scan(*x, *axis, options);
}

// Adds each value into zeros of `shape`, at its indices: an integer tensor for each axis. All are
// broadcast together, and a value with an index outside is dropped.
template <int = 0>
Value scatter_add(Arg<Value> values, Arg<std::vector<Value>> indices, Arg<Shape> shape) {
  return apply_scatter_add(*values, *indices, *shape);
}

// How often each integer from 0 to bins - 1 occurs, as i64.
template <int = 0>
Value histogram(Arg<Value> x, Arg<std::int64_t> bins) {
  return apply_histogram(*x, *bins);
}
// How many elements fall into each of `bins` equal parts of [low, high]. The last includes `high`.
template <int = 0>
Value histogram(Arg<Value> x, Arg<std::int64_t> bins, Arg<double> low, Arg<double> high) {
  return apply_histogram(*x, *bins, *low, *high);
}

}  // namespace newer
}  // namespace detail
}  // namespace mullion
