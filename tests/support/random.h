// Seeded choices that are the same with every standard library.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

namespace mullion::test {

// Each bit of the result depends on every bit of both arguments.
constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
  hash = (hash ^ (hash >> 31)) * 0x9e3779b97f4a7c15U + value + 1;
  hash = (hash ^ (hash >> 32)) * 0xd6e8feb86659fd93U;
  return hash ^ (hash >> 29);
}

class Random {
 public:
  explicit Random(std::uint64_t seed) : seed_(mix(seed, 0)) {}

  std::uint64_t bits() { return mix(seed_, count_++); }
  // Both ends are included.
  std::int64_t between(std::int64_t first, std::int64_t last) {
    return first + static_cast<std::int64_t>(bits() % static_cast<std::uint64_t>(last - first + 1));
  }
  int below(std::int64_t count) { return static_cast<int>(between(0, count - 1)); }
  bool percent(int chance) { return below(100) < chance; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[below(choices.size())];
  }
  std::vector<int> permutation(int count) {
    std::vector<int> order(count);
    for (int k = 0; k < count; ++k) {
      order[k] = k;
      std::swap(order[k], order[below(k + 1)]);
    }
    return order;
  }

 private:
  std::uint64_t seed_;
  std::uint64_t count_ = 0;
};

}  // namespace mullion::test
