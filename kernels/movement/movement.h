// What the movement ops share. None has a loop of its own: each checks its fields and gives a map.
#pragma once

#include <cstdint>
#include <string_view>

#include "mullion/core/detail/text.h"
#include "mullion/kernels/detail/op.h"

namespace mullion::detail {

// Checks that the op has one input, which it returns.
const Value& only_input(const OpArgs& args);

// An integer field that must be `least` or more.
std::int64_t read_at_least(OpArgs& args, std::string_view field, std::int64_t least);
// Refuses tensors that differ in type, quantisation or rank.
void expect_alike(const Value& a, const Value& b);

// Makes `axis` of an identity map read `count` elements, from `first` on and `step` apart.
void select(IndexMap& map, int axis, std::int64_t first, std::int64_t count, std::int64_t step = 1);

// An op with one output of x's type, whose shape is by default the map's domain.
Operation moved(const Value& x, IndexMap map);
Operation moved(const Value& x, IndexMap map, const Shape& shape);

Operation pad_op(OpArgs& args);
Operation unpad_op(OpArgs& args);
Operation crop_or_pad_op(OpArgs& args);
Operation align_op(OpArgs& args);
Operation slice_op(OpArgs& args);
Operation split_op(OpArgs& args);
Operation concat_op(OpArgs& args);
Operation stack_op(OpArgs& args);
Operation roll_op(OpArgs& args);
Operation frame_op(OpArgs& args);
Operation transpose_op(OpArgs& args);
Operation reshape_op(OpArgs& args);
Operation broadcast_op(OpArgs& args);
Operation dynamic_slice_op(OpArgs& args);
Operation dynamic_update_slice_op(OpArgs& args);

}  // namespace mullion::detail
