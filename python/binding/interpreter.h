// Leaving and entering the interpreter. Runs release the GIL, and their kernels, sources and sinks
// take it again on whichever thread calls them.
//
// While Python shuts down, it ends any other thread that asks for the GIL, by unwinding its stack.
// The engine's frames would abort the process then, so such a thread is put to sleep for good.
#pragma once

#include <nanobind/nanobind.h>

namespace mullion::python {

namespace nb = nanobind;

class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* state_;
};

class WithGil {
 public:
  WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = PyGILState_UNLOCKED;
};

// Needs the GIL. What the function raises is thrown, and keeps its traceback.
nb::object call(nb::handle function, const nb::tuple& arguments);

// Runs Python's signal handlers, and throws what they raise, such as KeyboardInterrupt.
void check_signals();

// Makes each Error an exception of the fitting type.
void bind_errors(nb::module_& module);

}  // namespace mullion::python
