// A mean of finite numbers is finite, though their sum may not be. The fast loops do not guard
// against that. Instead, a mean that comes out infinite or NaN is taken again here, from elements
// scaled down by a power of two. It stays so only if one of its elements is. A carried mean does
// this for each block, while that is still in the cache.
#include <algorithm>
#include <cmath>
#include <limits>

#include "mullion/kernels/reduce/reducer.h"

namespace mullion::detail {
namespace {

template <class T, class Result>
Result scaled_mean(const ReduceTile& tile, const std::byte* in) {
  constexpr double scale = 0x1p-64;  // No sequence has 2^64 elements.
  constexpr std::int64_t block = 64;
  long double total = 0;
  ReduceCursor cursor(tile.reduced, 0);
  std::int64_t count = 0;
  do {
    count = std::min(cursor.left(), block);
    double sum = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      sum += scale * *reinterpret_cast<const T*>(in + cursor.in() + i * tile.reduced[0].in);
    }
    total += sum;
  } while (!std::isnan(total) && cursor.advance(count));
  const long double mean = total / tile.divisor / scale;
  // Rounding must not carry a mean of the largest numbers past them.
  constexpr long double largest = std::numeric_limits<Result>::max();
  return static_cast<Result>(std::isfinite(total) ? std::clamp(mean, -largest, largest) : total);
}

template <class T, class Result>
void retake_means_of(const ReduceTile& tile) {
  ReduceCursor result(tile.kept, 0);
  ReduceCursor channel(tile.channels, 0);
  do {
    auto& mean = *reinterpret_cast<Result*>(tile.out + result.out() + channel.out());
    if (!std::isfinite(mean))
      mean = scaled_mean<T, Result>(tile, tile.in + result.in() + channel.in());
  } while (channel.advance() || result.advance());
}

}  // namespace

void retake_overflowed_means(const ReduceTile& tile) {
  const bool narrow = tile.folds.result_size == sizeof(float);
  if (tile.folds.size == sizeof(float)) {
    (narrow ? retake_means_of<float, float> : retake_means_of<float, double>)(tile);
  } else {
    (narrow ? retake_means_of<double, float> : retake_means_of<double, double>)(tile);
  }
}

}  // namespace mullion::detail
