// Where a command writes.
#pragma once

#include <filesystem>
#include <set>

#include "cli/arguments.h"

namespace mullion::cli {

// With its parents.
void create_folder(const std::filesystem::path& folder);

// The files that a command is going to write.
class Destinations {
 public:
  explicit Destinations(const Arguments& args);

  // Refuses a folder, a read-only file, one that the command reads, and one that is already
  // claimed.
  void claim(const std::filesystem::path& path);
  // Creates the folders of all that were claimed.
  void create_folders() const;

 private:
  std::set<std::filesystem::path> sources_;
  std::set<std::filesystem::path> claimed_;
};

}  // namespace mullion::cli
