#include "mullion/mpi/run/rank_loop.h"

#include <algorithm>

#include "mullion/core/detail/text.h"
#include "mullion/scheduler/loops/loop_runner.h"
#include "mullion/windows/iteration/iteration.h"

namespace mullion::detail {
namespace {

// A failure is noticed within so many exchanges.
constexpr int exchanges_per_agreement = 16;

}  // namespace

RankLoop::RankLoop(const RankPlan& outer, const LoopPhase& loop, Ranks& ranks)
    : loop_(loop), iteration_(*loop.iteration), ranks_(ranks) {
  for (const RankPlan& stride : loop.strides) runners_.emplace_back(stride, ranks);
  if (loop.tested) runners_.emplace_back(*loop.tested, ranks);
  for (int k = 0; k < iteration_.states(); ++k) {
    const Holding& result = outer.holdings[loop.results[k]];
    spares_.emplace_back(outer.parts().graph.tensors[result.tensor].type,
                         result.blocks[ranks.own()]);
  }
}

std::int64_t RankLoop::bytes() const {
  std::int64_t all = 0;
  for (const OwnedBox& spare : spares_) all += spare.bytes();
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

// Of a loop that does not end early. Any other may have to copy its state at the end.
bool RankLoop::takes_odd_strides(std::int64_t count) const {
  std::int64_t strides = 0;
  for (const RankPlan& stride : loop_.strides) {
    strides += count / stride.steps;
    count %= stride.steps;
  }
  return strides % 2 == 1;
}

void RankLoop::write_results(std::span<const AnyView> blocks, std::int64_t done) const {
  for (int k = 0; k < iteration_.states(); ++k) {
    const AnyView& result = blocks[loop_.results[k]];
    if (ports_[k].data() != result.data()) copy(result, ports_[k]);
  }
  if (iteration_.tests()) copy(blocks[loop_.results.back()], View<const std::int64_t>(&done, {}));
}

void RankLoop::run(std::span<const AnyView> blocks, const RunOptions& options) {
  const std::int64_t count = agree_on_count(blocks);
  const std::size_t inputs = iteration_.body.inputs.size();
  const int states = iteration_.states();
  ports_.resize(inputs + states + 1);
  for (std::size_t k = 0; k < inputs; ++k) ports_[k] = blocks[loop_.operands[k]];
  if (iteration_.tests()) {
    const Shape& one = iteration_.body.tensors[iteration_.until].shape;
    ports_.back() = AnyView(static_cast<void*>(&holds_), DType::boolean, one);
  }
  std::vector<bool> used(runners_.size());
  bool to_results = takes_odd_strides(count);
  std::int64_t done = 0;
  for (std::int64_t exchanges = 1; done < count; ++exchanges, to_results = !to_results) {
    const std::size_t stride = next_stride(done, count);
    for (int k = 0; k < states; ++k) {
      ports_[inputs + k] = to_results ? blocks[loop_.results[k]] : spares_[k].view();
    }
    runners_[stride].run(std::span(ports_).first(inputs + states + is_test(stride)), options,
                         used[stride]);
    used[stride] = true;
    std::copy_n(ports_.begin() + inputs, states, ports_.begin());
    done += steps_of(stride);
    ranks_.attempt([&] {
      if (options.observer != nullptr) options.observer->loop_progress(0, done, count);
    });
    if (is_test(stride) || exchanges % exchanges_per_agreement == 0) ranks_.agree();
    if (is_test(stride) && ranks_.least(holds_ != 0) == 1) break;
  }
  ranks_.attempt([&] { write_results(blocks, done); });
}

}  // namespace mullion::detail
