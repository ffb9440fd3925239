#include <tbb/global_control.h>
#include <tbb/task_arena.h>

#include <iostream>
#include <new>

#include "cli/commands.h"
#include "cli/signals.h"
#include "mullion/core/error.h"
#include "mullion/scheduler/run/threads.h"

namespace mullion::cli {
namespace {

constexpr int exit_failed = 1;
constexpr int exit_refused = 2;

int exit_status(ErrorCode code) {
  const bool failed = code == ErrorCode::kernel_fault || code == ErrorCode::cancelled ||
                      code == ErrorCode::out_of_memory || code == ErrorCode::io;
  return failed ? exit_failed : exit_refused;
}

void dispatch(const Arguments& args) {
  switch (args.command) {
    case Command::run:
      return run_command(args);
    case Command::plan:
      return plan_command(args);
    case Command::bench:
      return bench_command(args);
    case Command::tune:
      return tune_command(args);
  }
}

// TBB starts no more threads than there are cores, unless it is told to.
void dispatch_with_threads(const Arguments& args) {
  if (args.command == Command::plan || args.threads <= 1 ||
      args.threads <= detail::default_threads()) {
    return dispatch(args);
  }
  const tbb::global_control allow(tbb::global_control::max_allowed_parallelism, args.threads);
  tbb::task_arena(args.threads).execute([&] { dispatch(args); });
}

int report(const char* message, int status) {
  std::cerr << "mullion: " << message << '\n';
  return status;
}

int guarded_main(int argc, const char* const* argv) {
  handle_signals(exit_failed);
  try {
    if (const std::optional<Arguments> args = parse_arguments(argc, argv)) {
      dispatch_with_threads(*args);
    }
    return std::cout.flush() ? 0 : report("cannot write to standard output", exit_failed);
  } catch (const Error& error) {
    return report(error.what(), exit_status(error.code()));
  } catch (const std::bad_alloc&) {
    return report("out of memory", exit_failed);
  } catch (const std::exception& error) {
    return report(error.what(), exit_failed);
  }
}

}  // namespace
}  // namespace mullion::cli

int main(int argc, char** argv) { return mullion::cli::guarded_main(argc, argv); }
