// There are two sets of names: the built-in ops', and those that users register. A user may take
// the name of any built-in op that is newer than release 1.0, since the program may be older than
// the op. Wherever a user supplies a name, it means the user's op if there is one. Putting
// "mullion." in front skips that op; and if a user has taken that name too, so does a second.
#include "mullion/kernels/registry.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "mullion/core/detail/choices.h"
#include "mullion/core/detail/text.h"
#include "mullion/kernels/detail/lookup.h"
#include "mullion/kernels/detail/op.h"
#include "mullion/windows/iteration/iteration.h"

namespace mullion {
namespace detail {

// Each is defined beside its ops. A new family is a line here, and one below.
OpFamily movement_family();
OpFamily arithmetic_family();
OpFamily logic_family();
OpFamily function_family();
OpFamily sliding_family();
OpFamily resize_family();
OpFamily sample_family();
OpFamily reduce_family();
OpFamily scan_family();
OpFamily loop_family();
OpFamily scatter_family();
OpFamily dense_family();

std::span<const BuiltInOp> built_in_ops() {
  static const OpFamily ops = [] {
    OpFamily all;
    for (const auto family : {
             movement_family,
             arithmetic_family,
             logic_family,
             function_family,
             sliding_family,
             resize_family,
             sample_family,
             reduce_family,
             scan_family,
             loop_family,
             scatter_family,
             dense_family,
         }) {
      std::ranges::move(family(), std::back_inserter(all));
    }
    return all;
  }();
  return ops;
}

namespace {

// register_op refuses these names, so this list never changes.
constexpr std::string_view ops_of_release_1_0[] = {
    "abs",       "add",           "align",
    "broadcast", "cast",          "concat",
    "div",       "dynamic_slice", "dynamic_update_slice",
    "frame",     "max",           "min",
    "mul",       "neg",           "pad",
    "pool",      "reduce",        "reshape",
    "resize",    "roll",          "slice",
    "split",     "sqrt",          "stencil",
    "sub",       "transpose",     "unpad"};

constexpr std::string_view built_in_prefix = "mullion.";

struct RegisteredOp {
  std::string name;
  std::function<Operation(OpArgs&)> build;
  const BuiltInOp* built_in = nullptr;

  bool is_source() const { return built_in != nullptr && built_in->inputs.empty(); }
};

// Entries are never changed or removed, so references to them outlive the lock.
class Registry {
 public:
  static Registry& instance() {
    static Registry registry;
    return registry;
  }

  void add(RegisteredOp op) {
    const std::string key = lower_case(op.name);
    const bool reserved = std::ranges::count(ops_of_release_1_0, key) > 0;
    const std::unique_lock lock(mutex_);
    if (reserved || !users_.try_emplace(key, std::move(op)).second) {
      fail(ErrorCode::invalid_argument, "an op named ", quote(key), " is registered already");
    }
  }

  const RegisteredOp* built_in(std::string_view name) const { return find_in(built_in_, name); }

  const RegisteredOp* users(std::string_view name) const {
    const std::shared_lock lock(mutex_);
    return find_in(users_, name);
  }

  // What a name means if a user supplies it.
  const RegisteredOp* find(std::string_view name) const {
    if (const RegisteredOp* op = users(name)) return op;
    while (lower_case(name.substr(0, built_in_prefix.size())) == built_in_prefix) {
      name.remove_prefix(built_in_prefix.size());
    }
    return built_in(name);
  }

  std::vector<std::string_view> names() const {
    std::map<std::string_view, std::string_view> by_key;
    const std::shared_lock lock(mutex_);
    for (const Ops* ops : {&users_, &built_in_}) {
      for (const auto& [key, op] : *ops) by_key.emplace(key, op.name);
    }
    std::vector<std::string_view> names;
    names.reserve(by_key.size());
    for (const auto& [key, name] : by_key) names.push_back(name);
    return names;
  }

 private:
  using Ops = std::map<std::string, RegisteredOp>;  // By the name in lower case.

  Registry() {
    for (const BuiltInOp& op : built_in_ops()) built_in_[op.name] = {op.name, op.build, &op};
  }

  static const RegisteredOp* find_in(const Ops& ops, std::string_view name) {
    const auto found = ops.find(lower_case(name));
    return found == ops.end() ? nullptr : &found->second;
  }

  Ops built_in_;
  mutable std::shared_mutex mutex_;
  Ops users_;
};

std::vector<Value> add_operation(const RegisteredOp& op, const std::vector<Value>& inputs,
                                 Attributes attributes, const std::vector<std::string>& names,
                                 Graph* graph = nullptr);

// It is tried in a graph of its own first, so that a refusal leaves no cast behind.
std::vector<Value> add_in_f32(const RegisteredOp& op, std::vector<Value> inputs,
                              const Attributes& attributes, const std::vector<std::string>& names) {
  const Value x = inputs[0];
  expect_one_graph(inputs);
  Graph trial;
  std::vector<Value> stand_ins;
  for (const Value& input : inputs) {
    const auto first = std::find(inputs.begin(), inputs.end(), input) - inputs.begin();
    stand_ins.push_back(
        first < std::ssize(stand_ins)
            ? stand_ins[first]
            : trial.input(input.name(), first == 0 ? DType::f32 : input.type(), input.shape()));
  }
  if (names.size() == 1) GraphAccess::expect_free_name(x, names[0]);
  const bool gives_floats =
      is_float(add_operation(op, stand_ins, attributes, names)[0].type().dtype);
  const RegisteredOp& cast = *Registry::instance().built_in("cast");
  inputs[0] = add_operation(cast, {x}, {{"to", "f32"}}, {})[0];
  if (!gives_floats) return add_operation(op, inputs, attributes, names);
  Attributes back = {{"to", std::string(name_of(x.type().dtype))}};
  if (is_integer(x.type().dtype)) back.emplace_back("saturate", true);
  return add_operation(cast, add_operation(op, inputs, attributes, {}), std::move(back), names);
}

std::vector<Value> add_operation(const RegisteredOp& op, const std::vector<Value>& inputs,
                                 Attributes attributes, const std::vector<std::string>& names,
                                 Graph* graph) {
  if (inputs.empty() && (!op.is_source() || graph == nullptr)) {
    fail(ErrorCode::invalid_argument,
         op.is_source() ? "has no input to tell its graph by; call its typed function"
                        : "needs at least 1 input, but has 0");
  }
  const Attributes fields =
      op.built_in != nullptr ? completed_fields(*op.built_in, attributes) : attributes;
  OpArgs args = op_args(inputs, fields, names.size());
  Operation operation = op.build(args);
  if (operation.in_f32) return add_in_f32(op, inputs, attributes, names);
  const std::size_t outputs = operation.outputs.size();
  if (!names.empty() && names.size() != outputs) {
    fail(ErrorCode::invalid_argument, "has ", outputs, outputs == 1 ? " output" : " outputs",
         ", but ", names.size(), names.size() == 1 ? " is" : " are", " named");
  }
  for (std::size_t k = 0; k < names.size(); ++k) operation.outputs[k].name = names[k];
  return GraphAccess::add({.op = op.name,
                           .attributes = std::move(attributes),
                           .body = std::move(operation.body),
                           .built_in = op.built_in != nullptr},
                          inputs, std::move(operation.outputs), graph);
}

// `found` is what `op` was looked up as, if anything.
std::vector<Value> apply_found(const RegisteredOp* found, std::string_view op,
                               const std::vector<Value>& inputs, Attributes attributes,
                               const std::vector<std::string>& names, Graph* graph) {
  const auto first_output = [&] { return names.empty() ? "" : " " + quote(names[0]); };
  if (found == nullptr) {
    fail(ErrorCode::invalid_argument, "unknown op ", quote(op), names.empty() ? "" : " for",
         first_output(), advice_among(op, Registry::instance().names(), "ops"));
  }
  try {
    return add_operation(*found, inputs, std::move(attributes), names, graph);
  } catch (const Error& error) {
    fail(error.code(), found->name, first_output(), ": ", error.what());
  }
}

}  // namespace

bool is_users_op(std::string_view name) { return Registry::instance().users(name) != nullptr; }

const BuiltInOp* built_in_named(std::string_view name) {
  const RegisteredOp* op = Registry::instance().find(name);
  return op != nullptr ? op->built_in : nullptr;
}

std::vector<Value> apply_built_in(std::string_view op, const std::vector<Value>& inputs,
                                  Attributes attributes, const std::vector<std::string>& names,
                                  Graph* graph) {
  return apply_found(Registry::instance().built_in(op), op, inputs, std::move(attributes), names,
                     graph);
}

std::vector<Value> apply_in(Graph* graph, std::string_view op, const std::vector<Value>& inputs,
                            Attributes attributes, const std::vector<std::string>& names) {
  return apply_found(Registry::instance().find(op), op, inputs, std::move(attributes), names,
                     graph);
}

std::string saved_name(const Node& node) {
  std::string name = node.op;
  while (node.built_in && is_users_op(name)) name.insert(0, built_in_prefix);
  return name;
}

}  // namespace detail

void register_op(std::string name, std::function<Kernel(OpArgs&)> build) {
  if (name.empty() || !build) {
    detail::fail(ErrorCode::invalid_argument, "register_op needs a name and a function");
  }
  auto build_kernel = [name, build = std::move(build)](OpArgs& args) {
    Kernel kernel = build(args);
    if (kernel.name.empty()) kernel.name = name;
    detail::expect_no_other_fields(args);
    return detail::compute(args, std::move(kernel));
  };
  detail::Registry::instance().add({std::move(name), std::move(build_kernel)});
}

std::vector<std::string> registered_ops() {
  const std::vector<std::string_view> names = detail::Registry::instance().names();
  return {names.begin(), names.end()};
}

std::vector<Value> apply_op(std::string_view op, const std::vector<Value>& inputs,
                            Attributes attributes, const std::vector<std::string>& names) {
  return detail::apply_in(nullptr, op, inputs, std::move(attributes), names);
}

}  // namespace mullion
