#include "mullion/interop/json/document.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "mullion/core/detail/choices.h"

namespace mullion::detail {

FileBytes read_json_file(const std::filesystem::path& path) {
  return read_file(path, max_json_bytes, [](std::string_view start) { return start[0] != '\0'; });
}

Json JsonDocument::root() const { return {*this, 0}; }

std::string JsonDocument::place(std::size_t position) const {
  std::size_t line = 1;
  std::size_t column = 1;
  for (std::size_t i = 0; i < position; ++i) {
    const char letter = source_[i];
    if (letter == '\n' || (letter == '\r' && source_.substr(i + 1, 1) != "\n")) {
      ++line;
      column = 1;
    } else if ((letter & 0xC0) != 0x80) {  // Not the continuation of a character.
      ++column;
    }
  }
  return text("line ", line, ", column ", column);
}

void Json::raise(ErrorCode code, const std::string& message) const {
  fail(code, document_->place(entry().position), ": ", message);
}

void Json::mistyped(std::string_view what, std::string_view expected) const {
  const auto found = [&]() -> std::string {
    if (kind() == JsonKind::null) return "null";
    if (kind() == JsonKind::flag) return flag(what) ? "true" : "false";
    if (kind() == JsonKind::string) return "the string " + quote(string(what).substr(0, 60));
    if (kind() == JsonKind::list) return "a list";
    return kind() == JsonKind::object ? "an object" : text(number(what));
  };
  refuse(what, " must be ", expected, ", not ", found());
}

bool Json::flag(std::string_view what) const {
  if (kind() != JsonKind::flag) mistyped(what, "true or false");
  return entry().payload != 0;
}

Scalar Json::number(std::string_view what) const {
  if (kind() == JsonKind::integer) return static_cast<std::int64_t>(entry().payload);
  if (kind() == JsonKind::natural) return entry().payload;
  if (kind() == JsonKind::real) return std::bit_cast<double>(entry().payload);
  if (kind() == JsonKind::string) {
    const std::string word = lower_case(string(what));
    if (word == "nan") return std::numeric_limits<double>::quiet_NaN();
    if (word == "inf") return std::numeric_limits<double>::infinity();
    if (word == "-inf") return -std::numeric_limits<double>::infinity();
  }
  mistyped(what, "a number");
}

std::int64_t Json::integer(std::string_view what) const {
  if (kind() >= JsonKind::integer && kind() <= JsonKind::real) {
    if (const std::optional<std::int64_t> value = number(what).to_int()) return *value;
  }
  mistyped(what, "a whole number that fits 63 bits");
}

Index Json::integers(std::string_view what) const {
  if (kind() == JsonKind::list && size() > max_rank) {
    raise(ErrorCode::limit, text(what, " has rank ", size(), ", over the limit of ", max_rank));
  }
  Index result;
  const std::string each = "each entry of " + std::string(what);
  for (const Json& item : list(what)) result.push_back(item.integer(each));
  return result;
}

std::string_view Json::string(std::string_view what) const {
  if (kind() != JsonKind::string) mistyped(what, "a string");
  const std::uint64_t span = entry().payload;
  return std::string_view(document_->strings_).substr(span >> 32, span & 0xFFFFFFFF);
}

std::vector<Json> Json::list(std::string_view what) const {
  if (kind() != JsonKind::list) mistyped(what, "a list");
  std::vector<Json> items;
  items.reserve(size());
  for (Json item = first(); item.index_ < entry().end; item = item.next()) items.push_back(item);
  return items;
}

std::vector<std::pair<std::string_view, Json>> Json::fields(std::string_view what) const {
  if (kind() != JsonKind::object) mistyped(what, "an object");
  std::vector<std::pair<std::string_view, Json>> result;
  result.reserve(size());
  for (Json name = first(); name.index_ < entry().end; name = name.next().next()) {
    result.emplace_back(name.string(what), name.next());
  }
  return result;
}

void Json::expect_fields(std::string_view what,
                         std::initializer_list<std::string_view> known) const {
  for (const auto& [name, value] : fields(what)) {
    if (std::find(known.begin(), known.end(), name) == known.end()) {
      value.refuse("unknown field ", quote(name), " in ", what,
                   advice_among(name, {known.begin(), known.size()}, "fields"));
    }
  }
}

void Json::expect_version(std::string_view what) const {
  if (kind() != JsonKind::object) mistyped(what, "an object");
  const std::optional<Json> version = find("version");
  if (version && version->integer("\"version\"") != 1) {
    version->raise(ErrorCode::unsupported, text("this is version ", version->integer(""), " of ",
                                                what, ", but only version 1 can be read"));
  }
}

std::optional<Json> Json::find(std::string_view field) const {
  for (Json name = first(); name.index_ < entry().end; name = name.next().next()) {
    if (name.string("") == field) return name.next();
  }
  return std::nullopt;
}

Json Json::get(std::string_view field) const {
  if (const std::optional<Json> value = find(field)) return *value;
  for (const auto& [name, value] : fields("")) {
    if (const std::string advice = suggestion(name, {&field, 1}); !advice.empty()) {
      value.refuse("the field ", quote(field), " is missing, and there is ", quote(name), advice);
    }
  }
  refuse("the field ", quote(field), " is missing");
}

}  // namespace mullion::detail
