// The back end for NEON. It has no operands in memory and no streaming stores of one vector.
#include <asmjit/arm.h>
#include <asmjit/arm/a64assembler.h>

#include "mullion/kernels/codegen/encoder.h"

namespace mullion::detail {
namespace neon {
namespace {

namespace aj = asmjit::a64;
using I = aj::Inst;

enum Form : std::uint8_t {
  in_order,    // result, sources..., and the immediate if it has one
  overwrites,  // The result starts as the first source.
  widens,      // `element` is that of the sources, which are the low halves of their vectors.
  widens_high,
  by_lanes,  // Loads `bytes` for each lane of `element` bytes, from a row.
  narrows,   // `element` is that of the result, which is the low half of its vector.
};

struct Choice {
  Opcode opcode;
  std::uint32_t unsigned_id;  // 0 is none.
  std::uint32_t signed_id;
  std::uint32_t float_id;
  bool has_doublewords = true;
};

constexpr Choice choices[] = {
    {Opcode::add, I::kIdAdd_v, I::kIdAdd_v, I::kIdFadd_v},
    {Opcode::sub, I::kIdSub_v, I::kIdSub_v, I::kIdFsub_v},
    {Opcode::mul, I::kIdMul_v, I::kIdMul_v, I::kIdFmul_v, false},
    {Opcode::div, 0, 0, I::kIdFdiv_v},
    {Opcode::sqrt, 0, 0, I::kIdFsqrt_v},
    {Opcode::abs, 0, I::kIdAbs_v, 0},
    {Opcode::floor, 0, 0, I::kIdFrintm_v},
    {Opcode::ceil, 0, 0, I::kIdFrintp_v},
    {Opcode::round, 0, 0, I::kIdFrintn_v},
    {Opcode::trunc, 0, 0, I::kIdFrintz_v},
    {Opcode::lesser, I::kIdUmin_v, I::kIdSmin_v, 0, false},
    {Opcode::greater, I::kIdUmax_v, I::kIdSmax_v, 0, false},
    {Opcode::bit_and, I::kIdAnd_v, I::kIdAnd_v, 0},
    {Opcode::bit_or, I::kIdOrr_v, I::kIdOrr_v, 0},
    {Opcode::bit_xor, I::kIdEor_v, I::kIdEor_v, 0},
    {Opcode::shl, I::kIdShl_v, I::kIdShl_v, 0},
    {Opcode::shr, I::kIdUshr_v, I::kIdSshr_v, 0},
    {Opcode::eq, I::kIdCmeq_v, I::kIdCmeq_v, I::kIdFcmeq_v},
    // These two compare the other way round.
    {Opcode::lt, I::kIdCmhi_v, I::kIdCmgt_v, I::kIdFcmgt_v},
    {Opcode::le, 0, 0, I::kIdFcmge_v},
};

int add(LoopTurn& turn, std::uint32_t id, int element, std::array<int, 3> sources,
        Form form = in_order, int immediate = -1) {
  return turn.add({.id = id,
                   .form = form,
                   .sources = {sources[0], sources[1], sources[2], -1},
                   .immediate = immediate,
                   .element = static_cast<std::uint8_t>(element),
                   .reuses = static_cast<std::uint8_t>(form == overwrites ? 1 : 0xf)});
}

int convert(LoopTurn& turn, const Term& term, int a) {
  const std::array<int, 3> source = {a, -1, -1};
  if (term.opcode == Opcode::convert_nearest) return add(turn, I::kIdFcvtns_v, 4, source);
  if (term.from == DType::i32) return add(turn, I::kIdScvtf_v, 4, source);
  if (term.type == DType::i32) return add(turn, I::kIdFcvtzs_v, 4, source);
  return size_of(term.type) > size_of(term.from)
             ? add(turn, I::kIdFcvtl_v, size_of(term.from), source, widens)
             : add(turn, I::kIdFcvtn_v, size_of(term.type), source, narrows);
}

// A shift by a vector goes to the right where the count is negative.
int shift_by_vector(LoopTurn& turn, const Term& term, int a, int counts) {
  const int size = size_of(term.type);
  if (term.opcode == Opcode::shr) counts = add(turn, I::kIdNeg_v, size, {counts, -1, -1});
  return add(turn, is_signed(term.type) ? I::kIdSshl_v : I::kIdUshl_v, size, {a, counts, -1});
}

int high_product(LoopTurn& turn, int size, int a, int b) {
  const int low = add(turn, I::kIdUmull_v, size, {a, b, -1}, widens);
  const int high = add(turn, I::kIdUmull2_v, size, {a, b, -1}, widens_high);
  return add(turn, I::kIdUzp2_v, size, {low, high, -1});
}

// The arguments arrive in x0 (rows), x1 (column), x2 (end), x3 (advances) and x4 (bands). Then the
// pool is at x3, rows start at x4, and x16 is scratch. The first column is kept in x17, the
// advances in x19 and the bands in x20.
class FunctionWriter {
 public:
  FunctionWriter(aj::Assembler& assembler, const Listing& listing, asmjit::Label pool)
      : a_(assembler), listing_(listing), pool_(pool) {}

  void write() {
    // The low halves of v8 to v15 belong to the caller.
    for (int k = 8; k < 16; k += 2) a_.stp(aj::d(k), aj::d(k + 1), aj::ptr_pre(aj::sp, -16));
    a_.stp(aj::x19, aj::x20, aj::ptr_pre(aj::sp, -16));
    a_.mov(aj::x17, aj::x1);
    a_.mov(aj::x19, aj::x3);
    a_.mov(aj::x20, aj::x4);
    for (int left = listing_.stack_bytes; left > 0; left -= 4096) a_.sub(aj::sp, aj::sp, 4096);
    a_.adr(aj::x3, pool_);
    a_.sub(aj::x2, aj::x2, listing_.lanes);
    write_bands();
    for (int left = listing_.stack_bytes; left > 0; left -= 4096) a_.add(aj::sp, aj::sp, 4096);
    a_.ldp(aj::x19, aj::x20, aj::ptr_post(aj::sp, 16));
    for (int k = 14; k >= 8; k -= 2) a_.ldp(aj::d(k), aj::d(k + 1), aj::ptr_post(aj::sp, 16));
    a_.ret(aj::x30);
  }

 private:
  void write_bands() {
    const asmjit::Label band = a_.newLabel();
    const asmjit::Label done = a_.newLabel();
    if (listing_.sets_up_from_rows()) a_.bind(band);
    for (const Placed& placed : listing_.setup) write(placed);
    if (!listing_.sets_up_from_rows()) a_.bind(band);
    write_loop();
    a_.subs(aj::x20, aj::x20, 1);
    a_.b_eq(done);
    for (std::size_t row = 0; row < listing_.steps.size(); ++row) {
      a_.mov(aj::x16, 8 * row);
      a_.ldr(aj::x4, aj::ptr(aj::x0, aj::x16));
      a_.ldr(aj::x5, aj::ptr(aj::x19, aj::x16));
      a_.add(aj::x4, aj::x4, aj::x5);
      a_.str(aj::x4, aj::ptr(aj::x0, aj::x16));
    }
    a_.mov(aj::x1, aj::x17);
    a_.b(band);
    a_.bind(done);
  }

  void write_loop() {
    const asmjit::Label enter = a_.newLabel();
    const asmjit::Label turn = a_.newLabel();
    a_.bind(enter);
    for (const Placed& placed : listing_.entry) write(placed);
    a_.bind(turn);
    for (const Placed& placed : listing_.body) write(placed);
    for (const Placed& placed : listing_.entry) {
      const std::int64_t step = listing_.steps[placed.instruction.row];
      if (step != 0) a_.add(general(placed.to), general(placed.to), step * listing_.lanes);
    }
    a_.add(aj::x1, aj::x1, listing_.lanes);
    a_.cmp(aj::x1, aj::x2);
    a_.b_le(turn);
    // If columns are left, one more turn ends at the last of them.
    a_.add(aj::x16, aj::x2, listing_.lanes);
    a_.cmp(aj::x1, aj::x16);
    a_.mov(aj::x1, aj::x2);
    a_.b_lt(enter);
  }

  static aj::Gp general(int number) { return aj::x(4 + number); }
  static aj::Vec lanes(int reg, int element, bool half = false) {
    const aj::Vec v = aj::v(reg);
    if (half) return element == 1 ? v.b8() : element == 2 ? v.h4() : v.s2();
    return element == 1 ? v.b16() : element == 2 ? v.h8() : element == 4 ? v.s4() : v.d2();
  }
  static aj::Vec whole(int reg, int bytes) {
    const aj::Vec v = aj::v(reg);
    return bytes == 2   ? aj::Vec(v.h())
           : bytes == 4 ? aj::Vec(v.s())
           : bytes == 8 ? aj::Vec(v.d())
                        : v.q();
  }
  static aj::Gp base_of(const Placed& placed) {
    return placed.base == Placed::pool    ? aj::Gp(aj::x3)
           : placed.base == Placed::stack ? aj::Gp(aj::sp)
                                          : general(placed.base);
  }

  void access(const Placed& placed, int reg, bool stores) {
    const int bytes = placed.instruction.bytes == 0 ? 16 : placed.instruction.bytes;
    const bool scaled = placed.offset % bytes == 0 && placed.offset / bytes < 4096;
    const bool near = scaled || placed.offset < 256;
    if (!near) a_.mov(aj::x16, placed.offset);
    const bool unscaled = near && !scaled;
    a_.emit(
        stores ? (unscaled ? I::kIdStur_v : I::kIdStr_v) : (unscaled ? I::kIdLdur_v : I::kIdLdr_v),
        whole(reg, bytes),
        near ? aj::ptr(base_of(placed), placed.offset) : aj::ptr(base_of(placed), aj::x16));
  }

  void point(const aj::Gp& to, int row) {
    a_.mov(aj::x16, 8 * row);
    a_.ldr(to, aj::ptr(aj::x0, aj::x16));
    a_.mov(aj::x16, listing_.steps[row]);
    a_.madd(to, aj::x1, aj::x16, to);
  }

  void load_lanes(const Placed& placed) {
    const Instruction& x = placed.instruction;
    const aj::Vec offsets = aj::v(placed.from[0]);
    const aj::Vec to = aj::v(placed.to);
    for (int lane = 0; lane < 16 / x.element; ++lane) {
      a_.emit(x.element == 4 ? I::kIdSmov_v : I::kIdUmov_v, aj::x16,
              x.element == 4 ? offsets.s(lane) : offsets.d(lane));
      a_.add(aj::x16, general(placed.base), aj::x16);
      a_.emit(I::kIdLd1_v, x.bytes == 4 ? to.s(lane) : to.d(lane), aj::ptr(aj::x16));
    }
  }

  void compute(const Placed& placed) {
    const Instruction& x = placed.instruction;
    const bool wider = x.form == widens || x.form == widens_high;
    std::array<asmjit::Operand, 4> operands;
    std::size_t count = 0;
    operands[count++] = lanes(placed.to, wider ? 2 * x.element : x.element, x.form == narrows);
    for (int k = x.form == overwrites ? 1 : 0; k < 3 && x.sources[k] >= 0; ++k) {
      operands[count++] =
          lanes(placed.from[k], x.form == narrows ? 2 * x.element : x.element, x.form == widens);
    }
    if (x.immediate >= 0) operands[count++] = asmjit::Imm(x.immediate);
    if (x.form == overwrites && placed.from[0] != placed.to) {
      a_.mov(lanes(placed.to, 1), lanes(placed.from[0], 1));
    }
    a_.emitOpArray(x.id, operands.data(), count);
  }

  void write(const Placed& placed) {
    const Instruction& x = placed.instruction;
    if (x.role == Role::compute && x.form == by_lanes) {
      load_lanes(placed);
    } else if (x.role == Role::compute) {
      compute(placed);
    } else if (x.role == Role::store) {
      access(placed, placed.from[0], true);
    } else if (x.role == Role::point) {
      point(general(placed.to), x.row);
    } else if (x.role == Role::position) {
      const aj::Gp from = general(placed.base);
      a_.dup(lanes(placed.to, x.element), x.element == 8 ? from : from.w());
    } else if (x.role == Role::fetch) {
      // PRFM PLDL1KEEP or PLDL2KEEP, which this asmjit lacks.
      a_.embedUInt32(0xf9800000 | x.offset / 8 << 10 | general(placed.base).id() << 5 |
                     (x.offset != 0 ? 0 : 2));
    } else if (x.id != 0) {
      a_.emit(x.id, lanes(placed.to, x.bytes), aj::ptr(general(placed.base)));
    } else {
      access(placed, placed.to, false);
    }
  }

  aj::Assembler& a_;
  const Listing& listing_;
  asmjit::Label pool_;
};

class NeonBackend final : public Backend {
 public:
  int general_registers() const override { return 12; }

  int compute(LoopTurn& turn, const Term& term, int a, int b, int c) const override {
    const Opcode opcode = term.opcode;
    const bool bitwise = opcode >= Opcode::bit_and && opcode <= Opcode::bit_xor;
    const bool shifts = opcode == Opcode::shl || opcode == Opcode::shr;
    const int size = bitwise ? 1 : size_of(term.type);
    if (opcode == Opcode::select) return add(turn, I::kIdBsl_v, 1, {a, b, c}, overwrites);
    if (opcode == Opcode::fma) return add(turn, I::kIdFmla_v, size, {c, a, b}, overwrites);
    if (opcode == Opcode::mul_high) return high_product(turn, size, a, b);
    if (opcode == Opcode::convert || opcode == Opcode::convert_nearest)
      return convert(turn, term, a);
    if (shifts && b >= 0) return shift_by_vector(turn, term, a, b);
    if (opcode == Opcode::lt || opcode == Opcode::le) std::swap(a, b);
    for (const Choice& choice : choices) {
      const std::uint32_t id = is_float(term.type)    ? choice.float_id
                               : is_signed(term.type) ? choice.signed_id
                                                      : choice.unsigned_id;
      if (choice.opcode != opcode || id == 0) continue;
      if (size == 8 && !is_float(term.type) && !choice.has_doublewords) break;
      return add(turn, id, size, {a, b, -1}, in_order, shifts ? static_cast<int>(term.bits) : -1);
    }
    return -1;
  }

  int extend(LoopTurn& /*turn*/, Instruction /*load*/, DType /*from*/,
             int /*lane_bytes*/) const override {
    return -1;
  }
  int repeat(LoopTurn& turn, Instruction load) const override {
    load.id = I::kIdLd1r_v;
    return turn.add(load);
  }
  int load_lanes(LoopTurn& turn, int row, int offsets, int size, int lane_bytes) const override {
    return turn.add({.form = by_lanes,
                     .bytes = static_cast<std::uint8_t>(size),
                     .sources = {offsets, -1, -1, -1},
                     .row = row,
                     .element = static_cast<std::uint8_t>(lane_bytes),
                     .reuses = 0});
  }
  int saturate(LoopTurn& turn, int value, DType to) const override {
    return add(turn, is_signed(to) ? I::kIdSqxtn_v : I::kIdSqxtun_v, size_of(to), {value, -1, -1},
               narrows);
  }
  int shuffle(LoopTurn& turn, int value, int table) const override {
    return add(turn, I::kIdTbl_v, 1, {value, table, -1});
  }
  int permute(LoopTurn& /*turn*/, int /*unit*/, int /*a*/, int /*b*/,
              int /*table*/) const override {
    return -1;
  }
  int join(LoopTurn& turn, int low, int high, int bytes) const override {
    return add(turn, I::kIdZip1_v, bytes, {low, high, -1});
  }

  Encoding encode(const LoopTurn& turn, const Listing& listing,
                  EncodeOptions options) const override {
    options.streaming = false;
    aj::Assembler assembler;
    return encode_with(assembler, asmjit::Arch::kAArch64, turn, options,
                       [&](asmjit::Label pool, bool /*streaming*/) {
                         FunctionWriter(assembler, listing, pool).write();
                       });
  }
};

}  // namespace
}  // namespace neon

const Backend& neon_backend() {
  static const neon::NeonBackend backend;
  return backend;
}

}  // namespace mullion::detail
