#include "cli/outputs.h"

#include <cctype>
#include <charconv>

#include "cli/job.h"
#include "mullion/interop/tensor/pending_tensor.h"

namespace mullion::cli {
namespace {

std::string percent_encoded(std::string_view name) {
  constexpr std::string_view hex = "0123456789ABCDEF";
  std::string result;
  for (const unsigned char byte : name) {
    if (std::isalnum(byte) || byte == '.' || byte == '_' || byte == '~' || byte == '-') {
      result += static_cast<char>(byte);
    } else {
      result += {'%', hex[byte >> 4], hex[byte & 15]};
    }
  }
  return result;
}

// Takes a number from the front of `rest`, with the spaces around it.
std::int64_t take_bound(std::string_view& rest, std::int64_t if_absent) {
  const auto skip_spaces = [&] {
    while (rest.starts_with(' ')) rest.remove_prefix(1);
  };
  skip_spaces();
  const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), if_absent);
  if (error == std::errc()) rest.remove_prefix(end - rest.data());
  skip_spaces();
  return if_absent;
}

// LO:HI,LO:HI,... An end that is left out is the axis's own.
Box parse_box(const std::string& ranges, const Value& output) {
  const Shape shape = output.shape();
  const auto refuse = [&](const auto&... why) {
    detail::fail(ErrorCode::invalid_argument, "--box ", detail::quote(ranges), " for ",
                 detail::quote(output.name()), " (", detail::describe(output.type(), shape),
                 "): ", why...);
  };
  const auto malformed = [&] {
    refuse("it needs one LO:HI for each of the ", shape.rank(),
           " axes, separated by commas; \":\" alone is a whole axis");
  };
  std::string_view rest = ranges;
  const auto take = [&](char mark) {
    if (!rest.starts_with(mark)) malformed();
    rest.remove_prefix(1);
  };
  Box box;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (axis > 0) take(',');
    const std::int64_t lo = take_bound(rest, 0);
    take(':');
    const std::int64_t hi = take_bound(rest, shape[axis]);
    if (lo < 0 || lo > hi || hi > shape[axis]) {
      refuse("axis ", axis, " has ", lo, ":", hi, ", but needs 0 <= LO <= HI <= ", shape[axis]);
    }
    box.push_back({lo, hi});
  }
  if (!rest.empty()) malformed();
  return box;
}

}  // namespace

Outputs::Outputs(const Arguments& args, const Graph& graph)
    : options{args.quality, static_cast<Compression>(args.compression), args.tiff_tile},
      folder_(args.output_dir.value_or("")),
      destinations_(args) {
  const Files own_files = by_output("--output", args.outputs, graph);
  const Files ranges = by_output("--box", args.boxes, graph);
  for (const Value& output : graph.outputs()) {
    OutputFile file = {output.name(), {}, output.type(), output.shape()};
    if (const auto given = ranges.find(file.name); given != ranges.end()) {
      file.shape = shape_of(boxes[file.name] = parse_box(given->second, output));
    }
    if (const auto own = own_files.find(file.name); own != own_files.end()) {
      file.path = own->second;
      const detail::PendingSink trial(file.path, file.type, file.shape, options);
    } else if (!folder_.empty()) {
      file.path = folder_ / (percent_encoded(file.name) + ".npy");
    } else {
      detail::fail(ErrorCode::invalid_argument, "the output ", detail::quote(file.name),
                   " has nowhere to go; give --output-dir DIR, or --output NAME=FILE");
    }
    files.push_back(std::move(file));
  }
  for (const OutputFile& file : files) destinations_.claim(file.path);
  if (args.trace) destinations_.claim(*args.trace);
}

void Outputs::create_folders() const {
  if (!folder_.empty()) create_folder(folder_);
  destinations_.create_folders();
}

}  // namespace mullion::cli
