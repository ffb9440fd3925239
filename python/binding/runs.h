// Running a plan on arrays: whole, in parts, or as a stream.
#pragma once

#include <memory>
#include <vector>

#include "mullion/scheduler/executor.h"
#include "mullion/scheduler/parts.h"
#include "python/binding/interpreter.h"

namespace mullion::python {

// Any number of threads may run it at once. Each takes an idle executor or makes one, and puts it
// back afterwards. The GIL guards those lists, so a fork cannot leave a lock held.
class Runner {
 public:
  explicit Runner(const Plan& plan);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  const Plan& plan() const { return plan_; }

  // The inputs are the arrays among the arguments. It returns the outputs, which are new arrays if
  // none are given. As in NumPy, one may overlap an input; the results then go through new arrays.
  nb::tuple run(const nb::tuple& arguments, const nb::tuple& outputs);
  // Each entry is (name, corner, array).
  void run_part(const nb::list& inputs, const nb::list& outputs);

 private:
  struct Worker {
    nb::object workspace;
    Executor executor;
  };

  Worker make_worker() const;
  bool overwrites_input(std::span<const Binding> all, std::size_t inputs) const;

  Plan plan_;
  std::vector<TensorPlan> outputs_;
  std::vector<std::size_t> taken_over_;  // For each output, a donated input, or one past them all.
  std::vector<Worker> idle_;
  std::vector<PartExecutor> idle_parts_;
};

// The dicts go by name. Each entry is an array, or (dtype, shape, block, what). That is a file's
// path, or a function which takes a box and returns its array, or for a sink takes both.
nb::tuple run_stream(const Runner& runner, const nb::dict& sources, const nb::dict& sinks,
                     const nb::dict& options);

}  // namespace mullion::python
