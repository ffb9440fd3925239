// A photo to resize, and how near two results are.
#pragma once

#include <cstdint>

#include "mullion/mullion.h"

namespace mullion::bench {

// Dense RGB bytes: waves of colour under fine grain. Filters that differ a little then give results
// that differ a little, and a shifted or mirrored result stands out.
Tensor make_photo(std::int64_t height, std::int64_t width);

// Between the elements of two dense tensors of u8, or of f32.
double mean_difference(const Tensor& a, const Tensor& b);

}  // namespace mullion::bench
