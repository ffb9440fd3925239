// What every command starts from: the graph, and what the flags say about it.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>

#include "cli/arguments.h"
#include "mullion/scheduler/plan.h"

namespace mullion::cli {

using Files = std::map<std::string, std::filesystem::path>;  // By tensor name.

struct Job {
  Graph graph;
  Files inputs;                          // Only those that are inputs of the graph.
  std::map<std::string, Tensor> loaded;  // Those that an import has read already.
  PlanOptions options;
};

Job load_job(const Arguments& args);

// The files of --output.
Files output_files(const Arguments& args, const Graph& graph);

// With its parents.
void create_folder(const std::filesystem::path& folder);

// The files that a command is going to write.
class Destinations {
 public:
  explicit Destinations(const Arguments& args);

  // Refuses a folder, a file that the command reads, and one that is already claimed.
  void claim(const std::filesystem::path& path);
  // Creates the folders of all that were claimed.
  void create_folders() const;

 private:
  std::set<std::filesystem::path> sources_;
  std::set<std::filesystem::path> claimed_;
};

}  // namespace mullion::cli
