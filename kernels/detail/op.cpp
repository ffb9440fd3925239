#include "mullion/kernels/detail/op.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "mullion/core/detail/element_bits.h"
#include "mullion/core/detail/text.h"

namespace mullion::detail {
namespace {

// In the order of Mode.
constexpr std::array<std::string_view, 6> border_names = {"undefined", "constant",  "edge",
                                                          "reflect",   "symmetric", "wrap"};

int position_among(const std::string& word, std::string_view field,
                   std::span<const std::string_view> choices) {
  const std::string lower = lower_case(word);
  const auto found = std::find(choices.begin(), choices.end(), lower);
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  std::string all;
  for (const std::string_view choice : choices) all += (all.empty() ? "" : ", ") + quote(choice);
  fail(ErrorCode::invalid_argument, "field ", quote(field), " needs one of ", all, ", but has ",
       quote(word), suggestion(lower, choices));
}

}  // namespace

Operation compute(const OpArgs& args, Kernel kernel) {
  std::vector<const TensorInfo*> inputs;
  inputs.reserve(args.inputs().size());
  for (const Value& input : args.inputs()) inputs.push_back(&GraphAccess::info(input));
  std::vector<NewTensor> outputs;
  outputs.reserve(kernel.writes.size());
  for (const Write& write : kernel.writes) outputs.push_back({{}, write.type, write.shape});
  return {resolve(std::move(kernel), inputs), std::move(outputs)};
}

Operation expression_operation(const OpArgs& args, Expression expression, std::vector<Read> reads,
                               const Type& type, const Shape& shape) {
  Operation operation = compute(args, {.reads = std::move(reads),
                                       .writes = {{.type = type, .shape = shape}},
                                       .domain = shape,
                                       .run = [](const Call& /*call*/) {}});
  auto& made = std::get<Compute>(operation.body);
  made.kernel.run = nullptr;
  set_expression(made, std::move(expression));
  return operation;
}

std::string describe(const Value& value) { return describe(GraphAccess::info(value)); }

void add_border(Attributes& attributes, std::string field, const Border& border) {
  Attribute::List modes;
  for (const Mode mode : border.modes) modes.emplace_back(text(mode));
  attributes.emplace_back(std::move(field), modes.size() == 1 ? modes.front() : Attribute(modes));
  if (border.value) attributes.emplace_back("value", *border.value);
}

void expect_entries(std::string_view field, std::size_t found, std::size_t count) {
  if (found == count) return;
  fail(ErrorCode::invalid_argument, "field ", quote(field), " needs ", count,
       count == 1 ? " entry" : " entries", ", one for each axis, but has ", found);
}

int checked_axis(std::int64_t axis, const Value& x) {
  const int rank = GraphAccess::info(x).shape.rank();
  if (axis < -rank || axis >= rank) {
    fail(ErrorCode::invalid_argument, "axis ", axis, " is out of range for ", describe(x),
         ", which has ", rank, rank == 1 ? " axis" : " axes");
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> distinct_axes(std::span<const std::int64_t> given, const Value& x) {
  std::vector<int> axes;
  for (const std::int64_t entry : given) {
    const int axis = checked_axis(entry, x);
    if (std::find(axes.begin(), axes.end(), axis) != axes.end()) {
      fail(ErrorCode::invalid_argument, "axis ", axis, " of ", describe(x), " is repeated",
           entry < 0 ? text(", as ", entry) : "");
    }
    axes.push_back(axis);
  }
  return axes;
}

std::vector<int> read_axes(OpArgs& args, const Value& x, std::size_t count) {
  if (args.has("axes")) return distinct_axes(read_per_axis(args, "axes", count, 0), x);
  const int rank = GraphAccess::info(x).shape.rank();
  if (std::cmp_greater(count, rank)) {
    fail(ErrorCode::invalid_argument, "its lists are for ", count, count == 1 ? " axis" : " axes",
         ", but ", describe(x), " has ", rank);
  }
  std::vector<int> axes(count);
  std::iota(axes.begin(), axes.end(), rank - static_cast<int>(count));
  return axes;
}

std::vector<std::int64_t> read_per_axis(OpArgs& args, std::string_view field, std::size_t count,
                                        std::int64_t fallback) {
  if (!args.has(field)) return std::vector<std::int64_t>(count, fallback);
  std::vector<std::int64_t> values = args.integers(field);
  expect_entries(field, values.size(), count);
  return values;
}

Shape read_shape(OpArgs& args, std::string_view field, std::int64_t least) {
  const std::vector<std::int64_t> extents = args.integers(field);
  if (extents.size() > max_rank) {
    fail(ErrorCode::limit, "field ", quote(field), " has ", extents.size(),
         " entries, but a tensor's rank is at most ", max_rank);
  }
  const Shape shape(extents);
  for (const std::int64_t extent : shape) {
    if (extent >= least) continue;
    fail(ErrorCode::invalid_argument, "field ", quote(field), " is ", shape, ", but an extent of ",
         extent, " is not possible");
  }
  return shape;
}

std::vector<Margin> read_margins(OpArgs& args, std::string_view field) {
  std::vector<Margin> margins;
  for (const Attribute& entry : as_list(args.get(field), field)) {
    const auto* pair = std::get_if<Attribute::List>(&entry.value);
    if (pair == nullptr || pair->size() != 2) {
      fail(ErrorCode::invalid_argument, "field ", quote(field),
           " needs a [before, after] pair for each axis, such as [[1, 1], [0, 2]], but entry ",
           margins.size(), " is not a pair");
    }
    margins.push_back({as_integer(pair->front(), field), as_integer(pair->back(), field)});
  }
  return margins;
}

std::vector<Mode> read_modes(OpArgs& args, std::string_view field, std::size_t count) {
  const auto mode_of = [&](const Attribute& name) {
    return static_cast<Mode>(position_among(as_word(name, field), field, border_names));
  };
  const Attribute& given = args.get(field);
  const auto* list = std::get_if<Attribute::List>(&given.value);
  if (list == nullptr) return std::vector<Mode>(count, mode_of(given));
  expect_entries(field, list->size(), count);
  std::vector<Mode> modes(count);
  std::transform(list->begin(), list->end(), modes.begin(), mode_of);
  return modes;
}

int read_choice(OpArgs& args, std::string_view field,
                std::initializer_list<std::string_view> choices) {
  return position_among(args.word(field), field, {choices.begin(), choices.size()});
}

std::uint64_t read_element(OpArgs& args, std::string_view field, const Type& type) {
  Scalar number = type.quant ? type.quant->zero_point : 0;
  if (args.has(field)) {
    const bool* flag = std::get_if<bool>(&args.get(field).value);
    number = flag != nullptr && type.dtype == DType::boolean ? Scalar(*flag ? 1 : 0)
                                                             : args.number(field);
  }
  const std::optional<std::uint64_t> bits = element_bits(number, type.dtype);
  if (!bits) {
    fail(ErrorCode::invalid_argument, "field ", quote(field), " is ", number, ", which ",
         type.dtype, " cannot hold");
  }
  return *bits;
}

DType parse_dtype(std::string_view word) {
  // Twice through DType, in order, and then C's names for the floats.
  static constexpr std::array<std::string_view, 30> names = {
      "bool",    "i8",      "i16",   "i32",    "i64",    "u8",      "u16",     "u32",
      "u64",     "f16",     "bf16",  "f32",    "f64",    "boolean", "int8",    "int16",
      "int32",   "int64",   "uint8", "uint16", "uint32", "uint64",  "float16", "bfloat16",
      "float32", "float64", "half",  "bfloat", "float",  "double"};
  constexpr int types = static_cast<int>(DType::f64) + 1;
  const std::string lower = lower_case(word);
  const auto at = std::find(names.begin(), names.end(), lower) - names.begin();
  if (at == std::ssize(names)) {
    const std::string hint = suggestion(lower, names);
    fail(
        ErrorCode::invalid_argument, "unknown type ", quote(word),
        hint.empty() ? "; the types are bool, i8 to i64, u8 to u64, f16, bf16, f32 and f64" : hint);
  }
  return static_cast<DType>(at % types + (at < 2 * types ? 0 : static_cast<int>(DType::f16)));
}

void expect_arithmetic(const Value& x) {
  const Type& type = GraphAccess::info(x).type;
  if (type.dtype != DType::boolean && !type.quant) return;
  fail(ErrorCode::invalid_argument, "there is no arithmetic on ",
       type.quant ? "quantised" : name_of(type.dtype), " tensors such as ", describe(x),
       "; cast it to ", type.dtype == DType::boolean ? "u8" : "f32", " first");
}

}  // namespace mullion::detail
