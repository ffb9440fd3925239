// Invalid elements have two sources: a window that leaves its tensor where the border is undefined,
// and an input that is declared valid only in part. One walk forwards hands each tensor the sources
// of those operands whose needed part is not all valid. So a border that was cropped away is not
// blamed.
#include "mullion/scheduler/report/warnings.h"

#include <algorithm>

#include "mullion/core/detail/text.h"
#include "mullion/windows/iteration/iteration.h"

namespace mullion::detail {
namespace {

// Inputs, and first outputs of kernels. One more is kept than is named, to know of others.
using Culprits = std::vector<int>;
constexpr std::size_t named_culprits = 3;

void add_culprit(Culprits& culprits, int tensor) {
  const bool known = std::find(culprits.begin(), culprits.end(), tensor) != culprits.end();
  if (!known && culprits.size() <= named_culprits) culprits.push_back(tensor);
}

// Whether its results would have invalid elements even if its operands had none.
bool spoils_valid_operands(const GraphLists& graph, const Node& loop) {
  std::vector<Region> operands;
  for (const int input : loop.inputs) operands.push_back(Region::all(graph.tensors[input].shape));
  std::int64_t effort = 0;  // The first step tells.
  const std::vector<Region> results = valid_results(*iteration_of(loop), operands, effort);
  return !std::all_of(results.begin(), results.end(), std::mem_fn(&Region::is_all));
}

bool reads_undefined_border(const PlanData& plan, const Node& node) {
  if (iteration_of(node) != nullptr) return spoils_valid_operands(plan.graph, node);
  const auto* compute = std::get_if<Compute>(&node.body);
  const auto window = compute != nullptr ? execution_box(node, plan.required) : std::nullopt;
  if (!window) return false;
  const Box indices = intersect(*window, box_of(compute->domain));
  for (std::size_t k = 0; k < node.inputs.size(); ++k) {
    const Access& read = compute->reads[k];
    const Shape& shape = plan.graph.tensors[node.inputs[k]].shape;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const bool leaves = !contains({0, shape[axis]}, read.axes[axis].touched(indices));
      if (leaves && read.modes[axis] == Mode::undefined) return true;
    }
  }
  return false;
}

std::vector<Culprits> find_culprits(const PlanData& plan) {
  std::vector<Culprits> all(plan.valid.size());
  const auto is_spoilt = [&](int tensor) {
    return plan.required[tensor] && !plan.valid[tensor].covers(*plan.required[tensor]);
  };
  for (const int input : plan.graph.inputs) {
    if (is_spoilt(input)) all[input] = {input};
  }
  for (const auto& node : plan.graph.nodes) {
    if (std::none_of(node->outputs.begin(), node->outputs.end(), is_spoilt)) continue;
    Culprits culprits;
    for (const int input : node->inputs) {
      for (const int culprit : all[input]) add_culprit(culprits, culprit);
    }
    if (reads_undefined_border(plan, *node)) add_culprit(culprits, node->outputs[0]);
    for (const int output : node->outputs) {
      if (is_spoilt(output)) all[output] = culprits;
    }
  }
  return all;
}

std::string causes_text(const GraphLists& graph, const Culprits& culprits) {
  std::string words;
  for (std::size_t k = 0; k < culprits.size(); ++k) {
    words += k == 0 ? ", because " : k + 1 == culprits.size() ? ", and " : ", ";
    const TensorInfo& tensor = graph.tensors[culprits[k]];
    if (k == named_culprits) {
      words += "more";
    } else if (tensor.producer < 0) {
      words += text("input ", quote(tensor.name), " is valid only in ", *tensor.valid);
    } else {
      words += "the border of " + describe(*graph.nodes[tensor.producer], graph) + " is undefined";
    }
  }
  return words;
}

// An inexact region may leave out elements that are valid.
std::string validity_text(const Region& valid) {
  if (valid.is_empty()) {
    return valid.is_exact() ? "is valid nowhere" : "is valid nowhere, as far as is known";
  }
  const std::vector<Box> boxes = valid.boxes();
  return text("is only partly valid", valid.is_exact() ? "" : " as far as is known", ", in ",
              boxes.size() == 1
                  ? text(boxes[0])
                  : text(valid.volume(), " of its ", volume(valid.shape()), " elements"));
}

void warn_of_invalid_outputs(const PlanData& plan, const PlanOptions& options,
                             std::vector<std::string>& warnings) {
  std::vector<Culprits> culprits;
  for (const int output : plan.graph.outputs) {
    const Region& valid = plan.valid[output];
    if (valid.is_all()) continue;
    if (culprits.empty()) culprits = find_culprits(plan);
    warnings.push_back("output " + quote(plan.graph.tensors[output].name) + " " +
                       validity_text(valid) + causes_text(plan.graph, culprits[output]));
    if (valid.is_empty() && !options.allow_valid_nowhere) {
      fail(ErrorCode::invalid_argument, warnings.back());
    }
  }
}

// Aligned rows are worth a word if they double the memory, and by more than a page.
void warn_of_waste(const PlanData& plan, const Node& node, Alignment rows,
                   std::vector<std::string>& warnings) {
  for (const auto* ids : {&node.inputs, &node.outputs}) {
    for (const int id : *ids) {
      const TensorInfo& tensor = plan.graph.tensors[id];
      if (!plan.required[id]) continue;
      const int size = size_of(tensor.type.dtype);
      const int first = rows.row_start(tensor.shape.rank());
      if (first == 0) continue;
      const std::int64_t row = dense_strides(tensor.shape)[first - 1] * size;
      const std::int64_t count = volume(tensor.shape) * size / row;
      if (2 * row > rows.bytes || count <= 4096 / (rows.bytes - row)) continue;
      const std::int64_t tenths = (10 * rows.bytes + row / 2) / row;
      warnings.push_back(text(describe(node, plan.graph), " aligns each row of ", byte_size(row),
                              " in ", describe(tensor), " to ", byte_size(rows.bytes),
                              ", which takes ", tenths / 10, ".", tenths % 10, " times the memory",
                              first < 2
                                  ? ""
                                  : text("; with aligned_axis = ", first - 2 - tensor.shape.rank(),
                                         ", the rows are longer")));
      return;
    }
  }
}

}  // namespace

std::vector<std::string> find_warnings(const PlanData& plan, const PlanOptions& options) {
  std::vector<std::string> warnings;
  warn_of_invalid_outputs(plan, options, warnings);
  for (const auto& node : plan.graph.nodes) {
    const auto* compute = std::get_if<Compute>(&node->body);
    if (compute == nullptr || compute->kernel.options.alignment == 0) continue;
    warn_of_waste(plan, *node, alignment_of(*compute), warnings);
  }
  return warnings;
}

}  // namespace mullion::detail
