// Reading an op's fields by name.
#include <algorithm>
#include <limits>
#include <utility>

#include "mullion/core/detail/choices.h"
#include "mullion/core/detail/text.h"
#include "mullion/kernels/detail/op.h"

namespace mullion {
namespace detail {

struct OpArgsAccess {
  static OpArgs make(std::span<const Value> inputs, const Attributes& attributes,
                     std::size_t outputs) {
    return {inputs, attributes, outputs};
  }
  static const Attributes& attributes(const OpArgs& args) { return args.attributes_; }
  static const std::vector<std::string>& asked(const OpArgs& args) { return args.asked_; }
};

namespace {

std::string form_of(const Attribute& attribute) {
  if (const auto* flag = std::get_if<bool>(&attribute.value)) return *flag ? "true" : "false";
  if (const auto* number = std::get_if<Scalar>(&attribute.value)) return text(*number);
  if (const auto* word = std::get_if<std::string>(&attribute.value)) return quote(*word);
  return std::holds_alternative<Attribute::List>(attribute.value) ? "a list" : "null";
}

[[noreturn]] void refuse_form(std::string_view field, std::string_view needed,
                              const Attribute& found) {
  fail(ErrorCode::invalid_argument, "field ", quote(field), " needs ", needed, ", but has ",
       form_of(found));
}

template <class T>
const T& attribute_as(const Attribute& attribute, std::string_view field, std::string_view form) {
  const T* value = std::get_if<T>(&attribute.value);
  if (value == nullptr) refuse_form(field, form, attribute);
  return *value;
}

void expect_only(const Attributes& attributes, std::span<const std::string_view> known) {
  for (const auto& [name, value] : attributes) {
    if (std::find(known.begin(), known.end(), name) != known.end()) continue;
    fail(ErrorCode::invalid_argument, "unknown field ", quote(name),
         advice_among(name, known, "fields"));
  }
}

}  // namespace

OpArgs op_args(std::span<const Value> inputs, const Attributes& attributes, std::size_t outputs) {
  return OpArgsAccess::make(inputs, attributes, outputs);
}

Scalar as_number(const Attribute& attribute, std::string_view field) {
  if (const auto* word = std::get_if<std::string>(&attribute.value)) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const std::string name = lower_case(*word);
    if (name == "nan") return std::numeric_limits<double>::quiet_NaN();
    if (name == "inf" || name == "+inf" || name == "infinity") return infinity;
    if (name == "-inf" || name == "-infinity") return -infinity;
  }
  return attribute_as<Scalar>(attribute, field, "a number");
}

std::int64_t as_integer(const Attribute& attribute, std::string_view field) {
  const auto integer = attribute_as<Scalar>(attribute, field, "an integer").to_int();
  if (!integer) refuse_form(field, "an integer of at most 63 bits", attribute);
  return *integer;
}

const std::string& as_word(const Attribute& attribute, std::string_view field) {
  return attribute_as<std::string>(attribute, field, "a name");
}

const Attribute::List& as_list(const Attribute& attribute, std::string_view field) {
  return attribute_as<Attribute::List>(attribute, field, "a list");
}

Attribute OpField::default_value() const {
  if (const auto* flag = std::get_if<bool>(&fallback)) return *flag;
  if (const auto* number = std::get_if<int>(&fallback)) return *number;
  if (const auto* word = std::get_if<const char*>(&fallback)) return *word;
  return {};
}

Attributes completed_fields(const BuiltInOp& op, Attributes given) {
  std::vector<std::string_view> known;
  known.reserve(op.fields.size());
  for (const OpField& field : op.fields) known.emplace_back(field.name);
  expect_only(given, known);
  for (const OpField& field : op.fields) {
    Attribute fallback = field.default_value();
    if (std::holds_alternative<std::monostate>(fallback.value)) continue;
    const auto found = std::ranges::find(given, field.name, &Attributes::value_type::first);
    if (found == given.end()) {
      given.emplace_back(field.name, std::move(fallback));
    } else if (std::holds_alternative<std::monostate>(found->second.value)) {
      found->second = std::move(fallback);
    }
  }
  return given;
}

void expect_no_other_fields(const OpArgs& args) {
  const std::vector<std::string>& asked = OpArgsAccess::asked(args);
  const Attributes& attributes = OpArgsAccess::attributes(args);
  if (attributes.empty()) return;
  expect_only(attributes, std::vector<std::string_view>(asked.begin(), asked.end()));
}

}  // namespace detail

OpArgs::OpArgs(std::span<const Value> inputs, const Attributes& attributes, std::size_t outputs)
    : inputs_(inputs), attributes_(attributes), outputs_(outputs) {
  if (attributes.size() < 2) return;
  std::vector<std::string_view> names;
  names.reserve(attributes.size());
  for (const auto& [name, value] : attributes) names.emplace_back(name);
  std::sort(names.begin(), names.end());
  if (const auto twice = std::adjacent_find(names.begin(), names.end()); twice != names.end()) {
    detail::fail(ErrorCode::invalid_argument, "field ", detail::quote(*twice), " is repeated");
  }
}

const Value& OpArgs::input(std::size_t index) const {
  if (index >= inputs_.size()) {
    detail::fail(ErrorCode::invalid_argument, "needs at least ", index + 1,
                 index == 0 ? " input" : " inputs", ", but has ", inputs_.size());
  }
  return inputs_[index];
}

void OpArgs::expect_inputs(std::size_t count) const {
  if (inputs_.size() != count) {
    detail::fail(ErrorCode::invalid_argument, "needs ", count, count == 1 ? " input" : " inputs",
                 ", but has ", inputs_.size());
  }
}

const Attribute* OpArgs::find(std::string_view field) {
  if (std::find(asked_.begin(), asked_.end(), field) == asked_.end()) asked_.emplace_back(field);
  for (const auto& [name, attribute] : attributes_) {
    if (name == field && !std::holds_alternative<std::monostate>(attribute.value)) {
      return &attribute;
    }
  }
  return nullptr;
}

bool OpArgs::has(std::string_view field) { return find(field) != nullptr; }

const Attribute& OpArgs::get(std::string_view field) {
  if (const Attribute* attribute = find(field)) return *attribute;
  std::string hint;
  for (const auto& [name, attribute] : attributes_) {
    const bool asked = std::find(asked_.begin(), asked_.end(), name) != asked_.end();
    if (!asked && !detail::suggestion(name, {&field, 1}).empty()) {
      hint = "; is " + detail::quote(name) + " a misspelling of it?";
    }
  }
  detail::fail(ErrorCode::invalid_argument, "field ", detail::quote(field), " is missing", hint);
}

bool OpArgs::flag(std::string_view field) {
  const Attribute& attribute = get(field);
  // Formats with no booleans, such as ONNX, write 0 and 1.
  if (const auto* number = std::get_if<Scalar>(&attribute.value)) {
    if (number->to_int() == 0 || number->to_int() == 1) return number->to_int() == 1;
  }
  return detail::attribute_as<bool>(attribute, field, "true or false");
}

std::int64_t OpArgs::integer(std::string_view field) {
  return detail::as_integer(get(field), field);
}

Scalar OpArgs::number(std::string_view field) { return detail::as_number(get(field), field); }

std::string OpArgs::word(std::string_view field) { return detail::as_word(get(field), field); }

std::vector<std::int64_t> OpArgs::integers(std::string_view field) {
  const Attribute::List& list = detail::as_list(get(field), field);
  std::vector<std::int64_t> result;
  result.reserve(list.size());
  for (const Attribute& entry : list) result.push_back(detail::as_integer(entry, field));
  return result;
}

std::vector<Scalar> OpArgs::numbers(std::string_view field) {
  const Attribute::List& list = detail::as_list(get(field), field);
  std::vector<Scalar> result;
  result.reserve(list.size());
  for (const Attribute& entry : list) result.push_back(detail::as_number(entry, field));
  return result;
}

}  // namespace mullion
