// The four commands. Each throws Error for what it cannot do.
#pragma once

#include "cli/arguments.h"

namespace mullion::cli {

void run_command(const Arguments& args);
void run_in_parts(const Arguments& args);  // What `run` does with --box or --memory.
void plan_command(const Arguments& args);
void bench_command(const Arguments& args);
void tune_command(const Arguments& args);

}  // namespace mullion::cli
