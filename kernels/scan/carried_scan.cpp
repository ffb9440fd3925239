#include "mullion/kernels/scan/carried_scan.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <type_traits>

#include "mullion/core/detail/walk.h"
#include "mullion/kernels/simd/dispatch.h"

namespace mullion::detail {
namespace {

// Even, so that the decay over a block is not negative. Blocks a power of two apart would crowd
// into a few sets of the cache.
constexpr std::int64_t scan_block = 384;
constexpr std::int64_t scanned_together = 32;  // Blocks.
constexpr std::int64_t least_carried_length = 1 << 16;
constexpr std::int64_t most_carried_sequences = 15;

// The first part, and with a second input the third.
struct ScanBlocks {
  Scan scan;
  std::int64_t length = 0;
  Folds sums = find_folds(scan.type, Reduction::sum, scan.type);

  void operator()(const Call& call) const {
    const std::int64_t end = std::min(call.tile[scan.axis].hi, length);
    for (std::int64_t lo = call.tile[scan.axis].lo; lo < end;) {
      const std::int64_t extent = std::min(scan_block, end - lo);
      const std::int64_t count = std::min((end - lo) / extent, scanned_together);
      scan_blocks(call, lo / scan_block, count, extent);
      lo += count * extent;
    }
  }

  void scan_blocks(const Call& call, std::int64_t first, std::int64_t count,
                   std::int64_t extent) const {
    const bool writes = call.inputs.size() > 1;
    const AnyView& in = call.inputs[0];
    const AnyView& out = call.outputs[0];
    const int size = size_of(scan.type);
    Box blocks = call.tile;
    blocks[scan.axis] = {first, first + count};
    Index corner = corner_of(call.tile);
    corner[scan.axis] = first * scan_block;
    if (!writes && scan.decay == 1 && scan.axis == in.rank() - 1 && extent == scan_block) {
      // Without a decay, the last result of a block is just its sum.
      for_each_row(blocks, [&](Index index) {
        std::byte* to = address(out, index);
        index.back() *= scan_block;
        sums.along(to, {address(in, index), scan_block * size, count, scan_block});
      });
      return;
    }

    alignas(cache_line) std::array<std::byte, scanned_together * most_carried_sequences * 8> ends;
    ScanTile tile{.scan = scan,
                  .in = address(in, corner),
                  .out = writes ? address(out, corner) : nullptr,
                  .carried = ends.data()};
    for (int axis = blocks.rank() - 1; axis >= 0; --axis) {
      const ReduceLoop loop{extent, in.strides()[axis] * size,
                            writes ? out.strides()[axis] * size : 0};
      const std::int64_t apart = axis == scan.axis ? scan_block : 1;
      if (axis == scan.axis) tile.along = loop;
      tile.sequences.add({blocks[axis].extent(), loop.in * apart, loop.out * apart});
    }
    const AnyView carried(static_cast<void*>(ends.data()), scan.type, shape_of(blocks));
    if (writes) {
      copy(carried, call.inputs[1].crop(blocks));
      scan_tile(tile);
    } else {
      fill_with_start(scan, ends.data(), volume(blocks));
      scan_tile(tile);
      copy(out.crop(blocks), carried);
    }
  }
};

// The second part. Only the block that a scan takes first or last can be short, and the decay over
// neither of those matters.
template <class T>
void find_starts(const Scan& scan, const Call& call) {
  using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  const AnyView& ends = call.inputs[0];
  const AnyView& starts = call.outputs[0];
  const std::int64_t count = call.tile[scan.axis].extent();
  const double decay = std::pow(scan.decay, scan_block);
  Box firsts = call.tile;
  firsts[scan.axis] = {0, 1};
  for_each_index(firsts, [&](const Index& first) {
    const T* from = reinterpret_cast<const T*>(address(ends, first));
    T* to = reinterpret_cast<T*>(address(starts, first));
    auto total = static_cast<Total>(std::copysign(0.0, -scan.decay));  // As in fill_with_start.
    for (std::int64_t k = 0; k < count; ++k) {
      const std::int64_t block = scan.reverse ? count - 1 - k : k;
      to[block * starts.strides()[scan.axis]] = static_cast<T>(total);
      if constexpr (std::is_floating_point_v<T>) {
        if (std::isfinite(total) || scan.decay == 0) total *= decay;  // An infinity never decays.
      }
      total += from[block * ends.strides()[scan.axis]];
    }
  });
}

struct PickFindStarts {
  template <class T>
  static auto of() {
    return &find_starts<Wrapping<T>>;
  }
};

}  // namespace

std::shared_ptr<const Carry> carry_scan(const Compute& whole, const Scan& scan) {
  const std::int64_t length = whole.domain[scan.axis];
  // A growing scan would overflow in the decay over a block, where its elements need not.
  if (length < least_carried_length || volume(whole.domain) / length > most_carried_sequences ||
      volume(whole.domain) == 0 || std::abs(scan.decay) > 1) {
    return nullptr;
  }
  Carry carry{.block = Shape::filled(whole.domain.rank(), 0)};
  carry.block[scan.axis] = scan_block;
  Access by_block = whole.writes[0];
  by_block.axes[scan.axis] = block_counter(scan.axis, scan_block);

  Compute ends = on_blocks(whole, carry.block);
  ends.running = {};
  ends.band = {};
  ends.step[scan.axis] *= scanned_together;
  ends.kernel.run = ScanBlocks{scan, length};
  Compute results = ends;
  ends.writes = {by_block};
  results.reads.push_back(by_block);
  results.writes = whole.writes;

  Compute starts = whole;
  starts.domain[scan.axis] = ceil_div(length, scan_block);
  starts.band = {};
  starts.kernel.options.in_place = false;
  starts.kernel.options.cost = 2;
  starts.kernel.run = [scan, find = for_arithmetic_type<PickFindStarts>(scan.type)](
                          const Call& call) { find(scan, call); };

  carry.partials.assign(2, {.type = scan.type, .shape = starts.domain});
  carry.parts = {{{0}, {2}, std::move(ends)},
                 {{2}, {3}, std::move(starts)},
                 {{0, 3}, {1}, std::move(results)}};
  return std::make_shared<const Carry>(std::move(carry));
}

}  // namespace mullion::detail
