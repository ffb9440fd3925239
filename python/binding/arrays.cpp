#include "python/binding/arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <nanobind/ndarray.h>
#include <nanobind/stl/string_view.h>
#include <numpy/arrayobject.h>

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "mullion/core/detail/overlap.h"
#include "mullion/scheduler/plan_options.h"

namespace mullion::python {
namespace {

PyArrayObject* as_numpy(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

// In the order of DType. NumPy has no bfloat16; the package ml_dtypes adds it.
constexpr std::array numpy_types = {NPY_BOOL,   NPY_INT8,    NPY_INT16,  NPY_INT32,  NPY_INT64,
                                    NPY_UINT8,  NPY_UINT16,  NPY_UINT32, NPY_UINT64, NPY_HALF,
                                    NPY_NOTYPE, NPY_FLOAT32, NPY_FLOAT64};

std::optional<DType> find_type(const PyArray_Descr* descr) {
  if (descr->type_num == NPY_LONGLONG) return DType::i64;
  if (descr->type_num == NPY_ULONGLONG) return DType::u64;
  const auto found = std::ranges::find(numpy_types, descr->type_num);
  if (found != numpy_types.end()) return static_cast<DType>(found - numpy_types.begin());
  if (std::string_view(descr->typeobj->tp_name) == "ml_dtypes.bfloat16") return DType::bf16;
  return {};
}

// The type of an array that can be viewed as it is.
std::optional<DType> viewable_type(nb::handle object) {
  if (!PyArray_CheckExact(object.ptr())) return {};
  PyArrayObject* array = as_numpy(object);
  if (!PyArray_ISBEHAVED_RO(array)) return {};
  return find_type(PyArray_DESCR(array));
}

// The strongest promise that an array keeps.
Layout array_layout(nb::handle object) {
  PyArrayObject* array = as_numpy(object);
  if (PyArray_IS_C_CONTIGUOUS(array)) return Layout::dense;
  const int last = PyArray_NDIM(array) - 1;
  return PyArray_DIM(array, last) == 1 || PyArray_STRIDE(array, last) == PyArray_ITEMSIZE(array)
             ? Layout::rows
             : Layout::any;
}

template <class T>
void append_bytes(std::string& key, const T* values, std::size_t count = 1) {
  key.append(reinterpret_cast<const char*>(values), count * sizeof(T));
}

// It fails unless the object is None, a bool, or a small int, a float or a str of Python's own.
bool append_constant(std::string& key, nb::handle object) {
  const PyTypeObject* type = Py_TYPE(object.ptr());
  key += '\xff';  // No array starts so.
  const auto kind = reinterpret_cast<std::uintptr_t>(type);
  append_bytes(key, &kind);
  if (type == &PyFloat_Type) {
    append_bytes(key, &reinterpret_cast<PyFloatObject*>(object.ptr())->ob_fval);
  } else if (type == &PyLong_Type || type == &PyBool_Type) {
    int overflow = 0;
    const std::int64_t value = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
    append_bytes(key, &value);
    return overflow == 0;
  } else if (std::string_view word; type == &PyUnicode_Type && nb::try_cast(object, word)) {
    const std::size_t size = word.size();
    append_bytes(key, &size);
    key += word;
  } else {
    return object.is_none();
  }
  return true;
}

// All that a trace and its plan depend on: arrays' types, layouts and shapes, and simple constants.
// None if there is anything else.
nb::object signature_of(const nb::tuple& arguments) {
  std::string key;
  for (const nb::handle object : arguments) {
    if (const std::optional<DType> dtype = viewable_type(object)) {
      const int rank = PyArray_NDIM(as_numpy(object));
      key += {static_cast<char>(*dtype), static_cast<char>(array_layout(object)),
              static_cast<char>(rank)};
      append_bytes(key, PyArray_DIMS(as_numpy(object)), rank);
    } else if (!append_constant(key, object)) {
      return nb::none();
    }
  }
  return nb::bytes(key.data(), key.size());
}

// Without `data`, NumPy allocates it.
nb::object make_array(DType dtype, const Shape& shape, const npy_intp* strides, void* data,
                      bool writable) {
  auto* descr = reinterpret_cast<PyArray_Descr*>(from_dtype(dtype).release().ptr());
  const int flags = data != nullptr && writable ? NPY_ARRAY_WRITEABLE : 0;
  PyObject* array = PyArray_NewFromDescr(&PyArray_Type, descr, shape.rank(), shape.begin(), strides,
                                         data, flags, nullptr);
  if (array == nullptr) throw nb::python_error();
  return nb::steal(array);
}

struct Lent {
  const Loan* loan;
  PyObject* array;  // Owned, so that a forked child can trust the loans of threads that it lacks.
  Interval addresses;
};

std::vector<Lent>& lent_arrays() {
  static auto* arrays = new std::vector<Lent>;  // Never destroyed, as a run may outlive main.
  return *arrays;
}

Interval addresses_of(const AnyView& view) {
  const auto corner = reinterpret_cast<std::intptr_t>(view.data());
  const Interval span = detail::byte_span(view);
  return {corner + span.lo, corner + span.hi};
}

// NumPy's from_dlpack refuses this type.
nb::object from_dlpack_bfloat16(const nb::ndarray<nb::ro, nb::device::cpu>& tensor) {
  if (tensor.dtype() != nb::dlpack::dtype{std::uint8_t(nb::dlpack::dtype_code::Bfloat), 16, 1}) {
    throw nb::type_error("the tensor does not hold bfloat16");
  }
  Shape shape;
  Index strides;
  for (std::size_t axis = 0; axis < tensor.ndim(); ++axis) {
    shape.push_back(static_cast<std::int64_t>(tensor.shape(axis)));
    strides.push_back(tensor.stride(axis));
  }
  using Held = nb::ndarray<nb::ro, nb::device::cpu>;
  const nb::capsule owner(new Held(tensor),
                          [](void* held) noexcept { delete static_cast<Held*>(held); });
  return array_over(AnyView(tensor.data(), DType::bf16, shape, strides), owner);
}

// The start of a struct of Apache Arrow's C data interface.
struct ArrowArray {
  std::int64_t length, null_count, offset, n_buffers, n_children;
  const void** buffers;
  ArrowArray** children;
};

// The bytes in a capsule that holds an Arrow array of bytes, or of lists of them.
nb::object from_arrow_bytes(nb::handle capsule) {
  const auto* array = static_cast<ArrowArray*>(PyCapsule_GetPointer(capsule.ptr(), "arrow_array"));
  if (array == nullptr) throw nb::python_error();
  if (array->n_children == 1 && array->offset == 0) array = array->children[0];
  if (array->n_buffers != 2 || array->offset != 0) throw nb::value_error("not an array of bytes");
  return array_over(AnyView(array->buffers[1], DType::u8, {array->length}), capsule);
}

}  // namespace

bool is_array(nb::handle object) { return PyArray_Check(object.ptr()); }

DType to_dtype(nb::handle dtype) {
  if (PyArray_DescrCheck(dtype.ptr())) {
    if (const auto found = find_type(reinterpret_cast<PyArray_Descr*>(dtype.ptr()))) return *found;
  }
  const nb::str message = nb::str(
                              "Mullion has no type {}; it takes bool, integers, float16, "
                              "bfloat16, float32 and float64")
                              .format(dtype);
  throw nb::type_error(message.c_str());
}

nb::object from_dtype(DType dtype) {
  if (dtype == DType::bf16) {
    return nb::module_::import_("numpy").attr("dtype")(
        nb::module_::import_("ml_dtypes").attr("bfloat16"));
  }
  return nb::steal(
      reinterpret_cast<PyObject*>(PyArray_DescrFromType(numpy_types[static_cast<int>(dtype)])));
}

AnyView to_view(nb::handle object) {
  const std::optional<DType> dtype = viewable_type(object);
  if (!dtype) throw nb::type_error("expected an aligned NumPy array of numbers, in native order");
  PyArrayObject* array = as_numpy(object);
  Shape shape;
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) shape.push_back(PyArray_DIM(array, axis));
  // NumPy leaves any stride on an axis of one element.
  Index strides = dense_strides(shape);
  for (int axis = 0; !PyArray_IS_C_CONTIGUOUS(array) && axis < shape.rank(); ++axis) {
    if (shape[axis] > 1) strides[axis] = PyArray_STRIDE(array, axis) / size_of(*dtype);
  }
  const AnyView view(PyArray_DATA(array), *dtype, shape, strides);
  return PyArray_ISWRITEABLE(array) ? view : view.read_only();
}

nb::object array_over(const AnyView& view, nb::handle owner) {
  Index strides = view.strides();
  for (std::int64_t& stride : strides) stride *= size_of(view.dtype());
  nb::object array = make_array(view.dtype(), view.shape(), strides.begin(),
                                const_cast<void*>(view.data()), view.is_writable());
  if (PyArray_SetBaseObject(as_numpy(array), nb::borrow(owner).release().ptr()) != 0) {
    throw nb::python_error();
  }
  return array;
}

nb::object new_array(DType dtype, const Shape& shape) {
  constexpr std::int64_t line = 64;
  const std::int64_t elements = volume(shape);
  if (elements < 4096) return make_array(dtype, shape, nullptr, nullptr, true);
  const nb::object block = make_array(dtype, {elements + line}, nullptr, nullptr, true);
  char* start = PyArray_BYTES(as_numpy(block));
  start += -reinterpret_cast<std::uintptr_t>(start) % line;
  return array_over(AnyView(static_cast<void*>(start), dtype, shape), block);
}

void copy_from_array(const AnyView& to, nb::handle array) {
  if (PyArray_CopyObject(as_numpy(array_over(to, nb::none())), array.ptr()) != 0) {
    throw nb::python_error();
  }
}

nb::object copy_to_array(const AnyView& view) {
  nb::object array = new_array(view.dtype(), view.shape());
  copy_from_array(to_view(array), array_over(view, nb::none()));
  return array;
}

nb::object tensor_to_array(Tensor tensor) {
  auto* held = new Tensor(std::move(tensor));
  const nb::capsule owner(held, [](void* kept) noexcept { delete static_cast<Tensor*>(kept); });
  return array_over(held->view(), owner);
}

AnyView Loan::add(nb::handle array) {
  const AnyView view = to_view(array);
  lent_arrays().push_back({this, array.ptr(), addresses_of(view)});
  array.inc_ref();
  return view;
}

// Freeing an array can run any code, and so change the list.
Loan::~Loan() {
  std::vector<Lent>& all = lent_arrays();
  for (auto it = all.end(); (it = std::ranges::find(all, this, &Lent::loan)) != all.end();) {
    const nb::object array = nb::steal(it->array);
    all.erase(it);
  }
}

nb::object show(const AnyView& view) {
  const Interval addresses = addresses_of(view);
  for (const Lent& lent : lent_arrays()) {
    if (contains(lent.addresses, addresses)) {
      return array_over(view.read_only(), nb::borrow(lent.array));
    }
  }
  nb::object array = copy_to_array(view);
  PyArray_CLEARFLAGS(as_numpy(array), NPY_ARRAY_WRITEABLE);
  return array;
}

void bind_arrays(nb::module_& module) {
  if (_import_array() < 0) throw nb::python_error();
  module.def("signature", signature_of);
  module.def("layout", [](nb::handle array) {
    to_view(array);
    return name_of(array_layout(array));
  });
  module.def("type_name", [](nb::handle dtype) { return name_of(to_dtype(dtype)); });
  module.def("from_dlpack_bfloat16", from_dlpack_bfloat16, nb::arg().noconvert());
  module.def("from_arrow_bytes", from_arrow_bytes);
}

}  // namespace mullion::python
