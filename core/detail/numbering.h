// Value numbering: a list in which equal items share one position.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>
#include <vector>

namespace mullion::detail {

// Items are compared and hashed as bytes.
template <class T>
class Numbering {
  static_assert(std::has_unique_object_representations_v<T> && sizeof(T) % 8 == 0);

 public:
  // The item's position, at which it is appended if it is new.
  int number(const T& item) {
    if (2 * items_.size() >= slots_.size()) grow();
    int& slot = slot_of(item);
    if (slot < 0) {
      slot = size();
      items_.push_back(item);
    }
    return slot;
  }

  int size() const { return static_cast<int>(items_.size()); }
  const T& operator[](int number) const { return items_[number]; }
  const std::vector<T>& items() const& { return items_; }
  std::vector<T> items() && { return std::move(items_); }

 private:
  int& slot_of(const T& item) {
    std::uint64_t words[sizeof(T) / 8];
    std::memcpy(words, &item, sizeof item);
    std::uint64_t hash = 0;
    for (const std::uint64_t word : words) hash = (hash ^ word ^ hash >> 29) * 0x9e3779b97f4a7c15;
    for (std::size_t at = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15 >> 32;; ++at) {
      int& slot = slots_[at & (slots_.size() - 1)];
      if (slot < 0 || std::memcmp(&items_[slot], &item, sizeof item) == 0) return slot;
    }
  }

  void grow() {
    slots_.assign(std::max<std::size_t>(16, 4 * slots_.size()), -1);
    items_.reserve(slots_.size() / 2);
    for (int number = 0; number < size(); ++number) slot_of(items_[number]) = number;
  }

  std::vector<T> items_;
  std::vector<int> slots_;
};

}  // namespace mullion::detail
