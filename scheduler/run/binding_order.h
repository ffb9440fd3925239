// Turns the inputs or the outputs that a run is given into Binding objects in the plan's order,
// without allocating.
#pragma once

#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "mullion/scheduler/binding.h"
#include "mullion/scheduler/run/plan_data.h"

namespace mullion::detail {

class BindingOrder {
 public:
  // `role` is "input" or "output".
  BindingOrder(const PlanData& plan, std::span<const Port> ports, const char* role);

  // One for each port, valid until the next call. Throws if that is not what was given.
  std::span<const Binding> arrange(const Bindings& given) {
    const bool in_order =
        given.all_.size() == ports_.size() && given.other_count_ == 0 && !has_names(given.all_);
    return in_order ? given.all_ : rearrange(given);
  }

  // All that were given, in their own order.
  static std::vector<Binding> listed(const Bindings& given);

 private:
  // Every run asks this, so it is one loop with no branch.
  static bool has_names(std::span<const Binding> bindings) {
    std::size_t letters = 0;
    for (const Binding& binding : bindings) letters |= binding.name().size();
    return letters != 0;
  }
  std::span<const Binding> rearrange(const Bindings& given);
  void place_by_name(std::span<const Binding> given);
  std::size_t position_of(const std::string& name) const;
  const std::string& name_at(std::size_t position) const;

  const PlanData& plan_;
  std::span<const Port> ports_;
  const char* role_;
  std::vector<std::pair<std::string_view, std::size_t>> positions_;  // Sorted by name.
  std::vector<Binding> arranged_;
  std::vector<bool> placed_;
};

}  // namespace mullion::detail
