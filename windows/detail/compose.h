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
};

// `outer`, reading through inners[k] wherever it read its source k and inners[k] is not null.
// An inner that cannot be composed, or that would take the map past a cap on its size, stays a
// source; nothing is returned if that holds for all. The result's domain may be finer than outer's.
// Neighbouring runs and products are merged again, so a roll and its inverse give one piece.
// Takes time linear in the size of `outer`.
std::optional<BoundMap> compose(const BoundMap& outer, std::span<const BoundMap* const> inners);

}  // namespace mullion::detail
