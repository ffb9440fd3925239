// The graph, laid out twice over: the boxes of each step among themselves, and then the steps.
#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "mullion/core/detail/text.h"
#include "mullion/interop/html/drawings.h"
#include "mullion/interop/html/layout.h"
#include "mullion/scheduler/report/table.h"
#include "mullion/windows/detail/dependency_order.h"

namespace mullion::detail {
namespace {

constexpr double box_width = 176;
constexpr double box_height = 40;
constexpr double box_gap = 22;
constexpr double frame_side = 34;  // Room for the edges that pass beside the boxes.
constexpr double frame_top = 28;
constexpr double page_margin = 40;

// An op, an input or a constant.
struct GraphBox {
  std::string op;
  int tensor = 0;  // Its first output.
  std::size_t outputs = 1;
  std::vector<int> sources;  // Boxes, which come before it.
  int step = -1;
  bool copies = false;
  Rect rect = {0, 0, box_width, box_height};
};

std::vector<GraphBox> make_boxes(const GraphLists& graph, const std::vector<StepPlan>& steps,
                                 const std::vector<CopyPlan>& copies) {
  std::vector<GraphBox> boxes;
  std::unordered_map<std::string_view, int> box_of_tensor;
  const auto box_for = [&](int id) {
    const TensorInfo& tensor = graph.tensors[id];
    const auto [entry, fresh] = box_of_tensor.try_emplace(tensor.name, boxes.size());
    if (fresh) boxes.push_back({tensor.constant ? "constant" : "input", id});
    return entry->second;
  };
  for (std::size_t i = 0; i < std::min(graph.inputs.size(), most_drawn); ++i)
    box_for(graph.inputs[i]);
  for (std::size_t i = 0; i < std::min(graph.nodes.size(), most_drawn); ++i) {
    const Node& node = *graph.nodes[i];
    GraphBox box = {node.op, node.outputs[0], node.outputs.size()};
    for (const int id : node.inputs) box.sources.push_back(box_for(id));
    for (const int id : node.outputs) box_of_tensor[graph.tensors[id].name] = boxes.size();
    boxes.push_back(std::move(box));
  }
  const auto op_making = [&](const std::string& name) -> GraphBox* {
    const auto entry = box_of_tensor.find(name);
    const bool found = entry != box_of_tensor.end() && !boxes[entry->second].sources.empty();
    return found ? &boxes[entry->second] : nullptr;
  };
  // Backwards, so that an op whose outputs are made by several steps is drawn in the first.
  for (int step = static_cast<int>(steps.size()) - 1; step >= 0; --step) {
    for (const StagePlan& stage : steps[step].stages) {
      for (const std::string& name : stage.tensors) {
        if (GraphBox* box = op_making(name)) box->step = step;
      }
    }
  }
  for (const CopyPlan& copy : copies) {
    if (GraphBox* box = op_making(copy.tensor)) box->copies = true;
  }
  return boxes;
}

// A move that became a view, or part of another, is drawn in the step of its readers if they agree.
void adopt_vanished_ops(std::vector<GraphBox>& boxes) {
  constexpr int unread = -2;
  std::vector<int> readers_step(boxes.size(), unread);
  for (int i = static_cast<int>(boxes.size()) - 1; i >= 0; --i) {
    GraphBox& box = boxes[i];
    if (box.step < 0 && !box.sources.empty()) box.step = std::max(readers_step[i], -1);
    for (const int source : box.sources) {
      int& step = readers_step[source];
      step = step == unread || step == box.step ? box.step : -1;
    }
  }
}

// The boxes of each step, and each other box alone, in the order of their last boxes.
std::vector<std::vector<int>> make_clusters(const std::vector<GraphBox>& boxes) {
  std::map<int, std::vector<int>> by_step;
  for (int i = 0; i < std::ssize(boxes); ++i) {
    by_step[boxes[i].step >= 0 ? boxes[i].step : -1 - i].push_back(i);
  }
  std::vector<std::vector<int>> clusters;
  clusters.reserve(by_step.size());
  for (auto& entry : by_step) clusters.push_back(std::move(entry.second));
  std::sort(clusters.begin(), clusters.end(),
            [](const auto& a, const auto& b) { return a.back() < b.back(); });
  return clusters;
}

std::vector<int> cluster_of_each_box(const std::vector<std::vector<int>>& clusters,
                                     std::size_t boxes) {
  std::vector<int> cluster_of(boxes);
  for (int cluster = 0; cluster < std::ssize(clusters); ++cluster) {
    for (const int member : clusters[cluster]) cluster_of[member] = cluster;
  }
  return cluster_of;
}

// Puts each cluster after those that it reads. They stay as they are if they read each other.
void sort_clusters(std::vector<std::vector<int>>& clusters, const std::vector<GraphBox>& boxes) {
  const std::vector<int> cluster_of = cluster_of_each_box(clusters, boxes.size());
  std::vector<Dependency> edges;
  for (std::size_t box = 0; box < boxes.size(); ++box) {
    for (const int source : boxes[box].sources) {
      if (cluster_of[source] != cluster_of[box])
        edges.push_back({cluster_of[source], cluster_of[box]});
    }
  }
  const Ordering ordering = dependency_order(static_cast<int>(clusters.size()), edges);
  if (!ordering.cycle.empty()) return;
  std::vector<std::vector<int>> sorted;
  sorted.reserve(clusters.size());
  for (const int cluster : ordering.order) sorted.push_back(std::move(clusters[cluster]));
  clusters = std::move(sorted);
}

// Places the boxes relative to their frame, and gives the frame's size.
Rect place_cluster(const std::vector<int>& cluster, std::vector<GraphBox>& boxes) {
  if (boxes[cluster[0]].step < 0) return boxes[cluster[0]].rect;
  std::vector<LayoutItem> items;
  for (const int member : cluster) {
    LayoutItem& item = items.emplace_back(LayoutItem{boxes[member].rect});
    for (const int source : boxes[member].sources) {
      const auto at = std::lower_bound(cluster.begin(), cluster.end(), source);
      if (*at == source) item.above.push_back(static_cast<int>(at - cluster.begin()));
    }
  }
  const Rect inside = place_in_rows(items, box_gap);
  for (std::size_t i = 0; i < cluster.size(); ++i) {
    boxes[cluster[i]].rect.x = items[i].rect.x + frame_side;
    boxes[cluster[i]].rect.y = items[i].rect.y + frame_top;
  }
  return {0, 0, inside.width + 2 * frame_side, inside.height + frame_top + 12};
}

std::vector<LayoutItem> make_frames(const std::vector<std::vector<int>>& clusters,
                                    std::vector<GraphBox>& boxes) {
  const std::vector<int> cluster_of = cluster_of_each_box(clusters, boxes.size());
  std::vector<LayoutItem> frames;
  for (const std::vector<int>& cluster : clusters) {
    LayoutItem& frame = frames.emplace_back(LayoutItem{place_cluster(cluster, boxes)});
    for (const int member : cluster) {
      for (const int source : boxes[member].sources) frame.above.push_back(cluster_of[source]);
    }
  }
  return frames;
}

std::string frame_svg(const Rect& rect, int index, const StepPlan& step, std::size_t ops) {
  std::string label = text("step ", index);
  if (step.tile.rank() > 0) label += ": " + extents(step.tile);
  return text("<g><title>", label, ", ", counted(step.tiles, "tile"), ", ",
              counted(step.threads, "thread"), "</title>",
              svg_rect(rect, step.computes && ops > 1 ? "frame fused" : "frame"),
              svg_text(rect.x + 10, rect.y + 18, "caption", label), "</g>");
}

// An edge that would run behind other boxes goes around their right side instead.
std::string edge_svg(const Rect& from, const Rect& to) {
  const double drop = to.y - from.y - box_height;
  if (std::abs(to.x - from.x) < box_width / 4 && drop > box_gap + frame_top + box_height) {
    const double out = std::max(from.x, to.x) + box_width + std::min(20 + drop / 12, 64.0);
    const double y0 = from.y + box_height / 2;
    const double y1 = to.y + box_height / 2;
    return text("<path class='edge far' d='M", from.x + box_width, ' ', y0, 'C', out, ' ', y0, ' ',
                out, ' ', y1, ' ', to.x + box_width, ' ', y1, "'/>");
  }
  const double x0 = from.x + box_width / 2;
  const double x1 = to.x + box_width / 2;
  return text("<path class='edge' d='M", x0, ' ', from.y + box_height, 'C', x0, ' ',
              to.y - drop / 2, ' ', x1, ' ', to.y - drop / 2, ' ', x1, ' ', to.y, "'/>");
}

std::string_view box_class(const GraphBox& box, const TensorPlan& tensor) {
  if (box.copies) return "op copy";
  if (box.sources.empty() || tensor.storage == Storage::output) return "op port";
  return tensor.storage == Storage::none || tensor.storage == Storage::alias ? "op free" : "op";
}

std::string box_svg(const GraphBox& box, const TensorPlan& tensor) {
  const std::string more = box.outputs > 1 ? text(" +", box.outputs - 1) : "";
  const double centre = box.rect.x + box_width / 2;
  return text(
      "<a href='#t", box.tensor, "'><title>", html_text(printable(tensor.name)), ": ",
      html_text(storage_text(tensor)), "</title>", svg_rect(box.rect, box_class(box, tensor)),
      svg_text(centre, box.rect.y + 17, "name", html_text(printable(tensor.name), 18) + more),
      svg_text(centre, box.rect.y + 32, "kind",
               html_text(printable(box.op) + " " + text(tensor.type.dtype, tensor.shape), 31)),
      "</a>");
}

}  // namespace

std::string draw_graph(const GraphLists& graph, const std::vector<TensorPlan>& tensors,
                       const std::vector<StepPlan>& steps, const std::vector<CopyPlan>& copies) {
  std::vector<GraphBox> boxes = make_boxes(graph, steps, copies);
  adopt_vanished_ops(boxes);
  std::vector<std::vector<int>> clusters = make_clusters(boxes);
  sort_clusters(clusters, boxes);
  std::vector<LayoutItem> frames = make_frames(clusters, boxes);
  const Rect whole = place_in_rows(frames, box_gap);

  // It shrinks to fit its panel, but not so far that it cannot be read.
  std::string svg = text("<div style='min-width: ", fixed_point(0.6 * whole.width, 0), "px'>") +
                    svg_open(whole.width + 2 * page_margin, whole.height + 8) +
                    text("<g transform='translate(", page_margin, " 4)'>");
  for (std::size_t i = 0; i < clusters.size(); ++i) {
    for (const int member : clusters[i]) {
      boxes[member].rect.x += frames[i].rect.x;
      boxes[member].rect.y += frames[i].rect.y;
    }
    const int step = boxes[clusters[i][0]].step;
    if (step >= 0) svg += frame_svg(frames[i].rect, step, steps[step], clusters[i].size());
  }
  for (const GraphBox& box : boxes) {
    for (const int source : box.sources) svg += edge_svg(boxes[source].rect, box.rect);
  }
  for (const GraphBox& box : boxes) svg += box_svg(box, tensors[box.tensor]);
  return svg += "</g></svg></div>";
}

}  // namespace mullion::detail
