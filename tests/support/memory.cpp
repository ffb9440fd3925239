#include "tests/support/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <new>
#include <sstream>

#include "tests/support/array.h"

namespace mullion::test {
namespace {

// NaN as any float, and unlike a fill as any integer.
constexpr int garbage_byte = 0xff;

// The offsets, in bytes from its corner, of the memory that a view spans.
Interval bytes_spanned(const Shape& shape, const Index& strides, DType dtype) {
  if (volume(shape) == 0) return {};
  Interval span{0, size_of(dtype)};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    (strides[axis] < 0 ? span.lo : span.hi) += (shape[axis] - 1) * strides[axis] * size_of(dtype);
  }
  return span;
}

// Axes nest in any order, with gaps, and run either way.
Index random_strides(const Shape& shape, Layout layout, Random& random) {
  const int loose = layout == Layout::rows ? std::max(shape.rank() - 1, 0) : shape.rank();
  Index strides = Index::filled(shape.rank(), 1);
  std::int64_t pitch = loose < shape.rank() ? shape.back() : 1;
  std::vector<int> order = random.permutation(loose);
  if (random.percent(60)) std::sort(order.rbegin(), order.rend());
  for (const int axis : order) {
    pitch = std::max<std::int64_t>(pitch, 1) + random.pick({0, 0, 1, 2, 5});
    strides[axis] = random.percent(25) ? -pitch : pitch;
    pitch *= shape[axis];
  }
  return strides;
}

Tensor randomly_padded(const Type& type, const Shape& shape, Random& random) {
  TensorOptions options{.row_alignment = random.pick({0, 0, 16, 64})};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int most = axis + 3 < shape.rank() ? 0 : 3;
    options.padding.push_back({random.between(0, most), random.between(0, 2 * most)});
  }
  return {type, shape, options};
}

}  // namespace

GuardedBytes::GuardedBytes(std::int64_t size, Against against) {
  const std::int64_t page = sysconf(_SC_PAGESIZE);
  const std::int64_t inner = (size + page - 1) / page * page;
  const std::int64_t length = inner + 2 * page;
  void* start = mmap(nullptr, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  mapping_.reset(start, [length](void* address) { munmap(address, length); });
  pages_ = std::span(static_cast<std::byte*>(start) + page, inner);
  // QEMU refuses to protect no pages.
  if (inner > 0 && mprotect(pages_.data(), inner, PROT_READ | PROT_WRITE) != 0) {
    throw std::bad_alloc();
  }
  std::memset(pages_.data(), garbage_byte, inner);
  bytes_ = against == Against::start ? pages_.first(size) : pages_.last(size);
}

CallerMemory::CallerMemory(const Type& type, const Shape& shape, GuardedBytes::Against against,
                           const Index& strides) {
  const Index used = strides.rank() == 0 ? dense_strides(shape) : strides;
  const Interval span = bytes_spanned(shape, used, type.dtype);
  guarded_.emplace(span.extent(), against);
  view_ = AnyView(guarded_->bytes().data() - span.lo, type, shape, used);
  watched_ = guarded_->pages();
  std::ostringstream text;
  text << "a view with strides " << used;
  description_ = text.str();
}

CallerMemory::CallerMemory(Tensor tensor, bool handed_over)
    : tensor_(std::move(tensor)), handed_over_(handed_over), view_(tensor_.view()) {
  const AnyView padded = tensor_.padded_view();
  const Interval span = bytes_spanned(padded.shape(), padded.strides(), padded.dtype());
  watched_ = std::span(static_cast<std::byte*>(padded.mutable_data()), span.hi);
  std::fill(watched_.begin(), watched_.end(), std::byte{garbage_byte});
  std::ostringstream text;
  text << (handed_over ? "a Tensor" : "a view of a Tensor") << " with padding " << tensor_.padding()
       << " and strides " << view_.strides();
  description_ = text.str();
}

Binding CallerMemory::bind(bool writing) {
  writing_ = writing;
  before_.assign(watched_.begin(), watched_.end());
  if (handed_over_) return tensor_;
  if (writing) return view_;
  return guarded_ ? Binding(view_.read_only()) : Binding(std::as_const(tensor_));
}

bool CallerMemory::untouched() {
  if (handed_over_) excuse(tensor_.padded_view(), view_.box());
  if (writing_) excuse(view_, {{0, 0}});
  return before_.empty() || std::memcmp(before_.data(), watched_.data(), before_.size()) == 0;
}

// Accepts whatever the view now holds, outside a box.
void CallerMemory::excuse(const AnyView& view, const Box& except) {
  const bool all = is_empty(except);
  for_each_index(view.box(), [&](const Index& index) {
    bool outside = all;
    for (int axis = 0; !outside && axis < index.rank(); ++axis) {
      outside = index[axis] < except[axis].lo || index[axis] >= except[axis].hi;
    }
    const std::byte* element = address_of(view, index);
    if (outside) std::memcpy(&before_[element - watched_.data()], element, size_of(view.dtype()));
  });
}

CallerMemory random_memory(const Plan& plan, const std::string& tensor, Layout layout,
                           Random& random) {
  if (random.percent(25)) return {plan.allocate(tensor), random.percent(75)};
  const TensorPlan info = plan.tensor(tensor);
  const auto against = random.pick({GuardedBytes::Against::start, GuardedBytes::Against::end});
  if (layout == Layout::dense || random.percent(20)) return {info.type, info.shape, against};
  if (random.percent(25)) {
    return {randomly_padded(info.type, info.shape, random), random.percent(70)};
  }
  return {info.type, info.shape, against, random_strides(info.shape, layout, random)};
}

}  // namespace mullion::test
