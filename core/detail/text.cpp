#include "mullion/core/detail/text.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <iomanip>
#include <numeric>
#include <vector>

namespace mullion::detail {
namespace {

// Insertions, deletions, replacements and swaps of neighbours each count as one edit.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> last(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(last);
    last.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

// The length of the UTF-8 sequence that starts `rest`; 0 if it is malformed or a control character.
std::size_t printable_length(std::string_view rest) {
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(rest[i]); };
  if (byte(0) < 0x80) return byte(0) >= 0x20 && byte(0) != 0x7f ? 1 : 0;
  const std::size_t length = byte(0) >= 0xf0 ? 4 : byte(0) >= 0xe0 ? 3 : 2;
  if (byte(0) < 0xc2 || byte(0) > 0xf4 || rest.size() < length) return 0;
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xc0) != 0x80) return 0;
  }
  return byte(0) == 0xc2 && byte(1) < 0xa0 ? 0 : length;
}

}  // namespace

std::string quote(std::string_view name) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string result = "\"";
  while (!name.empty()) {
    const std::size_t length = printable_length(name);
    const auto byte = static_cast<unsigned char>(name.front());
    if (length == 0) {
      result += {'\\', 'x', digits[byte / 16], digits[byte % 16]};
    } else {
      if (byte == '"' || byte == '\\') result += '\\';
      result += name.substr(0, length);
    }
    name.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result + '"';
}

std::string describe(const Type& type, const Shape& shape) {
  if (!type.quant) return text(type, shape);
  return text(type.dtype, shape, " with scale ", type.quant->scale, " and zero point ",
              type.quant->zero_point);
}

std::string byte_size(std::int64_t bytes) {
  if (bytes < 1024) return text(bytes, " B");
  constexpr std::array units = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double amount = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; amount >= 1023.95; ++unit) amount /= 1024;
  return text(std::fixed, std::setprecision(1), amount, ' ', units[unit]);
}

std::string lower_case(std::string_view word) {
  std::string result(word);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

std::string suggestion(std::string_view word, std::span<const std::string_view> known) {
  constexpr std::size_t longest = 128;  // The distance takes quadratic time.
  if (word.size() > longest) return {};
  const std::string wanted = lower_case(word);
  const std::size_t furthest = std::min<std::size_t>((word.size() + 1) / 3, 3);
  // The distance, then what is left after the common start: people mistype the ends of words.
  std::pair<std::size_t, std::ptrdiff_t> best = {furthest + 1, 0};
  std::string result;
  for (std::string_view candidate : known) {
    if (candidate.size() > word.size() + furthest || word.size() > candidate.size() + furthest) {
      continue;
    }
    const std::string offered = lower_case(candidate);
    const auto rest = std::mismatch(wanted.begin(), wanted.end(), offered.begin(), offered.end());
    const std::pair score = {edit_distance(wanted, offered), wanted.end() - rest.first};
    if (score >= best) continue;
    best = score;
    result = "; did you mean " + quote(candidate) + "?";
  }
  return result;
}

}  // namespace mullion::detail
