// Steps of a loop as an ordinary graph. The first step's tensors have the body's names.
#include <algorithm>
#include <utility>

#include "mullion/windows/iteration/iteration.h"

namespace mullion::detail {
namespace {

class Unroller {
 public:
  explicit Unroller(const GraphLists& body) : body_(body), values_(body.tensors.size()) {
    for (const int input : body.inputs) {
      const TensorInfo& tensor = body.tensors[input];
      values_[input] = graph_.input(tensor.name, tensor.type, tensor.shape);
    }
    for (int id = 0; id < std::ssize(body.tensors); ++id) {
      const TensorInfo& tensor = body.tensors[id];
      if (tensor.constant) values_[id] = graph_.constant(tensor.name, tensor.constant->view());
    }
  }

  void add_step(bool first) {
    if (!first) hand_on_state();
    for (const auto& node : body_.nodes) {
      std::vector<NewTensor> outputs;
      for (const int output : node->outputs) {
        const TensorInfo& tensor = body_.tensors[output];
        outputs.push_back({first ? tensor.name : "", tensor.type, tensor.shape});
      }
      assign(node->outputs,
             GraphAccess::add(*node, values_of(node->inputs), std::move(outputs), &graph_));
    }
  }

  // Each output is a result of its own, even if the body hands on an input or one tensor twice.
  Graph finish(std::span<const int> outputs) && {
    std::vector<Value> taken;
    for (const Value& value : values_of(outputs)) {
      const bool own = GraphAccess::info(value).producer >= 0 &&
                       std::find(taken.begin(), taken.end(), value) == taken.end();
      taken.push_back(graph_.output(own ? value : copy_of(value)));
    }
    return std::move(graph_);
  }

 private:
  std::vector<Value> values_of(std::span<const int> ids) const {
    std::vector<Value> values;
    for (const int id : ids) values.push_back(values_[id]);
    return values;
  }
  void assign(std::span<const int> ids, const std::vector<Value>& values) {
    for (std::size_t k = 0; k < values.size(); ++k) values_[ids[k]] = values[k];
  }
  void hand_on_state() { assign(body_.inputs, values_of(body_.outputs)); }

  const GraphLists& body_;
  Graph graph_;
  std::vector<Value> values_;  // For each tensor of the body, in the latest step.
};

}  // namespace

Graph unrolled(const Iteration& iteration, int steps, bool tested) {
  const GraphLists& body = iteration.body;
  Unroller unroller(body);
  for (int step = 0; step < steps; ++step) unroller.add_step(step == 0);
  std::vector<int> outputs = body.outputs;
  if (steps == 0) std::copy_n(body.inputs.begin(), outputs.size(), outputs.begin());
  if (tested) outputs.push_back(iteration.until);
  return std::move(unroller).finish(outputs);
}

Graph one_step(const Iteration& iteration, std::span<const int> outputs) {
  Unroller unroller(iteration.body);
  unroller.add_step(true);
  return std::move(unroller).finish(outputs);
}

}  // namespace mullion::detail
