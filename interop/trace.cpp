#include "mullion/interop/trace.h"

#include <array>
#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "mullion/interop/io/pending_file.h"
#include "mullion/interop/json/write.h"

namespace mullion {
namespace {

constexpr std::size_t most_spans = 1'000'000;

struct TraceSpan {
  std::int64_t begin;  // In nanoseconds.
  std::int64_t end;
  int step;
  int stage;          // -1 for a whole step or tile.
  std::int64_t tile;  // -1 unless it is a whole tile.
};

// Written by one thread at a time. Steps of one wave overlap, so each has a track of its own.
struct alignas(64) TraceTrack {
  void add(const TraceSpan& span) {
    if (spans.size() < most_spans) {
      spans.push_back(span);
    } else {
      ++dropped;
    }
  }

  std::int64_t begin = 0;
  std::int64_t stage_begin = 0;
  std::int64_t dropped = 0;
  std::vector<TraceSpan> spans;
};

std::string span_name(const StepPlan& step, int stage) {
  std::string ops;
  for (int i = 0; i < std::ssize(step.stages) && (i < 8 || stage >= 0); ++i) {
    if (stage < 0 || stage == i) ops += (ops.empty() ? "" : ", ") + step.stages[i].op;
  }
  const std::vector<std::string>& tensors = stage < 0 ? step.outputs : step.stages[stage].tensors;
  return tensors.empty() ? ops : tensors.back() + " (" + ops + ")";
}

std::string microseconds_json(std::int64_t nanoseconds) {
  return detail::json_time(static_cast<double>(nanoseconds) / 1000);
}

std::string event_json(const TraceSpan& span, const StepPlan& step, std::size_t track) {
  const char* category = span.stage >= 0 ? "stage" : span.tile >= 0 ? "tile" : "step";
  std::string json = R"({"ph": "X", "pid": 1, "tid": )" + std::to_string(track + 1);
  json += R"(, "cat": ")" + std::string(category);
  json += R"(", "name": )" + detail::json_string(span_name(step, span.stage));
  json += R"(, "ts": )" + microseconds_json(span.begin);
  json += R"(, "dur": )" + microseconds_json(span.end - span.begin);
  json += R"(, "args": {"step": )" + std::to_string(span.step);
  if (span.tile >= 0) json += R"(, "tile": )" + std::to_string(span.tile);
  return json += "}}";
}

}  // namespace

struct Trace::State {
  std::int64_t now() const {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
  }
  void expect_own(int step, int worker) const {
    if (step >= 0 && step < std::ssize(steps) && static_cast<std::size_t>(worker) < workers) return;
    detail::fail(ErrorCode::invalid_argument, "the Trace was made for another plan");
  }
  TraceTrack& step_track(int step) {
    expect_own(step, 0);
    return tracks[track_of_step[step]];
  }
  TraceTrack& worker_track(int step, int worker) {
    expect_own(step, worker);
    return tracks[worker];
  }

  // `flush` is offered the text as it grows, and may empty it. The rest is returned.
  std::string write(const std::function<void(std::string&)>& flush) const {
    std::string json = R"({"displayTimeUnit": "ns", "traceEvents": [)";
    std::int64_t dropped = 0;
    for (std::size_t track = 0; track < tracks.size(); ++track) {
      json += detail::text(track > 0 ? ",\n" : "\n", R"({"ph": "M", "pid": 1, "tid": )", track + 1,
                           R"(, "name": "thread_name", "args": {"name": ")",
                           track < workers ? detail::text("worker ", track) : "steps", "\"}}");
      for (const TraceSpan& span : tracks[track].spans) {
        flush(json += ",\n" + event_json(span, steps.at(span.step), track));
      }
      dropped += tracks[track].dropped;
    }
    return json += detail::text("\n], \"otherData\": {\"dropped_spans\": ", dropped, "}}\n");
  }

  std::vector<StepPlan> steps;
  std::size_t workers = 0;
  std::vector<TraceTrack> tracks;  // The workers', and then the steps'.
  std::vector<std::size_t> track_of_step;
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
};

Trace::Trace(const Plan& plan) : state_(std::make_unique<State>()) {
  state_->steps = plan.steps();
  state_->workers = plan.threads();
  std::map<int, std::size_t> steps_in_wave;
  std::size_t tracks = state_->workers;
  for (const StepPlan& step : state_->steps) {
    state_->track_of_step.push_back(state_->workers + steps_in_wave[step.wave]++);
    tracks = std::max(tracks, state_->track_of_step.back() + 1);
  }
  state_->tracks.resize(tracks);
}

Trace::~Trace() = default;

void Trace::step_begin(int step) { state_->step_track(step).begin = state_->now(); }

void Trace::step_end(int step) {
  TraceTrack& track = state_->step_track(step);
  track.add({track.begin, state_->now(), step, -1, -1});
}

void Trace::tile_begin(int step, int worker, std::int64_t /*tile*/) {
  TraceTrack& track = state_->worker_track(step, worker);
  track.begin = track.stage_begin = state_->now();
}

void Trace::tile_end(int step, int worker, std::int64_t tile) {
  TraceTrack& track = state_->worker_track(step, worker);
  track.add({track.begin, state_->now(), step, -1, tile});
}

void Trace::stage_end(int step, int worker, int stage) {
  TraceTrack& track = state_->worker_track(step, worker);
  const std::int64_t stages = std::ssize(state_->steps[step].stages);
  if (stages < 2 || stage >= stages) return;
  const std::int64_t end = state_->now();
  track.add({std::exchange(track.stage_begin, end), end, step, stage, -1});
}

std::string Trace::to_json() const {
  return state_->write([](std::string&) {});
}

void detail::append_trace(PendingFile& file, const Trace& trace) {
  file.append(trace.state_->write([&](std::string& json) {
    if (json.size() > 1 << 16) file.append(std::exchange(json, {}));
  }));
}

void Trace::save(const std::filesystem::path& path) const {
  std::optional<detail::PendingFile> file;
  detail::with_path(path, [&] { detail::append_trace(file.emplace(path), *this); });
  detail::commit_together(std::array{&*file});
}

}  // namespace mullion
