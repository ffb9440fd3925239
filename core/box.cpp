#include "mullion/core/box.h"

#include <ostream>
#include <string>

#include "mullion/core/detail/math.h"
#include "mullion/core/detail/text.h"

namespace mullion {
namespace {

template <class Other>
void require_rank_of(const Box& box, const Other& other) {
  if (box.rank() == other.rank()) return;
  detail::fail(ErrorCode::invalid_argument, "the box ", box, " has rank ", box.rank(), ", but ",
               other, " has rank ", other.rank());
}

// Numbers go through std::to_string, so that a stream's locale cannot group their digits.
template <class T, class Format>
std::string joined(const PerAxis<T>& values, const char* separator, Format format) {
  std::string result;
  for (const T& value : values) result += (result.empty() ? "" : separator) + format(value);
  return result;
}

std::string interval_text(Interval span) {
  return "[" + std::to_string(span.lo) + ", " + std::to_string(span.hi) + ")";
}

}  // namespace

void detail::throw_rank_limit(std::int64_t rank) {
  fail(ErrorCode::limit, "rank ", rank, " is past the limit of ", max_rank, " axes");
}

std::int64_t volume(const Shape& shape) {
  std::int64_t product = 1;
  bool overflows = false;
  bool empty = false;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] < 0) {
      detail::fail(ErrorCode::invalid_argument, "axis ", axis, " of the shape ", shape,
                   " has a negative extent");
    }
    empty |= shape[axis] == 0;
    overflows |= __builtin_mul_overflow(product, shape[axis], &product);
  }
  if (overflows && !empty) {
    detail::fail(ErrorCode::limit, "the size of the shape ", shape, " overflows 63 bits");
  }
  return product;
}

Box box_of(const Shape& shape) {
  Box box;
  for (std::int64_t extent : shape) box.push_back({0, extent});
  return box;
}

Shape shape_of(const Box& box) {
  Shape shape;
  for (Interval span : box) {
    std::int64_t extent = 0;
    if (!span.is_empty() && __builtin_sub_overflow(span.hi, span.lo, &extent)) {
      detail::fail(ErrorCode::limit, "the extent of ", span, " overflows 63 bits");
    }
    shape.push_back(extent);
  }
  return shape;
}

std::int64_t volume(const Box& box) { return volume(shape_of(box)); }

Box intersect(const Box& a, const Box& b) {
  require_rank_of(a, b);
  Box result = a;
  for (int axis = 0; axis < a.rank(); ++axis) result[axis] = intersect(a[axis], b[axis]);
  return result;
}

Box hull(const Box& a, const Box& b) {
  require_rank_of(a, b);
  if (is_empty(a)) return b;
  if (is_empty(b)) return a;
  Box result = a;
  for (int axis = 0; axis < a.rank(); ++axis) result[axis] = hull(a[axis], b[axis]);
  return result;
}

bool contains(const Box& outer, const Box& inner) {
  require_rank_of(outer, inner);
  for (int axis = 0; axis < outer.rank(); ++axis) {
    if (!contains(outer[axis], inner[axis])) return is_empty(inner);
  }
  return true;
}

Box grow(const Box& box, const Padding& padding) {
  require_rank_of(box, padding);
  Box result = box;
  for (int axis = 0; axis < box.rank(); ++axis) {
    if (__builtin_sub_overflow(box[axis].lo, padding[axis].before, &result[axis].lo) ||
        __builtin_add_overflow(box[axis].hi, padding[axis].after, &result[axis].hi)) {
      detail::fail(ErrorCode::limit, box, " with the padding ", padding, " overflows 63 bits");
    }
  }
  return result;
}

std::ostream& operator<<(std::ostream& out, const Index& index) {
  return out << "[" + joined(index, ", ", [](std::int64_t i) { return std::to_string(i); }) + "]";
}

std::ostream& operator<<(std::ostream& out, Interval interval) {
  return out << interval_text(interval);
}

std::ostream& operator<<(std::ostream& out, const Box& box) {
  return out << (box.rank() == 0 ? "()" : joined(box, " x ", interval_text));
}

std::ostream& operator<<(std::ostream& out, const Padding& padding) {
  const auto pair = [](Margin margin) {
    return "[" + std::to_string(margin.before) + ", " + std::to_string(margin.after) + "]";
  };
  return out << "[" + joined(padding, ", ", pair) + "]";
}

}  // namespace mullion
