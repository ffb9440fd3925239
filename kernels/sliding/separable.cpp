// Stencils that are a short line across times a short line down. A column walks down its rows, sums
// each input row across once, and keeps the last few sums in registers for the line down.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "mullion/kernels/sliding/stencil_passes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/sliding/separable.cpp"
#include <hwy/foreach_target.h>  // Before highway.h.
#include <hwy/highway.h>

#include "mullion/kernels/sliding/line_forms-inl.h"
#include "mullion/kernels/sliding/neighbours-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {
namespace {

// The usual way to finish a sum, x + amount (x - sum), with either sign in both places. It is
// straight-line code, as the loop over steps takes nearly as long as a small stencil.
struct Sharpening {
  float sum_sign;
  float amount;
  float detail_sign;
};

std::optional<Sharpening> sharpening_of(std::span<const FinishStep> steps) {
  const auto adds_input = [](const FinishStep& step) {
    return step.adds_input && !std::signbit(step.term);
  };
  const auto scales = [](const FinishStep& step) {
    return !step.adds_input && step.term == 0 && std::signbit(step.term);
  };
  if (steps.size() != 3 || !adds_input(steps[0]) || !scales(steps[1]) || !adds_input(steps[2]))
    return {};
  return Sharpening{steps[0].scale, steps[1].scale, steps[2].scale};
}

template <class T>
struct LinePair {
  int across_axis;
  std::int64_t dilation;  // Across.
  std::array<T, 7> down;
  std::array<T, 7> across;
  std::vector<FinishStep> finish;
  std::int64_t down_anchor;
  std::int64_t across_anchor;
  std::optional<Sharpening> sharpening;  // What `finish` amounts to, if so.
};

// What is summed: the input, its square, or its product with the factor.
enum class Summand : std::uint8_t { input, square, product };

template <class Element, class Down, class Across, Summand summand, bool finishes>
struct Rolling {
  using T = Element;
  static constexpr int vectors = Down::size <= 5 ? column_vectors : 2;
  static constexpr int stride = 1;

  // Copies, so that a band's columns need not load them again after each store.
  std::array<T, 7> down_weights;
  std::array<T, 7> across_weights;
  std::span<const FinishStep> steps;
  std::optional<Sharpening> sharpening;
  std::int64_t anchor;  // From a window's corner.
  std::int64_t step;    // Between the taps across, in the input and in the factor.
  std::int64_t factor_step;
  std::int64_t factor_pitch;
  const T* band_in;
  const T* band_factor;

  // Moves each column's sums up, and adds that of one more row.
  template <bool adjacent, int U, class D>
  HWY_INLINE void roll(D d, const T* in, const T* factor, const hn::Vec<D>* weights,
                       hn::Vec<D> (&sums)[U][Down::size]) const {
    const auto load = [&](std::int64_t at, int tap) HWY_ATTR {
      const auto value = adjacent ? load_once(d, in + at) : hn::LoadU(d, in + at);
      if constexpr (summand == Summand::product) {
        return hn::Mul(value,
                       hn::LoadU(d, factor + at + (adjacent ? 0 : tap * (factor_step - step))));
      }
      return summand == Summand::square ? hn::Mul(value, value) : value;
    };
    fetch_next_column<U>(d, in);
    hn::Vec<D> values[U][Across::size];
    // A short line is likely to read what a stage before wrote, from its own corner on.
    load_neighbours<adjacent, Across::size == 3 ? 0 : Across::size / 2>(d, load, step, values);
    MULLION_UNROLL
    for (int u = 0; u < U; ++u) {
      MULLION_UNROLL
      for (int k = 1; k < Down::size; ++k) sums[u][k - 1] = sums[u][k];
      sums[u][Down::size - 1] = Across::sum(values[u], weights);
    }
  }

  template <int U, class D>
  HWY_INLINE void finish(D d, const T* inputs, hn::Vec<D> (&results)[U]) const {
    if (sharpening) [[likely]] {
      MULLION_UNROLL
      for (int u = 0; u < U; ++u) {
        const auto input = hn::LoadU(d, inputs + u * lanes_of<D>);
        results[u] = hn::MulAdd(results[u], hn::Set(d, sharpening->sum_sign), input);
        results[u] = hn::Mul(results[u], hn::Set(d, sharpening->amount));
        results[u] = hn::MulAdd(results[u], hn::Set(d, sharpening->detail_sign), input);
      }
      return;
    }
    HWY_UNROLL(1)
    for (const FinishStep& next : steps) {
      const auto scale = hn::Set(d, next.scale);
      const auto term = hn::Set(d, next.term);
      if (next.adds_input) {
        MULLION_UNROLL
        for (int u = 0; u < U; ++u) {
          const auto input = hn::LoadU(d, inputs + u * lanes_of<D>);
          results[u] = hn::MulAdd(results[u], scale, hn::Xor(input, term));
        }
      } else {
        MULLION_UNROLL
        for (auto& result : results) result = hn::MulAdd(result, scale, term);
      }
    }
  }

  template <bool adjacent, int U, class D>
  HWY_INLINE void roll_down(D d, const T* in, T* out, Loop rows, bool stream) const {
    hn::Vec<D> across[Across::size];
    hn::Vec<D> down[Down::size];
    MULLION_UNROLL
    for (int k = 0; k < Across::size; ++k) across[k] = hn::Set(d, across_weights[k]);
    MULLION_UNROLL
    for (int k = 0; k < Down::size; ++k) down[k] = hn::Set(d, down_weights[k]);
    const T* factor = band_factor + (in - band_in);
    const std::int64_t to_anchor = anchor - (Down::size - 1) * rows.in;
    hn::Vec<D> sums[U][Down::size] = {};
    MULLION_UNROLL
    for (int k = 1; k < Down::size; ++k, in += rows.in, factor += factor_pitch) {
      roll<adjacent>(d, in, factor, across, sums);
    }
    const auto write_row = [&](std::int64_t y) HWY_ATTR __attribute__((always_inline)) {
      roll<adjacent>(d, in + y * rows.in, factor + y * factor_pitch, across, sums);
      hn::Vec<D> results[U];
      MULLION_UNROLL
      for (int u = 0; u < U; ++u) results[u] = Down::sum(sums[u], down);
      if constexpr (finishes) finish(d, in + y * rows.in + to_anchor, results);
      store_row(d, results, out + y * rows.out, stream);
    };
    for_each_row<(adjacent && Down::size > 1)>(rows.count, write_row);
  }

  template <int U, class D>
  HWY_INLINE void column(D d, const T* in, T* out, Loop rows, bool stream) const {
    if constexpr (U > 1 && shuffles_neighbours<T> && Across::size > 1) {
      if (step == 1 && factor_step == 1) {
        return roll_down<true, U>(d, in, out, rows, stream);
      }
    }
    roll_down<false, U>(d, in, out, rows, stream);
  }
};

template <class T, class Down, class Across, Summand summand = Summand::input,
          bool finishes = false>
void run_separable(const LinePair<T>& lines, const Band& band) {
  const auto step_in = [&](const std::int64_t* strides) {
    return Across::size == 1 ? 0 : lines.dilation * strides[lines.across_axis];
  };
  const std::int64_t step = step_in(band.call.in_strides);
  if constexpr (summand == Summand::product) {
    if (band.call.factor == band.call.in && band.call.factor_strides == band.call.in_strides) {
      return run_separable<T, Down, Across, Summand::square>(lines, band);
    }
  }
  const std::int64_t factor_step =
      summand == Summand::product ? step_in(band.call.factor_strides) : step;
  sweep_band(
      Rolling<T, Down, Across, summand, finishes>{
          lines.down, lines.across, lines.finish, lines.sharpening,
          lines.down_anchor * band.rows.in + lines.across_anchor * step, step, factor_step,
          band.rows.factor, static_cast<const T*>(band.in), static_cast<const T*>(band.factor)},
      band);
}

template <class T>
struct SeparableForm {
  bool (*fits_down)(const Weights&);
  bool (*fits_across)(const Weights&);
  void (*run)(const LinePair<T>&, const Band&);
  void (*run_on_product)(const LinePair<T>&, const Band&) = nullptr;
  void (*run_and_finish)(const LinePair<T>&, const Band&) = nullptr;
};

template <class T, class Down, class Across>
constexpr SeparableForm<T> form = {Down::fits, Across::fits, run_separable<T, Down, Across>};

// Local variances, correlations and structure tensors are such sums over products of f32.
// Sharpening and high-pass filters finish them with the input.
template <class T, class Down, class Across>
constexpr SeparableForm<T> smoothing_form = form<T, Down, Across>;
template <class Down, class Across>
constexpr SeparableForm<float> smoothing_form<float, Down, Across> = {
    Down::fits, Across::fits, run_separable<float, Down, Across>,
    run_separable<float, Down, Across, Summand::product>,
    run_separable<float, Down, Across, Summand::input, true>};

// Cheapest first. Each is compiled code, so only the pairs that are in common use are here.
template <class T>
constexpr SeparableForm<T> forms[] = {
    form<T, One, Difference<>>,
    form<T, One, Full<3>>,
    smoothing_form<T, One, Symmetric<5>>,
    form<T, One, Symmetric<7>>,
    form<T, Difference<>, One>,
    form<T, Full<3>, One>,
    form<T, Symmetric<5>, One>,
    form<T, Symmetric<7>, One>,
    form<T, Symmetric<3>, Difference<true>>,
    form<T, Difference<>, Symmetric<3, true>>,
    smoothing_form<T, Symmetric<3, true>, Symmetric<3, true>>,
    smoothing_form<T, Symmetric<3>, Symmetric<3, true>>,
    form<T, Difference<>, Full<3>>,
    form<T, Full<3>, Full<3>>,
    smoothing_form<T, Symmetric<5>, Symmetric<5>>,
};

template <class T>
std::optional<Pass> make_separable_of(const SeparableSpec& spec) {
  const Slides& slides = spec.slides;
  const Lines& lines = spec.lines;
  const auto suits = [](SeparableSpec::Form offered, SeparableSpec::Form wanted,
                        const Weights& weights) {
    return wanted ? offered == wanted : offered(weights);
  };
  for (const SeparableForm<T>& candidate : forms<T>) {
    if (!suits(candidate.fits_down, spec.down_form, lines.down) ||
        !suits(candidate.fits_across, spec.across_form, lines.across)) {
      continue;
    }
    const std::int64_t dilation = lines.across_axis < 0 ? 1 : slides[lines.across_axis].dilation;
    LinePair<T> pair{lines.across_axis,
                     dilation,
                     {},
                     {},
                     spec.finish,
                     spec.down_anchor,
                     spec.across_anchor,
                     sharpening_of(spec.finish)};
    std::copy(lines.down.begin(), lines.down.end(), pair.down.begin());
    std::copy(lines.across.begin(), lines.across.end(), pair.across.begin());
    const double cost =
        0.0035 * static_cast<double>(lines.down.size() + lines.across.size() + spec.finish.size());
    const bool plain = spec.finish.empty();
    if (!plain && !candidate.run_and_finish) return {};
    Pass pass = sliding_pass(slides, lines.down_axis, cost,
                             by_bands<T>(pair, plain ? candidate.run : candidate.run_and_finish));
    if (plain && candidate.run_on_product) {
      pass.run_on_product = by_bands<T>(pair, candidate.run_on_product);
    }
    SeparableSpec chosen = spec;
    chosen.down_form = candidate.fits_down;
    chosen.across_form = candidate.fits_across;
    pass.separable = std::make_shared<const SeparableSpec>(std::move(chosen));
    return pass;
  }
  return {};
}

}  // namespace

std::optional<Pass> make_separable(DType dtype, const SeparableSpec& spec) {
  return dtype == DType::f32 ? make_separable_of<float>(spec) : make_separable_of<double>(spec);
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(make_separable);

std::optional<Pass> separable_pass(DType dtype, const SeparableSpec& spec) {
  return HWY_DYNAMIC_DISPATCH(make_separable)(dtype, spec);
}

}  // namespace mullion::detail
#endif
