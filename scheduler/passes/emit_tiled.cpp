// A step has a stage for each op of the group, a value for each tensor that those touch, and a
// place for each value that is stored. A run allocates nothing, so scratch is reserved here for
// whatever any tile might need, under any strides that may be bound. The footprints give the sizes,
// and buffers that are not in use during the same stage can share memory.
//
// For example, a = f(x) and b = g(a) are stencils of 3 by 3 with borders, in tiles of 32 by 256:
//
//   x    is stored, but tiles at its edges must stage it: 36 by 260, in use during f
//   a    is only in scratch, where its border is filled in too: 34 by 258, during f and g
//   b    is stored, and needs no scratch if its rows are known to suit g
//
// Through a window function a footprint is only an estimate, so all tiles are then traced for the
// sizes.
#include "mullion/scheduler/passes/emit_tiled.h"

#include <algorithm>

#include "mullion/core/detail/math.h"
#include "mullion/scheduler/model/pack.h"
#include "mullion/scheduler/model/staging.h"
#include "mullion/scheduler/model/strips.h"
#include "mullion/scheduler/passes/traced_extents.h"
#include "mullion/windows/detail/access.h"
#include "mullion/windows/detail/adaptation.h"
#include "mullion/windows/detail/pad_map.h"

namespace mullion::detail {
namespace {

// Shorter rows stay packed, so that kernels can run across them.
constexpr std::int64_t least_padded_row = 4 * cache_line;

// The least pitch from `lines` on that spreads a column of rows over the 64 sets of L1: it is odd,
// and no row within the next three starts near the same place in a page.
std::int64_t spreading_pitch(std::int64_t lines) {
  constexpr std::int64_t sets = 64;
  const auto crowds = [](std::int64_t apart) { return (apart + 3) % sets <= 6; };
  for (lines |= 1; crowds(lines) || crowds(2 * lines) || crowds(3 * lines);) lines += 2;
  return lines;
}

// The channels of a pixel are no row, however many they are.
ScratchBuffer scratch_buffer(const Program& program, int tensor, const Shape& extents,
                             Alignment rows) {
  const int element_size = program.element_size(tensor);
  const int last_row_axis = extents.rank() - (program.tensors[tensor].channels_last ? 2 : 1);
  const std::int64_t alignment = rows.bytes;
  ScratchBuffer buffer{0, element_size, std::max(alignment, cache_line), extents, extents};
  bool padded = false;
  for (int axis = extents.rank() - 1; axis >= 0; --axis) {
    buffer.strides[axis] = buffer.bytes / element_size;
    buffer.bytes = checked_mul(buffer.bytes, extents[axis]);
    const bool ends_row = alignment == 0 ? buffer.bytes >= least_padded_row && axis <= last_row_axis
                                         : axis <= rows.row_start(extents.rank());
    if (padded || !ends_row) continue;
    buffer.bytes = round_down(checked_add(buffer.bytes, buffer.alignment - 1), buffer.alignment);
    if (alignment == 0)
      buffer.bytes = checked_mul(spreading_pitch(buffer.bytes / cache_line), cache_line);
    padded = true;
  }
  buffer.bytes = checked_add(buffer.bytes, buffer.alignment);
  return buffer;
}

// Whether two borders of one tensor give the same elements wherever both reach.
bool agree(const BorderMap& a, const BorderMap& b) {
  for (int axis = 0; axis < a.pads.rank(); ++axis) {
    const bool both = a.pads[axis] != Margin{} && b.pads[axis] != Margin{};
    if (both && a.access->modes[axis] != b.access->modes[axis]) return false;
  }
  return a.access->fill_bits == b.access->fill_bits;
}

// The bytes that a stage writes for a tile, halos aside.
double bytes_written(const Program& program, const GroupModel::Stage& stage, const Shape& tile) {
  Footprint fresh = stage.indices;
  for (Track& track : fresh) track.hi = track.lo;
  return elements_of(fresh, tile) * program.element_size(program.node(stage.node).outputs[0]);
}

// Every stored tensor is fetched, unless it is written past the cache or its pieces lie far apart.
void plan_fetches(const Program& program, const GroupModel& model, TiledStep& step) {
  std::vector<std::optional<Footprint>> boxes(model.values.size());
  std::vector<const Access*> found(model.values.size());
  for (const GroupModel::Stage& stage : model.stages) {
    const Node& node = program.node(stage.node);
    for (int k = 0; k < std::ssize(stage.inputs); ++k) {
      if (step.values[stage.inputs[k]].producer >= 0) continue;
      const Compute* compute = kernel_of(node);
      if (compute != nullptr && is_streamed(*compute, k)) continue;
      const auto need = need_of(program, node, k, stage.indices);
      if (need) widen(boxes[stage.inputs[k]], *need);
      if (compute != nullptr && compute->reads[k].find &&
          stage.indices == tile_footprint(step.window)) {
        found[stage.inputs[k]] = &compute->reads[k];
      }
    }
    for (const int output : stage.outputs) boxes[output] = model.values[output].box;
    if (kernel_of(node) != nullptr) step.fetch_work += bytes_written(program, stage, step.tile);
    step.stages[&stage - model.stages.data()].work_done = step.fetch_work;
  }
  const double most_bytes = static_cast<double>(program.plan.target.caches.l2) / 2;
  for (std::size_t index = 0; index < boxes.size(); ++index) {
    const TileValue& value = step.values[index];
    if (value.place < 0 || value.streaming || !boxes[index]) continue;
    if (is_estimated(*boxes[index]) && found[index] == nullptr) continue;
    const double bytes = elements_of(*boxes[index], step.tile) * program.element_size(value.tensor);
    if (bytes <= most_bytes) step.fetches.push_back({value.place, *boxes[index], found[index]});
  }
}

class TiledEmitter {
 public:
  TiledEmitter(Program& program, const Group& group, Step& step)
      : program_(program),
        model_(model_of(program, group)),
        step_(step),
        tiled_(step.work.emplace<TiledStep>()) {
    tiled_.window = group.space.window;
    tiled_.tile = group.tiling.tile;
    tiled_.slide_axis = group.tiling.slide_axis;
    tiled_.grain = group.space.least;
    tiled_.count_tiles();
    step.tiles = volume(tiled_.counts);
    if (step.tiles > 1 && !program.plan.checked) tiled_.fetches_ahead = group.tiling.fetches_ahead;
  }

  void emit() {
    // Reservations point into these, so they must not grow later.
    tiled_.values.reserve(model_.values.size());
    tiled_.stages.resize(model_.stages.size());
    for (const GroupModel::Value& value : model_.values) add_value(value);
    for (int stage = 0; stage < std::ssize(model_.stages); ++stage) add_stage(stage);
    for (int value = 0; value < std::ssize(model_.values); ++value) reserve_value(value);
    if (estimates_) reserve_what_tiles_need();
    step_.scratch_bytes = pack(blocks_);
    for (std::size_t k = 0; k < blocks_.size(); ++k) *offsets_[k] = blocks_[k].offset;
    for (const GroupModel::Stage& stage : model_.stages) record_copies(stage);
    if (tiled_.fetches_ahead) plan_fetches(program_, model_, tiled_);
  }

 private:
  const Node& node(const GroupModel::Stage& stage) const { return program_.node(stage.node); }
  const Placement& placement(const TileValue& value) const {
    return step_.places[value.place].placement;
  }
  Fit fit_of(const TileValue& value, const Footprint& touched) const {
    const Placement& place = placement(value);
    return {.inside = contains(place.box, limit_of(touched)),
            .unit_rows = has_unit_stride(place, program_.plan.roots[place.root])};
  }

  void reserve(std::int64_t& offset, std::int64_t bytes, int first, int last) {
    blocks_.push_back({bytes, first, last});
    offsets_.push_back(&offset);
  }

  void reserve_what_tiles_need() {
    if (blocks_.empty()) return;
    tiled_.grain = tiled_.tile;  // No other tile is known to fit.
    tiled_.slide_axis = -1;
    for (Stage& stage : tiled_.stages) stage.slides = false;
    const TracedExtents traced = trace_extents(tiled_, program_.graph.tensors);
    const auto refit = [&](ScratchBuffer& buffer, const Shape& extents, int value,
                           const Compute* user) {
      const auto reserved = std::find(offsets_.begin(), offsets_.end(), &buffer.offset);
      if (reserved == offsets_.end() || extents.rank() == 0) return;
      buffer = scratch_buffer(program_, tiled_.values[value].tensor, extents,
                              user != nullptr ? alignment_of(*user) : Alignment{});
      blocks_[reserved - offsets_.begin()].bytes = buffer.bytes;
    };
    for (Stage& stage : tiled_.stages) {
      for (int k = 0; k < std::ssize(stage.inputs); ++k) {
        refit(stage.inputs[k].staging, traced.views[stage.first_view + k], stage.inputs[k].value,
              kernel_of(*stage.node));
      }
      for (const int value : stage.outputs)
        refit(tiled_.values[value].scratch, traced.values[value], value, kernel_of(*stage.node));
    }
  }

  void add_value(const GroupModel::Value& value) {
    TileValue& added = tiled_.values.emplace_back();
    added.tensor = value.tensor;
    added.producer = value.producer;
    const TensorState& state = program_.tensors[value.tensor];
    if (state.placement < 0) return;
    added.place = static_cast<int>(step_.places.size());
    if (value.producer < 0) {
      step_.places.push_back({value.tensor, program_.placement(value.tensor)});
      return;
    }
    step_.places.push_back(target_of(program_, node(model_.stages[value.producer]), value.tensor));
    step_.outputs.push_back(value.tensor);
    added.streaming = step_.streaming && value.reads == 0 && !state.takes_place;
  }

  void add_stage(int index) {
    const GroupModel::Stage& from = model_.stages[index];
    Stage& stage = tiled_.stages[index];
    stage.node = &node(from);
    stage.window = from.window;
    stage.sink = from.sink;
    stage.outputs = from.outputs;
    stage.inputs.resize(from.inputs.size());
    stage.first_view = tiled_.views;
    tiled_.views = stage.output_view(static_cast<int>(stage.outputs.size()));
    for (std::size_t k = 0; k < from.inputs.size(); ++k) stage.inputs[k].value = from.inputs[k];
    const Compute* compute = kernel_of(*stage.node);
    if (compute == nullptr) {
      tiled_.values[from.outputs[0]].gathered = is_worth_gathering(program_, *stage.node);
      return;
    }

    const KernelOptions& options = compute->kernel.options;
    for (int k = 0; k < std::ssize(from.inputs); ++k) add_read(index, *compute, k);
    stage.slides = tiled_.slide_axis >= 0 && can_slide(program_, from);
    for (const int output : from.outputs) tiled_.values[output].unit_stride |= options.unit_stride;
    if (options.serial) tiled_.grain = shape_of(tiled_.window);
    if (options.scratch_bytes > 0)
      reserve(stage.scratch_offset, options.scratch_bytes, index, index);
    if (options.make_state) {
      stage.state = static_cast<int>(program_.plan.stateful.size());
      program_.plan.stateful.push_back(stage.node);
    }
  }

  const Shape& shape(const TileValue& value) const {
    return program_.graph.tensors[value.tensor].shape;
  }

  // A part holds only the elements that matter, and none that a kernel merely touches.
  bool may_leave_part(const Compute& compute, const Access& read, const Box& window) const {
    return program_.plan.for_parts && (read.overread != Padding::filled(read.axes.rank(), {}) ||
                                       !contains(box_of(compute.domain), window));
  }

  void add_read(int index, const Compute& compute, int input) {
    const Access& read = compute.reads[input];
    const KernelOptions& options = compute.kernel.options;
    Operand& operand = tiled_.stages[index].inputs[input];
    TileValue& value = tiled_.values[operand.value];
    const GroupModel::Stage& stage = model_.stages[index];
    const Box live = touched(read, intersect(stage.window, box_of(compute.domain)));
    if (!is_empty(live)) {
      operand.border = border_map(read, shape(value), reach_outside(live, shape(value)));
    }
    value.unit_stride |= options.unit_stride;
    const Footprint footprint = touched(read, stage.indices);
    estimates_ |= is_estimated(footprint);
    if (is_empty(limit_of(footprint))) return;
    if (value.producer >= 0) {
      // Its scratch can hold one border at a time.
      const Operand* first = tiled_.stages[index].inputs.data();
      const auto clashes = [&](const Operand& other) {
        return other.value == operand.value && other.border &&
               !agree(*other.border, *operand.border);
      };
      if (!operand.border || std::none_of(first, first + input, clashes)) return;
    } else if (value.place >= 0 && !may_leave_part(compute, read, stage.window) &&
               !is_staged(options.unit_stride, alignment_of(compute), fit_of(value, footprint))) {
      return;
    }
    if (value.producer < 0 && operand.border && takes_strips(compute)) {
      tiled_.stages[index].parts = 1 + 2 * compute.domain.rank();
    }
    operand.staging = scratch_buffer(program_, value.tensor, extents_of(footprint, tiled_.tile),
                                     alignment_of(compute));
    reserve(operand.staging.offset, operand.staging.bytes, index, index);
  }

  // Whether every tile writes just its own part of a stored value, into memory that suits all.
  bool always_in_place(int index, const Compute* compute) const {
    const TileValue& value = tiled_.values[index];
    if (value.place < 0 || compute == nullptr) return value.place >= 0;
    const GroupModel::Stage& stage = model_.stages[value.producer];
    const Footprint& box = *model_.values[index].box;
    const auto k =
        std::find(stage.outputs.begin(), stage.outputs.end(), index) - stage.outputs.begin();
    return stage.indices == tile_footprint(stage.window) &&
           box == touched(compute->writes[k], stage.indices) &&
           !is_staged(value.unit_stride, alignment_of(*compute), fit_of(value, box));
  }

  void reserve_value(int index) {
    TileValue& value = tiled_.values[index];
    if (value.producer < 0) return;
    const Stage& stage = tiled_.stages[value.producer];
    const Compute* compute = kernel_of(*stage.node);
    if (always_in_place(index, compute)) return;
    const GroupModel::Value& from = model_.values[index];
    value.scratch = scratch_buffer(program_, value.tensor, extents_of(*from.box, tiled_.tile),
                                   compute != nullptr ? alignment_of(*compute) : Alignment{});
    reserve(value.scratch.offset, value.scratch.bytes, stage.slides ? 0 : from.first_use,
            stage.slides ? static_cast<int>(model_.stages.size()) : from.last_use);
  }

  // Whether dense memory under the value would give it rows of unit stride.
  bool has_dense_rows(const TileValue& value) const {
    if (value.place < 0) return true;
    Root root = program_.plan.roots[placement(value).root];
    if (root.kind != Root::Kind::offset && root.layout == Layout::any) root.layout = Layout::dense;
    return has_unit_stride(placement(value), root);
  }

  // Why every tile of a move inside the group takes a copy, if so. Otherwise tiles are views, and
  // only those at a border or a seam are staged.
  const char* why_copied(const GroupModel::Stage& stage) const {
    if (tiled_.values[stage.outputs[0]].gathered)
      return "it is far from contiguous, so each tile is gathered in the cache";
    if (is_border(node(stage), stage.window)) return nullptr;
    const Shape extents = extents_of(stage.indices, tiled_.tile);
    for (const Product& product : map_of(node(stage))->products) {
      const auto piece = main_piece(product, stage.window);
      if (product.source == Product::fill || !piece ||
          !contains(box_of(shape_of(piece->box)), box_of(extents))) {
        continue;
      }
      const TileValue& source = tiled_.values[stage.inputs[product.source]];
      const bool unit = extents.rank() == 0 || extents.back() == 1 ||
                        (piece->axes.back().source_axis == shape(source).rank() - 1 &&
                         piece->axes.back().step == 1 && has_dense_rows(source));
      return unit || !tiled_.values[stage.outputs[0]].unit_stride ? nullptr : needs_unit_stride;
    }
    return "its pieces are smaller than a tile, so each tile is gathered in the cache";
  }

  void record(int tensor, std::int64_t bytes, const char* reason) {
    PlanData& plan = program_.plan;
    plan.copies.push_back({tensor, bytes, reason, static_cast<int>(plan.steps.size()) - 1});
  }

  void record_copies(const GroupModel::Stage& stage) {
    const Compute* compute = kernel_of(node(stage));
    if (compute == nullptr) {
      const int output = node(stage).outputs[0];
      if (stage.sink) return record_move(program_, node(stage), stage.window);
      if (const char* why = why_copied(stage)) record(output, program_.demanded_bytes(output), why);
      return;
    }
    for (int k = 0; compute->kernel.options.unit_stride && k < std::ssize(stage.inputs); ++k) {
      const TileValue& value = tiled_.values[stage.inputs[k]];
      if (value.producer >= 0 || has_dense_rows(value)) continue;
      const Box read = intersect(touched(compute->reads[k], stage.window), placement(value).box);
      record(value.tensor, volume(read) * program_.element_size(value.tensor), needs_unit_stride);
    }
  }

  static constexpr const char* needs_unit_stride =
      "its reader needs rows of unit stride, so each tile is gathered in the cache";

  Program& program_;
  GroupModel model_;
  Step& step_;
  TiledStep& tiled_;
  bool estimates_ = false;  // Some footprint is no bound.
  std::vector<Block> blocks_;
  std::vector<std::int64_t*> offsets_;
};

}  // namespace

void emit_tiled(Program& program, const Group& group, Step& step) {
  TiledEmitter(program, group, step).emit();
}

std::unique_ptr<BorderMap> border_map(const Access& access, const Shape& shape,
                                      const Padding& pads) {
  if (pads == Padding::filled(pads.rank(), {})) return nullptr;
  return std::make_unique<BorderMap>(
      BorderMap{&access, pads, pad_map(shape, pads, access.modes, access.fill_bits)});
}

}  // namespace mullion::detail
