// The kernel of an expression: it reads a call's views, and hands them to the program as rows.

#include <algorithm>
#include <array>
#include <cstdlib>

#include "mullion/kernels/copy/copy.h"
#include "mullion/kernels/elementwise/layout.h"
#include "mullion/kernels/elementwise/rows.h"

namespace mullion::detail {
namespace {

// The tile's axes that have more than one index, in the order of the first output's memory.
int loop_order(const Call& call, std::array<int, max_rank>& order) {
  const Index& strides = call.outputs[0].strides();
  int count = 0;
  for (int axis = call.tile.rank() - 1; axis >= 0; --axis) {
    if (call.tile[axis].extent() == 1) continue;
    int at = count++;
    for (; at > 0 && std::abs(strides[order[at - 1]]) > std::abs(strides[axis]); --at) {
      order[at] = order[at - 1];
    }
    order[at] = axis;
  }
  return count;
}

// In bytes, along an axis of the tile that has more than one index.
void read_strides(const RowProgram& program, const Call& call, int axis, std::int64_t* strides) {
  const int from_end = call.tile.rank() - axis;
  const std::uint8_t* size = program.sizes.data();
  for (const AnyView& view : call.inputs) {
    const int own = view.rank() - from_end;
    const bool broadcast = own < 0 || view.box()[own].hi - view.box()[own].lo == 1;
    *strides++ = (broadcast ? 0 : view.strides()[own]) * *size++;
  }
  for (const AnyView& view : call.outputs) *strides++ = view.strides()[axis] * *size++;
}

void lay_out_one_element(const RowProgram& program, OperandLayout& layout) {
  layout.rank = 1;
  layout.extents[0] = 1;
  std::copy(program.sizes.begin(), program.sizes.end(), layout.strides[0].begin());
}

void read_layout(const RowProgram& program, const Call& call, OperandLayout& layout) {
  std::array<int, max_rank> order;
  const int count = loop_order(call, order);
  int rank = 0;
  for (int i = 0; i < count; ++i) {
    read_strides(program, call, order[i], layout.strides[rank].data());
    bool merges = rank > 0;
    for (int slot = 0; merges && slot < program.operands; ++slot) {
      merges =
          layout.strides[rank][slot] == layout.strides[rank - 1][slot] * layout.extents[rank - 1];
    }
    if (!merges) layout.extents[rank++] = 1;
    layout.extents[rank - 1] *= call.tile[order[i]].extent();
  }
  layout.rank = rank;
  if (rank == 0) lay_out_one_element(program, layout);
}

bool is_plain_rows(const RowProgram& program, const OperandLayout& layout) {
  const std::int64_t shortest = std::max<std::int64_t>(program.granule, (layout.rank - 1) * 64);
  if (layout.rank > 2 || layout.extents[0] < shortest) return false;
  for (int slot = 0; slot < program.operands; ++slot) {
    if (!program.reads_directly(slot, layout.strides[0][slot])) return false;
  }
  return true;
}

// Whether each input is one element, repeated, as in the rim of a constant pad.
bool is_uniform(const RowProgram& program, const OperandLayout& layout) {
  for (int axis = 0; axis < layout.rank; ++axis) {
    const std::int64_t* strides = layout.strides[axis].data();
    if (std::any_of(strides, strides + program.inputs, [](auto s) { return s != 0; })) return false;
  }
  return true;
}

// Computes one element of each output, and fills the tile with it.
void run_uniform(const RowProgram& program, const Call& call, Frame& frame, OperandLayout& layout) {
  std::array<std::uint64_t, max_joined> results{};
  for (std::size_t k = 0; k < call.outputs.size(); ++k) {
    frame.rows[program.inputs + k] = reinterpret_cast<std::uintptr_t>(&results[k]);
  }
  lay_out_one_element(program, layout);
  run_chunks(program, frame, layout, 0);
  for (std::size_t k = 0; k < call.outputs.size(); ++k) {
    plan_fill(call.outputs[k], results[k], {.streaming = (call.streaming >> k & 1) != 0}).run();
  }
}

void run_program(const RowProgram& program, const Call& call) {
  Frame frame;
  frame.inputs = program.inputs;
  OperandLayout layout;
  std::uintptr_t* row = frame.rows.data();
  for (const AnyView& view : call.inputs) *row++ = reinterpret_cast<std::uintptr_t>(view.data());
  for (const AnyView& view : call.outputs) *row++ = reinterpret_cast<std::uintptr_t>(view.data());
  read_layout(program, call, layout);
  const std::uint64_t streaming = call.streaming & ((std::uint64_t{1} << call.outputs.size()) - 1);
  if (!is_plain_rows(program, layout)) {
    if (is_uniform(program, layout)) return run_uniform(program, call, frame, layout);
    return run_chunks(program, frame, layout, streaming);
  }
  frame.strides = layout.strides[0].data();
  frame.pitches = layout.strides[layout.rank - 1].data();
  run_rows(program, frame, layout.rank == 2 ? layout.extents[1] : 1, layout.extents[0], streaming);
}

// In nanoseconds per element, with the operands in cache.
double cost_of(const Expression& expression) {
  double per_byte = 0;
  for (const Instruction& value : expression.values) {
    if (value.opcode == Opcode::constant) continue;
    const bool slow = value.opcode == Opcode::div || value.opcode == Opcode::sqrt;
    per_byte += (slow ? 0.04 : 0.006) * size_of(value.type);
  }
  return per_byte;
}

}  // namespace

void implement(Kernel& kernel, const Expression& expression) {
  kernel.options.unit_stride = false;
  kernel.options.in_place = true;
  kernel.options.cost = cost_of(expression);
  kernel.run = [program = compile(expression)](const Call& call) { run_program(program, call); };
}

}  // namespace mullion::detail
