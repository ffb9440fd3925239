// One call of a layer. From the outside in, it loops over
//
//   - patches of the tile, small enough that the epilogue finds their sums in the cache;
//   - the phases of a transposed layer. Outputs that lie a stride apart meet the same taps, so a
//     phase is an ordinary convolution with those alone, and no inserted zero is ever multiplied;
//   - stretches of the weights that the cache can hold. Sums wait in the output for the next one,
//     which does not round them. If the layer clips, a stretch also ends where the next tap lies
//     inside the input for another part of the patch;
//   - blocks of output channels, each of which is one call of the register tiles.
#include <array>
#include <bit>
#include <numeric>
#include <optional>
#include <utility>

#include "mullion/core/detail/walk.h"
#include "mullion/kernels/dense/layer.h"

namespace mullion::detail {
namespace {

constexpr std::int64_t patch_bytes = 16 << 10;
constexpr std::int64_t stretch_bytes = 160 << 10;  // Of one block.
constexpr std::int64_t least_fetched_weights = 512 << 10;
constexpr std::size_t most_tap_runs = 32;

// Outputs on one axis that meet the same taps. Steps are in indices.
struct Phase {
  std::int64_t count = 1;
  std::int64_t out_step = 1;
  std::int64_t in_step = 1;
  std::int64_t input = 0;  // What the first tap reads for the first output.
  std::int64_t first_tap = 0;
  std::int64_t tap_step = 1;
  std::int64_t input_per_tap = 0;
};

Phase phase_of(const TapAxis& axis, bool transposed, Interval outputs) {
  if (!transposed) {
    return {.count = outputs.extent(),
            .in_step = axis.stride,
            .input = outputs.lo * axis.stride - axis.before,
            .input_per_tap = axis.dilation};
  }
  const std::int64_t common = std::gcd(axis.stride, axis.dilation);
  const auto reached = [&](std::int64_t k) { return outputs.lo + axis.before - k * axis.dilation; };
  std::int64_t tap = 0;
  while (tap < axis.size && reached(tap) % axis.stride != 0) ++tap;
  return {.count = ceil_div(outputs.extent(), axis.stride),
          .out_step = axis.stride,
          .input = tap < axis.size ? reached(tap) / axis.stride : 0,
          .first_tap = tap,
          .tap_step = axis.stride / common,
          .input_per_tap = -axis.dilation / common};
}

// Which of a phase's outputs have this tap, counted among the phase's own, inside `held`.
Interval outputs_inside(const Phase& phase, std::int64_t tap, Interval held) {
  const std::int64_t first = phase.input + tap * phase.input_per_tap;
  return intersect(
      {ceil_div(held.lo - first, phase.in_step), ceil_div(held.hi - first, phase.in_step)},
      {0, phase.count});
}

// The bounds that an expression of one tap puts on it, if that is all it does.
std::optional<ResultBounds> as_bounds(const Expression& expression) {
  ResultBounds bounds;
  int id = expression.results[0];
  for (const Opcode opcode : {Opcode::lesser, Opcode::greater}) {
    const Term& term = expression.terms[id];
    if (term.opcode != opcode || expression.terms[term.a].opcode != Opcode::constant) continue;
    const auto bits = static_cast<std::uint32_t>(expression.terms[term.a].bits);
    (opcode == Opcode::lesser ? bounds.high : bounds.low) = std::bit_cast<float>(bits);
    id = term.b;
  }
  if (expression.taps.size() > 1 || expression.terms[id].opcode != Opcode::tap) return std::nullopt;
  return bounds;
}

struct SheetPart {
  Interval rows;
  Interval columns;

  friend bool operator==(const SheetPart&, const SheetPart&) = default;
};

class LayerCall {
 public:
  LayerCall(const Layer& layer, const Packing& packing, const Epilogue& epilogue, const Call& call)
      : layer_(layer),
        packing_(packing),
        epilogue_(epilogue),
        call_(call),
        in_(call.inputs[0]),
        out_(call.outputs[0]),
        column_axis_(call.tile.rank() - 2),
        row_axis_(column_axis_ > layer.batch_axes ? column_axis_ - 1 : -1),
        blocks_(call.inputs[1].box()[layer.batch_axes]) {}

  void run() {
    const Box& tile = call_.tile;
    const auto [height, width] = patch_extents();
    const Interval rows = row_axis_ < 0 ? Interval{0, 1} : tile[row_axis_];
    const Interval columns = tile[column_axis_];
    const int outer = row_axis_ < 0 ? column_axis_ : row_axis_;
    Index at = corner_of(tile);
    patch_ = tile;
    do {
      for (int axis = 0; axis < outer; ++axis) patch_[axis] = {at[axis], at[axis] + 1};
      for (std::int64_t x = columns.lo; x < columns.hi; x += width) {
        patch_[column_axis_] = {x, std::min(x + width, columns.hi)};
        for (std::int64_t y = rows.lo; y < rows.hi; y += height) {
          if (row_axis_ >= 0) patch_[row_axis_] = {y, std::min(y + height, rows.hi)};
          run_patch();
        }
      }
    } while (next_index(at, tile, outer));
  }

 private:
  const TapAxis& taps_on(int axis) const {
    static constexpr TapAxis one;
    const int index = axis - (column_axis_ + 1 - layer_.axes.rank());
    return axis >= 0 && index >= 0 ? layer_.axes[index] : one;
  }

  // A patch has enough pixels to repay reading the weights once more. A depthwise one is narrow, so
  // that the rows under its taps are still in the cache for the next row of outputs.
  std::pair<std::int64_t, std::int64_t> patch_extents() const {
    const std::int64_t pixel = call_.tile.back().extent() * packing_.element_size;
    const std::int64_t columns = call_.tile[column_axis_].extent();
    std::int64_t pixels = std::max(patch_bytes / pixel, packing_.rows);
    std::int64_t width = pixels;
    if (packing_.depthwise) width /= taps_on(row_axis_).size * taps_on(column_axis_).stride;
    width = round_up(std::max<std::int64_t>(width, 1), whole_tiles);
    if (2 * columns < 3 * width) width = columns;
    if (epilogue_.loops == nullptr && call_.lookahead == nullptr) pixels = volume(call_.tile);
    return {ceil_div(pixels, width), width};
  }

  void run_patch() {
    if (call_.lookahead != nullptr) call_.progress(volume(patch_) * packing_.element_size);
    if (layer_.transposed) {
      Box firsts = patch_;
      for (int axis = 0; axis < firsts.rank(); ++axis) {
        const std::int64_t phases = axis <= column_axis_ ? taps_on(axis).stride : 1;
        firsts[axis].hi = firsts[axis].lo + std::min(phases, firsts[axis].extent());
      }
      for_each_index(firsts, [&](const Index& first) { run_phase(first); });
    } else {
      run_phase(corner_of(patch_));
    }
    if (epilogue_.loops != nullptr) run_epilogue();
  }

  // `first` is its first output.
  void run_phase(Index first) {
    first.back() = 0;
    job_ = {.out = address(out_, first)};
    Index input = first;
    for (int k = 0; k < most_tap_axes; ++k) {
      const int axis = column_axis_ + 1 - most_tap_axes + k;
      if (axis < 0) continue;
      const Phase& phase = phases_[k] =
          phase_of(taps_on(axis), layer_.transposed, {first[axis], patch_[axis].hi});
      input[axis] = phase.input;
      if (axis != column_axis_ && axis != row_axis_) continue;
      const auto step = axis == row_axis_ ? &SheetSteps::row : &SheetSteps::column;
      (axis == row_axis_ ? job_.rows : job_.columns) = phase.count;
      job_.in_steps.*step = layer_.inputs > 0 ? phase.in_step * in_.strides()[axis] : 0;
      job_.out_steps.*step = phase.out_step * out_.strides()[axis];
    }
    if (layer_.inputs > 0) job_.in = address(in_, input);
    Index block = Index::filled(layer_.batch_axes + 2, 0);
    std::copy_n(first.begin(), layer_.batch_axes, block.begin());
    job_.weights = address(call_.inputs[1], block);
    part_ = whole_sheet();
    add_taps();
    const ResultBounds* bounds = epilogue_.bounds != ResultBounds{} ? &epilogue_.bounds : nullptr;
    if (bounds != nullptr || count_ == 0) turn_to(whole_sheet());
    run_stretch(bounds);
  }

  SheetPart whole_sheet() const { return {{0, job_.rows}, {0, job_.columns}}; }

  void turn_to(const SheetPart& part) {
    // The first stretch gives all sums their bias, even if it has no taps.
    if (part != part_ && (count_ > 0 || !job_.resumes)) run_stretch();
    part_ = part;
  }

  // Turns to the outputs that have this tap inside the input. False if there are none.
  bool clip_to(const std::array<std::int64_t, most_tap_axes>& tap) {
    std::array<Interval, most_tap_axes> inside;
    for (int k = 0; k < most_tap_axes; ++k) {
      const int axis = column_axis_ + 1 - most_tap_axes + k;
      inside[k] =
          axis < 0 ? Interval{0, 1} : outputs_inside(phases_[k], tap[k], {0, layer_.input[axis]});
      if (inside[k].is_empty()) return false;
    }
    turn_to({inside[1], inside[2]});
    return true;
  }

  void add_taps() {
    const std::int64_t together = std::max(packing_.loops.run_length, 1);
    std::array<std::int64_t, most_tap_axes> sizes = {};
    std::array<std::int64_t, most_tap_axes> steps = {};
    for (int k = 0; k < most_tap_axes; ++k) {
      const int axis = column_axis_ + 1 - most_tap_axes + k;
      sizes[k] = taps_on(axis).size;
      steps[k] = axis < 0 ? 0 : phases_[k].input_per_tap * in_.strides()[axis];
    }
    const auto& [deep, high, wide] = phases_;
    for (std::int64_t z = deep.first_tap, i = 0; z < sizes[0]; z += deep.tap_step, ++i) {
      for (std::int64_t y = high.first_tap, j = 0; y < sizes[1]; y += high.tap_step, ++j) {
        for (std::int64_t x = wide.first_tap, k = 0; x < sizes[2];
             x += together * wide.tap_step, k += together) {
          if (layer_.clips && !clip_to({i, j, k})) continue;
          const std::int64_t tap = (z * sizes[1] + y) * sizes[2] + x;
          add_run({i * steps[0] + j * steps[1] + k * steps[2], 1 + tap * layer_.inputs,
                   together * layer_.inputs});
        }
      }
    }
  }

  void add_run(TapRun run) {
    const bool any_length = packing_.loops.run_length == 0;
    while (run.length > 0) {
      if (count_ == most_tap_runs || (any_length && length_ == most_length_)) run_stretch();
      const std::int64_t taken =
          any_length ? std::min(run.length, most_length_ - length_) : run.length;
      TapRun* last = count_ > 0 && any_length ? &runs_[count_ - 1] : nullptr;
      if (last != nullptr && last->input + last->length == run.input &&
          last->row + last->length == run.row) {
        last->length += taken;
      } else {
        runs_[count_++] = {run.input, run.row, taken};
      }
      length_ += taken;
      run = {run.input + taken, run.row + taken, run.length - taken};
    }
  }

  void run_stretch(const ResultBounds* bounds = nullptr) {
    const std::int64_t size = packing_.element_size;
    const std::int64_t block_bytes = call_.inputs[1].strides()[layer_.batch_axes] * size;
    const auto corner = [&](SheetSteps steps) {
      return part_.rows.lo * steps.row + part_.columns.lo * steps.column;
    };
    Products job = job_;
    job.rows = part_.rows.extent();
    job.columns = part_.columns.extent();
    job.runs = {runs_.data(), count_};
    job.bounds = bounds;
    for (const std::int64_t index : blocks_) {
      const auto [group, first, count] = packing_.block(index);
      const std::int64_t input = packing_.depthwise ? first : group * layer_.inputs;
      job.channels = count;
      job.in = job_.in + (corner(job.in_steps) + input) * size;
      job.out = job_.out + (corner(job.out_steps) + group * packing_.outputs + first) * size;
      job.weights = job_.weights + index * block_bytes;
      job.upcoming = upcoming(index, block_bytes);
      packing_.loops.run(job);
    }
    job_.resumes = true;
    count_ = 0;
    length_ = 0;
  }

  // The same stretch of the next block, or else the next stretch of the first.
  std::span<const std::byte> upcoming(std::int64_t block, std::int64_t block_bytes) const {
    if (count_ == 0 || block_bytes * packing_.blocks < least_fetched_weights) return {};
    const bool wraps = block + 1 == blocks_.hi;
    const std::int64_t first = runs_[0].row + (wraps ? length_ : 0);
    const std::int64_t row_bytes = packing_.width * packing_.element_size;
    return {job_.weights + (wraps ? blocks_.lo : block + 1) * block_bytes + first * row_bytes,
            static_cast<std::size_t>(std::min(length_, packing_.rows - first) * row_bytes)};
  }

  void run_epilogue() {
    const Compute& loops = *epilogue_.loops;
    if (!views_) views_.emplace();
    const std::size_t count = loops.reads.size();
    for (std::size_t k = 0, other = 2; k < count; ++k) {
      AnyView& view = (*views_)[k] =
          std::cmp_equal(k, epilogue_.own) ? out_ : call_.inputs[other++];
      reframe(view, touched(loops.reads[k], patch_));
    }
    loops.kernel.run({.tile = patch_,
                      .inputs = {views_->data(), count},
                      .outputs = {views_->data() + epilogue_.own, 1}});
  }

  const Layer& layer_;
  const Packing& packing_;
  const Epilogue& epilogue_;
  const Call& call_;
  const AnyView& in_;
  const AnyView& out_;
  int column_axis_;
  int row_axis_;
  Interval blocks_;
  // Of a stretch, in rows. They are made even.
  std::int64_t most_length_ = ceil_div(
      packing_.rows, ceil_div(packing_.rows* packing_.width* packing_.element_size, stretch_bytes));

  Box patch_;
  std::array<Phase, most_tap_axes> phases_;
  Products job_;                            // Of the phase, as if for block 0.
  std::array<TapRun, most_tap_runs> runs_;  // Of the stretch, like the next three.
  SheetPart part_;
  std::size_t count_ = 0;
  std::int64_t length_ = 0;
  std::optional<std::array<AnyView, most_epilogue_inputs>> views_;
};

}  // namespace

Epilogue::Epilogue(Compute expression, int own) : own(own) {
  if (const std::optional<ResultBounds> found = as_bounds(*expression.expression)) {
    bounds = *found;
  } else {
    loops = std::make_shared<const Compute>(std::move(expression));
  }
}

void run_layer(const Layer& layer, const Packing& packing, const Epilogue& epilogue,
               const Call& call) {
  LayerCall(layer, packing, epilogue, call).run();
}

}  // namespace mullion::detail
