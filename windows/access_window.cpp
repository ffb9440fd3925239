#include "mullion/windows/access_window.h"

#include <array>
#include <ostream>

#include "mullion/core/detail/text.h"

namespace mullion {
namespace {

std::int64_t window_size(std::int64_t from, std::int64_t to, std::int64_t included) {
  std::int64_t size = 0;
  if (__builtin_sub_overflow(to, from, &size) || __builtin_add_overflow(size, included, &size)) {
    detail::fail(ErrorCode::limit, "a window from ", from, " to ", to, " overflows 63 bits");
  }
  return size;
}

}  // namespace

AxisWindow AxisWindow::relative(std::int64_t first, std::int64_t last) {
  return {.offset = first, .size = window_size(first, last, 1)};
}

AxisWindow AxisWindow::block(std::int64_t size) { return {.scale = size, .size = size}; }

AxisWindow AxisWindow::fixed(Interval span) {
  return {.kind = Kind::fixed, .offset = span.lo, .size = window_size(span.lo, span.hi, 0)};
}

AxisWindow AxisWindow::whole() { return {.kind = Kind::whole}; }

AccessWindow relative(const PerAxis<Offsets>& offsets) {
  AccessWindow window;
  for (Offsets axis : offsets) window.push_back(AxisWindow::relative(axis.first, axis.last));
  return window;
}

AccessWindow blocks(const Shape& block) {
  AccessWindow window;
  for (std::int64_t size : block) window.push_back(AxisWindow::block(size));
  return window;
}

AccessWindow fixed(const Box& box) {
  AccessWindow window;
  for (Interval span : box) window.push_back(AxisWindow::fixed(span));
  return window;
}

AccessWindow whole(int rank) { return AccessWindow::filled(rank, AxisWindow::whole()); }

std::string_view name_of(Mode mode) {
  constexpr std::array names = {"undefined", "constant", "edge", "reflect", "symmetric", "wrap"};
  const auto index = static_cast<std::size_t>(mode);
  return index < names.size() ? names[index] : "unknown";
}

std::ostream& operator<<(std::ostream& out, Mode mode) { return out << name_of(mode); }

std::ostream& operator<<(std::ostream& out, const AxisWindow& window) {
  using detail::text;
  if (window.kind == AxisWindow::Kind::whole) return out << "whole";
  std::int64_t end = 0;
  const bool fits = !__builtin_add_overflow(window.offset, window.size, &end);
  const std::string span = fits ? text(Interval{window.offset, end})
                                : text(window.offset, " + ", Interval{0, window.size});
  if (window.kind == AxisWindow::Kind::fixed) return out << span;
  const std::string index = text(window.scale == 1 ? "" : text(window.scale, " * "), "i",
                                 window.domain_axis ? text("[", *window.domain_axis, "]") : "");
  if (window.divisor == 1) return out << text(index, " + ", span);
  return out << text("floor((", index, " + ", window.offset, ") / ", window.divisor, ") + ",
                     Interval{0, window.size});
}

std::ostream& operator<<(std::ostream& out, const AccessWindow& window) {
  std::string axes;
  for (const AxisWindow& axis : window) axes += detail::text(axes.empty() ? "" : ", ", axis);
  return out << "{" + axes + "}";
}

}  // namespace mullion
