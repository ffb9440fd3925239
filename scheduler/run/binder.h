// Checks the caller's tensors against a plan, and knows the memory of every root. Binding the same
// tensors again costs a comparison, and others of the same strides a check for overlaps.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "mullion/scheduler/executor.h"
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

  // Throws before it writes anything. Then fills the borders of padded inputs. Returns
  // whether any view differs from the last run's.
  bool bind(std::span<const Binding> inputs, std::span<const Binding> outputs);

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
    Binding given = AnyView();  // Its address may be an earlier one.
    Surround surround;
    Interval span;        // In bytes from its corner, with the padding that was given.
    bool hemmed = false;  // Its padding overlaps something else.
  };

  static bool is_bound(Bound* bound, std::span<const Binding> bindings);
  [[gnu::noinline]] void rebind(std::span<const Binding> inputs, std::span<const Binding> outputs);
  std::string describe(const Bound& bound) const;
  void check_counts(std::size_t inputs, std::size_t outputs) const;
  void adopt(Bound& bound, const Binding& binding);
  AnyView padded(const Bound& bound) const;
  Interval addresses(const Bound& bound) const;
  void check_pair(Bound& a, Bound& b) const;
  void check_overlaps();
  void claim_padding(Bound& bound);
  [[gnu::noinline]] void fill_borders() const;

  const PlanData& plan_;
  std::span<std::byte> workspace_;
  std::size_t inputs_;
  std::size_t outputs_;
  std::vector<AnyView> roots_;
  std::vector<Bound> bound_;  // The inputs, then the outputs.
  std::vector<Bound*> by_address_;
  std::uint64_t layout_ = 1;
  bool checked_ = false;  // `bound_` has passed every check.
  bool has_borders_ = false;
};

}  // namespace mullion::detail
