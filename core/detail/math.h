// Integer arithmetic on coordinates. Divisors are positive.
#pragma once

#include <cstdint>

namespace mullion::detail {

inline constexpr std::int64_t cache_line = 64;

constexpr std::int64_t floor_div(std::int64_t a, std::int64_t b) { return a / b - (a % b < 0); }
constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return a / b + (a % b > 0); }
constexpr std::int64_t floor_mod(std::int64_t a, std::int64_t b) {
  return a % b + (a % b < 0 ? b : 0);
}
constexpr std::int64_t round_down(std::int64_t a, std::int64_t b) { return floor_div(a, b) * b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t b) { return ceil_div(a, b) * b; }

// These throw Error(limit) on overflow.
std::int64_t checked_add(std::int64_t a, std::int64_t b);
std::int64_t checked_mul(std::int64_t a, std::int64_t b);

}  // namespace mullion::detail
