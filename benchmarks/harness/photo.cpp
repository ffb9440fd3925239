#include "benchmarks/harness/photo.h"

#include <cmath>
#include <random>
#include <vector>

namespace mullion::bench {
namespace {

template <class T>
double mean_difference_of(const Tensor& a, const Tensor& b) {
  const auto* first = static_cast<const T*>(a.view().data());
  const auto* second = static_cast<const T*>(b.view().data());
  const std::int64_t count = volume(a.shape());
  double sum = 0;
  for (std::int64_t k = 0; k < count; ++k)
    sum += std::abs(static_cast<double>(first[k]) - second[k]);
  return sum / static_cast<double>(count);
}

}  // namespace

Tensor make_photo(std::int64_t height, std::int64_t width) {
  const auto wave = [](std::int64_t count, std::int64_t channels) {
    std::vector<int> levels;
    for (std::int64_t at = 0; at < count; ++at) {
      const double angle = 20.0 * static_cast<double>(at) / static_cast<double>(count);
      for (int c = 0; c < channels; ++c)
        levels.push_back(static_cast<int>(60 + 60 * std::sin(angle + c)));
    }
    return levels;
  };
  const std::vector<int> across = wave(width, 3);
  Tensor photo(DType::u8, {height, width, 3});
  auto* out = static_cast<std::uint8_t*>(photo.view().mutable_data());
  std::minstd_rand grain(1);
  for (const int down : wave(height, 1)) {
    for (const int level : across) *out++ = static_cast<std::uint8_t>(down + level + grain() % 8);
  }
  return photo;
}

double mean_difference(const Tensor& a, const Tensor& b) {
  return a.type() == DType::u8 ? mean_difference_of<std::uint8_t>(a, b)
                               : mean_difference_of<float>(a, b);
}

}  // namespace mullion::bench
