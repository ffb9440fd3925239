// Positions of extremes, and running sums.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "mullion/interop/onnx/op_table.h"
#include "mullion/kernels/sampling.h"
#include "mullion/windows/apply.h"

namespace mullion::detail::importer {
namespace {

template <bool greatest>
Results lower_position(NodeArgs& args) {
  const Value x = computable(args.value(0));
  const int axis = axis_among(args.integer("axis", 0), x.shape().rank());
  const auto find = [&](const Value& among) {
    return apply_position(greatest ? "argmax" : "argmin", among, axis,
                          args.integer("keepdims", 1) == 1);
  };
  if (args.integer("select_last_index", 0) == 0) return {find(x)};
  return {x.shape()[axis] - 1 - find(slice(x, {{.step = -1}}, {axis}))};
}

// Fills each row of the output with the best positions in that row of the input, best first. The
// earlier of two equals is better, and NaN is beyond every number. Until the end they are a heap.
template <class T>
void rank_rows(const Call& call, bool largest) {
  const View<const T> in = call.in<T>();
  const View<std::int64_t> out = call.out<std::int64_t>();
  const auto below = [](T a, T b) { return a < b || (!std::isnan(a) && std::isnan(b)); };
  for (const std::int64_t row : call.tile[0]) {
    const T* x = &in(row, 0);
    const auto better = [&](std::int64_t i, std::int64_t j) {
      return below(x[i], x[j]) ? !largest : below(x[j], x[i]) ? largest : i < j;
    };
    const std::span best(&out(row, 0), out.box()[1].hi);
    std::iota(best.begin(), best.end(), 0);
    std::make_heap(best.begin(), best.end(), better);
    for (std::int64_t i = std::ssize(best); i < in.box()[1].hi; ++i) {
      if (!better(i, best.front())) continue;
      std::pop_heap(best.begin(), best.end(), better);
      best.back() = i;
      std::push_heap(best.begin(), best.end(), better);
    }
    std::sort_heap(best.begin(), best.end(), better);
  }
}

Value best_positions(const Value& rows, std::int64_t count, bool largest) {
  const bool floats = is_float(rows.type().dtype);
  Value keys = as_type(rows, floats ? DType::f64 : DType::i64);
  if (rows.type().dtype == DType::u64) keys = keys ^ INT64_MIN;
  const AccessWindow row = {{.domain_axis = 0}, AxisWindow::whole()};
  const auto rank = floats ? rank_rows<double> : rank_rows<std::int64_t>;
  return apply(Kernel{.name = "top_k",
                      .reads = {{row}},
                      .writes = {{DType::i64, {rows.shape()[0], count}, row}},
                      .domain = Shape{rows.shape()[0]},
                      .run = [rank, largest](const Call& call) { rank(call, largest); }},
               {keys})[0];
}

// Its axis changes places with the last, and the others are merged.
Results lower_top_k(NodeArgs& args) {
  Shape shape = args.input(0).shape();
  const int axis = axis_among(args.integer("axis", -1), shape.rank());
  const Integers asked = args.has(1) ? args.integers(1) : Integers{args.attributes().integer("k")};
  expect_count("\"k\"", asked.size(), 1);
  if (asked[0] < 1 || asked[0] > shape[axis] || shape[axis] > INT32_MAX) {
    refuse_node("it cannot take the best ", asked[0], " on axis ", axis, " of shape ", shape);
  }
  Axes swap = axes_among(std::nullopt, shape.rank(), shape.rank());
  std::swap(swap[axis], swap.back());
  std::swap(shape[axis], shape.back());
  const Value rows = reshape(transpose(args.value(0), swap), {-1, shape.back()});
  const Value positions = best_positions(rows, asked[0], args.integer("largest", 1) == 1);
  const Value values = apply_sample(rows, {args.indices_along(rows.shape(), 0), positions}, {});
  shape.back() = asked[0];
  return {transpose(reshape(values, shape), swap), transpose(reshape(positions, shape), swap)};
}

Results lower_cum_sum(NodeArgs& args) {
  const Value x = args.value(0);
  const Integers given = args.integers(1);
  expect_count("axis", given.size(), 1);
  const int axis = axis_among(given[0], x.shape().rank());
  const bool reverse = args.integer("reverse", 0) == 1;
  const Value sums = apply_scan(x, axis, {.reverse = reverse});
  if (args.integer("exclusive", 0) == 0 || x.shape()[axis] == 0) return {sums};
  return {apply_shift(sums, {reverse ? -1 : 1}, Border::constant(), {axis})};
}

}  // namespace

std::span<const OnnxOp> sequence_ops() {
  static constexpr std::string_view position = "axis keepdims=0|1 select_last_index=0|1";
  static constexpr OnnxOp ops[] = {{"ArgMax", lower_position<true>, position},
                                   {"ArgMin", lower_position<false>, position},
                                   {"CumSum", lower_cum_sum, "exclusive=0|1 reverse=0|1", 2, 1},
                                   {"TopK", lower_top_k, "axis k largest=0|1 sorted", 2, 1}};
  return ops;
}

}  // namespace mullion::detail::importer
