// The way through a buffer. The bands are cut into blocks. For each row of the routine that takes
// the detour, the buffer holds one line for each band of a block. All lines are the same number of
// columns apart, so short ones can be run as one long row, with garbage between them.
#include <algorithm>
#include <cstring>

#include "mullion/kernels/copy/block_copy.h"
#include "mullion/kernels/loops/routine.h"

namespace mullion::detail {
namespace {

constexpr std::int64_t detour_bytes = 16 << 10;
constexpr std::int64_t transposing_bands = 16;  // So that strided reads use whole cache lines.

std::byte* pointer_at(std::uintptr_t address) { return reinterpret_cast<std::byte*>(address); }

class Detour {
 public:
  Detour(const Bands& bands, std::int64_t count, std::int64_t columns, DetourOptions options)
      : bands_(bands),
        routine_(bands.routine),
        rows_(bands.routine.program->rows),
        options_(options),
        is_short_(columns < routine_.lanes) {
    std::int64_t column_bytes = 0;
    std::int64_t halo = 0;  // In columns.
    as_one_row_ = is_short_ || columns < 4 * routine_.lanes;
    for (std::size_t r = 0; r < rows_.size(); ++r) {
      const LaneProgram::Row& row = rows_[r];
      if (!is_buffered(row)) {
        as_one_row_ &= row.step == 0 && bands.advances[r] == 0;
        continue;
      }
      column_bytes += row.step;
      halo = std::max(halo, (row.bytes.extent() - 1) / row.step);
    }
    const std::int64_t budget = detour_bytes / std::max<std::int64_t>(column_bytes, 1);
    const std::int64_t share = options.misfits != 0 ? std::min(count, transposing_bands) : 1;
    width_ = std::min(columns, std::max(cache_line, round_down(budget / share, cache_line)));
    pitch_ = as_one_row_
                 ? width_ + halo
                 : round_up(width_ + halo, routine_.lanes) + (halo > 0 ? routine_.lanes : 0);
    height_ = std::clamp<std::int64_t>(budget / pitch_, 1, count);
    columns_held_ = round_up(pitch_ * height_ + halo + routine_.lanes, cache_line);
    bytes_ = columns_held_ * column_bytes;
  }

  void run(std::int64_t count, Interval columns) {
    buffer_ = static_cast<std::byte*>(__builtin_alloca_with_align(bytes_ + 1, 8 * cache_line));
    table_ = static_cast<std::uintptr_t*>(
        __builtin_alloca((rows_.size() + routine_.fetches) * sizeof *table_));
    std::copy_n(bands_.rows + rows_.size(), routine_.fetches, table_ + rows_.size());
    // Stray floats can be slow to compute on.
    if (is_short_ || as_one_row_) std::memset(buffer_, 0, bytes_);
    for (top_ = 0; top_ < count; top_ += height_) {
      bands_here_ = std::min(height_, count - top_);
      for (left_ = columns.lo; left_ < columns.hi; left_ += columns_here_) {
        columns_here_ = std::min(width_, columns.hi - left_);
        if (columns_here_ >= routine_.lanes || is_short_) {
          run_block();
        } else {
          run_through_buffer(moved_to_block(), bands_here_, {left_, columns.hi}, options_);
        }
      }
    }
  }

 private:
  bool has(std::uint64_t mask, const LaneProgram::Row& row) const {
    return (mask >> row.operand & 1) != 0;
  }
  bool is_output(const LaneProgram::Row& row) const { return row.operand >= bands_.shape.inputs; }
  bool is_buffered(const LaneProgram::Row& row) const {
    return row.step != 0 && row.operand < bands_.shape.inputs + bands_.shape.outputs &&
           (is_short_ || has(options_.misfits, row) || (options_.in_place && is_output(row)));
  }

  Bands moved_to_block() {
    for (std::size_t r = 0; r < rows_.size(); ++r)
      table_[r] = bands_.rows[r] + top_ * bands_.advances[r];
    Bands moved = bands_;
    moved.rows = table_;
    return moved;
  }

  std::byte* in_memory(std::size_t r) const {
    return pointer_at(bands_.rows[r] + top_ * bands_.advances[r] +
                      left_ * bands_.operands[rows_[r].operand].column);
  }

  // A row whose strides fit is copied whole, with any gaps that it has.
  void copy_row(std::size_t r) const {
    const LaneProgram::Row& row = rows_[r];
    const std::int64_t bytes = row.bytes.extent() + (columns_here_ - 1) * row.step;
    std::byte* memory = in_memory(r) + row.bytes.lo;
    std::byte* held = pointer_at(table_[r] + row.bytes.lo);
    const std::int64_t pitch = pitch_ * row.step;
    const std::int64_t advance = bands_.advances[r];
    if (is_output(row)) {
      const BlockCopy::Loop loops[] = {{bytes, 1, 1}, {bands_here_, advance, pitch}};
      BlockCopy(1, loops, memory, held).run(memory, held);
    } else {
      const BlockCopy::Loop loops[] = {{bytes, 1, 1}, {bands_here_, pitch, advance}};
      BlockCopy(1, loops, held, memory).run(held, memory);
    }
  }

  void copy_site(const LaneProgram::Site& site) const {
    const LaneProgram::Row& row = rows_[site.row];
    const PlaneOperand& operand = bands_.operands[row.operand];
    const auto size = static_cast<int>(bands_.shape.operands[row.operand].size);
    std::byte* from = in_memory(site.row);
    for (int a = 0; a < max_rank; ++a)
      from += site.at[a] == 0 ? 0 : site.at[a] * operand.strides[a] * size;
    std::byte* to = pointer_at(table_[site.row] + site.offset);
    BlockCopy::Loop loops[] = {{columns_here_, row.step, operand.column},
                               {bands_here_, pitch_ * row.step, bands_.advances[site.row]}};
    if (is_output(row)) {
      std::swap(to, from);
      for (BlockCopy::Loop& loop : loops) std::swap(loop.to, loop.from);
    }
    BlockCopy(size, loops, to, from).run(to, from);
  }

  void copy(bool outputs) const {
    for (std::size_t r = 0; r < rows_.size(); ++r) {
      const LaneProgram::Row& row = rows_[r];
      if (is_buffered(row) && is_output(row) == outputs && !has(options_.misfits, row)) copy_row(r);
    }
    for (const LaneProgram::Site& site : routine_.program->sites) {
      const LaneProgram::Row& row = rows_[site.row];
      if (is_buffered(row) && is_output(row) == outputs && has(options_.misfits, row))
        copy_site(site);
    }
  }

  void point_at_band(std::int64_t band) {
    auto held = reinterpret_cast<std::uintptr_t>(buffer_);
    for (std::size_t r = 0; r < rows_.size(); ++r) {
      const LaneProgram::Row& row = rows_[r];
      if (is_buffered(row)) {
        table_[r] = held - row.bytes.lo + band * pitch_ * row.step;
        held += columns_held_ * row.step;
      } else {
        table_[r] = reinterpret_cast<std::uintptr_t>(in_memory(r)) + band * bands_.advances[r];
      }
    }
  }

  void run_block() {
    point_at_band(0);
    copy(false);
    Bands here = bands_;
    here.rows = table_;
    const std::int64_t run =
        as_one_row_ ? (bands_here_ - 1) * pitch_ + columns_here_ : columns_here_;
    for (std::int64_t band = 0; band < (as_one_row_ ? 1 : bands_here_); ++band) {
      if (band > 0) point_at_band(band);
      here.look_ahead(run);
      routine_.run(table_, {0, std::max(run, routine_.lanes)});
    }
    point_at_band(0);
    copy(true);
  }

  const Bands& bands_;
  const Routine& routine_;
  const std::vector<LaneProgram::Row>& rows_;
  DetourOptions options_;
  bool is_short_;
  bool as_one_row_;
  std::int64_t width_;  // Of a block, like the next.
  std::int64_t height_;
  std::int64_t pitch_;         // In columns, like the next.
  std::int64_t columns_held_;  // For each row.
  std::int64_t bytes_;
  std::byte* buffer_ = nullptr;
  std::uintptr_t* table_ = nullptr;
  // The block at hand.
  std::int64_t top_ = 0;
  std::int64_t left_ = 0;
  std::int64_t bands_here_ = 0;
  std::int64_t columns_here_ = 0;
};

}  // namespace

void run_through_buffer(const Bands& bands, std::int64_t count, Interval columns,
                        DetourOptions options) {
  Detour(bands, count, columns.extent(), options).run(count, columns);
}

}  // namespace mullion::detail
