// How some ranks share a graph. It is the same on every rank, and making it sends no message.
//
// Each rank holds a block of the inputs, of the outputs, and of a few tensors between them. In a
// *phase*, it computes its blocks of some tensors as a part (parts/part.h). What that part needs,
// and the rank does not hold, is a message from the first rank that does. That is all there is to a
// halo: corners, one-sided windows and periodic borders are just boxes that a part needs.
//
// Where every rank would repeat the same work, as in x - mean(x), the tensor that it leads to gets
// a phase of its own before the others. Here those are the partial sums, and then the mean. So a
// reduction is combined in its usual order, and the bits do not depend on the number of ranks.
//
// A loop has plans of its own, each for some steps of its body, unrolled. One exchange serves all
// the steps of such a plan, at the price of computing the halos on both sides.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "mullion/scheduler/parts/part.h"
#include "mullion/scheduler/ranks/division.h"

namespace mullion::detail {

struct Iteration;
struct LoopPlan;
struct RankPlan;

// A tensor that is kept in blocks. One tensor may be held in several ways.
struct Holding {
  int tensor = -1;
  Division blocks;
  bool fixed = false;  // It stays the same while a loop runs, so its halos are sent only once.
};

struct HeldBox {
  int holding = -1;
  Box box;
};

struct Phase {
  std::vector<int> reads;  // Holdings, like the next.
  std::vector<int> writes;
  std::vector<bool> given;
  std::vector<std::vector<HeldBox>> needs;  // By rank.
  double ns = 0;                            // Of the busiest rank, on one thread.
};

struct LoopPhase {
  const Iteration* iteration = nullptr;
  std::string name;           // For messages.
  std::vector<int> operands;  // Holdings, like the next. A state has the same blocks in both.
  std::vector<int> results;
  std::vector<RankPlan> strides;  // For the most steps at once, for half as many, and so on to 1.
  // If the ranks sweep their blocks (block_sweep.h). A stride then leaves alone the states that are
  // only older versions of others.
  const LoopPlan* swept = nullptr;
  std::shared_ptr<RankPlan> tested;  // One step that also gives the condition.
};

struct RankPlan {
  std::shared_ptr<const PlanData> data;  // For parts.
  int ranks = 1;
  int steps = 1;  // Of a loop's body.
  std::vector<Holding> holdings = {};
  std::vector<int> inputs = {};  // Holdings, in the order of the ports, like the next.
  std::vector<int> outputs = {};
  std::vector<std::variant<Phase, LoopPhase>> phases = {};

  const PlanData& parts() const { return *data; }
};

struct RankRequest {
  int ranks = 1;
  std::map<std::string, Division> blocks = {};  // Of inputs and outputs, where the user says.
  std::map<std::string, Box> boxes = {};        // Of outputs of which only so much is wanted.
  int steps_per_exchange = 0;
};

RankPlan plan_for_ranks(const Graph& graph, const PlanOptions& options, const RankRequest& request);

// The boxes that one rank computes in a phase. Some may be empty.
std::vector<TensorBox> boxes_of_rank(const RankPlan& plan, const Phase& phase, int rank);

}  // namespace mullion::detail
