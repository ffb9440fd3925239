// Checks a kernel of one input and one output without a scheduler. The input has no edge: it holds
// whatever the kernel's window covers, as borders are the scheduler's work.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <memory>
#include <vector>

#include "mullion/core/detail/element_bits.h"
#include "mullion/core/detail/view_access.h"
#include "mullion/kernels/ops.h"
#include "tests/kernels/direct_call.h"
#include "tests/support/targets.h"

namespace mullion::test {

// Row-major elements of a box, which may reach outside its tensor.
struct Field {
  DType type;
  Box box;
  ElementBits bits;

  std::int64_t position(const Index& index) const {
    std::int64_t at = 0;
    for (int axis = 0; axis < box.rank(); ++axis) {
      at = at * box[axis].extent() + index[axis] - box[axis].lo;
    }
    return at;
  }
};

// A value by its definition, and how far rounding may take a result from it.
struct Bounded {
  long double value = 0;
  long double error = 0;
};

inline long double epsilon_of(DType type) {
  return type == DType::f32 ? std::numeric_limits<float>::epsilon()
                            : std::numeric_limits<double>::epsilon();
}

// Any bits for an integer. Floats lie in [-1, 1), and `nans` in a thousand are NaN.
inline Field random_field(DType type, const Box& box, int nans, Random& random) {
  Field field{type, box, ElementBits(volume(box))};
  for (std::uint64_t& bits : field.bits) {
    bits = random.bits() >> (64 - 8 * size_of(type));
    if (type != DType::f32 && type != DType::f64) continue;
    const bool nan = nans > 0 && random.below(1000) < nans;
    const double number = nan ? NAN : static_cast<std::int64_t>(random.bits()) * 0x1p-63;
    bits = *detail::element_bits(number, type);
  }
  return field;
}

// A box in memory of its own. Rows may have gaps between them.
class TileMemory {
 public:
  TileMemory(DType type, const Box& box, Random& random) : size_(size_of(type)) {
    const Shape shape = shape_of(box);
    const bool lines = random.percent(30);
    Index strides = shape;
    std::int64_t span = 1;
    std::int64_t last = 0;
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      strides[axis] = span;
      last += span * (shape[axis] - 1);
      span *= shape[axis];
      span += lines && span >= 16 ? -span & (64 / size_ - 1) : random.pick({0, 0, 0, 0, 3});
    }
    // Either it starts on a cache line, or it ends with its memory, where a sanitizer can see.
    memory_.assign(64 + (last + 1) * size_, guard);
    const auto to_line = -reinterpret_cast<std::uintptr_t>(memory_.data()) % 64;
    view_ = AnyView(&memory_[random.percent(50) ? to_line : 64], type, shape, strides);
    detail::ViewAccess::box(view_) = box;
  }

  const AnyView& view() const { return view_; }

  void load(const Field& field) {
    for_each_element(field, [&](std::byte* element, std::int64_t at) {
      std::memcpy(element, &field.bits[at], size_);
    });
  }

  // Moves the elements into the field, and returns whether all other bytes were left alone.
  bool unload(Field& field) {
    for_each_element(field, [&](std::byte* element, std::int64_t at) {
      std::memcpy(&field.bits[at], element, size_);
      std::memset(element, static_cast<int>(guard), size_);
    });
    return memory_[0] == guard && std::memcmp(&memory_[0], &memory_[1], memory_.size() - 1) == 0;
  }

 private:
  static constexpr std::byte guard{0x7b};  // As a float, it swamps any sum.

  template <class Visit>
  void for_each_element(const Field& field, Visit visit) {
    const std::int64_t width = view_.box().back().extent();
    detail::for_each_row(view_.box(), [&](const Index& index) {
      std::byte* row = detail::address(view_, index);
      const std::int64_t first = field.position(index);
      for (std::int64_t x = 0; x < width; ++x) visit(row + x * size_, first + x);
    });
  }

  int size_;
  std::vector<std::byte> memory_;
  AnyView view_;
};

inline detail::Compute compute_of(const Value& value) { return runnable(producer_of(value)); }

// Computes `result` in tiles, each between views of its own.
inline Field run_in_tiles(const Value& result, const Field& input, const Shape& extents,
                          Random& random) {
  const detail::Compute compute = compute_of(result);
  const Box window = detail::round_outwards(box_of(result.shape()), compute.step);
  Field output{input.type, window, ElementBits(volume(window))};
  const auto scratch_bytes = static_cast<std::size_t>(compute.kernel.options.scratch_bytes);
  std::vector<std::byte> scratch(scratch_bytes + 64);
  const auto to_line = -reinterpret_cast<std::uintptr_t>(scratch.data()) % 64;
  const auto& make_state = compute.kernel.options.make_state;
  const std::shared_ptr<void> state = make_state ? make_state() : nullptr;
  Shape counts = extents;
  for (int axis = 0; axis < counts.rank(); ++axis) {
    counts[axis] = detail::ceil_div(result.shape()[axis], extents[axis]);
  }
  detail::for_each_index(box_of(counts), [&](const Index& index) {
    Box tile = output.box;
    for (int axis = 0; axis < tile.rank(); ++axis) {
      const std::int64_t lo = index[axis] * extents[axis];
      tile[axis] = {lo, std::min(lo + extents[axis], tile[axis].hi)};
    }
    tile = detail::round_outwards(tile, compute.step);
    TileMemory in(input.type, detail::touched(compute.reads[0], tile), random);
    TileMemory out(input.type, tile, random);
    in.load(input);
    compute.kernel.run({.tile = tile,
                        .inputs = {&in.view(), 1},
                        .outputs = {&out.view(), 1},
                        .scratch = {scratch.data() + to_line, scratch_bytes},
                        .state = state.get(),
                        .streaming = random.bits() & 1});
    EXPECT_TRUE(out.unload(output)) << "tile " << tile << " wrote outside itself";
  });
  Field inside{input.type, box_of(result.shape())};
  detail::for_each_index(inside.box, [&](const Index& index) {
    inside.bits.push_back(output.bits[output.position(index)]);
  });
  return inside;
}

struct WindowedCase {
  DType type;
  Shape shape;
  std::function<Value(const Value&)> op;
  // The result at an index, from the numbers of the input's elements.
  std::function<Bounded(const Index&, const Field&, const std::vector<long double>&)> define;
  int nans = 0;
};

// Cuts up to three axes, into few enough tiles to be quick.
inline Shape random_tile(Shape shape, Random& random) {
  for (int cuts = 0; cuts < 3; ++cuts) {
    std::int64_t& extent = shape[random.below(shape.rank())];
    extent = random.between((extent + 3) / 4, extent);
  }
  return shape;
}

inline void expect_within_bounds(const Field& found, const std::vector<Bounded>& expected) {
  for (std::size_t at = 0; at < expected.size(); ++at) {
    const long double value = number_in(found.type, found.bits[at]);
    const auto [wanted, error] = expected[at];
    if (std::isnan(wanted) ? std::isnan(value) : std::abs(value - wanted) <= error) continue;
    FAIL() << "element " << at << " is " << value << ", not " << wanted;
  }
}

inline void expect_same_bits(const Field& found, const Field& expected, const Shape& tile) {
  if (found.bits == expected.bits) return;
  for (std::size_t at = 0; at < found.bits.size(); ++at) {
    ASSERT_EQ(found.bits[at], expected.bits[at]) << "element " << at << ", in tiles of " << tile;
  }
}

// On every instruction set, the op meets its definition, and tiles do not change a bit of it.
inline void expect_definition(const WindowedCase& test, Random& random) {
  SCOPED_TRACE(testing::Message() << test.type << test.shape);
  Field input;
  std::vector<Bounded> expected;
  for_each_target([&] {
    Graph graph;
    const Value result = test.op(graph.input("x", test.type, test.shape));
    const Box box = box_of(result.shape());
    if (expected.empty()) {
      const detail::Compute compute = compute_of(result);
      const Box read = detail::touched(compute.reads[0], detail::round_outwards(box, compute.step));
      input = random_field(test.type, read, test.nans, random);
      std::vector<long double> numbers;
      for (const std::uint64_t bits : input.bits) numbers.push_back(number_in(test.type, bits));
      detail::for_each_index(
          box, [&](const Index& index) { expected.push_back(test.define(index, input, numbers)); });
    }
    const Field whole = run_in_tiles(result, input, result.shape(), random);
    expect_within_bounds(whole, expected);
    const Shape tile = random_tile(result.shape(), random);
    expect_same_bits(run_in_tiles(result, input, tile, random), whole, tile);
  });
}

}  // namespace mullion::test
