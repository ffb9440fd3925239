#include "mullion/scheduler/ranks/messages.h"

#include <algorithm>
#include <cmath>

namespace mullion::detail {
namespace {

Traffic traffic_of(const RankPlan& plan, const std::vector<Delivery>& deliveries) {
  Traffic traffic;
  int last = -1;
  for (const auto& [from, what] : deliveries) {
    const Holding& holding = plan.holdings[what.holding];
    if (holding.fixed) continue;
    traffic.messages += std::exchange(last, from) != from;
    traffic.bytes = checked_add(traffic.bytes, bytes_of(plan.parts(), holding.tensor, what.box));
  }
  return traffic;
}

Exchange exchange_before(const RankPlan& plan, const Phase& phase) {
  const Deliveries deliveries(plan, phase);
  Exchange exchange;
  for (int rank = 0; rank < plan.ranks; ++rank) {
    const auto [messages, bytes] = traffic_of(plan, deliveries.to(rank));
    exchange.most = {std::max(exchange.most.messages, messages),
                     std::max(exchange.most.bytes, bytes)};
    exchange.all = {exchange.all.messages + messages, checked_add(exchange.all.bytes, bytes)};
  }
  for (const int holding : phase.writes) {
    exchange.computes.push_back(plan.parts().graph.tensors[plan.holdings[holding].tensor].name);
  }
  return exchange;
}

}  // namespace

Deliveries::Deliveries(const RankPlan& plan, const Phase& phase) : plan_(plan), phase_(phase) {
  for (const int holding : phase.reads) finders_.emplace(holding, plan.holdings[holding].blocks);
}

std::vector<Delivery> Deliveries::to(int rank) const {
  std::vector<Delivery> deliveries;
  for (const auto& [holding, box] : phase_.needs[rank]) {
    const Division& blocks = plan_.holdings[holding].blocks;
    const BlockFinder& finder = finders_.at(holding);
    std::vector<Box> lacking = {box};
    subtract(lacking, blocks[rank]);
    for (int from = finder.first_meeting(box, 0); from < plan_.ranks && !lacking.empty();
         from = finder.first_meeting(box, from + 1)) {
      for (const Box& part : lacking) {
        const Box both = intersect(part, blocks[from]);
        if (!is_empty(both)) deliveries.push_back({from, {holding, both}});
      }
      subtract(lacking, blocks[from]);
    }
  }
  const auto order = [&](const Delivery& delivery) {
    return std::pair(delivery.from, plan_.holdings[delivery.what.holding].fixed);
  };
  std::stable_sort(deliveries.begin(), deliveries.end(),
                   [&](const Delivery& a, const Delivery& b) { return order(a) < order(b); });
  return deliveries;
}

// A message is taken to cost a fraction of waking a thread, and a byte a few trips to memory.
double exchange_ns(Traffic traffic, const Target& target) {
  return real(traffic.messages) * target.costs.wake / 4 +
         real(traffic.bytes) * 4 * target.costs.memory_byte;
}

double elapsed_ns(const RankPlan& plan) {
  const Target& target = plan.parts().target;
  double ns = 0;
  for (const auto& either : plan.phases) {
    const auto* phase = std::get_if<Phase>(&either);
    if (phase == nullptr) return HUGE_VAL;
    ns += phase->ns / target.threads + exchange_ns(exchange_before(plan, *phase).most, target);
  }
  return ns;
}

std::vector<Exchange> exchanges_of(const RankPlan& plan) {
  std::vector<Exchange> exchanges;
  for (const auto& either : plan.phases) {
    if (const auto* phase = std::get_if<Phase>(&either)) {
      Exchange exchange = exchange_before(plan, *phase);
      if (exchange.all.messages > 0) exchanges.push_back(std::move(exchange));
      continue;
    }
    const LoopPhase& loop = std::get<LoopPhase>(either);
    const std::string& name =
        plan.parts().graph.tensors[plan.holdings[loop.results[0]].tensor].name;
    for (const RankPlan* body :
         {loop.strides.data(), static_cast<const RankPlan*>(loop.tested.get())}) {
      for (Exchange& exchange : body != nullptr ? exchanges_of(*body) : std::vector<Exchange>()) {
        exchange.computes = {body == loop.strides.data() ? name : "the test of " + name};
        exchange.steps = std::max(exchange.steps, body->steps);
        exchanges.push_back(std::move(exchange));
      }
    }
  }
  return exchanges;
}

}  // namespace mullion::detail
