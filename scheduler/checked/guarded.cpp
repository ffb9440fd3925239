#include "mullion/scheduler/checked/guarded.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "mullion/core/detail/element_bits.h"
#include "mullion/core/detail/math.h"
#include "mullion/core/detail/walk.h"
#include "mullion/core/scalar.h"

namespace mullion::detail {
namespace {

// A prime, so that the plain filling seldom repeats from one row to the next.
constexpr std::int64_t plain_period = 251;
// Fits the payload of an f32, and keeps its place when that is widened to an f64 and back.
constexpr std::uint64_t nan_mark = 0x2d5a96;

std::uint64_t sign_bit(DType dtype) { return std::uint64_t{1} << (8 * size_of(dtype) - 1); }

std::uint64_t infinity_bits(DType dtype) {
  if (dtype == DType::f16) return 0x7c00;
  if (dtype == DType::bf16) return 0x7f80;
  return dtype == DType::f32 ? 0x7f800000 : 0x7ff0000000000000;
}

std::uint64_t quiet_nan_bits(DType dtype) {
  return infinity_bits(dtype) | infinity_bits(dtype) >> 1;
}

std::uint64_t plain_bits(DType dtype, std::uint64_t position) {
  std::uint64_t noise = (position + 1) * 0x9e3779b97f4a7c15;
  noise = ((noise ^ noise >> 29) * 0xd6e8feb86659fd93) >> 54;
  if (!is_float(dtype)) return dtype == DType::boolean ? noise % 2 : 1 + noise % 7;
  return element_bits(0.25 + static_cast<double>(noise) / 1024, dtype).value_or(0);
}

std::uint64_t float_filling(DType dtype, Filling filling) {
  if (filling == Filling::high) return infinity_bits(dtype);
  if (filling == Filling::low) return infinity_bits(dtype) | sign_bit(dtype);
  if (filling == Filling::poison || size_of(dtype) == 2) return quiet_nan_bits(dtype);
  return quiet_nan_bits(dtype) | nan_mark << (dtype == DType::f64 ? 29 : 0);
}

// The element is the low end of the result.
std::uint64_t filling_bits(DType dtype, Filling filling, std::int64_t position = 0) {
  if (filling == Filling::plain) return plain_bits(dtype, position);
  if (is_float(dtype)) return float_filling(dtype, filling);
  if (dtype == DType::boolean) return filling == Filling::low ? 0 : 1;
  const std::uint64_t least = dtype < DType::u8 ? sign_bit(dtype) : 0;
  if (filling == Filling::high) return least - 1;
  return filling == Filling::low ? least : 0xcdcdcdcdcdcdcdcd;
}

std::uint64_t bits_at(const AnyView& view, const Index& index) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, address(view, index), size_of(view.dtype()));
  return bits;
}

bool holds_nan(DType dtype, std::uint64_t bits) {
  return is_float(dtype) && (bits & ~sign_bit(dtype)) > infinity_bits(dtype);
}

template <class Holds>
std::optional<Box> hull_where(const Box& box, const Holds& holds) {
  std::optional<Box> found;
  for_each_index(box, [&](const Index& index) {
    if (holds(index)) found = found ? hull(*found, box_at(index)) : box_at(index);
  });
  return found;
}

bool have_equal_rows(const AnyView& part, const AnyView& whole) {
  if (part.rank() == 0 || part.strides().back() != 1 || whole.strides().back() != 1) return false;
  const std::size_t bytes = part.box().back().extent() * size_of(part.dtype());
  bool equal = true;
  for_each_row(part.box(), [&](const Index& row) {
    equal = equal && std::memcmp(address(part, row), address(whole, row), bytes) == 0;
  });
  return equal;
}

std::size_t dense_bytes(const AnyView& view) { return volume(view.box()) * size_of(view.dtype()); }

}  // namespace

void fill(const AnyView& view, Filling filling) {
  const std::uint64_t bits = filling_bits(view.dtype(), filling);
  copy(view, AnyView(&bits, view.type(), view.shape(), Index::filled(view.rank(), 0)));
}

Padding guard_band(const Shape& tensor) {
  constexpr std::array<std::int64_t, max_rank + 1> by_rank = {0, 16, 16, 8, 4, 2, 1, 1, 1};
  Padding band;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    std::int64_t width = by_rank[tensor.rank()];
    if (axis < tensor.rank() - 2) width = std::min(width, tensor[axis]);
    band.push_back({width, width});
  }
  return band;
}

Guarded::Guarded(const Type& type, const Box& box, Padding band, Alignment rows) {
  TensorOptions options{.row_alignment = rows.bytes};
  if (box.rank() > 0 && rows.bytes > size_of(type.dtype)) {
    // What alignment adds to a row becomes part of the band, so that no byte goes unwatched.
    const int first = rows.row_start(box.rank());
    const Shape stored = shape_of(grow(box, band));
    const std::int64_t step = dense_strides(stored)[first] * size_of(type.dtype);
    band[first].after +=
        round_up(stored[first], rows.bytes / std::gcd(step, rows.bytes)) - stored[first];
    if (box.rank() > 1) options.aligned_axis = std::max(first - 1, 0);
  }
  options.padding = band;
  memory_ = Tensor(type, shape_of(box), options);
  view_ = memory_.view();
  with_band_ = memory_.padded_view();
  ViewAccess::box(view_) = box;
  ViewAccess::box(with_band_) = grow(box, band);
}

Guarded Guarded::copy_of(const AnyView& view) {
  Guarded result(view.type(), view.box(), Padding::filled(view.rank(), {}));
  copy(result.view_, view);
  return result;
}

void Guarded::fill_all(Filling filling) {
  std::byte* const bytes = ViewAccess::bytes(with_band_);
  const std::size_t total = dense_bytes(with_band_);
  const std::size_t size = size_of(view_.dtype());
  const std::size_t period = std::min(total, size * (filling == Filling::plain ? plain_period : 1));
  for (std::size_t at = 0; at < period; at += size) {
    const std::uint64_t bits = filling_bits(view_.dtype(), filling, at / size);
    std::memcpy(bytes + at, &bits, size);
  }
  for (std::size_t done = period; done < total; done *= 2) {
    std::memcpy(bytes + done, bytes, std::min(done, total - done));
  }
}

void Guarded::remember() {
  const std::byte* const bytes = ViewAccess::bytes(with_band_);
  remembered_.assign(bytes, bytes + dense_bytes(with_band_));
}

std::optional<Box> Guarded::changes(const std::optional<Box>& allowed) {
  if (remembered_.empty()) return std::nullopt;
  AnyView before = with_band_;
  ViewAccess::data(before) = remembered_.data();
  if (allowed) copy(before.crop(*allowed), with_band_.crop(*allowed));
  if (std::memcmp(before.data(), with_band_.data(), remembered_.size()) == 0) return std::nullopt;
  return hull_where(before.box(), [&](const Index& index) {
    return bits_at(before, index) != bits_at(with_band_, index);
  });
}

std::optional<Box> differences(const AnyView& part, const AnyView& whole) {
  if (have_equal_rows(part, whole)) return std::nullopt;
  return hull_where(part.box(), [&](const Index& index) {
    const std::uint64_t a = bits_at(part, index);
    const std::uint64_t b = bits_at(whole, index);
    return a != b && !(holds_nan(part.dtype(), a) && holds_nan(part.dtype(), b));
  });
}

std::optional<Box> marked_elements(const AnyView& view) {
  if (view.dtype() != DType::f32 && view.dtype() != DType::f64) return std::nullopt;
  const std::uint64_t mark = filling_bits(view.dtype(), Filling::marked);
  const std::uint64_t magnitude = ~sign_bit(view.dtype());
  return hull_where(view.box(),
                    [&](const Index& index) { return (bits_at(view, index) & magnitude) == mark; });
}

}  // namespace mullion::detail
