// Traces a lambda into the body of a loop.
#include "mullion/kernels/iterate.h"

#include <algorithm>

#include "mullion/core/detail/text.h"
#include "mullion/kernels/detail/op.h"
#include "mullion/windows/iteration/iteration.h"

namespace mullion::detail {
namespace {

using Values = std::vector<Value>;

// A graph's outputs are distinct, so a value that is given twice is copied.
Values add_outputs(Graph& graph, Capturing& scope, const Values& given) {
  Values outputs;
  for (const Value& value : given) {
    const Value own = scope.inside(value);
    const bool repeated = std::find(outputs.begin(), outputs.end(), own) != outputs.end();
    outputs.push_back(graph.output(repeated ? copy_of(own) : own));
  }
  return outputs;
}

std::int64_t whole_count(const Scalar& count) {
  if (const std::optional<std::int64_t> whole = count.to_int()) return *whole;
  fail(ErrorCode::invalid_argument,
       "iterate: the count must be an integer of at most 63 bits, not ", count);
}

Operation iterate_by_name(OpArgs& /*args*/) {
  fail(ErrorCode::invalid_argument,
       "its body is a graph, which an attribute cannot hold; call the function iterate");
}

}  // namespace

Iterated<Values> apply_iterate(const Values& state, const TensorOrNumber& count,
                               const LoopFunction<Values>& body, const LoopCondition<Values>* until,
                               std::int64_t every) {
  if (state.empty() || !body || (until != nullptr && !*until)) {
    fail(ErrorCode::invalid_argument, "iterate: the ",
         state.empty() ? "state"
         : !body       ? "body"
                       : "condition",
         " is empty");
  }
  Iteration iteration{.every = every};
  if (const auto* number = std::get_if<Scalar>(&count)) iteration.count = whole_count(*number);
  Graph graph;
  Values before;
  for (const Value& value : state) {
    before.push_back(graph.input(text("state", before.size()), value.type(), value.shape()));
  }
  Capturing scope(graph);
  const Values after = add_outputs(graph, scope, body(before));
  if (after.size() != before.size()) {
    fail(ErrorCode::invalid_argument, "iterate: the state has ", before.size(),
         " tensors, but the body returns ", after.size());
  }
  if (until != nullptr) iteration.until = GraphAccess::id(scope.inside((*until)(before, after)));
  iteration.body = GraphAccess::lists(graph);

  Values operands = state;
  operands.insert(operands.end(), scope.captured().begin(), scope.captured().end());
  if (!iteration.count) operands.push_back(std::get<Value>(count));
  Values results = add_iteration(std::move(iteration), operands);
  const Value steps = until != nullptr ? results.back() : Value();
  results.resize(state.size());
  return {std::move(results), steps};
}

Iterated<Value> apply_iterate(const Value& state, const TensorOrNumber& count,
                              const LoopFunction<Value>& body, const LoopCondition<Value>* until,
                              std::int64_t every) {
  LoopFunction<Values> step;
  LoopCondition<Values> done;
  if (body) step = [&](const Values& before) { return Values{body(before[0])}; };
  if (until != nullptr && *until) {
    done = [&](const Values& before, const Values& after) { return (*until)(before[0], after[0]); };
  }
  const auto [results, steps] =
      apply_iterate(Values{state}, count, step, until != nullptr ? &done : nullptr, every);
  return {results[0], steps};
}

OpFamily loop_family() {
  using enum FieldKind;
  return {{"iterate",
           iterate_by_name,
           "operands...",
           {{"body", graph},
            {"count", integer, nullptr},
            {"until", word, nullptr},
            {"every", integer, 1}},
           "The state after `count` steps of the body. With `until`, every `every`-th step tests "
           "that condition, and is the last if it holds.",
           true}};
}

}  // namespace mullion::detail
