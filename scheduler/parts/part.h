// A part is all the work that some boxes of a plan's stored tensors take. It is traced from those
// boxes backwards, step by step, until it comes to tensors that are given.
//
// Take y = blur(t) and t = f(x), of 1000 elements each, where the blur has three taps and a
// periodic border. For [0, 10) of y, the blur runs on the window [0, 10), and needs two boxes of t:
// [0, 11) and [999, 1000). So f runs twice, and each run writes a patch of t into memory of its
// own. It needs the same two boxes of x.
//
// A window is traced as if it were one tile, so it needs all that its real tiles will.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "mullion/scheduler/run/plan_data.h"
#include "mullion/scheduler/run/tile_geometry.h"

namespace mullion::detail {

struct TensorBox {
  int tensor = -1;
  Box box;
};

// Memory for a box of a tensor.
struct TensorView {
  int tensor = -1;
  AnyView view;
};

struct Part {
  // What one run writes of one of its step's outputs.
  struct Patch {
    int tensor = -1;
    Box box;
    int last_step = 0;  // That reads it.
  };
  struct Run {
    int step = -1;
    Box window;
    int first_patch = 0;  // It has one for each of the step's outputs.
    double ns = 0;
  };

  std::vector<TensorBox> wanted;
  std::vector<Run> runs;  // In order.
  std::vector<Patch> patches;
  // For each tensor, the boxes that are read or wanted. They do not overlap, and each lies within
  // one patch unless the tensor is given.
  std::vector<std::vector<Box>> needs;
  std::vector<bool> given;

  double ns() const;  // On one thread.
};

// The inputs and the constants.
std::vector<bool> given_to_every_part(const PlanData& plan);
// The stored tensor of an input or an output.
inline int tensor_of(const PlanData& plan, const Port& port) {
  return plan.roots[port.root].tensor;
}
inline std::int64_t bytes_of(const PlanData& plan, int tensor, const Box& box) {
  return volume(box) * size_of(plan.graph.tensors[tensor].type.dtype);
}
// Of a list that is not empty.
Box hull_of(std::span<const Box> boxes);
// Takes `hole` out of each of the boxes.
void subtract(std::vector<Box>& boxes, const Box& hole);

double needed_bytes(const PlanData& plan, const Part& part, int tensor);
// Whether the part computes the tensor on its way to those that are wanted.
bool may_be_barrier(const Part& whole, int tensor);

class PartTracer {
 public:
  // With `hulls`, it needs one box of each tensor. No part of that part can then need more.
  enum class Needs : std::uint8_t { lists, hulls };

  // The plan is one for parts.
  explicit PartTracer(const PlanData& plan);

  // Empty boxes are left out. Others lie within their tensors.
  Part trace(std::span<const TensorBox> wanted, const std::vector<bool>& given,
             Needs needs = Needs::lists);

 private:
  void add(std::vector<Box>& boxes, Box box) const;
  std::vector<Box> windows_of(const Step& step, const Part& part) const;
  void need(Part& part, int step, int tensor, const Box& box);
  void trace_reads(Part& part, int step, const Box& window);
  void trace_loop(Part& part, int index);

  const PlanData& plan_;
  TileGeometry geometry_;
  std::size_t most_boxes_ = 0;
  std::vector<int> last_readers_;
};

}  // namespace mullion::detail
