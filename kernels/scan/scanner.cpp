#include "mullion/kernels/scan/scanner.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <optional>

#include "mullion/core/detail/math.h"
#include "mullion/kernels/copy/block_copy.h"
#include "mullion/kernels/simd/dispatch.h"

namespace mullion::detail {
namespace {

// Scans a strip of sequences at a time. A strip is a part of one of their loops, with all of the
// loop inside it if that is short.
class StripScanner {
 public:
  explicit StripScanner(const ScanTile& tile)
      : tile_(tile),
        size_(size_of(tile.scan.type)),
        side_by_side_(tile.sequences[0].in == size_ && tile.sequences[0].out == size_),
        direct_(tile.out != nullptr &&
                (tile.sequences.count > 1
                     ? side_by_side_ && tile.sequences[0].extent >= scanned_together / 2
                     : side_by_side_ || tile.sequences[0].extent < 3)),
        level_(!direct_ && tile.sequences.count > 1 &&
                       tile.sequences[0].extent < scanned_together / 2
                   ? 1
                   : 0),
        inner_(level_ == 1 ? tile.sequences[0] : ReduceLoop{}),
        outer_(tile.sequences[level_]) {}

  void run() {
    const std::int64_t most = !direct_        ? ceil_div(scanned_together, inner_.extent)
                              : side_by_side_ ? strip_bytes / size_
                                              : 1;
    std::byte* carried = tile_.carried;
    ReduceCursor strip(tile_.sequences, level_);
    std::int64_t count = 0;
    do {
      count = std::min(strip.left(), most);
      const std::int64_t width = count * inner_.extent;
      std::byte* last = carried != nullptr ? carried : last_.data();
      if (carried == nullptr) fill_with_start(tile_.scan, last, width);
      if (carried != nullptr) carried += width * size_;
      scan_strip(tile_.in + strip.in(), tile_.out + strip.out(), count, last);
    } while (strip.advance(count));
  }

 private:
  static constexpr std::int64_t strip_bytes = 16 << 10;
  static constexpr std::int64_t buffer_bytes = 16 << 10;
  static constexpr std::int64_t direct_rows = 4;  // Streams of reads, and as many of writes.

  void scan_strip(const std::byte* in, std::byte* out, std::int64_t count, std::byte* last) {
    const ReduceLoop along = tile_.along;
    const std::int64_t width = count * inner_.extent;
    const std::int64_t pitch = width * size_;
    const std::int64_t most_rows =
        direct_ ? std::max(direct_rows, 4096 / pitch) : round_down(buffer_bytes / pitch, 16);
    for (std::int64_t done = 0; done < along.extent; done += most_rows) {
      const std::int64_t rows = std::min(most_rows, along.extent - done);
      const std::int64_t first = tile_.scan.reverse ? along.extent - done - rows : done;
      const std::byte* from = in + first * along.in;
      std::byte* to = out + first * along.out;
      if (direct_) {
        scan_rows({from, along.in, to, along.out, rows, width}, last);
        continue;
      }
      if (rows != copied_rows_ || count != copied_count_) plan_copies(from, to, rows, count);
      gather_->run(buffer_.data(), from);
      scan_rows({buffer_.data(), pitch, buffer_.data(), pitch, rows, width}, last);
      if (scatter_) scatter_->run(to, buffer_.data());
    }
  }

  void scan_rows(ScanRows rows, std::byte* last) const {
    if (tile_.scan.reverse) {
      rows.in += (rows.count - 1) * rows.in_pitch;
      rows.out += (rows.count - 1) * rows.out_pitch;
      rows.in_pitch = -rows.in_pitch;
      rows.out_pitch = -rows.out_pitch;
    }
    tile_.scan.recurrence(last, rows, tile_.scan.decay);
  }

  void plan_copies(const std::byte* from, std::byte* to, std::int64_t rows, std::int64_t count) {
    const std::int64_t pixel = inner_.extent * size_;
    const BlockCopy::Loop in[] = {{inner_.extent, size_, inner_.in},
                                  {count, pixel, outer_.in},
                                  {rows, count * pixel, tile_.along.in}};
    const BlockCopy::Loop out[] = {{inner_.extent, inner_.out, size_},
                                   {rows, tile_.along.out, count * pixel},
                                   {count, outer_.out, pixel}};
    gather_.emplace(size_, in, buffer_.data(), from);
    if (tile_.out != nullptr) scatter_.emplace(size_, out, to, buffer_.data());
    copied_rows_ = rows;
    copied_count_ = count;
  }

  const ScanTile& tile_;
  int size_;
  bool side_by_side_;
  bool direct_;
  int level_;  // Of `outer_` among the loops of the sequences.
  ReduceLoop inner_;
  ReduceLoop outer_;
  std::optional<BlockCopy> gather_;
  std::optional<BlockCopy> scatter_;
  std::int64_t copied_rows_ = 0;
  std::int64_t copied_count_ = 0;
  alignas(cache_line) std::array<std::byte, buffer_bytes> buffer_;
  alignas(cache_line) std::array<std::byte, strip_bytes> last_;
};

void scan_rows_in_registers(const ScanTile& tile) {
  const Scan& scan = tile.scan;
  const ReduceLoop rows = tile.sequences[0];
  alignas(cache_line) std::array<std::byte, 4 * scanned_together> fresh;
  std::byte* carried = tile.carried;
  ReduceCursor cursor(tile.sequences, 0);
  std::int64_t count = 0;
  do {
    count = std::min(cursor.left(), scanned_together);
    if (carried == nullptr) fill_with_start(scan, fresh.data(), count);
    scan.row_recurrence(carried != nullptr ? carried : fresh.data(),
                        {tile.in + cursor.in(), rows.in, tile.out + cursor.out(), rows.out, count,
                         tile.along.extent},
                        scan.decay, scan.reverse);
    if (carried != nullptr) carried += 4 * count;
  } while (cursor.advance(count));
}

}  // namespace

void scan_tile(const ScanTile& tile) {
  const bool in_rows = tile.along.in == 4 && (tile.out == nullptr || tile.along.out == 4);
  if (in_rows && tile.scan.row_recurrence != nullptr) return scan_rows_in_registers(tile);
  StripScanner(tile).run();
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
