#include "mullion/kernels/copy/bundler.h"

#include <algorithm>
#include <array>
#include <compare>
#include <cstdlib>
#include <functional>
#include <tuple>

namespace mullion::detail {
namespace {

constexpr int no_row = max_rank;
// Smaller jobs take less time to run than bundles would to start.
constexpr std::int64_t least_bundled_bytes = 2048;

// Orders a member's loops by their strides on the side, and finds the last that is short enough.
void find_row(Member& member, Side side, std::int64_t longest_row) {
  Nest& nest = member.nest;
  const auto pace = [&](const Nest::Loop& loop) { return std::abs(stride_on(side, loop)); };
  for (int k = 1; k < nest.rank; ++k) {
    for (int at = k; at > 0 && pace(nest.loops[at]) < pace(nest.loops[at - 1]); --at) {
      std::swap(nest.loops[at], nest.loops[at - 1]);
    }
  }
  member.row = no_row;
  for (int k = 0; k < nest.rank && pace(nest.loops[k]) <= longest_row; ++k) {
    if (pace(nest.loops[k]) > 0) member.row = k;
  }
}

// Members compare equal if they have one view and the same shared loops, but for the row count.
std::strong_ordering compare_shared(const Member& a, const Member& b, Side side) {
  const auto head = [&](const Member& m) {
    const int view = side == Side::target ? m.target : m.nest.source;
    return std::tuple(m.row == no_row, view, m.nest.rank - m.row);
  };
  std::strong_ordering order = head(a) <=> head(b);
  for (int k = 0; std::is_eq(order) && a.row + k < a.nest.rank; ++k) {
    const auto key = [&](const Member& m) {
      const Nest::Loop& loop = m.nest.loops[m.row + k];
      return std::pair(stride_on(side, loop), k > 0 ? loop.count : 0);
    };
    order = key(a) <=> key(b);
  }
  return order;
}

std::int64_t rows_of(const Member& member) { return member.nest.loops[member.row].count; }

// Whether `other`, which sorts later, lies in the same rows. It may have one row fewer, as the gaps
// of an interior pad do.
bool shares_rows(const Member& first, const Member& other, Side side) {
  if (first.row == no_row || std::is_neq(compare_shared(first, other, side))) return false;
  const std::int64_t pitch = std::abs(stride_on(side, first.nest.loops[first.row]));
  const std::int64_t fewer = rows_of(first) - rows_of(other);
  return address_on(side, other.nest) - address_on(side, first.nest) < pitch &&
         (fewer == 0 || (fewer == 1 && side == Side::target));
}

// Joins the shared loops that continue each other in every member.
void merge_shared(std::span<Member> group) {
  for (int k = group[0].nest.rank - group[0].row - 2; k >= 0; --k) {
    const bool joins = std::all_of(group.begin(), group.end(), [&](const Member& m) {
      return continues(m.nest.loops[m.row + k], m.nest.loops[m.row + k + 1]);
    });
    if (!joins) continue;
    for (Member& member : group) {
      Nest::Loop* loop = &member.nest.loops[member.row + k];
      loop->count *= loop[1].count;
      std::copy(loop + 2, member.nest.loops.data() + member.nest.rank--, loop + 1);
    }
  }
}

bool is_solid(std::span<const Member> group) {
  const std::int64_t pitch = group[0].nest.loops[group[0].row].to;
  std::int64_t written = 0;
  for (const Member& member : group) {
    std::int64_t bytes = member.nest.width;
    std::int64_t end = member.nest.to - group[0].nest.to + bytes;
    for (const Nest::Loop& loop : std::span(member.nest.loops.data(), member.row)) {
      bytes *= loop.count;
      end += (loop.count - 1) * loop.to;
    }
    if (end > pitch) return false;
    written += bytes;
  }
  return written == pitch;
}

bool are_lanes(const Bundle& bundle) {
  const Nest& first = bundle.members[0].nest;
  Nest joined = first;
  std::array<std::int64_t, Bundle::max_members> lines;
  if (!join_lanes(bundle, joined, lines.data())) return false;
  const auto same = [](const Nest::Loop& a, const Nest::Loop& b) {
    return a.count == b.count && a.to == b.to && a.from == b.from;
  };
  const std::byte* next = address_on(bundle.side, first);
  for (const Member& member : bundle.members) {
    const Nest& nest = member.nest;
    if (address_on(bundle.side, nest) != next || nest.rank != first.rank || is_fill(nest) ||
        !std::equal(nest.loops.begin(), nest.loops.begin() + nest.rank, first.loops.begin(),
                    same)) {
      return false;
    }
    next += joined.width;
  }
  return true;
}

std::int64_t bytes_of(std::span<const Member> group) {
  std::int64_t bytes = 0;
  for (const Member& member : group) bytes += bytes_of(member.nest);
  return bytes;
}

}  // namespace

Bundler::Bundler(std::int64_t pieces, std::int64_t bytes) {
  const std::int64_t spare =
      bytes < least_bundled_bytes ? 0 : std::min<std::int64_t>(pieces / 2, 8);
  members_.reserve(pieces + spare);
  bundles_.reserve(pieces + spare);
  patterns_.reserve(std::min<std::int64_t>(spare, bytes / least_bundled_bytes));
}

void Bundler::clear() {
  members_.clear();
  bundles_.clear();
  patterns_.clear();
  bundled_ = 0;
}

void Bundler::add(const Nest& nest, int target) {
  members_.push_back({.nest = nest, .target = target});
  sort_loops(members_.back().nest);
}

void Bundler::bundle() {
  constexpr std::int64_t longest_band_row = 16 << 10;
  if (members_.size() > 1 && bytes_of(members_) >= least_bundled_bytes) {
    search({Side::target, Pattern::max_period, false});
    search({Side::source, Pattern::max_period, false});
    search({Side::target, longest_band_row, true});
    search({Side::source, longest_band_row, true});
  }
  for (; bundled_ < members_.size(); ++bundled_) {
    const std::span<Member> alone(&members_[bundled_], 1);
    sort_loops(alone[0].nest);
    alone[0].row = 0;
    merge_shared(alone);
    bundles_.push_back({.members = alone, .bytes = bytes_of(alone)});
  }
}

void Bundler::search(const Search& search) {
  const Side side = search.side;
  const std::span<Member> loose = std::span(members_).subspan(bundled_);
  for (Member& member : loose) find_row(member, side, search.longest_row);
  std::sort(loose.begin(), loose.end(), [&](const Member& a, const Member& b) {
    const std::strong_ordering order = compare_shared(a, b, side);
    if (std::is_neq(order)) return std::is_lt(order);
    return std::less()(address_on(side, a.nest), address_on(side, b.nest));
  });
  for (std::size_t first = 0, end = 1; first < loose.size(); first = end++) {
    while (end < loose.size() && end - first < Bundle::max_members &&
           shares_rows(loose[first], loose[end], side)) {
      ++end;
    }
    if (end - first > 1) take(loose.subspan(first, end - first), search);
  }
}

// Bundles the group if that helps, and moves it to the end of the bundled members.
bool Bundler::take(std::span<Member> group, const Search& search) {
  const std::int64_t rows = rows_of(*std::min_element(
      group.begin(), group.end(), [](auto& a, auto& b) { return rows_of(a) < rows_of(b); }));
  const auto is_longer = [&](const Member& member) { return rows_of(member) > rows; };
  const std::size_t longer = std::count_if(group.begin(), group.end(), is_longer);
  if (members_.size() + longer > members_.capacity()) return false;
  if (longer == 0) merge_shared(group);

  Bundle bundle{.side = search.side, .members = group};
  bundle.solid = search.side == Side::target && is_solid(group);
  if (!classify(bundle, search)) return false;
  bundle.members = std::span(members_).subspan(bundled_, group.size());
  for (Member& member : group) {
    if (is_longer(member) && longer > 0) {
      split_off_last_row(member);
      --member.nest.loops[member.row].count;
    }
    std::swap(members_[bundled_++], member);
  }
  bundle.bytes = bytes_of(bundle.members);
  bundles_.push_back(bundle);
  return true;
}

bool Bundler::classify(Bundle& bundle, const Search& search) {
  if (are_lanes(bundle)) {
    bundle.kind = Bundle::Kind::lanes;
  } else if (!search.takes_bands && bundle.solid && compile_pattern(bundle)) {
    bundle.kind = Bundle::Kind::pattern;
  } else {
    bundle.kind = Bundle::Kind::band;
    return search.takes_bands;
  }
  return true;
}

bool Bundler::compile_pattern(Bundle& bundle) {
  constexpr std::int64_t fewest_rows = 12;
  if (patterns_.size() == patterns_.capacity()) return false;
  if (bundle.shared_loop(0).count < fewest_rows) return false;
  std::array<Strand, Bundle::max_members> strands;
  std::transform(bundle.members.begin(), bundle.members.end(), strands.begin(),
                 [](const Member& member) {
                   return Strand{&member.nest, member.row};
                 });
  if (patterns_.emplace_back().compile({strands.data(), bundle.members.size()})) {
    bundle.pattern = &patterns_.back();
    return true;
  }
  patterns_.pop_back();
  return false;
}

void Bundler::split_off_last_row(Member member) {
  Nest::Loop& row = member.nest.loops[member.row];
  member.nest.to += (row.count - 1) * row.to;
  member.nest.from += (row.count - 1) * row.from;
  row.count = 1;
  add(member.nest, member.target);
}

}  // namespace mullion::detail
