// Small networks with seeded weights, and their results.
#pragma once

#include <random>

#include "tests/interop/onnx_model.h"

namespace mullion::test::onnx_files {

// From `low` to `low + 1`, in steps that f32 holds.
inline Data noise(const Shape& shape, unsigned seed = 1, double low = -0.5) {
  std::mt19937 random(seed);
  Data data{DType::f32, shape, std::vector<Exact>(volume(shape))};
  for (Exact& value : data.values) value = low + static_cast<double>(random() % 256) / 256;
  return data;
}

// A model whose input is "x". Each function adds a node, and gives the name of its result.
class Network {
 public:
  explicit Network(const Shape& input, int opset = 20) : model_(opset) {
    model_.input("x", Data{DType::f32, input});
  }

  std::string stored(const Data& data) {
    std::string name = "k" + std::to_string(++count_);
    model_.constant(name, data);
    return name;
  }
  std::string weights(const Shape& shape, double low = -0.5) {
    return stored(noise(shape, count_, low));
  }
  std::string op(const std::string& type, const Strings& inputs, const Strings& attributes = {}) {
    std::string name = "t" + std::to_string(++count_);
    model_.node(type, inputs, {name}, attributes);
    return name;
  }
  // With a bias, and pads that keep the size.
  std::string conv(const std::string& x, const Shape& shape, Strings attributes = {}) {
    attributes.push_back(integers("pads", Ints(4, shape[2] / 2)));
    return op("Conv", {x, weights(shape), weights({shape[0]})}, attributes);
  }
  std::string batch_norm(const std::string& x, std::int64_t channels) {
    const Shape shape = {channels};
    return op("BatchNormalization",
              {x, weights(shape), weights(shape), weights(shape), weights(shape, 0.5)});
  }
  std::string reshape(const std::string& x, const std::vector<Exact>& shape) {
    return op("Reshape", {x, stored(ints(shape))});
  }

  OnnxModel giving(const Strings& outputs) const {
    OnnxModel model = model_;
    for (const std::string& name : outputs) model.output(name);
    return model;
  }

 private:
  OnnxModel model_;
  unsigned count_ = 0;
};

inline Data result_of(const OnnxModel& model, const Data& x) {
  return run_model(model, {{"x", x}})[0];
}

}  // namespace mullion::test::onnx_files
