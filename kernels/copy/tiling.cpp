#include "mullion/kernels/copy/tiling.h"

#include <algorithm>
#include <cstdlib>

#include "mullion/core/detail/math.h"

namespace mullion::detail {
namespace {

// Where part `part` of `parts` equal ones of `total` starts.
std::int64_t share_start(std::int64_t total, std::int64_t part, std::int64_t parts) {
  __extension__ using Wide = __int128;
  return static_cast<std::int64_t>(Wide{total} * part / parts);
}

// How far a step of a shared loop moves, on the side where it moves least.
std::int64_t pace_of(const Bundle& bundle, int k) {
  const Nest::Loop& loop = bundle.shared_loop(k);
  if (bundle.kind != Bundle::Kind::single) return std::abs(stride_on(bundle.side, loop));
  // Reads suffer more than writes from short stretches.
  const std::int64_t to = 4 * loop.to;
  return loop.from == 0 ? to : std::min(to, std::abs(loop.from));
}

// Doubles the block along the loop on which it spans the least memory, until it holds `bytes`. That
// takes whole inner loops first, and squares of a transposition.
void cut_into_blocks(Bundle& bundle, std::int64_t bytes) {
  const int rank = bundle.shared_rank();
  Shape& block = bundle.block;
  block = Shape::filled(rank, 1);
  for (;;) {
    int best = -1;
    bundle.blocks = 1;
    for (int k = 0; k < rank; ++k) {
      const std::int64_t count = bundle.shared_loop(k).count;
      bundle.blocks *= ceil_div(count, block[k]);
      if (block[k] >= count) continue;
      if (best < 0 || pace_of(bundle, k) * block[k] < pace_of(bundle, best) * block[best]) best = k;
    }
    if (best < 0 || bundle.bytes / bundle.blocks >= bytes) return;
    block[best] *= 2;
  }
}

void cut(Bundle& bundle, std::int64_t job_tiles) {
  // Enough to keep the threads' shares even, since each box that a tile runs has a cost.
  const std::int64_t blocks = std::max<std::int64_t>(bundle.tiles, 32);
  constexpr std::int64_t least_block_bytes = 1024;
  const bool is_small = job_tiles == 1 || (bundle.tiles == 1 && bundle.bytes <= 16 << 10);
  if (bundle.kind == Bundle::Kind::single && is_small) {
    bundle.kind = Bundle::Kind::whole;
    return prepare(bundle.members[0].nest);
  }
  cut_into_blocks(bundle, std::max(bundle.bytes / blocks, least_block_bytes));
}

// Runs blocks from `first` on, as many of `most` as make one box, and returns how many.
std::int64_t run_blocks(const Bundle& bundle, std::int64_t first, std::int64_t most,
                        bool streaming) {
  Box box;
  std::int64_t taken = 1;
  bool grows = true;  // The box has all of each loop so far.
  for (int k = 0; k < bundle.block.rank(); ++k) {
    const std::int64_t count = bundle.shared_loop(k).count;
    const std::int64_t across = ceil_div(count, bundle.block[k]);
    const std::int64_t index = first % across;
    first /= across;
    const std::int64_t length = grows ? std::min(most / taken, across - index) : 1;
    grows = grows && length == across;
    taken *= length;
    box.push_back({index * bundle.block[k], std::min((index + length) * bundle.block[k], count)});
  }
  run_bundle(bundle, box, streaming);
  return taken;
}

}  // namespace

void spread_over_tiles(std::span<Bundle> bundles, std::int64_t tiles) {
  const std::size_t few = 16;
  std::int64_t total = 0;
  for (const Bundle& bundle : bundles) total += bundle.bytes;
  std::int64_t done = 0;
  for (Bundle& bundle : bundles) {
    bundle.tiles = tiles;
    if (bundles.size() > few) {
      bundle.first_tile = share_start(tiles, done, total);
      done += bundle.bytes;
      bundle.tiles = std::max<std::int64_t>(share_start(tiles, done, total) - bundle.first_tile, 1);
    }
    cut(bundle, tiles);
  }
}

void run_tile(std::span<const Bundle> bundles, std::int64_t tile, bool streaming) {
  auto bundle = std::partition_point(bundles.begin(), bundles.end(), [&](const Bundle& b) {
    return b.first_tile + b.tiles <= tile;
  });
  for (; bundle != bundles.end() && bundle->first_tile <= tile; ++bundle) {
    if (bundle->kind == Bundle::Kind::whole) {
      bundle->members[0].nest.run();
      continue;
    }
    const std::int64_t part = tile - bundle->first_tile;
    const std::int64_t end = share_start(bundle->blocks, part + 1, bundle->tiles);
    for (std::int64_t at = share_start(bundle->blocks, part, bundle->tiles); at < end;) {
      at += run_blocks(*bundle, at, end - at, streaming);
    }
  }
}

}  // namespace mullion::detail
