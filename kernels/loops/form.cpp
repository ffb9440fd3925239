#include "mullion/kernels/loops/form.h"

#include <algorithm>
#include <numeric>

#include "mullion/kernels/services.h"
#include "mullion/windows/expression/builder.h"

namespace mullion::detail {
namespace {

constexpr std::int64_t most_unrolled_terms = 4096;
constexpr std::int64_t largest_table = 1024;  // In bytes. A larger one is faster lane by lane.
constexpr std::int64_t least_row = 32;        // Elements. Shorter rows are better run as one.
constexpr std::int64_t widest_baked_window =
    256;  // A detour copies all that lies between its taps.

bool has_index(const Expression& expression, int axis) {
  return std::any_of(expression.terms.begin(), expression.terms.end(), [&](const Term& term) {
    return term.opcode == Opcode::index && static_cast<int>(term.bits) == axis;
  });
}

// The last of the tensor's axes that follows this one of the domain, or -1.
int follower_of(const Access& access, int domain_axis) {
  int axis = access.axes.rank() - 1;
  while (axis >= 0 && access.axes[axis].domain_axis != domain_axis) --axis;
  return axis;
}

// Whether a dense tensor is one run, or one element, over the domain's axes from `outer` on.
bool is_flat(const Access& read, const Box& window, int outer) {
  std::vector<int> followed;
  int expected = 0;
  for (int d = outer; d < window.rank(); ++d) expected += window[d].extent() > 1;
  for (const Axis& axis : read.axes) {
    const bool inner = axis.domain_axis >= outer && window[axis.domain_axis].extent() > 1;
    if (!inner && followed.empty()) continue;
    const bool widens = axis.size > 1 && !followed.empty();
    if (widens || (inner && axis.scale != axis.divisor)) return false;
    if (axis.domain_axis >= 0 && window[axis.domain_axis].extent() > 1) {
      followed.push_back(axis.domain_axis);
    }
  }
  return followed.empty() ||
         (std::ssize(followed) == expected && std::is_sorted(followed.begin(), followed.end()));
}

// Whether a short axis is better run as a row than unrolled as a pixel. That is so if an operand's
// pixels would lie too far apart to be picked out of vectors, because its window slides along this
// axis or strides or repeats along the one before. Only a row of narrow elements is worse still.
bool is_better_a_row(const Compute& compute, const Index& steps, int axis) {
  const Expression& expression = *compute.expression;
  const std::int64_t extent = compute.domain[axis];
  const bool is_wide = size_of(expression.terms[expression.results[0]].type) >= 4;
  if (extent <= most_planes) return false;
  if (axis > 0 && steps[axis - 1] * extent > widest_pixel) return true;
  return std::any_of(compute.reads.begin(), compute.reads.end(), [&](const Access& read) {
    const int a = follower_of(read, axis);
    if (a < 0) return false;
    const std::int64_t span = read.axes[a].unclipped({0, extent}).extent();
    const bool strides = a > 0 && read.axes[a - 1].scale > widest_pixel / span;
    return span + (is_wide ? 1 : 0) > widest_pixel || (strides && 2 * extent > widest_pixel);
  });
}

// Whether the indices of an outer axis have loads in common, or lie side by side in a pixel.
bool is_shared_along(const Compute& compute, int axis, int column_axis) {
  return std::any_of(compute.reads.begin(), compute.reads.end(), [&](const Access& read) {
    const int columns = follower_of(read, column_axis);
    const int own = follower_of(read, axis);
    return columns >= 0 && (own < 0 || own > columns);
  });
}

// Where the columns are the channels of a pixel, a tile runs a row of pixels as one row of columns.
// Taps on neighbouring pixels then lie a fixed distance apart, and can share a pointer.
void bake_pixel_stride(const Access& access, const Box& window, int columns, LoopOperand& operand) {
  std::int64_t pixel = 1;
  for (int a = access.axes.rank() - 1; a >= 0 && columns >= 0; --a) {
    const Axis& axis = access.axes[a];
    if (axis.domain_axis < 0 || axis.scale != 1 || axis.divisor != 1) return;
    if (axis.size > 1) {
      if (a < columns && axis.size <= widest_baked_window) operand.baked[a] = pixel;
      return;
    }
    pixel *= std::min(window[axis.domain_axis].extent(), widest_pixel);
    if (pixel >= widest_pixel) return;
  }
}

LoopOperand operand_for(const Access& access, DType type, const LoopShape& shape,
                        const Box& window) {
  LoopOperand operand{.size = size_of(type)};
  const int columns = shape.column_axis < 0 ? -1 : follower_of(access, shape.column_axis);
  TapOffsets strides = {};
  std::int64_t pixel = 1;
  for (int a = access.axes.rank() - 1; a >= 0; --a) {
    const Axis& axis = access.axes[a];
    const int d = axis.domain_axis;
    const std::int64_t step = d < 0 ? 1 : shape.steps[d];
    const bool loops = d >= 0 && window[d].extent() > step;
    if (loops)
      std::tie(operand.follows[a], operand.advance[a]) =
          std::pair(d, axis.first(step) - axis.first(0));
    const std::int64_t extent = axis.first(step - 1) - axis.first(0) + axis.size;
    if (columns < 0 || a < columns) continue;
    if (extent > 1 && extent <= widest_baked_window) strides[a] = pixel;
    const std::int64_t factor = a == columns ? operand.advance[a] : loops ? INT64_MAX : extent;
    pixel = std::min(pixel * std::min(factor, widest_pixel + 1), widest_pixel + 1);
  }
  if (columns < 0 && shape.column_axis >= 0) return operand;
  operand.gathered = pixel > widest_pixel ? 1 : 0;
  operand.step = operand.gathered != 0 ? operand.size : operand.size * pixel;
  if (operand.gathered == 0) operand.baked = strides;
  if (operand.step == operand.size) bake_pixel_stride(access, window, columns, operand);
  return operand;
}

LoopOperand view_operand(const Compute& compute, int input) {
  const Access& read = compute.reads[input];
  LoopOperand operand{.is_view = 1};
  if (read.axes.rank() != 1 || read.axes[0].domain_axis >= 0 || read.find) return operand;
  const Expression& expression = *compute.expression;
  for (const Term& term : expression.terms) {
    if (term.opcode != Opcode::load ||
        expression.taps[expression.terms[term.b].bits].input != input)
      continue;
    const std::int64_t bytes = read.axes[0].size * size_of(term.from);
    if (bytes <= largest_table && bytes % cache_line == 0) operand.table_bytes = bytes;
  }
  return operand;
}

// The innermost axis before the columns on which windows overlap, if its rows are long enough.
int choose_row_axis(const Compute& compute, const Box& window, const LoopShape& shape) {
  double row = 1;
  for (int d = window.rank() - 1; d >= 0; --d) {
    const auto overlaps = [&](const Access& read) {
      const int a = follower_of(read, d);
      return a >= 0 && read.axes[a].size > read.axes[a].scale;
    };
    if (d < shape.column_axis && row >= least_row && window[d].extent() > shape.steps[d] &&
        std::any_of(compute.reads.begin(), compute.reads.end(), overlaps)) {
      return d;
    }
    row *= static_cast<double>(window[d].extent());
  }
  return -1;
}

// Writes each term out `count` times. `move(tap, k)` gives copy k of a tap or a store, and
// `index(builder, term, k)` that of an index.
template <class MoveTap, class MoveIndex>
LoopBody unrolled(const LoopBody& body, std::int64_t count, const MoveTap& move,
                  const MoveIndex& index) {
  const Expression& from = body.expression;
  ExpressionBuilder builder;
  std::vector<int> copies(from.terms.size() * count);
  for (std::size_t id = 0; id < from.terms.size(); ++id) {
    for (std::int64_t k = 0; k < count; ++k) {
      Term term = from.terms[id];
      for (int* of : {&term.a, &term.b, &term.c}) *of = *of < 0 ? -1 : copies[*of * count + k];
      copies[id * count + k] =
          (term.opcode == Opcode::tap     ? builder.tap(term.type, move(from.taps[term.bits], k))
           : term.opcode == Opcode::index ? index(builder, term, k)
                                          : builder.add(term))
              .id;
    }
  }
  LoopBody result;
  std::vector<int> results;
  for (std::size_t store = 0; store < body.stores.size(); ++store) {
    for (std::int64_t k = 0; k < count; ++k) {
      results.push_back(copies[from.results[store] * count + k]);
      result.stores.push_back(move(body.stores[store], k));
    }
  }
  result.expression = builder.finish(results);
  return result;
}

}  // namespace

Index choose_steps(const Compute& compute, const Box& window) {
  Index steps = Index::filled(window.rank(), 1);
  for (const Access& read : compute.reads) {
    for (const Axis& axis : read.axes) {
      if (axis.domain_axis < 0 || axis.divisor == 1) continue;
      std::int64_t& step = steps[axis.domain_axis];
      step = std::lcm(step, axis.divisor / std::gcd(axis.scale, axis.divisor));
    }
  }
  const Expression& expression = *compute.expression;
  const auto may_unroll = [&](int d, std::int64_t others, std::int64_t most) {
    const std::int64_t extent = compute.domain[d];
    return window[d] == Interval{0, extent} && extent <= most && extent % steps[d] == 0 &&
           volume(steps) * others * extent * std::ssize(expression.terms) <= most_unrolled_terms;
  };
  // The pixel: the last axes, as far as they are too short for a vector together.
  int columns = window.rank() - 1;
  std::int64_t pixel = 1;
  for (; columns >= 0; --columns) {
    if (window[columns].extent() > 1 && (!may_unroll(columns, pixel, (widest_pixel - 1) / pixel) ||
                                         is_better_a_row(compute, steps, columns)))
      break;
    pixel *= window[columns].extent();
  }
  if (columns < 0) return steps;
  bool flat = std::all_of(compute.reads.begin(), compute.reads.end(),
                          [&](const Access& read) { return is_flat(read, window, columns); });
  for (int d = columns; d < window.rank(); ++d) flat = flat && !has_index(expression, d);
  for (int d = window.rank() - 1; d >= 0; --d) {
    const bool unrolls =
        d > columns ? !flat
                    : d < columns && may_unroll(d, 1, most_planes) &&
                          (has_index(expression, d) || is_shared_along(compute, d, columns));
    if (unrolls && window[d].extent() > 1) steps[d] = compute.domain[d];
  }
  return steps;
}

LoopShape loop_shape(const Compute& compute, const Box& window) {
  const Expression& expression = *compute.expression;
  LoopShape shape{.steps = compute.step,
                  .column_axis = window.rank() - 1,
                  .inputs = static_cast<int>(compute.reads.size()),
                  .outputs = static_cast<int>(compute.writes.size())};
  int& columns = shape.column_axis;
  while (columns >= 0 && window[columns].extent() <= shape.steps[columns]) --columns;
  shape.row_axis = choose_row_axis(compute, window, shape);

  std::vector<DType> types(shape.inputs, DType::u8);  // An input may have no tap.
  for (const Term& term : expression.terms) {
    if (term.opcode == Opcode::tap) types[expression.taps[term.bits].input] = term.type;
  }
  shape.operands.reserve(shape.inputs + shape.outputs);
  for (int k = 0; k < shape.inputs; ++k) {
    shape.operands.push_back(types[k] == view_type
                                 ? view_operand(compute, k)
                                 : operand_for(compute.reads[k], types[k], shape, window));
  }
  for (int k = 0; k < shape.outputs; ++k) {
    const DType type = expression.terms[expression.results[k]].type;
    shape.operands.push_back(operand_for(compute.writes[k], type, shape, window));
  }
  for (int d = 0; d < window.rank(); ++d) {
    const bool unrolled = shape.steps[d] >= compute.domain[d];
    if (unrolled || !has_index(expression, d)) continue;
    LoopOperand& index = shape.operands.emplace_back();
    index.follows[0] = d;
    index.advance[0] = shape.steps[d];
    index.step = d == columns ? shape.steps[d] : 0;
  }
  return shape;
}

LoopBody block_body(const Compute& compute, const LoopShape& shape) {
  LoopBody body{*compute.expression};
  for (int k = 0; k < shape.outputs; ++k) body.stores.push_back({shape.inputs + k});
  const auto index_in_block = [&](std::int64_t copy) {
    TapOffsets index = {};
    for (int d = shape.steps.rank() - 1; d >= 0; copy /= shape.steps[d--]) {
      index[d] = copy % shape.steps[d];
    }
    return index;
  };
  const auto move = [&](Tap tap, std::int64_t copy) {
    const Access& access = tap.input < shape.inputs ? compute.reads[tap.input]
                                                    : compute.writes[tap.input - shape.inputs];
    if (copy == 0 || shape.operands[tap.input].is_view != 0) return tap;
    for (int a = 0; a < access.axes.rank(); ++a) {
      const Axis& axis = access.axes[a];
      if (axis.domain_axis < 0) continue;
      tap.at[a] += axis.first(index_in_block(copy)[axis.domain_axis]) - axis.first(0);
    }
    return tap;
  };
  const auto index = [&](ExpressionBuilder& builder, const Term& term, std::int64_t copy) {
    const Expr offset = builder.constant(term.type, index_in_block(copy)[term.bits]);
    for (int k = shape.inputs + shape.outputs; k < std::ssize(shape.operands); ++k) {
      const bool follows = shape.operands[k].follows[0] == static_cast<int>(term.bits);
      if (follows) return builder.index(term.type, k) + offset;
    }
    return offset;
  };
  body = unrolled(body, volume(shape.steps), move, index);
  body.expression = in_register_order(body.expression);
  return body;
}

LoopBody band_body(const LoopBody& block, const LoopShape& shape, int height) {
  const auto move = [&](Tap tap, std::int64_t row) {
    const LoopOperand& operand = shape.operands[tap.input];
    for (int a = 0; a < max_rank; ++a) {
      if (operand.follows[a] == shape.row_axis) tap.at[a] += row * operand.advance[a];
    }
    return tap;
  };
  const auto index = [&](ExpressionBuilder& builder, const Term& term, std::int64_t row) {
    const Tap moved = move({static_cast<std::int64_t>(term.bits)}, row);
    return builder.add(term) + builder.constant(term.type, moved.at[0]);
  };
  return unrolled(block, height, move, index);
}

}  // namespace mullion::detail
