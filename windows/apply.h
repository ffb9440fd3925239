// Adding your own kernels to a graph: a whole Kernel, a lambda over views, or a function of
// elements. The last two are short ways to write the first.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "mullion/windows/graph.h"
#include "mullion/windows/kernel.h"

// GCC vectorises a loop of unknown length or stride only from -O3 on. This asks for the same at
// -O2, in the functions into which a user's lambda is inlined. It changes no result.
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 12 && defined(__OPTIMIZE__)
#define MULLION_VECTORISED                                                   \
  [[gnu::flatten, gnu::optimize("tree-vectorize", "vect-cost-model=dynamic", \
                                "version-loops-for-strides", "unswitch-loops", "peel-loops")]]
#else
#define MULLION_VECTORISED
#endif

namespace mullion {

// Adds the kernel to the graph of its inputs. `names` name all its outputs, or none.
std::vector<Value> apply(Kernel kernel, const std::vector<Value>& inputs,
                         std::vector<std::string> names = {});

// Keeps an unqualified call from choosing std::apply, which the vector brings into view.
template <class K, class Inputs>
requires std::same_as<std::decay_t<K>, Kernel> &&
    std::same_as<std::decay_t<Inputs>, std::vector<Value>>
        std::vector<Value> apply(K&& kernel, Inputs&& inputs) {
  return mullion::apply(std::forward<K>(kernel), inputs, {});
}

// An input of a lambda, and how it is read. A bare Value is read elementwise.
struct Operand {
  Value value;
  Read read;

  Operand(Value input, const Read& how = {}) : value(std::move(input)), read(how) {}
};

inline Operand reads(Value value, const AccessWindow& window = {}, const Border& border = {},
                     const Padding& overread = {}) {
  return {std::move(value), {window, border, overread}};
}

namespace detail {

// The types are the output's, then each input's as the function takes it.
Value apply_to_views(std::string name, std::span<const Operand> operands,
                     std::span<const DType> types, KernelOptions options,
                     std::function<void(const Call&)> run);

// `count` elements of the output, and of each input with a stride of 1 or, if it is broadcast, 0.
struct ElementRow {
  void* output = nullptr;
  const void* const* inputs = nullptr;
  const std::int64_t* strides = nullptr;
  std::int64_t count = 0;
};

inline constexpr std::size_t max_element_inputs = 16;

Value apply_to_rows(std::string name, const std::vector<Value>& inputs,
                    std::span<const DType> types, std::function<void(const ElementRow&)> run);

template <class... Types>
struct TypeList {};

// For decltype only: a function's parameters, without const and references.
template <class Result, class... Parameters>
TypeList<std::decay_t<Parameters>...> parameters_of(std::function<Result(Parameters...)>);

template <class Function>
concept HasTypedParameters = requires(Function function) {
  std::function{function};
};

template <class Out, class... In, class Function, std::size_t... k>
MULLION_VECTORISED void call_with_views(const Function& function, const Call& call,
                                        std::index_sequence<k...>) {
  function(call.out<Out>(), call.in<In>(k)...);
}

template <class Out, std::size_t count, class Function, class Written, class... In>
Value apply_typed(std::string name, const Operand (&operands)[count], Function function,
                  KernelOptions options, TypeList<View<Written>, View<In>...>) {
  static_assert(std::is_same_v<Written, Out>, "the first parameter must be View<Out>");
  static_assert((std::is_const_v<In> && ...), "inputs must be taken as View<const T>");
  static_assert(sizeof...(In) == count, "the lambda must take the output, then each input");
  static_assert(std::is_invocable_v<const Function&, View<Out>, View<In>...>,
                "the lambda is called from many threads, so it cannot be mutable");
  return apply_to_views(std::move(name), operands, std::array{dtype_of<Out>, dtype_of<In>...},
                        std::move(options), [function = std::move(function)](const Call& call) {
                          call_with_views<Out, std::remove_const_t<In>...>(
                              function, call, std::make_index_sequence<count>());
                        });
}

template <class Out, class Function, class... In, std::size_t... k>
MULLION_VECTORISED void map_row(const Function& function, const ElementRow row,
                                std::index_sequence<k...>, const In*... in) {
  Out* const out = static_cast<Out*>(row.output);
  const std::array strides = {row.strides[k]...};
  if (((strides[k] == 1) && ...)) {
    for (std::int64_t i = 0; i < row.count; ++i) out[i] = static_cast<Out>(function(in[i]...));
  } else {
    for (std::int64_t i = 0; i < row.count; ++i) {
      out[i] = static_cast<Out>(function(in[i * strides[k]]...));
    }
  }
}

template <class Out, class Function, class... In, std::size_t... k>
Value elementwise_typed(std::string name, Function function, const std::vector<Value>& inputs,
                        TypeList<In...>, std::index_sequence<k...> each) {
  static_assert(sizeof...(In) == sizeof...(k), "the function must take one element of each input");
  return apply_to_rows(std::move(name), inputs, std::array{dtype_of<Out>, dtype_of<In>...},
                       [function = std::move(function), each](const ElementRow& row) {
                         map_row<Out>(function, row, each,
                                      static_cast<const In*>(row.inputs[k])...);
                       });
}

}  // namespace detail

// A kernel with one output, from a lambda that takes `View<Out>`, then `View<const T>` for each
// input, and fills the output's box. The output has the first input's shape, divided by the scale
// of its window and rounded up: `blocks({2, 2})` halves it. For any other shape, fill in a Kernel.
template <class Out, std::size_t count, class Function>
Value apply(std::string name, const Operand (&operands)[count], Function function,
            KernelOptions options = {}) {
  static_assert(detail::HasTypedParameters<Function>, "spell out the lambda's parameter types");
  using Parameters = decltype(detail::parameters_of(std::function{function}));
  return detail::apply_typed<Out>(std::move(name), operands, std::move(function),
                                  std::move(options), Parameters{});
}

template <class Out, class Function>
Value apply(std::string name, const Operand& a, Function function, KernelOptions options = {}) {
  const Operand operands[] = {a};
  return mullion::apply<Out>(std::move(name), operands, std::move(function), std::move(options));
}

template <class Out, class Function>
Value apply(std::string name, const Operand& a, const Operand& b, Function function,
            KernelOptions options = {}) {
  const Operand operands[] = {a, b};
  return mullion::apply<Out>(std::move(name), operands, std::move(function), std::move(options));
}

template <class Out, class Function>
Value apply(std::string name, const Operand& a, const Operand& b, const Operand& c,
            Function function, KernelOptions options = {}) {
  const Operand operands[] = {a, b, c};
  return mullion::apply<Out>(std::move(name), operands, std::move(function), std::move(options));
}

// A kernel from a function of one element of each input. Inputs are broadcast by NumPy's rules.
template <class Out, class Function, std::same_as<Value>... Values>
Value elementwise(std::string name, Function function, const Value& first, const Values&... rest) {
  static_assert(detail::HasTypedParameters<Function>, "spell out the function's parameter types");
  static_assert(sizeof...(rest) < detail::max_element_inputs, "too many inputs");
  using Parameters = decltype(detail::parameters_of(std::function{function}));
  return detail::elementwise_typed<Out>(std::move(name), std::move(function), {first, rest...},
                                        Parameters{},
                                        std::make_index_sequence<1 + sizeof...(rest)>());
}

}  // namespace mullion

#undef MULLION_VECTORISED
