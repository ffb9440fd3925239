#include "mullion/scheduler/run/binding_order.h"

#include <algorithm>

#include "mullion/core/detail/choices.h"
#include "mullion/core/detail/text.h"

namespace mullion::detail {

BindingOrder::BindingOrder(const PlanData& plan, std::span<const Port> ports, const char* role)
    : plan_(plan),
      ports_(ports),
      role_(role),
      arranged_(ports.size(), AnyView()),
      placed_(ports.size()) {
  positions_.reserve(ports.size());
  for (std::size_t k = 0; k < ports.size(); ++k) positions_.emplace_back(name_at(k), k);
  std::sort(positions_.begin(), positions_.end());
}

std::vector<Binding> BindingOrder::listed(const Bindings& given) {
  std::vector<Binding> all(given.all_.begin(), given.all_.end());
  for (std::size_t k = 0; k < given.other_count_; ++k) {
    all.push_back(given.bind_other_(given.others_, k));
  }
  return all;
}

std::span<const Binding> BindingOrder::rearrange(const Bindings& given) {
  if (has_names(given.all_)) {
    place_by_name(given.all_);
    return arranged_;
  }
  const std::size_t count = given.all_.size() + given.other_count_;
  if (count != ports_.size()) {
    fail(ErrorCode::bad_binding, "the plan has ", ports_.size(), " ", role_,
         ports_.size() == 1 ? "" : "s", ", but the run was given ", count,
         count < ports_.size() ? text(": ", role_, " ", quote(name_at(count)), " is missing") : "");
  }
  for (std::size_t k = 0; k < count; ++k) arranged_[k] = given.bind_other_(given.others_, k);
  return arranged_;
}

void BindingOrder::place_by_name(std::span<const Binding> given) {
  std::fill(placed_.begin(), placed_.end(), false);
  for (const Binding& binding : given) {
    if (binding.name().empty()) {
      fail(ErrorCode::bad_binding, "some ", role_, "s are bound by name, but number ",
           &binding - given.data(), " is not; name all of them or none");
    }
    const std::size_t k = position_of(binding.name());
    if (placed_[k]) fail(ErrorCode::bad_binding, role_, " ", quote(name_at(k)), " is bound twice");
    placed_[k] = true;
    // All but the name, whose copy might allocate.
    arranged_[k].identity_ = binding.identity_;
    arranged_[k].view_ = binding.view_;
    arranged_[k].padding_ = binding.padding_;
  }
  const auto missing = std::find(placed_.begin(), placed_.end(), false);
  if (missing == placed_.end()) return;
  fail(ErrorCode::bad_binding, role_, " ", quote(name_at(missing - placed_.begin())),
       " is missing");
}

std::size_t BindingOrder::position_of(const std::string& name) const {
  const auto found = std::lower_bound(positions_.begin(), positions_.end(),
                                      std::pair<std::string_view, std::size_t>(name, 0));
  if (found != positions_.end() && found->first == name) return found->second;
  std::vector<std::string_view> names;
  names.reserve(ports_.size());
  for (std::size_t k = 0; k < ports_.size(); ++k) names.emplace_back(name_at(k));
  fail(ErrorCode::bad_binding, "the plan has no ", role_, " named ", quote(name),
       advice_among(name, names, text(role_, "s")));
}

const std::string& BindingOrder::name_at(std::size_t position) const {
  return plan_.graph.tensors[ports_[position].tensor].name;
}

}  // namespace mullion::detail

mullion::Binding::Binding(std::string name, const Binding& memory)
    : view_(memory.view_), padding_(memory.padding_), name_(std::move(name)) {
  if (name_.empty()) detail::fail(ErrorCode::bad_binding, "a binding's name cannot be empty");
}
