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
// Blocks are counted from the tensor's corner, so sums do not depend on the tile. Along a row that
// would go one element at a time. There, whole rows are doubled instead: windows of 2 from those of
// 1, then of 4, and so on. A window of 301 takes nine such passes, all in L1.
#include <algorithm>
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

// Memory with strides in bytes. A mean multiplies its elements by `scale` as it reads them.
struct Slab {
  std::byte* data = nullptr;
  const std::int64_t* strides = nullptr;
  double scale = 1;

  Slab at(int axis, std::int64_t index) const {
    return {data + index * strides[axis], strides, scale};
  }
};

std::int64_t span_for(const Slide& slide, std::int64_t outputs) {
  return checked_add(checked_mul(outputs - 1, slide.stride),
                     checked_mul(slide.size - 1, slide.dilation) + 1);
}

// What is the same for all tiles.
struct WideFold {
  struct Level {
    bool doubles = false;
    // Of its buffers in the scratch, and the size of one: a slab, or for doubling all of the axis.
    std::int64_t offset = 0;
    std::int64_t bytes = 0;
  };

  // With a stride of half the window or more, each window is folded on its own.
  bool has_blocks(int axis) const { return slides[axis].size > 2 * slides[axis].stride + 1; }

  RowFoldFunction fold = nullptr;
  Reduction kind = Reduction::sum;
  int size = 1;
  Slides slides;
  Shape chunk = {};  // A tile is cut into these, which bounds the scratch.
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

  void pool(int axis, Slab in, Slab out) {
    const Slide& slide = plan_.slides[axis];
    if (slide.size == 1) {
      for (std::int64_t i = 0; i < box_[axis].extent(); ++i)
        pool(axis + 1, in.at(axis, i * slide.stride), out.at(axis, i));
    } else if (plan_.levels[axis].doubles) {
      by_doubling(axis, in, out);
    } else if (plan_.has_blocks(axis)) {
      for (std::int64_t phase = 0; phase < slide.dilation; ++phase) by_blocks(axis, phase, in, out);
    } else {
      for (std::int64_t i = 0; i < box_[axis].extent(); ++i)
        one_window(axis, in.at(axis, i * slide.stride), out.at(axis, i));
    }
  }

 private:
  Slab buffer(int axis, std::int64_t number) const {
    return {scratch_ + plan_.levels[axis].offset + number * plan_.levels[axis].bytes,
            dense_.data()};
  }

  // Over `count` indices of `axis`, and all of the axes after it. `b` may be empty.
  void fold(int axis, std::int64_t count, Slab to, Slab a, Slab b, double divisor = 1) const {
    bool is_row = true;
    for (int k = axis; k < rank_; ++k) {
      const bool single = (k == axis ? count : spans_[k]) == 1;
      for (const Slab* slab : {&to, &a, &b})
        is_row &= single || slab->data == nullptr || slab->strides[k] == dense_[k];
    }
    if (is_row) {
      const std::int64_t elements =
          axis == rank_ ? 1 : count * dense_[axis] >> std::countr_zero(unsigned(plan_.size));
      return plan_.fold({to.data, a.data, b.data, elements, a.scale, b.scale, divisor});
    }
    for (std::int64_t i = 0; i < count; ++i) {
      fold_slabs(axis, to.at(axis, i), a.at(axis, i), b.data != nullptr ? b.at(axis, i) : b,
                 divisor);
    }
  }
  void fold_slabs(int axis, Slab to, Slab a, Slab b, double divisor = 1) const {
    fold(axis + 1, axis + 1 < rank_ ? spans_[axis + 1] : 1, to, a, b, divisor);
  }

  // Whether the axes after this one only pass their elements on.
  bool ends_here(int axis) const {
    return std::all_of(plan_.slides.begin() + axis + 1, plan_.slides.end(),
                       [](const Slide& slide) { return slide.size == 1 && slide.stride == 1; });
  }

  // Picks what strides after the last pooled axis leave.
  void deliver(int axis, Slab pooled, Slab out) const {
    if (ends_here(axis)) return fold_slabs(axis, out, pooled, {}, plan_.divisor);
    for (std::int64_t i = 0; i < box_[axis + 1].extent(); ++i) {
      deliver(axis + 1, pooled.at(axis + 1, i * plan_.slides[axis + 1].stride),
              out.at(axis + 1, i));
    }
  }

  // The window of one index is `a` and `b` together.
  void finish(int axis, Slab a, Slab b, Slab out) {
    if (ends_here(axis)) return fold_slabs(axis, out, a, b, plan_.divisor);
    const Slab pooled = b.data == nullptr ? a : buffer(axis, 0);
    if (b.data != nullptr) fold_slabs(axis, pooled, a, b);
    if (axis == plan_.last) return deliver(axis, pooled, out);
    pool(axis + 1, pooled, out);
  }

  void one_window(int axis, Slab in, Slab out) {
    const Slide& slide = plan_.slides[axis];
    Slab sum = in;
    for (std::int64_t k = 1; k + 1 < slide.size; ++k) {
      fold_slabs(axis, buffer(axis, 1), sum, in.at(axis, k * slide.dilation));
      sum = buffer(axis, 1);
    }
    finish(axis, sum, in.at(axis, (slide.size - 1) * slide.dilation), out);
  }

  // The windows that start at positions phase + q * dilation of the whole axis.
  void by_blocks(int axis, std::int64_t phase, Slab in, Slab out) {
    const auto [size, stride, dilation] = plan_.slides[axis];
    const std::int64_t corner = box_[axis].lo * stride;
    const auto position = [&, step = dilation](std::int64_t q) {
      return phase + q * step - corner;
    };
    const std::int64_t end = floor_div((box_[axis].hi - 1) * stride - phase, dilation) + 1;
    for (std::int64_t first = ceil_div(corner - phase, dilation), next = 0; first < end;
         first = next) {
      const std::int64_t block = round_down(first, size);
      next = block + size;
      // Ends that no window of this chunk starts with share a buffer.
      const auto end_from = [&](std::int64_t q) {
        return q == next - 1 ? in.at(axis, position(q))
                             : buffer(axis, 2 + std::min(q, end) - first);
      };
      for (std::int64_t q = next - 2; q >= first; --q)
        fold_slabs(axis, end_from(q), end_from(q + 1), in.at(axis, position(q)));
      Slab start;
      for (std::int64_t q = block; q < std::min(next, end); ++q) {
        if (q > block) {
          const Slab added = in.at(axis, position(q + size - 1));
          if (start.data != nullptr) fold_slabs(axis, buffer(axis, 1), start, added);
          start = start.data != nullptr ? buffer(axis, 1) : added;
        }
        if (q >= first && position(q) % stride == 0)
          finish(axis, end_from(q), start, out.at(axis, position(q) / stride));
      }
    }
  }

  // A sum joins the windows that the bits of its size name. An extreme overlaps two.
  void by_doubling(int axis, Slab in, Slab out) {
    const auto [size, stride, dilation] = plan_.slides[axis];
    const bool adds = plan_.kind == Reduction::sum || plan_.kind == Reduction::mean;
    const std::int64_t windows = (box_[axis].extent() - 1) * stride + 1;
    Slab doubled = in;
    Slab sum;
    std::int64_t width = 1;
    for (; 2 * width <= size; width *= 2) {
      if (adds && (size & width) != 0) {
        const Slab part = doubled.at(axis, (size & (width - 1)) * dilation);
        fold(axis, windows, buffer(axis, 1), part, sum);
        sum = buffer(axis, 1);
      }
      fold(axis, spans_[axis] - (2 * width - 1) * dilation, buffer(axis, 0), doubled,
           doubled.at(axis, width * dilation));
      doubled = buffer(axis, 0);
    }
    const Slab a = doubled.at(axis, (size - width) * dilation);
    const Slab b = adds ? sum : doubled;
    if (stride == 1 && ends_here(axis)) return fold(axis, windows, out, a, b, plan_.divisor);
    fold(axis, windows, buffer(axis, 1), a, b, ends_here(axis) ? plan_.divisor : 1);
    for (std::int64_t i = 0; i < box_[axis].extent(); ++i) {
      const Slab pooled = buffer(axis, 1).at(axis, i * stride);
      if (dense_[axis] == plan_.size && ends_here(axis)) {
        std::memcpy(out.at(axis, i).data, pooled.data, plan_.size);
      } else if (ends_here(axis)) {
        fold_slabs(axis, out.at(axis, i), pooled, {});
      } else {
        finish(axis, pooled, {}, out.at(axis, i));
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
    if (!is_empty(box)) ChunkFolder(plan, box, call.scratch.data()).pool(0, in, out);
  });
}

// From the innermost axis on, since a slab is all the axes after its own.
void lay_out_scratch(WideFold& plan, const Shape& output) {
  const PerAxis<int> axes = tapped_axes(plan.slides);
  const std::int64_t slab_budget = std::clamp<std::int64_t>(
      most_ends_bytes / plan.slides[axes[0]].size, 1024, 8 * chunk_row_bytes);
  plan.chunk = output;
  plan.levels = PerAxis<WideFold::Level>::filled(output.rank(), {});
  plan.last = axes.back();
  std::int64_t slab = plan.size;
  for (int axis = output.rank() - 1; axis >= axes[0]; --axis) {
    const Slide& slide = plan.slides[axis];
    WideFold::Level& level = plan.levels[axis];
    level.doubles = slide.size > 1 && slab < least_slab_bytes;
    if (axis > axes[0] || level.doubles) {
      const std::int64_t halo = ceil_div(span_for(slide, 1) - 1, slide.stride);
      const std::int64_t room =
          (slab < least_slab_bytes ? std::min(slab_budget, 2 * chunk_row_bytes) : slab_budget) /
          slab / slide.stride;
      plan.chunk[axis] = std::min(output[axis], std::max({room, 2 * halo, std::int64_t{1}}));
    }
    const std::int64_t all =
        axis > axes[0] || level.doubles ? checked_mul(slab, span_for(slide, plan.chunk[axis])) : 0;
    level.offset = plan.scratch_bytes;
    level.bytes = round_up(level.doubles ? all : slab, cache_line);
    const std::int64_t ends =
        std::min(slide.size, span_for(slide, plan.chunk[axis]) / slide.dilation - slide.size + 3);
    const std::int64_t buffers = slide.size == 1                           ? 0
                                 : level.doubles || !plan.has_blocks(axis) ? 2
                                                                           : 2 + ends;
    plan.scratch_bytes = checked_add(plan.scratch_bytes, checked_mul(buffers, level.bytes));
    slab = all;
  }
}

}  // namespace

Kernel wide_fold_kernel(DType type, Reduction kind, const Geometry& geometry) {
  WideFold plan{find_row_fold(type, kind), kind, size_of(type), geometry.slides};
  if (kind == Reduction::mean) {
    plan.scale = scale_of_mean(tap_count(geometry.slides));
    plan.divisor = tap_count(geometry.slides) * plan.scale;
  }
  double passes = 0;
  if (volume(geometry.output) > 0) lay_out_scratch(plan, geometry.output);
  for (int axis = plan.levels.rank() - 1; axis >= 0; --axis) {
    const auto [size, stride, dilation] = plan.slides[axis];
    if (size > 1) passes += plan.levels[axis].doubles ? std::log2(size) + 1 : 4;
    passes *= static_cast<double>(stride);
  }
  return {.reads = {geometry.read},
          .writes = {{.type = type, .shape = geometry.output}},
          .options = {.scratch_bytes = plan.scratch_bytes, .cost = 0.012 * passes * plan.size},
          .run = [plan](const Call& call) { fold_tile(plan, call); }};
}

}  // namespace mullion::detail
