// The ops scatter_add and histogram. Threads share a scatter in one of two ways, by its shapes:
//
// - By values. The scatter is a carried reduction, and each block of values has a copy of the whole
//   result. Its indices are never stored, but it takes many more values than results.
// - By results. Each tile is a fixed part of the result, and goes through all the values for those
//   that are its own. That costs little if the parts are told apart by an index that is the same
//   for whole rows, as in a bilateral grid, or if they are so large that their cache misses
//   dominate.
#include <algorithm>
#include <utility>

#include "mullion/core/detail/text.h"
#include "mullion/kernels/reduce/reduce.h"
#include "mullion/kernels/scatter/scatterer.h"
#include "mullion/windows/detail/broadcast.h"

namespace mullion::detail {
namespace {

constexpr double scattered_value_ns = 0.4;
// A result up to this size is cheap to copy for each block.
constexpr std::int64_t small_result = 1 << 14;

PerAxis<DType> index_types(std::span<const Value> indices) {
  PerAxis<DType> types;
  for (const Value& index : indices) {
    const Type type = index.type();
    if (is_float(type.dtype) || type.dtype == DType::boolean || type.quant) {
      fail(ErrorCode::invalid_argument, "indices are plain integers, but got ", describe(index),
           "; cast it first");
    }
    types.push_back(type.dtype);
  }
  return types;
}

class ScatterBuilder {
 public:
  ScatterBuilder(const OpArgs& args, const Type& type, const Shape& shape, bool counts)
      : args_(args),
        indices_(args.inputs().last(shape.rank())),
        result_{type, shape, whole(shape.rank())},
        domain_(broadcast_shape(args.inputs())),
        scatterer_(domain_, type.dtype, index_types(indices_), counts) {}

  Operation build() const {
    if (volume(domain_) == 0 || volume(result_.shape) == 0)
      return zeros_operation(args_, result_.type, result_.shape);
    const int row_axis = axis_told_by_rows();
    if (volume(result_.shape) <= small_result) return by_values();
    if (row_axis >= 0) return by_results(row_axis, 8);
    if (volume(domain_) / 8 >= volume(result_.shape)) return by_values();
    const auto longest = std::max_element(result_.shape.begin(), result_.shape.end());
    return by_results(static_cast<int>(longest - result_.shape.begin()),
                      std::clamp<std::int64_t>(volume(result_.shape) >> 21, 1, 4));
  }

 private:
  // The longest axis of the result whose index varies, but not along runs; or -1.
  int axis_told_by_rows() const {
    int best = -1;
    for (int k = 0; k < std::ssize(indices_); ++k) {
      const Shape shape = indices_[k].shape();
      const int along = scatterer_.run_axis - (scatterer_.rank - shape.rank());
      if (volume(shape) == 1 || (along >= 0 && shape[along] > 1)) continue;
      if (result_.shape[k] > (best < 0 ? 1 : result_.shape[best])) best = k;
    }
    return best;
  }

  Operation by_values() const {
    const std::int64_t results = volume(result_.shape);
    Kernel kernel{.writes = {result_}, .domain = domain_, .run = scatterer_};
    for (const Value& input : args_.inputs())
      kernel.reads.push_back(broadcast_read(input.shape(), domain_));
    for (int axis = 0; axis < domain_.rank(); ++axis) kernel.options.unsplit_axes.push_back(axis);
    kernel.options.scratch_bytes = Scatterer::scratch_bytes(results);
    kernel.options.cost = scattered_value_ns;
    Operation operation = compute(args_, std::move(kernel));
    auto& whole = std::get<Compute>(operation.body);

    Write partial = result_;
    if (is_float(partial.type.dtype)) partial.type = DType::f64;
    const std::int64_t least = std::max((1 << 16) / std::ssize(args_.inputs()), 4 * results);
    const Shape block =
        choose_block({.domain = domain_,
                      .carried = PerAxis<bool>::filled(domain_.rank(), true),
                      .least = least,
                      .most = std::min(4 * least, volume(domain_) / 4),
                      .partial_bytes = checked_mul(results, size_of(partial.type.dtype))});
    const Shape counts = count_blocks(domain_, block);
    const auto cut = std::count_if(counts.begin(), counts.end(), [](auto n) { return n > 1; });
    if (cut == 0 || cut + result_.shape.rank() > max_rank) return operation;

    Carry carry = run_on_each_block(whole, {&partial, 1}, block);
    auto reduced = PerAxis<bool>::filled(carry.partials[0].shape.rank(), false);
    std::fill_n(reduced.begin(), cut, true);
    carry.parts[1].compute = sum_kernel({carry.partials[0].shape, reduced, false},
                                        partial.type.dtype, result_.type.dtype);
    whole.carry = std::make_shared<const Carry>(std::move(carry));
    return operation;
  }

  Operation by_results(int axis, std::int64_t parts) const {
    Shape part = result_.shape;
    part[axis] = ceil_div(part[axis], parts);
    Kernel kernel{.writes = {{result_.type, result_.shape}},
                  .options = {.step = part, .max_tile = part},
                  .run = scatterer_};
    for (const Value& input : args_.inputs()) kernel.reads.push_back({whole(input.shape().rank())});
    kernel.options.scratch_bytes = Scatterer::scratch_bytes(volume(part));
    kernel.options.cost = 1 + 2 * scattered_value_ns * static_cast<double>(volume(domain_)) /
                                  static_cast<double>(volume(result_.shape));
    return compute(args_, std::move(kernel));
  }

  const OpArgs& args_;
  std::span<const Value> indices_;
  Write result_;
  Shape domain_;
  Scatterer scatterer_;
};

}  // namespace

Operation scatter_add_op(OpArgs& args) {
  const Shape shape = read_shape(args, "shape");
  if (std::ssize(args.inputs()) != 1 + shape.rank()) {
    fail(ErrorCode::invalid_argument, "needs the values, and an index for each axis of ", shape,
         ", which is ", 1 + shape.rank(), " inputs, but has ", args.inputs().size());
  }
  const Value& values = args.input(0);
  expect_arithmetic(values);
  if (is_half(values)) return {.in_f32 = true};
  return ScatterBuilder(args, values.type(), shape, false).build();
}

Operation histogram_op(OpArgs& args) {
  args.expect_inputs(1);
  const std::int64_t bins = args.integer("bins");
  if (bins < 1) fail(ErrorCode::invalid_argument, "needs at least 1 bin, but has ", bins);
  if (is_float(args.input(0).type().dtype)) {
    fail(ErrorCode::invalid_argument, "it counts integers, but got ", describe(args.input(0)),
         "; give it a range, or cast it");
  }
  return ScatterBuilder(args, DType::i64, {bins}, true).build();
}

OpFamily scatter_family() {
  using enum FieldKind;
  return {{"scatter_add",
           scatter_add_op,
           "values indices...",
           {{"shape", integers}},
           "Adds each value into zeros, at its indices: an integer tensor for each axis of "
           "`shape`. All are broadcast together. A value with an index outside is dropped."},
          {"histogram",
           histogram_op,
           "x",
           {{"bins", integer}},
           "How often each integer from 0 to bins - 1 occurs, as i64."}};
}

}  // namespace mullion::detail
