// The loops that a careful C++ programmer writes by hand: rows, memcpy, and no intrinsics.
#include <tbb/parallel_for.h>
#include <tbb/parallel_reduce.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <map>

#include "benchmarks/peers/peers.h"

namespace mullion::bench {
namespace {

using std::uint16_t;  // Stands in for f16, which is only moved.
using std::uint8_t;
constexpr int height = frame_height;
constexpr int width = frame_width;

int edge(int index, int extent) { return std::clamp(index, 0, extent - 1); }
int reflect(int index, int extent) { return std::min(std::abs(index), 2 * extent - 2 - index); }

template <class T>
void copy_row(T* to, const T* from, int count) {
  std::memcpy(to, from, count * sizeof(T));
}

// Offers row(0) to row(count - 1) as a plain loop and, given threads, under TBB.
template <class Row>
Variants by_rows(const Workload& workload, int count, Row row) {
  const auto span = [row](const tbb::blocked_range<int>& range) {
    for (int index = range.begin(), end = range.end(); index < end; ++index) row(index);
  };
  const tbb::blocked_range<int> all(0, count);
  Variants variants = {{"serial", [=] { span(all); }}};
  if (workload.threads() > 1) variants.push_back({"TBB", [=] { tbb::parallel_for(all, span); }});
  return variants;
}

Variants pad_nchw(const Workload& work) {
  return by_rows(work, 64 * 258, [in = work.in<float>(), out = work.out<float>()](int row) {
    const float* from = in + (row / 258 * 256 + reflect(row % 258 - 1, 256)) * 256;
    float* to = out + row * 258;
    to[0] = from[1];
    copy_row(to + 1, from, 256);
    to[257] = from[254];
  });
}

Variants pad_image(const Workload& work) {
  return by_rows(work, height + 32, [in = work.in<uint8_t>(), out = work.out<uint8_t>()](int y) {
    const uint8_t* from = in + edge(y - 16, height) * width * 3;
    uint8_t* to = out + (y * (width + 32) + 16) * 3;
    for (int x = -16; x < 0; ++x) copy_row(to + 3 * x, from, 3);
    copy_row(to, from, width * 3);
    for (int x = width; x < width + 16; ++x) copy_row(to + 3 * x, from + (width - 1) * 3, 3);
  });
}

Variants align_rows(const Workload& work) {
  return by_rows(work, 65536, [in = work.in<uint16_t>(), out = work.out<uint16_t>()](long y) {
    copy_row(out + y * 32, in + y * 30, 30);
    std::fill_n(out + y * 32 + 30, 2, 0);
  });
}

Variants split_qkv(const Workload& work) {
  return by_rows(work, 4096, [&work](int y) {
    for (int part = 0; part < 3; ++part) {
      copy_row(work.out<float>(part) + y * 768, work.in<float>() + (y * 3 + part) * 768, 768);
    }
  });
}

template <class T>
void deinterleave(T* __restrict red, T* __restrict green, T* __restrict blue,
                  const uint8_t* __restrict from, T scale) {
  for (int x = 0; x < 1920; ++x) {
    red[x] = from[3 * x] * scale;
    green[x] = from[3 * x + 1] * scale;
    blue[x] = from[3 * x + 2] * scale;
  }
}

Variants split_channels(const Workload& work) {
  return by_rows(work, 1080, [&work](int y) {
    const auto row = [&](int channel) { return work.out<uint8_t>(channel) + y * 1920; };
    deinterleave<uint8_t>(row(0), row(1), row(2), work.in<uint8_t>() + y * 1920 * 3, 1);
  });
}

void unzip(float* __restrict even, float* __restrict odd, const float* __restrict from) {
  for (int x = 0; x < 320; ++x) {
    even[x] = from[2 * x];
    odd[x] = from[2 * x + 1];
  }
}

Variants focus(const Workload& work) {
  return by_rows(work, 3 * 640, [in = work.in<float>(), out = work.out<float>()](int row) {
    const int channel = row / 640;
    const int y = row % 640;
    float* to = out + ((y % 2 * 3 + channel) * 320 + y / 2) * 320;
    unzip(to, to + 6 * 320 * 320, in + row * 640);
  });
}

// A row is that of one 7x7 window, which may wrap around the image's right edge.
Variants swin_shift(const Workload& work) {
  return by_rows(work, 8 * 64 * 7, [in = work.in<float>(), out = work.out<float>()](int row) {
    const int y = (row / 56 % 8 * 7 + row % 7 + 3) % 56;
    const int x = row / 7 % 8 * 7 + 3;
    const int unwrapped = std::min(7, 56 - x);
    const float* from = in + (row / 448 * 56 + y) * 56 * 96;
    copy_row(out + row * 7 * 96, from + x * 96, unwrapped * 96);
    if (unwrapped < 7) copy_row(out + (row * 7 + unwrapped) * 96, from, (7 - unwrapped) * 96);
  });
}

Variants pad_cast_chw(const Workload& work) {
  return by_rows(work, 1920, [in = work.in<uint8_t>(), out = work.out<float>()](int y) {
    constexpr int plane = 1920 * 1920;
    constexpr float scale = 1.f / 255;
    float* to = out + y * 1920;
    if (y >= 420 && y < 1500) {
      deinterleave(to, to + plane, to + 2 * plane, in + (y - 420) * 1920 * 3, scale);
    } else {
      for (int channel = 0; channel < 3; ++channel) {
        std::fill_n(to + channel * plane, 1920, 114 * scale);
      }
    }
  });
}

// Blurs down the columns first, so that one row is all the memory that it needs.
Variants unsharp(const Workload& work) {
  return by_rows(work, height, [in = work.in<float>(), out = work.out<float>()](int y) {
    const auto blur = [](auto at) {
      return (at(-2) + at(2)) * (1.f / 16) + (at(-1) + at(1)) * (4.f / 16) + at(0) * (6.f / 16);
    };
    const float* rows[5];
    for (int dy = -2; dy <= 2; ++dy) rows[dy + 2] = in + reflect(y + dy, height) * width;
    alignas(64) float padded[16 + width + 2];
    float* down = padded + 16;
    for (int x = 0; x < width; ++x) down[x] = blur([&](int dy) { return rows[dy + 2][x]; });
    for (const int x : {-2, -1, width, width + 1}) down[x] = down[reflect(x, width)];
    float* __restrict to = out + y * width;
    for (int x = 0; x < width; ++x) {
      to[x] = 2.5f * rows[2][x] - 1.5f * blur([&](int dx) { return down[x + dx]; });
    }
  });
}

// For one row, the three products of the gradients, each summed over three columns.
struct RowSums {
  alignas(64) float xx[width + 16];
  alignas(64) float yy[width + 16];
  alignas(64) float xy[width + 16];
};

void sum_products(RowSums& __restrict sums, const float* image, int y) {
  const float* above = image + edge(y - 1, height) * width;
  const float* level = image + y * width;
  const float* below = image + edge(y + 1, height) * width;
  float gx[width + 2];  // Column x is at x + 1.
  float gy[width + 2];
  const auto gradient = [&](int at, int left, int x, int right) {
    const float falling = below[right] - above[left];
    const float rising = above[right] - below[left];
    gx[at] = (falling + rising + 2 * (level[right] - level[left])) * (1.f / 12);
    gy[at] = (falling - rising + 2 * (below[x] - above[x])) * (1.f / 12);
  };
  for (int x = 1; x < width - 1; ++x) gradient(x + 1, x - 1, x, x + 1);
  for (const int at : {0, 1}) gradient(at, 0, 0, 1);
  for (const int at : {width, width + 1}) gradient(at, width - 2, width - 1, width - 1);
  for (int x = 0; x < width; ++x) {
    const auto across = [x](const float* a, const float* b) {
      return a[x] * b[x] + a[x + 1] * b[x + 1] + a[x + 2] * b[x + 2];
    };
    sums.xx[x] = across(gx, gx);
    sums.yy[x] = across(gy, gy);
    sums.xy[x] = across(gx, gy);
  }
}

// Slides a ring of three rows down each band.
Variants harris(const Workload& work) {
  constexpr int band_height = 120;
  return by_rows(work, height / band_height, [&work](int band) {
    RowSums ring[3];
    const auto enter = [&](int y) {
      sum_products(ring[(y + 1) % 3], work.in<float>(), edge(y, height));
    };
    const int first = band * band_height;
    enter(first - 1);
    enter(first);
    for (int y = first; y < first + band_height; ++y) {
      enter(y + 1);
      float* __restrict to = work.out<float>() + y * width;
      for (int x = 0; x < width; ++x) {
        const float xx = ring[0].xx[x] + ring[1].xx[x] + ring[2].xx[x];
        const float yy = ring[0].yy[x] + ring[1].yy[x] + ring[2].yy[x];
        const float xy = ring[0].xy[x] + ring[1].xy[x] + ring[2].xy[x];
        to[x] = xx * yy - xy * xy - 0.04f * (xx + yy) * (xx + yy);
      }
    }
  });
}

void diffuse_row(float* __restrict out, const float* in, int z, int y) {
  constexpr int side = cube_side;
  static constexpr std::array<float, side> wall = {};
  const float* row = in + (z * side + y) * side;
  const float* front = z > 0 ? row - side * side : wall.data();
  const float* back = z < side - 1 ? row + side * side : wall.data();
  const float* above = y > 0 ? row - side : wall.data();
  const float* below = y < side - 1 ? row + side : wall.data();
  const auto diffuse = [&](int x, float beside) {
    out[(z * side + y) * side + x] =
        0.4f * row[x] + 0.1f * (beside + (above[x] + below[x]) + (front[x] + back[x]));
  };
  diffuse(0, row[1]);
  for (int x = 1; x < side - 1; ++x) diffuse(x, row[x - 1] + row[x + 1]);
  diffuse(side - 1, row[side - 2]);
}

Variants heat3d(const Workload& work) {
  auto* other = static_cast<float*>(work.spare(sizeof(float) * cube_side * cube_side * cube_side));
  const auto step = [](float* out, const float* in) {
    tbb::parallel_for(0, cube_side, [=](int z) {
      for (int y = 0; y < cube_side; ++y) diffuse_row(out, in, z, y);
    });
  };
  return {{"a pass per step", [=, &work] {
             step(other, work.in<float>());
             step(work.out<float>(), other);
             step(other, work.out<float>());
             step(work.out<float>(), other);
           }}};
}

// A step and its greatest change, in one pass. Compilers do not vectorise a maximum of floats, but
// changes that are not negative have the order of their bits, so `Change` may be an integer.
template <class Change>
Change jacobi_rows(const Workload& work, const tbb::blocked_range<int>& rows, Change most) {
  constexpr int side = 2560;
  static constexpr std::array<float, side> wall = {};
  const auto last = static_cast<int>(work.inputs()[0].shape()[0]) - 1;
  for (int y = rows.begin(); y < rows.end(); ++y) {
    const float* row = work.in<float>(0) + y * side;
    const float* above = y > 0 ? row - side : wall.data();
    const float* below = y < last ? row + side : wall.data();
    const float* source = work.in<float>(1) + y * side;
    float* __restrict out = work.out<float>(0) + y * side;
    const auto relax = [&](int x, float beside) {
      const float next = out[x] = 0.25f * (beside + (above[x] + below[x])) + source[x];
      most = std::max(most, std::bit_cast<Change>(std::abs(next - row[x])));
    };
    relax(0, row[1]);
    for (int x = 1; x < side - 1; ++x) relax(x, row[x - 1] + row[x + 1]);
    relax(side - 1, row[side - 2]);
  }
  return most;
}

template <class Change>
void jacobi_step(const Workload& work) {
  const tbb::blocked_range<int> all(0, static_cast<int>(work.inputs()[0].shape()[0]), 32);
  *work.out<float>(1) = std::bit_cast<float>(tbb::parallel_reduce(
      all, Change{0}, [&](const auto& rows, Change most) { return jacobi_rows(work, rows, most); },
      [](Change a, Change b) { return std::max(a, b); }));
}

Variants jacobi_residual(const Workload& work) {
  return {{"a fused loop", [&work] { jacobi_step<float>(work); }},
          {"the same, on floats' bits", [&work] { jacobi_step<int>(work); }}};
}

Variants kv_cache(const Workload& work) {
  return {{"serial", [&work, token = work.in<uint16_t>(1), cache = work.out<uint16_t>()] {
             uint16_t* to = cache + std::clamp<std::int64_t>(cache_position(work), 0, 4095) * 128;
             for (int head = 0; head < 32; ++head) {
               copy_row(to + head * 4096 * 128, token + head * 128, 128);
             }
           }}};
}

Variants tiny(const Workload& work) {
  return {{"serial", [in = work.in<float>(), a = work.out<float>(0), b = work.out<float>(1)] {
             for (int y = 0; y < 8; ++y) {
               a[y * 4] = 0;
               copy_row(a + y * 4 + 1, in + y * 8, 3);
               copy_row(b + y * 4, in + y * 8 + 3, 4);
             }
           }}};
}

}  // namespace

Variants loop_variants(const Workload& workload) {
  static const std::map<std::string, Peer> peers = {
      {"pad_nchw", pad_nchw},
      {"pad_image", pad_image},
      {"align_rows", align_rows},
      {"split_qkv", split_qkv},
      {"split_channels", split_channels},
      {"focus", focus},
      {"swin_shift", swin_shift},
      {"pad_cast_chw", pad_cast_chw},
      {"unsharp", unsharp},
      {"harris", harris},
      {"heat3d", heat3d},
      {"jacobi_residual", jacobi_residual},
      {"kv_cache", kv_cache},
      {"tiny", tiny},
  };
  return peers.at(workload.name())(workload);
}

}  // namespace mullion::bench
