#include "tests/properties/regions.h"

#include <algorithm>
#include <set>

#include "mullion/scheduler/plan.h"
#include "tests/properties/search.h"
#include "tests/properties/trial.h"

namespace mullion::test {
namespace {

Operands operands_of(const Application& applied, const std::vector<Array>& arrays) {
  Operands operands;
  for (const int id : applied.in) operands.push_back(&arrays[id]);
  return operands;
}

std::vector<Array> reference_arrays(const Program& program) {
  std::vector<Array> arrays(program.tensors.size());
  for (const int id : program.sources) arrays[id] = source_values(program, id);
  for (const Application& applied : program.ops) {
    auto id = applied.out.begin();
    for (Array& result : evaluate(applied.op, operands_of(applied, arrays))) {
      arrays[*id++] = std::move(result);
    }
  }
  return arrays;
}

// In the coarsest grid whose cells are each all valid or all invalid.
std::int64_t cells_needed(const Array& array) {
  std::int64_t cells = 1;
  for (int axis = 0; axis < array.shape.rank(); ++axis) {
    const std::int64_t stride = dense_strides(array.shape)[axis];
    std::set<std::int64_t> cuts = {0};
    for (std::int64_t at = 0; at < std::ssize(array.valid); ++at) {
      const std::int64_t index = at / stride % array.shape[axis];
      if (index > 0 && array.valid[at] != array.valid[at - stride]) cuts.insert(index);
    }
    cells *= std::ssize(cuts);
  }
  return cells;
}

bool may_be_inexact(const Program& program, const std::vector<Array>& arrays) {
  for (const Application& applied : program.ops) {
    const bool has_groups = Fields(applied.op.attributes).integer("groups") > 1;
    if (has_groups || applied.op.name == "conv_transpose") return true;
    const bool is_loose = Fields(applied.op.attributes).get<bool>("antialias");
    if (applied.op.name != "reshape" && !is_loose) continue;
    const Flags& valid = arrays[applied.in[0]].valid;
    if (std::count(valid.begin(), valid.end(), 0) > 0) return true;
  }
  return std::any_of(arrays.begin(), arrays.end(),
                     [](const Array& array) { return cells_needed(array) > 256; });
}

std::optional<Box> box_around(const Shape& shape, const Flags& flags) {
  std::optional<Box> box;
  auto flag = flags.begin();
  for_each_index(box_of(shape), [&](const Index& index) {
    if (!*flag++) return;
    if (!box) box = Box::filled(shape.rank(), {});
    for (int axis = 0; axis < shape.rank(); ++axis) {
      (*box)[axis] = hull((*box)[axis], {index[axis], index[axis] + 1});
    }
  });
  return box;
}

// A box around what each tensor's readers need. With `widen`, all of that box then counts as
// needed, as it does for a planner that keeps one box for each tensor.
std::vector<std::optional<Box>> needed_boxes(const Program& program,
                                             const std::vector<Array>& arrays, bool widen) {
  std::vector<Flags> needed;
  needed.reserve(arrays.size());
  for (const Array& array : arrays) needed.emplace_back(array.bits.size());
  for (const int id : program.outputs) std::fill(needed[id].begin(), needed[id].end(), 1);
  std::vector<std::optional<Box>> boxes(arrays.size());
  for (auto applied = program.ops.rbegin(); applied != program.ops.rend(); ++applied) {
    std::vector<const Flags*> outputs;
    std::vector<Flags*> inputs;
    for (const int id : applied->in) inputs.push_back(&needed[id]);
    for (const int id : applied->out) {
      boxes[id] = box_around(arrays[id].shape, needed[id]);
      if (widen && boxes[id]) needed[id] = flags_of(Region::of(arrays[id].shape, *boxes[id]));
      outputs.push_back(&needed[id]);
    }
    mark_needed(applied->op, operands_of(*applied, arrays), outputs, inputs);
  }
  for (const int id : program.sources) boxes[id] = box_around(arrays[id].shape, needed[id]);
  return boxes;
}

// These ops may need more than their elements depend on: whole steps, rows or gaps.
bool rounds_demand_up(const Application& applied) {
  const Fields fields(applied.op.attributes);
  return applied.op.kernel || fields.find("strides") || applied.op.name == "reshape" ||
         applied.op.name == "resize" || applied.op.name == "sample" || applied.op.name == "scan" ||
         applied.op.name.starts_with("dynamic");
}

}  // namespace

void check_valid_regions(const Program& program) {
  const Program flat = unrolled(program);
  const std::vector<Array> arrays = reference_arrays(flat);
  const Plan planned = plan(graph_of(program));
  for (const int id : tensors_in_use(program)) {
    const Region region = planned.valid(tensor_name(id));
    const Flags flags = flags_of(region);
    for (std::size_t at = 0; at < flags.size(); ++at) {
      const bool valid = arrays[id].valid.at(at);
      if (flags[at] ? valid : !valid || !region.is_exact()) continue;
      broken(tensor_name(id), index_at(region.shape(), at), valid ? " is valid" : " is not valid",
             ", but the plan says ", region);
    }
    if (!region.is_exact() && !may_be_inexact(flat, arrays)) {
      broken("the region of ", tensor_name(id), " has no reason to be inexact: ", region);
    }
  }
}

void check_required_boxes(const Program& program) {
  const std::vector<Array> arrays = reference_arrays(program);
  const Plan planned = plan(graph_of(program));
  const bool tight = std::none_of(program.ops.begin(), program.ops.end(), rounds_demand_up);
  const auto least = needed_boxes(program, arrays, false);
  const auto most = tight ? needed_boxes(program, arrays, true) : least;
  for (const int id : tensors_in_use(program)) {
    const std::optional<Box> required = planned.tensor(tensor_name(id)).required;
    const std::optional<Box> limit = tight ? most[id] : box_of(arrays[id].shape);
    if (least[id] && !(required && contains(*required, *least[id]))) {
      broken(tensor_name(id), " needs ", *least[id], ", not ", required.value_or(Box{{0, 0}}));
    }
    if (required && !(limit && contains(*limit, *required))) {
      broken(tensor_name(id), " needs at most ", limit.value_or(Box{{0, 0}}), ", not ", *required);
    }
  }
}

}  // namespace mullion::test
