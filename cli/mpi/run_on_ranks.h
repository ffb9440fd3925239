// `mullion-mpi run`: each rank reads and writes only its own blocks of the .npy files.
#pragma once

#include "cli/arguments.h"

namespace mullion::cli {

// Collective, on all the ranks.
void run_on_ranks(const Arguments& args);

}  // namespace mullion::cli
