// The back end for AVX2 and AVX-512. Conditions live in vector registers on both. On AVX-512 a
// comparison goes through k1, and one that a selection uses is repeated there instead.
#include <asmjit/x86.h>

#include <bit>

#include "mullion/kernels/codegen/encoder.h"

namespace mullion::detail {
namespace x86 {
namespace {

namespace aj = asmjit::x86;
namespace I = aj::Inst;

// How an instruction lists its operands. The one that may lie in memory goes last.
enum Form : std::uint8_t {
  in_order,    // result, sources..., and the immediate if it has one
  commutes,    // The same, but its two sources may swap.
  overwrites,  // The result starts as the first source.
  multiplies,  // a * b + c, in whichever of the three encodings fits.
  blends,      // AVX2's selection, with the condition last.
  compares,    // Through k1.
  chooses,     // a ? b : c, after comparing two more sources.
  gathers,     // From a row, at the first source. It overwrites the second.
  inserts,     // The first source has the result's size.
};

// For lanes of 1, 2, 4 and 8 bytes, then f32 and f64. 0 is none.
using ByType = std::array<std::uint32_t, 6>;

struct Choice {
  Opcode opcode;
  Form form;
  ByType ids;
  ByType signed_ids = {};  // Where they differ.
  bool avx2_has_quadwords = true;
};

// clang-format off
constexpr Choice choices[] = {
  {Opcode::add, commutes, {I::kIdVpaddb, I::kIdVpaddw, I::kIdVpaddd, I::kIdVpaddq, I::kIdVaddps, I::kIdVaddpd}},
  {Opcode::sub, in_order, {I::kIdVpsubb, I::kIdVpsubw, I::kIdVpsubd, I::kIdVpsubq, I::kIdVsubps, I::kIdVsubpd}},
  {Opcode::mul, commutes, {0, I::kIdVpmullw, I::kIdVpmulld, I::kIdVpmullq, I::kIdVmulps, I::kIdVmulpd}, {}, false},
  {Opcode::mul_high, commutes, {0, I::kIdVpmulhuw}},
  {Opcode::div, in_order, {0, 0, 0, 0, I::kIdVdivps, I::kIdVdivpd}},
  {Opcode::fma, multiplies, {0, 0, 0, 0, I::kIdVfmadd231ps, I::kIdVfmadd231pd}},
  {Opcode::sqrt, in_order, {0, 0, 0, 0, I::kIdVsqrtps, I::kIdVsqrtpd}},
  {Opcode::abs, in_order, {I::kIdVpabsb, I::kIdVpabsw, I::kIdVpabsd, I::kIdVpabsq}, {}, false},
  {Opcode::lesser, in_order, {I::kIdVpminub, I::kIdVpminuw, I::kIdVpminud, I::kIdVpminuq, I::kIdVminps, I::kIdVminpd},
                             {I::kIdVpminsb, I::kIdVpminsw, I::kIdVpminsd, I::kIdVpminsq}, false},
  {Opcode::greater, in_order, {I::kIdVpmaxub, I::kIdVpmaxuw, I::kIdVpmaxud, I::kIdVpmaxuq, I::kIdVmaxps, I::kIdVmaxpd},
                              {I::kIdVpmaxsb, I::kIdVpmaxsw, I::kIdVpmaxsd, I::kIdVpmaxsq}, false},
  {Opcode::bit_and, commutes, {I::kIdVandps, I::kIdVandps, I::kIdVandps, I::kIdVandps}},
  {Opcode::bit_or, commutes, {I::kIdVorps, I::kIdVorps, I::kIdVorps, I::kIdVorps}},
  {Opcode::bit_xor, commutes, {I::kIdVxorps, I::kIdVxorps, I::kIdVxorps, I::kIdVxorps}},
};
// Left, right, and right with the sign; by an immediate, and then by a vector.
constexpr ByType shifts[2][3] = {
  {{0, I::kIdVpsllw, I::kIdVpslld, I::kIdVpsllq}, {0, I::kIdVpsrlw, I::kIdVpsrld, I::kIdVpsrlq}, {0, I::kIdVpsraw, I::kIdVpsrad, I::kIdVpsraq}},
  {{0, 0, I::kIdVpsllvd, I::kIdVpsllvq}, {0, 0, I::kIdVpsrlvd, I::kIdVpsrlvq}, {0, 0, I::kIdVpsravd, I::kIdVpsravq}},
};
// Without a sign and with one; from 1, 2 and 4 bytes.
constexpr ByType extensions[2][3] = {
  {{0, I::kIdVpmovzxbw, I::kIdVpmovzxbd, I::kIdVpmovzxbq}, {0, 0, I::kIdVpmovzxwd, I::kIdVpmovzxwq}, {0, 0, 0, I::kIdVpmovzxdq}},
  {{0, I::kIdVpmovsxbw, I::kIdVpmovsxbd, I::kIdVpmovsxbq}, {0, 0, I::kIdVpmovsxwd, I::kIdVpmovsxwq}, {0, 0, 0, I::kIdVpmovsxdq}},
};
constexpr ByType comparisons[2] = {
  {I::kIdVpcmpub, I::kIdVpcmpuw, I::kIdVpcmpud, I::kIdVpcmpuq, I::kIdVcmpps, I::kIdVcmppd},
  {I::kIdVpcmpb, I::kIdVpcmpw, I::kIdVpcmpd, I::kIdVpcmpq},
};
constexpr ByType equalities = {I::kIdVpcmpeqb, I::kIdVpcmpeqw, I::kIdVpcmpeqd, I::kIdVpcmpeqq};
constexpr ByType orderings = {I::kIdVpcmpgtb, I::kIdVpcmpgtw, I::kIdVpcmpgtd, I::kIdVpcmpgtq};
constexpr ByType mask_moves = {I::kIdVpmovm2b, I::kIdVpmovm2w, I::kIdVpmovm2d, I::kIdVpmovm2q};
constexpr ByType mask_blends = {I::kIdVpblendmb, I::kIdVpblendmw, I::kIdVpblendmd, I::kIdVpblendmq};
constexpr ByType broadcasts = {I::kIdVpbroadcastb, I::kIdVpbroadcastw, I::kIdVpbroadcastd, I::kIdVpbroadcastq};
// clang-format on

int log_of(int bytes) { return std::countr_zero(static_cast<unsigned>(bytes)); }
int column_of(DType type) { return log_of(size_of(type)) + (is_float(type) ? 2 : 0); }
bool is_avx2(const LoopTurn& turn) { return turn.set() == InstructionSet::avx2; }

int add(LoopTurn& turn, std::uint32_t id, Form form, std::array<int, 4> sources,
        int immediate = -1) {
  const int last = sources[1] < 0 ? 0 : sources[2] < 0 ? 1 : 2;
  Instruction instruction{.id = id, .form = form, .sources = sources, .immediate = immediate};
  instruction.folds = form == commutes     ? 3
                      : form == multiplies ? 7
                      : form == blends     ? 2
                                           : 1 << last;
  if (form == overwrites) instruction.reuses = 1;
  return turn.add(instruction);
}
int add(LoopTurn& turn, std::uint32_t id, int a, int b = -1, int immediate = -1) {
  return add(turn, id, in_order, {a, b, -1, -1}, immediate);
}

int shift(LoopTurn& turn, int kind, int bytes, int a, int b, int count) {
  if (is_avx2(turn) && kind == 2 && bytes == 8) return -1;
  const std::uint32_t id = shifts[b >= 0][kind][log_of(bytes)];
  return b >= 0 ? add(turn, id, a, b)
                : turn.add({.id = id, .sources = {a, -1, -1, -1}, .immediate = count});
}

// The multiplication takes the even lanes alone, and gives products of twice the size.
int high_product(LoopTurn& turn, int a, int b) {
  const auto down = [&](int x) { return shift(turn, 1, 8, x, -1, 32); };
  const int even = down(add(turn, I::kIdVpmuludq, a, b));
  const int upper = down(a);
  const int odd = add(turn, I::kIdVpmuludq, upper, down(b));
  return add(turn, I::kIdVorps, even, add(turn, I::kIdVandps, odd, turn.constant(~all_ones(4), 8)));
}

int compare(LoopTurn& turn, const Term& term, int a, int b) {
  const int column = column_of(term.type);
  const int predicate = term.opcode == Opcode::eq ? 0 : term.opcode == Opcode::lt ? 1 : 2;
  const std::uint32_t id = comparisons[is_signed(term.type)][column];
  if (!is_avx2(turn)) {
    return turn.add({.id = id,
                     .form = compares,
                     .sources = {a, b, -1, -1},
                     .immediate = predicate,
                     .element = static_cast<std::uint8_t>(size_of(term.type)),
                     .folds = 2});
  }
  if (is_float(term.type)) return add(turn, id, a, b, predicate);
  if (predicate == 0) return add(turn, equalities[column], a, b);
  return is_signed(term.type) ? add(turn, orderings[column], b, a) : -1;
}

int choose(LoopTurn& turn, int condition, int a, int b) {
  if (is_avx2(turn)) return add(turn, I::kIdVpblendvb, blends, {b, a, condition, -1});
  Instruction test = turn.instructions()[condition];
  if (test.role != Role::compute || test.form != compares) {
    return add(turn, I::kIdVpternlogd, overwrites, {condition, a, b, -1}, 0xca);
  }
  test.form = chooses;
  test.sources[2] = b;
  test.sources[3] = a;
  test.folds = 2 | 8;
  return turn.add(test);
}

int convert(LoopTurn& turn, const Term& term, int a) {
  if (term.opcode == Opcode::convert_nearest) return add(turn, I::kIdVcvtps2dq, a);
  if (term.from == DType::i32) return add(turn, I::kIdVcvtdq2ps, a);
  if (term.type == DType::i32) return add(turn, I::kIdVcvttps2dq, a);
  Instruction instruction{.sources = {a, -1, -1, -1}};
  const bool widens = size_of(term.type) > size_of(term.from);
  (widens ? instruction.source_bytes : instruction.bytes) = turn.vector_bytes() / 2;
  const bool halves = term.type == DType::f16 || term.from == DType::f16;
  instruction.id = halves ? (widens ? I::kIdVcvtph2ps : I::kIdVcvtps2ph)
                          : (widens ? I::kIdVcvtps2pd : I::kIdVcvtpd2ps);
  if (halves && !widens) instruction.immediate = 0;
  return turn.add(instruction);
}

int round(LoopTurn& turn, const Term& term, int a) {
  constexpr int modes[] = {9, 10, 8, 11};  // In the order of the opcodes, and without exceptions.
  const bool single = term.type == DType::f32;
  return add(turn,
             is_avx2(turn) ? (single ? I::kIdVroundps : I::kIdVroundpd)
                           : (single ? I::kIdVrndscaleps : I::kIdVrndscalepd),
             a, -1, modes[static_cast<int>(term.opcode) - static_cast<int>(Opcode::floor)]);
}

// The arguments arrive in rdi (rows), rsi (column), rdx (end), rcx (advances) and r8 (bands). The
// first column and the last two are kept on the stack.
class FunctionWriter {
 public:
  FunctionWriter(aj::Assembler& assembler, const LoopTurn& turn, const Listing& listing,
                 asmjit::Label pool, bool streaming)
      : a_(assembler),
        listing_(listing),
        size_(turn.vector_bytes()),
        pool_(pool),
        streaming_(streaming) {}

  void write() {
    int used = 0;
    bool framed = listing_.stack_bytes > 0;
    for (const auto* list : {&listing_.setup, &listing_.entry, &listing_.body}) {
      for (const Placed& placed : *list) {
        if (placed.instruction.role == Role::point) used = std::max(used, placed.to + 1);
        framed |= placed.instruction.form == gathers;
      }
    }
    for (int k = first_saved; k < used; ++k) a_.push(general(k));
    for (const aj::Gp& argument : {aj::rsi, aj::rcx, aj::r8}) a_.push(argument);
    if (framed) {
      a_.push(aj::rbp);
      a_.mov(aj::rbp, aj::rsp);
      a_.sub(aj::rsp, listing_.stack_bytes);
      a_.and_(aj::rsp, -64);
    }
    a_.sub(aj::rdx, listing_.lanes);
    write_bands(framed ? aj::qword_ptr(aj::rbp, 8) : aj::qword_ptr(aj::rsp));
    a_.vzeroupper();
    if (framed) a_.leave();
    a_.add(aj::rsp, 24);
    for (int k = used - 1; k >= first_saved; --k) a_.pop(general(k));
    a_.ret();
  }

  static constexpr std::uint32_t row_registers[] = {0, 1, 8, 9, 10, 11, 3, 12, 13, 14, 15};
  static constexpr int first_saved = 6;  // From here on they belong to the caller.

 private:
  void write_bands(const aj::Mem& bands) {
    const asmjit::Label band = a_.newLabel();
    const asmjit::Label done = a_.newLabel();
    if (listing_.sets_up_from_rows()) a_.bind(band);
    for (const Placed& placed : listing_.setup) write(placed);
    if (!listing_.sets_up_from_rows()) a_.bind(band);
    write_loop();
    a_.dec(bands);
    a_.jz(done);
    a_.mov(aj::rcx, bands.cloneAdjusted(8));
    a_.mov(aj::rsi, bands.cloneAdjusted(16));
    for (int row = 0; row < std::ssize(listing_.steps); ++row) {
      a_.mov(aj::rax, aj::qword_ptr(aj::rcx, 8 * row));
      a_.add(aj::qword_ptr(aj::rdi, 8 * row), aj::rax);
    }
    a_.jmp(band);
    a_.bind(done);
  }

  void write_loop() {
    const asmjit::Label enter = a_.newLabel();
    const asmjit::Label turn = a_.newLabel();
    a_.bind(enter);
    for (const Placed& placed : listing_.entry) write(placed);
    a_.align(asmjit::AlignMode::kCode, 32);
    a_.bind(turn);
    for (const Placed& placed : listing_.body) write(placed);
    for (const Placed& placed : listing_.entry) {
      const std::int64_t step = listing_.steps[placed.instruction.row];
      if (step != 0) a_.add(general(placed.to), step * listing_.lanes);
    }
    a_.add(aj::rsi, listing_.lanes);
    a_.cmp(aj::rsi, aj::rdx);
    a_.jle(turn);
    // If columns are left, one more turn ends at the last of them.
    a_.lea(aj::rax, aj::ptr(aj::rdx, listing_.lanes));
    a_.cmp(aj::rsi, aj::rax);
    a_.mov(aj::rsi, aj::rdx);
    a_.jl(enter);
  }

  static aj::Gp general(int number) { return aj::gpq(row_registers[number]); }
  aj::Vec vector(int reg, int bytes = 0) const {
    const int size = bytes == 0 ? size_ : bytes;
    return size == 64   ? aj::Vec(aj::zmm(reg))
           : size == 32 ? aj::Vec(aj::ymm(reg))
                        : aj::Vec(aj::xmm(reg));
  }
  aj::Mem address(const Placed& placed, int bytes) const {
    const int size = bytes == 0 ? size_ : bytes;
    if (placed.base == Placed::pool) return aj::ptr(pool_, placed.offset, size);
    return aj::ptr(placed.base == Placed::stack ? aj::Gp(aj::rsp) : general(placed.base),
                   placed.offset, size);
  }
  asmjit::Operand source(const Placed& placed, int k) const {
    const int bytes = placed.instruction.source_bytes;
    if (placed.from[k] == Placed::in_memory) return address(placed, bytes);
    return vector(placed.from[k], bytes);
  }

  void point(const aj::Gp& to, int row) {
    const auto step = static_cast<std::uint64_t>(listing_.steps[row]);
    const aj::Mem start = aj::qword_ptr(aj::rdi, 8 * row);
    if (step > 8 || std::popcount(step) > 1) {
      a_.imul(to, aj::rsi, step);
      a_.add(to, start);
      return;
    }
    a_.mov(to, start);
    if (step != 0) a_.lea(to, aj::ptr(to, aj::rsi, std::countr_zero(step)));
  }

  static std::uint32_t move_of(int bytes) {
    return bytes == 4 ? I::kIdVmovd : bytes == 8 ? I::kIdVmovq : I::kIdVmovups;
  }

  void emit(std::uint32_t id, std::initializer_list<asmjit::Operand> operands, int immediate) {
    std::array<asmjit::Operand, 6> all;
    auto* end = std::copy_if(operands.begin(), operands.end(), all.begin(),
                             [](const asmjit::Operand& operand) { return !operand.isNone(); });
    if (immediate >= 0) *end++ = asmjit::Imm(immediate);
    a_.emitOpArray(id, all.data(), end - all.begin());
  }

  void multiply_add(const Placed& placed) {
    const bool single = placed.instruction.id == I::kIdVfmadd231ps;
    const aj::Vec to = vector(placed.to);
    int a = 0;
    int b = 1;
    if (placed.from[b] == placed.to || placed.from[a] == Placed::in_memory) std::swap(a, b);
    if (placed.from[a] != placed.to || placed.from[2] == placed.to) {
      if (placed.from[2] != placed.to) a_.emit(I::kIdVmovups, to, source(placed, 2));
      a_.emit(placed.instruction.id, to, source(placed, a), source(placed, b));
    } else if (placed.from[b] == Placed::in_memory) {
      a_.emit(single ? I::kIdVfmadd132ps : I::kIdVfmadd132pd, to, source(placed, 2),
              source(placed, b));
    } else {
      a_.emit(single ? I::kIdVfmadd213ps : I::kIdVfmadd213pd, to, source(placed, b),
              source(placed, 2));
    }
  }

  // One lane at a time, since the gather instructions are microcode on many processors. The offsets
  // go through the red zone, and so does the register that holds each in turn.
  void load_lanes(const Placed& placed) {
    const Instruction& x = placed.instruction;
    const int word = x.source_bytes;
    const int per_piece = 16 / word;
    const aj::Vec to = vector(placed.to, x.bytes);
    a_.emit(I::kIdVmovups, aj::ptr(aj::rsp, -64, size_), vector(placed.from[0]));
    a_.mov(aj::qword_ptr(aj::rsp, -72), aj::rdx);
    for (int lane = 0; lane < size_ / x.element; ++lane) {
      const aj::Xmm piece = aj::xmm(lane < per_piece ? placed.to : placed.from[1]);
      const aj::Mem from = aj::ptr(general(placed.base), aj::rdx, 0, 0, word);
      a_.emit(x.element == 4 ? I::kIdMovsxd : I::kIdMov, aj::rdx,
              aj::ptr(aj::rsp, lane * x.element - 64, x.element));
      if (lane % per_piece == 0) {
        a_.emit(move_of(word), piece, from);
      } else {
        emit(word == 4 ? I::kIdVpinsrd : I::kIdVpinsrq, {piece, piece, from}, lane % per_piece);
      }
      if (lane >= per_piece && (lane + 1) % per_piece == 0) {
        emit(size_ == 64 ? I::kIdVinserti32x4 : I::kIdVinserti128, {to, to, piece},
             lane / per_piece);
      }
    }
    a_.mov(aj::rdx, aj::qword_ptr(aj::rsp, -72));
  }

  void compute(const Placed& placed) {
    const Instruction& x = placed.instruction;
    if (x.form == gathers) return load_lanes(placed);
    if (x.id == 0 && x.sources[0] < 0) return;
    const aj::Vec to = vector(placed.to, x.bytes);
    std::array<asmjit::Operand, 4> from;
    for (int k = 0; k < 4 && x.sources[k] >= 0; ++k) from[k] = source(placed, k);
    if (x.form == multiplies) return multiply_add(placed);
    if (x.form == compares || x.form == chooses) {
      emit(x.id, {aj::k1, from[0], from[1]}, x.immediate);
      if (x.form == compares) return emit(mask_moves[log_of(x.element)], {to, aj::k1}, -1);
      a_.k(aj::k1);
      return emit(mask_blends[log_of(x.element)], {to, from[2], from[3]}, -1);
    }
    if (x.form == overwrites) {
      if (placed.from[0] != placed.to) a_.emit(I::kIdVmovaps, to, from[0]);
      from[0].reset();
    }
    if (x.form == inserts) from[0] = vector(placed.from[0], x.bytes);
    if (x.form == commutes && from[0].isMem()) std::swap(from[0], from[1]);
    emit(x.id, {to, from[0], from[1], from[2]}, x.immediate);
  }

  void write(const Placed& placed) {
    const Instruction& x = placed.instruction;
    switch (x.role) {
      case Role::compute:
        return compute(placed);
      case Role::constant:
      case Role::load:
        return emit(x.id != 0 ? x.id : move_of(x.bytes),
                    {vector(placed.to, x.id != 0 ? 0 : x.bytes), address(placed, x.bytes)}, -1);
      case Role::position:
        a_.vmovq(aj::xmm(placed.to), general(placed.base));
        return emit(broadcasts[log_of(x.element)], {vector(placed.to), aj::xmm(placed.to)}, -1);
      case Role::store:
        return emit(streaming_ && x.streams != 0 ? std::uint32_t{I::kIdVmovntps} : move_of(x.bytes),
                    {address(placed, x.bytes), vector(placed.from[0], x.bytes)}, -1);
      case Role::fetch:
        return emit(x.offset != 0 ? I::kIdPrefetcht0 : I::kIdPrefetcht1, {address(placed, 1)}, -1);
      case Role::point:
        return point(general(placed.to), x.row);
    }
  }

  aj::Assembler& a_;
  const Listing& listing_;
  int size_;
  asmjit::Label pool_;
  bool streaming_;
};

class X86Backend final : public Backend {
 public:
  int general_registers() const override { return std::size(FunctionWriter::row_registers); }

  int compute(LoopTurn& turn, const Term& term, int a, int b, int c) const override {
    const Opcode opcode = term.opcode;
    const int column = column_of(term.type);
    if (opcode >= Opcode::eq && opcode <= Opcode::le) return compare(turn, term, a, b);
    if (opcode >= Opcode::floor && opcode <= Opcode::trunc) return round(turn, term, a);
    if (opcode == Opcode::select) return choose(turn, a, b, c);
    if (opcode == Opcode::convert || opcode == Opcode::convert_nearest)
      return convert(turn, term, a);
    if (opcode == Opcode::mul_high && column == 2) return high_product(turn, a, b);
    if (opcode == Opcode::shl || opcode == Opcode::shr) {
      const int kind = opcode == Opcode::shl ? 0 : is_signed(term.type) ? 2 : 1;
      return shift(turn, kind, size_of(term.type), a, b, static_cast<int>(term.bits));
    }
    for (const Choice& choice : choices) {
      if (choice.opcode != opcode || choice.ids[column] == 0) continue;
      if (column == 3 && is_avx2(turn) && !choice.avx2_has_quadwords) break;
      const bool with_sign = is_signed(term.type) && choice.signed_ids[column] != 0;
      const bool swaps = !is_float(term.type) && choice.signed_ids[column] != 0;
      return add(turn, (with_sign ? choice.signed_ids : choice.ids)[column],
                 swaps ? commutes : choice.form, {a, b, c, -1});
    }
    return -1;
  }

  int extend(LoopTurn& turn, Instruction load, DType from, int lane_bytes) const override {
    load.id = extensions[is_signed(from)][column_of(from)][log_of(lane_bytes)];
    return turn.add(load);
  }
  int repeat(LoopTurn& turn, Instruction load) const override {
    load.id = broadcasts[log_of(load.bytes)];
    return turn.add(load);
  }
  int load_lanes(LoopTurn& turn, int row, int offsets, int size, int lane_bytes) const override {
    // This emits nothing. It claims a register that no other load shares.
    const int spare = turn.add({.offset = static_cast<int>(turn.instructions().size())});
    return turn.add(
        {.form = gathers,
         .bytes = static_cast<std::uint8_t>(size < lane_bytes ? turn.vector_bytes() / 2 : 0),
         .source_bytes = static_cast<std::uint8_t>(size),
         .sources = {offsets, spare, -1, -1},
         .row = row,
         .element = static_cast<std::uint8_t>(lane_bytes),
         .reuses = 0});
  }
  int saturate(LoopTurn& turn, int value, DType to) const override {
    const std::uint32_t id = size_of(to) == 1 ? (is_signed(to) ? I::kIdVpacksswb : I::kIdVpackuswb)
                                              : (is_signed(to) ? I::kIdVpackssdw : I::kIdVpackusdw);
    return add(turn, id, value, value);
  }
  int shuffle(LoopTurn& turn, int value, int table) const override {
    return add(turn, I::kIdVpshufb, value, table);
  }
  int permute(LoopTurn& turn, int unit, int a, int b, int table) const override {
    if ((unit == 1 && turn.set() != InstructionSet::avx512_vbmi) || (b >= 0 && is_avx2(turn)))
      return -1;
    if (b < 0) return add(turn, unit == 1 ? I::kIdVpermb : I::kIdVpermd, table, a);
    return add(turn, unit == 1 ? I::kIdVpermt2b : I::kIdVpermt2d, overwrites, {a, table, b, -1});
  }
  int join(LoopTurn& turn, int low, int high, int bytes) const override {
    if (bytes < 16) return -1;
    return turn.add({.id = bytes == 32     ? I::kIdVinserti64x4
                           : is_avx2(turn) ? I::kIdVinserti128
                                           : I::kIdVinserti32x4,
                     .form = inserts,
                     .bytes = static_cast<std::uint8_t>(2 * bytes),
                     .source_bytes = static_cast<std::uint8_t>(bytes),
                     .sources = {low, high, -1, -1},
                     .immediate = 1});
  }

  Encoding encode(const LoopTurn& turn, const Listing& listing,
                  EncodeOptions options) const override {
    aj::Assembler assembler;
    return encode_with(assembler, asmjit::Arch::kX64, turn, options,
                       [&](asmjit::Label pool, bool streaming) {
                         FunctionWriter(assembler, turn, listing, pool, streaming).write();
                       });
  }
};

}  // namespace
}  // namespace x86

const Backend& x86_backend() {
  static const x86::X86Backend backend;
  return backend;
}

}  // namespace mullion::detail
