#include "mullion/windows/kernel.h"

#include "mullion/core/detail/lookahead.h"
#include "mullion/core/detail/text.h"

namespace mullion {

void Call::progress(std::int64_t bytes) const {
  if (lookahead != nullptr) lookahead->advance(bytes);
}

void Call::refuse_index(std::size_t index, std::size_t count) {
  detail::fail(ErrorCode::out_of_range, "a kernel asked for view ", index, ", but declared only ",
               count, " of that kind");
}

}  // namespace mullion
