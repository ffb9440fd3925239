// Limits that Linux's control groups put on the process.
//
// A process is in one group of the unified hierarchy (version 2), and in one group for each
// controller of version 1. The limits of that group and of every group above it all apply.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mullion::detail {

// The folders of all those groups, for a controller such as "memory". Some may not exist: in a
// container, the mount itself is often the process's group. Tests give a `root` in place of "/".
std::vector<std::string> control_group_folders(std::string_view controller,
                                               const std::string& root = {});

}  // namespace mullion::detail
