// The geometry of blocks.
#include "mullion/windows/detail/carry.h"

#include <algorithm>
#include <bit>

#include "mullion/core/detail/text.h"
#include "mullion/windows/detail/access.h"

namespace mullion::detail {
namespace {

constexpr double small_partials_bytes = 1 << 20;
constexpr std::int64_t short_block_row = 256;  // It goes on along the next axis.
constexpr std::int64_t good_block_row = 1024;
constexpr std::int64_t block_rows = 4;  // Generated loops work on bands of up to this many.

Shape block_of_about(const BlockRequest& request, std::int64_t indices) {
  const Shape& domain = request.domain;
  Shape block = Shape::filled(domain.rank(), 0);
  std::int64_t size = 1;
  for (int axis = domain.rank() - 1; axis >= 0; --axis) {
    if (!request.carried[axis]) continue;
    std::int64_t wanted = std::max<std::int64_t>(indices / size, 1);
    if (size < short_block_row) {
      std::int64_t rows = 1;
      for (int outer = 0; outer < axis; ++outer) rows *= request.carried[outer] ? domain[outer] : 1;
      wanted =
          std::max(wanted / std::min(rows, block_rows), std::min(wanted, good_block_row / size));
    }
    const auto power = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(wanted));
    block[axis] = domain[axis] / 2 < power ? domain[axis] : power;
    size *= block[axis];
  }
  return block;
}

}  // namespace

Shape count_blocks(const Shape& domain, const Shape& block) {
  Shape counts = block;
  for (int axis = 0; axis < block.rank(); ++axis) {
    counts[axis] = block[axis] > 0 ? ceil_div(domain[axis], block[axis]) : 1;
  }
  return counts;
}

Shape choose_block(const BlockRequest& request) {
  for (std::int64_t indices = request.least;; indices *= 2) {
    const Shape block = block_of_about(request, indices);
    const auto blocks = static_cast<double>(volume(count_blocks(request.domain, block)));
    if (indices > request.most / 2 ||
        blocks * static_cast<double>(request.partial_bytes) <= small_partials_bytes) {
      return block;
    }
  }
}

Access plain_access(const PerAxis<Axis>& axes) {
  return {.axes = axes,
          .modes = PerAxis<Mode>::filled(axes.rank(), Mode::undefined),
          .overread = Padding::filled(axes.rank(), {})};
}

Compute on_blocks(const Compute& whole, const Shape& block) {
  Compute first = whole;
  first.writes.clear();
  for (int axis = 0; axis < block.rank(); ++axis) {
    if (block[axis] == 0 || block[axis] >= whole.domain[axis]) continue;
    first.unsplit[axis] = false;
    first.step[axis] = block[axis];
  }
  return first;
}

Shape resolve_block(const Compute& whole, std::span<const Write> writes,
                    const PerAxis<bool>& carried) {
  const Shape& declared = whole.kernel.options.block;
  if (declared.rank() > 0) {
    Shape block = for_last_axes<std::int64_t>(declared, carried.rank(), 0, "the block");
    for (int axis = 0; axis < block.rank(); ++axis) {
      if (block[axis] < 0 || (block[axis] > 0 && !carried[axis])) {
        fail(ErrorCode::invalid_argument, "the block is ", block[axis], " on axis ", axis,
             carried[axis] ? ", which is negative" : ", which is not reduced; give it 0");
      }
      if (carried[axis] && (block[axis] == 0 || block[axis] > whole.domain[axis])) {
        block[axis] = whole.domain[axis];
      }
    }
    return block;
  }
  // A call should have thousands of indices, and far more than it has results.
  constexpr std::int64_t call_indices = 1 << 13;
  constexpr std::int64_t most_results = std::int64_t{1} << 40;
  BlockRequest request{whole.domain, carried};
  std::int64_t inner = 1;
  for (int axis = carried.rank() - 1; axis >= 0 && !carried[axis]; --axis) {
    inner *= whole.domain[axis];
  }
  request.least = std::max<std::int64_t>(call_indices / inner, 64);
  for (std::size_t k = 0; k < writes.size(); ++k) {
    std::int64_t results = 1;
    for (const Axis& axis : whole.writes[k].axes) results = checked_mul(results, axis.size);
    request.least = std::max(request.least, 16 * std::min(results, most_results));
    request.partial_bytes = checked_add(
        request.partial_bytes, checked_mul(volume(writes[k].shape), size_of(writes[k].type.dtype)));
  }
  request.most = 4 * request.least;
  return choose_block(request);
}

}  // namespace mullion::detail
