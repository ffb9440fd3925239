// The general stencil: a list of taps, grouped into runs down the rows. A block of four rows keeps
// its sums in registers, and loads each row under a run once for all the outputs that read it.
#include "mullion/kernels/sliding/taps.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/sliding/taps.cpp"
#include <hwy/foreach_target.h>  // Before highway.h.
#include <hwy/highway.h>

#include "mullion/kernels/simd/dispatch.h"
#include "mullion/kernels/sliding/sweep-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {
namespace {

constexpr int block_rows = 4;
constexpr int longest_run = 5;  // Its weights and a block's sums fill 16 registers.

// Taps on consecutive rows, with the first at `offset` from the window's corner.
struct Run {
  std::int64_t offset;
  std::int64_t length;
};

template <class T>
struct TapList {
  std::vector<Index> corners;  // Of each run, in elements from the window's.
  std::vector<int> lengths;
  std::vector<T> weights;  // Run after run.
};

// Rows in blocks, of which the last may overlap the one before it.
template <class Element>
struct TapBlocks {
  using T = Element;
  static constexpr int vectors = column_vectors;
  static constexpr int stride = 1;

  std::span<const Run> runs;
  const T* weights;

  template <int length, int U, class D>
  static HWY_INLINE void add_run(D d, const T* in, std::int64_t pitch, const T* weights,
                                 hn::Vec<D> (&sums)[block_rows][U]) {
    hn::Vec<D> factors[length];
    MULLION_UNROLL
    for (int tap = 0; tap < length; ++tap) factors[tap] = hn::Set(d, weights[tap]);
    MULLION_UNROLL
    for (int row = 0; row < block_rows + length - 1; ++row) {
      MULLION_UNROLL
      for (int u = 0; u < U; ++u) {
        const auto value = load_once(d, in + row * pitch + u * lanes_of<D>);
        MULLION_UNROLL
        for (int y = 0; y < block_rows; ++y) {
          const int tap = row - y;
          if (tap >= 0 && tap < length) sums[y][u] = hn::MulAdd(value, factors[tap], sums[y][u]);
        }
      }
    }
  }

  template <int U, class D>
  HWY_INLINE void column(D d, const T* in, T* out, Loop rows, bool stream) const {
    for (std::int64_t y = 0; y < rows.count; y += block_rows) {
      y = std::min(y, rows.count - block_rows);
      hn::Vec<D> sums[block_rows][U];
      MULLION_UNROLL
      for (auto& row : sums) {
        MULLION_UNROLL
        for (auto& sum : row) sum = hn::Zero(d);
      }
      const T* weight = weights;
      for (const Run& run : runs) {
        const T* first = in + y * rows.in + run.offset;
        if (run.length == 1) {
          add_run<1>(d, first, rows.in, weight, sums);
        } else if (run.length == 2) {
          add_run<2>(d, first, rows.in, weight, sums);
        } else if (run.length == 3) {
          add_run<3>(d, first, rows.in, weight, sums);
        } else if (run.length == 4) {
          add_run<4>(d, first, rows.in, weight, sums);
        } else {
          add_run<longest_run>(d, first, rows.in, weight, sums);
        }
        weight += run.length;
      }
      MULLION_UNROLL
      for (int row = 0; row < block_rows; ++row) {
        store_row(d, sums[row], out + (y + row) * rows.out, stream);
      }
    }
  }
};

// Too few rows for a block: the same sums, with as many side by side instead.
template <class Element>
struct TapRows {
  using T = Element;
  static constexpr int vectors = 8;
  static constexpr int stride = 1;

  std::span<const Run> runs;
  const T* weights;

  template <int U, class D>
  HWY_INLINE void column(D d, const T* in, T* out, Loop rows, bool stream) const {
    for (std::int64_t y = 0; y < rows.count; ++y) {
      hn::Vec<D> sums[U];
      MULLION_UNROLL
      for (auto& sum : sums) sum = hn::Zero(d);
      const T* weight = weights;
      for (const Run& run : runs) {
        HWY_UNROLL(1)
        for (std::int64_t tap = 0; tap < run.length; ++tap) {
          const T* first = in + (y + tap) * rows.in + run.offset;
          const auto factor = hn::Set(d, *weight++);
          MULLION_UNROLL
          for (int u = 0; u < U; ++u) {
            sums[u] = hn::MulAdd(hn::LoadU(d, first + u * lanes_of<D>), factor, sums[u]);
          }
        }
      }
      store_row(d, sums, out + y * rows.out, stream);
    }
  }
};

// Integers wrap, and take one vector of one row at a time.
template <class T>
void add_whole_taps(std::span<const Run> runs, const T* weights, const Band& band) {
  using Vector [[gnu::vector_size(hn::MaxLanes(hn::ScalableTag<std::uint8_t>()))]] = T;
  const auto sum_at = [&](auto sum, std::int64_t y, std::int64_t x) HWY_ATTR {
    const T* in = static_cast<const T*>(band.in) + y * band.rows.in + x * band.columns.in;
    const T* weight = weights;
    for (const Run& run : runs) {
      for (std::int64_t tap = 0; tap < run.length; ++tap) {
        decltype(sum) value{};
        std::memcpy(&value, in + run.offset + tap * band.rows.in,
                    std::is_integral_v<decltype(sum)> ? sizeof(T) : sizeof sum);
        sum += value * *weight++;
      }
    }
    T* out = static_cast<T*>(band.out) + y * band.rows.out + x;
    std::memcpy(out, &sum, std::is_integral_v<decltype(sum)> ? sizeof(T) : sizeof sum);
  };
  constexpr std::int64_t lanes = sizeof(Vector) / sizeof(T);
  for (std::int64_t y = 0; y < band.height; ++y) {
    std::int64_t x = 0;
    for (; band.columns.in == 1 && x + lanes <= band.columns.count; x += lanes)
      sum_at(Vector{}, y, x);
    for (; x < band.columns.count; ++x) sum_at(std::uint64_t{}, y, x);
  }
}

template <class T>
void run_taps(const TapList<T>& taps, const Band& band) {
  const std::span runs(reinterpret_cast<Run*>(band.call.scratch), taps.lengths.size());
  for (std::size_t k = 0; k < runs.size(); ++k) {
    std::int64_t offset = 0;
    for (int axis = 0; axis < taps.corners[k].rank(); ++axis) {
      offset += taps.corners[k][axis] * band.call.in_strides[axis];
    }
    runs[k] = {offset, taps.lengths[k]};
  }
  if constexpr (std::is_integral_v<T>) {
    add_whole_taps(runs, taps.weights.data(), band);
  } else if (band.height >= block_rows) {
    sweep_band(TapBlocks<T>{runs, taps.weights.data()}, band);
  } else {
    sweep_band(TapRows<T>{runs, taps.weights.data()}, band);
  }
}

template <class T>
TapList<T> list_taps(const Slides& slides, const Weights& weights, int row_axis) {
  TapList<T> taps;
  const std::int64_t rows = row_axis < 0 ? 1 : slides[row_axis].size;
  std::int64_t pitch = 1;  // Of the weights' rows.
  for (int axis = row_axis + 1; axis < slides.rank(); ++axis) pitch *= slides[axis].size;
  // Runs of equal length share the most loads.
  const std::int64_t limit = ceil_div(rows, ceil_div(rows, longest_run));
  bool open = false;
  for (std::int64_t k = 0; k < std::ssize(weights); ++k) {
    const std::int64_t column = k / rows;
    std::int64_t at = (column / pitch * rows + k % rows) * pitch + column % pitch;
    const bool extends = open && k % rows > 0 && taps.lengths.back() < limit;
    open = weights[at] != 0;
    if (!open) continue;
    taps.weights.push_back(std::is_integral_v<T> ? static_cast<T>(wrapped(weights[at]))
                                                 : static_cast<T>(weights[at]));
    if (extends) {
      ++taps.lengths.back();
      continue;
    }
    Index corner = Index::filled(slides.rank(), 0);
    for (int axis = slides.rank() - 1; axis >= 0; at /= slides[axis--].size) {
      corner[axis] = at % slides[axis].size * slides[axis].dilation;
    }
    taps.corners.push_back(corner);
    taps.lengths.push_back(1);
  }
  return taps;
}

template <class T>
Pass make_taps_of(const Slides& slides, const Weights& weights, int row_axis) {
  TapList<T> taps = list_taps<T>(slides, weights, row_axis);
  const double cost = 0.006 + (row_axis < 0 ? 0.008 : 0.0048) * taps.weights.size();
  const auto scratch = static_cast<std::int64_t>(taps.lengths.size() * sizeof(Run));
  Pass pass = sliding_pass(
      slides, row_axis, cost,
      by_bands<T>(std::move(taps), run_taps<T>,
                  {.short_rows = block_rows, .planes_share = tapped_axes(slides).rank() > 2}));
  pass.scratch_bytes = scratch;
  return pass;
}

struct PickTaps {
  template <class T>
  static Pass of(const Slides* slides, const Weights* weights, int row_axis) {
    return make_taps_of<Wrapping<T>>(*slides, *weights, row_axis);
  }
};

}  // namespace

Pass make_taps(DType dtype, const Slides& slides, const Weights& weights, int row_axis) {
  return for_arithmetic_type<PickTaps>(dtype, &slides, &weights, row_axis);
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(make_taps);

Pass taps_pass(DType dtype, const Slides& slides, const Weights& weights, int row_axis) {
  return HWY_DYNAMIC_DISPATCH(make_taps)(dtype, slides, weights, row_axis);
}

}  // namespace mullion::detail
#endif
