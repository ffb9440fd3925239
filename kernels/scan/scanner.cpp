#include "mullion/kernels/scan/scanner.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "mullion/core/detail/math.h"

namespace mullion::detail {
namespace {

// Hands out the results that come before the sequences, in their order.
class Carries {
 public:
  static constexpr std::int64_t most_bytes = 16 << 10;

  explicit Carries(const ScanTile& tile) : scan_(tile.scan), next_(tile.carried) {}

  std::byte* take(std::int64_t count) {
    if (next_ != nullptr) return std::exchange(next_, next_ + count * size_of(scan_.type));
    fill_with_start(scan_, fresh_.data(), count);
    return fresh_.data();
  }

 private:
  const Scan& scan_;
  std::byte* next_;
  alignas(cache_line) std::array<std::byte, most_bytes> fresh_;
};

// All of the first `width` sequences as columns, in the order in which their rows are taken.
ScanRows columns_of(const ScanTile& tile, std::int64_t width) {
  const auto [count, in, out] = tile.along;
  if (!tile.scan.reverse) return {tile.in, in, tile.out, out, count, width};
  return {tile.in + (count - 1) * in, -in, tile.out + (count - 1) * out, -out, count, width};
}

void scan_side_by_side(const ScanTile& tile, Carries& carries) {
  constexpr std::int64_t streams = 4;  // Of reads, and as many of writes.
  const int size = size_of(tile.scan.type);
  ReduceCursor cursor(tile.sequences, 0);
  std::int64_t width = 0;
  do {
    width = std::min(cursor.left(), Carries::most_bytes / size);
    std::byte* last = carries.take(width);
    ScanRows rows = columns_of(tile, width);
    rows.in += cursor.in();
    rows.out += cursor.out();
    const std::int64_t band = std::max(streams, 4096 / (width * size));
    for (std::int64_t done = 0; done < tile.along.extent; done += band) {
      const ScanRows some{rows.in + done * rows.in_pitch,    rows.in_pitch,
                          rows.out + done * rows.out_pitch,  rows.out_pitch,
                          std::min(band, rows.count - done), width};
      tile.scan.recurrence(last, some, tile.scan.decay);
    }
  } while (cursor.advance(width));
}

void scan_in_rows(const ScanTile& tile, Carries& carries) {
  const ReduceLoop apart = tile.sequences[0];
  ReduceCursor cursor(tile.sequences, 0);
  std::int64_t count = 0;
  do {
    count = std::min(cursor.left(), Carries::most_bytes / 4);
    const ScanRows rows{tile.in + cursor.in(), apart.in, tile.out + cursor.out(), apart.out, count,
                        tile.along.extent};
    tile.scan.row_recurrence(carries.take(count), rows, tile.scan.decay, tile.scan.reverse);
  } while (cursor.advance(count));
}

void scan_anywhere(const ScanTile& tile, Carries& carries) {
  ReduceCursor cursor(tile.sequences, 0);
  for (bool more = true; more;) {
    ScanStarts starts;
    std::int64_t width = 0;
    for (int k = 0; k < ScanStarts::count; ++k) {
      starts.in[k] = more ? cursor.in() : starts.in[k - 1];
      starts.out[k] = more ? cursor.out() : starts.out[k - 1];
      width += more ? 1 : 0;
      more = more && cursor.advance();
    }
    scan_apart(tile.scan.type, carries.take(width), columns_of(tile, width), starts,
               tile.scan.decay);
  }
}

}  // namespace

void scan_tile(const ScanTile& tile) {
  const int size = size_of(tile.scan.type);
  const auto is_dense = [&](const ReduceLoop& loop) {
    return loop.in == size && (tile.out == nullptr || loop.out == size);
  };
  Carries carries(tile);
  if (tile.out != nullptr && is_dense(tile.sequences[0]) &&
      tile.sequences[0].extent >= ScanStarts::count) {
    scan_side_by_side(tile, carries);
  } else if (is_dense(tile.along) && tile.scan.row_recurrence != nullptr) {
    scan_in_rows(tile, carries);
  } else {
    scan_anywhere(tile, carries);
  }
}

void fill_with_start(const Scan& scan, std::byte* row, std::int64_t count) {
  const double zero = std::copysign(0.0, -scan.decay);
  if (scan.type == DType::f32) {
    std::fill_n(reinterpret_cast<float*>(row), count, static_cast<float>(zero));
  } else if (scan.type == DType::f64) {
    std::fill_n(reinterpret_cast<double*>(row), count, zero);
  } else {
    std::memset(row, 0, count * size_of(scan.type));
  }
}

}  // namespace mullion::detail
