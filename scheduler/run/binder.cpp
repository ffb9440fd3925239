#include "mullion/scheduler/run/binder.h"

#include <algorithm>
#include <atomic>

#include "mullion/core/detail/overlap.h"
#include "mullion/core/detail/text.h"
#include "mullion/core/detail/view_access.h"
#include "mullion/kernels/services.h"

namespace mullion::detail {
namespace {

bool same_steps(const AnyView& a, const Index& strides) {
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.box()[axis].extent() > 1 && a.strides()[axis] != strides[axis]) return false;
  }
  return true;
}

// The strongest promise that a view keeps.
Layout layout_of(const AnyView& view) {
  if (is_empty(view.box()) || same_steps(view, dense_strides(view.shape()))) return Layout::dense;
  return view.box().back().extent() == 1 || view.strides().back() == 1 ? Layout::rows : Layout::any;
}

bool covers(const Padding& padding, const Padding& needed) {
  for (int axis = 0; axis < needed.rank(); ++axis) {
    const Margin margin = axis < padding.rank() ? padding[axis] : Margin{};
    if (margin.before < needed[axis].before || margin.after < needed[axis].after) return false;
  }
  return true;
}

struct RunAtOnce final : NestSink {
  void take(const Nest& nest) override { nest.run(); }
};

}  // namespace

AnyView checked_view(const PlanData& plan, const Port& port, const char* role,
                     const AnyView& view) {
  const TensorInfo& tensor = plan.graph.tensors[port.tensor];
  const auto refuse = [&](const auto&... why) {
    fail(ErrorCode::bad_binding, role, " ", quote(tensor.name), why...);
  };
  if (view.data() == nullptr && !is_empty(view.box())) refuse(" is bound to no memory");
  // Plain memory may stand for a quantised tensor.
  if (view.shape() != tensor.shape ||
      (view.type() != tensor.type && view.type() != tensor.type.dtype)) {
    refuse(" must be ", describe(tensor.type, tensor.shape), ", but is bound to ",
           describe(view.type(), view.shape()));
  }
  const Layout found = layout_of(view);
  if (port.layout != Layout::any && found != Layout::dense && found != port.layout) {
    refuse(" has strides ", view.strides(), " in elements, but the plan was promised ",
           port.layout == Layout::dense ? "dense memory" : "a last stride of 1",
           "; set PlanOptions::layout, or its entry in PlanOptions::layouts, to Layout::",
           found == Layout::rows ? "rows" : "any");
  }
  AnyView root = view;
  ViewAccess::box(root) = box_of(tensor.shape);
  if (root.rank() > 0 && tensor.shape.back() == 1) ViewAccess::strides(root).back() = 1;
  return root;
}

Binder::Binder(const PlanData& plan, std::span<std::byte> workspace)
    : plan_(plan), workspace_(workspace), inputs_(plan.inputs.size()), roots_(plan.roots.size()) {
  for (int index = 0; index < std::ssize(roots_); ++index) {
    const Root& root = plan.roots[index];
    AnyView& view = roots_[index];
    if (root.kind == Root::Kind::constant) view = plan.graph.tensors[root.tensor].constant->view();
    if (root.kind != Root::Kind::workspace || root.home != index) continue;
    ViewAccess::data(view) = workspace.data() + root.offset;
    ViewAccess::box(view) = root.box;
    ViewAccess::strides(view) = root.strides;
  }
  bound_.reserve(plan.inputs.size() + plan.outputs.size());
  for (const Port& port : plan.inputs) bound_.push_back({&port, false});
  for (const Port& port : plan.outputs) bound_.push_back({&port, true});
  for (Bound& bound : bound_) by_address_.push_back(&bound);
  padded_.reserve(bound_.size());
  claims_.reserve(bound_.size());
}

// Most runs start with this, so it is one loop with one branch.
bool Binder::same_layout(const Binding& binding, const Bound& bound) {
  const AnyView& x = binding.view();
  const AnyView& y = bound.view;
  if (x.rank() != y.rank()) return false;
  std::int64_t differences = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    differences |= (x.box()[axis].lo ^ y.box()[axis].lo) | (x.box()[axis].hi ^ y.box()[axis].hi) |
                   (x.strides()[axis] ^ y.strides()[axis]);
  }
  return differences == 0 && x.type() == y.type() && x.is_writable() == y.is_writable() &&
         binding.padding() == bound.padding;
}

bool Binder::is_bound(Bound* bound, std::span<const Binding> bindings) {
  for (const Binding& binding : bindings) {
    if (binding.identity_ != bound->identity) {
      if (binding.view().data() != bound->corner || !same_layout(binding, *bound)) return false;
      bound->identity = binding.identity_;
    }
    ++bound;
  }
  return true;
}

[[gnu::flatten]] bool Binder::bind(std::span<const Binding> inputs,
                                   std::span<const Binding> outputs) {
  const bool same =
      checked_ && is_bound(bound_.data(), inputs) && is_bound(bound_.data() + inputs_, outputs);
  if (!same) rebind(inputs, outputs);
  const bool claims_changed = !padded_.empty() && claim_padding();
  return !same || claims_changed;
}

void Binder::rebind(std::span<const Binding> inputs, std::span<const Binding> outputs) {
  const bool was_checked = std::exchange(checked_, false);
  Bound* bound = bound_.data();
  for (const std::span<const Binding> bindings : {inputs, outputs}) {
    for (const Binding& binding : bindings) {
      bound->identity = binding.identity_;
      bound->corner = binding.view().data();
      if (was_checked && bound->corner != nullptr && same_layout(binding, *bound)) {
        ViewAccess::data(roots_[bound->port->root]) = ViewAccess::bytes(binding.view());
      } else {
        adopt(*bound, binding);
      }
      ++bound;
    }
  }
  check_overlaps();
  checked_ = true;
}

bool Binder::assume(std::size_t port, const AnyView& view, const Surround& surround) {
  Bound& bound = bound_[port];
  AnyView& root = roots_[bound.port->root];
  if (root.strides() != view.strides() || root.type() != view.type() ||
      bound.surround.border != surround.border) {
    bound.surround = surround;
    ++layout_;
  } else if (root.data() == view.data()) {
    return false;
  }
  root = view;
  return true;
}

const Surround* Binder::surround(const Place& place) const {
  const Root& root = plan_.roots[place.placement.root];
  if (root.binding < 0 || root.tensor != place.tensor) return nullptr;
  return &bound_[root.binding + (root.kind == Root::Kind::output ? inputs_ : 0)].surround;
}

std::string Binder::describe(const Bound& bound) const {
  return (bound.output ? "output " : "input ") +
         quote(plan_.graph.tensors[bound.port->tensor].name);
}

void Binder::adopt(Bound& bound, const Binding& binding) {
  const Port& port = *bound.port;
  const AnyView& root = roots_[port.root] =
      checked_view(plan_, port, bound.output ? "output" : "input", binding.view());
  if (bound.output || plan_.graph.tensors[port.tensor].donated) {
    if (!root.is_writable()) {
      fail(ErrorCode::bad_binding, describe(bound), bound.output ? "" : " is donated, but",
           " is bound to read-only memory, such as a const or temporary Tensor");
    }
    if (may_overlap_itself(root)) {
      fail(ErrorCode::bad_binding, describe(bound), " has strides ", root.strides(),
           ", with which its elements overlap each other");
    }
  }
  bound.view = binding.view();
  bound.padding = binding.padding();
  const AnyView all = padded(bound);
  const Interval span = byte_span(all);
  const std::int64_t corner = ViewAccess::bytes(all) - ViewAccess::bytes(root);
  bound.span = {corner + span.lo, corner + span.hi};
  ++layout_;
}

AnyView Binder::padded(const Bound& bound) const {
  AnyView view = roots_[bound.port->root];
  if (bound.padding.rank() > 0) reframe(view, grow(view.box(), bound.padding));
  return view;
}

Interval Binder::addresses(const Bound& bound) const {
  const auto corner = reinterpret_cast<std::intptr_t>(roots_[bound.port->root].data());
  return {corner + bound.span.lo, corner + bound.span.hi};
}

void Binder::check_pair(Bound& a, Bound& b) const {
  const AnyView& first = roots_[a.port->root];
  const AnyView& second = roots_[b.port->root];
  const bool takes_over = b.output && b.port->takes_over == &a - bound_.data();
  if (takes_over && first.data() == second.data() && same_steps(first, second.strides())) return;
  const bool written = b.output || a.port->overwritten || b.port->overwritten;
  if (written && overlap(first, second)) {
    fail(ErrorCode::bad_binding, describe(b), " overlaps ", describe(a),
         takes_over  ? "; to take it over, it must be the same view"
         : !b.output ? ", and the run overwrites the donated one"
         : a.output  ? ""
                     : "; only a donated input that an output takes over may share its memory");
  }
  if (a.padding.rank() + b.padding.rank() > 0 && overlap(padded(a), padded(b))) {
    a.hemmed = b.hemmed = true;
  }
}

void Binder::check_overlaps() {
  std::sort(by_address_.begin(), by_address_.end(),
            [&](const Bound* a, const Bound* b) { return addresses(*a).lo < addresses(*b).lo; });
  const auto workspace = reinterpret_cast<std::intptr_t>(workspace_.data());
  for (Bound& bound : bound_) bound.hemmed = false;
  for (auto it = by_address_.begin(); it != by_address_.end(); ++it) {
    const Interval bytes = addresses(**it);
    if (const int size = size_of((*it)->view.dtype()); (bytes.lo & (size - 1)) != 0) {
      fail(ErrorCode::bad_binding, describe(**it), " is not aligned to its elements of ", size,
           " bytes; copy it with Tensor::copy_of");
    }
    if (!intersect(bytes, {workspace, workspace + std::ssize(workspace_)}).is_empty()) {
      fail(ErrorCode::bad_binding, describe(**it), " overlaps the workspace");
    }
    for (auto next = it + 1; next != by_address_.end() && addresses(**next).lo < bytes.hi; ++next) {
      check_pair(*std::min(*it, *next), *std::max(*it, *next));
    }
  }
  padded_.clear();
  claims_.clear();
  for (Bound& bound : bound_) check_padding(bound);
}

void Binder::check_padding(Bound& bound) {
  static const Padding none;
  const Port& port = *bound.port;
  const Padding& padding = bound.hemmed ? none : bound.padding;
  if (!plan_.allow_staging && !covers(padding, full_padding(plan_, port.tensor))) {
    fail(ErrorCode::bad_binding, describe(bound), " needs padding ",
         full_padding(plan_, port.tensor), " of its own, and staging is not allowed; ",
         port.layout == Layout::dense ? "plan with Layout::rows"
                                      : "bind a Tensor from Plan::allocate, not as const",
         ", or set PlanOptions::allow_staging");
  }
  if (covers(none, padding) || covers(none, full_padding(plan_, port.tensor))) {
    use_padding(bound, false);
    return;
  }
  padded_.push_back(&bound);
  claims_.push_back({addresses(bound)});
}

// Returns whether that is a change.
bool Binder::use_padding(Bound& bound, bool usable) {
  static const Padding none;
  const Padding& padding = usable ? bound.padding : none;
  if (padding == bound.surround.padding) return false;
  const BorderMap* border = bound.port->border.get();
  const bool fits = usable && border != nullptr && covers(padding, border->pads);
  bound.surround = {padding, fits ? border->access : nullptr};
  ++layout_;
  return true;
}

// Returns whether other claims were granted than in the last run.
bool Binder::claim_padding() {
  held_.acquire(claims_);
  bool changed = false;
  for (std::size_t k = 0; k < padded_.size(); ++k) {
    changed |= use_padding(*padded_[k], claims_[k].granted);
    if (padded_[k]->surround.border != nullptr) fill_border(*padded_[k]);
  }
  return changed;
}

void Binder::fill_border(const Bound& bound) const {
  const BorderMap& border = *bound.port->border;
  const AnyView& root = roots_[bound.port->root];
  AnyView target = root;
  reframe(target, grow(root.box(), border.pads));
  RunAtOnce sink;
  plan_copy(border.map, box_of(border.map.domain), target, {&root, 1}, {.skip_identity = true},
            sink);
}

}  // namespace mullion::detail

// Each thread takes a range at a time, so that threads do not contend for the counter.
std::uint64_t mullion::Binding::next_identity() {
  constexpr std::uint64_t range = 1 << 16;
  static std::atomic<std::uint64_t> taken = 0;
  thread_local std::uint64_t next = 0;
  if (next % range == 0) next = taken.fetch_add(range, std::memory_order_relaxed);
  return next++;
}
