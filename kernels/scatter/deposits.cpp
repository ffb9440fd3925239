#include "mullion/kernels/scatter/deposits.h"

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

// Calls visit(i, copy) for each element.
template <class Total, class Visit>
void deal_to_copies(Totals totals, std::int64_t count, const Visit& visit) {
  auto* first = reinterpret_cast<Total*>(totals.first);
  Total* const copies[total_copies] = {first, first + totals.pitch, first + 2 * totals.pitch,
                                       first + 3 * totals.pitch};
  std::int64_t i = 0;
  for (; i + total_copies <= count; i += total_copies) {
    visit(i, copies[0]);
    visit(i + 1, copies[1]);
    visit(i + 2, copies[2]);
    visit(i + 3, copies[3]);
  }
  for (; i < count; ++i) visit(i, first + i % total_copies * totals.pitch);
}

template <class T>
void deposit_values(Totals totals, const std::int64_t* positions, Strided values,
                    std::int64_t count) {
  using Total = std::conditional_t<std::is_floating_point_v<T>, double, std::uint64_t>;
  const T* from = reinterpret_cast<const T*>(values.first);
  deal_to_copies<Total>(totals, count, [=](std::int64_t i, Total* copy) {
    // Of a dropped value, a position from -spare_totals on. A branch would be hard to predict.
    const std::int64_t dropped = positions[i] >> 63;
    copy[(positions[i] & ~dropped) | ((i | -spare_totals) & dropped)] += from[i * values.stride];
  });
}

template <class T>
void tally_indices(Totals totals, Strided indices, std::int64_t count, std::uint64_t value) {
  const T* from = reinterpret_cast<const T*>(indices.first);
  const auto tally = [&](auto stride) {
    deal_to_copies<std::uint64_t>(totals, count, [=](std::int64_t i, std::uint64_t* copy) {
      copy[from[i * stride]] += value;
    });
  };
  if (indices.stride == 1) return tally(std::integral_constant<std::int64_t, 1>());
  tally(indices.stride);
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
  if (index == DType::u16) return tally_indices<std::uint16_t>;
  return index == DType::u8 ? tally_indices<std::uint8_t> : nullptr;
}

}  // namespace mullion::detail
#endif
