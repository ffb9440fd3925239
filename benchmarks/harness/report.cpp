#include "benchmarks/harness/report.h"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <stdexcept>

#include "mullion/core/detail/text.h"
#include "mullion/scheduler/report/table.h"

namespace mullion::bench {
namespace {

std::size_t column_width(const std::string& heading, std::size_t column) {
  return std::max<std::size_t>(heading.size(), column == 0 ? 14 : 8);
}

std::string cpu_field(const std::string& name) {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with(name + '\t')) return line.substr(line.find(':') + 2);
  }
  return "unknown";
}

std::string describe_cpu() {
  const benchmark::CPUInfo& cpu = benchmark::CPUInfo::Get();
  std::string text = detail::text(cpu_field("model name"), " (family ", cpu_field("cpu family"),
                                  ", model ", cpu_field("model"), "), ", cpu.num_cpus, " cores");
  for (const auto& cache : cpu.caches) {
    if (cache.type == "Instruction") continue;
    text += ", L" + std::to_string(cache.level) + " " + detail::byte_size(cache.size);
  }
  return text;
}

std::string published_page() {
  std::ostringstream contents;
  contents << std::ifstream(MULLION_SOURCE_DIR "/docs/benchmarks.md").rdbuf();
  return contents.str();
}

std::vector<std::string> cells_of(const std::string& line) {
  std::vector<std::string> cells;
  std::istringstream text(line.substr(1));
  for (std::string cell; std::getline(text >> std::ws, cell, '|');)
    cells.push_back(cell.erase(cell.find_last_not_of(' ') + 1));
  return cells;
}

}  // namespace

double geometric_mean(const std::vector<double>& ratios) {
  double logs = 0;
  for (const double ratio : ratios) logs += std::log(ratio);
  return std::exp(logs / static_cast<double>(ratios.size()));
}

std::string format_ratio(double ratio) {
  const int decimals = ratio < 0.0995 ? 3 : ratio < 9.995 ? 2 : ratio < 99.95 ? 1 : 0;
  return detail::fixed_point(ratio, decimals);
}

std::string format_time(double us) { return detail::duration(us); }

Table::Table(const std::vector<std::string>& headings) : headings_(headings) {
  std::cout << '\n';
  add(headings);
  std::vector<std::string> rules;
  for (const std::string& heading : headings) {
    rules.emplace_back(column_width(heading, rules.size()), '-');
    if (rules.size() > 1) rules.back().back() = ':';
  }
  add(rules);
}

void Table::add(const std::vector<std::string>& cells) {
  std::ostringstream line;
  for (std::size_t column = 0; column < cells.size(); ++column) {
    const auto width = static_cast<int>(column_width(headings_[column], column));
    line << "| " << (column == 0 ? std::left : std::right) << std::setw(width) << cells[column]
         << ' ';
  }
  line << "|\n";
  text_ += line.str();
  std::cout << line.str() << std::flush;
}

void publish_section(const std::string& name, const std::string& text) {
  const std::string page = published_page();
  const std::string opening = "<!-- " + name + " -->\n";
  const std::size_t start = page.find(opening);
  const std::size_t end = page.find("<!-- /" + name + " -->", start);
  if (end == std::string::npos) throw std::runtime_error("docs/benchmarks.md lacks " + opening);
  const std::string source = "From `./dev bench " + name + "` on " + describe_cpu() + ".\n";
  publish_file("benchmarks.md",
               page.substr(0, start) + opening + "\n" + text + "\n" + source + page.substr(end));
}

std::vector<std::map<std::string, std::string>> published_rows(const std::string& name) {
  const std::string page = published_page();
  std::istringstream lines(page.substr(page.find('|', page.find("<!-- " + name + " -->"))));
  std::string line;
  std::getline(lines, line);
  const std::vector<std::string> headings = cells_of(line);
  std::getline(lines, line);  // The rule under them.
  std::vector<std::map<std::string, std::string>> rows;
  while (std::getline(lines, line) && line.starts_with('|')) {
    const std::vector<std::string> cells = cells_of(line);
    auto& row = rows.emplace_back();
    for (std::size_t k = 0; k < cells.size(); ++k) row[headings.at(k)] = cells[k];
  }
  return rows;
}

void publish_file(const std::string& name, const std::string& text) {
  std::ofstream file(MULLION_SOURCE_DIR "/docs/" + name);
  if (!(file << text << std::flush)) throw std::runtime_error("cannot write docs/" + name);
  std::cout << "\nWrote docs/" << name << '\n';
}

}  // namespace mullion::bench
