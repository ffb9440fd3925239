// An access window says which elements of a tensor a kernel touches for one index of its domain.
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string_view>

#include "mullion/core/box.h"
#include "mullion/core/scalar.h"

namespace mullion {

// The window on one axis. Domain index i touches floor((scale * i + offset) / divisor) + [0, size).
struct AxisWindow {
  enum class Kind : std::uint8_t {
    relative,  // Follows `domain_axis`.
    fixed,     // A static window: offset + [0, size), whatever i is.
    whole,     // The entire axis.
  };

  Kind kind = Kind::relative;
  // Negative values count from the domain's last axis. By default the tensor's and the domain's
  // last axes are paired, then the ones before them, and so on.
  std::optional<int> domain_axis = {};
  std::int64_t scale = 1;  // Positive, like the divisor and the size.
  std::int64_t offset = 0;
  std::int64_t divisor = 1;
  std::int64_t size = 1;

  // From i + first to i + last, both included.
  static AxisWindow relative(std::int64_t first, std::int64_t last);
  // Block i of `size` elements.
  static AxisWindow block(std::int64_t size);
  static AxisWindow fixed(Interval span);
  static AxisWindow whole();

  friend bool operator==(const AxisWindow&, const AxisWindow&) = default;
};

// One AxisWindow for each of a tensor's last axes. The axes before them follow the domain one to
// one, so the empty window is an elementwise one.
using AccessWindow = PerAxis<AxisWindow>;

// Offsets from `first` to `last`, both included.
struct Offsets {
  std::int64_t first = 0;
  std::int64_t last = 0;
};

AccessWindow relative(const PerAxis<Offsets>& offsets);  // relative({{-1, 1}, {-1, 1}}) is 3x3.
AccessWindow blocks(const Shape& block);
AccessWindow fixed(const Box& box);
AccessWindow whole(int rank);

// What lies outside a tensor. Shown for `a b c`, padded by 2.
enum class Mode : std::uint8_t {
  undefined,  // ? ? a b c ? ?   Results that read it are not valid.
  constant,   // v v a b c v v
  edge,       // a a a b c c c
  reflect,    // c b a b c b a
  symmetric,  // b a a b c c b
  wrap,       // b c a b c a b
};

struct Border {
  // One mode for all axes, or one for each axis that the window or the op lists.
  PerAxis<Mode> modes = {Mode::undefined};
  std::optional<Scalar> value = {};  // For constant: by default 0, or the zero point.

  static Border undefined() { return {}; }
  static Border constant(std::optional<Scalar> value = {}) { return {{Mode::constant}, value}; }
  static Border edge() { return {{Mode::edge}}; }
  static Border reflect() { return {{Mode::reflect}}; }
  static Border symmetric() { return {{Mode::symmetric}}; }
  static Border wrap() { return {{Mode::wrap}}; }
};

// From a tile of a kernel's domain to a box around the elements of an input that it reads. It is
// called while planning and from many threads while running. The box of a tile must hold the box of
// any part of that tile. It may reach outside the declared window, and is then cut to that.
using WindowFunction = std::function<Box(const Box& tile)>;

// How a kernel reads one input.
struct Read {
  AccessWindow window = {};
  Border border = {};
  // Elements beyond the window, on the last axes, that the kernel loads but ignores. They count for
  // padding, and not for validity or demand.
  Padding overread = {};
  // Narrows `window` for each tile. Validity still follows from all of `window`.
  WindowFunction find = {};
};

std::string_view name_of(Mode mode);

std::ostream& operator<<(std::ostream& out, Mode mode);
std::ostream& operator<<(std::ostream& out, const AxisWindow& window);    // 2 * i + [-1, 2)
std::ostream& operator<<(std::ostream& out, const AccessWindow& window);  // {i + [-1, 2), whole}

}  // namespace mullion
