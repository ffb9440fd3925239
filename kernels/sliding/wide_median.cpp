// Medians of large windows. Bytes keep a histogram as the window moves along its last axis, and
// only count what enters and leaves it (Huang). Wider types are gathered and partly sorted each
// time. Elements are handled as unsigned keys of the same order, in which NaN comes last.
#include <algorithm>
#include <array>
#include <cstring>

#include "mullion/core/detail/view_access.h"
#include "mullion/core/detail/walk.h"
#include "mullion/kernels/sliding/wide_pools.h"

namespace mullion::detail {
namespace {

template <class Key>
class MedianRows {
 public:
  MedianRows(DType type, const Slides& slides)
      : slides_(slides),
        axis_(tapped_axes(slides).back()),
        flip_(is_signed(type) || is_float(type) ? top : 0),
        infinity_(!is_float(type)      ? 0
                  : type == DType::f32 ? Key(0x7f800000)
                                       : Key(0x7ff0000000000000)) {}

  // The scratch holds the offsets of one cross-section of the window, and then its keys.
  void operator()(const Call& call) const {
    const AnyView& in = call.inputs[0];
    Shape section;
    for (const Slide& slide : slides_) section.push_back(slide.size);
    section[axis_] = 1;
    const std::span offsets(reinterpret_cast<std::int64_t*>(call.scratch.data()), volume(section));
    auto offset = offsets.begin();
    const auto offset_of = [&](const Index& index, std::int64_t Slide::*step) {
      std::int64_t at = 0;
      for (int a = 0; a < index.rank(); ++a) at += index[a] * (slides_[a].*step) * in.strides()[a];
      return at;
    };
    for_each_index(box_of(section),
                   [&](const Index& tap) { *offset++ = offset_of(tap, &Slide::dilation); });
    Shape starts = shape_of(call.tile);
    const std::int64_t count = std::exchange(starts[axis_], 1);
    for_each_index(box_of(starts), [&](const Index& start) {
      Key* out = static_cast<Key*>(call.outputs[0].mutable_data());
      for (int a = 0; a < start.rank(); ++a) out += start[a] * call.outputs[0].strides()[a];
      const Line line{static_cast<const Key*>(in.data()) + offset_of(start, &Slide::stride),
                      in.strides()[axis_],
                      offsets,
                      out,
                      call.outputs[0].strides()[axis_],
                      count};
      if constexpr (sizeof(Key) == 1) {
        if (slides_[axis_].stride % slides_[axis_].dilation == 0) return by_histogram(line);
      }
      by_selection(line, reinterpret_cast<Key*>(offsets.data() + offsets.size()));
    });
  }

 private:
  static constexpr Key top = Key{1} << (8 * sizeof(Key) - 1);

  struct Line {
    const Key* in;
    std::int64_t in_stride;
    std::span<const std::int64_t> section;
    Key* out;
    std::int64_t out_stride;
    std::int64_t count;
  };

  Key key_at(const Key* element) const {
    Key bits;
    std::memcpy(&bits, element, sizeof bits);
    if (infinity_ == 0) return bits ^ flip_;
    return Key(bits & ~top) > infinity_ ? bits | top : (bits & top) != 0 ? ~bits : bits ^ top;
  }
  void put(const Line& line, std::int64_t index, Key key) const {
    const Key bits = infinity_ != 0 && (key & top) == 0 ? ~key : key ^ flip_;
    std::memcpy(line.out + index * line.out_stride, &bits, sizeof bits);
  }

  void by_selection(const Line& line, Key* keys) const {
    const auto [size, stride, dilation] = slides_[axis_];
    for (std::int64_t i = 0; i < line.count; ++i) {
      Key* end = keys;
      for (std::int64_t k = 0; k < size; ++k) {
        for (const std::int64_t offset : line.section)
          *end++ = key_at(line.in + (i * stride + k * dilation) * line.in_stride + offset);
      }
      Key* middle = keys + (end - keys) / 2;
      std::nth_element(keys, middle, end);
      put(line, i, *middle);
    }
  }

  void by_histogram(const Line& line) const {
    const Slide& slide = slides_[axis_];
    const std::int64_t half = slide.size * std::ssize(line.section) / 2;
    std::array<std::int64_t, 256> counts = {};
    int median = 0;
    std::int64_t below = 0;
    const auto count = [&](std::int64_t tap, int change) {
      const Key* section = line.in + tap * slide.dilation * line.in_stride;
      for (const std::int64_t offset : line.section) {
        const int key = section[offset] ^ flip_;
        counts[key] += change;
        below += key < median ? change : 0;
      }
    };
    Interval held;
    for (std::int64_t i = 0; i < line.count; ++i) {
      const std::int64_t first = i * (slide.stride / slide.dilation);
      for (std::int64_t tap = held.lo; tap < std::min(first, held.hi); ++tap) count(tap, -1);
      for (std::int64_t tap = std::max(first, held.hi); tap < first + slide.size; ++tap)
        count(tap, 1);
      held = {first, first + slide.size};
      while (below > half) below -= counts[--median];
      while (below + counts[median] <= half) below += counts[median++];
      put(line, i, median);
    }
  }

  Slides slides_;
  int axis_;
  Key flip_;
  Key infinity_;  // 0 for an integer.
};

}  // namespace

Kernel wide_median_kernel(DType type, const Geometry& geometry) {
  const int size = size_of(type);
  std::int64_t taps = 1;
  for (const Slide& slide : geometry.slides) taps = checked_mul(taps, slide.size);
  const std::int64_t section = taps / geometry.slides[tapped_axes(geometry.slides).back()].size;
  Kernel kernel{
      .reads = {geometry.read},
      .writes = {{.type = type, .shape = geometry.output}},
      .options = {.scratch_bytes = checked_add(checked_mul(section, 8), checked_mul(taps, size)),
                  .cost = size == 1 ? 2.0 * static_cast<double>(section)
                                    : 8.0 * static_cast<double>(taps)}};
  if (size == 1) kernel.run = MedianRows<std::uint8_t>(type, geometry.slides);
  if (size == 2) kernel.run = MedianRows<std::uint16_t>(type, geometry.slides);
  if (size == 4) kernel.run = MedianRows<std::uint32_t>(type, geometry.slides);
  if (size == 8) kernel.run = MedianRows<std::uint64_t>(type, geometry.slides);
  return kernel;
}

}  // namespace mullion::detail
