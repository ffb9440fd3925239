#include "mullion/windows/detail/redomain.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>

#include "mullion/core/view.h"
#include "mullion/windows/detail/reshape_map.h"
#include "mullion/windows/detail/runs.h"

namespace mullion::detail {
namespace {

// One axis for two neighbours, the lower of which has `extent` indices, if no run needs to repeat
// for it that did not before.
std::optional<MapAxis> fused_axis(const MapAxis& high, const MapAxis& low, std::int64_t extent) {
  if (moves(high) && moves(low) && high.source_axis != low.source_axis) return std::nullopt;
  MapAxis axis{moves(high) ? high.source_axis : low.source_axis, {}};
  const Run& row = low.runs.front();
  for (const Run& run : high.runs) {
    if (row.count == extent && (run.count == 1 || run.step - row.step == (extent - 1) * row.step)) {
      axis.runs.push_back({run.at * extent, run.count * extent, run.from + row.from, row.step,
                           run.repeats, run.period * extent, run.drift});
      continue;
    }
    if (run.count > 1 || run.repeats > 1) return std::nullopt;
    for (Run part : low.runs) {
      part.at += run.at * extent;
      part.from += run.from;
      axis.runs.push_back(part);
    }
  }
  join_runs(axis.runs);
  return axis;
}

// Makes one axis of d and d + 1, neither of which has extent 1, if every product allows it.
void fuse_axes(IndexMap& map, int d) {
  std::vector<MapAxis> fused;
  for (const Product& product : map.products) {
    std::optional<MapAxis> axis =
        fused_axis(product.axes[d], product.axes[d + 1], map.domain[d + 1]);
    if (!axis) return;
    fused.push_back(std::move(*axis));
  }
  for (std::size_t k = 0; k < fused.size(); ++k) {
    std::vector<MapAxis>& axes = map.products[k].axes;
    axes[d] = std::move(fused[k]);
    axes.erase(axes.begin() + d + 1);
  }
  map.domain[d] *= std::exchange(map.domain[d + 1], 1);
  map.domain = squeezed(map.domain);
  join_products(map.products);
}

// A reshape leaves an axis of one index without a source axis. Where the source has the domain's
// rank, it gets its own back, so that a reshape and its inverse give the identity map.
void restore_unit_axes(Product& product) {
  if (product.origin.rank() != std::ssize(product.axes)) return;
  for (int d = 0; d < product.origin.rank(); ++d) {
    MapAxis& axis = product.axes[d];
    const auto adds_to_it = [d](const MapAxis& other) { return other.source_axis == d; };
    if (axis.source_axis < 0 && axis.runs.size() == 1 && axis.runs[0].span().extent() == 1 &&
        std::none_of(product.axes.begin(), product.axes.end(), adds_to_it)) {
      axis.source_axis = d;
    }
  }
}

// The origin becomes digits of `to`, and each axis adds to the highest digit that its steps allow.
// The sum on a digit may still pass its extent.
Product as_digits(Product product, const Shape& from, const Shape& to) {
  const Index from_strides = dense_strides(from);
  const Index to_strides = dense_strides(to);
  std::int64_t position = 0;
  for (int a = 0; a < from.rank(); ++a) position += product.origin[a] * from_strides[a];
  product.origin = to;
  for (int k = 0; k < to.rank(); ++k) product.origin[k] = position / to_strides[k] % to[k];
  for (MapAxis& axis : product.axes) {
    const int source_axis = std::exchange(axis.source_axis, -1);
    if (!moves(axis)) continue;
    const std::int64_t step = common_step(axis.runs);
    const std::int64_t advance = step * from_strides[source_axis];
    int k = 0;
    while (advance % to_strides[k] != 0) ++k;
    axis.source_axis = k;
    rescale(axis.runs, advance / to_strides[k], step);
  }
  return product;
}

// An axis whose runs lie too far apart to share one value of the higher digits, or -1.
int scattered_axis(const Product& digits, const Shape& to) {
  for (int d = 0; d < std::ssize(digits.axes); ++d) {
    const MapAxis& axis = digits.axes[d];
    if (axis.runs.size() > 1 && moves(axis) && values_of(axis.runs).hi > to[axis.source_axis]) {
      return d;
    }
  }
  return -1;
}

// Splits a product wherever the sum on one of its first `digits` digits carries into the next.
void append_carried(Product product, const Shape& to, int digits, int max_carries, Products& out,
                    Budget& budget) {
  const int k = digits - 1;
  if (k <= 0) return out.push_back(std::move(product));
  const Interval reach = reach_of(product, k);
  if (reach.hi <= to[k]) return append_carried(std::move(product), to, k, max_carries, out, budget);
  const Interval carries{reach.lo / to[k], (reach.hi - 1) / to[k] + 1};
  if (carries.extent() - 1 > max_carries) return budget.overdraw();
  for (const std::int64_t carry : carries) {
    Products parts;
    append_confined(product, k, {carry * to[k], (carry + 1) * to[k]}, parts, budget);
    for (Product& part : parts) {
      part.origin[k] -= carry * to[k];
      part.origin[k - 1] += carry;
      append_carried(std::move(part), to, k, max_carries, out, budget);
    }
  }
}

}  // namespace

bool is_reshape(const IndexMap& map, const Shape& source) {
  if (map.products.size() != 1 || map.products[0].source == Product::fill ||
      volume(map.domain) != volume(source)) {
    return false;
  }
  const Index domain_strides = dense_strides(map.domain);
  const Index source_strides = dense_strides(source);
  for (int d = 0; d < map.domain.rank(); ++d) {
    if (map.domain[d] == 1) continue;
    const MapAxis& axis = map.products[0].axes[d];
    if (axis.source_axis < 0 || axis.runs[0].count != map.domain[d] ||
        axis.runs[0].step * source_strides[axis.source_axis] != domain_strides[d]) {
      return false;
    }
  }
  return true;
}

void refine_domain(IndexMap& map, const Shape& fine) {
  if (fine == map.domain) return;
  Budget budget(Budget::usual + 4 * std::ssize(map.products));
  Products products;
  append_through(based(split_product(map.domain, fine)), map, products, budget);
  if (budget.overdrawn()) return;
  join_products(products);
  map = {fine, std::move(products)};
}

void settle_domain(IndexMap& map, const Shape& shape) {
  if (!refines(shape, map.domain)) {
    refine_domain(map, squeezed(map.domain));
    if (map.domain != squeezed(map.domain)) return;
    const Index cuts = dense_strides(shape);
    for (int d = map.domain.rank() - 2; d >= 0; --d) {
      const std::int64_t cut = dense_strides(map.domain)[d];
      if (std::find(cuts.begin(), cuts.end(), cut) == cuts.end()) fuse_axes(map, d);
    }
  }
  refine_domain(map, refined(map.domain, shape));
  if (map.domain != shape) return;
  for (Product& product : map.products) restore_unit_axes(product);
}

void add_address_cuts(const Product& product, const Shape& domain, const Shape& from,
                      const Shape& to, Shape& fine) {
  const Index domain_strides = dense_strides(domain);
  const Index from_strides = dense_strides(from);
  const Index to_strides = dense_strides(to);
  for (int d = 0; d < domain.rank(); ++d) {
    for (const Run& run : product.axes[d].runs) {
      if (run.step == 0) continue;
      const std::int64_t advance = std::abs(run.step) * from_strides[product.axes[d].source_axis];
      for (const std::int64_t cut : to_strides) {
        const std::int64_t indices = cut / advance;
        if (cut % advance != 0 || indices >= run.count) continue;
        add_cut(fine, indices * domain_strides[d]);
      }
    }
  }
}

void append_readdressed(const Product& product, const Shape& from, const Shape& to, int max_carries,
                        Products& out, Budget& budget) {
  Product digits = as_digits(product, from, to);
  const int d = scattered_axis(digits, to);
  if (d < 0) return append_carried(std::move(digits), to, to.rank(), max_carries, out, budget);
  for (const Run& run : product.axes[d].runs) {
    if (!budget.spend(1)) return;
    Product part = product;
    part.axes[d].runs = {run};
    append_readdressed(based(std::move(part)), from, to, max_carries, out, budget);
  }
}

}  // namespace mullion::detail
