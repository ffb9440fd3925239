// The same index map over another shape of the same elements, which is how maps compose through a
// reshape. Products are based (product_algebra.h), and no shape is empty.
//
// Either side of a map can change its shape. For example, a slice reads x[2 + i] of 16 elements,
// for 12 indices i. With its domain *refined* to [3, 4], it reads x[2 + 4a + b]. To *readdress* x
// as [4, 4] is to write that position as two digits, (a, 2 + b). The last digit passes its extent
// from b = 2 on, and *carries*. So the product is split there, and its second half reads
// (a + 1, b - 2).
#pragma once

#include "mullion/windows/detail/index_map.h"
#include "mullion/windows/detail/product_algebra.h"

namespace mullion::detail {

// Whether the map reads all of one source of this shape, in row-major order. It need not be based.
bool is_reshape(const IndexMap& map, const Shape& source);

// Gives the map a domain that refines its own, unless that takes too many products.
void refine_domain(IndexMap& map, const Shape& fine);

// Brings the map's domain as near to `shape` as its products allow.
void settle_domain(IndexMap& map, const Shape& shape);

// Adds the cuts to `fine`, a refinement of `domain`, that let `product` address its source as `to`
// instead of as `from`, with each axis moving along just one of the source's.
void add_address_cuts(const Product& product, const Shape& domain, const Shape& from,
                      const Shape& to, Shape& fine);

// Appends `product`, addressing its source as `to` instead of as `from`. It is split where it
// passes the end of an axis of `to`, and overdraws the budget if it does so more than `max_carries`
// times.
void append_readdressed(const Product& product, const Shape& from, const Shape& to, int max_carries,
                        Products& out, Budget& budget);

}  // namespace mullion::detail
