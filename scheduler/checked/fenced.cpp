#include "mullion/scheduler/checked/fenced.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>

#include "mullion/core/detail/aligned_layout.h"
#include "mullion/core/detail/math.h"
#include "mullion/core/detail/memory.h"
#include "mullion/core/detail/text.h"
#include "mullion/core/detail/view_access.h"

namespace mullion::detail {
namespace {

constexpr std::int64_t outer_fence_bytes = 1 << 20;
constexpr std::int64_t max_spare_bytes = 1 << 20;

std::int64_t fence_page() {
  static const std::int64_t bytes = sysconf(_SC_PAGESIZE);
  return bytes;
}

// Address space that nothing can touch, or null.
std::byte* map_fence(std::int64_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return start == MAP_FAILED ? nullptr : static_cast<std::byte*>(start);
}

// An index that meets another axis's stride can land far from its view, so the zone is wide. It
// holds no memory, and lasts as long as the process.
Interval miscount_zone() {
  static const Interval zone = [] {
    const std::int64_t most = std::min(std::int64_t{1} << 36, available_address_space() / 16);
    for (std::int64_t bytes = most; bytes >= outer_fence_bytes; bytes /= 2) {
      const auto start = reinterpret_cast<std::intptr_t>(map_fence(bytes));
      if (start != 0) return Interval{start, start + bytes};
    }
    fail(ErrorCode::out_of_memory, "out of memory: checked mode has no room for its guard pages");
  }();
  return zone;
}

}  // namespace

void Fenced::Pens::Unmap::operator()(std::byte* start) const { munmap(start, length); }

std::int64_t Fenced::Pens::pitch() const { return bytes + fence_page(); }

std::byte* Fenced::Pens::start(std::int64_t pen) const {
  return memory.get() + outer_fence_bytes + pen * pitch();
}

// Mapping pages takes longer than most kernels' calls, so each thread keeps a few small sets.
std::span<Fenced::Pens> Fenced::spare_pens() {
  thread_local std::array<Pens, 16> spare;
  return spare;
}

Fenced::Pens Fenced::take_pens(std::int64_t count, std::int64_t bytes) {
  bytes = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(std::max(bytes, fence_page())));
  for (Pens& spare : spare_pens()) {
    if (spare.memory && spare.count == count && spare.bytes == bytes) return std::move(spare);
  }
  Pens pens{count, bytes};
  const std::int64_t length = count * pens.pitch() + 2 * outer_fence_bytes;
  pens.memory = {map_fence(length), Pens::Unmap{static_cast<std::size_t>(length)}};
  for (std::int64_t pen = 0; pen < count; ++pen) {
    if (pens.memory && mprotect(pens.start(pen), bytes, PROT_READ | PROT_WRITE) == 0) continue;
    fail(ErrorCode::out_of_memory, "out of memory: cannot allocate ", byte_size(length));
  }
  return pens;
}

Fenced::Fenced(const AnyView& values, Alignment rows, Side side, bool by_rows) : view_(values) {
  const Shape shape = values.shape();
  if (volume(shape) == 0) return;
  const std::int64_t size = size_of(values.dtype());
  const int row_start = (rows.bytes > 0 ? rows : Alignment{}).row_start(shape.rank());
  const Shape outer(std::span(shape.begin(), row_start));
  const int first_packed = by_rows && volume(outer) <= max_rows ? row_start : 0;
  Index strides = aligned_layout(shape, size, rows).strides;
  std::int64_t bytes = size;  // From the first element of a pen to its last.
  for (int axis = first_packed; axis < shape.rank(); ++axis)
    bytes += (shape[axis] - 1) * strides[axis] * size;

  pens_ = take_pens(first_packed > 0 ? max_rows : 1, bytes);
  for (int axis = 0; axis < first_packed; ++axis) {
    strides[axis] = dense_strides(outer)[axis] * pens_.pitch() / size;
  }
  std::byte* first = pens_.start(0);
  if (side == Side::end) {
    first = pens_.start(pens_.count - (first_packed > 0 ? volume(outer) : 1)) +
            round_down(pens_.bytes - bytes, std::max(rows.bytes, size));
  }
  view_ = AnyView(first, values.type(), shape, strides);
  copy(view_, values);
  ViewAccess::box(view_) = values.box();
  view_ = view_.read_only();
}

Fenced::~Fenced() {
  if (!pens_.memory || pens_.count * pens_.bytes > max_spare_bytes) return;
  const std::span<Pens> spare = spare_pens();
  // The newest comes first. It displaces an empty place or, failing that, the oldest.
  const auto last =
      std::find_if(spare.begin(), spare.end() - 1, [](const Pens& pens) { return !pens.memory; });
  std::move_backward(spare.begin(), last, last + 1);
  spare.front() = std::move(pens_);
}

bool Fenced::has_fence_at(std::intptr_t address) const {
  const auto start = reinterpret_cast<std::uintptr_t>(pens_.memory.get());
  return pens_.memory &&
         static_cast<std::uintptr_t>(address) - start < pens_.memory.get_deleter().length;
}

// Each view is sent to the middle of a share of the zone.
void trap_miscounts(std::span<AnyView> views) {
  const Interval zone = miscount_zone();
  const std::int64_t share = zone.extent() / std::ssize(views);
  std::intptr_t target = zone.lo + share / 2;
  for (AnyView& view : views) {
    ViewAccess::miscount_offset(view) =
        (target - reinterpret_cast<std::intptr_t>(view.data())) / size_of(view.dtype());
    target += share;
  }
}

std::optional<std::size_t> miscounted_view(std::intptr_t address, std::size_t count) {
  const Interval zone = miscount_zone();
  if (address < zone.lo || address >= zone.hi) return std::nullopt;
  return std::min((address - zone.lo) / (zone.extent() / count), count - 1);
}

}  // namespace mullion::detail
