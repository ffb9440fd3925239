#include "mullion/windows/kernel.h"

#include "mullion/core/detail/text.h"

namespace mullion {

void Call::refuse_index(std::size_t index, std::size_t count) {
  detail::fail(ErrorCode::out_of_range, "a kernel asked for view ", index, ", but declared only ",
               count, " of that kind");
}

}  // namespace mullion
