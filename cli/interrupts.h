// While files are being written, an interrupt must not end the process at once.
#pragma once

#include <array>
#include <csignal>
#include <stop_token>

namespace mullion::cli {

// Turns SIGINT, SIGTERM and SIGHUP into a request to stop. The destructor then ends the process
// with that signal, after whatever was declared later has cleaned up. One may exist at a time.
class DeferredInterrupts {
 public:
  DeferredInterrupts();
  DeferredInterrupts(const DeferredInterrupts&) = delete;
  DeferredInterrupts& operator=(const DeferredInterrupts&) = delete;
  ~DeferredInterrupts();

  std::stop_token token() const;
  // Throws Error(cancelled) if there was one.
  void check() const;

 private:
  std::array<struct sigaction, 3> previous_ = {};
};

}  // namespace mullion::cli
