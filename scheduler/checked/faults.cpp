#include "mullion/scheduler/checked/faults.h"

#include <array>

namespace mullion::detail {
namespace {

constexpr std::array extreme_fillings = {Filling::high, Filling::low};

class Inquiry {
 public:
  explicit Inquiry(Sandbox& sandbox) : sandbox_(sandbox), subject_(sandbox.subject()) {
    sandbox_.reset(Filling::plain);
    plain_ = sandbox_.run();
  }

  bool is_repeatable() {
    return !effect_of([](Filling) {});
  }

  void check_outputs() {
    const auto effect = effect_of([&](Filling filling) { sandbox_.fill_outputs(filling); });
    if (!effect) return;
    const Box& box = plain_[effect->output].view().box();
    int axis = 0;
    while (axis + 1 < box.rank() && effect->box[axis] == box[axis]) ++axis;
    const std::string where =
        box.rank() == 0 ? ""
                        : text(": on axis ", axis, " the tile covers ", box[axis],
                               ", but what was there before shows in ", effect->box[axis]);
    subject_.accuse("leaves ", describe(subject_, *effect),
                    " unwritten, or reads it before writing it", where);
  }

  void check_scratch() {
    const auto effect = effect_of([&](Filling filling) { sandbox_.fill_scratch(filling); });
    if (!effect) return;
    subject_.accuse("reads scratch that it has not written, for ", describe(subject_, *effect),
                    "; scratch is not kept between calls");
  }

  void check_input(std::size_t k) {
    std::string axes;
    for (int axis = 0; axis < subject_.input(k).shape.rank(); ++axis) {
      const std::string words = excess_on_axis(k, axis);
      if (!words.empty()) axes += (axes.empty() ? "" : "; ") + words;
    }
    if (axes.empty()) return;
    subject_.accuse("reads ", describe(subject_.input(k)), " outside its window: ", axes,
                    " (seen in the tile ", sandbox_.tile(), ")");
  }

 private:
  // What differs from the plain results when `change` is made with high or with low values.
  template <class Change>
  std::optional<Difference> effect_of(const Change& change) {
    for (const Filling filling : extreme_fillings) {
      sandbox_.reset(Filling::plain);
      change(filling);
      if (auto difference = compare(sandbox_.run(), plain_)) return difference;
    }
    return std::nullopt;
  }

  // How many elements past one end of the window the furthest that matters lies.
  std::int64_t reach_past(std::size_t k, int axis, bool after) {
    const AnyView& all = sandbox_.input_with_band(k);
    const Interval window = subject_.window(k, sandbox_.tile())[axis];
    const Interval room = all.box()[axis];
    for (std::int64_t reach = 0;; ++reach) {
      Box beyond = all.box();
      beyond[axis] =
          after ? Interval{window.hi + reach, room.hi} : Interval{room.lo, window.lo - reach};
      if (is_empty(beyond)) return reach;
      if (!effect_of([&](Filling filling) { fill(all.crop(beyond), filling); })) return reach;
    }
  }

  std::string excess_on_axis(std::size_t k, int axis) {
    const Margin reach = {reach_past(k, axis, false), reach_past(k, axis, true)};
    if (reach == Margin{}) return "";
    const std::int64_t size = subject_.compute().reads[k].axes[axis].size;
    const std::int64_t band = guard_band(subject_.input(k).shape)[axis].before;
    return text("on axis ", axis, " it declares ", window_at_offsets(subject_, k, axis, {0, size}),
                ", but reads ",
                window_at_offsets(subject_, k, axis, {-reach.before, size + reach.after}),
                std::max(reach.before, reach.after) >= band ? " or more" : "");
  }

  Sandbox& sandbox_;
  const Subject& subject_;
  Results plain_;
};

}  // namespace

Results results_of_windows_alone(Sandbox& sandbox) {
  sandbox.reset(Filling::plain);
  Results plain = sandbox.run();
  for (const Filling filling : extreme_fillings) {
    sandbox.reset(filling);
    if (const auto difference = compare(sandbox.run(), plain)) explain_fault(sandbox, *difference);
  }
  return plain;
}

void explain_fault(Sandbox& sandbox, const Difference& symptom) {
  const Subject& subject = sandbox.subject();
  Inquiry inquiry(sandbox);
  if (inquiry.is_repeatable()) {
    inquiry.check_outputs();
    for (std::size_t k = 0; k < subject.node.inputs.size(); ++k) inquiry.check_input(k);
    inquiry.check_scratch();
  } else if (!subject.compute().kernel.options.serial) {
    subject.accuse("gives other results for ", describe(subject, symptom),
                   " when it is called again with the same inputs; a kernel that remembers earlier "
                   "calls must be serial");
  }
  subject.accuse("leaves ", describe(subject, symptom),
                 " unwritten, or computes it from memory outside its windows");
}

std::string describe(const Subject& subject, const Difference& difference) {
  const std::string tensor = describe(subject.output(difference.output));
  return difference.box.rank() == 0 ? tensor : text(tensor, " at ", difference.box);
}

}  // namespace mullion::detail
