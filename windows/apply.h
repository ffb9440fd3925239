// Adding your own kernels to a graph: a whole Kernel, a lambda over views, or a function of
// elements. The last two are short ways to write the first.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "mullion/windows/graph.h"
#include "mullion/windows/kernel.h"

// GCC vectorises a loop of unknown length or stride only from -O3 on. This asks for that level in
// the functions into which a user's lambda is inlined. It changes no result.
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 12 && defined(__OPTIMIZE__)
#define MULLION_VECTORISED [[gnu::flatten, gnu::optimize("O3")]]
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

// Anywhere in the tensor, but for each tile only inside the box that `find` gives.
template <std::invocable<const Box&> Function>
Operand reads(const Value& value, Function find) {
  return {value, {.window = whole(value.shape().rank()), .find = std::move(find)}};
}

namespace detail {

// What a parameter of a function of views stands for.
struct ViewParameter {
  enum Role { output, input, call, unknown };

  Role role = unknown;
  DType dtype = {};
};

template <class Parameter>
inline constexpr ViewParameter view_parameter = {};
template <class T>
inline constexpr ViewParameter view_parameter<View<T>> = {
    std::is_const_v<T> ? ViewParameter::input : ViewParameter::output, dtype_of<T>};
template <>
inline constexpr ViewParameter view_parameter<Call> = {ViewParameter::call};

std::vector<Value> apply_to_views(std::string name, std::span<const Operand> operands,
                                  std::span<const ViewParameter> parameters, KernelOptions options,
                                  std::function<void(const Call&)> run);

// `count` elements of the output, and of each input with a stride of 1 or, if it is broadcast, 0.
struct ElementRow {
  void* output = nullptr;
  const void* const* inputs = nullptr;
  const std::int64_t* strides = nullptr;
  std::int64_t count = 0;
};

inline constexpr std::size_t max_element_inputs = 16;

// The types are the output's, then each input's as the function takes it.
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

template <class Function>
using ParametersOf = decltype(parameters_of(std::function{std::declval<Function>()}));

template <class... Parameters>
constexpr auto describe_parameters(TypeList<Parameters...>) {
  return std::array<ViewParameter, sizeof...(Parameters)>{view_parameter<Parameters>...};
}

// How many of the first `end` parameters have this role.
constexpr std::size_t count_role(std::span<const ViewParameter> parameters, std::size_t end,
                                 ViewParameter::Role role) {
  std::size_t count = 0;
  for (std::size_t k = 0; k < end; ++k) count += parameters[k].role == role;
  return count;
}

constexpr bool has_outputs(std::span<const ViewParameter> parameters,
                           std::initializer_list<DType> types) {
  const DType* type = types.begin();
  for (const ViewParameter parameter : parameters) {
    if (parameter.role != ViewParameter::output) continue;
    if (type == types.end() || *type++ != parameter.dtype) return false;
  }
  return type == types.end();
}

template <class Parameter, std::size_t index>
decltype(auto) argument_of(const Call& call) {
  if constexpr (std::is_same_v<Parameter, Call>) {
    return call;
  } else if constexpr (view_parameter<Parameter>.role == ViewParameter::input) {
    return call.in<typename Parameter::value_type>(index);
  } else {
    return call.out<typename Parameter::value_type>(index);
  }
}

template <class Function, class... Parameters, std::size_t... k>
MULLION_VECTORISED void call_with_views(const Function& function, const Call& call,
                                        TypeList<Parameters...>, std::index_sequence<k...>) {
  constexpr auto all = describe_parameters(TypeList<Parameters...>{});
  static_assert(count_role(all, all.size(), ViewParameter::unknown) == 0,
                "each parameter must be a View<T>, a View<const T> or a const Call&");
  static_assert(std::is_invocable_v<const Function&, Parameters...>,
                "take views by value or const reference; the lambda cannot be mutable, as many "
                "threads call it");
  function(argument_of<Parameters, count_role(all, k, all[k].role)>(call)...);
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

template <class Out, class Function, class... In>
Value elementwise_typed(std::string name, const std::vector<Value>& inputs, Function function,
                        TypeList<In...>) {
  static_assert(sizeof...(In) <= max_element_inputs, "too many inputs");
  const auto row_function = [&]<std::size_t... k>(std::index_sequence<k...> each) {
    return [function = std::move(function), each](const ElementRow& row) {
      map_row<Out>(function, row, each, static_cast<const In*>(row.inputs[k])...);
    };
  };
  return apply_to_rows(std::move(name), inputs, std::array{dtype_of<Out>, dtype_of<In>...},
                       row_function(std::index_sequence_for<In...>()));
}

}  // namespace detail

// A kernel's `run`, from a function of views. Each `View<T>` that it takes is the next output, and
// each `View<const T>` the next input. It may also take the `const Call&`, for state and scratch.
template <class Function>
std::function<void(const Call&)> on_views(Function function) {
  static_assert(detail::HasTypedParameters<Function>, "spell out the lambda's parameter types");
  return [function = std::move(function)](const Call& call) {
    using Parameters = detail::ParametersOf<Function>;
    constexpr std::size_t count = detail::describe_parameters(Parameters{}).size();
    detail::call_with_views(function, call, Parameters{}, std::make_index_sequence<count>());
  };
}

// A kernel from a function of views, as for `on_views`, that fills its outputs' boxes. Gives a
// Value or, for several `Out` types, an array of them. Outputs have `options.output_shape`. By
// default that is the first input's shape, divided by the scale of its window and rounded up:
// `blocks({2, 2})` halves it.
template <class... Out, class Function>
auto apply(std::string name, std::initializer_list<Operand> inputs, Function function,
           KernelOptions options = {}) {
  static_assert(detail::HasTypedParameters<Function>, "spell out the lambda's parameter types");
  constexpr auto parameters = detail::describe_parameters(detail::ParametersOf<Function>{});
  static_assert(sizeof...(Out) > 0 && detail::has_outputs(parameters, {dtype_of<Out>...}),
                "apply<Out...> needs a View<Out> for each output, and View<const T> for inputs");
  const std::vector<Value> outputs =
      detail::apply_to_views(std::move(name), {inputs.begin(), inputs.size()}, parameters,
                             std::move(options), on_views(std::move(function)));
  std::array<Value, sizeof...(Out)> result;
  std::copy(outputs.begin(), outputs.end(), result.begin());
  if constexpr (sizeof...(Out) == 1) {
    return Value(result[0]);
  } else {
    return result;
  }
}

// Up to three inputs need no braces.
template <class... Out, class Function>
auto apply(std::string name, const Operand& a, Function function, KernelOptions options = {}) {
  return mullion::apply<Out...>(std::move(name), {a}, std::move(function), std::move(options));
}
template <class... Out, class Function>
auto apply(std::string name, const Operand& a, const Operand& b, Function function,
           KernelOptions options = {}) {
  return mullion::apply<Out...>(std::move(name), {a, b}, std::move(function), std::move(options));
}
template <class... Out, class Function>
auto apply(std::string name, const Operand& a, const Operand& b, const Operand& c,
           Function function, KernelOptions options = {}) {
  return mullion::apply<Out...>(std::move(name), {a, b, c}, std::move(function),
                                std::move(options));
}

// A kernel from a function of one element of each input. Inputs are broadcast by NumPy's rules.
template <class Out, class Function>
Value elementwise(std::string name, std::initializer_list<Value> inputs, Function function) {
  static_assert(detail::HasTypedParameters<Function>, "spell out the function's parameter types");
  return detail::elementwise_typed<Out>(std::move(name), inputs, std::move(function),
                                        detail::ParametersOf<Function>{});
}

// Up to three inputs need no braces.
template <class Out, class Function>
Value elementwise(std::string name, const Value& a, Function function) {
  return mullion::elementwise<Out>(std::move(name), {a}, std::move(function));
}
template <class Out, class Function>
Value elementwise(std::string name, const Value& a, const Value& b, Function function) {
  return mullion::elementwise<Out>(std::move(name), {a, b}, std::move(function));
}
template <class Out, class Function>
Value elementwise(std::string name, const Value& a, const Value& b, const Value& c,
                  Function function) {
  return mullion::elementwise<Out>(std::move(name), {a, b, c}, std::move(function));
}

}  // namespace mullion

#undef MULLION_VECTORISED
