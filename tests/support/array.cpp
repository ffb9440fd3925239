#include "tests/support/array.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <sstream>

namespace mullion::test {
namespace {

static_assert(std::numeric_limits<Exact>::digits >= 64);

bool is_signed(DType dtype) { return dtype >= DType::i8 && dtype <= DType::i64; }

// A 16-bit float: a sign, an exponent, and this many bits of fraction.
struct ShortFloat {
  explicit ShortFloat(DType dtype) : fraction(dtype == DType::f16 ? 10 : 7) {}

  Exact decode(std::uint64_t bits) const {
    const int size = static_cast<int>(bits & 0x7fff);
    const int binade = std::max((size >> fraction) - 1, 0);
    Exact value = std::ldexp(size - (binade << fraction), least_exponent + binade - fraction);
    if (size >= infinity) value = size == infinity ? INFINITY : NAN;
    return bits & 0x8000 ? -value : value;
  }

  std::uint64_t encode(Exact value) const {
    const int sign = std::signbit(value) ? 0x8000 : 0;
    if (!std::isfinite(value)) return sign | (std::isnan(value) ? 0x7fff : infinity);
    const int exponent = std::max(value == 0 ? least_exponent : std::ilogb(value), least_exponent);
    const Exact units = std::nearbyint(std::ldexp(std::abs(value), fraction - exponent));
    const int size = ((exponent - least_exponent) << fraction) + static_cast<int>(units);
    return sign | std::min(size, infinity);
  }

  int fraction;
  int least_exponent = 2 - (1 << (14 - fraction));
  int infinity = 0x7fff >> fraction << fraction;
};

std::uint64_t integer_bits(Exact value, DType dtype) {
  if (std::isnan(value)) return 0;
  const auto highest = static_cast<Exact>(wrapped(~std::uint64_t{0}, dtype) >> is_signed(dtype));
  value = std::clamp(value, is_signed(dtype) ? -highest - 1 : 0, highest);
  if (!is_signed(dtype)) return static_cast<std::uint64_t>(value);
  return wrapped(static_cast<std::int64_t>(value), dtype);
}

std::uint64_t odd_bits(DType dtype, Random& random) {
  if (dtype != DType::boolean && random.percent(40)) return wrapped(random.bits(), dtype);
  return bits_of(random.pick<Exact>({NAN, INFINITY, -INFINITY, -0.0, 0, -1, 0.5, 2.5, 255.5}),
                 dtype);
}

bool agrees(const Array& expected, std::size_t at, std::uint64_t bits) {
  if (expected.bits[at] == bits) return true;
  if (expected.slack.empty()) return false;
  const Exact slack = expected.slack[at];
  const Exact want = value_of(expected.bits[at], expected.type.dtype);
  const Exact found = value_of(bits, expected.type.dtype);
  if (std::isinf(slack) || (std::isnan(want) && std::isnan(found))) return true;
  return std::abs(want - found) < slack;
}

}  // namespace

Array::Array(const Type& type, const Shape& shape)
    : type(type), shape(shape), bits(volume(shape)), valid(bits.size(), 1) {}

std::int64_t flat_index(const Shape& shape, const Index& index) {
  std::int64_t flat = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) flat = flat * shape[axis] + index[axis];
  return flat;
}

Index index_at(const Shape& shape, std::int64_t flat) {
  Index index = shape;
  for (int axis = shape.rank() - 1; axis >= 0; flat /= shape[axis--]) {
    index[axis] = flat % shape[axis];
  }
  return index;
}

Exact value_of(std::uint64_t bits, DType dtype) {
  if (dtype == DType::f64) return std::bit_cast<double>(bits);
  if (dtype == DType::f32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  if (is_float(dtype)) return ShortFloat(dtype).decode(bits);
  const int unused = 64 - 8 * size_of(dtype);
  if (is_signed(dtype)) return static_cast<std::int64_t>(bits << unused) >> unused;
  return bits;
}

Exact value_of(const Scalar& scalar) {
  return std::visit([](auto number) { return static_cast<Exact>(number); }, scalar.number());
}

std::uint64_t bits_of(Exact value, DType dtype) {
  if (dtype == DType::f64) return std::bit_cast<std::uint64_t>(static_cast<double>(value));
  if (dtype == DType::f32) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  if (is_float(dtype)) return ShortFloat(dtype).encode(value);
  return dtype == DType::boolean ? value != 0 : integer_bits(value, dtype);
}

std::uint64_t wrapped(std::uint64_t bits, DType dtype) {
  return bits & (~std::uint64_t{0} >> (64 - 8 * size_of(dtype)));
}

std::uint64_t ordinary_bits(std::uint64_t hash, DType dtype) {
  if (is_float(dtype)) return bits_of(static_cast<std::int32_t>(hash) / 12345678.9, dtype);
  return dtype == DType::boolean ? hash & 1 : wrapped(hash, dtype);
}

Array random_array(const Type& type, const Shape& shape, Random& random, int odd_percent) {
  Array array(type, shape);
  for (std::uint64_t& bits : array.bits) {
    bits = random.percent(odd_percent) ? odd_bits(type.dtype, random)
                                       : ordinary_bits(random.bits(), type.dtype);
  }
  return array;
}

const std::byte* address_of(const AnyView& view, const Index& index) {
  std::int64_t offset = 0;
  for (int axis = 0; axis < view.rank(); ++axis) {
    offset += (index[axis] - view.box()[axis].lo) * view.strides()[axis];
  }
  return static_cast<const std::byte*>(view.data()) + offset * size_of(view.dtype());
}

std::uint64_t load(const AnyView& view, const Index& index) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, address_of(view, index), size_of(view.dtype()));
  return bits;
}

void store(const AnyView& view, const Index& index, std::uint64_t bits) {
  std::memcpy(const_cast<std::byte*>(address_of(view, index)), &bits, size_of(view.dtype()));
}

Array array_of(const AnyView& view) {
  Array array(view.type(), view.shape());
  std::size_t at = 0;
  for_each_index(view.box(), [&](const Index& index) { array.bits[at++] = load(view, index); });
  return array;
}

void store(const AnyView& view, const Array& array) {
  std::size_t at = 0;
  for_each_index(view.box(), [&](const Index& index) { store(view, index, array.bits[at++]); });
}

std::string mismatch(const Array& expected, const Array& found) {
  std::ostringstream text;
  if (expected.type != found.type || expected.shape != found.shape) {
    text << "expected " << expected.type << expected.shape << ", found " << found.type
         << found.shape;
    return text.str();
  }
  std::vector<std::size_t> wrong;
  for (std::size_t at = 0; at < expected.bits.size(); ++at) {
    if (expected.valid[at] && !agrees(expected, at, found.bits[at])) wrong.push_back(at);
  }
  if (wrong.empty()) return {};
  text << wrong.size() << " wrong, from " << index_at(found.shape, wrong.front()) << " to "
       << index_at(found.shape, wrong.back()) << "; the first";
  for (const Array* array : {&expected, &found}) {
    const std::uint64_t bits = array->bits[wrong.front()];
    text << (array == &found ? " but is " : " should be ") << value_of(bits, found.type.dtype)
         << " (0x" << std::hex << bits << std::dec << ")";
  }
  return text.str();
}

}  // namespace mullion::test
