// Makes one kernel of many expressions, so that what passes between them stays in registers.
//
// A *cluster* is the ops that become one kernel. Ops are visited from the outputs backwards, and a
// cluster's depth is its longest distance from them, so those of one depth are independent.
//
//   1. What adds no work is inlined at once: a tap (a slice, a pad, a shift) into all its readers,
//      and any other op into the deepest clusters that read it, if they compute each of its
//      elements once. Where there are several, they are joined. Where it has other readers too, it
//      becomes one more output of the cluster.
//   2. What is computed more than once if it is inlined, such as the operand of a stencil, is
//      priced: the loops with it, against those without it and its own. So is joining two clusters
//      that read the same tensor.
//
// In a corner detector, the first step puts the box sums with all that follows them. The second
// finds that their operands, the products of the gradients, are cheaper to repeat than to store,
// and that the gradients are not. Those it joins, since both read the image.
#include <algorithm>
#include <unordered_map>

#include "mullion/kernels/services.h"
#include "mullion/scheduler/passes/loop_shapes.h"
#include "mullion/scheduler/passes/passes.h"
#include "mullion/windows/detail/dependency_order.h"
#include "mullion/windows/expression/draft.h"

namespace mullion::detail {
namespace {

constexpr int most_cluster_terms = 2048;
constexpr int most_cluster_tensors = most_expression_inputs / 2;  // Each may need several windows.
constexpr std::size_t most_priced_readers = 4;
// About what a trip through scratch costs, in operations on elements of the same size.
constexpr double trip_terms = 8;

// The terms that do work, and the widest of all.
struct Bulk {
  int terms = 0;
  int bytes = 1;

  explicit Bulk(const Expression& expression) {
    const bool loads = !views_of(expression).empty();
    for (const Term& term : expression.terms) {
      terms += term.a >= 0 && term.opcode != Opcode::reinterpret ? 1 : 0;
      // The offsets of loads are i64 in name alone.
      if (term.type != DType::i64 || !loads) bytes = std::max(bytes, size_of(term.type));
    }
  }
};

struct Cluster {
  // Its ops as one. While `draft` is newer, only the first of them.
  std::shared_ptr<const Node> node;
  std::unique_ptr<Draft> draft;
  std::vector<int> members;  // Nodes of the program.
  Box window;
  std::optional<Bulk> bulk;  // If others may be inlined into it.
  int depth = 0;
  int merged_into = -1;
  double price = -1;  // Of all its loops, once it is known.
};

const Expression& expression_of(const Node& node) { return *kernel_of(node)->expression; }

// Whether the axis holds a few planes, or the channels of a pixel, which a loop unrolls.
bool is_short(const Box& window, int axis) {
  return window[axis].extent() <= (axis + 1 == window.rank() ? 2 : 1) * most_planes;
}

// The last axis that is not short, or else the last of all.
int long_axis(const Box& window) {
  int axis = window.rank() - 1;
  while (axis >= 0 && is_short(window, axis)) --axis;
  return axis >= 0 ? axis : window.rank() - 1;
}

class Inliner {
 public:
  explicit Inliner(Program& program)
      : program_(program), tensors_(program.graph.tensors), readers_(tensors_.size()) {}

  void run() {
    clusters_.reserve(program_.graph.nodes.size());
    for (int node = static_cast<int>(program_.graph.nodes.size()) - 1; node >= 0; --node)
      visit(node);
    for (Cluster& cluster : clusters_) settle(cluster);
    std::vector<int> order;
    for (int index = 0; index < std::ssize(clusters_); ++index) {
      if (clusters_[index].merged_into < 0) order.push_back(index);
    }
    std::stable_sort(order.begin(), order.end(),
                     [&](int a, int b) { return clusters_[a].depth < clusters_[b].depth; });
    for (auto level = order.begin(); level != order.end();) {
      const int depth = clusters_[*level].depth;
      const auto end = std::find_if(level, order.end(),
                                    [&](int index) { return clusters_[index].depth > depth; });
      for (auto index = level; index != end; ++index) inline_if_cheaper(*index);
      join_siblings({level, end});
      level = end;
    }
    write_nodes();
  }

 private:
  bool must_stay(int tensor) const {
    const TensorState& state = program_.tensors[tensor];
    return state.cut || state.must_overwrite || state.view;
  }

  // The clusters that read a tensor, each once.
  const std::vector<int>& readers_of(int tensor) {
    std::vector<int>& readers = readers_[tensor];
    for (int& reader : readers) {
      while (clusters_[reader].merged_into >= 0) reader = clusters_[reader].merged_into;
    }
    std::sort(readers.begin(), readers.end());
    readers.erase(std::unique(readers.begin(), readers.end()), readers.end());
    return readers;
  }
  void note_reads(int cluster, const Node& node) {
    for (const int input : node.inputs) readers_[input].push_back(cluster);
  }
  // Clusters are joined only if they lead to the same place. Otherwise they would tie together
  // groups that could each have kept their operand in the cache.
  bool may_join(int a, int b) {
    const auto first_reader = [&](int cluster) {
      const std::vector<int>& readers = readers_of(clusters_[cluster].node->outputs.back());
      return readers.empty() ? -1 : readers[0];
    };
    const Cluster& x = clusters_[a];
    const Cluster& y = clusters_[b];
    return x.bulk && y.bulk && x.depth == y.depth && x.window == y.window &&
           kernel_of(*x.node)->domain == kernel_of(*y.node)->domain &&
           first_reader(a) == first_reader(b);
  }

  // It is so cheap that repeating it may pay, which joining it would rule out.
  bool may_yet_be_inlined(int index) {
    const int tensor = clusters_[index].node->outputs.back();
    return clusters_[index].bulk->terms <= trip_terms / 4 && !program_.tensors[tensor].output;
  }

  Draft& draft_of(int index) {
    Cluster& cluster = clusters_[index];
    if (!cluster.draft)
      cluster.draft = std::make_unique<Draft>(*cluster.node, cluster.window, tensors_);
    return *cluster.draft;
  }

  // Whether vectors can be loaded along the window's long axis.
  bool reads_along_rows(const Node& node, const Box& window) const {
    const std::vector<Access>& reads = kernel_of(node)->reads;
    for (std::size_t k = 0; k < reads.size(); ++k) {
      double pixel = 1;
      for (int a = reads[k].axes.rank() - 1; a >= 0; --a) {
        const Axis& axis = reads[k].axes[a];
        const bool runs = axis.domain_axis >= 0 && axis.domain_axis == long_axis(window);
        if (runs && pixel * static_cast<double>(axis.scale) > widest_pixel) return false;
        pixel *= static_cast<double>(tensors_[node.inputs[k]].shape[a]);
      }
    }
    return true;
  }

  // The node with an expression, if it is one or can be read as one.
  std::shared_ptr<const Node> as_expression(const std::shared_ptr<const Node>& node,
                                            const Box& window) const {
    if (program_.tensors[node->outputs[0]].must_overwrite) return nullptr;
    if (is_expression(*node)) return node;
    if (map_of(*node) == nullptr || program_.tensors[node->outputs[0]].view) return nullptr;
    std::optional<Node> taps =
        move_as_taps(*node, window_of(program_, *node), tensors_, most_planes);
    if (!taps || !reads_along_rows(*taps, window)) return nullptr;
    return std::make_shared<const Node>(std::move(*taps));
  }

  // Without staging, no window may outgrow the padding that was made for it.
  bool keeps_padding(const Node& producer, const Draft& draft,
                     const Draft::Inlining& inlining) const {
    if (program_.plan.allow_staging) return true;
    const auto& compute = *kernel_of(producer);
    for (std::size_t k = 0; k < compute.reads.size(); ++k) {
      if (!is_identity(compute.reads[k], tensors_[producer.inputs[k]].shape, compute.domain))
        return false;
    }
    return draft.is_in_step(producer, inlining);
  }

  std::optional<Draft::Inlining> plan_inlining(const Node& producer, Draft& draft,
                                               int only = -1) const {
    std::optional<Draft::Inlining> inlining = draft.plan_inlining(producer, only);
    if (!inlining || !keeps_padding(producer, draft, *inlining)) return std::nullopt;
    const auto added = inlining->copies.size() * expression_of(producer).terms.size();
    const bool fits = draft.terms() + added <= most_cluster_terms &&
                      draft.fits_with(producer, *inlining, most_cluster_tensors);
    return fits ? inlining : std::nullopt;
  }

  // How many elements of a producer a draft computes. Unrolling shares those of short axes.
  static double evaluations(const Draft& draft, const Draft::Inlining& inlining) {
    double all = 0;
    for (const Draft::Inlining::Copy& copy : inlining.copies) {
      const auto& axes = draft.position(copy.position).axes;
      double count = 1;
      for (int d = 0; d < draft.window().rank(); ++d) {
        const auto* axis = std::find_if(axes.begin(), axes.end(),
                                        [&](const Axis& a) { return a.domain_axis == d; });
        const auto extent = static_cast<double>(draft.window()[d].extent());
        count *= axis != axes.end()            ? extent / static_cast<double>(axis->divisor)
                 : is_short(draft.window(), d) ? 1
                                               : extent;
      }
      all += count;
    }
    return all;
  }

  // All run in the lanes of the widest, so the narrower of the two may lose more than a trip costs.
  static bool suits_lanes(const Bulk& a, const Bulk& b) {
    const auto [narrow, wide] =
        std::minmax(a, b, [](const Bulk& x, const Bulk& y) { return x.bytes < y.bytes; });
    return narrow.terms * (wide.bytes - narrow.bytes) <= trip_terms * wide.bytes;
  }

  void add_member(int index, int node, const Node& expression) {
    Cluster& cluster = clusters_[index];
    const Bulk bulk(expression_of(expression));
    cluster.bulk->terms += bulk.terms;
    cluster.bulk->bytes = std::max(cluster.bulk->bytes, bulk.bytes);
    cluster.members.push_back(node);
    note_reads(index, expression);
  }

  // Into all its readers or none: what is stored anyway is best read where it lies.
  bool inline_tap(int node, const Node& tap) {
    const int tensor = tap.outputs[0];
    if (program_.tensors[tensor].output) return false;
    const std::vector<int> readers = readers_of(tensor);
    std::vector<Draft::Inlining> inlinings;
    for (const int reader : readers) {
      // Moves alone are left to the copy engine.
      if (!clusters_[reader].bulk || is_bare_move(clusters_[reader])) return false;
      std::optional<Draft::Inlining> inlining = plan_inlining(tap, draft_of(reader));
      if (!inlining) return false;
      inlinings.push_back(std::move(*inlining));
    }
    for (std::size_t k = 0; k < readers.size(); ++k) {
      draft_of(readers[k]).inline_producer(tap, inlinings[k]);
      add_member(readers[k], node, tap);
    }
    return true;
  }

  // The part of a move that a position reads, if it has one index on some axes.
  static std::optional<Box> fixed_part(const Access& position, const Box& window) {
    Box part = window;
    for (int a = 0; a < window.rank(); ++a) {
      const Axis& axis = position.axes[a];
      if (axis.domain_axis < 0) part[a] = {axis.offset, axis.offset + axis.size};
    }
    return part != window && contains(window, part) ? std::optional(part) : std::nullopt;
  }

  // A move that is no tap may still be one for each index at which it is read, as when a sum takes
  // the planes of a concat, or the 4 by 4 blocks of a reshape. Into all its readers or none.
  bool inline_at_fixed_indices(int node, const Box& window) {
    const Node& move = program_.node(node);
    const int tensor = move.outputs[0];
    const std::vector<int> readers = readers_of(tensor);
    if (program_.tensors[tensor].output || map_of(move)->domain != tensors_[tensor].shape)
      return false;
    std::vector<Draft> drafts;
    std::vector<std::pair<int, Node>> taps;
    for (const int reader : readers) {
      if (!clusters_[reader].bulk || is_bare_move(clusters_[reader])) return false;
      const std::vector<int> positions = draft_of(reader).positions_on(tensor);
      if (positions.empty() || !fixed_part(draft_of(reader).position(positions[0]), window))
        return false;
      Draft& draft = drafts.emplace_back(draft_of(reader));
      for (const int position : positions) {
        const std::optional<Box> part = fixed_part(draft.position(position), window);
        std::optional<Node> tap = part ? move_as_taps(move, *part, tensors_, 0) : std::nullopt;
        if (!tap || !reads_along_rows(*tap, *part)) return false;
        const std::optional<Draft::Inlining> inlining = plan_inlining(*tap, draft, position);
        if (!inlining) return false;
        draft.inline_producer(*tap, *inlining);
        taps.emplace_back(reader, std::move(*tap));
      }
    }
    for (std::size_t k = 0; k < readers.size(); ++k) draft_of(readers[k]) = std::move(drafts[k]);
    for (const auto& [reader, tap] : taps) add_member(reader, node, tap);
    return true;
  }

  bool is_bare_move(const Cluster& cluster) const {
    return cluster.members.size() == 1 && !is_expression(program_.node(cluster.members[0]));
  }

  void merge(int into, int from) {
    Cluster& kept = clusters_[into];
    Cluster& other = clusters_[from];
    kept.members.insert(kept.members.end(), other.members.begin(), other.members.end());
    kept.bulk->terms += other.bulk->terms;
    kept.bulk->bytes = std::max(kept.bulk->bytes, other.bulk->bytes);
    other = {.merged_into = into};
  }

  bool inline_for_free(int node, const Node& producer, const Box& window) {
    const int tensor = producer.outputs[0];
    std::vector<int> deepest = readers_of(tensor);
    const int depth = depth_of_readers(producer);
    const bool kept =
        std::erase_if(deepest, [&](int reader) { return clusters_[reader].depth < depth; }) > 0 ||
        program_.tensors[tensor].output;
    if (deepest.empty() || std::ssize(deepest) > most_expression_outputs) return false;
    const Bulk bulk(expression_of(producer));
    int terms = 0;
    int inputs = 0;
    int outputs = kept ? 1 : 0;
    std::optional<Draft::Inlining> inlining;
    for (const int reader : deepest) {
      if (!clusters_[reader].bulk || !suits_lanes(bulk, *clusters_[reader].bulk) ||
          (reader != deepest[0] && !may_join(deepest[0], reader))) {
        return false;
      }
      Draft& draft = draft_of(reader);
      inlining = plan_inlining(producer, draft);
      if (!inlining ||
          evaluations(draft, *inlining) > 1.05 * static_cast<double>(volume(shape_of(window))))
        return false;
      if (!kept && deepest.size() == 1) continue;
      if (deepest.size() > 1 && may_yet_be_inlined(reader)) return false;
      terms += draft.terms() + static_cast<int>(expression_of(producer).terms.size());
      inputs += draft.open_leaves();
      outputs += draft.outputs();
      if (!draft.is_in_step(producer, *inlining) || draft.window() != window ||
          terms > most_cluster_terms ||
          inputs + std::ssize(expression_of(producer).taps) > most_expression_inputs ||
          outputs > most_expression_outputs) {
        return false;
      }
    }
    Draft& draft = draft_of(deepest[0]);
    for (std::size_t k = 1; k < deepest.size(); ++k) {
      draft.absorb(draft_of(deepest[k]));
      merge(deepest[0], deepest[k]);
    }
    draft.inline_producer(producer,
                          deepest.size() > 1 ? *draft.plan_inlining(producer) : *inlining);
    if (kept) draft.keep_inlined(producer);
    std::erase(readers_[tensor], deepest[0]);
    add_member(deepest[0], node, producer);
    return true;
  }

  int depth_of_readers(const Node& node) {
    int depth = -1;
    for (const int output : node.outputs) {
      for (const int reader : readers_of(output)) depth = std::max(depth, clusters_[reader].depth);
    }
    return depth;
  }

  // Whether a move changes what lies side by side. If not, its producers can write into its result.
  bool rearranges_rows(const Node& move, const Box& window) const {
    int last = window.rank() - 1;
    while (last > 0 && window[last].extent() == 1) --last;
    const std::vector<Access>& reads = kernel_of(move)->reads;
    return window.rank() > 0 && std::any_of(reads.begin(), reads.end(), [&](const Access& read) {
             return read.axes.rank() == 0 || read.axes.back().domain_axis != last ||
                    read.axes.back().scale != 1;
           });
  }

  void visit(int index) {
    const std::shared_ptr<const Node>& node = program_.graph.nodes[index];
    const int output = node->outputs[0];
    const Box& window =
        map_of(*node) != nullptr ? *program_.demand[output] : window_of(program_, *node);
    std::shared_ptr<const Node> expression = as_expression(node, window);
    std::optional<Bulk> bulk;
    if (expression != nullptr) bulk.emplace(expression_of(*expression));
    const bool is_tap = bulk && bulk->terms == 0;
    if (map_of(*node) != nullptr && !is_tap && !must_stay(output) &&
        inline_at_fixed_indices(index, window)) {
      return;
    }
    if (bulk && !must_stay(output) &&
        (is_tap ? inline_tap(index, *expression) : inline_for_free(index, *expression, window))) {
      return;
    }
    if (bulk && expression != node && !rearranges_rows(*expression, window)) bulk.reset();
    const int depth = depth_of_readers(*node) + 1;
    clusters_.push_back({bulk ? expression : node, nullptr, {index}, window, bulk, depth});
    note_reads(static_cast<int>(clusters_.size()) - 1, *node);
  }

  // Brings a cluster's node up to date. A move that took in nothing stays a move.
  void settle(Cluster& cluster) {
    if (cluster.merged_into >= 0 || !cluster.bulk) return;
    if (is_bare_move(cluster)) {
      cluster.node = program_.graph.nodes[cluster.members[0]];
      cluster.bulk.reset();
    } else if (cluster.members.size() > 1 ||
               (program_.plan.allow_staging && has_gaps(*cluster.node))) {
      cluster.node = finished(draft_of(static_cast<int>(&cluster - clusters_.data())));
    }
    cluster.draft = nullptr;
  }

  std::shared_ptr<const Node> finished(const Draft& draft) const {
    auto node = std::make_shared<Node>(draft.finish());
    shape_kernel(program_, *node, draft.window());
    return node;
  }

  double price_of(const Node& node, const Box& window) const {
    const Compute* compute = kernel_of(node);
    std::optional<Node> shaped;
    if (compute->kernel.options.cost == 0) {
      shape_kernel(program_, shaped.emplace(node), window);
      compute = kernel_of(*shaped);
    }
    return compute->kernel.options.cost * static_cast<double>(volume(shape_of(window)));
  }
  double price_of(int index) {
    Cluster& cluster = clusters_[index];
    if (cluster.price < 0) cluster.price = price_of(*cluster.node, cluster.window);
    return cluster.price;
  }

  // Copies in different columns share no terms, whatever is unrolled.
  bool is_hopeless(const Cluster& producer, const Cluster& reader) const {
    const Compute& compute = *kernel_of(*reader.node);
    const std::vector<int>& outputs = producer.node->outputs;
    std::vector<std::int64_t> columns;
    for (const Tap& tap : compute.expression->taps) {
      if (std::count(outputs.begin(), outputs.end(), reader.node->inputs[tap.input]) == 0) continue;
      const PerAxis<Axis>& axes = compute.reads[tap.input].axes;
      for (int a = 0; a < axes.rank(); ++a) {
        const std::int64_t column = axes[a].offset + tap.at[a];
        if (axes[a].domain_axis == long_axis(reader.window) && axes[a].scale == 1 &&
            std::count(columns.begin(), columns.end(), column) == 0) {
          columns.push_back(column);
        }
      }
    }
    return producer.bulk->terms * (static_cast<double>(columns.size()) - 1) > 2 * trip_terms;
  }

  void inline_if_cheaper(int index) {
    const Cluster& cluster = clusters_[index];
    if (!cluster.bulk) return;
    const Node& producer = *cluster.node;
    std::vector<int> readers;
    for (const int output : producer.outputs) {
      if (must_stay(output) || program_.tensors[output].output) return;
      for (const int reader : readers_of(output)) {
        if (!clusters_[reader].bulk || readers.size() > most_priced_readers) return;
        if (is_hopeless(cluster, clusters_[reader])) return;
        if (std::count(readers.begin(), readers.end(), reader) == 0) readers.push_back(reader);
      }
    }
    std::vector<std::shared_ptr<const Node>> trials;
    double gain = 0;
    for (const int reader : readers) {
      Draft draft(*clusters_[reader].node, clusters_[reader].window, tensors_);
      const auto inlining = plan_inlining(producer, draft);
      if (!inlining) return;
      draft.inline_producer(producer, *inlining);
      trials.push_back(finished(draft));
      gain += price_of(reader) - price_of(*trials.back(), draft.window());
      if (gain + price_of(index) <= 0) return;
    }
    for (std::size_t k = 0; k < readers.size(); ++k) {
      Cluster& reader = clusters_[readers[k]];
      reader.node = trials[k];
      reader.price = -1;
      reader.bulk.emplace(expression_of(*reader.node));
      reader.members.insert(reader.members.end(), cluster.members.begin(), cluster.members.end());
      note_reads(readers[k], producer);
    }
    if (!readers.empty()) clusters_[index] = {.merged_into = readers[0]};
  }

  // Each cluster is tried with the last one before it that reads the same tensor.
  void join_siblings(std::span<const int> level) {
    std::unordered_map<int, int> last_readers;
    for (int index : level) {
      if (level.size() == 1 || !clusters_[index].bulk) continue;
      const std::vector<int> inputs = clusters_[index].node->inputs;
      for (const int input : inputs) {
        const auto other = last_readers.find(input);
        if (other == last_readers.end()) continue;
        if (join_if_cheaper(other->second, index)) index = other->second;
        break;
      }
      for (const int input : inputs) last_readers[input] = index;
    }
  }

  bool join_if_cheaper(int a, int b) {
    if (!may_join(a, b) || !program_.plan.allow_staging) return false;
    const Node& x = *clusters_[a].node;
    const Node& y = *clusters_[b].node;
    if (std::ssize(x.outputs) + std::ssize(y.outputs) > most_expression_outputs ||
        std::ssize(x.inputs) + std::ssize(y.inputs) > most_cluster_tensors ||
        expression_of(x).terms.size() + expression_of(y).terms.size() > most_cluster_terms) {
      return false;
    }
    Draft draft(x, clusters_[a].window, tensors_);
    draft.absorb(Draft(y, clusters_[b].window, tensors_));
    std::shared_ptr<const Node> both = finished(draft);
    if (price_of(*both, draft.window()) >= 0.995 * (price_of(a) + price_of(b))) return false;
    merge(a, b);
    clusters_[a].node = std::move(both);
    clusters_[a].price = -1;
    return true;
  }

  // Keeps the user's order as far as it can.
  void write_nodes() {
    std::erase_if(clusters_, [](const Cluster& cluster) { return cluster.merged_into >= 0; });
    std::reverse(clusters_.begin(), clusters_.end());
    std::vector<int> producers(tensors_.size(), -1);
    for (int index = 0; index < std::ssize(clusters_); ++index) {
      for (const int output : clusters_[index].node->outputs) producers[output] = index;
    }
    std::vector<Dependency> dependencies;
    for (int index = 0; index < std::ssize(clusters_); ++index) {
      for (const int input : clusters_[index].node->inputs) {
        if (producers[input] >= 0) dependencies.push_back({producers[input], index});
      }
    }
    std::vector<std::shared_ptr<const Node>> nodes;
    const Ordering ordering = dependency_order(static_cast<int>(clusters_.size()), dependencies);
    nodes.reserve(clusters_.size());
    for (const int index : ordering.order) nodes.push_back(with_parts(clusters_[index]));
    program_.graph.nodes = std::move(nodes);
  }

  std::shared_ptr<const Node> with_parts(Cluster& cluster) const {
    std::vector<int>& members = cluster.members;
    if (cluster.node == program_.graph.nodes[members[0]]) return cluster.node;
    std::sort(members.begin(), members.end());
    members.erase(std::unique(members.begin(), members.end()), members.end());
    auto node = std::make_shared<Node>(*cluster.node);
    for (const int member : members) node->parts.push_back(program_.graph.nodes[member]);
    node->op = node->parts.back()->op;
    return node;
  }

  Program& program_;
  std::span<const TensorInfo> tensors_;
  std::vector<std::vector<int>> readers_;  // Of each tensor: clusters, some of them since merged.
  std::vector<Cluster> clusters_;
};

}  // namespace

void inline_expressions(Program& program) {
  const std::vector<std::shared_ptr<const Node>>& nodes = program.graph.nodes;
  if (!program.at_least(Strategy::fused) ||
      std::none_of(nodes.begin(), nodes.end(),
                   [](const auto& node) { return is_expression(*node); })) {
    return;
  }
  Inliner(program).run();  // The next pass prunes.
}

}  // namespace mullion::detail
