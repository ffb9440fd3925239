#include "mullion/interop/onnx/regrouper.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace mullion::detail::importer {
namespace {

std::int64_t product_of(std::span<const std::int64_t> extents) { return volume(Shape(extents)); }

Integers extents_in(const Shape& shape, int first, int end) {
  return {shape.begin() + first, shape.begin() + end};
}

int changed_count(const Integers& before, const Integers& after) {
  return std::inner_product(before.begin(), before.end(), after.begin(), 0, std::plus(),
                            std::not_equal_to());
}

// The axes of a run's result that hold more than the unchanged axes at each end of its input.
Interval changing_axes(const Integers& old_input, const Integers& input, const Integers& output) {
  const auto front = std::ranges::mismatch(old_input, input).in1;
  const auto back =
      std::mismatch(old_input.rbegin(), old_input.rend(), input.rbegin()).first.base();
  std::int64_t before = product_of({old_input.begin(), front});
  std::int64_t behind = product_of({back, old_input.end()});
  Interval axes{0, std::ssize(output)};
  while (axes.extent() > 1 && behind % output[axes.hi - 1] == 0) behind /= output[--axes.hi];
  while (axes.extent() > 1 && before % output[axes.lo] == 0) before /= output[axes.lo++];
  return axes;
}

// Where the run that starts at axis `from` of the input, and `to` of the output, ends in each. It
// takes all axes that are left on one side if the other has no more.
std::pair<int, int> end_of_run(const Shape& input, int from, const Shape& output, int to) {
  std::int64_t taken = input[from++];
  std::int64_t given = output[to++];
  while (taken != given) {
    if (taken < given) {
      taken *= input[from++];
    } else {
      given *= output[to++];
    }
  }
  if (from == input.rank() || to == output.rank()) return {input.rank(), output.rank()};
  return {from, to};
}

}  // namespace

Shape Regrouper::regroup(const Shape& old_input, const Shape& input, const Shape& old_output,
                         int open) {
  if (volume(old_input) == 0 || old_output.rank() == 0) return old_output;
  Shape output;
  for (int from = 0; from < input.rank();) {
    const int to = output.rank();
    const auto [from_end, to_end] = end_of_run(old_input, from, old_output, to);
    for (const std::int64_t extent :
         regroup_run(extents_in(old_input, from, from_end), extents_in(input, from, from_end),
                     extents_in(old_output, to, to_end), open - to)) {
      output.push_back(extent);
    }
    from = from_end;
  }
  return output;
}

Integers Regrouper::regroup_run(const Integers& old_input, const Integers& input, Integers output,
                                int open) {
  if (input == old_input) return output;
  const auto undone = merged_.find(output);
  if (undone != merged_.end() && product_of(undone->second) == product_of(input))
    return undone->second;
  const bool is_area = std::ranges::any_of(merged_, [&](const auto& run) {
    return changed_count(run.first, run.second) > 1 &&
           product_of(run.first) == product_of(old_input) &&
           product_of(run.second) == product_of(input);
  });
  if (input.size() > 1) merged_[old_input] = input;

  // An axis that is cut into blocks gets more of them, unless it stands for a whole image.
  const Interval axes = changing_axes(old_input, input, output);
  const bool has_open = axes.lo <= open && open < axes.hi;
  const bool blocks = std::ranges::count(old_input, product_of(old_input)) == 1 && !is_area;
  if (axes.extent() > 1 && !has_open && !blocks) {
    refuse_node("it made ", Shape(old_input), " into ", Shape(output),
                ", which does not say what becomes of ", Shape(input));
  }
  std::int64_t& changed = output[has_open ? open : axes.lo];
  const std::int64_t rest = product_of(output) / changed;
  if (product_of(input) % rest != 0) {
    refuse_node("it needs a multiple of ", rest, " elements in the extents ", Shape(input));
  }
  changed = product_of(input) / rest;
  return output;
}

}  // namespace mullion::detail::importer
