// Composition of the products of index maps.
//
// The functions here take and give products in a based form: the least value of every axis is 0,
// so `origin` is the corner of what the product reads, and a run of one element has step 0. An
// axis moves if it has any other value.
#pragma once

#include <vector>

#include "mullion/windows/detail/index_map.h"
#include "mullion/windows/detail/run_algebra.h"

namespace mullion::detail {

using Products = std::vector<Product>;

// To the based form, and back to the one that ops give: an offset lies in the runs of the first
// axis that adds to its source axis, and a run of one element has step 1.
Product based(Product product);
void unbase(Product& product);

bool moves(const MapAxis& axis);
// The smallest interval around what the product reads of a source axis.
Interval reach_of(const Product& product, int source_axis);

// Appends the parts of `product` that read `span` of a source axis.
void append_confined(const Product& product, int source_axis, Interval span, Products& out,
                     Budget& budget);

// Appends what `outer` reads through `inner`, whose domain it addresses. `inner` need not be based.
void append_through(const Product& outer, const IndexMap& inner, Products& out, Budget& budget);

// Joins products that read one source or fill alike and differ on just one axis. Looks only at
// near neighbours, so it takes linear time.
void join_products(Products& products);

}  // namespace mullion::detail
