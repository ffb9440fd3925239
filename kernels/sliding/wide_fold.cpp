// Wide sums, means and extremes, one axis at a time from the outermost. A *slab* is what one index
// of an axis holds, and each slab that an axis has pooled goes on to the next axis at once.
//
// Where slabs fill vectors, the axis is cut into blocks as long as the window (van Herk; Gil and
// Werman). A window is then the end of one block and the start of the next, so it takes three
// operations whatever its size. For a window of 3, with blocks a b c | d e f:
//
//   ends:    abc  bc  c          starts:  d  de
//   windows: abc, bc + d, c + de
//
// Blocks are counted from the tensor's corner, so sums do not depend on the tile. A sum of integers
// is exact in any order, so there a window is just the one before it, less one slab and plus one.
//
// Along a row that would go one element at a time. There, whole rows are widened instead: windows
// of 4 from those of 1, then of 16, and so on. A last pass joins as many of each as the size has in
// base 4, such as 4 * 64 + 2 * 16 + 3 * 4 + 1 for 301. All of those passes stay in L1.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "mullion/core/detail/view_access.h"
#include "mullion/core/detail/walk.h"
#include "mullion/kernels/sliding/row_folds.h"
#include "mullion/kernels/sliding/wide_pools.h"
#include "mullion/kernels/sliding/window_sums.h"

namespace mullion::detail {
namespace {

constexpr std::int64_t least_slab_bytes = 128;
constexpr std::int64_t chunk_row_bytes = 4096;
constexpr std::int64_t most_ends_bytes = 512 << 10;  // Unless the halo alone needs more.

constexpr std::int64_t tallest_band = 1024;
constexpr double fold_call_ns = 15;

// Memory with strides in bytes. A mean multiplies its elements by `scale` as it reads them.
struct Slab {
  std::byte* data = nullptr;
  const std::int64_t* strides = nullptr;
  double scale = 1;
  int dense_from = 0;  // From this axis on it is one row, laid out as the buffers are.

  Slab at(int axis, std::int64_t index) const {
    return {data + index * strides[axis], strides, scale, dense_from};
  }
};

// How many times a row is widened for a window of this size. Joining up to seven of the widest
// costs less than one more pass.
int widenings_for(std::int64_t size) {
  int count = 0;
  for (; size >= 8; size /= 4) ++count;
  return count;
}

std::int64_t span_for(const Slide& slide, std::int64_t outputs) {
  return checked_add(checked_mul(outputs - 1, slide.stride),
                     checked_mul(slide.size - 1, slide.dilation) + 1);
}

// What is the same for all tiles.
struct WideFold {
  struct Level {
    bool widens = false;
    bool is_last = false;  // The axes after it only pass their elements on.
    // Of its buffers in the scratch, and the size of one: a slab, or for widening all of the axis.
    std::int64_t offset = 0;
    std::int64_t bytes = 0;
  };

  // With a stride of half the window or more, each window is folded on its own.
  bool overlaps(int axis) const { return slides[axis].size / 2 > slides[axis].stride; }
  bool runs_on(int axis) const {
    return is_exact && slides[axis].stride == 1 && slides[axis].dilation == 1;
  }
  bool has_blocks(int axis) const { return overlaps(axis) && !runs_on(axis); }

  RowFoldFunction fold = nullptr;
  Reduction kind = Reduction::sum;
  int size = 1;
  Slides slides;
  bool is_exact = false;  // It is a sum of integers.
  Shape chunk = {};       // A tile is cut into these, which bounds the scratch.
  PerAxis<Level> levels = {};
  int last = 0;  // Of the axes with several taps.
  double scale = 1;
  double divisor = 1;
  std::int64_t scratch_bytes = 0;
};

// Pools one chunk of a tile.
class ChunkFolder {
 public:
  ChunkFolder(const WideFold& plan, const Box& box, std::byte* scratch)
      : plan_(plan), rank_(box.rank()), box_(box), scratch_(scratch) {
    std::int64_t bytes = plan.size;
    for (int axis = rank_ - 1; axis >= 0; --axis) {
      dense_[axis] = bytes;
      spans_[axis] = span_for(plan.slides[axis], box[axis].extent());
      bytes *= axis > 0 ? spans_[axis] : 1;
    }
  }

  void run(Slab in, Slab out) {
    for (Slab* slab : {&in, &out}) {
      int& axis = slab->dense_from = rank_;
      while (axis > 0 && (spans_[axis - 1] == 1 || slab->strides[axis - 1] == dense_[axis - 1]))
        --axis;
    }
    pool(0, in, out);
  }

 private:
  // What a fold writes, as in RowFold.
  struct Results {
    Slab to;
    double divisor = 1;
    Slab all_but_last = {};
  };
  using Slabs = std::span<const Slab>;

  void pool(int axis, const Slab& in, const Slab& out) {
    const Slide& slide = plan_.slides[axis];
    if (slide.size == 1) {
      for (std::int64_t i = 0; i < box_[axis].extent(); ++i)
        pool(axis + 1, in.at(axis, i * slide.stride), out.at(axis, i));
    } else if (plan_.levels[axis].widens) {
      by_widening(axis, in, out);
    } else if (plan_.has_blocks(axis)) {
      for (std::int64_t phase = 0; phase < slide.dilation; ++phase) by_blocks(axis, phase, in, out);
    } else if (plan_.overlaps(axis)) {
      by_differences(axis, in, out);
    } else {
      for (std::int64_t i = 0; i < box_[axis].extent(); ++i)
        finish(axis, std::array{one_window(axis, in.at(axis, i * slide.stride))}, out.at(axis, i));
    }
  }

  Slab buffer(int axis, std::int64_t number) const {
    return {scratch_ + plan_.levels[axis].offset + number * plan_.levels[axis].bytes,
            dense_.data()};
  }

  // Over `count` indices of `axis`, and all of the axes after it.
  void fold(int axis, std::int64_t count, const Results& results, Slabs slabs) const {
    auto* rows = static_cast<FoldedRow*>(__builtin_alloca(slabs.size() * sizeof(FoldedRow)));
    int dense_from = results.to.dense_from;
    for (std::size_t k = 0; k < slabs.size(); ++k) {
      rows[k] = {slabs[k].data, slabs[k].scale};
      dense_from = std::max(dense_from, slabs[k].dense_from);
    }
    if (dense_from > axis) return fold_apart(axis, count, results, slabs);
    const std::int64_t elements =
        axis == rank_ ? 1 : count * dense_[axis] >> std::countr_zero(unsigned(plan_.size));
    plan_.fold({results.to.data,
                {rows, slabs.size()},
                elements,
                results.divisor,
                results.all_but_last.data});
  }
  void fold_apart(int axis, std::int64_t count, const Results& results, Slabs slabs) const {
    auto* moved = static_cast<Slab*>(__builtin_alloca(slabs.size_bytes()));
    const Slab& kept = results.all_but_last;
    for (std::int64_t i = 0; i < count; ++i) {
      for (std::size_t k = 0; k < slabs.size(); ++k) moved[k] = slabs[k].at(axis, i);
      fold_slabs(axis,
                 {results.to.at(axis, i), results.divisor, kept.data ? kept.at(axis, i) : kept},
                 {moved, slabs.size()});
    }
  }
  void fold_slabs(int axis, const Results& results, Slabs slabs) const {
    fold(axis + 1, axis + 1 < rank_ ? spans_[axis + 1] : 1, results, slabs);
  }

  // Picks what strides after the last pooled axis leave.
  void deliver(int axis, const Slab& pooled, const Slab& out) const {
    if (plan_.levels[axis].is_last) return fold_slabs(axis, {out, plan_.divisor}, {&pooled, 1});
    for (std::int64_t i = 0; i < box_[axis + 1].extent(); ++i) {
      deliver(axis + 1, pooled.at(axis + 1, i * plan_.slides[axis + 1].stride),
              out.at(axis + 1, i));
    }
  }

  // The window of one index is these together.
  void finish(int axis, Slabs window, const Slab& out, const Slab& all_but_last = {}) {
    if (plan_.levels[axis].is_last)
      return fold_slabs(axis, {out, plan_.divisor, all_but_last}, window);
    const Slab pooled = window.size() == 1 ? window[0] : buffer(axis, 0);
    if (window.size() > 1) fold_slabs(axis, {pooled, 1, all_but_last}, window);
    if (axis == plan_.last) return deliver(axis, pooled, out);
    pool(axis + 1, pooled, out);
  }

  // Returns a buffer with the window that starts at `in`.
  Slab one_window(int axis, const Slab& in) const {
    const Slide& slide = plan_.slides[axis];
    const Slab sum = buffer(axis, 1);
    std::array<Slab, 8> some;
    std::size_t count = 0;
    for (std::int64_t k = 0; k < slide.size; ++k) {
      some[count++] = in.at(axis, k * slide.dilation);
      if (count < some.size() && k + 1 < slide.size) continue;
      fold_slabs(axis, {sum}, {some.data(), count});
      some[0] = sum;
      count = 1;
    }
    return sum;
  }

  void by_differences(int axis, const Slab& in, const Slab& out) {
    const Slab sum = one_window(axis, in);
    for (std::int64_t i = 0; i < box_[axis].extent(); ++i) {
      if (i > 0) {
        Slab lost = in.at(axis, i - 1);
        lost.scale = -1;
        fold_slabs(axis, {sum},
                   std::array{sum, lost, in.at(axis, i - 1 + plan_.slides[axis].size)});
      }
      finish(axis, {&sum, 1}, out.at(axis, i));
    }
  }

  // The windows that start at positions phase + q * dilation of the whole axis.
  void by_blocks(int axis, std::int64_t phase, const Slab& in, const Slab& out) {
    const Slide slide = plan_.slides[axis];
    const std::int64_t corner = box_[axis].lo * slide.stride;
    const auto position = [&](std::int64_t q) { return phase + q * slide.dilation - corner; };
    const auto slab = [&](std::int64_t q) { return in.at(axis, position(q)); };
    const std::int64_t end =
        floor_div((box_[axis].hi - 1) * slide.stride - phase, slide.dilation) + 1;
    const Slab start = buffer(axis, 1);
    for (std::int64_t first = ceil_div(corner - phase, slide.dilation), next = 0; first < end;
         first = next) {
      const std::int64_t block = round_down(first, slide.size);
      next = block + slide.size;
      // Ends that no window of this chunk starts with share a buffer.
      const auto end_from = [&](std::int64_t q) {
        return q == next - 1 ? slab(q) : buffer(axis, 2 + std::min(q, end) - first);
      };
      for (std::int64_t q = next - 2; q >= first; --q)
        fold_slabs(axis, {end_from(q)}, std::array{end_from(q + 1), slab(q)});
      for (std::int64_t q = block; q < std::min(next, end); ++q) {
        // The start so far, the slab that it gains, and the end. The first two windows lack some.
        const bool is_wanted = q >= first && (slide.stride == 1 || position(q) % slide.stride == 0);
        const std::size_t count = std::min<std::int64_t>(q - block + 1, 3);
        const std::array parts = {q > block + 2 ? start : slab(next - 1 + (count > 2 ? 1 : 0)),
                                  slab(q + slide.size - 1), is_wanted ? end_from(q) : start};
        if (is_wanted) {
          finish(axis, Slabs(parts).last(count),
                 out.at(axis, slide.stride == 1 ? position(q) : position(q) / slide.stride),
                 count > 2 ? start : Slab{});
        } else if (count > 2) {
          fold_slabs(axis, {start}, Slabs(parts).first(2));
        }
      }
    }
  }

  // Widens the row, and lists the windows that together make one of the pool's size. A sum takes
  // the narrower ones for what the widest leave. An extreme takes one more of the widest.
  std::size_t list_windows(int axis, const Slab& in, Slab* windows) const {
    const std::int64_t size = plan_.slides[axis].size;
    const std::int64_t dilation = plan_.slides[axis].dilation;
    const bool adds = plan_.kind == Reduction::sum || plan_.kind == Reduction::mean;
    std::size_t count = 0;
    Slab row = in;
    std::int64_t width = 1;
    const auto from = [&](std::int64_t tap) { return row.at(axis, tap * dilation); };
    for (int pass = 0, passes = widenings_for(size); pass < passes; ++pass, width *= 4) {
      for (std::int64_t k = 0; adds && k < (size >> 2 * pass & 3); ++k)
        windows[count++] = from((size & -4 * width) + k * width);
      const Slab wider = buffer(axis, 2 + pass);
      fold(axis, spans_[axis] - (4 * width - 1) * dilation, {wider},
           std::array{row, from(width), from(2 * width), from(3 * width)});
      row = wider;
    }
    for (std::int64_t tap = 0; tap + (adds ? width : 1) <= size; tap += width)
      windows[count++] = from(std::min(tap, size - width));
    return count;
  }

  void by_widening(int axis, const Slab& in, const Slab& out) {
    const std::int64_t stride = plan_.slides[axis].stride;
    const bool is_last = plan_.levels[axis].is_last;
    auto* listed = static_cast<Slab*>(
        __builtin_alloca((8 + 3 * widenings_for(plan_.slides[axis].size)) * sizeof(Slab)));
    const Slabs windows(listed, list_windows(axis, in, listed));
    const std::int64_t count = (box_[axis].extent() - 1) * stride + 1;
    if (stride == 1 && is_last) return fold(axis, count, {out, plan_.divisor}, windows);
    fold(axis, count, {buffer(axis, 1), is_last ? plan_.divisor : 1}, windows);
    for (std::int64_t i = 0; i < box_[axis].extent(); ++i) {
      const Slab pooled = buffer(axis, 1).at(axis, i * stride);
      if (dense_[axis] == plan_.size && is_last) {
        std::memcpy(out.at(axis, i).data, pooled.data, plan_.size);
      } else if (is_last) {
        fold_slabs(axis, {out.at(axis, i)}, {&pooled, 1});
      } else {
        finish(axis, {&pooled, 1}, out.at(axis, i));
      }
    }
  }

  const WideFold& plan_;
  int rank_;
  Box box_;
  std::byte* scratch_;
  std::array<std::int64_t, max_rank> spans_;  // Of the input.
  std::array<std::int64_t, max_rank> dense_;  // The strides of the buffers.
};

void fold_tile(const WideFold& plan, const Call& call) {
  const int rank = call.tile.rank();
  Index in_strides = call.inputs[0].strides();
  Index out_strides = call.outputs[0].strides();
  Shape counts = plan.chunk;
  for (int axis = 0; axis < rank; ++axis) {
    in_strides[axis] *= plan.size;
    out_strides[axis] *= plan.size;
    counts[axis] = ceil_div(call.tile[axis].extent(), plan.chunk[axis]);
  }
  for_each_index(box_of(counts), [&](const Index& index) {
    Slab in{ViewAccess::bytes(call.inputs[0]), in_strides.begin(), plan.scale};
    Slab out{ViewAccess::bytes(call.outputs[0]), out_strides.begin()};
    Box box = call.tile;
    for (int axis = 0; axis < rank; ++axis) {
      const std::int64_t extent = ceil_div(box[axis].extent(), counts[axis]);
      const std::int64_t skipped = index[axis] * extent;
      box[axis] = {box[axis].lo + skipped, std::min(box[axis].lo + skipped + extent, box[axis].hi)};
      in = in.at(axis, skipped * plan.slides[axis].stride);
      out = out.at(axis, skipped);
    }
    if (!is_empty(box)) ChunkFolder(plan, box, call.scratch.data()).run(in, out);
  });
}

// From the innermost axis on, since a slab is all the axes after its own.
void lay_out_scratch(WideFold& plan, const Shape& output) {
  const PerAxis<int> axes = tapped_axes(plan.slides);
  const std::int64_t slab_budget = std::clamp<std::int64_t>(
      most_ends_bytes / (plan.has_blocks(axes[0]) ? plan.slides[axes[0]].size : 1), 1024,
      8 * chunk_row_bytes);
  plan.chunk = output;
  plan.levels = PerAxis<WideFold::Level>::filled(output.rank(), {});
  plan.last = axes.back();
  std::int64_t slab = plan.size;
  bool is_last = true;
  for (int axis = output.rank() - 1; axis >= axes[0]; --axis) {
    const Slide& slide = plan.slides[axis];
    WideFold::Level& level = plan.levels[axis];
    level.is_last = is_last;
    is_last = is_last && slide.size == 1 && slide.stride == 1;
    level.widens = slide.size > 1 && slab < least_slab_bytes;
    if (axis > axes[0] || level.widens) {
      const std::int64_t halo = ceil_div(span_for(slide, 1) - 1, slide.stride);
      const std::int64_t room =
          (slab < least_slab_bytes ? std::min(slab_budget, 2 * chunk_row_bytes) : slab_budget) /
          slab / slide.stride;
      const std::int64_t least = halo > output[axis] / 2 ? output[axis] : 2 * halo;
      plan.chunk[axis] = std::min(output[axis], std::max({room, least, std::int64_t{1}}));
    }
    const std::int64_t all =
        axis > axes[0] || level.widens ? checked_mul(slab, span_for(slide, plan.chunk[axis])) : 0;
    level.offset = plan.scratch_bytes;
    level.bytes = round_down(checked_add(level.widens ? all : slab, cache_line - 1), cache_line);
    const std::int64_t ends =
        std::min(slide.size, span_for(slide, plan.chunk[axis]) / slide.dilation - slide.size + 3);
    const std::int64_t buffers = slide.size == 1 ? 0
                                 : level.widens  ? 2 + widenings_for(slide.size)
                                                 : 2 + (plan.has_blocks(axis) ? ends : 0);
    plan.scratch_bytes = checked_add(plan.scratch_bytes, checked_mul(buffers, level.bytes));
    slab = all;
  }
}

}  // namespace

Operation wide_fold_operation(const OpArgs& args, Reduction kind, const Geometry& geometry) {
  const DType type = args.input(0).type().dtype;
  WideFold plan{find_row_fold(type, kind), kind, size_of(type), geometry.slides,
                kind == Reduction::sum && !is_float(type)};
  if (kind == Reduction::mean) {
    plan.scale = scale_of_mean(tap_count(geometry.slides));
    plan.divisor = tap_count(geometry.slides) * plan.scale;
  }
  if (volume(geometry.output) > 0) lay_out_scratch(plan, geometry.output);
  double passes = 0;
  double calls = 0;
  Compute::Band band;
  for (int axis = plan.levels.rank() - 1; axis >= 0; --axis) {
    const auto [size, stride, dilation] = plan.slides[axis];
    const bool widens = plan.levels[axis].widens;
    if (size > 1) passes += widens ? 2 * widenings_for(size) + 2 : 3;
    if (size > 1) calls += widens ? widenings_for(size) + 1 : 2;
    passes *= static_cast<double>(stride);
    // A tile that is shorter than a window still folds all of one.
    if (!widens && plan.overlaps(axis))
      band = {axis, static_cast<int>(std::min(ceil_div(size, stride), tallest_band))};
  }
  const KernelOptions options{.scratch_bytes = plan.scratch_bytes,
                              .cost = 0.012 * passes * plan.size};
  Operation operation = compute(args, {.reads = {geometry.read},
                                       .writes = {{.type = type, .shape = geometry.output}},
                                       .options = options,
                                       .run = [plan](const Call& call) { fold_tile(plan, call); }});
  auto& made = std::get<Compute>(operation.body);
  made.band = band;
  made.row_ns = calls * fold_call_ns;
  return operation;
}

}  // namespace mullion::detail
