#include "cli/arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>

#include "mullion/core/detail/choices.h"
#include "mullion/core/detail/text.h"

namespace mullion::cli {
namespace {

constexpr int most_threads = 1024;
constexpr std::array<std::string_view, 4> command_names = {"run", "plan", "bench", "tune"};

// A flag with one value, which may be given many times.
void add_repeated(CLI::App& command, const std::string& flag, std::vector<std::string>& values,
                  const std::string& form, const std::string& help) {
  command.add_option(flag, values, help)->type_name(form)->allow_extra_args(false);
}

void add_text(CLI::App& command, const std::string& flag, std::optional<std::string>& value,
              const std::string& form, const std::string& help) {
  const auto keep = [&value](const std::string& given) { value = given; };
  command.add_option_function<std::string>(flag, keep, help)->type_name(form);
}

CLI::App& add_command(CLI::App& app, Command which, const std::string& help, Arguments& args) {
  CLI::App& command =
      *app.add_subcommand(std::string(command_names[static_cast<int>(which)]), help);
  command.callback([&args, which] { args.command = which; });
  command.add_option("GRAPH", args.graph, "A .json or .onnx file")->type_name("")->required();
  add_repeated(command, "--input", args.inputs, "NAME=FILE",
               which == Command::run ? "An input, from a .npy, PNG, JPEG or TIFF file"
                                     : "An input, to take its shape from");
  add_repeated(command, "--shape", args.shapes, "NAME=A,B,...",
               "The shape of an input that has null or symbolic extents");
  command.add_option("--threads", args.threads, "By default, all that the process may use")
      ->type_name("N")
      ->check(CLI::Range(1, most_threads).description(""));
  command.add_flag("--upright", args.upright, "Turn input images as their Exif orientation says");
  command.add_flag("--refuse-valid-nowhere", args.refuse_valid_nowhere,
                   "Make it an error if an output has no valid element");
  command.add_option("--codegen", args.codegen, "Generate code for expressions, or interpret them")
      ->type_name("auto|on|off")
      ->check(CLI::IsMember({"auto", "on", "off"}).description(""));
  if (which != Command::tune) {
    add_repeated(command, "--schedule", args.schedules, "NAME|FILE",
                 std::string("stepwise, aliased, fused, auto, or a file from tune") +
                     (which == Command::bench ? "; several are raced" : ""));
    add_text(command, "--tile", args.tile, "A,B,...", "Tile extents of the last axes");
  }
  return command;
}

void add_seconds(CLI::App& command, Arguments& args, const std::string& help) {
  const auto keep = [&args](const double& seconds) { args.seconds = seconds; };
  command.add_option_function<double>("--seconds", keep, help)->type_name("S");
}

void add_encoding(CLI::App& run, Arguments& args) {
  run.add_option("--quality", args.quality, "Of JPEG outputs, from 1 to 100 (default 90)")
      ->type_name("N")
      ->check(CLI::Range(1, 100).description(""));
  const std::vector<std::string> names = {"none", "lzw", "deflate", "zstd", "packbits", "jpeg"};
  const auto keep = [&args, names](const std::string& name) {
    args.compression = static_cast<int>(std::ranges::find(names, name) - names.begin());
  };
  run.add_option_function<std::string>("--compression", keep, "Of TIFF outputs (default none)")
      ->type_name("none|lzw|deflate|zstd|packbits|jpeg")
      ->transform(CLI::IsMember(names, CLI::ignore_case).description(""));
  run.add_option("--tiff-tile", args.tiff_tile, "Write TIFF outputs in tiles of N x N, not strips")
      ->type_name("N");
}

void add_run(CLI::App& app, Arguments& args) {
  CLI::App& run = add_command(app, Command::run, "Run a graph on files", args);
  add_text(run, "--output-dir", args.output_dir, "DIR", "Each output goes to DIR/NAME.npy");
  add_repeated(run, "--output", args.outputs, "NAME=FILE",
               "Send one output to a .npy, .png, .jpg or .tif file");
  add_repeated(run, "--box", args.boxes, "NAME=LO:HI,...", "Compute only this box of an output");
  add_text(run, "--memory", args.memory, "SIZE", "Stream the files within this much, such as 64M");
  add_encoding(run, args);
  add_text(run, "--trace", args.trace, "FILE", "Write Chrome trace JSON, for Perfetto");
  run.get_option("--trace")->excludes("--box", "--memory");
  run.add_flag("--checked", args.checked, "Test every kernel against its declared windows");
}

void add_other_commands(CLI::App& app, Arguments& args) {
  CLI::App& plan = add_command(app, Command::plan, "Show how a graph would run", args);
  add_text(plan, "--html", args.html, "FILE", "Draw the plan as one self-contained page");
  plan.add_flag("--json", args.json, "Print JSON instead of tables")->excludes("--html");
  plan.add_flag("--passes", args.passes, "Print the program after each pass, to stderr");
  plan.add_flag("--code", args.code, "Also print each expression and its assembly")
      ->excludes("--html", "--json");
  plan.add_option("--ranks", args.ranks, "Also show the blocks and the messages of N MPI ranks")
      ->type_name("N")
      ->check(CLI::PositiveNumber.description(""))
      ->excludes("--html");
  add_text(plan, "--save-graph", args.save_graph, "FILE", "Also write the graph as JSON");
  add_text(plan, "--save-schedule", args.save_schedule, "FILE",
           "Also write the planner's choices, to edit");

  CLI::App& bench = add_command(app, Command::bench, "Time schedules beside the roof", args);
  bench.add_flag("--json", args.json, "Print JSON instead of a table");
  bench.add_flag("--breakdown", args.breakdown, "Divide the time among the ops");
  add_seconds(bench, args, "How long to measure, in all (default 1)");

  CLI::App& tune = add_command(app, Command::tune, "Search for the fastest schedule", args);
  tune.add_option("--out", args.out, "Where to save the schedule")->type_name("FILE")->required();
  add_seconds(tune, args, "How long to search at most (default 10)");
}

// CLI11 reports a missing argument before an unknown one, which is the likelier cause.
[[noreturn]] void refuse_arguments(const CLI::App& app, const CLI::ParseError& error) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  const std::vector<std::string> unknown = app.remaining(true);
  const std::string advice = "\nTry `" + app.get_name() + " " +
                             (chosen.empty() ? "" : chosen[0]->get_name() + " ") + "--help`.";
  if (chosen.empty() && app.get_subcommands({}).size() == 1) {
    detail::fail(ErrorCode::invalid_argument, "give the command run; `mullion` has the others",
                 advice);
  }
  if (chosen.empty()) {
    detail::fail(ErrorCode::invalid_argument,
                 unknown.empty() ? "give a command: run, plan, bench or tune"
                                 : "unknown command " + detail::quote(unknown[0]) +
                                       detail::advice_among(unknown[0], command_names, "commands"),
                 advice);
  }
  if (unknown.empty()) detail::fail(ErrorCode::invalid_argument, error.what(), advice);
  std::vector<std::string> flags;
  for (const CLI::Option* option : chosen[0]->get_options()) flags.push_back(option->get_name());
  const std::vector<std::string_view> known(flags.begin(), flags.end());
  detail::fail(ErrorCode::invalid_argument, chosen[0]->get_name(), " does not take ",
               detail::quote(unknown[0]), detail::suggestion(unknown[0], known), advice);
}

}  // namespace

std::optional<Arguments> parse_arguments(int argc, const char* const* argv, Program program) {
  Arguments args;
  const bool on_ranks = program == Program::mullion_mpi;
  CLI::App app(on_ranks ? "Runs a graph of tensor ops on MPI ranks. Start it with mpirun."
                        : "Plans, runs and times graphs of tensor ops.",
               on_ranks ? "mullion-mpi" : "mullion");
  app.set_version_flag("--version", "mullion " MULLION_VERSION);
  app.require_subcommand(1);
  add_run(app, args);
  if (!on_ranks) add_other_commands(app, args);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    refuse_arguments(app, error);
  }
  if (args.command != Command::bench && args.schedules.size() > 1) {
    detail::fail(ErrorCode::invalid_argument,
                 "--schedule is given more than once, which only bench allows");
  }
  return args;
}

}  // namespace mullion::cli
