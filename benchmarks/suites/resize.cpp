// An antialiased resize of a 12-megapixel photo on one thread, beside libraries that run in Python.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <memory>
#include <stdexcept>

#include "benchmarks/harness/photo.h"
#include "benchmarks/harness/process.h"
#include "benchmarks/harness/report.h"
#include "benchmarks/harness/workload.h"
#include "benchmarks/suites/suites.h"

namespace mullion::bench {
namespace {

struct PhotoPeer {
  const char* name;
  const char* library;  // For the script.
  const char* venv;
  double tolerance;  // For the mean difference from our bytes.
};

constexpr PhotoPeer photo_peers[] = {{"Pillow", "pillow", "venv", 0},
                                     {"Pillow-SIMD", "pillow", "simd", 0.5},
                                     {"libvips", "libvips", "venv", 1.5}};

std::filesystem::path photos_folder() { return MULLION_BINARY_DIR "/photos"; }

// Starts the peer on the photo's file, and checks its result.
Variant start_photo_peer(const PhotoPeer& peer, const std::string& mode, const Shape& from,
                         const Tensor& ours, bool verbose) {
  const std::filesystem::path result = photos_folder() / "result.rgb";
  const auto python = std::make_shared<Conversation>(std::vector<std::string>{
      photos_folder() / peer.venv / "bin/python",
      std::string(MULLION_SOURCE_DIR) + "/benchmarks/photo_peers/resize.py", peer.library, mode,
      std::to_string(from[1]), std::to_string(from[0]), std::to_string(ours.shape()[1]),
      std::to_string(ours.shape()[0]), photos_folder() / "photo.rgb", result});
  const std::string version = python->read_line();
  if (verbose) std::cout << peer.name << ' ' << version << '\n';
  Tensor theirs(DType::u8, ours.shape());
  std::ifstream file(result, std::ios::binary);
  file.read(static_cast<char*>(theirs.view().mutable_data()), volume(ours.shape()));
  if (!file || mean_difference(ours, theirs) > peer.tolerance) {
    throw std::runtime_error(std::string(peer.name) + " gives another result in mode " + mode);
  }
  return {peer.name, [python] { python->ask(); }};
}

}  // namespace

std::string run_resize(const Settings& settings) {
  const Tensor photo = make_photo(3000, 4000);
  std::ofstream(photos_folder() / "photo.rgb", std::ios::binary)
      .write(static_cast<const char*>(photo.view().data()), volume(photo.shape()));
  const std::pair<std::string, Interpolation> modes[] = {{"box", Interpolation::box},
                                                         {"linear", Interpolation::linear},
                                                         {"cubic", Interpolation::cubic},
                                                         {"lanczos", Interpolation::lanczos}};
  Table table({"Mode and width", "Mullion", "over Pillow", "over Pillow-SIMD", "over libvips"});
  for (const Shape& size : {Shape{480, 640}, Shape{1440, 1920}}) {
    for (const auto& [mode, interpolation] : modes) {
      const std::string name = mode + " " + std::to_string(size[1]);
      if (!is_chosen(settings, name)) continue;
      Tensor small(DType::u8, {size[0], size[1], 3});
      const auto ours = [&, interpolation = interpolation] {
        Graph graph;
        graph.output("small", resize(graph.input("photo", photo.type(), photo.shape()), size,
                                     interpolation, {.axes = {0, 1}, .antialias = true}));
        Executor(plan(graph, dense_options(1))).run({photo}, {small});
      };
      ours();
      Variants runners = {{"Mullion", ours}};
      for (const PhotoPeer& peer : photo_peers) {
        runners.push_back(start_photo_peer(peer, mode, photo.shape(), small, settings.verbose));
      }
      const std::vector<double> times = race(runners, settings.race);
      table.add({name, format_time(times[0]), format_ratio(times[0] / times[1]),
                 format_ratio(times[0] / times[2]), format_ratio(times[0] / times[3])});
    }
  }
  return table.text();
}

}  // namespace mullion::bench
