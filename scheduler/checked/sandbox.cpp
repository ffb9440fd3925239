#include "mullion/scheduler/checked/sandbox.h"

#include <typeinfo>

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

std::optional<Crash> Subject::run(const Call& call) const {
  try {
    return run_trapped(compute().kernel, call);
  } catch (const Error& error) {
    if (typeid(error) != typeid(Error)) throw;  // A type of the user's own stays as it is.
    fail(error.code(), describe_op(node.op, output(0).name), ": ", error.what());
  }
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
  filling_ = filling;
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

void Sandbox::run_fenced(Fenced::Side side, bool by_rows) const {
  std::vector<Fenced> fenced;
  fenced.reserve(inputs_.size());
  for (const Guarded& input : inputs_) {
    fenced.emplace_back(input.view(), alignment_of(subject_.compute()), side, by_rows);
  }
  call_kernel(fenced);
}

void Sandbox::call_kernel(std::span<const Fenced> fenced) const {
  std::vector<AnyView> views;
  views.reserve(inputs_.size() + outputs_.size());
  for (std::size_t k = 0; k < inputs_.size(); ++k) {
    views.push_back((fenced.empty() ? inputs_[k].view() : fenced[k].view()).read_only());
  }
  for (const Guarded& output : outputs_) views.push_back(output.view());
  trap_miscounts(views);
  const auto scratch_bytes =
      static_cast<std::size_t>(subject_.compute().kernel.options.scratch_bytes);
  const auto crash = subject_.run({.tile = tile_,
                                   .inputs = std::span(views).first(inputs_.size()),
                                   .outputs = std::span(views).last(outputs_.size()),
                                   .scratch = {ViewAccess::bytes(scratch_.view()), scratch_bytes},
                                   .state = subject_.state});
  if (crash) explain_crash(*crash, fenced);
}

void Sandbox::explain_crash(const Crash& crash, std::span<const Fenced> fenced) const {
  const std::size_t inputs = inputs_.size();
  if (const auto k = miscounted_view(crash.address, inputs + outputs_.size())) {
    const TensorInfo& tensor = *k < inputs ? subject_.input(*k) : subject_.output(*k - inputs);
    subject_.accuse("gives the wrong number of indices to its view of ", describe(tensor),
                    ", which takes ", tensor.shape.rank(), ", one for each axis");
  }
  for (std::size_t k = 0; k < fenced.size(); ++k) {
    if (!fenced[k].has_fence_at(crash.address)) continue;
    subject_.accuse(
        "loads ", describe(subject_.input(k)), " outside its window and its overread of ",
        subject_.compute().reads[k].overread, ", which cover ", fenced[k].view().box(),
        " in the tile ", tile_, "; a load must be declared even if its value is ignored");
  }
  subject_.accuse(
      "crashes with ", crash.what, " in the tile ", tile_,
      filling_ == Filling::plain
          ? ""
          : ", with extreme values outside its windows; overrun and overread hold garbage, "
            "which is not safe as an index or a divisor");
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
