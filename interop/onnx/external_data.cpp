#include "mullion/interop/onnx/external_data.h"

#include <algorithm>
#include <charconv>
#include <system_error>

namespace mullion::detail::importer {
namespace {

std::int64_t byte_count(const std::map<std::string, std::string>& keys, const std::string& key,
                        std::int64_t fallback) {
  const auto found = keys.find(key);
  if (found == keys.end()) return fallback;
  const std::string& digits = found->second;
  std::int64_t count = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), count);
  if (error != std::errc() || end != digits.data() + digits.size() || count < 0) {
    fail(ErrorCode::bad_file, "its external ", key, " ", quote(digits), " is not a count of bytes");
  }
  return count;
}

std::filesystem::path resolved_path(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::path real = std::filesystem::canonical(path, error);
  if (error) fail(ErrorCode::bad_file, "cannot open it: ", error.message());
  return real;
}

bool stays_inside(const std::filesystem::path& relative) {
  return !relative.empty() && !relative.is_absolute() && *relative.begin() != "..";
}

std::filesystem::path file_beside(const std::filesystem::path& model, const std::string& location) {
  const auto expect = [](bool inside) {
    if (!inside) fail(ErrorCode::bad_file, "external data must lie inside the model's folder");
  };
  if (location.find('\0') != std::string::npos) fail(ErrorCode::bad_file, "it is not a file name");
  expect(stays_inside(std::filesystem::path(location).lexically_normal()));
  const std::filesystem::path root =
      resolved_path(model.has_parent_path() ? model.parent_path() : ".");
  std::filesystem::path file = resolved_path(root / location);
  expect(stays_inside(file.lexically_relative(root)) ||
         stays_inside(file.lexically_relative(resolved_path(model).parent_path())));
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(file, ignored)) {
    fail(ErrorCode::bad_file, "it is not a regular file");
  }
  return file;
}

}  // namespace

std::string_view ExternalData::open(const std::string& location) {
  if (!model_) fail(ErrorCode::bad_file, "a model in memory cannot have external data");
  const std::filesystem::path file = file_beside(*model_, location);
  auto found = files_.find(file);
  if (found == files_.end()) {
    found = files_.emplace(file, read_file(file)).first;
    allowance_.raise(2 * std::ssize(found->second.bytes));
  }
  return found->second.bytes;
}

std::string_view ExternalData::read(const std::map<std::string, std::string>& keys,
                                    std::int64_t size) {
  const auto location = keys.find("location");
  if (location == keys.end()) fail(ErrorCode::bad_file, "its external data has no location");
  const std::int64_t offset = byte_count(keys, "offset", 0);
  if (const std::int64_t length = byte_count(keys, "length", size); length != size) {
    fail(ErrorCode::bad_file, "it needs ", size, " bytes, but its external length is ", length);
  }
  return with_path(location->second, [&] {
    const std::string_view bytes = open(location->second);
    if (size > std::ssize(bytes) - offset) {
      fail(ErrorCode::bad_file, size, " bytes are needed at offset ", offset, ", but the file has ",
           bytes.size());
    }
    allowance_.spend(size);
    return bytes.substr(offset, size);
  });
}

}  // namespace mullion::detail::importer
