// `mullion-mpi`. Every rank ends with the same status, and the first says why.
#include <mpi.h>

#include <iostream>

#include "cli/mpi/run_on_ranks.h"
#include "cli/process.h"
#include "mullion/mpi/run/ranks.h"

namespace mullion::cli {
namespace {

void run_mpi_command(int argc, const char* const* argv) {
  std::optional<Arguments> args;
  detail::Ranks ranks(MPI_COMM_WORLD);
  ranks.together([&] { args = parse_arguments(argc, argv, Program::mullion_mpi); });
  // Only the help was asked for. If any rank has none to do, the others must not wait for it.
  if (ranks.least(args.has_value()) == 0) return;
  with_threads(*args, [&] { run_on_ranks(*args); });
}

}  // namespace
}  // namespace mullion::cli

int main(int argc, char** argv) {
  int provided = 0;
  int rank = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank != 0) {
    std::cout.rdbuf(nullptr);
    std::cerr.rdbuf(nullptr);
  }
  const int status = mullion::cli::exit_status_of([&] {
    mullion::cli::run_mpi_command(argc, argv);
    if (rank == 0) mullion::cli::flush_output();
  });
  MPI_Finalize();
  return status;
}
