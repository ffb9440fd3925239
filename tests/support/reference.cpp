#include "tests/support/reference.h"

#include <map>

#include "mullion/kernels/detail/op.h"
#include "mullion/windows/apply.h"
#include "tests/support/meaning.h"

namespace mullion::test {
namespace {

std::vector<Meaning> meanings_of(const Op& op, const Operands& inputs) {
  std::vector<Meaning> meanings;
  if (op.kernel) {
    for (int output = 0; output < std::ssize(op.kernel->writes); ++output) {
      meanings.push_back(kernel_meaning(*op.kernel, inputs, output));
    }
    return meanings;
  }
  if (std::optional<Meaning> meaning = scalar_meaning(op, inputs)) return {*meaning};
  if (std::optional<Meaning> meaning = carried_meaning(op, inputs)) return {*meaning};
  if (std::optional<Meaning> meaning = dense_meaning(op, inputs)) return {*meaning};
  if (op.name == "sample") return {sample_meaning(Fields(op.attributes), inputs)};
  meanings = move_meanings(op, inputs);
  if (meanings.empty()) meanings.push_back(compute_meaning(op, inputs));
  return meanings;
}

}  // namespace

std::optional<std::int64_t> through_border(std::int64_t at, std::int64_t extent, Mode mode) {
  while (at < 0 || at >= extent) {
    if (mode == Mode::undefined || mode == Mode::constant) return std::nullopt;
    if (mode == Mode::edge || extent == 1) return at < 0 ? 0 : extent - 1;
    if (mode == Mode::wrap) at += at < 0 ? extent : -extent;
    if (mode == Mode::reflect) at = at < 0 ? -at : 2 * (extent - 1) - at;
    if (mode == Mode::symmetric) at = at < 0 ? -1 - at : 2 * extent - 1 - at;
  }
  return at;
}

std::uint64_t Reader::read(int input, const Index& index) {
  const Array& array = *inputs_[input];
  const std::int64_t at = flat_index(array.shape, index);
  valid = array.valid.at(at) && valid;
  if (needed_) (*(*needed_)[input])[at] = 1;
  return array.bits[at];
}

std::uint64_t Reader::read(int input, Index index, const PerAxis<Mode>& modes, std::uint64_t fill) {
  bool outside = false;
  for (int axis = 0; axis < index.rank(); ++axis) {
    const auto at = through_border(index[axis], inputs_[input]->shape[axis], modes[axis]);
    if (!at && modes[axis] == Mode::undefined) valid = false;
    outside = outside || !at;
    index[axis] = at.value_or(0);
  }
  return outside ? fill : read(input, index);
}

DType dtype_named(const std::string& name) {
  auto dtype = DType::boolean;
  while (dtype != DType::f64 && name_of(dtype) != name) {
    dtype = static_cast<DType>(static_cast<int>(dtype) + 1);
  }
  return dtype;
}

Shape broadcast_of(const Operands& inputs) {
  Shape shape;
  for (const Array* input : inputs) {
    Shape lower = input->shape;
    if (shape.rank() < lower.rank()) std::swap(shape, lower);
    for (int axis = 0; axis < lower.rank(); ++axis) {
      if (lower[axis] != 1) shape[axis + shape.rank() - lower.rank()] = lower[axis];
    }
  }
  return shape;
}

std::vector<Mode> modes_of(const Fields& fields, std::string_view field, std::size_t count) {
  static const std::map<std::string, Mode> by_name = {
      {"undefined", Mode::undefined}, {"constant", Mode::constant},   {"edge", Mode::edge},
      {"reflect", Mode::reflect},     {"symmetric", Mode::symmetric}, {"wrap", Mode::wrap}};
  std::vector<Mode> modes(count, Mode::constant);
  const Attribute* given = fields.find(field);
  for (std::size_t k = 0; given && k < count; ++k) {
    const bool one = std::holds_alternative<std::string>(given->value);
    modes[k] = by_name.at(std::get<std::string>((one ? *given : items_of(*given)[k]).value));
  }
  return modes;
}

std::uint64_t fill_of(const Type& type, const std::optional<Scalar>& value) {
  return bits_of(value_of(value.value_or(type.quant ? type.quant->zero_point : 0)), type.dtype);
}

std::uint64_t fill_of(const Type& type, const Fields& fields) {
  if (!fields.find("value")) return fill_of(type, std::nullopt);
  return fill_of(type, fields.get<Scalar>("value"));
}

std::vector<Array> evaluate(const Op& op, const Operands& inputs) {
  std::vector<Array> outputs;
  for (const Meaning& meaning : meanings_of(op, inputs)) {
    Array& output = outputs.emplace_back(meaning.type, meaning.shape);
    std::size_t at = 0;
    for_each_index(box_of(meaning.shape), [&](const Index& index) {
      Reader reader(inputs, nullptr);
      output.bits[at] = meaning.element(index, reader);
      output.valid[at++] = reader.valid;
      if (meaning.computed && is_float(meaning.type.dtype)) output.slack.push_back(reader.slack);
    });
  }
  return outputs;
}

void mark_needed(const Op& op, const Operands& inputs, const std::vector<const Flags*>& outputs,
                 const std::vector<Flags*>& needed) {
  Reader reader(inputs, &needed);
  auto output = outputs.begin();
  for (const Meaning& meaning : meanings_of(op, inputs)) {
    auto wanted = (*output++)->begin();
    for_each_index(box_of(meaning.shape), [&](const Index& index) {
      if (*wanted++) meaning.element(index, reader);
    });
  }
}

std::vector<Value> add_op(Graph& graph, const Op& op, const std::vector<Value>& inputs) {
  if (op.kernel) return mullion::apply(kernel_of(*op.kernel, inputs), inputs);
  return detail::apply_in(&graph, op.name, inputs, op.attributes);
}

}  // namespace mullion::test
