// A tile is first tried in a sandbox: whole, then cut in two along each axis, then against fences.
// Only a kernel that passes is let near the real tensors, where it must give the same results
// again.
#include "mullion/scheduler/checked/checked_call.h"

#include <algorithm>

#include "mullion/scheduler/checked/faults.h"
#include "mullion/windows/detail/access.h"
#include "mullion/windows/expression/expression.h"

namespace mullion::detail {
namespace {

Subject subject_of_call(const Node& node, std::span<const TensorInfo> tensors,
                        std::span<const Region> valid, const Call& call) {
  Subject subject{.node = node, .tensors = tensors, .state = call.state};
  for (std::size_t k = 0; k < call.inputs.size(); ++k) {
    subject.values.push_back(Guarded::copy_of(call.inputs[k].crop(subject.window(k, call.tile))));
  }
  for (const int id : node.outputs) {  // Partial results come after the user's tensors.
    subject.invalid.push_back(id < std::ssize(valid) ? valid[id].complement().boxes()
                                                     : std::vector<Box>());
  }
  return subject;
}

// A serial kernel sees each element once, so there is no second run to compare with. A marked NaN
// in its results must have come from outside its windows.
void check_serial_call(const Subject& subject, const Call& call) {
  Sandbox sandbox(subject, call.tile);
  sandbox.reset(Filling::marked);
  const Results results = sandbox.run();
  for (std::size_t k = 0; k < results.size(); ++k) {
    if (const auto box = marked_elements(results[k].view())) explain_fault(sandbox, {k, *box});
  }
  for (std::size_t k = 0; k < results.size(); ++k) {
    const AnyView& result = results[k].view();
    if (!is_empty(result.box())) copy(call.outputs[k].crop(result.box()), result);
  }
}

Results results_in_sandbox(const Subject& subject, const Box& tile) {
  Sandbox sandbox(subject, tile);
  return results_of_windows_alone(sandbox);
}

// The cut comes after an odd number of steps, which also upsets a kernel that counts in pairs.
void check_cut(const Subject& subject, const Box& tile, int axis, const Results& whole) {
  const std::int64_t step = subject.compute().step[axis];
  const std::int64_t steps = ceil_div(tile[axis].extent(), step);
  if (steps < 2 || subject.compute().unsplit[axis]) return;
  const std::int64_t cut = tile[axis].lo + (steps / 2 | 1) * step;
  for (const Interval span : {Interval{tile[axis].lo, cut}, Interval{cut, tile[axis].hi}}) {
    Box part = tile;
    part[axis] = span;
    for (const Access& read : subject.compute().reads)
      expect_nested(subject.node, read, part, tile);
    const auto difference = compare(results_in_sandbox(subject, part), whole);
    if (!difference) continue;
    subject.accuse("its results depend on the tiling: ", describe(subject, *difference),
                   " changes when the tile's ", tile[axis], " on axis ", axis, " is cut at ", cut,
                   "; count from the tensor's corner, or declare a step or an unsplit axis");
  }
}

void run_against_fences(const Subject& subject, const Box& tile, bool by_rows) {
  Sandbox sandbox(subject, tile);
  sandbox.reset(Filling::plain);
  for (const auto side : {Fenced::Side::end, Fenced::Side::start})
    sandbox.run_fenced(side, by_rows);
}

// A load whose value is ignored shows only if it faults. The whole tile has fences around each
// view. One row of it touches so few rows that each can have its own.
void check_loads(const Subject& subject, const Box& tile) {
  run_against_fences(subject, tile, false);
  // Loads at computed coordinates are whole words, which may cover the gaps between rows.
  const auto& expression = subject.compute().expression;
  if (expression && !views_of(*expression).empty()) return;
  Box row = tile;
  for (int axis = 0; axis + 1 < row.rank(); ++axis) {
    if (!subject.compute().unsplit[axis])
      row[axis].hi = std::min(row[axis].hi, row[axis].lo + subject.compute().step[axis]);
  }
  run_against_fences(subject, row, true);
}

bool is_in_place(const Call& call, std::size_t output) {
  return std::any_of(call.inputs.begin(), call.inputs.end(), [&](const AnyView& input) {
    return input.data() == call.outputs[output].data();
  });
}

void check_real_results(const Subject& subject, const Call& call, const Results& expected) {
  Results real;
  for (std::size_t k = 0; k < expected.size(); ++k) {
    real.push_back(part_inside(call.outputs[k], subject.output(k).shape));
    poison_boxes(real[k].view(), subject.invalid[k]);
    poison_boxes(expected[k].view(), subject.invalid[k]);
  }
  const auto difference = compare(real, expected);
  if (!difference) return;
  bool in_place = false;
  for (std::size_t k = 0; k < expected.size(); ++k) in_place |= is_in_place(call, k);
  subject.accuse("gives other results for ", describe(subject, *difference),
                 in_place ? " when it overwrites its input, although it declares in_place"
                          : " when the same values lie elsewhere in memory; it ignores its views' "
                            "strides, or reads beyond the guard band");
}

}  // namespace

void checked_call(const Node& node, std::span<const TensorInfo> tensors,
                  std::span<const Region> valid, const Call& call) {
  const Subject subject = subject_of_call(node, tensors, valid, call);
  const Kernel& kernel = subject.compute().kernel;
  if (kernel.options.serial) return check_serial_call(subject, call);
  const Results results = results_in_sandbox(subject, call.tile);
  for (int axis = 0; axis < call.tile.rank(); ++axis) check_cut(subject, call.tile, axis, results);
  check_loads(subject, call.tile);
  if (const auto crash = subject.run(call)) {
    subject.accuse("crashes with ", crash->what, " in the tile ", call.tile,
                   " of the real tensors");
  }
  check_real_results(subject, call, results);
}

void poison_invalid(const AnyView& output, const Region& valid) {
  poison_boxes(output, valid.complement().boxes());
}

}  // namespace mullion::detail
