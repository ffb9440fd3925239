// mullion._native: the engine, with plain values for arguments. The package around it checks what
// users pass, and gives it NumPy's manners. python/mullion/_native.pyi lists what is here.
#include "python/binding/arrays.h"
#include "python/binding/graphs.h"
#include "python/binding/plans.h"

NB_MODULE(_native, module) {  // NOLINT(readability-identifier-naming)
  namespace python = mullion::python;
  // A thread that is still in a run at exit keeps its plan, which is no leak.
  nanobind::set_leak_warnings(false);
  module.attr("version") = MULLION_PYTHON_VERSION;
  python::bind_errors(module);
  python::bind_arrays(module);
  python::bind_graphs(module);
  python::bind_plans(module);
}
