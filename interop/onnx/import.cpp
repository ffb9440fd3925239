// Lowers a model's nodes in order. A node that fixes a shape, or that reads only constants, is
// lowered like any other, but into a graph of its own, which is run at once.
#include "mullion/interop/onnx/import.h"

#include <algorithm>

#include "mullion/interop/io/file_bytes.h"
#include "mullion/interop/onnx/constant_folder.h"
#include "mullion/interop/onnx/inputs.h"
#include "mullion/interop/onnx/rescaler.h"
#include "mullion/windows/detail/graph_data.h"

namespace mullion {
namespace detail::importer {
namespace {

class Importer {
 public:
  // `exported` are the model's tensors at the size that it declares, if `options` give another.
  Importer(const Model& model, const OnnxOptions& options,
           const ExportedTensors* exported = nullptr)
      : model_(model),
        survey_(survey_model(model, options)),
        target_(survey_.defined),
        folder_(model, survey_.defined) {
    expect_supported(model, survey_);
    values_ = bind_inputs(model, survey_, options, target_.graph());
    if (exported != nullptr) rescaler_.emplace(model, *exported, values_);
  }

  const ModelValues& values() const { return values_; }

  Graph run() {
    for (const SurveyedNode& step : survey_.nodes) {
      if (!is_taken(step.node->branch.get())) continue;
      if (step.node->branch) expect_supported(step);
      try {
        add_node(step);
      } catch (const Error& error) {
        fail(error.code(), describe_node(*step.node), ": ", error.what(),
             rescaler_ ? "; " + rescaler_->remark() : "");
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

  NodeCall call_of(const SurveyedNode& step) {
    if (step.op != nullptr && model_.opset < 1) {
      fail(ErrorCode::bad_file, "the model does not say which opset it follows");
    }
    NodeCall call{*step.node};
    for (const std::string& name : step.node->inputs) call.inputs.push_back(find(name));
    if (rescaler_ && step.op != nullptr) rescaler_->adapt(call);
    return call;
  }

  Results lower(const SurveyedNode& step) {
    const NodeCall call = call_of(step);
    const auto build = [&](Target& target) {
      NodeArgs args(call.node, model_.opset, call.inputs, target, folder_);
      return step.op != nullptr ? step.op->lower(args) : lower_users_op(args);
    };
    if (step.at_import) return folder_.fold(build);
    const bool constant = step.op != nullptr && step.op->stage != Stage::run &&
                          std::ranges::all_of(call.inputs, [](const ModelValue* input) {
                            return input == nullptr || input->known;
                          });
    std::optional<Results> folded = constant ? folder_.fold_if_cheap(build) : std::nullopt;
    return folded ? std::move(*folded) : build(target_);
  }

  void add_node(const SurveyedNode& step) {
    const auto first_new = std::ssize(GraphAccess::lists(target_.graph()).tensors);
    Results results = lower(step);
    const std::vector<std::string>& names = step.node->outputs;
    for (std::size_t k = 0; k < names.size(); ++k) {
      if (names[k].empty()) continue;
      if (k >= results.size() && !survey_.used.contains(names[k])) continue;
      if (k >= results.size()) refuse_node("it has no output ", k, " to be ", quote(names[k]));
      // A node that changes nothing passes on its input, which keeps its name.
      const Value& value = results[k].value;
      if (GraphAccess::id(value) >= first_new && GraphAccess::info(value).producer >= 0) {
        value.named(names[k]);
      }
      results[k].name = names[k];
      // What a layer takes in from one reader, no other reader must see.
      if (results[k].layer && survey_.reads[names[k]] > 1) {
        results[k].value = target_.value_of(results[k]);
        results[k].layer = nullptr;
      }
      values_[names[k]] = results[k];
    }
    if (rescaler_) rescaler_->learn(*step.node);
  }

  void add_output(const ModelPort& output) {
    if (find(output.name) == nullptr)
      fail(ErrorCode::bad_file, "nothing defines the output ", quote(output.name));
    const ModelValue& result = *find(output.name);
    if (output.dtype && output.dtype != result.dtype()) {
      fail(ErrorCode::bad_file, "output ", quote(output.name), " is declared as ", *output.dtype,
           ", but is ", describe(result.dtype(), result.shape()));
    }
    target_.graph().output(output.name, target_.value_of(result));
  }

  const Model& model_;
  Survey survey_;
  Target target_;
  ConstantFolder folder_;
  ModelValues values_;
  std::optional<Rescaler> rescaler_;
};

ExportedTensors import_as_exported(const Model& model, const OnnxOptions& options) {
  Importer importer(model, options);
  importer.run();
  return exported_tensors(importer.values());
}

Graph import_graph(const Model& model, const OnnxOptions& options) {
  const std::optional<OnnxOptions> declared = as_exported(model, options);
  if (!declared) return Importer(model, options).run();
  const ExportedTensors exported = import_as_exported(model, *declared);
  return Importer(model, options, &exported).run();
}

}  // namespace

Model load_model(const std::filesystem::path& path) {
  return with_path(path, [&] { return read_model(read_file(path).bytes, path); });
}

Graph lower_model(const std::filesystem::path& path, const Model& model,
                  const OnnxOptions& options) {
  return with_path(path, [&] { return import_graph(model, options); });
}

}  // namespace detail::importer

Graph load_onnx(const std::filesystem::path& path, const OnnxOptions& options) {
  return detail::importer::lower_model(path, detail::importer::load_model(path), options);
}

Graph parse_onnx(std::string_view bytes, const OnnxOptions& options) {
  const auto model = detail::importer::read_model(bytes, std::nullopt);
  return detail::importer::import_graph(model, options);
}

}  // namespace mullion
