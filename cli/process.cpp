#include "cli/process.h"

#include <tbb/global_control.h>
#include <tbb/task_arena.h>

#include <iostream>
#include <new>

#include "cli/signals.h"
#include "mullion/core/error.h"
#include "mullion/scheduler/threads/threads.h"

namespace mullion::cli {
namespace {

constexpr int exit_failed = 1;
constexpr int exit_refused = 2;

int exit_status(ErrorCode code) {
  const bool failed = code == ErrorCode::kernel_fault || code == ErrorCode::cancelled ||
                      code == ErrorCode::out_of_memory || code == ErrorCode::io;
  return failed ? exit_failed : exit_refused;
}

int report(const char* message, int status) {
  std::cerr << "mullion: " << message << '\n';
  return status;
}

}  // namespace

int exit_status_of(const std::function<void()>& work) {
  handle_signals(exit_failed);
  try {
    work();
    return 0;
  } catch (const Error& error) {
    return report(error.what(), exit_status(error.code()));
  } catch (const std::bad_alloc&) {
    return report("out of memory", exit_failed);
  } catch (const std::exception& error) {
    return report(error.what(), exit_failed);
  }
}

// TBB starts no more threads than there are cores, unless it is told to.
void with_threads(const Arguments& args, const std::function<void()>& work) {
  if (args.command == Command::plan || args.threads <= 1 ||
      args.threads <= detail::default_threads()) {
    return work();
  }
  const tbb::global_control allow(tbb::global_control::max_allowed_parallelism, args.threads);
  tbb::task_arena(args.threads).execute(work);
}

void flush_output() {
  if (!std::cout.flush()) throw Error(ErrorCode::io, "cannot write to standard output");
}

}  // namespace mullion::cli
