// The user's ONNX networks on a photo, beside runtimes that run in Python.
#ifdef MULLION_HAS_ONNX
#include <array>
#include <cmath>
#include <filesystem>
#include <iostream>
#include <map>
#include <memory>
#include <set>
#include <sstream>
#include <stdexcept>

#include "benchmarks/harness/photo.h"
#include "benchmarks/harness/process.h"
#include "benchmarks/harness/report.h"
#include "benchmarks/harness/workload.h"
#include "benchmarks/suites/suites.h"
#include "mullion/core/detail/text.h"
#include "mullion/interop/onnx.h"
#include "mullion/interop/tensor_file.h"

namespace mullion::bench {
namespace {

constexpr std::pair<const char*, const char*> network_peers[] = {{"ONNX Runtime", "onnxruntime"},
                                                                 {"OpenVINO", "openvino"}};

std::filesystem::path networks_folder() { return MULLION_BINARY_DIR "/networks"; }

// The size that --size gives for a part of the model's name, or else the model's own.
Shape network_shape(const std::filesystem::path& model, const OnnxInput& input,
                    const Settings& settings) {
  constexpr std::int64_t open_side = 640;
  if (input.dtype != DType::f32 || !input.shape || input.shape->rank() != 4) {
    throw std::runtime_error(model.string() + " does not take planar images of f32");
  }
  Shape shape = *input.shape;
  const Shape fallback = {1, 3, open_side, open_side};
  for (int axis = 0; axis < 4; ++axis) shape[axis] = shape[axis] < 0 ? fallback[axis] : shape[axis];
  for (const std::string& size : settings.sizes) {
    std::istringstream words(size);
    std::string part;
    Shape given = shape;
    char times = 0;
    if (!(std::getline(words, part, '=') >> given[2] >> times >> given[3]) || times != 'x') {
      throw std::runtime_error("--size takes NAME=HEIGHTxWIDTH, not " + size);
    }
    if (model.stem().string().find(part) != std::string::npos) shape = given;
  }
  return shape;
}

Tensor planar_photo(const Shape& shape) {
  const Tensor photo = make_photo(shape[2], shape[3]);
  Graph graph;
  const Value planes = transpose(graph.input("photo", photo.type(), photo.shape()), {2, 0, 1});
  const Value channels = pad(planes, {{0, shape[1] - 3}}, {.axes = {0}, .border = Border::wrap()});
  graph.output(broadcast(cast(channels, DType::f32) / 255, shape));
  Tensor result(DType::f32, shape);
  Executor(plan(graph)).run({photo}, {result});
  return result;
}

// Whether they differ by at most a thousandth of the peer's range, or of 1. Other types than f32
// hold choices, such as classes, which a rounding error may tip.
bool agrees_with_peer(const Tensor& ours, const Tensor& theirs) {
  if (ours.shape() != theirs.shape() || ours.type() != theirs.type()) return false;
  if (ours.type() != DType::f32 || volume(ours.shape()) == 0) return true;
  const std::span wanted(theirs.view<float>().data(), volume(theirs.shape()));
  const auto [least, most] = std::ranges::minmax(wanted);
  const float tolerance = std::max(most - least, 1.0F) / 1000;
  return std::equal(wanted.begin(), wanted.end(), ours.view<float>().data(),
                    [&](float a, float b) { return std::abs(a - b) <= tolerance; });
}

class NetworkRace {
 public:
  NetworkRace(std::filesystem::path model, const Settings& settings) : model_(std::move(model)) {
    const std::vector<OnnxInput> inputs = onnx_inputs(model_);
    if (inputs.size() != 1) throw std::runtime_error(model_.string() + " needs exactly one input");
    input_ = planar_photo(network_shape(model_, inputs[0], settings));
    save_tensor(networks_folder() / "input.npy", input_.view());
    graph_ = load_onnx(model_, {.shapes = {{inputs[0].name, input_.shape()}}});
    for (const Value& output : graph_.outputs())
      outputs_.emplace_back(output.type(), output.shape());
  }

  // Adds a row, and gives Mullion's time over each peer's.
  std::vector<double> run(int threads, const RaceOptions& options, Table& table) {
    const Plan planned = plan(graph_, dense_options(threads));
    Executor executor(planned);
    const std::vector<Binding> results(outputs_.begin(), outputs_.end());
    Variants runners = {{"Mullion", [&] { executor.run({input_}, results); }}};
    runners[0].run();
    for (const auto& [name, library] : network_peers)
      runners.push_back(start_peer(name, library, threads));
    const std::vector<double> times = race(runners, options);
    std::vector<double> ratios = {times[0] / times[1], times[0] / times[2]};
    table.add({model_.stem(), detail::text(input_.shape()[2], " x ", input_.shape()[3]),
               std::to_string(threads), detail::byte_size(planned.workspace_bytes()),
               format_time(times[0]), format_ratio(ratios[0]), format_ratio(ratios[1])});
    return ratios;
  }

  std::set<std::string> versions;

 private:
  Variant start_peer(const std::string& name, const char* library, int threads) {
    const auto python = std::make_shared<Conversation>(std::vector<std::string>{
        networks_folder() / "venv/bin/python",
        std::string(MULLION_SOURCE_DIR) + "/benchmarks/network_peers/infer.py", library,
        std::to_string(threads), model_, networks_folder() / "input.npy", networks_folder()});
    versions.insert(name + ' ' + python->read_line());
    for (std::size_t k = 0; k < outputs_.size(); ++k) {
      if (agrees_with_peer(outputs_[k], load_tensor(networks_folder() / detail::text(k, ".npy"))))
        continue;
      throw std::runtime_error(name + " gives another result for " + model_.string());
    }
    return {name, [python] { python->ask(); }};
  }

  std::filesystem::path model_;
  Tensor input_;
  Graph graph_;
  std::vector<Tensor> outputs_;
};

std::set<std::filesystem::path> chosen_models(const Settings& settings) {
  if (settings.models.empty()) throw std::runtime_error("`networks` needs --models FOLDER");
  std::set<std::filesystem::path> models;
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(settings.models)) {
    if (path.extension() == ".onnx" && is_chosen(settings, path.stem())) models.insert(path);
  }
  if (models.empty()) throw std::runtime_error(settings.models + " has no such .onnx file");
  return models;
}

}  // namespace

std::string run_networks(const Settings& settings) {
  const std::set<std::filesystem::path> models = chosen_models(settings);
  Table table({"Network", "Input", "Threads", "Workspace", "Mullion", "over ONNX Runtime",
               "over OpenVINO"});
  std::map<int, std::array<double, 2>> means;  // Geometric, by threads and peer.
  std::set<std::string> versions;
  for (const std::filesystem::path& model : models) {
    NetworkRace network(model, settings);
    for (const int threads : settings.threads) {
      const std::vector<double> ratios = network.run(threads, settings.race, table);
      auto& mean = means.try_emplace(threads, std::array{1.0, 1.0}).first->second;
      for (int k = 0; k < 2; ++k)
        mean[k] *= std::pow(ratios[k], 1.0 / static_cast<double>(models.size()));
    }
    versions = network.versions;
  }
  for (const auto& [threads, mean] : means) {
    table.add({"Geometric mean", "", std::to_string(threads), "", "", format_ratio(mean[0]),
               format_ratio(mean[1])});
  }
  const std::string peers =
      "\nThe peers were " + *versions.begin() + " and " + *versions.rbegin() + ".\n";
  std::cout << peers;
  return table.text() + peers;
}

}  // namespace mullion::bench
#endif
