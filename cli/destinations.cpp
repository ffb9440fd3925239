#include "cli/destinations.h"

#include <climits>

#include "cli/job.h"
#include "mullion/core/detail/text.h"
#include "mullion/interop/io/write_target.h"

namespace mullion::cli {

namespace fs = std::filesystem;
using detail::quote;

Destinations::Destinations(const Arguments& args) {
  const auto protect = [&](const fs::path& file) {
    std::error_code error;
    const fs::path real = fs::canonical(file, error);
    if (!error && fs::is_regular_file(real, error)) sources_.insert(real);
  };
  protect(args.graph);
  for (const auto& [name, file] : input_files(args)) protect(file);
  for (const std::string& schedule : args.schedules) protect(schedule);
}

void Destinations::claim(const fs::path& path) {
  using Kind = detail::WriteTarget::Kind;
  const detail::WriteTarget target = detail::write_target(path);
  const auto refuse = [&](const char* why) {
    detail::fail(ErrorCode::invalid_argument, quote(path.native()), why);
  };
  if (!target.path.has_filename() || target.kind == Kind::folder)
    refuse(" is a folder, not a file");
  if (sources_.contains(target.path)) {
    refuse(" is an input file, and those are never changed; write somewhere else");
  }
  if (target.kind == Kind::stream) return;
  if (target.kind == Kind::read_only) refuse(" is read-only");
  if (path.filename().native().size() > NAME_MAX) {
    refuse(" is too long for the name of a file; choose another, as with --output NAME=FILE");
  }
  if (!claimed_.insert(target.path).second) refuse(" would be written twice");
}

void Destinations::create_folders() const {
  fs::path last;
  for (const fs::path& file : claimed_) {
    if (file.parent_path() != last) create_folder(last = file.parent_path());
  }
}

void create_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(detail::write_target(folder).path, error);
  if (!error) return;
  const bool in_the_way = error == std::errc::not_a_directory || error == std::errc::file_exists;
  detail::fail(in_the_way ? ErrorCode::invalid_argument : ErrorCode::io,
               "cannot create the folder ", quote(folder.native()), ": ", error.message());
}

}  // namespace mullion::cli
