// The chart of the workloads: each peer's time over Mullion's, on a logarithmic axis.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace mullion::bench {

struct ChartRow {
  std::string workload;
  std::map<std::string, double> ratios;  // By peer.
};

struct ChartPanel {
  std::string title;
  std::vector<ChartRow> rows;  // The same workloads in every panel.
};

std::string draw_chart(const std::vector<ChartPanel>& panels);

}  // namespace mullion::bench
