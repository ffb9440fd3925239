// A few bytes of a model can ask for any amount of memory. Whatever they ask for is taken from an
// allowance first.
#pragma once

#include <cstdint>
#include <string_view>

#include "mullion/core/detail/text.h"

namespace mullion::detail::importer {

class Allowance {
 public:
  // `purpose` is a literal that names what the memory is for.
  Allowance(std::int64_t bytes, std::string_view purpose) : limit_(bytes), purpose_(purpose) {}

  std::int64_t left() const { return limit_ - spent_; }
  void raise(std::int64_t bytes) { limit_ += bytes; }
  void spend(std::int64_t count, std::int64_t bytes_each = 1) {
    if (count > left() / bytes_each) {
      fail(ErrorCode::limit, purpose_, " would take more than the limit of ", byte_size(limit_));
    }
    spent_ += count * bytes_each;
  }

 private:
  std::int64_t limit_;
  std::int64_t spent_ = 0;
  std::string_view purpose_;
};

}  // namespace mullion::detail::importer
