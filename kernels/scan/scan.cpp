// The scan op: its fields, and its windows.
#include <cmath>
#include <utility>

#include "mullion/core/detail/text.h"
#include "mullion/core/detail/view_access.h"
#include "mullion/kernels/detail/op.h"
#include "mullion/kernels/ops.h"
#include "mullion/kernels/scan/carried_scan.h"

namespace mullion::detail {
namespace {

double read_decay(OpArgs& args, const Value& x) {
  const Scalar given = args.number("decay");
  const DType type = x.type().dtype;
  const double decay =
      type == DType::f32 ? static_cast<float>(given.to_double()) : given.to_double();
  if (!is_float(type) && decay != 1) {
    fail(ErrorCode::invalid_argument, "a decay of ", given, " needs floats, but got ", describe(x),
         "; cast it to f32 or f64");
  }
  if (!std::isfinite(decay)) {
    fail(ErrorCode::invalid_argument, "field \"decay\" is ", given, ", which is no finite ", type);
  }
  return decay;
}

void scan_whole(const Scan& scan, const Call& call) {
  const AnyView& in = call.inputs[0];
  const AnyView& out = call.outputs[0];
  const int size = size_of(scan.type);
  ScanTile tile{.scan = scan, .in = ViewAccess::bytes(in), .out = ViewAccess::bytes(out)};
  for (int axis = in.rank() - 1; axis >= 0; --axis) {
    const ReduceLoop loop{call.tile[axis].extent(), in.strides()[axis] * size,
                          out.strides()[axis] * size};
    if (axis == scan.axis) {
      tile.along = loop;
    } else {
      tile.sequences.add(loop);
    }
  }
  scan_tile(tile);
}

// Where too few sequences lie side by side, the rest come from the axis before the scanned one.
Compute::Band band_of_sequences(const Shape& shape, int axis) {
  if (volume(shape) == 0) return {};
  std::int64_t neighbours = 1;
  for (int inner = axis + 1; inner < shape.rank(); ++inner) neighbours *= shape[inner];
  int rows = axis - 1;
  while (rows >= 0 && shape[rows] == 1) --rows;
  if (rows < 0 || neighbours >= ScanStarts::count) return {};
  return {rows, static_cast<int>(ceil_div(ScanStarts::count, neighbours))};
}

}  // namespace

Operation scan_op(OpArgs& args) {
  args.expect_inputs(1);
  const Value& x = args.input(0);
  expect_arithmetic(x);
  if (is_half(x)) return {.in_f32 = true};
  Scan scan{.type = x.type().dtype,
            .axis = checked_axis(args.integer("axis"), x),
            .reverse = args.flag("reverse"),
            .decay = read_decay(args, x)};
  scan.recurrence = find_recurrence(scan.type, scan.decay);
  scan.row_recurrence = find_row_recurrence(scan.type, scan.decay);

  const Compute::Band band = band_of_sequences(x.shape(), scan.axis);
  const double cost = band.axis >= 0 ? 0.2 : 0.012 * size_of(scan.type);
  // Not nested in the kernel's braces, where GCC 12 destroys it twice if a later field throws.
  const KernelOptions options{.unsplit_axes = {scan.axis}, .in_place = true, .cost = cost};
  Operation operation =
      compute(args, {.reads = {Read{}},
                     .writes = {{x.type(), x.shape()}},
                     .options = options,
                     .run = [scan](const Call& call) { scan_whole(scan, call); }});
  auto& whole = std::get<Compute>(operation.body);
  whole.band = band;
  whole.running = {scan.axis, scan.reverse};
  whole.carry = carry_scan(whole, scan);
  return operation;
}

Value apply_scan(const Value& x, int axis, const ScanOptions& options) {
  Attributes attributes = {{"axis", axis}};
  if (options.decay != 1) attributes.emplace_back("decay", options.decay);
  if (options.reverse) attributes.emplace_back("reverse", true);
  return apply_built_in("scan", {x}, std::move(attributes))[0];
}

OpFamily scan_family() {
  using enum FieldKind;
  return {{"scan",
           scan_op,
           "x",
           {{"axis", integer}, {"decay", number, 1}, {"reverse", flag, false}},
           "y[i] = x[i] + decay * y[i - 1] along an axis, or from its far end. For integers "
           "`decay` is 1."}};
}

}  // namespace mullion::detail
