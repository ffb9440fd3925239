// Any graph file in Halide. benchmarks/halide_graph translates it and compiles it ahead of time,
// with Debian's Halide and with the newest one, and the results are loaded here. So they take turns
// with Mullion, on the same memory.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "benchmarks/harness/race.h"
#include "benchmarks/harness/workload.h"

namespace mullion::bench {

class HalideGraph {
 public:
  // What was compiled is kept in the build folder. It is used again unless the graph, the
  // translator or Halide is newer.
  explicit HalideGraph(const std::filesystem::path& file);

  // Each schedule of each version. They must not outlive this.
  Variants variants(const Workload& workload) const;
  double compile_us(const Variant& variant) const;

 private:
  struct Function {
    std::shared_ptr<void> library;
    std::string symbol;
    double compile_us = 0;
  };

  std::map<std::string, Function> functions_;
};

}  // namespace mullion::bench
