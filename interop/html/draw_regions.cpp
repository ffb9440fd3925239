// A tensor on two of its axes. It is not to scale: a border of 1 on an extent of 4,000 must show.
#include <algorithm>
#include <numeric>

#include "mullion/core/detail/text.h"
#include "mullion/interop/html/drawings.h"

namespace mullion::detail {
namespace {

constexpr double picture_width = 132;
constexpr double picture_height = 88;
constexpr std::size_t most_boxes = 256;

// Maps an axis to pixels: partly in proportion, and partly evenly between the boxes' edges.
class Ruler {
 public:
  Ruler(const std::vector<Box>& boxes, int axis, double length) : axis_(axis), length_(length) {
    if (axis < 0) return;
    for (const Box& box : boxes) cuts_.insert(cuts_.end(), {box[axis].lo, box[axis].hi});
    std::sort(cuts_.begin(), cuts_.end());
    cuts_.erase(std::unique(cuts_.begin(), cuts_.end()), cuts_.end());
  }

  double start(const Box& box) const { return axis_ < 0 ? length_ / 3 : at(box[axis_].lo); }
  double length(const Box& box) const {
    return axis_ < 0 ? length_ / 3 : at(box[axis_].hi) - start(box);
  }

 private:
  double at(std::int64_t cut) const {
    const auto real = [](auto value) { return static_cast<double>(value); };
    const double even = real(std::lower_bound(cuts_.begin(), cuts_.end(), cut) - cuts_.begin()) /
                        real(cuts_.size() - 1);
    const double exact = (real(cut) - real(cuts_[0])) / (real(cuts_.back()) - real(cuts_[0]));
    return 2 + (length_ - 4) * (0.25 * even + 0.75 * exact);
  }

  int axis_;  // -1 if the tensor has no axis for it.
  double length_;
  std::vector<std::int64_t> cuts_;
};

// The vertical and the horizontal axis: those on which the boxes differ, then long ones, then last.
std::pair<int, int> axes_to_draw(const Shape& shape, const std::vector<Box>& boxes) {
  const auto interest = [&](int axis) {
    const auto differs = [&](const Box& box) { return box[axis] != boxes[0][axis]; };
    return std::tuple(std::any_of(boxes.begin(), boxes.end(), differs), shape[axis] > 4, axis);
  };
  std::vector<int> axes(shape.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::sort(axes.begin(), axes.end(), [&](int a, int b) { return interest(a) > interest(b); });
  axes.resize(2, -1);
  return {std::min(axes[0], axes[1]), std::max(axes[0], axes[1])};
}

bool spans_other_axes(const Box& box, const Shape& shape, std::pair<int, int> drawn) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (axis != drawn.first && axis != drawn.second && box[axis].extent() < shape[axis])
      return false;
  }
  return true;
}

}  // namespace

std::string draw_regions(const TensorPlan& tensor) {
  const bool two_of_many = tensor.shape.rank() > 2;
  std::string svg = svg_open(picture_width, picture_height + (two_of_many ? 14 : 0));
  const Box whole = box_of(tensor.shape);
  if (is_empty(whole)) {
    return svg + svg_text(picture_width / 2, picture_height / 2, "kind", "empty") + "</svg>";
  }
  std::vector<Box> valid = tensor.valid.boxes();
  valid.resize(std::min(valid.size(), most_boxes));
  const Box padded = grow(whole, tensor.padding);
  std::vector<Box> boxes = {whole, padded, tensor.required.value_or(whole)};
  boxes.insert(boxes.end(), valid.begin(), valid.end());

  const std::pair<int, int> axes = axes_to_draw(tensor.shape, boxes);
  const Ruler down(boxes, axes.first, picture_height);
  const Ruler across(boxes, axes.second, picture_width);
  const auto draw = [&](const Box& box, std::string_view classes) {
    svg += svg_rect({across.start(box), down.start(box), across.length(box), down.length(box)},
                    classes);
  };
  if (padded != whole) draw(padded, "padding");
  draw(whole, "invalid");
  for (const Box& box : valid) {
    draw(box, spans_other_axes(box, tensor.shape, axes) ? "valid" : "valid partly");
  }
  if (tensor.required) draw(*tensor.required, "required");
  if (two_of_many) {
    svg += svg_text(picture_width / 2, picture_height + 11, "kind",
                    text("axes ", axes.first, " and ", axes.second));
  }
  return svg += "</svg>";
}

}  // namespace mullion::detail
