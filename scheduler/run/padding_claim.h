// Runs on different threads may share an input, but each writes its own border into the padding.
// So a run uses a tensor's padding only while it holds a claim on the bytes that the tensor spans.
// A run that is refused does not wait: it stages its edges, as if the tensor had no padding.
//
// Claims go by address, because several Tensor objects can wrap the same memory, and two buffers
// of a pool can share the gap between them. Those that are held form one list for the process.
#pragma once

#include <span>

#include "mullion/core/box.h"

namespace mullion::detail {

struct PaddingClaim {
  Interval addresses;
  bool granted = false;
};

class PaddingClaims {
 public:
  PaddingClaims() = default;
  PaddingClaims(const PaddingClaims&) = delete;
  PaddingClaims& operator=(const PaddingClaims&) = delete;

  // Grants each claim that meets none which another run holds. They must not change until released.
  void acquire(std::span<PaddingClaim> claims);
  void release() {
    if (!claims_.empty()) unlink();
  }

 private:
  bool holds_part_of(Interval addresses) const;
  void unlink();

  std::span<const PaddingClaim> claims_;
  PaddingClaims* next_ = nullptr;
};

}  // namespace mullion::detail
