#include "mullion/interop/onnx/elements.h"

#include <bit>
#include <cstring>
#include <iterator>
#include <limits>

#include "mullion/core/detail/element_bits.h"
#include "mullion/core/detail/text.h"
#include "mullion/core/detail/view_access.h"

namespace mullion::detail::importer {
namespace {

struct ElementCode {
  std::string_view name;
  std::optional<DType> dtype = {};
};

constexpr ElementCode element_codes[] = {{"UNDEFINED"},
                                         {"FLOAT", DType::f32},
                                         {"UINT8", DType::u8},
                                         {"INT8", DType::i8},
                                         {"UINT16", DType::u16},
                                         {"INT16", DType::i16},
                                         {"INT32", DType::i32},
                                         {"INT64", DType::i64},
                                         {"STRING"},
                                         {"BOOL", DType::boolean},
                                         {"FLOAT16", DType::f16},
                                         {"DOUBLE", DType::f64},
                                         {"UINT32", DType::u32},
                                         {"UINT64", DType::u64},
                                         {"COMPLEX64"},
                                         {"COMPLEX128"},
                                         {"BFLOAT16", DType::bf16},
                                         {"FLOAT8E4M3FN"},
                                         {"FLOAT8E4M3FNUZ"},
                                         {"FLOAT8E5M2"},
                                         {"FLOAT8E5M2FNUZ"},
                                         {"UINT4"},
                                         {"INT4"},
                                         {"FLOAT4E2M1"},
                                         {"FLOAT8E8M0"},
                                         {"UINT2"},
                                         {"INT2"}};

bool is_listed_code(std::int64_t code) { return code >= 0 && code < std::ssize(element_codes); }
bool has_sign(DType dtype) { return dtype >= DType::i8 && dtype <= DType::i64; }
int unused_bits(DType dtype) { return 64 - 8 * size_of(dtype); }

}  // namespace

std::optional<DType> dtype_of_code(std::int64_t code) {
  return is_listed_code(code) ? element_codes[code].dtype : std::nullopt;
}

std::string name_of_code(std::int64_t code) {
  return is_listed_code(code) ? std::string(element_codes[code].name) : text(code);
}

std::int64_t code_of_name(std::string_view name) {
  for (std::int64_t code = 0; is_listed_code(code); ++code) {
    if (element_codes[code].name == name) return code;
  }
  return 0;
}

Scalar least_value(DType dtype) {
  if (is_float(dtype)) return -std::numeric_limits<double>::infinity();
  return has_sign(dtype) ? std::numeric_limits<std::int64_t>::min() >> unused_bits(dtype) : 0;
}

Scalar greatest_value(DType dtype) {
  if (is_float(dtype)) return std::numeric_limits<double>::infinity();
  if (dtype == DType::boolean) return 1;
  return std::numeric_limits<std::uint64_t>::max() >> (unused_bits(dtype) + has_sign(dtype));
}

Scalar element_at(const Tensor& tensor, std::int64_t position) {
  const DType dtype = tensor.type().dtype;
  std::uint64_t bits = 0;
  std::memcpy(&bits, ViewAccess::bytes(tensor.view()) + position * size_of(dtype), size_of(dtype));
  if (dtype == DType::boolean) return bits != 0 ? 1 : 0;
  if (dtype == DType::f16) return static_cast<float>(f16{static_cast<std::uint16_t>(bits)});
  if (dtype == DType::bf16) return static_cast<float>(bf16{static_cast<std::uint16_t>(bits)});
  if (dtype == DType::f32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  if (dtype == DType::f64) return std::bit_cast<double>(bits);
  if (!has_sign(dtype)) return bits;
  return static_cast<std::int64_t>(bits << unused_bits(dtype)) >> unused_bits(dtype);
}

void set_element(Tensor& tensor, std::int64_t position, Scalar value) {
  const DType dtype = tensor.type().dtype;
  const std::optional<std::uint64_t> bits = element_bits(value, dtype);
  if (!bits) fail(ErrorCode::invalid_argument, dtype, " cannot hold ", value);
  std::memcpy(ViewAccess::bytes(tensor.view()) + position * size_of(dtype), &*bits, size_of(dtype));
}

Tensor tensor_of(DType dtype, const Shape& shape, std::span<const Scalar> values) {
  Tensor tensor(dtype, shape);
  for (std::int64_t k = 0; k < std::ssize(values); ++k) set_element(tensor, k, values[k]);
  return tensor;
}

}  // namespace mullion::detail::importer
