// conv, conv_transpose and matmul. Each element is a sum of products, with an error bound.
#include <cmath>
#include <limits>

#include "tests/support/meaning.h"

namespace mullion::test {
namespace {

class SumOfProducts {
 public:
  explicit SumOfProducts(DType dtype) : dtype_(dtype) {}

  void add(std::uint64_t a, std::uint64_t b) {
    const Exact product = value_of(a, dtype_) * value_of(b, dtype_);
    sum_ += product;
    magnitude_ += std::abs(product);
    ++count_;
  }

  std::uint64_t result(Reader& reader) const {
    reader.slack = dtype_ == DType::f64 ? error<double>() : error<float>();
    return bits_of(sum_, dtype_);
  }

 private:
  // Where a partial sum may overflow, any result is right.
  template <class T>
  Exact error() const {
    using Limits = std::numeric_limits<T>;
    if (!(magnitude_ < Limits::max() / 16)) return INFINITY;
    return (count_ + 2) * (magnitude_ * Limits::epsilon() + Limits::min());
  }

  DType dtype_;
  Exact sum_ = 0;
  Exact magnitude_ = 0;
  int count_ = 0;
};

class ConvMeaning {
 public:
  ConvMeaning(const Op& op, const Operands& inputs)
      : inputs_(inputs), transposed_(op.name == "conv_transpose") {
    const Fields fields(op.attributes);
    const Shape& x = inputs[0]->shape;
    const Shape& weights = inputs[1]->shape;
    const int count = x.rank() - 2;
    const std::int64_t groups = fields.integer("groups", 1);
    strides_ = fields.integers("strides", Integers(count, 1));
    dilations_ = fields.integers("dilations", Integers(count, 1));
    const Integers more = fields.integers("output_padding", Integers(count, 0));
    for (const Mode mode : modes_of(fields, "border", count)) modes_.push_back(mode);
    fill_ = fill_of(DType::f32, fields);
    shape = {x[0], transposed_ ? weights[1] * groups : weights[0]};
    channels_ = x[1] / groups;
    outputs_ = shape[1] / groups;
    for (int a = 0; a < count; ++a) {
      const auto pad = [&](int side) {
        const Attribute* pads = fields.find("pads");
        return pads != nullptr ? integer_of(items_of(items_of(*pads)[a])[side]) : 0;
      };
      const std::int64_t span = (weights[2 + a] - 1) * dilations_[a] + 1;
      before_.push_back(pad(0));
      window_.push_back({0, span});
      shape.push_back(transposed_ ? (x[2 + a] - 1) * strides_[a] + span + more[a] - pad(0) - pad(1)
                                  : (x[2 + a] + pad(0) + pad(1) - span) / strides_[a] + 1);
    }
  }

  std::uint64_t operator()(const Index& index, Reader& reader) const {
    SumOfProducts sum(DType::f32);
    if (inputs_.size() > 2) sum.add(reader.read(2, {index[1]}), bits_of(1, DType::f32));
    for (std::int64_t c = 0; c < channels_; ++c) {
      for_each_index(window_, [&](const Index& offset) { add(index, c, offset, reader, sum); });
    }
    return sum.result(reader);
  }

  Shape shape;

 private:
  // The gaps of a dilated window count for the validity of a conv, as they do for a stencil's.
  void add(const Index& index, std::int64_t c, const Index& offset, Reader& reader,
           SumOfProducts& sum) const {
    Index from = {index[0], index[1] / outputs_ * channels_ + c};
    Index tap = transposed_ ? Index{from[1], index[1] % outputs_} : Index{index[1], c};
    bool is_tap = true;
    for (int a = 0; a < offset.rank(); ++a) {
      is_tap = is_tap && offset[a] % dilations_[a] == 0;
      tap.push_back(offset[a] / dilations_[a]);
      const std::int64_t spread = index[2 + a] + before_[a] - offset[a];
      from.push_back(transposed_ ? spread / strides_[a]
                                 : index[2 + a] * strides_[a] + offset[a] - before_[a]);
      const bool lands = spread >= 0 && spread % strides_[a] == 0;
      if (transposed_ && !(is_tap && lands && from.back() < inputs_[0]->shape[2 + a])) return;
    }
    const std::uint64_t x = reader.read(0, from, modes_, fill_);
    if (is_tap) sum.add(x, reader.read(1, tap));
  }

  Operands inputs_;
  bool transposed_;
  std::int64_t channels_ = 0;  // Of a group, like the next.
  std::int64_t outputs_ = 0;
  Integers strides_;
  Integers dilations_;
  Integers before_;
  Box window_;
  PerAxis<Mode> modes_ = {Mode::undefined, Mode::undefined};
  std::uint64_t fill_ = 0;
};

Meaning matmul_meaning(const Operands& inputs) {
  const Shape a = inputs[0]->shape;
  const Shape b = inputs[1]->shape;
  Array rows;
  Array columns;
  (rows.shape = a).back() = 1;
  (columns.shape = b)[b.rank() - 2] = 1;
  const DType dtype = inputs[0]->type.dtype;
  const auto element = [=](const Index& index, Reader& reader) {
    SumOfProducts sum(dtype);
    Index left = broadcast_index(rows.shape, index);
    Index right = broadcast_index(columns.shape, index);
    for (std::int64_t k = 0; k < a.back(); ++k) {
      left.back() = right[b.rank() - 2] = k;
      sum.add(reader.read(0, left), reader.read(1, right));
    }
    return sum.result(reader);
  };
  return {dtype, broadcast_of({&rows, &columns}), element, true};
}

}  // namespace

std::optional<Meaning> dense_meaning(const Op& op, const Operands& inputs) {
  if (op.name == "matmul") return matmul_meaning(inputs);
  if (!op.name.starts_with("conv")) return std::nullopt;
  const ConvMeaning meaning(op, inputs);
  return Meaning{DType::f32, meaning.shape, meaning, true};
}

}  // namespace mullion::test
