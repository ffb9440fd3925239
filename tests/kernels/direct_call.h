// Calls a built-in kernel without a scheduler, on memory of any layout.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "mullion/core/detail/walk.h"
#include "mullion/kernels/services.h"
#include "mullion/windows/detail/access.h"
#include "mullion/windows/detail/graph_data.h"
#include "tests/support/random.h"

namespace mullion::test {

// Row-major elements, each in the low bytes of a word.
using ElementBits = std::vector<std::uint64_t>;

inline const detail::Node& producer_of(const Value& value) {
  return *detail::GraphAccess::lists(value).nodes[detail::GraphAccess::info(value).producer];
}

// An expression gets the code of the best instruction set that Highway may use. It is unrolled only
// as far as it must be.
inline detail::Compute runnable(const detail::Node& node) {
  detail::Compute compute = std::get<detail::Compute>(node.body);
  if (!compute.expression || volume(compute.domain) == 0) return compute;
  const Box beyond = Box::filled(compute.domain.rank(), {0, 1 << 20});
  compute.step = detail::choose_steps(compute, beyond);
  detail::implement(compute, detail::round_outwards(box_of(compute.domain), compute.step),
                    {.set = detail::host_instruction_set(), .streaming = 1}, node.op);
  return compute;
}

inline Kernel kernel_of(const detail::Node& node) { return runnable(node).kernel; }

// A view of its own memory, in which every other byte is a guard.
class GuardedOperand {
 public:
  // Dense without `random`. With it, rows may have gaps, and axes any order, step and direction.
  GuardedOperand(DType type, const Shape& shape, Random* random = nullptr) : size_(size_of(type)) {
    const bool scrambled = random && random->percent(25);
    const bool gaps = random && random->percent(50);
    std::vector<int> order = scrambled ? random->permutation(shape.rank()) : std::vector<int>();
    Index strides = shape;
    std::int64_t span = scrambled ? random->between(1, 3) : 1;
    std::int64_t corner = random ? random->pick({0, 0, 1, 5}) : 0;
    for (int k = shape.rank() - 1; k >= 0; --k) {
      const int axis = scrambled ? order[k] : k;
      const bool reversed = scrambled && random->percent(25);
      strides[axis] = reversed ? -span : span;
      if (reversed) corner += (shape[axis] - 1) * span;
      span = span * shape[axis] + (gaps ? random->pick({0, 3, 16}) : 0);
    }
    memory_.assign((span + 8) * size_ + 128, guard);
    std::byte* first = memory_.data() + 64 - reinterpret_cast<std::uintptr_t>(memory_.data()) % 64;
    view_ = AnyView(first + corner * size_, type, shape, strides);
    detail::for_each_index(view_.box(), [&](const Index& index) {
      std::int64_t offset = corner;
      for (int axis = 0; axis < shape.rank(); ++axis) offset += index[axis] * strides[axis];
      elements_.push_back(first + offset * size_);
    });
  }
  GuardedOperand(GuardedOperand&&) = default;

  const AnyView& view() const { return view_; }

  void write(const ElementBits& values) {
    for (std::size_t i = 0; i < values.size(); ++i) std::memcpy(elements_[i], &values[i], size_);
  }

  ElementBits read() const {
    ElementBits values(elements_.size());
    for (std::size_t i = 0; i < values.size(); ++i) std::memcpy(&values[i], elements_[i], size_);
    return values;
  }

  bool guards_are_intact() const {
    std::vector<std::byte> rest = memory_;
    for (const std::byte* at : elements_) std::memset(&rest[at - memory_.data()], int{0xa5}, size_);
    const std::vector<std::byte> untouched(rest.size(), guard);
    return std::memcmp(rest.data(), untouched.data(), rest.size()) == 0;
  }

 private:
  static constexpr std::byte guard{0xa5};

  int size_;
  std::vector<std::byte> memory_;
  std::vector<std::byte*> elements_;
  AnyView view_;
};

inline bool has_sign(DType type) { return type >= DType::i8 && type <= DType::i64; }

struct FloatFormat {
  int fraction_bits;
  int bias;
};

inline FloatFormat format_of(DType type) {
  constexpr FloatFormat formats[] = {{10, 15}, {7, 127}, {23, 127}, {52, 1023}};
  return formats[static_cast<int>(type) - static_cast<int>(DType::f16)];
}

// The number that an element stands for. A long double holds every one exactly.
inline long double number_in(DType type, std::uint64_t bits) {
  const int unused = 64 - 8 * size_of(type);
  const auto extended = static_cast<std::int64_t>(bits << unused) >> unused;
  if (type == DType::boolean) return bits << unused != 0;
  if (has_sign(type)) return extended;
  if (!is_float(type)) return bits << unused >> unused;
  const auto [digits, bias] = format_of(type);
  const std::uint64_t one = std::uint64_t{1} << digits;
  const std::uint64_t fraction = bits & (one - 1);
  const int exponent = static_cast<int>(bits >> digits) & (2 * bias + 1);
  long double size = std::ldexp(static_cast<long double>(fraction + (exponent > 0 ? one : 0)),
                                std::max(exponent, 1) - bias - digits);
  if (exponent == 2 * bias + 1) size = fraction == 0 ? INFINITY : NAN;
  return extended < 0 ? -size : size;
}

}  // namespace mullion::test
