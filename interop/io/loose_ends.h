// What a signal handler must know about files, so that it can end the process at any moment: the
// temporary names to remove, and which file a faulting address belongs to. The library installs no
// handler; the command does.
//
// The lists change only under a lock that is held with signals blocked. So a handler never
// interrupts the holder, and may wait for the lock like any thread.
#pragma once

#include <csignal>
#include <cstddef>
#include <string>

namespace mullion::detail {

// While one exists, `abandon_files` waits. They nest.
class Uninterrupted {
 public:
  Uninterrupted();
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
  ~Uninterrupted();

 private:
  sigset_t blocked_before_ = {};
};

void note_temporary(const std::string& path);
void forget_temporary(const std::string& path);
void note_mapping(const void* start, std::size_t size, std::string name);
void forget_mapping(const void* start);

// For a handler that is about to end the process. Removes the temporary files, and keeps the lock,
// so that no other thread makes or renames one.
void abandon_files();
// After `abandon_files`: the name of the file that is mapped at this address, or null.
const char* file_mapped_at(const void* address);

}  // namespace mullion::detail
