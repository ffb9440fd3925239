// Writes ONNX models in protobuf's wire format, and runs them. Numbers of fields are onnx.proto's.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "mullion/interop/onnx.h"
#include "tests/support/array.h"
#include "tests/support/errors.h"
#include "tests/support/run.h"

namespace mullion::test::onnx_files {

using Strings = std::vector<std::string>;
using Ints = std::vector<std::int64_t>;

// A tensor's row-major values.
struct Data {
  DType dtype = DType::f32;
  Shape shape = {};
  std::vector<Exact> values = {};

  friend bool operator==(const Data& a, const Data& b) {
    const auto same = [](Exact x, Exact y) { return x == y || (std::isnan(x) && std::isnan(y)); };
    return a.dtype == b.dtype && a.shape == b.shape && std::ranges::equal(a.values, b.values, same);
  }
  friend std::ostream& operator<<(std::ostream& out, const Data& data) {
    return out << data.dtype << data.shape << ::testing::PrintToString(data.values);
  }

  Tensor tensor() const {
    Array array(dtype, shape);
    for (std::size_t k = 0; k < array.bits.size(); ++k)
      array.bits[k] = bits_of(values.at(k), dtype);
    Tensor result(dtype, shape);
    store(result.view(), array);
    return result;
  }
};

inline Data floats(const Shape& shape, std::vector<Exact> values) {
  return {DType::f32, shape, std::move(values)};
}
inline Data list_of(DType dtype, const std::vector<Exact>& values) {
  return {dtype, {std::ssize(values)}, values};
}
inline Data floats(const std::vector<Exact>& values) { return list_of(DType::f32, values); }
inline Data ints(const std::vector<Exact>& values) { return list_of(DType::i64, values); }
// 0, 1, 2, ...
inline Data counting(const Shape& shape) { return floats(shape, ramp<Exact>(shape)); }

inline ::testing::AssertionResult close_to(const Data& found, const Data& expected) {
  bool close = found.dtype == expected.dtype && found.shape == expected.shape;
  for (std::size_t k = 0; close && k < found.values.size(); ++k) {
    close = std::abs(found.values[k] - expected.values[k]) <= 1e-4;
  }
  return ::testing::AssertionResult(close) << found << " against " << expected;
}

inline std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
  return bytes + static_cast<char>(value);
}
inline std::string field(int number, std::int64_t value) {
  return varint(number << 3) + varint(value);
}
inline std::string field(int number, const std::string& bytes) {
  return varint(number << 3 | 2) + varint(bytes.size()) + bytes;
}
template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}
template <class T>
std::string fields(int number, const std::vector<T>& values) {
  std::string bytes;
  for (const T& value : values) bytes += field(number, value);
  return bytes;
}

inline std::int64_t type_code(DType dtype) {
  constexpr int codes[] = {9, 3, 5, 6, 7, 2, 4, 12, 13, 10, 16, 1, 11};
  return codes[static_cast<int>(dtype)];
}
// A TensorProto without its values.
inline std::string tensor_header(DType dtype, const Ints& dims) {
  return fields(1, dims) + field(2, type_code(dtype));
}
inline std::string raw_tensor(const Data& data) {
  const Tensor tensor = data.tensor();
  const auto* first = static_cast<const char*>(tensor.view().data());
  return tensor_header(data.dtype, {data.shape.begin(), data.shape.end()}) +
         field(9, std::string(first, first + volume(data.shape) * size_of(data.dtype)));
}

inline std::string attribute(const std::string& name, int type, const std::string& value) {
  return field(1, name) + field(20, type) + value;
}
inline std::string real(const std::string& name, float value) {
  return attribute(name, 1, varint(2 << 3 | 5) + bytes_of(value));
}
inline std::string integer(const std::string& name, std::int64_t value) {
  return attribute(name, 2, field(3, value));
}
inline std::string word(const std::string& name, const std::string& value) {
  return attribute(name, 3, field(4, value));
}
inline std::string tensor(const std::string& name, const Data& value) {
  return attribute(name, 4, field(5, raw_tensor(value)));
}
inline std::string integers(const std::string& name, const Ints& values) {
  return attribute(name, 7, fields(8, values));
}

class OnnxModel {
 public:
  explicit OnnxModel(int opset = 24) : opset_(opset) {}

  // An extent is digits, a symbol, or empty.
  OnnxModel& input(const std::string& name, std::int64_t code, const Strings& extents) {
    std::string dims;
    for (const std::string& extent : extents) {
      const bool digits = !extent.empty() && extent[0] <= '9';
      dims += field(1, digits ? field(1, std::stoll(extent)) : field(2, extent));
    }
    return add(11, field(1, name) + field(2, field(1, field(1, code) + field(2, dims))));
  }
  OnnxModel& input(const std::string& name, const Data& like) {
    Strings extents;
    for (const std::int64_t extent : like.shape) extents.push_back(std::to_string(extent));
    return input(name, type_code(like.dtype), extents);
  }
  OnnxModel& constant(const std::string& name, const std::string& proto) {
    return add(5, field(8, name) + proto);
  }
  OnnxModel& constant(const std::string& name, const Data& data) {
    return constant(name, raw_tensor(data));
  }
  OnnxModel& node(const std::string& op, const Strings& inputs, const Strings& outputs,
                  const Strings& attributes = {}, const std::string& domain = "") {
    return add(1, fields(1, inputs) + fields(2, outputs) + field(4, op) + fields(5, attributes) +
                      field(7, domain));
  }
  OnnxModel& output(const std::string& name) { return add(12, field(1, name)); }
  // Any field of the GraphProto.
  OnnxModel& add(int number, const std::string& message) {
    graph_ += field(number, message);
    return *this;
  }

  // As an attribute of an If.
  std::string branch(const std::string& name) const { return attribute(name, 5, field(6, graph_)); }
  std::string bytes() const { return field(1, 8) + field(7, graph_) + field(8, field(2, opset_)); }

 private:
  int opset_;
  std::string graph_;
};

inline std::vector<Data> outputs_of(const Graph& graph, const OnnxOptions& given = {},
                                    Strategy strategy = Strategy::automatic) {
  std::vector<Binding> inputs;
  for (const Value& input : graph.inputs()) inputs.emplace_back(given.values.at(input.name()));
  std::vector<Tensor> tensors;
  for (const Value& output : graph.outputs()) tensors.emplace_back(output.type(), output.shape());
  const std::vector<Binding> outputs(tensors.begin(), tensors.end());
  Executor(plan(graph, {.schedule = {strategy}})).run(inputs, outputs);
  std::vector<Data> results;
  for (const Tensor& output : tensors) {
    Data data{output.type().dtype, output.shape()};
    for (const std::uint64_t bits : array_of(output.view()).bits) {
      data.values.push_back(value_of(bits, data.dtype));
    }
    results.push_back(data);
  }
  return results;
}

inline std::vector<Data> run_model(const OnnxModel& model,
                                   const std::map<std::string, Data>& inputs = {}) {
  std::vector<Tensor> tensors;
  OnnxOptions options;
  for (const auto& [name, data] : inputs) {
    options.values[name] = tensors.emplace_back(data.tensor()).view();
  }
  const Graph graph = parse_onnx(model.bytes(), options);
  std::vector<Data> results = outputs_of(graph, options);
  EXPECT_EQ(results, outputs_of(graph, options, Strategy::stepwise));
  return results;
}

// A model of one node, all of whose inputs are the model's.
struct OneNode {
  std::string op;
  std::vector<std::optional<Data>> inputs;
  Strings attributes = {};
  int opset = 24;

  std::vector<Data> outputs(int count) const {
    OnnxModel model(opset);
    std::map<std::string, Data> given;
    Strings in;
    Strings out;
    for (const std::optional<Data>& input : inputs) {
      in.push_back(input ? "x" + std::to_string(in.size()) : "");
      if (input) model.input(in.back(), given[in.back()] = *input);
    }
    while (std::ssize(out) < count)
      model.output(out.emplace_back("y" + std::to_string(out.size())));
    return run_model(model.node(op, in, out, attributes), given);
  }
};

inline Data run_node(const OneNode& node) { return node.outputs(1)[0]; }

inline ::testing::AssertionResult refuses(const OneNode& node,
                                          std::initializer_list<std::string_view> words,
                                          ErrorCode code = ErrorCode::invalid_argument) {
  return throws(code, words, [&] { run_node(node); });
}

inline ::testing::AssertionResult refuses(const OnnxModel& model, ErrorCode code,
                                          std::initializer_list<std::string_view> words,
                                          const OnnxOptions& options = {}) {
  return throws(code, words, [&] { parse_onnx(model.bytes(), options); });
}

}  // namespace mullion::test::onnx_files
