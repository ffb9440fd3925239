#include <algorithm>
#include <array>
#include <optional>

#include "mullion/core/detail/math.h"
#include "mullion/kernels/copy/block_copy.h"
#include "mullion/kernels/reduce/reducer.h"
#include "mullion/kernels/simd/dispatch.h"

namespace mullion::detail {
namespace {

// Reduces a strip of results at a time. A strip is a part of one kept loop, with all of the loop
// inside it if that is too short to fill vectors.
class StripReducer {
 public:
  explicit StripReducer(const ReduceTile& tile)
      : tile_(tile),
        size_(tile.folds.size),
        result_size_(tile.folds.result_size),
        level_(tile.kept.count > 1 && tile.kept[0].extent * size_ < max_vector_bytes ? 1 : 0),
        inner_(level_ == 1 ? tile.kept[0] : ReduceLoop{}),
        outer_(tile.kept[level_]),
        gathers_(level_ == 1 || (outer_.in != size_ && outer_.extent > 1)),
        scatters_(level_ == 1
                      ? inner_.out != result_size_ || outer_.out != inner_.extent * result_size_
                      : outer_.out != result_size_ && outer_.extent > 1) {}

  bool run() {
    const std::int64_t rows = gathers_ ? std::min(tile_.reduced[0].extent, gathered_rows) : 1;
    const std::int64_t width = std::min(strip_bytes, buffer_bytes / rows & -cache_line) / size_;
    ReduceCursor strip(tile_.kept, level_);
    std::int64_t count = 0;
    do {
      count = std::min(strip.left(), width / inner_.extent);
      reduce_strip(tile_.in + strip.in(), tile_.out + strip.out(), count);
    } while (strip.advance(count));
    return finite_;
  }

 private:
  static constexpr std::int64_t piece = 64;       // Elements of a sequence.
  static constexpr std::int64_t direct_rows = 8;  // As many streams as prefetchers follow.
  static constexpr std::int64_t gathered_rows = 32;
  static constexpr std::int64_t strip_bytes = 8 << 10;
  static constexpr std::int64_t buffer_bytes = 12 << 10;

  void reduce_strip(const std::byte* in, std::byte* out, std::int64_t count) {
    const Folds& folds = tile_.folds;
    const std::int64_t width = count * inner_.extent;
    const bool has_totals = tile_.length > piece || result_size_ != size_;
    std::byte* results = scatters_ ? results_.data() : out;
    std::byte* partial = has_totals ? results_.data() : results;
    ReduceCursor element(tile_.reduced, 0);
    for (std::int64_t done = 0; done < tile_.length;) {
      const std::int64_t rows =
          std::min({element.left(), piece - done % piece, gathers_ ? gathered_rows : direct_rows});
      folds.down(partial, read(in + element.in(), rows, count), done % piece == 0);
      element.advance(rows);
      done += rows;
      if (has_totals && (done % piece == 0 || done == tile_.length)) {
        folds.absorb(totals_.data(), {partial, 0, 1, width}, done <= piece);
      }
    }
    if (has_totals) {
      finite_ &= tile_.finish(results, totals_.data(), width);
    } else if (folds.divide) {
      finite_ &= folds.divide(results, width, tile_.divisor);
    }
    if (scatters_) scatter(out, count);
  }

  FoldRows read(const std::byte* in, std::int64_t rows, std::int64_t count) {
    const std::int64_t width = count * inner_.extent;
    if (!gathers_) return {in, tile_.reduced[0].in, rows, width};
    if (rows != gather_rows_ || count != gather_count_) {
      const BlockCopy::Loop loops[] = {{inner_.extent, size_, inner_.in},
                                       {count, inner_.extent * size_, outer_.in},
                                       {rows, width * size_, tile_.reduced[0].in}};
      gather_.emplace(size_, loops, buffer_.data(), in);
      gather_rows_ = rows;
      gather_count_ = count;
    }
    gather_->run(buffer_.data(), in);
    return {buffer_.data(), width * size_, rows, width};
  }

  void scatter(std::byte* out, std::int64_t count) {
    const BlockCopy::Loop loops[] = {{inner_.extent, inner_.out, result_size_},
                                     {count, outer_.out, inner_.extent * result_size_}};
    BlockCopy(result_size_, loops, out, results_.data()).run(out, results_.data());
  }

  const ReduceTile& tile_;
  int size_;
  int result_size_;
  int level_;  // Of `outer_` among the kept loops.
  ReduceLoop inner_;
  ReduceLoop outer_;
  bool gathers_;
  bool scatters_;
  bool finite_ = true;
  std::optional<BlockCopy> gather_;
  std::int64_t gather_rows_ = 0;
  std::int64_t gather_count_ = 0;
  alignas(cache_line) std::array<std::byte, buffer_bytes> buffer_;
  alignas(cache_line) std::array<std::byte, 2 * strip_bytes> results_;
  alignas(cache_line) std::array<std::byte, 2 * strip_bytes> totals_;
};

}  // namespace

bool reduce_across(const ReduceTile& tile) { return StripReducer(tile).run(); }

}  // namespace mullion::detail
