#include "mullion/scheduler/measure/roof.h"

#include <algorithm>
#include <cstring>

#include "mullion/core/detail/math.h"
#include "mullion/core/detail/memory.h"
#include "mullion/kernels/services.h"
#include "mullion/scheduler/threads/threads.h"

namespace mullion::detail {
namespace {

void copy_by_libc(std::byte* to, const std::byte* from, std::size_t size) {
  std::memcpy(to, from, size);
}

struct RoofCopy {
  void operator()(std::int64_t count) {
    for (; count > 0; --count) {
      if (slots == 1) {
        part(0, size);
      } else {
        run_slots(slots, copy_share, this);
      }
    }
  }

  static void copy_share(void* context, int slot) {
    const auto& self = *static_cast<const RoofCopy*>(context);
    const std::int64_t share = round_up(ceil_div(self.size, self.slots), cache_line);
    const std::int64_t start = slot * share;
    if (start < self.size) self.part(start, std::min(share, self.size - start));
  }

  void part(std::int64_t start, std::int64_t bytes) const {
    copy(static_cast<std::byte*>(to.get()) + start, static_cast<std::byte*>(from.get()) + start,
         bytes);
  }

  void (*copy)(std::byte*, const std::byte*, std::size_t);
  std::shared_ptr<void> to;
  std::shared_ptr<void> from;
  std::int64_t size;
  int slots;
};

std::shared_ptr<void> touched_buffer(std::int64_t size) {
  std::shared_ptr<void> buffer = allocate(size + 1);
  std::memset(buffer.get(), 1, size);
  return buffer;
}

}  // namespace

Roof::Roof(std::int64_t min_traffic_bytes, int threads)
    : size_(min_traffic_bytes / 2),
      threads_(threads),
      from_(touched_buffer(size_)),
      to_(touched_buffer(size_)) {}

std::vector<Runner> Roof::runners() const {
  std::vector<Runner> result;
  for (const auto copy : {copy_by_libc, copy_by_vectors, copy_by_streaming}) {
    result.emplace_back(RoofCopy{copy, to_, from_, size_, 1});
    if (threads_ > 1) result.emplace_back(RoofCopy{copy, to_, from_, size_, threads_});
  }
  return result;
}

}  // namespace mullion::detail
