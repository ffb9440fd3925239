#include "mullion/windows/detail/access.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace mullion::detail {
namespace {

constexpr Wide furthest = std::numeric_limits<std::int64_t>::max();

Wide wide_floor_div(Wide a, Wide b) { return a / b - (a % b < 0); }

int followed_axis(const AxisWindow& window, int axis, int tensor_rank, int domain_rank) {
  if (!window.domain_axis && axis + domain_rank < tensor_rank) {
    fail(ErrorCode::invalid_argument, "axis ", axis, " has no axis to follow in a domain of rank ",
         domain_rank, "; give it a whole or a fixed window, or a domain_axis");
  }
  const int chosen = window.domain_axis.value_or(axis - tensor_rank);
  if (chosen < -domain_rank || chosen >= domain_rank) {
    fail(ErrorCode::invalid_argument, "axis ", axis, " follows domain axis ", chosen,
         ", but the domain has rank ", domain_rank);
  }
  return chosen < 0 ? chosen + domain_rank : chosen;
}

Axis resolve_axis(const AxisWindow& window, int axis, const Shape& tensor, int domain_rank) {
  const bool is_fixed = window.kind == AxisWindow::Kind::fixed;
  if (window.kind == AxisWindow::Kind::whole) return {.size = tensor[axis]};
  if (is_fixed && window.size == 0 && tensor[axis] == 0) return {.size = 0};
  if (window.size < 1) {
    fail(ErrorCode::invalid_argument, "the window ", window, " on axis ", axis, " is empty");
  }
  if (is_fixed) return {.offset = window.offset, .size = window.size};
  if (window.scale < 1 || window.divisor < 1) {
    fail(ErrorCode::invalid_argument, "the window on axis ", axis, " has scale ", window.scale,
         " and divisor ", window.divisor, "; both must be positive");
  }
  const std::int64_t common = std::gcd(window.scale, window.divisor);
  return {.domain_axis = followed_axis(window, axis, tensor.rank(), domain_rank),
          .scale = window.scale / common,
          .offset = floor_div(window.offset, common),
          .divisor = window.divisor / common,
          .size = window.size};
}

PerAxis<Mode> resolve_modes(const Read& read, int rank) {
  const PerAxis<Mode>& modes = read.border.modes;
  if (modes.rank() == 1) return PerAxis<Mode>::filled(rank, modes[0]);
  if (modes.rank() != read.window.rank()) {
    fail(ErrorCode::invalid_argument, "the border has ", modes.rank(),
         " modes; give one, or one for", " each of the window's ", read.window.rank(), " axes");
  }
  return for_last_axes(modes, rank, Mode::undefined, "the border");
}

void require_bounded(const Access& access, int a, std::int64_t extent, const Box& indices) {
  const Axis& axis = access.axes[a];
  const Margin overread = access.overread[a];
  if (overread.before < 0 || overread.after < 0) {
    fail(ErrorCode::invalid_argument, "the overread on axis ", a, " is negative");
  }
  const Interval span = axis.domain_axis < 0 ? Interval{0, 1} : indices[axis.domain_axis];
  if (span.is_empty()) return;
  const Wide lo = std::min<Wide>(axis.wide_first(span.lo) - overread.before, 0);
  const Wide hi = std::max<Wide>(axis.wide_first(span.hi - 1) + axis.size + overread.after, extent);
  if (hi - lo > furthest) {
    fail(ErrorCode::limit, "the reach of the window on axis ", a, " overflows 63 bits");
  }
}

}  // namespace

Wide Axis::wide_first(std::int64_t i) const {
  return wide_floor_div(Wide{scale} * i + offset, divisor);
}

std::int64_t Axis::first_reaching(Wide position) const {
  const Wide index =
      -wide_floor_div(offset - std::clamp(position, -furthest, furthest) * divisor, scale);
  return static_cast<std::int64_t>(std::clamp(index, -furthest, furthest));
}

Access resolve_access(const Read& read, const Shape& tensor, const Box& indices) {
  const AccessWindow window = for_last_axes(read.window, tensor.rank(), {}, "the window");
  Access access;
  access.modes = resolve_modes(read, tensor.rank());
  access.overread = for_last_axes(read.overread, tensor.rank(), {}, "the overread");
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    access.axes.push_back(resolve_axis(window[axis], axis, tensor, indices.rank()));
    require_bounded(access, axis, tensor[axis], indices);
    const Mode mode = access.modes[axis];
    if (mode > Mode::constant && tensor[axis] == 0 && access.axes[axis].size > 0 &&
        !is_empty(indices)) {
      fail(ErrorCode::invalid_argument, "axis ", axis, " is empty, so it has no ", mode,
           " border; use a constant one");
    }
  }
  return access;
}

Box narrowed(const Access& access, const Box& tile, Box declared) {
  if (is_empty(tile) || is_empty(declared)) return declared;
  const Box found = (*access.find)(tile);
  if (found.rank() != declared.rank()) {
    fail(ErrorCode::invalid_argument, "its window function gives ", found, ", which should have ",
         declared.rank(), " axes");
  }
  for (int axis = 0; axis < found.rank(); ++axis) {
    Interval& span = declared[axis];
    span.lo = std::clamp(found[axis].lo, span.lo, span.hi - 1);
    span.hi = std::clamp(found[axis].hi, span.lo + 1, span.hi);
  }
  return declared;
}

void expect_nested(const Node& node, const Access& read, const Box& part, const Box& whole) {
  if (!read.find || contains(touched(read, whole), touched(read, part))) return;
  fail(ErrorCode::kernel_fault, node.op, ": its window function gives ", touched(read, part),
       " for the tile ", part, ", but only ", touched(read, whole), " for ", whole,
       ", which holds that tile");
}

Index resolve_step(const Index& step, int rank) {
  if (std::any_of(step.begin(), step.end(), [](std::int64_t s) { return s < 1; })) {
    fail(ErrorCode::invalid_argument, "the step ", step, " must be positive");
  }
  return for_last_axes<std::int64_t>(step, rank, 1, "the step");
}

Box round_outwards(const Box& box, const Index& step) {
  Box rounded = box;
  for (int axis = 0; axis < box.rank(); ++axis) {
    if (step[axis] == 1 || box[axis].is_empty()) continue;
    rounded[axis] = {checked_mul(floor_div(box[axis].lo, step[axis]), step[axis]),
                     checked_mul(ceil_div(box[axis].hi, step[axis]), step[axis])};
  }
  return rounded;
}

bool keep_inside(Box& indices, const Axis& axis, Wide lo, Wide hi) {
  if (axis.domain_axis < 0) return lo <= axis.offset && Wide{axis.offset} + axis.size <= hi;
  Interval& span = indices[axis.domain_axis];
  span = intersect(span, {axis.first_reaching(lo), axis.first_reaching(hi - axis.size + 1)});
  return !span.is_empty();
}

double largest_border(const Node& node, std::span<const TensorInfo> tensors) {
  const auto* compute = std::get_if<Compute>(&node.body);
  if (compute == nullptr || volume(compute->domain) == 0) return 0;
  double largest = 0;
  for (std::size_t k = 0; k < compute->reads.size(); ++k) {
    const Box box = touched(compute->reads[k], box_of(compute->domain));
    double elements = contains(box_of(tensors[node.inputs[k]].shape), box) ? 0 : 1;
    for (const Interval span : box) elements *= static_cast<double>(span.extent());
    largest = std::max(largest, elements);
  }
  return largest;
}

Padding reach_outside(const Box& box, const Shape& shape) {
  Padding reach = Padding::filled(shape.rank(), {});
  if (is_empty(box)) return reach;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    reach[axis] = {std::max<std::int64_t>(-box[axis].lo, 0),
                   std::max(box[axis].hi, shape[axis]) - shape[axis]};
  }
  return reach;
}

Box writers_of(const Access& write, const Box& box, const Shape& domain) {
  Box indices = box_of(domain);
  for (int a = 0; a < box.rank(); ++a) {
    const Axis& axis = write.axes[a];
    if (axis.domain_axis < 0) continue;
    const Interval blocks = {floor_div(box[a].lo * axis.divisor - axis.offset, axis.scale),
                             ceil_div(box[a].hi * axis.divisor - axis.offset, axis.scale)};
    indices[axis.domain_axis] = intersect(indices[axis.domain_axis], blocks);
  }
  return indices;
}

bool is_identity(const Access& access, const Shape& tensor, const Shape& domain) {
  if (tensor != domain) return false;
  for (int a = 0; a < tensor.rank(); ++a) {
    const Axis& axis = access.axes[a];
    if (axis.domain_axis != a || axis.scale != 1 || axis.offset != 0 || axis.divisor != 1 ||
        axis.size != 1 || access.overread[a] != Margin{}) {
      return false;
    }
  }
  return true;
}

}  // namespace mullion::detail
