// Finds stencils for the roles of each kind in siblings.h, and makes one kernel of them.
#include <algorithm>
#include <utility>

#include "mullion/kernels/detail/join.h"
#include "mullion/kernels/sliding/siblings.h"

namespace mullion::detail {
namespace {

using Members = std::vector<const Node*>;  // In the order of their roles.

// Of what the members take apart.
constexpr double shared_cost = 0.75;

const Compute& compute_of(const Node& node) { return std::get<Compute>(node.body); }

const Pass* separable_pass_of(const Node& node) {
  const auto* compute = std::get_if<Compute>(&node.body);
  if (compute == nullptr) return nullptr;
  const Pass* pass = product_pass(compute->kernel);
  if (pass == nullptr) pass = only_pass(compute->kernel);
  return pass != nullptr && pass->separable ? pass : nullptr;
}

const SeparableSpec& spec_of(const Node& node) { return *separable_pass_of(node)->separable; }

// Whether the node sums these operands of `first`.
bool sums_operands(const Node& node, Operands operands, const Node& first) {
  if ((product_pass(compute_of(node).kernel) == nullptr) != (operands == Operands::a)) return false;
  if (operands == Operands::ab) return node.inputs.size() == 2;
  const int operand = operands == Operands::bb ? first.inputs.back() : first.inputs.front();
  return node.inputs.size() == 1 && node.inputs[0] == operand;
}

bool slide_alike(const Node& a, const Node& b) {
  return compute_of(a).domain == compute_of(b).domain &&
         compute_of(a).reads[0] == compute_of(b).reads[0];
}

bool fits_next_role(const Node& node, const SiblingKind& kind, const Members& members) {
  const SiblingRole& role = kind.roles[members.size()];
  const SeparableSpec& spec = spec_of(node);
  const Node& first = members.empty() ? node : *members[0];
  if (spec.down_form != role.down_form || spec.across_form != role.across_form ||
      !sums_operands(node, role.operands, first) || !slide_alike(node, first)) {
    return false;
  }
  for (std::size_t k = 0; k < members.size(); ++k) {
    const Lines& other = spec_of(*members[k]).lines;
    const bool same_weights = other.down == spec.lines.down && other.across == spec.lines.across;
    if (kind.roles[k].filter == role.filter && !same_weights) return false;
  }
  return true;
}

// A node for each role, with `first` in the first; or none.
Members fill_roles(const SiblingKind& kind, const Node& first, const Members& nodes) {
  if (!fits_next_role(first, kind, {})) return {};
  Members members = {&first};
  while (members.size() < kind.roles.size()) {
    const auto next = std::find_if(nodes.begin(), nodes.end(), [&](const Node* node) {
      return fits_next_role(*node, kind, members);
    });
    if (next == nodes.end()) return {};
    members.push_back(*next);
  }
  return members;
}

class SharedPass {
 public:
  SharedPass(const SiblingKind& kind, const Members& members) : kind_(&kind) {
    const Pass& pass = *separable_pass_of(*members[0]);
    steps_ = pass.steps;
    row_axis_ = pass.row_axis;
    lines_.across_axis = pass.separable->lines.across_axis;
    lines_.dilation = pass.separable->slides[lines_.across_axis].dilation;
    for (std::size_t k = 0; k < members.size(); ++k) {
      const Lines& lines = spec_of(*members[k]).lines;
      SiblingLines::Filter& filter = lines_.filters[kind.roles[k].filter];
      std::copy(lines.down.begin(), lines.down.end(), filter.down.begin());
      std::copy(lines.across.begin(), lines.across.end(), filter.across.begin());
      alone_.push_back(compute_of(*members[k]).kernel.run);
    }
  }

  void operator()(const Call& call) const {
    if (call.streaming != 0 || !lie_alike(call.inputs) || !lie_alike(call.outputs)) {
      return run_apart(call);
    }
    SiblingOutputs outputs{};
    for (std::size_t k = 0; k < call.outputs.size(); ++k) {
      outputs[k] = reinterpret_cast<float*>(ViewAccess::bytes(call.outputs[k]));
    }
    const PassCall whole = whole_tile(call);
    TileLoops(whole, steps_, row_axis_).for_each_band<float>(whole, [&](const Band& band) {
      kind_->run(lines_, outputs, band);
    });
  }

 private:
  static bool lie_alike(std::span<const AnyView> views) {
    return std::all_of(views.begin() + 1, views.end(),
                       [&](const AnyView& view) { return view.strides() == views[0].strides(); });
  }

  void run_apart(const Call& call) const {
    for (std::size_t k = 0; k < alone_.size(); ++k) {
      const Operands operands = kind_->roles[k].operands;
      Call part = call;
      if (operands != Operands::ab) {
        part.inputs = operands == Operands::bb ? call.inputs.last(1) : call.inputs.first(1);
      }
      part.outputs = call.outputs.subspan(k, 1);
      part.streaming = call.streaming >> k & 1;
      alone_[k](part);
    }
  }

  const SiblingKind* kind_;
  SiblingLines lines_{};
  Index steps_;
  int row_axis_;
  std::vector<std::function<void(const Call&)>> alone_;
};

Node shared_node(const SiblingKind& kind, const Members& members) {
  Node node{.op = members[0]->op, .inputs = members[0]->inputs, .outputs = members[0]->outputs};
  Compute compute = compute_of(*members[0]);
  for (const Node* member : std::span(members).subspan(1)) {
    node.op += '+' + member->op;
    node.outputs.push_back(member->outputs[0]);
    compute.writes.push_back(compute_of(*member).writes[0]);
    compute.kernel.options.cost += compute_of(*member).kernel.options.cost;
  }
  compute.kernel.options.cost *= shared_cost;
  compute.kernel.run = SharedPass(kind, members);
  node.body = std::move(compute);
  return node;
}

}  // namespace

bool may_have_siblings(const Node& node, std::span<const TensorInfo> tensors) {
  const Pass* pass = separable_pass_of(node);
  if (pass == nullptr) return false;
  const SeparableSpec& spec = *pass->separable;
  return tensors[node.outputs[0]].type.dtype == DType::f32 && spec.lines.down.size() == 3 &&
         spec.lines.across.size() == 3 && spec.finish.empty();
}

std::vector<JoinedSiblings> join_siblings(std::vector<const Node*> nodes) {
  std::vector<JoinedSiblings> joined;
  for (const SiblingKind& kind : sibling_kinds()) {
    for (const Node* first : Members(nodes)) {
      if (std::find(nodes.begin(), nodes.end(), first) == nodes.end()) continue;
      const Members members = fill_roles(kind, *first, nodes);
      if (members.empty()) continue;
      for (const Node* member : members) std::erase(nodes, member);
      joined.push_back({members, shared_node(kind, members)});
    }
  }
  return joined;
}

}  // namespace mullion::detail
