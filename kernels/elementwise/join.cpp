#include "mullion/kernels/detail/join.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "mullion/core/detail/text.h"
#include "mullion/kernels/elementwise/expression.h"

namespace mullion::detail {
namespace {

// Strings the nodes' expressions together, wiring each tensor's readers to its value.
class Joiner {
 public:
  explicit Joiner(std::span<const TensorInfo> tensors) : tensors_(tensors) {}

  void add(const Node& part) {
    const auto& compute = std::get<Compute>(part.body);
    const Expression& source = *compute.hints.expression;
    std::vector<int> renamed;
    for (Instruction instruction : source.values) {
      if (instruction.opcode == Opcode::input) {
        renamed.push_back(read(part.inputs[instruction.bits], compute.reads[instruction.bits]));
        continue;
      }
      if (instruction.a >= 0) instruction.a = renamed[instruction.a];
      if (instruction.b >= 0) instruction.b = renamed[instruction.b];
      renamed.push_back(expression_.append(instruction));
    }
    values_.emplace_back(part.outputs[0], renamed[source.outputs[0]]);
    if (!node_.op.empty()) node_.op += '+';
    node_.op += part.op;
  }

  // `compute` is that of any of the nodes, for the domain and the write window that they share.
  Node finish(Compute compute, std::span<const int> outputs) {
    for (const int tensor : outputs) expression_.outputs.push_back(find(tensor));
    node_.outputs.assign(outputs.begin(), outputs.end());
    compute.reads = std::move(reads_);
    compute.writes.resize(outputs.size(), Access(compute.writes[0]));
    compute.kernel.name = node_.op;
    implement(compute.kernel, expression_);
    compute.hints.expression = std::make_shared<const Expression>(std::move(expression_));
    node_.body = std::move(compute);
    return std::move(node_);
  }

 private:
  int find(int tensor) const {
    for (const auto& [known, value] : values_) {
      if (known == tensor) return value;
    }
    return -1;
  }

  int read(int tensor, const Access& access) {
    if (const int value = find(tensor); value >= 0) return value;
    node_.inputs.push_back(tensor);
    reads_.push_back(access);
    return values_.emplace_back(tensor, expression_.input(tensors_[tensor].type.dtype)).second;
  }

  std::span<const TensorInfo> tensors_;
  Node node_;
  Expression expression_;
  std::vector<Access> reads_;
  std::vector<std::pair<int, int>> values_;  // Tensors, and their values in the expression.
};

}  // namespace

Node join_elementwise(std::span<const Node* const> nodes, std::span<const int> outputs,
                      std::span<const TensorInfo> tensors) {
  if (nodes.empty() || std::max(nodes.size(), outputs.size()) > max_joined) {
    fail(ErrorCode::limit, "cannot join ", nodes.size(), " elementwise ops with ", outputs.size(),
         " outputs; the limit is ", max_joined);
  }
  Joiner joiner(tensors);
  for (const Node* node : nodes) joiner.add(*node);
  return joiner.finish(std::get<Compute>(nodes.back()->body), outputs);
}

}  // namespace mullion::detail
