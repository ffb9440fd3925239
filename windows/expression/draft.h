// A draft is an expression while others are being substituted into it.
//
// Its open leaves each read a tensor at one position, given in the draft's own indices. To inline a
// producer is to replace the leaves on its outputs with copies of its terms, whose taps become new
// leaves. If y[i] = t[i - 1] + t[i + 1] and t[i] = 2 * x[3 * i], the leaves on t give way to
// x[3 * i - 3] and x[3 * i + 3]. Each step takes time for what it adds alone. `finish` then shares
// equal terms, and draws windows around the leaves that are left.
//
// A position that leaves its tensor has a border. That carries over to the producer's operands on
// an axis where the producer reads them at the index itself: the edge of 2 * x is twice the edge of
// x. A constant border also needs an operand from which the producer makes that constant. On any
// other axis the border cannot be passed on, and the producer is not inlined.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "mullion/windows/detail/node.h"

namespace mullion::detail {

class Draft {
 public:
  // `node` has an expression, and runs over `window`. `tensors` must outlive the draft.
  Draft(const Node& node, const Box& window, std::span<const TensorInfo> tensors);

  // How a producer would be inlined: for each position at which it is read, those of its taps.
  struct Inlining {
    struct Copy {
      int position = -1;
      std::vector<int> taps;
    };
    std::vector<Copy> copies;
  };
  // With `only`, for that position alone.
  std::optional<Inlining> plan_inlining(const Node& producer, int only = -1);
  void inline_producer(const Node& producer, const Inlining& inlining);
  // Whether it would then read no more tensors than this, and stay within an expression's limits.
  bool fits_with(const Node& producer, const Inlining& inlining, int most_tensors) const;
  // Whether that is one copy, at the index itself, of a producer with the draft's domain.
  bool is_in_step(const Node& producer, const Inlining& inlining) const;
  // Makes an output of what was just inlined in step.
  void keep_inlined(const Node& producer);
  // Takes in the terms and outputs of a draft with the same domain and window.
  void absorb(const Draft& other);

  const Shape& domain() const { return domain_; }
  const Box& window() const { return window_; }
  const Access& position(int number) const { return positions_[number]; }
  // The numbers of those at which it reads the tensor, each once.
  std::vector<int> positions_on(int tensor) const;
  int terms() const { return static_cast<int>(terms_.size()); }
  int outputs() const { return static_cast<int>(results_.size()); }
  int open_leaves() const { return static_cast<int>(open_.size()); }

  // Only `inputs`, `outputs` and `body` are set. Outputs are in the order of their tensors.
  Node finish() const;

 private:
  struct Leaf {
    int tensor = -1;
    int position = -1;
    int term = -1;
    bool is_view = false;  // Nothing is inlined into it, and it has a window of its own.
  };
  struct Result {
    int tensor = -1;
    int term = -1;
  };

  struct Windows {
    std::vector<int> tensors;
    std::vector<Access> reads;
  };

  Windows draw_windows(std::span<Leaf> leaves, std::int64_t gap) const;
  int number_of(Access position, const Shape& tensor);
  std::optional<int> compose(int outer, const Compute& producer, const Tap& tap,
                             const Shape& operand, std::uint64_t fill);
  std::optional<Inlining::Copy> plan_copy(const Node& producer, int position);
  int open_tensors() const;
  int append(const Term& term);
  int append_index(const Term& index, const Axis& axis);
  void append_copy(const Node& producer, const Inlining::Copy& copy);

  std::span<const TensorInfo> tensors_;
  Shape domain_;
  Box window_;
  // Windows of size 1, with a border only on the axes where they need one. No two are equal.
  std::vector<Access> positions_;
  // A tap's `a` is the term that took its place, which may come later in the list.
  std::vector<Term> terms_;
  std::vector<Leaf> open_;
  std::vector<Result> results_;
  std::vector<int> copied_;  // Where each term of the last copy went.
};

// Whether a draft of the node would have smaller windows, as a widely dilated stencil's has.
bool has_gaps(const Node& node);

// A move as a node with an expression, if over `window` it is one tap with a border, or one tap for
// each index of an axis of up to `most_parts`. The last axis may have twice as many.
std::optional<Node> move_as_taps(const Node& move, const Box& window,
                                 std::span<const TensorInfo> tensors, std::int64_t most_parts);

// A kernel without a function that writes the expression's results at the index itself.
Compute expression_kernel(Expression expression, const Shape& domain, std::vector<Access> reads);

}  // namespace mullion::detail
