#include "cli/signals.h"

#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <initializer_list>

#include "mullion/interop/io/loose_ends.h"

namespace mullion::cli {
namespace {

volatile std::sig_atomic_t status_of_fault = 1;

// The parent sees the signal itself, as a shell needs to in order to stop a loop.
[[noreturn]] void die_of(int number) {
  std::signal(number, SIG_DFL);
  sigset_t only;
  ::sigemptyset(&only);
  ::sigaddset(&only, number);
  ::pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  std::raise(number);
  ::_exit(128 + number);  // The first process of a container survives its own signals.
}

// Unless standard error is a pipe that is full, for which it must not wait.
void say(std::initializer_list<const char*> parts) {
  pollfd ready = {.fd = STDERR_FILENO, .events = POLLOUT};
  if (::poll(&ready, 1, 0) != 1) return;
  for (const char* part : parts) {
    if (::write(STDERR_FILENO, part, std::strlen(part)) < 0) return;
  }
}

void on_signal(int number, siginfo_t* info, void* /*context*/) {
  detail::abandon_files();
  const bool fault = number == SIGBUS && info->si_code > 0;
  const char* file = fault ? detail::file_mapped_at(info->si_addr) : nullptr;
  if (number == SIGINT || number == SIGTERM) {
    say({"mullion: interrupted; no file was left half written\n"});
  }
  if (file == nullptr) die_of(number);
  say({"mullion: ", file, ": it was shortened while it was in use, or its disk failed\n"});
  ::_exit(status_of_fault);
}

}  // namespace

void handle_signals(int failure) {
  status_of_fault = failure;
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size is then an error, like a full disk.
  struct sigaction action = {};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO;
  ::sigfillset(&action.sa_mask);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXCPU, SIGBUS}) {
    struct sigaction before = {};
    ::sigaction(number, nullptr, &before);
    // What nohup has ignored stays ignored.
    if (before.sa_handler != SIG_IGN) ::sigaction(number, &action, nullptr);
  }
}

}  // namespace mullion::cli
