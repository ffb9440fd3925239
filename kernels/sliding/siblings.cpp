// Each sibling sums as separable.cpp does, through the same forms and so in the same order.
#include "mullion/kernels/sliding/siblings.h"

#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/sliding/siblings.cpp"
#include <hwy/foreach_target.h>  // Before highway.h.
#include <hwy/highway.h>

#include "mullion/kernels/sliding/line_forms-inl.h"
#include "mullion/kernels/sliding/neighbours-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {
namespace {

template <int index, Operands operands, class Down, class Across, int filter>
struct Sibling {
  static constexpr bool reads_factor = operands == Operands::ab || operands == Operands::bb;
  static constexpr SiblingRole role = {operands, Down::fits, Across::fits, filter};

  // Moves one vector's sums up, and adds that of the taps `a` and `b`.
  template <class V>
  static HWY_INLINE void roll(const V (&a)[3], const V (&b)[3], const V (*weights)[3],
                              V (*sums)[3]) {
    V values[3];
    MULLION_UNROLL
    for (int k = 0; k < 3; ++k) {
      values[k] = operands == Operands::a ? a[k]
                                          : hn::Mul(operands == Operands::bb ? b[k] : a[k],
                                                    operands == Operands::aa ? a[k] : b[k]);
    }
    sums[index][0] = sums[index][1];
    sums[index][1] = sums[index][2];
    sums[index][2] = Across::sum(values, weights[filter]);
  }

  template <class D, class V>
  static HWY_INLINE void store(D d, const V (*sums)[3], const V (*weights)[3],
                               const SiblingOutputs& outputs, std::int64_t at) {
    hn::StoreU(Down::sum(sums[index], weights[filter]), d, outputs[index] + at);
  }
};

template <class... Siblings>
struct SiblingColumns {
  using T = float;
  static constexpr int count = sizeof...(Siblings);
  static constexpr int vectors = 2 * column_vectors / count;
  static constexpr int stride = 1;

  SiblingLines lines;
  SiblingOutputs outputs;
  std::int64_t step;  // Between the taps across.
  const T* band_in;
  const T* band_factor;

  template <bool adjacent, int U, class D>
  HWY_INLINE void load(D d, const T* in, hn::Vec<D> (&values)[U][3]) const {
    const auto one = [&](std::int64_t at, int /*tap*/) HWY_ATTR { return load_once(d, in + at); };
    fetch_next_column<U>(d, in);
    load_neighbours<adjacent, 0>(d, one, step, values);
  }

  template <bool adjacent, int U, class D>
  HWY_INLINE void roll_down(D d, const T* in, T* out, Loop rows) const {
    hn::Vec<D> across[count][3];
    hn::Vec<D> down[count][3];
    MULLION_UNROLL
    for (int filter = 0; filter < count; ++filter) {
      MULLION_UNROLL
      for (int k = 0; k < 3; ++k) {
        across[filter][k] = hn::Set(d, lines.filters[filter].across[k]);
        down[filter][k] = hn::Set(d, lines.filters[filter].down[k]);
      }
    }
    const T* factor = band_factor + (in - band_in);
    const std::int64_t top = out - outputs[0];
    hn::Vec<D> sums[U][count][3] = {};
    const auto roll = [&](std::int64_t y) HWY_ATTR __attribute__((always_inline)) {
      constexpr bool has_factor = (Siblings::reads_factor || ...);
      hn::Vec<D> a[U][3];
      hn::Vec<D> b[U][3];
      load<adjacent>(d, in + y * rows.in, a);
      if constexpr (has_factor) load<adjacent>(d, factor + y * rows.in, b);
      MULLION_UNROLL
      for (int u = 0; u < U; ++u) {
        (Siblings::roll(a[u], has_factor ? b[u] : a[u], across, sums[u]), ...);
      }
    };
    roll(0);
    roll(1);
    const auto write_row = [&](std::int64_t y) HWY_ATTR __attribute__((always_inline)) {
      roll(y + 2);
      MULLION_UNROLL
      for (int u = 0; u < U; ++u) {
        (Siblings::store(d, sums[u], down, outputs, top + y * rows.out + u * lanes_of<D>), ...);
      }
    };
    for_each_row<adjacent>(rows.count, write_row);
  }

  template <int U, class D>
  HWY_INLINE void column(D d, const T* in, T* out, Loop rows, bool /*stream*/) const {
    if constexpr (U == vectors && std::is_same_v<D, hn::ScalableTag<T>> && shuffles_neighbours<T>) {
      if (step == 1) return roll_down<true, U>(d, in, out, rows);
    }
    roll_down<false, U>(d, in, out, rows);
  }
};

template <class... Siblings>
void run_siblings(const SiblingLines& lines, const SiblingOutputs& outputs, const Band& band) {
  sweep_band(SiblingColumns<Siblings...>{lines, outputs,
                                         lines.dilation * band.call.in_strides[lines.across_axis],
                                         static_cast<const float*>(band.in),
                                         static_cast<const float*>(band.factor)},
             band);
}

template <class... Siblings>
SiblingKind kind_of_siblings() {
  return {{Siblings::role...}, run_siblings<Siblings...>};
}

using UnitLine = Symmetric<3, true>;

template <class Down>
SiblingKind second_moments() {
  return kind_of_siblings<Sibling<0, Operands::ab, Down, UnitLine, 0>,
                          Sibling<1, Operands::aa, Down, UnitLine, 0>,
                          Sibling<2, Operands::bb, Down, UnitLine, 0>>();
}

template <class Down>
SiblingKind mean_and_square() {
  return kind_of_siblings<Sibling<0, Operands::a, Down, UnitLine, 0>,
                          Sibling<1, Operands::aa, Down, UnitLine, 0>>();
}

SiblingKind gradient() {
  return kind_of_siblings<Sibling<0, Operands::a, Symmetric<3>, Difference<true>, 0>,
                          Sibling<1, Operands::a, Difference<>, UnitLine, 1>>();
}

}  // namespace

std::span<const SiblingKind> list_sibling_kinds() {
  static const SiblingKind kinds[] = {second_moments<UnitLine>(), second_moments<Symmetric<3>>(),
                                      mean_and_square<UnitLine>(), mean_and_square<Symmetric<3>>(),
                                      gradient()};
  return kinds;
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(list_sibling_kinds);

std::span<const SiblingKind> sibling_kinds() { return HWY_DYNAMIC_DISPATCH(list_sibling_kinds)(); }

}  // namespace mullion::detail
#endif
