#include "mullion/mpi/run/rank_loop.h"

#include <algorithm>
#include <numeric>

#include "mullion/core/detail/text.h"
#include "mullion/scheduler/loops/loop_runner.h"
#include "mullion/windows/iteration/iteration.h"

namespace mullion::detail {
namespace {

// A failure is noticed within so many exchanges.
constexpr int exchanges_per_agreement = 16;

}  // namespace

RankLoop::RankLoop(const RankPlan& outer, const LoopPhase& loop, Ranks& ranks, std::byte* memory)
    : loop_(loop),
      iteration_(*loop.iteration),
      ranks_(ranks),
      states_(states_of_rank(outer, loop, ranks.own(), memory)) {
  for (const RankPlan& stride : loop.strides) {
    runners_.emplace_back(stride, ranks, states_->swept(stride.steps));
  }
  if (loop.tested) runners_.emplace_back(*loop.tested, ranks);
}

std::int64_t RankLoop::bytes() const {
  std::int64_t all = 0;
  for (const RankRunner& runner : runners_) all += runner.bytes();
  return all;
}

// Ranks that took different numbers of steps would wait for each other for ever.
std::int64_t RankLoop::agree_on_count(std::span<const AnyView> blocks) {
  if (iteration_.count) return *iteration_.count;
  std::int64_t count = 0;
  ranks_.together([&] { count = count_of_steps(blocks[loop_.operands.back()], loop_.name); });
  const std::int64_t least = ranks_.least(count);
  ranks_.together([&] {
    if (count == least) return;
    fail(ErrorCode::bad_binding, loop_.name, ": its count is ", count, ", but another rank's is ",
         least);
  });
  return count;
}

std::size_t RankLoop::next_stride(std::int64_t done, std::int64_t count) const {
  std::int64_t most = count - done;
  if (iteration_.tests()) most = std::min(most, iteration_.every - 1 - done % iteration_.every);
  const auto fits = [&](const RankPlan& stride) { return stride.steps <= most; };
  return std::find_if(loop_.strides.begin(), loop_.strides.end(), fits) - loop_.strides.begin();
}

void RankLoop::take_stride(std::size_t stride, std::int64_t done, bool again,
                           const RunOptions& options) {
  const std::size_t inputs = iteration_.body.inputs.size();
  const int steps = steps_of(stride);
  const std::span<AnyView> next = std::span(ports_).subspan(inputs, iteration_.states());
  states_->locate(done + steps, next);
  std::function<void()> sweep;
  if (!is_test(stride) && states_->swept(steps)) {
    sweep = [&] { states_->sweep(done, steps, {.stop = options.stop}); };
  }
  runners_[stride].run(std::span(ports_).first(inputs + next.size() + is_test(stride)), options,
                       again, sweep);
  ranks_.attempt([&] { states_->settle(done + steps); });
  std::copy(next.begin(), next.end(), ports_.begin());
}

// A state that is not in its result lies in none, or in that of an older one.
void RankLoop::write_results(std::int64_t done) const {
  std::vector<int> order(iteration_.states());
  std::iota(order.begin(), order.end(), 0);
  if (loop_.swept != nullptr) {
    order.clear();
    for (const History& history : loop_.swept->histories) {
      order.insert(order.end(), history.states.begin(), history.states.end());
    }
  }
  for (const int k : order) {
    if (ports_[k].data() != results_[k].data()) copy(results_[k], ports_[k]);
  }
  if (iteration_.tests()) copy(results_.back(), View<const std::int64_t>(&done, {}));
}

void RankLoop::run(std::span<const AnyView> blocks, const RunOptions& options) {
  const std::int64_t count = agree_on_count(blocks);
  const std::size_t inputs = iteration_.body.inputs.size();
  results_.clear();
  for (const int holding : loop_.results) results_.push_back(blocks[holding]);
  ports_.resize(inputs + iteration_.states() + 1);
  for (std::size_t k = 0; k < inputs; ++k) ports_[k] = blocks[loop_.operands[k]];
  if (iteration_.tests()) {
    const Shape& one = iteration_.body.tensors[iteration_.until].shape;
    ports_.back() = AnyView(static_cast<void*>(&holds_), DType::boolean, one);
  }
  states_->start(std::span(ports_).first(inputs), std::span(results_).first(iteration_.states()),
                 count);
  std::vector<bool> used(runners_.size());
  std::int64_t done = 0;
  for (std::int64_t exchanges = 1; done < count; ++exchanges) {
    const std::size_t stride = next_stride(done, count);
    take_stride(stride, done, used[stride], options);
    used[stride] = true;
    done += steps_of(stride);
    ranks_.attempt([&] {
      if (options.observer != nullptr) options.observer->loop_progress(0, done, count);
    });
    if (is_test(stride) || exchanges % exchanges_per_agreement == 0) ranks_.agree();
    if (is_test(stride) && ranks_.least(holds_ != 0) == 1) break;
  }
  ranks_.attempt([&] { write_results(done); });
}

}  // namespace mullion::detail
