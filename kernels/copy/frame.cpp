#include "mullion/kernels/copy/frame.h"

#include <algorithm>

#include "mullion/core/detail/math.h"
#include "mullion/kernels/copy/rows.h"

namespace mullion::detail {
namespace {

bool is_picture(const Member& member) { return !is_fill(member.nest); }

const Member& picture_in(std::span<const Member> members) {
  return *std::find_if(members.begin(), members.end(), is_picture);
}

std::uint64_t constant_in(std::span<const Member> members) {
  return std::find_if_not(members.begin(), members.end(), is_picture)->nest.fill;
}

// The loops of a member within one row, merged.
Nest row_of(const Member& member) {
  Nest nest = member.nest;
  nest.rank = member.row;
  merge_loops(nest);
  return nest;
}

// Whether each element has a gap after it that holds no other, and the row has more of the constant
// than those gaps. Without more, a plain pattern fills it.
bool lies_apart(const Nest& row, std::int64_t pitch) {
  if (row.rank == 0 || row.width >= 16 || row.loops[0].to == row.width) return false;
  const auto span = [&](int k) { return row.loops[k].count * row.loops[k].to; };
  for (int k = 1; k < row.rank; ++k) {
    if (span(k - 1) > row.loops[k].to) return false;
  }
  return span(row.rank - 1) < pitch;
}

}  // namespace

bool compile_frame(std::span<const Member> members, Pattern& pattern) {
  if (std::count_if(members.begin(), members.end(), is_picture) != 1) return false;
  const std::uint64_t constant = constant_in(members);
  const auto fits = [&](const Member& m) { return is_picture(m) || m.nest.fill == constant; };
  const Nest elements = row_of(picture_in(members));
  const std::int64_t pitch = members[0].nest.loops[members[0].row].to;
  if (pitch <= Pattern::longest_period || !lies_apart(elements, pitch) ||
      !std::all_of(members.begin(), members.end(), fits)) {
    return false;
  }
  Nest gaps;
  gaps.to = elements.to + elements.width;
  gaps.width = elements.loops[0].to - elements.width;
  gaps.fill = constant;
  gaps.rank = 1;
  gaps.loops[0] = {elements.loops[0].count, elements.loops[0].to, 0};
  const Strand strands[] = {{&elements, 0}, {&gaps, 0}};
  return pattern.compile(strands);
}

void run_frame(const Bundle& bundle, const Box& box, bool streaming) {
  const Member& picture = picture_in(bundle.members);
  const Nest whole = crop_member(picture, box, streaming);
  const Nest::Loop rows = whole.loops[picture.row];
  // The last turn overlaps the one before it, by as few rows as can be.
  const std::int64_t turns = ceil_div(rows.count, std::max<std::int64_t>(4096 / rows.to, 1));
  const std::int64_t height = ceil_div(rows.count, turns);
  const std::int64_t bytes = height * rows.to;
  const std::int64_t read = rows.from > 0 && rows.from <= rows.to ? height * rows.from : 0;
  const std::int64_t margin = picture.nest.to - bundle.members[0].nest.to;

  // The picture's last gap may lie beyond its row.
  alignas(cache_line) std::byte buffer[longest_frame_row + Pattern::longest_period];
  Nest constant;
  constant.to = buffer;
  constant.width = bytes;
  constant.fill = constant_in(bundle.members);
  prepare(constant);
  constant.run();

  Nest turn = row_of(picture);
  turn.loops[turn.rank++] = {height, rows.to, rows.from};
  const auto run_turn = [&](std::byte* to, const std::byte* from) {
    prefetch(to, 2 * bytes);  // The next turn's last line is stored, and so must be read first.
    for_each_position(turn, 2, buffer + margin, from, [&](std::byte* t, const std::byte* f) {
      bundle.pattern->run(t, &f, {turn.loops[0].count, turn.loops[1]});
    });
    copy_out(to, {buffer, static_cast<std::size_t>(bytes)}, streaming,
             {beyond(from, 2 * read), static_cast<std::size_t>(read)});
  };
  const auto run_rows = [&](std::byte* to, const std::byte* from) {
    for (std::int64_t next = 0; next < rows.count; next += height) {
      const std::int64_t row = std::min(next, rows.count - height);
      run_turn(to + row * rows.to, from + row * rows.from);
    }
  };
  for_each_position(whole, picture.row + 1, whole.to - margin, whole.from, run_rows);
}

}  // namespace mullion::detail
