// Composition of index maps, so that a chain of movement ops writes each byte once.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "mullion/windows/detail/index_map.h"

namespace mullion::detail {

// A map, with the tensors that its products' `source` fields count.
struct BoundMap {
  IndexMap map;
  Shape shape;               // Of the output.
  std::vector<int> sources;  // Tensor ids, each once, each read by some product.
  int large_inners = 0;      // How many large maps in a row were composed into this one.
};

// An op's map, whose `source` fields count `inputs`, with just the tensors that it reads.
BoundMap bind_map(IndexMap map, const Shape& shape, std::span<const int> inputs);

// `outer`, reading through inners[k] wherever it read its source k and inners[k] is not null.
// An inner stays a source for each product that cannot be composed with it, or that would pass a
// cap on the map's size; nothing is returned if that holds for all. Neighbouring runs and products
// are joined again, so a roll and its inverse give one piece. The result's domain is its shape
// where the maps allow that. Takes time linear in the size of `outer`, whatever the extents.
std::optional<BoundMap> compose(const BoundMap& outer, std::span<const BoundMap* const> inners);

}  // namespace mullion::detail
