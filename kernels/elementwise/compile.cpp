// Turns an expression into steps. A value with several readers, or one that a row function reads or
// makes, lives in memory. The rest form trees, each of which is evaluated in the accumulator. The
// recursion is as deep as the expression, which `max_joined` bounds.

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <optional>
#include <utility>

#include "mullion/kernels/elementwise/machine.h"
#include "mullion/kernels/elementwise/program.h"

namespace mullion::detail {
namespace {

bool is_arithmetic(Opcode opcode) { return opcode >= Opcode::add && opcode <= Opcode::sqrt; }

// The float type with the most arithmetic.
DType lane_type(const Expression& expression) {
  int lead = 0;
  for (const Instruction& value : expression.values) {
    if (is_arithmetic(value.opcode))
      lead += (value.type == DType::f64) - (value.type == DType::f32);
  }
  return lead > 0 ? DType::f64 : DType::f32;
}

Combine combine_of(Opcode opcode, bool term_first) {
  switch (opcode) {
    case Opcode::add:
      return Combine::add;
    case Opcode::mul:
      return Combine::mul;
    case Opcode::sub:
      return term_first ? Combine::sub_from : Combine::sub;
    case Opcode::div:
      return term_first ? Combine::div_into : Combine::div;
    case Opcode::min:
      return term_first ? Combine::min_into : Combine::min;
    default:
      return term_first ? Combine::max_into : Combine::max;
  }
}

// The scalar is the element size.
void copy_row(const RowArgs& args) { std::memmove(args.out, args.a, args.count * args.scalar); }

class ProgramWriter {
 public:
  explicit ProgramWriter(const Expression& expression)
      : expression_(expression),
        type_(lane_type(expression)),
        machine_(find_machine(type_)),
        states_(expression.values.size()) {}

  RowProgram write() && {
    declare_operands();
    count_readers();
    for (const int output : output_order()) write_output(output);
    int widest = 1;
    for (const Instruction& it : expression_.values) widest = std::max(widest, size_of(it.type));
    link_program(program_, machine_, widest);
    return std::move(program_);
  }

 private:
  struct State {
    int readers = 0;  // Reads by other values that are still to come.
    bool in_memory = false;
    int slot = ProgramStep::no_slot;
    bool computed = false;
    std::uint64_t outputs = 0;  // The outputs that it has still to be written to.
  };

  const Instruction& instruction(int value) const { return expression_.values[value]; }
  bool is_constant(int value) const { return instruction(value).opcode == Opcode::constant; }
  bool is_leaf(int value) const { return states_[value].computed; }

  bool on_machine(int value) const {
    const Instruction& it = instruction(value);
    if (it.type != type_) return false;
    if (it.opcode != Opcode::convert) return is_arithmetic(it.opcode);
    return machine_.load_converted[static_cast<int>(it.from)][0] != nullptr;
  }

  // The second operand, unless the value is a square, which reads its operand once.
  int second(int value) const {
    const Instruction& it = instruction(value);
    return it.opcode == Opcode::mul && it.a == it.b && on_machine(value) ? -1 : it.b;
  }

  void declare_operands() {
    for (const DType type : expression_.inputs) program_.sizes.push_back(size_of(type));
    program_.inputs = static_cast<int>(program_.sizes.size());
    for (const int value : expression_.outputs) {
      states_[value].outputs |= std::uint64_t{1} << (program_.sizes.size() - program_.inputs);
      program_.sizes.push_back(size_of(instruction(value).type));
    }
    program_.operands = static_cast<int>(program_.sizes.size());
  }

  void count_readers() {
    for (int value = static_cast<int>(states_.size()) - 1; value >= 0; --value) {
      const Instruction& it = instruction(value);
      State& state = states_[value];
      state.computed = it.opcode <= Opcode::constant;
      if (it.opcode == Opcode::input) state.slot = static_cast<int>(it.bits);
      state.in_memory |= state.readers > 1 || state.outputs != 0 || !on_machine(value);
      if (state.readers == 0 && state.outputs == 0) continue;
      for (const int operand : {it.a, second(value)}) {
        if (operand < 0) continue;
        ++states_[operand].readers;
        states_[operand].in_memory |= !on_machine(value) || it.opcode == Opcode::convert;
      }
    }
  }

  // Outputs that depend on more inputs go first, which leaves the others free to overwrite theirs.
  std::vector<int> output_order() const {
    std::vector<int> order(expression_.outputs.size());
    if (order.size() == 1) return order;
    std::vector<std::uint64_t> sources;
    for (const Instruction& it : expression_.values) {
      sources.push_back(it.opcode == Opcode::input ? std::uint64_t{1} << it.bits : 0);
      if (it.a >= 0) sources.back() |= sources[it.a];
      if (it.b >= 0) sources.back() |= sources[it.b];
    }
    const auto key = [&](int output) {
      return std::pair(-std::popcount(sources[expression_.outputs[output]]), output);
    };
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(), [&](int a, int b) { return key(a) < key(b); });
    return order;
  }

  void write_output(int output) {
    const int value = expression_.outputs[output];
    prepare(value);
    copy_to_outputs(value);  // Left to do only if it is an input.
  }

  // Computes everything at or under `value` that lives in memory.
  void prepare(int value) {
    if (value < 0 || is_leaf(value)) return;
    prepare(instruction(value).a);
    prepare(second(value));
    if (!states_[value].in_memory) return;
    if (on_machine(value)) {
      evaluate(value);
      store(value);
    } else {
      call_row_function(value);
    }
    states_[value].computed = true;
  }

  int take_output(State& state) {
    const int output = std::countr_zero(state.outputs);
    state.outputs &= state.outputs - 1;
    return output;
  }

  void store(int value) {
    State& state = states_[value];
    if (state.readers > 0) spill(value);
    while (state.outputs != 0) {
      const int output = take_output(state);
      ProgramStep& step = emit(machine_.store);
      step.out = program_.inputs + output;
      step.bits = std::uint64_t{1} << output;
      program_.streamable |= step.bits;
    }
  }

  void spill(int value) {
    give_temporary(value, emit(machine_.spill));
    states_[value].computed = true;
  }

  void call_row_function(int value) {
    const Instruction& it = instruction(value);
    State& state = states_[value];
    ProgramStep& step = emit_row(
        is_arithmetic(it.opcode) ? find_arithmetic(it) : find_conversion(it), it.from, it.type);
    // The result is placed first, as it must not share memory with an operand of another size.
    const bool direct = state.readers == 0 && std::has_single_bit(state.outputs);
    if (direct) {
      step.out = program_.inputs + take_output(state);
    } else {
      give_temporary(value, step);
    }
    step.a = read(it.a, step);
    if (it.b >= 0) step.b = read(it.b, step);
    copy_to_outputs(value);
    if (!direct && state.readers == 0) release(value);
  }

  void copy_to_outputs(int value) {
    const DType type = instruction(value).type;
    while (states_[value].outputs != 0) {
      ProgramStep& step = emit_row(copy_row, type, type);
      step.a = states_[value].slot;
      step.out = program_.inputs + take_output(states_[value]);
      step.bits = size_of(type);
    }
  }

  // The form in which one step can read the value, if there is one.
  std::optional<Term> term_of(int value) const {
    if (is_leaf(value)) return is_constant(value) ? Term::scalar : Term::memory;
    const Instruction& it = instruction(value);
    if (it.b < 0 || !is_leaf(it.a) || !is_leaf(it.b)) return std::nullopt;
    const bool scalar = is_constant(it.a) || is_constant(it.b);
    if (it.opcode == Opcode::mul && it.a == it.b) return Term::square;
    if (it.opcode == Opcode::mul) return scalar ? Term::scaled : Term::product;
    if (it.opcode == Opcode::add && !scalar) return Term::sum;
    if (it.opcode == Opcode::sub && !scalar) return Term::difference;
    return std::nullopt;
  }

  // How well the value does as the term of `combine`; 0 if it cannot be one.
  int merit_as_term(Combine combine, int value) const {
    const std::optional<Term> term = term_of(value);
    if (!term || !has_step(combine, *term)) return 0;
    if (*term == Term::scalar) return 4;
    return value == held_ ? 1 : (*term == Term::memory ? 3 : 2);
  }

  void combine_with(Combine combine, int value) {
    const Term term = *term_of(value);
    ProgramStep& step = emit(machine_.combine[static_cast<int>(combine)][static_cast<int>(term)]);
    int a = is_leaf(value) ? value : instruction(value).a;
    int b = is_leaf(value) ? -1 : second(value);
    if (b >= 0 && is_constant(a)) std::swap(a, b);
    step.a = read(a, step);
    if (b >= 0) step.b = read(b, step);
  }

  // Leaves the value in the accumulator.
  void evaluate(int value) {
    const Instruction& it = instruction(value);
    if (value == held_) return consume(value);
    const bool continues = !is_leaf(value) && held_ >= 0 && (it.a == held_ || it.b == held_);
    if (term_of(value) && !continues) {
      combine_with(Combine::load, value);
    } else if (it.opcode == Opcode::convert) {
      ProgramStep& step = emit(machine_.load_converted[static_cast<int>(it.from)]);
      step.a = read(it.a, step);
    } else if (second(value) < 0) {
      evaluate(it.a);
      emit(self_handler(it.opcode));
    } else {
      evaluate_binary(it);
    }
    held_ = value;
  }

  void evaluate_binary(const Instruction& it) {
    const int left = merit_as_term(combine_of(it.opcode, true), it.a);
    const int right = merit_as_term(combine_of(it.opcode, false), it.b);
    if (left == 0 && right == 0) {
      evaluate(it.a);
      spill(it.a);
    }
    const bool term_first = left > right || right == 0;
    evaluate(term_first ? it.b : it.a);
    combine_with(combine_of(it.opcode, term_first), term_first ? it.a : it.b);
  }

  const Handler& self_handler(Opcode opcode) const {
    if (opcode == Opcode::mul) return machine_.square;
    if (opcode == Opcode::neg) return machine_.neg;
    return opcode == Opcode::abs ? machine_.abs : machine_.sqrt;
  }

  ProgramStep& emit(const Handler& handler) {
    program_.steps.push_back({.handler = handler});
    return program_.steps.back();
  }

  ProgramStep& emit_row(RowFunction row, DType from, DType to) {
    ProgramStep& step = emit(machine_.row);
    step.row = row;
    step.in_size = size_of(from);
    step.out_size = size_of(to);
    held_ = -1;
    return step;
  }

  // Returns the leaf's slot. A constant has none, and goes into the step.
  int read(int value, ProgramStep& step) {
    if (is_constant(value)) step.bits = instruction(value).bits;
    consume(value);
    return states_[value].slot;
  }

  void consume(int value) {
    if (--states_[value].readers == 0 && instruction(value).opcode > Opcode::constant)
      release(value);
  }

  void give_temporary(int value, ProgramStep& step) {
    step.temporary = std::countr_one(busy_);
    busy_ |= std::uint64_t{1} << step.temporary;
    step.out = states_[value].slot = program_.operands + step.temporary;
  }

  void release(int value) {
    busy_ &= ~(std::uint64_t{1} << (states_[value].slot - program_.operands));
  }

  const Expression& expression_;
  DType type_;
  const VectorMachine& machine_;
  std::vector<State> states_;  // One for each value.
  RowProgram program_;
  int held_ = -1;           // The value in the accumulator.
  std::uint64_t busy_ = 0;  // Temporaries in use.
};

}  // namespace

RowProgram compile(const Expression& expression) { return ProgramWriter(expression).write(); }

}  // namespace mullion::detail
