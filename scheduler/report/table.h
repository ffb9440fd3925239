// Tables and figures for people to read.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

#include "mullion/scheduler/steps.h"

namespace mullion::detail {

// Columns are as wide as their cells, and one whose cells are all empty is left out.
class Table {
 public:
  // A heading that starts with '>' aligns its column to the right.
  explicit Table(std::vector<std::string> headings);

  void add(std::vector<std::string> cells);
  friend std::ostream& operator<<(std::ostream& out, const Table& table);

 private:
  std::vector<bool> to_right_;
  std::vector<std::vector<std::string>> rows_;
};

// A user's name as it is, or in quotes if it holds anything that must be escaped.
std::string printable(std::string_view name);
std::string fixed_point(double value, int decimals);
std::string duration(double microseconds);                       // 1.25 ms
std::string counted(std::int64_t count, std::string_view noun);  // 1 step, 2 steps
std::string extents(const Shape& shape);                         // 8 x 128

// Where the tensor is during a run, in a few words.
std::string storage_text(const TensorPlan& tensor);
// "all", "none", or the largest box and a count of the others.
std::string valid_text(const TensorPlan& tensor);
std::string required_text(const TensorPlan& tensor);
// Empty if there is none.
std::string padding_text(const Padding& padding);

}  // namespace mullion::detail
