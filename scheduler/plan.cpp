#include "mullion/scheduler/plan.h"

#include <algorithm>

#include "mullion/core/detail/math.h"
#include "mullion/core/detail/text.h"
#include "mullion/core/detail/view_access.h"
#include "mullion/scheduler/detail/plan_access.h"
#include "mullion/scheduler/run/binder.h"

namespace mullion {
namespace detail {
namespace {

std::vector<std::string> port_names(const PlanData& plan, const std::vector<Port>& ports) {
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const Port& port : ports) names.push_back(plan.graph.tensors[port.tensor].name);
  return names;
}

TensorPlan tensor_plan(const PlanData& plan, int tensor) {
  const TensorInfo& info = plan.graph.tensors[tensor];
  const Reach& reach = plan.reach[tensor];
  const auto [storage, base, reason] = plan.storage[tensor];
  return {info.name,
          info.type,
          info.shape,
          plan.valid[tensor],
          plan.required[tensor],
          full_padding(plan, tensor),
          reach.halo,
          reach.written,
          storage,
          base < 0 ? "" : plan.graph.tensors[base].name,
          reason};
}

}  // namespace

Padding full_padding(const PlanData& plan, int tensor) {
  Padding padding = plan.reach[tensor].read;
  for (int axis = 0; axis < padding.rank(); ++axis) {
    const Margin written = plan.reach[tensor].written[axis];
    padding[axis] = {std::max(padding[axis].before, written.before),
                     std::max(padding[axis].after, written.after)};
  }
  return padding;
}

std::string no_such_tensor(std::string_view name, std::span<const TensorInfo> tensors) {
  std::vector<std::string_view> names;
  for (const TensorInfo& tensor : tensors) names.emplace_back(tensor.name);
  return text("no tensor is named ", quote(name), suggestion(name, names));
}

int PlanAccess::find(const Plan& plan, const TensorRef& tensor) {
  const PlanData& data = *plan.data_;
  const std::span tensors(data.graph.tensors.data(), data.valid.size());
  if (tensor.by_name_) {
    std::call_once(data.names_indexed, [&] {
      for (int id = 0; id < std::ssize(tensors); ++id) data.ids.emplace(tensors[id].name, id);
    });
    const auto found = data.ids.find(tensor.name_);
    if (found != data.ids.end()) return found->second;
    fail(ErrorCode::invalid_argument, no_such_tensor(tensor.name_, tensors));
  }
  const int id = GraphAccess::id(tensor.value_);
  if (GraphAccess::lists(tensor.value_).identity != data.graph.identity) {
    fail(ErrorCode::invalid_argument, quote(tensor.value_.name()), " belongs to another graph");
  }
  if (id >= std::ssize(tensors)) {
    fail(ErrorCode::invalid_argument, quote(tensor.value_.name()),
         " was added to the graph after this plan was made");
  }
  return id;
}

}  // namespace detail

std::vector<std::string> Plan::inputs() const { return detail::port_names(*data_, data_->inputs); }
std::vector<std::string> Plan::outputs() const {
  return detail::port_names(*data_, data_->outputs);
}

TensorPlan Plan::tensor(const TensorRef& tensor) const {
  return detail::tensor_plan(*data_, detail::PlanAccess::find(*this, tensor));
}

std::vector<TensorPlan> Plan::tensors() const {
  std::vector<TensorPlan> all;
  all.reserve(data_->valid.size());
  for (int id = 0; id < std::ssize(data_->valid); ++id)
    all.push_back(detail::tensor_plan(*data_, id));
  return all;
}

Region Plan::valid(const TensorRef& tensor) const {
  return data_->valid[detail::PlanAccess::find(*this, tensor)];
}

Padding Plan::padding(const TensorRef& tensor) const {
  return detail::full_padding(*data_, detail::PlanAccess::find(*this, tensor));
}

Tensor Plan::allocate(const TensorRef& tensor) const {
  const int id = detail::PlanAccess::find(*this, tensor);
  const detail::TensorInfo& info = data_->graph.tensors[id];
  if (data_->layouts[id] == Layout::dense || info.shape.rank() == 0) return {info.type, info.shape};
  const Padding padding = detail::full_padding(*data_, id);
  const detail::Alignment asked = data_->alignments[id];
  const int rank = info.shape.rank();
  // Short rows, such as the channels of a pixel, stay packed so that kernels can run across them.
  const bool long_rows = info.shape.back() >= 4 * detail::cache_line / size_of(info.type.dtype);
  const bool whole_lines = long_rows || padding.back() != Margin{};
  TensorOptions options{padding, std::max(asked.bytes, whole_lines ? detail::cache_line : 0)};
  if (!long_rows && rank > 1 && asked.bytes > 0) {
    options.aligned_axis = std::max(asked.row_start(rank) - 1, 0);
  }
  return {info.type, info.shape, options};
}

AnyView Plan::view(const TensorRef& output, const AnyView& input) const {
  const int id = detail::PlanAccess::find(*this, output);
  const detail::TensorInfo& info = data_->graph.tensors[id];
  const auto found = data_->views.find(id);
  if (found == data_->views.end()) {
    detail::fail(ErrorCode::invalid_argument, detail::quote(info.name),
                 " was not planned as a view; list it in PlanOptions::views");
  }
  if (found->second.root < 0) return {input.data(), info.type, info.shape};  // It is empty.
  const detail::Port& port = data_->inputs[data_->roots[found->second.root].binding];
  AnyView view = input;
  detail::ViewAccess::type(view) = info.type;
  detail::resolve(found->second, detail::checked_view(*data_, port, "input", input), view);
  return view;
}

std::int64_t Plan::workspace_bytes() const { return data_->tensor_bytes + data_->scratch_bytes; }

std::int64_t Plan::min_workspace_bytes() const {
  return data_->tensor_bytes + data_->least_scratch_bytes;
}

std::int64_t Plan::bytes_copied() const { return data_->bytes_copied; }
std::int64_t Plan::min_traffic_bytes() const { return data_->min_traffic_bytes; }
int Plan::threads() const { return data_->target.threads; }
Strategy Plan::strategy() const { return data_->strategy; }
Schedule Plan::schedule() const { return data_->schedule; }
std::vector<std::string> Plan::warnings() const { return data_->warnings; }

}  // namespace mullion
