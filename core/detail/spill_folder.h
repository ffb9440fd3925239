// Where data goes that does not fit in memory.
#pragma once

#include <cstdlib>
#include <filesystem>

namespace mullion::detail {

// $TMPDIR, or /var/tmp, which unlike /tmp is seldom held in memory.
inline std::filesystem::path spill_folder() {
  const char* chosen = std::getenv("TMPDIR");
  return chosen != nullptr && *chosen != 0 ? chosen : "/var/tmp";
}

}  // namespace mullion::detail
