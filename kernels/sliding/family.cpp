// The table of the ops that slide a window.
#include "mullion/kernels/sliding/geometry.h"

namespace mullion::detail {

OpFamily sliding_family() {
  using enum FieldKind;
  const auto and_geometry = [](std::vector<OpField> fields) {
    fields.insert(fields.end(), {{"border", modes},
                                 {"axes", integers, nullptr},
                                 {"anchor", integers, nullptr},
                                 {"strides", integers, nullptr},
                                 {"dilations", integers, nullptr},
                                 {"value", number, nullptr}});
    return fields;
  };
  return {{"stencil", stencil_op, "x", and_geometry({{"weights", weights}}),
           "Correlation with `weights`. On integers the weights are whole and the sum wraps, so "
           "cast to a wider type first. `anchor` defaults to size / 2, and the result's extent is "
           "ceil(n / stride)."},
          {"pool", pool_op, "x", and_geometry({{"kind", word}, {"size", integers}}),
           "The 'sum', 'max', 'min', 'median' or, for floats, 'mean' of each window of `size`. "
           "Integer sums wrap. A median takes an odd number of elements. `anchor` defaults to size "
           "/ 2, and the result's extent is ceil(n / stride)."},
          {"shift",
           shift_op,
           "x",
           {{"offsets", integers},
            {"border", modes},
            {"axes", integers, nullptr},
            {"value", number, nullptr}},
           "Element i is element i - offset of `x`, or comes from the border."}};
}

}  // namespace mullion::detail
