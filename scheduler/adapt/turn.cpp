#include "mullion/scheduler/adapt/turn.h"

#include <algorithm>

#include "mullion/scheduler/passes/program.h"
#include "mullion/windows/detail/adaptation.h"

namespace mullion::detail {
namespace {

bool keeps_axes(const Product& product) {
  const int rank = static_cast<int>(product.axes.size());
  if (product.source == Product::fill) return true;
  for (int d = 0; d < rank; ++d) {
    if (product.axes[d].source_axis >= 0 && product.axes[d].source_axis != d) return false;
  }
  return product.origin.rank() == rank;
}

void turn_map(IndexMap& map) {
  map.domain = with_channels_last(map.domain);
  for (Product& product : map.products) {
    product.origin = with_channels_last(product.origin);
    std::rotate(product.axes.begin() + 1, product.axes.begin() + 2, product.axes.end());
    for (MapAxis& axis : product.axes)
      axis.source_axis = turned_axis(axis.source_axis, map.domain.rank());
  }
}

void turn_access(Access& access, int rank) {
  for (Axis& axis : access.axes) axis.domain_axis = turned_axis(axis.domain_axis, rank);
  if (access.axes.rank() != rank) return;
  access.axes = with_channels_last(access.axes);
  access.modes = with_channels_last(access.modes);
  access.overread = with_channels_last(access.overread);
}

void turn_expression(Compute& compute) {
  const int rank = compute.domain.rank();
  compute.domain = with_channels_last(compute.domain);
  compute.step = with_channels_last(compute.step);
  compute.max_tile = with_channels_last(compute.max_tile);
  compute.unsplit = with_channels_last(compute.unsplit);
  for (Access& read : compute.reads) turn_access(read, rank);
  for (Access& write : compute.writes) turn_access(write, rank);
  Expression expression = *compute.expression;
  for (Tap& tap : expression.taps) {
    if (compute.reads[tap.input].axes.rank() != rank) continue;
    std::rotate(tap.at.begin() + 1, tap.at.begin() + 2, tap.at.begin() + rank);
  }
  for (Term& term : expression.terms) {
    if (term.opcode == Opcode::index) term.bits = turned_axis(static_cast<int>(term.bits), rank);
  }
  set_expression(compute, std::move(expression));
}

}  // namespace

IndexMap turning_map(const Shape& shape) {
  IndexMap map = identity_map(with_channels_last(shape));
  for (Product& product : map.products) {
    for (int a = 0; a < shape.rank(); ++a)
      product.axes[turned_axis(a, shape.rank())].source_axis = a;
  }
  return map;
}

IndexMap returning_map(const Shape& shape) {
  IndexMap map = identity_map(shape);
  for (Product& product : map.products) {
    for (int a = 0; a < shape.rank(); ++a)
      product.axes[a].source_axis = turned_axis(a, shape.rank());
  }
  return map;
}

bool can_turn(const Node& node, std::span<const TensorInfo> tensors) {
  if (is_expression(node)) {
    const Compute& compute = *kernel_of(node);
    return views_of(*compute.expression).empty() && compute.carry == nullptr &&
           compute.domain == tensors[node.outputs[0]].shape;
  }
  const auto* move = std::get_if<Move>(&node.body);
  for (std::size_t k = 0; move != nullptr && k < node.outputs.size(); ++k) {
    const IndexMap& map = move->maps[k];
    if (map.domain != tensors[node.outputs[k]].shape ||
        !std::all_of(map.products.begin(), map.products.end(), keeps_axes)) {
      return false;
    }
  }
  return move != nullptr;
}

Body turned_body(const Node& node) {
  Body body = node.body;
  if (auto* move = std::get_if<Move>(&body)) {
    for (IndexMap& map : move->maps) turn_map(map);
  } else {
    turn_expression(std::get<Compute>(body));
  }
  return body;
}

}  // namespace mullion::detail
