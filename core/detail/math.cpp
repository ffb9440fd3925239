#include "mullion/core/detail/math.h"

#include "mullion/core/detail/text.h"

namespace mullion::detail {

std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) {
    fail(ErrorCode::limit, "the size ", a, " + ", b, " overflows 63 bits");
  }
  return sum;
}

std::int64_t checked_mul(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    fail(ErrorCode::limit, "the size ", a, " * ", b, " overflows 63 bits");
  }
  return product;
}

}  // namespace mullion::detail
