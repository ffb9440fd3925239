#include "python/binding/interpreter.h"

#include <unistd.h>

#include <cstring>
#include <exception>

#include "mullion/core/error.h"

namespace mullion::python {
namespace {

// Python's C functions throw nothing, so all that can arrive here is the end of the thread.
template <class Function>
auto outliving_shutdown(const Function& function) {
  try {
    return function();
  } catch (...) {
    for (;;) pause();
  }
}

PyObject* exception_for(ErrorCode code, PyObject* kernel_fault) {
  switch (code) {
    case ErrorCode::out_of_range:
      return PyExc_IndexError;
    case ErrorCode::unsupported:
      return PyExc_NotImplementedError;
    case ErrorCode::kernel_fault:
      return kernel_fault;
    case ErrorCode::cancelled:
      return PyExc_RuntimeError;
    case ErrorCode::out_of_memory:
      return PyExc_MemoryError;
    case ErrorCode::io:
      return PyExc_OSError;
    default:
      return PyExc_ValueError;
  }
}

void raise_error(const std::exception_ptr& thrown, void* kernel_fault) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    // It may quote a file, which need not be UTF-8.
    const nb::object message =
        nb::steal(PyUnicode_DecodeUTF8(error.what(), std::strlen(error.what()), "replace"));
    PyErr_SetObject(exception_for(error.code(), static_cast<PyObject*>(kernel_fault)),
                    message.ptr());
  } catch (const nb::cast_error&) {
    PyErr_SetString(PyExc_TypeError, "an argument has the wrong type, or is out of range");
  }
}

}  // namespace

WithoutGil::~WithoutGil() {
  outliving_shutdown([&] { PyEval_RestoreThread(state_); });
}

WithGil::WithGil() {
  if (Py_IsInitialized() == 0) throw Error(ErrorCode::cancelled, "Python is shutting down");
  state_ = outliving_shutdown([] { return PyGILState_Ensure(); });
}

nb::object call(nb::handle function, const nb::tuple& arguments) {
  PyObject* result =
      outliving_shutdown([&] { return PyObject_CallObject(function.ptr(), arguments.ptr()); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

void check_signals() {
  const WithGil gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void bind_errors(nb::module_& module) {
  PyObject* fault = PyErr_NewExceptionWithDoc(
      "mullion.KernelFault", "Checked mode caught a kernel that breaks its declaration.",
      PyExc_RuntimeError, nullptr);
  module.attr("KernelFault") = nb::handle(fault);
  nb::register_exception_translator(raise_error, fault);
}

}  // namespace mullion::python
