// The walk over a patch that all strip loops share: it fetches ahead and streams.
#if defined(MULLION_COPY_STRIPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MULLION_COPY_STRIPS_INL_H
#undef MULLION_COPY_STRIPS_INL_H
#else
#define MULLION_COPY_STRIPS_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <utility>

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

  HWY_INLINE std::byte* slot(std::int64_t line) { return bytes_ + cache_line + line * pitch_; }

  // Writes out a slot, whose strip belongs at `to`.
  HWY_INLINE void drain(std::int64_t line, std::byte* to, bool first, bool last) {
    const auto past_boundary = [](const std::byte* p) {
      return static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(p) % cache_line);
    };
    std::byte* staged = slot(line);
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

template <int count, class Byte>
HWY_INLINE void list_lines(const ByteLines<Byte>& lines, Byte** list) {
  if (lines.offsets == nullptr) {
    HWY_UNROLL(16)
    for (int i = 0; i < count; ++i) list[i] = lines.base + i * lines.stride;
  } else {
    HWY_UNROLL(16)
    for (int i = 0; i < count; ++i) list[i] = lines.base + lines.offsets[i];
  }
}

// Fetches `count` cache lines of a strip, from the `first` on, counting down each column of them.
template <class Step>
HWY_INLINE void fetch_share(const std::byte* const* strip, std::int64_t offset, std::uint64_t first,
                            std::int64_t count) {
  constexpr std::uint64_t height = Step::height;
  HWY_UNROLL(16)
  for (int k = 0; k < count; ++k) {
    // Where shares divide the height, they have one offset.
    const std::uint64_t line = Step::writes_cache_lines ? first : first + k;
    prefetch(strip[line % height + (first + k - line)], offset + line / height * cache_line);
  }
}

// Runs the whole strips of a patch. A `Step` has a `height` in rows, `columns`, the elements'
// `width`, and `run(to, strip, column, streaming)`, where `to` lists the step's target lines and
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
  const std::byte* lists[2][height];
  const std::byte** strip = lists[0];
  const std::byte** ahead = lists[1];
  list_lines<height>(patch.from, ahead);
  for (std::int64_t row = 0; row <= last_row; row += height) {
    std::swap(strip, ahead);
    list_lines<height>(patch.from.moved(row < last_row ? row + height : 0, 0), ahead);
    const std::int64_t beside = row < last_row ? 0 : patch.next_from;
    const ByteLines<std::byte> targets = patch.to.moved(0, row * step.width);
    std::uint64_t fetched = 0;
    for (std::int64_t next = 0; next < columns; next += Step::columns, fetched += fetches) {
      const std::int64_t column = std::min(next, columns - Step::columns);
      std::byte* to[Step::columns];
      list_lines<Step::columns>(targets.moved(column, 0), to);
      fetch_share<Step>(ahead, beside, fetched, fetches);
      HWY_UNROLL(16)
      for (int j = 0; j < Step::columns; ++j) {
        if constexpr (stores == Stores::cached) {
          for (std::int64_t at = 0; at < strip_bytes; at += cache_line)
            prefetch(to[j], 2 * strip_bytes - 1 - at);
        } else if constexpr (stores == Stores::staged) {
          // A strip late, so that loads from the stage never wait for the stores into it.
          if (row > 0 && column + j >= next)
            stage.drain(column + j, to[j] - strip_bytes, row == height, false);
          to[j] = stage.slot(column + j);
        }
      }
      step.run(to, strip, column, stores == Stores::streamed);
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
