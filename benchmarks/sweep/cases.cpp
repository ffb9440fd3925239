#include "benchmarks/sweep/cases.h"

#include <algorithm>
#include <utility>

namespace mullion::bench {

std::string SweepCase::name() const {
  std::string text = kind + "/" + variant + "/" + std::string(name_of(type));
  for (int axis = 0; axis < shape.rank(); ++axis) {
    text += axis == 0 ? "/" : "x";
    text += shape[axis] < 0 ? "N" : std::to_string(shape[axis]);
  }
  return text;
}

Graph SweepCase::graph(std::int64_t bytes) const {
  std::int64_t count = bytes / size_of(type) / inputs;
  for (const std::int64_t extent : shape) count /= extent < 0 ? 1 : extent;
  Shape sized = shape;
  *std::find(sized.begin(), sized.end(), -1) = std::max<std::int64_t>(count, 1);

  Graph graph;
  Values values;
  for (int k = 0; k < inputs; ++k) {
    values.push_back(graph.input("x" + std::to_string(k), type, sized));
  }
  for (const Value& output : outputs(values)) graph.output(output);
  return graph;
}

SweepCase& SweepKind::add(std::string variant, DType type, const Shape& shape,
                          std::function<Value(const Value&)> op) const {
  cases.push_back({kind, std::move(variant), type, shape,
                   [op = std::move(op)](const Values& x) { return Values{op(x[0])}; }});
  return cases.back();
}

}  // namespace mullion::bench
