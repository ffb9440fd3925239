#include "mullion/scheduler/run/padding_claim.h"

#include <pthread.h>

#include <algorithm>
#include <mutex>

namespace mullion::detail {
namespace {

std::mutex claims_mutex;
PaddingClaims* first_claims = nullptr;

// A forked child must not inherit the lock from a thread that it lacks.
[[maybe_unused]] const int claims_survive_fork = pthread_atfork(
    [] { claims_mutex.lock(); }, [] { claims_mutex.unlock(); }, [] { claims_mutex.unlock(); });

}  // namespace

void PaddingClaims::acquire(std::span<PaddingClaim> claims) {
  const std::lock_guard lock(claims_mutex);
  for (PaddingClaim& claim : claims) {
    claim.granted = true;
    for (const PaddingClaims* other = first_claims; other != nullptr && claim.granted;
         other = other->next_) {
      claim.granted = !other->holds_part_of(claim.addresses);
    }
  }
  claims_ = claims;
  next_ = first_claims;
  first_claims = this;
}

bool PaddingClaims::holds_part_of(Interval addresses) const {
  return std::any_of(claims_.begin(), claims_.end(), [&](const PaddingClaim& claim) {
    return claim.granted && !intersect(claim.addresses, addresses).is_empty();
  });
}

void PaddingClaims::unlink() {
  const std::lock_guard lock(claims_mutex);
  PaddingClaims** link = &first_claims;
  while (*link != this) link = &(*link)->next_;
  *link = next_;
  claims_ = {};
}

}  // namespace mullion::detail
