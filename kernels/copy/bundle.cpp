#include "mullion/kernels/copy/bundle.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory_resource>
#include <vector>

#include "mullion/core/detail/math.h"
#include "mullion/kernels/copy/frame.h"

namespace mullion::detail {
namespace {

// Each member's pointers, as they walk through the shared loops.
class Cursor {
 public:
  Cursor(const Bundle& bundle, const Box& box) : members_(bundle.members), box_(box) {
    for (std::size_t m = 0; m < members_.size(); ++m) {
      to[m] = members_[m].nest.to;
      from[m] = members_[m].nest.from;
    }
    for (int k = 0; k < box.rank(); ++k) advance(k, box[k].lo);
  }

  void advance(int shared_loop, std::int64_t steps) {
    for (std::size_t m = 0; m < members_.size(); ++m) {
      const Nest::Loop& loop = members_[m].nest.loops[members_[m].row + shared_loop];
      to[m] += steps * loop.to;
      from[m] += steps * loop.from;
    }
  }

  // Steps the loops outside the rows. False after their last position.
  bool next_rows() {
    for (int k = 1; k < box_.rank(); ++k) {
      if (++index_[k] < box_[k].extent()) return advance(k, 1), true;
      advance(k, 1 - index_[k]);
      index_[k] = 0;
    }
    return false;
  }

  std::array<std::byte*, Bundle::max_members> to;
  std::array<const std::byte*, Bundle::max_members> from;

 private:
  std::span<const Member> members_;
  const Box& box_;
  std::array<std::int64_t, max_rank> index_{};
};

void run_pattern(const Bundle& bundle, const Box& box, bool streaming) {
  Cursor cursor(bundle, box);
  do {
    bundle.pattern->run(cursor.to[0], cursor.from.data(),
                        {.periods = box[0].extent(), .streaming = streaming});
  } while (cursor.next_rows());
}

// The members of a band, each prepared to write the same few rows.
class Turn {
 public:
  Turn(std::span<const Member> members, std::int64_t rows, bool streaming) {
    parts_.reserve(members.size());
    std::size_t patterns = 0;
    for (std::size_t m = 0; m < members.size(); ++m) {
      const Nest& whole = members[m].nest;
      Nest nest = whole;
      nest.streaming = streaming;
      nest.rank = members[m].row + 1;
      nest.loops[members[m].row].count = rows;
      prepare(nest);
      if (patterns < patterns_.size() && keep_pattern(nest, patterns_[patterns])) ++patterns;
      parts_.push_back(
          {nest, m, whole.loops[members[m].row], nest.to - whole.to, nest.from - whole.from});
    }
    // The largest goes first. It reads memory in order, and leaves in the cache what borders need.
    const auto largest = std::max_element(parts_.begin(), parts_.end(), [](auto& a, auto& b) {
      return bytes_of(a.nest) < bytes_of(b.nest);
    });
    std::rotate(parts_.begin(), largest, largest + 1);
  }

  // Writes from `row` rows after the cursor.
  void run(const Cursor& cursor, std::int64_t row) const {
    for (const Part& part : parts_) {
      part.nest.loop(part.nest, cursor.to[part.member] + (row * part.step.to + part.to_offset),
                     cursor.from[part.member] + (row * part.step.from + part.from_offset));
    }
  }

 private:
  struct Part {
    Nest nest;
    std::size_t member;
    Nest::Loop step;
    // How far preparing has moved its pointers.
    std::int64_t to_offset;
    std::int64_t from_offset;
  };

  std::array<Pattern, 4> patterns_;
  alignas(Part) std::array<std::byte, Bundle::max_members * sizeof(Part)> memory_;
  std::pmr::monotonic_buffer_resource arena_{memory_.data(), memory_.size()};
  std::pmr::vector<Part> parts_{&arena_};
};

// Enough rows to repay starting each member, and few enough to stay in the cache.
std::int64_t rows_in_turn(const Bundle& bundle) {
  const std::int64_t pitch = std::abs(stride_on(bundle.side, bundle.shared_loop(0)));
  const std::int64_t bytes = std::max<std::int64_t>(8192, 256 * std::ssize(bundle.members));
  // With two rows, a member that streams knows where its next one lies.
  return std::max<std::int64_t>(bytes / pitch, bundle.side == Side::target ? 2 : 1);
}

void run_band(const Bundle& bundle, const Box& box, bool streaming) {
  const std::int64_t rows = box[0].extent();
  // The last turn overlaps the one before it, by as few rows as can be.
  const std::int64_t height = ceil_div(rows, ceil_div(rows, rows_in_turn(bundle)));
  const Turn turn(bundle.members, height, streaming);
  Cursor cursor(bundle, box);
  do {
    for (std::int64_t row = 0; row < rows; row += height) {
      turn.run(cursor, std::min(row, rows - height));
    }
  } while (cursor.next_rows());
}

}  // namespace

Nest crop_member(const Member& member, const Box& box, bool streaming) {
  Nest nest = member.nest;
  nest.streaming = streaming;
  for (int k = 0; k < box.rank(); ++k) {
    Nest::Loop& loop = nest.loops[member.row + k];
    nest.to += box[k].lo * loop.to;
    nest.from += box[k].lo * loop.from;
    loop.count = box[k].extent();
  }
  return nest;
}

bool join_lanes(const Bundle& bundle, Nest& first, std::int64_t* lines) {
  sort_loops(first);
  merge_loops(first);
  if (first.rank == max_rank) return false;
  const bool gathers = bundle.side == Side::target;
  const Side far_side = gathers ? Side::source : Side::target;
  const std::int64_t count = std::ssize(bundle.members);
  const auto number = [&](const Member& member) {
    return reinterpret_cast<std::intptr_t>(address_on(far_side, member.nest));
  };
  for (int m = 0; m < count; ++m) lines[m] = number(bundle.members[m]) - number(bundle.members[0]);

  (gathers ? first.from_lines : first.to_lines) = lines;
  Nest::Loop* loops = first.loops.data();
  const int at = gathers || first.rank == 0 ? 0 : 1;
  std::copy_backward(loops + at, loops + first.rank, loops + first.rank + 1);
  ++first.rank;
  loops[at] = gathers ? Nest::Loop{count, first.width, 0} : Nest::Loop{count, 0, first.width};
  return choose_transposition(first);
}

void run_bundle(const Bundle& bundle, const Box& box, bool streaming) {
  if (bundle.kind == Bundle::Kind::single) {
    Nest nest = crop_member(bundle.members[0], box, streaming);
    prepare(nest);
    return nest.run();
  }
  if (bundle.kind == Bundle::Kind::pattern && box[0].extent() >= bundle.pattern->least_count()) {
    return run_pattern(bundle, box, streaming);
  }
  if (bundle.kind == Bundle::Kind::frame) return run_frame(bundle, box, streaming);
  if (bundle.kind == Bundle::Kind::lanes) {
    std::array<std::int64_t, Bundle::max_members> lines;
    Nest nest = crop_member(bundle.members[0], box, streaming);
    if (join_lanes(bundle, nest, lines.data())) return nest.run();
  }
  run_band(bundle, box, streaming);
}

}  // namespace mullion::detail
