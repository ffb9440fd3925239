#include "mullion/scheduler/checked/crash_trap.h"

#include <algorithm>
#include <array>
#include <cfenv>
#include <csetjmp>
#include <csignal>
#include <mutex>
#include <utility>

namespace mullion::detail {
namespace {

struct TrappedSignal {
  int number;
  const char* what;
  struct sigaction previous = {};
};

std::array<TrappedSignal, 4> trapped_signals = {{{SIGSEGV, "a segmentation fault"},
                                                 {SIGBUS, "a bus error"},
                                                 {SIGFPE, "an arithmetic fault"},
                                                 {SIGILL, "an illegal instruction"}}};
std::mutex handlers_mutex;
int handlers_users = 0;

// Where this thread goes on after a crash. It is the innermost, if a kernel itself runs a plan.
struct Landing {
  Landing() : outer(std::exchange(current, this)) {}
  Landing(const Landing&) = delete;
  Landing& operator=(const Landing&) = delete;
  ~Landing() { current = outer; }

  static inline thread_local Landing* current = nullptr;
  static inline thread_local Crash crash;
  Landing* const outer;
  sigjmp_buf place;
};

void on_crash(int number, siginfo_t* info, void* context) {
  const TrappedSignal& trapped =
      *std::find_if(trapped_signals.begin(), trapped_signals.end(),
                    [&](const TrappedSignal& entry) { return entry.number == number; });
  const bool sent = info->si_code <= 0;  // By kill or raise, and not by an instruction.
  if (Landing::current != nullptr && !sent) {
    Landing::crash = {trapped.what, reinterpret_cast<std::intptr_t>(info->si_addr)};
    siglongjmp(Landing::current->place, 1);
  }
  const struct sigaction& previous = trapped.previous;
  if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN) {
    sigaction(number, &previous, nullptr);  // The instruction is tried again, and faults again.
    if (sent) raise(number);
  } else if ((previous.sa_flags & SA_SIGINFO) != 0) {
    previous.sa_sigaction(number, info, context);
  } else {
    previous.sa_handler(number);
  }
}

}  // namespace

CrashHandlers::CrashHandlers() {
  const std::lock_guard lock(handlers_mutex);
  if (handlers_users++ > 0) return;
  struct sigaction action = {};
  action.sa_sigaction = on_crash;
  // The signal is not blocked in the handler, so the jump has no mask to restore.
  action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
  for (TrappedSignal& trapped : trapped_signals)
    sigaction(trapped.number, &action, &trapped.previous);
}

CrashHandlers::~CrashHandlers() {
  const std::lock_guard lock(handlers_mutex);
  if (--handlers_users > 0) return;
  for (const TrappedSignal& trapped : trapped_signals)
    sigaction(trapped.number, &trapped.previous, nullptr);
}

std::optional<Crash> run_trapped(const Kernel& kernel, const Call& call) {
  const CrashHandlers handlers;
  std::fenv_t settings;  // A handler starts with the defaults, and a jump would keep those.
  std::fegetenv(&settings);
  Landing landing;
  if (sigsetjmp(landing.place, 0) != 0) {
    std::fesetenv(&settings);
    return Landing::crash;
  }
  kernel.run(call);
  return std::nullopt;
}

}  // namespace mullion::detail
