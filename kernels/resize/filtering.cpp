// One pass for each axis, each from a table of weights. A tile is cut into blocks whose
// intermediates stay in L2, so scratch does not grow with the tile. The tables say which inputs a
// block needs, and each pass computes just what the next one reads.
#include "mullion/kernels/resize/filtering.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "mullion/core/detail/text.h"
#include "mullion/core/detail/view_access.h"
#include "mullion/core/detail/walk.h"
#include "mullion/kernels/resize/resample.h"

namespace mullion::detail {
namespace {

constexpr double intermediate_bytes = 256 << 10;  // For one block, unless windows are huge.
constexpr double cached_input_bytes = 1 << 20;
// From this length on, rows of intermediates are padded to whole lines, so by at most a quarter.
constexpr std::int64_t least_padded_row = 4 * cache_line;

class FilterChain {
 public:
  using Tables = std::vector<WeightTable>;

  FilterChain(std::vector<FilteredAxis> axes, DType dtype, const Shape& input)
      : axes_(std::move(axes)), dtype_(dtype), element_(size_of(dtype)), shape_(input) {
    for (const auto& [axis, filter] : axes_) {
      const double before = elements_of(shape_);
      shape_[axis] = filter.outputs();
      add_pass(ResamplePass(filter, dtype, shape_, axis), filter, before);
    }
    passes_[0].fetches = elements_of(input) * element_ > cached_input_bytes;
    largest_block_ = shape_;
    for (const auto& [axis, filter] : axes_) {
      largest_block_[axis] = WeightTable::capacity(filter, dtype);
    }
    choose_proportions();
    const double least = intermediate_of(Shape::filled(shape_.rank(), 1));
    budget_ = std::max(intermediate_bytes, std::min(64 * least, least + 16 * intermediate_bytes));
    const double bytes = 1.25 * std::min(budget_, intermediate_of(largest_block_));
    if (bytes > 0x1p60) fail(ErrorCode::limit, "the window's size overflows 63 bits");
    buffer_bytes_ = round_up(static_cast<std::int64_t>(bytes), cache_line);
  }

  double cost() const { return ns_ / elements_of(shape_); }
  // The passes' own scratch, and then up to two buffers, which intermediates take in turn.
  std::int64_t scratch_bytes() const {
    return own_bytes_ + buffer_bytes_ * std::min<std::int64_t>(std::ssize(passes_) - 1, 2);
  }

  std::shared_ptr<Tables> make_tables() const {
    auto tables = std::make_shared<Tables>();
    tables->reserve(axes_.size());
    for (const FilteredAxis& axis : axes_) tables->emplace_back(axis.filter, dtype_);
    return tables;
  }

  void run(const Call& call) const {
    const Shape extents = block_within(shape_of(call.tile));
    Box blocks = call.tile;
    for (int axis = 0; axis < blocks.rank(); ++axis) {
      blocks[axis] = {0, ceil_div(call.tile[axis].extent(), extents[axis])};
    }
    for_each_index(blocks, [&](const Index& index) {
      Box block = call.tile;
      for (int axis = 0; axis < block.rank(); ++axis) {
        const std::int64_t lo = block[axis].lo + index[axis] * extents[axis];
        block[axis] = {lo, lo + std::min(extents[axis], block[axis].hi - lo)};
      }
      run_block(call, block);
    });
  }

 private:
  static double elements_of(const Shape& shape) {
    double count = 1;
    for (const std::int64_t extent : shape) count *= static_cast<double>(extent);
    return count;
  }

  // `shape_` is the pass's output, and `inputs` the elements of its input.
  void add_pass(const ResamplePass& pass, const AxisFilter& filter, double inputs) {
    constexpr double tap_ns = 0.025;  // For each byte, like the next.
    constexpr double turn_ns = 0.06;
    const double outputs = elements_of(shape_);
    ns_ += element_ * outputs * static_cast<double>(filter.span(1) + 1) * tap_ns;
    if (pass.pixel > 0) ns_ += element_ * (inputs + outputs) * turn_ns;
    own_bytes_ = std::max(own_bytes_, pass.scratch_bytes);
    passes_.push_back(pass);
  }

  // A good block has long rows, enough of them to turn, and little halo to compute twice.
  void choose_proportions() {
    proportions_ = PerAxis<double>::filled(shape_.rank(), 1);
    double row = 4096.0 / element_;
    double rows = 2 * most_turned_lines;
    for (int axis = shape_.rank() - 1; axis >= 0; --axis) {
      double& left = row > short_pixel ? row : rows;
      proportions_[axis] = std::max(left, 1.0);
      left = &left == &row && shape_[axis] >= 32 ? 1 : left / static_cast<double>(shape_[axis]);
    }
    for (std::size_t k = 1; k < axes_.size(); ++k) {
      const AxisWindow& window = axes_[k].filter.window();
      const double halo = static_cast<double>(window.size) * window.divisor / window.scale - 1;
      proportions_[axes_[k].axis] = std::max(proportions_[axes_[k].axis], 32 * halo);
    }
  }

  // The bytes of the largest intermediate for a block.
  double intermediate_of(Shape block) const {
    double most = 0;
    for (std::size_t k = axes_.size() - 1; k > 0; --k) {
      block[axes_[k].axis] = axes_[k].filter.span(block[axes_[k].axis]);
      most = std::max(most, elements_of(block) * element_);
    }
    return most;
  }

  Shape block_within(Shape block) const {
    for (int axis = 0; axis < block.rank(); ++axis) {
      block[axis] = std::min(block[axis], largest_block_[axis]);
    }
    const auto excess = [&](int axis) {
      return block[axis] > 1 ? static_cast<double>(block[axis]) / proportions_[axis] : 0;
    };
    while (intermediate_of(block) > budget_) {
      int longest = 0;
      for (int axis = 1; axis < block.rank(); ++axis) {
        if (excess(axis) > excess(longest)) longest = axis;
      }
      const std::int64_t half = ceil_div(block[longest], 2);
      block[longest] = round_up(half, block[longest] > most_turned_lines ? most_turned_lines : 1);
    }
    return block;
  }

  Index intermediate_strides(const Box& box) const {
    Index strides = Index::filled(box.rank(), 1);
    for (int axis = box.rank() - 1; axis > 0; --axis) {
      const std::int64_t row = strides[axis] * box[axis].extent();
      const bool padded = row * element_ >= least_padded_row;
      strides[axis - 1] = padded ? round_up(row, cache_line / element_) : row;
    }
    return strides;
  }

  void run_block(const Call& call, const Box& block) const {
    Tables& tables = *static_cast<Tables*>(call.state);
    std::array<AxisWeights, max_rank> weights;
    Box box = block;
    for (std::size_t k = 0; k < passes_.size(); ++k) {
      weights[k] = tables[k].cover(block[passes_[k].axis]);
      box[passes_[k].axis] = weights[k].inputs;
    }
    const std::byte* in = address(call.inputs[0], corner_of(box));
    Index in_strides = call.inputs[0].strides();
    for (std::size_t k = 0; k < passes_.size(); ++k) {
      const bool last = k + 1 == passes_.size();
      box[passes_[k].axis] = block[passes_[k].axis];
      const Index out_strides = last ? call.outputs[0].strides() : intermediate_strides(box);
      std::byte* out = last ? address(call.outputs[0], corner_of(box))
                            : call.scratch.data() + own_bytes_ + k % 2 * buffer_bytes_;
      passes_[k].run({.box = {box.begin(), box.end()},
                      .in = in,
                      .in_strides = in_strides.begin(),
                      .out = out,
                      .out_strides = out_strides.begin(),
                      .scratch = call.scratch.data(),
                      .stream = last && call.streaming != 0},
                     weights[k]);
      in = out;
      in_strides = out_strides;
    }
  }

  std::vector<FilteredAxis> axes_;
  std::vector<ResamplePass> passes_;  // One for each.
  DType dtype_;
  int element_;
  Shape shape_;          // Of the result.
  Shape largest_block_;  // That the tables hold.
  PerAxis<double> proportions_;
  double budget_ = 0;  // For an intermediate, in bytes.
  double ns_ = 0;
  std::int64_t own_bytes_ = 0;
  std::int64_t buffer_bytes_ = 0;
};

// The axes of a short pixel. It costs as much to compute some of its elements as all of them.
std::vector<int> short_pixel_axes(const Shape& shape, int innermost) {
  std::vector<int> axes;
  std::int64_t elements = 1;
  for (int axis = innermost + 1; axis < shape.rank(); ++axis) {
    if (shape[axis] > short_pixel / elements) return {};
    elements *= shape[axis];
    axes.push_back(axis);
  }
  return axes;
}

// The tables hold the edge's taps already, so the engine need not stage a border for them.
void declare_taps(Access& read, const FilteredAxis& filtered) {
  const AxisFilter& filter = filtered.filter;
  Axis& axis = read.axes[filtered.axis];
  read.loose |= filter.antialiases();
  const bool meets_input =
      axis.first(0) + axis.size > 0 && axis.first(filter.outputs() - 1) < filter.inputs();
  if (meets_input) axis.clipped_to = filter.inputs();
}

}  // namespace

Operation filtering_operation(const OpArgs& args, const std::vector<FilteredAxis>& axes) {
  const Value& x = args.input(0);
  Shape shape = x.shape();
  Read read{AccessWindow::filled(shape.rank(), {}), Border::edge()};
  std::vector<FilteredAxis> working;
  int innermost = 0;
  for (const FilteredAxis& axis : axes) {
    shape[axis.axis] = axis.filter.outputs();
    read.window[axis.axis] = axis.filter.window();
    if (axis.filter.is_identity() && !(working.empty() && &axis == &axes.back())) continue;
    working.push_back(axis);
    innermost = std::max(innermost, axis.axis);
  }
  volume(shape);
  const auto chain = std::make_shared<FilterChain>(std::move(working), x.type().dtype, x.shape());
  // Not nested in the kernel's braces, where GCC 12 destroys it twice if a later field throws.
  const KernelOptions options{.unsplit_axes = short_pixel_axes(shape, innermost),
                              .scratch_bytes = chain->scratch_bytes(),
                              .cost = chain->cost(),
                              .make_state = [chain] { return chain->make_tables(); }};
  Operation operation = compute(args, {.reads = {read},
                                       .writes = {{.type = x.type(), .shape = shape}},
                                       .options = options,
                                       .run = [chain](const Call& call) { chain->run(call); }});
  auto& declared = std::get<Compute>(operation.body);
  for (const FilteredAxis& axis : axes) declare_taps(declared.reads[0], axis);
  if (innermost > 0) declared.band = {innermost - 1, 2 * most_turned_lines};
  return operation;
}

}  // namespace mullion::detail
