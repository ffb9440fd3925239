// What `mullion run` is to write, and where.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "cli/destinations.h"
#include "mullion/interop/file_streams.h"

namespace mullion::cli {

struct OutputFile {
  std::string name;
  std::filesystem::path path;
  Type type;
  Shape shape;  // That of its box, if it has one.
};

// Making one refuses all that it can, and creates nothing.
class Outputs {
 public:
  Outputs(const Arguments& args, const Graph& graph);

  void create_folders() const;

  std::vector<OutputFile> files;  // In the graph's order.
  std::map<std::string, Box> boxes;
  FileSinkOptions options;

 private:
  std::filesystem::path folder_;
  Destinations destinations_;
};

}  // namespace mullion::cli
