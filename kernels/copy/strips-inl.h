// The walk over a patch that all strip loops share: it fetches ahead and streams.
#if defined(MULLION_COPY_STRIPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MULLION_COPY_STRIPS_INL_H
#undef MULLION_COPY_STRIPS_INL_H
#else
#define MULLION_COPY_STRIPS_INL_H
#endif

#include <hwy/highway.h>

#include "mullion/kernels/copy/moves-inl.h"
#include "mullion/kernels/copy/transpose.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {

// Streams target lines whose strips do not end at cache lines. Each line has a slot for a strip,
// with room before it for what the last strip left of an unfinished cache line.
class Stage {
 public:
  explicit HWY_INLINE Stage(std::int64_t width, std::byte* bytes)
      : strip_bytes_(strip_height(width) * width), pitch_(slot_pitch(width)), bytes_(bytes) {}

  HWY_INLINE ByteLines<std::byte> slots() const { return {bytes_ + cache_line, pitch_}; }

  // Writes out a slot, whose strip belongs at `to`.
  HWY_INLINE void drain(std::int64_t line, std::byte* to, bool first, bool last) {
    const auto past_boundary = [](const std::byte* p) {
      return static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(p) % cache_line);
    };
    std::byte* staged = bytes_ + cache_line + line * pitch_;
    const std::int64_t waiting = first ? 0 : past_boundary(to);
    const std::int64_t end = strip_bytes_ - (last ? 0 : past_boundary(to + strip_bytes_));
    if (first || last) {
      write_ends(to - waiting, staged - waiting, waiting + end);
    } else if (strip_bytes_ == cache_line) {
      stream_line(to, Copier{staged}, -waiting);
    } else {
      for (std::int64_t at = -waiting; at < end; at += cache_line)
        stream_line(to, Copier{staged}, at);
    }
    move_bytes<cache_line>(staged - cache_line, Copier{staged + strip_bytes_ - cache_line}, 0);
  }

 private:
  static HWY_NOINLINE void write_ends(std::byte* to, const std::byte* from, std::int64_t bytes) {
    StreamedRow::write(to, Copier{from}, bytes);
  }

  std::int64_t strip_bytes_;
  std::int64_t pitch_;
  std::byte* bytes_;
};

enum class Stores : std::uint8_t { cached, streamed, staged };

// A few lines that follow each other.
template <class Byte>
struct LineGroup {
  Byte* base;
  const std::int64_t* offsets;

  HWY_INLINE Byte* operator[](std::int64_t i) const { return base + offsets[i]; }
  HWY_INLINE LineGroup moved(std::int64_t bytes) const { return {base + bytes, offsets}; }
};

// Gives groups of `count` lines without a loop or a branch, however the lines are spaced.
template <int count, class Byte>
class LineTable {
 public:
  explicit HWY_INLINE LineTable(const ByteLines<Byte>& lines)
      : base_(lines.base),
        stride_(lines.stride),
        offsets_(lines.offsets == nullptr ? even_ : lines.offsets),
        pace_(lines.offsets == nullptr ? 0 : 1) {
    for (int i = 0; i < count; ++i) even_[i] = i * lines.stride;
  }
  LineTable(const LineTable&) = delete;

  HWY_INLINE LineGroup<Byte> from(std::int64_t first) const {
    return {base_ + first * stride_, offsets_ + first * pace_};
  }

 private:
  Byte* base_;
  std::int64_t stride_;
  const std::int64_t* offsets_;
  std::int64_t pace_;
  std::int64_t even_[count];
};

using TargetLines = LineGroup<std::byte>;
using SourceLines = LineGroup<const std::byte>;

// Fetches `count` cache lines of a strip, from the `first` on, counting down each column of them.
template <class Step>
HWY_INLINE void fetch_share(SourceLines strip, std::int64_t offset, std::uint64_t first,
                            std::int64_t count) {
  constexpr std::uint64_t height = Step::height;
  HWY_UNROLL(16)
  for (int k = 0; k < count; ++k) {
    // Where shares divide the height, they have one offset.
    const std::uint64_t line = Step::writes_cache_lines ? first : first + k;
    prefetch_far(beyond(strip.base, offset + line / height * cache_line),
                 strip.offsets[line % height + (first + k - line)]);
  }
}

// Runs the whole strips of a patch. A `Step` has a `height` in rows, `columns`, the elements'
// `width`, and `run(to, strip, column, streaming)`, where `to` has the step's target lines and
// `strip` the starts of its source lines. The last step of a strip overlaps the one before it.
template <Stores stores, class Step>
HWY_NOINLINE void run_strips(const Patch& patch, const Step step) {
  constexpr int height = Step::height;
  const std::int64_t columns = patch.columns;
  const std::int64_t strip_bytes = height * step.width;
  const std::int64_t fetches = ceil_div(strip_bytes * Step::columns, cache_line);
  const std::int64_t last_row = patch.rows / height * height - height;
  alignas(cache_line) std::byte stage_memory[stores == Stores::staged ? stage_bytes : 1];
  Stage stage(step.width, stage_memory);
  const LineTable<height, const std::byte> sources(patch.from);
  const LineTable<Step::columns, std::byte> targets(patch.to);
  const LineTable<Step::columns, std::byte> slots(stores == Stores::staged ? stage.slots()
                                                                           : patch.to);
  for (std::int64_t row = 0; row <= last_row; row += height) {
    const SourceLines strip = sources.from(row);
    const SourceLines ahead = sources.from(row < last_row ? row + height : 0);
    const std::int64_t beside = row < last_row ? 0 : patch.next_from;
    std::uint64_t fetched = 0;
    for (std::int64_t next = 0; next < columns; next += Step::columns, fetched += fetches) {
      const std::int64_t column = HWY_MIN(next, columns - Step::columns);
      const TargetLines to = targets.from(column).moved(row * step.width);
      fetch_share<Step>(ahead, beside, fetched, fetches);
      HWY_UNROLL(16)
      for (int j = 0; j < Step::columns; ++j) {
        if constexpr (stores == Stores::cached) {
          for (std::int64_t at = 0; at < strip_bytes; at += cache_line)
            prefetch(beyond(to.base, 2 * strip_bytes - 1 - at), to.offsets[j]);
        } else if constexpr (stores == Stores::staged) {
          // A strip late, so that loads from the stage never wait for the stores into it.
          if (row > 0 && column + j >= next)
            stage.drain(column + j, to[j] - strip_bytes, row == height, false);
        }
      }
      step.run(stores == Stores::staged ? slots.from(column) : to, strip, column,
               stores == Stores::streamed);
    }
  }
  for (std::int64_t j = 0; stores == Stores::staged && j < columns; ++j) {
    stage.drain(j, patch.to[j] + last_row * step.width, last_row == 0, true);
  }
}

// Returns how many rows it has written. The rest are fewer than a strip.
template <class Step>
std::int64_t run_whole_strips(const Patch& patch, const Step& step) {
  const std::int64_t rows = patch.rows / Step::height * Step::height;
  if constexpr (Step::writes_cache_lines) {
    if (patch.in_step && bytes_to_boundary(patch.to[0], cache_line) == 0) {
      run_strips<Stores::streamed>(patch, step);
      return rows;
    }
  }
  if (patch.streaming && rows * step.width >= 512 && patch.columns <= stage_capacity(step.width)) {
    run_strips<Stores::staged>(patch, step);
  } else {
    run_strips<Stores::cached>(patch, step);
  }
  return rows;
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
