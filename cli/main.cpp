#include "cli/commands.h"
#include "cli/process.h"

namespace mullion::cli {
namespace {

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

int run_program(int argc, const char* const* argv) {
  return exit_status_of([&] {
    if (const std::optional<Arguments> args = parse_arguments(argc, argv)) {
      with_threads(*args, [&] { dispatch(*args); });
    }
    flush_output();
  });
}

}  // namespace
}  // namespace mullion::cli

int main(int argc, char** argv) { return mullion::cli::run_program(argc, argv); }
