#include "mullion/kernels/dense/products.h"

#include <algorithm>
#include <type_traits>

#include "mullion/core/detail/math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/dense/products.cpp"
#include <hwy/foreach_target.h>
// The order matters.
#include <hwy/highway.h>

// A tile stays in registers only if every loop over it is written out.
#undef MULLION_UNROLL
#define MULLION_UNROLL _Pragma("GCC unroll 32")

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vector = hn::Vec<Tag<T>>;
template <class T>
constexpr std::int64_t lanes = hn::MaxLanes(Tag<T>());

constexpr bool masks_are_free = HWY_TARGET == HWY_AVX3;
constexpr bool has_32_registers = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64;
constexpr int most_dense_vectors = has_32_registers ? 4 : 2;

// Loads and stores the first lanes of a vector, and touches no others.
template <class T>
class FirstLanes {
 public:
  HWY_INLINE explicit FirstLanes(std::int64_t count)
      : mask_(hn::FirstN(Tag<T>(), count)), count_(count) {}

  HWY_INLINE Vector<T> load(const T* from) const {
    if (masks_are_free) return hn::MaskedLoad(mask_, Tag<T>(), from);
    if (count_ == lanes<T>) return hn::LoadU(Tag<T>(), from);
    T some[lanes<T>] = {};
    copy_some(from, count_, some);
    return hn::LoadU(Tag<T>(), some);
  }

  HWY_INLINE void store(Vector<T> value, T* to) const {
    if (masks_are_free) return hn::BlendedStore(value, mask_, Tag<T>(), to);
    if (count_ == lanes<T>) return hn::StoreU(value, Tag<T>(), to);
    T all[lanes<T>];
    hn::StoreU(value, Tag<T>(), all);
    copy_some(all, count_, to);
  }

 private:
  // Not a call of memcpy, which would spill the whole tile.
  HWY_INLINE static void copy_some(const T* from, std::int64_t count, T* to) {
    MULLION_UNROLL
    for (std::int64_t lane = 0; lane < lanes<T> - 1; ++lane) {
      if (lane < count) to[lane] = from[lane];
    }
  }

  hn::Mask<Tag<T>> mask_;
  std::int64_t count_;
};

struct AllLanes {
  HWY_INLINE static Vector<float> load(const float* from) { return hn::LoadU(Tag<float>(), from); }
  HWY_INLINE static void store(Vector<float> value, float* to) {
    hn::StoreU(value, Tag<float>(), to);
  }
};

// GCC would rather load it again as an operand of each product, across cache lines every time.
HWY_INLINE Vector<float> loaded_once(Vector<float> x) {
#if HWY_ARCH_X86
  asm("" : "+v"(x.raw));
#endif
  return x;
}

template <int count>
HWY_INLINE void apply_bounds(const ResultBounds* bounds, Vector<float> (&sums)[count]) {
  if (bounds == nullptr) return;
  const Vector<float> low = hn::Set(Tag<float>(), bounds->low);
  const Vector<float> high = hn::Set(Tag<float>(), bounds->high);
  MULLION_UNROLL
  for (int k = 0; k < count; ++k) {
    if (HWY_ARCH_X86) {  // Whose instructions are defined as just that.
      sums[k] = hn::Min(high, hn::Max(low, sums[k]));
    } else {
      sums[k] = hn::IfThenElse(hn::Gt(low, sums[k]), low, sums[k]);
      sums[k] = hn::IfThenElse(hn::Lt(high, sums[k]), high, sums[k]);
    }
  }
}

// Deals out the pixels of a sheet in row-major order, so that a tile can span rows.
template <class T>
class PixelCursor {
 public:
  HWY_INLINE explicit PixelCursor(const Products& job) : job_(job), left_(job.rows * job.columns) {}

  HWY_INLINE std::int64_t left() const { return left_; }

  // Past the end it repeats the last pixel, which is then stored twice with the same value.
  template <int pixels>
  HWY_INLINE void take(const T* (&in)[pixels], T* (&out)[pixels]) {
    const T* first_in = reinterpret_cast<const T*>(job_.in);
    T* first_out = reinterpret_cast<T*>(job_.out);
    if (column_ + pixels < job_.columns) {
      MULLION_UNROLL
      for (int p = 0; p < pixels; ++p, next_column()) {
        in[p] = first_in + in_;
        out[p] = first_out + out_;
      }
    } else {
      MULLION_UNROLL
      for (int p = 0; p < pixels; ++p) {
        in[p] = first_in + in_;
        out[p] = first_out + out_;
        if (left_ > p + 1) next_pixel();
      }
    }
    left_ -= pixels;
  }

 private:
  HWY_INLINE void next_column() {
    ++column_;
    in_ += job_.in_steps.column;
    out_ += job_.out_steps.column;
  }
  HWY_INLINE void next_pixel() {
    next_column();
    if (column_ < job_.columns) return;
    column_ = 0;
    ++row_;
    in_ = row_ * job_.in_steps.row;
    out_ = row_ * job_.out_steps.row;
  }

  const Products& job_;
  std::int64_t left_;
  std::int64_t row_ = 0;
  std::int64_t column_ = 0;
  std::int64_t in_ = 0;
  std::int64_t out_ = 0;
};

template <class T, int vectors, int pixels>
class DenseTile {
 public:
  // An implicit constructor is not compiled for the instruction set, as NEON's vectors need.
  HWY_INLINE DenseTile() {}

  // Returns where fetching has got to, at a line for each row of weights.
  HWY_INLINE std::uintptr_t run(const Products& job, PixelCursor<T>& cursor, std::uintptr_t ahead) {
    const T* in[pixels];
    T* out[pixels];
    cursor.take(in, out);
    const FirstLanes<T> last(job.channels - (vectors - 1) * lanes<T>);
    const T* weights = reinterpret_cast<const T*>(job.weights);
    if (job.resumes) {
      resume(out, last);
    } else {
      start(weights);
    }
    for (const TapRun& run : job.runs) {
      const T* row = weights + run.row * width;
      for (std::int64_t k = run.input, end = k + run.length; k < end; ++k, row += width) {
        add_row(row, in, k);
        if (vectors < most_dense_vectors) continue;
        __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);  // NOLINT(*-int-to-ptr)
        ahead += cache_line;
      }
    }
    if constexpr (std::is_same_v<T, float>) apply_bounds(job.bounds, sums_);
    store(out, last);
    return ahead;
  }

 private:
  static constexpr int count = pixels * vectors;
  static constexpr std::int64_t width = vectors * lanes<T>;

  HWY_INLINE void start(const T* bias) {
    MULLION_UNROLL
    for (int k = 0; k < count; ++k) sums_[k] = hn::LoadU(Tag<T>(), bias + k % vectors * lanes<T>);
  }

  HWY_INLINE void resume(T* const* out, const FirstLanes<T>& last) {
    MULLION_UNROLL
    for (int k = 0; k < count; ++k) {
      const T* from = out[k / vectors] + k % vectors * lanes<T>;
      sums_[k] = k % vectors == vectors - 1 ? last.load(from) : hn::LoadU(Tag<T>(), from);
    }
  }

  HWY_INLINE void add_row(const T* row, const T* const* in, std::int64_t element) {
    Vector<T> weights[vectors];
    MULLION_UNROLL
    for (int v = 0; v < vectors; ++v) weights[v] = hn::LoadU(Tag<T>(), row + v * lanes<T>);
    MULLION_UNROLL
    for (int k = 0; k < count; ++k) {
      const Vector<T> x = hn::Set(Tag<T>(), in[k / vectors][element]);
      sums_[k] = hn::MulAdd(x, weights[k % vectors], sums_[k]);
    }
  }

  HWY_INLINE void store(T* const* out, const FirstLanes<T>& last) const {
    MULLION_UNROLL
    for (int k = 0; k < count; ++k) {
      T* to = out[k / vectors] + k % vectors * lanes<T>;
      if (k % vectors == vectors - 1) {
        last.store(sums_[k], to);
      } else {
        hn::StoreU(sums_[k], Tag<T>(), to);
      }
    }
  }

  Vector<T> sums_[count];
};

template <class T, int vectors>
HWY_NOINLINE void dense_sheet(const Products& job) {
  constexpr int pixels = vectors == most_dense_vectors ? 6 : 8;
  PixelCursor<T> cursor(job);
  auto ahead = reinterpret_cast<std::uintptr_t>(job.upcoming.data());
  const std::uintptr_t end = ahead + job.upcoming.size();
  // With nothing left to fetch, it asks for what it reads anyway.
  const auto idle = reinterpret_cast<std::uintptr_t>(job.weights) +
                    (job.runs.empty() ? 0 : job.runs[0].row * vectors * sizeof(Vector<T>));
  while (cursor.left() > pixels / 2) {
    DenseTile<T, vectors, pixels> tile;
    const std::uintptr_t reached = tile.run(job, cursor, ahead < end ? ahead : idle);
    if (ahead < end) ahead = reached;
  }
  if (cursor.left() <= 0) return;
  DenseTile<T, vectors, pixels / 2> tile;
  tile.run(job, cursor, ahead < end ? ahead : idle);
}

template <class T, int vectors>
void dense_block(const Products& job) {
  if constexpr (vectors > 1) {
    if (job.channels <= (vectors - 1) * lanes<T>) return dense_block<T, vectors - 1>(job);
  }
  dense_sheet<T, vectors>(job);
}

// One vector of channels of neighbouring pixels. A run's input is loaded once for all its taps.
template <int taps, int stride, int pixels, class Lanes>
HWY_INLINE void depthwise_tile(const Products& job, const float* in, const float* weights,
                               float* out, const Lanes& some) {
  const std::int64_t width = round_up(job.channels, lanes<float>);
  const std::int64_t in_step = job.in_steps.column / stride;
  const std::int64_t out_step = job.out_steps.column;
  Vector<float> sums[pixels];
  if (job.resumes) {
    MULLION_UNROLL
    for (int p = 0; p < pixels; ++p) sums[p] = some.load(out + p * out_step);
  } else {
    MULLION_UNROLL
    for (int p = 0; p < pixels; ++p) sums[p] = AllLanes::load(weights);
  }
  for (const TapRun& run : job.runs) {
    Vector<float> row[taps];
    MULLION_UNROLL
    for (int t = 0; t < taps; ++t) row[t] = AllLanes::load(weights + (run.row + t) * width);
    MULLION_UNROLL
    for (int i = 0; i < (pixels - 1) * stride + taps; ++i) {
      const Vector<float> x = loaded_once(some.load(in + run.input + i * in_step));
      MULLION_UNROLL
      for (int t = 0; t < taps; ++t) {
        const int p = (i - t) / stride;
        if (i >= t && (i - t) % stride == 0 && p < pixels) sums[p] = hn::MulAdd(x, row[t], sums[p]);
      }
    }
  }
  apply_bounds(job.bounds, sums);
  MULLION_UNROLL
  for (int p = 0; p < pixels; ++p) some.store(sums[p], out + p * out_step);
}

template <int taps, int stride, int pixels>
HWY_INLINE void depthwise_pixels(const Products& job, const float* in, float* out) {
  const auto* weights = reinterpret_cast<const float*>(job.weights);
  std::int64_t c = 0;
  for (; c + lanes<float> <= job.channels; c += lanes<float>) {
    depthwise_tile<taps, stride, pixels>(job, in + c, weights + c, out + c, AllLanes());
  }
  if (c == job.channels) return;
  const FirstLanes<float> rest(job.channels - c);
  constexpr int together = masks_are_free ? pixels : 1;
  for (int p = 0; p < pixels; p += together) {
    depthwise_tile<taps, stride, together>(job, in + p * job.in_steps.column + c, weights + c,
                                           out + p * job.out_steps.column + c, rest);
  }
}

template <int taps, int stride>
void depthwise_block(const Products& shared) {
  constexpr int pixels = 8;
  const Products job = shared;  // No store can change a copy.
  for (std::int64_t y = 0; y < job.rows; ++y) {
    const float* in = reinterpret_cast<const float*>(job.in) + y * job.in_steps.row;
    float* out = reinterpret_cast<float*>(job.out) + y * job.out_steps.row;
    std::int64_t x = 0;
    for (; x + pixels <= job.columns; x += pixels) {
      depthwise_pixels<taps, stride, pixels>(job, in + x * job.in_steps.column,
                                             out + x * job.out_steps.column);
    }
    for (; x < job.columns; ++x) {
      depthwise_pixels<taps, stride, 1>(job, in + x * job.in_steps.column,
                                        out + x * job.out_steps.column);
    }
  }
}

template <int outputs, int vectors, class Lanes>
HWY_INLINE void add_channel(const float* in, const std::int64_t (&at)[vectors], const Lanes& some,
                            const float* weights, std::int64_t step, Vector<float>* sums) {
  Vector<float> factors[outputs];
  MULLION_UNROLL
  for (int m = 0; m < outputs; ++m) factors[m] = hn::Set(Tag<float>(), weights[m * step]);
  MULLION_UNROLL
  for (int v = 0; v < vectors; ++v) {
    const Vector<float> x = loaded_once(some.load(in + at[v]));
    MULLION_UNROLL
    for (int m = 0; m < outputs; ++m)
      sums[m * vectors + v] = hn::MulAdd(x, factors[m], sums[m * vectors + v]);
  }
}

// The outputs from `first` on, for vectors that start at these columns.
template <int outputs, int vectors, class Lanes>
HWY_INLINE void plane_tile(const PlaneProducts& job, std::int64_t first,
                           const std::int64_t (&at)[vectors], const Lanes& some) {
  Vector<float> sums[outputs * vectors];
  MULLION_UNROLL
  for (int k = 0; k < outputs * vectors; ++k)
    sums[k] = hn::Set(Tag<float>(), job.bias != nullptr ? job.bias[first + k / vectors] : 0);
  const auto& [deep, high, wide, channels] = job.sums;
  for (std::int64_t z = 0; z < deep.count; ++z) {
    for (std::int64_t y = 0; y < high.count; ++y) {
      for (std::int64_t x = 0; x < wide.count; ++x) {
        const float* in = job.in + z * deep.in_step + y * high.in_step + x * wide.in_step;
        const float* weights = job.weights + first * job.weights_step + z * deep.weights_step +
                               y * high.weights_step + x * wide.weights_step;
        for (std::int64_t c = 0; c < channels.count; ++c) {
          add_channel<outputs>(in + c * channels.in_step, at, some,
                               weights + c * channels.weights_step, job.weights_step, sums);
        }
      }
    }
  }
  MULLION_UNROLL
  for (int k = 0; k < outputs * vectors; ++k)
    some.store(sums[k], job.out + (first + k / vectors) * job.out_step + at[k % vectors]);
}

template <int vectors, class Lanes>
HWY_NOINLINE void plane_columns(const PlaneProducts& job, const std::int64_t (&at)[vectors],
                                Lanes some) {
  for (std::int64_t first = 0; first < job.outputs;) {
    const std::int64_t left = job.outputs - first;
    const std::int64_t taken = left == 4 ? 2 : std::min<std::int64_t>(left, 3);
    if (taken == 1) plane_tile<1>(job, first, at, some);
    if (taken == 2) plane_tile<2>(job, first, at, some);
    if (taken == 3) plane_tile<3>(job, first, at, some);
    first += taken;
  }
}

// Vectors that would pass the row's end overlap the one before.
void plane_row(const PlaneProducts& job) {
  constexpr int vectors = 4;
  std::int64_t x = 0;
  for (; x + lanes<float> < job.columns; x += vectors * lanes<float>) {
    std::int64_t at[vectors];
    for (int v = 0; v < vectors; ++v)
      at[v] = std::min(x + v * lanes<float>, job.columns - lanes<float>);
    plane_columns(job, at, AllLanes());
  }
  if (x < job.columns) plane_columns<1>(job, {x}, FirstLanes<float>(job.columns - x));
}

}  // namespace

PlaneLoops pick_plane_loops() { return {plane_row, lanes<float>}; }

ProductLoops pick_dense_loops(DType type) {
  if (type == DType::f64) return {dense_block<double, 2>, lanes<double>, 2};
  return {dense_block<float, most_dense_vectors>, lanes<float>, most_dense_vectors};
}

ProductLoops pick_depthwise_loops(std::int64_t taps, std::int64_t stride) {
  constexpr int vectors = 128 / lanes<float>;
  if (taps == 3 && stride == 1) return {depthwise_block<3, 1>, lanes<float>, vectors, 3};
  if (taps == 3 && stride == 2) return {depthwise_block<3, 2>, lanes<float>, vectors, 3};
  if (taps == 5 && stride == 1) return {depthwise_block<5, 1>, lanes<float>, vectors, 5};
  if (taps == 5 && stride == 2) return {depthwise_block<5, 2>, lanes<float>, vectors, 5};
  if (taps == 7 && stride == 1) return {depthwise_block<7, 1>, lanes<float>, vectors, 7};
  return {depthwise_block<1, 1>, lanes<float>, vectors, 1};
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(pick_plane_loops);
HWY_EXPORT(pick_dense_loops);
HWY_EXPORT(pick_depthwise_loops);

PlaneLoops plane_loops() { return HWY_DYNAMIC_DISPATCH(pick_plane_loops)(); }

ProductLoops dense_loops(DType type) { return HWY_DYNAMIC_DISPATCH(pick_dense_loops)(type); }

ProductLoops depthwise_loops(std::int64_t taps, std::int64_t stride) {
  return HWY_DYNAMIC_DISPATCH(pick_depthwise_loops)(taps, stride);
}

}  // namespace mullion::detail
#endif
