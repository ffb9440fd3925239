// An op that lists the axes it works on can be asked for again, on a tensor with its channels last.
#include <algorithm>
#include <numeric>

#include "mullion/kernels/detail/op.h"
#include "mullion/kernels/services.h"
#include "mullion/windows/detail/adaptation.h"

namespace mullion::detail {
namespace {

const Attribute::List* list_field(const Attributes& attributes, std::string_view name) {
  for (const auto& [field, attribute] : attributes) {
    if (field == name) return std::get_if<Attribute::List>(&attribute.value);
  }
  return nullptr;
}

// By default they are the last ones, one for each entry of the op's first list.
std::vector<std::int64_t> listed_axes(const BuiltInOp& op, const Attributes& attributes) {
  std::vector<std::int64_t> axes;
  if (const Attribute::List* given = list_field(attributes, "axes")) {
    for (const Attribute& axis : *given) axes.push_back(as_integer(axis, "axes"));
    return axes;
  }
  for (const OpField& field : op.fields) {
    const Attribute::List* list = list_field(attributes, field.name);
    if (list != nullptr && axes.empty()) axes.resize(list->size());
  }
  std::iota(axes.begin(), axes.end(), -std::ssize(axes));
  return axes;
}

bool has_axes(const BuiltInOp& op) {
  return std::ranges::any_of(
      op.fields, [](const OpField& field) { return std::string_view(field.name) == "axes"; });
}

}  // namespace

std::optional<Value> apply_with_channels_last(const Node& node, const Value& x) {
  const std::span<const BuiltInOp> ops = built_in_ops();
  const auto op = std::ranges::find_if(ops, [&](const BuiltInOp& o) { return o.name == node.op; });
  if (!node.built_in || !node.attributes || op == ops.end() || !has_axes(*op)) return std::nullopt;
  Attribute::List axes;
  for (const std::int64_t axis : listed_axes(*op, *node.attributes))
    axes.emplace_back(turned_axis(checked_axis(axis, x), x.shape().rank()));
  Attributes attributes = *node.attributes;
  std::erase_if(attributes, [](const auto& field) { return field.first == "axes"; });
  attributes.emplace_back("axes", std::move(axes));
  const Value result = apply_built_in(node.op, {x}, std::move(attributes))[0];
  return result.shape().rank() == x.shape().rank() ? std::optional(result) : std::nullopt;
}

}  // namespace mullion::detail
