// A pixel is all that lies inside one index of the resized axis. Long pixels, such as whole rows,
// are copied or blended one at a time. Short ones go several to a vector, which is loaded whole and
// shuffled. The shuffle follows from one remainder, so there is no table as long as the axis.
#include "mullion/kernels/resize/resample.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/resize/resample.cpp"
#include <hwy/foreach_target.h>  // Before highway.h.
#include <hwy/highway.h>

#include "mullion/kernels/sliding/sweep-inl.h"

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

template <class D, class V>
HWY_INLINE V blend(D d, V low, V high, V fraction) {
  return hn::MulAdd(high, fraction, hn::Mul(low, hn::Sub(hn::Set(d, 1), fraction)));
}

// One pixel, in each of some planes.
template <class Element, bool linear>
struct PixelColumns {
  using T = Element;
  static constexpr int vectors = 2;

  std::int64_t next;  // From a pixel to the one that it is blended with.
  T fraction;

  template <int U, class D>
  HWY_INLINE void column(D d, const T* in, T* out, Loop planes, bool stream) const {
    for (std::int64_t y = 0; y < planes.count; ++y) {
      hn::Vec<D> values[U];
      MULLION_UNROLL
      for (int u = 0; u < U; ++u) {
        const T* low = in + y * planes.in + u * lanes_of<D>;
        values[u] = hn::LoadU(d, low);
        if constexpr (linear) {
          values[u] = blend(d, values[u], hn::LoadU(d, low + next), hn::Set(d, fraction));
        }
      }
      store_row(d, values, out + y * planes.out, stream);
    }
  }
};

// Moves short pixels in groups, as many as fit one vector both in the input and in the output.
template <class T, bool linear>
class Shuffler {
  // Words can be shuffled across a whole vector, and bytes only within 16.
  static constexpr bool bytes = sizeof(T) < 4;
  using Lane =
      std::conditional_t<linear, T, std::conditional_t<bytes, std::uint8_t, std::uint32_t>>;
  using D = std::conditional_t<bytes, hn::Full128<Lane>, hn::ScalableTag<Lane>>;
  using Integer = std::conditional_t<sizeof(Lane) == 8, std::int64_t, std::int32_t>;
  static constexpr std::int64_t lanes = lanes_of<D>;
  static constexpr std::int64_t lanes_per_element = sizeof(T) / sizeof(Lane);

 public:
  Shuffler(const AxisWindow& window, double elements) : divisor_(window.divisor) {
    constexpr std::int64_t limit = 1 << 30;  // Two remainders must add up within a lane.
    if (elements < 1 || elements * lanes_per_element > lanes) return;
    if (window.divisor > limit || window.scale > limit * lanes) return;
    pixel_ = static_cast<std::int64_t>(elements) * lanes_per_element;
    const auto fits = [&](std::int64_t last) {
      return (std::max(last, ceil_div(window.scale * last, divisor_)) + 1) * pixel_ <= lanes;
    };
    while (fits(group_)) ++group_;
    for (std::int64_t lane = 0; lane < group_ * pixel_; ++lane) {
      const Position position = Position::of(window.scale * (lane / pixel_), divisor_);
      sources_[lane] = static_cast<Integer>(position.whole * pixel_ + lane % pixel_);
      rests_[lane] = static_cast<Integer>(position.rest);
    }
    step_ = Position::of(window.scale * group_, divisor_);
    stored_ = 2 * group_ * pixel_ <= lanes ? lanes / 2 : lanes;
  }

  // Whether both views hold whole pixels side by side, at least a vector of them.
  bool suits(const TileLoops& loops, std::int64_t sources) const {
    const Loop& pixels = loops.rows();
    const std::int64_t elements = loops.columns().count;
    return elements * lanes_per_element == pixel_ && loops.columns().in == 1 &&
           pixels.in == elements && pixels.out == elements && sources * pixel_ >= lanes &&
           pixels.count * pixel_ >= stored_;
  }

  // Writes `count` pixels or nearly, and returns how many. They start in `sources` input pixels.
  // `position` moves along, and `last` is that of the group which ends with the last pixel.
  HWY_NOINLINE std::int64_t run(const T* in, T* out, std::int64_t count, std::int64_t sources,
                                Loop planes, Position& position, Position last) const {
    const Shuffler self = *this;  // No store can alias a copy.
    const auto* from = reinterpret_cast<const Lane*>(in);
    auto* to = reinterpret_cast<Lane*>(out);
    planes = {planes.count, planes.in * lanes_per_element, planes.out * lanes_per_element};
    const std::int64_t last_load = sources * self.pixel_ - lanes;
    Position at = position;
    std::int64_t done = 0;
    // Lanes past a group's end hold nothing, and the next group overwrites them.
    for (; done * self.pixel_ + self.stored_ <= count * self.pixel_; done += self.group_) {
      self.move_group(from, to + done * self.pixel_, planes, at, last_load);
      at.advance(self.step_, self.divisor_);
    }
    position = at;
    if (done == count || self.group_ * self.pixel_ != self.stored_) return done;
    self.move_group(from, to + (count - self.group_) * self.pixel_, planes, last, last_load);
    return count;
  }

  std::int64_t group() const { return group_; }

 private:
  HWY_INLINE void move_group(const Lane* in, Lane* out, Loop planes, Position at,
                             std::int64_t last_load) const {
    const D d;
    const std::int64_t first = std::min(at.whole * pixel_, last_load);
    const auto shift = static_cast<Integer>(at.whole * pixel_ - first);
    const auto shuffle = make_shuffle(shift, static_cast<Integer>(at.rest));
    in += first;
    if (stored_ == lanes) {
      for (std::int64_t y = 0; y < planes.count; ++y) {
        hn::StoreU(shuffle(in + y * planes.in), d, out + y * planes.out);
      }
    } else {
      const hn::Half<D> half;
      for (std::int64_t y = 0; y < planes.count; ++y) {
        hn::StoreU(hn::LowerHalf(half, shuffle(in + y * planes.in)), half, out + y * planes.out);
      }
    }
  }

  // A function that loads and computes a group, which starts `shift` lanes into its vector.
  HWY_INLINE auto make_shuffle(Integer shift, Integer rest) const {
    const auto divisor = static_cast<Integer>(divisor_);
    const auto pixel = static_cast<Integer>(pixel_);
    if constexpr (bytes) {
      const hn::Full128<Integer> di;
      const auto quarter = [&](int k) HWY_ATTR {
        const auto carry = hn::Gt(hn::LoadU(di, &rests_[4 * k]), hn::Set(di, divisor - 1 - rest));
        return hn::BitCast(D(), hn::Add(hn::LoadU(di, &sources_[4 * k]),
                                        hn::IfThenElseZero(carry, hn::Set(di, pixel))));
      };
      const auto low = hn::ConcatEven(D(), quarter(1), quarter(0));
      const auto high = hn::ConcatEven(D(), quarter(3), quarter(2));
      const auto indices =
          hn::Add(hn::ConcatEven(D(), high, low), hn::Set(D(), static_cast<Lane>(shift)));
      return [indices](const Lane* in)
                 HWY_ATTR { return hn::TableLookupBytes(hn::LoadU(D(), in), indices); };
    } else {
      const hn::RebindToSigned<D> di;
      auto rests = hn::Add(hn::LoadU(di, rests_.data()), hn::Set(di, rest));
      const auto carry = hn::Gt(rests, hn::Set(di, divisor - 1));
      const auto starts = hn::Add(hn::LoadU(di, sources_.data()), hn::Set(di, shift));
      const auto indices =
          hn::IndicesFromVec(D(), hn::Add(starts, hn::IfThenElseZero(carry, hn::Set(di, pixel))));
      const auto pick = [indices](const Lane* in)
                            HWY_ATTR { return hn::TableLookupLanes(hn::LoadU(D(), in), indices); };
      if constexpr (linear) {
        rests = hn::Sub(rests, hn::IfThenElseZero(carry, hn::Set(di, divisor)));
        const auto fractions =
            hn::Div(hn::ConvertTo(D(), rests), hn::Set(D(), static_cast<T>(divisor)));
        return [pick, pixel, fractions](const Lane* in)
                   HWY_ATTR { return blend(D(), pick(in), pick(in + pixel), fractions); };
      } else {
        return pick;
      }
    }
  }

  std::int64_t divisor_;
  std::int64_t pixel_ = 0;   // In lanes. 0 if pixels cannot be shuffled.
  std::int64_t group_ = 0;   // In pixels.
  std::int64_t stored_ = 0;  // The lanes of one store.
  Position step_ = {};       // From one group to the next.
  // For each lane of a group that starts on a whole pixel: the lane that it reads, and its rest.
  std::array<Integer, lanes> sources_ = {};
  std::array<Integer, lanes> rests_ = {};
};

template <class T, bool linear>
struct Resampler {
  Index steps;  // All 1.
  int axis;
  AxisWindow window;
  Position step;
  Shuffler<T, linear> shuffler;

  void operator()(const Call& call) const {
    const TileLoops loops(call, steps, axis);
    const Loop& pixels = loops.rows();
    const std::int64_t first = axis < 0 ? 0 : call.tile[axis].lo;
    const std::int64_t rest = floor_mod(window.scale * first + window.offset, window.divisor);
    const auto position = [&](std::int64_t index) {
      return Position::of(window.scale * index + rest, window.divisor);
    };
    const std::int64_t sources = position(pixels.count - 1).whole + 1;
    const bool shuffles = shuffler.suits(loops, sources);
    const Position last = shuffles ? position(pixels.count - shuffler.group()) : Position{};
    // Planes go in bands, which share the work on positions. Long pixels have little to share.
    const std::int64_t band = loops.columns().count * sizeof(T) > 8 * cache_line ? 1 : 8;
    loops.for_each<T>(3, call, [&](const T* in, T* out) HWY_ATTR {
      for (Loop planes = loops.planes(); planes.count > 0; planes.count -= band) {
        const std::int64_t y = loops.planes().count - planes.count;
        const Loop some{std::min(band, planes.count), planes.in, planes.out};
        const T* from = in + y * planes.in;
        T* to = out + y * planes.out;
        Position at{0, rest};
        std::int64_t x =
            shuffles ? shuffler.run(from, to, pixels.count, sources, some, at, last) : 0;
        for (; x < pixels.count; ++x, at.advance(step, window.divisor)) {
          sweep_plane(pixel_at(at, pixels.in), from + at.whole * pixels.in, to + x * pixels.out,
                      loops.columns(), some, call.streaming != 0);
        }
      }
    });
  }

  HWY_INLINE PixelColumns<T, linear> pixel_at(Position at, std::int64_t next) const {
    if constexpr (linear) return {next, static_cast<T>(at.rest) / static_cast<T>(window.divisor)};
    return {};
  }
};

template <class T, bool linear>
Pass make_resample_of(const Shape& shape, int axis, const AxisWindow& window) {
  double pixel = 1;
  for (int inner = axis + 1; inner < shape.rank(); ++inner) pixel *= shape[inner];
  AccessWindow windows = AccessWindow::filled(shape.rank(), {});
  if (axis >= 0) windows[axis] = window;
  const double cost = (linear ? 0.02 : 0.012) * (pixel * sizeof(T) < 32 ? 3 : 1);
  return {windows, cost, 0,
          Resampler<T, linear>{Index::filled(shape.rank(), 1),
                               axis,
                               window,
                               Position::of(window.scale, window.divisor),
                               {window, pixel}}};
}

}  // namespace

Pass make_resample(DType dtype, const Shape& shape, int axis, const AxisWindow& window) {
  if (window.size == 2) {
    return dtype == DType::f32 ? make_resample_of<float, true>(shape, axis, window)
                               : make_resample_of<double, true>(shape, axis, window);
  }
  switch (size_of(dtype)) {
    case 1:
      return make_resample_of<std::uint8_t, false>(shape, axis, window);
    case 2:
      return make_resample_of<std::uint16_t, false>(shape, axis, window);
    case 4:
      return make_resample_of<std::uint32_t, false>(shape, axis, window);
    default:
      return make_resample_of<std::uint64_t, false>(shape, axis, window);
  }
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(make_resample);

Pass resample_pass(DType dtype, const Shape& shape, int axis, const AxisWindow& window) {
  return HWY_DYNAMIC_DISPATCH(make_resample)(dtype, shape, axis, window);
}

}  // namespace mullion::detail
#endif
