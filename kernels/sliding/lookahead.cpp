#include "mullion/kernels/sliding/lookahead.h"

#include "mullion/core/detail/math.h"

namespace mullion::detail {
namespace {

constexpr std::int64_t fetch_bytes = 4 * cache_line;

}  // namespace

Lookahead::Lookahead(std::span<const Interval> box, const std::int64_t* strides, int element,
                     double work)
    : row_bytes_(element) {
  for (std::size_t axis = box.size(); axis-- > 0;) {
    const Level level{box[axis].extent(), strides[axis] * element};
    if (level.count == 1) continue;
    if (rows_.count == 1 && level.stride > 0 && level.stride <= row_bytes_ + fetch_bytes) {
      row_bytes_ += (level.count - 1) * level.stride;
    } else if (rows_.count == 1) {
      rows_ = level;
    } else if (planes_.count == 1) {
      planes_ = level;
    }
  }
  const std::int64_t steps = ceil_div(row_bytes_, fetch_bytes) * rows_.count * planes_.count;
  work_per_step_ = static_cast<std::int64_t>(work / static_cast<double>(steps));
}

void Lookahead::advance(std::int64_t written) {
  for (credit_ += written; credit_ > 0 && planes_left_ > 0; credit_ -= work_per_step_) {
#pragma GCC unroll 4
    for (std::int64_t at = 0; at < fetch_bytes; at += cache_line) {
      __builtin_prefetch(reinterpret_cast<const void*>(row_ + x_ + at), 0, 2);
    }
    x_ += fetch_bytes;
    if (x_ < row_bytes_) continue;
    x_ = 0;
    row_ += rows_.stride;
    if (++y_ < rows_.count) continue;
    y_ = 0;
    row_ = plane_ += planes_.stride;
    --planes_left_;
  }
}

}  // namespace mullion::detail
