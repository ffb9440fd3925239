#include "benchmarks/peers/halide_graph.h"

#include <HalideRuntime.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "benchmarks/harness/process.h"
#include "mullion/interop/graph_file.h"

namespace mullion::bench {
namespace {

namespace fs = std::filesystem;

struct Version {
  std::string name;
  fs::path python;
  fs::path installed;  // Changes when Halide does.
};

std::vector<Version> halide_versions() {
  const fs::path newest = MULLION_BINARY_DIR "/halide/venv";
  return {{"Debian", "/usr/bin/python3", "/usr/bin/python3"},
          {"PyPI", newest / "bin/python", newest / "installed.txt"}};
}

bool is_stale(const fs::path& result, const fs::path& graph, const Version& version) {
  std::vector<fs::path> sources = {graph, version.installed};
  for (const fs::path& file :
       fs::directory_iterator(MULLION_SOURCE_DIR "/benchmarks/halide_graph")) {
    if (file.extension() == ".py") sources.push_back(file);
  }
  return !fs::exists(result) || std::any_of(sources.begin(), sources.end(), [&](const auto& file) {
    return fs::last_write_time(file) > fs::last_write_time(result);
  });
}

void compile_graph(const fs::path& graph, const Version& version, const fs::path& folder) {
  nlohmann::json tensors;
  for (const TensorPlan& tensor : plan(load_graph(graph)).tensors()) {
    tensors[tensor.name] = {
        {"dtype", name_of(tensor.type.dtype)},
        {"shape", std::vector<std::int64_t>(tensor.shape.begin(), tensor.shape.end())}};
  }
  fs::remove_all(folder);
  fs::create_directories(folder);
  std::ofstream(folder / "plan.json") << nlohmann::json{{"tensors", tensors}};
  output_of({"env", std::string("PYTHONPATH=") + MULLION_SOURCE_DIR "/benchmarks", version.python,
             "-B", "-m", "halide_graph", graph, folder / "plan.json", folder});
}

template <class Signature>
Signature* find_symbol(void* library, const std::string& name) {
  void* address = dlsym(library, name.c_str());
  if (address == nullptr) throw std::runtime_error(dlerror());
  return reinterpret_cast<Signature*>(address);
}

std::shared_ptr<void> open_library(const fs::path& file) {
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw std::runtime_error(dlerror());
  return {library, dlclose};
}

halide_type_t halide_type_of(DType type) {
  if (type == DType::boolean) return {halide_type_uint, 1};
  const halide_type_code_t integer = type < DType::u8 ? halide_type_int : halide_type_uint;
  return {is_float(type) ? halide_type_float : integer,
          static_cast<std::uint8_t>(8 * size_of(type))};
}

// Under some sliding schedules, Halide reads before an input, or misjudges the alignment of a load.
bool crashes(const Variant& variant) {
  const pid_t child = fork();
  if (child == 0) {
    variant.run();
    _exit(0);
  }
  int status = 0;
  return waitpid(child, &status, 0) == child && WIFSIGNALED(status);
}

// Dense tensors, as a compiled pipeline takes them.
struct Arguments {
  void add(const AnyView& view) {
    std::vector<halide_dimension_t>& shape = shapes.emplace_back();
    for (int axis = view.rank() - 1, stride = 1; axis >= 0; --axis) {
      stride *= shape.emplace_back(0, static_cast<int>(view.shape()[axis]), stride).extent;
    }
    halide_buffer_t& buffer = buffers.emplace_back();
    buffer.host = static_cast<std::uint8_t*>(view.mutable_data());
    buffer.type = halide_type_of(view.dtype());
    buffer.dimensions = view.rank();
    buffer.dim = shape.data();
    pointers.push_back(&buffer);
  }

  std::deque<std::vector<halide_dimension_t>> shapes;
  std::deque<halide_buffer_t> buffers;
  std::vector<void*> pointers;
};

}  // namespace

HalideGraph::HalideGraph(const fs::path& file) {
  for (const Version& version : halide_versions()) {
    const fs::path folder = fs::path(MULLION_BINARY_DIR "/halide") / version.name / file.stem();
    const fs::path list = folder / "schedules.json";
    if (is_stale(list, file, version)) compile_graph(file, version, folder);
    const std::shared_ptr<void> library = open_library(folder / "pipeline.so");
    for (const nlohmann::json& row : nlohmann::json::parse(std::ifstream(list))) {
      functions_[version.name + ": " + row.at("name").get<std::string>()] = {
          library, row.at("function").get<std::string>() + "_argv", row.at("compile_us")};
    }
  }
}

Variants HalideGraph::variants(const Workload& workload) const {
  const auto arguments = std::make_shared<Arguments>();
  for (const AnyView& view : workload.inputs()) arguments->add(view);
  for (const AnyView& view : workload.outputs()) arguments->add(view);
  Variants variants;
  for (const auto& [name, function] : functions_) {
    void* library = function.library.get();
    find_symbol<int(int)>(library, "halide_set_num_threads")(workload.threads());
    // On an error, Halide's runtime says why and ends the process.
    const auto call = find_symbol<int(void**)>(library, function.symbol);
    variants.push_back({name, [call, arguments] { call(arguments->pointers.data()); }});
    if (!crashes(variants.back())) continue;
    std::cerr << workload.name() << ": " << name << " crashes, and is left out\n";
    variants.pop_back();
  }
  return variants;
}

double HalideGraph::compile_us(const Variant& variant) const {
  return functions_.at(variant.name).compile_us;
}

}  // namespace mullion::bench
