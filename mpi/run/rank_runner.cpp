#include "mullion/mpi/run/rank_runner.h"

#include <algorithm>
#include <climits>

#include "mullion/mpi/run/rank_loop.h"
#include "mullion/scheduler/model/pack.h"

namespace mullion::detail {
namespace {

// In phases: one block for each holding, and then one for the states of each phase that is a loop.
// The holdings of the ports come first, and are the caller's memory.
std::vector<Block> lifetimes_of(const RankPlan& plan, int rank) {
  std::vector<Block> blocks(plan.holdings.size(), {0, INT_MAX, 0});
  for (int index = 0; index < std::ssize(plan.phases); ++index) {
    const auto use = [&](int holding) {
      blocks[holding] = {0, std::min(blocks[holding].first, index), index};
    };
    const auto* loop = std::get_if<LoopPhase>(&plan.phases[index]);
    const auto* phase = std::get_if<Phase>(&plan.phases[index]);
    for (const int holding : loop != nullptr ? loop->operands : phase->reads) use(holding);
    for (const int holding : loop != nullptr ? loop->results : phase->writes) use(holding);
    blocks.push_back({loop != nullptr ? bytes_of_states(plan, *loop, rank) : 0, index, index});
  }
  for (std::size_t k = 0; k < plan.holdings.size(); ++k) {
    const Holding& holding = plan.holdings[k];
    blocks[k].first = std::min(blocks[k].first, blocks[k].last);
    if (k < plan.inputs.size() + plan.outputs.size()) continue;
    blocks[k].bytes = bytes_of(plan.parts(), holding.tensor, holding.blocks[rank]);
  }
  return blocks;
}

}  // namespace

RankRunner::RankRunner(const RankPlan& plan, Ranks& ranks, const std::optional<Box>& swept)
    : plan_(plan),
      ranks_(ranks),
      runner_(plan.parts(), plan.parts().target.threads),
      blocks_(plan.holdings.size()) {
  std::vector<Block> blocks = lifetimes_of(plan, ranks.own());
  kept_.emplace(DType::u8, Box{{0, pack(blocks)}});
  const auto memory_for = [&](std::size_t k) {
    return ViewAccess::bytes(kept_->view()) + blocks[k].offset;
  };
  for (std::size_t k = plan.inputs.size() + plan.outputs.size(); k < blocks_.size(); ++k) {
    const Holding& holding = plan.holdings[k];
    blocks_[k] = view_of(plan.parts(), holding.tensor, holding.blocks[ranks.own()], memory_for(k));
  }
  for (const auto& either : plan.phases) {
    if (const auto* phase = std::get_if<Phase>(&either)) {
      Parcels parcels(plan, *phase, ranks.own());
      RankWork work = work_of_rank(plan, *phase, ranks.own(), swept);
      phases_.emplace_back(PhaseWork{phase, std::move(parcels), std::move(work)});
      if (swept) reserve_edges(std::get<PhaseWork>(phases_.back()));
    } else {
      phases_.emplace_back(std::make_unique<RankLoop>(plan, std::get<LoopPhase>(either), ranks,
                                                      memory_for(blocks_.size() + phases_.size())));
    }
  }
}

RankRunner::~RankRunner() = default;

void RankRunner::reserve_edges(PhaseWork& phase) const {
  for (const int index : phase.phase->reads) {
    const Holding& holding = plan_.holdings[index];
    if (holding.fixed) continue;
    std::vector<Box> boxes;
    for (const Part& part : phase.work.outer) {
      for (const Box& needed : part.needs[holding.tensor]) {
        const Box own = intersect(needed, holding.blocks[ranks_.own()]);
        subtract(boxes, own);
        if (!is_empty(own)) boxes.push_back(own);
      }
    }
    for (const Box& box : boxes) {
      phase.edges.emplace_back(index,
                               OwnedBox(plan_.parts().graph.tensors[holding.tensor].type, box));
    }
  }
}

std::int64_t RankRunner::bytes() const {
  const PlanData& parts = plan_.parts();
  double bytes = real(kept_->bytes());
  double most_for_work = 0;
  double most_gathered = 0;
  for (const auto& either : phases_) {
    const auto* phase = std::get_if<PhaseWork>(&either);
    bytes += real(phase != nullptr ? phase->parcels.bytes() : std::get<1>(either)->bytes());
    if (phase == nullptr) continue;
    for (const auto& [holding, edge] : phase->edges) bytes += real(edge.bytes());
    for (const std::vector<Part>* list : {&phase->work.inner, &phase->work.outer}) {
      for (const Part& part : *list) {
        most_for_work =
            std::max(most_for_work, real(memory_of(parts, part).on(parts.target.threads)));
      }
    }
    for (const Part& part : phase->work.outer) {
      double gathered = 0;
      for (const int holding : phase->phase->reads) {
        gathered += needed_bytes(parts, part, plan_.holdings[holding].tensor);
      }
      most_gathered = std::max(most_gathered, gathered);
    }
  }
  return static_cast<std::int64_t>(bytes + most_for_work + most_gathered);
}

void RankRunner::run(std::span<const AnyView> ports, const RunOptions& options, bool again,
                     const std::function<void()>& sweep) {
  std::copy(ports.begin(), ports.end(), blocks_.begin());
  for (auto& either : phases_) {
    if (auto* phase = std::get_if<PhaseWork>(&either)) {
      run_phase(*phase, options, again, sweep);
    } else {
      std::get<std::unique_ptr<RankLoop>>(either)->run(blocks_, options);
    }
  }
}

void RankRunner::run_phase(PhaseWork& phase, const RunOptions& options, bool again,
                           const std::function<void()>& sweep) {
  phase.parcels.start(ranks_, blocks_, again);
  ranks_.attempt([&] {
    if (options.stop.stop_requested()) throw Error(ErrorCode::cancelled, "the run was cancelled");
    given_.clear();
    for (const int holding : phase.phase->reads) {
      if (sweep && !plan_.holdings[holding].fixed) continue;
      given_.push_back({plan_.holdings[holding].tensor, blocks_[holding]});
    }
    for (const auto& [holding, edge] : phase.edges) {
      copy(edge.view(), blocks_[holding].crop(edge.view().box()));
      given_.push_back({plan_.holdings[holding].tensor, edge.view()});
    }
    ranks_.poll();
    if (sweep) sweep();
    for (const Part& part : phase.work.inner) {
      ranks_.poll();
      run_part(*phase.phase, part, options);
    }
  });
  ranks_.wait();
  ranks_.attempt([&] {
    phase.parcels.add_received(given_);
    for (const Part& part : phase.work.outer) run_part(*phase.phase, part, options);
  });
}

void RankRunner::run_part(const Phase& phase, const Part& part, const RunOptions& options) {
  targets_.clear();
  for (const TensorBox& wanted : part.wanted) {
    const int holding = *std::find_if(phase.writes.begin(), phase.writes.end(), [&](int write) {
      return plan_.holdings[write].tensor == wanted.tensor;
    });
    targets_.push_back(blocks_[holding].crop(wanted.box));
  }
  runner_.run(part, given_, targets_, {.stop = options.stop});
}

}  // namespace mullion::detail
