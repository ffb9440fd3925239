// The 5-point and 7-point stars of finite differences. A column walks down its rows, and loads each
// once: its centre serves as the row below, the row itself and the row above.
#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "mullion/kernels/sliding/stencil_passes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/sliding/star.cpp"
#include <hwy/foreach_target.h>  // Before highway.h.
#include <hwy/highway.h>

#include "mullion/kernels/sliding/neighbours-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {
namespace {

// The two taps beside the centre on one axis.
template <class T>
struct Arm {
  int axis;
  std::int64_t dilation;
  T weight;
};

template <class T>
struct Star {
  T centre;
  std::array<Arm<T>, 3> arms;  // Across, down and, in three dimensions, deep.
};

template <class Element, bool deep>
struct StarColumns {
  using T = Element;
  static constexpr int vectors = 4;
  static constexpr int stride = 1;

  Star<T> star;        // A copy, which no store can change.
  std::int64_t step;   // Between the taps across.
  std::int64_t plane;  // Between the deep taps.

  template <int U, class D>
  HWY_INLINE void column(D d, const T* in, T* out, Loop rows, bool stream) const {
    if constexpr (U > 1) {
      if (step == 1) return roll_down<true, U>(d, in, out, rows, stream);
    }
    roll_down<false, U>(d, in, out, rows, stream);
  }

  template <bool adjacent, int U, class D>
  HWY_INLINE void roll_down(D d, const T* in, T* out, Loop rows, bool stream) const {
    // With fewer registers, it is quicker to load the taps across where they are used.
    constexpr bool shuffles = adjacent && shuffles_neighbours<T> && column_vectors >= vectors;
    const std::int64_t across = adjacent ? 1 : step;
    const auto centre_weight = hn::Set(d, star.centre);
    hn::Vec<D> weights[3];
    MULLION_UNROLL
    for (int k = 0; k < 3; ++k) weights[k] = hn::Set(d, star.arms[k].weight);
    in += plane;
    hn::Vec<D> above[U];
    hn::Vec<D> line[U][3];
    const auto load_line = [&](const T* row) HWY_ATTR __attribute__((always_inline)) {
      const auto load = [&](std::int64_t at, int /*tap*/)
                            HWY_ATTR { return load_once(d, row + at); };
      if constexpr (shuffles) {
        load_neighbours<true, 1>(d, load, 1, line);
      } else {
        MULLION_UNROLL
        for (int u = 0; u < U; ++u) line[u][1] = load(across + u * lanes_of<D>, 1);
      }
    };
    MULLION_UNROLL
    for (int u = 0; u < U; ++u) above[u] = hn::LoadU(d, in + across + u * lanes_of<D>);
    load_line(in + rows.in);
    const auto write_row = [&](std::int64_t y) HWY_ATTR __attribute__((always_inline)) {
      const T* row = in + (y + 1) * rows.in;
      fetch_next_column<U>(d, row + (deep ? plane : rows.in));
      hn::Vec<D> centres[U];
      hn::Vec<D> sums[U];
      MULLION_UNROLL
      for (int u = 0; u < U; ++u) {
        const T* middle = row + across + u * lanes_of<D>;
        const auto sides =
            shuffles ? hn::Add(line[u][0], line[u][2])
                     : hn::Add(hn::LoadU(d, middle - across), hn::LoadU(d, middle + across));
        centres[u] = line[u][1];
        sums[u] = hn::MulAdd(sides, weights[0], hn::Mul(centres[u], centre_weight));
        if constexpr (deep) {
          const auto pair = hn::Add(hn::LoadU(d, middle - plane), hn::LoadU(d, middle + plane));
          sums[u] = hn::MulAdd(pair, weights[2], sums[u]);
        }
        if constexpr (!shuffles) {
          line[u][1] = load_once(d, middle + rows.in);
          sums[u] = hn::MulAdd(hn::Add(above[u], line[u][1]), weights[1], sums[u]);
          above[u] = centres[u];
        }
      }
      if constexpr (shuffles) {
        load_line(row + rows.in);
        MULLION_UNROLL
        for (int u = 0; u < U; ++u) {
          sums[u] = hn::MulAdd(hn::Add(above[u], line[u][1]), weights[1], sums[u]);
          above[u] = centres[u];
        }
      }
      store_row(d, sums, out + y * rows.out, stream);
    };
    for_each_row<(U > 1)>(rows.count, write_row);
  }
};

template <class T, bool deep>
void run_star(const Star<T>& star, const Band& band) {
  const std::int64_t* strides = band.call.in_strides;
  const std::int64_t step = star.arms[0].dilation * strides[star.arms[0].axis];
  const std::int64_t plane = deep ? star.arms[2].dilation * strides[star.arms[2].axis] : 0;
  sweep_band(StarColumns<T, deep>{star, step, plane}, band);
}

template <class T>
std::optional<Pass> make_star_of(const Slides& slides, const Weights& weights) {
  const PerAxis<int> axes = tapped_axes(slides);
  const int rank = axes.rank();
  if (rank < 2 || rank > 3 || !slides[axes[rank - 2]].rolls()) return {};
  const std::size_t centre = weights.size() / 2;
  const auto taps = std::ssize(weights) - std::count(weights.begin(), weights.end(), 0.0);
  if (weights[centre] == 0 || taps != 2 * rank + 1) return {};
  Star<T> star{static_cast<T>(weights[centre]), {}};
  for (int k = 0, apart = 1; k < rank; ++k, apart *= 3) {
    const int axis = axes[rank - 1 - k];
    if (slides[axis].size != 3) return {};
    const double weight = weights[centre - apart];
    if (weight == 0 || weight != weights[centre + apart]) return {};
    star.arms[k] = {axis, slides[axis].dilation, static_cast<T>(weight)};
  }
  return sliding_pass(slides, star.arms[1].axis, 0.011 * rank,
                      by_bands<T>(star, rank == 3 ? run_star<T, true> : run_star<T, false>,
                                  {.planes_share = rank == 3}));
}

}  // namespace

std::optional<Pass> make_star(DType dtype, const Slides& slides, const Weights& weights) {
  return dtype == DType::f32 ? make_star_of<float>(slides, weights)
                             : make_star_of<double>(slides, weights);
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(make_star);

std::optional<Pass> star_pass(DType dtype, const Slides& slides, const Weights& weights) {
  return HWY_DYNAMIC_DISPATCH(make_star)(dtype, slides, weights);
}

}  // namespace mullion::detail
#endif
