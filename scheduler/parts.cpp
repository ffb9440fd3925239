#include "mullion/scheduler/parts.h"

#include <atomic>

#include "mullion/core/detail/text.h"
#include "mullion/scheduler/detail/plan_access.h"
#include "mullion/scheduler/parts/part_runner.h"
#include "mullion/scheduler/parts/ports.h"
#include "mullion/scheduler/run/binding_order.h"

namespace mullion {

using detail::fail;
using detail::PlanData;
using detail::TensorBox;
using detail::TensorView;

std::map<std::string, std::vector<Box>> Plan::required(
    const std::map<std::string, Box>& outputs) const {
  const PlanData& plan = detail::plan_for_parts(*this);
  std::vector<TensorBox> wanted;
  for (const auto& [name, box] : outputs) {
    const int tensor = detail::output_named(plan, name);
    detail::check_box(plan.graph.tensors[tensor], "output", box);
    wanted.push_back({tensor, box});
  }
  detail::Part part = detail::PartTracer(plan).trace(wanted, detail::given_to_every_part(plan));
  std::map<std::string, std::vector<Box>> boxes;
  for (const detail::Port& port : plan.inputs) {
    boxes[plan.graph.tensors[port.tensor].name] = std::move(part.needs[port.tensor]);
  }
  return boxes;
}

class PartExecutor::Impl {
 public:
  explicit Impl(const Plan& plan)
      : owner_(plan),
        plan_(detail::plan_for_parts(owner_)),
        input_names_(plan.inputs()),
        output_names_(plan.outputs()),
        given_(detail::given_to_every_part(plan_)),
        tracer_(plan_),
        runner_(plan_, plan_.target.threads) {}

  void run(const Bindings& inputs, const Bindings& outputs, const RunOptions& options) {
    if (options.observer != nullptr) {
      fail(ErrorCode::invalid_argument, "an observer follows whole runs, and not parts");
    }
    if (busy_.exchange(true, std::memory_order_acquire)) {
      fail(ErrorCode::invalid_argument,
           "this PartExecutor is already running; give each thread one of its own");
    }
    const auto leave = [](std::atomic<bool>* busy) { *busy = false; };
    const std::unique_ptr<std::atomic<bool>, decltype(leave)> running(&busy_, leave);
    const std::vector<TensorView> given = resolve(inputs, false);
    const std::vector<TensorView> results = resolve(outputs, true);
    detail::check_results(plan_, results, given);
    std::vector<TensorBox> wanted;
    std::vector<AnyView> targets;
    for (const auto& [tensor, view] : results) {
      wanted.push_back({tensor, view.box()});
      targets.push_back(view);
    }
    runner_.run(tracer_.trace(wanted, given_), given, targets, options);
  }

 private:
  // Leaves out the views that are empty.
  std::vector<TensorView> resolve(const Bindings& bindings, bool outputs) const {
    const char* role = outputs ? "output" : "input";
    const std::vector<std::string>& names = outputs ? output_names_ : input_names_;
    const std::vector<Binding> all = detail::BindingOrder::listed(bindings);
    const bool by_name = all.empty() || !all[0].name().empty();
    if (!by_name && all.size() != names.size()) {
      fail(ErrorCode::bad_binding, "the plan has ", names.size(), " ", role,
           names.size() == 1 ? "" : "s", ", but the run was given ", all.size(),
           "; bind them by name to give fewer or more");
    }
    std::vector<TensorView> views;
    for (std::size_t k = 0; k < all.size(); ++k) {
      if (all[k].name().empty() == by_name) {
        fail(ErrorCode::bad_binding, "only some ", role,
             "s are bound by name; name all of them or none");
      }
      const std::string& name = by_name ? all[k].name() : names[k];
      const int tensor =
          outputs ? detail::output_named(plan_, name) : detail::input_named(plan_, name);
      detail::check_view(plan_.graph.tensors[tensor], role, all[k].view());
      if (!is_empty(all[k].view().box())) views.push_back({tensor, all[k].view()});
    }
    return views;
  }

  Plan owner_;
  const PlanData& plan_;
  std::vector<std::string> input_names_;
  std::vector<std::string> output_names_;
  std::vector<bool> given_;
  detail::PartTracer tracer_;
  detail::PartRunner runner_;
  std::atomic<bool> busy_ = false;
};

PartExecutor::PartExecutor(const Plan& plan) : impl_(std::make_unique<Impl>(plan)) {}
PartExecutor::PartExecutor(PartExecutor&&) noexcept = default;
PartExecutor& PartExecutor::operator=(PartExecutor&&) noexcept = default;
PartExecutor::~PartExecutor() = default;

void PartExecutor::run(Bindings inputs, Bindings outputs, const RunOptions& options) {
  if (impl_ == nullptr) fail(ErrorCode::invalid_argument, "this PartExecutor was moved from");
  impl_->run(inputs, outputs, options);
}

}  // namespace mullion
