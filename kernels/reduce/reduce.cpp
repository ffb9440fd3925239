// The reduce op: its fields, and what it refuses.
#include "mullion/kernels/reduce/reduce.h"

#include <cstring>
#include <utility>

#include "mullion/core/detail/text.h"
#include "mullion/core/detail/walk.h"

namespace mullion {
namespace detail {
namespace {

void write_zeros(const Call& call) {
  const AnyView& out = call.outputs[0];
  const std::int64_t row = out.rank() == 0 ? 1 : out.box().back().extent();
  for_each_row(out.box(), [&](const Index& first) {
    std::memset(address(out, first), 0, row * size_of(out.dtype()));
  });
}

void check_reduction(const Value& x, Reduction kind, const std::vector<int>& axes) {
  expect_arithmetic(x);
  if (kind == Reduction::mean && !is_float(x.type().dtype)) {
    fail(ErrorCode::invalid_argument, "a mean needs floats, but got ", describe(x),
         "; cast it to f32 or f64");
  }
  for (const int axis : axes) {
    if (kind != Reduction::sum && x.shape()[axis] == 0) {
      fail(ErrorCode::invalid_argument, "axis ", axis, " of ", describe(x),
           " is empty, and only a sum has a value over no elements");
    }
  }
}

}  // namespace

// In the graph it has an empty domain, so that it demands nothing and is valid everywhere.
Operation zeros_operation(const OpArgs& args, const Type& type, const Shape& shape) {
  Compute zeros = resolve({.writes = {{type, shape}}, .domain = shape, .run = write_zeros}, {});
  Compute nothing{.domain = {0}, .step = {1}, .max_tile = {0}, .unsplit = {false}};
  const auto whole = [](const Shape& extents) {
    PerAxis<Axis> axes;
    for (const std::int64_t extent : extents) axes.push_back({.size = extent});
    return plain_access(axes);
  };
  for (const Value& input : args.inputs()) nothing.reads.push_back(whole(input.shape()));
  nothing.writes = {whole(shape)};
  const int output = static_cast<int>(args.inputs().size());
  nothing.carry = std::make_shared<const Carry>(Carry{.parts = {{{}, {output}, std::move(zeros)}}});
  return {std::move(nothing), {{{}, type, shape}}};
}

Operation reduce_op(OpArgs& args) {
  args.expect_inputs(1);
  const Value& x = args.input(0);
  constexpr Reduction kinds[] = {Reduction::sum, Reduction::mean, Reduction::max,
                                 Reduction::min, Reduction::max,  Reduction::min};
  const int choice = read_choice(args, "kind", {"sum", "mean", "max", "min", "argmax", "argmin"});
  const bool position = choice >= 4;
  const std::vector<int> listed = read_axes(args, x, args.integers("axes").size());
  if (position && listed.size() != 1) {
    fail(ErrorCode::invalid_argument, "a position is along one axis, but field \"axes\" has ",
         listed.size(), "; reshape ", describe(x), " to join them");
  }
  check_reduction(x, kinds[choice], listed);
  if (is_half(x)) return {.in_f32 = true};

  auto reduced = PerAxis<bool>::filled(x.shape().rank(), false);
  for (const int axis : listed) reduced[axis] = true;
  const ReducedAxes axes(x.shape(), reduced, args.flag("keep_dims"));
  if (axes.length == 0) return zeros_operation(args, position ? DType::i64 : x.type(), axes.result);
  return (position ? position_operation : fold_operation)(args, axes, kinds[choice]);
}

OpFamily reduce_family() {
  using enum FieldKind;
  return {{"reduce",
           reduce_op,
           "x",
           {{"kind", word}, {"axes", integers}, {"keep_dims", flag, false}},
           "The 'sum', 'max', 'min' or, for floats, 'mean' over exactly these axes. 'argmax' and "
           "'argmin' take one axis, and give the first such index as i64."}};
}

Value apply_position(std::string_view kind, const Value& x, int axis, bool keep_dims) {
  Attributes attributes = {{"kind", std::string(kind)}, {"axes", Attribute::List{axis}}};
  if (keep_dims) attributes.emplace_back("keep_dims", true);
  return apply_built_in("reduce", {x}, std::move(attributes))[0];
}

}  // namespace detail

Value reduce(const Value& x, Reduction kind, const Axes& axes, const ReduceOptions& options) {
  constexpr const char* kinds[] = {"sum", "mean", "max", "min", "median"};
  const auto index = static_cast<std::size_t>(kind);
  Attributes attributes = {{"kind", index < std::size(kinds) ? kinds[index] : "?"},
                           {"axes", Attribute::List(axes.begin(), axes.end())}};
  if (options.keep_dims) attributes.emplace_back("keep_dims", true);
  return detail::apply_built_in("reduce", {x}, std::move(attributes))[0];
}

}  // namespace mullion
