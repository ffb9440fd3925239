// A source of any size that costs about as much as a copy.
#pragma once

#include <algorithm>
#include <random>
#include <vector>

#include "mullion/core/detail/walk.h"
#include "mullion/scheduler/stream.h"

namespace mullion::bench {

// Floats from 0 to 1. Each row is a stretch of one random sequence.
class Grain final : public Source {
 public:
  explicit Grain(const Shape& shape) : shape_(shape), values_(shape.back() + starts) {
    std::minstd_rand random(1);
    std::uniform_real_distribution<float> uniform;
    for (float& value : values_) value = uniform(random);
  }

  StreamFormat format() const override {
    return {.type = DType::f32, .shape = shape_, .memory_bytes = 4 * std::ssize(values_)};
  }

  void read(const AnyView& into) override {
    auto* to = static_cast<float*>(into.mutable_data());
    detail::for_each_row(into.box(), [&](const Index& first) {
      const std::int64_t row = detail::position_of(first, shape_) / shape_.back();
      to = std::copy_n(&values_[row * 389 % starts + first.back()], into.box().back().extent(), to);
    });
  }

 private:
  static constexpr std::int64_t starts = 4093;

  Shape shape_;
  std::vector<float> values_;
};

}  // namespace mullion::bench
