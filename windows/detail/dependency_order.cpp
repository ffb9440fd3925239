#include "mullion/windows/detail/dependency_order.h"

#include <algorithm>
#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/graph/depth_first_search.hpp>
#include <utility>

namespace mullion::detail {
namespace {

// An edge leads from an item to one that it needs.
using NeedsGraph = boost::compressed_sparse_row_graph<boost::directedS>;

// An item is finished after all that it needs. An edge back into the current path closes a cycle.
struct OrderVisitor : boost::default_dfs_visitor {
  Ordering* result = nullptr;
  std::vector<int>* path = nullptr;

  void discover_vertex(std::size_t item, const NeedsGraph&) const {
    path->push_back(static_cast<int>(item));
  }
  void finish_vertex(std::size_t item, const NeedsGraph&) const {
    path->pop_back();
    result->order.push_back(static_cast<int>(item));
  }
  void back_edge(NeedsGraph::edge_descriptor edge, const NeedsGraph& graph) const {
    if (!result->cycle.empty()) return;
    const auto needed = static_cast<int>(boost::target(edge, graph));
    result->cycle.assign(std::find(path->begin(), path->end(), needed), path->end());
  }
};

}  // namespace

Ordering dependency_order(int count, std::span<const Dependency> dependencies) {
  if (count == 0) return {};
  std::vector<std::pair<std::size_t, std::size_t>> edges;
  edges.reserve(dependencies.size());
  for (const Dependency& dependency : dependencies) {
    edges.emplace_back(dependency.after, dependency.before);
  }
  const NeedsGraph graph(boost::edges_are_unsorted_multi_pass, edges.begin(), edges.end(), count);
  Ordering result;
  std::vector<int> path;
  std::vector<boost::default_color_type> colours(count);
  boost::depth_first_search(graph, OrderVisitor{{}, &result, &path}, colours.data());
  if (!result.cycle.empty()) result.order.clear();
  return result;
}

}  // namespace mullion::detail
