// JSON as people type it: with a byte-order mark, any line ends, and comments.
//
// A document is one flat list of small entries, each of which knows where it stood in the text. So
// a graph of a million ops is cheap to hold, and any complaint about a value can give its line.
#pragma once

#include <cstdint>
#include <deque>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "mullion/core/detail/text.h"
#include "mullion/core/scalar.h"
#include "mullion/interop/io/file_bytes.h"

namespace mullion::detail {

inline constexpr std::int64_t max_json_bytes = std::int64_t{1} << 28;
inline constexpr std::size_t max_json_depth = 32;
inline constexpr std::size_t max_json_objects = 1'000'000;  // In one list.

enum class JsonKind : std::uint8_t { null, flag, integer, natural, real, string, list, object };

// Refuses a file that is over the limit. Errors do not name it.
FileBytes read_json_file(const std::filesystem::path& path);

class Json;

class JsonDocument {
 public:
  // The text must outlive the document. Refuses repeated fields, and anything past the limits.
  explicit JsonDocument(std::string_view source);
  JsonDocument(const JsonDocument&) = delete;
  JsonDocument& operator=(const JsonDocument&) = delete;

  Json root() const;

 private:
  friend class Json;
  class Builder;

  // An object's entry is followed by a string and a value for each field.
  struct Entry {
    std::uint32_t position : 29;
    JsonKind kind : 3;
    std::uint32_t end;      // The entry after all that this one holds.
    std::uint64_t payload;  // A number's bits, a count of items, or a span of `strings_`.
  };

  std::string place(std::size_t position) const;  // line 3, column 14

  std::string converted_;
  std::string_view source_;
  std::deque<Entry> entries_;
  std::string strings_;
};

// A value of a document. A getter refuses a value of another kind, calling it `what`.
class Json {
 public:
  Json(const JsonDocument& document, std::uint32_t index) : document_(&document), index_(index) {}

  JsonKind kind() const { return entry().kind; }
  std::size_t size() const { return entry().payload; }  // Of a list or an object.

  bool flag(std::string_view what) const;
  Scalar number(std::string_view what) const;  // "nan", "inf" and "-inf" are numbers.
  std::int64_t integer(std::string_view what) const;
  Index integers(std::string_view what) const;
  std::string_view string(std::string_view what) const;
  std::vector<Json> list(std::string_view what) const;
  std::vector<std::pair<std::string_view, Json>> fields(std::string_view what) const;

  // Refuses anything but an object with no other fields than these.
  void expect_fields(std::string_view what, std::initializer_list<std::string_view> known) const;
  // Refuses a file's root if its "version" is not 1.
  void expect_version(std::string_view what) const;
  // These two are for objects.
  std::optional<Json> find(std::string_view field) const;
  Json get(std::string_view field) const;

  // Throws, giving this value's line and column.
  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    raise(ErrorCode::bad_file, text(parts...));
  }
  // Calls `work`, and puts this value's line and column in front of any error.
  template <class Work>
  auto blame(const Work& work) const {
    try {
      return work();
    } catch (const Error& error) {
      raise(error.code(), error.what());
    }
  }

 private:
  const JsonDocument::Entry& entry() const { return document_->entries_[index_]; }
  Json first() const { return {*document_, index_ + 1}; }
  Json next() const { return {*document_, entry().end}; }
  [[noreturn]] void raise(ErrorCode code, const std::string& message) const;
  [[noreturn]] void mistyped(std::string_view what, std::string_view expected) const;

  const JsonDocument* document_;
  std::uint32_t index_;
};

}  // namespace mullion::detail
