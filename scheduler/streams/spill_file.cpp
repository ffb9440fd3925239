#include "mullion/scheduler/streams/spill_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "mullion/core/detail/math.h"
#include "mullion/core/detail/overlap.h"
#include "mullion/core/detail/spill_folder.h"
#include "mullion/core/detail/text.h"
#include "mullion/core/detail/walk.h"

namespace mullion::detail {

Shape spill_block(const Type& type, const Shape& shape, std::int64_t memory) {
  const std::int64_t most = std::min<std::int64_t>(memory / 64, 64 << 10) / size_of(type.dtype);
  Shape block = Shape::filled(shape.rank(), 1);
  for (Shape before; block != std::exchange(before, block);) {
    for (int axis = shape.rank() - 1; axis >= 0 && 2 * volume(block) <= most; --axis) {
      block[axis] = std::min(2 * block[axis], shape[axis]);
    }
  }
  return block;
}

SpillFile::SpillFile(std::string folder, const Type& type, const Box& box, const Shape& block)
    : folder_(std::move(folder)),
      type_(type),
      box_(box),
      block_(block),
      buffer_(volume(block) * size_of(type.dtype)) {
  if (folder_.empty()) folder_ = spill_folder().native();
  std::string path = folder_ + "/mullion-XXXXXX";
  file_ = mkostemp(path.data(), O_CLOEXEC);
  if (file_ < 0) refuse("make");
  unlink(path.c_str());
}

SpillFile::~SpillFile() { close(file_); }

void SpillFile::refuse(const char* action) const {
  const std::string why = std::generic_category().message(errno);
  fail(ErrorCode::io, "cannot ", action, " a temporary file in ", quote(folder_), ": ", why);
}

// Moves `span` of the buffer, whose block is at `start` in the file. What was never written is left
// as the buffer has it.
void SpillFile::transfer_bytes(std::int64_t start, Interval span, bool writing) {
  while (!span.is_empty()) {
    std::byte* at = buffer_.data() + span.lo;
    const ssize_t done = writing ? pwrite(file_, at, span.extent(), start + span.lo)
                                 : pread(file_, at, span.extent(), start + span.lo);
    if (done == 0 && !writing) return;
    if (done < 0 && errno != EINTR) refuse(writing ? "write" : "read");
    span.lo += std::max<ssize_t>(done, 0);
  }
}

void SpillFile::transfer(const AnyView& view, bool writing) {
  Box touched;
  Shape counts;
  for (int axis = 0; axis < box_.rank(); ++axis) {
    touched.push_back({(view.box()[axis].lo - box_[axis].lo) / block_[axis],
                       ceil_div(view.box()[axis].hi - box_[axis].lo, block_[axis])});
    counts.push_back(ceil_div(box_[axis].extent(), block_[axis]));
  }
  const AnyView buffer(static_cast<void*>(buffer_.data()), type_, block_);
  for_each_index(touched, [&](const Index& index) {
    Index corner = index;
    for (int axis = 0; axis < index.rank(); ++axis) {
      corner[axis] = box_[axis].lo + index[axis] * block_[axis];
    }
    const AnyView block = buffer.placed_at(corner);
    const AnyView both = block.crop(intersect(block.box(), view.box()));
    const std::int64_t first = ViewAccess::bytes(both) - buffer_.data();
    const Interval span{first, first + byte_span(both).hi};
    const std::int64_t start = checked_mul(position_of(index, counts), std::ssize(buffer_));
    const bool has_gaps = span.extent() > volume(both.box()) * size_of(type_.dtype);
    if (!writing || has_gaps) transfer_bytes(start, span, false);
    if (!writing) return copy(view.crop(both.box()), both);
    copy(both, view.crop(both.box()));
    transfer_bytes(start, span, true);
  });
}

}  // namespace mullion::detail
