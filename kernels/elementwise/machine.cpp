#include "mullion/kernels/elementwise/machine.h"

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "mullion/core/detail/math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/elementwise/machine.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "mullion/kernels/elementwise/evaluate-inl.h"
#include "mullion/kernels/simd/convert-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {
namespace {

template <class T>
inline constexpr std::int64_t lanes_of = hn::MaxLanes(hn::ScalableTag<T>());

// Vector i of the accumulator.
template <class T, int i = 0>
using Register = hn::Vec<hn::ScalableTag<T>>;

// An action is built once for a block, and then maps each vector of the accumulator, given the
// position of its first element in the block.

template <class T, Combine combine, Term term>
struct CombineAction {
  const ProgramStep& step;
  const Frame& frame;
  std::int64_t x;

  HWY_INLINE Register<T> operand(int slot, std::int64_t at) const {
    return hn::LoadU(hn::ScalableTag<T>(), frame.at<const T>(slot, x) + at);
  }

  HWY_INLINE Register<T> read(std::int64_t at) const {
    if constexpr (term == Term::scalar) return splat(hn::ScalableTag<T>(), step.bits);
    const Register<T> a = operand(step.a, at);
    if constexpr (term == Term::sum) return hn::Add(a, operand(step.b, at));
    if constexpr (term == Term::difference) return hn::Sub(a, operand(step.b, at));
    if constexpr (term == Term::product) return hn::Mul(a, operand(step.b, at));
    if constexpr (term == Term::scaled) return hn::Mul(a, splat(hn::ScalableTag<T>(), step.bits));
    if constexpr (term == Term::square) return hn::Mul(a, a);
    return a;
  }

  HWY_INLINE Register<T> operator()([[maybe_unused]] Register<T> held, std::int64_t at) const {
    const Register<T> value = read(at);
    if constexpr (combine == Combine::add) return hn::Add(held, value);
    if constexpr (combine == Combine::sub) return hn::Sub(held, value);
    if constexpr (combine == Combine::sub_from) return hn::Sub(value, held);
    if constexpr (combine == Combine::mul) return hn::Mul(held, value);
    if constexpr (combine == Combine::div) return hn::Div(held, value);
    if constexpr (combine == Combine::div_into) return hn::Div(value, held);
    if constexpr (combine == Combine::min) return minimum(held, value);
    if constexpr (combine == Combine::min_into) return minimum(value, held);
    if constexpr (combine == Combine::max) return maximum(held, value);
    if constexpr (combine == Combine::max_into) return maximum(value, held);
    return value;
  }
};

template <class T, Opcode opcode>
struct SelfAction {
  const ProgramStep& step;
  const Frame& frame;
  std::int64_t x;

  HWY_INLINE Register<T> operator()(Register<T> held, std::int64_t /*at*/) const {
    return evaluate<opcode>(held, held);
  }
};

template <class T, class From>
struct ConvertAction {
  const ProgramStep& step;
  const Frame& frame;
  std::int64_t x;

  HWY_INLINE Register<T> operator()(Register<T> /*held*/, std::int64_t at) const {
    return load_converted(hn::ScalableTag<T>(), frame.at<const From>(step.a, x) + at);
  }
};

// The handlers for an accumulator of as many vectors as there are indices. Eight vectors are what
// the calling conventions pass in registers, and each handler ends in a call that compiles to a
// jump. Where it does not, the depth is still no more than the length of the program.
template <class T, int... i>
struct Handlers {
  using Function = void (*)(const ProgramStep*, Frame&, std::int64_t, Register<T, i>...);
  static constexpr hn::ScalableTag<T> d = {};
  static constexpr std::int64_t lanes = lanes_of<T>;
  static constexpr std::int64_t width = lanes * sizeof...(i);
  static constexpr int variant = sizeof...(i) == block_vectors ? 0 : (sizeof...(i) > 1 ? 1 : 2);

  static HWY_INLINE Function code(const ProgramStep* step) {
    return reinterpret_cast<Function>(step->handler[variant]);
  }

  static HWY_INLINE void start(const ProgramStep* step, Frame& frame, std::int64_t x) {
    code(step)(step, frame, x, (void(i), hn::Undefined(d))...);
  }

  template <class Action>
  static void act(const ProgramStep* step, Frame& frame, std::int64_t x, Register<T, i>... held) {
    const Action action{*step, frame, x};
    ((held = action(held, i * lanes)), ...);
    code(step + 1)(step + 1, frame, x, held...);
  }

  // Picking a channel out of pixels here, and not into a buffer first, overlaps it with the stores.
  template <class From>
  static void convert_bytes(const ProgramStep* step, Frame& frame, std::int64_t x,
                            Register<T, i>... held) {
    const std::int64_t stride = step->a < frame.inputs ? frame.strides[step->a] : 1;
    const From* from = frame.at<const From>(step->a, x, stride);
    if (stride == 1) {
      ((held = load_converted(d, from + i * lanes)), ...);
    } else if (stride == 3) {
      ((held = load_spaced<3>(d, from + i * lanes * 3)), ...);
    } else {
      ((held = load_spaced<4>(d, from + i * lanes * 4)), ...);
    }
    code(step + 1)(step + 1, frame, x, held...);
  }

  static void spill(const ProgramStep* step, Frame& frame, std::int64_t x, Register<T, i>... held) {
    frame.place_temporary(*step, x, sizeof(T));
    T* out = reinterpret_cast<T*>(&frame.temporaries[step->temporary]);
    (hn::Store(held, d, out + i * lanes), ...);
    code(step + 1)(step + 1, frame, x, held...);
  }

  template <bool last>
  static void store(const ProgramStep* step, Frame& frame, std::int64_t x, Register<T, i>... held) {
    T* out = frame.at<T>(step->out, x);
    if (frame.streaming & step->bits) {
      (hn::Stream(held, d, out + i * lanes), ...);
    } else if (HWY_LIKELY(frame.kept == 0)) {
      (hn::StoreU(held, d, out + i * lanes), ...);
    } else {
      const Register<T> kept = hn::Set(d, static_cast<T>(frame.kept));
      (store_from(kept, held, out, i * lanes), ...);
    }
    if constexpr (!last) code(step + 1)(step + 1, frame, x, held...);
  }

  static HWY_INLINE void store_from(Register<T> first, Register<T> value, T* out, std::int64_t at) {
    const auto keep = hn::Lt(hn::LoadU(d, &positions<T>[at]), first);
    hn::StoreU(hn::IfThenElse(keep, hn::LoadU(d, out + at), value), d, out + at);
  }

  static void row(const ProgramStep* step, Frame& frame, std::int64_t x, Register<T, i>...) {
    frame.count = width;
    run_row_step(*step, frame, x);
    start(step + 1, frame, x);
  }

  static void stop(const ProgramStep*, Frame&, std::int64_t, Register<T, i>...) {}
};

template <class T>
using Whole = Handlers<T, 0, 1, 2, 3, 4, 5, 6, 7>;
template <class T>
using Half = Handlers<T, 0, 1, 2, 3>;
template <class T>
using Single = Handlers<T, 0>;

// Ends a row with a run that overlaps what is done already. In place, the overlap reads results
// rather than inputs, so its lanes are not stored.
template <class Run>
HWY_INLINE void overlap(const RowProgram& program, Frame& frame, std::int64_t x,
                        std::int64_t width) {
  frame.kept = runs_in_place(program, frame) ? x - (width - Run::width) : 0;
  Run::start(program.steps.data(), frame, width - Run::width);
  frame.kept = 0;
}

// What is left of a row after its whole blocks.
template <class T>
HWY_INLINE void finish_row(const RowProgram& program, Frame& frame, std::int64_t x,
                           std::int64_t width) {
  const ProgramStep* steps = program.steps.data();
  if (program.granule == Whole<T>::width) return overlap<Whole<T>>(program, frame, x, width);
  if (x + Half<T>::width <= width) {
    Half<T>::start(steps, frame, x);
    x += Half<T>::width;
  }
  const std::int64_t singles = program.granule == lanes_of<T> ? lanes_of<T> : 0;
  if (width - x > singles && width >= Half<T>::width) {
    return overlap<Half<T>>(program, frame, x, width);
  }
  for (; x + lanes_of<T> <= width; x += lanes_of<T>) Single<T>::start(steps, frame, x);
  if (x < width) overlap<Single<T>>(program, frame, x, width);
}

constexpr std::int64_t fetch_distance = 1024;  // In elements.

// The jumps between handlers keep the processor from running far enough ahead of memory by itself.
HWY_INLINE void fetch_ahead(const RowProgram& program, const Frame& frame, std::int64_t x,
                            std::int64_t count) {
  for (int slot = 0; slot < program.inputs; ++slot) {
    const std::int64_t size = frame.strides[slot];
    for (std::int64_t at = 0; at < count * size; at += cache_line) {
      __builtin_prefetch(frame.at<char>(slot, x + fetch_distance, size) + at);
    }
  }
}

template <class T>
void sweep(const RowProgram& program, Frame& frame, std::int64_t rows, std::int64_t width) {
  const ProgramStep* steps = program.steps.data();
  const std::int64_t whole = width & -Whole<T>::width;
  const bool fetches = frame.streaming != 0 && width >= 4 * fetch_distance;
  while (true) {
    for (std::int64_t x = 0; x < whole; x += Whole<T>::width) {
      if (fetches) fetch_ahead(program, frame, x, Whole<T>::width);
      Whole<T>::start(steps, frame, x);
    }
    if (whole < width) finish_row<T>(program, frame, whole, width);
    if (--rows == 0) break;
    next_row(program, frame);
  }
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  _mm256_zeroupper();  // Functions that take vectors leave this to their caller.
#endif
}

void stream_lines(std::byte* to, const std::byte* from, std::int64_t bytes) {
  const hn::ScalableTag<float> d;
  for (std::int64_t at = 0; at < bytes; at += lanes_of<float> * 4) {
    hn::Stream(hn::LoadU(d, reinterpret_cast<const float*>(from + at)), d,
               reinterpret_cast<float*>(to + at));
  }
}

template <class... Functions>
Handler erase(Functions... functions) {
  return {reinterpret_cast<void (*)()>(functions)...};
}

template <class T, class Action>
Handler handler_of() {
  return erase(&Whole<T>::template act<Action>, &Half<T>::template act<Action>,
               &Single<T>::template act<Action>);
}

template <class T, bool last>
Handler store_handler() {
  return erase(&Whole<T>::template store<last>, &Half<T>::template store<last>,
               &Single<T>::template store<last>);
}

template <class T, int combine, int term>
void add_combine(VectorMachine& machine) {
  if constexpr (has_step(Combine{combine}, Term{term})) {
    machine.combine[combine][term] =
        handler_of<T, CombineAction<T, Combine{combine}, Term{term}>>();
  }
}

template <class T, int... pair>
void add_combines(VectorMachine& machine, std::integer_sequence<int, pair...> /*pairs*/) {
  (add_combine<T, pair / term_count, pair % term_count>(machine), ...);
}

template <class T, class From>
Handler conversion_handler() {
  if constexpr (sizeof(From) == 1) {
    return erase(&Whole<T>::template convert_bytes<From>, &Half<T>::template convert_bytes<From>,
                 &Single<T>::template convert_bytes<From>);
  } else {
    return handler_of<T, ConvertAction<T, From>>();
  }
}

template <class T, class... From>
void add_conversions(VectorMachine& machine) {
  ((machine.load_converted[static_cast<int>(dtype_of<From>)] = conversion_handler<T, From>()), ...);
}

template <class T>
VectorMachine make_machine() {
  VectorMachine machine{.vector_bytes = lanes_of<T> * sizeof(T),
                        .lanes = lanes_of<T>,
                        .square = handler_of<T, SelfAction<T, Opcode::mul>>(),
                        .neg = handler_of<T, SelfAction<T, Opcode::neg>>(),
                        .abs = handler_of<T, SelfAction<T, Opcode::abs>>(),
                        .sqrt = handler_of<T, SelfAction<T, Opcode::sqrt>>(),
                        .spill = erase(&Whole<T>::spill, &Half<T>::spill, &Single<T>::spill),
                        .store = store_handler<T, false>(),
                        .row = erase(&Whole<T>::row, &Half<T>::row),
                        .store_and_stop = store_handler<T, true>(),
                        .stop = erase(&Whole<T>::stop, &Half<T>::stop),
                        .sweep = sweep<T>,
                        .stream_lines = stream_lines};
  add_combines<T>(machine, std::make_integer_sequence<int, combine_count * term_count>());
  if constexpr (std::is_same_v<T, float>) {
    add_conversions<T, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, f16, bf16>(machine);
  } else {
    add_conversions<T, float>(machine);
  }
  add_conversions<T, std::int32_t>(machine);
  return machine;
}

const VectorMachine* pick_machine(DType type) {
  static const VectorMachine for_f32 = make_machine<float>();
  static const VectorMachine for_f64 = make_machine<double>();
  return type == DType::f32 ? &for_f32 : &for_f64;
}

}  // namespace
}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(pick_machine);

const VectorMachine& find_machine(DType type) { return *HWY_DYNAMIC_DISPATCH(pick_machine)(type); }

}  // namespace mullion::detail
#endif
