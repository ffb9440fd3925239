// DLPack tensors in CPU memory, as PyTorch, NumPy and JAX exchange them. Nothing is copied.
// DLPack has no quantisation, so a quantised tensor goes out as its integers.
#pragma once

#include <dlpack/dlpack.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "mullion/core/error.h"
#include "mullion/core/tensor.h"

// DLPack defines it from version 1.0. What uses it here is a template, and so needs it only if
// used.
struct DLManagedTensorVersioned;

namespace mullion {
namespace detail {

inline constexpr std::uint32_t dlpack_major_version = 1;
inline constexpr std::uint64_t dlpack_read_only_flag = 1;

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
template <class Managed>
struct DlpackExport {
  Tensor tensor;
  Shape shape;
  Index strides;
  Managed managed = {};
};

template <class Managed>
Managed* export_dlpack(Tensor&& tensor) {
  const AnyView view = tensor.view();
  auto* held = new DlpackExport<Managed>{std::move(tensor), view.shape(), view.strides()};
  held->managed.dl_tensor = {.data = const_cast<void*>(view.data()),
                             .device = {kDLCPU, 0},
                             .ndim = view.rank(),
                             .dtype = dlpack_type(view.dtype()),
                             .shape = held->shape.begin(),
                             .strides = held->strides.begin(),
                             .byte_offset = 0};
  held->managed.manager_ctx = held;
  held->managed.deleter = [](Managed* self) {
    delete static_cast<DlpackExport<Managed>*>(self->manager_ctx);
  };
  return &held->managed;
}

template <class Managed>
std::shared_ptr<void> adopt_dlpack(Managed* managed) {
  return {managed, [](Managed* owned) {
            if (owned->deleter) owned->deleter(owned);
          }};
}

}  // namespace detail

// Borrows the memory. Host memory that is pinned for a GPU is CPU memory too.
inline AnyView view_of(const DLTensor& tensor) {
  const auto device = tensor.device.device_type;
  if (device != kDLCPU && device != kDLCUDAHost && device != kDLROCMHost) {
    throw Error(ErrorCode::unsupported, "the DLPack tensor is on a device of type " +
                                            std::to_string(device) + ", not in CPU memory");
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
  return {view, detail::adopt_dlpack(managed)};
}

// The same for DLPack 1. A tensor that is flagged read-only stays so.
template <std::same_as<DLManagedTensorVersioned> Versioned>
Tensor from_dlpack(Versioned* managed) {
  if (!managed) throw Error(ErrorCode::invalid_argument, "the DLPack tensor is null");
  if (managed->version.major != detail::dlpack_major_version) {
    throw Error(ErrorCode::unsupported, "the DLPack tensor is of version " +
                                            std::to_string(managed->version.major) +
                                            ", and only version 1 is known");
  }
  const AnyView view = view_of(managed->dl_tensor);
  return {managed->flags & detail::dlpack_read_only_flag ? view.read_only() : view,
          detail::adopt_dlpack(managed)};
}

// Gives the tensor away: the receiver must call the deleter. DLManagedTensor has no read-only
// flag, so a read-only tensor is refused.
inline DLManagedTensor* to_dlpack(Tensor&& tensor) {
  tensor.view().mutable_data();  // Throws if it is read-only.
  return detail::export_dlpack<DLManagedTensor>(std::move(tensor));
}

// Lends the memory: the deleter frees only the description.
inline DLManagedTensor* to_dlpack(const AnyView& view) { return to_dlpack(Tensor(view, nullptr)); }

// The same two for DLPack 1, which flags a read-only tensor.
template <std::same_as<DLManagedTensorVersioned> Versioned = DLManagedTensorVersioned>
Versioned* to_dlpack_versioned(Tensor&& tensor) {
  const bool writable = tensor.view().is_writable();
  auto* managed = detail::export_dlpack<Versioned>(std::move(tensor));
  managed->version = {detail::dlpack_major_version, 0};
  managed->flags = writable ? 0 : detail::dlpack_read_only_flag;
  return managed;
}
template <std::same_as<DLManagedTensorVersioned> Versioned = DLManagedTensorVersioned>
Versioned* to_dlpack_versioned(const AnyView& view) {
  return to_dlpack_versioned<Versioned>(Tensor(view, nullptr));
}

}  // namespace mullion
