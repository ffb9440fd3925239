// pad, unpad, crop_or_pad and align.
#include <algorithm>
#include <limits>

#include "mullion/core/detail/math.h"
#include "mullion/kernels/movement/movement.h"
#include "mullion/windows/detail/pad_map.h"

namespace mullion::detail {
namespace {

// A pad, with an entry for every axis of its input.
class PadBuilder {
 public:
  // Messages show the widths times `sign`, which is how the user wrote them.
  explicit PadBuilder(const Value& x, int sign = 1)
      : x_(x),
        sign_(sign),
        shape_(x.shape()),
        pads_(Padding::filled(shape_.rank(), {})),
        modes_(PerAxis<Mode>::filled(shape_.rank(), Mode::constant)),
        interior_(Index::filled(shape_.rank(), 0)) {}

  void set(int axis, Margin pad, Mode mode = Mode::constant, std::int64_t gap = 0) {
    pads_[axis] = pad;
    modes_[axis] = mode;
    interior_[axis] = gap;
    check_mode(axis);
    check_widths(axis);
  }

  Operation finish(std::uint64_t fill_bits) const {
    return moved(x_, pad_map(shape_, pads_, modes_, fill_bits, interior_));
  }

 private:
  std::string place(int axis) const { return text("axis ", axis, " of ", describe(x_)); }

  void check_mode(int axis) const {
    if (modes_[axis] == Mode::undefined) {
      fail(ErrorCode::invalid_argument, R"(mode "undefined" is only for the borders of windows)");
    }
    if (interior_[axis] < 0) {
      fail(ErrorCode::invalid_argument, "interior padding of ", interior_[axis], " on ",
           place(axis), " is negative");
    }
    if (interior_[axis] > 0 && modes_[axis] != Mode::constant) {
      fail(ErrorCode::invalid_argument, "interior padding needs constant mode, but ", place(axis),
           " has ", modes_[axis]);
    }
  }

  void check_widths(int axis) const {
    const Margin pad = pads_[axis];
    std::int64_t extent = shape_[axis];
    std::int64_t gaps = 0;
    if (extent > 1 && (__builtin_mul_overflow(extent - 1, interior_[axis], &gaps) ||
                       __builtin_add_overflow(extent, gaps, &extent))) {
      fail(ErrorCode::limit, "interior padding of ", interior_[axis], " on ", place(axis),
           " overflows 63 bits");
    }
    std::int64_t kept = extent + std::min<std::int64_t>(pad.before, 0);
    if (kept >= 0) kept += std::min<std::int64_t>(pad.after, 0);
    if (kept < 0) {
      fail(ErrorCode::invalid_argument, "widths [", sign_ * pad.before, ", ", sign_ * pad.after,
           "] crop more than the ", extent, " elements on ", place(axis));
    }
    if (kept == 0 && modes_[axis] != Mode::constant && (pad.before > 0 || pad.after > 0)) {
      fail(ErrorCode::invalid_argument, place(axis), extent == 0 ? " is" : " is cropped to be",
           " empty, so it takes only constant padding, not ", modes_[axis]);
    }
    if (__builtin_add_overflow(kept, std::max<std::int64_t>(pad.before, 0), &kept) ||
        __builtin_add_overflow(kept, std::max<std::int64_t>(pad.after, 0), &kept)) {
      fail(ErrorCode::limit, "padding ", place(axis), " by [", pad.before, ", ", pad.after,
           "] overflows 63 bits");
    }
  }

  const Value& x_;
  int sign_;
  Shape shape_;
  Padding pads_;
  PerAxis<Mode> modes_;
  Index interior_;
};

std::int64_t read_align_multiple(OpArgs& args, const Value& x) {
  if (args.has("bytes") == args.has("multiple")) {
    fail(ErrorCode::invalid_argument, R"(needs exactly one of the fields "bytes" and "multiple")");
  }
  if (args.has("multiple")) return read_at_least(args, "multiple", 1);
  const std::int64_t bytes = read_at_least(args, "bytes", 1);
  const int size = size_of(x.type().dtype);
  if (bytes % size != 0) {
    fail(ErrorCode::invalid_argument, bytes, " bytes are not a multiple of the ", size,
         "-byte elements of ", describe(x));
  }
  return bytes / size;
}

}  // namespace

Operation pad_op(OpArgs& args) {
  const Value& x = only_input(args);
  const std::vector<Margin> pads = read_margins(args, "pads");
  const std::vector<int> axes = read_axes(args, x, pads.size());
  const std::vector<std::int64_t> interior = read_per_axis(args, "interior", pads.size(), 0);
  const std::vector<Mode> modes = read_modes(args, "mode", pads.size());
  PadBuilder builder(x);
  for (std::size_t k = 0; k < pads.size(); ++k) {
    builder.set(axes[k], pads[k], modes[k], interior[k]);
  }
  return builder.finish(read_element(args, "value", x.type()));
}

Operation unpad_op(OpArgs& args) {
  const Value& x = only_input(args);
  const std::vector<Margin> pads = read_margins(args, "pads");
  const std::vector<int> axes = read_axes(args, x, pads.size());
  PadBuilder builder(x, -1);
  for (std::size_t k = 0; k < pads.size(); ++k) {
    // Undoing a crop pads. The lowest integer has no negative, and overflows either way.
    const auto undo = [](std::int64_t width) {
      return -std::max(width, -std::numeric_limits<std::int64_t>::max());
    };
    builder.set(axes[k], {undo(pads[k].before), undo(pads[k].after)});
  }
  return builder.finish(read_element(args, "value", x.type()));
}

Operation crop_or_pad_op(OpArgs& args) {
  const Value& x = only_input(args);
  const Shape sizes = read_shape(args, "sizes");
  const std::vector<int> axes = read_axes(args, x, sizes.rank());
  const std::vector<Mode> modes = read_modes(args, "mode", axes.size());
  PadBuilder builder(x);
  for (int k = 0; k < sizes.rank(); ++k) {
    const std::int64_t growth = sizes[k] - x.shape()[axes[k]];
    builder.set(axes[k], {growth / 2, growth - growth / 2}, modes[k]);
  }
  return builder.finish(read_element(args, "value", x.type()));
}

Operation align_op(OpArgs& args) {
  const Value& x = only_input(args);
  const std::int64_t multiple = read_align_multiple(args, x);
  const int axis = checked_axis(args.integer("axis"), x);
  const std::int64_t before = read_at_least(args, "before", 0);
  PadBuilder builder(x);
  builder.set(axis, {before, floor_mod(-checked_add(before, x.shape()[axis]), multiple)});
  return builder.finish(read_element(args, "value", x.type()));
}

}  // namespace mullion::detail
