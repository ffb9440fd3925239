// The interpreter's steps, compiled once for each instruction set. They use the compiler's vector
// types, which have every operator on every type of lane, and Highway for what those lack.
#include <cstring>
#include <type_traits>

#include "mullion/kernels/loops/interpreter.h"
#include "mullion/kernels/services.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/loops/interpreter_steps.cpp"
#include <hwy/foreach_target.h>  // Before highway.h.
#include <hwy/highway.h>

#include "mullion/kernels/simd/arithmetic-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {
namespace {

using Arguments = InterpreterStep::Arguments;
using Function = InterpreterStep::Function;

constexpr int vector_size = hn::MaxLanes(hn::ScalableTag<std::uint8_t>());

template <class T, int count>
struct VectorOf {
  using Type [[gnu::vector_size(count * sizeof(T))]] = T;
};
template <class T, int count = vector_size / sizeof(T)>
using Vector = typename VectorOf<T, count>::Type;

template <class V>
HWY_INLINE V read(const std::byte* from) {
  V value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class V>
HWY_INLINE void write(std::byte* to, V value) {
  std::memcpy(to, &value, sizeof value);
}

template <Opcode opcode, class T>
HWY_INLINE void float_function(const Arguments& x, std::int64_t at) {
  const hn::ScalableTag<T> d;
  const auto load = [&](const std::byte* from)
                        HWY_ATTR { return hn::LoadU(d, reinterpret_cast<const T*>(from + at)); };
  auto value = load(x.a);
  // SSSE3's roundings lose the sign of a zero.
  const auto sign = hn::And(value, hn::SignBit(d));
  if constexpr (opcode == Opcode::fma) value = hn::MulAdd(value, load(x.b), load(x.c));
  if constexpr (opcode == Opcode::sqrt) value = hn::Sqrt(value);
  if constexpr (opcode == Opcode::floor) value = hn::Or(hn::Floor(value), sign);
  if constexpr (opcode == Opcode::ceil) value = hn::Or(hn::Ceil(value), sign);
  if constexpr (opcode == Opcode::round) value = hn::Or(hn::Round(value), sign);
  if constexpr (opcode == Opcode::trunc) value = hn::Or(hn::Trunc(value), sign);
  if constexpr (opcode == Opcode::convert || opcode == Opcode::convert_nearest) {
    const hn::RebindToSigned<decltype(d)> whole;
    value = hn::BitCast(
        d, opcode == Opcode::convert ? hn::ConvertTo(whole, value) : hn::NearestInt(value));
  }
  hn::StoreU(value, d, reinterpret_cast<T*>(x.to + at));
}

template <Opcode opcode, class T>
HWY_INLINE void operation(const Arguments& x, std::int64_t at) {
  using enum Opcode;
  using V = Vector<T>;
  std::byte* to = x.to + at;
  const V a = read<V>(x.a + at);
  [[maybe_unused]] const V b = read<V>(x.b + at);
  if constexpr (opcode == add) write(to, a + b);
  if constexpr (opcode == sub) write(to, a - b);
  if constexpr (opcode == mul) write(to, a * b);
  if constexpr (opcode == div) write(to, a / b);
  if constexpr (opcode == abs) write(to, a >> (8 * sizeof(T) - 1) != 0 ? -a : a);
  if constexpr (opcode == lesser) write(to, a < b ? a : b);
  if constexpr (opcode == greater) write(to, a > b ? a : b);
  if constexpr (opcode == bit_and) write(to, a & b);
  if constexpr (opcode == bit_or) write(to, a | b);
  if constexpr (opcode == bit_xor) write(to, a ^ b);
  if constexpr (opcode == eq) write(to, a == b);
  if constexpr (opcode == lt) write(to, a < b);
  if constexpr (opcode == le) write(to, a <= b);
  if constexpr (opcode == select) write(to, (a & b) | (~a & read<V>(x.c + at)));
  if constexpr (opcode == convert) write(to, __builtin_convertvector(a, Vector<float>));
  if constexpr (opcode == shl || opcode == shr) {
    const auto count = static_cast<int>(x.term.bits);
    const V counts = b & static_cast<T>(8 * sizeof(T) - 1);
    if constexpr (opcode == shl) write(to, x.term.b < 0 ? a << count : a << counts);
    if constexpr (opcode == shr) write(to, x.term.b < 0 ? a >> count : a >> counts);
  }
  if constexpr (opcode == mul_high) {
    using Double = Vector<hwy::MakeWide<T>, vector_size / sizeof(T)>;
    const Double product = __builtin_convertvector(a, Double) * __builtin_convertvector(b, Double);
    write(to, __builtin_convertvector(product >> 8 * sizeof(T), V));
  }
}

// The lanes of a program may be wider than the floats in them.
template <void (*one)(const Arguments&, std::int64_t), int lane_bytes>
void over_vectors(const Arguments& arguments) {
  const Arguments x = arguments;
  for (std::int64_t at = 0; at < x.lanes * lane_bytes; at += vector_size) one(x, at);
}

// What has no vector form.
template <class Lane>
void by_definition(const Arguments& x) {
  const std::uint64_t mask = all_ones(size_of(x.term.from));
  for (std::int64_t at = 0; at < x.lanes * std::int64_t{sizeof(Lane)}; at += sizeof(Lane)) {
    const std::uint64_t a = read<Lane>(x.a + at) & mask;
    write(x.to + at, static_cast<Lane>(evaluate(x.term, a, read<Lane>(x.b + at), 0, false)));
  }
}

// Loads and stores. One of the steps is the row's, and the other that of the lanes.
template <class To, class From, bool stores>
void transfer(const Arguments& arguments) {
  const Arguments x = arguments;
  constexpr int count = vector_size / (stores ? sizeof(From) : sizeof(To));
  const std::int64_t to_step = stores ? x.step : sizeof(To);
  const std::int64_t from_step = stores ? sizeof(From) : x.step;
  std::int64_t lane = 0;
  for (; to_step == sizeof(To) && from_step == sizeof(From) && lane + count <= x.lanes;
       lane += count) {
    Vector<From, count> from;
    std::memcpy(&from, x.a + lane * sizeof(From), sizeof from);
    const auto to = __builtin_convertvector(from, Vector<To, count>);
    std::memcpy(x.to + lane * sizeof(To), &to, sizeof to);
  }
  // Lanes past the last are not left to chance, since stray floats can be slow to compute on.
  if (!stores && lane < x.lanes) write(x.to + (x.lanes - 1) / count * vector_size, Vector<To>{});
  for (; lane < x.lanes; ++lane) {
    write(x.to + lane * to_step, static_cast<To>(read<From>(x.a + lane * from_step)));
  }
}

template <class Lane>
void load_each(const Arguments& arguments) {
  const Arguments x = arguments;
  using Offset = std::make_signed_t<Lane>;
  const int size = size_of(x.term.type);
  for (std::int64_t at = 0; at < x.lanes * std::int64_t{sizeof(Lane)}; at += sizeof(Lane)) {
    const auto offset = read<Offset>(x.a + at);
    const std::int64_t room = x.term.b < 0 ? size : read<Offset>(x.b + at) - offset;
    Lane word = 0;
    if (room < size) {
      std::memcpy(&word, x.c + offset, room);
    } else {
      word = size == 4 ? read<std::uint32_t>(x.c + offset) : read<Lane>(x.c + offset);
    }
    write(x.to + at, word);
  }
}

template <class Lane>
void count_up(const Arguments& x) {
  const bool constant = x.term.opcode == Opcode::constant;
  const auto first =
      static_cast<Lane>(constant ? x.term.bits : reinterpret_cast<std::uintptr_t>(x.a));
  const auto step = static_cast<Lane>(x.step);
  constexpr int count = vector_size / sizeof(Lane);
  Vector<Lane> values = Vector<Lane>{} + first;
  for (int lane = 0; step != 0 && lane < count; ++lane) values[lane] += lane * step;
  for (std::int64_t lane = 0; lane < x.lanes; lane += count) {
    write(x.to + lane * sizeof(Lane), values);
    values += static_cast<Lane>(count * step);
  }
}

template <class Lane>
struct PickTransfer {
  template <class T>
  static Function of(bool stores) {
    if constexpr (std::is_integral_v<T> && sizeof(T) <= sizeof(Lane)) {
      return stores ? transfer<std::make_unsigned_t<T>, Lane, true> : transfer<Lane, T, false>;
    }
    return nullptr;
  }
};

template <class T, class Lane, Opcode... opcodes>
Function operation_among(Opcode opcode) {
  Function found = nullptr;
  ((opcode == opcodes && (found = over_vectors<operation<opcodes, T>, sizeof(Lane)>)) || ...);
  return found;
}

template <class T, class Lane, Opcode... opcodes>
Function function_among(Opcode opcode) {
  Function found = nullptr;
  ((opcode == opcodes && (found = over_vectors<float_function<opcodes, T>, sizeof(Lane)>)) || ...);
  return found;
}

template <class T, class Lane>
Function float_step(Opcode opcode) {
  using enum Opcode;
  const Function simple =
      operation_among<T, Lane, add, sub, mul, div, lesser, greater, eq, lt, le>(opcode);
  return simple ? simple : function_among<T, Lane, fma, sqrt, floor, ceil, round, trunc>(opcode);
}

template <class Lane>
Function step_in_lanes(const Term& term) {
  using enum Opcode;
  const Opcode opcode = term.opcode;
  if (opcode == constant || opcode == index) return count_up<Lane>;
  if (opcode == tap || opcode == store) {
    return for_arithmetic_type<PickTransfer<Lane>>(term.type, opcode == store);
  }
  if constexpr (sizeof(Lane) == 4) {
    if (term.from == DType::i32 && term.type == DType::f32)
      return operation_among<std::int32_t, Lane, convert>(opcode);
    if (term.from == DType::f32 && term.type == DType::i32)
      return function_among<float, Lane, convert, convert_nearest>(opcode);
  }
  if constexpr (sizeof(Lane) >= 4) {
    if (opcode == load) return load_each<Lane>;
    if (opcode == convert || (opcode == div && !is_float(term.type))) return by_definition<Lane>;
    if (term.type == DType::f32) return float_step<float, Lane>(opcode);
  }
  if constexpr (sizeof(Lane) == 8) {
    if (term.type == DType::f64) return float_step<double, Lane>(opcode);
  } else if (opcode == mul_high) {
    return operation_among<Lane, Lane, mul_high>(opcode);
  }
  const Function with_sign =
      is_signed(term.type)
          ? operation_among<std::make_signed_t<Lane>, Lane, lesser, greater, shr, lt>(opcode)
          : nullptr;
  return with_sign ? with_sign
                   : operation_among<Lane, Lane, add, sub, mul, abs, lesser, greater, bit_and,
                                     bit_or, bit_xor, shl, shr, eq, lt, select>(opcode);
}

}  // namespace

Function pick_step(const Term& term, int lane_bytes) {
  return lane_bytes == 1   ? step_in_lanes<std::uint8_t>(term)
         : lane_bytes == 2 ? step_in_lanes<std::uint16_t>(term)
         : lane_bytes == 4 ? step_in_lanes<std::uint32_t>(term)
                           : step_in_lanes<std::uint64_t>(term);
}

InstructionSet own_instruction_set() {
#if HWY_ARCH_ARM_A64
  return InstructionSet::neon;
#elif HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX3
  return __builtin_cpu_supports("avx512vbmi") ? InstructionSet::avx512_vbmi
                                              : InstructionSet::avx512;
#elif HWY_ARCH_X86_64 && HWY_TARGET == HWY_AVX2
  return InstructionSet::avx2;
#else
  return InstructionSet::ssse3;
#endif
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(pick_step);
HWY_EXPORT(own_instruction_set);

InstructionSet host_instruction_set() { return HWY_DYNAMIC_DISPATCH(own_instruction_set)(); }

bool host_runs(InstructionSet set) {
  const InstructionSet host = host_instruction_set();
  return host == InstructionSet::neon ? set == host : set <= host;
}

InterpreterStep::Function find_step_function(const Term& term, int lane_bytes,
                                             [[maybe_unused]] InstructionSet set) {
#if HWY_TARGETS & HWY_SSSE3
  if (set == InstructionSet::ssse3) return N_SSSE3::pick_step(term, lane_bytes);
#endif
#if HWY_TARGETS & HWY_AVX2
  if (set == InstructionSet::avx2 && host_runs(set)) return N_AVX2::pick_step(term, lane_bytes);
#endif
  return HWY_DYNAMIC_DISPATCH(pick_step)(term, lane_bytes);
}

}  // namespace mullion::detail
#endif
