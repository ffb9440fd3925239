// DLManagedTensorVersioned, also where the system's DLPack is too old to define it.
#pragma once

#include <cstdint>

#include "mullion/interop/dlpack.h"

#ifndef DLPACK_MAJOR_VERSION
// As DLPack 1.0 lays it out.
struct DLManagedTensorVersioned {
  struct {
    std::uint32_t major, minor;
  } version;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned* self);
  std::uint64_t flags;
  DLTensor dl_tensor;
};
#endif
