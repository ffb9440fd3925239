#include "benchmarks/harness/random_graphs.h"

#include <algorithm>
#include <initializer_list>
#include <random>
#include <string>
#include <vector>

#include "mullion/kernels/ops.h"

namespace mullion::bench {
namespace {

// Each draw is a statement of its own, since the order of a call's arguments is the compiler's.
class GraphDrawer {
 public:
  explicit GraphDrawer(std::uint32_t seed) : random_(seed) {}

  Graph draw() {
    Graph graph;
    const auto shape =
        pick<Shape>({{1024, 1536}, {1536, 2048}, {720, 1280}, {16384, 96}, {256, 8192}});
    made_.push_back({graph.input<float>("x", shape)});
    for (int left = 4 + below(21); left > 0; --left) {
      const int last = static_cast<int>(made_.size()) - 1;
      const Value x = use(below(10) < 7 ? last : below(last + 1));
      made_.push_back({below(2) == 0 ? compute(x) : rearrange(x)});
    }
    for (std::size_t k = 0; k < made_.size(); ++k) {
      if (!made_[k].read) graph.output("y" + std::to_string(k), made_[k].value);
    }
    return graph;
  }

 private:
  struct Made {
    Value value;
    bool read = false;
  };

  int below(int count) { return static_cast<int>(random_() % static_cast<unsigned>(count)); }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(static_cast<int>(choices.size()))];
  }
  Value use(int index) {
    made_[index].read = true;
    return made_[index].value;
  }
  Value use_one_like(const Value& x) {
    for (;;) {
      const int index = below(static_cast<int>(made_.size()));
      if (made_[index].value.shape() == x.shape()) return use(index);
    }
  }

  Value compute(const Value& x) {
    const Border border = pick(
        {Border::edge(), Border::edge(), Border::constant(), Border::reflect(), Border::wrap()});
    switch (below(7)) {
      case 0:
      case 1: {
        std::vector<double> weights(9);
        for (double& weight : weights) weight = (1 + below(100)) / 500.0;
        const std::int64_t dilation = pick({1, 1, 1, 2, 8, 40});
        return stencil(x, {3, 3}, weights, border, {.dilations = {dilation, dilation}});
      }
      case 2: {
        const Reduction kind = pick({Reduction::max, Reduction::mean});
        const std::int64_t height = pick({1, 3, 5, 15, 41});
        return pool(x, kind, {height, pick({3, 5, 15})}, border);
      }
      case 3:
        return x * 0.75;
      case 4:
        return abs(x);
      case 5:
        return x + use_one_like(x);
      default:
        return max(x, use_one_like(x));
    }
  }

  Value rearrange(const Value& x) {
    const int axis = below(2);
    switch (below(7)) {
      case 0:
        return transpose(x, {1, 0});
      case 1:
        return roll(x, {below(19) - 9, below(19) - 9});
      case 2:
        return slice(x, {{.step = -1}}, {axis});
      case 3: {
        const Value even = slice(x, {{0, {}, 2}}, {axis});
        const Value odd = slice(x, {{1, {}, 2}}, {axis});
        const Value sums = even + odd;
        return concat({sums, even - odd}, axis);
      }
      case 4:
        return resize(pool(x, Reduction::mean, {3, 3}, Border::edge(), {.strides = {2, 2}}),
                      x.shape(), Interpolation::linear);
      case 5:
        return x - reduce(x, Reduction::max, {axis}, {.keep_dims = true});
      default: {
        std::vector<Value> parts = split(x, pick({2, 4, 8}), axis);
        for (std::size_t k = 0; k < parts.size(); ++k)
          parts[k] = parts[k] * (static_cast<double>(k) + 0.5);
        std::reverse(parts.begin(), parts.end());
        return concat(parts, axis);
      }
    }
  }

  std::mt19937 random_;
  std::vector<Made> made_;
};

}  // namespace

Graph random_graph(std::uint32_t seed) { return GraphDrawer(seed).draw(); }

}  // namespace mullion::bench
