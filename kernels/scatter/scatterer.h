// One call of a scatter adds up the values of its inputs' views whose indices fall into its
// output's view. It keeps dense totals in scratch, and rounds each once at the end.
//
// The elements are taken in *runs* along one axis: the last that is not short. An index that is
// broadcast along that is tested once for the whole run. The order of the additions follows from
// the shapes alone.
#pragma once

#include <cstdint>

#include "mullion/kernels/scatter/deposits.h"
#include "mullion/windows/kernel.h"

namespace mullion::detail {

// The inputs of a call are the values, and then an index for each axis of the output.
struct Scatterer {
  // `domain` is the shape of all of them, broadcast.
  Scatterer(const Shape& domain, DType values, const PerAxis<DType>& indices, bool counts);

  // For an output of this many elements.
  static std::int64_t scratch_bytes(std::int64_t elements);
  // The output has the type of the values, or is f64 for floats.
  void operator()(const Call& call) const;

  int rank = 0;  // Of the domain, but at least 1.
  int run_axis = 0;
  bool counts;  // There is no input of values, as all are 1.
  Deposit deposit;
  PerAxis<Locate> locates;
  Tally tally = nullptr;  // For the last index.
};

}  // namespace mullion::detail
