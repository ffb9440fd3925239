// The compute ops. The order of a sum is the engine's choice, so sums come with an error bound.
#include <cmath>
#include <limits>
#include <stdexcept>

#include "tests/support/meaning.h"
#include "tests/support/reference_resize.h"

namespace mullion::test {
namespace {

// Slack that lets only the sign of a zero differ.
constexpr Exact either_zero = std::numeric_limits<double>::denorm_min();

Meaning cast_meaning(const Fields& fields, const Array& x) {
  const DType to = dtype_named(fields.get<std::string>("to"));
  const bool saturate = fields.get<bool>("saturate") && is_integer(to);
  return {to, x.shape, [=, from = x.type](const Index& index, Reader& reader) {
            Exact value = value_of(reader.read(0, index), from.dtype);
            if (from.quant) {
              value = (static_cast<float>(value) - static_cast<float>(from.quant->zero_point)) *
                      static_cast<float>(from.quant->scale);
            } else if (is_integer(from.dtype) && is_integer(to) && !saturate) {
              return wrapped(bits_of(value, value < 0 ? DType::i64 : DType::u64), to);
            }
            return bits_of(saturate ? std::nearbyint(value) : value, to);
          }};
}

std::uint64_t extreme(bool greatest, std::uint64_t a, std::uint64_t b, DType dtype) {
  const Exact x = value_of(a, dtype);
  const Exact y = value_of(b, dtype);
  return std::isnan(x) || (greatest ? x > y : x < y) ? a : b;
}

// A double has the digits to round an f32 result correctly.
double float_result(const std::string& op, double a, double b) {
  if (op == "add") return a + b;
  if (op == "sub") return a - b;
  if (op == "mul") return a * b;
  if (op == "div") return a / b;
  if (op == "neg") return -a;
  if (op == "abs") return std::abs(a);
  if (op == "sqrt") return std::sqrt(a);
  throw std::invalid_argument("the reference has no op " + op);
}

std::uint64_t arithmetic(const std::string& op, std::uint64_t a, std::uint64_t b, DType dtype) {
  if (op == "min" || op == "max") return extreme(op == "max", a, b, dtype);
  if (is_float(dtype)) {
    return bits_of(float_result(op, value_of(a, dtype), value_of(b, dtype)), dtype);
  }
  if (op == "add") return wrapped(a + b, dtype);
  if (op == "sub") return wrapped(a - b, dtype);
  if (op == "mul") return wrapped(a * b, dtype);
  return op == "neg" || value_of(a, dtype) < 0 ? wrapped(-a, dtype) : a;
}

Meaning elementwise_meaning(const Op& op, const Operands& inputs) {
  const Shape shape = broadcast_of(inputs);
  const DType dtype = inputs[0]->type.dtype;
  const auto scalar = bits_of(value_of(Fields(op.attributes).get<Scalar>("scalar")), dtype);
  const Exact slack = op.name == "min" || op.name == "max" ? either_zero : 0;
  return {dtype, shape, [=, name = op.name](const Index& index, Reader& reader) {
            const auto operand = [&](int k) {
              return reader.read(k, broadcast_index(inputs[k]->shape, index));
            };
            reader.slack = slack;
            return arithmetic(name, operand(0), inputs.size() > 1 ? operand(1) : scalar, dtype);
          }};
}

// Takes terms one by one, for a "sum", "mean", "max", "min" or "median".
class Total {
 public:
  Total(const std::string& kind, DType dtype)
      : picks_(kind == "max" || kind == "min"),
        greatest_(kind == "max"),
        mean_(kind == "mean"),
        median_(kind == "median"),
        dtype_(dtype) {}

  void add(std::uint64_t bits, Exact weight = 1) {
    if (median_) {
      terms_.push_back(bits);
    } else if (picks_) {
      bits_ = count_ == 0 ? bits : extreme(greatest_, bits_, bits, dtype_);
    } else {
      const Exact value = value_of(bits, dtype_);
      bits_ += bits * static_cast<std::int64_t>(weight);
      sum_ += weight * value;
      magnitude_ += std::abs(value) * std::max<Exact>(std::abs(weight), 1);
    }
    ++count_;
  }

  std::uint64_t result(Reader& reader) const {
    reader.slack = either_zero;
    if (median_) return middle();
    if (picks_ || !is_float(dtype_)) return wrapped(bits_, dtype_);
    const Exact share = mean_ ? count_ : 1;
    reader.slack = (dtype_ == DType::f32 ? error<float>() : error<double>()) / share + either_zero;
    return bits_of(sum_ / share, dtype_);
  }

 private:
  std::uint64_t middle() const {
    std::vector<std::uint64_t> sorted = terms_;
    std::sort(sorted.begin(), sorted.end(), [&](std::uint64_t a, std::uint64_t b) {
      const Exact x = value_of(a, dtype_);
      return !std::isnan(x) && !(x >= value_of(b, dtype_));  // NaN comes last.
    });
    return sorted[sorted.size() / 2];
  }

  // Where a partial sum may overflow, any result is right.
  template <class T>
  Exact error() const {
    using Limits = std::numeric_limits<T>;
    if (magnitude_ > Limits::max() / 16) return INFINITY;
    return (count_ + 8) * (magnitude_ * Limits::epsilon() + Limits::min());
  }

  bool picks_;
  bool greatest_;
  bool mean_;
  bool median_;
  DType dtype_;
  std::uint64_t bits_ = 0;
  Exact sum_ = 0;
  Exact magnitude_ = 0;
  std::int64_t count_ = 0;
  std::vector<std::uint64_t> terms_;
};

void flatten(const Attribute& nested, std::size_t depth, Integers& sizes,
             std::vector<Exact>& weights) {
  if (const auto* number = std::get_if<Scalar>(&nested.value)) {
    weights.push_back(value_of(*number));
    return;
  }
  if (sizes.size() == depth) sizes.push_back(std::ssize(items_of(nested)));
  for (const Attribute& item : items_of(nested)) flatten(item, depth + 1, sizes, weights);
}

// A stencil or a pool.
struct Sliding {
  Sliding(const Fields& fields, const Array& x)
      : kind(fields.get<std::string>("kind", "sum")),
        dtype(x.type.dtype),
        fill(fill_of(x.type, fields)),
        sizes(fields.integers("size")),
        modes(PerAxis<Mode>::filled(x.shape.rank(), Mode::undefined)) {
    if (fields.find("weights")) flatten(*fields.find("weights"), 0, sizes, weights);
    axes = fields.axes(x.shape.rank(), std::ssize(sizes));
    strides = fields.integers("strides", Integers(sizes.size(), 1));
    dilations = fields.integers("dilations", Integers(sizes.size(), 1));
    anchor = fields.integers("anchor");
    for (std::size_t k = 0; k < sizes.size(); ++k) {
      if (anchor.size() == k) anchor.push_back(sizes[k] / 2);
      modes[axes[k]] = modes_of(fields, "border", sizes.size())[k];
      window.push_back({0, (sizes[k] - 1) * dilations[k] + 1});
    }
  }

  // It reads the whole box, also between dilated taps and under zero weights.
  std::uint64_t operator()(const Index& index, Reader& reader) const {
    Total total(kind, dtype);
    std::size_t tap = 0;
    Index from = index;
    for_each_index(window, [&](const Index& offset) {
      bool is_tap = true;
      for (int k = 0; k < offset.rank(); ++k) {
        from[axes[k]] = index[axes[k]] * strides[k] - anchor[k] * dilations[k] + offset[k];
        is_tap = is_tap && (dilations[k] == 1 || offset[k] % dilations[k] == 0);
      }
      const std::uint64_t bits = reader.read(0, from, modes, fill);
      if (!is_tap) return;
      const Exact weight = weights.empty() ? 1 : weights[tap++];
      if (weight != 0) total.add(bits, weight);
    });
    return total.result(reader);
  }

  std::string kind;
  DType dtype;
  std::uint64_t fill;
  Integers sizes, axes, strides, dilations, anchor;
  std::vector<Exact> weights;
  PerAxis<Mode> modes;
  Box window;
};

Meaning sliding_meaning(const Fields& fields, const Array& x) {
  const Sliding sliding(fields, x);
  Shape shape = x.shape;
  for (std::size_t k = 0; k < sliding.axes.size(); ++k) {
    std::int64_t& extent = shape[sliding.axes[k]];
    extent = (extent + sliding.strides[k] - 1) / sliding.strides[k];
  }
  return {x.type, shape, sliding};
}

Meaning reduce_meaning(const Fields& fields, const Array& x) {
  const Integers axes = fields.axes(x.shape.rank(), 0);
  Shape kept = x.shape;
  Shape shape;
  for (int axis = 0; axis < kept.rank(); ++axis) {
    const bool reduced = std::count(axes.begin(), axes.end(), axis) > 0;
    if (reduced) kept[axis] = 1;
    if (!reduced || fields.get<bool>("keep_dims")) shape.push_back(kept[axis]);
  }
  const auto kind = fields.get<std::string>("kind");
  return {x.type, shape, [=, &x](const Index& index, Reader& reader) {
            Box box;
            for (const auto at : index_at(kept, flat_index(shape, index))) {
              box.push_back({at, at + 1});
            }
            for (const std::int64_t axis : axes) box[axis] = {0, x.shape[axis]};
            Total total(kind, x.type.dtype);
            for_each_index(box, [&](const Index& from) { total.add(reader.read(0, from)); });
            return total.result(reader);
          }};
}

}  // namespace

Meaning compute_meaning(const Op& op, const Operands& inputs) {
  const Fields fields(op.attributes);
  const Array& x = *inputs.at(0);
  Meaning meaning = [&] {
    if (op.name == "cast") return cast_meaning(fields, x);
    if (op.name == "stencil" || op.name == "pool") return sliding_meaning(fields, x);
    if (op.name == "resize") return resize_meaning(fields, x);
    if (op.name == "reduce") return reduce_meaning(fields, x);
    return elementwise_meaning(op, inputs);
  }();
  meaning.computed = true;
  return meaning;
}

}  // namespace mullion::test
