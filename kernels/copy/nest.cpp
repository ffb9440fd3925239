#include "mullion/kernels/copy/nest.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "mullion/core/detail/math.h"
#include "mullion/kernels/copy/pattern.h"
#include "mullion/kernels/copy/rows.h"
#include "mullion/kernels/copy/transpose.h"

namespace mullion::detail {
namespace {

void run_planes(const Nest& nest, std::byte* to, const std::byte* from) {
  for_each_position(nest, 2, to, from,
                    [&](std::byte* t, const std::byte* f) { nest.plane(nest, t, f); });
}

// Moves a loop to another place, and keeps the order of the rest.
void pull_loop(Nest& nest, int from, int to) {
  std::rotate(&nest.loops[to], &nest.loops[from], &nest.loops[from] + 1);
}

// For a plane whose inner loop leaps through the source. It goes in strips, so that the outer loop
// finds each source line still in the cache.
void run_strips(const Nest& nest, std::byte* to, const std::byte* from) {
  const Nest::Loop inner = nest.loops[0];
  const std::int64_t height = inner.from % 1024 == 0 ? 8 : 32;
  Nest strip = nest;
  for_each_position(nest, 2, to, from, [&](std::byte* t, const std::byte* f) {
    for (std::int64_t i = 0; i < inner.count; i += height) {
      strip.loops[0].count = std::min(height, inner.count - i);
      nest.plane(strip, t + i * inner.to, f + i * inner.from);
    }
  });
}

// The loop besides the innermost that stays within source lines, if the innermost does not.
int loop_along_source(const Nest& nest) {
  if (nest.width >= cache_line || std::abs(nest.loops[0].from) < cache_line) return 0;
  for (int k = 1; k < nest.rank; ++k) {
    if (nest.loops[k].from != 0 && std::abs(nest.loops[k].from) < cache_line) return k;
  }
  return 0;
}

// The outermost loop that has many steps, each of which writes a short block that touches the
// next, or -1.
int periodic_loop(const Nest& nest) {
  constexpr std::int64_t longest_period = 256;
  int found = -1;
  std::int64_t block = nest.width;
  for (int k = 0; k < nest.rank && nest.loops[k].to == block && block <= longest_period; ++k) {
    block *= nest.loops[k].count;
    if (block >= 96 && nest.loops[k].count >= 8 && nest.loops[k].from != 0) found = k;
  }
  return found;
}

bool compile_for(const Nest& nest, Pattern& pattern) {
  const Strand strand{&nest, periodic_loop(nest)};
  return pattern.compile({&strand, 1});
}

void run_kept_pattern(const Nest& nest, std::byte* to, const std::byte* from) {
  const int row = periodic_loop(nest);
  const Nest::Loop& periods = nest.loops[row];
  const Nest::Loop lines = row + 1 < nest.rank ? nest.loops[row + 1] : Nest::Loop{1, 0, 0};
  const std::int64_t ahead =
      nest.streaming ? rows_ahead(periods.count * std::abs(periods.from)) * lines.from : 0;
  for_each_position(nest, row + 2, to, from, [&](std::byte* t, const std::byte* f) {
    nest.pattern->run(t, &f, {periods.count, lines, nest.streaming, ahead});
  });
}

bool same_geometry(const Nest& a, const Nest& b) {
  return a.width == b.width && a.row_bytes == b.row_bytes &&
         std::equal(a.loops.begin(), a.loops.begin() + a.rank, b.loops.begin(),
                    b.loops.begin() + b.rank, [](const Nest::Loop& x, const Nest::Loop& y) {
                      return x.count == y.count && x.to == y.to && x.from == y.from;
                    });
}

// A nest has no room for a pattern, and compiling one takes as long as shuffling some kilobytes.
// But the pieces of tile after tile are alike, so each thread keeps the last two that it compiled.
void run_shuffled(const Nest& nest, std::byte* to, const std::byte* from) {
  struct Compiled {
    Nest nest;
    Pattern pattern;
  };
  thread_local std::array<Compiled, 2> known;
  thread_local std::size_t last = 0;
  if (!same_geometry(known[last].nest, nest)) last = 1 - last;
  Nest& kept = known[last].nest;
  if (!same_geometry(kept, nest)) keep_pattern(kept = nest, known[last].pattern);
  kept.streaming = nest.streaming;
  kept.plane = nest.plane;
  kept.loop(kept, to, from);
}

bool may_shuffle(const Nest& nest) {
  constexpr std::int64_t moves_that_repay_compiling = 256;
  if (nest.width >= 16 || is_fill(nest) ||
      bytes_of(nest) < moves_that_repay_compiling * nest.width) {
    return false;
  }
  const int row = periodic_loop(nest);
  // No load would serve two elements.
  if (row == 0 && std::abs(nest.loops[0].from) >= cache_line) return false;
  // Rows have a loop of their own for long reversals.
  const bool reverses = nest.loops[0].from == -nest.width && std::has_single_bit(0ULL + nest.width);
  return row >= 0 && !(reverses && (row == 0 || nest.loops[0].count * nest.width >= 64));
}

// An inner loop of very few steps costs more to start than to run.
bool is_stubby(const Nest& nest) {
  const Nest::Loop& inner = nest.loops[0];
  return inner.count <= 4 && inner.count * nest.width < 16 &&
         nest.loops[1].count >= 4 * inner.count;
}

}  // namespace

std::int64_t row_bytes_of(std::span<const Nest::Loop> loops, int size) {
  if (loops.empty()) return 0;
  const std::int64_t step = std::abs(loops[0].from);
  std::int64_t span = (loops[0].count - 1) * step + size;
  for (const Nest::Loop& loop : loops.subspan(1)) {
    if (loop.count <= 1) continue;
    if (step == size && std::abs(loop.from) != span) break;
    if (step == size) span *= loop.count;
    // Rows that interleave say nothing about the gaps of the loop that runs through them.
    if (step != size && std::abs(loop.from) < span) return 0;
  }
  return span;
}

std::int64_t row_bytes_of(const AnyView& view) {
  const int size = size_of(view.dtype());
  std::array<Nest::Loop, max_rank> loops;
  for (int axis = 0; axis < view.rank(); ++axis) {
    // A stride that is never taken may be of any size.
    const std::int64_t count = view.box()[axis].extent();
    const std::int64_t stride = view.strides()[axis];
    loops[view.rank() - 1 - axis] = {count, 0,
                                     count > 1 || std::abs(stride) == 1 ? stride * size : 0};
  }
  return row_bytes_of(std::span(loops).first(view.rank()), size);
}

void sort_loops(Nest& nest) {
  int kept = 0;
  for (int k = 0; k < nest.rank; ++k) {
    Nest::Loop loop = nest.loops[k];
    if (loop.count == 1 || loop.to == 0) continue;
    if (loop.to < 0) {
      nest.to += (loop.count - 1) * loop.to;
      nest.from += (loop.count - 1) * loop.from;
      loop = {loop.count, -loop.to, -loop.from};
    }
    int at = kept++;
    for (; at > 0 && nest.loops[at - 1].to > loop.to; --at) nest.loops[at] = nest.loops[at - 1];
    nest.loops[at] = loop;
  }
  nest.rank = kept;
}

void merge_loops(Nest& nest) {
  for (int k = nest.rank - 2; k >= 0; --k) {
    if (continues(nest.loops[k], nest.loops[k + 1])) join_loops(nest, k);
  }
  if (nest.rank == 0) return;
  const Nest::Loop inner = nest.loops[0];
  if (inner.to != nest.width || (!is_fill(nest) && inner.from != nest.width)) return;
  nest.width *= inner.count;
  remove_loop(nest, 0);
}

bool choose_transposition(Nest& nest) {
  const std::int64_t width = nest.width;
  if (nest.rank < 2 || nest.loops[0].to != width) return false;
  int across = 1;
  while (across < nest.rank && std::abs(nest.loops[across].from) != width) ++across;
  if (across == nest.rank) return false;

  Nest::Loop columns = nest.loops[across];
  const bool backwards = columns.from < 0;
  if (backwards) columns = {columns.count, -columns.to, width};
  if (!has_patch_loop(width, nest.loops[0], columns)) return false;
  if (backwards) {
    nest.to -= (columns.count - 1) * columns.to;
    nest.from -= (columns.count - 1) * width;
  }
  nest.loops[across] = columns;
  pull_loop(nest, across, 1);
  // Planes follow the source, unless they are so small that they share lines of the target.
  const bool small = nest.loops[0].count * width < 2 * cache_line;
  sort_loops_by(nest, 2, [&](const Nest::Loop& loop) {
    return small ? std::min(loop.to, std::abs(loop.from)) : std::abs(loop.from);
  });
  nest.loop = run_transposition;
  return true;
}

bool keep_pattern(Nest& nest, Pattern& room) {
  if (nest.loop != run_shuffled) return false;
  const bool compiled = compile_for(nest, room);
  nest.pattern = compiled ? &room : nullptr;
  nest.loop = compiled ? run_kept_pattern : run_planes;
  return compiled;
}

void choose_functions(Nest& nest) {
  if (nest.streaming && is_lined(nest, nest.to)) {
    // Whole lines stream as fast in any order, so the source's order decides.
    sort_loops_by(nest, 0, [](const Nest::Loop& loop) { return std::abs(loop.from); });
  } else if (choose_transposition(nest)) {
    return;
  }
  for (int k = nest.rank; k < 2; ++k) nest.loops[k] = {1, 0, 0};
  const int along_source = nest.loops[0].count > 8 ? loop_along_source(nest) : 0;
  const bool shuffles = along_source == 0 && may_shuffle(nest);
  const bool swaps = along_source == 0 && !shuffles && is_stubby(nest);
  if (along_source > 0) pull_loop(nest, along_source, 1);
  if (swaps) std::swap(nest.loops[0], nest.loops[1]);
  nest.plane = row_function(nest);
  if (along_source > 0 || (swaps && nest.loops[0].count > 64)) {
    nest.loop = run_strips;
  } else if (shuffles) {
    nest.loop = run_shuffled;
  } else {
    nest.loop = nest.rank > 2 ? run_planes : nest.plane;
  }
}

}  // namespace mullion::detail
