// Two views share a byte if one that is counted up from the lowest byte of the first is also
// counted down from the highest byte of the second. So the distance between those two ends must be
// a sum of the strides of both views, each taken fewer times than its extent, and of steps within
// an element. The search tries the largest stride first, and skips what the smaller ones cannot
// make up, by their total or by their common divisor.
//
// For example, channels 0 and 1 of u8[4, 3] have the bytes 0, 3, 6, 9 and 1, 4, 7, 10. The distance
// from 0 to 10 is no multiple of the only stride, 3, so they do not overlap.
#include "mullion/core/detail/overlap.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>

#include "mullion/core/detail/math.h"

namespace mullion::detail {
namespace {

// The sums that take each stride up to `most` times.
class StrideSums {
 public:
  void add(const AnyView& view) {
    const int size = size_of(view.dtype());
    add(1, size - 1);
    for (int axis = 0; axis < view.rank(); ++axis) {
      const std::int64_t most = view.box()[axis].extent() - 1;
      if (most > 0) add(std::abs(view.strides()[axis]) * size, most);
    }
  }

  bool may_reach(std::int64_t sum) {
    std::sort(terms_.begin(), terms_.begin() + count_,
              [](const Term& a, const Term& b) { return a.stride < b.stride; });
    for (int k = 1; k < count_; ++k) {
      terms_[k].below = terms_[k - 1].below + terms_[k - 1].stride * terms_[k - 1].most;
      terms_[k].divisor = std::gcd(terms_[k - 1].divisor, terms_[k - 1].stride);
    }
    return search(count_ - 1, sum);
  }

 private:
  struct Term {
    std::int64_t stride = 0;
    std::int64_t most = 0;
    std::int64_t below = 0;    // The largest sum of the smaller terms.
    std::int64_t divisor = 0;  // Of all their sums.
  };

  void add(std::int64_t stride, std::int64_t most) {
    if (stride == 0 || most == 0) return;
    int k = 0;
    while (k < count_ && terms_[k].stride != stride) ++k;
    count_ = std::max(count_, k + 1);
    terms_[k] = {stride, terms_[k].most + most};
  }

  bool search(int k, std::int64_t sum) {
    if (k < 0) return sum == 0;
    const Term& term = terms_[k];
    if (sum % std::gcd(term.stride, term.divisor) != 0) return false;
    const std::int64_t least = std::max<std::int64_t>(ceil_div(sum - term.below, term.stride), 0);
    for (std::int64_t n = std::min(term.most, floor_div(sum, term.stride)); n >= least; --n) {
      if (--budget_ < 0 || search(k - 1, sum - n * term.stride)) return true;
    }
    return false;
  }

  std::array<Term, 2 * max_rank + 1> terms_;
  int count_ = 0;
  int budget_ = 1 << 16;
};

}  // namespace

bool overlap(const AnyView& a, const AnyView& b) {
  if (is_empty(a.box()) || is_empty(b.box())) return false;
  const std::int64_t apart =
      reinterpret_cast<std::intptr_t>(b.data()) - reinterpret_cast<std::intptr_t>(a.data());
  const Interval first = byte_span(a);
  const Interval second = byte_span(b);
  if (intersect(first, {apart + second.lo, apart + second.hi}).is_empty()) return false;
  StrideSums sums;
  sums.add(a);
  sums.add(b);
  return sums.may_reach(apart + second.hi - 1 - first.lo);
}

bool may_overlap_itself(const AnyView& view) {
  if (is_empty(view.box())) return false;
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.box()[axis].extent() == 1) continue;
    const std::int64_t stride = std::abs(view.strides()[axis]);
    std::int64_t covered = 1;
    for (int other = 0; other < view.rank(); ++other) {
      const std::int64_t smaller = std::abs(view.strides()[other]);
      if (other != axis && smaller <= stride) covered += smaller * (view.box()[other].extent() - 1);
    }
    if (stride < covered) return true;
  }
  return false;
}

}  // namespace mullion::detail
