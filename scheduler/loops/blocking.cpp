// A block of width w goes through L levels with a skew of s, so on each axis it covers w + L * s
// indices. That box is its working set, and the cache that holds it serves all time steps but the
// first. For 1024 x 16 floats in two buffers, 16 levels and skews of 16 and 1, it is 1280 x 32 x 8
// bytes, or 320 KiB. The first time step fetches it from further away, apart from what the block
// before has left along the front. Here that is 1280 / 1024 of the grid, once in 16 steps.
//
// For each number of time steps, blocks start as large as they can be. Then the axis that frees the
// most cache for the least cost is shortened, again and again, and the cheapest on the way is kept.
#include "mullion/scheduler/loops/blocking.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "mullion/scheduler/model/cost.h"

namespace mullion::detail {
namespace {

constexpr double usable_l2 = 0.7;
constexpr double usable_l3 = 0.7;
constexpr double calls_of_a_box = 8;       // What replaying one costs.
constexpr double wakes_of_a_phase = 0.25;  // Threads that have just worked are still awake.

class BlockChooser {
 public:
  BlockChooser(const BlockingRequest& request, const Target& target)
      : request_(request), locality_(request.locality), target_(target), costs_(target.costs) {
    for (const Locality::Axis& axis : locality_.axes) indices_ *= real(axis.extent);
  }

  std::optional<Blocking> choose() && {
    const std::int64_t most =
        std::min<std::int64_t>(request_.most_steps, most_levels / locality_.steps);
    for (std::int64_t steps = most; steps >= 2; steps = steps * 3 / 4) {
      Blocking blocking = whole_axes(static_cast<int>(steps), threads_for_sweep(steps));
      if (request_.tile.rank() > 0) {
        if (share_among_threads(blocking) && set_by_hand(blocking)) keep_if_cheaper(blocking);
        continue;
      }
      // A grid that stays in their caches may be quicker on fewer threads.
      do {
        if (Blocking shared = blocking; share_among_threads(shared)) shrink_blocks(shared);
      } while (request_.threads == 0 && (blocking.threads /= 2) > 0 && stays_in_l2(blocking));
    }
    return best_;
  }

 private:
  int rank() const { return locality_.axes.rank(); }
  int levels(const Blocking& blocking) const { return blocking.steps * locality_.steps; }
  bool is_allowed(const Blocking& blocking) const {
    return std::all_of(blocking.axes.begin(), blocking.axes.end(),
                       [&](const SkewedAxis& axis) { return axis.allows(levels(blocking)); });
  }

  // Rows are cut between cache lines, unless the blocks are set by hand.
  Blocking whole_axes(int steps, int threads) const {
    Blocking blocking{.steps = steps, .threads = threads};
    for (const Locality::Axis& axis : locality_.axes) {
      const bool in_lines = &axis == &locality_.axes.back() && request_.tile.rank() == 0;
      const std::int64_t grain = std::lcm(axis.step, in_lines ? cache_line / locality_.element : 1);
      blocking.axes.push_back({.extent = axis.extent,
                               .grain = grain,
                               .skew = axis.local ? round_up(axis.reach, grain) : 0,
                               .block = axis.extent,
                               .periodic = axis.periodic});
    }
    for (int a = rank() - 1; a >= 0; --a)
      blocking.front = blocking.axes[a].skew > 0 ? a : blocking.front;
    return blocking;
  }

  int threads_for_sweep(std::int64_t steps) const {
    if (request_.threads > 0) return std::min(request_.threads, target_.threads);
    if (request_.tile.rank() > 0) return target_.threads;
    return threads_for((locality_.ns + request_.bytes * costs_.l2_byte) * real(steps), target_);
  }

  // The share of time that goes to seams, and to starting runs of memory that are now shorter.
  double loss_of_cut(const SkewedAxis& cut, int a, int levels) const {
    const double stretch = real(cut.extent) / cut.stretches;
    double run = stretch * locality_.element;
    for (int inner = a + 1; inner < rank(); ++inner) run *= real(locality_.axes[inner].extent);
    return (real(cut.skew) * levels + real(cut.grain)) / stretch + costs_.l3_stretch / run;
  }

  // Each prime factor of the threads cuts the axis that loses the least by it.
  bool share_among_threads(Blocking& blocking) const {
    for (int left = blocking.threads, factor = 2; left > 1;) {
      if (left % factor != 0) {
        ++factor;
        continue;
      }
      SkewedAxis* best = nullptr;
      double least = HUGE_VAL;
      for (int a = 0; a < rank(); ++a) {
        SkewedAxis cut = blocking.axes[a];
        cut.stretches *= factor;
        const double loss = loss_of_cut(cut, a, levels(blocking));
        if (!locality_.axes[a].local || !cut.allows(levels(blocking)) || loss >= least) continue;
        best = &blocking.axes[a];
        least = loss;
      }
      if (best == nullptr) return false;
      best->stretches *= factor;
      // A seam at the ends gives every thread one, but moves data from one's cache to another's.
      best->periodic |= !stays_in_l2(blocking);
      best->block = best->stretch(best->stretches - 1).extent();
      left /= factor;
    }
    return true;
  }

  bool set_by_hand(Blocking& blocking) const {
    const Shape& tile = request_.tile;
    for (int a = std::max(0, rank() - tile.rank()); a < rank(); ++a) {
      SkewedAxis& axis = blocking.axes[a];
      const std::int64_t wanted = std::min(axis.block, tile[a + tile.rank() - rank()]);
      if (locality_.axes[a].local) axis.block = std::min(axis.block, round_up(wanted, axis.grain));
    }
    return is_allowed(blocking);
  }

  void keep_if_cheaper(const Blocking& blocking) {
    const double ns = cost_of(blocking);
    if (ns < least_ns_) std::tie(best_, least_ns_) = std::pair(blocking, ns);
  }

  void shrink_blocks(Blocking blocking) {
    for (bool shrunk = true; shrunk;) {
      if (may_be_kept(blocking)) keep_if_cheaper(blocking);
      const Blocking before = blocking;
      double least = HUGE_VAL;
      shrunk = false;
      for (int a = 0; a < rank(); ++a) {
        const Blocking trial = shortened(before, a);
        const double freed = 1 - working_set(trial) / working_set(before);
        if (trial.axes[a].block == before.axes[a].block || !is_allowed(trial)) continue;
        const double price = (overhead(trial) - overhead(before) + 1) / std::max(freed, 1e-3);
        if (price >= least) continue;
        std::tie(blocking, least, shrunk) = std::tuple(trial, price, true);
      }
    }
  }

  Blocking shortened(Blocking blocking, int a) const {
    SkewedAxis& axis = blocking.axes[a];
    const std::int64_t unit = std::lcm(axis.grain, locality_.axes[a].band);
    const std::int64_t shorter = round_down(axis.block - ceil_div(axis.block, 4), unit);
    if (locality_.axes[a].local && shorter > 0) axis.block = shorter;
    return blocking;
  }

  double working_set(const Blocking& blocking) const {
    double share = 1;
    for (const SkewedAxis& axis : blocking.axes) {
      const double covered = real(axis.block) + real(axis.skew) * levels(blocking);
      share *= std::min(covered / real(axis.extent), 1.0 / axis.stretches);
    }
    return share * request_.bytes;
  }

  bool stays_in_l2(const Blocking& blocking) const {
    return request_.bytes / blocking.threads <= usable_l2 * real(target_.caches.l2);
  }

  // A block must fit L2 with its scratch, and the working set some cache.
  bool may_be_kept(const Blocking& blocking) const {
    const double l2 = usable_l2 * real(target_.caches.l2);
    const double block =
        (request_.bytes / indices_ + locality_.scratch) * real(volume(blocking.block()));
    const double l3 = usable_l3 * real(target_.caches.l3) / blocking.threads;
    return block <= l2 && working_set(blocking) <= std::max(l3, l2);
  }

  // Of a byte, if each thread goes over so many.
  double byte_ns(double bytes, int threads) const {
    if (bytes <= usable_l2 * real(target_.caches.l2)) return costs_.l2_byte;
    // The fuller L3 is, the more of it is lost to whatever else runs.
    const double full = bytes * threads / (usable_l3 * real(target_.caches.l3));
    return std::lerp(costs_.l3_byte, costs_.memory_byte, std::min(full * full, 1.0));
  }

  // What the first time step of a sweep fetches from beyond the working set, and what each level
  // then finds missing at the sides towards which it leans. In all, for one time step.
  double fetching_ns(const Blocking& blocking) const {
    if (stays_in_l2(blocking)) return 0;
    double share = 1;
    double starts = 0;  // Of runs that nothing has asked for ahead.
    double inner = 1;
    double run = 0;  // Contiguous indices.
    for (int a = rank() - 1; a >= 0; --a) {
      const SkewedAxis& axis = blocking.axes[a];
      const double lean = real(axis.skew) * (levels(blocking) - 1);
      inner *= real(axis.block);
      if (run == 0 && (axis.is_cut() || a == 0)) run = inner;
      share *= 1 + 2 * lean * axis.seams() / real(axis.extent);
      if (a == blocking.front || axis.skew == 0 || axis.block >= axis.stretch(0).extent()) continue;
      share *= 1 + lean / real(axis.block);
      starts += request_.bytes / (inner * locality_.element);
    }
    const double each = byte_ns(request_.bytes / blocking.threads, blocking.threads);
    const double first = request_.bytes * each + costs_.cold_start * indices_ / run;
    return first * share / blocking.steps + starts * costs_.cold_start;
  }

  // Threads meet after each phase, and wait in one that has too few tasks.
  double waiting_ns(const Blocking& blocking) const {
    if (blocking.threads == 1) return 0;
    const double ns = wakes_of_a_phase * costs_.wake * blocking.threads / blocking.steps;
    double all = ns;
    for (const SkewedAxis& axis : blocking.axes) {
      if (axis.seams() == 0) continue;
      const double seam = real(axis.skew) * (levels(blocking) - 1) / real(axis.extent);
      all += ns + locality_.ns * seam * (axis.stretches - axis.seams());
    }
    return all;
  }

  double computing_ns(const Blocking& blocking) const {
    double boxes = 1;
    double ns = locality_.ns;
    for (int a = 0; a < rank(); ++a) {
      const SkewedAxis& axis = blocking.axes[a];
      boxes *= real(axis.extent) / real(axis.block) + axis.seams();
      if (axis.is_cut()) ns *= 1 + 2 * real(locality_.axes[a].recomputed) / real(axis.block);
    }
    const double rows = indices_ / real(blocking.axes.back().block);
    return ns + locality_.steps * (boxes * calls_of_a_box * costs_.call + rows * costs_.row);
  }

  // All but going over the working set.
  double overhead(const Blocking& blocking) const {
    return computing_ns(blocking) + fetching_ns(blocking) + waiting_ns(blocking);
  }

  // Every byte passes through L2. The processor brings long rows there from L3 while it computes,
  // so of those two times the longer counts most.
  double cost_of(const Blocking& blocking) const {
    const double near = computing_ns(blocking) + request_.bytes * costs_.l2_byte;
    const double far = request_.bytes * byte_ns(working_set(blocking), blocking.threads);
    const double both = std::pow(std::pow(near, 4) + std::pow(far, 4), 0.25);
    return (both + fetching_ns(blocking) + waiting_ns(blocking)) / blocking.threads;
  }

  const BlockingRequest& request_;
  const Locality& locality_;
  const Target& target_;
  const Costs& costs_;
  double indices_ = 1;
  std::optional<Blocking> best_;
  double least_ns_ = HUGE_VAL;
};

}  // namespace

Shape Blocking::block() const {
  Shape extents;
  for (const SkewedAxis& axis : axes) extents.push_back(axis.block);
  return extents;
}

std::optional<Blocking> choose_blocking(const BlockingRequest& request, const Target& target) {
  return BlockChooser(request, target).choose();
}

}  // namespace mullion::detail
