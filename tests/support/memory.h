// Memory as callers have it, which can tell afterwards whether a run wrote where it should not.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "mullion/scheduler/executor.h"
#include "tests/support/random.h"

namespace mullion::test {

// Garbage between two pages that fault when touched. Its first or last byte lies against one.
class GuardedBytes {
 public:
  enum class Against : std::uint8_t { start, end };

  GuardedBytes(std::int64_t size, Against against);

  std::span<std::byte> bytes() const { return bytes_; }
  std::span<std::byte> pages() const { return pages_; }  // All that can be touched.

 private:
  std::shared_ptr<void> mapping_;
  std::span<std::byte> pages_;
  std::span<std::byte> bytes_;
};

class CallerMemory {
 public:
  // Against a guard page. Strides are dense unless given.
  CallerMemory(const Type& type, const Shape& shape, GuardedBytes::Against against,
               const Index& strides = {});
  // Fills the tensor with garbage. Its padding is the engine's if `handed_over`.
  CallerMemory(Tensor tensor, bool handed_over);

  const AnyView& view() const { return view_; }
  // `writing` is for outputs and donated inputs.
  Binding bind(bool writing);
  // Whether all that `bind` did not give away is as it was then.
  bool untouched();
  const std::string& description() const { return description_; }

 private:
  void excuse(const AnyView& view, const Box& except);

  std::optional<GuardedBytes> guarded_;
  Tensor tensor_;
  bool handed_over_ = false;
  bool writing_ = false;
  AnyView view_;
  std::span<std::byte> watched_;
  std::vector<std::byte> before_;
  std::string description_;
};

// Memory for the plan's tensor that keeps this promise and, where it can, no stronger one.
CallerMemory random_memory(const Plan& plan, const std::string& tensor, Layout layout,
                           Random& random);

}  // namespace mullion::test
