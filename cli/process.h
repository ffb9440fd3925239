// What `mullion` and `mullion-mpi` do around a command.
#pragma once

#include <functional>

#include "cli/arguments.h"

namespace mullion::cli {

// Calls `work` with signals handled. If it throws, says why on standard error.
int exit_status_of(const std::function<void()>& work);
// Calls `work` where it can have as many threads as --threads asks for.
void with_threads(const Arguments& args, const std::function<void()>& work);
// Throws if standard output cannot be written.
void flush_output();

}  // namespace mullion::cli
