#include "mullion/interop/trace.h"

#include <map>
#include <utility>

#include "mullion/interop/io/pending_file.h"
#include "mullion/interop/json/write.h"

namespace mullion {
namespace {

constexpr std::size_t most_spans = 1'000'000;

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

}  // namespace

Trace::Trace(const Plan& plan) : steps_(plan.steps()), workers_(plan.threads()) {
  std::map<int, std::size_t> steps_in_wave;
  std::size_t tracks = workers_;
  for (const StepPlan& step : steps_) {
    track_of_step_.push_back(workers_ + steps_in_wave[step.wave]++);
    tracks = std::max(tracks, track_of_step_.back() + 1);
  }
  tracks_.resize(tracks);
}

void Trace::Track::add(const Span& span) {
  if (spans.size() < most_spans) {
    spans.push_back(span);
  } else {
    ++dropped;
  }
}

std::int64_t Trace::now() const {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now() - start_).count();
}

void Trace::step_begin(int step) { tracks_[track_of_step_.at(step)].begin = now(); }

void Trace::step_end(int step) {
  Track& track = tracks_[track_of_step_.at(step)];
  track.add({track.begin, now(), step, -1, -1});
}

void Trace::tile_begin(int /*step*/, int worker, std::int64_t /*tile*/) {
  Track& track = tracks_.at(worker);
  track.begin = track.stage_begin = now();
}

void Trace::tile_end(int step, int worker, std::int64_t tile) {
  Track& track = tracks_.at(worker);
  track.add({track.begin, now(), step, -1, tile});
}

void Trace::stage_end(int step, int worker, int stage) {
  const std::int64_t stages = std::ssize(steps_.at(step).stages);
  if (stages < 2 || stage >= stages) return;
  Track& track = tracks_.at(worker);
  const std::int64_t end = now();
  track.add({std::exchange(track.stage_begin, end), end, step, stage, -1});
}

std::string Trace::event_json(const Span& span, std::size_t track) const {
  const char* category = span.stage >= 0 ? "stage" : span.tile >= 0 ? "tile" : "step";
  std::string json = R"({"ph": "X", "pid": 1, "tid": )" + std::to_string(track + 1);
  json += R"(, "cat": ")" + std::string(category);
  json += R"(", "name": )" + detail::json_string(span_name(steps_.at(span.step), span.stage));
  json += R"(, "ts": )" + microseconds_json(span.begin);
  json += R"(, "dur": )" + microseconds_json(span.end - span.begin);
  json += R"(, "args": {"step": )" + std::to_string(span.step);
  if (span.tile >= 0) json += R"(, "tile": )" + std::to_string(span.tile);
  return json += "}}";
}

std::string Trace::to_json() const {
  std::string json = R"({"displayTimeUnit": "ns", "traceEvents": [)";
  std::int64_t dropped = 0;
  for (std::size_t track = 0; track < tracks_.size(); ++track) {
    json += detail::text(track > 0 ? ",\n" : "\n", R"({"ph": "M", "pid": 1, "tid": )", track + 1,
                         R"(, "name": "thread_name", "args": {"name": ")",
                         track < workers_ ? detail::text("worker ", track) : "steps", "\"}}");
    for (const Span& span : tracks_[track].spans) json += ",\n" + event_json(span, track);
    dropped += tracks_[track].dropped;
  }
  return json += detail::text("\n], \"otherData\": {\"dropped_spans\": ", dropped, "}}\n");
}

void Trace::save(const std::filesystem::path& path) const { detail::write_file(path, to_json()); }

}  // namespace mullion
