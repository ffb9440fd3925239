// From protobuf's messages to the structs of model.h.
#include <google/protobuf/arena.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "mullion/core/detail/math.h"
#include "mullion/core/detail/walk.h"
#include "mullion/interop/onnx/branch_names.h"
#include "mullion/interop/onnx/elements.h"
#include "mullion/interop/onnx/external_data.h"
#include "mullion/interop/onnx/model.h"
#include "mullion/kernels/detail/op.h"

namespace mullion::detail::importer {
namespace {

namespace pb = google::protobuf;

// Two bytes of a file can be a message of hundreds. This feeds the parser in chunks, and stops once
// the messages have outgrown their room.
class MeteredStream final : public pb::io::CopyingInputStream {
 public:
  MeteredStream(std::string_view bytes, const pb::Arena& arena, std::int64_t room)
      : rest_(bytes), arena_(arena), room_(room) {}

  int Read(void* buffer, int size) override {
    if (std::cmp_greater(arena_.SpaceAllocated(), room_)) return -1;
    const std::size_t count = rest_.copy(static_cast<char*>(buffer), size);
    rest_.remove_prefix(count);
    return static_cast<int>(count);
  }

 private:
  std::string_view rest_;
  const pb::Arena& arena_;
  std::int64_t room_;
};

bool is_onnx_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string unsupported_form(int code, int rank) {
  if (!dtype_of_code(code)) return "type " + name_of_code(code);
  return rank > max_rank ? text("rank ", rank) : "";
}

Shape shape_of_dims(const pb::RepeatedField<std::int64_t>& dims) {
  return Shape(std::span(dims.data(), dims.size()));
}

Tensor tensor_of_bytes(DType dtype, const Shape& shape, std::string_view bytes) {
  const std::int64_t size = checked_mul(volume(shape), size_of(dtype));
  if (std::ssize(bytes) != size) {
    fail(ErrorCode::bad_file, describe(dtype, shape), " needs ", size, " bytes, but has ",
         bytes.size());
  }
  Tensor tensor(dtype, shape);
  if (size > 0) std::memcpy(tensor.view().mutable_data(), bytes.data(), size);
  return tensor;
}

// A field may be wider than the elements that it holds. 16-bit floats are held as their bits.
template <class T>
Tensor tensor_of_field(DType dtype, const Shape& shape, const pb::RepeatedField<T>& field) {
  if (field.size() != volume(shape)) {
    fail(ErrorCode::bad_file, describe(dtype, shape), " needs ", volume(shape), " values, but has ",
         field.size());
  }
  const auto bytes_of = [&](const void* data) {
    return std::string_view(static_cast<const char*>(data), volume(shape) * size_of(dtype));
  };
  if (size_of(dtype) == sizeof(T)) return tensor_of_bytes(dtype, shape, bytes_of(field.data()));
  Tensor narrow(is_float(dtype) ? DType::u16 : dtype, shape);
  for (int k = 0; k < field.size(); ++k) set_element(narrow, k, field[k]);
  return tensor_of_bytes(dtype, shape, bytes_of(narrow.view().data()));
}

ModelPort read_port(const onnx::ValueInfoProto& info) {
  ModelPort port{.name = info.name()};
  if (!info.has_type()) return port;
  if (!info.type().has_tensor_type()) {
    port.unsupported = "a type other than a dense tensor";
    return port;
  }
  const onnx::TypeProto::Tensor& type = info.type().tensor_type();
  port.dtype = dtype_of_code(type.elem_type());
  if (type.elem_type() != 0) {
    port.unsupported = unsupported_form(type.elem_type(), type.shape().dim_size());
  }
  if (!type.has_shape()) return port;
  port.extents.emplace();
  for (const onnx::TensorShapeProto::Dimension& dim : type.shape().dim()) {
    ModelExtent& extent = port.extents->emplace_back();
    // Exporters also write -1 and "?" for an extent that they do not know.
    if (dim.has_dim_value() && dim.dim_value() >= 0) extent.size = dim.dim_value();
    if (dim.dim_param() != "?") extent.symbol = dim.dim_param();
  }
  return port;
}

// The first files had no field for the type.
onnx::AttributeProto::AttributeType attribute_type(const onnx::AttributeProto& attribute) {
  using Proto = onnx::AttributeProto;
  if (attribute.type() != Proto::UNDEFINED) return attribute.type();
  if (attribute.has_f()) return Proto::FLOAT;
  if (attribute.has_i()) return Proto::INT;
  if (attribute.has_s()) return Proto::STRING;
  if (attribute.has_t()) return Proto::TENSOR;
  if (attribute.floats_size() > 0) return Proto::FLOATS;
  if (attribute.strings_size() > 0) return Proto::STRINGS;
  return attribute.ints_size() > 0 ? Proto::INTS : Proto::UNDEFINED;
}

bool is_if(const onnx::NodeProto& node) {
  return node.op_type() == "If" && is_onnx_domain(node.domain()) && !is_users_op("If");
}

const onnx::GraphProto& branch_of(const onnx::NodeProto& node, const std::string& name) {
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (attribute.name() == name && node.input_size() == 1 &&
        attribute.g().output_size() == node.output_size()) {
      return attribute.g();
    }
  }
  fail(ErrorCode::bad_file, "If ", quote(node.output_size() > 0 ? node.output(0) : ""),
       " needs one input, and a ", quote(name), " with as many outputs as it has");
}

// Calls `visit` with the name of each initializer of the graph, and of each result of its nodes.
template <class Visit>
void for_each_defined(const onnx::GraphProto& graph, const Visit& visit) {
  for (const auto& tensor : graph.initializer()) visit(tensor.name());
  for (const auto& tensor : graph.sparse_initializer()) visit(tensor.values().name());
  for (const onnx::NodeProto& node : graph.node()) {
    for (const std::string& output : node.output()) visit(output);
  }
}

void mark_defaults(Model& model) {
  std::unordered_set<std::string_view> stored;
  for (const ModelConstant& constant : model.initializers) stored.insert(constant.name);
  for (ModelPort& input : model.inputs) input.has_default = stored.contains(input.name);
}

class ModelReader {
 public:
  ModelReader(std::string_view bytes, const std::optional<std::filesystem::path>& path)
      : bytes_(bytes),
        allowance_((std::int64_t{64} << 20) + 24 * std::ssize(bytes), "unpacking this model"),
        external_(path) {}

  Model read() {
    pb::Arena arena;
    const onnx::ModelProto& proto = parse(arena);
    Model model;
    for (const onnx::OperatorSetIdProto& set : proto.opset_import()) {
      if (is_onnx_domain(set.domain())) model.opset = set.version();
    }
    if (proto.opset_import().empty() && proto.ir_version() < 3) model.opset = 1;
    const onnx::GraphProto& graph = proto.graph();
    model.inputs = each(graph.input(), read_port);
    model.outputs = each(graph.output(), read_port);
    if (std::any_of(graph.node().begin(), graph.node().end(), is_if)) {
      for (const ModelPort& input : model.inputs) names_.reserve(input.name);
      for_each_defined(graph, [&](const std::string& name) { names_.reserve(name); });
    }
    add_graph(model, graph, nullptr);
    mark_defaults(model);
    model.convolves = std::ranges::any_of(model.nodes, [](const ModelNode& node) {
      return node.op == "Conv" || node.op == "ConvTranspose";
    });
    return model;
  }

 private:
  using Branch = std::shared_ptr<const ModelBranch>;

  void add_graph(Model& model, const onnx::GraphProto& graph, const Branch& branch) {
    allowance_.spend(graph.initializer_size(), sizeof(ModelConstant));
    allowance_.spend(graph.node_size(), sizeof(ModelNode));
    if (!branch) model.nodes.reserve(graph.node_size());
    for (const onnx::TensorProto& tensor : graph.initializer()) {
      model.initializers.push_back(dense(names_.resolve(tensor.name()), tensor));
    }
    for (const onnx::SparseTensorProto& tensor : graph.sparse_initializer()) {
      model.initializers.push_back(sparse(names_.resolve(tensor.values().name()), tensor));
    }
    for (const onnx::NodeProto& proto : graph.node()) {
      if (is_if(proto)) {
        add_if(model, proto, branch);
      } else {
        model.nodes.emplace_back(node(proto)).branch = branch;
      }
    }
  }

  void add_if(Model& model, const onnx::NodeProto& proto, const Branch& outer) {
    const onnx::GraphProto& then_graph = branch_of(proto, "then_branch");
    const onnx::GraphProto& else_graph = branch_of(proto, "else_branch");
    const std::string condition = names_.resolve(proto.input(0));
    const std::vector<std::string> if_true =
        add_branch(model, then_graph, {condition, true, outer});
    const std::vector<std::string> if_false =
        add_branch(model, else_graph, {condition, false, outer});
    allowance_.spend(proto.output_size(), sizeof(ModelNode) + condition.size());
    for (int k = 0; k < proto.output_size(); ++k) {
      model.nodes.push_back({.op = "If",
                             .inputs = {if_true[k], if_false[k], condition},
                             .outputs = {names_.resolve(proto.output(k))},
                             .branch = outer});
    }
  }

  // Returns the names of its outputs.
  std::vector<std::string> add_branch(Model& model, const onnx::GraphProto& graph,
                                      ModelBranch branch) {
    names_.enter_branch();
    for_each_defined(graph, [&](const std::string& name) { names_.define(name); });
    add_graph(model, graph, std::make_shared<const ModelBranch>(std::move(branch)));
    std::vector<std::string> outputs;
    for (const auto& output : graph.output()) outputs.push_back(names_.resolve(output.name()));
    names_.leave_branch();
    return outputs;
  }

  const onnx::ModelProto& parse(pb::Arena& arena) {
    if (std::cmp_greater(bytes_.size(), std::numeric_limits<int>::max())) {
      fail(ErrorCode::limit, "an ONNX file holds less than 2 GiB");
    }
    MeteredStream metered(bytes_, arena, allowance_.left());
    pb::io::CopyingInputStreamAdaptor stream(&metered);
    auto* proto = onnx::ModelProto::default_instance().New(&arena);
    const bool parsed = proto->ParseFromZeroCopyStream(&stream);
    allowance_.spend(static_cast<std::int64_t>(arena.SpaceAllocated()));
    if (!parsed) fail(ErrorCode::bad_file, "it is not an ONNX model, or is damaged or cut short");
    if (!proto->has_graph()) fail(ErrorCode::bad_file, "it is not an ONNX model: it has no graph");
    return *proto;
  }

  template <class Field, class Convert>
  auto each(const Field& field, const Convert& convert)
      -> std::vector<decltype(convert(field[0]))> {
    std::vector<decltype(convert(field[0]))> results;
    allowance_.spend(field.size(), sizeof(results[0]));
    results.reserve(field.size());
    for (const auto& entry : field) results.push_back(convert(entry));
    return results;
  }

  ModelNode node(const onnx::NodeProto& proto) {
    ModelNode result{
        .op = (is_onnx_domain(proto.domain()) ? "" : proto.domain() + ".") + proto.op_type(),
        .inputs = {proto.input().begin(), proto.input().end()},
        .outputs = {proto.output().begin(), proto.output().end()}};
    for (std::string& name : result.inputs) name = names_.resolve(name);
    for (std::string& name : result.outputs) name = names_.resolve(name);
    while (!result.inputs.empty() && result.inputs.back().empty()) result.inputs.pop_back();
    for (const onnx::AttributeProto& attribute : proto.attribute()) {
      if (std::optional<Attribute> value = plain(attribute)) {
        result.attributes.emplace_back(attribute.name(), std::move(*value));
      } else {
        result.tensors.push_back(compound(attribute));
      }
    }
    return result;
  }

  std::optional<Attribute> plain(const onnx::AttributeProto& proto) {
    const auto entry = [](const auto& value) { return Attribute(value); };
    switch (attribute_type(proto)) {
      case onnx::AttributeProto::FLOAT:
        return entry(proto.f());
      case onnx::AttributeProto::INT:
        return entry(proto.i());
      case onnx::AttributeProto::STRING:
        return entry(proto.s());
      case onnx::AttributeProto::FLOATS:
        return Attribute(each(proto.floats(), entry));
      case onnx::AttributeProto::INTS:
        return Attribute(each(proto.ints(), entry));
      case onnx::AttributeProto::STRINGS:
        return Attribute(each(proto.strings(), entry));
      default:
        return std::nullopt;
    }
  }

  ModelConstant compound(const onnx::AttributeProto& proto) {
    const auto type = attribute_type(proto);
    if (type == onnx::AttributeProto::TENSOR) return dense(proto.name(), proto.t());
    if (type == onnx::AttributeProto::SPARSE_TENSOR) {
      return sparse(proto.name(), proto.sparse_tensor());
    }
    return {.name = proto.name(),
            .unsupported = "type " + onnx::AttributeProto::AttributeType_Name(type)};
  }

  template <class Decode>
  ModelConstant constant(const std::string& name, int code, int rank, const Decode& decode) {
    ModelConstant result{.name = name, .unsupported = unsupported_form(code, rank)};
    if (!result.unsupported.empty()) return result;
    try {
      allowance_.spend(sizeof(Tensor));
      result.tensor = std::make_shared<const Tensor>(decode());
    } catch (const Error& error) {
      const bool malformed = error.code() == ErrorCode::invalid_argument;
      fail(malformed ? ErrorCode::bad_file : error.code(), "tensor ", quote(name), ": ",
           error.what());
    }
    return result;
  }

  ModelConstant dense(const std::string& name, const onnx::TensorProto& proto) {
    return constant(name, proto.data_type(), proto.dims_size(), [&] { return values(proto); });
  }

  ModelConstant sparse(const std::string& name, const onnx::SparseTensorProto& proto) {
    return constant(name, proto.values().data_type(), proto.dims_size(),
                    [&] { return scattered(proto); });
  }

  Tensor values(const onnx::TensorProto& proto) {
    const DType dtype = dtype_of_code(proto.data_type()).value();
    const Shape shape = shape_of_dims(proto.dims());
    if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
      std::map<std::string, std::string> keys;
      for (const auto& entry : proto.external_data()) keys[entry.key()] = entry.value();
      const std::int64_t size = checked_mul(volume(shape), size_of(dtype));
      return tensor_of_bytes(dtype, shape, external_.read(keys, size));
    }
    if (!proto.raw_data().empty()) return tensor_of_bytes(dtype, shape, proto.raw_data());
    switch (dtype) {
      case DType::f32:
        return tensor_of_field(dtype, shape, proto.float_data());
      case DType::f64:
        return tensor_of_field(dtype, shape, proto.double_data());
      case DType::i64:
        return tensor_of_field(dtype, shape, proto.int64_data());
      case DType::u32:
      case DType::u64:
        return tensor_of_field(dtype, shape, proto.uint64_data());
      default:
        return tensor_of_field(dtype, shape, proto.int32_data());
    }
  }

  // Each value has a row-major position, or an index for every axis.
  Tensor scattered(const onnx::SparseTensorProto& proto) {
    if (proto.indices().data_type() != onnx::TensorProto::INT64) {
      fail(ErrorCode::bad_file, "its indices are not of type INT64");
    }
    const Shape shape = shape_of_dims(proto.dims());
    const Tensor given = values(proto.values());
    const Tensor indices = values(proto.indices());
    const std::int64_t count = volume(given.shape());
    const Shape space = indices.shape().rank() == 1 ? Shape{volume(shape)} : shape;
    if (volume(indices.shape()) != count * space.rank()) {
      fail(ErrorCode::bad_file, "indices of shape ", indices.shape(), " do not place ", count,
           " values in shape ", shape);
    }
    allowance_.spend(volume(shape), size_of(given.type().dtype));
    Tensor tensor(given.type(), shape);
    const std::int64_t* next = indices.view<std::int64_t>().data();
    for (std::int64_t k = 0; k < count; ++k, next += space.rank()) {
      const Index index(std::span(next, space.rank()));
      for (int axis = 0; axis < space.rank(); ++axis) {
        if (index[axis] >= 0 && index[axis] < space[axis]) continue;
        fail(ErrorCode::bad_file, "its index ", index, " is outside ", space);
      }
      set_element(tensor, position_of(index, space), element_at(given, k));
    }
    return tensor;
  }

  std::string_view bytes_;
  Allowance allowance_;
  ExternalData external_;
  BranchNames names_;
};

}  // namespace

Model read_model(std::string_view bytes, const std::optional<std::filesystem::path>& path) {
  return ModelReader(bytes, path).read();
}

}  // namespace mullion::detail::importer
