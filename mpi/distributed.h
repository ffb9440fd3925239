// Runs a graph on the ranks of an MPI communicator. Each rank holds only its own block of each
// tensor. The messages follow from the windows, and the bits are those of one process.
//
// What is marked collective must be called by every rank, in the same order. If it fails on one
// rank, it throws the same Error on all, which names that rank. MPI is called only from the calling
// thread, so MPI_THREAD_FUNNELED is enough.
#pragma once

#include <mpi.h>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "mullion/scheduler/executor.h"

namespace mullion {

struct DistributedOptions {
  // With no `threads`, the ranks on a machine share out its cores.
  PlanOptions plan = {};
  // Your own division of some inputs and outputs: a box for each rank. Boxes may be empty, and may
  // overlap if they hold the same values. Those of an input must cover it.
  std::map<std::string, std::vector<Box>> blocks = {};
  // For outputs of which only a box is wanted. That box is divided. If the output is an input too,
  // each rank has what lies in the box of its `block`.
  std::map<std::string, Box> boxes = {};
  // How many steps of a loop one exchange serves. 0 lets the planner choose.
  int steps_per_exchange = 0;
};

class DistributedExecutor {
 public:
  // Collective. Every rank gives the same graph and options. Destroy it before MPI_Finalize.
  DistributedExecutor(MPI_Comm communicator, const Graph& graph,
                      const DistributedOptions& options = {});
  DistributedExecutor(DistributedExecutor&&) noexcept;
  DistributedExecutor& operator=(DistributedExecutor&&) noexcept;
  ~DistributedExecutor();

  // This rank's block of an input or an output. It may be empty. Unless you say otherwise, every
  // rank holds a tensor that is one element.
  Box block(const TensorRef& tensor) const;
  // What this rank needs besides its blocks of the inputs and the outputs, at most.
  std::int64_t workspace_bytes() const;

  // Collective. Each view is this rank's block, or has its shape. No input is overwritten. A stop
  // on any rank stops them all, and an observer is told only of `loop_progress`.
  void run(Bindings inputs, Bindings outputs, const RunOptions& options = {});

 private:
  class Impl;
  Impl& impl() const;

  std::unique_ptr<Impl> impl_;
};

// Collective. Calls `work`, such as the reading of a file, which must not wait for other ranks.
void on_every_rank(MPI_Comm communicator, const std::function<void()>& work);

}  // namespace mullion
