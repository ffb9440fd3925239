#include "mullion/core/detail/text.h"
#include "mullion/interop/html/drawings.h"
#include "mullion/scheduler/report/table.h"

namespace mullion::detail {

std::string html_text(std::string_view raw, std::size_t most_characters) {
  std::string result;
  std::size_t characters = 0;
  for (const char byte : raw) {
    if ((byte & 0xC0) != 0x80 && ++characters > most_characters) return result + "&#8230;";
    if (std::string_view("<>&\"'").find(byte) != std::string_view::npos) {
      result += text("&#", int{byte}, ';');
    } else {
      result += static_cast<unsigned char>(byte) < 0x20 ? ' ' : byte;
    }
  }
  return result;
}

std::string svg_open(double width, double height) {
  const std::string w = fixed_point(width, 0);
  const std::string h = fixed_point(height, 0);
  return text("<svg width='", w, "' height='", h, "' viewBox='0 0 ", w, ' ', h, "'>");
}

std::string svg_rect(const Rect& rect, std::string_view classes) {
  return text("<rect class='", classes, "' x='", rect.x, "' y='", rect.y, "' width='", rect.width,
              "' height='", rect.height, "'/>");
}

std::string svg_text(double x, double y, std::string_view classes, std::string_view html) {
  return text("<text class='", classes, "' x='", x, "' y='", y, "'>", html, "</text>");
}

}  // namespace mullion::detail
