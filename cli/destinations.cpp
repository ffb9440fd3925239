#include "cli/destinations.h"

#include <climits>

#include "cli/job.h"
#include "mullion/core/detail/text.h"
#include "mullion/interop/io/pending_file.h"

namespace mullion::cli {

namespace fs = std::filesystem;
using detail::quote;

Destinations::Destinations(const Arguments& args) : sources_{detail::write_target(args.graph)} {
  for (const auto& [name, file] : input_files(args)) sources_.insert(detail::write_target(file));
  std::error_code ignored;
  if (args.schedule && fs::exists(*args.schedule, ignored)) {
    sources_.insert(detail::write_target(*args.schedule));
  }
}

void Destinations::claim(const fs::path& path) {
  const fs::path target = detail::write_target(path);
  const auto refuse = [&](const char* why) {
    detail::fail(ErrorCode::invalid_argument, quote(path.native()), why);
  };
  std::error_code ignored;
  const fs::file_status status = fs::status(target, ignored);
  if (!path.has_filename() || fs::is_directory(status)) refuse(" is a folder, not a file");
  if (fs::is_other(status)) return;  // A device or a pipe, which is not replaced.
  if (path.filename().native().size() > NAME_MAX) {
    refuse(" is too long for the name of a file; choose another, as with --output NAME=FILE");
  }
  if (sources_.contains(target)) {
    refuse(" is an input file, and those are never changed; write somewhere else");
  }
  if (!claimed_.insert(target).second) refuse(" would be written twice");
}

void Destinations::create_folders() const {
  fs::path last;
  for (const fs::path& file : claimed_) {
    if (file.parent_path() != last) create_folder(last = file.parent_path());
  }
}

void create_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (!error) return;
  const bool in_the_way = error == std::errc::not_a_directory || error == std::errc::file_exists;
  detail::fail(in_the_way ? ErrorCode::invalid_argument : ErrorCode::io,
               "cannot create the folder ", quote(folder.native()), ": ", error.message());
}

}  // namespace mullion::cli
