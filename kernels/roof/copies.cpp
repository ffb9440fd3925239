#include "mullion/kernels/roof/copies.h"

#include <cstdint>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/roof/copies.cpp"
#include <hwy/foreach_target.h>
// The order matters.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <bool streaming>
HWY_INLINE void roof_loop(std::byte* to, const std::byte* from, std::size_t size) {
  constexpr std::size_t line = 64;
  const hn::ScalableTag<std::uint32_t> tag;
  const std::size_t lines_end = size / line * line;
  for (std::size_t at = 0; at < lines_end; at += line) {
    const auto* source = reinterpret_cast<const std::uint32_t*>(from + at);
    auto* target = reinterpret_cast<std::uint32_t*>(to + at);
#pragma GCC unroll 4
    for (std::size_t lane = 0; lane < line / sizeof *source; lane += hn::Lanes(tag)) {
      (streaming ? hn::Stream(hn::Load(tag, source + lane), tag, target + lane)
                 : hn::Store(hn::Load(tag, source + lane), tag, target + lane));
    }
    asm volatile("" ::: "memory");  // Or the compiler turns the loop back into memcpy.
  }
  if (lines_end < size) std::memcpy(to + lines_end, from + lines_end, size - lines_end);
  if (streaming) hwy::FlushStream();
}

void roof_vectors(std::byte* to, const std::byte* from, std::size_t size) {
  roof_loop<false>(to, from, size);
}

void roof_streaming(std::byte* to, const std::byte* from, std::size_t size) {
  roof_loop<true>(to, from, size);
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(roof_vectors);
HWY_EXPORT(roof_streaming);

void copy_by_vectors(std::byte* to, const std::byte* from, std::size_t size) {
  HWY_DYNAMIC_DISPATCH(roof_vectors)(to, from, size);
}

void copy_by_streaming(std::byte* to, const std::byte* from, std::size_t size) {
  HWY_DYNAMIC_DISPATCH(roof_streaming)(to, from, size);
}

}  // namespace mullion::detail
#endif
