// ONNX's element types, and single elements of the dense tensors that are known at import.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "mullion/core/scalar.h"
#include "mullion/core/tensor.h"

namespace mullion::detail::importer {

// A code is a value of ONNX's TensorProto.DataType, and its name is that enumerator's.
std::optional<DType> dtype_of_code(std::int64_t code);
std::string name_of_code(std::int64_t code);
std::int64_t code_of_name(std::string_view name);  // 0 if there is none.

// The least and the greatest value of a type. For floats these are the infinities.
Scalar least_value(DType dtype);
Scalar greatest_value(DType dtype);

// Positions are row-major, and not checked.
Scalar element_at(const Tensor& tensor, std::int64_t position);
// Throws if the tensor's type cannot hold the value.
void set_element(Tensor& tensor, std::int64_t position, Scalar value);
Tensor tensor_of(DType dtype, const Shape& shape, std::span<const Scalar> values);

}  // namespace mullion::detail::importer
