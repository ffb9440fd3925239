#include "cli/job.h"

#include <algorithm>
#include <charconv>
#include <iostream>
#include <unordered_set>

#include "mullion/core/detail/choices.h"
#include "mullion/core/detail/text.h"
#include "mullion/interop/graph/open_extents.h"
#include "mullion/interop/onnx/import.h"
#include "mullion/interop/schedule_file.h"
#include "mullion/scheduler/threads/threads.h"

namespace mullion::cli {
namespace {

namespace fs = std::filesystem;
using detail::quote;

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  detail::fail(ErrorCode::invalid_argument, parts...);
}

bool path_exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

// Splits each NAME=VALUE. Names and files may both hold '=', so it takes the first split that
// `fits`, or else the first.
template <class Fits>
Files split_pairs(std::string_view flag, const std::vector<std::string>& pairs, const Fits& fits) {
  Files result;
  for (const std::string& pair : pairs) {
    const std::size_t first = pair.find('=');
    if (first == std::string::npos) refuse(flag, " needs NAME= in front of ", quote(pair));
    std::size_t at = first;
    while (at != std::string::npos && !fits(pair.substr(0, at), pair.substr(at + 1))) {
      at = pair.find('=', at + 1);
    }
    if (at == std::string::npos) at = first;
    if (!result.emplace(pair.substr(0, at), pair.substr(at + 1)).second) {
      refuse(flag, " is given twice for ", quote(pair.substr(0, at)));
    }
  }
  return result;
}

std::unordered_set<std::string> names_of(const std::vector<Value>& values) {
  std::unordered_set<std::string> names;
  for (const Value& value : values) names.insert(value.name());
  return names;
}

void expect_known(std::string_view flag, std::string_view kind, const Files& files,
                  const std::vector<Value>& values) {
  const std::unordered_set<std::string> names = names_of(values);
  for (const auto& [name, file] : files) {
    if (names.contains(name)) continue;
    std::vector<std::string_view> known(names.begin(), names.end());
    std::sort(known.begin(), known.end());
    refuse(flag, ": the graph has no ", kind, " ", quote(name),
           detail::advice_among(name, known, detail::text(kind, "s")));
  }
}

Shape parse_extents(std::string_view flag, std::string_view list, std::int64_t least) {
  Shape shape;
  for (std::size_t at = 0; at <= list.size() && (least > 0 || !list.empty());) {
    at = std::min(list.find_first_not_of(' ', at), list.size());
    std::int64_t extent = 0;
    const auto [end, error] = std::from_chars(list.data() + at, list.data() + list.size(), extent);
    at = end - list.data();
    if (error != std::errc() || extent < least || (at < list.size() && list[at] != ',')) {
      refuse(flag, " takes whole numbers from ", least, " up, separated by commas, not ",
             quote(list));
    }
    if (shape.rank() == max_rank) refuse(flag, " takes at most ", max_rank, " extents");
    shape.push_back(extent);
    ++at;
  }
  return shape;
}

Schedule choose_schedule(const std::string& word, const Graph& graph) {
  std::vector<std::string_view> names;
  for (const Strategy strategy :
       {Strategy::stepwise, Strategy::aliased, Strategy::fused, Strategy::automatic}) {
    if (detail::lower_case(word) == names.emplace_back(name_of(strategy))) return {strategy};
  }
  if (path_exists(word)) return load_schedule(word, graph);
  refuse("--schedule ", quote(word), " is not stepwise, aliased, fused, auto or a file",
         detail::suggestion(word, names));
}

std::map<std::string, Shape> given_shapes(const Arguments& args) {
  const auto is_shape = [](const std::string&, const std::string& list) {
    return list.find('=') == std::string::npos;
  };
  std::map<std::string, Shape> shapes;
  for (const auto& [name, list] : split_pairs("--shape", args.shapes, is_shape)) {
    shapes[name] = parse_extents("--shape", list.native(), 0);
  }
  return shapes;
}

void read_graph_file(const Arguments& args, Job& job) {
  const auto shape_of_file = [&](const std::string& name, const Type& type,
                                 const detail::OpenExtents& extents) -> std::optional<Shape> {
    if (!job.inputs.files().contains(name)) return std::nullopt;
    return job.inputs.shape(name, {type, extents});
  };
  job.graph = detail::load_graph(args.graph, given_shapes(args), shape_of_file);
}

#ifdef MULLION_HAS_ONNX
// A file is read in the form that the model declares, if it has several: a grey image may have rank
// 2 or 3. Of one that is to be streamed, the import sees only the shape, unless it is small enough
// to be the pads or the scales of a node.
void offer_input(const Arguments& args, const detail::importer::Model& model,
                 const detail::importer::ModelPort& input, Inputs& inputs, OnnxOptions& options) {
  constexpr std::int64_t most_held_elements = 1 << 12;
  detail::Wanted wanted;
  if (input.dtype) wanted.type = *input.dtype;
  if (input.extents) wanted.extents = detail::importer::required_extents(model, input);
  const Shape shape = inputs.shape(input.name, wanted);
  if (args.runs_in_parts() && !input.has_default && volume(shape) > most_held_elements) {
    options.values.erase(input.name);
    options.shapes.try_emplace(input.name, shape);
  } else {
    options.values[input.name] = inputs.values(input.name, wanted);
  }
}

// Takes from the job's inputs those that the import turns into constants.
void import_model(const Arguments& args, Job& job) {
  OnnxOptions options;
  for (const auto& [name, shape] : given_shapes(args)) options.shapes[name] = shape;
  const Files files = job.inputs.files();
  // Those that stay empty are refused by the import, by name.
  for (const auto& [name, file] : files) options.values[name] = {};
  const detail::importer::Model model = detail::importer::load_model(args.graph);
  for (const detail::importer::ModelPort& input : model.inputs) {
    if (!files.contains(input.name) || !input.unsupported.empty()) continue;
    offer_input(args, model, input, job.inputs, options);
  }
  job.graph = detail::importer::lower_model(args.graph, model, options);
  const std::unordered_set<std::string> names = names_of(job.graph.inputs());
  for (const auto& [name, file] : files) {
    if (!names.contains(name)) job.inputs.forget(name);
  }
}
#else
void import_model(const Arguments& args, Job& /*job*/) {
  detail::fail(ErrorCode::unsupported, quote(args.graph), ": this mullion was built without ONNX");
}
#endif

std::vector<Schedule> choose_schedules(const Arguments& args, const Graph& graph) {
  std::vector<Schedule> schedules;
  for (const std::string& word : args.schedules) schedules.push_back(choose_schedule(word, graph));
  if (schedules.empty()) schedules.emplace_back();
  if (!args.tile) return schedules;
  for (Schedule& schedule : schedules) {
    schedule.tile = parse_extents("--tile", *args.tile, 1);
    for (GroupSchedule& group : schedule.groups) group.tile = {};
  }
  return schedules;
}

}  // namespace

Job load_job(const Arguments& args) {
  using Pipes = detail::InputFile::Pipes;
  Job job = {.inputs = {input_files(args),
                        {args.upright},
                        args.memory ? Pipes::on_disk : Pipes::in_memory}};
  if (detail::lower_case(fs::path(args.graph).extension().native()) == ".onnx") {
    import_model(args, job);
  } else {
    read_graph_file(args, job);
  }
  expect_known("--input", "input", job.inputs.files(), job.graph.inputs());
  job.options = {.threads = args.threads > 0 ? args.threads : detail::default_threads(),
                 .layout = Layout::dense,
                 .checked = args.checked,
                 .dump = args.passes ? &std::cerr : nullptr,
                 .allow_valid_nowhere = !args.refuse_valid_nowhere};
  job.schedules = choose_schedules(args, job.graph);
  job.options.schedule = job.schedules[0];
  job.options.codegen = args.codegen == "auto" ? Codegen::automatic
                        : args.codegen == "on" ? Codegen::on
                                               : Codegen::off;
  return job;
}

void print_warnings(const Plan& plan) {
  for (const std::string& warning : plan.warnings())
    std::cerr << "mullion: warning: " + warning + '\n';
}

Files input_files(const Arguments& args) {
  return split_pairs("--input", args.inputs,
                     [](const std::string&, const std::string& file) { return path_exists(file); });
}

Files by_output(std::string_view flag, const std::vector<std::string>& pairs, const Graph& graph) {
  if (pairs.empty()) return {};
  const std::unordered_set<std::string> names = names_of(graph.outputs());
  Files values = split_pairs(
      flag, pairs, [&](const std::string& name, const auto&) { return names.contains(name); });
  expect_known(flag, "output", values, graph.outputs());
  return values;
}

}  // namespace mullion::cli
