// An op is *carried* if its results depend on more of its operands than a tile should hold: a sum
// of a whole image, a histogram, or a long scan. The carried axes of its domain are cut into
// blocks, counted from the origin and chosen from the op and its shapes alone. Each block gives a
// partial result, and those are combined in a fixed order. So the bits depend on the blocks, and
// not on tiles, threads or schedules.
//
// In the graph the op is one node, whose tiles span the carried axes. Validity and demand follow
// from that. The planner replaces it with its parts, which are ordinary kernels. For the sum of an
// f32[1536, 2560] in blocks of [4, 1024], they are
//
//   domain [1536, 2560], step [4, 1024]   writes f64[384, 3] at [i / 4, j / 1024]
//   domain [384, 3], unsplit              writes the f32[]
//
// The first has the domain of its operand, so it shares tiles with whatever computes that. A write
// window with a divisor marks it: all the indices of a block write one partial result together, and
// the last block ends where the domain does, with no overrun.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "mullion/windows/detail/node.h"

namespace mullion::detail {

struct Carry {
  // Its tensors are numbered through the op's inputs, its outputs, and then `partials`.
  struct Part {
    std::vector<int> inputs;
    std::vector<int> outputs;
    Compute compute;
  };

  Shape block;  // For each axis of the op's domain; 0 if it is not carried.
  std::vector<TensorInfo> partials;
  std::vector<Part> parts;  // In dependency order.
};

struct BlockRequest {
  Shape domain;
  PerAxis<bool> carried;
  // Indices of the carried axes in a block, roughly. It grows from the first towards the second for
  // as long as the partial results would be large.
  std::int64_t least = 1;
  std::int64_t most = 1;
  std::int64_t partial_bytes = 0;  // Of one block.
};

// A few long rows, as a stencil's tiles have.
Shape choose_block(const BlockRequest& request);

// How many blocks there are along each axis; 1 if it is not carried.
Shape count_blocks(const Shape& domain, const Shape& block);

// The window on an axis of partial results that counts the blocks of an axis of the domain.
inline Axis block_counter(int domain_axis, std::int64_t extent) {
  return {.domain_axis = domain_axis, .scale = 1, .divisor = extent};
}

// A window without a border.
Access plain_access(const PerAxis<Axis>& axes);

// `whole`, with tiles of whole blocks in place of tiles that span the carried axes. The caller
// gives it its writes and its function.
Compute on_blocks(const Compute& whole, const Shape& block);

// For a kernel whose `run` gives the results of any one block, as if there were no others. `whole`
// has its carried axes unsplit, and `block` cuts at least one. The partial results have the types
// and shapes of `writes`, behind an axis for each that is cut. The caller gives the second part its
// kernel.
Carry run_on_each_block(const Compute& whole, std::span<const Write> writes, const Shape& block);

// The same, with a second part that calls `merge`, as in Kernel. Null if there is one block.
std::shared_ptr<const Carry> carry_by_merging(const Compute& whole, std::span<const Write> writes,
                                              const Shape& block,
                                              std::function<void(const Call&)> merge);

// The block of a user's kernel with a `merge`: the declared one, or else one that suits it.
Shape resolve_block(const Compute& whole, std::span<const Write> writes,
                    const PerAxis<bool>& carried);

}  // namespace mullion::detail
