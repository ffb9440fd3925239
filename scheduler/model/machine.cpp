#include "mullion/scheduler/model/machine.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <fstream>

#include "mullion/core/detail/math.h"
#include "mullion/core/detail/processor.h"
#include "mullion/core/detail/text.h"
#include "mullion/kernels/services.h"
#include "mullion/scheduler/threads/thread_budget.h"
#include "mullion/scheduler/threads/threads.h"

namespace mullion::detail {
namespace {

// The kernel lists the L1 data cache, the L1 code cache, L2 and L3, in KiB. The C library is no
// help: on some processors it adds up the L3 caches of all dies, and on Arm it knows none.
std::int64_t listed_cache(char index, std::int64_t otherwise) {
  std::int64_t kibibytes = 0;
  std::ifstream(std::string("/sys/devices/system/cpu/cpu0/cache/index") + index + "/size") >>
      kibibytes;
  return kibibytes > 0 ? kibibytes << 10 : otherwise;
}

Caches system_caches() {
  const Caches listed{listed_cache('0', 32 << 10), listed_cache('2', 512 << 10),
                      listed_cache('3', 8 << 20)};
  return usable_caches(listed, sysconf(_SC_NPROCESSORS_ONLN), has_distant_l3());
}

}  // namespace

Target target_for(const PlanOptions& options) {
  Target target = options.target ? *options.target : host_target();
  if (options.threads != 0) target.threads = options.threads;
  if (target.threads < 1 || target.threads > max_threads) {
    fail(ErrorCode::invalid_argument, "threads must be from 1 to ", max_threads,
         options.threads != 0 ? ", or 0 for all" : "", "; found ", target.threads);
  }
  for (const auto level : {&Caches::l1, &Caches::l2, &Caches::l3}) {
    std::int64_t& bytes = target.caches.*level;
    if (options.caches.*level != 0) bytes = options.caches.*level;
    if (bytes < 1 || bytes > std::int64_t{1} << 40) {
      fail(ErrorCode::invalid_argument, "a cache cannot hold ", bytes, " bytes");
    }
  }
  if (target.instruction_set > InstructionSet::neon) {
    fail(ErrorCode::invalid_argument, "the target's instruction set is unknown");
  }
  using Figures = std::array<double, sizeof(Costs) / sizeof(double)>;
  for (const double cost : std::bit_cast<Figures>(target.costs)) {
    if (cost > 0 && std::isfinite(cost)) continue;
    fail(ErrorCode::invalid_argument, "the target's costs must be positive and finite, not ", cost);
  }
  return target;
}

Caches usable_caches(const Caches& listed, std::int64_t cpus, bool distant_l3) {
  const auto l3_share = [&](std::int64_t bytes_each, std::int64_t least_cpus) {
    return std::min(listed.l3, bytes_each * std::max(cpus, least_cpus));
  };
  if (!distant_l3) return {listed.l1, listed.l2, l3_share(4 << 20, 8)};
  // A tile that nearly fills L2 spills from it, which only a near L3 makes up for.
  return {listed.l1, listed.l2 / 2, l3_share(2 << 20, 4)};
}

bool fits_l3(double bytes, const Caches& caches) {
  return bytes <= 0.4 * static_cast<double>(caches.l3);
}

double cached_share(double bytes_read, double bytes_written, const Target& target) {
  // More threads add bandwidth to the cache, but hardly any to memory, and so gain more from it.
  // One thread stores into a crowded cache no faster than it streams.
  const auto l3 = static_cast<double>(target.caches.l3);
  if (target.threads == 1) return fits_l3(bytes_read + bytes_written, target.caches) ? 1 : 0;
  return std::clamp((0.75 * l3 - bytes_read) / std::max(bytes_written, 1.0), 0.0, 1.0);
}

}  // namespace mullion::detail

mullion::Target mullion::host_target() {
  static const Caches caches = detail::system_caches();
  return {detail::host_instruction_set(), detail::default_threads(), caches};
}
