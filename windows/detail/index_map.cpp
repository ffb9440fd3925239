#include "mullion/windows/detail/index_map.h"

#include <algorithm>
#include <iterator>
#include <tuple>
#include <utility>

#include "mullion/windows/detail/runs.h"

namespace mullion::detail {
namespace {

// The one repeat of a run that holds all of `span`, if there is one.
std::optional<Run> run_around(const std::vector<Run>& runs, Interval span) {
  auto run = std::upper_bound(runs.begin(), runs.end(), span.lo,
                              [](std::int64_t index, const Run& r) { return index < r.at; });
  while (run != runs.begin()) {
    --run;
    if (span.lo >= run->span().hi) continue;
    const Run one = repeat_of(*run, run->repeats == 1 ? 0 : (span.lo - run->at) / run->period);
    if (span.hi <= one.at + one.count) return one;
    if (span.lo < one.at + one.count) break;
  }
  return std::nullopt;
}

std::optional<Piece> piece_of(const Product& product, const Box& box) {
  PerAxis<Run> runs;
  for (int axis = 0; axis < box.rank(); ++axis) {
    const std::optional<Run> run = run_around(product.axes[axis].runs, box[axis]);
    if (!run) return std::nullopt;
    runs.push_back(*run);
  }
  Piece piece{.source = product.source, .origin = product.origin, .box = box};
  for (int axis = 0; axis < box.rank(); ++axis) {
    const Run& run = runs[axis];
    const int source_axis = product.axes[axis].source_axis;
    piece.extent.push_back(run.span());
    if (source_axis < 0) {
      piece.axes.push_back({});
      continue;
    }
    piece.origin[source_axis] += run.from + (box[axis].lo - run.at) * run.step;
    // Any step describes one element, and 1 is the one that every reader accepts.
    piece.axes.push_back({source_axis, run.count == 1 ? 1 : run.step});
  }
  return piece;
}

// The least and the greatest row-major position of the box's elements, less multiples of `modulus`
// wherever an axis can be reduced on its own.
Interval positions_modulo(const Box& box, const Shape& shape, std::int64_t modulus) {
  Interval positions{0, 1};
  std::int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0 && stride % modulus != 0; --axis) {
    std::int64_t first = box[axis].lo;
    std::int64_t last = box[axis].hi - 1;
    if (modulus % stride == 0 && shape[axis] > modulus / stride) {
      const std::int64_t period = modulus / stride;
      const bool wraps = first / period != last / period;
      first = wraps ? 0 : first % period;
      last = wraps ? period - 1 : last % period;
    }
    positions.lo += first * stride;
    positions.hi += last * stride;
    stride *= shape[axis];
  }
  return positions;
}

}  // namespace

IndexMap identity_map(const Shape& shape) {
  IndexMap map{.domain = shape};
  if (std::find(shape.begin(), shape.end(), 0) != shape.end()) return map;
  Product& product = map.products.emplace_back();
  product.source = 0;
  product.origin = Index::filled(shape.rank(), 0);
  product.axes.reserve(shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    product.axes.push_back({axis, {Run{.count = shape[axis]}}});
  }
  return map;
}

std::optional<Piece> single_piece(const IndexMap& map, const Box& box) {
  for (const Product& product : map.products) {
    if (std::optional<Piece> piece = piece_of(product, box)) return piece;
  }
  return std::nullopt;
}

std::optional<Piece> main_piece(const Product& product, const Box& window) {
  Piece piece;
  piece.source = product.source;
  piece.origin = product.origin;
  for (int d = 0; d < window.rank(); ++d) {
    const MapAxis& axis = product.axes[d];
    const Run* best = nullptr;
    std::int64_t longest = 0;
    for (const Run& run : axis.runs) {
      std::int64_t length = run.repeats > 1 ? 0 : intersect(run.span(), window[d]).extent();
      if (run.step == 0 && axis.runs.size() > 1) length = std::min<std::int64_t>(length, 1);
      if (length > longest) std::tie(best, longest) = std::pair(&run, length);
    }
    if (best == nullptr) return std::nullopt;
    piece.extent.push_back(best->span());
    piece.box.push_back(intersect(best->span(), window[d]));
    piece.axes.push_back({axis.source_axis, best->step});
    if (axis.source_axis >= 0) {
      piece.origin[axis.source_axis] += best->from + (piece.box[d].lo - best->at) * best->step;
    }
  }
  return piece;
}

std::optional<Box> source_box(const Product& product, const Box& box) {
  Box result;
  if (product.source != Product::fill) {
    for (const std::int64_t index : product.origin) result.push_back({index, index + 1});
  }
  for (int axis = 0; axis < box.rank(); ++axis) {
    Interval values;
    for (const Run& run : product.axes[axis].runs) {
      if (run.at >= box[axis].hi) break;
      clip(run, box[axis], [&](const Run& part) { values = hull(values, values_of(part)); });
    }
    if (values.is_empty()) return std::nullopt;
    const int source_axis = product.axes[axis].source_axis;
    if (source_axis < 0) continue;
    result[source_axis].lo += values.lo;
    result[source_axis].hi += values.hi - 1;
  }
  return result;
}

std::int64_t covered(const Product& product, const Box& box) {
  std::int64_t elements = 1;
  for (int axis = 0; axis < box.rank(); ++axis) {
    std::int64_t indices = 0;
    for (const Run& run : product.axes[axis].runs) {
      clip(run, box[axis], [&](const Run& part) { indices += part.count * part.repeats; });
    }
    elements *= indices;
  }
  return elements;
}

void remove_piece(IndexMap& map, int product, const Box& box) {
  if (box.rank() == 0) return map.products.clear();
  // What is left is, for each axis, the pieces that first differ from the box on that axis.
  Product narrowed = map.products[product];
  std::vector<Product> rest;
  for (int axis = 0; axis < box.rank(); ++axis) {
    const auto is_box = [&](const Run& run) { return run.at == box[axis].lo; };
    if (narrowed.axes[axis].runs.size() > 1) {
      std::erase_if(rest.emplace_back(narrowed).axes[axis].runs, is_box);
    }
    std::erase_if(narrowed.axes[axis].runs, [&](const Run& run) { return !is_box(run); });
  }
  if (rest.empty()) return map.products[product].axes.front().runs.clear();
  map.products[product] = std::move(rest.front());
  std::move(rest.begin() + 1, rest.end(), std::back_inserter(map.products));
}

Box reshape_box(const Box& box, const Shape& from, const Shape& to) {
  if (from == to) return box;
  Box result = Box::filled(to.rank(), {});
  if (is_empty(box)) return result;
  std::int64_t stride = 1;
  for (int axis = to.rank() - 1; axis >= 0; --axis) {
    const std::int64_t modulus = stride * to[axis];
    const Interval positions = positions_modulo(box, from, modulus);
    const std::int64_t last = positions.hi - 1;
    result[axis] = positions.lo / modulus == last / modulus
                       ? Interval{positions.lo % modulus / stride, last % modulus / stride + 1}
                       : Interval{0, to[axis]};
    stride = modulus;
  }
  return result;
}

}  // namespace mullion::detail
