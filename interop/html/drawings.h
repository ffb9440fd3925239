// The parts of a plan's page. Each gives HTML in which every user's name has been escaped.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "mullion/scheduler/steps.h"
#include "mullion/windows/detail/graph_data.h"

namespace mullion::detail {

// Of ops, tensors, buffers and copies. Nobody reads more, and browsers slow down.
inline constexpr std::size_t most_drawn = 2000;

// Safe in an element and in a quoted attribute. Longer text is cut, and ends in an ellipsis.
std::string html_text(std::string_view raw, std::size_t most_characters = 200);

struct Rect {
  double x = 0;
  double y = 0;
  double width = 0;
  double height = 0;
};

std::string svg_open(double width, double height);
std::string svg_rect(const Rect& rect, std::string_view classes);
std::string svg_text(double x, double y, std::string_view classes, std::string_view html);

// `tensors` are in the order of the graph's.
std::string draw_graph(const GraphLists& graph, const std::vector<TensorPlan>& tensors,
                       const std::vector<StepPlan>& steps, const std::vector<CopyPlan>& copies);
std::string draw_regions(const TensorPlan& tensor);
std::string draw_workspace(const std::vector<BufferPlan>& buffers, int waves);

}  // namespace mullion::detail
