#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <numeric>

#include "mullion/core/detail/math.h"
#include "mullion/kernels/elementwise/block_copy.h"
#include "mullion/kernels/elementwise/layout.h"
#include "mullion/kernels/elementwise/rows.h"

namespace mullion::detail {
namespace {

// Some of the indices of one loop of the layout: `extent` of them, `step` apart, from `first`.
struct ChunkLoop {
  int axis;
  std::int64_t first;
  std::int64_t step;
  std::int64_t extent;
};

// A part of the tile whose chunks all have one shape. The first `row_loops` loops make up a row of
// a chunk, the next one counts its rows, and the rest count chunks.
struct ChunkNest {
  std::array<ChunkLoop, max_rank + 3> loops;
  int count = 0;
  int row_loops = 0;

  void insert(int at, const ChunkLoop& loop) {
    std::copy_backward(loops.begin() + at, loops.begin() + count, loops.begin() + count + 1);
    loops[at] = loop;
    ++count;
  }
};

// Cuts a loop into pieces of `size`, and visits the nest of the whole pieces and that of the rest.
template <class Visit>
void cut_loop(const ChunkNest& nest, int at, std::int64_t size, Visit visit) {
  const ChunkLoop loop = nest.loops[at];
  if (size >= loop.extent) return visit(nest);
  const std::int64_t pieces = loop.extent / size;
  ChunkNest part = nest;
  part.loops[at].extent = size;
  if (pieces > 1) part.insert(at + 1, {loop.axis, 0, loop.step * size, pieces});
  visit(part);
  if (pieces * size == loop.extent) return;
  part = nest;
  part.loops[at].first += pieces * size * loop.step;
  part.loops[at].extent -= pieces * size;
  visit(part);
}

class Chunker {
 public:
  Chunker(const RowProgram& program, Frame& frame, const OperandLayout& layout,
          std::uint64_t streaming)
      : program_(program), frame_(frame), layout_(layout), streaming_(streaming) {
    std::copy_n(frame.rows.begin(), program.operands, corners_.begin());
    frame.pitches = pitches_.data();
    frame.strides = strides_.data();
  }

  void run() {
    ChunkNest nest;
    for (int axis = 0; axis < layout_.rank; ++axis) {
      nest.insert(axis, {axis, 0, 1, layout_.extents[axis]});
    }
    const std::int64_t enough = shortest_useful_row();
    std::int64_t inner = 1;
    int last = 0;
    while (last + 1 < nest.count && inner * nest.loops[last].extent < enough) {
      inner *= nest.loops[last++].extent;
    }
    nest.row_loops = last + 1;
    const int across = last == 0 ? transposed_axis() : 0;
    cut_loop(nest, last, row_piece(nest, inner, across),
             [&](const ChunkNest& part) { choose_rows(part, across); });
  }

 private:
  static constexpr std::int64_t buffer_bytes = max_operands * max_block * 8;
  static constexpr std::int64_t usual_bytes = 12 << 10;  // What leaves room in L1.

  struct Stage {
    int slot;
    std::byte* buffer;
    std::uintptr_t holds;  // The chunk that an input's buffer was last filled from.
    BlockCopy copy;
  };

  std::int64_t stride(const ChunkLoop& loop, int slot) const {
    return layout_.strides[loop.axis][slot] * loop.step;
  }

  bool is_contiguous(const ChunkNest& nest, int slot) const {
    if (nest.row_loops == 1 && program_.reads_directly(slot, stride(nest.loops[0], slot))) {
      return true;
    }
    std::int64_t expected = program_.sizes[slot];
    for (int i = 0; i < nest.row_loops; ++i) {
      if (nest.loops[i].extent > 1 && stride(nest.loops[i], slot) != expected) return false;
      expected *= nest.loops[i].extent;
    }
    return true;
  }

  // Rows under a block are strung together, unless that costs copies which a narrow row would not.
  std::int64_t shortest_useful_row() const {
    bool gaps = false;
    for (int slot = 0; slot < program_.operands && layout_.rank > 1; ++slot) {
      const std::int64_t pitch = layout_.strides[1][slot];
      if (layout_.strides[0][slot] != program_.sizes[slot]) return max_block;
      gaps |= pitch != 0 && pitch != layout_.extents[0] * program_.sizes[slot];
    }
    return gaps ? std::max<std::int64_t>(program_.granule, max_block / 4) : max_block;
  }

  // A loop along which some operand lies closer together than along the rows, or 0.
  int transposed_axis() const {
    for (int slot = 0; slot < program_.operands; ++slot) {
      int best = 0;
      for (int axis = 1; axis < layout_.rank; ++axis) {
        const std::int64_t gap = std::abs(layout_.strides[axis][slot]);
        if (gap != 0 && gap < std::abs(layout_.strides[best][slot])) best = axis;
      }
      if (best != 0) return best;
    }
    return 0;
  }

  // How many elements a chunk may have, if each takes this many bytes of the buffer.
  static std::int64_t capacity(std::int64_t bytes) {
    return std::max<std::int64_t>(max_block, usual_bytes / bytes & -max_block);
  }

  // How much of its last loop a row takes, where the loops before that have `inner` elements.
  std::int64_t row_piece(const ChunkNest& nest, std::int64_t inner, int across) const {
    std::int64_t bytes = 0;
    for (int slot = 0; slot < program_.operands; ++slot) {
      if (!is_contiguous(nest, slot)) bytes += program_.sizes[slot];
    }
    const std::int64_t extent = nest.loops[nest.row_loops - 1].extent;
    if (bytes == 0) return extent;
    const std::int64_t room = capacity(bytes);
    if (across != 0) {
      const std::int64_t rows = std::min<std::int64_t>(layout_.extents[across], 16);
      return std::max<std::int64_t>(max_block, room / rows & -max_block);
    }
    if (extent * inner <= (inner == 1 ? room : std::min<std::int64_t>(room, 512))) return extent;
    // Whole blocks, and few of them, as a repeating operand is laid out for one row only.
    const std::int64_t period = max_block / std::gcd(inner, max_block);
    return std::min(room / inner, round_up(ceil_div(inner == 1 ? 512 : 192, inner), period));
  }

  void choose_rows(ChunkNest nest, int across) {
    const auto rows = nest.loops.begin() + nest.row_loops;
    if (nest.count == nest.row_loops) nest.insert(nest.count, {0, 0, 1, 1});
    if (across != 0) {
      const auto found = std::find_if(rows, nest.loops.begin() + nest.count,
                                      [&](const ChunkLoop& loop) { return loop.axis == across; });
      std::rotate(rows, found, found + 1);
    }
    width_ = 1;
    for (int i = 0; i < nest.row_loops; ++i) width_ *= nest.loops[i].extent;
    std::int64_t bytes = 0;
    bool moves = false;
    for (int slot = 0; slot < program_.operands; ++slot) {
      if (!is_staged(nest, slot)) continue;
      bytes += program_.sizes[slot];
      moves |= stride(*rows, slot) != 0;
    }
    const std::int64_t fit =
        moves ? std::max<std::int64_t>(1, capacity(bytes) / padded_width()) : rows->extent;
    cut_loop(nest, nest.row_loops, fit, [&](ChunkNest part) {
      // Chunks follow the rows, and so the output's memory.
      if (across != 0) {
        std::sort(part.loops.begin() + part.row_loops + 1, part.loops.begin() + part.count,
                  [](const ChunkLoop& a, const ChunkLoop& b) { return a.axis < b.axis; });
      }
      run_nest(part);
    });
  }

  std::int64_t padded_width() const { return std::max(width_, program_.granule); }
  bool is_staged(const ChunkNest& nest, int slot) const {
    return width_ < program_.granule || !is_contiguous(nest, slot);
  }
  Stage* stages() { return reinterpret_cast<Stage*>(stages_.data()); }

  // Returns the end of the buffer that it took.
  std::byte* add_stage(const ChunkNest& nest, int slot, std::byte* buffer) {
    const bool input = slot < program_.inputs;
    const ChunkLoop& rows = nest.loops[nest.row_loops];
    const std::int64_t pitch = padded_width() * program_.sizes[slot];
    const std::int64_t count = stride(rows, slot) == 0 ? 1 : rows.extent;
    std::array<BlockCopy::Loop, max_rank> loops;
    std::int64_t dense = program_.sizes[slot];
    for (int i = 0; i <= nest.row_loops; ++i) {
      const bool in_row = i < nest.row_loops;
      loops[i] = {in_row ? nest.loops[i].extent : count, in_row ? dense : pitch,
                  stride(nest.loops[i], slot)};
      dense *= loops[i].extent;
      if (!input) std::swap(loops[i].to, loops[i].from);
    }
    if (input && width_ < program_.granule) std::memset(buffer, 0, count * pitch);
    auto* memory = reinterpret_cast<std::byte*>(chunk_[slot]);
    new (stages() + staged_++)
        Stage{slot, buffer, 0,
              BlockCopy(program_.sizes[slot], std::span(loops.data(), nest.row_loops + 1),
                        input ? buffer : memory, input ? memory : buffer)};
    pitches_[slot] = count == 1 ? 0 : pitch;
    return buffer + round_up(count * pitch, cache_line);
  }

  void run_nest(const ChunkNest& nest) {
    std::uint64_t streaming = streaming_;
    std::byte* free = buffer_.data();
    staged_ = 0;
    for (int slot = 0; slot < program_.operands; ++slot) {
      chunk_[slot] = corners_[slot];
      for (int i = 0; i < nest.count; ++i) {
        chunk_[slot] += nest.loops[i].first * layout_.strides[nest.loops[i].axis][slot];
      }
      pitches_[slot] = stride(nest.loops[nest.row_loops], slot);
      const bool staged = is_staged(nest, slot);
      strides_[slot] =
          staged || nest.row_loops > 1 ? program_.sizes[slot] : stride(nest.loops[0], slot);
      if (!staged) continue;
      free = add_stage(nest, slot, free);
      if (slot >= program_.inputs) streaming &= ~(std::uint64_t{1} << (slot - program_.inputs));
    }
    std::array<std::int64_t, max_rank + 3> index = {};
    do {
      run_chunk(nest.loops[nest.row_loops].extent, streaming);
    } while (advance(nest, index));
  }

  bool advance(const ChunkNest& nest, std::span<std::int64_t> index) {
    for (int i = nest.row_loops + 1; i < nest.count; ++i) {
      const bool wraps = ++index[i] == nest.loops[i].extent;
      const std::int64_t steps = wraps ? 1 - index[i] : 1;
      for (int slot = 0; slot < program_.operands; ++slot) {
        chunk_[slot] += steps * stride(nest.loops[i], slot);
      }
      if (!wraps) return true;
      index[i] = 0;
    }
    return false;
  }

  void run_chunk(std::int64_t rows, std::uint64_t streaming) {
    const std::span<Stage> staged(stages(), staged_);
    std::copy_n(chunk_.begin(), program_.operands, frame_.rows.begin());
    for (Stage& stage : staged) {
      frame_.rows[stage.slot] = reinterpret_cast<std::uintptr_t>(stage.buffer);
      if (stage.slot >= program_.inputs || stage.holds == chunk_[stage.slot]) continue;
      stage.holds = chunk_[stage.slot];
      stage.copy.run(stage.buffer, reinterpret_cast<const std::byte*>(stage.holds));
    }
    run_rows(program_, frame_, rows, padded_width(), streaming);
    for (Stage& stage : staged) {
      if (stage.slot < program_.inputs) continue;
      stage.copy.run(reinterpret_cast<std::byte*>(chunk_[stage.slot]), stage.buffer);
    }
  }

  const RowProgram& program_;
  Frame& frame_;
  const OperandLayout& layout_;
  std::uint64_t streaming_;
  std::int64_t width_ = 0;  // Of the current nest's rows.
  int staged_ = 0;
  std::array<std::uintptr_t, max_operands> corners_;  // Of the tile.
  std::array<std::uintptr_t, max_operands> chunk_;    // The current chunk's corners.
  std::array<std::int64_t, max_operands> pitches_;
  std::array<std::int64_t, max_operands> strides_;
  // Raw, so that a call pays only for the stages that it has.
  alignas(Stage) std::array<std::byte, max_operands * sizeof(Stage)> stages_;
  alignas(cache_line) std::array<std::byte, buffer_bytes> buffer_;
};

}  // namespace

void run_chunks(const RowProgram& program, Frame& frame, const OperandLayout& layout,
                std::uint64_t streaming) {
  Chunker(program, frame, layout, streaming).run();
}

}  // namespace mullion::detail
