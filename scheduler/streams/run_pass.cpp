#include "mullion/scheduler/streams/run_pass.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "mullion/core/detail/memory.h"
#include "mullion/core/detail/walk.h"
#include "mullion/scheduler/threads/threads.h"

namespace mullion::detail {
namespace {

class PassRunner {
 public:
  PassRunner(const PlanData& plan, const PassPlan& chosen, std::span<const ChannelEnd> reads,
             std::span<const ChannelEnd> writes, const std::stop_token& stop)
      : plan_(plan),
        pass_(chosen.pass),
        survey_(chosen.survey),
        reads_(reads),
        writes_(writes),
        options_{.stop = stop},
        tracer_(plan),
        runner_(plan, chosen.threads),
        flights_(chosen.depth),
        held_(reads.size()) {
    expect_memory(real(chosen.bytes), "this stream");
    runner_.reserve(survey_.memory.on(chosen.threads));
    buffers_ = allocate(chosen.depth * survey_.buffer_bytes());
  }

  void read(std::int64_t index) {
    expect_no_stop(options_.stop);
    Flight& flight = flight_of(index);
    const std::vector<TensorBox> boxes = boxes_of_part(pass_, index);
    flight = {tracer_.trace(boxes, pass_.given)};
    std::byte* buffer = static_cast<std::byte*>(buffers_.get()) +
                        index % std::ssize(flights_) * survey_.buffer_bytes();
    for (std::size_t r = 0; r < reads_.size(); buffer += survey_.read_bytes[r++]) {
      take_in(r, index, buffer, flight);
    }
    for (std::size_t w = 0; w < writes_.size(); buffer += survey_.write_bytes[w++]) {
      const auto& [tensor, box] = boxes[w];
      if (is_empty(box)) continue;
      flight.ends.push_back(&writes_[w]);
      flight.targets.push_back(writes_[w].transfer ? view_of(plan_, tensor, box, buffer)
                                                   : writes_[w].memory.crop(box));
    }
  }

  void compute(std::int64_t index) {
    const Flight& flight = flight_of(index);
    runner_.run(flight.part, flight.given, flight.targets, options_);
  }

  void write(std::int64_t index) {
    const Flight& flight = flight_of(index);
    for (std::size_t k = 0; k < flight.targets.size(); ++k) {
      if (flight.ends[k]->transfer) flight.ends[k]->transfer(flight.targets[k].read_only());
    }
  }

 private:
  // A part that is under way.
  struct Flight {
    Part part;
    std::vector<TensorView> given = {};
    std::vector<AnyView> targets = {};
    std::vector<const ChannelEnd*> ends = {};  // One for each target.
  };
  // What the last part took in of one read.
  struct Held {
    Intake intake;
    AnyView first;
  };

  Flight& flight_of(std::int64_t index) { return flights_[index % std::ssize(flights_)]; }

  // A forward source gives the rows that nothing needs too.
  void skip_rows(std::size_t r, Interval rows, std::byte* buffer) const {
    const Channel& channel = pass_.reads[r];
    Box box = channel.box;
    box[0] = {0, 1};
    const std::int64_t most = survey_.read_bytes[r] / bytes_of(plan_, channel.tensor, box);
    for (; !rows.is_empty(); rows.lo = box[0].hi) {
      expect_no_stop(options_.stop);
      box[0] = {rows.lo, std::min(rows.lo + most, rows.hi)};
      reads_[r].transfer(view_of(plan_, channel.tensor, box, buffer));
    }
  }

  void take_in(std::size_t r, std::int64_t index, std::byte* buffer, Flight& flight) {
    const Channel& channel = pass_.reads[r];
    if (!reads_[r].transfer) return flight.given.push_back({channel.tensor, reads_[r].memory});
    Held& held = held_[r];
    Intake intake = next_intake(channel, flight.part.needs[channel.tensor], held.intake,
                                channel.forwards ? survey_.keep_from[r][index] : 0);
    for (std::size_t b = 0; b < intake.boxes.size(); ++b) {
      const Box& box = intake.boxes[b];
      const Box fresh = intake.fresh(b);
      const std::int64_t bytes = bytes_of(plan_, channel.tensor, box);
      const AnyView view = view_of(plan_, channel.tensor, box, buffer);
      if (intake.kept > 0) {
        std::memmove(buffer, address(held.first, corner_of(box)),
                     bytes - bytes_of(plan_, channel.tensor, fresh));
      }
      if (channel.forwards) skip_rows(r, {held.intake.position, box[0].lo}, buffer);
      if (!is_empty(fresh)) reads_[r].transfer(view.crop(fresh));
      if (b == 0) held.first = view;
      flight.given.push_back({channel.tensor, view});
      buffer += round_up(bytes, cache_line);
    }
    held.intake = std::move(intake);
  }

  const PlanData& plan_;
  const StreamPass& pass_;
  const PassSurvey& survey_;
  std::span<const ChannelEnd> reads_;
  std::span<const ChannelEnd> writes_;
  RunOptions options_;
  PartTracer tracer_;
  PartRunner runner_;
  std::shared_ptr<void> buffers_;
  std::vector<Flight> flights_;
  std::vector<Held> held_;
};

}  // namespace

void expect_no_stop(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Error(ErrorCode::cancelled, "the stream was cancelled");
}

void run_stream_pass(const PlanData& plan, const PassPlan& chosen,
                     std::span<const ChannelEnd> reads, std::span<const ChannelEnd> writes,
                     const std::stop_token& stop, const std::function<void(std::int64_t)>& done) {
  PassRunner runner(plan, chosen, reads, writes, stop);
  const std::array<std::function<void(std::int64_t)>, 3> stages = {
      [&](std::int64_t part) { runner.read(part); },
      [&](std::int64_t part) { runner.compute(part); },
      [&](std::int64_t part) {
        runner.write(part);
        done(part + 1);
      }};
  run_pipeline(volume(chosen.pass.counts), chosen.depth, stages);
}

}  // namespace mullion::detail
