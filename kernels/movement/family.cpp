// The table of the movement ops.
#include "mullion/kernels/movement/movement.h"

namespace mullion::detail {
namespace {

OpFamily padding_ops() {
  using enum FieldKind;
  return {
      {"pad",
       pad_op,
       "x",
       {{"pads", margins},
        {"mode", modes, "constant"},
        {"axes", integers, nullptr},
        {"value", number, nullptr},
        {"interior", integers, nullptr}},
       "Pads each axis by one [before, after] pair, of any width. Negative widths crop. `interior` "
       "first puts that much fill between elements. `value` defaults to 0, or to the zero point."},
      {"unpad",
       unpad_op,
       "x",
       {{"pads", margins}, {"axes", integers, nullptr}},
       "Removes one [before, after] pair of margins from each axis."},
      {"crop_or_pad",
       crop_or_pad_op,
       "x",
       {{"sizes", integers},
        {"mode", modes, "constant"},
        {"axes", integers, nullptr},
        {"value", number, nullptr}},
       "Crops or pads each axis about its centre, to `sizes`. An odd element is taken from the "
       "end, or added there."},
      {"align",
       align_op,
       "x",
       {{"multiple", integer, nullptr},
        {"bytes", integer, nullptr},
        {"axis", integer, -1},
        {"before", integer, 0},
        {"value", number, nullptr}},
       "Pads `before` elements in front of an axis, then behind up to the next multiple. Give that "
       "in elements as `multiple`, or as `bytes`."}};
}

OpFamily selecting_ops() {
  using enum FieldKind;
  return {
      {"slice",
       slice_op,
       "x",
       {{"starts", bounds},
        {"ends", bounds},
        {"steps", integers, nullptr},
        {"axes", integers, nullptr}},
       "NumPy's start:end:step on each axis."},
      {"split",
       split_op,
       "x",
       {{"axis", integer}, {"count", integer, nullptr}, {"sizes", integers, nullptr}},
       "Cuts an axis into `count` equal parts, or into parts whose `sizes` add up to its extent.",
       true},
      {"frame",
       frame_op,
       "x",
       {{"size", integer}, {"axis", integer}, {"step", integer, 1}},
       "Frames that start `step` apart, and may overlap. `axis` counts them, and a new last axis "
       "holds each. A last frame that does not fit is dropped."},
      {"dynamic_slice",
       dynamic_slice_op,
       "x starts",
       {{"sizes", integers}},
       "A box of `sizes`. `starts` is an i32 or i64 vector with one entry for each axis. It is "
       "read at run time, and clamped so that the box fits."},
      {"dynamic_update_slice",
       dynamic_update_slice_op,
       "x update starts",
       {},
       "`x` with `update` written at `starts`, which is read at run time and clamped so that the "
       "update fits."}};
}

OpFamily arranging_ops() {
  using enum FieldKind;
  return {{"concat",
           concat_op,
           "parts...",
           {{"axis", integer}},
           "Joins tensors along an axis. They agree in type and in all other extents."},
          {"stack",
           stack_op,
           "parts...",
           {{"axis", integer}},
           "Joins tensors of one type and shape along a new axis, which is `axis` of the result."},
          {"roll",
           roll_op,
           "x",
           {{"shifts", integers}, {"axes", integers, nullptr}},
           "Moves element i of each axis to (i + shift) mod n."},
          {"transpose",
           transpose_op,
           "x",
           {{"perm", integers}},
           "Axis k of the result is axis perm[k] of `x`."},
          {"reshape",
           reshape_op,
           "x",
           {{"shape", integers}},
           "The same elements in row-major order, in another shape. One extent may be -1."},
          {"broadcast", broadcast_op, "x", {{"shape", integers}}, "NumPy's broadcast_to."}};
}

}  // namespace

OpFamily movement_family() {
  OpFamily ops = padding_ops();
  for (const OpFamily& more : {selecting_ops(), arranging_ops()}) {
    ops.insert(ops.end(), more.begin(), more.end());
  }
  return ops;
}

}  // namespace mullion::detail
