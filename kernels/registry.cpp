#include "mullion/kernels/registry.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "mullion/core/detail/choices.h"
#include "mullion/core/detail/text.h"
#include "mullion/kernels/detail/op.h"

namespace mullion {
namespace detail {
namespace {

struct RegisteredOp {
  std::string name;
  std::function<Operation(OpArgs&)> build;
  bool built_in = false;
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
    const std::unique_lock lock(mutex_);
    if (!ops_.try_emplace(key, std::move(op)).second) {
      fail(ErrorCode::invalid_argument, "an op named ", quote(key), " is registered already");
    }
  }

  const RegisteredOp* find(std::string_view name) const {
    const std::string key = lower_case(name);
    const std::shared_lock lock(mutex_);
    const auto found = ops_.find(key);
    return found == ops_.end() ? nullptr : &found->second;
  }

  std::vector<std::string_view> names() const {
    const std::shared_lock lock(mutex_);
    std::vector<std::string_view> names;
    names.reserve(ops_.size());
    for (const auto& [key, op] : ops_) names.emplace_back(op.name);
    return names;
  }

 private:
  Registry() {
    const std::pair<const char*, Operation (*)(OpArgs&)> built_in[] = {
        {"abs", abs_op},
        {"add", add_op},
        {"align", align_op},
        {"broadcast", broadcast_op},
        {"cast", cast_op},
        {"concat", concat_op},
        {"div", div_op},
        {"dynamic_slice", dynamic_slice_op},
        {"dynamic_update_slice", dynamic_update_slice_op},
        {"frame", frame_op},
        {"max", max_op},
        {"min", min_op},
        {"mul", mul_op},
        {"neg", neg_op},
        {"pad", pad_op},
        {"pool", pool_op},
        {"reduce", reduce_op},
        {"reshape", reshape_op},
        {"resize", resize_op},
        {"roll", roll_op},
        {"slice", slice_op},
        {"split", split_op},
        {"sqrt", sqrt_op},
        {"stencil", stencil_op},
        {"sub", sub_op},
        {"transpose", transpose_op},
        {"unpad", unpad_op},
    };
    for (const auto& [name, build] : built_in) add({name, build, true});
  }

  mutable std::shared_mutex mutex_;
  std::map<std::string, RegisteredOp> ops_;
};

std::vector<Value> add_operation(const RegisteredOp& op, const std::vector<Value>& inputs,
                                 Attributes attributes, const std::vector<std::string>& names) {
  if (inputs.empty()) fail(ErrorCode::invalid_argument, "needs at least 1 input, but has 0");
  OpArgs args = op_args(inputs, attributes, names.size());
  Operation operation = op.build(args);
  const std::size_t outputs = operation.outputs.size();
  if (!names.empty() && names.size() != outputs) {
    fail(ErrorCode::invalid_argument, "has ", outputs, outputs == 1 ? " output" : " outputs",
         ", but ", names.size(), names.size() == 1 ? " is" : " are", " named");
  }
  for (std::size_t k = 0; k < names.size(); ++k) operation.outputs[k].name = names[k];
  return GraphAccess::add(
      {.op = op.name, .attributes = std::move(attributes), .body = std::move(operation.body)},
      inputs, std::move(operation.outputs));
}

}  // namespace

bool is_users_op(std::string_view name) {
  const RegisteredOp* op = Registry::instance().find(name);
  return op != nullptr && !op->built_in;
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
  const detail::Registry& registry = detail::Registry::instance();
  const auto first_output = [&] { return names.empty() ? "" : " " + detail::quote(names[0]); };
  const detail::RegisteredOp* found = registry.find(op);
  if (found == nullptr) {
    detail::fail(ErrorCode::invalid_argument, "unknown op ", detail::quote(op),
                 names.empty() ? "" : " for", first_output(),
                 detail::advice_among(op, registry.names(), "ops"));
  }
  try {
    return detail::add_operation(*found, inputs, std::move(attributes), names);
  } catch (const Error& error) {
    detail::fail(error.code(), found->name, first_output(), ": ", error.what());
  }
}

}  // namespace mullion
