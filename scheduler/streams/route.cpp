#include "mullion/scheduler/streams/route.h"

#include <algorithm>
#include <optional>
#include <set>

#include "mullion/scheduler/streams/barriers.h"
#include "mullion/scheduler/streams/spill_file.h"

namespace mullion::detail {
namespace {

bool any_forwards(const std::vector<Channel>& channels) {
  return std::any_of(channels.begin(), channels.end(),
                     [](const Channel& channel) { return channel.forwards; });
}

class Router {
 public:
  Router(const PlanData& plan, const RouteRequest& request)
      : plan_(plan), request_(request), tracer_(plan), ready_(given_to_every_part(plan)) {
    whole_ =
        tracer_.trace(boxes_of_pass({.writes = request.sinks}), ready_, PartTracer::Needs::hulls);
  }

  Route route() && {
    find_barriers();
    for (const Channel& sink : request_.sinks) find_level(sink);
    std::erase_if(route_.stores, [&](const auto& store) { return !levels_.contains(store.first); });
    for (const auto& [tensor, levels] : source_levels_) {
      if (levels.size() > 1) keep_source(tensor);
    }
    for (const auto& [level, writes] : writes_) add_level(writes);
    return std::move(route_);
  }

 private:
  using Stores = std::map<int, Channel>;

  std::int64_t held_by(const Stores& stores) const {
    std::int64_t bytes = 0;
    for (const auto& [tensor, store] : stores) {
      const bool spilled = store.kind == Channel::Kind::file;
      bytes =
          checked_add(bytes, bytes_of(plan_, tensor, spilled ? box_of(store.block) : store.box));
    }
    return bytes;
  }
  std::int64_t room(const Stores& stores) const { return request_.memory - held_by(stores); }

  // It stays in memory if it leaves half of the room.
  const Channel& add_store(Stores& stores, int tensor, const Box& box) const {
    Channel store{tensor, box, Channel::Kind::memory, false, Shape::filled(box.rank(), 0)};
    if (request_.allow_spilling && bytes_of(plan_, tensor, box) > room(stores) / 2) {
      store.kind = Channel::Kind::file;
      store.block = spill_block(plan_.graph.tensors[tensor].type, shape_of(box), request_.memory);
    }
    return stores[tensor] = store;
  }

  const Channel& source(int tensor) const {
    return *std::find_if(request_.sources.begin(), request_.sources.end(),
                         [&](const Channel& channel) { return channel.tensor == tensor; });
  }

  StreamPass pass_for(std::vector<Channel> writes, std::vector<bool> given, const Stores& stores) {
    StreamPass pass{{}, std::move(writes), std::move(given)};
    const Part all = tracer_.trace(boxes_of_pass(pass), pass.given, PartTracer::Needs::hulls);
    for (int tensor = 0; tensor < std::ssize(pass.given); ++tensor) {
      if (!pass.given[tensor] || all.needs[tensor].empty() || plan_.graph.tensors[tensor].constant)
        continue;
      pass.reads.push_back(stores.contains(tensor) ? stores.at(tensor) : source(tensor));
    }
    return pass;
  }

  // The pass that would write just this, if all other barriers were finished.
  StreamPass lone_pass(const Channel& write) {
    std::vector<bool> given = ready_;
    for (const auto& [tensor, store] : route_.stores) given[tensor] = true;
    if (write.kind != Channel::Kind::user) given[write.tensor] = false;
    return pass_for({write}, std::move(given), route_.stores);
  }

  // Orders are left aside here, since keeping a source or an output mends those.
  void find_barriers() {
    std::vector<Channel> writes = request_.sinks;
    for (std::size_t k = 0; k < writes.size();) {
      StreamPass pass = lone_pass(writes[k]);
      for (Channel& read : pass.reads) read.forwards = false;
      pass.writes[0].forwards = false;
      const std::int64_t memory = room(route_.stores);
      const int tensor = next_barrier(plan_, tracer_, choose_parts(plan_, tracer_, pass, memory),
                                      request_.allow_spilling ? INT64_MAX : memory / 2);
      if (tensor < 0) {
        ++k;
      } else {
        writes.push_back(add_store(route_.stores, tensor, whole_.needs[tensor][0]));
      }
    }
  }

  int find_level(const Channel& write) {
    const bool stored = write.kind != Channel::Kind::user;
    if (stored && levels_.contains(write.tensor)) return levels_[write.tensor];
    const std::vector<Channel> reads = lone_pass(write).reads;
    int level = 0;
    for (const Channel& read : reads) {
      if (read.kind != Channel::Kind::user) level = std::max(level, find_level(read) + 1);
    }
    for (const Channel& read : reads) {
      if (read.forwards) source_levels_[read.tensor].insert(level);
    }
    writes_[level].push_back(write);
    if (stored) levels_[write.tensor] = level;
    return level;
  }

  void add_pass(PassPlan pass) {
    route_.bytes = std::max(route_.bytes, checked_add(held_by(route_.stores), pass.bytes));
    route_.passes.push_back(std::move(pass));
  }

  void add_copy(const Channel& from, const Channel& to) {
    StreamPass pass{{from}, {to}, ready_};
    pass.given[from.tensor] = true;
    add_pass(choose_parts(plan_, tracer_, std::move(pass), room(route_.stores)));
  }

  void keep_source(int tensor) {
    add_copy(source(tensor), add_store(route_.stores, tensor, whole_.needs[tensor][0]));
  }

  // One way to write some tensors.
  struct Way {
    PassPlan plan;
    Stores stores;  // With any that it adds.
    double ns = 0;
    std::int64_t bytes = 0;
  };

  Way way_for(StreamPass pass, bool keeps_sources, bool keeps_outputs) {
    Stores stores = route_.stores;
    double kept_bytes = 0;
    const auto keep = [&](Channel& channel, const Box& box) {
      if (!channel.forwards || stores.contains(channel.tensor)) return;
      channel = add_store(stores, channel.tensor, box);
      kept_bytes += real(bytes_of(plan_, channel.tensor, box));
    };
    for (Channel& read : pass.reads) {
      if (keeps_sources) keep(read, whole_.needs[read.tensor][0]);
    }
    for (Channel& write : pass.writes) {
      if (keeps_outputs) keep(write, Box(write.box));
    }
    PassPlan plan = choose_parts(plan_, tracer_, std::move(pass), room(stores));
    const double ns = plan.ns + 3 * file_ns(kept_bytes);
    const std::int64_t bytes = checked_add(held_by(stores), plan.bytes);
    return {std::move(plan), std::move(stores), ns, bytes};
  }

  // Whether cutting it has added no more work than there was.
  bool is_lean(const PassPlan& plan) {
    StreamPass whole = plan.pass;
    whole.counts = Shape::filled(whole.counts.rank(), 1);
    return plan.fits && plan.survey.work_ns() <= 2 * survey_all(plan_, tracer_, whole).work_ns();
  }

  Way best_way(const std::vector<Channel>& writes) {
    const StreamPass pass = pass_for(writes, ready_, route_.stores);
    Way best = way_for(pass, false, false);
    if (is_lean(best.plan)) return best;
    for (const auto& [sources, outputs] : {std::pair(true, false), {false, true}, {true, true}}) {
      if ((sources && !any_forwards(pass.reads)) || (outputs && !any_forwards(writes))) continue;
      Way way = way_for(pass, sources, outputs);
      if (way.plan.fits ? !best.plan.fits || way.ns < best.ns
                        : !best.plan.fits && way.bytes < best.bytes)
        best = std::move(way);
    }
    return best;
  }

  void take(Way way, const std::vector<Channel>& writes) {
    const Stores before = std::exchange(route_.stores, way.stores);
    for (const Channel& read : way.plan.pass.reads) {
      if (read.kind != Channel::Kind::user && !before.contains(read.tensor))
        add_copy(source(read.tensor), read);
    }
    const std::vector<Channel> written = way.plan.pass.writes;
    add_pass(std::move(way.plan));
    for (std::size_t k = 0; k < writes.size(); ++k) {
      if (written[k].kind != writes[k].kind) add_copy(written[k], writes[k]);
    }
  }

  // Tensors that do not move through their sources together get a pass each.
  void add_level(const std::vector<Channel>& writes) {
    Way together = best_way(writes);
    const std::vector<Channel>& reads = together.plan.pass.reads;
    const bool may_part = request_.allow_spilling || !together.plan.fits || !any_forwards(reads);
    if (writes.size() == 1 || !may_part || is_lean(together.plan)) {
      take(std::move(together), writes);
    } else {
      std::map<int, int> readers;
      for (const Channel& write : writes) {
        for (const Channel& read : pass_for({write}, ready_, route_.stores).reads) {
          if (read.forwards && ++readers[read.tensor] == 2) keep_source(read.tensor);
        }
      }
      for (const Channel& write : writes) take(best_way({write}), {write});
    }
    for (const Channel& write : writes) {
      if (write.kind != Channel::Kind::user) ready_[write.tensor] = true;
    }
  }

  const PlanData& plan_;
  const RouteRequest& request_;
  PartTracer tracer_;
  std::vector<bool> ready_;    // The tensors that the passes so far leave for later ones.
  Part whole_;                 // With one box around all that any part needs of each tensor.
  std::map<int, int> levels_;  // Of the barriers.
  std::map<int, std::vector<Channel>> writes_;  // By level.
  std::map<int, std::set<int>> source_levels_;  // At which each forward source is read.
  Route route_;
};

}  // namespace

Route find_route(const PlanData& plan, const RouteRequest& request) {
  return Router(plan, request).route();
}

}  // namespace mullion::detail
