#include "mullion/kernels/scatter/deposits.h"

#include <algorithm>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/scatter/deposits.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "mullion/kernels/simd/dispatch.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {
namespace {

// The compiler vectorises the groups, for each instruction set.
template <class T>
void locate_indices(std::int64_t* HWY_RESTRICT positions, Strided indices, std::int64_t count,
                    Interval span, std::int64_t stride) {
  constexpr std::int64_t group = 16;
  const T* HWY_RESTRICT from = reinterpret_cast<const T*>(indices.first);
  const auto extent = static_cast<std::uint64_t>(span.extent());
  const auto locate = [&](std::int64_t i, T index) {
    const std::uint64_t place = static_cast<std::uint64_t>(index) - span.lo;
    const std::uint64_t inside = std::uint64_t{0} - (place < extent);
    positions[i] =
        static_cast<std::int64_t>((positions[i] + (place * stride & inside)) | (~inside << 63));
  };
  std::int64_t i = 0;
  for (; indices.stride == 1 && i + group <= count; i += group) {
    T some[group];
    hwy::CopyBytes<sizeof(some)>(from + i, some);
    for (std::int64_t k = 0; k < group; ++k) locate(i + k, some[k]);
  }
  for (; i < count; ++i) locate(i, from[i * indices.stride]);
}

struct PickLocate {
  template <class T>
  static Locate of() {
    if constexpr (std::is_integral_v<T>) return locate_indices<T>;
    return nullptr;
  }
};

Locate pick_locate(DType index) { return for_arithmetic_type<PickLocate>(index); }

}  // namespace
}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {
namespace {

// The quarters of the run take turns, which keeps neighbours apart also without copies.
template <class T>
void deposit_values(Totals totals, const std::int64_t* positions, Strided values,
                    std::int64_t count) {
  using Total = std::conditional_t<std::is_floating_point_v<T>, double, std::uint64_t>;
  const T* from = reinterpret_cast<const T*>(values.first);
  auto* first = reinterpret_cast<Total*>(totals.first);
  const auto add = [=](std::int64_t i, std::int64_t copy) {
    (first + copy * totals.pitch)[std::max(positions[i], -1 - copy)] += from[i * values.stride];
  };
  const std::int64_t quarter = count / total_copies;
  for (std::int64_t i = 0; i < quarter; ++i) {
    add(i, 0);
    add(i + quarter, 1);
    add(i + 2 * quarter, 2);
    add(i + 3 * quarter, 3);
  }
  for (std::int64_t i = total_copies * quarter; i < count; ++i) add(i, 0);
}

template <class T, int... k>
void tally_indices(Totals totals, Strided indices, std::int64_t count, std::uint64_t value) {
  constexpr std::int64_t group = sizeof...(k);
  const T* from = reinterpret_cast<const T*>(indices.first);
  auto* first = reinterpret_cast<std::uint64_t*>(totals.first);
  std::uint64_t* const copies[] = {first + k % total_copies * totals.pitch...};
  const std::int64_t stride = indices.stride;
  std::int64_t i = 0;
  for (; stride == 1 && i + group <= count; i += group) ((copies[k][from[i + k]] += value), ...);
  for (; i + group <= count; i += group) ((copies[k][from[(i + k) * stride]] += value), ...);
  for (; i < count; ++i) first[from[i * stride]] += value;
}

struct PickDeposit {
  template <class T>
  static Deposit of() {
    return deposit_values<Wrapping<T>>;
  }
};

}  // namespace

HWY_EXPORT(pick_locate);

Locate find_locate(DType index) { return HWY_DYNAMIC_DISPATCH(pick_locate)(index); }

Deposit find_deposit(DType value) { return for_arithmetic_type<PickDeposit>(value); }

Tally find_tally(DType index) {
  if (index == DType::u16) return tally_indices<std::uint16_t, 0, 1, 2, 3>;
  return index == DType::u8 ? tally_indices<std::uint8_t, 0, 1, 2, 3, 4, 5, 6, 7> : nullptr;
}

}  // namespace mullion::detail
#endif
