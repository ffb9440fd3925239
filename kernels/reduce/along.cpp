#include <algorithm>
#include <array>
#include <cstring>

#include "mullion/core/detail/math.h"
#include "mullion/kernels/reduce/reducer.h"
#include "mullion/kernels/simd/dispatch.h"

namespace mullion::detail {
namespace {

template <int size>
void copy_spaced(std::byte* to, const std::byte* from, std::int64_t stride, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) std::memcpy(to + i * size, from + i * stride, size);
}

// Reduces the sequences of all channels together, as they lie interleaved in memory.
class SequenceReducer {
 public:
  explicit SequenceReducer(const ReduceTile& tile)
      : tile_(tile), folds_(tile.folds), size_(tile.folds.size) {
    for (int i = 0; i < tile.channels.count; ++i) {
      stream_.add({tile.channels[i].extent, tile.channels[i].in});
      channels_ *= tile.channels[i].extent;
    }
    for (int i = 0; i < tile.reduced.count; ++i) stream_.add(tile.reduced[i]);
  }

  bool run() {
    const bool in_rows = !tile_.interleaved && stream_[0].extent == tile_.piece &&
                         stream_[0].in == size_ && tile_.kept[0].out == folds_.result_size &&
                         tile_.piece * size_ >= max_vector_bytes;
    ReduceCursor result(tile_.kept, 0);
    std::int64_t count = 1;
    do {
      const std::byte* in = tile_.in + result.in();
      std::byte* out = tile_.out + result.out();
      if (in_rows) {
        count = std::min(result.left(), row_bytes / size_);
        reduce_rows(in, out, count);
        continue;
      }
      if (tile_.interleaved) {
        total_interleaved(in);
      } else {
        total_single(in);
      }
      write(out);
    } while (result.advance(count));
    return finite_;
  }

 private:
  // Interleaved channels each have this many bytes of partial results, and fill them this often.
  static constexpr std::int64_t partial_bytes = 2 * max_vector_bytes;
  static constexpr std::int64_t partial_rows = 16;
  static constexpr std::int64_t row_bytes = partial_bytes * max_reduce_channels;

  // The next `count` elements of the stream, side by side.
  const std::byte* read(const std::byte* in, ReduceCursor& cursor, std::int64_t count) {
    const std::int64_t stride = stream_[0].in;
    if (stride == size_ && cursor.left() >= count) {
      const std::byte* first = in + cursor.in();
      cursor.advance(count);
      return first;
    }
    for (std::byte* to = buffer_.data(); count > 0;) {
      const std::int64_t piece = std::min(count, cursor.left());
      copy_piece(to, in + cursor.in(), stride, piece);
      cursor.advance(piece);
      to += piece * size_;
      count -= piece;
    }
    return buffer_.data();
  }

  void copy_piece(std::byte* to, const std::byte* from, std::int64_t stride,
                  std::int64_t count) const {
    if (stride == size_) return void(std::memcpy(to, from, count * size_));
    if (size_ == 1) return copy_spaced<1>(to, from, stride, count);
    if (size_ == 2) return copy_spaced<2>(to, from, stride, count);
    if (size_ == 4) return copy_spaced<4>(to, from, stride, count);
    copy_spaced<8>(to, from, stride, count);
  }

  // Takes one piece of each of `count` neighbouring results before the next, as memory has them.
  void reduce_rows(const std::byte* in, std::byte* out, std::int64_t count) {
    if (tile_.piece == tile_.length && folds_.result_size == size_) {
      folds_.along(out, {in, tile_.kept[0].in, count, tile_.piece});
      if (folds_.divide) finite_ &= folds_.divide(out, count, tile_.divisor);
      return;
    }
    ReduceCursor cursor(stream_, 0);
    for (std::int64_t done = 0; done < tile_.length; done += tile_.piece) {
      folds_.along(partial_.data(), {in + cursor.in(), tile_.kept[0].in, count, tile_.piece});
      folds_.absorb(totals_.data(), {partial_.data(), 0, 1, count}, done == 0);
      cursor.advance(tile_.piece);
    }
    finite_ &= tile_.finish(out, totals_.data(), count);
  }

  void total_single(const std::byte* in) {
    ReduceCursor cursor(stream_, 0);
    for (std::int64_t done = 0; done < tile_.length; done += tile_.piece) {
      const std::int64_t count = std::min(tile_.piece, tile_.length - done);
      const std::byte* elements = read(in, cursor, count);
      if (count * size_ < max_vector_bytes) {
        folds_.down(partial_.data(), {elements, size_, count, 1}, true);
      } else {
        folds_.along(partial_.data(), {elements, 0, 1, count});
      }
      folds_.absorb(totals_.data(), {partial_.data(), 0, 1, 1}, done == 0);
    }
  }

  // Element r of a sequence goes to partial result r % ways, so memory is read as rows of those.
  void total_interleaved(const std::byte* in) {
    ReduceCursor cursor(stream_, 0);
    const std::int64_t ways = std::min(partial_bytes / size_, tile_.length);
    const std::int64_t width = ways * channels_;
    const std::int64_t rows = tile_.length / ways;
    for (std::int64_t done = 0; done < rows; done += partial_rows) {
      const std::int64_t count = std::min(partial_rows, rows - done);
      folds_.down(partial_.data(), {read(in, cursor, count * width), width * size_, count, width},
                  true);
      folds_.absorb(totals_.data(), {partial_.data(), 0, 1, width}, done == 0);
    }
    if (const std::int64_t rest = tile_.length % ways * channels_; rest > 0) {
      folds_.absorb(totals_.data(), {read(in, cursor, rest), 0, 1, rest}, false);
    }
    for (std::int64_t left = ways; left > 1; left -= left / 2) {
      const std::byte* upper = &totals_[(left - left / 2) * channels_ * folds_.total_size];
      folds_.merge(totals_.data(), {upper, 0, 1, left / 2 * channels_}, false);
    }
  }

  void write(std::byte* out) {
    const int size = folds_.result_size;
    finite_ &= tile_.finish(partial_.data(), totals_.data(), channels_);
    ReduceCursor channel(tile_.channels, 0);
    for (std::int64_t i = 0; i < channels_; ++i, channel.advance()) {
      std::memcpy(out + channel.out(), &partial_[i * size], size);
    }
  }

  const ReduceTile& tile_;
  const Folds& folds_;
  int size_;
  std::int64_t channels_ = 1;
  bool finite_ = true;
  ReduceLoops stream_;  // The channels, then the reduced axes.
  alignas(cache_line)
      std::array<std::byte, std::max(max_reduce_piece_bytes, partial_rows* row_bytes)> buffer_;
  alignas(cache_line) std::array<std::byte, row_bytes> partial_;
  alignas(cache_line) std::array<std::byte, 2 * row_bytes> totals_;
};

}  // namespace

bool reduce_along(const ReduceTile& tile) { return SequenceReducer(tile).run(); }

}  // namespace mullion::detail
