// Elementwise ops commute with a transposition or a strided slice. Where they widen their elements,
// as from u8 to f32, moving first moves fewer bytes, and the last op writes the result itself.
#include <algorithm>

#include "mullion/scheduler/passes/passes.h"

namespace mullion::detail {
namespace {

constexpr std::size_t max_chain = 16;

// The move as one piece, if that reads no element twice and gathers its rows.
std::optional<Piece> gathering_piece(const Node& node, const GraphLists& graph) {
  const IndexMap* map = map_of(node);
  if (map == nullptr || node.inputs.size() != 1 || map->products.size() != 1 ||
      map->domain != graph.tensors[node.outputs[0]].shape || map->domain.rank() == 0) {
    return std::nullopt;
  }
  const std::optional<Piece> piece = single_piece(*map, box_of(map->domain));
  if (!piece || piece->source == Product::fill) return std::nullopt;
  PerAxis<bool> moved = PerAxis<bool>::filled(piece->origin.rank(), false);
  for (int d = 0; d < map->domain.rank(); ++d) {
    const auto [axis, step] = piece->axes[d];
    if (map->domain[d] > 1 && (axis < 0 || step == 0 || std::exchange(moved[axis], true))) {
      return std::nullopt;
    }
  }
  const auto [axis, step] = piece->axes.back();
  if (map->domain.back() == 1 || (axis == moved.rank() - 1 && step == 1)) return std::nullopt;
  return piece;
}

// The same piece of an operand that is broadcast to the piece's source.
IndexMap map_of_operand(const Piece& piece, const Shape& operand) {
  const int missing = piece.origin.rank() - operand.rank();
  IndexMap map{{}, {Product{.source = 0}}};
  Product& product = map.products[0];
  for (int axis = 0; axis < operand.rank(); ++axis) {
    product.origin.push_back(operand[axis] == 1 ? 0 : piece.origin[axis + missing]);
  }
  for (int d = 0; d < piece.box.rank(); ++d) {
    const int axis = piece.axes[d].source_axis - missing;
    const bool moves = axis >= 0 && operand[axis] > 1 && piece.box[d].extent() > 1;
    map.domain.push_back(moves ? piece.box[d].extent() : 1);
    product.axes.push_back(
        {moves ? axis : -1, {{.count = map.domain[d], .step = moves ? piece.axes[d].step : 0}}});
  }
  return map;
}

class MoveHoister {
 public:
  explicit MoveHoister(Program& program)
      : program_(program), graph_(program.graph), uses_(graph_.tensors.size()) {
    for (const auto& node : graph_.nodes) {
      for (const int input : node->inputs) ++uses_[input].readers;
      uses_[node->outputs[0]].producer = node.get();
    }
  }

  // Appends the node, or what replaces it. Returns whether it was replaced.
  bool add(const std::shared_ptr<const Node>& node,
           std::vector<std::shared_ptr<const Node>>& nodes) {
    const std::optional<Piece> piece = gathering_piece(*node, graph_);
    const std::vector<const Node*> chain =
        piece ? widening_chain(*node) : std::vector<const Node*>{};
    if (chain.empty()) {
      nodes.push_back(node);
      return false;
    }
    int last = -1;
    int moved = -1;
    for (auto link = chain.rbegin(); link != chain.rend(); ++link) {
      Node op = **link;
      for (int& input : op.inputs) {
        input = input == last ? moved : move_operand(*node, *piece, input, nodes);
      }
      last = op.outputs[0];
      moved = op.outputs[0] = link + 1 == chain.rend() ? node->outputs[0] : twin(last, piece->box);
      nodes.push_back(std::make_shared<const Node>(reshaped_op(std::move(op))));
    }
    return true;
  }

 private:
  struct TensorUse {
    const Node* producer = nullptr;
    int readers = 0;
  };

  // The one input of an elementwise op that is not broadcast, or -1.
  int main_input(const Node& node) const {
    int main = -1;
    for (const int input : node.inputs) {
      if (graph_.tensors[input].shape != kernel_of(node)->domain) continue;
      if (main >= 0) return -1;
      main = input;
    }
    return main;
  }

  // The ops before a move that only it depends on, last first, back to their narrowest input.
  std::vector<const Node*> widening_chain(const Node& move) const {
    std::vector<const Node*> chain;
    std::size_t length = 0;
    int tensor = move.inputs[0];
    int narrowest = program_.element_size(tensor);
    while (chain.size() < max_chain && !program_.tensors[move.outputs[0]].view) {
      const TensorState& state = program_.tensors[tensor];
      const Node* op = uses_[tensor].producer;
      if (op == nullptr || !is_elementwise(*op) || uses_[tensor].readers != 1 || state.output ||
          state.cut || state.must_overwrite || main_input(*op) < 0) {
        break;
      }
      chain.push_back(op);
      tensor = main_input(*op);
      if (program_.element_size(tensor) >= narrowest) continue;
      narrowest = program_.element_size(tensor);
      length = chain.size();
    }
    chain.resize(length);
    return chain;
  }

  int twin(int tensor, const Box& box) {
    const int added = program_.add_twin(tensor);
    graph_.tensors[added].shape = shape_of(box);
    return added;
  }

  int move_operand(const Node& move, const Piece& piece, int operand,
                   std::vector<std::shared_ptr<const Node>>& nodes) {
    IndexMap map = map_of_operand(piece, graph_.tensors[operand].shape);
    const int moved = twin(operand, box_of(map.domain));
    nodes.push_back(move_node(move.op, std::move(map), {operand}, moved));
    return moved;
  }

  // The op, resolved again for the shapes that its tensors now have.
  Node reshaped_op(Node op) const {
    Compute& compute = std::get<Compute>(op.body);
    const TensorInfo& output = graph_.tensors[op.outputs[0]];
    Kernel kernel = std::move(compute.kernel);
    kernel.domain = std::nullopt;
    kernel.writes = {{output.type, output.shape}};
    std::vector<const TensorInfo*> inputs;
    for (const int input : op.inputs) {
      inputs.push_back(&graph_.tensors[input]);
      AccessWindow& window = kernel.reads.emplace_back().window;
      for (int axis = 0; axis < output.shape.rank(); ++axis) {
        const bool broadcast = inputs.back()->shape[axis] != output.shape[axis];
        window.push_back(broadcast ? AxisWindow::fixed({0, 1}) : AxisWindow{});
      }
    }
    compute = resolve(std::move(kernel), inputs, compute.hints);
    return op;
  }

  Program& program_;
  GraphLists& graph_;
  std::vector<TensorUse> uses_;
};

}  // namespace

void move_before_widening(Program& program) {
  // Checked mode knows the valid regions of the user's own tensors only.
  if (!program.at_least(Strategy::aliased) || program.plan.checked) return;
  MoveHoister hoister(program);
  std::vector<std::shared_ptr<const Node>> nodes;
  nodes.reserve(program.graph.nodes.size());
  bool changed = false;
  for (const auto& node : program.graph.nodes) changed |= hoister.add(node, nodes);
  if (!changed) return;
  program.graph.nodes = std::move(nodes);
  compose_moves(program);
}

}  // namespace mullion::detail
