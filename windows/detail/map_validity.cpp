// Validity through an index map. A cell is valid if the box that it reads is, which is safe for any
// cuts. The search for cuts has a budget, and the result is exact if it left no cell mixed.
#include <algorithm>
#include <cstdlib>
#include <utility>

#include "mullion/core/detail/grid.h"
#include "mullion/windows/detail/validity.h"

namespace mullion::detail {
namespace {

// The least and the most that something adds to a source axis, both included.
struct Added {
  std::int64_t least = 0;
  std::int64_t most = 0;

  friend Added operator+(Added a, Added b) { return {a.least + b.least, a.most + b.most}; }
};

Added added_by(const Run& run) {
  const std::int64_t along = (run.count - 1) * run.step;
  const std::int64_t across = (run.repeats - 1) * run.drift;
  return {run.from + std::min<std::int64_t>(along, 0) + std::min<std::int64_t>(across, 0),
          run.from + std::max<std::int64_t>(along, 0) + std::max<std::int64_t>(across, 0)};
}

Added added_by(const MapAxis& axis) {
  Added range = added_by(axis.runs.front());
  for (const Run& run : axis.runs) {
    const Added own = added_by(run);
    range = {std::min(range.least, own.least), std::max(range.most, own.most)};
  }
  return range;
}

bool has_gaps(const MapAxis& axis) {
  Interval span;
  std::int64_t count = 0;
  for (const Run& run : axis.runs) {
    span = hull(span, run.span());
    count += run.count * run.repeats;
  }
  return count != span.extent();
}

Run some_repeats(Run run, std::int64_t first, std::int64_t count) {
  run.at += first * run.period;
  run.from += first * run.drift;
  run.repeats = count;
  return run;
}

// The first i of a run of one repeat at which what it adds has crossed `threshold`, or its count.
std::int64_t crossing(const Run& run, Wide threshold) {
  const Wide distance = run.step < 0 ? run.from - threshold + 1 : threshold - run.from;
  const Wide stride = run.step < 0 ? -Wide{run.step} : Wide{run.step};
  if (distance <= 0) return 0;
  if (stride == 0) return run.count;
  return static_cast<std::int64_t>(std::min<Wide>((distance + stride - 1) / stride, run.count));
}

// Carries the cuts of one source axis over to the domain axes that add to it. With several, as in a
// frame, an index of the first whose reach straddles a cut is a slab of its own, and the search
// goes on from there along the next.
class CutFinder {
 public:
  CutFinder(const Region& source, const Product& product, const Box& read, int axis, Cuts& cuts)
      : source_(source), product_(product), read_(read), source_axis_(axis), cuts_(cuts) {
    for (int d = 0; d < std::ssize(product.axes); ++d) {
      if (product.axes[d].source_axis == axis) axes_.push_back(d);
    }
    const auto stride = [&](int d) {
      const Run& run = product.axes[d].runs.front();
      return run.count == 1 ? 0 : std::abs(run.step);
    };
    std::stable_sort(axes_.begin(), axes_.end(),
                     [&](int a, int b) { return stride(a) > stride(b); });
  }

  void find() {
    if (!axes_.empty()) cut_axis(0, product_.origin[source_axis_]);
  }

 private:
  // One of `axes_`, given the indices of those before it.
  struct Place {
    std::size_t level = 0;
    std::int64_t base = 0;
    Added rest;  // The base, and what the axes after it add.
  };

  std::span<const std::int64_t> cuts_within(Added range) const {
    const auto cuts = RegionAccess::cuts(source_, source_axis_);
    return {std::upper_bound(cuts.begin(), cuts.end(), range.least),
            std::upper_bound(cuts.begin(), cuts.end(), range.most)};
  }

  bool all_valid(Added range) const {
    Box box = read_;
    box[source_axis_] = {range.least, range.most + 1};
    return source_.covers(box);
  }

  void cut_at(const Place& place, Interval span) {
    std::vector<std::int64_t>& cuts = cuts_[axes_[place.level]];
    cuts.insert(cuts.end(), {span.lo, span.hi});
    --budget_;
  }

  void cut_axis(std::size_t level, std::int64_t base) {
    Place place{level, base, {base, base}};
    for (std::size_t later = level + 1; later < axes_.size(); ++later) {
      place.rest = place.rest + added_by(product_.axes[axes_[later]]);
    }
    const MapAxis& axis = product_.axes[axes_[level]];
    if (!has_gaps(axis) && cuts_within(added_by(axis) + place.rest).empty()) return;
    for (const Run& run : axis.runs) cut_repeats(place, run);
  }

  // Halves the repeats until a part is uniform, so that only those near a change are visited.
  void cut_repeats(const Place& place, const Run& run) {
    cut_at(place, run.span());
    const Added range = added_by(run) + place.rest;
    if (budget_ < 0 || all_valid(range)) return;
    if (run.repeats == 1) return cut_run(place, run);
    if (run.period == run.count && cuts_within(range).empty()) return;
    const std::int64_t half = run.repeats / 2;
    cut_repeats(place, some_repeats(run, 0, half));
    cut_repeats(place, some_repeats(run, half, run.repeats - half));
  }

  void cut_run(const Place& place, const Run& run) {
    for (std::int64_t cut : cuts_within(added_by(run) + place.rest)) {
      const std::int64_t one = crossing(run, Wide{cut} - place.rest.most);
      const std::int64_t other = crossing(run, Wide{cut} - place.rest.least);
      const Interval straddling = {std::min(one, other), std::max(one, other)};
      cut_at(place, {run.at + straddling.lo, run.at + straddling.hi});
      if (straddling.extent() > max_region_cells) continue;  // No region could hold them.
      for (std::int64_t i = straddling.lo; i < straddling.hi && budget_ >= 0; ++i) {
        cut_at(place, {run.at + i, run.at + i + 1});
        cut_axis(place.level + 1, place.base + run.from + i * run.step);
      }
    }
  }

  const Region& source_;
  const Product& product_;
  const Box& read_;
  int source_axis_;
  Cuts& cuts_;
  std::vector<int> axes_;  // Of the domain, from the longest step to the shortest.
  std::int64_t budget_ = max_sampled_cells / 2;
};

}  // namespace

Region valid_indices(const Region& source, const Product& product, const Shape& domain) {
  const std::optional<Box> read = source_box(product, box_of(domain));
  if (!read || source.covers(*read)) return Region::all(domain);
  Cuts cuts(domain.rank());
  for (int d = 0; d < domain.rank(); ++d) {
    for (const Run& run : product.axes[d].runs) {
      cuts[d].insert(cuts[d].end(), {run.span().lo, run.span().hi});
    }
  }
  for (int axis = 0; axis < read->rank(); ++axis)
    CutFinder(source, product, *read, axis, cuts).find();

  const Region invalid = source.complement();
  bool exact = source.is_exact();
  Region valid = RegionAccess::sample(domain, std::move(cuts), [&](const Box& cell) {
    const std::optional<Box> box = source_box(product, cell);
    if (!box || source.covers(*box)) return true;
    exact = exact && invalid.covers(*box) && covered(product, cell) == volume(cell);
    return false;
  });
  return RegionAccess::exact_if(exact, std::move(valid));
}

}  // namespace mullion::detail
