#include "mullion/interop/onnx/op_table.h"

#include <string>
#include <utility>

#include "mullion/kernels/detail/op.h"

namespace mullion::detail::importer {
namespace {

// A user's op wins over any other lowering, since the program may be older than it. So these lists
// never change.
bool release_1_0_lowers(std::string_view type, bool at_import) {
  constexpr std::string_view anywhere =
      " Abs Add AveragePool Cast CastLike CenterCropPad Clip Concat Constant ConstantOfShape"
      " DepthToSpace Div Expand Flatten Gather GlobalAveragePool GlobalMaxPool Identity Max"
      " MaxPool Min Mul Neg Pad ReduceMax ReduceMean ReduceMin ReduceSum Relu Reshape Resize"
      " Shape Size Slice SpaceToDepth Split Sqrt Squeeze Sub Tile Transpose Unsqueeze Upsample ";
  constexpr std::string_view only_at_import =
      " Ceil Equal Floor Greater Less Mod Range ReduceProd Where ";
  const std::string word = " " + std::string(type) + " ";
  return anywhere.find(word) != std::string_view::npos ||
         (at_import && only_at_import.find(word) != std::string_view::npos);
}

}  // namespace

const OnnxOp* find_onnx_op(std::string_view type, bool at_import) {
  if (is_users_op(type) && !release_1_0_lowers(type, at_import)) return nullptr;
  for (const auto family : {arithmetic_ops, constant_ops, function_ops, linear_ops, logic_ops,
                            normalising_ops, pool_ops, reshaping_ops, resize_ops, sampling_ops,
                            selecting_ops, sequence_ops, shape_arithmetic_ops}) {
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
