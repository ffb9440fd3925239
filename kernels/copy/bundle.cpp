#include "mullion/kernels/copy/bundle.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory_resource>
#include <vector>

#include "mullion/core/detail/math.h"
#include "mullion/kernels/copy/stage.h"

namespace mullion::detail {
namespace {

Nest crop_member(const Member& member, const Box& box) {
  Nest nest = member.nest;
  for (int k = 0; k < box.rank(); ++k) {
    Nest::Loop& loop = nest.loops[member.row + k];
    nest.to += box[k].lo * loop.to;
    nest.from += box[k].lo * loop.from;
    loop.count = box[k].extent();
  }
  return nest;
}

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

void run_pattern(const Bundle& bundle, const Box& box) {
  Cursor cursor(bundle, box);
  do {
    bundle.pattern->run(cursor.to[0], cursor.from.data(), box[0].extent());
  } while (cursor.next_rows());
}

// The members of a band, each prepared to write the same few rows.
class Turn {
 public:
  Turn(const Bundle& bundle, std::int64_t rows, bool staged) : members_(bundle.members) {
    if (rows == 0) return;
    parts_.reserve(members_.size());
    for (const Member& member : members_) {
      Nest& part = parts_.emplace_back(member.nest);
      part.rank = member.row + 1;
      part.loops[member.row].count = rows;
      part.streaming = part.streaming && !staged;
      prepare(part);
    }
  }

  // Writes from `row` rows after the cursor; into `staged`, if that is given.
  void run(const Cursor& cursor, std::int64_t row, std::byte* staged) const {
    for (std::size_t m = 0; m < parts_.size(); ++m) {
      const Nest& part = parts_[m];
      const Nest& whole = members_[m].nest;
      const Nest::Loop& step = whole.loops[members_[m].row];
      std::byte* to = staged != nullptr ? staged + (whole.to - members_[0].nest.to)
                                        : cursor.to[m] + row * step.to;
      part.loop(part, to + (part.to - whole.to),
                cursor.from[m] + row * step.from + (part.from - whole.from));
    }
  }

 private:
  std::span<const Member> members_;
  alignas(Nest) std::array<std::byte, Bundle::max_members * sizeof(Nest)> memory_;
  std::pmr::monotonic_buffer_resource arena_{memory_.data(), memory_.size()};
  std::pmr::vector<Nest> parts_{&arena_};
};

std::int64_t rows_in_turn(const Bundle& bundle, std::int64_t pitch, bool staged) {
  std::int64_t turn_bytes = 4096;
  if (staged) return std::max<std::int64_t>(2048 / pitch, 1);
  // Members that must gather their elements take a while to start.
  if (bundle.side == Side::source && pitch <= cache_line) turn_bytes = 128 << 10;
  const std::int64_t member_bytes = 256;
  return std::max<std::int64_t>(
      std::max(turn_bytes, member_bytes * std::ssize(bundle.members)) / pitch, 1);
}

void run_band(const Bundle& bundle, const Box& box, std::byte* scratch) {
  const std::int64_t pitch = std::abs(stride_on(bundle.side, bundle.shared_loop(0)));
  const std::int64_t rows = box[0].extent();
  const bool staged =
      bundle.solid && bundle.members[0].nest.streaming && pitch <= 4096 && rows * pitch >= 1024;
  const std::int64_t height = std::min(rows_in_turn(bundle, pitch, staged), rows);
  const Turn full(bundle, height, staged);
  const Turn last(bundle, rows % height, staged);
  Cursor cursor(bundle, box);
  do {
    Stage stage(cursor.to[0], scratch);
    for (std::int64_t row = 0; row < rows; row += height) {
      const std::int64_t count = std::min(height, rows - row);
      (count == height ? full : last).run(cursor, row, staged ? stage.end() : nullptr);
      if (staged) stage.grow(count * pitch);
    }
    if (staged) stage.finish();
  } while (cursor.next_rows());
}

}  // namespace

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

void run_bundle(const Bundle& bundle, const Box& box, std::byte* scratch) {
  if (bundle.kind == Bundle::Kind::single) {
    Nest nest = crop_member(bundle.members[0], box);
    prepare(nest);
    return nest.run();
  }
  if (bundle.kind == Bundle::Kind::pattern) return run_pattern(bundle, box);
  if (bundle.kind == Bundle::Kind::lanes) {
    std::array<std::int64_t, Bundle::max_members> lines;
    Nest nest = crop_member(bundle.members[0], box);
    if (join_lanes(bundle, nest, lines.data())) return nest.run();
  }
  run_band(bundle, box, scratch);
}

}  // namespace mullion::detail
