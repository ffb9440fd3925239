#include "cli/interrupts.h"

#include <atomic>

#include "mullion/core/error.h"

namespace mullion::cli {
namespace {

constexpr std::array<int, 3> deferred_signals = {SIGINT, SIGTERM, SIGHUP};

std::atomic<int> caught_signal = 0;
// No callback is ever registered, so a request only sets an atomic flag.
std::stop_source interrupt_source;

void note_interrupt(int number) {
  if (caught_signal.exchange(number) == 0) interrupt_source.request_stop();
}

}  // namespace

DeferredInterrupts::DeferredInterrupts() {
  struct sigaction action = {};
  action.sa_handler = note_interrupt;
  for (std::size_t i = 0; i < deferred_signals.size(); ++i) {
    ::sigaction(deferred_signals[i], nullptr, &previous_[i]);
    // What nohup has ignored stays ignored.
    if (previous_[i].sa_handler != SIG_IGN) ::sigaction(deferred_signals[i], &action, nullptr);
  }
}

DeferredInterrupts::~DeferredInterrupts() {
  for (std::size_t i = 0; i < deferred_signals.size(); ++i) {
    ::sigaction(deferred_signals[i], &previous_[i], nullptr);
  }
  if (caught_signal != 0) std::raise(caught_signal);
}

std::stop_token DeferredInterrupts::token() const { return interrupt_source.get_token(); }

void DeferredInterrupts::check() const {
  if (caught_signal != 0) throw Error(ErrorCode::cancelled, "interrupted");
}

}  // namespace mullion::cli
