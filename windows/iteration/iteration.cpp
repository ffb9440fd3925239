// Checks a loop, and makes its node.
#include "mullion/windows/iteration/iteration.h"

#include <algorithm>
#include <utility>

#include "mullion/core/detail/text.h"

namespace mullion::detail {
namespace {

template <class... Parts>
[[noreturn]] void refuse_loop(const Parts&... parts) {
  fail(ErrorCode::invalid_argument, parts...);
}

std::string counted(std::size_t count, const char* noun) {
  return text(count, ' ', noun, count == 1 ? "" : "s");
}

bool alike(const TensorInfo& a, const TensorInfo& b) {
  return a.type == b.type && a.shape == b.shape;
}

const char* quantisation_note(const TensorInfo& a, const TensorInfo& b) {
  return a.type.dtype == b.type.dtype && a.shape == b.shape ? ", which is quantised otherwise" : "";
}

int depth_of(const Iteration& iteration) {
  int inner = 0;
  for (const auto& node : iteration.body.nodes) {
    if (const Iteration* loop = iteration_of(*node)) inner = std::max(inner, depth_of(*loop));
  }
  return inner + 1;
}

void check_body(const Iteration& iteration) {
  const GraphLists& body = iteration.body;
  if (body.outputs.empty()) refuse_loop("the body has no output, so there is no state");
  if (body.outputs.size() > body.inputs.size()) {
    refuse_loop("the body has ", counted(body.outputs.size(), "output"), " but only ",
                counted(body.inputs.size(), "input"), "; its first inputs are the state");
  }
  for (int k = 0; k < iteration.states(); ++k) {
    const TensorInfo& before = body.tensors[body.inputs[k]];
    const TensorInfo& after = body.tensors[body.outputs[k]];
    if (alike(before, after)) continue;
    refuse_loop("a step must keep the type and shape of the state, but turns ", describe(before),
                " into ", describe(after), quantisation_note(before, after));
  }
  if (depth_of(iteration) > most_loop_depth) {
    fail(ErrorCode::limit, "loops nest at most ", most_loop_depth, " deep");
  }
}

void check_ending(const Iteration& iteration) {
  if (iteration.count.value_or(0) < 0) refuse_loop("the count is negative: ", *iteration.count);
  if (iteration.every < 1) refuse_loop("\"every\" must be at least 1, not ", iteration.every);
  if (!iteration.tests()) return;
  const TensorInfo& condition = iteration.body.tensors[iteration.until];
  if (condition.type.dtype == DType::boolean && volume(condition.shape) == 1) return;
  refuse_loop("the condition must be one bool, but is ", describe(condition),
              "; reduce over all axes, and then compare");
}

void check_operands(const Iteration& iteration, std::span<const TensorInfo* const> operands) {
  const GraphLists& body = iteration.body;
  if (operands.size() != body.inputs.size() + (iteration.count ? 0 : 1)) {
    refuse_loop("has ", counted(operands.size(), "input"), ", but the body takes ",
                body.inputs.size(),
                iteration.count ? "" : ", and without a \"count\" one more must hold it");
  }
  for (std::size_t k = 0; k < body.inputs.size(); ++k) {
    const TensorInfo& input = body.tensors[body.inputs[k]];
    if (alike(input, *operands[k])) continue;
    refuse_loop("the body's input ", describe(input), " is bound to ", describe(*operands[k]),
                quantisation_note(input, *operands[k]));
  }
  if (iteration.count) return;
  const TensorInfo& count = *operands.back();
  if (is_integer(count.type.dtype) && !count.type.quant && volume(count.shape) == 1) return;
  refuse_loop("the count must be one integer, but is ", describe(count));
}

std::vector<NewTensor> results_of(const Iteration& iteration,
                                  const std::vector<std::string>& names) {
  std::vector<NewTensor> results;
  for (const int output : iteration.body.outputs) {
    const TensorInfo& state = iteration.body.tensors[output];
    results.push_back({{}, state.type, state.shape});
  }
  if (iteration.tests()) results.push_back({{}, DType::i64, {}});
  if (!names.empty() && std::ssize(names) != iteration.states() && names.size() != results.size()) {
    refuse_loop("the body has ", counted(iteration.body.outputs.size(), "output"), ", but ",
                names.size(), names.size() == 1 ? " is" : " are", " named");
  }
  for (std::size_t k = 0; k < names.size(); ++k) results[k].name = names[k];
  return results;
}

Attributes fields_of(const Iteration& iteration) {
  Attributes fields;
  if (iteration.count) fields.emplace_back("count", *iteration.count);
  if (iteration.tests()) {
    fields.emplace_back("until", iteration.body.tensors[iteration.until].name);
    fields.emplace_back("every", iteration.every);
  }
  return fields;
}

Compute whole_windows(std::span<const TensorInfo* const> operands,
                      std::span<const NewTensor> results) {
  Kernel kernel{.name = "iterate", .domain = Shape{}, .run = [](const Call& /*call*/) {}};
  for (const TensorInfo* operand : operands) kernel.reads.push_back({whole(operand->shape.rank())});
  for (const NewTensor& result : results) {
    kernel.writes.push_back({result.type, result.shape, whole(result.shape.rank())});
  }
  Compute compute = resolve(std::move(kernel), operands);
  compute.kernel.run = nullptr;
  return compute;
}

}  // namespace

std::vector<Value> add_iteration(Iteration iteration, std::span<const Value> operands,
                                 const std::vector<std::string>& names) {
  try {
    std::vector<const TensorInfo*> tensors;
    for (const Value& operand : operands) tensors.push_back(&GraphAccess::info(operand));
    check_body(iteration);
    check_ending(iteration);
    check_operands(iteration, tensors);
    std::vector<NewTensor> results = results_of(iteration, names);
    Node node{.op = "iterate",
              .attributes = fields_of(iteration),
              .body = whole_windows(tensors, results),
              .built_in = true};
    std::get<Compute>(node.body).iteration = std::make_shared<Iteration>(std::move(iteration));
    return GraphAccess::add(std::move(node), operands, std::move(results));
  } catch (const Error& error) {
    fail(error.code(), describe_op("iterate", names.empty() ? "" : names[0]), ": ", error.what());
  }
}

}  // namespace mullion::detail
