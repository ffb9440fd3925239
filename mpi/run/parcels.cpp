#include "mullion/mpi/run/parcels.h"

#include <algorithm>

#include "mullion/core/detail/memory.h"

namespace mullion::detail {

Parcels::Parcel Parcels::parcel_of(const RankPlan& plan, std::span<const Delivery> deliveries,
                                   int peer) {
  const auto bytes_for = [&](const HeldBox& what) {
    return round_up(bytes_of(plan.parts(), plan.holdings[what.holding].tensor, what.box), 8);
  };
  std::int64_t bytes = 0;
  for (const Delivery& delivery : deliveries) bytes = checked_add(bytes, bytes_for(delivery.what));
  expect_memory(real(bytes), "a message");
  Parcel parcel{peer, {}, std::vector<std::byte>(bytes)};
  std::byte* at = parcel.bytes.data();
  for (const auto& [from, what] : deliveries) {
    const auto& [tensor, blocks, fixed] = plan.holdings[what.holding];
    parcel.items.push_back(
        {what.holding, {tensor, view_of(plan.parts(), tensor, what.box, at)}, fixed});
    at += bytes_for(what);
    if (!fixed) parcel.changing_bytes = at - parcel.bytes.data();
  }
  return parcel;
}

Parcels::Parcels(const RankPlan& plan, const Phase& phase, int rank) {
  const auto from = [](std::span<const Delivery> all, int sender) {
    const auto [first, last] =
        std::equal_range(all.begin(), all.end(), Delivery{sender},
                         [](const Delivery& a, const Delivery& b) { return a.from < b.from; });
    return std::span(first, last);
  };
  const auto is_held_here = [&](const HeldBox& need) {
    return !is_empty(intersect(need.box, plan.holdings[need.holding].blocks[rank]));
  };
  const Deliveries deliveries(plan, phase);
  const std::vector<Delivery> own = deliveries.to(rank);
  for (int peer = 0; peer < plan.ranks; ++peer) {
    if (!from(own, peer).empty()) incoming_.push_back(parcel_of(plan, from(own, peer), peer));
    if (std::none_of(phase.needs[peer].begin(), phase.needs[peer].end(), is_held_here)) continue;
    const std::vector<Delivery> theirs = deliveries.to(peer);
    if (!from(theirs, rank).empty()) outgoing_.push_back(parcel_of(plan, from(theirs, rank), peer));
  }
}

std::int64_t Parcels::bytes() const {
  std::int64_t all = 0;
  for (const std::vector<Parcel>* parcels : {&incoming_, &outgoing_}) {
    for (const Parcel& parcel : *parcels) all += std::ssize(parcel.bytes);
  }
  return all;
}

void Parcels::start(Ranks& ranks, std::span<const AnyView> blocks, bool again) {
  for (Parcel& parcel : incoming_) ranks.receive(parcel.peer, parcel.sent(again));
  for (Parcel& parcel : outgoing_) {
    ranks.attempt([&] {
      for (const auto& [holding, memory, fixed] : parcel.items) {
        if (!again || !fixed) copy(memory.view, blocks[holding].crop(memory.view.box()));
      }
    });
    ranks.send(parcel.peer, parcel.sent(again));
  }
}

void Parcels::add_received(std::vector<TensorView>& views) const {
  for (const Parcel& parcel : incoming_) {
    for (const Item& item : parcel.items) views.push_back(item.memory);
  }
}

}  // namespace mullion::detail
