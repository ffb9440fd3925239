// A workload is a graph with dense, seeded inputs and dense outputs. Mullion and all its peers
// run on the same memory. A donated input is its output's storage.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "benchmarks/harness/race.h"
#include "mullion/mullion.h"

namespace mullion::bench {

PlanOptions dense_options(int threads, Strategy strategy = Strategy::automatic);

class Workload {
 public:
  Workload(std::string name, Graph graph, int threads);

  const std::string& name() const { return name_; }
  const Graph& graph() const { return graph_; }
  int threads() const { return threads_; }
  const std::vector<AnyView>& inputs() const { return inputs_; }
  const std::vector<AnyView>& outputs() const { return outputs_; }
  template <class T>
  const T* in(std::size_t index = 0) const {
    return static_cast<const T*>(inputs_[index].data());
  }
  template <class T>
  T* out(std::size_t index = 0) const {
    return static_cast<T*>(outputs_[index].mutable_data());
  }

  // Memory for a peer's temporaries, which lasts as long as the workload.
  void* spare(std::int64_t bytes) const;

  Plan plan(Strategy strategy = Strategy::automatic) const;
  Variant runner(const Plan& plan) const;
  // The fastest copy that moves as many bytes as the graph must read and write.
  Variant roof() const;

  // Throws unless `variant` writes what the stepwise schedule does: the same bits or, given a
  // tolerance, the same floats to within it.
  void check(const Variant& variant, float tolerance = 0);
  // The same for a peer that reorders sums, which can tip a rounding or a comparison. One element
  // in 10,000 may be off by more than 1, or for floats by more than 1/10,000 of their mean size.
  void check_nearly(const Variant& variant);

 private:
  AnyView allocate(const Value& value);
  void run_on_poisoned_outputs(const Variant& variant) const;
  using Agreement = std::function<bool(const AnyView& found, const AnyView& expected)>;
  void check_with(const Variant& variant, const Agreement& agrees);

  std::string name_;
  Graph graph_;
  int threads_;
  mutable std::vector<Tensor> memory_;
  std::vector<AnyView> inputs_;
  std::vector<AnyView> outputs_;
  std::vector<Tensor> expected_;
};

}  // namespace mullion::bench
