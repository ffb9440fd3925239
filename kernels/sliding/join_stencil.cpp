#include <algorithm>
#include <utility>

#include "mullion/kernels/detail/join.h"
#include "mullion/kernels/elementwise/expression.h"
#include "mullion/kernels/sliding/stencil_passes.h"

namespace mullion::detail {
namespace {

// Whether the node multiplies two tensors, neither of which is broadcast.
bool is_plain_product(const Node& node, std::span<const TensorInfo> tensors) {
  const auto* compute = std::get_if<Compute>(&node.body);
  if (compute == nullptr || !compute->hints.expression || node.inputs.size() != 2) return false;
  const std::vector<Instruction>& values = compute->hints.expression->values;
  return values.size() == 3 && values[2].opcode == Opcode::mul &&
         std::all_of(node.inputs.begin(), node.inputs.end(),
                     [&](int input) { return tensors[input].shape == compute->domain; });
}

const Pass* only_pass_of(const Node& node) {
  const auto* compute = std::get_if<Compute>(&node.body);
  return compute != nullptr ? only_pass(compute->kernel) : nullptr;
}

// The node's lines, if it is one separable pass without strides.
const SeparableSpec* unstrided_lines(const Node& node) {
  const Pass* pass = only_pass_of(node);
  const bool plain = pass != nullptr && pass->steps == Index::filled(pass->steps.rank(), 1);
  return plain ? pass->separable.get() : nullptr;
}

Node joined_node(const Node& producer, const Node& reader, Compute compute) {
  Node joined{
      .op = producer.op + '+' + reader.op, .inputs = producer.inputs, .outputs = reader.outputs};
  joined.inputs.resize(compute.reads.size());
  joined.body = std::move(compute);
  return joined;
}

}  // namespace

std::optional<Node> join_lines(const Node& producer, const Node& reader,
                               std::span<const TensorInfo> tensors) {
  const SeparableSpec* across = unstrided_lines(producer);
  const SeparableSpec* down = unstrided_lines(reader);
  if (!across || !down || across->lines.down_axis >= 0 || down->lines.across_axis >= 0) return {};
  const int axis = down->lines.down_axis;
  const Access& read = std::get<Compute>(reader.body).reads[0];
  const TensorInfo& output = tensors[reader.outputs[0]];
  // A row outside the tensor must be one of its rows, for the sum across it to be one of theirs.
  if (axis < 0 || axis >= across->lines.across_axis || read.modes[axis] == Mode::constant ||
      output.shape != tensors[producer.inputs[0]].shape) {
    return {};
  }
  SeparableSpec both = *across;
  both.slides[axis] = down->slides[axis];
  both.lines.down_axis = axis;
  both.lines.down = down->lines.down;
  both.down_form = down->down_form;
  const std::optional<Pass> pass = separable_pass(output.type.dtype, both);
  if (!pass) return {};
  Kernel chain = chain_passes({*pass}, {pass->window}, output.type, output.shape);
  Compute compute = std::get<Compute>(producer.body);
  compute.kernel.options = chain.options;
  compute.kernel.run = std::move(chain.run);
  compute.reads[0].axes[axis] = read.axes[axis];
  compute.reads[0].modes[axis] = read.modes[axis];
  return joined_node(producer, reader, std::move(compute));
}

std::optional<Node> join_product(const Node& producer, const Node& reader,
                                 std::span<const TensorInfo> tensors) {
  const Pass* pass = only_pass_of(reader);
  if (pass == nullptr || !pass->run_on_product || !is_plain_product(producer, tensors)) return {};
  Compute compute = std::get<Compute>(reader.body);
  // The border of a product is the product of the borders, unless it is a constant other than 0.
  if (compute.reads[0].fill_bits != 0) return {};
  compute.kernel.run = run_on_product(*pass, size_of(tensors[reader.outputs[0]].type.dtype));
  compute.kernel.options.cost *= 1.3;
  if (producer.inputs[0] != producer.inputs[1]) compute.reads.push_back(Access(compute.reads[0]));
  return joined_node(producer, reader, std::move(compute));
}

}  // namespace mullion::detail
