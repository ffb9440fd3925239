// A pixel is all that lies inside one index of the resized axis. Long pixels, such as whole rows,
// are copied one at a time. Short ones go several to a vector, shuffled out of one or
// two that are loaded whole. The shuffle follows from one remainder, so there is no table as long
// as the axis.
#include "mullion/kernels/resize/pick.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/resize/pick.cpp"
#include <hwy/foreach_target.h>  // Before highway.h.
#include <hwy/highway.h>

#include "mullion/kernels/resize/lookup-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {
namespace {

// A position in the input: `whole` pixels, and `rest` over the window's divisor.
struct Position {
  std::int64_t whole;
  std::int64_t rest;

  static Position of(std::int64_t numerator, std::int64_t divisor) {
    return {floor_div(numerator, divisor), floor_mod(numerator, divisor)};
  }
  HWY_INLINE void advance(Position step, std::int64_t divisor) {
    const bool carry = rest >= divisor - step.rest;
    whole += step.whole + carry;
    rest += carry ? step.rest - divisor : step.rest;
  }
};

// The rows of a band are pixels, each with its own place in the input.
template <class Element>
struct PixelColumns {
  using T = Element;
  static constexpr int vectors = 2;
  static constexpr int stride = 1;

  const std::int64_t* offsets;

  template <int U, class D>
  HWY_INLINE void column(D d, const T* in, T* out, Loop pixels, bool stream) const {
    for (std::int64_t y = 0; y < pixels.count; ++y) {
      hn::Vec<D> values[U];
      const T* pixel = in + offsets[y];
      MULLION_UNROLL
      for (int u = 0; u < U; ++u) values[u] = hn::LoadU(d, pixel + u * lanes_of<D>);
      store_row(d, values, out + y * pixels.out, stream);
    }
  }
};

// Moves short pixels in groups, as many as fit one vector in the output and two in the input.
template <class T>
class Shuffler {
  // Words can be shuffled across a whole vector, and bytes only within 16.
  static constexpr bool bytes = sizeof(T) < 4;
  using Lane = std::conditional_t<bytes, std::uint8_t, std::uint32_t>;
  using D = std::conditional_t<bytes, hn::Full128<Lane>, hn::ScalableTag<Lane>>;
  using Indices = hn::Vec<hn::RebindToSigned<D>>;
  static constexpr std::int64_t lanes = lanes_of<D>;
  static constexpr std::int64_t lanes_per_element = sizeof(T) / (bytes ? 1 : 4);

 public:
  static constexpr std::int64_t max_rows = 8;  // They share the work on positions.

  Shuffler(const AxisWindow& window, double elements) : divisor_(window.divisor) {
    constexpr std::int64_t limit = 1 << 30;  // Two remainders must add up within a lane.
    if (elements < 1 || 2 * elements * lanes_per_element > lanes + 1) return;
    if (window.divisor > limit || window.scale > limit * lanes) return;
    pixel_ = static_cast<std::int64_t>(elements) * lanes_per_element;
    const auto reach = [&](std::int64_t last) {
      return (ceil_div(window.scale * last, divisor_) + 1) * pixel_;
    };
    while ((group_ + 1) * pixel_ <= lanes && reach(group_) <= 2 * lanes) ++group_;
    loaded_ = reach(group_ - 1) <= lanes ? lanes : 2 * lanes;
    for (std::int64_t lane = 0; lane < group_ * pixel_; ++lane) {
      const Position position = Position::of(window.scale * (lane / pixel_), divisor_);
      sources_[lane] = static_cast<std::int32_t>(position.whole * pixel_ + lane % pixel_);
      rests_[lane] = static_cast<std::int32_t>(position.rest);
    }
    step_ = Position::of(window.scale * group_, divisor_);
  }

  bool takes(std::int64_t elements) const { return elements * lanes_per_element == pixel_; }

  // Writes `count` pixels of each row. They start in `sources` input pixels, the first at `rest`.
  HWY_NOINLINE void run(const T* in, T* out, std::int64_t count, std::int64_t sources, Loop rows,
                        std::int64_t rest, Lookahead* lookahead) const {
    const auto* from = reinterpret_cast<const Lane*>(in);
    rows = {rows.count, rows.in * lanes_per_element, rows.out * lanes_per_element};
    Lane lengthened[max_rows][3 * lanes];  // Rows that are shorter than what a group loads.
    if (sources * pixel_ < loaded_) {
      for (std::int64_t y = 0; y < rows.count; ++y) {
        std::fill_n(lengthened[y], 3 * lanes, Lane{});
        std::memcpy(lengthened[y], from + y * rows.in, sources * pixel_ * sizeof(Lane));
      }
      from = lengthened[0];
      rows.in = 3 * lanes;
    }
    const std::int64_t last_load = std::max<std::int64_t>(sources * pixel_ - loaded_, 0);
    const std::int64_t width = count * pixel_;
    Position at{0, rest};
    for (std::int64_t x = 0; x < width; x += group_ * pixel_, at.advance(step_, divisor_)) {
      if (lookahead) lookahead->advance(rows.count * group_ * pixel_ * sizeof(Lane));
      const std::int64_t first = std::min(at.whole * pixel_, last_load);
      const Indices group = group_at(at.whole * pixel_ - first, at.rest);
      Lane* to = reinterpret_cast<Lane*>(out) + x;
      if (loaded_ == lanes) {
        move_group<false>(group, from + first, to, rows, width - x);
      } else {
        move_group<true>(group, from + first, to, rows, width - x);
      }
    }
  }

 private:
  template <bool pair>
  static HWY_INLINE hn::Vec<D> pick(Indices group, const Lane* in) {
    const D d;
    const auto low = hn::LoadU(d, in);
    if constexpr (pair) {
      return lookup_in_pair(low, hn::LoadU(d, in + lanes), group);
    } else if constexpr (bytes) {
      return hn::TableLookupBytes(low, hn::BitCast(d, group));
    } else {
      // Lanes past the group's end may point anywhere, but Highway wants every index in range.
      const auto last = hn::Set(hn::RebindToSigned<D>(), lanes - 1);
      return hn::TableLookupLanes(low, hn::IndicesFromVec(d, hn::And(group, last)));
    }
  }

  // Lanes past a group's end hold nothing, and the next group overwrites them.
  template <bool pair>
  HWY_INLINE void move_group(Indices group, const Lane* in, Lane* out, Loop rows,
                             std::int64_t room) const {
    const D d;
    if (room >= lanes) {
      for (std::int64_t y = 0; y < rows.count; ++y)
        hn::StoreU(pick<pair>(group, in + y * rows.in), d, out + y * rows.out);
    } else {
      for (std::int64_t y = 0; y < rows.count; ++y) {
        store_first(pick<pair>(group, in + y * rows.in), d, out + y * rows.out, room);
      }
    }
  }

  // For a group that starts `shift` lanes into what it loads.
  HWY_INLINE Indices group_at(std::int64_t shift, std::int64_t rest) const {
    const hn::Repartition<std::int32_t, D> di;
    const auto set = [di](std::int64_t value)
                         HWY_ATTR { return hn::Set(di, static_cast<std::int32_t>(value)); };
    const auto carries = [&](std::int64_t lane) HWY_ATTR {
      return hn::Gt(hn::LoadU(di, &rests_[lane]), set(divisor_ - 1 - rest));
    };
    const auto indices = [&](std::int64_t lane) HWY_ATTR {
      const auto starts = hn::Add(hn::LoadU(di, &sources_[lane]), set(shift));
      return hn::BitCast(hn::RebindToSigned<D>(),
                         hn::Add(starts, hn::IfThenElseZero(carries(lane), set(pixel_))));
    };
    if constexpr (bytes) {
      const hn::RebindToSigned<D> d8;
      const auto low = hn::ConcatEven(d8, indices(4), indices(0));
      return hn::ConcatEven(d8, hn::ConcatEven(d8, indices(12), indices(8)), low);
    } else {
      return indices(0);
    }
  }

  std::int64_t divisor_;
  std::int64_t pixel_ = 0;   // In lanes. 0 if pixels cannot be shuffled.
  std::int64_t group_ = 0;   // In pixels.
  std::int64_t loaded_ = 0;  // The lanes that a group picks from.
  Position step_ = {};       // From one group to the next.
  // For each lane of a group that starts on a whole pixel: the lane that it reads, and its rest.
  std::array<std::int32_t, lanes> sources_ = {};
  std::array<std::int32_t, lanes> rests_ = {};
};

// Its loops have the resized axis as their rows, which do not advance in the input.
template <class T>
struct Picker {
  int axis;
  AxisWindow window;
  Position step;
  Shuffler<T> shuffler;

  void operator()(const PassCall& call, const TileLoops& loops) const {
    const std::int64_t first = call.box[axis].lo;
    const std::int64_t pitch = call.in_strides[axis];
    const std::int64_t rest = floor_mod(window.scale * first + window.offset, window.divisor);
    const Loop& pixel = loops.columns();
    // Shuffles need whole pixels side by side in both views.
    if (shuffler.takes(pixel.count) && pixel.in == 1 && pitch == pixel.count &&
        loops.rows().out == pixel.count) {
      return shuffle(call, loops, rest);
    }
    loops.for_each_band<T>(call, [&](const Band& band) HWY_ATTR { run_band(band, pitch, rest); });
  }

  void shuffle(const PassCall& call, const TileLoops& loops, std::int64_t rest) const {
    const std::int64_t count = loops.rows().count;
    const std::int64_t sources = (window.scale * (count - 1) + rest) / window.divisor + 1;
    const Loop& planes = loops.planes();
    loops.for_each_stack<T>(call, [&](const T* in, T* out) HWY_ATTR {
      constexpr std::int64_t most = Shuffler<T>::max_rows;
      for (std::int64_t y = 0; y < planes.count; y += most) {
        shuffler.run(in + y * planes.in, out + y * planes.out, count, sources,
                     {std::min(most, planes.count - y), planes.in, planes.out}, rest,
                     call.lookahead);
      }
    });
  }

  HWY_NOINLINE void run_band(const Band& band, std::int64_t pitch, std::int64_t rest) const {
    std::array<std::int64_t, max_band_rows> offsets;
    Position at = Position::of(window.scale * band.first_row + rest, window.divisor);
    for (std::int64_t y = 0; y < band.height; ++y, at.advance(step, window.divisor)) {
      offsets[y] = at.whole * pitch;
    }
    sweep_band(PixelColumns<T>{offsets.data()}, band);
  }
};

template <class T>
Pass make_pick_of(const Shape& shape, int axis, const AxisWindow& window) {
  double pixel = 1;
  for (int inner = axis + 1; inner < shape.rank(); ++inner) pixel *= shape[inner];
  Pass pass{
      .window = AccessWindow::filled(shape.rank(), {}),
      .steps = Index::filled(shape.rank(), 1),
      .row_axis = axis,
      .cost = 0.012 * (pixel * sizeof(T) < 32 ? 2.5 : 1),
      .run = Picker<T>{axis, window, Position::of(window.scale, window.divisor), {window, pixel}}};
  pass.window[axis] = window;
  pass.steps[axis] = 0;
  return pass;
}

}  // namespace

Pass make_pick(DType dtype, const Shape& shape, int axis, const AxisWindow& window) {
  switch (size_of(dtype)) {
    case 1:
      return make_pick_of<std::uint8_t>(shape, axis, window);
    case 2:
      return make_pick_of<std::uint16_t>(shape, axis, window);
    case 4:
      return make_pick_of<std::uint32_t>(shape, axis, window);
    default:
      return make_pick_of<std::uint64_t>(shape, axis, window);
  }
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(make_pick);

Pass pick_pass(DType dtype, const Shape& shape, int axis, const AxisWindow& window) {
  return HWY_DYNAMIC_DISPATCH(make_pick)(dtype, shape, axis, window);
}

}  // namespace mullion::detail
#endif
