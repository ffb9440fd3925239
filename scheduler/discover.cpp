// On one axis, a comb of elements that lie a window's size apart meets each index's window exactly
// once. So when a comb is disturbed, every result that changes tells of one offset that was read.
#include "mullion/scheduler/discover.h"

#include <algorithm>

#include "mullion/kernels/services.h"
#include "mullion/scheduler/checked/faults.h"
#include "mullion/windows/detail/access.h"

namespace mullion {
namespace detail {
namespace {

// The first tile of the domain for `place` 0, the middle one for 1, and the last for 2.
Box probed_tile(const Compute& compute, int place) {
  Box tile;
  for (int axis = 0; axis < compute.domain.rank(); ++axis) {
    const std::int64_t step = compute.step[axis];
    const std::int64_t all = ceil_div(compute.domain[axis], step);
    std::int64_t steps = std::min(all, ceil_div(axis + 3 < compute.domain.rank() ? 2 : 8, step));
    if (compute.max_tile[axis] > 0) steps = std::min(steps, compute.max_tile[axis] / step);
    if (compute.unsplit[axis]) steps = all;
    const std::int64_t first = place == 2 ? all - steps : (all - steps) / 2 * place;
    tile.push_back({first * step, (first + steps) * step});
  }
  return tile;
}

Subject subject_with_plain_values(const Node& node, std::span<const TensorInfo> tensors,
                                  void* state, const Box& tile) {
  Subject subject{.node = node, .tensors = tensors, .state = state};
  for (std::size_t k = 0; k < node.inputs.size(); ++k) {
    const Box window = subject.window(k, tile);
    subject.values.emplace_back(subject.input(k).type, window, Padding::filled(window.rank(), {}));
    subject.values.back().fill_all(Filling::plain);
  }
  subject.invalid.resize(node.outputs.size());
  return subject;
}

class Prober {
 public:
  Prober(const Subject& subject, const Box& tile, std::size_t input)
      : subject_(subject),
        sandbox_(subject, tile),
        plain_(results_of_windows_alone(sandbox_)),
        input_(input),
        window_(subject.window(input, tile)) {}

  // Whether any result changes with the input as a whole.
  bool depends_on_input() {
    return compare(results_with({window_}, Filling::high), plain_) ||
           compare(results_with({window_}, Filling::low), plain_);
  }

  // Adds the offsets that matter, counted from the start of the declared window. Combs are taken
  // from both ends inwards, so that a window that is read in full is soon done.
  void widen(int axis, Interval& offsets) {
    const Axis& read = subject_.compute().reads[input_].axes[axis];
    for (std::int64_t turn = 0; turn < read.size && offsets.extent() < read.size; ++turn) {
      const std::int64_t phase = turn % 2 == 0 ? turn / 2 : read.size - 1 - turn / 2;
      if (read.domain_axis < 0 && contains(offsets, {phase, phase + 1})) continue;
      const std::int64_t tooth = window_[axis].lo + phase;
      for (const Filling filling : {Filling::high, Filling::low}) {
        const Results results = results_with(comb(axis, tooth, read.size), filling);
        offsets = hull(offsets, offsets_seen(results, read, tooth));
      }
    }
  }

 private:
  std::vector<Box> comb(int axis, std::int64_t first, std::int64_t period) const {
    std::vector<Box> teeth;
    for (std::int64_t at = first; at < window_[axis].hi; at += period) {
      teeth.push_back(window_);
      teeth.back()[axis] = {at, at + 1};
    }
    return teeth;
  }

  Results results_with(const std::vector<Box>& disturbed, Filling filling) {
    sandbox_.reset(Filling::plain);
    for (const Box& box : disturbed) fill(sandbox_.input_with_band(input_).crop(box), filling);
    return sandbox_.run();
  }

  bool changed_by(const Results& results, const Box& indices) const {
    for (std::size_t k = 0; k < results.size(); ++k) {
      const AnyView& result = results[k].view();
      const Box box = intersect(touched(subject_.compute().writes[k], indices), result.box());
      if (!is_empty(box) && differences(result.crop(box), plain_[k].view())) return true;
    }
    return false;
  }

  Interval offsets_seen(const Results& results, const Axis& read, std::int64_t tooth) const {
    Box indices = intersect(sandbox_.tile(), box_of(subject_.compute().domain));
    const bool follows = read.domain_axis >= 0;
    Interval offsets;
    for (const std::int64_t i : follows ? Interval(indices[read.domain_axis]) : Interval{0, 1}) {
      if (follows) indices[read.domain_axis] = {i, i + 1};
      const std::int64_t offset = floor_mod(tooth - read.first(i), read.size);
      if (changed_by(results, indices)) offsets = hull(offsets, {offset, offset + 1});
    }
    return offsets;
  }

  const Subject& subject_;
  Sandbox sandbox_;
  Results plain_;
  std::size_t input_;
  Box window_;
};

const Node& kernel_to_probe(const Value& result, std::size_t input) {
  const TensorInfo& tensor = GraphAccess::info(result);
  const GraphLists& graph = GraphAccess::lists(result);
  const Node* node = tensor.producer < 0 ? nullptr : graph.nodes[tensor.producer].get();
  if (node == nullptr || !std::holds_alternative<Compute>(node->body)) {
    fail(ErrorCode::invalid_argument, "no kernel computes ", describe(tensor),
         ", so there is no window to discover");
  }
  if (input >= node->inputs.size()) {
    fail(ErrorCode::out_of_range, describe(*node, graph), ": there is no input ", input, " among ",
         node->inputs.size());
  }
  return *node;
}

std::optional<AccessWindow> probe_window(const Node& node, std::span<const TensorInfo> tensors,
                                         std::size_t input) {
  const auto& compute = std::get<Compute>(node.body);
  if (volume(compute.domain) == 0) return std::nullopt;
  const auto& make_state = compute.kernel.options.make_state;
  const std::shared_ptr<void> state = make_state ? make_state() : nullptr;
  Box offsets = Box::filled(compute.reads[input].axes.rank(), {});
  bool is_read = false;
  for (int place = 0; place < 3; ++place) {
    const Box tile = probed_tile(compute, place);
    const Subject subject = subject_with_plain_values(node, tensors, state.get(), tile);
    Prober prober(subject, tile, input);
    is_read = is_read || prober.depends_on_input();
    for (int axis = 0; axis < offsets.rank(); ++axis) {
      prober.widen(axis, offsets[axis]);
      is_read = is_read || !offsets[axis].is_empty();
    }
  }
  if (!is_read) return std::nullopt;
  AccessWindow window;
  for (int axis = 0; axis < offsets.rank(); ++axis) {
    // If only the input as a whole had an effect, nothing narrower than the bound is known.
    if (offsets[axis].is_empty()) offsets[axis] = {0, compute.reads[input].axes[axis].size};
    window.push_back(window_at_offsets({node, tensors}, input, axis, offsets[axis]));
  }
  return window;
}

}  // namespace
}  // namespace detail

std::optional<AccessWindow> discover_window(const Value& result, std::size_t input) {
  detail::Node node = detail::kernel_to_probe(result, input);
  auto& compute = std::get<detail::Compute>(node.body);
  if (compute.expression && volume(compute.domain) > 0) {
    compute.step = choose_steps(compute, box_of(compute.domain));
    implement(compute, detail::round_outwards(box_of(compute.domain), compute.step),
              {.set = detail::host_instruction_set(), .generate = false}, node.op);
  }
  return detail::probe_window(node, detail::GraphAccess::lists(result).tensors, input);
}

}  // namespace mullion
