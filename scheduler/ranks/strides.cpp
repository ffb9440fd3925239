#include "mullion/scheduler/ranks/strides.h"

#include <algorithm>
#include <cmath>

#include "mullion/scheduler/ranks/block_sweep.h"
#include "mullion/scheduler/ranks/messages.h"
#include "mullion/scheduler/ranks/rank_work.h"

namespace mullion::detail {
namespace {

constexpr std::int64_t most_chosen_steps = 32;
constexpr std::int64_t most_ops_of_a_stride = 512;

class StrideChooser {
 public:
  StrideChooser(LoopPhase& loop, const RankPlan& outer, int asked,
                const std::function<RankPlan(int)>& plan_steps)
      : loop_(loop),
        outer_(outer),
        blocks_(outer.holdings[loop.results[0]].blocks),
        asked_(asked),
        plan_steps_(plan_steps) {
    const Iteration& iteration = *loop.iteration;
    in_a_row_ = std::min(iteration.count.value_or(INT64_MAX),
                         iteration.tests() ? iteration.every - 1 : INT64_MAX);
    const auto is_smaller = [](const Box& a, const Box& b) { return volume(a) < volume(b); };
    largest_ = static_cast<int>(std::max_element(blocks_.begin(), blocks_.end(), is_smaller) -
                                blocks_.begin());
  }

  // Returns false if sweeps do not work out, or would leave most of a block to the rim.
  bool choose_swept(const LoopPlan& alone) {
    const auto is_divided_alike = [&](int state) {
      return outer_.holdings[state].blocks == blocks_;
    };
    if (!may_sweep_blocks(alone) ||
        std::min<std::int64_t>(asked_, in_a_row_) > alone.blocking->steps ||
        !std::all_of(loop_.results.begin(), loop_.results.begin() + loop_.iteration->states(),
                     is_divided_alike))
      return false;
    loop_.swept = &alone;
    if (!sweeps_need_no_message(plan_steps_(1))) return false;
    choose(alone.blocking->steps);
    const auto is_one_phase = [](const RankPlan& stride) { return stride.phases.size() == 1; };
    return std::all_of(loop_.strides.begin(), loop_.strides.end(), is_one_phase) &&
           (asked_ > 0 || 2 * volume(swept_by(loop_.strides[0])) >= volume(blocks_[largest_]));
  }

  // Doubles the steps for as long as each gets cheaper.
  void choose(std::int64_t most) {
    loop_.strides.clear();
    if (asked_ > 0) {
      for (auto steps = std::clamp<std::int64_t>(in_a_row_, 1, asked_); steps > 0; steps /= 2) {
        loop_.strides.push_back(plan_steps_(static_cast<int>(steps)));
      }
      return;
    }
    const std::int64_t ops = std::max<std::int64_t>(std::ssize(loop_.iteration->body.nodes), 1);
    most = std::min({most, in_a_row_, most_ops_of_a_stride / ops});
    loop_.strides.push_back(plan_steps_(1));
    for (int steps = 2; steps <= most; steps *= 2) {
      RankPlan longer = plan_steps_(steps);
      if (cost_of(longer) >= 2 * 0.98 * cost_of(loop_.strides[0])) break;
      loop_.strides.insert(loop_.strides.begin(), std::move(longer));
    }
  }

 private:
  // The operands that stay the same are read where they lie too, and may be divided in any way.
  bool sweeps_need_no_message(const RankPlan& step) const {
    for (int rank = 0; rank < outer_.ranks; ++rank) {
      if (is_empty(blocks_[rank])) continue;
      const std::optional<LoopPlan> own = plan_for_block(*loop_.swept, blocks_[rank]);
      if (!own || step.phases.size() != 1) return false;
      Box widest = blocks_[rank];
      for (int a = 0; a < widest.rank(); ++a) {
        const SkewedAxis& axis = own->blocking->axes[a];
        widest[a] = intersect(widest[a], {axis.origin, axis.origin + axis.extent});
      }
      if (!needs_no_message(step, std::get<Phase>(step.phases[0]), rank, widest)) return false;
    }
    return true;
  }

  Box swept_by(const RankPlan& stride) const {
    const Box& block = blocks_[largest_];
    return swept_box(plan_for_block(*loop_.swept, block).value(), block, stride.steps);
  }

  double cost_of(const RankPlan& stride) const {
    if (loop_.swept == nullptr) return elapsed_ns(stride);
    if (stride.phases.size() != 1) return HUGE_VAL;
    const Phase& phase = std::get<Phase>(stride.phases[0]);
    const Box swept = swept_by(stride);
    double ns = sweep_ns(*loop_.swept, swept, stride.steps);
    for (const Part& rim : work_of_rank(stride, phase, largest_, swept).outer) ns += rim.ns();
    return elapsed_ns(stride) + (ns - phase.ns) / stride.parts().target.threads;
  }

  LoopPhase& loop_;
  const RankPlan& outer_;
  const Division& blocks_;
  int asked_;
  const std::function<RankPlan(int)>& plan_steps_;
  std::int64_t in_a_row_ = 0;  // The most steps without a test.
  int largest_ = 0;            // The rank whose block stands for all.
};

}  // namespace

void choose_strides(LoopPhase& loop, const RankPlan& outer, const LoopPlan& alone, int asked,
                    const std::function<RankPlan(int)>& plan_steps) {
  StrideChooser chooser(loop, outer, asked, plan_steps);
  if (chooser.choose_swept(alone)) return;
  loop.swept = nullptr;
  chooser.choose(most_chosen_steps);
}

std::vector<int> states_left_alone(const LoopPhase& loop, int steps) {
  std::vector<int> states;
  if (loop.swept == nullptr) return states;
  for (const History& history : loop.swept->histories) {
    states.insert(states.end(), history.states.begin() + std::min(steps, history.ages()),
                  history.states.end());
  }
  return states;
}

}  // namespace mullion::detail
