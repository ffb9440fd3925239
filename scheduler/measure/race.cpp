#include "mullion/scheduler/measure/race.h"

#include <algorithm>
#include <numeric>
#include <random>

namespace mullion::detail {
namespace {

constexpr int least_rounds = 3;
constexpr int warming_runs = 5;
constexpr double least_sample_seconds = 100e-6;
// Work longer than this has outgrown the caches, so it does not matter what ran before it.
constexpr double long_run_seconds = 20e-3;

class Contestant {
 public:
  explicit Contestant(const Runner& runner) : runner_(&runner) {
    last_ = time_batch();  // The first run also touches the workspace and starts the threads.
    if (last_ > long_run_seconds) return;
    while (time_batch() * static_cast<double>(batch_) < least_sample_seconds) batch_ *= 2;
  }

  void sample() {
    // Wakes the threads, and wins back the caches. The last level takes several passes to adapt.
    if (last_ < long_run_seconds) (*runner_)(last_ < long_run_seconds / 8 ? warming_runs : 1);
    last_ = samples_.emplace_back(time_batch());
    // A batch that was sized while the thread was interrupted is too short.
    if (last_ * static_cast<double>(batch_) < least_sample_seconds / 2) batch_ *= 2;
  }

  double median() {
    std::sort(samples_.begin(), samples_.end());
    return (samples_[(samples_.size() - 1) / 2] + samples_[samples_.size() / 2]) / 2;
  }

 private:
  double time_batch() const {
    const Stopwatch watch;
    (*runner_)(batch_);
    return watch.seconds() / static_cast<double>(batch_);
  }

  const Runner* runner_;
  std::int64_t batch_ = 1;
  double last_ = 0;
  std::vector<double> samples_;
};

}  // namespace

std::vector<double> race(const std::vector<Runner>& runners, double seconds,
                         const std::function<void(double)>& progress) {
  const Stopwatch watch;
  std::vector<Contestant> contestants(runners.begin(), runners.end());
  // Shuffled, so that no contestant always follows the same one.
  std::vector<std::size_t> order(runners.size());
  std::iota(order.begin(), order.end(), 0);
  std::minstd_rand random;
  for (int round = 1; round <= least_rounds || watch.seconds() < seconds; ++round) {
    std::shuffle(order.begin(), order.end(), random);
    for (const std::size_t index : order) contestants[index].sample();
    if (progress) progress(std::min({watch.seconds() / seconds, 1.0 * round / least_rounds, 1.0}));
  }
  std::vector<double> medians;
  medians.reserve(contestants.size());
  for (Contestant& contestant : contestants) medians.push_back(contestant.median());
  return medians;
}

}  // namespace mullion::detail
