// Computes tensors at import: ops are added to a graph of their own, which is run at once.
#pragma once

#include <functional>
#include <optional>

#include "mullion/interop/onnx/lowering.h"

namespace mullion::detail::importer {

class ConstantFolder {
 public:
  // Adds ops on known tensors to a target.
  using Build = std::function<Results(Target&)>;

  ConstantFolder(const Model& model, const NameSet& reserved);

  // For work without which the import cannot go on.
  Allowance& allowance() { return needed_; }
  // For results that must be known. It throws past the allowance.
  Results fold(const Build& build);
  // For results that a run could compute as well. It gives nothing if they would outgrow what they
  // are made of, or if the model has had its share of such work, which follows its stored bytes.
  std::optional<Results> fold_if_cheap(const Build& build);

 private:
  const NameSet& reserved_;
  Allowance needed_{std::int64_t{64} << 20, "the work that is done at import"};
  std::int64_t spare_bytes_ = std::int64_t{64} << 20;
};

}  // namespace mullion::detail::importer
