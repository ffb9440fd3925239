// Runs a network at another size than it was exported with.
//
// An exporter that knows the size writes it into the model as constants, such as the shape of a
// Reshape or the sizes of a Resize. So the model is imported twice. The first time, at the exported
// size, gives each tensor's old shape. The second time, a field that has kept its old value is
// baked, and is worked out again from the shapes around it. For a model of 224 x 224 that is given
// 480 x 640:
//
//   node      old input          old result            new input          new result
//   Reshape   [1, 8, 56, 56]     [1, 2, 4, 56, 56]     [1, 8, 120, 160]   [1, 2, 4, 120, 160]
//   Resize    [1, 8, 1, 1]       [1, 8, 56, 56]        [1, 8, 1, 1]       [1, 8, 120, 160]
//
// The Reshape keeps what it did to each run of axes. The Resize gets the size that an earlier
// tensor of 56 x 56 has now. What no rule settles is refused.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "mullion/interop/onnx/inputs.h"
#include "mullion/interop/onnx/regrouper.h"

namespace mullion::detail::importer {

// A node with its inputs, as it is to be lowered.
struct NodeCall {
  ModelNode node;
  std::vector<const ModelValue*> inputs = {};              // Null for each that is left out.
  std::vector<std::unique_ptr<ModelValue>> replaced = {};  // Holds those that are not the model's.
};

// What is kept of each tensor from the first import, so that its weights can be freed.
struct ExportedTensor {
  Shape shape;
  std::shared_ptr<const Tensor> known;  // If it is, and holds integers.
};
using ExportedTensors = std::unordered_map<std::string_view, ExportedTensor>;

ExportedTensors exported_tensors(const ModelValues& values);

class Rescaler {
 public:
  // `now` has the inputs so far, and gains each node's outputs.
  Rescaler(const Model& model, const ExportedTensors& exported, const ModelValues& now);

  // Replaces the baked fields of a node.
  void adapt(NodeCall& call);
  // Notes the shapes of a node's outputs, once it is lowered.
  void learn(const ModelNode& node);
  // What an error should say about the two sizes.
  const std::string& remark() const { return remark_; }

 private:
  // The shapes around a node: those of its first input, and the old one of its first output.
  struct Change {
    Shape old_input;
    Shape input;
    Shape old_output;
  };

  void learn(const std::string& tensor);
  bool is_baked(const NodeCall& call, std::size_t k) const;
  void adapt_reshape(NodeCall& call, const Change& change);
  void adapt_sizes(NodeCall& call, std::size_t k, const Change& change) const;
  Shape resized_shape(const Change& change) const;

  const ExportedTensors& exported_;
  const ModelValues& now_;
  std::map<Integers, Integers> image_sizes_;  // The extents behind the channels, by their old ones.
  Regrouper regrouper_;
  std::string remark_;
};

}  // namespace mullion::detail::importer
