// A Plan is immutable, cheap to copy, independent of its graph, and safe to share among threads.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "mullion/core/tensor.h"
#include "mullion/scheduler/plan_options.h"
#include "mullion/scheduler/steps.h"
#include "mullion/windows/graph.h"

namespace mullion {

namespace detail {
struct PlanData;
struct PlanAccess;
}  // namespace detail

// A tensor of a plan's graph, by Value or by name.
class TensorRef {
 public:
  TensorRef(Value value) : value_(std::move(value)) {}
  TensorRef(std::string name) : name_(std::move(name)), by_name_(true) {}
  TensorRef(std::string_view name) : TensorRef(std::string(name)) {}
  TensorRef(const char* name) : TensorRef(std::string(name)) {}

 private:
  friend struct detail::PlanAccess;

  Value value_;
  std::string name_;
  bool by_name_ = false;
};

class Plan {
 public:
  // A moved-from plan stays usable.
  Plan(const Plan&) = default;
  Plan& operator=(const Plan&) = default;
  ~Plan() = default;

  // The names of what a run binds, in order.
  std::vector<std::string> inputs() const;
  std::vector<std::string> outputs() const;

  TensorPlan tensor(const TensorRef& tensor) const;
  // Short for those fields of `tensor()`.
  Region valid(const TensorRef& tensor) const;
  Padding padding(const TensorRef& tensor) const;
  // Padded and aligned, unless the tensor was promised to be dense.
  Tensor allocate(const TensorRef& tensor) const;
  // An output that was planned as a view, given the input that it is a view of.
  AnyView view(const TensorRef& output, const AnyView& input) const;

  // The boxes of each input that `PartExecutor` needs to compute these boxes of the outputs. An
  // output that is not named is not computed. No two boxes of an input overlap.
  std::map<std::string, std::vector<Box>> required(const std::map<std::string, Box>& outputs) const;

  // With this much, all the plan's threads work.
  std::int64_t workspace_bytes() const;
  // With this much, one does.
  std::int64_t min_workspace_bytes() const;
  // What copies and fills write in one run, with donation used. Staged borders do not count.
  std::int64_t bytes_copied() const;
  // What any run must read of its inputs and write of its outputs, whatever its schedule.
  std::int64_t min_traffic_bytes() const;
  int threads() const;
  Strategy strategy() const;

  std::vector<TensorPlan> tensors() const;
  std::vector<StepPlan> steps() const;
  std::vector<CopyPlan> copies() const;
  std::vector<BufferPlan> buffers() const;
  // Every choice that was made, to edit. Unedited, and with the same other options, it gives the
  // same groups, tiles and threads again.
  Schedule schedule() const;
  // What is allowed but may be a mistake, a sentence for each: an output that is valid nowhere or
  // only in part, with the cause, and an alignment that wastes memory.
  std::vector<std::string> warnings() const;
  // Each expression that it computes, with its assembly. The form may change.
  std::string code() const;

 private:
  friend struct detail::PlanAccess;
  explicit Plan(std::shared_ptr<const detail::PlanData> data) : data_(std::move(data)) {}

  std::shared_ptr<const detail::PlanData> data_;
};

// It allocates no tensor, other than the constants that it folds or packs.
Plan plan(const Graph& graph, const PlanOptions& options = {});

// Tables of the tensors, the steps and the copies, and then the warnings.
std::ostream& operator<<(std::ostream& out, const Plan& plan);

}  // namespace mullion
