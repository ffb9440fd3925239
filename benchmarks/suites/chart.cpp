#include "benchmarks/suites/chart.h"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "benchmarks/harness/report.h"

namespace mullion::bench {
namespace {

constexpr int label_width = 190;
constexpr int axis_width = 340;
constexpr int panel_width = axis_width + 40;
constexpr int top = 96;
constexpr int row_height = 20;

struct ChartRow {
  std::string workload;
  std::map<std::string, double> ratios = {};  // By peer. A heading has none.
};

struct ChartPanel {
  std::string title;
  std::vector<ChartRow> rows = {};  // The same workloads in every panel.
};

struct Marker {
  const char* peer;
  const char* label;
  const char* shape;  // Around the origin. Shapes differ too, for those who cannot tell colours.
};
constexpr Marker markers[] = {
    {"roof", "Roof (a plain copy)", R"(<path d="M-1.5-9h3v18h-3z" fill="#777"/>)"},
    {"loops", "Plain loops", R"(<path d="M-5-5h10v10h-10z" fill="#009e73"/>)"},
    {"opencv", "OpenCV", R"(<path d="M0-6l6 11h-12z" fill="#e69f00"/>)"},
    {"halide", "Halide, scheduled by hand", R"(<circle r="4.5" fill="#0072b2"/>)"},
    {"Halide", "Halide, generic schedules",
     R"(<circle r="4" fill="#fff" stroke="#0072b2" stroke-width="2"/>)"},
};

class Chart {
 public:
  explicit Chart(const std::vector<ChartPanel>& panels)
      : bottom_(top + static_cast<int>(panels.front().rows.size()) * row_height) {
    for (const ChartPanel& panel : panels) {
      for (const ChartRow& row : panel.rows) widen_axis(row);
    }
    open(label_width + static_cast<int>(panels.size()) * panel_width);
    draw_legend();
    draw_labels(panels.front());
    int left = label_width;
    for (const ChartPanel& panel : panels) {
      draw_axis(left, panel.title);
      draw_points(left, panel);
      left += panel_width;
    }
  }

  std::string svg() const { return out_.str() + "</svg>\n"; }

 private:
  void widen_axis(const ChartRow& row) {
    for (const auto& [peer, ratio] : row.ratios) {
      // The roof of a tiny workload would squash all the rest, so it may fall off the axis.
      if (peer == "roof") continue;
      first_ = std::min(first_, static_cast<int>(std::floor(std::log2(ratio))));
      last_ = std::max(last_, static_cast<int>(std::ceil(std::log2(ratio))));
    }
  }

  int offset_of(double power) const {
    return static_cast<int>(std::lround((power - first_) * axis_width / (last_ - first_)));
  }

  void open(int width) {
    out_ << R"(<svg xmlns="http://www.w3.org/2000/svg" width=")" << width << R"(" height=")"
         << bottom_ + 32 << R"(" font-family="sans-serif" font-size="13" fill="#222">)" << '\n'
         << R"(<rect width="100%" height="100%" fill="#fff"/>)" << '\n';
    text(12, 24, "Each peer's time over Mullion's. Right of the line, Mullion is faster.",
         R"(font-size="15" font-weight="bold")");
  }

  void text(int x, int y, const std::string& words, const char* style) {
    out_ << "<text x=\"" << x << "\" y=\"" << y << "\" " << style << '>' << words << "</text>\n";
  }

  void rule(int x, int y, int dx, int dy, const char* colour) {
    out_ << "<path d=\"M" << x << ' ' << y << 'l' << dx << ' ' << dy << "\" stroke=\"" << colour
         << "\"/>\n";
  }

  void mark(int x, int y, const Marker& marker) {
    out_ << "<g transform=\"translate(" << x << ' ' << y << ")\">" << marker.shape << "</g>\n";
  }

  void draw_legend() {
    int x = 18;
    for (const Marker& marker : markers) {
      mark(x, 48, marker);
      text(x + 12, 52, marker.label, "");
      x += 48 + 7 * static_cast<int>(std::string(marker.label).size());
    }
  }

  void draw_labels(const ChartPanel& panel) {
    int y = top + row_height / 2 + 4;
    for (const ChartRow& row : panel.rows) {
      text(label_width - 14, y, row.workload,
           row.ratios.empty() ? R"(text-anchor="end" font-weight="bold")" : R"(text-anchor="end")");
      y += row_height;
    }
  }

  void draw_axis(int left, const std::string& title) {
    text(left + axis_width / 2, top - 10, title, R"(text-anchor="middle" font-weight="bold")");
    for (int power = first_; power <= last_; ++power) {
      const int x = left + offset_of(power);
      rule(x, top, 0, bottom_ - top, power == 0 ? "#222" : "#e4e4e4");
      text(x, bottom_ + 18, (power < 0 ? "1/" : "") + std::to_string(1 << std::abs(power)),
           R"(text-anchor="middle" font-size="11")");
    }
  }

  void draw_points(int left, const ChartPanel& panel) {
    int y = top + row_height / 2;
    for (const ChartRow& row : panel.rows) {
      if (!row.ratios.empty()) rule(left, y, axis_width, 0, "#e4e4e4");
      for (const Marker& marker : markers) {
        const auto found = row.ratios.find(marker.peer);
        if (found == row.ratios.end() || std::log2(found->second) < first_) continue;
        mark(left + offset_of(std::log2(found->second)), y, marker);
      }
      y += row_height;
    }
  }

  int bottom_;
  int first_ = -2;  // The axis runs between these powers of two.
  int last_ = 2;
  std::ostringstream out_;
};

struct RowSet {
  const char* heading;
  const char* section;
  const char* name_column;
  std::string prefix;
};

void add_rows(const RowSet& set, const std::string& threads, ChartPanel& panel) {
  panel.rows.push_back({set.heading});
  for (const auto& cells : published_rows(set.section)) {
    const std::string& name = cells.at(set.name_column);
    if (cells.at("Threads") != threads || !name.starts_with(set.prefix) || name[0] == '*') continue;
    ChartRow& row = panel.rows.emplace_back(ChartRow{name.substr(set.prefix.size())});
    for (const auto& [heading, cell] : cells) {
      if (heading.starts_with("over ")) row.ratios[heading.substr(5)] = 1 / std::stod(cell);
    }
  }
}

}  // namespace

void publish_chart() {
  const RowSet sets[] = {{"Never tuned for", "pipelines", "Pipeline", "unseen_"},
                         {"Written, then tuned for", "pipelines", "Pipeline", "field_"},
                         {"Always tuned for", "workloads", "Workload", ""}};
  std::vector<ChartPanel> panels = {{"1 thread"}, {"2 threads"}};
  for (std::size_t k = 0; k < panels.size(); ++k) {
    for (const RowSet& set : sets) add_rows(set, std::to_string(k + 1), panels[k]);
  }
  publish_file("benchmarks.svg", Chart(panels).svg());
}

}  // namespace mullion::bench
