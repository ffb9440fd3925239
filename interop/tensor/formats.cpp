#include "mullion/interop/tensor/formats.h"

#include <algorithm>
#include <limits>

#include "mullion/core/detail/math.h"
#include "mullion/core/detail/memory.h"
#include "mullion/core/detail/view_access.h"

namespace mullion::detail {
namespace {

constexpr std::int64_t max_image_pixels = std::int64_t{1} << 28;
constexpr std::int64_t max_image_side = std::int64_t{1} << 20;

bool is_row_major(const AnyView& view) {
  const Index dense = dense_strides(view.shape());
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.box()[axis].extent() > 1 && view.strides()[axis] != dense[axis]) return false;
  }
  return true;
}

}  // namespace

Tensor Decoder::read_whole() {
  const StreamFormat stored = format();
  const std::int64_t size = dense_bytes(stored.type.dtype, stored.shape);
  if (size >= io_piece_bytes) expect_memory(static_cast<double>(size), "holding it whole");
  Tensor tensor(stored.type, stored.shape);
  read(tensor.view());
  return tensor;
}

std::int64_t dense_bytes(DType dtype, const Shape& shape) {
  return checked_mul(volume(shape), size_of(dtype));
}

void expect_holdable(std::int64_t height, std::int64_t width, std::string_view advice) {
  if (std::max(height, width) > max_image_side || height * width > max_image_pixels) {
    fail(ErrorCode::limit, "an image of ", width, " x ", height, " is over the limit of ",
         max_image_pixels, " pixels, or ", max_image_side, " on a side, for one that is held whole",
         advice);
  }
}

std::int64_t image_channels(const Shape& shape, std::int64_t longest) {
  if (shape.rank() != 2 && shape.rank() != 3) return 0;
  if (std::min(shape[0], shape[1]) < 1 || std::max(shape[0], shape[1]) > longest) return 0;
  return shape.rank() == 2 ? 1 : std::max<std::int64_t>(shape[2], 0);
}

AnyView with_unit_axes(const AnyView& dense, bool first, bool last) {
  Box box;
  if (first) box.push_back({0, 1});
  for (const Interval span : dense.box()) box.push_back(span);
  if (last) box.push_back({0, 1});
  AnyView view = dense;
  ViewAccess::box(view) = box;
  ViewAccess::strides(view) = dense_strides(shape_of(box));
  return view;
}

void expect_stream_view(const AnyView& view, const StreamFormat& format, std::int64_t next) {
  Shape shape = format.shape;
  if (has_open_end(shape)) shape[0] = std::numeric_limits<std::int64_t>::max();
  Box whole;
  for (const std::int64_t extent : shape) whole.push_back({0, extent});
  const Box& box = view.box();
  if (view.dtype() != format.type.dtype || box.rank() != whole.rank() || !contains(whole, box)) {
    fail(ErrorCode::out_of_range, "a view of ", view.type(), " at ", box, " is no part of its ",
         describe(format.type, format.shape));
  }
  if (is_empty(box)) return;
  if (view.data() == nullptr || !is_row_major(view)) {
    fail(ErrorCode::invalid_argument, "it takes dense, row-major views, but that of ", box,
         " has the strides ", view.strides());
  }
  if (!format.forwards) return;
  whole[0] = {next, box[0].hi};
  if (box != whole) {
    fail(ErrorCode::invalid_argument, "it goes forwards in whole rows, and is at row ", next,
         ", so it cannot take ", box);
  }
}

}  // namespace mullion::detail
