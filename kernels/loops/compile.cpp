// From an expression to its kernel. Lowered programs and code are both cached for the process,
// under all that they depend on. No extent is among that, so a new shape finds them there.
#include <pthread.h>

#include <bit>
#include <ostream>

#include "mullion/core/detail/text.h"
#include "mullion/kernels/loops/cache.h"
#include "mullion/kernels/loops/price.h"
#include "mullion/kernels/loops/routine.h"
#include "mullion/kernels/services.h"

namespace mullion::detail {
namespace {

constexpr std::size_t cache_bytes = 16 << 20;  // For each of the two.
constexpr double least_band_saving = 0.12;
constexpr std::size_t most_band_terms = 4096;  // Larger loops outgrow the instruction caches.

std::size_t bytes_of(const LaneProgram& program) {
  return program.terms.size() * sizeof(Term) + program.rows.size() * sizeof(LaneProgram::Row) +
         program.sites.size() * sizeof(LaneProgram::Site);
}

struct Lowered {
  LoopShape shape;
  LaneProgram single;
  std::optional<LaneProgram> band;
  std::optional<LaneProgram> cautious;
  std::optional<LaneProgram> tabled;
  double vector_ops = 0;
  int vectors = 1;  // For each turn on a long row, if it has no band.

  std::size_t bytes() const {
    return sizeof *this + (cautious ? 3 : 1) * bytes_of(single) + (band ? bytes_of(*band) : 0);
  }
};

struct Compiled {
  std::shared_ptr<const Lowered> lowered;
  Routines routines;

  std::size_t bytes() const {
    const auto own = [](const Routine& routine) {
      return routine.code ? round_up(static_cast<std::int64_t>(routine.code->bytes()), 4096)
                          : routine.program->terms.size() * sizeof(InterpreterStep);
    };
    return lowered->bytes() + own(routines.single) + (routines.band ? own(*routines.band) : 0) +
           (routines.wide ? own(*routines.wide) : 0) +
           (routines.tabled ? own(*routines.tabled) : 0);
  }
};

struct LoopCaches {
  // Never destroyed, so that plans can be made while the process ends.
  static LoopCaches& instance() {
    static LoopCaches* const caches = [] {
      const auto unlock = [] {
        instance().compiled.mutex().unlock();
        instance().lowered.mutex().unlock();
      };
      pthread_atfork([] { std::lock(instance().lowered.mutex(), instance().compiled.mutex()); },
                     unlock, unlock);
      return new LoopCaches;
    }();
    return *caches;
  }

  BoundedCache<Lowered> lowered{cache_bytes};
  BoundedCache<Compiled> compiled{cache_bytes};
};

class LoopKey {
 public:
  LoopKey(const Compute& compute, const LoopShape& shape, InstructionSet set) {
    const Expression& expression = *compute.expression;
    text_.reserve(256 + expression.terms.size() * sizeof(Term) +
                  expression.taps.size() * sizeof(Tap) +
                  shape.operands.size() * sizeof(LoopOperand));
    add_all({static_cast<int>(set), shape.column_axis, shape.row_axis, shape.inputs});
    add(expression.terms);
    add(expression.taps);
    add(expression.results);
    add(shape.operands);
    add(shape.steps);
    // Where each index of a block starts its windows.
    for (const Access& read : compute.reads) {
      for (const Axis& axis : read.axes) {
        if (axis.domain_axis < 0 || shape.steps[axis.domain_axis] == 1) continue;
        add_all({&read - compute.reads.data(), &axis - read.axes.begin(), axis.domain_axis,
                 axis.scale, axis.divisor, floor_mod(axis.offset, axis.divisor)});
      }
    }
  }

  void add_all(std::initializer_list<std::int64_t> numbers) { add(numbers); }
  const std::string& text() const { return text_; }

 private:
  template <class List>
  void add(const List& list) {
    const std::span items(list.begin(), list.end());
    static_assert(std::has_unique_object_representations_v<typename List::value_type>);
    const std::size_t bytes = items.size_bytes();
    text_.append(reinterpret_cast<const char*>(&bytes), sizeof bytes);
    if (bytes > 0) text_.append(reinterpret_cast<const char*>(items.data()), bytes);
  }

  std::string text_;
};

// A band reads and writes in more places at once, so it must save enough to be worth that. A taller
// one must save as much again.
std::shared_ptr<const Lowered> lower_loops(const Compute& compute, const LoopShape& shape,
                                           InstructionSet set) {
  const LoopBody block = block_body(compute, shape);
  auto lowered = std::make_shared<Lowered>(Lowered{shape, lower(block, shape, 1)});
  lowered->vector_ops = vector_ops_of(lowered->single, shape, set);
  if (!views_of(block.expression).empty())
    lowered->cautious = lower(block, shape, 1, Loads::cautious);
  const auto is_table = [](const LoopOperand& operand) { return operand.table_bytes > 0; };
  if (vector_bytes_of(set) == cache_line && lowered->single.lane_bytes == 4 &&
      std::ranges::any_of(shape.operands, is_table))
    lowered->tabled = lower(block, shape, 1, Loads::with_tables);
  const auto try_band = [&](int height) {
    if (shape.row_axis < 0 || block.expression.terms.size() * height > most_band_terms)
      return false;
    LaneProgram band = lower(band_body(block, shape, height), shape, height);
    const double ops = vector_ops_of(band, shape, set);
    if (ops > (1 - least_band_saving) * lowered->vector_ops) return false;
    lowered->vector_ops = ops;
    lowered->band = std::move(band);
    return true;
  };
  const int alive = most_alive(lowered->single);
  if (!try_band(4)) {
    if (4 * alive > vector_registers_of(set) / 2) try_band(2);
  } else if (most_alive(*lowered->band) <= vector_registers_of(set) / 2) {
    try_band(8);
  }
  if (!lowered->band) lowered->vectors = vectors_per_turn(lowered->single, set);
  return lowered;
}

std::shared_ptr<const Lowered> find_lowered(const Compute& compute, const LoopShape& shape,
                                            const LoopKey& key, InstructionSet set) {
  return LoopCaches::instance().lowered.find(key.text(),
                                             [&] { return lower_loops(compute, shape, set); });
}

// A store streams from its register if it is a whole vector, or an aligned part of a cache line.
SelectOptions select_options(const LaneProgram& program, const LoopShape& shape,
                             const LoopOptions& options, int vectors) {
  const int vector = vector_bytes_of(options.set);
  SelectOptions select{.streaming = options.streaming << shape.inputs, .vectors = vectors};
  for (int k = shape.inputs; k < shape.inputs + shape.outputs; ++k) {
    const auto bytes = static_cast<unsigned>(shape.operands[k].step * vector / program.lane_bytes);
    const bool suits = bytes % vector == 0 || (bytes >= 16 && std::has_single_bit(bytes));
    if ((select.streaming >> k & 1) != 0 && !suits) select.streaming = 0;
  }
  // Each takes the place of a load, whether or not it has a line to ask for.
  const int enough =
      options.fetches_little ? (program.height + 1) / 2 : std::max(program.height, 2);
  if (options.fetches) select.fetches = std::min(enough * vectors, 4);
  return select;
}

Routine make_routine(const LaneProgram& program, const LoopShape& shape, const LoopOptions& options,
                     const std::string& name, int vectors = 1) {
  Routine routine{
      .program = &program,
      .row_count = program.rows.size(),
      .column_work = program.height * volume(shape.steps) * shape.operands[shape.inputs].size};
  if (options.generate && host_runs(options.set)) {
    const SelectOptions select = select_options(program, shape, options, vectors);
    const Encoding encoding = generate(program, options.set, select);
    if (!encoding.bytes.empty()) routine.code = Code::load(encoding, name);
    if (routine.code) {
      routine.lanes = vectors * vector_bytes_of(options.set) / program.lane_bytes;
      routine.fetches = select.fetches;
      return routine;
    }
  }
  routine.interpreter.emplace(program, options.set);
  return routine;
}

// A row that does not fill a vector of AVX-512 would take a detour, so it gets AVX2's if it fills
// those. Rows that a tile can join into one keep the wide vectors. Those have no halo and no gaps.
InstructionSet set_for_rows(const Lowered& lowered, const Box& window, InstructionSet set) {
  const LoopShape& shape = lowered.shape;
  if (vector_bytes_of(set) < cache_line || shape.column_axis < 0) return set;
  const std::int64_t columns = window[shape.column_axis].extent() / shape.steps[shape.column_axis];
  const std::int64_t bytes = std::min(columns, cache_line) * lowered.single.lane_bytes;
  if (bytes <= cache_line / 2 || bytes >= cache_line) return set;
  const auto keeps_apart = [&](const LaneProgram::Row& row) {
    const LoopOperand& operand = shape.operands[row.operand];
    const auto a = std::ranges::find(operand.follows, shape.column_axis) - operand.follows.begin();
    if (a == max_rank) return false;
    return (operand.baked[a] != 0 && row.bytes.extent() > row.step) ||
           (a > 0 && operand.advance[a - 1] > 1);
  };
  return std::ranges::any_of(lowered.single.rows, keeps_apart) ? InstructionSet::avx2 : set;
}

}  // namespace

LoopPrice price_loops(const Compute& compute, const Box& window, InstructionSet set) {
  const LoopShape shape = loop_shape(compute, window);
  const auto lowered = find_lowered(compute, shape, LoopKey(compute, shape, set), set);
  if (!lowered->band) return {lowered->vector_ops};
  return {lowered->vector_ops,
          static_cast<int>(lowered->band->height * shape.steps[shape.row_axis]), shape.row_axis};
}

bool implement(Compute& compute, const Box& window, LoopOptions options, const std::string& name) {
  const LoopShape shape = loop_shape(compute, window);
  const LoopKey key(compute, shape, options.set);
  const auto found = find_lowered(compute, shape, key, options.set);
  options.set = set_for_rows(*found, window, options.set);
  LoopKey whole_key = key;
  whole_key.add_all({static_cast<int>(options.set), options.generate,
                     static_cast<std::int64_t>(options.streaming), options.fetches,
                     options.fetches_little, static_cast<int>(host_instruction_set())});
  auto compiled = LoopCaches::instance().compiled.find(whole_key.text(), [&] {
    auto made = std::make_shared<Compiled>();
    const Lowered& lowered = *(made->lowered = found);
    made->routines = {.shape = &lowered.shape,
                      .single = make_routine(lowered.single, shape, options, name),
                      .streaming = options.streaming};
    if (lowered.band) made->routines.band = make_routine(*lowered.band, shape, options, name);
    if (lowered.vectors > 1 && made->routines.single.code)
      made->routines.wide = make_routine(lowered.single, shape, options, name, lowered.vectors);
    if (lowered.tabled && made->routines.single.code &&
        vector_bytes_of(options.set) == cache_line) {
      Routine tabled = make_routine(*lowered.tabled, shape, options, name);
      if (tabled.code) made->routines.tabled = std::move(tabled);
    }
    if (lowered.cautious)
      made->routines.cautious = make_routine(*lowered.cautious, shape, {options.set, false}, name);
    return made;
  });
  const bool generated = compiled->routines.single.code != nullptr;
  compute.kernel.run = [compiled = std::move(compiled)](const Call& call) {
    run_tile(compiled->routines, call);
  };
  return generated;
}

void print_loops(std::ostream& out, const Compute& compute, const Box& window,
                 LoopOptions options) {
  const LoopShape shape = loop_shape(compute, window);
  const auto lowered =
      find_lowered(compute, shape, LoopKey(compute, shape, options.set), options.set);
  options.set = set_for_rows(*lowered, window, options.set);
  const bool has_tables = lowered->tabled && vector_bytes_of(options.set) == cache_line;
  const LaneProgram& program = lowered->band ? *lowered->band
                               : has_tables  ? *lowered->tabled
                                             : lowered->single;
  Index block = shape.steps;
  if (lowered->band) block[shape.row_axis] *= program.height;
  print_expression(out, compute);
  out << "It runs in lanes of " << 8 * program.lane_bytes << " bits, in blocks of " << block;
  if (shape.column_axis >= 0) out << ", with vectors along axis " << shape.column_axis;
  if (options.generate && lowered->vectors > 1) out << ", " << lowered->vectors << " at a time";
  const Encoding encoding =
      options.generate ? generate(program, options.set,
                                  select_options(program, shape, options, lowered->vectors), true)
                       : Encoding{};
  if (encoding.bytes.empty()) {
    out << ", in the interpreter.\n";
  } else {
    out << ", as this code for " << options.set << ":\n" << encoding.text;
  }
}

}  // namespace mullion::detail
