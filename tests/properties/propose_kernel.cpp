// Users' kernels, with every kind of window and every option.
#include <algorithm>

#include "tests/properties/generator.h"

namespace mullion::test {
namespace {

constexpr std::int64_t most_taps = 24;

class KernelMaker {
 public:
  KernelMaker(Generator& generator, int x)
      : g_(generator), plain_(g_.random.percent(g_.keep_shapes ? 85 : 35)), inputs_{x} {}

  Application make() {
    add_first_read();
    for (int more = g_.random.pick({0, 0, 0, 1, 1, 2}); more > 0; --more) add_other_read();
    for (int more = g_.random.pick({1, 1, 1, 1, 2, 3}); more > 0; --more) add_write();
    choose_tiles();
    choose_memory();
    return {{"hash", {}, kernel_}, inputs_};
  }

 private:
  int rank() const { return kernel_.domain.rank(); }
  std::int64_t room() const { return most_taps / taps_; }

  AxisWindow neighbours(int domain_axis) {
    AxisWindow on{.domain_axis = domain_axis};
    if (g_.random.percent(35)) return on;
    on.size = g_.random.between(1, std::min<std::int64_t>(room(), 4));
    on.offset = g_.random.percent(80) ? -g_.random.below(on.size) : g_.random.between(-5, 4);
    taps_ *= on.size;
    return on;
  }

  AxisWindow static_window(std::int64_t extent) {
    AxisWindow on = AxisWindow::whole();
    if (extent > room() || g_.random.percent(50)) {
      const std::int64_t lo = g_.random.between(-2, extent);
      extent = g_.random.between(1, std::min<std::int64_t>(room(), 4));
      on = AxisWindow::fixed({lo, lo + extent});
    }
    taps_ *= extent;
    return on;
  }

  // The domain follows the first input, axis by axis.
  void add_first_read() {
    AccessWindow window;
    const Shape shape = g_.spec(inputs_[0]).shape;
    for (const std::int64_t n : shape) {
      if (!plain_ && g_.random.percent(20)) {
        window.push_back(static_window(n));
        if (g_.random.percent(50)) kernel_.domain.push_back(g_.random.between(1, 9));
        continue;
      }
      window.push_back(neighbours(rank()));
      if (!plain_ && g_.random.percent(45)) {
        window.back().scale = g_.random.between(1, 3);
        window.back().divisor = g_.random.between(1, 3);
      }
      kernel_.domain.push_back((n * window.back().divisor - 1) / window.back().scale + 1);
    }
    add_read(window);
  }

  void add_other_read() {
    const int other = g_.any_tensor();
    const Shape shape = g_.spec(other).shape;
    if (volume(shape) == 0) return;
    std::vector<int> free_axes = g_.random.permutation(rank());
    if (g_.random.percent(80)) std::sort(free_axes.begin(), free_axes.end());
    AccessWindow window = AccessWindow::filled(shape.rank(), {});
    taps_ = 2;
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      if (free_axes.empty() || g_.random.percent(plain_ ? 5 : 25)) {
        window[axis] = static_window(shape[axis]);
        continue;
      }
      window[axis] = neighbours(free_axes.back());
      if (kernel_.domain[free_axes.back()] != shape[axis] && g_.random.percent(70)) {
        window[axis].scale = shape[axis];
        window[axis].divisor = kernel_.domain[free_axes.back()];
      }
      free_axes.pop_back();
    }
    inputs_.push_back(other);
    add_read(window);
  }

  // Leaves out some of what the defaults say.
  AccessWindow abridged(AccessWindow window, const Shape& shape) {
    if (g_.random.percent(50)) return window;
    for (int axis = 0; axis < window.rank(); ++axis) {
      auto& follows = window[axis].domain_axis;
      if (follows == axis + rank() - window.rank()) follows.reset();
      if (follows) *follows -= rank();
    }
    int first = 0;
    while (first < window.rank() && window[first] == AxisWindow{} &&
           shape[first] == kernel_.domain[first + rank() - window.rank()]) {
      ++first;
    }
    return AccessWindow(std::span(window.begin() + first, window.end()));
  }

  Mode any_mode() { return static_cast<Mode>(g_.random.between(0, static_cast<int>(Mode::wrap))); }

  void add_read(const AccessWindow& window) {
    Read read{abridged(window, g_.spec(inputs_.back()).shape), {{any_mode()}}};
    const bool per_axis = g_.random.percent(25);
    while (per_axis && read.border.modes.rank() < read.window.rank()) {
      read.border.modes.push_back(any_mode());
    }
    if (read.border.modes[0] == Mode::constant && g_.random.percent(70)) {
      read.border.value = g_.number_for(g_.spec(inputs_.back()).type.dtype);
    }
    while (read.overread.rank() < window.rank() && g_.random.percent(15)) {
      read.overread.push_back({g_.random.between(0, 2), g_.random.between(0, 5)});
    }
    kernel_.reads.push_back(read);
  }

  void add_write() {
    Write write{g_.random.percent(80) ? g_.spec(inputs_[0]).type : g_.any_dtype()};
    std::vector<int> order = g_.random.permutation(rank());
    if (plain_ || g_.random.percent(80)) std::sort(order.begin(), order.end());
    for (const int axis : order) {
      const std::int64_t block = plain_ ? 1 : g_.random.pick({1, 1, 1, 2, 3});
      write.window.push_back(AxisWindow::block(block));
      write.window.back().domain_axis = axis;
      write.shape.push_back(kernel_.domain[axis] * block - g_.random.below(block));
    }
    if (!plain_ && rank() < max_rank && g_.random.percent(15)) {
      write.window.push_back(AxisWindow::whole());
      write.shape.push_back(g_.random.between(1, 3));
    }
    write.window = abridged(write.window, write.shape);
    kernel_.writes.push_back(write);
  }

  void choose_tiles() {
    KernelOptions& options = kernel_.options;
    if (rank() == 0) return;
    const int listed = static_cast<int>(g_.random.between(1, std::min(rank(), 2)));
    Index step;
    while (step.rank() < listed) step.push_back(g_.random.pick({1, 2, 3, 4, 8}));
    if (g_.random.percent(35)) options.step = step;
    if (g_.random.percent(20)) {
      for (const std::int64_t each : step) {
        options.max_tile.push_back(each * g_.random.pick({0, 1, 1, 2, 5}));
      }
    } else if (g_.random.percent(15)) {
      options.unsplit_axes = {g_.spelled(g_.random.below(rank()), rank())};
    }
    options.serial = g_.random.percent(8);
    options.cost = g_.random.pick({0.0, 0.0, 0.1, 1000.0});
  }

  void choose_memory() {
    KernelOptions& options = kernel_.options;
    options.unit_stride = g_.random.percent(65);
    options.alignment = g_.random.percent(15) ? g_.random.pick({16, 64, 256}) : 0;
    options.in_place = g_.random.percent(50);
    options.scratch_bytes = g_.random.percent(25) ? g_.random.between(1, 3000) : 0;
  }

  Generator& g_;
  bool plain_;  // A stencil whose outputs have its input's shape.
  std::vector<int> inputs_;
  HashKernel kernel_;
  std::int64_t taps_ = 1;  // Of the window being made.
};

}  // namespace

Proposal propose_kernel(Generator& generator, int x) {
  if (volume(generator.spec(x).shape) == 0) return {};
  return KernelMaker(generator, x).make();
}

}  // namespace mullion::test
