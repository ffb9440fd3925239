#include "mullion/windows/kernel.h"

#include "mullion/core/detail/text.h"

namespace mullion {

const AnyView& Call::pick(std::span<const AnyView> views, std::size_t index) {
  if (index >= views.size()) {
    detail::fail(ErrorCode::out_of_range, "a kernel asked for view ", index, ", but declared only ",
                 views.size(), " of that kind");
  }
  return views[index];
}

}  // namespace mullion
