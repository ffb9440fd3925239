// Holds the copy engine to the definition of an index map, evaluated one element at a time.
#include "mullion/kernels/copy/copy.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>
#include <optional>
#include <vector>

#include "mullion/core/detail/math.h"
#include "mullion/core/detail/view_access.h"
#include "mullion/kernels/copy/copy_job.h"
#include "mullion/windows/detail/pad_map.h"
#include "tests/support/memory.h"
#include "tests/support/random.h"
#include "tests/support/targets.h"

namespace mullion::detail::copy_test {
namespace {

using std::int64_t;

using test::Random;

enum class Layout { dense, pitched, wild };

Index strides_for(const Shape& shape, Layout layout, bool may_repeat, Random& random) {
  std::vector<int> order = random.permutation(shape.rank());
  if (layout != Layout::wild) std::sort(order.rbegin(), order.rend());
  Index strides = shape;
  int64_t next = layout == Layout::wild ? random.pick<int64_t>({1, 1, 2, 3}) : 1;
  for (const int axis : order) {
    strides[axis] = next;
    next *= shape[axis];
    if (layout != Layout::dense) next += random.pick<int64_t>({0, 0, 1, 5});
    if (layout == Layout::wild)
      strides[axis] *= random.pick<int64_t>({1, 1, 1, -1, may_repeat ? 0 : 1});
  }
  return strides;
}

// A view of random bytes, one end of which lies against a page that cannot be touched. All other
// bytes of its pages are canaries.
class Fenced {
 public:
  Fenced(const Shape& shape, const Index& strides, int size, Random& random) {
    int64_t before = 0;
    int64_t span = size;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const int64_t reach = (shape[axis] - 1) * strides[axis] * size;
      before += std::max<int64_t>(-reach, 0);
      span += std::abs(reach);
    }
    const int64_t skew = random.percent(25) ? random.between(1, 63) : 0;
    memory_.emplace(span + skew, test::GuardedBytes::Against::start);
    base_ = memory_->pages().data();
    bytes_ = std::ssize(memory_->pages());
    std::uint64_t noise = random.bits() | 1;
    for (int64_t at = 0; at < bytes_; at += 8) {
      noise ^= noise << 13, noise ^= noise >> 7, noise ^= noise << 17;
      std::memcpy(base_ + at, &noise, 8);
    }
    std::byte* first = base_ + (random.percent(50) ? skew : bytes_ - span - skew);
    const DType types[] = {DType::u8, DType::u16, DType::u32, DType::u64};
    view = AnyView(static_cast<void*>(base_), types[std::countr_zero(0U + size)], shape);
    ViewAccess::strides(view) = strides;
    ViewAccess::data(view) = first + before;
  }

  std::byte* base() const { return base_; }
  std::vector<std::byte> contents() const { return {base_, base_ + bytes_}; }
  void restore(const std::vector<std::byte>& old) const { std::memcpy(base_, old.data(), bytes_); }
  bool holds(const std::vector<std::byte>& expected) const {
    return std::memcmp(base_, expected.data(), bytes_) == 0;
  }

  AnyView view;

 private:
  std::optional<test::GuardedBytes> memory_;
  int64_t bytes_ = 0;
  std::byte* base_ = nullptr;
};

// The definition of a product, from `axis` inwards.
void evaluate(const Product& product, const Box& box, const AnyView& target, const AnyView* source,
              int axis, std::byte* to, const std::byte* from) {
  const int size = size_of(target.dtype());
  if (axis == box.rank()) {
    std::memcpy(to, from, size);
    return;
  }
  const MapAxis& map = product.axes[axis];
  const int64_t to_stride = target.strides()[axis] * size;
  const int64_t from_stride =
      source != nullptr && map.source_axis >= 0 ? source->strides()[map.source_axis] * size : 0;
  const Interval span = box[axis];
  const bool last = axis + 1 == box.rank();
  for (const Run& run : map.runs) {
    for (int64_t r = 0; r < run.repeats; ++r) {
      for (int64_t i = 0; i < run.count; ++i) {
        const int64_t at = run.at + r * run.period + i;
        if (at < span.lo || at >= span.hi) continue;
        const std::byte* element = from + (run.from + r * run.drift + i * run.step) * from_stride;
        if (last) std::memcpy(to + at * to_stride, element, size);
        if (!last) evaluate(product, box, target, source, axis + 1, to + at * to_stride, element);
      }
    }
  }
}

struct Problem {
  std::vector<Shape> sources;
  std::vector<Transfer> transfers;

  void add(IndexMap map) {
    const Box box = box_of(map.domain);
    transfers.push_back({std::move(map), box});
  }
};

// A problem in memory, with what its targets must hold afterwards.
class Trial {
 public:
  Trial(const Problem& problem, int size, Layout from, Layout to, Random& random) {
    for (const Shape& shape : problem.sources) {
      inputs_.push_back(
          std::make_unique<Fenced>(shape, strides_for(shape, from, true, random), size, random));
      sources.push_back(inputs_.back()->view);
    }
    for (const Transfer& transfer : problem.transfers) {
      const Shape& shape = transfer.map.domain;
      outputs_.push_back(
          std::make_unique<Fenced>(shape, strides_for(shape, to, false, random), size, random));
      targets.push_back(outputs_.back()->view);
      before_.push_back(outputs_.back()->contents());
      expected_.push_back(expect(transfer, *outputs_.back()));
    }
  }

  // Also puts the targets back as they were.
  bool is_right() const {
    store_fence();
    bool right = true;
    for (std::size_t k = 0; k < outputs_.size(); ++k) {
      right = right && outputs_[k]->holds(expected_[k]);
      outputs_[k]->restore(before_[k]);
    }
    return right;
  }

  std::vector<AnyView> sources;
  std::vector<AnyView> targets;

 private:
  std::vector<std::byte> expect(const Transfer& transfer, const Fenced& output) const {
    std::vector<std::byte> bytes = output.contents();
    std::byte* to = bytes.data() + (ViewAccess::bytes(output.view) - output.base());
    for (const Product& product : transfer.map.products) {
      const AnyView* source = product.source == Product::fill ? nullptr : &sources[product.source];
      const auto* from = reinterpret_cast<const std::byte*>(&product.fill_bits);
      if (source != nullptr) from = ViewAccess::bytes(*source);
      for (int axis = 0; source != nullptr && axis < source->rank(); ++axis) {
        from += product.origin[axis] * source->strides()[axis] * size_of(source->dtype());
      }
      evaluate(product, transfer.box, output.view, source, 0, to, from);
    }
    return bytes;
  }

  std::vector<std::unique_ptr<Fenced>> inputs_, outputs_;
  std::vector<std::vector<std::byte>> before_, expected_;
};

struct RunAtOnce final : NestSink {
  void take(const Nest& nest) override {
    nest.run();
    ++nests;
  }
  int nests = 0;
};

std::vector<AnyView> displaced(std::vector<AnyView> views, Random& random) {
  for (AnyView& view : views)
    ViewAccess::data(view) = ViewAccess::bytes(view) + random.between(0, 1);
  return views;
}

// Binds elsewhere first, so that `move` is tested too, and runs the tiles in any order.
void run_job(const Problem& problem, const Trial& trial, const CopyJobOptions& options,
             Random& random) {
  const CopyJob job(problem.transfers, options);
  const CopyJob::StatePtr state = job.make_state();
  if (random.percent(50)) {
    job.bind(*state, trial.targets, trial.sources);
  } else {
    job.bind(*state, displaced(trial.targets, random), displaced(trial.sources, random));
    job.move(*state, trial.targets, trial.sources);
  }
  for (const int tile : random.permutation(static_cast<int>(job.tiles()))) {
    job.run(*state, tile, random.percent(50));
  }
}

void run_nests(const Problem& problem, const Trial& trial, bool streaming) {
  RunAtOnce sink;
  for (std::size_t k = 0; k < trial.targets.size(); ++k) {
    const Transfer& transfer = problem.transfers[k];
    plan_copy(transfer.map, transfer.box, trial.targets[k].crop(transfer.box), trial.sources,
              {.streaming = streaming}, sink);
  }
}

void crop_at_random(Problem& problem, Random& random) {
  for (Transfer& transfer : problem.transfers) {
    for (Interval& span : transfer.box) {
      span.lo = random.between(0, span.hi / 3);
      span.hi -= random.between(0, span.hi / 3);
    }
  }
}

void check(const Problem& problem, Random& random) {
  const auto layout = [&] { return static_cast<Layout>(random.pick<int64_t>({0, 0, 0, 0, 1, 2})); };
  const int size = static_cast<int>(random.pick<int64_t>({1, 1, 2, 4, 8}));
  const Layout from = layout();
  const Trial trial(problem, size, from, layout(), random);
  test::for_each_target([&] {
    // A small cache gives small problems many tiles.
    CopyJobOptions options{.element_size = size,
                           .l2_bytes = random.pick<int64_t>({16 << 10, 512 << 10}),
                           .threads = static_cast<int>(random.between(1, 3))};
    if (random.percent(8)) options.tile = {random.between(1, 9), random.between(20, 70)};
    run_job(problem, trial, options, random);
    EXPECT_TRUE(trial.is_right()) << "a job";
    run_nests(problem, trial, random.percent(50));
    EXPECT_TRUE(trial.is_right()) << "nests";
  });
}

void check_many(int count, Problem (*make)(Random&)) {
  for (int seed = 0; seed < count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Problem problem = make(random);
    if (random.percent(20)) crop_at_random(problem, random);
    check(problem, random);
  }
}

// Short and long axes in any order, of about `budget` elements at most.
Shape random_shape(int rank, int64_t budget, Random& random) {
  Shape shape = Shape::filled(rank, 1);
  for (const int axis : random.permutation(rank)) {
    const int64_t extent =
        random.pick<int64_t>({1, 2, 3, 3, 4, 5, 8, 17, 64, random.between(6, 40),
                              random.between(40, 300), random.between(300, 3000)});
    shape[axis] = std::min(extent, budget);
    budget /= shape[axis];
  }
  return shape;
}

Product whole(const Shape& shape, int source) {
  Product product{.source = source, .origin = Index::filled(shape.rank(), 0)};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    product.axes.push_back({axis, {{.count = shape[axis]}}});
  }
  return product;
}

void permute(IndexMap& map, Random& random) {
  const IndexMap old = map;
  const std::vector<int> order = random.permutation(map.domain.rank());
  for (int axis = 0; axis < map.domain.rank(); ++axis) {
    map.domain[axis] = old.domain[order[axis]];
    for (std::size_t k = 0; k < map.products.size(); ++k) {
      map.products[k].axes[axis] = old.products[k].axes[order[axis]];
    }
  }
}

Problem random_pad(Random& random) {
  const Shape shape = random_shape(static_cast<int>(random.between(1, 4)), 6000, random);
  const auto mode = static_cast<Mode>(
      random.pick<int64_t>({int(Mode::constant), int(Mode::constant), int(Mode::edge),
                            int(Mode::reflect), int(Mode::symmetric), int(Mode::wrap)}));
  const bool spread = mode == Mode::constant && random.percent(50);
  Padding pads;
  Index interior;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t most = random.pick<int64_t>({0, 0, 2, 2, shape.rank() < 3 ? 90 : 4});
    pads.push_back({random.between(0, most), random.between(0, most)});
    if (spread) interior.push_back(random.pick<int64_t>({0, 0, 1, 2}));
  }
  Problem problem{{shape}};
  problem.add(pad_map(shape, pads, PerAxis<Mode>::filled(shape.rank(), mode),
                      random.bits() >> random.pick<int64_t>({0, 56}), interior));
  if (random.percent(16)) permute(problem.transfers[0].map, random);
  problem.transfers[0].box = box_of(problem.transfers[0].map.domain);
  return problem;
}

Problem random_slice(Random& random) {
  const Shape shape = random_shape(static_cast<int>(random.between(1, 4)), 30000, random);
  IndexMap map{shape, {whole(shape, 0)}};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t step = random.pick<int64_t>({1, 1, 1, 2, 3, 4, 7, -1, -1, -2, 0});
    const int64_t skipped = std::min(random.pick<int64_t>({0, 0, 1}), shape[axis] - 1);
    map.domain[axis] = ceil_div(shape[axis] - skipped, std::max<int64_t>(std::abs(step), 1));
    map.products[0].axes[axis].runs = {
        {0, map.domain[axis], step < 0 ? shape[axis] - 1 - skipped : skipped, step}};
  }
  Problem problem{{shape}};
  problem.add(map);
  return problem;
}

Problem random_transpose(Random& random) {
  const Shape shape =
      random_shape(static_cast<int>(random.pick<int64_t>({2, 2, 3, 3, 4, 8})), 40000, random);
  IndexMap map{shape, {whole(shape, 0)}};
  permute(map, random);
  Problem problem{{shape}};
  problem.add(map);
  return problem;
}

// Planes of many strips, with elements of several numbers, and pitches that are odd or collide.
Problem random_large_transpose(Random& random) {
  const int64_t element = random.pick<int64_t>({1, 1, 1, 1, 3, 3, 5, 6, 7, 16});
  const int64_t rows = random.pick<int64_t>({8, 17, 33, 64, 256, random.between(32, 700)});
  const int64_t most = std::max<int64_t>(60000 / element / rows, 8);
  const int64_t columns =
      std::min(random.pick<int64_t>({9, 17, 64, 1024, random.between(8, 700)}), most);
  const Shape shape = {rows, columns, element};
  IndexMap map{{columns, rows, element}, {whole(shape, 0)}};
  std::swap(map.products[0].axes[0], map.products[0].axes[1]);
  Problem problem{{shape}};
  if (random.percent(33) && element == 1) problem.sources[0][1] = round_up(columns, 1024);
  problem.add(map);
  return problem;
}

// Planes of several panels each way. Some have a middle axis that continues their source lines.
Problem random_panels(Random& random) {
  const int64_t element = random.pick<int64_t>({1, 1, 1, 2, 3, 3, 5, 6, 7, 9, 17});
  const int64_t rows = random.pick<int64_t>({64, 65, 256, 319, 320, 1024, random.between(32, 700)});
  const int64_t middle = random.pick<int64_t>({1, 1, 2, 7});
  const int64_t columns = ceil_div(random.between(70000, 140000), rows * middle * element);
  const Shape shape = {rows, middle, columns, element};
  IndexMap map{{columns, middle, rows, element}, {whole(shape, 0)}};
  std::swap(map.products[0].axes[0], map.products[0].axes[2]);
  for (const int axis : {0, 2}) {
    if (!random.percent(25)) continue;
    map.products[0].axes[axis].runs = {{0, map.domain[axis], map.domain[axis] - 1, -1}};
  }
  Problem problem{{shape}};
  problem.add(map);
  return problem;
}

// Constant pads that are large enough to be staged, most of them with gaps between the elements.
Problem random_frame(Random& random) {
  Shape shape = {random.between(1, 3), 1, random.between(20, 700), random.pick<int64_t>({1, 1, 3})};
  shape[1] = 40000 / (shape[0] * shape[2] * shape[3]);
  if (random.percent(25)) std::swap(shape[0], shape[1]);
  Padding pads;
  for (int axis = 0; axis < 3; ++axis) pads.push_back({random.between(0, 2), random.between(0, 2)});
  pads.push_back({0, random.pick<int64_t>({0, 0, 0, 1})});
  const Index interior = {0, random.between(0, 2), random.pick<int64_t>({0, 1, 1, 2}), 0};
  Problem problem{{shape}};
  problem.add(
      pad_map(shape, pads, PerAxis<Mode>::filled(4, Mode::constant), random.bits(), interior));
  return problem;
}

// Each phase of a grid's cells as a plane of its own, in an order that is regular or not.
Problem random_space_to_depth(Random& random) {
  const int cell = static_cast<int>(random.between(2, 3));
  const int64_t rows = random.between(1, 20);
  const int64_t columns = random.between(1, 150);
  Problem problem{{{rows * cell, columns * cell}}};
  IndexMap map{{cell * cell, rows, columns}};
  std::vector<int> order = random.permutation(cell * cell);
  if (!random.percent(33)) std::sort(order.begin(), order.end());
  for (int k = 0; k < cell * cell; ++k) {
    map.products.push_back({.source = 0,
                            .origin = {order[k] % cell, order[k] / cell},
                            .axes = {{-1, {{.at = k}}},
                                     {0, {{.count = rows, .step = cell}}},
                                     {1, {{.count = columns, .step = cell}}}}});
  }
  problem.add(map);
  return problem;
}

// The shapes of the parts of a tensor that is cut along `axis`.
std::vector<Shape> random_parts(int& axis, Random& random) {
  if (random.percent(15)) {
    axis = 1;
    const int64_t count = random.pick<int64_t>({33, 64});
    const int64_t width = random.pick<int64_t>({1, 3, 5, 17});
    return std::vector<Shape>(count, {random.between(70000, 90000) / count / width, width});
  }
  const int64_t count = random.pick<int64_t>({2, 2, 3, 3, 4, 5, 9, 17, 64, 70});
  const int64_t width = random.pick<int64_t>({1, 1, 1, 2, 3, 4, 17, 0});
  Shape shape =
      random_shape(static_cast<int>(random.between(1, 2)), 16000 / count / (width + 1), random);
  shape.push_back(1);
  axis =
      random.percent(25) ? static_cast<int>(random.between(0, shape.rank() - 1)) : shape.rank() - 1;
  std::vector<Shape> parts(count, shape);
  for (Shape& part : parts) part[axis] = width > 0 ? width : random.between(1, 4);
  return parts;
}

Problem random_split(Random& random) {
  int axis = 0;
  Problem problem;
  const std::vector<Shape> parts = random_parts(axis, random);
  const bool drops_parts = random.percent(25);
  int64_t at = 0;
  for (const Shape& part : parts) {
    IndexMap map{part, {whole(part, 0)}};
    map.products[0].origin[axis] = at;
    if (at == 0 || !drops_parts || random.percent(50)) problem.add(map);
    at += part[axis];
  }
  problem.sources = {parts[0]};
  problem.sources[0][axis] = at;
  return problem;
}

Problem random_concat(Random& random) {
  int axis = 0;
  Problem problem{random_parts(axis, random)};
  const bool leaves_holes = random.percent(25);
  IndexMap map{problem.sources[0]};
  map.domain[axis] = 0;
  for (int k = 0; k < std::ssize(problem.sources); ++k) {
    Product product = whole(problem.sources[k], k);
    product.axes[axis].runs[0].at = map.domain[axis];
    map.domain[axis] += problem.sources[k][axis];
    if (!leaves_holes || random.percent(50)) map.products.push_back(product);
  }
  problem.add(map);
  return problem;
}

// Runs with any steps, repeats and drifts, with holes between them, on any source axes.
Problem random_runs(Random& random) {
  const int rank = static_cast<int>(random.between(0, max_rank));
  const int64_t most = rank < 3 ? 12 : 2;
  Shape source = Shape::filled(static_cast<int>(random.between(1, 3)), 1);
  IndexMap map{{}, {{.source = 0, .origin = Index::filled(source.rank(), 0)}}};
  for (int axis = 0; axis < rank; ++axis) {
    MapAxis along{static_cast<int>(random.between(-1, source.rank() - 1))};
    int64_t at = 0;
    int64_t furthest = 0;
    for (int64_t left = random.between(1, rank < 5 ? 3 : 1); left > 0; --left) {
      Run run{at, random.between(1, most), 0, random.between(-2, 2), random.between(1, most)};
      run.period = run.count + random.pick<int64_t>({0, 0, rank < 6 ? 1 : 0});
      run.drift = random.between(-2, 2);
      run.from = std::abs(run.step) * (run.count - 1) + std::abs(run.drift) * (run.repeats - 1);
      furthest = std::max(furthest, 2 * run.from);
      at = run.span().hi;
      along.runs.push_back(run);
    }
    if (along.source_axis >= 0) source[along.source_axis] += furthest;
    map.domain.push_back(at);
    map.products[0].axes.push_back(along);
  }
  Problem problem{{source}};
  problem.add(map);
  return problem;
}

TEST(CopyEngine, PadsInEveryMode) { check_many(500, random_pad); }
TEST(CopyEngine, SlicesWithAnyStep) { check_many(500, random_slice); }
TEST(CopyEngine, Transposes) { check_many(500, random_transpose); }
TEST(CopyEngine, TransposesLargePlanes) { check_many(300, random_large_transpose); }
TEST(CopyEngine, TransposesAndRotatesInPanels) { check_many(150, random_panels); }
TEST(CopyEngine, SpreadsElementsOverAConstant) { check_many(50, random_frame); }
TEST(CopyEngine, MovesSpaceToDepth) { check_many(100, random_space_to_depth); }
TEST(CopyEngine, SplitsIntoNarrowParts) { check_many(300, random_split); }
TEST(CopyEngine, ConcatenatesNarrowParts) { check_many(300, random_concat); }
TEST(CopyEngine, FollowsAnyRunsAtAnyRank) { check_many(300, random_runs); }

// Such planes go in strips, so every height of the last strip is tried.
TEST(CopyEngine, TransposesAnyNumberOfRowsOfFewPixels) {
  for (int64_t rows = 8; rows <= 72; ++rows) {
    for (const Shape& shape : {Shape{rows, 7, 3}, Shape{rows, 5, 5}, Shape{rows, 40, 3}}) {
      Problem problem{{shape}};
      Product product = whole(shape, 0);
      std::swap(product.axes[0], product.axes[1]);
      problem.add({{shape[1], rows, shape[2]}, {product}});
      for (const int size : {1, 2, 4, 8}) {
        Random random(rows);
        const Trial trial(problem, size, Layout::dense, Layout::dense, random);
        run_nests(problem, trial, false);
        ASSERT_TRUE(trial.is_right()) << shape << " of " << size << " bytes";
      }
    }
  }
}

TEST(CopyEngine, CopiesBetweenViewsOfAnyStrides) {
  for (int seed = 0; seed < 200; ++seed) {
    Random random(seed);
    const Shape shape = random_shape(seed % (max_rank + 1), 4000, random);
    Problem problem{{shape}};
    problem.add({shape, {whole(shape, 0)}});
    const Trial trial(problem, 1 << seed % 4, Layout::wild, Layout::wild, random);
    plan_copy(trial.targets[0], trial.sources[0], {.streaming = random.percent(50)}).run();
    ASSERT_TRUE(trial.is_right()) << seed;
  }
}

TEST(CopyEngine, KeptNestRunsAgainAfterItsPointersMove) {
  std::vector<std::uint16_t> cache(3 * 4 * 2);
  const std::vector<std::uint16_t> token = {1, 2, 3, 4, 5, 6};
  Nest nest = plan_copy(View<std::uint16_t>(cache.data(), {3, 2}, {8, 1}),
                        View<const std::uint16_t>(token.data(), {3, 2}));
  nest.to += 3 * 2 * sizeof(std::uint16_t);
  nest.run();
  EXPECT_EQ(cache, (std::vector<std::uint16_t>{0, 0, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0,
                                               0, 0, 3, 4, 0, 0, 0, 0, 0, 0, 5, 6}));
}

TEST(CopyEngine, FillsABorderInPlaceWithoutCopyingTheInterior) {
  std::vector<int> row = {0, 1, 2, 3, 0};
  const IndexMap map = pad_map({3}, {{1, 1}}, {Mode::wrap}, 0);
  const AnyView sources[] = {View<int>(row.data() + 1, {3})};
  RunAtOnce sink;
  plan_copy(map, {{1, 4}}, sources[0], sources, {.skip_identity = true}, sink);
  EXPECT_EQ(sink.nests, 0);
  plan_copy(map, {{0, 5}}, View<int>(row.data(), {5}), sources, {.skip_identity = true}, sink);
  EXPECT_EQ(row, (std::vector<int>{3, 1, 2, 3, 1}));
}

}  // namespace
}  // namespace mullion::detail::copy_test
