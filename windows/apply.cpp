#include "mullion/windows/apply.h"

#include "mullion/core/detail/walk.h"
#include "mullion/windows/detail/access.h"
#include "mullion/windows/detail/broadcast.h"
#include "mullion/windows/detail/graph_data.h"

namespace mullion {
namespace detail {
namespace {

// Runs `build`, and puts the op in front of its errors.
template <class Build>
auto naming_kernel(const std::string& op, const std::string& output, const Build& build) {
  try {
    return build();
  } catch (const Error& error) {
    fail(error.code(), describe_op(op, output), ": ", error.what());
  }
}

void require_taken_as(const std::vector<Value>& inputs, std::span<const DType> taken) {
  if (inputs.empty()) fail(ErrorCode::invalid_argument, "it needs at least one input");
  if (inputs.size() != taken.size()) {
    fail(ErrorCode::invalid_argument, "the function takes ", taken.size(), " inputs, but is given ",
         inputs.size());
  }
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (inputs[k].type().dtype == taken[k]) continue;
    fail(ErrorCode::invalid_argument, "the function takes ", taken[k], " for ",
         describe(GraphAccess::info(inputs[k])), "; change its parameter, or cast the tensor");
  }
}

// One element for each position of the window that starts at an element of the input.
Shape shape_of_positions(const Operand& operand) {
  const Shape input = operand.value.shape();
  const Access access = resolve_access(operand.read, input, Box::filled(input.rank(), {}));
  Shape shape = input;
  for (int a = 0; a < input.rank(); ++a) {
    Axis axis = access.axes[a];
    axis.offset = 0;
    if (axis.domain_axis >= 0) shape[axis.domain_axis] = axis.first_reaching(input[a]);
  }
  return shape;
}

// A view's strides on the axes of a tile: 0 where it is broadcast.
Index strides_on_tile(const AnyView& view, int rank) {
  Index strides = Index::filled(rank - view.rank(), 0);
  for (int axis = 0; axis < view.rank(); ++axis) {
    strides.push_back(view.box()[axis].extent() == 1 ? 0 : view.strides()[axis]);
  }
  return strides;
}

// Rows span as many of the last axes as every view holds evenly, so a short last axis costs little.
void run_rows(const Call& call, const std::function<void(const ElementRow&)>& run) {
  const std::size_t count = call.inputs.size();
  const Shape shape = shape_of(call.tile);
  std::array<Index, max_element_inputs + 1> strides;
  std::array<std::int64_t, max_element_inputs + 1> steps{};
  const auto view = [&](std::size_t k) {
    return k < count ? &call.inputs[k] : call.outputs.data();
  };
  for (std::size_t k = 0; k <= count; ++k) {
    strides[k] = strides_on_tile(*view(k), shape.rank());
    steps[k] = k == count || shape.rank() == 0 || shape.back() == 1 ? 1 : strides[k].back();
  }
  Box rows = box_of(shape);
  std::int64_t length = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    bool even = true;
    for (std::size_t k = 0; k <= count; ++k) even &= strides[k][axis] == length * steps[k];
    if (!even && shape[axis] > 1) break;
    length *= std::exchange(rows[axis].hi, 1);
  }
  std::array<void*, max_element_inputs + 1> pointers{};
  for_each_index(rows, [&](const Index& row) {
    for (std::size_t k = 0; k <= count; ++k) {
      std::int64_t offset = 0;
      for (int axis = 0; axis < row.rank(); ++axis) offset += row[axis] * strides[k][axis];
      pointers[k] = ViewAccess::bytes(*view(k)) + offset * size_of(view(k)->dtype());
    }
    run({pointers[count], pointers.data(), steps.data(), length});
  });
}

}  // namespace

std::vector<Value> apply_to_views(std::string name, std::span<const Operand> operands,
                                  std::span<const ViewParameter> parameters, KernelOptions options,
                                  std::function<void(const Call&)> run) {
  Kernel kernel{.name = std::move(name), .options = std::move(options), .run = std::move(run)};
  std::vector<Value> inputs;
  for (const Operand& operand : operands) {
    inputs.push_back(operand.value);
    kernel.reads.push_back(operand.read);
  }
  naming_kernel(kernel.name, {}, [&] {
    std::vector<DType> taken;
    for (const ViewParameter parameter : parameters) {
      if (parameter.role == ViewParameter::input) taken.push_back(parameter.dtype);
    }
    require_taken_as(inputs, taken);
    const std::optional<Shape>& given = kernel.options.output_shape;
    const Shape shape = given ? *given : shape_of_positions(operands[0]);
    for (const ViewParameter parameter : parameters) {
      if (parameter.role == ViewParameter::output)
        kernel.writes.push_back({parameter.dtype, shape});
    }
  });
  return mullion::apply(std::move(kernel), inputs);
}

Value apply_to_rows(std::string name, const std::vector<Value>& inputs,
                    std::span<const DType> types, std::function<void(const ElementRow&)> run) {
  Kernel kernel{.name = std::move(name), .options = {.in_place = true}};
  kernel.run = [run = std::move(run)](const Call& call) { run_rows(call, run); };
  naming_kernel(kernel.name, {}, [&] {
    require_taken_as(inputs, types.subspan(1));
    kernel.writes.push_back({types[0], broadcast_shape(inputs)});
    for (const Value& input : inputs) {
      kernel.reads.push_back(broadcast_read(input.shape(), kernel.writes[0].shape));
    }
  });
  return mullion::apply(std::move(kernel), inputs)[0];
}

}  // namespace detail

std::vector<Value> apply(Kernel kernel, const std::vector<Value>& inputs,
                         std::vector<std::string> names) {
  const std::string op = kernel.name.empty() ? "kernel" : kernel.name;
  return detail::naming_kernel(op, names.empty() ? "" : names[0], [&] {
    if (!names.empty() && names.size() != kernel.writes.size()) {
      detail::fail(ErrorCode::invalid_argument, "there are ", names.size(), " names for ",
                   kernel.writes.size(), " outputs");
    }
    names.resize(kernel.writes.size());
    std::vector<detail::NewTensor> outputs;
    for (std::size_t k = 0; k < names.size(); ++k) {
      outputs.push_back({names[k], kernel.writes[k].type, kernel.writes[k].shape});
    }
    std::vector<const detail::TensorInfo*> tensors;
    tensors.reserve(inputs.size());
    for (const Value& input : inputs) tensors.push_back(&detail::GraphAccess::info(input));
    detail::Node node{.op = op, .body = detail::resolve(std::move(kernel), tensors)};
    return detail::GraphAccess::add(std::move(node), inputs, std::move(outputs));
  });
}

}  // namespace mullion
