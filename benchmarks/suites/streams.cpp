// Files larger than the memory that they are given, and a box of an image far larger than memory.
// What has a peak resident size to report runs as a process of its own, under GNU time.
#include <filesystem>
#include <stdexcept>

#include "benchmarks/harness/photo.h"
#include "benchmarks/harness/process.h"
#include "benchmarks/harness/report.h"
#include "benchmarks/harness/workload.h"
#include "benchmarks/streams/grain.h"
#include "benchmarks/suites/suites.h"
#include "mullion/core/detail/text.h"
#include "mullion/interop/file_streams.h"
#include "mullion/scheduler/parts.h"

namespace mullion::bench {
namespace {

using Words = std::vector<std::string>;
using Row = std::vector<std::string>;

constexpr const char* the_command = MULLION_BINARY_DIR "/mullion";
constexpr const char* long_stream = MULLION_BINARY_DIR "/mullion_long_stream";
constexpr const char* photo_graph = MULLION_SOURCE_DIR "/benchmarks/streams/photo.json";
constexpr const char* volume_graph = MULLION_SOURCE_DIR "/benchmarks/streams/volume.json";
constexpr std::int64_t volume_side = 1024;

// A folder for large files, which goes when the work is done.
class LargeFiles {
 public:
  explicit LargeFiles(const std::filesystem::path& parent) : path_(parent / "mullion-streams") {
    std::filesystem::create_directories(path_);
  }
  LargeFiles(const LargeFiles&) = delete;
  LargeFiles& operator=(const LargeFiles&) = delete;
  ~LargeFiles() { std::filesystem::remove_all(path_); }

  std::string operator/(const char* name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

// A command, and the highest peak of its runs, in bytes.
struct Watched {
  Words words;
  std::int64_t peak = 0;

  void run() {
    Words timed = {"sh", "-c", R"(exec /usr/bin/time --format=%M "$@" 2>&1 >/dev/null)", "sh"};
    timed.insert(timed.end(), words.begin(), words.end());
    peak = std::max<std::int64_t>(peak, std::stoll(output_of(timed)) << 10);
  }
  Variant variant() {
    return {words[0], [this] { run(); }};
  }
};

std::string over_idle(const Watched& watched,
                      const Words& idle_words = {the_command, "--version"}) {
  Watched idle = {idle_words};
  idle.run();
  return detail::byte_size(watched.peak - idle.peak);
}

// A turn takes seconds here.
std::vector<double> short_race(const Variants& runners, const Settings& settings, int most_rounds) {
  return race(runners, {.rounds = std::min(settings.race.rounds, most_rounds)});
}

Row timed_row(const std::string& work, const std::vector<double>& times, const std::string& peak,
              const std::string& other, const std::string& other_peak) {
  return {work,
          format_time(times[0]),
          peak,
          other,
          format_time(times[1]),
          other_peak,
          format_ratio(times[0] / times[1])};
}

Row time_photo(const std::string& name, const std::filesystem::path& parent,
               const Settings& settings) {
  const LargeFiles files(parent);
  save_tensor(files / "x.tif", make_photo(10'000, 10'000).view());
  Watched ours = {{the_command, "run", photo_graph, "--input", "x=" + files / "x.tif", "--output",
                   "y=" + files / "ours.tif", "--memory", "32M"}};
  ours.run();
  Conversation vips({MULLION_BINARY_DIR "/photos/venv/bin/python",
                     MULLION_SOURCE_DIR "/benchmarks/photo_peers/sharpen.py", files / "x.tif",
                     files / "theirs.tif"});
  const std::int64_t their_peak = std::stoll(vips.read_line()) << 10;
  const std::string version = vips.read_line();
  const Tensor result = load_tensor(files / "ours.tif");
  if (mean_difference(result, load_tensor(files / "theirs.tif", DType::u8, result.shape())) > 1.5) {
    throw std::runtime_error("libvips gives another result");
  }
  const auto times = short_race({ours.variant(), {"libvips", [&] { vips.ask(); }}}, settings, 9);
  return timed_row(name, times, over_idle(ours), "libvips " + version,
                   detail::byte_size(their_peak));
}

Row time_volume(const std::string& name, const Settings& settings) {
  const LargeFiles files(MULLION_BINARY_DIR);
  const Shape shape = Shape::filled(3, volume_side);
  Grain grain(shape);
  FileSink file(files / "x.npy", DType::f32, shape);
  Graph unchanged;
  unchanged.output(unchanged.input<float>("x", shape));
  stream(plan(unchanged), {{"x", &grain}}, {{"x", &file}});
  file.commit();
  const Words run = {the_command, "run", volume_graph, "--input", "x=" + files / "x.npy",
                     "--output"};
  Watched capped = {run};
  Watched uncapped = {run};
  capped.words.insert(capped.words.end(), {"y=" + files / "capped.npy", "--memory", "64M"});
  uncapped.words.push_back("y=" + files / "uncapped.npy");
  const auto times = short_race({capped.variant(), uncapped.variant()}, settings, 3);
  output_of({"cmp", files / "capped.npy", files / "uncapped.npy"});
  return timed_row(name, times, over_idle(capped), "Without `--memory`", over_idle(uncapped));
}

Row time_long_volume(const std::string& name, const Settings& settings) {
  const auto of_length = [](std::int64_t planes, std::int64_t side) {
    return Words{long_stream, volume_graph, std::to_string(planes), std::to_string(side),
                 std::to_string(64 << 20)};
  };
  Watched longer = {of_length(10 * volume_side, volume_side)};
  Watched shorter = {of_length(volume_side, volume_side)};
  const auto times = short_race({longer.variant(), shorter.variant()}, settings, 3);
  const Words idle = of_length(1, 1);
  return timed_row(name, times, over_idle(longer, idle), "A tenth as long",
                   over_idle(shorter, idle));
}

Graph stencil_chain(std::int64_t side) {
  Graph graph;
  Value x = graph.input<float>("x", {side, side});
  const std::vector<double> taps = {1.0 / 16, 4.0 / 16, 6.0 / 16, 4.0 / 16, 1.0 / 16};
  x = stencil(stencil(x, {5, 1}, taps, Border::reflect()), {1, 5}, taps, Border::reflect());
  const Value across = stencil(x, {3, 3}, {-1, 0, 1, -2, 0, 2, -1, 0, 1}, Border::edge());
  const Value down = stencil(x, {3, 3}, {-1, -2, -1, 0, 0, 0, 1, 2, 1}, Border::edge());
  graph.output("y", pool(abs(across) + abs(down), Reduction::max, {3, 3}, Border::edge()));
  return graph;
}

// The box moves for each run, and the time includes asking what it then requires.
Row time_box(const std::string& name, int threads, const Settings& settings) {
  constexpr std::int64_t side = 512;
  const Plan huge = plan(stencil_chain(100'000), dense_options(threads));
  const auto box_at = [](std::int64_t at) { return Box{{at, at + side}, {2 * at, 2 * at + side}}; };
  const auto required = [&](std::int64_t at) {
    return huge.required({{"y", box_at(at)}}).at("x")[0];
  };
  const auto filled = [](const Shape& shape) {
    Tensor tensor(DType::f32, shape);
    Grain(shape).read(tensor.view());
    return tensor;
  };
  const Tensor window = filled(shape_of(required(1000)));
  const Tensor image = filled({side, side});
  Tensor result(DType::f32, {side, side});
  PartExecutor parts(huge);
  Executor whole(plan(stencil_chain(side), dense_options(threads)));
  std::int64_t step = 0;
  const auto pan = [&] {
    const std::int64_t at = 1000 + step++ * 37 % 40'000;
    parts.run({window.view().placed_at(detail::corner_of(required(at)))},
              {result.view().placed_at(detail::corner_of(box_at(at)))});
  };
  const auto times =
      race({{"box", pan}, {"image", [&] { whole.run({image}, {result}); }}}, settings.race);
  return timed_row(name, times, "", "A 512 x 512 image", "");
}

}  // namespace

std::string run_streams(const Settings& settings) {
  Table table({"Work", "Time", "Peak", "Beside", "Its time", "Its peak", "Time over its"});
  const auto add = [&](const std::string& name, const auto& measure, const auto&... arguments) {
    if (is_chosen(settings, name)) table.add(measure(name, arguments..., settings));
  };
  add("TIFF on disk", time_photo, MULLION_BINARY_DIR);
  add("TIFF in /dev/shm", time_photo, "/dev/shm");
  add("4 GiB file", time_volume);
  add("40 GiB generated", time_long_volume);
  for (const int threads : settings.threads) {
    add(detail::text("Box, ", threads, threads == 1 ? " thread" : " threads"), time_box, threads);
  }
  return table.text();
}

}  // namespace mullion::bench
