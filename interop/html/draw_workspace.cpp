// The workspace as a chart: waves from left to right, and addresses from the bottom up.
#include <algorithm>

#include "mullion/core/detail/text.h"
#include "mullion/interop/html/drawings.h"
#include "mullion/scheduler/report/table.h"

namespace mullion::detail {
namespace {

constexpr Rect chart = {76, 10, 640, 110};

std::string buffer_svg(const BufferPlan& buffer, double per_wave, double per_byte,
                       std::size_t hue) {
  const double height = std::max(static_cast<double>(buffer.bytes) * per_byte, 1.5);
  const double bottom = chart.y + chart.height - static_cast<double>(buffer.offset) * per_byte;
  const Rect rect = {chart.x + buffer.first_wave * per_wave, bottom - height,
                     (buffer.last_wave - buffer.first_wave + 1) * per_wave, height};
  const std::string label = printable(buffer.tensor) + ", " + byte_size(buffer.bytes);
  std::string svg =
      "<g><title>" + html_text(label) + "</title>" + svg_rect(rect, text("buffer hue", hue % 4));
  if (rect.height >= 15 && rect.width >= 40) {
    svg += svg_text(rect.x + rect.width / 2, rect.y + rect.height / 2 + 4, "kind dark",
                    html_text(label, static_cast<std::size_t>(rect.width / 7) - 1));
  }
  return svg += "</g>";
}

}  // namespace

std::string draw_workspace(const std::vector<BufferPlan>& buffers, int waves) {
  std::int64_t top = 1;
  for (const BufferPlan& buffer : buffers) {
    top = std::max(top, buffer.offset + buffer.bytes);
    waves = std::max(waves, buffer.last_wave + 1);
  }
  const double per_wave = chart.width / waves;
  const double bottom = chart.y + chart.height;
  std::string svg = svg_open(chart.x + chart.width + 4, bottom + 22) + svg_rect(chart, "frame") +
                    svg_text(chart.x - 8, chart.y + 8, "caption end", byte_size(top)) +
                    svg_text(chart.x - 8, bottom, "caption end", "0");
  for (int wave = 0; wave < waves; wave += waves / 10 + 1) {
    svg += svg_text(chart.x + (wave + 0.5) * per_wave, bottom + 16, "kind", text("wave ", wave));
  }
  for (std::size_t i = 0; i < std::min(buffers.size(), most_drawn); ++i) {
    svg += buffer_svg(buffers[i], per_wave, chart.height / static_cast<double>(top), i);
  }
  return svg += "</svg>";
}

}  // namespace mullion::detail
