// A scan of a few long sequences has nothing to put in a vector, or to share among threads. So it
// is cut into blocks, which are scanned side by side in three parts:
//
//   1. each block from zero, keeping only its last result;
//   2. those, in f64, which gives the result that comes before each block;
//   3. each block again, from that.
#pragma once

#include <memory>

#include "mullion/kernels/scan/scanner.h"
#include "mullion/windows/detail/carry.h"

namespace mullion::detail {

// Null if the scan is better taken whole.
std::shared_ptr<const Carry> carry_scan(const Compute& whole, const Scan& scan);

}  // namespace mullion::detail
