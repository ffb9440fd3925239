#include <algorithm>
#include <utility>

#include "mullion/kernels/detail/join.h"
#include "mullion/kernels/elementwise/expression.h"
#include "mullion/kernels/sliding/pass.h"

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

}  // namespace

std::optional<Node> join_product(const Node& producer, const Node& reader,
                                 std::span<const TensorInfo> tensors) {
  const auto* stencil = std::get_if<Compute>(&reader.body);
  if (stencil == nullptr || !is_plain_product(producer, tensors)) return {};
  std::optional<Kernel> kernel = kernel_on_product(stencil->kernel);
  // The border of a product is the product of the borders, unless it is a constant other than 0.
  if (!kernel || stencil->reads[0].fill_bits != 0) return {};
  Node joined{
      .op = producer.op + '+' + reader.op, .inputs = producer.inputs, .outputs = reader.outputs};
  if (joined.inputs[0] == joined.inputs[1]) joined.inputs.pop_back();
  Compute compute = *stencil;
  compute.kernel = std::move(*kernel);
  compute.reads.assign(joined.inputs.size(), stencil->reads[0]);
  joined.body = std::move(compute);
  return joined;
}

}  // namespace mullion::detail
