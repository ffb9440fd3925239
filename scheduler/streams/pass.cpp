#include "mullion/scheduler/streams/pass.h"

#include <algorithm>

#include "mullion/core/detail/walk.h"

namespace mullion::detail {
namespace {

std::int64_t required_unit(const Channel& write, int axis) {
  return write.kind == Channel::Kind::user ? write.block[axis] : 0;
}

// Long stretches end at round numbers, which are multiples of most kernels' steps.
std::int64_t start_of_stretch(const Channel& write, int axis, std::int64_t stretch,
                              std::int64_t count) {
  const Interval all = write.box[axis];
  if (stretch == count) return all.hi;
  const std::int64_t length = all.extent() / count;
  const std::int64_t round = length >= 512 ? 64 : length >= 32 ? 8 : 1;
  const std::int64_t unit = required_unit(write, axis) > 0 ? required_unit(write, axis) : round;
  return all.lo + round_down(static_cast<std::int64_t>(Wide{all.extent()} * stretch / count), unit);
}

Intake forward_intake(const Channel& channel, const std::vector<Box>& needs, const Intake& last,
                      std::int64_t keep_from) {
  Intake intake{.position = last.position};
  for (const Box& box : needs) intake.position = std::max(intake.position, box[0].hi);
  if (keep_from >= intake.position) return intake;
  intake.boxes = {channel.box};
  intake.boxes[0][0] = {keep_from, intake.position};
  intake.kept = std::max<std::int64_t>(last.position - keep_from, 0);
  return intake;
}

}  // namespace

std::int64_t most_stretches(const StreamPass& pass, int axis) {
  std::int64_t most = 1;
  for (const Channel& write : pass.writes) {
    if (write.forwards && axis > 0) return 1;
    if (axis >= write.box.rank()) continue;
    const std::int64_t unit = std::max<std::int64_t>(required_unit(write, axis), 1);
    most = std::max(most, ceil_div(write.box[axis].extent(), unit));
  }
  return most;
}

std::vector<TensorBox> boxes_of_part(const StreamPass& pass, std::int64_t part) {
  const Index index = index_at(part, pass.counts);
  std::vector<TensorBox> boxes;
  for (const Channel& write : pass.writes) {
    Box box = write.box;
    for (int axis = 0; axis < box.rank(); ++axis) {
      box[axis] = {start_of_stretch(write, axis, index[axis], pass.counts[axis]),
                   start_of_stretch(write, axis, index[axis] + 1, pass.counts[axis])};
    }
    const bool takes_part =
        std::all_of(index.begin() + box.rank(), index.end(), std::logical_not());
    boxes.push_back({write.tensor, takes_part ? box : Box{Interval{}}});
  }
  return boxes;
}

std::vector<TensorBox> boxes_of_pass(const StreamPass& pass) {
  std::vector<TensorBox> boxes;
  boxes.reserve(pass.writes.size());
  for (const Channel& write : pass.writes) boxes.push_back({write.tensor, write.box});
  return boxes;
}

Box Intake::fresh(std::size_t index) const {
  Box box = boxes[index];
  if (kept > 0) box[0].lo += kept;
  return box;
}

Intake next_intake(const Channel& channel, const std::vector<Box>& needs, const Intake& last,
                   std::int64_t keep_from) {
  if (channel.kind == Channel::Kind::memory) return {};
  if (channel.forwards) return forward_intake(channel, needs, last, keep_from);
  Intake intake{needs};
  if (needs.size() != 1 || needs[0].rank() == 0) return intake;
  // A block that is read to its end need not be decoded again for the next part.
  Box& box = intake.boxes[0];
  if (const std::int64_t block = channel.block[0]; block > 1 && block / 2 <= box[0].extent()) {
    const Interval all = channel.box[0];
    box[0].hi = std::min(all.lo + round_up(box[0].hi - all.lo, block), all.hi);
  }
  if (last.boxes.size() == 1 && std::equal(box.begin() + 1, box.end(), last.boxes[0].begin() + 1) &&
      last.boxes[0][0].lo <= box[0].lo) {
    intake.kept = intersect(box[0], last.boxes[0][0]).extent();
  }
  return intake;
}

}  // namespace mullion::detail
