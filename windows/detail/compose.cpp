#include "mullion/windows/detail/compose.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "mullion/windows/detail/product_algebra.h"
#include "mullion/windows/detail/redomain.h"
#include "mullion/windows/detail/reshape_map.h"

namespace mullion::detail {
namespace {

// The cap on products, and on the runs of an axis: a concat of 64 parts with a pad around it.
constexpr std::size_t max_parts = 72;
// A map with more runs than this is large. It is carried through only a few more ops, or else a
// long chain would pay for a map near the cap at every op.
constexpr std::size_t large_runs = 32;
constexpr int max_large_inners = 8;
// How often an unaligned read may cross the rows of a tensor that was reshaped.
constexpr int max_row_crossings = 3;

bool within_cap(std::span<const Product> products) {
  const auto small = [](const MapAxis& axis) { return axis.runs.size() <= max_parts; };
  return products.size() <= max_parts &&
         std::all_of(products.begin(), products.end(), [&](const Product& product) {
           return std::all_of(product.axes.begin(), product.axes.end(), small);
         });
}

// What `large_inners` is for a map that `inner` was composed into.
int large_inners_after(const BoundMap& inner) {
  std::size_t runs = 0;
  for (const Product& product : inner.map.products) {
    for (const MapAxis& axis : product.axes) runs += axis.runs.size();
  }
  return runs > large_runs ? inner.large_inners + 1 : 0;
}

// While maps compose, the products' `source` fields hold tensor ids.
void name_sources(std::span<Product> products, std::span<const int> tensors) {
  for (Product& product : products) {
    if (product.source != Product::fill) product.source = tensors[product.source];
  }
}

// Turns those ids back into positions in the list it returns.
std::vector<int> number_sources(Products& products) {
  std::vector<int> sources;
  std::unordered_map<int, int> positions;  // Of all but the first, as most maps have just one.
  for (Product& product : products) {
    if (product.source == Product::fill) continue;
    const int tensor = product.source;
    const int next = static_cast<int>(sources.size());
    const bool first = sources.empty() || sources.front() == tensor;
    product.source = first ? 0 : positions.try_emplace(tensor, next).first->second;
    if (product.source == next) sources.push_back(tensor);
  }
  return sources;
}

// Whether the map only gives another shape to all of its source.
bool only_reshapes(const IndexMap& map) {
  if (map.products.size() != 1) return false;
  const Product& product = map.products.front();
  Shape source = Shape::filled(product.origin.rank(), 1);
  for (int d = 0; d < map.domain.rank(); ++d) {
    if (product.axes[d].source_axis >= 0) source[product.axes[d].source_axis] *= map.domain[d];
  }
  return is_reshape(map, source);
}

// Appends what `product` reads through `inner`, or leaves `out` as it was.
bool append_reads(const Product& product, const BoundMap& inner, Products& out) {
  const std::size_t first = out.size();
  Budget budget;
  if (inner.map.domain == inner.shape) {
    append_through(product, inner.map, out, budget);
  } else {
    // A bare reshape is often a view as it stands, which is better than a read in several parts.
    const int carries = only_reshapes(inner.map) ? 0 : max_row_crossings;
    Products parts;
    append_readdressed(product, inner.shape, inner.map.domain, carries, parts, budget);
    for (const Product& part : parts) append_through(part, inner.map, out, budget);
  }
  const std::span<Product> added = std::span(out).subspan(first);
  if (budget.overdrawn() || !within_cap(added)) {
    out.resize(first);
    return false;
  }
  name_sources(added, inner.sources);
  return true;
}

IndexMap based_map(IndexMap map) {
  for (Product& product : map.products) product = based(std::move(product));
  return map;
}

// The inner that `product` reads, if it may be composed.
const BoundMap* inner_of(const Product& product, std::span<const BoundMap* const> inners) {
  const BoundMap* inner = product.source == Product::fill ? nullptr : inners[product.source];
  if (inner == nullptr || inner->large_inners >= max_large_inners) return nullptr;
  return within_cap(inner->map.products) ? inner : nullptr;
}

// Splits the map's axes where its inners have merged theirs.
void refine_for(IndexMap& map, std::span<const BoundMap* const> inners) {
  const Shape coarse = squeezed(map.domain);
  Shape fine = coarse;
  for (const Product& product : map.products) {
    const BoundMap* inner = inner_of(product, inners);
    if (inner == nullptr || inner->map.domain == inner->shape) continue;
    add_address_cuts(product, map.domain, inner->shape, inner->map.domain, fine);
  }
  if (fine != coarse) refine_domain(map, fine);
}

BoundMap finished(IndexMap map, const Shape& shape, int large_inners) {
  join_products(map.products);
  if (map.domain != shape) settle_domain(map, shape);
  for (Product& product : map.products) unbase(product);
  std::vector<int> sources = number_sources(map.products);
  return {std::move(map), shape, std::move(sources), large_inners};
}

BoundMap with_shape(const BoundMap& inner, const Shape& shape) {
  IndexMap map = based_map(inner.map);
  name_sources(map.products, inner.sources);
  return finished(std::move(map), shape, large_inners_after(inner));
}

}  // namespace

BoundMap bind_map(IndexMap map, const Shape& shape, std::span<const int> inputs) {
  name_sources(map.products, inputs);
  std::vector<int> sources = number_sources(map.products);
  return {std::move(map), shape, std::move(sources)};
}

std::optional<BoundMap> compose(const BoundMap& outer, std::span<const BoundMap* const> inners) {
  if (outer.map.products.empty()) return std::nullopt;
  const BoundMap* only = inner_of(outer.map.products.front(), inners);
  if (only != nullptr && is_reshape(outer.map, only->shape)) return with_shape(*only, outer.shape);

  IndexMap map = based_map(outer.map);
  refine_for(map, inners);
  const std::size_t most = max_parts + 8 * map.products.size();
  Products products;
  int large_inners = -1;  // Until something is composed.
  for (Product& product : map.products) {
    const BoundMap* inner = products.size() < most ? inner_of(product, inners) : nullptr;
    if (inner != nullptr && append_reads(product, *inner, products)) {
      large_inners = std::max(large_inners, large_inners_after(*inner));
      continue;
    }
    name_sources({&product, 1}, outer.sources);
    products.push_back(std::move(product));
  }
  if (large_inners < 0) return std::nullopt;
  return finished({map.domain, std::move(products)}, outer.shape, large_inners);
}

}  // namespace mullion::detail
