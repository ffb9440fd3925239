#include "mullion/kernels/copy/copy_job.h"

#include <algorithm>
#include <utility>

#include "mullion/kernels/copy/bundler.h"
#include "mullion/kernels/copy/pieces.h"
#include "mullion/kernels/copy/tiling.h"

namespace mullion::detail {
namespace {

// Sums stop here. A job of this size can be planned, but there is no memory to bind it to.
constexpr std::int64_t beyond_memory = std::int64_t{1} << 61;

std::int64_t capped_sum(std::int64_t a, std::int64_t b) {
  return std::min(a + std::min(b, beyond_memory), beyond_memory);
}

// What a product has inside a box.
struct Census {
  std::int64_t pieces = 1;
  std::int64_t runs = 0;
  std::int64_t elements = 1;
  int loops = 0;  // The most that a piece has.
  Box hull;
};

Census census_of(const Product& product, const Box& box) {
  Census census;
  for (int axis = 0; axis < box.rank(); ++axis) {
    std::int64_t parts = 0;
    std::int64_t indices = 0;
    int loops = 0;
    Interval span;
    for_each_part(product.axes[axis], box[axis], [&](const Run& run) {
      ++parts;
      indices += run.count * run.repeats;
      loops = std::max(loops, (run.count > 1 ? 1 : 0) + (run.repeats > 1 ? 1 : 0));
      span = hull(span, run.span());
    });
    census.pieces *= parts;
    census.runs += parts;
    census.elements *= indices;
    census.loops += loops;
    census.hull.push_back(span);
  }
  return census;
}

std::int64_t tile_bytes(const CopyJobOptions& options) {
  return std::max<std::int64_t>(options.l2_bytes / 2, 4096);
}

}  // namespace

class CopyJob::State {
 public:
  State(std::int64_t pieces, std::int64_t bytes) : bundler(pieces, bytes) {}

  Bundler bundler;
  // Only for walked parts.
  std::vector<AnyView> targets;
  std::vector<AnyView> sources;
};

void CopyJob::StateDeleter::operator()(State* state) const { delete state; }

CopyJob::CopyJob(std::vector<Transfer> transfers, const CopyJobOptions& options)
    : transfers_(std::move(transfers)), options_(options) {
  // The pieces that may be kept beyond one for each run, which bounds the state by the maps' size.
  std::int64_t allowance = 1024;
  std::int64_t elements = 0;
  for (int t = 0; t < std::ssize(transfers_); ++t) {
    for (int p = 0; p < std::ssize(transfers_[t].map.products); ++p) {
      const Census census = census_of(product_of({t, p}), transfers_[t].box);
      if (census.pieces == 0) continue;
      const std::int64_t excess = std::max<std::int64_t>(census.pieces - census.runs, 0);
      if (excess > allowance || census.loops > max_rank || options.tile.rank() > 0) {
        add_walked({t, p});
        continue;
      }
      allowance -= excess;
      kept_.push_back({t, p});
      kept_pieces_ += census.pieces;
      elements = capped_sum(elements, census.elements);
    }
  }
  kept_bytes_ = std::min(elements, beyond_memory / options.element_size) * options.element_size;
  kept_tiles_ = ceil_div(kept_bytes_, tile_bytes(options));
  if (kept_tiles_ > 1) kept_tiles_ = round_up(kept_tiles_, options.threads);
  if (walked_.empty()) kept_tiles_ = std::max<std::int64_t>(kept_tiles_, 1);
}

const Product& CopyJob::product_of(Part part) const {
  return transfers_[part.transfer].map.products[part.product];
}

void CopyJob::add_walked(Part part) {
  const Box box = census_of(product_of(part), transfers_[part.transfer].box).hull;
  Shape tile = shape_of(box);
  std::int64_t room = tile_bytes(options_) / options_.element_size;
  std::int64_t tiles = 1;
  for (int axis = box.rank() - 1, given = options_.tile.rank() - 1; axis >= 0; --axis, --given) {
    const std::int64_t wanted =
        given >= 0 && options_.tile[given] > 0 ? options_.tile[given] : room;
    tile[axis] = std::clamp<std::int64_t>(wanted, 1, tile[axis]);
    room /= tile[axis];
    tiles *= ceil_div(box[axis].extent(), tile[axis]);
  }
  walked_.push_back({part, box, tile, walked_tiles_});
  walked_tiles_ = capped_sum(walked_tiles_, tiles);
}

const std::vector<Transfer>& CopyJob::transfers() const { return transfers_; }

std::int64_t CopyJob::tiles() const { return kept_tiles_ + walked_tiles_; }

CopyJob::StatePtr CopyJob::make_state() const {
  StatePtr state(new State(kept_pieces_, kept_bytes_));
  int targets = 0;
  int sources = 0;
  for (const WalkedPart& part : walked_) {
    targets = std::max(targets, part.transfer + 1);
    sources = std::max(sources, product_of(part).source + 1);
  }
  state->targets.resize(targets);
  state->sources.resize(sources);
  return state;
}

void CopyJob::bind(State& state, std::span<const AnyView> targets,
                   std::span<const AnyView> sources) const {
  Bundler& bundler = state.bundler;
  bundler.clear();
  for (const Part part : kept_) {
    const Box& box = transfers_[part.transfer].box;
    const Destination place = destination_of(targets[part.transfer], box, options_.element_size);
    for_each_piece(product_of(part), box, place, sources,
                   [&](const Nest& nest) { bundler.add(nest, part.transfer); });
  }
  bundler.bundle();
  spread_over_tiles(bundler.bundles(), kept_tiles_);
  for (Member& member : bundler.members()) {
    const Nest& nest = member.nest;
    member.to_offset = nest.to - ViewAccess::bytes(targets[member.target]);
    if (!is_fill(nest)) member.from_offset = nest.from - ViewAccess::bytes(sources[nest.source]);
  }
  move(state, targets, sources);
}

void CopyJob::move(State& state, std::span<const AnyView> targets,
                   std::span<const AnyView> sources) const {
  for (Member& member : state.bundler.members()) {
    Nest& nest = member.nest;
    nest.to = ViewAccess::bytes(targets[member.target]) + member.to_offset;
    if (!is_fill(nest)) nest.from = ViewAccess::bytes(sources[nest.source]) + member.from_offset;
  }
  if (walked_.empty()) return;
  std::copy_n(targets.begin(), state.targets.size(), state.targets.begin());
  std::copy_n(sources.begin(), state.sources.size(), state.sources.begin());
}

void CopyJob::run(const State& state, std::int64_t tile, bool streaming) const {
  if (tile < kept_tiles_) return run_tile(state.bundler.bundles(), tile, streaming);
  run_walked(state, tile - kept_tiles_, streaming);
}

void CopyJob::run_walked(const State& state, std::int64_t tile, bool streaming) const {
  const WalkedPart& part = *std::prev(std::partition_point(
      walked_.begin(), walked_.end(), [&](const WalkedPart& p) { return p.first_tile <= tile; }));
  Box box = part.box;
  std::int64_t rest = tile - part.first_tile;
  for (int axis = box.rank() - 1; axis >= 0; --axis) {
    const std::int64_t across = ceil_div(box[axis].extent(), part.tile[axis]);
    box[axis].lo += rest % across * part.tile[axis];
    box[axis].hi = box[axis].lo + std::min(part.tile[axis], box[axis].extent());
    rest /= across;
  }
  const Destination place =
      destination_of(state.targets[part.transfer], box, options_.element_size);
  for_each_piece(product_of(part), box, place, state.sources, [&](Nest nest) {
    nest.streaming = streaming;
    prepare(nest);
    nest.run();
  });
}

}  // namespace mullion::detail
