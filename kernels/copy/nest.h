// Turns raw nests into ones that run. A nest is *sorted* when its target strides are not negative
// and rise from the innermost loop, and *prepared* when it is also merged and has its functions.
//
// A nest copies `width` bytes at each position of its loops. A loop is a count, and a stride in
// bytes for the target and for the source. For example, f32[4, 5, 6] goes from rows of 8 elements
// to dense memory with a width of 4 and these sorted loops:
//
//   6 times, to 4, from 4      is contiguous on both sides, so it becomes a width of 24
//   5 times, to 24, from 32
//   4 times, to 120, from 160  continues the loop before it, so the two become one
//
// The merged nest copies 24 bytes 20 times.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <utility>

#include "mullion/kernels/copy/copy.h"

namespace mullion::detail {

inline bool is_fill(const Nest& nest) { return nest.from == nullptr; }

// The low `size` bytes of `bits`, repeated to 8 bytes.
inline std::uint64_t repeat_element(std::uint64_t bits, int size) {
  if (size == 8) return bits;
  bits &= (std::uint64_t{1} << (8 * size)) - 1;
  for (int have = size; have < 8; have *= 2) bits |= bits << (8 * have);
  return bits;
}

// The value of Nest::row_bytes for reading this view, or with these loops, innermost first.
std::int64_t row_bytes_of(std::span<const Nest::Loop> loops, int size);
std::int64_t row_bytes_of(const AnyView& view);

inline std::int64_t bytes_of(const Nest& nest) {
  std::int64_t bytes = nest.width;
  for (int k = 0; k < nest.rank; ++k) bytes *= nest.loops[k].count;
  return bytes;
}

// Whether one loop over both counts visits what `inner` within `outer` does.
inline bool continues(const Nest::Loop& inner, const Nest::Loop& outer) {
  return outer.to == inner.to * inner.count && outer.from == inner.from * inner.count;
}

inline void remove_loop(Nest& nest, int k) {
  for (--nest.rank; k < nest.rank; ++k) nest.loops[k] = nest.loops[k + 1];
}

// Makes one loop of loop `k` and the next, which continues it.
inline void join_loops(Nest& nest, int k) {
  nest.loops[k].count *= nest.loops[k + 1].count;
  remove_loop(nest, k + 1);
}

// Orders the loops from `first` outwards by a key. Equal ones keep their order.
template <class Key>
void sort_loops_by(Nest& nest, int first, const Key& key) {
  for (int k = first + 1; k < nest.rank; ++k) {
    for (int at = k; at > first && key(nest.loops[at]) < key(nest.loops[at - 1]); --at) {
      std::swap(nest.loops[at], nest.loops[at - 1]);
    }
  }
}

// Also drops loops of one step.
void sort_loops(Nest& nest);
// Of a sorted nest: folds contiguous loops into the width, and joins loops that continue another.
void merge_loops(Nest& nest);
// Of a merged nest: picks its functions, which may reorder its loops.
void choose_functions(Nest& nest);
// The same, if the nest is a transposition that has a vector loop. Otherwise it is left alone.
bool choose_transposition(Nest& nest);

// Spares a prepared nest that shuffles from compiling at each run. True if it now uses `room`.
bool keep_pattern(Nest& nest, Pattern& room);

inline void prepare(Nest& nest) {
  sort_loops(nest);
  merge_loops(nest);
  choose_functions(nest);
}

// How many bytes lie between `p` and the next multiple of `alignment`.
inline std::int64_t bytes_to_boundary(const std::byte* p, std::int64_t alignment) {
  return static_cast<std::int64_t>(-reinterpret_cast<std::uintptr_t>(p) % alignment);
}

// An address to prefetch, which need not be memory at all.
inline const std::byte* beyond(const std::byte* base, std::int64_t offset) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): pointer arithmetic may not leave an array.
  return reinterpret_cast<const std::byte*>(reinterpret_cast<std::uintptr_t>(base) + offset);
}

inline void prefetch(const std::byte* base, std::int64_t offset) {
  __builtin_prefetch(beyond(base, offset));
  asm volatile("");  // Or GCC may drop a loop of these as having no effect.
}

// Only into the second-level cache, which has more room, and can have more lines on their way.
inline void prefetch_far(const std::byte* base, std::int64_t offset) {
  __builtin_prefetch(beyond(base, offset), 0, 2);
  asm volatile("");
}

// Whether each row but the first and the last may be moved as the next power of two of bytes. The
// load then runs on into a gap of less than a page, and the store into the row that is written
// next.
inline bool rows_may_spill(const Nest& nest) {
  const Nest::Loop& inner = nest.loops[0];
  const std::int64_t pace = std::abs(inner.from);
  return !is_fill(nest) && inner.to == nest.width && inner.count >= 8 && pace >= nest.width &&
         pace < std::min<std::int64_t>(nest.row_bytes, 4096);
}

// How many rows of this length to fetch ahead, so that main memory has time to answer.
inline std::int64_t rows_ahead(std::int64_t row_bytes) { return 2048 / row_bytes + 1; }

// Highway's view of bytes.
template <class Lane = std::uint8_t>
Lane* lanes_at(std::byte* p) {
  return reinterpret_cast<Lane*>(p);
}
template <class Lane = std::uint8_t>
const Lane* lanes_at(const std::byte* p) {
  return reinterpret_cast<const Lane*>(p);
}

// Calls `body(to, from)` at each position of the loops from `first` outwards.
template <class Body>
inline void for_each_position(const Nest& nest, int first, std::byte* to, const std::byte* from,
                              const Body& body) {
  std::array<std::int64_t, max_rank> index{};
  for (;;) {
    body(to, from);
    int k = first;
    for (; k < nest.rank && ++index[k] == nest.loops[k].count; ++k) {
      index[k] = 0;
      to -= (nest.loops[k].count - 1) * nest.loops[k].to;
      from -= (nest.loops[k].count - 1) * nest.loops[k].from;
    }
    if (k >= nest.rank) return;
    to += nest.loops[k].to;
    from += nest.loops[k].from;
  }
}

}  // namespace mullion::detail
