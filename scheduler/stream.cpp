#include "mullion/scheduler/stream.h"

#include <algorithm>
#include <memory>
#include <optional>

#include "mullion/core/detail/owned_box.h"
#include "mullion/core/detail/text.h"
#include "mullion/core/detail/walk.h"
#include "mullion/scheduler/detail/plan_access.h"
#include "mullion/scheduler/streams/ends.h"
#include "mullion/scheduler/streams/run_pass.h"
#include "mullion/scheduler/streams/spill_file.h"

namespace mullion {
namespace detail {
namespace {

AnyView at_origin(const AnyView& view) { return view.placed_at(Index::filled(view.rank(), 0)); }

class RouteRunner {
 public:
  RouteRunner(const PlanData& plan, const StreamEnds& ends, const StreamOptions& options)
      : plan_(plan), ends_(ends), options_(options) {}

  StreamReport run(const Route& route) {
    StreamReport report{.passes = static_cast<int>(route.passes.size()),
                        .memory_bytes = route.bytes + ends_.own_bytes};
    for (const auto& [tensor, store] : route.stores) {
      open(store);
      if (store.kind == Channel::Kind::file)
        report.spilled_bytes += bytes_of(plan_, tensor, store.box);
    }
    double all_ns = 0;
    for (const PassPlan& chosen : route.passes) all_ns += chosen.ns;
    double done_ns = 0;
    for (const PassPlan& chosen : route.passes) {
      const std::int64_t parts = volume(chosen.pass.counts);
      run_pass(chosen, [&](std::int64_t done) {
        if (!options_.progress) return;
        options_.progress((done_ns + chosen.ns * (real(done) / real(parts))) / all_ns);
      });
      done_ns += chosen.ns;
      report.parts += parts;
    }
    return report;
  }

 private:
  struct Store {
    std::optional<OwnedBox> memory;
    std::unique_ptr<SpillFile> file;
  };

  void open(const Channel& channel) {
    Store& store = stores_[channel.tensor];
    if (channel.kind == Channel::Kind::file) {
      store.file = std::make_unique<SpillFile>(options_.spill_folder,
                                               plan_.graph.tensors[channel.tensor].type,
                                               channel.box, channel.block);
      return;
    }
    store.memory.emplace(plan_.graph.tensors[channel.tensor].type, channel.box);
  }

  ChannelEnd end_of(const Channel& channel, bool writing) const {
    if (channel.kind == Channel::Kind::memory) return {stores_.at(channel.tensor).memory->view()};
    if (channel.kind == Channel::Kind::file) {
      SpillFile* file = stores_.at(channel.tensor).file.get();
      return {{}, [=](const AnyView& view) { writing ? file->write(view) : file->read(view); }};
    }
    if (!writing) return {{}, std::bind_front(&Source::read, ends_.sources.at(channel.tensor))};
    return {{}, [sink = ends_.sinks.at(channel.tensor), &channel](const AnyView& view) {
              Index corner = corner_of(view.box());
              for (int axis = 0; axis < corner.rank(); ++axis) corner[axis] -= channel.box[axis].lo;
              sink->write(view.placed_at(corner));
            }};
  }

  void run_pass(const PassPlan& chosen, const std::function<void(std::int64_t)>& done) const {
    std::vector<ChannelEnd> reads;
    std::vector<ChannelEnd> writes;
    for (const Channel& read : chosen.pass.reads) reads.push_back(end_of(read, false));
    for (const Channel& write : chosen.pass.writes) writes.push_back(end_of(write, true));
    run_stream_pass(plan_, chosen, reads, writes, options_.stop, done);
  }

  const PlanData& plan_;
  const StreamEnds& ends_;
  const StreamOptions& options_;
  std::map<int, Store> stores_;
};

}  // namespace
}  // namespace detail

ViewSource::ViewSource(const AnyView& view) : view_(detail::at_origin(view)) {}

ViewSink::ViewSink(const AnyView& view) : view_(detail::at_origin(view)) {
  if (!view.is_writable()) detail::fail(ErrorCode::bad_binding, "a sink's view is read-only");
}

StreamReport stream(const Plan& plan, const Sources& sources, const Sinks& sinks,
                    const StreamOptions& options) {
  const detail::PlanData& parts = detail::plan_for_parts(plan);
  const detail::StreamEnds ends = detail::check_ends(parts, sources, sinks, options);
  for (const auto& [name, source] : sources) {
    if (!detail::is_open(source->format())) continue;
    detail::fail(ErrorCode::bad_binding, "the source of ", detail::quote(name),
                 " has no known end, so give `stream` a function from its extent to a plan");
  }
  detail::Route route = detail::find_route(parts, ends.request);
  if (route.bytes <= ends.request.memory)
    return detail::RouteRunner(parts, ends, options).run(route);
  // Tiles are chosen for speed, and one of them may take more than there is.
  std::int64_t least = route.bytes;
  const detail::PlanSource& source = detail::PlanAccess::data(plan).source;
  PlanOptions tiled = source.options;
  tiled.target = parts.target;
  for (const Shape& tile : {Shape{32, 256}, Shape{8, 32}}) {
    tiled.schedule = {parts.strategy, tile};
    const auto smaller = detail::plan_for_parts(source.graph, tiled, false);
    const detail::StreamEnds own = detail::check_ends(*smaller, sources, sinks, options);
    route = detail::find_route(*smaller, own.request);
    if (route.bytes <= own.request.memory)
      return detail::RouteRunner(*smaller, own, options).run(route);
    least = std::min(least, route.bytes);
  }
  detail::refuse_stream(plan, ends, options, least);
}

}  // namespace mullion
