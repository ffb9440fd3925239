#include "mullion/windows/detail/source_boxes.h"

#include <algorithm>

#include "mullion/core/detail/walk.h"
#include "mullion/windows/detail/runs.h"

namespace mullion::detail {
namespace {

// The runs that have an element in `span`, in groups whose sources do not touch.
std::vector<std::vector<Run>> group_by_source(const MapAxis& axis, Interval span) {
  std::vector<std::pair<Interval, const Run*>> reads;
  for (const Run& run : axis.runs) {
    Interval values;
    clip(run, span, [&](const Run& part) { values = hull(values, values_of(part)); });
    if (!values.is_empty()) reads.emplace_back(values, &run);
  }
  std::sort(reads.begin(), reads.end(),
            [](const auto& a, const auto& b) { return a.first.lo < b.first.lo; });
  std::vector<std::vector<Run>> groups;
  Interval last;
  for (const auto& [values, run] : reads) {
    const bool apart = groups.empty() || (axis.source_axis >= 0 && values.lo > last.hi);
    if (apart) groups.emplace_back();
    last = apart ? values : hull(last, values);
    groups.back().push_back(*run);
  }
  for (std::vector<Run>& runs : groups) sort_runs(runs);
  return groups;
}

}  // namespace

std::vector<SourceBox> source_boxes(const IndexMap& map, const Box& box) {
  std::vector<SourceBox> found;
  std::vector<std::vector<std::vector<Run>>> groups(box.rank());
  for (const Product& product : map.products) {
    if (!source_box(product, box)) continue;
    Shape counts;
    for (int axis = 0; axis < box.rank(); ++axis) {
      groups[axis] = group_by_source(product.axes[axis], box[axis]);
      counts.push_back(std::ssize(groups[axis]));
    }
    for_each_index(box_of(counts), [&](const Index& choice) {
      Product part = product;
      for (int axis = 0; axis < box.rank(); ++axis) {
        part.axes[axis].runs = groups[axis][choice[axis]];
      }
      const Box read = source_box(part, box).value();
      found.push_back({std::move(part), read});
    });
  }
  return found;
}

}  // namespace mullion::detail
