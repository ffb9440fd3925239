// Reads an index map as taps. It looks at where the map sends each index, and not at the op that
// made it, so it also takes chains of moves that were composed.
#include <algorithm>

#include "mullion/windows/detail/pad_map.h"
#include "mullion/windows/expression/builder.h"
#include "mullion/windows/expression/draft.h"

namespace mullion::detail {
namespace {

constexpr std::int64_t widest_rim = 1024;  // Each of its indices is tried, unless it is a fill.

// What an index adds to the source's axis, if the runs hold it.
std::optional<std::int64_t> added_at(const MapAxis& axis, std::int64_t index) {
  for (const Run& run : axis.runs) {
    if (index < run.at || index >= run.span().hi) continue;
    const std::int64_t repeat = run.repeats > 1 ? (index - run.at) / run.period : 0;
    const std::int64_t within = index - run.at - repeat * run.period;
    if (within < run.count) return run.from + repeat * run.drift + within * run.step;
  }
  return std::nullopt;
}

// The border under which `line` gives what the runs do on all of `window`. They agree on `main`.
std::optional<Mode> border_of(const MapAxis& runs, std::int64_t origin, const Axis& line,
                              std::int64_t extent, Interval window, Interval main) {
  if (main == window) return Mode::undefined;
  if (runs.runs.size() == 1) {
    const bool at_edges = (main.lo == window.lo || line.first(main.lo - 1) < 0) &&
                          (main.hi == window.hi || line.first(main.hi) >= extent);
    return at_edges ? std::optional(Mode::constant) : std::nullopt;
  }
  if (window.extent() - main.extent() > 2 * widest_rim) return std::nullopt;
  for (const Mode mode : {Mode::edge, Mode::reflect, Mode::symmetric, Mode::wrap}) {
    bool agrees = true;
    for (const Interval side : {Interval{window.lo, main.lo}, Interval{main.hi, window.hi}}) {
      for (std::int64_t index = side.lo; agrees && index < side.hi; ++index) {
        const std::int64_t at = line.first(index);
        agrees = added_at(runs, index) == through_border({at, at + 1}, extent, mode).lo - origin;
      }
    }
    if (agrees) return mode;
  }
  return std::nullopt;
}

// One product with a source, and perhaps fills of one value around it, as a window of size 1.
std::optional<std::pair<int, Access>> one_tap(const Node& move, const Box& window,
                                              std::span<const TensorInfo> tensors) {
  const Product* product = nullptr;
  std::optional<std::uint64_t> fill;
  for (const Product& candidate : std::get<Move>(move.body).maps[0].products) {
    if (covered(candidate, window) == 0) continue;
    const bool fills = candidate.source == Product::fill;
    if (fills ? fill.value_or(candidate.fill_bits) != candidate.fill_bits : product != nullptr)
      return std::nullopt;
    if (fills) fill = candidate.fill_bits;
    if (!fills) product = &candidate;
  }
  const std::optional<Piece> piece =
      product != nullptr ? main_piece(*product, window) : std::nullopt;
  if (!piece) return std::nullopt;
  const int tensor = move.inputs[product->source];
  const Shape& shape = tensors[tensor].shape;
  Access access{{},
                PerAxis<Mode>::filled(shape.rank(), Mode::undefined),
                fill.value_or(0),
                Padding::filled(shape.rank(), {})};
  for (const std::int64_t at : piece->origin) access.axes.push_back({.offset = at});
  for (int d = 0; d < window.rank(); ++d) {
    const auto [a, step] = piece->axes[d];
    const Interval main = piece->box[d];
    if (main == window[d] && (a < 0 || step == 0 || main.extent() == 1)) continue;
    if (a < 0 || step <= 0 || access.axes[a].domain_axis >= 0 ||
        Wide{step} * window[d].hi > INT64_MAX / 4)
      return std::nullopt;
    access.axes[a] = {d, step, piece->origin[a] - main.lo * step};
    const std::int64_t origin = piece->origin[a] - *added_at(product->axes[d], main.lo);
    const std::optional<Mode> mode =
        border_of(product->axes[d], origin, access.axes[a], shape[a], window[d], main);
    if (!mode) return std::nullopt;
    access.modes[a] = *mode;
  }
  return std::pair(tensor, access);
}

// For each axis of the domain, the output's axis, if they differ by axes of extent 1 alone.
std::optional<PerAxis<int>> match_axes(const Shape& domain, const Shape& output) {
  auto axes = PerAxis<int>::filled(domain.rank(), -1);
  for (int d = 0, axis = 0; d < domain.rank(); ++d) {
    if (domain[d] == 1) continue;
    while (output[axis] == 1) ++axis;
    if (output[axis] != domain[d]) return std::nullopt;
    axes[d] = axis++;
  }
  return axes;
}

}  // namespace

std::optional<Node> move_as_taps(const Node& move, const Box& window,
                                 std::span<const TensorInfo> tensors, std::int64_t most_parts) {
  const IndexMap& map = std::get<Move>(move.body).maps[0];
  const TensorInfo& output = tensors[move.outputs[0]];
  const std::optional<PerAxis<int>> axes = match_axes(map.domain, output.shape);
  if (!axes) return std::nullopt;
  const DType type = output.type.dtype == DType::boolean ? DType::u8 : output.type.dtype;
  // First the map as a whole, and then cut along each short axis.
  for (int cut = window.rank(); cut >= 0; --cut) {
    const bool whole = cut == window.rank();
    const std::int64_t parts = whole ? 1 : map.domain[cut];
    const std::int64_t most = cut + 1 == window.rank() ? 2 * most_parts : most_parts;
    if (!whole && (parts == 1 || parts > most || window[cut].extent() != parts)) continue;
    Node node{.op = move.op, .outputs = move.outputs};
    std::vector<Access> reads;
    ExpressionBuilder builder;
    Expr result;
    for (std::int64_t k = 0; k < parts && std::ssize(reads) == k; ++k) {
      Box part = window;
      if (!whole) part[cut] = {k, k + 1};
      auto found = one_tap(move, part, tensors);
      if (!found) break;
      for (Axis& axis : found->second.axes) {
        if (axis.domain_axis >= 0) axis.domain_axis = (*axes)[axis.domain_axis];
      }
      node.inputs.push_back(found->first);
      reads.push_back(found->second);
      const Expr tap = builder.tap(type, {k});
      const Expr index = k == 0 ? Expr{} : builder.index(DType::i32, (*axes)[cut]);
      result = k == 0 ? tap : select(equals(index, index.bits(k)), tap, result);
    }
    if (std::ssize(reads) < parts) continue;
    node.body = expression_kernel(builder.finish({&result.id, 1}), output.shape, std::move(reads));
    return node;
  }
  return std::nullopt;
}

}  // namespace mullion::detail
