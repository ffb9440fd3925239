#include "mullion/interop/onnx/op_table.h"

#include <utility>

namespace mullion::detail::importer {

const OnnxOp* find_onnx_op(std::string_view type, bool at_import) {
  for (const auto family : {arithmetic_ops, constant_ops, pool_ops, reshaping_ops, resize_ops,
                            selecting_ops, shape_arithmetic_ops}) {
    for (const OnnxOp& op : family()) {
      if (op.type == type && op.stage != (at_import ? Stage::run : Stage::import)) return &op;
    }
  }
  return nullptr;
}

Results lower_users_op(NodeArgs& args) {
  const ModelNode& node = args.node();
  Attributes attributes = node.attributes;
  for (const ModelConstant& constant : node.tensors) {
    const std::int64_t count = volume(constant.tensor->shape());
    args.allowance().spend(count, sizeof(Attribute));
    Attribute::List elements(count);
    for (std::int64_t k = 0; k < count; ++k) elements[k] = element_at(*constant.tensor, k);
    attributes.emplace_back(constant.name, std::move(elements));
  }
  const std::vector<Value> outputs =
      apply_op(node.op, args.values(), std::move(attributes), node.outputs);
  return {outputs.begin(), outputs.end()};
}

}  // namespace mullion::detail::importer
