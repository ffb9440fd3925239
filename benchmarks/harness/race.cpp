#include "benchmarks/harness/race.h"

#include <benchmark/benchmark.h>
#include <malloc.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "mullion/scheduler/measure/race.h"

namespace mullion::bench {
namespace {

// A call longer than this has outgrown the caches, so it does not matter what ran before it.
constexpr double long_call_us = 30'000;

// Keeps the times of each registered benchmark, and prints nothing.
class Collector : public benchmark::BenchmarkReporter {
 public:
  explicit Collector(std::size_t count) : times_(count) {}

  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) times_[run.family_index].push_back(run.GetAdjustedRealTime());
  }

  std::vector<double> medians() {
    std::vector<double> result;
    for (std::vector<double>& times : times_) {
      std::sort(times.begin(), times.end());
      result.push_back(times[times.size() / 2]);
    }
    return result;
  }

 private:
  std::vector<std::vector<double>> times_;
};

void repeat(const Variant& runner, std::int64_t calls) {
  for (; calls > 0; --calls) runner.run();
}

double estimate_call_us(const Variant& runner, double budget_us) {
  runner.run();  // The first call also touches memory and starts threads.
  for (std::int64_t calls = 1;; calls *= 4) {
    const detail::Stopwatch watch;
    repeat(runner, calls);
    const double us = watch.seconds() * 1e6;
    if (us >= budget_us) return us / static_cast<double>(calls);
  }
}

void enter(const Variant& runner, double turn_us) {
  const double call_us = estimate_call_us(runner, turn_us / 8);
  const auto calls = static_cast<std::int64_t>(std::max(1.0, turn_us / call_us));
  // Refills the caches, wakes this runner's threads, and lets the last runner's fall asleep.
  const std::int64_t warm_up = call_us > long_call_us ? 0 : calls / 3 + 1;
  const auto turn = [&runner, warm_up](benchmark::State& state) {
    repeat(runner, warm_up);
    for ([[maybe_unused]] auto call : state) runner.run();
  };
  benchmark::RegisterBenchmark(runner.name.c_str(), turn)
      ->Iterations(calls)
      ->UseRealTime()
      ->Unit(benchmark::kMicrosecond);
}

}  // namespace

std::vector<double> race(const Variants& runners, const RaceOptions& options) {
  benchmark::ClearRegisteredBenchmarks();
  for (const Variant& runner : runners) enter(runner, options.turn_us);
  Collector collector(runners.size());
  for (int round = 0; round < options.rounds; ++round) {
    benchmark::RunSpecifiedBenchmarks(&collector, ".");
  }
  return collector.medians();
}

void keep_freed_memory() {
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
}

Variant fastest(const Variants& variants) {
  if (variants.size() == 1) return variants.front();
  const std::vector<double> times = race(variants, {.rounds = 5, .turn_us = 6'000});
  return variants[std::min_element(times.begin(), times.end()) - times.begin()];
}

}  // namespace mullion::bench
