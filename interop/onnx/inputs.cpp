#include "mullion/interop/onnx/inputs.h"

#include <map>

#include "mullion/core/detail/choices.h"
#include "mullion/interop/onnx/import.h"

namespace mullion::detail::importer {
namespace {

// [N, 3, ?]
std::string declared_shape(const std::vector<ModelExtent>& extents) {
  std::string list;
  for (const ModelExtent& extent : extents) {
    const std::string symbol = extent.symbol.empty() ? "?" : quote(extent.symbol);
    list += (list.empty() ? "" : ", ") + (extent.size ? text(*extent.size) : symbol);
  }
  return "[" + list + "]";
}

// Some exporters give every extent that they do not know one name, without meaning them to be
// equal.
bool is_placeholder(const std::string& symbol) {
  const std::string name = lower_case(symbol);
  return name == "none" || name == "null" || name == "unk" || name == "unknown" || name == "-1" ||
         name == "*";
}

template <class Given>
void expect_inputs_named(const Model& model, const Given& given) {
  if (given.empty()) return;
  std::vector<std::string_view> names;
  for (const ModelPort& input : model.inputs) names.emplace_back(input.name);
  const NameSet known(names.begin(), names.end());
  for (const auto& entry : given) {
    if (known.contains(entry.first)) continue;
    fail(ErrorCode::invalid_argument, "the model has no input ", quote(entry.first),
         advice_among(entry.first, names, "inputs"));
  }
}

// The shapes of inputs. What the caller gives for one settles its symbols in all the others.
class InputShapes {
 public:
  InputShapes(const Model& model, const OnnxOptions& options) : given_(options.shapes) {
    for (const auto& [name, view] : options.values) {
      const Shape& shape = given_.try_emplace(name, view.shape()).first->second;
      if (shape == view.shape()) continue;
      fail(ErrorCode::invalid_argument, "input ", quote(name), " is given the shape ", shape,
           ", but values of shape ", view.shape());
    }
    for (const ModelPort& input : model.inputs) {
      const auto shape = given_.find(input.name);
      if (shape != given_.end() && input.extents) learn(model, input, shape->second);
    }
  }

  Shape of(const ModelPort& input) const {
    if (const auto shape = given_.find(input.name); shape != given_.end()) return shape->second;
    if (!input.extents) refuse_open(input, "no shape");
    Shape shape;
    for (const ModelExtent& extent : *input.extents) {
      const auto symbol = symbols_.find(extent.symbol);
      if (!extent.size && (symbol == symbols_.end() || symbol->second.varies)) {
        refuse_open(input, "the symbolic shape " + declared_shape(*input.extents));
      }
      shape.push_back(extent.size ? *extent.size : symbol->second.size);
    }
    return shape;
  }

 private:
  struct Settled {
    std::int64_t size;
    std::string_view input;
    bool varies = false;  // A placeholder that stood for two sizes.
  };

  [[noreturn]] static void refuse_open(const ModelPort& input, const std::string& declared) {
    fail(ErrorCode::invalid_argument, "input ", quote(input.name), " has ", declared,
         "; give its shape (--shape) or its values (--input)");
  }

  void learn(const Model& model, const ModelPort& input, const Shape& shape) {
    const auto required = required_extents(model, input);
    const std::vector<ModelExtent>& extents = *input.extents;
    bool fits = std::ssize(extents) == shape.rank();
    for (int axis = 0; fits && axis < shape.rank(); ++axis) {
      fits = required[axis].value_or(shape[axis]) == shape[axis];
      if (!extents[axis].symbol.empty()) settle(extents[axis].symbol, {shape[axis], input.name});
    }
    if (fits) return;
    fail(ErrorCode::invalid_argument, "input ", quote(input.name), " needs the shape ",
         declared_shape(extents), ", but is given ", shape);
  }

  void settle(const std::string& symbol, Settled now) {
    Settled& before = symbols_.try_emplace(symbol, now).first->second;
    if (before.size == now.size) return;
    before.varies = is_placeholder(symbol);
    if (before.varies) return;
    fail(ErrorCode::invalid_argument, "the extent ", quote(symbol), " is ", before.size,
         " in input ", quote(before.input), ", but ", now.size, " in input ", quote(now.input));
  }

  std::map<std::string, Shape, std::less<>> given_;
  std::map<std::string, Settled> symbols_;
};

// A file holds a bf16 tensor as its bits.
AnyView as_declared(const ModelPort& input, const AnyView& view) {
  if (view.dtype() != *input.dtype && (view.dtype() != DType::u16 || input.dtype != DType::bf16)) {
    fail(ErrorCode::invalid_argument, "input ", quote(input.name), " needs the type ", *input.dtype,
         ", but is given ", describe(view.type(), view.shape()));
  }
  return {view.data(), *input.dtype, view.shape(), view.strides()};
}

}  // namespace

std::vector<std::optional<std::int64_t>> required_extents(const Model& model,
                                                          const ModelPort& input) {
  constexpr std::int64_t most_channels = 4;  // Of an image, whichever axis they are on.
  const bool resizable = input.extents->size() >= 3 && model.convolves && !input.has_default;
  std::vector<std::optional<std::int64_t>> required;
  for (const ModelExtent& extent : *input.extents) {
    const bool free = resizable && (required.empty() || extent.size > most_channels);
    required.push_back(free ? std::nullopt : extent.size);
  }
  return required;
}

std::optional<OnnxOptions> as_exported(const Model& model, const OnnxOptions& options) {
  const InputShapes shapes(model, options);
  OnnxOptions exported = options;
  bool differs = false;
  for (const ModelPort& input : model.inputs) {
    const bool given = options.shapes.contains(input.name) || options.values.contains(input.name);
    if (!given || !input.extents) continue;
    Shape shape = shapes.of(input);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      shape[axis] = (*input.extents)[axis].size.value_or(shape[axis]);
    }
    if (shape == shapes.of(input)) continue;
    exported.shapes[input.name] = shape;
    exported.values.erase(input.name);
    differs = true;
  }
  return differs ? std::optional(std::move(exported)) : std::nullopt;
}

ModelValues bind_inputs(const Model& model, const Survey& survey, const OnnxOptions& options,
                        Graph& graph) {
  expect_inputs_named(model, options.values);
  expect_inputs_named(model, options.shapes);
  const InputShapes shapes(model, options);
  ModelValues values;
  for (const ModelConstant& constant : model.initializers) values[constant.name] = constant.tensor;
  std::string missing;
  for (const ModelPort& input : model.inputs) {
    const auto given = options.values.find(input.name);
    if (input.has_default && given == options.values.end()) continue;
    if (!input.dtype) fail(ErrorCode::bad_file, "input ", quote(input.name), " has no type");
    if (!input.has_default && !survey.fixed.contains(input.name)) {
      values[input.name] = graph.input(input.name, *input.dtype, shapes.of(input));
    } else if (given != options.values.end()) {
      values[input.name] = Tensor::copy_of(as_declared(input, given->second));
    } else {
      missing += (missing.empty() ? "" : ", ") + quote(input.name);
    }
  }
  if (!missing.empty()) {
    fail(ErrorCode::invalid_argument, "the values of ", missing,
         " fix a shape or a field, and so are needed at import; give them (--input)");
  }
  for (auto& [name, value] : values) value.name = name;
  return values;
}

}  // namespace mullion::detail::importer
