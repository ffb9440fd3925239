// Runs one rank's share of a plan. Making it takes all the memory that its messages need, so that a
// run can go through with them whatever else fails.
#pragma once

#include <cstdint>
#include <memory>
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
  // Both must outlive it.
  RankRunner(const RankPlan& plan, Ranks& ranks);
  RankRunner(const RankRunner&) = delete;
  RankRunner& operator=(const RankRunner&) = delete;
  ~RankRunner();

  // All the memory that it holds, once it has run.
  std::int64_t bytes() const;
  // `ports` are this rank's blocks of the inputs and then of the outputs. `again` says that the
  // fixed inputs are those of the last run. A failure is kept in the ranks, until they agree.
  void run(std::span<const AnyView> ports, const RunOptions& options, bool again);

 private:
  struct PhaseWork {
    const Phase* phase = nullptr;
    Parcels parcels;
    RankWork work;
  };

  void run_phase(PhaseWork& phase, const RunOptions& options, bool again);
  void run_part(const Phase& phase, const Part& part, const RunOptions& options);

  const RankPlan& plan_;
  Ranks& ranks_;
  PartRunner runner_;
  std::vector<std::variant<PhaseWork, std::unique_ptr<RankLoop>>> phases_;
  std::vector<OwnedBox> kept_;   // The blocks that are neither inputs nor outputs.
  std::vector<AnyView> blocks_;  // By holding.
  std::vector<TensorView> given_;
  std::vector<AnyView> targets_;
};

}  // namespace mullion::detail
