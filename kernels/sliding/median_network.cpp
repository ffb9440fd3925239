// A small median as a network of minima and maxima. The window is a table with a row for each line
// along its last axis. Each row is sorted, which neighbouring windows share, and then each column.
// An entry then has all that lie above and to the left of it below it in order, and likewise the
// other way, which rules most entries out. The median is the middle one of the rest. The builder
// drops each comparison that it does not depend on.
#include <algorithm>

#include "mullion/core/detail/walk.h"
#include "mullion/kernels/sliding/window_sums.h"
#include "mullion/windows/expression/builder.h"

namespace mullion::detail {
namespace {

// Batcher's odd-even merge sort, for any count.
void sort_by_network(std::vector<Expr>& values) {
  const int count = static_cast<int>(values.size());
  for (int run = 1; run < count; run *= 2) {
    for (int gap = run; gap > 0; gap /= 2) {
      for (int first = gap % run; first + gap < count; first += 2 * gap) {
        for (int a = first; a < std::min(first + gap, count - gap); ++a) {
          if (a / (2 * run) != (a + gap) / (2 * run)) continue;
          const Expr lower = minimum(values[a], values[a + gap]);
          values[a + gap] = maximum(values[a], values[a + gap]);
          values[a] = lower;
        }
      }
    }
  }
}

// Turns a float's bytes into a signed integer of the same order, and back.
Expr in_order(Expr word) {
  return word ^ ((word >> (8 * size_of(word.type()) - 1)) & word.bits(highest_of(word.type())));
}

// NaN comes last.
Expr key_of(Expr x) {
  if (!is_float(x.type())) return x;
  const Expr word = reinterpret(x, integer_type(size_of(x.type()), true));
  return select(equals(x, x), in_order(word), word.bits(highest_of(word.type())));
}

}  // namespace

Expression median_expression(DType type, const Slides& slides) {
  ExpressionBuilder builder;
  const PerAxis<int> axes = tapped_axes(slides);
  const std::int64_t width = axes.rank() == 0 ? 1 : slides[axes.back()].size;
  Shape sizes;
  for (const Slide& slide : slides) sizes.push_back(slide.size);
  std::vector<std::vector<Expr>> columns(width);
  std::vector<Expr> row;
  for_each_index(box_of(sizes), [&](const Index& index) {
    Tap tap;
    for (int axis = 0; axis < index.rank(); ++axis)
      tap.at[axis] = index[axis] * slides[axis].dilation;
    row.push_back(key_of(builder.tap(type, tap)));
    if (std::ssize(row) < width) return;
    sort_by_network(row);
    for (std::int64_t k = 0; k < width; ++k) columns[k].push_back(row[k]);
    row.clear();
  });
  const std::int64_t height = std::ssize(columns[0]);
  const std::int64_t middle = (width * height + 1) / 2;
  std::vector<Expr> rest;
  for (std::int64_t x = 0; x < width; ++x) {
    sort_by_network(columns[x]);
    for (std::int64_t y = 0; y < height; ++y) {
      if ((x + 1) * (y + 1) <= middle && (width - x) * (height - y) <= middle)
        rest.push_back(columns[x][y]);
    }
  }
  sort_by_network(rest);
  Expr median = rest[rest.size() / 2];
  if (is_float(type)) median = reinterpret(in_order(median), type);
  return builder.finish({&median.id, 1});
}

}  // namespace mullion::detail
