#include "mullion/kernels/copy/block_copy.h"

#include <bit>

#include "mullion/core/detail/view_access.h"

namespace mullion::detail {
namespace {

AnyView block_view(int element_size, std::span<const BlockCopy::Loop> loops, const std::byte* data,
                   std::int64_t BlockCopy::Loop::*stride) {
  constexpr DType types[] = {DType::u8, DType::u16, DType::u32, DType::u64};
  const int shift = std::countr_zero(static_cast<unsigned>(element_size));
  AnyView view;
  ViewAccess::data(view) = const_cast<std::byte*>(data);
  ViewAccess::type(view) = types[shift];
  ViewAccess::writable(view) = true;
  for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) {
    ViewAccess::box(view).push_back({0, loop->extent});
    ViewAccess::strides(view).push_back((*loop).*stride >> shift);
  }
  return view;
}

}  // namespace

BlockCopy::BlockCopy(int element_size, std::span<const Loop> loops, std::byte* to,
                     const std::byte* from)
    : nest_(plan_copy(block_view(element_size, loops, to, &Loop::to),
                      block_view(element_size, loops, from, &Loop::from))),
      to_offset_(nest_.to - to),
      from_offset_(nest_.from - from) {}

}  // namespace mullion::detail
