#include "benchmarks/harness/workload_files.h"

#include <fstream>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <utility>

#include "mullion/interop/graph_file.h"

namespace mullion::bench {
namespace {

struct Entry {
  std::string name;
  float tolerance = 0;
  // The numbers in the file that change at ten times the size.
  std::vector<std::pair<std::string, int>> tenfold;
};

const std::vector<Entry>& entries() {
  static const std::vector<Entry> all = {
      {"pad_nchw", 0, {{"/inputs/0/shape/0", 10}}},
      {"pad_image", 0, {{"/inputs/0/shape/0", 21'600}}},
      {"align_rows", 0, {{"/inputs/0/shape/0", 655'360}}},
      {"split_qkv", 0, {{"/inputs/0/shape/0", 80}}},
      {"split_channels", 0, {{"/inputs/0/shape/0", 10'800}}},
      {"focus", 0, {{"/inputs/0/shape/0", 10}}},
      {"swin_shift", 0, {{"/inputs/0/shape/0", 80}, {"/ops/4/shape/0", 80}}},
      {"pad_cast_chw", 1e-6f, {{"/inputs/0/shape/1", 19'200}}},
      {"unsharp", 1e-5f, {{"/inputs/0/shape/0", 21'600}}},
      {"harris", 1e-6f, {{"/inputs/0/shape/0", 21'600}}},
      {"heat3d", 1e-5f, {{"/inputs/0/shape/0", 1'920}}},
      {"kv_cache", 0, {{"/inputs/0/shape/2", 40'960}}},
      {"tiny", 0, {{"/inputs/0/shape/0", 80}, {"/ops/1/ends/0", 81}}},
  };
  return all;
}

const Entry& entry(const std::string& name) {
  for (const Entry& candidate : entries()) {
    if (candidate.name == name) return candidate;
  }
  throw std::runtime_error("there is no workload \"" + name + "\"");
}

std::string path_of(const std::string& name) {
  return MULLION_SOURCE_DIR "/benchmarks/workloads/" + name + ".json";
}

}  // namespace

std::vector<std::string> workload_names() {
  std::vector<std::string> names;
  for (const Entry& each : entries()) names.push_back(each.name);
  return names;
}

Graph load_workload(const std::string& name) { return load_graph(path_of(name)); }

Graph load_tenfold_workload(const std::string& name) {
  nlohmann::json file = nlohmann::json::parse(std::ifstream(path_of(name)));
  for (const auto& [pointer, value] : entry(name).tenfold) {
    file.at(nlohmann::json::json_pointer(pointer)) = value;
  }
  return parse_graph(file.dump());
}

float tolerance_of(const std::string& name) { return entry(name).tolerance; }

}  // namespace mullion::bench
