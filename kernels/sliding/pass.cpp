// A chain computes its tile block by block. For each block it goes backwards through the windows of
// the passes, to find the box that each must write, and then runs them forwards. The first pass
// reads the kernel's input, the last writes its output, and what lies between them is in scratch.
//
// For example, take a pass that sums 31 columns, and then one that sums 31 rows. For a block of 32
// rows and 64 columns, the second pass reads 62 by 64 sums, which the first makes from 62 by 94
// elements of the input. The block below it makes 30 of those rows again.
//
// So a block should be several times as large as the windows of the later passes, and yet stay in
// the cache. Its shape is chosen once. It starts as the whole result, and the axis that is furthest
// beyond its `block_proportions` is halved until no pass writes more than `block_bytes`, or than
// the larger budget of a huge window.
#include "mullion/kernels/sliding/pass.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <optional>
#include <span>
#include <utility>

#include "mullion/core/detail/math.h"
#include "mullion/core/detail/text.h"
#include "mullion/core/detail/view_access.h"
#include "mullion/kernels/copy/copy.h"
#include "mullion/windows/detail/node.h"

namespace mullion::detail {
namespace {

// Intermediates pad their rows to whole lines from this length on, so by at most a quarter.
constexpr std::int64_t padded_row_bytes = 4 * cache_line;
// What a pass writes for one block, unless the window is huge.
constexpr std::int64_t block_bytes = 20 << 10;

// For a block of the result: the most elements that each pass writes. In floating point, since a
// window may be far larger than any memory.
std::vector<double> pass_volumes(const std::vector<Pass>& passes, const Shape& block) {
  std::vector<double> volumes(passes.size(), 1);
  for (int axis = 0; axis < block.rank(); ++axis) {
    auto extent = static_cast<double>(block[axis]);
    for (std::size_t k = passes.size(); k-- > 0;) {
      volumes[k] *= extent;
      const AxisWindow& window = passes[k].window[axis];
      extent = std::ceil((extent - 1) * window.scale / window.divisor) + window.size;
    }
  }
  return volumes;
}

double largest_output(const std::vector<Pass>& passes, const Shape& block, int element) {
  const std::vector<double> volumes = pass_volumes(passes, block);
  return *std::max_element(volumes.begin(), volumes.end()) * element;
}

// The proportions of a good block: long rows, a band of them, and little halo to compute twice.
PerAxis<double> block_proportions(const std::vector<Pass>& passes, const Shape& shape,
                                  int element) {
  auto wanted = PerAxis<double>::filled(shape.rank(), 1);
  double row = 2048.0 / element;
  double rows = 8;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    const auto extent = static_cast<double>(shape[axis]);
    double& left = row > 4 ? row : rows;
    wanted[axis] = std::max(left, 1.0);
    left = &left == &row && extent >= 32 ? 1 : left / extent;
    for (std::size_t k = 1; k < passes.size(); ++k) {
      const AxisWindow& window = passes[k].window[axis];
      wanted[axis] =
          std::max(wanted[axis], 4.0 * (window.size - 1) * window.divisor / window.scale);
    }
  }
  return wanted;
}

Shape choose_block(const std::vector<Pass>& passes, const Shape& shape, int element) {
  const double least = largest_output(passes, Shape::filled(shape.rank(), 1), element);
  const double budget = std::max<double>(block_bytes, std::min(32 * least, least + 1024 * 1024));
  const PerAxis<double> wanted = block_proportions(passes, shape, element);
  Shape block = shape;
  while (largest_output(passes, block, element) > budget) {
    const auto excess = [&](int axis) { return block[axis] > 1 ? block[axis] / wanted[axis] : 0; };
    int longest = 0;
    for (int axis = 1; axis < block.rank(); ++axis) {
      if (excess(axis) > excess(longest)) longest = axis;
    }
    // Round extents keep the blocks of a row aligned, and bands whole.
    const std::int64_t half = ceil_div(block[longest], 2);
    block[longest] = round_up(half, half > 64 ? 64 : half > 4 ? 4 : 1);
  }
  return block;
}

using Intervals = std::array<Interval, max_rank>;
using Strides = std::array<std::int64_t, max_rank>;

void find_box_read(const AccessWindow& windows, const Interval* box, Interval* read) {
  for (const AxisWindow& window : windows) {
    *read++ = Axis{0, window.scale, window.offset, window.divisor, window.size}.over(*box);
    ++box;
  }
}

void lay_out_intermediate(std::span<const Interval> box, int element, Strides& strides) {
  const std::int64_t line = cache_line >> std::countr_zero(static_cast<unsigned>(element));
  std::int64_t span = 1;
  for (std::size_t axis = box.size(); axis-- > 0;) {
    strides[axis] = span;
    span *= box[axis].extent();
    if (span * element >= padded_row_bytes) span = (span + line - 1) & -line;
  }
}

// Moves `block` on through `tile`, in row-major order. False after the last one.
bool next_block(Intervals& block, const Box& tile, const Shape& extents) {
  for (int axis = tile.rank() - 1; axis >= 0; --axis) {
    const bool more = block[axis].hi < tile[axis].hi;
    const std::int64_t lo = more ? block[axis].hi : tile[axis].lo;
    block[axis] = {lo, lo + std::min(extents[axis], tile[axis].hi - lo)};
    if (more) return true;
  }
  return false;
}

std::int64_t count_of(std::span<const Interval> box) {
  std::int64_t count = 1;
  for (const Interval span : box) count *= span.hi - span.lo;
  return count;
}

// Computes into a buffer in L1, and streams from there.
[[gnu::noinline]] void stream_through_buffer(const Pass& pass, PassCall& call, const AnyView& out) {
  alignas(cache_line) std::array<std::byte, block_bytes> buffer;
  AnyView to = out;
  ViewAccess::box(to) = Box(call.box);
  ViewAccess::data(to) = call.out;
  const AnyView from(buffer.data(), out.type(), to.shape());
  call.out = buffer.data();
  call.out_strides = from.strides().begin();
  pass.run(call, TileLoops(call, pass.steps, pass.row_axis));
  plan_copy(to, from, {.streaming = true}).run();
}

// Whether a block is small enough for the buffer, and has runs that are mostly whole lines.
bool streams_from_buffer(const PassCall& call, int element) {
  std::int64_t run = 1;
  for (std::size_t axis = call.box.size(); axis-- > 0 && call.out_strides[axis] == run;) {
    run *= call.box[axis].extent();
  }
  return run * element >= 12 * cache_line && count_of(call.box) * element <= block_bytes;
}

// Inlined, for the same reason as `whole_tile`.
[[gnu::always_inline]] inline void run_last(const Pass& pass, const Call& call, PassCall& part,
                                            int element) {
  const TileLoops loops(part, pass.steps, pass.row_axis);
  if (call.streaming != 0) {
    part.stream = loops.writes_whole_lines(part, element);
    if (!part.stream && streams_from_buffer(part, element)) {
      return stream_through_buffer(pass, part, call.outputs[0]);
    }
  }
  pass.run(part, loops);
}

// Not if it skips most of its input.
bool fetches_ahead(const AccessWindow& window) {
  return std::all_of(window.begin(), window.end(), [](const AxisWindow& axis) {
    return axis.scale / axis.divisor < 2 * std::min(axis.size, block_bytes);
  });
}

class PassChain {
 public:
  PassChain(std::vector<Pass> passes, const AccessWindow& window, const Shape& shape, int element)
      : passes_(std::move(passes)),
        window_(window),
        block_(choose_block(passes_, shape, element)),
        element_(element),
        fetches_(fetches_ahead(window)) {
    const double bytes = 1.25 * largest_output(passes_, block_, element) + cache_line;
    if (bytes > 0x1p60) fail(ErrorCode::limit, "the window's size overflows 63 bits");
    buffer_bytes_ = round_up(static_cast<std::int64_t>(bytes), cache_line);
    for (const Pass& pass : passes_) own_bytes_ = std::max(own_bytes_, pass.scratch_bytes);
    own_bytes_ = round_up(own_bytes_, cache_line);
    const std::vector<double> volumes = pass_volumes(passes_, block_);
    work_ = std::accumulate(volumes.begin(), volumes.end(), 0.0) / volumes.back() * element;
  }

  // The passes' own scratch, and then up to two buffers, which intermediates take in turn.
  std::int64_t scratch_bytes() const {
    return own_bytes_ + buffer_bytes_ * std::min<std::int64_t>(std::ssize(passes_) - 1, 2);
  }

  void operator()(const Call& call) const {
    PassCall whole = whole_tile(call);
    // A tile this small is likely to be one of a fused group, and in the cache already.
    const bool is_small = count_of(whole.box) * element_ <= 8 * block_bytes;
    if (passes_.size() == 1 && is_small) return run_last(passes_[0], call, whole, element_);
    run_blocks(call, whole);
  }

 private:
  // Positions follow from the tile alone, so that the views may lie anywhere.
  [[gnu::noinline]] void run_blocks(const Call& call, const PassCall& whole) const {
    const std::size_t rank = whole.box.size();
    Intervals origin;
    find_box_read(window_, whole.box.data(), origin.data());
    Intervals next;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      const Interval span = whole.box[axis];
      next[axis] = {span.lo, span.lo + std::min(block_[axis], span.extent())};
    }
    Intervals read;
    find_box_read(window_, next.data(), read.data());
    const auto address = [&](const Intervals& box) {
      return whole.in + offset_of({box.data(), rank}, origin.data(), whole.in_strides);
    };
    for (bool more = true; more;) {
      const Intervals block = next;
      PassCall part = whole;
      part.box = {block.data(), rank};
      part.in = address(read);
      part.out += offset_of(part.box, whole.box.data(), whole.out_strides);
      more = next_block(next, call.tile, block_);
      Intervals fresh = read;
      find_box_read(window_, next.data(), read.data());
      std::optional<FetchArea> area;
      Lookahead lookahead;
      // Only a call that streams is sure to be beyond the cache.
      if (more && fetches_ && call.streaming != 0 && whole.lookahead == nullptr) {
        for (std::size_t axis = 0; axis < rank; ++axis) {
          fresh[axis] = newly_covered(fresh[axis], read[axis]);
        }
        area.emplace(address(fresh), std::span(fresh).first(rank), whole.in_strides, element_);
        lookahead.start({&*area, 1}, work_ * static_cast<double>(count_of(part.box)));
        part.lookahead = &lookahead;
      }
      run_pass(call, passes_.size() - 1, part);
    }
  }

  std::int64_t offset_of(std::span<const Interval> box, const Interval* origin,
                         const std::int64_t* strides) const {
    std::int64_t offset = 0;
    for (const Interval span : box) offset += (span.lo - origin++->lo) * *strides++;
    return offset * element_;
  }

  // Runs the passes up to k, from the input of `part` to its output.
  void run_pass(const Call& call, std::size_t k, PassCall& part) const {
    Intervals box;
    Strides strides;
    if (k > 0) {
      find_box_read(passes_[k].window, part.box.data(), box.data());
      PassCall before = part;
      before.box = {box.data(), part.box.size()};
      lay_out_intermediate(before.box, element_, strides);
      part.in = before.out = part.scratch + own_bytes_ + (k - 1) % 2 * buffer_bytes_;
      part.in_strides = before.out_strides = strides.data();
      before.lookahead = call.lookahead != nullptr ? nullptr : part.lookahead;
      run_pass(call, k - 1, before);
    }
    if (k + 1 == passes_.size()) return run_last(passes_[k], call, part, element_);
    passes_[k].run(part, TileLoops(part, passes_[k].steps, passes_[k].row_axis));
  }

  std::vector<Pass> passes_;
  AccessWindow window_;  // Of them all.
  Shape block_;
  int element_;
  bool fetches_;
  double work_ = 0;  // The bytes that all passes write for one element of the result.
  std::int64_t own_bytes_ = 0;
  std::int64_t buffer_bytes_ = 0;
};

}  // namespace

Kernel chain_passes(std::vector<Pass> passes, const Read& read, const Type& type,
                    const Shape& shape) {
  Kernel kernel{.reads = {read}, .writes = {{.type = type, .shape = shape}}};
  const int element = size_of(type.dtype);
  if (volume(shape) == 0) {
    kernel.run = [](const Call& /*call*/) {};  // It is never called.
    return kernel;
  }
  const std::vector<double> volumes = pass_volumes(passes, shape);
  for (std::size_t k = 0; k < passes.size(); ++k) {
    kernel.options.cost += passes[k].cost * element * volumes[k] / volumes.back();
  }
  PassChain chain(std::move(passes), kernel.reads[0].window, shape, element);
  kernel.options.scratch_bytes = chain.scratch_bytes();
  kernel.run = std::move(chain);
  return kernel;
}

}  // namespace mullion::detail
