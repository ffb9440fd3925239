// A decoder's key-value cache. Each token writes one row for each head, and the rest stays put.
#include <mullion/mullion.h>

#include <array>
#include <cstdint>
#include <iostream>
#include <vector>

namespace ml = mullion;

int main() {
  constexpr std::int64_t heads = 8;
  constexpr std::int64_t length = 1024;
  constexpr std::int64_t width = 64;

  ml::Graph graph;
  const ml::Value old = graph.input<float>("cache", {heads, length, width}, {.donate = true});
  const ml::Value token = graph.input<float>("token", {heads, 1, width});
  const ml::Value corner = graph.input<std::int32_t>("corner", {3});
  graph.output("updated", ml::dynamic_update_slice(old, token, corner));

  // Planning fails, and says why, rather than copy the cache in silence.
  const ml::Plan plan = ml::plan(graph, {.in_place = {"updated"}});
  std::cout << "A step copies " << plan.bytes_copied() << " bytes\n";

  ml::Tensor cache = plan.allocate("cache");
  ml::Executor executor(plan);
  for (std::int32_t position = 0; position < 10; ++position) {
    const std::vector<float> keys(heads * width, static_cast<float>(position + 1));
    const std::array<std::int32_t, 3> start = {0, position, 0};
    executor.run({cache, ml::View(keys.data(), token.shape()), ml::View(start.data(), {3})},
                 {cache});
  }

  const ml::View<float> rows = cache.view<float>();
  const bool filled = rows(0, 0, 0) == 1 && rows(7, 9, 63) == 10 && rows(3, 10, 0) == 0;
  return filled && plan.bytes_copied() == heads * width * 4 ? 0 : 1;
}
