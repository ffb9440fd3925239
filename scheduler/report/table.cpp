#include "mullion/scheduler/report/table.h"

#include <algorithm>
#include <iomanip>
#include <ostream>

#include "mullion/core/detail/text.h"

namespace mullion::detail {
namespace {

// A longer cell pushes the rest of its own row aside, rather than widening every row.
constexpr std::size_t widest_column = 48;

std::size_t characters_in(std::string_view cell) {
  return std::count_if(cell.begin(), cell.end(), [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

Table::Table(std::vector<std::string> headings) {
  for (std::string& heading : headings) {
    to_right_.push_back(heading.starts_with('>'));
    if (to_right_.back()) heading.erase(0, 1);
  }
  rows_.push_back(std::move(headings));
}

void Table::add(std::vector<std::string> cells) {
  cells.resize(to_right_.size());
  rows_.push_back(std::move(cells));
}

std::ostream& operator<<(std::ostream& out, const Table& table) {
  std::vector<std::size_t> widths(table.to_right_.size());
  for (std::size_t column = 0; column < widths.size(); ++column) {
    std::size_t& width = widths[column];
    for (std::size_t row = 1; row < table.rows_.size(); ++row) {
      width = std::max(width, std::min(characters_in(table.rows_[row][column]), widest_column));
    }
    if (width > 0) width = std::max(width, table.rows_[0][column].size());
  }
  for (const std::vector<std::string>& row : table.rows_) {
    std::string line;
    for (std::size_t column = 0; column < widths.size(); ++column) {
      if (widths[column] == 0) continue;
      const std::string gap(widths[column] - std::min(widths[column], characters_in(row[column])),
                            ' ');
      line += "  " + (table.to_right_[column] ? gap + row[column] : row[column] + gap);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    out << line << '\n';
  }
  return out;
}

std::string printable(std::string_view name) {
  std::string quoted = quote(name);
  return quoted.size() == name.size() + 2 && !name.empty() ? std::string(name) : quoted;
}

std::string fixed_point(double value, int decimals) {
  return text(std::fixed, std::setprecision(decimals), value);
}

std::string duration(double microseconds) {
  double value = microseconds * 1000;
  const char* unit = " ns";
  for (const char* larger : {" us", " ms", " s"}) {
    if (value < 999.5) break;
    value /= 1000;
    unit = larger;
  }
  return fixed_point(value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0) + unit;
}

std::string counted(std::int64_t count, std::string_view noun) {
  return text(count, ' ', noun, count == 1 ? "" : "s");
}

std::string extents(const Shape& shape) {
  std::string result;
  for (const std::int64_t extent : shape) {
    result += (result.empty() ? "" : " x ") + std::to_string(extent);
  }
  return result;
}

std::string storage_text(const TensorPlan& tensor) {
  switch (tensor.storage) {
    case Storage::input:
      return "input";
    case Storage::output:
      return tensor.base.empty() ? "output" : "output, over " + printable(tensor.base);
    case Storage::constant:
      return "constant";
    case Storage::workspace:
      return "workspace";
    case Storage::alias:
      return "in " + printable(tensor.base);
    case Storage::scratch:
      return "tile by tile";
    default:
      return tensor.required ? "never stored" : "not computed";
  }
}

std::string valid_text(const TensorPlan& tensor) {
  if (tensor.valid.is_all()) return "all";
  const std::vector<Box> boxes = tensor.valid.boxes();
  if (boxes.empty()) return tensor.valid.is_exact() ? "none" : "none known";
  const auto smaller = [](const Box& a, const Box& b) { return volume(a) < volume(b); };
  return text(tensor.valid.is_exact() ? "" : "at least ",
              *std::max_element(boxes.begin(), boxes.end(), smaller),
              boxes.size() > 1 ? text(" and ", boxes.size() - 1, " more") : "");
}

std::string required_text(const TensorPlan& tensor) {
  if (!tensor.required) return "none";
  return *tensor.required == box_of(tensor.shape) ? "all" : text(*tensor.required);
}

std::string padding_text(const Padding& padding) {
  return padding == Padding::filled(padding.rank(), {}) ? "" : text(padding);
}

}  // namespace mullion::detail
