// The sample op, as an expression. Each coordinate becomes the one or two elements that it lies
// between on its axis, with the border applied. Every corner that these span is then loaded, and
// the corners are blended one axis at a time. The axes that are not sampled have the index itself
// as their coordinate.
#include <algorithm>
#include <optional>

#include "mullion/core/detail/text.h"
#include "mullion/kernels/elementwise/elementwise.h"
#include "mullion/kernels/sample/byte_table.h"
#include "mullion/windows/detail/broadcast.h"

namespace mullion::detail {
namespace {

// An element on one axis.
struct Corner {
  Expr element;
  Expr inside = {};  // Under a constant border. Where it fails, `element` may be anything.
  Expr weight = {};  // If there are two.
};

Expr limited(Expr x, double lo, double hi) {
  return apply(Opcode::lesser, apply(Opcode::greater, x, x.number(lo)), x.number(hi));
}

// Finds the corners of a coordinate on an axis of `extent` elements.
class AxisSampler {
 public:
  AxisSampler(std::int64_t extent, Mode mode)
      : extent_(std::min<std::int64_t>(extent, std::int64_t{1} << 32)),
        mode_(mode),
        whole_(extent < 1 << 29 ? DType::i32 : DType::i64) {}

  std::vector<Corner> corners(Expr at, bool linear) const {
    if (!is_float(at.type()))
      return {of_integer(convert(cast_element(at, at.type(), DType::i32, true), whole_))};
    if (extent_ >= 1 << 23) at = convert(at, DType::f64);
    const double last = std::min<double>(static_cast<double>(extent_ - 1), INT32_MAX);
    // NaN is the lowest coordinate. Under a constant border it is just not inside.
    if (mode_ == Mode::edge) at = limited(at, 0, last);
    if (mode_ > Mode::edge || extent_ > INT32_MAX) {
      at = apply(Opcode::greater, at, at.number(INT32_MIN));
      if (at.type() == DType::f64) at = apply(Opcode::lesser, at, at.number(INT32_MAX));
    }
    const Expr below = apply(linear ? Opcode::floor : Opcode::round, at);
    const Expr above = below + below.number(1);
    const Expr element =
        convert(mode_ > Mode::edge ? cast_element(below, below.type(), DType::i32, false)
                                   : convert(below, DType::i32),
                whole_);
    const auto corner = [&](Expr integer, Expr place, Expr weight) -> Corner {
      if (mode_ == Mode::constant) {
        return {
            integer,
            (place >= place.number(0)) & (place <= place.number(static_cast<double>(extent_ - 1))),
            weight};
      }
      return {integer, {}, weight};
    };
    if (mode_ > Mode::edge) {
      // The two weights sum to 1 also where `above` is no greater than `below`, beyond 2^24.
      const Expr fraction = select(at < at.number(0x1p31), at - below, at.number(0));
      const Expr rest = select(fraction > at.number(0), above - at, at.number(1));
      const Expr phase = phase_of(element);
      const Expr next =
          select(equals(phase, phase.bits(period() - 1)), phase.bits(0), phase + phase.bits(1));
      if (!linear) return {{folded(phase)}};
      return {{folded(phase), {}, rest}, {folded(next), {}, fraction}};
    }
    if (!linear) return {corner(element, below, {})};
    Expr fraction = at - below;
    Expr rest = above - at;
    Expr next = element + element.bits(1);
    if (mode_ == Mode::edge) next = minimum(next, next.bits(extent_ - 1));
    if (mode_ == Mode::constant) {
      const Expr near = (at > at.number(-1)) & (at < at.number(static_cast<double>(extent_)));
      fraction = select(near, fraction, at.number(0));
      rest = select(near, rest, at.number(1));
    }
    return {corner(element, below, rest), corner(next, above, fraction)};
  }

 private:
  std::int64_t period() const {
    return mode_ == Mode::wrap        ? extent_
           : mode_ == Mode::symmetric ? 2 * extent_
                                      : std::max<std::int64_t>(2 * extent_ - 2, 1);
  }
  Expr phase_of(Expr at) const { return at - at / at.bits(period()) * at.bits(period()); }
  Expr folded(Expr phase) const {
    if (mode_ == Mode::wrap) return phase;
    return minimum(phase, phase.bits(period() - (mode_ == Mode::symmetric ? 1 : 0)) - phase);
  }

  Corner of_integer(Expr at) const {
    if (mode_ == Mode::constant) return {at, (at >= at.bits(0)) & (at < at.bits(extent_))};
    if (mode_ == Mode::edge) return {minimum(maximum(at, at.bits(0)), at.bits(extent_ - 1))};
    return {folded(phase_of(at))};
  }

  std::int64_t extent_;
  Mode mode_;
  DType whole_;
};

struct Sampling {
  Type type;
  Shape shape;  // Of x.
  int first = 0;
  int count = 0;
  int spread = 0;  // The rank of the coordinates.
  bool linear = false;
  std::vector<Mode> modes;
  std::uint64_t fill = 0;

  int domain_axis(int axis) const { return axis < first ? axis : axis - count + spread; }
  // Whether all channels of a pixel come with one load.
  bool loads_pixels() const {
    return first + count < shape.rank() && shape.back() > 1 &&
           shape.back() * size_of(type.dtype) <= 4;
  }
};

class SampleWriter {
 public:
  SampleWriter(const Sampling& sampling, std::span<const Value> inputs)
      : sampling_(sampling),
        stored_(in_memory(sampling.type.dtype)),
        view_(builder_.tap(view_type, {0})) {
    bool blends = false;
    for (int k = 0; k < sampling.count; ++k) {
      const DType type = inputs[k + 1].type().dtype;
      const AxisSampler sampler(sampling.shape[sampling.first + k], sampling.modes[k]);
      axes_.push_back(
          sampler.corners(unpacked(builder_.tap(type, {k + 1}), type), sampling.linear));
      blends |= axes_.back().size() > 1;
    }
    const bool single = size_of(stored_) < 4 || stored_ == DType::f32;
    if (blends) blended_ = single ? DType::f32 : DType::f64;
  }

  Expression write() {
    Expr offset = builder_.constant(DType::i64, 0);
    for (int axis = 0; axis < sampling_.shape.rank(); ++axis) {
      if (axis >= sampling_.first && axis < sampling_.first + sampling_.count) continue;
      const bool is_pixel = axis + 1 == sampling_.shape.rank() && sampling_.loads_pixels();
      if (!is_pixel) offset = offset + locate(view_, axis, index_on(axis));
    }
    Expr result = volume(sampling_.shape) == 0 ? builder_.constant(stored_, sampling_.fill)
                                               : blend(0, offset, {});
    if (blended_ && result.type() != stored_)
      result = cast_element(result, *blended_, stored_, true);
    return builder_.finish({&result.id, 1});
  }

 private:
  Expr index_on(int axis) {
    return builder_.index(sampling_.shape[axis] <= INT32_MAX ? DType::i32 : DType::i64,
                          sampling_.domain_axis(axis));
  }

  // The border is chosen before the channels are taken apart, so that they share the choice.
  Expr element_at(Expr offset, Expr inside) {
    const int size = size_of(stored_);
    const int channels = sampling_.loads_pixels() ? static_cast<int>(sampling_.shape.back()) : 1;
    Expr word = load(view_, offset, size, channels);
    std::uint64_t fill = 0;
    for (int k = 0; k < channels; ++k) fill |= sampling_.fill << 8 * size * k;
    if (inside.id >= 0) word = select(inside, word, word.bits(fill));
    if (channels > 1) {
      const int last = sampling_.shape.rank() - 1;
      const Expr before = convert(locate(view_, last, index_on(last)), DType::u32);
      word = apply(Opcode::shr, word, before << 3 & word.bits(31));
    }
    const Expr element = reinterpret(convert(word, integer_type(size, false)), stored_);
    return blended_ ? cast_element(element, stored_, *blended_, false) : element;
  }

  // Over the sampled axes from k on.
  Expr blend(int k, Expr offset, Expr inside) {
    if (k == sampling_.count) return element_at(offset, inside);
    std::vector<Expr> values;
    for (const Corner& corner : axes_[k]) {
      const Expr both = corner.inside.id < 0 ? inside
                        : inside.id < 0      ? corner.inside
                                             : inside & corner.inside;
      values.push_back(
          blend(k + 1, offset + locate(view_, sampling_.first + k, corner.element), both));
    }
    if (values.size() == 1) return values[0];
    const Expr weight = convert(axes_[k][1].weight, *blended_);
    if (!is_float(stored_)) return apply(Opcode::fma, values[1] - values[0], weight, values[0]);
    // A corner of weight 0 adds nothing, even if it is infinite.
    const Expr sum =
        apply(Opcode::fma, values[1], weight, values[0] * convert(axes_[k][0].weight, *blended_));
    return select(equals(weight, weight.number(0)), values[0], sum);
  }

  const Sampling& sampling_;
  DType stored_;
  ExpressionBuilder builder_;
  Expr view_;
  std::vector<std::vector<Corner>> axes_;
  std::optional<DType> blended_;  // The float in which corners are blended, if any are.
};

Sampling read_sampling(OpArgs& args) {
  if (args.inputs().size() < 2) {
    fail(ErrorCode::invalid_argument, "needs a tensor and at least one coordinate, but has ",
         args.inputs().size(), " input");
  }
  const Value& x = args.input(0);
  Sampling sampling{x.type(), x.shape(), checked_axis(args.integer("axis"), x),
                    static_cast<int>(args.inputs().size()) - 1};
  if (sampling.first + sampling.count > sampling.shape.rank()) {
    fail(ErrorCode::invalid_argument, "has ", sampling.count, " coordinates, but ", describe(x),
         " has only ", sampling.shape.rank() - sampling.first, " axes from axis ", sampling.first,
         " on");
  }
  for (const Value& coordinate : args.inputs().subspan(1)) expect_arithmetic(coordinate);
  sampling.linear = read_choice(args, "mode", {"nearest", "linear"}) == 1;
  if (sampling.linear) expect_arithmetic(x);
  if (sampling.linear && is_integer(x.type().dtype) && size_of(x.type().dtype) == 8) {
    fail(ErrorCode::invalid_argument, "mode \"linear\" cannot blend the 64-bit integers of ",
         describe(x), " exactly; cast it first");
  }
  sampling.modes = read_modes(args, "border", sampling.count);
  if (std::count(sampling.modes.begin(), sampling.modes.end(), Mode::undefined) > 0) {
    fail(ErrorCode::invalid_argument,
         "the border cannot be \"undefined\", since validity cannot depend on the coordinates' "
         "values");
  }
  sampling.fill = read_element(args, "value", x.type());
  return sampling;
}

}  // namespace

Operation sample_op(OpArgs& args) {
  Sampling sampling = read_sampling(args);
  const Shape spread = broadcast_shape(args.inputs().subspan(1));
  sampling.spread = spread.rank();
  Shape output;
  std::vector<Read> reads(args.inputs().size());
  for (int axis = 0; axis < sampling.shape.rank(); ++axis) {
    const bool sampled = axis >= sampling.first && axis < sampling.first + sampling.count;
    for (int k = 0; axis == sampling.first && k < spread.rank(); ++k) output.push_back(spread[k]);
    if (!sampled) output.push_back(sampling.shape[axis]);
    reads[0].window.push_back(sampled ? AxisWindow::whole()
                                      : AxisWindow{.domain_axis = sampling.domain_axis(axis)});
  }
  for (int k = 0; k < sampling.count; ++k) {
    if (sampling.shape[sampling.first + k] == 0 && sampling.modes[k] != Mode::constant &&
        volume(output) > 0) {
      fail(ErrorCode::invalid_argument, "axis ", sampling.first + k, " of ",
           describe(args.input(0)), " is empty, so only a constant border can be read");
    }
    const Shape shape = args.input(k + 1).shape();
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const int own = axis + spread.rank() - shape.rank();
      reads[k + 1].window.push_back(shape[axis] == spread[own]
                                        ? AxisWindow{.domain_axis = sampling.first + own}
                                        : AxisWindow::fixed({0, 1}));
    }
  }
  if (sampling.shape.rank() == 1 && sampling.shape[0] >= byte_table_size &&
      size_of(sampling.type.dtype) == 1 && args.input(1).type() == DType::u8) {
    return compute(args, byte_table_kernel(std::move(reads), sampling.type, output));
  }
  return expression_operation(args, SampleWriter(sampling, args.inputs()).write(), std::move(reads),
                              sampling.type, output);
}

OpFamily sample_family() {
  using enum FieldKind;
  return {{"sample",
           sample_op,
           "x coordinates...",
           {{"axis", integer, 0},
            {"mode", word, "nearest"},
            {"border", modes, "edge"},
            {"value", number, nullptr}},
           "Reads `x` at one coordinate for each axis from `axis` on, where element i lies at i. "
           "The coordinates are broadcast together, and their shape takes the place of those axes. "
           "`mode` is 'nearest' or 'linear'."}};
}

}  // namespace mullion::detail
