// How a valid region passes through one window, one map or one reshape. Each result is exact if
// its sources are and no cap is met, and is otherwise a subset that says so.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "mullion/core/region.h"
#include "mullion/windows/detail/graph_data.h"

namespace mullion::detail {

// The forward walk, given a region for each of the graph's inputs. Loops draw on `effort`.
std::vector<Region> propagate_validity(const GraphLists& graph, std::span<const Region> inputs,
                                       std::int64_t& effort);

// The indices of `domain` that read only elements of `input`, or a defined border.
Region valid_indices(const Region& input, const Access& access, const Shape& domain);

// The indices of `domain` that a product leaves to others, or takes from elements of `source`.
Region valid_indices(const Region& source, const Product& product, const Shape& domain);

// The same elements, in row-major order, under another shape of the same volume.
Region reshaped(const Region& region, const Shape& shape);

}  // namespace mullion::detail
