// Checks the caller's tensors against a plan, and knows the memory of every root. Binding the same
// tensors again costs a comparison, and others of the same strides a check for overlaps.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "mullion/scheduler/binding.h"
#include "mullion/scheduler/run/padding_claim.h"
#include "mullion/scheduler/run/plan_data.h"

namespace mullion::detail {

// The view as the port's root. Throws if it does not fit. `role` is "input" or "output".
AnyView checked_view(const PlanData& plan, const Port& port, const char* role, const AnyView& view);

// Memory around a caller's tensor that a run may use.
struct Surround {
  Padding padding;                 // None, or of the tensor's rank.
  const Access* border = nullptr;  // Whose border fills it, out to the tensor's halo.
};

class Binder {
 public:
  Binder(const PlanData& plan, std::span<std::byte> workspace);

  // Takes one binding for each port, and throws before it writes anything. Then claims the tensors'
  // padding, and fills the inputs' borders. Returns whether anything differs from the last run.
  bool bind(std::span<const Binding> inputs, std::span<const Binding> outputs);
  // In place of `bind`, for memory that the engine has laid out itself, so nothing is checked or
  // filled. `port` counts the inputs and then the outputs. Returns whether anything has changed.
  bool assume(std::size_t port, const AnyView& view, const Surround& surround);
  // Ends the run's claims.
  void release() { held_.release(); }

  // Changes whenever more than the roots' addresses has.
  std::uint64_t layout() const { return layout_; }
  // Of a root that is its own home. An offset's is set by its step.
  AnyView& root(int index) { return roots_[index]; }
  // Null unless the place is all of an input or an output.
  const Surround* surround(const Place& place) const;

 private:
  struct Bound {
    const Port* port = nullptr;
    bool output = false;
    std::uint64_t identity = 0;  // Of the last Binding, like the next.
    const void* corner = nullptr;
    AnyView view;  // As it was given, like the next. Its address may be an earlier one.
    Padding padding;
    Surround surround;
    Interval span;        // In bytes from its corner, with the padding that was given.
    bool hemmed = false;  // Its padding overlaps something else.
  };

  static bool same_layout(const Binding& binding, const Bound& bound);
  static bool is_bound(Bound* bound, std::span<const Binding> bindings);
  [[gnu::noinline]] void rebind(std::span<const Binding> inputs, std::span<const Binding> outputs);
  std::string describe(const Bound& bound) const;
  void adopt(Bound& bound, const Binding& binding);
  AnyView padded(const Bound& bound) const;
  Interval addresses(const Bound& bound) const;
  void check_pair(Bound& a, Bound& b) const;
  void check_overlaps();
  void check_padding(Bound& bound);
  bool use_padding(Bound& bound, bool usable);
  [[gnu::noinline]] bool claim_padding();
  void fill_border(const Bound& bound) const;

  const PlanData& plan_;
  std::span<std::byte> workspace_;
  std::size_t inputs_;
  std::vector<AnyView> roots_;
  std::vector<Bound> bound_;  // The inputs, then the outputs.
  std::vector<Bound*> by_address_;
  std::uint64_t layout_ = 1;
  bool checked_ = false;              // `bound_` has passed every check.
  std::vector<Bound*> padded_;        // Those with padding that the plan can use.
  std::vector<PaddingClaim> claims_;  // For each of them.
  PaddingClaims held_;
};

}  // namespace mullion::detail
