#include "cli/rank_report.h"

#include <ostream>
#include <set>

#include "mullion/core/detail/text.h"
#include "mullion/interop/json/write.h"
#include "mullion/scheduler/ranks/messages.h"
#include "mullion/scheduler/report/table.h"

namespace mullion::cli {
namespace {

constexpr int most_listed_ranks = 16;

// The inputs and then the outputs.
std::span<const detail::Holding> held_ports(const detail::RankPlan& plan) {
  return std::span(plan.holdings).first(plan.inputs.size() + plan.outputs.size());
}

const std::string& name_in(const detail::RankPlan& plan, const detail::Holding& holding) {
  return plan.parts().graph.tensors[holding.tensor].name;
}

std::string exchange_json(const detail::Exchange& exchange) {
  return detail::text(R"({"computes": )", detail::json_list(exchange.computes, detail::json_string),
                      R"(, "steps": )", exchange.steps, R"(, "messages": )", exchange.all.messages,
                      R"(, "bytes": )", exchange.all.bytes, R"(, "most_messages": )",
                      exchange.most.messages, R"(, "most_bytes": )", exchange.most.bytes, '}');
}

}  // namespace

void print_ranks(std::ostream& out, const detail::RankPlan& plan) {
  detail::Table blocks({"tensor", ">rank", "block"});
  for (const detail::Holding& holding : held_ports(plan)) {
    for (int rank = 0; rank < std::min(plan.ranks, most_listed_ranks); ++rank) {
      blocks.add({rank == 0 ? detail::printable(name_in(plan, holding)) : "", detail::text(rank),
                  detail::text(holding.blocks[rank])});
    }
  }
  out << blocks << (plan.ranks > most_listed_ranks ? "--json lists the other ranks.\n\n" : "\n");
  const std::vector<detail::Exchange> exchanges = exchanges_of(plan);
  detail::Table table({"exchange before", "serves", ">messages", ">bytes",
                       ">most messages to a rank", ">most bytes to a rank"});
  for (const auto& [computes, steps, most, all] : exchanges) {
    std::string names;
    for (const std::string& name : computes) {
      names += (names.empty() ? "" : ", ") + detail::printable(name);
    }
    table.add({names, steps > 0 ? detail::counted(steps, "step") : "", detail::text(all.messages),
               detail::byte_size(all.bytes), detail::text(most.messages),
               detail::byte_size(most.bytes)});
  }
  if (exchanges.empty()) out << "The ranks send each other nothing.\n";
  if (!exchanges.empty()) out << table;
  out << '\n';
}

std::string ranks_json(const detail::RankPlan& plan) {
  std::string blocks;
  std::set<std::string> listed;
  for (const detail::Holding& holding : held_ports(plan)) {
    // An input that is also an output is listed once.
    const std::string key = detail::json_string(name_in(plan, holding)) + ": ";
    if (!listed.insert(key).second) continue;
    blocks +=
        (blocks.empty() ? "\n    " : ",\n    ") + key +
        detail::json_list(holding.blocks, [](const Box& box) { return detail::json_list(box); });
  }
  return detail::text(R"({"count": )", plan.ranks, R"(, "blocks": {)", blocks,
                      R"(}, "exchanges": )", detail::json_lines(exchanges_of(plan), exchange_json),
                      '}');
}

}  // namespace mullion::cli
