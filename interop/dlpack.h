// DLPack tensors in CPU memory, as PyTorch, NumPy and JAX exchange them. Nothing is copied.
// DLPack has no quantisation, so a quantised tensor goes out as its integers.
#pragma once

#include <dlpack/dlpack.h>

#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include "mullion/core/error.h"
#include "mullion/core/tensor.h"

namespace mullion {
namespace detail {

inline DLDataType dlpack_type(DType dtype) {
  constexpr std::uint8_t bool_code = 6;  // kDLBool, which DLPack names from version 0.8.
  std::uint8_t code = dtype >= DType::u8 ? kDLUInt : kDLInt;
  if (is_float(dtype)) code = dtype == DType::bf16 ? kDLBfloat : kDLFloat;
  if (dtype == DType::boolean) code = bool_code;
  return {code, static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

inline DType dtype_from_dlpack(DLDataType type) {
  for (int i = 0; i <= static_cast<int>(DType::f64); ++i) {
    const DLDataType known = dlpack_type(static_cast<DType>(i));
    if (known.code == type.code && known.bits == type.bits && type.lanes == 1) {
      return static_cast<DType>(i);
    }
  }
  throw Error(ErrorCode::unsupported, "unsupported DLPack type: code " + std::to_string(type.code) +
                                          ", " + std::to_string(type.bits) + " bits, " +
                                          std::to_string(type.lanes) + " lanes");
}

// What an exported tensor keeps alive.
struct DlpackExport {
  Tensor tensor;
  Shape shape;
  Index strides;
  DLManagedTensor managed = {};
};

}  // namespace detail

// Borrows the memory.
inline AnyView view_of(const DLTensor& tensor) {
  if (tensor.device.device_type != kDLCPU) {
    throw Error(ErrorCode::unsupported, "the DLPack tensor is on a device of type " +
                                            std::to_string(tensor.device.device_type) +
                                            ", not in CPU memory");
  }
  Shape shape;
  Index strides;
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    shape.push_back(tensor.shape[axis]);
    if (tensor.strides) strides.push_back(tensor.strides[axis]);
  }
  return {static_cast<std::byte*>(tensor.data) + tensor.byte_offset,
          detail::dtype_from_dlpack(tensor.dtype), shape, strides};
}

// Takes it over, and calls its deleter when the Tensor goes. A refused one stays the caller's.
inline Tensor from_dlpack(DLManagedTensor* managed) {
  if (!managed) throw Error(ErrorCode::invalid_argument, "the DLPack tensor is null");
  const AnyView view = view_of(managed->dl_tensor);
  return {view, std::shared_ptr<void>(managed, [](DLManagedTensor* owned) {
            if (owned->deleter) owned->deleter(owned);
          })};
}

// Gives the tensor away: the receiver must call the deleter. DLManagedTensor has no read-only
// flag, so a read-only tensor is refused.
inline DLManagedTensor* to_dlpack(Tensor&& tensor) {
  const AnyView view = tensor.view();
  void* data = view.mutable_data();
  auto* held = new detail::DlpackExport{std::move(tensor), view.shape(), view.strides()};
  held->managed.dl_tensor = {.data = data,
                             .device = {kDLCPU, 0},
                             .ndim = view.rank(),
                             .dtype = detail::dlpack_type(view.dtype()),
                             .shape = held->shape.begin(),
                             .strides = held->strides.begin(),
                             .byte_offset = 0};
  held->managed.manager_ctx = held;
  held->managed.deleter = [](DLManagedTensor* self) {
    delete static_cast<detail::DlpackExport*>(self->manager_ctx);
  };
  return &held->managed;
}

// Lends the memory: the deleter frees only the description.
inline DLManagedTensor* to_dlpack(const AnyView& view) { return to_dlpack(Tensor(view, nullptr)); }

}  // namespace mullion
