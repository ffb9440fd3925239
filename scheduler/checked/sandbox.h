// Runs one tile of a kernel away from the real tensors, so that it can be run again and again with
// other values around its windows. Checked mode and window discovery are both built on this.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "mullion/core/detail/text.h"
#include "mullion/core/region.h"
#include "mullion/scheduler/checked/crash_trap.h"
#include "mullion/scheduler/checked/fenced.h"
#include "mullion/scheduler/checked/guarded.h"
#include "mullion/windows/detail/graph_data.h"

namespace mullion::detail {

// A kernel under test, and the values that it is given.
struct Subject {
  const Node& node;
  std::span<const TensorInfo> tensors;
  void* state = nullptr;
  std::vector<Guarded> values = {};            // Of each input, over all that will be read.
  std::vector<std::vector<Box>> invalid = {};  // Of each output. It may leave these unwritten.

  const Compute& compute() const { return std::get<Compute>(node.body); }
  const TensorInfo& input(std::size_t k) const { return tensors[node.inputs[k]]; }
  const TensorInfo& output(std::size_t k) const { return tensors[node.outputs[k]]; }
  // The elements that the tile's results may depend on: neither overrun nor overread.
  Box window(std::size_t input, const Box& tile) const;
  // Calls the kernel, and puts the op in front of its errors.
  std::optional<Crash> run(const Call& call) const;

  template <class... Parts>
  [[noreturn]] void accuse(const Parts&... parts) const {
    fail(ErrorCode::kernel_fault, describe_op(node.op, output(0).name), ": ", parts...);
  }
};

// What a tile wrote inside each output tensor.
using Results = std::vector<Guarded>;

// A copy of what the view holds of a tensor of this shape.
Guarded part_inside(const AnyView& view, const Shape& tensor);

struct Difference {
  std::size_t output = 0;
  Box box;
};

// The first output in which `part` differs from `whole`, which covers it.
std::optional<Difference> compare(const Results& part, const Results& whole);

// Poisons the part of each box that the view holds.
void poison_boxes(const AnyView& view, std::span<const Box> boxes);

class Sandbox {
 public:
  Sandbox(const Subject& subject, const Box& tile);

  const Subject& subject() const { return subject_; }
  const Box& tile() const { return tile_; }

  // Puts the subject's values in the windows, and `filling` everywhere else.
  void reset(Filling filling);
  // These change one thing, between `reset` and `run`.
  const AnyView& input_with_band(std::size_t k) const { return inputs_[k].with_band(); }
  void fill_outputs(Filling filling);
  void fill_scratch(Filling filling) { scratch_.fill_all(filling); }

  // Calls the kernel once. Throws if it writes anywhere but to its outputs' views and its scratch.
  Results run();
  // Calls it with its inputs against fences, and throws if it loads anything outside their views.
  void run_fenced(Fenced::Side side, bool by_rows) const;
  // With its overrun, which `run` leaves out.
  const AnyView& output(std::size_t k) const { return outputs_[k].view(); }

 private:
  // With these copies of the inputs, if there are any. Throws if it crashes.
  void call_kernel(std::span<const Fenced> fenced = {}) const;
  [[noreturn]] void explain_crash(const Crash& crash, std::span<const Fenced> fenced) const;
  void require_no_stray_writes();

  const Subject& subject_;
  Box tile_;
  std::vector<Guarded> inputs_;
  std::vector<Guarded> outputs_;
  Guarded scratch_;
  Filling filling_ = Filling::plain;  // Of the last reset.
};

// The window that touches `offsets`, counted from the first element of an input's declared window.
AxisWindow window_at_offsets(const Subject& subject, std::size_t input, int axis, Interval offsets);

}  // namespace mullion::detail
