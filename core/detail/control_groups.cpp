#include "mullion/core/detail/control_groups.h"

#include <fstream>

namespace mullion::detail {

std::vector<std::string> control_group_folders(std::string_view controller,
                                               const std::string& root) {
  const std::string name(controller);
  std::vector<std::string> folders;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {  // ID:CONTROLLERS:PATH
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = "," + line.substr(first + 1, second - first - 1) + ",";
    const bool unified = controllers == ",,";
    if (!unified && controllers.find("," + name + ",") == std::string::npos) continue;
    const std::string mount = root + "/sys/fs/cgroup" + (unified ? "" : "/" + name);
    for (std::string group = line.substr(second + 1);; group.resize(group.rfind('/'))) {
      folders.push_back(mount + group);
      if (group.find('/') == std::string::npos) break;
    }
  }
  return folders;
}

}  // namespace mullion::detail
