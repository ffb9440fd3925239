// A kernel is a function of tiles of its domain, and a declaration of what it touches.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "mullion/core/view.h"
#include "mullion/windows/access_window.h"

namespace mullion {

namespace detail {
class Lookahead;
}  // namespace detail

// One output. The writes of two indices never overlap, and together they cover the shape.
struct Write {
  Type type = {};
  Shape shape = {};
  AccessWindow window = {};
};

// One tile of work. Each view's box is what the declared window covers for `tile`, overread
// included, and all of it may be accessed, also where it lies outside the tensor.
struct Call {
  Box tile = {};  // Not empty, and in whole steps.
  std::span<const AnyView> inputs = {};
  std::span<const AnyView> outputs = {};
  std::span<std::byte> scratch = {};  // Aligned to a cache line. Not kept between calls.
  void* state = nullptr;              // This worker's, from `make_state`.
  // A hint, as bit k: nothing reads output k soon, so streaming stores would pay. The engine
  // fences.
  std::uint64_t streaming = 0;
  detail::Lookahead* lookahead = nullptr;  // The engine's.

  // Says that the call is about to write this many more bytes of its first output, so that the
  // engine can fetch the next tile's operands meanwhile. Otherwise it does so after the call.
  void progress(std::int64_t bytes) const;

  template <class T>
  View<const T> in(std::size_t index = 0) const {
    return View<const T>(pick(inputs, index));
  }
  template <class T>
  View<T> out(std::size_t index = 0) const {
    return View<T>(pick(outputs, index));
  }

 private:
  static const AnyView& pick(std::span<const AnyView> views, std::size_t index) {
    if (index >= views.size()) refuse_index(index, views.size());
    return views[index];
  }
  [[noreturn]] static void refuse_index(std::size_t index, std::size_t count);
};

// Lists per axis are those of the domain's last axes.
struct KernelOptions {
  Index step = {};      // Tiles start and end at multiples of these, and so may overrun the domain.
  Shape max_tile = {};  // 0 is no limit. Equal to `step`, it gives tiles of one fixed size.
  std::vector<int> unsplit_axes = {};  // Every tile spans these axes of the domain.
  // Whether the last axis of every view must have stride 1. Other layouts are staged.
  bool unit_stride = true;
  std::int64_t alignment = 0;  // In bytes, up to 4096, of the first element of each row of a view.
  // Whether an output may be the same memory as an input that is read elementwise.
  bool in_place = false;
  bool serial = false;  // One tile at a time, in order, and each element once.
  std::int64_t scratch_bytes = 0;
  double cost = 0;  // Nanoseconds per index, roughly. 0 lets the planner guess from the windows.
  // Called once for each worker of an executor.
  std::function<std::shared_ptr<void>()> make_state = {};
  // The axis of each view that counts the rows which `alignment` is about. It cannot be the last.
  // With -3, the rows of an image of shape [height, width, 3] are aligned, and not each pixel.
  int aligned_axis = -2;
  // For the lambda form of `apply`: the shape of its outputs. A Kernel has it in its `writes`.
  std::optional<Shape> output_shape = {};
  // For a kernel with a `merge`: the extents of its blocks on the reduced axes, where 0 is the
  // whole axis, and 0 on the others. By default they follow from its shapes.
  Shape block = {};
};

struct Kernel {
  std::string name = {};
  std::vector<Read> reads = {};    // One for each input.
  std::vector<Write> writes = {};  // One for each output.
  // The space that it iterates over: by default, as many indices as cover the first output.
  std::optional<Shape> domain = {};
  KernelOptions options = {};
  // Called from many threads at once, unless serial. An exception reaches the caller of the run.
  std::function<void(const Call&)> run = {};
  // Makes it a reduction over the axes of the domain that no write follows and that are not
  // unsplit. Those are cut into fixed blocks, and `run` gives the results of one block at a time.
  // The outputs of `merge` hold the results of all earlier blocks, in row-major order. It updates
  // them with those of the next, which are its inputs.
  std::function<void(const Call&)> merge = {};
};

}  // namespace mullion
