// Runs a plan within a memory budget, a part at a time, from sources into sinks. The bits are those
// of a whole run.
//
// mullion.h does not include this header, so that its names cannot clash with a program's own.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>

#include "mullion/scheduler/plan.h"

namespace mullion {

namespace detail {
struct ViewEndAccess;
}  // namespace detail

// The first extent of a stream whose end is not known yet.
inline constexpr std::int64_t open_extent = -1;

// What a source gives or a sink takes.
struct StreamFormat {
  Type type = {};
  Shape shape = {};
  // Boxes come in order along the first axis, with no gaps or repeats, and span all other axes.
  // Otherwise they are any boxes, in any order.
  bool forwards = false;
  // The extents of the blocks in which it is stored, such as a file's tiles; 0 or none is any. A
  // sink's boxes start and end at multiples of them, or at its end. For a source they are a hint.
  Shape block = {};
  // What it holds in memory itself while it works, which counts towards the budget.
  std::int64_t memory_bytes = 0;
};

// Calls to one source or sink never overlap, but may come from any thread. Their views are dense,
// row-major and not empty, and their boxes say which elements they are. An exception ends the
// stream, and reaches its caller.
class Source {
 public:
  virtual ~Source() = default;
  virtual StreamFormat format() const = 0;
  virtual void read(const AnyView& into) = 0;

  // The first extent of an open source, once it has ended.
  std::optional<std::int64_t> end() const { return end_; }

 protected:
  // An open source calls this from the `read` that reaches past its last element.
  void end_at(std::int64_t extent) { end_ = extent; }

 private:
  std::optional<std::int64_t> end_;
};

class Sink {
 public:
  virtual ~Sink() = default;
  virtual StreamFormat format() const = 0;
  // Each element is written once. That must not change what a source of the same stream gives.
  virtual void write(const AnyView& from) = 0;
};

// Memory that the caller holds. It must outlive them, and does not count towards the budget. A
// stream refuses a sink's view that overlaps another of its views.
class ViewSource final : public Source {
 public:
  explicit ViewSource(const AnyView& view);
  StreamFormat format() const override { return {view_.type(), view_.shape()}; }
  void read(const AnyView& into) override { copy(into, view_.crop(into.box())); }

 private:
  friend struct detail::ViewEndAccess;

  AnyView view_;
};

class ViewSink final : public Sink {
 public:
  explicit ViewSink(const AnyView& view);
  StreamFormat format() const override { return {view_.type(), view_.shape()}; }
  void write(const AnyView& from) override { copy(view_.crop(from.box()), from); }

 private:
  friend struct detail::ViewEndAccess;

  AnyView view_;
};

struct StreamOptions {
  // In bytes, for buffers, scratch, and what the sources and sinks say that they hold. The engine
  // takes less where more would not be faster.
  std::int64_t memory = std::int64_t{256} << 20;
  // For outputs of which only a box is wanted. Its sink has the box's shape, and counts from 0.
  std::map<std::string, Box> boxes = {};
  // What does not fit goes to an unnamed file in this folder: by default $TMPDIR, or /var/tmp.
  std::string spill_folder = {};
  bool allow_spilling = true;  // If not, it is refused.
  // Gets the share of the work that is done, after each part. It is not called if the end is open.
  std::function<void(double)> progress = {};
  std::stop_token stop = {};
};

struct StreamReport {
  std::int64_t parts = 0;
  int passes = 0;  // More than one if something had to be complete before the rest could start.
  std::int64_t memory_bytes = 0;  // The most that was held at once, as the budget counts it.
  std::int64_t spilled_bytes = 0;
};

using Sources = std::map<std::string, Source*>;  // By the names of the inputs.
using Sinks = std::map<std::string, Sink*>;      // An output that has none is not computed.

// If the budget is too small, it throws Error(limit) before anything is read, with the op's name
// and the memory that it needs.
StreamReport stream(const Plan& plan, const Sources& sources, const Sinks& sinks,
                    const StreamOptions& options = {});

// For sources with an open extent, which go forwards and all end together. `plan_for` gives the
// plan for sources that turn out to have this first extent. It is asked for very long ones, and at
// the end for the true one. Results are written as the sources come in, each as soon as it is sure
// not to depend on where they end. If some do from afar, as a mean or a reversal does, the sources
// are spilled until they end. Only the plan's shapes may depend on the extent, and not its numbers.
StreamReport stream(const std::function<Plan(std::int64_t extent)>& plan_for,
                    const Sources& sources, const Sinks& sinks, const StreamOptions& options = {});

}  // namespace mullion
