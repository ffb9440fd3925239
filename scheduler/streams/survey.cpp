#include "mullion/scheduler/streams/survey.h"

#include <algorithm>
#include <numeric>

#include "mullion/core/detail/walk.h"

namespace mullion::detail {
namespace {

constexpr double file_call_ns = 600;
constexpr double kept_byte_ns = 0.05;
constexpr double part_step_ns = 3000;  // Tracing a step, and recording its tiles.

// A file is taken to be row-major, unless blocks divide an axis. Each block is moved whole.
double transfer_ns(const PlanData& plan, const Channel& channel, Box box) {
  if (channel.kind == Channel::Kind::memory || is_empty(box)) return 0;
  bool has_blocks = false;
  for (int axis = 0; axis < box.rank(); ++axis) {
    has_blocks |= channel.block[axis] > 0 && channel.block[axis] < channel.box[axis].extent();
  }
  double calls = 1;
  bool contiguous = true;
  for (int axis = box.rank() - 1; axis >= 0 && !channel.forwards; --axis) {
    const Interval all = channel.box[axis];
    if (const std::int64_t block = std::min(channel.block[axis], all.extent()); block > 0) {
      box[axis] = {round_down(box[axis].lo - all.lo, block),
                   std::min(round_up(box[axis].hi - all.lo, block), all.extent())};
      calls *= real(ceil_div(box[axis].extent(), block));
    } else if (!has_blocks && !contiguous) {
      calls *= real(box[axis].extent());
    }
    contiguous = contiguous && box[axis].extent() == all.extent();
  }
  return calls * file_call_ns + file_ns(real(bytes_of(plan, channel.tensor, box)));
}

class Surveyor {
 public:
  Surveyor(const PlanData& plan, PartTracer& tracer, const StreamPass& pass)
      : plan_(plan), tracer_(tracer), pass_(pass), intakes_(pass.reads.size()) {
    survey_.read_bytes.resize(pass.reads.size());
    survey_.write_bytes.resize(pass.writes.size());
    survey_.keep_from.resize(pass.reads.size());
    survey_.step_ns.resize(plan.steps.size());
  }

  // `part_at` gives `count` parts in order. Times are those of `typical`, or if that is -1 of all.
  template <class PartAt>
  PassSurvey run(std::int64_t count, const PartAt& part_at, std::int64_t typical) && {
    find_rows_to_keep(count, part_at);
    for (std::int64_t k = 0; k < count; ++k) {
      add_part(k, part_at(k), typical < 0 || typical == part_at(k));
    }
    if (typical >= 0) scale_times();
    survey_.compute_ns = std::accumulate(survey_.step_ns.begin(), survey_.step_ns.end(), extra_ns_);
    return std::move(survey_);
  }

 private:
  Part trace(std::int64_t part) { return tracer_.trace(boxes_of_part(pass_, part), pass_.given); }

  template <class PartAt>
  void find_rows_to_keep(std::int64_t count, const PartAt& part_at) {
    const auto goes_forwards = [](const Channel& read) { return read.forwards; };
    if (std::none_of(pass_.reads.begin(), pass_.reads.end(), goes_forwards)) return;
    for (std::int64_t k = count - 1; k >= 0; --k) {
      const Part part = trace(part_at(k));
      for (std::size_t r = 0; r < pass_.reads.size(); ++r) {
        if (!pass_.reads[r].forwards) continue;
        std::vector<std::int64_t>& rows = survey_.keep_from[r];
        rows.resize(count + 1, INT64_MAX);
        rows[k] = rows[k + 1];
        for (const Box& box : part.needs[pass_.reads[r].tensor]) {
          rows[k] = std::min(rows[k], box[0].lo);
        }
      }
    }
  }

  // This and the next return the bytes of the part's buffer.
  std::int64_t add_read(std::size_t r, const Part& part, std::int64_t k, bool timed) {
    const Channel& read = pass_.reads[r];
    const Intake& intake = intakes_[r] = next_intake(read, part.needs[read.tensor], intakes_[r],
                                                     read.forwards ? survey_.keep_from[r][k] : 0);
    std::int64_t bytes = 0;
    for (std::size_t b = 0; b < intake.boxes.size(); ++b) {
      const std::int64_t own = bytes_of(plan_, read.tensor, intake.boxes[b]);
      bytes = checked_add(bytes, round_up(own, cache_line));
      if (!timed) continue;
      survey_.transfer_ns += transfer_ns(plan_, read, intake.fresh(b)) + real(own) * kept_byte_ns;
    }
    survey_.read_bytes[r] = std::max(survey_.read_bytes[r], bytes);
    return bytes;
  }

  std::int64_t add_write(std::size_t w, const Box& box, bool timed) {
    const Channel& write = pass_.writes[w];
    const std::int64_t bytes = round_up(bytes_of(plan_, write.tensor, box), cache_line);
    if (timed) {
      survey_.transfer_ns += transfer_ns(plan_, write, box);
      timed_bytes_ += real(bytes_of(plan_, write.tensor, box));
    }
    if (write.kind == Channel::Kind::memory) return 0;
    survey_.write_bytes[w] = std::max(survey_.write_bytes[w], bytes);
    return bytes;
  }

  void add_part(std::int64_t k, std::int64_t index, bool timed) {
    const std::vector<TensorBox> boxes = boxes_of_part(pass_, index);
    const Part part = tracer_.trace(boxes, pass_.given);
    const PartMemory memory = memory_of(plan_, part);
    survey_.memory = {std::max(survey_.memory.patch_bytes, memory.patch_bytes),
                      std::max(survey_.memory.scratch_bytes, memory.scratch_bytes),
                      std::max(survey_.memory.loop_bytes, memory.loop_bytes)};
    double bytes = real(memory.patch_bytes);
    for (std::size_t r = 0; r < pass_.reads.size(); ++r) bytes += real(add_read(r, part, k, timed));
    for (std::size_t w = 0; w < boxes.size(); ++w) bytes += real(add_write(w, boxes[w].box, timed));
    if (bytes > std::exchange(most_bytes_, std::max(bytes, most_bytes_)))
      survey_.largest_part = index;
    if (!timed) return;
    for (const Part::Run& run : part.runs) survey_.step_ns[run.step] += run.ns;
    extra_ns_ += part_step_ns * real(std::ssize(part.runs) + 2);
  }

  // Parts differ in size, so the typical one stands for its share of what is written.
  void scale_times() {
    double bytes = 0;
    for (const Channel& write : pass_.writes)
      bytes += real(bytes_of(plan_, write.tensor, write.box));
    const double times = timed_bytes_ > 0 ? bytes / timed_bytes_ : real(volume(pass_.counts));
    for (double& ns : survey_.step_ns) ns *= times;
    survey_.transfer_ns *= times;
    extra_ns_ *= real(volume(pass_.counts));
  }

  const PlanData& plan_;
  PartTracer& tracer_;
  const StreamPass& pass_;
  std::vector<Intake> intakes_;
  PassSurvey survey_;
  double most_bytes_ = 0;
  double timed_bytes_ = 0;
  double extra_ns_ = 0;
};

}  // namespace

std::int64_t PassSurvey::buffer_bytes() const {
  const std::int64_t none = 0;
  const std::int64_t reads =
      std::accumulate(read_bytes.begin(), read_bytes.end(), none, checked_add);
  return std::accumulate(write_bytes.begin(), write_bytes.end(), reads, checked_add);
}

double file_ns(double bytes) { return 0.3 * bytes; }

PassSurvey survey_all(const PlanData& plan, PartTracer& tracer, const StreamPass& pass) {
  return Surveyor(plan, tracer, pass).run(volume(pass.counts), std::identity(), -1);
}

PassSurvey survey_some(const PlanData& plan, PartTracer& tracer, const StreamPass& pass,
                       std::vector<std::int64_t> others) {
  const std::int64_t count = volume(pass.counts);
  if (count <= 4) return survey_all(plan, tracer, pass);
  Index centre = pass.counts;
  for (std::int64_t& at : centre) at /= 2;
  const std::int64_t middle = position_of(centre, pass.counts);
  others.insert(others.end(), {0, middle - 1, middle, count - 1});
  std::sort(others.begin(), others.end());
  others.erase(std::unique(others.begin(), others.end()), others.end());
  const auto part_at = [&](std::int64_t k) { return others[k]; };
  return Surveyor(plan, tracer, pass).run(std::ssize(others), part_at, middle);
}

}  // namespace mullion::detail
