#include "mullion/mpi/run/fingerprint.h"

#include <functional>
#include <string_view>

#include "mullion/core/detail/text.h"
#include "mullion/windows/iteration/iteration.h"

namespace mullion::detail {
namespace {

class Fingerprint {
 public:
  std::string result() const { return text(hash_); }

  void add(const GraphLists& graph) {
    for (const TensorInfo& tensor : graph.tensors) {
      add_bytes(describe(tensor));
      if (!tensor.constant) continue;
      add_bytes({static_cast<const char*>(tensor.constant->view().data()),
                 static_cast<std::size_t>(volume(tensor.shape) * size_of(tensor.type.dtype))});
    }
    for (const auto& node : graph.nodes) {
      add_bytes(node->op);
      for (const int input : node->inputs) add_number(input);
      for (const auto& [field, value] : node->attributes.value_or(Attributes())) {
        add_bytes(field);
        add(value);
      }
      if (const Iteration* loop = iteration_of(*node)) add(loop->body);
    }
    for (const int output : graph.outputs) add_number(output);
  }

  void add(const RankPlan& plan) {
    add_number(plan.steps);
    for (const Holding& holding : plan.holdings) {
      for (const Box& block : holding.blocks) add(block);
    }
    for (const auto& phase : plan.phases) std::visit([&](const auto& one) { add(one); }, phase);
  }

 private:
  void add_number(std::uint64_t number) {
    hash_ = (hash_ ^ hash_ >> 29 ^ number) * 0x100000001B3 + 1;
  }
  void add_bytes(std::string_view bytes) { add_number(std::hash<std::string_view>()(bytes)); }

  void add(const Attribute& attribute) {
    add_number(attribute.value.index());
    if (const auto* flag = std::get_if<bool>(&attribute.value)) add_number(*flag);
    if (const auto* number = std::get_if<Scalar>(&attribute.value)) add_bytes(text(*number));
    if (const auto* word = std::get_if<std::string>(&attribute.value)) add_bytes(*word);
    if (const auto* list = std::get_if<Attribute::List>(&attribute.value)) {
      for (const Attribute& item : *list) add(item);
    }
  }

  void add(const Box& box) {
    for (const Interval span : box) {
      add_number(span.lo);
      add_number(span.hi);
    }
  }

  void add(const Phase& phase) {
    for (const std::vector<HeldBox>& needs : phase.needs) {
      add_number(needs.size());
      for (const auto& [holding, box] : needs) {
        add_number(holding);
        add(box);
      }
    }
  }

  void add(const LoopPhase& loop) {
    add_number(loop.swept != nullptr);
    for (const RankPlan& stride : loop.strides) add(stride);
    if (loop.tested) add(*loop.tested);
  }

  std::uint64_t hash_ = 0;
};

}  // namespace

std::string fingerprint_of(const Graph& graph) {
  Fingerprint fingerprint;
  fingerprint.add(GraphAccess::lists(graph));
  return fingerprint.result();
}

std::string fingerprint_of(const RankPlan& plan) {
  Fingerprint fingerprint;
  fingerprint.add(plan);
  return fingerprint.result();
}

}  // namespace mullion::detail
