// A reduction combines, for each result, a sequence of elements: its window in row-major order. It
// does so in one of two orders, chosen from the op's shape and axes. Neither depends on the tile or
// on strides, which only decide whether elements are read where they lie or gathered first.
//
// Both cut the sequence into pieces, and add the pieces' results to a total. That keeps the error
// of an f32 sum, whose totals are f64, from growing with its length.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "mullion/kernels/reduce/folds.h"

namespace mullion::detail {

struct ReduceLoop {
  std::int64_t extent = 1;
  std::int64_t in = 0;  // Strides, in bytes.
  std::int64_t out = 0;
};

// Innermost first. Those past `count` have extent 1.
struct ReduceLoops {
  std::array<ReduceLoop, max_rank + 1> loops;
  int count = 0;

  const ReduceLoop& operator[](int i) const { return loops[i]; }
  // Adds an outer loop, or lengthens the last one if that comes to the same.
  void add(const ReduceLoop& loop) {
    if (loop.extent == 1) return;
    ReduceLoop& last = loops[count > 0 ? count - 1 : 0];
    if (count > 0 && loop.in == last.in * last.extent && loop.out == last.out * last.extent) {
      last.extent *= loop.extent;
    } else {
      loops[count++] = loop;
    }
  }
};

// Walks the loops from `first` outwards, and keeps the offsets of where it is.
class ReduceCursor {
 public:
  ReduceCursor(const ReduceLoops& loops, int first) : loops_(loops), first_(first) {}

  std::int64_t in() const { return in_; }
  std::int64_t out() const { return out_; }
  // The indices that remain on the innermost of its loops.
  std::int64_t left() const { return loops_[first_].extent - index_[first_]; }

  // By at most `left()`. Returns false, and starts again, at the end.
  bool advance(std::int64_t steps = 1) {
    for (int i = first_; i < loops_.count; ++i, steps = 1) {
      const bool wraps = index_[i] + steps == loops_[i].extent;
      if (wraps) steps = -index_[i];
      index_[i] += steps;
      in_ += steps * loops_[i].in;
      out_ += steps * loops_[i].out;
      if (!wraps) return true;
    }
    return false;
  }

 private:
  const ReduceLoops& loops_;
  int first_;
  std::array<std::int64_t, max_rank + 1> index_ = {};
  std::int64_t in_ = 0;
  std::int64_t out_ = 0;
};

// One tile of a reduction whose sequences are not empty. Each block of a carried reduction counts
// as a sequence of its own, with the blocks among the kept loops.
struct ReduceTile {
  const Folds& folds;
  const std::byte* in;
  std::byte* out;
  std::int64_t length = 1;  // Of each sequence.
  double divisor = 1;       // Of a mean.
  ReduceLoops kept;
  ReduceLoops reduced;
  // Only `reduce_along` has these: the kept axes behind the last reduced one, which are then not
  // in `kept`, and whether the op has any, however few of them the tile takes.
  ReduceLoops channels;
  bool interleaved = false;
  std::int64_t piece = 1;  // Without channels, a sequence is cut after every this many elements.

  // Turns totals into results, and spoils them. Returns false if a mean is not finite.
  bool finish(std::byte* into, std::byte* totals, std::int64_t count) const {
    const bool finite = !folds.divide || folds.divide_totals(totals, count, divisor);
    folds.narrow(into, totals, count);
    return finite;
  }
};

inline constexpr int max_reduce_channels = 31;
inline constexpr std::int64_t max_reduce_piece_bytes = 8 << 10;

// These two return false if a mean is not finite.
// A vector holds neighbouring results, and each sequence is combined from first to last.
bool reduce_across(const ReduceTile& tile);
// A vector holds neighbours in a sequence, which has at least `max_vector_bytes`.
bool reduce_along(const ReduceTile& tile);
// Takes again, in a way that cannot overflow, each mean of the tile that is not finite.
void retake_overflowed_means(const ReduceTile& tile);

}  // namespace mullion::detail
