// Small users' kernels and graphs that the scheduler's tests share.
#pragma once

#include <algorithm>
#include <functional>
#include <mutex>
#include <vector>

#include "mullion/mullion.h"
#include "tests/support/allocations.h"
#include "tests/support/array.h"
#include "tests/support/run.h"

namespace mullion::test {

using CallHook = std::function<void(const Call&)>;

// The sum of each 3x3 neighbourhood of an f32 matrix. `hook` sees each call first.
inline Value sum_3x3(const Value& x, const Border& border, const KernelOptions& options = {},
                     const CallHook& hook = {}) {
  const auto run = [hook](const Call& call) {
    if (hook) hook(call);
    const View<const float> in = call.in<float>();
    const View<float> out = call.out<float>();
    for (auto y = call.tile[0].lo; y < call.tile[0].hi; ++y) {
      for (auto x = call.tile[1].lo; x < call.tile[1].hi; ++x) {
        float sum = 0;
        for (int tap = 0; tap < 9; ++tap) sum += in(y + tap / 3 - 1, x + tap % 3 - 1);
        out(y, x) = sum;
      }
    }
  };
  const Read read{relative({{-1, 1}, {-1, 1}}), border};
  return mullion::apply({"sum_3x3", {read}, {{DType::f32, x.shape()}}, {}, options, run}, {x})[0];
}

// "y" is the 3x3 sum of "x".
inline Graph sum_graph(const Shape& shape, const Border& border, const KernelOptions& options = {},
                       const CallHook& hook = {}) {
  Graph graph;
  graph.output("y", sum_3x3(graph.input<float>("x", shape), border, options, hook));
  return graph;
}

// The 3x3 sums of a matrix with an edge border.
inline std::vector<float> edge_sums(const std::vector<float>& values, const Shape& shape) {
  std::vector<float> sums;
  for_each_index(box_of(shape), [&](const Index& at) {
    float sum = 0;
    for (int tap = 0; tap < 9; ++tap) {
      sum += values[std::clamp<std::int64_t>(at[0] + tap / 3 - 1, 0, shape[0] - 1) * shape[1] +
                    std::clamp<std::int64_t>(at[1] + tap % 3 - 1, 0, shape[1] - 1)];
    }
    sums.push_back(sum);
  });
  return sums;
}

inline std::vector<float> floats_of(const AnyView& view) {
  std::vector<float> values;
  const View<const float> typed(view);
  for_each_index(view.box(), [&](const Index& at) { values.push_back(typed.at(at)); });
  return values;
}

inline void fill_with_ramp(const AnyView& view) {
  float next = 0;
  const View<float> typed(view);
  for_each_index(view.box(), [&](const Index& at) { typed.at(at) = next++; });
}

// Two sums in a row, with a stored or a scratch tensor between them, and memory to run them on.
struct SumChain {
  explicit SumChain(const CallHook& hook = {}) {
    const Value first = sum_3x3(graph.input<float>("x", shape), Border::edge(), {.cost = 1000});
    graph.output("y", sum_3x3(first, Border::edge(), {.cost = 1000}, hook));
  }

  Plan planned(Strategy strategy, int threads) const {
    return plan(graph, {.schedule = {strategy, {8, 16}}, .threads = threads});
  }
  bool gives_the_sums(Executor& executor, const RunOptions& options = {}) const {
    std::vector<float> y(x.size());
    executor.run({View<const float>(x.data(), shape)}, {View<float>(y.data(), shape)}, options);
    return y == expected;
  }

  Shape shape = {40, 50};
  std::vector<float> x = ramp<float>(shape);
  std::vector<float> expected = edge_sums(edge_sums(x, shape), shape);
  Graph graph;
};

// What each call of a kernel was given.
class CallLog {
 public:
  struct Entry {
    Box tile;
    AnyView in;
    AnyView out;
  };

  CallHook hook() {
    return [this](const Call& call) {
      const std::lock_guard lock(mutex_);
      entries.push_back({call.tile, call.inputs[0], call.outputs[0]});
    };
  }

  std::vector<Entry> entries;

 private:
  std::mutex mutex_;
};

}  // namespace mullion::test
