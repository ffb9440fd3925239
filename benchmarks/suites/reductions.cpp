// Reductions that run in their producers' tiles, each beside the peer that it has to match.
#include <tbb/global_control.h>

#include "benchmarks/harness/report.h"
#include "benchmarks/harness/workload_files.h"
#include "benchmarks/peers/peers.h"
#include "benchmarks/suites/suites.h"

namespace mullion::bench {
namespace {

struct ReductionCase {
  const char* workload;
  Peer peer;
  float tolerance = 0;
  bool smooth = false;
};

// Turns random bytes into a slow ramp with a little noise, as in the sky of a photo.
void smooth_bytes(const AnyView& view) {
  auto* bytes = static_cast<std::uint8_t*>(view.mutable_data());
  const std::int64_t count = volume(view.box());
  for (std::int64_t i = 0; i < count; ++i) bytes[i] = i / 300 + bytes[i] % 3;
}

constexpr ReductionCase reduction_cases[] = {
    {"jacobi_residual", loop_variants, 1e-6f},
#ifdef MULLION_HAS_OPENCV
    {"histogram", opencv_variants},
    {"histogram", opencv_variants, 0, true},
#endif
};

}  // namespace

std::string run_reductions(const Settings& settings) {
  keep_freed_memory();
  Table table(
      {"Workload         ", "Threads", "Mullion", "over the peer", "Peer                     "});
  for (const auto& [name, peer, tolerance, smooth] : reduction_cases) {
    if (!is_chosen(settings, name)) continue;
    for (const int threads : settings.threads) {
      const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, threads);
      Workload workload(name, load_workload(name), threads);
      if (smooth) smooth_bytes(workload.inputs()[0]);
      Variants runners = {workload.runner(workload.plan())};
      for (const Variant& variant : peer(workload)) runners.push_back(variant);
      for (const Variant& runner : runners) workload.check(runner, tolerance);
      const std::vector<double> times = race(runners, settings.race);
      for (std::size_t k = 1; k < runners.size(); ++k) {
        table.add({name + std::string(smooth ? ", smooth" : ""), std::to_string(threads),
                   format_time(times[0]), format_ratio(times[0] / times[k]), runners[k].name});
      }
    }
  }
  return table.text();
}

}  // namespace mullion::bench
