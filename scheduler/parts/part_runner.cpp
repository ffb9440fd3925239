#include "mullion/scheduler/parts/part_runner.h"

#include <algorithm>
#include <optional>

#include "mullion/core/detail/memory.h"
#include "mullion/core/detail/text.h"
#include "mullion/core/detail/walk.h"
#include "mullion/scheduler/checked/crash_trap.h"
#include "mullion/scheduler/loops/loop_runner.h"
#include "mullion/scheduler/model/pack.h"

namespace mullion::detail {
namespace {

constexpr std::int64_t part_chunks_per_thread = 4;

bool has_unit_rows(const AnyView& view) {
  return view.rank() == 0 || view.strides().back() == 1 || view.box().back().extent() == 1;
}

bool is_written_as_its_domain(const PlanData& plan, int tensor) {
  const TensorInfo& info = plan.graph.tensors[tensor];
  const auto* move = std::get_if<Move>(&plan.graph.nodes[info.producer]->body);
  return move != nullptr && move->maps[0].domain != info.shape;
}

// As kernels expect it: with the tensor's own type, and a last stride of 1.
AnyView as_stored(const PlanData& plan, int tensor, AnyView view) {
  ViewAccess::type(view) = plan.graph.tensors[tensor].type;
  ViewAccess::writable(view) = true;
  if (view.rank() > 0) ViewAccess::strides(view).back() = 1;
  return view;
}

// Among the boxes that are wanted, the one that a patch is, or -1.
int wanted_as(const Part& part, const Part::Patch& patch) {
  for (int k = 0; k < std::ssize(part.wanted) && !part.given[patch.tensor]; ++k) {
    if (part.wanted[k].tensor == patch.tensor && part.wanted[k].box == patch.box) return k;
  }
  return -1;
}

// One block for each patch. Those that are `elsewhere` get none of the workspace.
template <class Elsewhere>
PartMemory lay_out_patches(const PlanData& plan, const Part& part, const Elsewhere& elsewhere,
                           std::vector<Block>& blocks) {
  PartMemory memory;
  blocks.resize(part.patches.size());
  for (const Part::Run& run : part.runs) {
    const Step& step = plan.steps[run.step];
    std::int64_t& bytes =
        std::holds_alternative<LoopStep>(step.work) ? memory.loop_bytes : memory.scratch_bytes;
    bytes = std::max(bytes, round_up(step.scratch_bytes, cache_line));
    for (int k = run.first_patch; k < run.first_patch + std::ssize(step.outputs); ++k) {
      const Part::Patch& patch = part.patches[k];
      blocks[k] = {elsewhere(k) ? 0 : bytes_of(plan, patch.tensor, patch.box), run.step,
                   patch.last_step};
    }
  }
  memory.patch_bytes = round_up(pack(blocks), cache_line);
  return memory;
}

// The plan's tile, or a smaller one where that would leave threads without work.
TileGrid grid_over(const TiledStep& step, const Box& window, int threads) {
  TileGrid grid{window, step.tile, {}, step.slide_axis};
  for (int axis = 0; axis < window.rank(); ++axis) {
    grid.tile[axis] = std::min(grid.tile[axis], window[axis].extent());
  }
  grid.count_tiles();
  const std::int64_t enough = threads > 1 ? 2 * threads : 1;
  for (int axis = 0; axis < window.rank() && volume(grid.counts) < enough; ++axis) {
    const std::int64_t count = ceil_div(enough, volume(grid.counts) / grid.counts[axis]);
    const std::int64_t extent = round_up(ceil_div(window[axis].extent(), count), step.grain[axis]);
    grid.tile[axis] = std::min(grid.tile[axis], extent);
    grid.count_tiles();
  }
  return grid;
}

[[noreturn]] void refuse_lacking(const PlanData& plan, const Part& part, int tensor, const Box& box,
                                 std::span<const TensorView> given) {
  std::string bound;
  for (const auto& [id, view] : given) {
    if (id == tensor) bound += text(bound.empty() ? "is bound to " : " and ", view.box());
  }
  const TensorBox& first = part.wanted[0];
  fail(ErrorCode::bad_binding, "input ", describe(plan.graph.tensors[tensor]), " ",
       bound.empty() ? "is missing" : bound, ", but ", first.box, " of ",
       quote(plan.graph.tensors[first.tensor].name),
       part.wanted.size() > 1 ? " and the other outputs require " : " requires ", box);
}

}  // namespace

PartMemory memory_of(const PlanData& plan, const Part& part) {
  std::vector<Block> blocks;
  return lay_out_patches(
      plan, part, [&](int patch) { return wanted_as(part, part.patches[patch]) >= 0; }, blocks);
}

AnyView view_of(const PlanData& plan, int tensor, const Box& box, void* memory) {
  return AnyView(memory, plan.graph.tensors[tensor].type, shape_of(box)).placed_at(corner_of(box));
}

PartRunner::PartRunner(const PlanData& plan, int threads)
    : plan_(plan), slots_(threads), held_(plan.graph.tensors.size()) {
  dealer_.reserve(threads);
  steps_.reserve(plan.steps.size());
  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    steps_.emplace_back(plan, index);
    prepare_slots(plan, index,
                  std::span(slots_).first(std::min(threads, plan.steps[index].threads)));
  }
}

void* PartRunner::Buffer::at_least(std::int64_t bytes) {
  if (bytes > size) {
    *this = {};
    expect_memory(real(bytes), "this part");
    *this = {allocate(bytes), bytes};
  }
  return memory.get();
}

void PartRunner::reserve(std::int64_t bytes) { workspace_.at_least(bytes); }

// Copies a box together from the views that hold it.
AnyView PartRunner::gather(const Part& part, int tensor, const Box& box,
                           std::span<const TensorView> given) {
  std::vector<Box> lacking = {box};
  for (const auto& [id, view] : given) {
    if (id == tensor) subtract(lacking, view.box());
  }
  if (!lacking.empty()) refuse_lacking(plan_, part, tensor, box, given);
  gathered_.resize(std::max(gathered_.size(), gathers_ + 1));
  const AnyView all =
      view_of(plan_, tensor, box, gathered_[gathers_++].at_least(bytes_of(plan_, tensor, box)));
  for (const auto& [id, view] : given) {
    if (id != tensor) continue;
    const Box both = intersect(box, view.box());
    if (!is_empty(both)) copy(all.crop(both), view.crop(both));
  }
  return all;
}

void PartRunner::hold_given(const Part& part, int tensor, std::span<const TensorView> given) {
  const auto holder = [&](const Box& box) {
    return std::find_if(given.begin(), given.end(), [&](const TensorView& one) {
      return one.tensor == tensor && contains(one.view.box(), box) && has_unit_rows(one.view);
    });
  };
  std::vector<AnyView>& held = held_[tensor];
  if (const auto& constant = plan_.graph.tensors[tensor].constant) {
    held.push_back(as_stored(plan_, tensor, constant->view()));
  } else if (const auto all = holder(hull_of(part.needs[tensor])); all != given.end()) {
    held.push_back(as_stored(plan_, tensor, all->view));
  } else {
    for (const Box& box : part.needs[tensor]) {
      const auto one = holder(box);
      held.push_back(one != given.end() ? as_stored(plan_, tensor, one->view.crop(box))
                                        : gather(part, tensor, box, given));
    }
  }
}

void PartRunner::place_patches(const Part& part, std::span<const AnyView> targets) {
  patches_.assign(part.patches.size(), {});
  const auto take_target = [&](int index) {
    const Part::Patch& patch = part.patches[index];
    const int k = wanted_as(part, patch);
    if (k < 0 || !has_unit_rows(targets[k]) ||
        (is_written_as_its_domain(plan_, patch.tensor) &&
         targets[k].strides() != dense_strides(targets[k].shape()))) {
      return false;
    }
    patches_[index] = as_stored(plan_, patch.tensor, targets[k]);
    return true;
  };
  std::vector<Block> blocks;
  memory_ = lay_out_patches(plan_, part, take_target, blocks);
  reserve(std::max(memory_.on(static_cast<int>(slots_.size())), cache_line));
  for (std::size_t k = 0; k < blocks.size(); ++k) {
    if (patches_[k].data() != nullptr) continue;
    patches_[k] = view_of(plan_, part.patches[k].tensor, part.patches[k].box,
                          static_cast<std::byte*>(workspace_.memory.get()) + blocks[k].offset);
  }
}

void PartRunner::run(const Part& part, std::span<const TensorView> given,
                     std::span<const AnyView> targets, const RunOptions& options) {
  options_ = &options;
  gathers_ = 0;
  for (int tensor = 0; tensor < std::ssize(held_); ++tensor) {
    held_[tensor].clear();
    if (part.given[tensor] && !part.needs[tensor].empty()) hold_given(part, tensor, given);
  }
  place_patches(part, targets);
  std::optional<CrashHandlers> handlers;
  if (plan_.checked) handlers.emplace();

  const auto deliver = [&](int tensor, const AnyView& from) {
    for (std::size_t k = 0; k < targets.size(); ++k) {
      const auto& [id, box] = part.wanted[k];
      if (id != tensor || !contains(from.box(), box)) continue;
      if (from.data() != targets[k].data()) copy(targets[k], from.crop(box));
    }
  };
  for (const TensorBox& wanted : part.wanted) {
    for (const AnyView& view : held_[wanted.tensor]) deliver(wanted.tensor, view);
  }
  for (const Part::Run& run : part.runs) {
    run_step(part, run);
    for (std::size_t k = 0; k < plan_.steps[run.step].outputs.size(); ++k) {
      const int tensor = part.patches[run.first_patch + k].tensor;
      if (part.given[tensor]) continue;
      deliver(tensor, held_[tensor].emplace_back(patches_[run.first_patch + k]));
    }
  }
  for (std::size_t k = 0; plan_.checked && k < targets.size(); ++k) {
    const int tensor = part.wanted[k].tensor;
    if (tensor < std::ssize(plan_.valid)) poison_invalid(targets[k], plan_.valid[tensor]);
  }
}

void PartRunner::run_step(const Part& part, const Part::Run& run) {
  const Step& step = plan_.steps[run.step];
  if (const auto* loop = std::get_if<LoopStep>(&step.work)) return run_loop(run, *loop->plan);
  std::vector<std::span<const AnyView>> boxes;
  boxes.reserve(step.places.size());
  for (const Place& place : step.places) boxes.emplace_back(held_[place.tensor]);
  std::vector<AnyView> written(step.outputs.size());
  for (std::size_t k = 0; k < written.size(); ++k) {
    const int tensor = part.patches[run.first_patch + k].tensor;
    written[k] = patches_[run.first_patch + k];
    if (is_written_as_its_domain(plan_, tensor)) {
      written[k] = view_of(plan_, tensor, run.window, written[k].mutable_data());
    }
    const auto place = std::find_if(step.places.begin(), step.places.end(),
                                    [&](const Place& one) { return one.tensor == tensor; });
    boxes[place - step.places.begin()] = {&written[k], 1};
  }
  const int threads =
      std::min({static_cast<int>(slots_.size()), step.threads, threads_for(run.ns, plan_.target)});
  const TileGrid grid = grid_over(std::get<TiledStep>(step.work), run.window, threads);
  BoundStep& bound = steps_[run.step];
  bound.bind(grid, boxes);
  run_tiles(bound, static_cast<int>(std::min<std::int64_t>(threads, bound.tiles())));
}

void PartRunner::run_loop(const Part::Run& run, const LoopPlan& loop) {
  const Step& step = plan_.steps[run.step];
  std::vector<AnyView> views;
  for (const Place& operand :
       std::span(step.places).first(step.places.size() - step.outputs.size()))
    views.push_back(held_[operand.tensor].at(0));
  const auto results = patches_.begin() + run.first_patch;
  views.insert(views.end(), results, results + std::ssize(step.outputs));
  LoopRunner(loop, worker(0).scratch).run(views, *options_, run.step);
}

Worker PartRunner::worker(int slot) const {
  std::byte* scratch = static_cast<std::byte*>(workspace_.memory.get()) + memory_.patch_bytes +
                       slot * memory_.scratch_bytes;
  return {plan_, *options_, dealer_.failed(), slot, scratch, slots_[slot].states};
}

void PartRunner::run_tiles(const BoundStep& step, int threads) {
  if (threads == 1) return slots_[0].runner.run(step, worker(0), {0, step.tiles()}, false);
  const std::int64_t size = ceil_div(step.tiles(), threads * part_chunks_per_thread);
  const auto run_chunk = [this, &step, size](int slot, std::int64_t chunk, bool resumes) {
    const Interval tiles{chunk * size, std::min((chunk + 1) * size, step.tiles())};
    slots_[slot].runner.run(step, worker(slot), tiles, resumes);
  };
  dealer_.share(ceil_div(step.tiles(), size), threads, run_chunk);
}

}  // namespace mullion::detail
