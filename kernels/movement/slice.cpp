// slice, split and frame: ops that select evenly spaced elements.
#include <algorithm>
#include <cmath>
#include <utility>

#include "mullion/kernels/movement/movement.h"

namespace mullion::detail {
namespace {

constexpr std::int64_t max_split_parts = 1'000'000;

// NumPy's rule for one end of a range. A backward range may end at -1, before the first element.
std::int64_t range_end(const Attribute& given, std::string_view field, std::int64_t open,
                       Interval limits, std::int64_t extent) {
  if (std::holds_alternative<std::monostate>(given.value)) return open;
  const auto* number = std::get_if<Scalar>(&given.value);
  if (number != nullptr && std::abs(number->to_double()) > 0x1p62 && !number->to_int()) {
    return number->to_double() > 0 ? limits.hi : limits.lo;  // Such as SIZE_MAX for "to the end".
  }
  const std::int64_t index = as_integer(given, field);
  return std::clamp(index < 0 ? index + extent : index, limits.lo, limits.hi);
}

void select_range(IndexMap& map, int axis, const Attribute& start, const Attribute& end,
                  std::int64_t step) {
  const std::int64_t n = map.domain[axis];
  const bool forward = step > 0;
  const Interval limits = forward ? Interval{0, n} : Interval{-1, n - 1};
  const std::int64_t first = range_end(start, "starts", forward ? 0 : n - 1, limits, n);
  const std::int64_t stop = range_end(end, "ends", forward ? n : -1, limits, n);
  const bool empty = forward ? stop <= first : stop >= first;
  select(map, axis, first, empty ? 0 : (stop - (forward ? 1 : -1) - first) / step + 1, step);
}

std::vector<std::int64_t> equal_parts(OpArgs& args, const Value& x, int axis) {
  const std::int64_t count = read_at_least(args, "count", 1);
  const std::int64_t extent = x.shape()[axis];
  if (extent % count != 0) {
    fail(ErrorCode::invalid_argument, count, " parts do not divide axis ", axis, " of ",
         describe(x), "; give sizes, or align the axis to a multiple of ", count);
  }
  if (args.output_count() != 0 && std::cmp_not_equal(args.output_count(), count)) {
    fail(ErrorCode::invalid_argument, "a count of ", count, " needs as many outputs, but ",
         args.output_count(), args.output_count() == 1 ? " is" : " are", " named");
  }
  if (count > max_split_parts) {
    fail(ErrorCode::limit, "a count of ", count, " is past the limit of ", max_split_parts);
  }
  return std::vector<std::int64_t>(count, extent / count);
}

std::vector<std::int64_t> given_parts(OpArgs& args, const Value& x, int axis) {
  std::vector<std::int64_t> sizes = args.integers("sizes");
  if (sizes.empty()) fail(ErrorCode::invalid_argument, R"(field "sizes" is empty)");
  if (std::ssize(sizes) > max_split_parts) {
    fail(ErrorCode::limit, sizes.size(), " sizes are past the limit of ", max_split_parts);
  }
  std::int64_t total = 0;
  for (const std::int64_t size : sizes) {
    if (size < 0) fail(ErrorCode::invalid_argument, R"(field "sizes" has a negative size, )", size);
    if (__builtin_add_overflow(total, size, &total)) {
      fail(ErrorCode::limit, "the sum of the sizes overflows 63 bits");
    }
  }
  if (total != x.shape()[axis]) {
    fail(ErrorCode::invalid_argument, "the sizes add up to ", total, ", but axis ", axis, " of ",
         describe(x), " has ", x.shape()[axis], " elements");
  }
  return sizes;
}

}  // namespace

Operation slice_op(OpArgs& args) {
  const Value& x = only_input(args);
  const Attribute::List& starts = as_list(args.get("starts"), "starts");
  const Attribute::List& ends = as_list(args.get("ends"), "ends");
  expect_entries("ends", ends.size(), starts.size());
  const std::vector<int> axes = read_axes(args, x, starts.size());
  IndexMap map = identity_map(x.shape());
  const std::vector<std::int64_t> steps = read_per_axis(args, "steps", axes.size(), 1);
  for (std::size_t k = 0; k < axes.size(); ++k) {
    if (steps[k] == 0) {
      fail(ErrorCode::invalid_argument, R"(field "steps" has a step of 0, for axis )", axes[k],
           " of ", describe(x));
    }
    select_range(map, axes[k], starts[k], ends[k], steps[k]);
  }
  return moved(x, std::move(map));
}

Operation split_op(OpArgs& args) {
  const Value& x = only_input(args);
  const int axis = checked_axis(args.integer("axis"), x);
  if (args.has("count") == args.has("sizes")) {
    fail(ErrorCode::invalid_argument, R"(needs exactly one of the fields "count" and "sizes")");
  }
  const std::vector<std::int64_t> sizes =
      args.has("count") ? equal_parts(args, x, axis) : given_parts(args, x, axis);
  const IndexMap whole = identity_map(x.shape());
  Move move{std::vector(sizes.size(), whole)};
  std::vector<NewTensor> outputs;
  outputs.reserve(sizes.size());
  std::int64_t first = 0;
  for (std::size_t k = 0; k < sizes.size(); first += sizes[k++]) {
    select(move.maps[k], axis, first, sizes[k]);
    outputs.push_back({{}, x.type(), move.maps[k].domain});
  }
  return {std::move(move), std::move(outputs)};
}

Operation frame_op(OpArgs& args) {
  const Value& x = only_input(args);
  const int axis = checked_axis(args.integer("axis"), x);
  const std::int64_t size = read_at_least(args, "size", 1);
  const std::int64_t step = read_at_least(args, "step", 1);
  const Shape shape = x.shape();
  if (size > shape[axis]) {
    fail(ErrorCode::invalid_argument, "a frame of size ", size, " does not fit the ", shape[axis],
         " elements on axis ", axis, " of ", describe(x), "; pad the axis first");
  }
  if (shape.rank() == max_rank) {
    fail(ErrorCode::limit, "the frames of ", describe(x), " would pass the largest rank, ",
         max_rank);
  }
  IndexMap map = identity_map(shape);
  select(map, axis, 0, (shape[axis] - size) / step + 1, step);
  map.domain.push_back(size);
  for (Product& product : map.products) product.axes.push_back({axis, {Run{.count = size}}});
  return moved(x, std::move(map));
}

}  // namespace mullion::detail
