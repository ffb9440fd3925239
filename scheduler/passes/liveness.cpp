// The order in which a group runs its stages, and the places in it where few bytes are live.
//
// The order is depth first from the outputs, with the deepest operand first. So in max(max(a, b),
// c) each of a, b and c is computed just before it is used, and three tensors are live at most,
// however long the chain and in whatever order the user wrote it.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "mullion/scheduler/passes/program.h"

namespace mullion::detail {
namespace {

// The longest path to each node from the inputs.
std::vector<int> heights_of(const Program& program) {
  std::vector<int> heights(program.graph.nodes.size());
  for (int node = 0; node < std::ssize(heights); ++node) {
    for (const int input : program.node(node).inputs) {
      const int producer = program.graph.tensors[input].producer;
      if (producer >= 0) heights[node] = std::max(heights[node], heights[producer] + 1);
    }
  }
  return heights;
}

// For each position in `nodes`, the last at which its results are in use.
std::vector<std::int64_t> last_uses(const Program& program, std::span<const int> nodes) {
  std::vector<std::int64_t> last(nodes.size());
  const auto by_rank = [&](int a, int b) { return program.ranks[a] < program.ranks[b]; };
  for (std::int64_t at = std::ssize(nodes) - 1; at >= 0; --at) {
    last[at] = at;
    for (const int output : program.node(nodes[at]).outputs) {
      for (const Use use : program.readers(output)) {
        const auto reader = std::lower_bound(nodes.begin(), nodes.end(), use.node, by_rank);
        if (reader == nodes.end() || *reader != use.node) continue;
        const std::int64_t position = reader - nodes.begin();
        const bool passes_on = is_transparent(program, program.node(use.node));
        last[at] = std::max(last[at], passes_on ? last[position] : position);
      }
    }
  }
  return last;
}

// What storing a node's results adds to the traffic: a read, and a write unless there is one
// already.
double bytes_to_store(const Program& program, const Node& node) {
  double bytes = 0;
  for (const int output : node.outputs) {
    bytes += static_cast<double>(program.demanded_bytes(output)) *
             (program.tensors[output].stored ? 1 : 2);
  }
  return bytes;
}

}  // namespace

void rank_nodes(Program& program) {
  std::vector<int>& ranks = program.ranks;
  ranks.resize(program.graph.nodes.size());
  if (!program.at_least(Strategy::fused)) return std::iota(ranks.begin(), ranks.end(), 0);
  constexpr int unseen = -2;
  constexpr int waiting = -1;
  std::fill(ranks.begin(), ranks.end(), unseen);
  const std::vector<int> heights = heights_of(program);
  std::vector<int> stack;
  for (int node = static_cast<int>(ranks.size()) - 1; node >= 0; --node) {
    const std::vector<int>& outputs = program.node(node).outputs;
    if (std::all_of(outputs.begin(), outputs.end(),
                    [&](int output) { return program.readers(output).empty(); }))
      stack.push_back(node);
  }
  for (int rank = 0; !stack.empty();) {
    const int node = stack.back();
    if (ranks[node] != unseen) {
      if (ranks[node] == waiting) ranks[node] = rank++;
      stack.pop_back();
      continue;
    }
    ranks[node] = waiting;
    const auto first = std::ssize(stack);
    for (const int input : program.node(node).inputs) {
      const int producer = program.graph.tensors[input].producer;
      if (producer >= 0 && ranks[producer] == unseen) stack.push_back(producer);
    }
    std::sort(stack.begin() + first, stack.end(),
              [&](int a, int b) { return std::pair(heights[a], -a) < std::pair(heights[b], -b); });
  }
}

bool is_transparent(const Program& program, const Node& node) {
  const int output = node.outputs[0];
  if (!program.can_be_listed(output)) return true;
  if (map_of(node) == nullptr) return false;
  const Box& window = window_of(program, node);
  return index_ns(program, node) == 0 || is_border(node, window);
}

void cut_after(Program& program, int node, const char* why) {
  const std::vector<int>& outputs = program.node(node).outputs;
  const auto last = std::find_if(outputs.rbegin(), outputs.rend(),
                                 [&](int output) { return program.demand[output].has_value(); });
  TensorState& state = program.tensors[*last];
  if (!std::exchange(state.cut, true)) state.why_cut = why;
}

std::vector<int> narrowest_cuts(const Program& program, std::span<const int> nodes,
                                std::span<const Interval> stretches) {
  std::vector<std::int64_t> last = last_uses(program, nodes);
  // Position k lies before node k.
  std::vector<double> live(nodes.size() + 1);
  for (std::int64_t at = 0; at < std::ssize(nodes); ++at) {
    const Node& node = program.node(nodes[at]);
    if (is_transparent(program, node)) last[at] = at;
    live[at + 1] += bytes_to_store(program, node);
    live[last[at] + 1] -= bytes_to_store(program, node);
  }
  std::partial_sum(live.begin(), live.end(), live.begin());

  std::vector<std::int64_t> cuts;
  for (const Interval stretch : stretches) {
    // Of cuts that are about as narrow, the one nearest the middle does the most good.
    const auto score = [&](std::int64_t at) {
      const auto sides = static_cast<double>((at - stretch.lo + 1) * (stretch.hi - at));
      return live[at] >= 1 ? live[at] / std::sqrt(std::sqrt(sides)) : HUGE_VAL;
    };
    std::int64_t best = stretch.lo;
    for (const std::int64_t at : stretch) best = score(at) < score(best) ? at : best;
    cuts.push_back(best);
  }
  std::vector<int> cut_nodes;
  for (std::int64_t at = 0; at < std::ssize(nodes); ++at) {
    const auto next = std::upper_bound(cuts.begin(), cuts.end(), at);
    if (next != cuts.end() && *next <= last[at]) cut_nodes.push_back(nodes[at]);
  }
  return cut_nodes;
}

}  // namespace mullion::detail
