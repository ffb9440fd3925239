// Checks a kernel's declaration, once, so that nothing after it needs to.
#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "mullion/core/detail/element_bits.h"
#include "mullion/windows/detail/access.h"
#include "mullion/windows/detail/carry.h"
#include "mullion/windows/detail/graph_data.h"

namespace mullion::detail {
namespace {

constexpr std::size_t max_kernel_outputs = 64;  // One bit each in Call::streaming.
constexpr std::int64_t max_kernel_alignment = 4096;

template <class... Parts>
[[noreturn]] void refuse_kernel(const Parts&... parts) {
  fail(ErrorCode::invalid_argument, parts...);
}

void check_kernel(const Kernel& kernel, std::size_t inputs) {
  const KernelOptions& options = kernel.options;
  if (!kernel.run) refuse_kernel("the kernel has no function to run");
  if (kernel.reads.size() != inputs) {
    refuse_kernel("the kernel declares ", kernel.reads.size(), " reads, but has ", inputs,
                  " inputs");
  }
  if (kernel.writes.empty()) refuse_kernel("the kernel declares no writes");
  if (kernel.writes.size() > max_kernel_outputs) {
    fail(ErrorCode::limit, "a kernel has at most ", max_kernel_outputs, " outputs, not ",
         kernel.writes.size());
  }
  if (options.alignment < 0 || options.alignment > max_kernel_alignment ||
      std::popcount(static_cast<std::uint64_t>(options.alignment)) > 1) {
    refuse_kernel("alignment must be 0 or a power of two up to ", max_kernel_alignment, ", not ",
                  options.alignment);
  }
  if (!kernel.merge && options.block.rank() > 0) refuse_kernel("it has a block, but no merge");
  if (kernel.merge && !kernel.domain) {
    refuse_kernel("a kernel with a merge needs a domain, which includes the axes that it reduces");
  }
  if (kernel.merge && (options.alignment > 0 || options.in_place)) {
    refuse_kernel("a kernel with a merge cannot ask for an alignment, or work in place");
  }
  if (options.scratch_bytes < 0)
    refuse_kernel("scratch_bytes is negative: ", options.scratch_bytes);
  if (!std::isfinite(options.cost) || options.cost < 0) {
    refuse_kernel("cost must be finite and not negative, not ", options.cost);
  }
}

// The options that are about the kernel's tensors.
void check_options_fit(const Kernel& kernel, std::span<const TensorInfo* const> inputs) {
  const KernelOptions& options = kernel.options;
  const Alignment rows{options.alignment, options.aligned_axis};
  bool fits = rows.axis == Alignment{}.axis;
  for (const TensorInfo* input : inputs) fits = fits || rows.fits(input->shape.rank());
  for (const Write& write : kernel.writes) {
    fits = fits || rows.fits(write.shape.rank());
    if (options.output_shape.value_or(write.shape) == write.shape) continue;
    refuse_kernel("output_shape is ", *options.output_shape, ", but it writes the shape ",
                  write.shape);
  }
  if (fits) return;
  refuse_kernel("aligned_axis must be an axis of one of its tensors other than the last, not ",
                rows.axis);
}

// As many indices as cover the output, and one on an axis that its window does not follow.
Shape covering_domain(const Write& write) {
  volume(write.shape);
  Shape domain = Shape::filled(write.shape.rank(), 1);
  const Access access = resolve_access({write.window}, write.shape, box_of(domain));
  for (int a = 0; a < write.shape.rank(); ++a) {
    const Axis& axis = access.axes[a];
    if (axis.domain_axis < 0) continue;
    domain[axis.domain_axis] =
        write.shape[a] == 0 ? 0 : std::max<std::int64_t>(axis.first_reaching(write.shape[a]), 0);
  }
  return domain;
}

PerAxis<bool> resolve_unsplit(const std::vector<int>& axes, int rank) {
  auto unsplit = PerAxis<bool>::filled(rank, false);
  for (int axis : axes) {
    if (axis < -rank || axis >= rank) {
      refuse_kernel("unsplit axis ", axis, " is outside a domain of rank ", rank);
    }
    if (std::exchange(unsplit[axis < 0 ? axis + rank : axis], true)) {
      refuse_kernel("unsplit axis ", axis, " is repeated");
    }
  }
  return unsplit;
}

Shape resolve_max_tile(const Shape& declared, const Compute& compute) {
  Shape limit = for_last_axes<std::int64_t>(declared, compute.domain.rank(), 0, "max_tile");
  for (int axis = 0; axis < limit.rank(); ++axis) {
    if (limit[axis] == 0) continue;
    if (limit[axis] < compute.step[axis]) {
      refuse_kernel("max_tile is ", limit[axis], " on axis ", axis, ", less than the step of ",
                    compute.step[axis]);
    }
    limit[axis] = round_down(limit[axis], compute.step[axis]);
    if (compute.unsplit[axis] && limit[axis] < compute.domain[axis]) {
      refuse_kernel("axis ", axis, " is unsplit and has extent ", compute.domain[axis],
                    ", but max_tile allows only ", limit[axis]);
    }
  }
  return limit;
}

// An axis that the window does not list follows the domain, which is a slip if their extents
// differ.
Access resolve_on_domain(const Read& read, const Shape& shape, const Compute& compute) {
  Access access = resolve_access(read, shape, round_outwards(box_of(compute.domain), compute.step));
  for (int axis = 0; axis < shape.rank() - read.window.rank(); ++axis) {
    const int followed = access.axes[axis].domain_axis;
    if (shape[axis] == compute.domain[followed]) continue;
    refuse_kernel("axis ", axis, " has extent ", shape[axis], ", but follows axis ", followed,
                  " of the domain ", compute.domain, "; declare a window for it");
  }
  return access;
}

Access resolve_read(const Read& read, const TensorInfo& tensor, const Compute& compute) {
  Access access = resolve_on_domain(read, tensor.shape, compute);
  const Box domain = box_of(compute.domain);
  for (int axis = 0; axis < tensor.shape.rank(); ++axis) {
    if (is_empty(domain) || contains({0, tensor.shape[axis]}, access.axes[axis].touched(domain))) {
      access.modes[axis] = Mode::undefined;
    }
  }
  const Scalar fill = read.border.value.value_or(tensor.type.quant.value_or(Quant{}).zero_point);
  const auto bits = element_bits(fill, tensor.type.dtype);
  if (!bits) refuse_kernel(tensor.type.dtype, " cannot hold the border value ", fill);
  access.fill_bits = *bits;
  if (read.find) access.find = std::make_shared<const WindowFunction>(read.find);
  if (!is_empty(domain)) touched(access, domain);  // Refuses a box of another rank.
  return access;
}

// Which axes of the domain move the write window. Each must do so by exactly one block.
PerAxis<bool> axes_that_move(const Access& write, int domain_rank) {
  auto moves = PerAxis<bool>::filled(domain_rank, false);
  for (int a = 0; a < write.axes.rank(); ++a) {
    const Axis& axis = write.axes[a];
    if (axis.domain_axis < 0) continue;
    if (axis.divisor != 1 || axis.size != axis.scale) {
      const bool overlaps = Wide{axis.size} * axis.divisor > axis.scale;
      refuse_kernel("the writes of neighbouring indices ", overlaps ? "overlap" : "leave holes",
                    " on axis ", a, ": each has size ", axis.size, ", and they are ", axis.scale,
                    axis.divisor == 1 ? "" : text(" / ", axis.divisor), " apart");
    }
    if (std::exchange(moves[axis.domain_axis], true)) {
      refuse_kernel("the writes leave holes: axis ", a,
                    " and an earlier one both follow domain axis ", axis.domain_axis);
    }
  }
  return moves;
}

Access resolve_write(const Write& write, const Compute& compute) {
  const bool empty = volume(write.shape) == 0;
  Access access = resolve_on_domain({write.window}, write.shape, compute);
  const PerAxis<bool> moves = axes_that_move(access, compute.domain.rank());
  if (empty) return access;
  const Box domain = box_of(compute.domain);
  if (is_empty(domain))
    refuse_kernel("nothing writes it: the domain ", compute.domain, " is empty");
  for (int axis = 0; axis < domain.rank(); ++axis) {
    if (moves[axis] || compute.unsplit[axis] || compute.domain[axis] == 1) continue;
    refuse_kernel("the writes of different tiles overlap, as no axis follows domain axis ", axis,
                  "; list it in unsplit_axes, or give the kernel a merge");
  }
  for (int axis = 0; axis < write.shape.rank(); ++axis) {
    const Interval written = access.axes[axis].touched(domain);
    if (contains(written, {0, write.shape[axis]})) continue;
    refuse_kernel("the writes leave holes: they cover only ", written, " of axis ", axis);
  }
  return access;
}

// The axes that a kernel with a merge reduces. They become unsplit, as its results depend on all of
// each.
PerAxis<bool> take_reduced_axes(const Write& write, Compute& compute) {
  const Access access = resolve_on_domain({write.window}, write.shape, compute);
  PerAxis<bool> reduced = axes_that_move(access, compute.domain.rank());
  for (int axis = 0; axis < reduced.rank(); ++axis) {
    reduced[axis] = !reduced[axis] && !compute.unsplit[axis];
    if (!reduced[axis]) continue;
    if (compute.step[axis] > 1 || compute.max_tile[axis] > 0) {
      refuse_kernel("axis ", axis, " is reduced, so it takes a block, and no step or max_tile");
    }
    compute.unsplit[axis] = true;
  }
  return reduced;
}

// Runs `step`, and puts the tensor that `subject` describes in front of its errors.
template <class Subject, class Step>
auto naming_tensor(const Subject& subject, const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    fail(error.code(), subject(), ": ", error.what());
  }
}

}  // namespace

Compute resolve(Kernel kernel, std::span<const TensorInfo* const> inputs) {
  check_kernel(kernel, inputs.size());
  check_options_fit(kernel, inputs);
  const std::vector<Read> reads = std::exchange(kernel.reads, {});
  const std::vector<Write> writes = std::exchange(kernel.writes, {});
  std::size_t k = 0;
  const auto input = [&] { return "reading " + describe(*inputs[k]); };
  const auto output = [&] {
    return text("output ", k, " (", describe(writes[k].type, writes[k].shape), ")");
  };

  Compute compute;
  compute.domain = kernel.domain
                       ? *kernel.domain
                       : naming_tensor(output, [&] { return covering_domain(writes[0]); });
  volume(compute.domain);
  compute.step = resolve_step(kernel.options.step, compute.domain.rank());
  compute.unsplit = resolve_unsplit(kernel.options.unsplit_axes, compute.domain.rank());
  compute.max_tile = resolve_max_tile(kernel.options.max_tile, compute);
  auto merge = std::exchange(kernel.merge, nullptr);
  PerAxis<bool> reduced;
  if (merge) reduced = naming_tensor(output, [&] { return take_reduced_axes(writes[0], compute); });
  compute.writes.reserve(writes.size());
  for (k = 0; k < writes.size(); ++k) {
    compute.writes.push_back(
        naming_tensor(output, [&] { return resolve_write(writes[k], compute); }));
  }
  compute.reads.reserve(reads.size());
  for (k = 0; k < reads.size(); ++k) {
    compute.reads.push_back(
        naming_tensor(input, [&] { return resolve_read(reads[k], *inputs[k], compute); }));
  }
  compute.kernel = std::move(kernel);
  if (merge && volume(compute.domain) > 0) {
    const Shape block = resolve_block(compute, writes, reduced);
    compute.carry = carry_by_merging(compute, writes, block, std::move(merge));
  }
  return compute;
}

}  // namespace mullion::detail
