// conv, conv_transpose and matmul: their fields, what they refuse, and their windows in the graph.
#include <utility>

#include "mullion/core/detail/text.h"
#include "mullion/kernels/dense/planes.h"
#include "mullion/kernels/dense_ops.h"
#include "mullion/kernels/detail/op.h"
#include "mullion/kernels/services.h"
#include "mullion/windows/detail/broadcast.h"
#include "mullion/windows/expression/builder.h"

namespace mullion::detail {
namespace {

// An op that the planner always replaces, so that it needs no function.
Operation lowered_operation(const OpArgs& args, std::vector<Read> reads, const Shape& shape,
                            Adaptation adaptation) {
  Operation operation = compute(args, {.reads = std::move(reads),
                                       .writes = {{args.input(0).type(), shape}},
                                       .domain = shape,
                                       .run = [](const Call& /*call*/) {}});
  auto& made = std::get<Compute>(operation.body);
  made.kernel.run = nullptr;
  made.adaptation = std::make_shared<const Adaptation>(std::move(adaptation));
  return operation;
}

void check_conv_operands(const OpArgs& args) {
  const std::size_t count = args.inputs().size();
  if (count != 2 && count != 3) {
    fail(ErrorCode::invalid_argument, "needs x, weights and maybe a bias, but has ", count,
         count == 1 ? " input" : " inputs");
  }
  for (const Value& input : args.inputs()) {
    if (input.type() == Type(DType::f32)) continue;
    fail(ErrorCode::invalid_argument, "needs f32, but got ", describe(input), "; cast it first");
  }
  const Value& x = args.input(0);
  const int rank = x.shape().rank();
  if (rank < 3 || rank > 2 + most_tap_axes) {
    fail(ErrorCode::invalid_argument, "needs a batch, channels and 1 to ", most_tap_axes,
         " spatial axes, but got ", describe(x));
  }
  if (args.input(1).shape().rank() != rank) {
    fail(ErrorCode::invalid_argument, "the weights ", describe(args.input(1)), " need ", rank,
         " axes, like ", describe(x));
  }
}

void read_channels(OpArgs& args, Layer& layer) {
  const Value& x = args.input(0);
  const Value& weights = args.input(1);
  const std::int64_t groups = layer.groups = args.integer("groups");
  if (groups < 1) fail(ErrorCode::invalid_argument, "\"groups\" must be positive, not ", groups);
  for (const auto& [value, axis] : {std::pair(x, 1), std::pair(weights, 0)}) {
    if (value.shape()[axis] % groups == 0) continue;
    fail(ErrorCode::invalid_argument, groups, " groups do not divide axis ", axis, " of ",
         describe(value));
  }
  layer.inputs = x.shape()[1] / groups;
  layer.outputs = layer.transposed ? weights.shape()[1] : weights.shape()[0] / groups;
  const int axis = layer.transposed ? 0 : 1;
  const std::int64_t needed = layer.transposed ? x.shape()[1] : layer.inputs;
  if (weights.shape()[axis] != needed) {
    fail(ErrorCode::invalid_argument, "axis ", axis, " of the weights ", describe(weights),
         " needs an extent of ", needed, ", for the channels of ", describe(x),
         groups > 1 ? text(" in ", groups, " groups") : "");
  }
  const Shape channels = {checked_mul(groups, layer.outputs)};
  if (args.inputs().size() > 2 && args.input(2).shape() != channels) {
    fail(ErrorCode::invalid_argument, "the bias ", describe(args.input(2)), " needs the shape ",
         channels, ", with an element for each output channel");
  }
}

std::vector<std::int64_t> read_at_least(OpArgs& args, std::string_view field, std::size_t count,
                                        std::int64_t least) {
  std::vector<std::int64_t> values = read_per_axis(args, field, count, least);
  for (const std::int64_t value : values) {
    if (value >= least) continue;
    fail(ErrorCode::invalid_argument, "field ", quote(field), " needs entries of ", least,
         " or more, but has ", value);
  }
  return values;
}

std::vector<Margin> read_conv_pads(OpArgs& args, std::size_t count, bool may_be_negative) {
  if (!args.has("pads")) return std::vector<Margin>(count);
  std::vector<Margin> pads = read_margins(args, "pads");
  expect_entries("pads", pads.size(), count);
  for (const auto [before, after] : pads) {
    if (may_be_negative || std::min(before, after) >= 0) continue;
    fail(ErrorCode::invalid_argument, "field \"pads\" has the negative width ",
         std::min(before, after), "; slice ", describe(args.input(0)), " instead");
  }
  return pads;
}

// `more` is the output padding.
std::int64_t conv_extent(const Value& x, int axis, const TapAxis& taps, Margin pads,
                         std::optional<std::int64_t> more) {
  const std::int64_t extent = x.shape()[axis];
  const std::int64_t span = checked_add(checked_mul(taps.size - 1, taps.dilation), 1);
  const std::int64_t both = checked_add(pads.before, pads.after);
  if (more) {
    const std::int64_t full = checked_add(checked_mul(extent - 1, taps.stride), span);
    checked_add(checked_add(pads.before, -span), taps.stride);  // The window's offset.
    const std::int64_t left = checked_add(checked_add(full, *more), checked_mul(both, -1));
    if (left >= 0) return left;
    fail(ErrorCode::invalid_argument, "the pads take ", both, " elements from axis ", axis,
         ", which has only ", full + *more);
  }
  const std::int64_t padded = checked_add(extent, both);
  if (padded >= span) return (padded - span) / taps.stride + 1;
  fail(ErrorCode::invalid_argument, "the kernel spans ", span, " elements, but axis ", axis, " of ",
       describe(x), " has only ", padded, " with its pads");
}

// Returns the shape of the result.
Shape read_tap_axes(OpArgs& args, Layer& layer) {
  const Value& x = args.input(0);
  const int count = x.shape().rank() - 2;
  const std::vector<Margin> pads = read_conv_pads(args, count, layer.transposed);
  const std::vector<std::int64_t> strides = read_at_least(args, "strides", count, 1);
  const std::vector<std::int64_t> dilations = read_at_least(args, "dilations", count, 1);
  const std::vector<std::int64_t> more = read_at_least(args, "output_padding", count, 0);
  Shape shape = {x.shape()[0], layer.groups * layer.outputs};
  for (int a = 0; a < count; ++a) {
    const std::int64_t size = args.input(1).shape()[2 + a];
    if (size == 0) {
      fail(ErrorCode::invalid_argument, "axis ", 2 + a, " of the weights ", describe(args.input(1)),
           " is empty");
    }
    layer.axes.push_back({size, strides[a], dilations[a], pads[a].before});
    shape.push_back(conv_extent(x, 2 + a, layer.axes.back(), pads[a],
                                layer.transposed ? std::optional(more[a]) : std::nullopt));
    // It would only be the step to a pixel that is not there, and might overflow as an address.
    if (shape.back() == 1 && !layer.transposed) layer.axes.back().stride = 1;
    if (size == 1) layer.axes.back().dilation = 1;
  }
  return shape;
}

Border read_conv_border(OpArgs& args, const Layer& layer) {
  if (layer.transposed) return {PerAxis<Mode>::filled(layer.axes.rank(), Mode::constant)};
  const std::vector<Mode> modes = read_modes(args, "border", layer.axes.rank());
  Border border{PerAxis<Mode>(modes)};
  if (args.has("value")) border.value = args.number("value");
  return border;
}

// No window can follow groups of several channels, so each output then seems to read all.
std::vector<Read> conv_reads(const OpArgs& args, const Layer& layer) {
  const AxisWindow per_group{.domain_axis = 1, .divisor = std::max<std::int64_t>(layer.outputs, 1)};
  const AxisWindow per_channel{.domain_axis = 1};
  Read x{{layer.inputs == 1 ? per_group : AxisWindow::whole()},
         {{Mode::undefined}, layer.border.value}};
  for (int a = 0; a < layer.axes.rank(); ++a) {
    x.window.push_back(layer.axes[a].window(layer.transposed));
    x.border.modes.push_back(layer.border.modes[a]);
  }
  Read weights{whole(layer.shape.rank())};
  if (!layer.transposed || layer.groups == 1)
    weights.window[layer.transposed ? 1 : 0] = per_channel;
  std::vector<Read> reads = {x, weights};
  if (args.inputs().size() > 2) reads.push_back({{per_channel}});
  return reads;
}

Value lower_conv(Layer layer, std::span<const Value> inputs, const Target& target) {
  layer.input = inputs[0].shape();
  layer.clips = should_clip(layer);
  const Packing packing(layer, DType::f32);
  return add_layer(layer, packing, inputs[0], add_packing(layer, packing, inputs.subspan(1)),
                   target);
}

template <bool transposed>
Operation conv_op(OpArgs& args) {
  check_conv_operands(args);
  Layer layer{.op = transposed ? "conv_transpose" : "conv", .transposed = transposed};
  read_channels(args, layer);
  const Shape shape = read_tap_axes(args, layer);
  layer.shape = with_channels_last(shape);
  layer.border = read_conv_border(args, layer);
  const Kernel declared{
      .reads = conv_reads(args, layer), .writes = {{DType::f32, shape}}, .domain = shape};
  const bool planar = prefers_planes(layer);
  const auto lower = [=](std::span<const Value> inputs, const Target& target) {
    return planar ? add_planar_conv(layer, declared, inputs, target)
                  : lower_conv(layer, inputs, target);
  };
  Operation operation =
      lowered_operation(args, declared.reads, shape, {.lower = lower, .channels_last = !planar});
  std::vector<Access>& reads = std::get<Compute>(operation.body).reads;
  reads[0].loose = transposed || (layer.groups > 1 && layer.inputs > 1);
  reads[1].loose = transposed;
  return operation;
}

void check_matrices(const Value& a, const Value& b) {
  for (const Value& x : {a, b}) {
    if (!is_float(x.type().dtype))
      fail(ErrorCode::invalid_argument, "needs floats, but got ", describe(x), "; cast it first");
    if (x.shape().rank() < 2) {
      fail(ErrorCode::invalid_argument, "needs 2 axes or more, but got ", describe(x),
           "; reshape it to a row or a column");
    }
  }
  if (a.type() != b.type()) {
    fail(ErrorCode::invalid_argument, describe(a), " and ", describe(b),
         " differ in type; cast one of them");
  }
  if (a.shape().back() == b.shape()[b.shape().rank() - 2]) return;
  fail(ErrorCode::invalid_argument, describe(a), " has ", a.shape().back(), " columns, but ",
       describe(b), " has ", b.shape()[b.shape().rank() - 2], " rows");
}

Shape batch_of(const Shape& matrices) {
  return Shape(std::span(matrices.begin(), matrices.end() - 2));
}

// With these axes before its last two.
Value with_batch(const Value& x, Shape shape) {
  const Shape own = x.shape();
  for (const int back : {2, 1}) shape.push_back(own[own.rank() - back]);
  return shape == own ? x : apply_built_in("broadcast", {x}, {{"shape", list_attribute(shape)}})[0];
}

Value converted_to(DType type, const Value& x) {
  if (x.type().dtype == type) return x;
  return apply_built_in("cast", {x}, {{"to", std::string(name_of(type))}})[0];
}

Value lower_matmul(Layer layer, const Value& a, const Value& b, const Target& target) {
  const DType type = is_half(a) ? DType::f32 : a.type().dtype;
  const Packing packing(layer, type);
  const Shape batch = batch_of(layer.shape);
  layer.batch_axes = b.shape().rank() - 2;
  Value packed = add_packing(layer, packing, std::vector{converted_to(type, b)});
  if (layer.batch_axes > 0) {
    packed = with_batch(packed, batch);
    layer.batch_axes = batch.rank();
  }
  const Value x = with_batch(converted_to(type, a), batch);
  return converted_to(a.type().dtype, add_layer(layer, packing, x, packed, target));
}

// `summed` is the axis that the product sums over, counted from the end.
Read matrix_read(const Shape& matrices, const Shape& result, int summed) {
  Read read{AccessWindow::filled(matrices.rank(), {})};
  for (int back = 3; back <= matrices.rank(); ++back) {
    if (matrices[matrices.rank() - back] == result[result.rank() - back]) continue;
    read.window[matrices.rank() - back] = AxisWindow::whole();
  }
  read.window[matrices.rank() - summed] = AxisWindow::whole();
  return read;
}

// A sum of so few products, as in a colour matrix, would leave a tile of registers nearly empty.
// Only rows of a vector or two, by one matrix for all, still suit that better than generated loops.
bool is_short_product(const Shape& a, const Shape& b) {
  const bool has_middling_rows = b.rank() == 2 && b.back() >= widest_pixel && b.back() < 64;
  return a.back() > 0 && a.back() <= most_planes && !has_middling_rows;
}

Expression short_product(DType type, const Shape& a, const Shape& b) {
  ExpressionBuilder builder;
  Expr sum = builder.constant(type, 0);
  for (std::int64_t k = 0; k < a.back(); ++k) {
    Tap left{0};
    Tap right{1};
    left.at[a.rank() - 1] = right.at[b.rank() - 2] = k;
    const Expr x = builder.tap(type, left);
    const Expr y = builder.tap(type, right);
    sum = apply(Opcode::fma, x, y, sum);
  }
  return builder.finish({&sum.id, 1});
}

Operation matmul_op(OpArgs& args) {
  args.expect_inputs(2);
  check_matrices(args.input(0), args.input(1));
  const Shape a = args.input(0).shape();
  const Shape b = args.input(1).shape();
  Shape shape = broadcast_shape(batch_of(a), batch_of(b));
  shape.push_back(a[a.rank() - 2]);
  shape.push_back(b.back());
  const std::vector<Read> reads = {matrix_read(a, shape, 1), matrix_read(b, shape, 2)};
  if (is_short_product(a, b) && !is_half(args.input(0))) {
    const Type type = args.input(0).type();
    return expression_operation(args, short_product(type.dtype, a, b), reads, type, shape);
  }
  const Layer layer{.op = "matmul", .shape = shape, .inputs = a.back(), .outputs = b.back()};
  const auto lower = [layer](std::span<const Value> inputs, const Target& target) {
    return lower_matmul(layer, inputs[0], inputs[1], target);
  };
  return lowered_operation(args, reads, shape, {.lower = lower});
}

// What both options have.
template <class Options>
Attributes conv_attributes(const Options& options) {
  Attributes attributes;
  Attribute::List pads;
  for (const auto [before, after] : options.pads) pads.emplace_back(Attribute::List{before, after});
  if (!pads.empty()) attributes.emplace_back("pads", std::move(pads));
  if (options.strides.rank() > 0)
    attributes.emplace_back("strides", list_attribute(options.strides));
  if (options.dilations.rank() > 0)
    attributes.emplace_back("dilations", list_attribute(options.dilations));
  if (options.groups != 1) attributes.emplace_back("groups", options.groups);
  return attributes;
}

}  // namespace

OpFamily dense_family() {
  using enum FieldKind;
  return {{"conv",
           conv_op<false>,
           "x weights bias?",
           {{"pads", margins, nullptr},
            {"strides", integers, nullptr},
            {"dilations", integers, nullptr},
            {"groups", integer, 1},
            {"border", modes, "constant"},
            {"value", number, nullptr}},
           "ONNX's Conv on f32: x is [batch, channels, 1 to 3 spatial axes], and the weights are "
           "[outputs, channels / groups, taps...]. `pads` has a [before, after] pair for each "
           "spatial axis, which `border` fills."},
          {"conv_transpose",
           conv_op<true>,
           "x weights bias?",
           {{"pads", margins, nullptr},
            {"strides", integers, nullptr},
            {"dilations", integers, nullptr},
            {"groups", integer, 1},
            {"output_padding", integers, nullptr}},
           "ONNX's ConvTranspose on f32. The weights are [channels, outputs / groups, taps...]. "
           "`pads` are taken from the result, and `output_padding` is added at its end."},
          {"matmul",
           matmul_op,
           "a b",
           {},
           "The matrix product over the last two axes, of floats. The other axes broadcast."}};
}

Value apply_conv(const std::vector<Value>& inputs, const ConvOptions& options) {
  Attributes attributes = conv_attributes(options);
  add_border(attributes, "border", options.border);
  return apply_built_in("conv", inputs, std::move(attributes))[0];
}

Value apply_conv_transpose(const std::vector<Value>& inputs, const ConvTransposeOptions& options) {
  Attributes attributes = conv_attributes(options);
  if (options.output_padding.rank() > 0)
    attributes.emplace_back("output_padding", list_attribute(options.output_padding));
  return apply_built_in("conv_transpose", inputs, std::move(attributes))[0];
}

Value apply_matmul(const Value& a, const Value& b) { return apply_built_in("matmul", {a, b})[0]; }

}  // namespace mullion::detail
