#include "mullion/scheduler/ranks/rank_work.h"

#include <algorithm>

#include "mullion/scheduler/parts/part_runner.h"

namespace mullion::detail {
namespace {

using Boxes = std::vector<TensorBox>;

// A part that holds more than this between its steps is halved, unless that adds much work.
constexpr std::int64_t most_patch_bytes = 2 << 20;
constexpr double most_added_work = 1.06;

class WorkDivider {
 public:
  WorkDivider(const RankPlan& plan, const Phase& phase, int rank)
      : plan_(plan), phase_(phase), rank_(rank), tracer_(plan.parts()) {}

  Boxes within(const Box& box) const {
    Boxes boxes = boxes_of_rank(plan_, phase_, rank_);
    for (TensorBox& one : boxes) one.box = intersect(one.box, box);
    return boxes;
  }
  bool is_local(const Boxes& boxes) { return is_within(trace(boxes), {}); }

  RankWork divide(const std::optional<Box>& swept) {
    const Boxes blocks = boxes_of_rank(plan_, phase_, rank_);
    RankWork work;
    Boxes inner = swept ? within(*swept) : blocks;
    if (!swept && !is_local(inner)) {
      for (TensorBox& box : inner) box.box = interior_of(box);
      if (!is_local(inner)) inner = {};
    }
    if (!swept) add_halved(inner, work.inner);
    for (const Boxes& rim : rims_of(blocks, inner)) add_halved(rim, work.outer);
    // Boxes that are traced apart may, if seldom, need what the whole did not.
    const auto is_served = [&](const Part& part) { return is_within(part, phase_.needs[rank_]); };
    if (!std::all_of(work.outer.begin(), work.outer.end(), is_served) ||
        !std::all_of(work.inner.begin(), work.inner.end(), is_served)) {
      work = {{}, {trace(blocks)}};
    }
    return work;
  }

 private:
  Part trace(const Boxes& boxes) { return tracer_.trace(boxes, phase_.given); }

  bool is_within(const Part& part, std::span<const HeldBox> held) const {
    for (int tensor = 0; tensor < std::ssize(part.needs); ++tensor) {
      const auto holds_it = [&](int holding) { return plan_.holdings[holding].tensor == tensor; };
      if (part.given[tensor] && !part.needs[tensor].empty() &&
          !plan_.parts().graph.tensors[tensor].constant &&
          std::none_of(phase_.reads.begin(), phase_.reads.end(), holds_it))
        return false;
    }
    return std::all_of(phase_.reads.begin(), phase_.reads.end(), [&](int holding) {
      std::vector<Box> lacking = part.needs[plan_.holdings[holding].tensor];
      subtract(lacking, plan_.holdings[holding].blocks[rank_]);
      for (const HeldBox& one : held) {
        if (one.holding == holding) subtract(lacking, one.box);
      }
      return lacking.empty();
    });
  }

  // Grows from the centre of the block, to each side by itself. It is empty if even the centre
  // needs a message.
  Box interior_of(const TensorBox& block) {
    const Box none = {Interval{}};
    Box centre = block.box;
    for (Interval& span : centre)
      span = {span.lo + span.extent() / 2, span.lo + span.extent() / 2 + 1};
    if (is_empty(block.box) || !is_local({{block.tensor, centre}})) return none;
    Box interior = centre;
    for (int axis = 0; axis < centre.rank(); ++axis) {
      for (std::int64_t Interval::*side : {&Interval::lo, &Interval::hi}) {
        std::int64_t& good = interior[axis].*side;
        Box line = centre;
        for (std::int64_t bad = block.box[axis].*side + (side == &Interval::lo ? -1 : 1);
             std::abs(bad - good) > 1;) {
          line[axis].*side = good + (bad - good) / 2;
          (is_local({{block.tensor, line}}) ? good : bad) = line[axis].*side;
        }
      }
    }
    return interior;
  }

  // The n-th has the n-th strip of each tensor, so that those which are computed together stay so.
  static std::vector<Boxes> rims_of(const Boxes& blocks, const Boxes& inner) {
    std::vector<Boxes> rims;
    for (std::size_t k = 0; k < blocks.size(); ++k) {
      if (is_empty(blocks[k].box)) continue;
      std::vector<Box> strips = {blocks[k].box};
      if (k < inner.size() && !is_empty(inner[k].box)) subtract(strips, inner[k].box);
      rims.resize(std::max(rims.size(), strips.size()));
      for (std::size_t n = 0; n < strips.size(); ++n)
        rims[n].push_back({blocks[k].tensor, strips[n]});
    }
    return rims;
  }

  static Boxes half_of(Boxes boxes, int axis, bool second) {
    for (auto& [tensor, box] : boxes) {
      if (axis >= box.rank()) {
        if (second) box = {Interval{}};
        continue;
      }
      (second ? box[axis].lo : box[axis].hi) = box[axis].lo + round_down(box[axis].extent() / 2, 8);
    }
    return boxes;
  }

  void add_halved(const Boxes& boxes, std::vector<Part>& parts) {
    Part part = trace(boxes);
    if (part.wanted.empty()) return;
    const auto bytes = [&](const Part& one) { return memory_of(plan_.parts(), one).patch_bytes; };
    const std::int64_t all = bytes(part);
    for (int axis = 0; all > most_patch_bytes && axis < max_rank; ++axis) {
      const Part first = trace(half_of(boxes, axis, false));
      const Part second = trace(half_of(boxes, axis, true));
      if (std::max(bytes(first), bytes(second)) > all / 4 * 3 ||
          first.ns() + second.ns() > most_added_work * part.ns())
        continue;
      add_halved(first.wanted, parts);
      return add_halved(second.wanted, parts);
    }
    parts.push_back(std::move(part));
  }

  const RankPlan& plan_;
  const Phase& phase_;
  int rank_;
  PartTracer tracer_;
};

}  // namespace

RankWork work_of_rank(const RankPlan& plan, const Phase& phase, int rank,
                      const std::optional<Box>& swept) {
  return WorkDivider(plan, phase, rank).divide(swept);
}

bool needs_no_message(const RankPlan& plan, const Phase& phase, int rank, const Box& box) {
  WorkDivider divider(plan, phase, rank);
  return divider.is_local(divider.within(box));
}

}  // namespace mullion::detail
