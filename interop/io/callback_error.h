// An exception must not unwind through a C library. So a callback keeps it here, reports a failure
// in the library's own way, and the caller of the library throws it.
#pragma once

#include <exception>
#include <utility>

namespace mullion::detail {

class CallbackError {
 public:
  // False if `work` threw.
  template <class Work>
  bool attempt(const Work& work) noexcept {
    try {
      work();
      return true;
    } catch (...) {
      if (!kept_) kept_ = std::current_exception();
      return false;
    }
  }

  void throw_if_any() {
    if (kept_) std::rethrow_exception(std::exchange(kept_, nullptr));
  }

 private:
  std::exception_ptr kept_;
};

}  // namespace mullion::detail
