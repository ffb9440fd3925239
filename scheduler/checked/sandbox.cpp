#include "mullion/scheduler/checked/sandbox.h"

#include "mullion/core/detail/view_access.h"

namespace mullion::detail {
namespace {

constexpr std::int64_t scratch_band = 1024;

// `on axis 1 the tile covers [0, 8), but it wrote to [8, 9)`, for each axis that was left.
std::string stray_axes(const Box& allowed, const Box& written) {
  std::string words;
  for (int axis = 0; axis < allowed.rank(); ++axis) {
    if (contains(allowed[axis], written[axis])) continue;
    words += text(words.empty() ? "" : "; ", "on axis ", axis, " the tile covers ", allowed[axis],
                  ", but it wrote to ", written[axis]);
  }
  return words;
}

}  // namespace

Box Subject::window(std::size_t input, const Box& tile) const {
  return touched(compute().reads[input], intersect(tile, box_of(compute().domain)));
}

std::optional<Difference> compare(const Results& part, const Results& whole) {
  for (std::size_t k = 0; k < part.size(); ++k) {
    if (const auto box = differences(part[k].view(), whole[k].view())) return Difference{k, *box};
  }
  return std::nullopt;
}

void poison_boxes(const AnyView& view, std::span<const Box> boxes) {
  for (const Box& box : boxes) {
    const Box part = intersect(box, view.box());
    if (!is_empty(part)) fill(view.crop(part), Filling::poison);
  }
}

Sandbox::Sandbox(const Subject& subject, const Box& tile)
    : subject_(subject),
      tile_(tile),
      scratch_(DType::u8, {{0, subject.compute().kernel.options.scratch_bytes}},
               {{scratch_band, scratch_band}}) {
  const Compute& compute = subject.compute();
  const auto guarded = [&](const TensorInfo& tensor, const Box& box) {
    return Guarded(tensor.type, box, guard_band(tensor.shape), alignment_of(compute));
  };
  for (const Access& read : compute.reads) {
    inputs_.push_back(
        guarded(subject.input(inputs_.size()), grow(touched(read, tile), read.overread)));
  }
  for (const Access& write : compute.writes) {
    outputs_.push_back(guarded(subject.output(outputs_.size()), touched(write, tile)));
  }
}

void Sandbox::reset(Filling filling) {
  for (std::size_t k = 0; k < inputs_.size(); ++k) {
    inputs_[k].fill_all(filling);
    const Box window = subject_.window(k, tile_);
    copy(inputs_[k].view().crop(window), subject_.values[k].view().crop(window));
  }
  fill_outputs(filling);
  fill_scratch(filling);
}

void Sandbox::fill_outputs(Filling filling) {
  for (std::size_t k = 0; k < outputs_.size(); ++k) {
    outputs_[k].fill_all(filling);
    poison_boxes(outputs_[k].view(), subject_.invalid[k]);
  }
}

Results Sandbox::run() {
  for (Guarded& input : inputs_) input.remember();
  for (Guarded& output : outputs_) output.remember();
  scratch_.remember();
  call_kernel();
  require_no_stray_writes();
  Results results;
  for (std::size_t k = 0; k < outputs_.size(); ++k) {
    results.push_back(part_inside(output(k), subject_.output(k).shape));
  }
  return results;
}

void Sandbox::call_kernel() const {
  std::vector<AnyView> views;
  views.reserve(inputs_.size() + outputs_.size());
  for (const Guarded& input : inputs_) views.push_back(input.view().read_only());
  for (const Guarded& output : outputs_) views.push_back(output.view());
  const Kernel& kernel = subject_.compute().kernel;
  kernel.run({.tile = tile_,
              .inputs = std::span(views).first(inputs_.size()),
              .outputs = std::span(views).last(outputs_.size()),
              .scratch = {ViewAccess::bytes(scratch_.view()),
                          static_cast<std::size_t>(kernel.options.scratch_bytes)},
              .state = subject_.state});
}

void Sandbox::require_no_stray_writes() {
  for (std::size_t k = 0; k < outputs_.size(); ++k) {
    const Box& allowed = output(k).box();
    if (const auto written = outputs_[k].changes(allowed)) {
      subject_.accuse("writes ", describe(subject_.output(k)),
                      " outside its tile: ", stray_axes(allowed, *written));
    }
  }
  for (std::size_t k = 0; k < inputs_.size(); ++k) {
    if (const auto written = inputs_[k].changes(std::nullopt)) {
      subject_.accuse("writes to its input ", describe(subject_.input(k)), ", at ", *written);
    }
  }
  if (const auto written = scratch_.changes(scratch_.view().box())) {
    subject_.accuse("writes outside its scratch: it declares bytes ", scratch_.view().box(),
                    ", but wrote to ", *written);
  }
}

Guarded part_inside(const AnyView& view, const Shape& tensor) {
  const Box inside = intersect(view.box(), box_of(tensor));
  if (!is_empty(inside)) return Guarded::copy_of(view.crop(inside));
  return {view.type(), Box::filled(view.rank(), {}), Padding::filled(view.rank(), {})};
}

AxisWindow window_at_offsets(const Subject& subject, std::size_t input, int axis,
                             Interval offsets) {
  const Axis& read = subject.compute().reads[input].axes[axis];
  const Shape& shape = subject.input(input).shape;
  if (read.domain_axis < 0) {
    const Interval span = {read.offset + offsets.lo, read.offset + offsets.hi};
    return span == Interval{0, shape[axis]} ? AxisWindow::whole() : AxisWindow::fixed(span);
  }
  AxisWindow window{.scale = read.scale,
                    .offset = checked_add(read.offset, checked_mul(offsets.lo, read.divisor)),
                    .divisor = read.divisor,
                    .size = offsets.extent()};
  const int paired = axis + subject.compute().domain.rank() - shape.rank();
  if (read.domain_axis != paired) window.domain_axis = read.domain_axis;
  return window;
}

}  // namespace mullion::detail
