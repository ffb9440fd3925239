// Results as Markdown, for the terminal and for docs/benchmarks.md.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace mullion::bench {

double geometric_mean(const std::vector<double>& ratios);

std::string format_ratio(double ratio);
std::string format_time(double us);

// Prints each row as it is added, which shows progress.
class Table {
 public:
  explicit Table(const std::vector<std::string>& headings);
  void add(const std::vector<std::string>& cells);
  const std::string& text() const { return text_; }

 private:
  std::vector<std::string> headings_;
  std::string text_;
};

// Replaces what lies between <!-- NAME --> and <!-- /NAME --> in docs/benchmarks.md, and says
// which CPU it was measured on.
void publish_section(const std::string& name, const std::string& text);
// The rows of the first table of such a section, each with its cells by their headings.
std::vector<std::map<std::string, std::string>> published_rows(const std::string& name);
// Writes a file in docs/.
void publish_file(const std::string& name, const std::string& text);

}  // namespace mullion::bench
