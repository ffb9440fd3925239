// NumPy's arrays as views, and back. Python turns every other kind of array into one of these
// first, over the same memory. All here needs the GIL.
#pragma once

#include "mullion/core/tensor.h"
#include "python/binding/interpreter.h"

namespace mullion::python {

bool is_array(nb::handle object);
// These raise TypeError for what the engine cannot take.
DType to_dtype(nb::handle dtype);
AnyView to_view(nb::handle array);

nb::object from_dtype(DType dtype);
// Dense and not cleared. A large one starts on a cache line.
nb::object new_array(DType dtype, const Shape& shape);
// The memory of `view`, which `owner` keeps alive.
nb::object array_over(const AnyView& view, nb::handle owner);
// Casts, and broadcasts, as NumPy's assignment does.
void copy_from_array(const AnyView& to, nb::handle array);
nb::object copy_to_array(const AnyView& view);
nb::object tensor_to_array(Tensor tensor);

// Python may keep an array that it is shown for as long as it likes, as a traceback does. So a
// kernel sees the engine's memory only through an array that owns it. A run lends its inputs,
// outputs and workspace for that purpose.
class Loan {
 public:
  Loan() = default;
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan();

  AnyView add(nb::handle array);
};

// Read-only. It is a view if its memory is on loan, and otherwise a copy.
nb::object show(const AnyView& view);

void bind_arrays(nb::module_& module);

}  // namespace mullion::python
