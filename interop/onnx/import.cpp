// Lowers a model's nodes in order. A node that fixes a shape is lowered like any other, but into a
// graph of its own, which is run at once.
#include "mullion/interop/onnx/import.h"

#include "mullion/interop/io/file_bytes.h"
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
      if (!is_taken(step.node->branch.get())) continue;
      if (step.node->branch) expect_supported(step);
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
  // Null for a name that is left out, or whose branch is not taken.
  const ModelValue* find(const std::string& name) const {
    const auto found = values_.find(name);
    return found == values_.end() ? nullptr : &found->second;
  }

  bool is_taken(const ModelBranch* branch) const {
    if (branch == nullptr) return true;
    return is_taken(branch->outer.get()) &&
           truth_of(branch->condition, find(branch->condition)) == branch->taken_if;
  }

  Results lower(const SurveyedNode& step, Target& target) {
    std::vector<const ModelValue*> inputs;
    for (const std::string& name : step.node->inputs) inputs.push_back(find(name));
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
    if (find(output.name) == nullptr)
      fail(ErrorCode::bad_file, "nothing defines the output ", quote(output.name));
    const ModelValue& result = *find(output.name);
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

Model load_model(const std::filesystem::path& path) {
  return with_path(path, [&] { return read_model(read_file(path).bytes, path); });
}

Graph lower_model(const std::filesystem::path& path, const Model& model,
                  const OnnxOptions& options) {
  return with_path(path, [&] { return Importer(model, options).run(); });
}

}  // namespace detail::importer

Graph load_onnx(const std::filesystem::path& path, const OnnxOptions& options) {
  return detail::importer::lower_model(path, detail::importer::load_model(path), options);
}

Graph parse_onnx(std::string_view bytes, const OnnxOptions& options) {
  const auto model = detail::importer::read_model(bytes, std::nullopt);
  return detail::importer::Importer(model, options).run();
}

}  // namespace mullion
