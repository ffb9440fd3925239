#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include "mullion/kernels/detail/join.h"
#include "mullion/kernels/elementwise/expression.h"
#include "mullion/kernels/sliding/stencil_passes.h"

namespace mullion::detail {
namespace {

// The three values of a node that is one binary op, with no operand broadcast; otherwise none.
std::span<const Instruction> binary_op(const Node& node, std::span<const TensorInfo> tensors) {
  const auto* compute = std::get_if<Compute>(&node.body);
  if (compute == nullptr || !compute->hints.expression) return {};
  const std::vector<Instruction>& values = compute->hints.expression->values;
  const bool whole = std::all_of(node.inputs.begin(), node.inputs.end(), [&](int input) {
    return tensors[input].shape == compute->domain;
  });
  if (!whole || values.size() != 3 || values[2].b < 0) return {};
  return values;
}

bool is_plain_product(const Node& node, std::span<const TensorInfo> tensors) {
  const auto values = binary_op(node, tensors);
  return !values.empty() && values[2].opcode == Opcode::mul && node.inputs.size() == 2;
}

// What `reader` does to the result of `stencil`, if one step can do it.
std::optional<FinishStep> finish_step(const Node& stencil, const Node& reader,
                                      std::span<const TensorInfo> tensors) {
  const auto values = binary_op(reader, tensors);
  if (values.empty() || values[2].type != DType::f32) return {};
  const auto is = [&](const Instruction& value, int tensor) {
    return value.opcode == Opcode::input && reader.inputs[value.bits] == tensor;
  };
  const Opcode opcode = values[2].opcode;
  const bool sum_first = is(values[values[2].a], stencil.outputs[0]);
  const Instruction& other = values[sum_first ? values[2].b : values[2].a];
  const bool adds_input = is(other, stencil.inputs[0]);
  if (!adds_input && other.opcode != Opcode::constant) return {};
  const float term = adds_input ? 0 : std::bit_cast<float>(static_cast<std::uint32_t>(other.bits));
  if (opcode == Opcode::mul && !adds_input) return FinishStep{term, -0.0F};
  if (opcode == Opcode::add) return FinishStep{1, term, adds_input};
  if (opcode != Opcode::sub) return {};
  return sum_first ? FinishStep{1, -term, adds_input} : FinishStep{-1, term, adds_input};
}

// The producer's kernel with another separable pass, if there is one for `spec`.
std::optional<Compute> with_pass(const Node& producer, const SeparableSpec& spec,
                                 const TensorInfo& output) {
  const std::optional<Pass> pass = separable_pass(output.type.dtype, spec);
  if (!pass) return {};
  Kernel chain = chain_passes({*pass}, {pass->window}, output.type, output.shape);
  Compute compute = std::get<Compute>(producer.body);
  compute.kernel.options = chain.options;
  compute.kernel.run = std::move(chain.run);
  return compute;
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
  if (!across || !down || !across->finish.empty() || across->lines.down_axis >= 0 ||
      down->lines.across_axis >= 0)
    return {};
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
  std::optional<Compute> compute = with_pass(producer, both, output);
  if (!compute) return {};
  compute->reads[0].axes[axis] = read.axes[axis];
  compute->reads[0].modes[axis] = read.modes[axis];
  return joined_node(producer, reader, std::move(*compute));
}

std::optional<Node> join_finish(const Node& producer, const Node& reader,
                                std::span<const TensorInfo> tensors) {
  const SeparableSpec* spec = unstrided_lines(producer);
  if (spec == nullptr || spec->finish.size() == max_finish_steps) return {};
  const std::optional<FinishStep> step = finish_step(producer, reader, tensors);
  if (!step) return {};
  const Access& read = std::get<Compute>(producer.body).reads[0];
  const auto anchor = [&](int axis) {
    return axis < 0 ? 0 : -read.axes[axis].offset / spec->slides[axis].dilation;
  };
  SeparableSpec longer = *spec;
  longer.finish.push_back(*step);
  longer.down_anchor = anchor(spec->lines.down_axis);
  longer.across_anchor = anchor(spec->lines.across_axis);
  std::optional<Compute> compute = with_pass(producer, longer, tensors[reader.outputs[0]]);
  if (!compute) return {};
  return joined_node(producer, reader, std::move(*compute));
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
