// Builds a JsonDocument from the events of nlohmann/json's parser.
#include <iconv.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <iterator>
#include <limits>
#include <nlohmann/json.hpp>

#include "mullion/interop/json/document.h"

namespace mullion::detail {
namespace {

// Reports how far the parser has read, which its events do not say.
struct TrackingIterator {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  const char& operator*() const { return *at; }
  TrackingIterator& operator++() {
    *reached = ++at;
    return *this;
  }
  bool operator==(const TrackingIterator& other) const { return at == other.at; }

  const char* at;
  const char** reached;
};

std::string utf8_from_utf16(std::string_view source) {
  std::string result(source.size() / 2 * 3, '\0');
  char* from = const_cast<char*>(source.data());
  char* to = result.data();
  std::size_t unread = source.size();
  std::size_t room = result.size();
  iconv_t converter = ::iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) != -1) {
    ::iconv(converter, &from, &unread, &to, &room);
    ::iconv_close(converter);
  }
  if (unread > 0) fail(ErrorCode::bad_file, "cannot read this UTF-16 text; save it as UTF-8");
  result.resize(result.size() - room);
  return result;
}

// The integer that "123" or "123.00" stands for, if it fits.
template <class T>
std::optional<T> whole_literal(std::string_view literal) {
  T value = 0;
  const auto [end, error] = std::from_chars(literal.data(), literal.data() + literal.size(), value);
  const std::string_view rest = literal.substr(end - literal.data());
  const bool whole = rest.find_first_not_of(".,0") == std::string_view::npos;
  return error == std::errc() && whole ? std::optional(value) : std::nullopt;
}

// The parser's own words, without its error number and position, and of a bounded length.
std::string_view syntax_problem(std::string_view message) {
  for (const std::string_view lead : {" - ", "] "}) {
    if (const std::size_t at = message.find(lead); at != std::string_view::npos) {
      message.remove_prefix(at + lead.size());
      break;
    }
  }
  return message.substr(0, std::min<std::size_t>(message.find("; last read"), 160));
}

std::string syntax_advice(std::string_view before, std::string_view here) {
  const std::size_t last = before.find_last_not_of(" \t\r\n");
  const bool after_comma = last != std::string_view::npos && before[last] == ',';
  if (after_comma && (here.starts_with(']') || here.starts_with('}'))) {
    return "; remove the comma before it";
  }
  if (here.starts_with('\'') || here.starts_with("“")) return "; use straight double quotes";
  const std::string_view rest =
      here.substr(0, std::min<std::size_t>(here.find_first_of("\r\n"), 20));
  return rest.empty() ? "" : ", at " + quote(rest);
}

// The last byte of the string or comment that starts at `at`.
std::size_t end_of_text(std::string_view source, std::size_t at) {
  if (source[at] == '"') {
    for (++at; at < source.size() && source[at] != '"'; ++at) at += source[at] == '\\';
    return at;
  }
  const bool block = source.substr(at).starts_with("/*");
  const std::size_t end = block ? source.find("*/", at + 2) : source.find_first_of("\r\n", at);
  return std::min(end, source.size()) + block;
}

// Where a list under the root has its first object too many. Finding that by parsing would take as
// much time and memory as the largest graph that is allowed.
std::optional<std::size_t> surplus_object(std::string_view source) {
  std::int64_t depth = 0;
  std::size_t objects = 0;
  for (std::size_t at = 0; at < source.size(); ++at) {
    const char mark = source[at];
    if (mark == '"' || mark == '/') {
      at = end_of_text(source, at);
    } else if (mark == '{' || mark == '[') {
      if (++depth == 2) objects = 0;
      if (depth == 3 && mark == '{' && ++objects > max_json_objects) return at;
    } else if (mark == '}' || mark == ']') {
      --depth;
    }
  }
  return std::nullopt;
}

// Python writes NaN and Infinity without quotes, which the parser rejects. This copy has a zero of
// the same length in the place of each, so positions stay. It is empty if the text has none.
std::string with_stand_ins(std::string_view source) {
  std::string result;
  const auto is_one_of = [&](std::size_t at, std::string_view marks) {
    return at < source.size() && marks.find(source[at]) != std::string_view::npos;
  };
  for (std::size_t at = 0; at < source.size(); ++at) {
    if (source[at] == '"' || source[at] == '/') {
      at = end_of_text(source, at);
    } else if (source[at] == 'N' || source[at] == 'I') {
      const std::string_view word = source[at] == 'N' ? "NaN" : "Infinity";
      if (source.substr(at).starts_with(word) && is_one_of(at - 1, "-:[,/ \t\r\n") &&
          is_one_of(at + word.size(), ",]}/ \t\r\n")) {
        if (result.empty()) result = source;
        result.replace(at, word.size(), "0.000000", word.size());
      }
    }
  }
  return result;
}

}  // namespace

class JsonDocument::Builder {
 public:
  explicit Builder(JsonDocument& document)
      : document_(document),
        copy_(with_stand_ins(document.source_)),
        parsed_(copy_.empty() ? document.source_ : copy_),
        reached_(parsed_.data()) {}

  void build() {
    const TrackingIterator begin{parsed_.data(), &reached_};
    const TrackingIterator end{parsed_.data() + parsed_.size(), &reached_};
    nlohmann::json::sax_parse(begin, end, this, nlohmann::json::input_format_t::json,
                              /*strict=*/true, /*ignore_comments=*/true);
    // The parser takes a zero byte for the end.
    if (reached_ != end.at) refuse(ErrorCode::bad_file, "a zero byte, with more text after it");
  }

  bool null() { return add(JsonKind::null, 0, 4); }
  bool boolean(bool value) { return add(JsonKind::flag, value, value ? 4 : 5); }
  bool number_integer(std::int64_t value) { return add_number(JsonKind::integer, value); }
  bool number_unsigned(std::uint64_t value) { return add_number(JsonKind::natural, value); }
  bool number_float(double value, const std::string& literal) {
    if (std::abs(value) >= 0x1p53) {  // From here on, a double skips integers.
      if (const auto exact = whole_literal<std::uint64_t>(literal)) return number_unsigned(*exact);
      if (const auto exact = whole_literal<std::int64_t>(literal)) return number_integer(*exact);
      if (value == -0x1p63 && literal.find_first_of("eE") == std::string::npos) {
        refuse(ErrorCode::bad_file, literal + " does not fit 64 bits");
      }
    }
    const std::string_view written = document_.source_.substr(0, position(1));
    if (written.ends_with("NaN")) value = std::numeric_limits<double>::quiet_NaN();
    if (written.ends_with("Infinity")) value = std::copysign(HUGE_VAL, value);
    return add_number(JsonKind::real, std::bit_cast<std::uint64_t>(value));
  }
  bool string(const std::string& value) {
    const std::uint64_t span = std::uint64_t{document_.strings_.size()} << 32 | value.size();
    document_.strings_ += value;
    return add(JsonKind::string, span, value.size() + 2);
  }
  bool key(const std::string& name) { return string(name); }
  bool binary(const nlohmann::json::binary_t& /*value*/) { return false; }
  bool start_array(std::size_t /*size*/) { return open(JsonKind::list); }
  bool start_object(std::size_t /*size*/) { return open(JsonKind::object); }
  bool end_array() { return close(); }
  bool end_object() {
    const std::uint32_t object = open_.back();
    close();
    entry(object).payload /= 2;
    refuse_repeats(Json(document_, object));
    return true;
  }
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const std::exception& error) {
    const std::string_view source = document_.source_;
    const std::size_t at = position(1);
    refuse(ErrorCode::bad_file, text("not valid JSON: ", syntax_problem(error.what()),
                                     syntax_advice(source.substr(0, at), source.substr(at))));
  }

 private:
  Entry& entry(std::uint32_t index) { return document_.entries_[index]; }

  // Where a token of this length, just read, began.
  std::size_t position(std::size_t length) const {
    const std::size_t read = reached_ - parsed_.data();
    return read - std::min(read, length);
  }

  [[noreturn]] void refuse(ErrorCode code, const std::string& message) const {
    fail(code, document_.place(position(1)), ": ", message);
  }

  bool add(JsonKind kind, std::uint64_t payload, std::size_t length) {
    if (!open_.empty()) ++entry(open_.back()).payload;
    const auto end = static_cast<std::uint32_t>(document_.entries_.size() + 1);
    document_.entries_.push_back(
        Entry{static_cast<std::uint32_t>(position(length)), kind, end, payload});
    return true;
  }

  // The parser has read one character past a number.
  bool add_number(JsonKind kind, std::uint64_t bits) {
    const std::string_view before = parsed_.substr(0, position(1));
    const std::size_t start = before.find_last_not_of("0123456789+-.eE") + 1;
    return add(kind, bits, before.size() + 1 - start);
  }

  bool open(JsonKind kind) {
    if (open_.size() == max_json_depth) {
      refuse(ErrorCode::limit, text("nesting is over the limit of ", max_json_depth, " deep"));
    }
    add(kind, 0, 1);
    open_.push_back(document_.entries_.size() - 1);
    return true;
  }

  bool close() {
    entry(open_.back()).end = document_.entries_.size();
    open_.pop_back();
    return true;
  }

  static void refuse_repeats(const Json& object) {
    auto fields = object.fields("");
    std::sort(fields.begin(), fields.end(),
              [](const auto& a, const auto& b) { return a.first < b.first; });
    for (std::size_t i = 1; i < fields.size(); ++i) {
      if (fields[i].first == fields[i - 1].first) {
        fields[i].second.refuse("the field ", quote(fields[i].first), " is repeated");
      }
    }
  }

  JsonDocument& document_;
  std::string copy_;
  std::string_view parsed_;  // The source, or the copy of it.
  const char* reached_;
  std::vector<std::uint32_t> open_;  // The lists and objects around the next value.
};

JsonDocument::JsonDocument(std::string_view source) : source_(source) {
  if (std::ssize(source) <= max_json_bytes &&
      (source.starts_with("\xFF\xFE") || source.starts_with("\xFE\xFF"))) {
    converted_ = utf8_from_utf16(source);
    source_ = converted_;
  }
  if (std::ssize(source_) > max_json_bytes) {
    fail(ErrorCode::limit, "the text is over the limit of ", byte_size(max_json_bytes));
  }
  if (source_.starts_with("\xEF\xBB\xBF")) source_.remove_prefix(3);
  if (source_.empty()) fail(ErrorCode::bad_file, "it is empty");
  if (const std::optional<std::size_t> at = surplus_object(source_)) {
    fail(ErrorCode::limit, place(*at),
         ": over the limit of 1,000,000 ops, or other objects, in one list");
  }
  Builder(*this).build();
}

}  // namespace mullion::detail
