// A stream without a known end runs under the plan for a far longer one, in bands of rows, until
// its sources end (open_end.h). The last bands then run under the true plan. Parts are not
// overlapped here, so that each result is written as soon as it can be.
#include <algorithm>
#include <memory>

#include "mullion/core/detail/text.h"
#include "mullion/core/detail/walk.h"
#include "mullion/scheduler/detail/plan_access.h"
#include "mullion/scheduler/streams/ends.h"
#include "mullion/scheduler/streams/open_end.h"
#include "mullion/scheduler/streams/run_pass.h"
#include "mullion/scheduler/streams/spill_file.h"

namespace mullion {
namespace detail {
namespace {

using PlanFor = std::function<Plan(std::int64_t)>;

constexpr std::int64_t first_long_extent = 1441440;  // Every number up to 16 divides it.
constexpr std::int64_t band_bytes = 256 << 10;
// Some ops choose the order of their sums by whether they have fewer results than this.
constexpr std::int64_t least_first_rows = 16;

// The rows of a source that have been read and are still needed. One with a known shape is whole.
class Backlog {
 public:
  explicit Backlog(Source& source)
      : source_(&source), format_(source.format()), row_(format_.shape) {
    if (is_open(format_)) row_[0] = 1;
  }

  bool is_growing() const { return is_open(format_); }
  const StreamFormat& format() const { return format_; }
  std::int64_t row_bytes() const { return checked_mul(volume(row_), size_of(format_.type.dtype)); }
  std::int64_t bytes() const { return static_cast<std::int64_t>(bytes_.capacity()); }
  std::optional<std::int64_t> end() const { return source_->end(); }

  AnyView view() {
    Box box = box_of(row_);
    if (is_growing()) box[0] = rows_;
    void* data = bytes_.data();
    return AnyView(data, format_.type, shape_of(box)).placed_at(corner_of(box));
  }

  void read_all() {
    bytes_.resize(row_bytes());
    if (!bytes_.empty()) source_->read(view());
  }

  // Reads up to row `hi`, or the end, and forgets the rows before `lo`.
  void advance(std::int64_t lo, std::int64_t hi) {
    lo = std::clamp(lo, rows_.lo, rows_.hi);
    bytes_.erase(bytes_.begin(), bytes_.begin() + (lo - rows_.lo) * row_bytes());
    const Interval fresh{rows_.hi, hi};
    rows_ = {lo, hi};
    bytes_.reserve(rows_.extent() * row_bytes());
    bytes_.resize(rows_.extent() * row_bytes());
    Box box = view().box();
    box[0] = fresh;
    source_->read(view().crop(box));
    if (!end()) return;
    if (*end() < fresh.lo || *end() > fresh.hi) {
      fail(ErrorCode::bad_binding, "a source that was asked for rows ", fresh,
           " says that it ends at ", *end());
    }
    rows_.hi = *end();
  }

 private:
  Source* source_;
  StreamFormat format_;
  Shape row_;
  Interval rows_;
  std::vector<std::byte> bytes_;
};

using Backlogs = std::map<std::string, Backlog>;

// Reads the same rows of each open source. Returns their extent, if they have ended.
std::optional<std::int64_t> advance_all(Backlogs& backlogs, std::int64_t lo, std::int64_t hi) {
  const Backlogs::value_type* first = nullptr;
  for (auto& entry : backlogs) {
    if (!entry.second.is_growing()) continue;
    entry.second.advance(lo, hi);
    if (first == nullptr) first = &entry;
    if (entry.second.end() == first->second.end()) continue;
    fail(ErrorCode::bad_binding, "the sources of ", quote(first->first), " and ",
         quote(entry.first), " do not end together");
  }
  return first->second.end();
}

class BandStream {
 public:
  BandStream(const PlanFor& plan_for, const Sources& sources, const Sinks& sinks,
             const StreamOptions& options)
      : plan_for_(plan_for), sources_(sources), sinks_(sinks), options_(options) {
    for (const auto& [name, source] : sources) {
      if (source != nullptr) backlogs_.emplace(name, Backlog(*source));
    }
    adopt(first_long_extent);
    written_.resize(ends_.request.sinks.size());
  }

  const StreamEnds& ends() const { return ends_; }
  Backlogs& backlogs() { return backlogs_; }

  std::int64_t rows_of_a_band() const {
    std::int64_t bytes = 0;
    std::int64_t block = 0;
    for (const auto& [name, backlog] : backlogs_) {
      if (!backlog.is_growing()) continue;
      bytes = checked_add(bytes, backlog.row_bytes());
      if (backlog.format().block.rank() > 0) block = std::max(block, backlog.format().block[0]);
    }
    const std::int64_t most = std::min(band_bytes, ends_.request.memory / 4) / bytes;
    return std::clamp<std::int64_t>(block > 0 ? block : most, 1, first_long_extent / 16);
  }

  // Whether it can run in bands, within the budget.
  bool prepare() {
    if (written_.size() != sinks_.size()) return false;
    const ExtentPlan longer = longer_plan();
    for (const auto& [name, sink] : sinks_) {
      const std::optional<Pace> pace = pace_of({*plan_, extent_}, longer, name);
      if (!pace || !is_open(sink->format())) return false;
      paces_[name] = *pace;
      margin_ = std::max({margin_, pace->back, std::abs(pace->sure_at(0))});
    }
    for (rows_ = rows_of_a_band(); rows_ > 0; rows_ /= 2) {
      if (std::max(bytes_of_band(0), bytes_of_band(extent_ / 2 / rows_)) <= ends_.request.memory)
        return true;
    }
    return false;
  }

  StreamReport run() {
    for (auto& [name, backlog] : backlogs_) {
      if (!backlog.is_growing()) backlog.read_all();
    }
    for (std::int64_t band = 0; !ended_ || !is_empty_rest();) {
      expect_no_stop(options_.stop);
      if (!ended_ && position_ > extent_ / 2) replan(checked_mul(extent_, 16));
      const Part part = trace(band, false);
      if (!ended_ && !read_for(part)) continue;
      run_band(part);
      ++band;
    }
    report_.passes = 1;
    return report_;
  }

 private:
  void adopt(std::int64_t extent) {
    runner_ = nullptr;
    plan_ = plan_for_(extent_ = extent);
    parts_ = &plan_for_parts(*plan_);
    ends_ = check_ends(*parts_, sources_, sinks_, options_);
    for (const auto& [name, backlog] : backlogs_) {
      if (!backlog.is_growing() || plan_->tensor(name).shape[0] == extent) continue;
      fail(ErrorCode::bad_binding, "in the plan for an extent of ", extent, ", input ", quote(name),
           " has the shape ", plan_->tensor(name).shape);
    }
    tracer_ = std::make_unique<PartTracer>(*parts_);
    runner_ = std::make_unique<PartRunner>(*parts_, parts_->target.threads);
  }

  // An extent with no small factor if the graph allows, since a scale may then come out otherwise.
  ExtentPlan longer_plan() const {
    try {
      return {plan_for_(2 * extent_ - 1), 2 * extent_ - 1};
    } catch (const Error&) {
      return {plan_for_(2 * extent_), 2 * extent_};
    }
  }

  void replan(std::int64_t extent) {
    const Plan before = *plan_;
    adopt(extent);
    const std::vector<Channel>& sinks = ends_.request.sinks;
    if (report_.parts == 0) return written_.assign(sinks.size(), 0);
    bool holds = sinks.size() == written_.size() && have_same_windows(before, *plan_);
    for (std::size_t k = 0; holds && k < sinks.size(); ++k) {
      const std::string& name = parts_->graph.tensors[sinks[k].tensor].name;
      holds = written_[k] <= sinks[k].box[0].hi && start_alike(before, *plan_, name, written_[k]);
    }
    if (holds) return;
    fail(ErrorCode::invalid_argument, "the plan for an extent of ", extent,
         " reads otherwise than the one for a longer stream, by which results have been written");
  }

  bool is_empty_rest() const {
    for (std::size_t k = 0; k < written_.size(); ++k) {
      if (written_[k] < ends_.request.sinks[k].box[0].hi) return false;
    }
    return true;
  }

  // Each sink keeps pace with the sources.
  std::int64_t end_of_band(const Channel& sink, std::int64_t band) const {
    const std::int64_t all = sink.box[0].hi;
    const Wide row = extent_ > 0 ? (Wide{band + 1} * rows_ * all + extent_ / 2) / extent_ : all;
    const std::int64_t unit = std::max<std::int64_t>(sink.block[0], 1);
    return row >= all ? all : round_down(static_cast<std::int64_t>(row), unit);
  }

  // With `rest`, of all that is still to be written.
  Part trace(std::int64_t band, bool rest) {
    std::vector<TensorBox> wanted;
    for (std::size_t k = 0; k < written_.size(); ++k) {
      const Channel& sink = ends_.request.sinks[k];
      wanted.push_back({sink.tensor, sink.box});
      wanted.back().box[0] = {written_[k], rest ? sink.box[0].hi : end_of_band(sink, band)};
    }
    return tracer_->trace(wanted, given_to_every_part(*parts_));
  }

  Interval rows_needed(const Part& part) const {
    Interval rows;
    for (const Channel& source : ends_.request.sources) {
      if (!backlogs_.at(parts_->graph.tensors[source.tensor].name).is_growing()) continue;
      for (const Box& box : part.needs[source.tensor]) rows = hull(rows, box[0]);
    }
    return rows;
  }

  std::int64_t bytes_besides_sources(const Part& part) const {
    std::int64_t bytes = memory_of(*parts_, part).on(parts_->target.threads);
    for (const auto& [tensor, box] : part.wanted) {
      bytes = checked_add(bytes, bytes_of(*parts_, tensor, box));
    }
    return bytes;
  }

  std::int64_t bytes_of_band(std::int64_t band) {
    for (std::size_t k = 0; k < written_.size(); ++k) {
      written_[k] = end_of_band(ends_.request.sinks[k], band - 1);
    }
    const Part part = trace(band, false);
    const Interval rows = hull(rows_needed(part), {first_row_of_rest(), first_row_of_rest() + 1});
    written_.assign(written_.size(), 0);
    // Bands differ a little, and a buffer that grows is held twice for a moment.
    const std::int64_t held = 2 * (rows.extent() + 2 * margin_ + rows_ + least_first_rows);
    std::int64_t bytes = checked_mul(2, bytes_besides_sources(part));
    for (const auto& [name, backlog] : backlogs_) {
      bytes = checked_add(bytes, checked_mul(backlog.row_bytes(), backlog.is_growing() ? held : 1));
    }
    return bytes;
  }

  std::int64_t first_row_of_rest() { return rows_needed(trace(0, true)).lo; }

  // Reads one more stretch, unless the part is sure. Returns whether it is.
  bool read_for(const Part& part) {
    std::int64_t hi = std::max(rows_needed(part).hi, least_first_rows);
    for (const auto& [tensor, box] : part.wanted) {
      hi = std::max(hi, paces_.at(parts_->graph.tensors[tensor].name).sure_at(box[0].hi));
    }
    if (position_ >= hi) return true;
    const std::int64_t lo = std::min(first_row_of_rest(), position_ - margin_);
    position_ = std::min(hi, position_ + rows_ + margin_);
    if (const std::optional<std::int64_t> end = advance_all(backlogs_, lo, position_)) {
      ended_ = true;
      replan(*end);
    }
    return false;
  }

  void run_band(const Part& part) {
    if (part.wanted.empty()) return;
    std::vector<TensorView> given;
    std::int64_t bytes = ends_.own_bytes + bytes_besides_sources(part);
    for (const Channel& source : ends_.request.sources) {
      Backlog& backlog = backlogs_.at(parts_->graph.tensors[source.tensor].name);
      given.push_back({source.tensor, backlog.view()});
      bytes += backlog.bytes();
    }
    results_.resize(part.wanted.size());
    std::vector<AnyView> targets;
    for (const auto& [tensor, box] : part.wanted) {
      std::vector<std::byte>& memory = results_[targets.size()];
      memory.resize(bytes_of(*parts_, tensor, box));
      targets.push_back(view_of(*parts_, tensor, box, memory.data()));
    }
    runner_->run(part, given, targets, {.stop = options_.stop});
    for (std::size_t k = 0, next = 0; k < written_.size() && next < targets.size(); ++k) {
      const int tensor = ends_.request.sinks[k].tensor;
      if (part.wanted[next].tensor != tensor) continue;
      written_[k] = targets[next].box()[0].hi;
      ends_.sinks.at(tensor)->write(targets[next++].read_only());
    }
    ++report_.parts;
    report_.memory_bytes = std::max(report_.memory_bytes, bytes);
  }

  const PlanFor& plan_for_;
  const Sources& sources_;
  const Sinks& sinks_;
  const StreamOptions& options_;
  Backlogs backlogs_;
  std::map<std::string, Pace> paces_;
  std::int64_t margin_ = 1;  // The most rows by which any output lags, leads or reads back.
  std::int64_t rows_ = 0;    // Of the sources, in a band.

  // These are replaced together.
  std::int64_t extent_ = 0;
  std::optional<Plan> plan_;
  const PlanData* parts_ = nullptr;
  StreamEnds ends_;
  std::unique_ptr<PartTracer> tracer_;
  std::unique_ptr<PartRunner> runner_;

  std::int64_t position_ = 0;  // How far the sources have been read.
  bool ended_ = false;
  std::vector<std::int64_t> written_;  // For each sink.
  std::vector<std::vector<std::byte>> results_;
  StreamReport report_;
};

// What an open source has given, once it has ended.
class SpilledSource final : public Source {
 public:
  SpilledSource(const StreamFormat& open, const StreamOptions& options)
      : format_(format_for(open, options.memory)),
        file_(options.spill_folder, format_.type, box_of(format_.shape), format_.block) {}

  void append(const AnyView& rows) {
    if (!is_empty(rows.box())) file_.write(rows);
    format_.shape[0] = rows.box()[0].hi;
  }
  StreamFormat format() const override { return format_; }
  void read(const AnyView& into) override { file_.read(into); }

 private:
  static StreamFormat format_for(const StreamFormat& open, std::int64_t memory) {
    StreamFormat format{open.type, open.shape};
    format.shape[0] = first_long_extent;
    format.block = spill_block(format.type, format.shape, memory);
    format.memory_bytes = volume(format.block) * size_of(format.type.dtype);
    return format;
  }

  StreamFormat format_;
  SpillFile file_;
};

StreamReport stream_once_ended(const PlanFor& plan_for, Sources sources, const Sinks& sinks,
                               const StreamOptions& options) {
  std::map<std::string, SpilledSource> spilled;
  std::optional<std::int64_t> end;
  {
    BandStream bands(plan_for, sources, sinks, options);
    const std::int64_t rows = bands.rows_of_a_band();
    for (std::int64_t lo = 0; !end; lo += rows) {
      expect_no_stop(options.stop);
      end = advance_all(bands.backlogs(), lo, lo + rows);
      for (auto& [name, backlog] : bands.backlogs()) {
        if (!backlog.is_growing()) continue;
        spilled.try_emplace(name, backlog.format(), options).first->second.append(backlog.view());
      }
    }
  }
  std::int64_t bytes = 0;
  for (auto& [name, source] : spilled) {
    sources[name] = &source;
    bytes += volume(source.format().shape) * size_of(source.format().type.dtype);
  }
  StreamReport report = stream(plan_for(*end), sources, sinks, options);
  ++report.passes;
  report.spilled_bytes += bytes;
  return report;
}

void expect_open_sources(const Sources& sources, const StreamOptions& options) {
  bool any = false;
  for (const auto& [name, source] : sources) {
    if (source == nullptr || !is_open(source->format())) continue;
    any = true;
    const Shape shape = source->format().shape;
    if (shape.rank() == 1 || *std::min_element(shape.begin() + 1, shape.end()) > 0) continue;
    fail(ErrorCode::bad_binding, "the source of ", quote(name), " has the shape ", shape,
         ", but the rows of an open source must have elements");
  }
  if (!any) fail(ErrorCode::bad_binding, "no source has an open extent, so give `stream` a plan");
  if (!options.boxes.empty()) {
    fail(ErrorCode::invalid_argument, "a stream without a known end takes no boxes; slice instead");
  }
}

}  // namespace
}  // namespace detail

StreamReport stream(const std::function<Plan(std::int64_t)>& plan_for, const Sources& sources,
                    const Sinks& sinks, const StreamOptions& options) {
  detail::expect_open_sources(sources, options);
  if (detail::BandStream bands(plan_for, sources, sinks, options); bands.prepare()) {
    return bands.run();
  } else if (!options.allow_spilling) {
    detail::fail(
        ErrorCode::limit, "to stream ",
        detail::most_demanding_op(plan_for(detail::first_long_extent), bands.ends().request),
        " without a known end takes more than ", detail::byte_size(options.memory),
        " of memory, and spilling is not allowed");
  }
  return detail::stream_once_ended(plan_for, sources, sinks, options);
}

}  // namespace mullion
