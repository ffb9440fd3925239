// What the movement ops share. None has a loop of its own: each checks its fields and gives a map.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "mullion/core/detail/text.h"
#include "mullion/kernels/detail/op.h"

namespace mullion::detail {

// Checks the op's field names, and that it has one input, which it returns.
const Value& only_input(OpArgs& args, std::initializer_list<std::string_view> fields);

// An integer field that must be `least` or more.
std::int64_t read_at_least(OpArgs& args, std::string_view field, std::int64_t least);
// Refuses tensors that differ in type, quantisation or rank.
void expect_alike(const Value& a, const Value& b);

// Makes `axis` of an identity map read `count` elements, from `first` on and `step` apart.
void select(IndexMap& map, int axis, std::int64_t first, std::int64_t count, std::int64_t step = 1);

// An op with one output of x's type, whose shape is by default the map's domain.
Operation moved(const Value& x, IndexMap map);
Operation moved(const Value& x, IndexMap map, const Shape& shape);

}  // namespace mullion::detail
