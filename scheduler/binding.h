// The memory that a run is given for its inputs and outputs.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <span>
#include <string>
#include <type_traits>

#include "mullion/core/tensor.h"

namespace mullion {

namespace detail {
class Binder;
class BindingOrder;
}  // namespace detail

// Memory for one input or output. Binding a Tensor that is not const hands over its padding too.
// A run is a few nanoseconds quicker if it is given the same Binding objects as the last one.
class Binding {
 public:
  Binding(const AnyView& view) : view_(view) {}
  Binding(Tensor& tensor) : view_(tensor.view()), padding_(tensor.padding()) {}
  Binding(const Tensor& tensor) : view_(tensor.view()) {}
  // For the input or output of this name, wherever it stands in the list: `{"left", tensor}`.
  Binding(std::string name, const Binding& memory);

  const std::string& name() const { return name_; }  // Empty if it is bound by position.
  const AnyView& view() const { return view_; }
  const Padding& padding() const { return padding_; }

 private:
  friend class detail::Binder;
  friend class detail::BindingOrder;

  static std::uint64_t next_identity();

  std::uint64_t identity_ = next_identity();  // Shared only with its copies.
  AnyView view_;
  Padding padding_;
  std::string name_;
};

// The type of `Executor::run`'s arguments: a braced list, or any array, vector or span of Binding
// objects, tensors or views. It only refers to them, and so cannot be kept for a later run.
class Bindings {
 public:
  Bindings(std::initializer_list<Binding> list = {}) : all_(list.begin(), list.size()) {}
  template <class Range>
  requires std::convertible_to<const Range&, std::span<const Binding>> Bindings(const Range& range)
      : all_(range) {}
  template <class Range,
            class Element = std::remove_pointer_t<decltype(std::data(std::declval<Range&>()))>>
  requires std::same_as<const Element, const Tensor> || std::derived_from<Element, AnyView>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): a Bindings is no range.
  Bindings(Range&& range) : others_(std::data(range)), other_count_(std::size(range)) {
    bind_other_ = [](const void* first, std::size_t index) {
      return Binding(const_cast<Element*>(static_cast<const Element*>(first))[index]);
    };
  }
  Bindings(const Bindings&) = delete;
  Bindings& operator=(const Bindings&) = delete;

 private:
  friend class detail::BindingOrder;

  std::span<const Binding> all_;
  // Or else tensors or views, and how to bind one of them.
  const void* others_ = nullptr;
  std::size_t other_count_ = 0;
  Binding (*bind_other_)(const void* first, std::size_t index) = nullptr;
};

}  // namespace mullion
