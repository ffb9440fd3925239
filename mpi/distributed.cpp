#include "mullion/mpi/distributed.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <thread>

#include "mullion/core/detail/text.h"
#include "mullion/core/detail/walk.h"
#include "mullion/mpi/run/fingerprint.h"
#include "mullion/mpi/run/rank_runner.h"
#include "mullion/scheduler/detail/plan_access.h"
#include "mullion/scheduler/parts/ports.h"
#include "mullion/scheduler/run/binding_order.h"

namespace mullion {

using detail::fail;
using detail::Ranks;

namespace {

// All ranks must plan alike, to know what the others need. So they plan for the first one's
// machine, with the instructions and the threads that every rank has.
PlanOptions agreed_options(PlanOptions options, Ranks& ranks) {
  Target target = options.target.value_or(host_target());
  const int cores = static_cast<int>(std::thread::hardware_concurrency());
  const int share = std::max(cores / ranks.count_on_this_machine(), 1);
  const int threads = options.threads != 0 ? options.threads : std::min(target.threads, share);
  const std::int64_t set = ranks.least(static_cast<std::int64_t>(target.instruction_set));
  std::string bytes(reinterpret_cast<const char*>(&target), sizeof target);
  ranks.broadcast(bytes, 0);
  std::memcpy(&target, bytes.data(), sizeof target);
  target.instruction_set = static_cast<InstructionSet>(set);
  options.threads = static_cast<int>(ranks.least(threads));
  options.target = target;
  return options;
}

void expect_as_on_first_rank(Ranks& ranks, const std::string& fingerprint, const char* otherwise) {
  std::string first = fingerprint;
  ranks.broadcast(first, 0);
  ranks.together([&] {
    if (first != fingerprint) fail(ErrorCode::invalid_argument, otherwise);
  });
}

}  // namespace

class DistributedExecutor::Impl {
 public:
  Impl(MPI_Comm communicator, const Graph& graph, const DistributedOptions& options)
      : ranks_(communicator) {
    std::string fingerprint;
    ranks_.together([&] { fingerprint = detail::fingerprint_of(graph); });
    expect_as_on_first_rank(ranks_, fingerprint, "its graph is not that of rank 0");
    const PlanOptions agreed = agreed_options(options.plan, ranks_);
    ranks_.together([&] {
      plan_ = detail::plan_for_ranks(
          graph, agreed,
          {ranks_.count(), options.blocks, options.boxes, options.steps_per_exchange});
      fingerprint = detail::fingerprint_of(*plan_);
      runner_.emplace(*plan_, ranks_);
    });
    expect_as_on_first_rank(ranks_, fingerprint, "its options are not those of rank 0");
  }

  const detail::Holding& holding_of(const TensorRef& tensor) const {
    const int id = detail::PlanAccess::find(detail::PlanAccess::make(plan_->data), tensor);
    const detail::PlanData& parts = plan_->parts();
    for (std::size_t k = 0; k < parts.inputs.size(); ++k) {
      if (parts.inputs[k].tensor == id) return plan_->holdings[plan_->inputs[k]];
    }
    for (std::size_t k = 0; k < parts.outputs.size(); ++k) {
      if (parts.outputs[k].tensor == id) return plan_->holdings[plan_->outputs[k]];
    }
    fail(ErrorCode::invalid_argument, detail::quote(parts.graph.tensors[id].name),
         " is no input or output");
  }

  Box block(const detail::Holding& holding) const { return holding.blocks[ranks_.own()]; }

  std::int64_t workspace_bytes() const { return runner_->bytes(); }

  void run(const Bindings& inputs, const Bindings& outputs, const RunOptions& options) {
    std::vector<AnyView> views;
    ranks_.together([&] {
      const detail::PlanData& parts = plan_->parts();
      const std::vector<detail::TensorView> given =
          bind(inputs, parts.inputs, plan_->inputs, "input");
      const std::vector<detail::TensorView> results =
          bind(outputs, parts.outputs, plan_->outputs, "output");
      detail::check_results(parts, results, given);
      for (const auto* list : {&given, &results}) {
        for (const detail::TensorView& bound : *list) views.push_back(bound.view);
      }
    });
    runner_->run(views, options, false);
    ranks_.agree();
  }

 private:
  std::vector<detail::TensorView> bind(const Bindings& bindings,
                                       std::span<const detail::Port> ports,
                                       std::span<const int> holdings, const char* role) const {
    const detail::PlanData& parts = plan_->parts();
    detail::BindingOrder order(parts, ports, role);
    std::vector<detail::TensorView> views;
    for (const Binding& binding : order.arrange(bindings)) {
      const detail::Holding& holding = plan_->holdings[holdings[views.size()]];
      const detail::TensorInfo& tensor = parts.graph.tensors[holding.tensor];
      const Box box = block(holding);
      const AnyView& view = binding.view();
      if (view.box() != box && view.box() != box_of(shape_of(box))) {
        fail(ErrorCode::bad_binding, "its block of ", role, " ", describe(tensor), " is ", box,
             ", but is bound to ", view.box());
      }
      views.push_back({holding.tensor, view.placed_at(detail::corner_of(box))});
      detail::check_view(tensor, role, views.back().view);
    }
    return views;
  }

  Ranks ranks_;
  std::optional<detail::RankPlan> plan_;
  std::optional<detail::RankRunner> runner_;
};

DistributedExecutor::DistributedExecutor(MPI_Comm communicator, const Graph& graph,
                                         const DistributedOptions& options)
    : impl_(std::make_unique<Impl>(communicator, graph, options)) {}
DistributedExecutor::DistributedExecutor(DistributedExecutor&&) noexcept = default;
DistributedExecutor& DistributedExecutor::operator=(DistributedExecutor&&) noexcept = default;
DistributedExecutor::~DistributedExecutor() = default;

DistributedExecutor::Impl& DistributedExecutor::impl() const {
  if (impl_ == nullptr) fail(ErrorCode::invalid_argument, "this executor was moved from");
  return *impl_;
}

Box DistributedExecutor::block(const TensorRef& tensor) const {
  return impl().block(impl().holding_of(tensor));
}

std::int64_t DistributedExecutor::workspace_bytes() const { return impl().workspace_bytes(); }

void DistributedExecutor::run(Bindings inputs, Bindings outputs, const RunOptions& options) {
  impl().run(inputs, outputs, options);
}

void on_every_rank(MPI_Comm communicator, const std::function<void()>& work) {
  Ranks(communicator).together(work);
}

}  // namespace mullion
