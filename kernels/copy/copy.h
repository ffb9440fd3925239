// The copy engine's entry for one tile: small copies, made where a kernel needs them.
// Nothing here allocates, throws, or writes a byte outside the elements that it is asked for. A
// load may also cover bytes between two of them, in a source row or in a gap of less than a page.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "mullion/core/view.h"
#include "mullion/windows/detail/index_map.h"

namespace mullion::detail {

class Pattern;

// A strided loop nest with its axes merged and its inner loop chosen. It can be kept, and run again
// after `to` and `from` have moved by any number of elements.
struct Nest {
  // Strides count bytes. It has no initialisers, so that unused loops cost nothing to make.
  struct Loop {
    std::int64_t count;
    std::int64_t to;
    std::int64_t from;
  };
  using Function = void (*)(const Nest& nest, std::byte* to, const std::byte* from);

  std::byte* to = nullptr;
  const std::byte* from = nullptr;  // Null for a fill.
  int source = Product::fill;       // Which source `from` points into.
  int rank = 0;                     // How many of `loops` are in use.
  Function loop = nullptr;          // Runs the whole nest.
  Function plane = nullptr;         // Runs the two innermost loops.
  std::int64_t width = 0;           // The contiguous bytes that the innermost loop moves a step.
  std::uint64_t fill = 0;           // The fill element, repeated to 8 bytes.
  // The span of a source row. A loop with a shorter stride may load the bytes that it steps over.
  std::int64_t row_bytes = 0;
  bool streaming = false;
  // In a transposition whose lines are not evenly spaced, their offsets on one side.
  const std::int64_t* to_lines = nullptr;
  const std::int64_t* from_lines = nullptr;
  const Pattern* pattern = nullptr;  // If its shuffles were compiled beforehand.
  std::array<Loop, max_rank> loops;  // Innermost first.

  void run() const { loop(*this, to, from); }
};

struct CopyOptions {
  bool streaming = false;  // Use streaming stores where they pay. `store_fence` must follow.
  // Leave out pieces that would copy memory onto itself, so that a border fills in place.
  bool skip_identity = false;
};

struct NestSink {
  virtual void take(const Nest& nest) = 0;

 protected:
  ~NestSink() = default;
};

// The nests that write `box` of the map's domain. `target` has the domain's rank and the extents of
// `box`; only its corner and strides are read. Sources are in their tensors' coordinates, and hold
// what the box reads; one that it does not read is not looked at.
void plan_copy(const IndexMap& map, const Box& box, const AnyView& target,
               std::span<const AnyView> sources, CopyOptions options, NestSink& sink);

// The nest that copies between two views of one shape, which is not empty.
Nest plan_copy(const AnyView& to, const AnyView& from, CopyOptions options = {});

// The nest that sets each element of a view, which is not empty, to the low end of `bits`.
Nest plan_fill(const AnyView& to, std::uint64_t bits, CopyOptions options = {});

// Orders this thread's streaming stores before whatever it does next.
void store_fence();

}  // namespace mullion::detail
