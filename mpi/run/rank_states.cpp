#include "mullion/mpi/run/rank_states.h"

#include <vector>

#include "mullion/core/detail/view_access.h"
#include "mullion/scheduler/loops/sweeper.h"
#include "mullion/scheduler/parts/part_runner.h"
#include "mullion/scheduler/ranks/block_sweep.h"

namespace mullion::detail {
namespace {

std::int64_t bytes_of_spare(const RankPlan& outer, const Holding& result, int rank) {
  return round_up(bytes_of(outer.parts(), result.tensor, result.blocks[rank]), cache_line);
}

// This rank's block, if it sweeps one.
const Box* swept_block(const RankPlan& outer, const LoopPhase& loop, int rank) {
  const Box& block = outer.holdings[loop.results[0]].blocks[rank];
  return loop.swept != nullptr && !is_empty(block) ? &block : nullptr;
}

// Each stride reads one copy and writes the other. The results are one of the two.
class TwoCopies final : public RankStates {
 public:
  TwoCopies(const RankPlan& outer, const LoopPhase& loop, int rank, std::byte* memory)
      : loop_(loop) {
    for (int k = 0; k < loop.iteration->states(); ++k) {
      const Holding& result = outer.holdings[loop.results[k]];
      spares_.push_back(view_of(outer.parts(), result.tensor, result.blocks[rank], memory));
      memory += bytes_of_spare(outer, result, rank);
    }
  }

  std::optional<Box> swept(int /*steps*/) const override { return std::nullopt; }

  // A loop that takes all its steps, and tests none, ends in the results.
  void start(std::span<const AnyView> /*operands*/, std::span<const AnyView> results,
             std::int64_t count) override {
    results_ = results;
    in_results_ = true;
    for (const RankPlan& stride : loop_.strides) {
      in_results_ ^= count / stride.steps % 2 == 1;
      count %= stride.steps;
    }
  }
  void locate(std::int64_t /*done*/, std::span<AnyView> states) override {
    in_results_ = !in_results_;
    for (std::size_t k = 0; k < states.size(); ++k) {
      states[k] = in_results_ ? results_[k] : spares_[k];
    }
  }
  void sweep(std::int64_t /*done*/, int /*steps*/, const RunOptions& /*options*/) override {}
  void settle(std::int64_t /*done*/) override {}

 private:
  const LoopPhase& loop_;
  std::vector<AnyView> spares_;
  std::span<const AnyView> results_;
  bool in_results_ = false;
};

// The rings of loops/history.h, for one block.
class SweptRings final : public RankStates {
 public:
  SweptRings(const LoopPlan& whole, const Box& block, std::byte* memory)
      : block_(block),
        plan_(plan_for_block(whole, block).value()),
        workspace_(memory),
        sweeper_(plan_, {memory + plan_.body_offset, memory + plan_.workspace_bytes}) {}

  std::optional<Box> swept(int steps) const override { return swept_box(plan_, block_, steps); }

  // The sweeper takes views of whole tensors, of which it touches only the blocks.
  void start(std::span<const AnyView> operands, std::span<const AnyView> results,
             std::int64_t count) override {
    const GraphLists& body = plan_.iteration().body;
    wholes_.assign(operands.begin(), operands.end());
    wholes_.insert(wholes_.end(), results.begin(), results.end());
    for (std::size_t k = 0; k < wholes_.size(); ++k) {
      const TensorInfo& tensor = body.tensors[body.inputs[k % operands.size()]];
      reframe(wholes_[k], box_of(tensor.shape));
    }
    memory_ = {std::span(wholes_).first(operands.size()), std::span(wholes_).last(results.size()),
               workspace_, count};
    for (const History& history : plan_.histories) {
      for (int slot = 0; slot < history.own_slots(); ++slot) {
        fill_ghosts(history.ghosts, memory_.own_slot(history, slot).crop(block_));
      }
    }
  }

  void locate(std::int64_t done, std::span<AnyView> states) override {
    for (const History& history : plan_.histories) {
      for (int age = 0; age < history.ages(); ++age) {
        states[history.states[age]] = memory_.version(history, done - age).view.crop(block_);
      }
    }
  }

  void sweep(std::int64_t done, int steps, const RunOptions& options) override {
    if (!is_empty(swept_box(plan_, block_, steps))) sweeper_.run(memory_, done, steps, options);
  }

  void settle(std::int64_t done) override {
    for (const History& history : plan_.histories) {
      for (int age = 0; age < history.ages(); ++age) {
        const LoopMemory::Version version = memory_.version(history, done - age);
        if (version.is_own) ghosts_.refresh(history.ghosts, version.view, block_);
      }
    }
  }

 private:
  Box block_;
  LoopPlan plan_;
  std::byte* workspace_;
  Sweeper sweeper_;
  GhostWriter ghosts_;
  std::vector<AnyView> wholes_;
  LoopMemory memory_;
};

}  // namespace

std::int64_t bytes_of_states(const RankPlan& outer, const LoopPhase& loop, int rank) {
  if (const Box* block = swept_block(outer, loop, rank)) {
    return plan_for_block(*loop.swept, *block).value().workspace_bytes;
  }
  std::int64_t bytes = 0;
  for (int k = 0; k < loop.iteration->states(); ++k) {
    bytes = checked_add(bytes, bytes_of_spare(outer, outer.holdings[loop.results[k]], rank));
  }
  return bytes;
}

std::unique_ptr<RankStates> states_of_rank(const RankPlan& outer, const LoopPhase& loop, int rank,
                                           std::byte* memory) {
  if (const Box* block = swept_block(outer, loop, rank)) {
    return std::make_unique<SweptRings>(*loop.swept, *block, memory);
  }
  return std::make_unique<TwoCopies>(outer, loop, rank, memory);
}

}  // namespace mullion::detail
