// Lowers a model's nodes in order. A node that fixes a shape is lowered like any other, but into a
// graph of its own, which is run at once.
#include "mullion/interop/io/file_bytes.h"
#include "mullion/interop/onnx.h"
#include "mullion/interop/onnx/inputs.h"
#include "mullion/scheduler/executor.h"
#include "mullion/windows/detail/graph_data.h"

namespace mullion {
namespace detail::importer {
namespace {

// Computes those results that are values of `graph`, which has no inputs.
void evaluate_results(Graph& graph, Results& results, Allowance& allowance) {
  for (const Value& value : graph.values()) {
    allowance.spend(volume(value.shape()), size_of(value.type().dtype));
  }
  std::vector<Binding> outputs;
  for (ModelValue& result : results) {
    if (result.known) continue;
    graph.output(result.value);
    Tensor tensor(result.dtype(), result.shape());
    outputs.emplace_back(tensor.view());
    result = std::move(tensor);
  }
  if (outputs.empty()) return;
  Executor(plan(graph, {.schedule = {Strategy::stepwise}, .threads = 1})).run({}, outputs);
}

class Importer {
 public:
  Importer(const Model& model, const OnnxOptions& options)
      : model_(model), survey_(survey_model(model)), target_(survey_.defined) {
    expect_supported(model, survey_);
    values_ = bind_inputs(model, survey_, options, target_.graph());
  }

  Graph run() {
    for (const SurveyedNode& step : survey_.nodes) {
      try {
        add_node(step);
      } catch (const Error& error) {
        fail(error.code(), describe_node(*step.node), ": ", error.what());
      }
    }
    for (const ModelPort& output : model_.outputs) add_output(output);
    return std::move(target_.graph());
  }

 private:
  Results lower(const SurveyedNode& step, Target& target) {
    std::vector<const ModelValue*> inputs;
    for (const std::string& name : step.node->inputs) {
      inputs.push_back(name.empty() ? nullptr : &values_.at(name));
    }
    if (step.op != nullptr && model_.opset < 1) {
      fail(ErrorCode::bad_file, "the model does not say which opset it follows");
    }
    NodeArgs args(*step.node, model_.opset, std::move(inputs), target, allowance_);
    return step.op != nullptr ? step.op->lower(args) : lower_users_op(args);
  }

  Results fold(const SurveyedNode& step) {
    Target scratch(survey_.defined);
    Results results = lower(step, scratch);
    evaluate_results(scratch.graph(), results, allowance_);
    return results;
  }

  void add_node(const SurveyedNode& step) {
    const auto first_new = std::ssize(GraphAccess::lists(target_.graph()).tensors);
    const Results results = step.at_import ? fold(step) : lower(step, target_);
    const std::vector<std::string>& names = step.node->outputs;
    for (std::size_t k = 0; k < names.size(); ++k) {
      if (names[k].empty()) continue;
      if (k >= results.size()) refuse_node("it has no output ", k, " to be ", quote(names[k]));
      // A node that changes nothing passes on its input, which keeps its name.
      const Value& value = results[k].value;
      if (GraphAccess::id(value) >= first_new && GraphAccess::info(value).producer >= 0) {
        value.named(names[k]);
      }
      values_[names[k]] = results[k];
    }
  }

  void add_output(const ModelPort& output) {
    const ModelValue& result = values_.at(output.name);
    if (output.dtype && output.dtype != result.dtype()) {
      fail(ErrorCode::bad_file, "output ", quote(output.name), " is declared as ", *output.dtype,
           ", but is ", describe(result.dtype(), result.shape()));
    }
    target_.graph().output(output.name, target_.value_of(output.name, result));
  }

  const Model& model_;
  Survey survey_;
  Target target_;
  ModelValues values_;
  Allowance allowance_{std::int64_t{64} << 20, "the work that is done at import"};
};

}  // namespace
}  // namespace detail::importer

Graph load_onnx(const std::filesystem::path& path, const OnnxOptions& options) {
  return detail::with_path(path, [&] {
    const std::filesystem::path folder = path.has_parent_path() ? path.parent_path() : ".";
    const auto model = detail::importer::read_model(detail::read_file(path).bytes, folder);
    return detail::importer::Importer(model, options).run();
  });
}

Graph parse_onnx(std::string_view bytes, const OnnxOptions& options) {
  const auto model = detail::importer::read_model(bytes, std::nullopt);
  return detail::importer::Importer(model, options).run();
}

}  // namespace mullion
