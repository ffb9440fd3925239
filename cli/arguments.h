// The command line, parsed. Nothing here has been checked against a graph yet.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace mullion::cli {

enum class Program : std::uint8_t { mullion, mullion_mpi };  // The second has only `run`.
enum class Command : std::uint8_t { run, plan, bench, tune };

struct Arguments {
  Command command = Command::run;
  std::string graph;
  std::vector<std::string> inputs;     // NAME=FILE
  std::vector<std::string> outputs;    // NAME=FILE
  std::vector<std::string> shapes;     // NAME=A,B,...
  std::vector<std::string> boxes;      // NAME=LO:HI,...
  std::vector<std::string> schedules;  // Only bench takes more than one.
  std::optional<std::string> output_dir;
  std::optional<std::string> memory;
  std::optional<std::string> tile;
  std::string codegen = "auto";
  std::optional<std::string> trace;
  std::optional<std::string> html;
  std::optional<std::string> save_graph;
  std::optional<std::string> save_schedule;
  std::string out;
  std::optional<double> seconds;
  int threads = 0;
  int ranks = 0;
  int quality = 90;
  int compression = 0;  // In the order of Compression.
  std::int64_t tiff_tile = 0;
  bool upright = false;
  bool refuse_valid_nowhere = false;
  bool checked = false;
  bool json = false;
  bool breakdown = false;
  bool passes = false;
  bool code = false;

  bool runs_in_parts() const { return memory || !boxes.empty(); }
};

// Nothing if it has printed the help or the version. Throws Error for a mistake.
std::optional<Arguments> parse_arguments(int argc, const char* const* argv,
                                         Program program = Program::mullion);

}  // namespace mullion::cli
