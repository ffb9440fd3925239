// Surviving a kernel's bad access, division by zero or illegal instruction, so that it can be
// named.
//
// The signal handler jumps out of the kernel, which so never runs its destructors. A signal on a
// thread that is not in such a call goes to the handler that the program had.
#pragma once

#include <cstdint>
#include <optional>

#include "mullion/windows/kernel.h"

namespace mullion::detail {

struct Crash {
  const char* what = "";  // "a segmentation fault"
  std::intptr_t address = 0;
};

// The handlers are installed while any of these lives. One that spans many calls saves the work.
class CrashHandlers {
 public:
  CrashHandlers();
  CrashHandlers(const CrashHandlers&) = delete;
  CrashHandlers& operator=(const CrashHandlers&) = delete;
  ~CrashHandlers();
};

// Exceptions pass through.
std::optional<Crash> run_trapped(const Kernel& kernel, const Call& call);

}  // namespace mullion::detail
