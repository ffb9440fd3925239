// PerAxis<T> holds one T for each axis of a tensor, outermost first, without allocating.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <span>

namespace mullion {

inline constexpr int max_rank = 8;

namespace detail {
[[noreturn]] void throw_rank_limit(std::int64_t rank);
}  // namespace detail

template <class T>
class PerAxis {
 public:
  using value_type = T;

  PerAxis() = default;
  PerAxis(std::initializer_list<T> values) : PerAxis(std::span(values.begin(), values.size())) {}
  explicit PerAxis(std::span<const T> values) {
    for (const T& value : values) push_back(value);
  }
  static PerAxis filled(int rank, const T& value) {
    PerAxis result;
    for (int axis = 0; axis < rank; ++axis) result.push_back(value);
    return result;
  }

  int rank() const { return rank_; }
  T& operator[](int axis) { return values_[axis]; }
  const T& operator[](int axis) const { return values_[axis]; }
  T& back() { return values_[rank_ - 1]; }
  const T& back() const { return values_[rank_ - 1]; }
  T* begin() { return values_.data(); }
  T* end() { return values_.data() + rank_; }
  const T* begin() const { return values_.data(); }
  const T* end() const { return values_.data() + rank_; }

  void push_back(const T& value) {
    if (rank_ == max_rank) detail::throw_rank_limit(rank_ + 1);
    values_[rank_++] = value;
  }

  friend bool operator==(const PerAxis& a, const PerAxis& b) {
    if (a.rank_ != b.rank_) return false;
    for (int axis = 0; axis < a.rank_; ++axis) {
      if (!(a[axis] == b[axis])) return false;
    }
    return true;
  }

 private:
  int rank_ = 0;
  std::array<T, max_rank> values_{};
};

// One integer per axis: an element's position, strides, steps or tile extents.
using Index = PerAxis<std::int64_t>;
using Shape = Index;

// The number of elements. Throws if an extent is negative or the product overflows 63 bits.
std::int64_t volume(const Shape& shape);

std::ostream& operator<<(std::ostream& out, const Index& index);  // [2, 3]

}  // namespace mullion
