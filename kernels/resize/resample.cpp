// An output pixel is a weighted sum of input pixels. That suits vectors if all their lanes share
// one weight, so the loops only ever compute such sums.
//
// A long pixel, such as a row of an image that is resized in height, fills vectors as it lies.
//
// A short pixel, such as one RGB value, does not. But every line along the axis has the same taps.
// So up to 16 lines are turned into vectors with a lane for each line, a chunk at a time:
//
//   line 0:  r0 g0 b0 r1 ...            vector 0:  r0 R0 ...
//   line 1:  R0 G0 B0 R1 ...     ->     vector 1:  g0 G0 ...
//
// Those are summed in L1, and the results are turned back. No lane idles, whatever the number of
// channels or taps, and no sum runs across a vector.
#include "mullion/kernels/resize/resample.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/resize/resample.cpp"
#include <hwy/foreach_target.h>  // Before highway.h.
#include <hwy/highway.h>

#include "mullion/kernels/resize/sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {
namespace {

// Asks for `count` rows that will be read next, in step with the work at hand.
class RowFetcher {
 public:
  template <class T>
  void start(const T* first, std::int64_t count, std::int64_t pitch, std::int64_t width,
             std::int64_t work) {
    const Interval box[] = {{0, count}, {0, width}};
    const std::int64_t strides[] = {pitch, 1};
    area_.emplace(reinterpret_cast<const std::byte*>(first), box, strides, sizeof(T));
    lookahead_.start({&*area_, 1}, static_cast<double>(work));
  }
  HWY_INLINE void advance(std::int64_t work) { lookahead_.advance(work); }

 private:
  std::optional<FetchArea> area_;
  Lookahead lookahead_;
};

template <class Sums>
class LongPixels {
  using T = typename Sums::T;
  using Taps = typename Sums::Taps;
  using Full = hn::ScalableTag<T>;
  static constexpr std::int64_t wide = Sums::vectors * lanes_of<Full>;
  static constexpr std::int64_t stretch = 8 * cache_line / sizeof(T);  // Between two fetches.

 public:
  LongPixels(const ResamplePass& pass, const PassCall& call, const TileLoops& loops,
             const AxisWeights& table)
      : table_(table),
        columns_(loops.columns()),
        outputs_(loops.rows()),
        pitch_(call.in_strides[pass.axis]),
        fetches_(pass.fetches && columns_.in == 1 && columns_.count * sizeof(T) >= 8 * cache_line),
        streams_(call.stream && columns_.count * sizeof(T) >= 16 * cache_line) {}

  HWY_NOINLINE void run(const T* in, T* out) {
    for (std::int64_t i = 0; i < outputs_.count; ++i) {
      if (fetches_ && i + 1 < outputs_.count) fetch_new_taps(in, i + 1);
      compute_pixel(in + offset_of(table_.taps[i].lo), Taps(table_, i), out + i * outputs_.out);
    }
  }

 private:
  std::int64_t offset_of(std::int64_t tap) const { return (tap - table_.inputs.lo) * pitch_; }

  void fetch_new_taps(const T* in, std::int64_t i) {
    const std::int64_t first = std::max(table_.taps[i].lo, table_.taps[i - 1].hi);
    if (first >= table_.taps[i].hi) return;
    fetcher_.start(in + offset_of(first), table_.taps[i].hi - first, pitch_, columns_.count,
                   columns_.count);
  }

  // A tail overlaps the vectors before it, and a narrow pixel takes shorter ones.
  HWY_INLINE void compute_pixel(const T* in, const Taps taps, T* out) {
    const std::int64_t count = columns_.count;
    if (columns_.in != 1 || count < Sums::block) {
      for (std::int64_t x = 0; x < count; ++x) {
        compute(hn::CappedTag<T, 1>(), in + x * columns_.in, taps, out + x);
      }
    } else if (count < wide) {
      cover(hn::Full128<T>(), in, taps, out, 0, count);
    } else {
      std::int64_t x = 0;
      if (streams_) {
        x = -reinterpret_cast<std::uintptr_t>(out) % cache_line / sizeof(T);
        cover(Full(), in, taps, out, 0, x);
      }
      const std::int64_t pitch = pitch_;  // Copies, which no store can alias, stay in registers.
      const bool streams = streams_;
      while (x + wide <= count) {
        if (fetches_) fetcher_.advance(stretch);
        for (const std::int64_t end = std::min(x + stretch, count); x + wide <= end; x += wide) {
          hn::Vec<Full> sums[Sums::vectors];
          Sums::along(Full(), in + x, pitch, taps, sums);
          store_row(Full(), sums, out + x, streams);
        }
      }
      cover(Full(), in, taps, out, x, count);
    }
  }

  template <class D>
  HWY_INLINE void cover(D d, const T* in, const Taps& taps, T* out, std::int64_t x,
                        std::int64_t end) const {
    for (; x < end; x += lanes_of<D>) {
      const std::int64_t at = std::min(x, columns_.count - lanes_of<D>);
      compute(d, in + at, taps, out + at);
    }
  }

  template <class D>
  HWY_INLINE void compute(D d, const T* in, const Taps& taps, T* out) const {
    hn::Vec<D> sum[1];
    Sums::along(d, in, pitch_, taps, sum);
    hn::StoreU(sum[0], d, out);
  }

  AxisWeights table_;
  Loop columns_;
  Loop outputs_;
  std::int64_t pitch_;
  bool fetches_;
  bool streams_;
  RowFetcher fetcher_;
};

template <class Sums>
class ShortPixels {
  using T = typename Sums::T;
  using Lane = typename Sums::Lane;
  static constexpr std::int64_t lines = Sums::lines;
  static constexpr std::int64_t block = Sums::block;

 public:
  // Pixels must lie side by side in the output, and nearly so in the input.
  static bool suit(const ResamplePass& pass, const PassCall& call, const TileLoops& loops) {
    const Loop& pixel = loops.columns();
    const std::int64_t pitch = call.in_strides[pass.axis];
    return pixel.count <= pass.pixel && pixel.in == 1 && loops.rows().out == pixel.count &&
           pitch >= pixel.count && Sums::can_turn(pixel.count, pitch);
  }

  ShortPixels(const ResamplePass& pass, const PassCall& call, const TileLoops& loops,
              const AxisWeights& table)
      : pass_(pass),
        table_(table),
        outputs_(loops.rows().count),
        pixel_(loops.columns().count),
        pitch_(call.in_strides[pass.axis]),
        width_((table.inputs.extent() - 1) * pitch_ + pixel_),
        line_pitch_(loops.planes().in),
        stretch_(outputs_ * cache_line / (width_ * std::int64_t{sizeof(T)}) + 1),
        sums_(pixel_, pitch_),
        results_(reinterpret_cast<Lane*>(call.scratch)),
        turned_(results_ + (pass.chunk * pixel_ + block) * lines) {}

  // Takes one more line.
  void run(const T* in, T* out) {
    in_[count_] = in;
    out_[count_] = out;
    if (++count_ == lines) finish();
  }

  HWY_NOINLINE void finish() {
    if (count_ == 0) return;
    std::fill(in_ + count_, in_ + lines, in_[count_ - 1]);  // Spare lanes repeat the last line.
    std::fill(out_ + count_, out_ + lines, out_[count_ - 1]);
    if (pass_.fetches) {
      fetcher_.start(in_[count_ - 1] + line_pitch_, lines, line_pitch_, width_, outputs_);
    }
    for (std::int64_t first = 0; first < outputs_; first += pass_.chunk) {
      const Interval chunk{first, std::min(first + pass_.chunk, outputs_)};
      Interval inputs = table_.taps[first];
      for (std::int64_t i = chunk.lo; i < chunk.hi; ++i) {
        inputs = {std::min(inputs.lo, table_.taps[i].lo), std::max(inputs.hi, table_.taps[i].hi)};
      }
      turn((inputs.lo - table_.inputs.lo) * pitch_,
           (inputs.hi - 1 - table_.inputs.lo) * pitch_ + pixel_);
      weigh(chunk, inputs.lo);
      turn_back(chunk.lo * pixel_, chunk.hi * pixel_);
    }
    count_ = 0;
  }

 private:
  // The last block of the lines goes through `ends_`, in both directions, unless it is whole.
  HWY_NOINLINE void turn(std::int64_t at, std::int64_t end) {
    const Sums sums = sums_;  // A copy, which no store can alias, stays in registers.
    const std::int64_t made = sums.vectors_per_step() * lines;
    Lane* to = turned_;
    for (const std::int64_t whole = std::min(end, width_ - block + 1); at < whole;
         at += sums.step(), to += made) {
      sums.turn(in_, at, to);
    }
    for (; at < end; at += sums.step(), to += made) {
      const T* copies[lines];
      for (std::int64_t line = 0; line < lines; ++line) {
        copies[line] = ends_[line];
        std::memcpy(ends_[line], in_[line] + at, (width_ - at) * sizeof(T));
      }
      sums.turn(copies, 0, to);
    }
  }

  // What a chunk writes past its end, the next one overwrites.
  HWY_NOINLINE void turn_back(std::int64_t at, std::int64_t end) {
    const std::int64_t width = outputs_ * pixel_;
    const Lane* from = results_;
    for (; at < end && at + block <= width; at += block, from += block * lines) {
      Sums::turn_back(from, out_, at);
    }
    if (at >= end) return;
    T* copies[lines];
    for (std::int64_t line = 0; line < lines; ++line) copies[line] = ends_[line];
    Sums::turn_back(from, copies, 0);
    for (std::int64_t line = 0; line < count_; ++line) {
      std::memcpy(out_[line] + at, ends_[line], (end - at) * sizeof(T));
    }
  }

  void weigh(Interval chunk, std::int64_t origin) {
    for (std::int64_t c = 0; c < pixel_;) {
      const std::int64_t left = pixel_ - c;
      c += left >= 4   ? weigh_channels<4>(chunk, origin, c)
           : left == 3 ? weigh_channels<3>(chunk, origin, c)
           : left == 2 ? weigh_channels<2>(chunk, origin, c)
                       : weigh_channels<1>(chunk, origin, c);
    }
  }

  // Computes U elements of each pixel, from element c on, and returns U.
  template <int U>
  HWY_NOINLINE int weigh_channels(Interval chunk, std::int64_t origin, std::int64_t c) {
    const typename Sums::Turned d;
    const Sums sums = sums_;
    const AxisWeights table = table_;
    const bool fetches = pass_.fetches && c == 0;
    const std::int64_t made = pixel_ * lines;
    const Lane* from = turned_ + c * lines;
    Lane* to = results_ + c * lines;
    for (std::int64_t i = chunk.lo; i < chunk.hi;) {
      const std::int64_t end = std::min(i + stretch_, chunk.hi);
      if (fetches) fetcher_.advance(end - i);
      for (; i < end; ++i, to += made) {
        hn::Vec<typename Sums::Turned> values[U];
        sums.across(from, table.taps[i].lo - origin, {table, i}, values);
        store_row(d, values, to, false);
      }
    }
    return U;
  }

  const ResamplePass& pass_;
  AxisWeights table_;
  std::int64_t outputs_;
  std::int64_t pixel_;  // In elements, like the next three.
  std::int64_t pitch_;
  std::int64_t width_;  // Of what may be read of a line.
  std::int64_t line_pitch_;
  std::int64_t stretch_;  // The outputs between two fetches, which take a cache line of each line.
  Sums sums_;
  Lane* results_;
  Lane* turned_;
  std::int64_t count_ = 0;  // Of the lines that wait.
  const T* in_[lines] = {};
  T* out_[lines] = {};
  T ends_[lines][block] = {};
  RowFetcher fetcher_;
};

template <class Sums>
void resample_with(const ResamplePass& pass, const PassCall& call, const AxisWeights& table) {
  using T = typename Sums::T;
  Index steps = Index::filled(static_cast<int>(call.box.size()), 1);
  steps[pass.axis] = 0;
  const TileLoops loops(call, steps, pass.axis);
  const auto run_each_line = [&](auto& pixels) HWY_ATTR {
    const Loop& planes = loops.planes();
    loops.for_each_stack<T>(call, [&](const T* in, T* out) HWY_ATTR {
      for (std::int64_t z = 0; z < planes.count; ++z) {
        pixels.run(in + z * planes.in, out + z * planes.out);
      }
    });
  };
  if (ShortPixels<Sums>::suit(pass, call, loops)) {
    ShortPixels<Sums> pixels(pass, call, loops, table);
    run_each_line(pixels);
    pixels.finish();
  } else {
    LongPixels<Sums> pixels(pass, call, loops, table);
    run_each_line(pixels);
  }
}

void resample_bytes(const ResamplePass& pass, const PassCall& call, const AxisWeights& table) {
  (table.has_low ? resample_with<ByteSums<true>> : resample_with<ByteSums<false>>)(pass, call,
                                                                                   table);
}

}  // namespace

decltype(ResamplePass::loops) resample_loops(DType dtype) {
  if (dtype == DType::u8) return resample_bytes;
  return dtype == DType::f32 ? resample_with<RealSums<float>> : resample_with<RealSums<double>>;
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(resample_loops);

ResamplePass::ResamplePass(const AxisFilter& filter, DType dtype, const Shape& shape, int axis)
    : axis(axis), loops(HWY_DYNAMIC_DISPATCH(resample_loops)(dtype)) {
  constexpr double l1_vectors = 384;
  constexpr double most_vectors = 1 << 15;
  constexpr std::int64_t whole_blocks = 16;  // So many pixels fill blocks, whatever their size.
  double elements = 1;
  for (int inner = axis + 1; inner < shape.rank(); ++inner) elements *= shape[inner];
  if (elements > short_pixel) return;
  // What a chunk's turned inputs and results take. Bytes are turned in pairs.
  const auto vectors = [&](std::int64_t outputs, double per_element) {
    return (static_cast<double>(filter.span(outputs)) * per_element + outputs) * elements;
  };
  const double usual = dtype == DType::u8 ? 0.5 : 1;
  std::int64_t outputs = whole_blocks;
  while (outputs < filter.outputs() && vectors(2 * outputs, usual) <= l1_vectors) outputs *= 2;
  while (outputs > 0 && vectors(outputs, usual) > most_vectors) outputs /= 2;
  if (outputs == 0) return;
  pixel = static_cast<std::int64_t>(elements);
  chunk = outputs;
  // With room for the gaps between floats, and for steps that go past the ends of both buffers.
  const double most = vectors(outputs, dtype == DType::u8 ? 0.5 : 2) + 3 * whole_blocks;
  scratch_bytes = static_cast<std::int64_t>(most) * turned_vector_bytes;
}

}  // namespace mullion::detail
#endif
