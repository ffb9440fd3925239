#include "cli/inputs.h"

#include <utility>

namespace mullion::cli {

using detail::OpenedTensor;
using detail::Wanted;

template <class Work>
auto Inputs::with_file(const std::string& name, const Work& work) {
  try {
    auto result = work(opened_.try_emplace(name, files_.at(name), options_, pipes_).first->second);
    if constexpr (!std::is_same_v<decltype(result), Shape>) opened_.erase(name);
    return result;
  } catch (const Error& error) {
    detail::fail(error.code(), "input ", detail::quote(name), ": ", error.what());
  }
}

void Inputs::forget(const std::string& name) {
  files_.erase(name);
  opened_.erase(name);
  loaded_.erase(name);
}

Shape Inputs::shape(const std::string& name, const Wanted& wanted) {
  return with_file(name, [&](const OpenedTensor& file) { return file.shape(wanted); });
}

AnyView Inputs::values(const std::string& name, const Wanted& wanted) {
  loaded_[name] = with_file(name, [&](OpenedTensor& file) { return std::move(file).load(wanted); });
  return loaded_[name].view();
}

Tensor* Inputs::loaded(const Value& input) {
  if (!files_.contains(input.name())) {
    detail::fail(ErrorCode::invalid_argument, "the input ", detail::quote(input.name()), " (",
                 detail::describe(input.type(), input.shape()), ") needs --input NAME=FILE");
  }
  const auto found = loaded_.find(input.name());
  const bool fits = found != loaded_.end() && found->second.type() == input.type() &&
                    found->second.shape() == input.shape();
  return fits ? &found->second : nullptr;
}

Tensor Inputs::load(const Value& input) {
  if (Tensor* tensor = loaded(input)) return std::move(*tensor);
  return with_file(input.name(), [&](OpenedTensor& file) {
    return std::move(file).load(Wanted::exactly(input.type(), input.shape()));
  });
}

std::unique_ptr<Source> Inputs::source(const Value& input) {
  if (Tensor* tensor = loaded(input)) return std::make_unique<ViewSource>(tensor->view());
  return with_file(input.name(), [&](OpenedTensor& file) {
    return std::move(file).source(Wanted::exactly(input.type(), input.shape()));
  });
}

}  // namespace mullion::cli
