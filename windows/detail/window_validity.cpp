// Validity through an access window. It can change only where one of the window's two ends crosses
// a cut of the input, or an image of that cut in the border.
#include <algorithm>

#include "mullion/core/detail/grid.h"
#include "mullion/windows/detail/access.h"
#include "mullion/windows/detail/pad_map.h"
#include "mullion/windows/detail/validity.h"

namespace mullion::detail {
namespace {

// After how many elements a border repeats itself; 0 if it never does.
Wide border_period(Mode mode, std::int64_t extent) {
  if (mode == Mode::wrap) return extent;
  if (mode == Mode::symmetric) return 2 * Wide{extent};
  return mode == Mode::reflect ? 2 * Wide{extent} - 2 : 0;
}

// False if there are too many cuts to list.
bool add_window_cuts(const Region& input, const Access& access, int a, const Box& domain,
                     std::vector<std::int64_t>& result) {
  const Axis& axis = access.axes[a];
  const Mode mode = access.modes[a];
  const auto cuts = RegionAccess::cuts(input, a);
  const auto add = [&](Wide cut) {
    result.insert(result.end(),
                  {axis.first_reaching(cut), axis.first_reaching(cut - axis.size + 1)});
  };
  const Wide period = border_period(mode, input.shape()[a]);
  if (period == 0) {
    for (std::int64_t cut : cuts) add(cut);
    if (mode == Mode::constant) {
      add(0);
      add(input.shape()[a]);
    }
    return true;
  }
  if (cuts.empty() || axis.size >= period) return true;
  const Interval span = axis.touched(domain);
  for (Wide start = (span.lo / period - 1) * period; start - period < span.hi; start += period) {
    if (std::ssize(result) > max_sampled_cells) return false;
    if (mode == Mode::wrap) add(start);
    for (std::int64_t cut : cuts) {
      add(start + cut);
      if (mode != Mode::wrap) add(start - cut + (mode == Mode::reflect ? 1 : 0));
    }
  }
  return true;
}

// Whether `input` holds all that `box` reads through the borders of `axis` and the axes after it.
bool covers_through_border(const Region& input, Box box, const PerAxis<Mode>& modes, int axis) {
  for (; axis < box.rank(); ++axis) {
    const std::int64_t extent = input.shape()[axis];
    const Interval span = box[axis];
    box[axis] = through_border(span, extent, modes[axis]);
    if (modes[axis] != Mode::wrap || span.extent() >= extent) continue;
    const std::int64_t first = floor_mod(span.lo, extent);
    const std::int64_t last = floor_mod(span.hi - 1, extent);
    if (first <= last) continue;
    box[axis] = {first, extent};  // It reads both ends, and not the middle.
    if (!covers_through_border(input, box, modes, axis + 1)) return false;
    box[axis] = {0, last + 1};
  }
  return input.covers(box);
}

// The usual case of a partly valid input needs no search: one box and no border give one box.
std::optional<Region> valid_without_border(const Region& input, const Access& access,
                                           const Shape& domain) {
  const auto is_defined = [](Mode mode) { return mode != Mode::undefined; };
  if (!input.is_exact() || std::any_of(access.modes.begin(), access.modes.end(), is_defined)) {
    return std::nullopt;
  }
  const std::optional<Box> box = RegionAccess::only_box(input);
  if (!box) return std::nullopt;
  Box indices = box_of(domain);
  for (int a = 0; a < box->rank(); ++a) {
    if (!keep_inside(indices, access.axes[a], (*box)[a].lo, (*box)[a].hi)) {
      return Region::none(domain);
    }
  }
  return Region::of(domain, indices);
}

Region valid_windows(const Region& input, const Access& access, const Shape& domain) {
  if (is_identity(access, input.shape(), domain)) return input;
  const Box indices = box_of(domain);
  const bool reads_nothing = std::any_of(access.axes.begin(), access.axes.end(),
                                         [](const Axis& axis) { return axis.size == 0; });
  if (reads_nothing || is_empty(indices)) return Region::all(domain);
  if (const auto valid = valid_without_border(input, access, domain)) return *valid;
  Box defined = indices;
  for (int a = 0; a < access.axes.rank(); ++a) {
    if (access.modes[a] != Mode::undefined) continue;
    if (!keep_inside(defined, access.axes[a], 0, input.shape()[a])) return Region::none(domain);
  }
  if (input.is_all()) return Region::of(domain, defined);

  Cuts cuts;
  for (Interval span : defined) cuts.push_back({span.lo, span.hi});
  bool exact = input.is_exact();
  for (int a = 0; a < access.axes.rank(); ++a) {
    const int followed = access.axes[a].domain_axis;
    if (followed >= 0) exact &= add_window_cuts(input, access, a, indices, cuts[followed]);
  }
  const auto holds = [&](const Box& cell) {
    return contains(defined, cell) &&
           covers_through_border(input, touched(access, cell), access.modes, 0);
  };
  return RegionAccess::exact_if(exact, RegionAccess::sample(domain, std::move(cuts), holds));
}

}  // namespace

Region valid_indices(const Region& input, const Access& access, const Shape& domain) {
  return RegionAccess::exact_if(!access.loose, valid_windows(input, access, domain));
}

}  // namespace mullion::detail
