// How the command ends on a signal.
#pragma once

namespace mullion::cli {

// An interrupt then ends the process at once, whatever it is doing, but first removes the files
// that are half written. It waits only for renames that have begun. A fault in a mapped file is
// reported with the file's name, and the exit status is `failure`.
void handle_signals(int failure);

}  // namespace mullion::cli
