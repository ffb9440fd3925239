// The ops of a graph, checked and in the one form that propagation and the scheduler read.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "mullion/core/detail/alignment.h"
#include "mullion/core/detail/math.h"
#include "mullion/core/tensor.h"
#include "mullion/windows/attributes.h"
#include "mullion/windows/detail/index_map.h"
#include "mullion/windows/expression/expression.h"
#include "mullion/windows/kernel.h"

namespace mullion::detail {

__extension__ using Wide = __int128;

// An AxisWindow with nothing left to default. A static or whole window has no domain axis, scale 0
// and divisor 1. For every i of the domain, rounded to its steps, what is touched fits 63 bits with
// its overread and its tensor. scale * i alone may not, so go through `first`.
struct Axis {
  int domain_axis = -1;
  std::int64_t scale = 0;
  std::int64_t offset = 0;
  std::int64_t divisor = 1;
  std::int64_t size = 1;  // 0 only for the whole of an empty axis.
  // If not 0, the axis's extent. The kernel then supplies the edge border itself, and touches only
  // what its windows cover inside the tensor. Each of them covers some of it.
  std::int64_t clipped_to = 0;

  // The first element that index i touches.
  std::int64_t first(std::int64_t i) const {
    std::int64_t at = 0;
    if (__builtin_mul_overflow(scale, i, &at) || __builtin_add_overflow(at, offset, &at)) {
      return static_cast<std::int64_t>(wide_first(i));
    }
    return divisor == 1 ? at : floor_div(at, divisor);
  }
  Wide wide_first(std::int64_t i) const;
  // The least index whose first element is at `position` or after, clamped to 64 bits. Needs a
  // domain axis.
  std::int64_t first_reaching(Wide position) const;
  Interval unclipped(Interval indices) const {
    return {first(indices.lo), first(indices.hi - 1) + size};
  }
  // What these indices of its domain axis touch, and what those of a tile do.
  Interval over(Interval indices) const {
    return clipped_to == 0 ? unclipped(indices) : intersect(unclipped(indices), {0, clipped_to});
  }
  Interval touched(const Box& tile) const {
    return domain_axis < 0 ? Interval{offset, offset + size} : over(tile[domain_axis]);
  }

  friend bool operator==(const Axis&, const Axis&) = default;
};

// A Read or a write window, with one entry for each axis of its tensor in every list.
struct Access {
  PerAxis<Axis> axes;
  PerAxis<Mode> modes;  // Undefined on axes where the window cannot leave the tensor.
  std::uint64_t fill_bits = 0;
  Padding overread;
  bool loose = false;  // Results may depend on less than the window, so validity is only a bound.
  std::shared_ptr<const WindowFunction> find = {};

  friend bool operator==(const Access&, const Access&) = default;
};

// The part of `declared` that the access's function gives for the tile. It is never empty.
Box narrowed(const Access& access, const Box& tile, Box declared);
// What the access touches for a tile that is not empty, overread aside. It may leave the tensor.
inline Box touched(const Access& access, const Box& tile) {
  Box box;
  for (const Axis& axis : access.axes) box.push_back(axis.touched(tile));
  return access.find ? narrowed(access, tile, box) : box;
}
// The smallest box of `domain` whose writes cover `box` of an output.
Box writers_of(const Access& write, const Box& box, const Shape& domain);
// Whether index i touches element i and no other, in a tensor of the domain's shape.
bool is_identity(const Access& access, const Shape& tensor, const Shape& domain);

struct Carry;
struct Adaptation;
struct Iteration;

struct Compute {
  Kernel kernel;  // `reads` and `writes` are left empty.
  Shape domain;
  std::vector<Access> reads;
  std::vector<Access> writes;
  Index step;      // Of the domain's rank, like the next two.
  Shape max_tile;  // 0 is no limit.
  PerAxis<bool> unsplit;
  // If it has one, that says what it computes, and the planner makes `kernel.run` from it.
  std::shared_ptr<const Expression> expression;
  // It is cheapest for multiples of this many indices on this axis.
  struct Band {
    int axis = -1;
    int height = 1;

    friend bool operator==(const Band&, const Band&) = default;
  } band;
  double row_ns = 0;  // What it takes to start a row, beyond what any loop does.
  // If it has one, the planner runs the parts of that in its place.
  std::shared_ptr<const Carry> carry;
  // Along this axis, which is unsplit, a result also depends on all the indices before its own.
  struct Running {
    int axis = -1;
    bool reversed = false;  // On those after it instead.
  } running;
  // If it has one, the planner may ask for another form of the kernel, with the same results.
  std::shared_ptr<const Adaptation> adaptation;
  // If it has one, it stands for many steps of another graph.
  std::shared_ptr<const Iteration> iteration;
};

// Also sets the options that follow from it. The kernel has its reads and writes.
void set_expression(Compute& compute, Expression expression);
// A term on each line.
void print_expression(std::ostream& out, const Compute& compute);

inline Alignment alignment_of(const Compute& compute) {
  return {compute.kernel.options.alignment, compute.kernel.options.aligned_axis};
}

struct Move {
  std::vector<IndexMap> maps;  // One for each output.
};

struct DynamicSlice {};   // Inputs: x, starts.
struct DynamicUpdate {};  // Inputs: x, update, starts.

using Body = std::variant<Move, Compute, DynamicSlice, DynamicUpdate>;

// Immutable once added, and shared with the plans made from its graph.
struct Node {
  std::string op;  // Its name in the registry, or a user's kernel's name.
  // What the registry was given, so that the graph can be saved. A bare kernel has none.
  std::optional<Attributes> attributes;
  std::vector<int> inputs;  // Tensor ids.
  std::vector<int> outputs;
  Body body;
  bool built_in = false;  // The registry made it from a built-in op, and not from a user's.
  // The nodes that the planner has made this one of, if any.
  std::vector<std::shared_ptr<const Node>> parts = {};
};

struct TensorInfo {
  std::string name;  // Made up from the op's name if the user gave none.
  Type type;
  Shape shape;
  int producer = -1;  // A node's index, unless this is an input or a constant.
  bool donated = false;
  std::shared_ptr<const Box> valid;  // An input's valid box, if it has one.
  std::shared_ptr<const Tensor> constant;
};

// Checks a kernel's declaration against its inputs, and resolves its defaults. Errors name the
// tensor and the axis; the caller adds the op.
Compute resolve(Kernel kernel, std::span<const TensorInfo* const> inputs);

}  // namespace mullion::detail
