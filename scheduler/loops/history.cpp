#include "mullion/scheduler/loops/history.h"

#include <algorithm>
#include <bit>

#include "mullion/core/detail/view_access.h"

namespace mullion::detail {
namespace {

// Shorter rows stay packed, so that kernels can run across them.
constexpr std::int64_t least_spread_row = 4 * cache_line;

bool is_one(const Term& term) {
  if (term.opcode != Opcode::constant) return false;
  return term.bits == (term.type == DType::f32   ? std::bit_cast<std::uint32_t>(1.0F)
                       : term.type == DType::f64 ? std::bit_cast<std::uint64_t>(1.0)
                                                 : 1);
}

// Whether each element of the result is that of the only operand, but for a NaN's payload.
bool changes_nothing(const Node& node, const GraphLists& body) {
  if (node.inputs.size() != 1 || node.outputs.size() != 1) return false;
  const TensorInfo& from = body.tensors[node.inputs[0]];
  const TensorInfo& to = body.tensors[node.outputs[0]];
  if (from.type != to.type || from.shape != to.shape || volume(to.shape) == 0) return false;
  if (const auto* move = std::get_if<Move>(&node.body)) {
    const std::vector<Product>& products = move->maps[0].products;
    const IndexMap identity = identity_map(to.shape);
    return move->maps[0].domain == to.shape && products.size() == 1 && products[0].source == 0 &&
           products[0].origin == identity.products[0].origin &&
           products[0].axes == identity.products[0].axes;
  }
  const auto* compute = std::get_if<Compute>(&node.body);
  if (compute == nullptr || !compute->expression ||
      !is_identity(compute->reads[0], from.shape, compute->domain)) {
    return false;
  }
  const std::vector<Term>& terms = compute->expression->terms;
  const Term& result = terms[compute->expression->results[0]];
  const bool times_one = result.opcode == Opcode::mul && is_one(terms[result.b]);
  return (times_one ? terms[result.a] : result).opcode == Opcode::tap;
}

// The state that a tensor of the body is a copy of, or -1.
int copied_state(const Iteration& iteration, int tensor) {
  const GraphLists& body = iteration.body;
  for (int producer = body.tensors[tensor].producer;
       producer >= 0 && changes_nothing(*body.nodes[producer], body);
       producer = body.tensors[tensor].producer) {
    tensor = body.nodes[producer]->inputs[0];
  }
  const auto at = std::find(body.inputs.begin(), body.inputs.end(), tensor) - body.inputs.begin();
  return at < iteration.states() ? static_cast<int>(at) : -1;
}

}  // namespace

std::vector<History> histories_of(const Iteration& iteration) {
  const int states = iteration.states();
  std::vector<int> older(states, -1);
  std::vector<bool> follows(states);
  for (int state = 0; state < states; ++state) {
    const int source = copied_state(iteration, iteration.body.outputs[state]);
    follows[state] = source >= 0 && older[source] < 0;
    if (follows[state]) older[source] = state;
  }
  std::vector<History> histories;
  std::vector<bool> placed(states);
  // What is left after the first round are states that go round in a circle.
  for (const bool circles : {false, true}) {
    for (int head = 0; head < states; ++head) {
      if (placed[head] || (follows[head] && !circles)) continue;
      History& history = histories.emplace_back();
      for (int state = head; state >= 0 && !placed[state]; state = older[state]) {
        history.states.push_back(state);
        placed[state] = true;
      }
      history.slots = history.ages() + 1;
    }
  }
  return histories;
}

// Spread rows start on cache lines, and are an odd number of them apart, as are planes and slots.
// So a stencil's taps fall into different sets of the cache.
std::int64_t lay_out(History& history, const TensorInfo& state, bool spread, std::int64_t start) {
  const int size = size_of(state.type.dtype);
  const Padding& widths = history.ghosts.widths;
  const Shape extents =
      widths.rank() > 0 ? shape_of(grow(box_of(state.shape), widths)) : state.shape;
  const auto odd_lines = [](std::int64_t bytes) {
    return checked_mul(ceil_div(bytes, cache_line) | 1, cache_line);
  };
  history.strides = extents;
  std::int64_t bytes = size;
  std::int64_t lead = 0;
  for (int axis = extents.rank() - 1; axis >= 0; --axis) {
    history.strides[axis] = bytes / size;
    lead += widths.rank() > 0 ? widths[axis].before * bytes : 0;
    bytes = checked_mul(bytes, extents[axis]);
    if (spread && bytes >= least_spread_row) bytes = odd_lines(bytes);
  }
  history.slot_bytes = odd_lines(checked_add(bytes, floor_mod(-lead, cache_line)));
  history.offset = checked_add(start, round_up(lead, cache_line));
  return checked_add(start, checked_mul(history.slot_bytes, history.own_slots()));
}

AnyView LoopMemory::own_slot(const History& history, int slot) const {
  AnyView view = results[history.states[0]];
  ViewAccess::data(view) = workspace + history.offset + slot * history.slot_bytes;
  ViewAccess::strides(view) = history.strides;
  return view;
}

bool LoopMemory::is_taken_over(const History& history) const {
  return std::any_of(history.states.begin(), history.states.end(),
                     [&](int state) { return operands[state].data() == results[state].data(); });
}

LoopMemory::Version LoopMemory::version(const History& history, std::int64_t number) const {
  if (number <= 0) return {operands[history.states[-number]]};
  const bool taken_over = is_taken_over(history);
  const std::int64_t age = (taken_over ? 0 : last) - number;
  const auto slot = static_cast<int>(floor_mod(age, history.slots));
  if (history.in_results ? slot < history.ages() : !taken_over && age < history.ages()) {
    return {results[history.states[slot]]};
  }
  return {own_slot(history, history.in_results ? slot - history.ages() : slot), true};
}

}  // namespace mullion::detail
