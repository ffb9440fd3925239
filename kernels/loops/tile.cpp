// Runs an expression's routines over a tile. The tile's axes become columns, rows and planes. An
// axis that continues the columns in every operand is merged with them, so a dense image of pixels
// is one long row. Each plane is then run band by band, from left to right.
#include <algorithm>
#include <array>
#include <numeric>

#include "mullion/core/detail/overlap.h"
#include "mullion/kernels/loops/routine.h"

namespace mullion::detail {
namespace {

// For one call, so that fetching keeps in step with the work.
constexpr std::int64_t most_fetched_lines = 64;

struct TileLevel {
  std::int64_t count;
  std::array<std::int64_t, most_loop_operands> strides;  // In bytes.
};

// The pointers of a routine's rows, in memory of the caller's.
struct RowTable {
  static std::size_t bytes(const Routine& routine) {
    return (3 * routine.program->rows.size() + 2 * routine.fetches) * sizeof(std::int64_t);
  }

  std::int64_t* offsets;  // From the corner of the row's operand.
  std::int64_t* advances;
  std::uintptr_t* rows;
};

std::int64_t about_view(const AnyView& view, const LaneProgram::Row& row) {
  using enum LaneProgram::Row::Holds;
  const auto axis = static_cast<int>(row.at[0]);
  if (row.holds == end) return byte_span(view).hi;
  if (row.holds == stride) return view.strides()[axis] * size_of(view.dtype());
  return row.holds == first ? view.box()[axis].lo : view.box()[axis].extent() - 1;
}

class TileRun {
 public:
  TileRun(const Routines& routines, const Call& call)
      : routines_(routines),
        shape_(*routines.shape),
        call_(call),
        operands_(static_cast<int>(shape_.operands.size())) {
    for (int k = 0; k < operands_; ++k) read_operand(k);
    read_levels();
  }

  void run() {
    const bool banded =
        !cautious_ && routines_.band && levels_[1].count >= routines_.band->program->height;
    const std::int64_t height = banded ? routines_.band->program->height : 1;
    const Routine& first = banded ? *routines_.band : routine_for_rows();
    const std::int64_t bands = levels_[1].count / height;
    // Rows that are left over are computed one by one, or in a band that overlaps the one before.
    const std::int64_t left = levels_[1].count % height;
    const bool overlaps = !in_place_ && 2 * left >= height;
    const std::int64_t rest = overlaps ? 0 : left;
    const RowTable table = lay_out(first, __builtin_alloca(RowTable::bytes(first)));
    const RowTable rest_table =
        rest == 0 ? table
                  : lay_out(routines_.single, __builtin_alloca(RowTable::bytes(routines_.single)));
    std::array<std::int64_t, max_rank + 2> turns = {};
    do {
      run_bands(first, table, 0, bands);
      if (overlaps) run_bands(first, table, levels_[1].count - height, 1);
      if (rest > 0) run_bands(routines_.single, rest_table, bands * height, rest);
    } while (next_plane(turns));
  }

 private:
  void read_operand(int k) {
    static constexpr std::int64_t unit = 1;
    const LoopOperand& operand = shape_.operands[k];
    PlaneOperand& plane = planes_[k];
    if (k >= shape_.inputs + shape_.outputs) {
      plane.corner = call_.tile[static_cast<int>(operand.follows[0])].lo;
      plane.strides = &unit;
      ranks_[k] = 1;
      return;
    }
    const AnyView& view = k < shape_.inputs ? call_.inputs[k] : call_.outputs[k - shape_.inputs];
    plane.corner = reinterpret_cast<std::uintptr_t>(view.data());
    plane.strides = view.strides().begin();
    ranks_[k] = view.rank();
    if (operand.is_view != 0) {
      const std::int64_t bytes = byte_span(view).extent();
      cautious_ |= bytes < 4 || bytes > INT32_MAX;
      if (operand.table_bytes > 0)
        has_dense_tables_ &= bytes == operand.table_bytes && plane.strides[0] == 1;
    }
    for (int a = 0; a < view.rank(); ++a) {
      if (operand.baked[a] != 0 && operand.baked[a] != plane.strides[a]) mark_misfit(k);
    }
    for (int input = 0; k >= shape_.inputs && input < shape_.inputs; ++input) {
      in_place_ |= planes_[input].corner == plane.corner;
    }
  }

  const Routine& routine_for_rows() const {
    if (cautious_) return *routines_.cautious;
    if (routines_.tabled && has_dense_tables_) return *routines_.tabled;
    // The last turn of a wide loop must repeat little of a row.
    const std::int64_t columns = levels_[0].count;
    const bool is_wide = routines_.wide && (-columns & (routines_.wide->lanes - 1)) <= columns / 8;
    return is_wide ? *routines_.wide : routines_.single;
  }

  void mark_misfit(int operand) { misfits_ |= std::uint64_t{1} << operand; }

  // In a buffer, taps lie as far apart as the code has them. If columns ran on past that, one tap's
  // would overwrite the next one's.
  bool is_baked_as(int k, int axis, std::int64_t stride) const {
    const LoopOperand& operand = shape_.operands[k];
    for (int a = 0; a < ranks_[k]; ++a) {
      if (operand.follows[a] == axis && operand.baked[a] != 0) return operand.baked[a] == stride;
    }
    return true;
  }

  void read_level(int axis, TileLevel& level) const {
    level.count = axis < 0 ? 1 : call_.tile[axis].extent();
    if (axis >= 0 && shape_.steps[axis] > 1) level.count /= shape_.steps[axis];
    for (int k = 0; k < operands_; ++k) {
      const LoopOperand& operand = shape_.operands[k];
      std::int64_t stride = 0;
      for (int a = 0; a < ranks_[k]; ++a) {
        if (operand.follows[a] == axis) stride += operand.advance[a] * planes_[k].strides[a];
      }
      level.strides[k] = stride * operand.size;
    }
  }

  void read_levels() {
    TileLevel& columns = levels_[0];
    read_level(shape_.column_axis, columns);
    for (int k = 0; k < operands_; ++k) {
      if (columns.count == 1) columns.strides[k] = shape_.operands[k].step;
      if (columns.strides[k] != shape_.operands[k].step) mark_misfit(k);
    }
    const int row_axis = routines_.band ? shape_.row_axis : -1;
    if (row_axis >= 0) read_level(row_axis, levels_[depth_++]);
    for (int axis = shape_.column_axis - 1; axis >= 0; --axis) {
      if (axis == row_axis || call_.tile[axis].extent() == shape_.steps[axis]) continue;
      TileLevel& level = levels_[depth_];
      read_level(axis, level);
      bool merges = true;
      for (int k = 0; k < operands_; ++k) {
        merges &= level.strides[k] == columns.strides[k] * columns.count;
        if (misfits_ != 0) merges &= is_baked_as(k, axis, columns.count);
      }
      columns.count *= merges ? level.count : 1;
      depth_ += merges ? 0 : 1;
    }
    if (depth_ == 1) read_level(-1, levels_[depth_++]);
    for (int k = 0; k < operands_; ++k) {
      planes_[k].column = columns.strides[k];
      planes_[k].row = levels_[1].strides[k];
    }
  }

  bool next_plane(std::array<std::int64_t, max_rank + 2>& turns) {
    for (int depth = 2; depth < depth_; ++depth) {
      const TileLevel& level = levels_[depth];
      const bool wraps = ++turns[depth] == level.count;
      for (int k = 0; k < operands_; ++k) {
        planes_[k].corner += (wraps ? 1 - level.count : 1) * level.strides[k];
      }
      if (!wraps) return true;
      turns[depth] = 0;
    }
    return false;
  }

  RowTable lay_out(const Routine& routine, void* memory) const {
    const std::vector<LaneProgram::Row>& rows = routine.program->rows;
    auto* words = static_cast<std::int64_t*>(memory);
    const RowTable table{
        words, words + rows.size(),
        reinterpret_cast<std::uintptr_t*>(words + 2 * rows.size() + routine.fetches)};
    for (std::size_t r = 0; r < rows.size(); ++r) {
      const int k = rows[r].operand;
      std::int64_t offset = 0;
      for (int a = 0; a < ranks_[k]; ++a) offset += rows[r].at[a] * planes_[k].strides[a];
      table.offsets[r] =
          rows[r].holds == LaneProgram::Row::Holds::pointer
              ? offset * shape_.operands[k].size
              : static_cast<std::int64_t>(about_view(call_.inputs[k], rows[r]) - planes_[k].corner);
      table.advances[r] = routine.program->height * planes_[k].row;
    }
    std::fill_n(table.advances + rows.size(), routine.fetches, 0);
    std::fill_n(table.rows + rows.size(), routine.fetches,
                reinterpret_cast<std::uintptr_t>(memory));
    return table;
  }

  // The columns of a band in which all streamed rows are whole cache lines, if there are enough.
  Interval aligned_columns(const Bands& bands) const {
    const std::vector<LaneProgram::Row>& rows = bands.routine.program->rows;
    const std::int64_t columns = levels_[0].count;
    std::int64_t first = -1;
    std::int64_t unit = bands.routine.lanes;
    for (std::size_t r = 0; r < rows.size(); ++r) {
      if ((streaming() >> rows[r].operand & 1) == 0) continue;
      const auto starts_line = [&](std::int64_t column) {
        return (bands.rows[r] + column * rows[r].step) % cache_line == 0;
      };
      if (first < 0) {
        for (first = 0; first < cache_line && !starts_line(first);) ++first;
      }
      if (!starts_line(first)) return {};
      unit = std::max(unit, cache_line / std::gcd(cache_line, rows[r].step));
    }
    if (columns < first + (first == 0 && columns % unit == 0 ? 1 : 8) * unit) return {};
    return {first, first + (columns - first) / unit * unit};
  }

  std::uint64_t streaming() const { return in_place_ ? 0 : call_.streaming << shape_.inputs; }

  bool keeps_alignment(const Bands& bands) const {
    const std::vector<LaneProgram::Row>& rows = bands.routine.program->rows;
    for (std::size_t r = 0; r < rows.size(); ++r) {
      if ((streaming() >> rows[r].operand & 1) != 0 && bands.advances[r] % cache_line != 0)
        return false;
    }
    return true;
  }

  // Returns how many bands it has run: all, unless one cannot stream straight from its registers.
  std::int64_t stream_bands(const Bands& bands, std::int64_t count) const {
    const Routine& routine = bands.routine;
    const Routine& ends = routine.program == routines_.single.program ? routines_.single : routine;
    const std::int64_t columns = levels_[0].count;
    if (!routine.code || !routine.code->streams() || call_.streaming != routines_.streaming)
      return 0;
    for (std::int64_t band = 0; band < count; ++band, bands.move_on()) {
      const Interval aligned = aligned_columns(bands);
      if (aligned.is_empty()) return band;
      if (aligned.extent() == columns && keeps_alignment(bands)) {
        bands.run(count - band, columns, true);
        break;
      }
      bands.look_ahead(columns);
      if (aligned.lo > 0) ends.run(bands.rows, {0, std::max(aligned.lo, ends.lanes)});
      routine.run(bands.rows, aligned, true);
      if (aligned.hi < columns) {
        ends.run(bands.rows, {std::min(aligned.hi, columns - ends.lanes), columns});
      }
    }
    return count;
  }

  void run_bands(const Routine& routine, const RowTable& table, std::int64_t top,
                 std::int64_t count) {
    const std::vector<LaneProgram::Row>& rows = routine.program->rows;
    for (std::size_t r = 0; r < rows.size(); ++r) {
      const PlaneOperand& plane = planes_[rows[r].operand];
      table.rows[r] = plane.corner + top * plane.row + table.offsets[r];
    }
    const Bands bands{shape_, routine, planes_.data(), table.rows, table.advances, call_.lookahead};
    std::int64_t columns = levels_[0].count;
    if (misfits_ != 0 || columns < routine.lanes) {
      return run_through_buffer(bands, count, {0, columns}, {misfits_, in_place_});
    }
    if (streaming() != 0) count -= stream_bands(bands, count);
    // A last vector that overlapped the one before it would read results.
    if (const std::int64_t tail = columns % routine.lanes; in_place_ && tail > 0) {
      run_through_buffer(bands, count, {columns - tail, columns}, {});
      columns -= tail;
    }
    if (count > 0) bands.run(count, columns);
  }

  const Routines& routines_;
  const LoopShape& shape_;
  const Call& call_;
  int operands_;
  int depth_ = 1;
  std::uint64_t misfits_ = 0;  // The operands whose strides are not those of the code.
  bool in_place_ = false;
  bool cautious_ = false;
  bool has_dense_tables_ = true;
  std::array<int, most_loop_operands> ranks_;
  std::array<PlaneOperand, most_loop_operands> planes_;
  std::array<TileLevel, max_rank + 2> levels_;  // The columns, the rows, and the planes.
};

}  // namespace

// Generated code loops over the bands itself. It comes back only to be told what to fetch, and can
// be told that for several bands if the lines follow each other in memory.
void Bands::run(std::int64_t count, std::int64_t columns, bool streaming) const {
  if (routine.code != nullptr && lookahead == nullptr)
    return routine.code->function(streaming)(rows, 0, columns, advances, count);
  const std::int64_t lines = columns / routine.lanes;
  const std::int64_t most = routine.code != nullptr ? most_fetched_lines / lines : 1;
  std::fill_n(advances + routine.row_count, routine.fetches, lines * cache_line);
  for (std::int64_t bands = 1; count > 0; count -= bands, move_on()) {
    bands = most > 1 ? std::min(count, most) : 1;
    while (bands > 1 && bands * lines > lookahead->lines_at_hand()) bands /= 2;
    look_ahead(bands * columns);
    if (bands == 1) {
      routine.run(rows, {0, columns}, streaming);
      continue;
    }
    routine.code->function(streaming)(rows, 0, columns, advances, bands);
    for (std::size_t k = 0; k < routine.fetches; ++k)
      rows[routine.row_count + k] -= (bands - 1) * lines * cache_line;
  }
}

void run_tile(const Routines& routines, const Call& call) { TileRun(routines, call).run(); }

}  // namespace mullion::detail
