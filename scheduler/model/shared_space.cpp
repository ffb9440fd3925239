#include "mullion/scheduler/model/shared_space.h"

#include <numeric>

namespace mullion::detail {

std::optional<TileSpace> shared_space(const TileSpace& a, const TileSpace& b) {
  constexpr std::int64_t most_forced_indices = 1 << 17;
  if (a == b) return a;
  if (a.window != b.window || a.most != b.most || a.most != shape_of(a.window)) return std::nullopt;
  TileSpace both = a;
  for (int axis = 0; axis < both.least.rank(); ++axis) {
    const Wide multiple =
        Wide{a.least[axis]} / std::gcd(a.least[axis], b.least[axis]) * b.least[axis];
    both.least[axis] = multiple < a.most[axis] ? static_cast<std::int64_t>(multiple) : a.most[axis];
  }
  if (volume(both.least) > most_forced_indices) return std::nullopt;
  return both;
}

}  // namespace mullion::detail
