#include "tests/support/allocations.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace mullion::test {
namespace {

std::atomic<std::int64_t> made_by_all = 0;
thread_local std::int64_t made_here = 0;
thread_local std::int64_t held_here = 0;
thread_local std::int64_t successes_left = -1;

void* try_allocate(std::size_t size, std::align_val_t alignment = {}) noexcept {
  if (successes_left >= 0 && successes_left-- == 0) return nullptr;
  void* block = nullptr;
  const auto boundary = std::max(static_cast<std::size_t>(alignment), alignof(std::max_align_t));
  if (posix_memalign(&block, boundary, std::max<std::size_t>(size, 1)) != 0) return nullptr;
  ++made_by_all;
  ++made_here;
  ++held_here;
  return block;
}

void* allocate_or_throw(std::size_t size, std::align_val_t alignment = {}) {
  if (void* block = try_allocate(size, alignment)) return block;
  throw std::bad_alloc();
}

void release(void* block) noexcept {
  held_here -= block != nullptr;
  std::free(block);
}

}  // namespace

std::int64_t allocations_made() { return made_by_all; }
std::int64_t allocations_made_here() { return made_here; }
std::int64_t allocations_held() { return held_here; }

FailingAllocation::FailingAllocation(std::int64_t successes) { successes_left = successes; }
FailingAllocation::~FailingAllocation() { successes_left = -1; }
bool FailingAllocation::happened() const { return successes_left < 0; }

}  // namespace mullion::test

// A sanitizer brings its own of every form, and refuses a block that is made by one family and
// freed by the other. So all are replaced.
#define MULLION_REPLACE(NEW, DELETE)                                                              \
  void* operator NEW(std::size_t size) { return mullion::test::allocate_or_throw(size); }         \
  void* operator NEW(std::size_t size, std::align_val_t alignment) {                              \
    return mullion::test::allocate_or_throw(size, alignment);                                     \
  }                                                                                               \
  void* operator NEW(std::size_t size, const std::nothrow_t&) noexcept {                          \
    return mullion::test::try_allocate(size);                                                     \
  }                                                                                               \
  void* operator NEW(std::size_t size, std::align_val_t alignment,                                \
                     const std::nothrow_t&) noexcept {                                            \
    return mullion::test::try_allocate(size, alignment);                                          \
  }                                                                                               \
  void operator DELETE(void* block) noexcept { mullion::test::release(block); }                   \
  void operator DELETE(void* block, std::size_t) noexcept { mullion::test::release(block); }      \
  void operator DELETE(void* block, std::align_val_t) noexcept { mullion::test::release(block); } \
  void operator DELETE(void* block, std::size_t, std::align_val_t) noexcept {                     \
    mullion::test::release(block);                                                                \
  }

MULLION_REPLACE(new, delete)
MULLION_REPLACE(new[], delete[])
