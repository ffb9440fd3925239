// Code generation has four steps, and a back end supplies the first and the last.
//
//   1. Selection turns each term of a lane program into instructions. What a back end lacks is
//      spelled with what it has (select.cpp), and so is all moving of bytes (gather.cpp).
//   2. Equal instructions are shared, and unused ones dropped.
//   3. Allocation gives them registers (allocate.cpp).
//   4. The back end wraps them in loops over columns and bands, and has asmjit encode it.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "mullion/core/detail/numbering.h"
#include "mullion/core/target.h"
#include "mullion/kernels/loops/lanes.h"

namespace mullion::detail {

enum class Role : std::uint8_t {
  compute,
  // These three are read where they are needed, and again if their register was taken.
  constant,  // A whole vector, at `offset` in the pool.
  load,      // From `offset` in a row. With an `id` of 0, the bytes as they are.
  position,  // A row's pointer itself, in every lane.
  store,
  fetch,  // Asks L2 for the line at a row's pointer, or L1 for the one `offset` ahead of it.
  point,  // Sets a general register to a row's pointer, at this column.
};

struct Instruction {
  std::uint32_t id = 0;  // asmjit's.
  Role role = Role::compute;
  std::uint8_t form = 0;          // How the back end lists its operands.
  std::uint8_t bytes = 0;         // Of its result or its access, if that is not a whole vector.
  std::uint8_t source_bytes = 0;  // Likewise.
  std::array<int, 4> sources = {-1, -1, -1, -1};
  int row = -1;  // Or, as in Placed, the pool or the stack.
  int offset = 0;
  int immediate = -1;
  std::uint8_t element = 0;  // Bytes of a lane.
  // Bit k: whether source k may share the result's register, and whether it may be the one operand
  // that lies in memory.
  std::uint8_t reuses = 0xf;
  std::uint8_t folds = 0;
  std::uint8_t streams = 0;  // A store that may bypass the cache.
};

using VectorBytes = std::array<std::uint8_t, 64>;

// The instructions of one turn of the loop, each a value.
class LoopTurn {
 public:
  LoopTurn(InstructionSet set, int vector_bytes) : set_(set), vector_bytes_(vector_bytes) {}

  InstructionSet set() const { return set_; }
  int vector_bytes() const { return vector_bytes_; }

  int add(const Instruction& instruction) { return instructions_.number(instruction); }
  int constant(const VectorBytes& bytes) {
    return add({.role = Role::constant, .offset = pool_.number(bytes) * vector_bytes_});
  }
  int constant(std::uint64_t bits, int element) {
    VectorBytes bytes;
    for (int k = 0; k < 64; ++k) bytes[k] = bits >> 8 * (k & (element - 1));
    return constant(bytes);
  }

  const std::vector<Instruction>& instructions() const { return instructions_.items(); }
  const std::vector<VectorBytes>& pool() const { return pool_.items(); }

 private:
  InstructionSet set_;
  int vector_bytes_;
  Numbering<Instruction> instructions_;
  Numbering<VectorBytes> pool_;
};

// An instruction with its registers.
struct Placed {
  static constexpr int in_memory = -1;
  // Bases of an address, besides the general registers.
  static constexpr int pool = -1;
  static constexpr int stack = -2;

  Instruction instruction;
  int to = 0;
  std::array<int, 4> from = {};
  int base = pool;
  int offset = 0;
};

struct Listing {
  std::vector<Placed> setup;  // Runs before the loop.
  std::vector<Placed> entry;  // Points the registers that keep a row, and move on with each turn.
  std::vector<Placed> body;
  std::vector<std::int64_t> steps;  // Of each row, in bytes.
  int lanes = 0;
  int stack_bytes = 0;

  // If so, the setup runs for each band.
  bool sets_up_from_rows() const {
    return std::any_of(setup.begin(), setup.end(),
                       [](const Placed& placed) { return placed.instruction.role == Role::point; });
  }
};

// Functions of the type RowsFunction, for at least one vector of columns. If the columns are not
// whole vectors, the last vector overlaps the one before it.
struct Encoding {
  std::vector<std::uint8_t> bytes;
  std::size_t streaming_entry = 0;  // If not 0: the same function, with streaming stores.
  std::string text;
};

struct EncodeOptions {
  bool streaming = false;
  bool text = false;
};

// The functions that make values return -1 for what the instruction set cannot do.
class Backend {
 public:
  virtual int general_registers() const = 0;  // For rows.

  // A term that neither is a leaf nor stores. A conversion to or from f64 or f16 has its narrower
  // side packed into the low half of a vector.
  virtual int compute(LoopTurn& turn, const Term& term, int a, int b, int c) const = 0;
  // Loads `from` into lanes of `lane_bytes`, given a plain load of those elements.
  virtual int extend(LoopTurn& turn, Instruction load, DType from, int lane_bytes) const = 0;
  // The load that repeats one element of `load.bytes` in every lane of that size.
  virtual int repeat(LoopTurn& turn, Instruction load) const = 0;
  // Loads 4 or 8 bytes into each lane, from its own offset in a row. The words lie side by side.
  virtual int load_lanes(LoopTurn& turn, int row, int offsets, int size, int lane_bytes) const = 0;
  // Halves the size of signed lanes, with saturation, into the low half of each 16 bytes.
  virtual int saturate(LoopTurn& turn, int value, DType to) const = 0;
  // Picks bytes within each 16. An entry of 0x80 gives 0.
  virtual int shuffle(LoopTurn& turn, int value, int table) const = 0;
  // Picks units of 1 or 4 bytes from anywhere in one vector, or in two if `b` is not -1.
  virtual int permute(LoopTurn& turn, int unit, int a, int b, int table) const = 0;
  // The low `bytes` of two vectors, one after the other.
  virtual int join(LoopTurn& turn, int low, int high, int bytes) const = 0;

  // The bytes are empty if it fails.
  virtual Encoding encode(const LoopTurn& turn, const Listing& listing,
                          EncodeOptions options) const = 0;

 protected:
  ~Backend() = default;
};

const Backend& x86_backend();
const Backend& neon_backend();

// Where a byte of a gathered vector comes from.
struct BytePick {
  static constexpr int any = -1;
  static constexpr int zero = -2;

  int value = any;
  int byte = 0;
};
using BytePicks = std::array<BytePick, 64>;
int gather(const Backend& backend, LoopTurn& turn, const BytePicks& picks);

// An order of the terms that hides their latency, and is not the cause of more values being alive.
std::vector<int> interleaved_order(const std::vector<Term>& terms, int most_alive);

// The time from a turn's first term to its last if nothing else holds them up, in units of the time
// that it takes to start one.
int longest_chain_of(const std::vector<Term>& terms);

struct SelectOptions {
  std::uint64_t streaming = 0;  // Bit k: the stores to operand k.
  int fetches = 0;              // Rows after the program's own, of which each turn fetches a line.
  int vectors = 1;              // That each turn computes side by side.
};
// False if the program has a term that the instruction set cannot do.
bool select_instructions(const Backend& backend, const LaneProgram& program,
                         std::span<const int> order, SelectOptions options, LoopTurn& turn);

struct Registers {
  int vectors = 0;
  int vector_bytes = 0;
  int generals = 0;
};
// Adds to the stack and to the three lists.
void allocate(const std::vector<Instruction>& code, Registers registers, Listing& listing);
// Computes what is the same in every turn in the listing's setup, and returns the rest.
std::vector<Instruction> hoist(std::vector<Instruction> code, Registers registers,
                               Listing& listing);

}  // namespace mullion::detail
