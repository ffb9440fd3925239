// Runs one rank's share of a plan. Making it takes all the memory that its messages need, so that a
// run can go through with them whatever else fails.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "mullion/core/detail/owned_box.h"
#include "mullion/mpi/run/parcels.h"
#include "mullion/scheduler/ranks/rank_work.h"

namespace mullion::detail {

class RankLoop;

class RankRunner {
 public:
  // Both must outlive it. If a box of the outputs is `swept`, the plan has one phase.
  RankRunner(const RankPlan& plan, Ranks& ranks, const std::optional<Box>& swept = {});
  RankRunner(const RankRunner&) = delete;
  RankRunner& operator=(const RankRunner&) = delete;
  ~RankRunner();

  // All the memory that it holds, once it has run.
  std::int64_t bytes() const;
  // `ports` are this rank's blocks of the inputs and then of the outputs. `again` says that the
  // fixed inputs are those of the last run. A failure is kept in the ranks, until they agree.
  // `sweep` writes the swept box while the messages travel, and may overwrite the other inputs.
  void run(std::span<const AnyView> ports, const RunOptions& options, bool again,
           const std::function<void()>& sweep = {});

 private:
  struct PhaseWork {
    const Phase* phase = nullptr;
    Parcels parcels;
    RankWork work;
    // Before a sweep, the outer parts get a copy of what they need of the rank's own blocks.
    std::vector<std::pair<int, OwnedBox>> edges = {};  // With their holdings.
  };

  void reserve_edges(PhaseWork& phase) const;
  void run_phase(PhaseWork& phase, const RunOptions& options, bool again,
                 const std::function<void()>& sweep);
  void run_part(const Phase& phase, const Part& part, const RunOptions& options);

  const RankPlan& plan_;
  Ranks& ranks_;
  PartRunner runner_;
  std::vector<std::variant<PhaseWork, std::unique_ptr<RankLoop>>> phases_;
  // The blocks that are neither inputs nor outputs, and the loops' states, each while it is in use.
  std::optional<OwnedBox> kept_;
  std::vector<AnyView> blocks_;  // By holding.
  std::vector<TensorView> given_;
  std::vector<AnyView> targets_;
};

}  // namespace mullion::detail
