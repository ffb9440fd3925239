#include "mullion/interop/onnx/layer.h"

#include <algorithm>
#include <cmath>

#include "mullion/kernels/detail/op.h"

namespace mullion::detail::importer {
namespace {

template <class ValueOf>
Value apply_layer(const OpenLayer& layer, const ValueOf& value_of) {
  std::vector<Value> operands = {value_of(layer.input), value_of(layer.weights)};
  if (layer.bias) operands.push_back(value_of(*layer.bias));
  return apply_built_in(layer.op, operands, layer.fields)[0];
}

bool is_known_and_finite(const ModelValue& tensor) {
  if (!tensor.known) return false;
  const float* first = tensor.known->view<float>().data();
  return std::all_of(first, first + volume(tensor.shape()),
                     [](float x) { return std::isfinite(x); });
}

bool can_change(const OpenLayer& layer) {
  return layer.weights.known && (!layer.bias || layer.bias->known);
}

Value for_each_channel(const Value& numbers, const OpenLayer& layer) {
  return broadcast(reshape(numbers, {-1}), {layer.shape[1]});
}

}  // namespace

ModelValue open_layer(OpenLayer layer) {
  Graph trial;
  int count = 0;
  constexpr const char* roles[] = {"input", "weights", "bias"};
  layer.shape = apply_layer(layer, [&](const ModelValue& operand) {
                  return trial.input(roles[count++], operand.dtype(), operand.shape());
                }).shape();
  return std::make_shared<OpenLayer>(std::move(layer));
}

Value close_layer(OpenLayer& layer, Target& target) {
  if (!layer.result) {
    layer.result = apply_layer(layer, [&](const ModelValue& x) { return target.value_of(x); });
  }
  return *layer.result;
}

bool is_per_channel(const Shape& operand, const Shape& shape) {
  const int channels = operand.rank() - shape.rank() + 1;
  if (channels > 1) return false;
  return volume(operand) == 1 ||
         (channels >= 0 && operand[channels] == shape[1] && volume(operand) == shape[1]);
}

std::optional<ModelValue> scaled_layer(NodeArgs& args, OpenLayer layer, const ModelValue& factors) {
  if (!can_change(layer) || !is_known_and_finite(factors)) return std::nullopt;
  layer.weights = args.derived({layer.weights, factors}, [&](const std::vector<Value>& x) {
    const Shape& blocks = layer.weight_blocks;
    const Value spread = reshape(for_each_channel(x[1], layer), {blocks[0], 1, blocks[2], 1});
    return reshape(reshape(x[0], blocks) * spread, x[0].shape());
  });
  if (!is_known_and_finite(layer.weights)) return std::nullopt;
  if (layer.bias) {
    layer.bias = args.derived({*layer.bias, factors}, [&](const std::vector<Value>& x) {
      return x[0] * for_each_channel(x[1], layer);
    });
  }
  return std::make_shared<OpenLayer>(std::move(layer));
}

std::optional<ModelValue> shifted_layer(NodeArgs& args, OpenLayer layer,
                                        const ModelValue& offsets) {
  if (!can_change(layer) || !is_known_and_finite(offsets)) return std::nullopt;
  std::vector<ModelValue> terms = {offsets};
  if (layer.bias) terms.push_back(*layer.bias);
  layer.bias = args.derived(terms, [&](const std::vector<Value>& x) {
    const Value spread = for_each_channel(x[0], layer);
    return x.size() == 1 ? spread : spread + x[1];
  });
  return std::make_shared<OpenLayer>(std::move(layer));
}

}  // namespace mullion::detail::importer
