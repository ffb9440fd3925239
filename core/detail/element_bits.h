// A number as one element of a tensor.
#pragma once

#include <cstdint>
#include <optional>

#include "mullion/core/scalar.h"
#include "mullion/core/type.h"

namespace mullion::detail {

// The element's bytes, in the low end of the result, if `dtype` can hold the value. Floats round,
// but a finite value that would become infinite is not held.
std::optional<std::uint64_t> element_bits(const Scalar& scalar, DType dtype);

}  // namespace mullion::detail
