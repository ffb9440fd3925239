// The names of the scheduler's enumerations.
#include <ostream>

#include "mullion/scheduler/plan_options.h"
#include "mullion/scheduler/steps.h"

namespace mullion {
namespace {

template <class Enum>
std::string_view nth_name(Enum value, std::initializer_list<const char*> names) {
  const auto index = static_cast<std::size_t>(value);
  return index < names.size() ? names.begin()[index] : "?";
}

}  // namespace

std::string_view name_of(Strategy strategy) {
  return nth_name(strategy, {"stepwise", "aliased", "fused", "auto"});
}

std::string_view name_of(Layout layout) { return nth_name(layout, {"rows", "dense", "any"}); }

std::string_view name_of(Storage storage) {
  return nth_name(storage,
                  {"none", "input", "output", "constant", "workspace", "alias", "scratch"});
}

std::ostream& operator<<(std::ostream& out, Strategy strategy) { return out << name_of(strategy); }
std::ostream& operator<<(std::ostream& out, Layout layout) { return out << name_of(layout); }
std::ostream& operator<<(std::ostream& out, Storage storage) { return out << name_of(storage); }

}  // namespace mullion
