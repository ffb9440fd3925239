// Finds all that a model uses and the importer lacks, so that one message can name it.
#include <algorithm>
#include <unordered_map>

#include "mullion/interop/onnx/survey.h"
#include "mullion/kernels/detail/op.h"

namespace mullion::detail::importer {
namespace {

// Each kind of problem once, in the order in which they are met.
class Findings {
 public:
  void add(const std::string& problem, const std::string& place) {
    const auto [entry, is_new] = positions_.try_emplace(problem, findings_.size());
    if (is_new) findings_.push_back({problem, place});
    ++findings_[entry->second].count;
  }

  void throw_if_any() const {
    if (findings_.empty()) return;
    std::string message = "the model uses what is not supported:";
    for (const Finding& finding : findings_) {
      message += "\n  " + finding.problem + ", at " + quote(finding.place);
      if (finding.count > 1) message += text(" and ", finding.count - 1, " more");
    }
    throw Error(ErrorCode::unsupported, message);
  }

 private:
  struct Finding {
    std::string problem;
    std::string place;
    std::int64_t count = 0;
  };

  std::vector<Finding> findings_;
  std::unordered_map<std::string, std::size_t> positions_;
};

std::vector<std::string_view> split_at(std::string_view list, char separator) {
  std::vector<std::string_view> parts;
  while (!list.empty()) {
    parts.push_back(list.substr(0, list.find(separator)));
    list.remove_prefix(std::min(list.size(), parts.back().size() + 1));
  }
  return parts;
}

// Empty if any value will do, and nothing if the op has no such attribute.
std::optional<std::string_view> supported_values(const OnnxOp& op, std::string_view attribute) {
  for (const std::string_view entry : split_at(op.attributes, ' ')) {
    const std::vector<std::string_view> sides = split_at(entry, '=');
    if (sides[0] == attribute) return sides.size() > 1 ? sides[1] : "";
  }
  return std::nullopt;
}

std::string spelling_of(const Attribute& attribute) {
  if (const auto* word = std::get_if<std::string>(&attribute.value)) return *word;
  const auto* number = std::get_if<Scalar>(&attribute.value);
  return number != nullptr ? text(*number) : "a list";
}

// What is wrong with an attribute, or nothing.
std::string attribute_problem(const OnnxOp& op, const std::string& name, const Attribute& value) {
  const std::optional<std::string_view> values = supported_values(op, name);
  if (!values) return "attribute " + quote(name);
  if (values->empty()) return {};
  const std::string spelling = spelling_of(value);
  if (*values == "TYPE") {
    const auto* number = std::get_if<Scalar>(&value.value);
    const std::int64_t code = number ? number->to_int().value_or(0) : code_of_name(spelling);
    if (dtype_of_code(code)) return {};
    return name + " = " + (number ? name_of_code(code) : quote(spelling));
  }
  if (std::ranges::count(split_at(*values, '|'), spelling) > 0) return {};
  return text(name, " = ", quote(spelling), " (it takes ", *values, ")");
}

std::string missing_op(const SurveyedNode& step) {
  std::string op = "op " + quote(step.node->op);
  if (find_onnx_op(step.node->op, !step.at_import) == nullptr) return op;
  return op +
         (step.at_import ? " where it fixes a shape" : " on values that are not known at import");
}

void check_node(const SurveyedNode& step, Findings& findings) {
  const ModelNode& node = *step.node;
  const std::string& place = node.outputs[0];
  if (step.op == nullptr && !is_users_op(node.op)) return findings.add(missing_op(step), place);
  const auto add = [&](const std::string& problem) {
    if (!problem.empty()) findings.add("op " + quote(node.op) + " with " + problem, place);
  };
  for (const ModelConstant& constant : node.tensors) {
    if (step.op != nullptr && supported_values(*step.op, constant.name) != "TENSOR") {
      add("attribute " + quote(constant.name));
    } else if (!constant.tensor) {
      add(quote(constant.name) + " of " + constant.unsupported);
    }
  }
  if (step.op == nullptr) return;
  for (const auto& [name, value] : node.attributes) add(attribute_problem(*step.op, name, value));
  if (node.inputs.size() > step.op->max_inputs) add(text(node.inputs.size(), " inputs"));
}

}  // namespace

void expect_supported(const SurveyedNode& step) {
  Findings findings;
  check_node(step, findings);
  findings.throw_if_any();
}

void expect_supported(const Model& model, const Survey& survey) {
  Findings findings;
  const auto check_tensor = [&](const auto& tensor) {
    if (!tensor.unsupported.empty()) findings.add(tensor.unsupported, tensor.name);
  };
  for (const SurveyedNode& step : survey.nodes) {
    if (!step.node->branch) check_node(step, findings);
  }
  std::ranges::for_each(model.inputs, check_tensor);
  std::ranges::for_each(model.outputs, check_tensor);
  for (const ModelConstant& constant : model.initializers) {
    if (survey.used.contains(constant.name)) check_tensor(constant);
  }
  findings.throw_if_any();
}

}  // namespace mullion::detail::importer
