#include "tests/support/reference_resize.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <string>

namespace mullion::test {
namespace {

struct WeightedInput {
  std::int64_t at;
  double weight;
};
using WeightedInputs = std::vector<WeightedInput>;

struct ResizeFilter {
  explicit ResizeFilter(const Fields& fields)
      : mode(fields.get<std::string>("mode")),
        antialias(fields.get<bool>("antialias")),
        exclude_outside(fields.get<bool>("exclude_outside", antialias)),
        a(fields.get<Scalar>("cubic_a", antialias ? -0.5 : -0.75).to_double()),
        rule(static_cast<Coordinates>(
            std::ranges::find(coordinates_names,
                              fields.get<std::string>("coordinates", "half_pixel")) -
            coordinates_names.begin())) {}

  double radius() const {
    return mode == "box" ? 0.5 : mode == "linear" ? 1 : mode == "cubic" ? 2 : 3;
  }

  double weight(double distance) const {
    const double t = std::abs(distance);
    if (mode == "box") return distance > -0.5 && distance <= 0.5 ? 1 : 0;
    if (t >= radius()) return 0;
    if (mode == "linear") return 1 - t;
    if (mode == "cubic")
      return t < 1 ? (t - 1) * ((a + 2) * t * t - t - 1) : a * (t - 1) * (t - 2) * (t - 2);
    const double angle = std::numbers::pi * t;
    return t == 0 ? 1 : 3 * std::sin(angle) * std::sin(angle / 3) / (angle * angle);
  }

  // Of output i of m, among n inputs.
  WeightedInputs taps(std::int64_t i, std::int64_t n, std::int64_t m) const {
    const InputPosition at = position_by(rule, i, n, m);
    if (mode == "nearest") return {{at.floor() + (2 * at.rest() >= at.denominator), 1}};
    // Where an input lies on the edge of a box, Pillow's double precision decides.
    const double scale = static_cast<double>(n) / static_cast<double>(m);
    const double stretch = antialias ? std::max(scale, 1.0) : 1;
    const std::int64_t origin = antialias && rule == Coordinates::half_pixel ? 0 : at.floor();
    const double centre =
        antialias && rule == Coordinates::half_pixel
            ? (static_cast<double>(i) + 0.5) * scale
            : static_cast<double>(at.rest()) / static_cast<double>(at.denominator) + 0.5;
    WeightedInputs result;
    double total = 0;
    const auto end = static_cast<std::int64_t>(std::floor(centre + radius() * stretch + 0.5));
    for (auto k = static_cast<std::int64_t>(std::floor(centre - radius() * stretch + 0.5)); k < end;
         ++k) {
      const std::int64_t inside = std::clamp<std::int64_t>(origin + k, 0, n - 1);
      if (exclude_outside && inside != origin + k) continue;
      if (result.empty() || result.back().at != inside) result.push_back({inside, 0});
      const double share = weight((static_cast<double>(k) - centre + 0.5) * (1 / stretch));
      result.back().weight += share;
      total += share;
    }
    for (WeightedInput& tap : result) tap.weight /= total;
    return result;
  }

  std::string mode;
  bool antialias;
  bool exclude_outside;
  double a;
  Coordinates rule;
};

class ResizedElement {
 public:
  ResizedElement(const Fields& fields, const Array& x) : dtype_(x.type.dtype), shape_(x.shape) {
    const ResizeFilter filter(fields);
    const Integers sizes = fields.integers("sizes");
    const Integers axes = fields.axes(x.shape.rank(), std::ssize(sizes));
    taps_.resize(x.shape.rank());
    for (std::size_t k = 0; k < axes.size(); ++k) {
      shape_[axes[k]] = sizes[k];
      for (std::int64_t i = 0; i < sizes[k]; ++i) {
        taps_[axes[k]].push_back(filter.taps(i, x.shape[axes[k]], sizes[k]));
      }
    }
    nearest_ = filter.mode == "nearest";
    fixed_point_ = filter.antialias && dtype_ == DType::u8;
  }

  const Shape& shape() const { return shape_; }

  std::uint64_t operator()(Index index, Reader& reader) const {
    if (nearest_) {
      for (int axis = 0; axis < index.rank(); ++axis) {
        if (!taps_[axis].empty()) index[axis] = taps_[axis][index[axis]][0].at;
      }
      return reader.read(0, index);
    }
    Terms terms;
    const Exact value = sum_from(0, index, reader, terms);
    if (!is_float(dtype_)) return bits_of(std::nearbyint(value), dtype_);
    reader.slack = dtype_ == DType::f64 ? terms.error<double>() : terms.error<float>();
    return bits_of(value, dtype_);
  }

 private:
  struct Terms {
    Exact count = 0;
    Exact magnitude = 0;

    // Where a sum may overflow, or a tap of weight 0 is not finite, any result will do.
    template <class T>
    Exact error() const {
      using Limits = std::numeric_limits<T>;
      if (!(magnitude <= Limits::max() / 16)) return INFINITY;
      return (count + 8) * (magnitude * Limits::epsilon() + Limits::min());
    }
  };

  // The axes before `axis` of the index are the input's already. So the last is resized first.
  Exact sum_from(int axis, Index index, Reader& reader, Terms& terms) const {
    if (axis == index.rank()) {
      const Exact value = value_of(reader.read(0, index), dtype_);
      terms = {terms.count + 1, terms.magnitude + std::abs(value)};
      return value;
    }
    if (taps_[axis].empty()) return sum_from(axis + 1, index, reader, terms);
    Exact sum = 0;
    for (const auto [at, weight] : taps_[axis][index[axis]]) {
      index[axis] = at;
      const Exact value = sum_from(axis + 1, index, reader, terms);
      if (weight != 0)
        sum += value * (fixed_point_ ? std::round(weight * 0x1p22) * 0x1p-22 : weight);
    }
    return fixed_point_ ? std::clamp<Exact>(std::floor(sum + 0.5), 0, 255) : sum;
  }

  DType dtype_;
  Shape shape_;
  std::vector<std::vector<WeightedInputs>> taps_;  // By axis and output. None if it is not resized.
  bool nearest_ = false;
  bool fixed_point_ = false;
};

}  // namespace

InputPosition position_by(Coordinates rule, std::int64_t i, std::int64_t n, std::int64_t m) {
  if (rule == Coordinates::asymmetric) return {i * n, m};
  if (rule == Coordinates::tf_half_pixel_for_nn) return {(2 * i + 1) * n, 2 * m};
  if (rule == Coordinates::align_corners) return {i * (n - 1), std::max<std::int64_t>(m - 1, 1)};
  if (rule == Coordinates::pytorch_half_pixel && m == 1) return {0, 1};
  return {(2 * i + 1) * n - m, 2 * m};
}

Meaning resize_meaning(const Fields& fields, const Array& x) {
  const ResizedElement element(fields, x);
  return {x.type, element.shape(), element};
}

}  // namespace mullion::test
