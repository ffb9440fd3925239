#include "mullion/interop/onnx/rescaler.h"

#include <algorithm>
#include <limits>

#include "mullion/core/detail/math.h"
#include "mullion/kernels/detail/op.h"

namespace mullion::detail::importer {
namespace {

constexpr int first_image_axis = 2;

Integers image_size(const Shape& shape) {
  return {shape.begin() + std::min(first_image_axis, shape.rank()), shape.end()};
}

const ModelValue* input_of(const NodeCall& call, std::size_t k) {
  return k < call.inputs.size() ? call.inputs[k] : nullptr;
}

Integers integers_in(const Tensor& tensor) {
  Integers all(volume(tensor.shape()));
  for (std::int64_t k = 0; k < std::ssize(all); ++k) {
    all[k] = element_at(tensor, k).to_int().value_or(0);
  }
  return all;
}

// A list that is input k, or in early opsets an attribute. It is empty if it is left out.
Integers field_of(const NodeCall& call, std::string_view attribute, std::size_t k = OnnxOp::all) {
  if (const ModelValue* input = input_of(call, k)) {
    return input->known ? integers_in(*input->known) : Integers();
  }
  OpArgs fields = op_args({}, call.node.attributes, 0);
  return fields.has(attribute) ? fields.integers(attribute) : Integers();
}

void set_field(NodeCall& call, std::string_view attribute, std::size_t k, const Integers& list) {
  if (input_of(call, k) != nullptr) {
    const std::vector<Scalar> numbers(list.begin(), list.end());
    call.inputs[k] = call.replaced
                         .emplace_back(std::make_unique<ModelValue>(
                             tensor_of(DType::i64, {std::ssize(list)}, numbers)))
                         .get();
  }
  for (auto& [name, value] : call.node.attributes) {
    if (name == attribute) value = list_attribute(list);
  }
}

std::int64_t axis_field(const NodeCall& call) {
  OpArgs fields = op_args({}, call.node.attributes, 0);
  return fields.has("axis") ? fields.integer("axis") : 0;
}

// An end that reached the old edge reaches the new one. One that counts from the back stays.
void adapt_slice(NodeCall& call, const Shape& old_input, const Shape& input) {
  Integers ends = field_of(call, "ends", 2);
  const Integers axes = field_of(call, "axes", 3);
  for (std::size_t k = 0; k < ends.size(); ++k) {
    const int axis =
        axis_among(k < axes.size() ? axes[k] : static_cast<std::int64_t>(k), input.rank());
    if (input[axis] == old_input[axis] || ends[k] < 0) continue;
    if (ends[k] < old_input[axis]) {
      refuse_node("it ends at ", ends[k], " of the ", old_input[axis], " elements that axis ", axis,
                  " had, which does not say where it ends among ", input[axis]);
    }
    ends[k] = std::numeric_limits<std::int64_t>::max();
  }
  set_field(call, "ends", 2, ends);
}

// One index picks an item, but several are a pattern for the old extent.
void check_gather(const NodeCall& call, const Shape& old_input, const Shape& input) {
  const int axis = axis_among(axis_field(call), input.rank());
  if (input[axis] == old_input[axis] || field_of(call, "", 1).size() < 2) return;
  refuse_node("its indices are for ", old_input[axis], " elements on axis ", axis, ", not ",
              input[axis]);
}

}  // namespace

ExportedTensors exported_tensors(const ModelValues& values) {
  ExportedTensors tensors;
  for (const auto& [name, value] : values) {
    if (!value.known && !value.layer && value.value == Value())
      continue;  // Of a type that we lack.
    tensors[name] = {value.shape(), is_integer(value.dtype()) ? value.known : nullptr};
  }
  return tensors;
}

Rescaler::Rescaler(const Model& model, const ExportedTensors& exported, const ModelValues& now)
    : exported_(exported), now_(now) {
  for (const ModelPort& input : model.inputs) {
    if (input.has_default) continue;
    learn(input.name);
    const Shape before = exported.at(input.name).shape;
    const Shape after = now.at(input.name).shape();
    if (before == after || !remark_.empty()) continue;
    remark_ = text("the model works at the shape ", before, " that ", quote(input.name),
                   " was exported with, but not at ", after);
  }
}

void Rescaler::learn(const ModelNode& node) {
  for (const std::string& output : node.outputs) learn(output);
}

// A size that has changed says more than one that has not, such as that of a stored tensor.
void Rescaler::learn(const std::string& tensor) {
  const auto before = exported_.find(tensor);
  const auto after = now_.find(tensor);
  if (before == exported_.end() || after == now_.end()) return;
  const Integers old_size = image_size(before->second.shape);
  const Integers size = image_size(after->second.shape());
  if (size != old_size && size.size() == old_size.size()) image_sizes_[old_size] = size;
}

// An attribute is always baked.
bool Rescaler::is_baked(const NodeCall& call, std::size_t k) const {
  const ModelValue* field = input_of(call, k);
  if (field == nullptr) return true;
  const auto before = exported_.find(call.node.inputs[k]);
  return before != exported_.end() && before->second.known && field->known &&
         integers_in(*before->second.known) == integers_in(*field->known);
}

void Rescaler::adapt(NodeCall& call) {
  if (input_of(call, 0) == nullptr) return;
  const auto old_input = exported_.find(call.node.inputs[0]);
  const auto old_output = exported_.find(call.node.outputs[0]);
  if (old_input == exported_.end() || old_output == exported_.end()) return;  // Another branch.
  const Change change{old_input->second.shape, call.inputs[0]->shape(), old_output->second.shape};
  if (change.input.rank() != change.old_input.rank()) return;
  const std::string& op = call.node.op;
  if (op == "Resize" && !field_of(call, "", 3).empty()) adapt_sizes(call, 3, change);
  if (op == "Expand" && change.input.rank() > 3 &&
      std::ssize(field_of(call, "", 1)) == change.input.rank()) {
    adapt_sizes(call, 1, change);
  }
  if (change.input == change.old_input) return;
  if (op == "Reshape") adapt_reshape(call, change);
  if (op == "Slice" && is_baked(call, 2)) adapt_slice(call, change.old_input, change.input);
  if (op == "Gather" && is_baked(call, 1)) check_gather(call, change.old_input, change.input);
  if (op == "ConvTranspose" && !field_of(call, "output_shape").empty()) {
    set_field(call, "output_shape", OnnxOp::all, image_size(resized_shape(change)));
  }
  // An average of the whole image stays one.
  if (op == "AveragePool" && field_of(call, "kernel_shape") == image_size(change.old_input) &&
      volume(Shape(image_size(change.old_output))) == 1) {
    set_field(call, "kernel_shape", OnnxOp::all, image_size(change.input));
  }
}

void Rescaler::adapt_reshape(NodeCall& call, const Change& change) {
  const Integers asked = field_of(call, "shape", 1);
  const auto open = static_cast<int>(std::ranges::find(asked, -1) - asked.begin());
  if (!is_baked(call, 1)) return;
  const Shape shape = regrouper_.regroup(change.old_input, change.input, change.old_output, open);
  set_field(call, "shape", 1, {shape.begin(), shape.end()});
}

void Rescaler::adapt_sizes(NodeCall& call, std::size_t k, const Change& change) const {
  const std::shared_ptr<const Tensor>& before = exported_.at(call.node.inputs[k]).known;
  const Integers old_sizes = before ? integers_in(*before) : Integers();
  Integers sizes = field_of(call, "", k);
  const Integers axes = field_of(call, "axes");
  const std::size_t count = axes.empty() ? change.input.rank() : axes.size();
  if (sizes.size() != count || old_sizes.size() != count) return;
  // Exporters take the batch and the channels from the input, even where they bake the rest.
  const std::size_t first =
      axes.empty() ? std::min<std::size_t>(first_image_axis, sizes.size()) : 0;
  if (!std::ranges::equal(std::span(sizes).subspan(first), std::span(old_sizes).subspan(first)))
    return;
  const Shape shape = resized_shape(change);
  for (int entry = 0; entry < std::ssize(sizes); ++entry) {
    sizes[entry] = shape[axes.empty() ? entry : axis_among(axes[entry], shape.rank())];
  }
  set_field(call, "", k, sizes);
}

// The size of an earlier tensor, or else the same whole factor as before.
Shape Rescaler::resized_shape(const Change& change) const {
  const auto earlier = image_sizes_.find(image_size(change.old_output));
  Shape shape = change.old_output;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::int64_t from = change.old_input[axis];
    const std::int64_t to = change.old_output[axis];
    const std::int64_t extent = change.input[axis];
    if (axis >= first_image_axis && earlier != image_sizes_.end()) {
      shape[axis] = earlier->second[axis - first_image_axis];
    } else if (extent != from) {
      if (from == 0 || to == 0 || (to % from != 0 && from % to != 0)) {
        refuse_node("it took axis ", axis, " from ", from, " to ", to,
                    " elements, which does not say what becomes of ", extent);
      }
      shape[axis] = to >= from ? checked_mul(extent, to / from) : extent / (from / to);
    }
  }
  return shape;
}

}  // namespace mullion::detail::importer
