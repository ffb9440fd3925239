// An Executor runs one plan, any number of times, without allocating. It serves one run at a time;
// to run a plan on several threads at once, give each its own.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <type_traits>

#include "mullion/core/tensor.h"
#include "mullion/scheduler/plan.h"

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

// Hooks around the parts of a run. `step` counts `Plan::steps()`, and `stage` a step's stages.
// Tile and stage hooks are called on the workers, at the same time; `worker` is below the plan's
// thread count, and no two threads use one at once.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void step_begin(int /*step*/) {}
  virtual void step_end(int /*step*/) {}
  virtual void tile_begin(int /*step*/, int /*worker*/, std::int64_t /*tile*/) {}
  virtual void tile_end(int /*step*/, int /*worker*/, std::int64_t /*tile*/) {}
  // A stage of the current tile has finished. It began where the last one ended.
  virtual void stage_end(int /*step*/, int /*worker*/, int /*stage*/) {}
  // The step is a loop, and has taken `done` of at most `count` steps of its body. A loop is one
  // tile, and this is called on that tile's thread.
  virtual void loop_progress(int /*step*/, std::int64_t /*done*/, std::int64_t /*count*/) {}
};

struct RunOptions {
  Observer* observer = nullptr;
  // Looked at between tiles. A stopped run throws Error(cancelled), and its outputs are
  // unspecified.
  std::stop_token stop = {};
};

class Executor {
 public:
  explicit Executor(const Plan& plan);
  // Uses the caller's memory, aligned to 64 bytes and of at least `min_workspace_bytes()`. Between
  // runs the memory is the caller's to use.
  Executor(const Plan& plan, std::span<std::byte> workspace);
  Executor(Executor&&) noexcept;
  Executor& operator=(Executor&&) noexcept;
  ~Executor();

  // By name, or in the order of `Plan::inputs()` and `Plan::outputs()`. A donated input must be
  // writable, and may be the same view as the output that takes it over. Any other overlap with an
  // output is an error.
  void run(Bindings inputs, Bindings outputs, const RunOptions& options = {});

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace mullion
