// The two parts of a kernel that has a `merge`. Both make smaller calls of the calls that they get,
// and keep the views of those at the end of their scratch.
#include <memory>
#include <numeric>
#include <utility>

#include "mullion/core/detail/text.h"
#include "mullion/core/detail/walk.h"
#include "mullion/windows/detail/carry.h"

namespace mullion::detail {
namespace {

using CallFunction = std::function<void(const Call&)>;

// The results of one block, out of partial results whose first axes count the blocks.
AnyView results_of_block(const AnyView& partials, const Index& number) {
  AnyView view = partials;
  Index corner = corner_of(partials.box());
  std::copy(number.begin(), number.end(), corner.begin());
  ViewAccess::data(view) = address(partials, corner);
  ViewAccess::box(view) = {};
  ViewAccess::strides(view) = {};
  for (int axis = number.rank(); axis < partials.rank(); ++axis) {
    ViewAccess::box(view).push_back(partials.box()[axis]);
    ViewAccess::strides(view).push_back(partials.strides()[axis]);
  }
  return view;
}

// Adds room for `views` to a kernel's scratch, and returns what its own function has of that.
std::int64_t add_room_for_views(KernelOptions& options, std::size_t views) {
  const std::int64_t own = options.scratch_bytes;
  options.scratch_bytes = checked_add(
      round_down(own, cache_line), cache_line + static_cast<std::int64_t>(views * sizeof(AnyView)));
  return own;
}

AnyView* views_in_scratch(const Call& call, std::int64_t own) {
  return reinterpret_cast<AnyView*>(call.scratch.data() + round_up(own, cache_line));
}

struct RunOnEachBlock {
  CallFunction run;
  std::vector<Access> reads;
  Shape block;
  PerAxis<int> cut_axes;
  std::int64_t scratch_bytes = 0;

  void operator()(const Call& call) const {
    AnyView* inputs = views_in_scratch(call, scratch_bytes);
    AnyView* outputs = std::uninitialized_copy(call.inputs.begin(), call.inputs.end(), inputs);
    Call part{.tile = call.tile,
              .inputs = {inputs, call.inputs.size()},
              .outputs = {outputs, call.outputs.size()},
              .scratch = call.scratch.first(scratch_bytes),
              .state = call.state};
    Box numbers;
    for (const int axis : cut_axes) {
      numbers.push_back(
          {call.tile[axis].lo / block[axis], ceil_div(call.tile[axis].hi, block[axis])});
    }
    for_each_index(numbers, [&](const Index& number) {
      for (int k = 0; k < cut_axes.rank(); ++k) {
        const int axis = cut_axes[k];
        const std::int64_t lo = number[k] * block[axis];
        part.tile[axis] = {lo, lo + std::min(block[axis], call.tile[axis].hi - lo)};
      }
      for (std::size_t k = 0; k < reads.size(); ++k) {
        if (is_empty(inputs[k].box())) continue;
        reframe(inputs[k], grow(touched(reads[k], part.tile), reads[k].overread));
      }
      for (std::size_t k = 0; k < call.outputs.size(); ++k) {
        std::construct_at(outputs + k, results_of_block(call.outputs[k], number));
      }
      run(part);
    });
  }
};

struct MergeInOrder {
  CallFunction merge;
  Shape counts;  // Of the axes that are cut.
  std::int64_t scratch_bytes = 0;

  void operator()(const Call& call) const {
    AnyView* next = views_in_scratch(call, scratch_bytes);
    Call part = call;
    part.inputs = {next, call.inputs.size()};
    part.scratch = call.scratch.first(scratch_bytes);
    part.streaming = 0;
    bool first = true;
    for_each_index(box_of(counts), [&](const Index& number) {
      for (std::size_t k = 0; k < call.inputs.size(); ++k) {
        std::construct_at(next + k, results_of_block(call.inputs[k], number));
        if (first) copy(call.outputs[k], next[k]);
      }
      if (!std::exchange(first, false)) merge(part);
    });
  }
};

std::vector<int> numbers_from(std::size_t first, std::size_t count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), static_cast<int>(first));
  return numbers;
}

PerAxis<int> cut_axes_of(const Shape& domain, const Shape& block) {
  PerAxis<int> axes;
  for (int axis = 0; axis < block.rank(); ++axis) {
    if (block[axis] > 0 && block[axis] < domain[axis]) axes.push_back(axis);
  }
  return axes;
}

// Adds the partial results of one output, and the window through which the first part writes them.
void add_partials(const Write& write, const Access& window, const PerAxis<int>& cut_axes,
                  Carry& carry) {
  if (cut_axes.rank() + write.shape.rank() > max_rank) {
    fail(ErrorCode::limit, "the partial results need an axis for each of the ", cut_axes.rank(),
         " that are cut into blocks, and ", write.shape.rank(),
         " for the output, but a tensor's rank is at most ", max_rank);
  }
  Compute& first = carry.parts[0].compute;
  TensorInfo partials{.type = write.type};
  PerAxis<Axis> written;
  for (const int axis : cut_axes) {
    partials.shape.push_back(ceil_div(first.domain[axis], carry.block[axis]));
    written.push_back(block_counter(axis, carry.block[axis]));
  }
  for (int axis = 0; axis < write.shape.rank(); ++axis) {
    partials.shape.push_back(write.shape[axis]);
    written.push_back(window.axes[axis]);
  }
  checked_mul(volume(partials.shape), size_of(write.type.dtype));
  carry.partials.push_back(std::move(partials));
  first.writes.push_back(plain_access(written));
}

}  // namespace

Carry run_on_each_block(const Compute& whole, std::span<const Write> writes, const Shape& block) {
  const PerAxis<int> cut_axes = cut_axes_of(whole.domain, block);
  const std::size_t inputs = whole.reads.size();
  const std::vector<int> partials = numbers_from(inputs + writes.size(), writes.size());
  Carry carry{.block = block,
              .parts = {{numbers_from(0, inputs), partials, on_blocks(whole, block)},
                        {partials, numbers_from(inputs, writes.size()), {}}}};
  Kernel& first = carry.parts[0].compute.kernel;
  first.run = RunOnEachBlock{whole.kernel.run, whole.reads, block, cut_axes,
                             add_room_for_views(first.options, inputs + writes.size())};
  for (std::size_t k = 0; k < writes.size(); ++k) {
    add_partials(writes[k], whole.writes[k], cut_axes, carry);
  }
  return carry;
}

std::shared_ptr<const Carry> carry_by_merging(const Compute& whole, std::span<const Write> writes,
                                              const Shape& block, CallFunction merge) {
  Shape counts;
  for (const int axis : cut_axes_of(whole.domain, block)) {
    counts.push_back(ceil_div(whole.domain[axis], block[axis]));
  }
  if (counts.rank() == 0) return nullptr;

  Carry carry = run_on_each_block(whole, writes, block);
  Compute& second = carry.parts[1].compute = whole;
  second.reads = carry.parts[0].compute.writes;
  for (Access& read : second.reads) {
    for (int k = 0; k < counts.rank(); ++k) read.axes[k] = {.size = counts[k]};
  }
  for (int axis = 0; axis < block.rank(); ++axis) {
    if (block[axis] > 0) second.domain[axis] = 1;
  }
  second.kernel.options.cost = 0;
  second.kernel.run = MergeInOrder{std::move(merge), counts,
                                   add_room_for_views(second.kernel.options, writes.size())};
  return std::make_shared<const Carry>(std::move(carry));
}

}  // namespace mullion::detail
