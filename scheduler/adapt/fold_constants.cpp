// Runs the built-in ops that read nothing but constants, once, and makes their results constants.
// They are a graph of their own, planned for the same target, so folding changes no bit.
//
// A result, or a border, may not be much larger than its operands, since a plan allocates no tensor
// otherwise: a broadcast stays a view. The allowance is for packed weights, which fill whole
// vectors.
#include <algorithm>
#include <string>
#include <utility>

#include "mullion/scheduler/executor.h"
#include "mullion/scheduler/passes/passes.h"
#include "mullion/windows/detail/access.h"

namespace mullion::detail {
namespace {

constexpr double most_growth = 32;
constexpr double small_result_bytes = 4096;

class ConstantFolder {
 public:
  explicit ConstantFolder(Program& program)
      : program_(program), tensors_(program.graph.tensors), values_(tensors_.size()) {}

  void run() {
    for (int tensor = 0; tensor < std::ssize(tensors_); ++tensor) {
      if (tensors_[tensor].constant) allowance_ += most_growth * bytes_in({&tensor, 1});
    }
    std::erase_if(program_.graph.nodes, [&](const auto& node) { return take(*node); });
    for (const auto& node : program_.graph.nodes) {
      for (const int input : node->inputs) keep(input);
    }
    if (results_.empty()) return;
    Executor(plan(graph_, {.schedule = {Strategy::aliased},
                           .threads = 1,
                           .target = program_.plan.target,
                           .codegen = program_.options.codegen}))
        .run(operands_, results_);
  }

 private:
  double bytes_in(std::span<const int> tensors) const {
    double bytes = 0;
    for (const int t : tensors) bytes += real(volume(tensors_[t].shape) * program_.element_size(t));
    return bytes;
  }

  bool is_foldable(const Node& node) const {
    const auto is_known = [&](int t) { return tensors_[t].constant || values_[t] != Value(); };
    const auto is_free = [&](int t) {
      const TensorState& state = program_.tensors[t];
      // The stepwise schedule runs every op of the user's.
      return !state.output && !state.cut && !state.must_overwrite &&
             (program_.at_least(Strategy::aliased) || (state.has_own_name && !state.stands_in));
    };
    return (map_of(node) != nullptr || (runs_in_tiles(node) && node.built_in)) &&
           !node.inputs.empty() && std::all_of(node.inputs.begin(), node.inputs.end(), is_known) &&
           std::all_of(node.outputs.begin(), node.outputs.end(), is_free);
  }

  // Returns whether the node has gone into the graph that is run now.
  bool take(const Node& node) {
    if (!is_foldable(node)) return false;
    const double border = largest_border(node, tensors_) * program_.element_size(node.inputs[0]);
    const double bytes = std::max(bytes_in(node.outputs), border);
    if (bytes > std::min(most_growth * bytes_in(node.inputs), allowance_) + small_result_bytes)
      return false;
    allowance_ -= std::min(bytes, allowance_);
    std::vector<Value> inputs;
    inputs.reserve(node.inputs.size());
    for (const int input : node.inputs) inputs.push_back(value_of(input));
    std::vector<NewTensor> outputs;
    outputs.reserve(node.outputs.size());
    for (const int t : node.outputs) outputs.push_back({{}, tensors_[t].type, tensors_[t].shape});
    Node copy = node;
    copy.parts.clear();
    const std::vector<Value> results =
        GraphAccess::add(std::move(copy), inputs, std::move(outputs));
    for (std::size_t k = 0; k < results.size(); ++k) values_[node.outputs[k]] = results[k];
    return true;
  }

  const Value& value_of(int tensor) {
    if (values_[tensor] == Value()) {
      const TensorInfo& info = tensors_[tensor];
      values_[tensor] = graph_.input(std::to_string(tensor), info.type, info.shape);
      operands_.push_back(info.constant->view());
    }
    return values_[tensor];
  }

  void keep(int tensor) {
    TensorInfo& info = tensors_[tensor];
    if (info.constant || values_[tensor] == Value()) return;
    const auto memory = std::make_shared<Tensor>(info.type, info.shape);
    graph_.output(values_[tensor]);
    results_.push_back(memory->view());
    info.constant = memory;
    info.producer = -1;
  }

  Program& program_;
  std::vector<TensorInfo>& tensors_;
  double allowance_ = 0;  // Bytes, for all results together.
  Graph graph_;
  std::vector<Value> values_;  // In `graph_`, by tensor.
  std::vector<AnyView> operands_;
  std::vector<AnyView> results_;
};

}  // namespace

void fold_constants(Program& program) {
  const std::vector<TensorInfo>& tensors = program.graph.tensors;
  if (std::any_of(tensors.begin(), tensors.end(),
                  [](const auto& t) { return t.constant != nullptr; }))
    ConstantFolder(program).run();
}

}  // namespace mullion::detail
