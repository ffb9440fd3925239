// Run one after another, the pieces of a pad or a concat would each pass over the same cache lines.
// So pieces that lie side by side in the same rows are found, and bundled.
//
// A *search* looks at one side, the target or the source, and at rows up to some length. In each
// piece it takes the outermost loop that steps no further than that for the loop over rows. It then
// sorts the pieces by their view, their loops from there outwards, and their address, which brings
// neighbours together. A group of neighbours that suits the search becomes a bundle, and the next
// search sees what is left. At the end, each remaining piece is a bundle of its own.
//
// For example, u8[1000, 3] with two zeros on every side has target rows of 7 bytes, and five
// pieces:
//
//   top, bottom    7 bytes in each of 2 rows, at 0 and at 7014
//   left           2 bytes in each of 1000 rows, at 14
//   data           3 bytes in each of 1000 rows, at 16
//   right          2 bytes in each of 1000 rows, at 19
//
// Left, data and right have the same loop over rows, and start less than a row apart. They write
// every byte of their short rows, so they become a pattern. Top and bottom run alone.
#include "mullion/kernels/copy/bundler.h"

#include <algorithm>
#include <array>
#include <compare>
#include <cstdlib>
#include <functional>
#include <tuple>

#include "mullion/core/detail/math.h"
#include "mullion/kernels/copy/frame.h"

namespace mullion::detail {
namespace {

constexpr int no_row = max_rank;
// Smaller jobs take less time to run than bundles would to start.
constexpr std::int64_t least_bundled_bytes = 2048;
// A frame costs one more copy, which jobs that stay in the nearest caches do not repay.
constexpr std::int64_t least_framed_bytes = 64 << 10;

// Orders a member's loops by their strides on the side, and finds the last that is short enough.
void find_row(Member& member, Side side, std::int64_t longest_row) {
  Nest& nest = member.nest;
  const auto pace = [&](const Nest::Loop& loop) { return std::abs(stride_on(side, loop)); };
  sort_loops_by(nest, 0, pace);
  member.row = no_row;
  for (int k = 0; k < nest.rank && pace(nest.loops[k]) <= longest_row; ++k) {
    if (pace(nest.loops[k]) > 0) member.row = k;
  }
  if (member.row == no_row) return;
  // A transposition must keep together the loops that share lines on the other side.
  const auto stays_in_line = [&](const Nest::Loop& loop) {
    const std::int64_t other = std::abs(side == Side::target ? loop.from : loop.to);
    return other > 0 && other < cache_line;
  };
  const Nest::Loop* row = &nest.loops[member.row];
  const Nest::Loop* end = nest.loops.data() + nest.rank;
  const bool is_short = longest_row <= Pattern::longest_period && pace(*row) <= 2 * cache_line;
  if (!is_short && !stays_in_line(*row) && std::any_of(row, end, stays_in_line))
    member.row = no_row;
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
    for (Member& member : group) join_loops(member.nest, member.row + k);
  }
}

// Whether the members write every byte of each row, and rows touch.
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

// Whether members of one source stay the same distance apart in it, from one run of rows to the
// next. A pattern's loads count on that.
bool keep_their_distances(std::span<const Member> group) {
  for (const Member& a : group) {
    for (const Member& b : group) {
      if (is_fill(a.nest) || a.nest.source != b.nest.source) continue;
      for (int k = 1; a.row + k < a.nest.rank; ++k) {
        if (a.nest.loops[a.row + k].from != b.nest.loops[b.row + k].from) return false;
      }
    }
  }
  return true;
}

bool same_loops(const Nest& a, const Nest& b) {
  const auto same = [](const Nest::Loop& x, const Nest::Loop& y) {
    return x.count == y.count && x.to == y.to && x.from == y.from;
  };
  return std::equal(a.loops.begin(), a.loops.begin() + a.rank, b.loops.begin(),
                    b.loops.begin() + b.rank, same);
}

// The loop that steps through each group of `count` members alike, for the largest such count.
Nest::Loop common_spacing(std::span<const Member> members) {
  const auto follows = [&](std::size_t k, const Nest::Loop& loop) {
    return members[k].nest.to - members[k - 1].nest.to == loop.to &&
           members[k].nest.from - members[k - 1].nest.from == loop.from;
  };
  Nest::Loop loop{2, members[1].nest.to - members[0].nest.to,
                  members[1].nest.from - members[0].nest.from};
  while (loop.count < std::ssize(members) && follows(loop.count, loop)) ++loop.count;
  bool regular = std::ssize(members) % loop.count == 0;
  for (std::size_t k = 0; k < members.size(); ++k)
    regular = regular && (k % loop.count == 0 || follows(k, loop));
  return regular ? loop : Nest::Loop{1, 0, 0};
}

bool are_lanes(const Bundle& bundle) {
  const Nest& first = bundle.members[0].nest;
  Nest joined = first;
  std::array<std::int64_t, Bundle::max_members> lines;
  if (!join_lanes(bundle, joined, lines.data())) return false;
  const std::byte* next = address_on(bundle.side, first);
  for (const Member& member : bundle.members) {
    const Nest& nest = member.nest;
    if (address_on(bundle.side, nest) != next || is_fill(nest) || !same_loops(nest, first)) {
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
      bytes < least_bundled_bytes ? 0 : std::min<std::int64_t>(pieces - 1, 8);
  members_.reserve(pieces + spare);
  bundles_.reserve(pieces + spare);
  patterns_.reserve(std::min({spare, pieces / 2, bytes / least_bundled_bytes}));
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

// Pieces of one shape between two views, evenly spaced, are one piece with more loops. The slices
// that move space to depth are such.
void Bundler::fold_alike() {
  const auto is_alike = [&](const Member& m) {
    const Member& first = members_[0];
    return m.target == first.target && m.nest.source == first.nest.source &&
           same_loops(m.nest, first.nest);
  };
  if (members_.size() < 2 || is_fill(members_[0].nest) ||
      !std::all_of(members_.begin(), members_.end(), is_alike))
    return;
  std::sort(members_.begin(), members_.end(),
            [](const Member& a, const Member& b) { return a.nest.to < b.nest.to; });
  while (members_.size() > 1 && members_[0].nest.rank < max_rank) {
    const Nest::Loop loop = common_spacing(members_);
    if (loop.count == 1) return;
    const std::size_t kept = members_.size() / loop.count;
    for (std::size_t k = 0; k < kept; ++k) {
      Nest& nest = members_[k].nest = members_[k * loop.count].nest;
      nest.loops[nest.rank++] = loop;
      sort_loops(nest);
    }
    members_.resize(kept);
  }
}

void Bundler::bundle() {
  fold_alike();
  constexpr std::int64_t longest_band_row = 16 << 10;
  if (members_.size() > 1 && bytes_of(members_) >= least_bundled_bytes) {
    using enum Bundle::Kind;
    if (bytes_of(members_) >= least_framed_bytes) search({Side::target, longest_frame_row, frame});
    search({Side::target, Pattern::longest_period, pattern});
    search({Side::source, Pattern::longest_period, lanes});
    search({Side::target, longest_band_row, band});
    search({Side::source, longest_band_row, band});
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
  if (search.kind == Bundle::Kind::frame) return make_frame(bundle);
  if (are_lanes(bundle)) {
    bundle.kind = Bundle::Kind::lanes;
  } else if (search.kind == Bundle::Kind::pattern && is_solid(bundle.members) &&
             compile_pattern(bundle)) {
    bundle.kind = Bundle::Kind::pattern;
  } else {
    bundle.kind = Bundle::Kind::band;
    return search.kind == Bundle::Kind::band;
  }
  return true;
}

// Gives the bundle a pattern, if there is room for one and `compile` makes it.
template <class Compile>
bool Bundler::give_pattern(Bundle& bundle, const Compile& compile) {
  if (patterns_.size() == patterns_.capacity()) return false;
  if (compile(patterns_.emplace_back())) {
    bundle.pattern = &patterns_.back();
    return true;
  }
  patterns_.pop_back();
  return false;
}

bool Bundler::make_frame(Bundle& bundle) {
  bundle.kind = Bundle::Kind::frame;
  const auto compile = [&](Pattern& pattern) { return compile_frame(bundle.members, pattern); };
  return is_solid(bundle.members) && give_pattern(bundle, compile);
}

bool Bundler::compile_pattern(Bundle& bundle) {
  constexpr std::int64_t fewest_rows = 12;
  if (bundle.shared_loop(0).count < fewest_rows) return false;
  if (!keep_their_distances(bundle.members)) return false;
  std::array<Strand, Bundle::max_members> strands;
  std::transform(bundle.members.begin(), bundle.members.end(), strands.begin(),
                 [](const Member& member) {
                   return Strand{&member.nest, member.row};
                 });
  return give_pattern(bundle, [&](Pattern& pattern) {
    return pattern.compile({strands.data(), bundle.members.size()});
  });
}

void Bundler::split_off_last_row(Member member) {
  Nest::Loop& row = member.nest.loops[member.row];
  member.nest.to += (row.count - 1) * row.to;
  member.nest.from += (row.count - 1) * row.from;
  row.count = 1;
  add(member.nest, member.target);
}

}  // namespace mullion::detail
