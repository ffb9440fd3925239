#include "mullion/scheduler/model/pack.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "mullion/core/detail/math.h"

namespace mullion::detail {
namespace {

class Arena {
 public:
  std::int64_t take(std::int64_t bytes) {
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit == by_size_.end()) {
      const std::int64_t offset = top_;
      top_ = checked_add(top_, bytes);
      peak_ = std::max(peak_, top_);
      return offset;
    }
    const auto [size, offset] = *fit;
    erase(by_offset_.find(offset));
    if (size > bytes) insert(offset + bytes, size - bytes);
    return offset;
  }

  void give_back(std::int64_t offset, std::int64_t bytes) {
    if (const auto next = by_offset_.find(offset + bytes); next != by_offset_.end()) {
      bytes += next->second;
      erase(next);
    }
    if (auto before = by_offset_.lower_bound(offset); before != by_offset_.begin()) {
      --before;
      if (before->first + before->second == offset) {
        offset = before->first;
        bytes += before->second;
        erase(before);
      }
    }
    if (offset + bytes == top_) {
      top_ = offset;
    } else {
      insert(offset, bytes);
    }
  }

  std::int64_t peak() const { return peak_; }

 private:
  using Holes = std::map<std::int64_t, std::int64_t>;

  void insert(std::int64_t offset, std::int64_t bytes) {
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }
  void erase(Holes::iterator hole) {
    by_size_.erase({hole->second, hole->first});
    by_offset_.erase(hole);
  }

  Holes by_offset_;
  std::set<std::pair<std::int64_t, std::int64_t>> by_size_;
  std::int64_t top_ = 0;
  std::int64_t peak_ = 0;
};

std::int64_t with_gap(const Block& block) {
  return round_down(checked_add(block.bytes, 2 * cache_line - 1), cache_line);
}

}  // namespace

std::int64_t pack(std::span<Block> blocks) {
  std::vector<Block*> starts;
  starts.reserve(blocks.size());
  for (Block& block : blocks) starts.push_back(&block);
  std::vector<Block*> ends = starts;
  // Of those that start together, the longest lived go lowest, which leaves one hole above them.
  std::sort(starts.begin(), starts.end(), [](const Block* a, const Block* b) {
    return std::tuple(a->first, b->last, a) < std::tuple(b->first, a->last, b);
  });
  std::sort(ends.begin(), ends.end(), [](Block* a, Block* b) { return a->last < b->last; });

  Arena arena;
  auto ended = ends.begin();
  for (Block* block : starts) {
    for (; (*ended)->last < block->first; ++ended) {
      arena.give_back((*ended)->offset, with_gap(**ended));
    }
    block->offset = arena.take(with_gap(*block));
  }
  return arena.peak();
}

}  // namespace mullion::detail
