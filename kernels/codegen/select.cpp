// The part of instruction selection that all instruction sets share. No access reaches before the
// first byte that a row's sites touch or past the last, and no store touches any other byte.
//
// A turn may compute several neighbouring vectors. Each term is then selected once for each of
// them, so that their instructions take turns, and what they have in common is shared.
#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "mullion/kernels/codegen/machine.h"

namespace mullion::detail {
namespace {

// The processor does not follow this many rows at once into L1, so the loop asks for each itself.
constexpr std::size_t least_unfollowed_rows = 8;
constexpr int fetch_distance = 4 * cache_line;
constexpr int least_shifted_taps = 3;  // For each vector that they span.

class Selector {
 public:
  Selector(const Backend& backend, const LaneProgram& program, SelectOptions options,
           LoopTurn& turn)
      : backend_(backend),
        program_(program),
        options_(options),
        turn_(turn),
        size_(turn.vector_bytes()),
        width_(program.lane_bytes),
        lanes_(size_ / width_),
        word_(integer_type(width_, false)),
        values_(program.terms.size() * options.vectors, -1),
        offsets_(program.rows.size()),
        pending_(program.rows.size() * options.vectors) {}

  bool run(std::span<const int> order) {
    for (const Term& term : program_.terms) {
      if (term.opcode != Opcode::tap) continue;
      if (is_strided(term)) widen_pixel(term);
      offsets_[site_of(term).row].insert(site_of(term).offset);
    }
    int fetched = 0;
    for (std::size_t k = 0; k < order.size(); ++k) {
      if (program_.terms[order[k]].a < 0) continue;
      // Fetches are spread over the turn.
      for (; fetched * order.size() < (k + 1) * options_.fetches; ++fetched) {
        turn_.add({.role = Role::fetch, .row = static_cast<int>(program_.rows.size()) + fetched});
      }
      for (vector_ = 0; vector_ < options_.vectors; ++vector_) {
        if (value_of(order[k]) < 0) return false;
      }
    }
    return true;
  }

 private:
  const LaneProgram::Site& site_of(const Term& term) const { return program_.sites[term.bits]; }
  int step_of(const Term& term) const {
    return static_cast<int>(program_.rows[site_of(term).row].step);
  }
  bool is_strided(const Term& term) const { return step_of(term) > size_of(term.type); }
  int value_of(int term) {
    if (term < 0) return -1;
    int& value = values_[term * options_.vectors + vector_];
    if (value < 0) value = select(program_.terms[term]);
    return value;
  }
  // How far along a row the vector at hand lies.
  int start_in(int row) const {
    return vector_ * lanes_ * static_cast<int>(program_.rows[row].step);
  }

  int op(Opcode opcode, DType type, int a, int b = -1, int c = -1) {
    return compute({.opcode = opcode, .type = type, .b = b}, a, b, c);
  }
  int shift(Opcode opcode, DType type, int a, int count) {
    if (count == 0) return a;
    return compute({.opcode = opcode, .type = type, .bits = std::uint64_t(count)}, a, -1, -1);
  }

  int compute(const Term& term, int a, int b, int c) {
    const int native = backend_.compute(turn_, term, a, b, c);
    return native >= 0 ? native : spelled_out(term, a, b);
  }

  // Each instruction set lacks some of these, on some types.
  int spelled_out(const Term& term, int a, int b) {
    const DType with_sign = integer_type(width_, true);
    const auto flipped = [&](int x, int bits) { return op(Opcode::bit_xor, word_, x, bits); };
    const auto negative = [&] { return op(Opcode::lt, with_sign, a, turn_.constant(0, 1)); };
    switch (term.opcode) {
      case Opcode::lt: {
        const int top = turn_.constant(std::uint64_t{1} << (8 * width_ - 1), width_);
        const int left = flipped(a, top);
        return op(Opcode::lt, with_sign, left, flipped(b, top));
      }
      case Opcode::lesser:
        return op(Opcode::select, word_, op(Opcode::lt, term.type, a, b), a, b);
      case Opcode::greater:
        return op(Opcode::select, word_, op(Opcode::lt, term.type, b, a), a, b);
      case Opcode::abs: {
        const int sign = negative();
        return op(Opcode::sub, word_, flipped(a, sign), sign);
      }
      case Opcode::shr: {
        const int sign = negative();
        const Term logical{.opcode = Opcode::shr, .type = word_, .b = b, .bits = term.bits};
        return flipped(compute(logical, flipped(a, sign), b, -1), sign);
      }
      case Opcode::mul:
        return long_product(a, b);
      default:
        return -1;
    }
  }

  // From the products of the 32-bit halves.
  int long_product(int a, int b) {
    int high = op(Opcode::mul_high, DType::u32, a, b);
    for (const auto& [x, y] : {std::pair(a, b), std::pair(b, a)}) {
      const int cross = op(Opcode::mul, DType::u32, x, shift(Opcode::shr, word_, y, 32));
      high = op(Opcode::add, DType::u32, high, cross);
    }
    const int both = op(Opcode::mul, DType::u32, a, b);
    const int low = op(Opcode::bit_and, word_, both, turn_.constant(all_ones(4), 8));
    return op(Opcode::bit_or, word_, low, shift(Opcode::shl, word_, high, 32));
  }

  // Moves elements of `size` bytes from one spacing to another.
  int respaced(int value, int size, int from, int to) {
    if (from == to) return value;
    BytePicks picks;
    for (int k = 0; k < lanes_ * size; ++k) {
      picks[k / size * to + k % size] = {value, k / size * from + k % size};
    }
    return gather(backend_, turn_, picks);
  }

  int convert(const Term& term) {
    const int from = size_of(term.from);
    const int to = size_of(term.type);
    const int packed = respaced(value_of(term.a), from, width_, from);
    return respaced(compute(term, packed, -1, -1), to, to, width_);
  }

  // Loads of the same pixel of a row share the vectors that they pick from.
  std::pair<int, int> pixel_of(const Term& term) const {
    return {site_of(term).row, site_of(term).offset / step_of(term)};
  }
  void widen_pixel(const Term& term) {
    const Interval bytes{site_of(term).offset, site_of(term).offset + size_of(term.type)};
    Interval& pixel = pixels_.try_emplace(pixel_of(term), bytes).first->second;
    pixel = hull(pixel, bytes);
  }

  Instruction plain_load(int row, int offset, int bytes) const {
    const auto part = static_cast<std::uint8_t>(bytes == size_ ? 0 : bytes);
    return {.role = Role::load, .bytes = part, .row = row, .offset = start_in(row) + offset};
  }

  // Byte `at` of a row, out of loads that cover `span` of it. The last overlaps the one before.
  BytePick loaded_byte(int row, Interval span, int at) {
    const auto [lo, hi] = std::pair<int, int>(span.lo, span.hi);
    const int piece = std::min<int>(size_, std::bit_floor<unsigned>(hi - lo));
    const auto load = [&](int first) { return turn_.add(plain_load(row, first, piece)); };
    const int first = std::min(lo + (at - lo) / piece * piece, hi - piece);
    if (piece < size_ && piece < hi - lo) {
      const int low = load(lo);
      const int both = backend_.join(turn_, low, load(hi - piece), piece);
      if (both >= 0) return {both, at - first + (first == lo ? 0 : piece)};
    }
    return {load(first), at - first};
  }

  // An element with a sign goes to the top of its lane, and is shifted down from there.
  int gathered_load(const Term& term) {
    const auto [row, offset, at] = site_of(term);
    const int size = size_of(term.type);
    const int step = step_of(term);
    Interval span = is_strided(term) ? pixels_[pixel_of(term)] : Interval{offset, offset + size};
    span.hi += (lanes_ - 1) * step;
    const int spare = is_signed(term.type) ? width_ - size : 0;
    BytePicks picks;
    for (int lane = 0; lane < lanes_; ++lane) {
      const BytePick first = loaded_byte(row, span, offset + lane * step);
      BytePick* to = &picks[lane * width_];
      if (spare == 0) std::fill_n(to, width_, BytePick{BytePick::zero});
      for (int k = 0; k < size; ++k) to[spare + k] = {first.value, first.byte + k};
    }
    return shift(Opcode::shr, integer_type(width_, true), gather(backend_, turn_, picks),
                 8 * spare);
  }

  // A vector as wide as a cache line mostly lies in two, and then takes twice as long to load. So
  // of many taps along a row only a few are loaded: the first, the last, and those whole vectors
  // from the middle one, which is the likeliest to start a line. The others are cut out of those.
  // Returns -1 for a tap that is loaded.
  int shifted_load(int row, int offset) {
    const std::set<int>& offsets = offsets_[row];
    const int spanned = static_cast<int>(ceil_div(*offsets.rbegin() - *offsets.begin(), size_));
    if (size_ < cache_line || width_ < 4 || std::ssize(offsets) < least_shifted_taps * spanned)
      return -1;
    const int middle = *std::next(offsets.begin(), std::ssize(offsets) / 2);
    const int before = middle + static_cast<int>(round_down(offset - middle, size_));
    const int low = std::max(before, *offsets.begin() - vector_ * size_);
    const int high =
        std::min(before + size_, *offsets.rbegin() + (options_.vectors - 1 - vector_) * size_);
    if (offset == low || offset == high) return -1;
    const int a = turn_.add(plain_load(row, low, size_));
    const int b = turn_.add(plain_load(row, high, size_));
    BytePicks picks;
    for (int k = 0; k < size_; ++k) {
      const int at = offset + k;
      picks[k] = at < low + size_ ? BytePick{a, at - low} : BytePick{b, at - high};
    }
    return gather(backend_, turn_, picks);
  }

  int load(const Term& term) {
    const auto [row, offset, at] = site_of(term);
    const int size = size_of(term.type);
    if (step_of(term) == 0) {
      const int repeated = backend_.repeat(turn_, plain_load(row, offset, size));
      return shift(Opcode::shr, integer_type(width_, is_signed(term.type)), repeated,
                   8 * (width_ - size));
    }
    if (program_.rows.size() >= least_unfollowed_rows && lanes_ * step_of(term) >= cache_line) {
      turn_.add({.role = Role::fetch, .row = row, .offset = start_in(row) + fetch_distance});
    }
    if (is_strided(term)) return gathered_load(term);
    const Instruction plain = plain_load(row, offset, lanes_ * size);
    if (size == width_) {
      const int shifted = shifted_load(row, offset);
      return shifted >= 0 ? shifted : turn_.add(plain);
    }
    const int extended = backend_.extend(turn_, plain, term.type, width_);
    return extended >= 0 ? extended : gathered_load(term);
  }

  // The words at these offsets, if they lie between the bytes `lo` and `hi` of a table. One
  // permutation picks from two vectors, and comparisons choose among those.
  int look_up(int row, int offsets, int lo, int hi) {
    if (hi - lo <= 2 * size_) {
      const int low = turn_.add(plain_load(row, lo, size_));
      const int high = hi - lo > size_ ? turn_.add(plain_load(row, lo + size_, size_)) : -1;
      return backend_.permute(turn_, 4, low, high, shift(Opcode::shr, word_, offsets, 2));
    }
    const int middle = lo + static_cast<int>(round_up((hi - lo) / 2, 2 * size_));
    const int below = look_up(row, offsets, lo, middle);
    const int above = look_up(row, offsets, middle, hi);
    return op(Opcode::select, word_, op(Opcode::lt, word_, offsets, turn_.constant(middle, 4)),
              below, above);
  }

  int index(const Term& term) {
    const int first = turn_.add({.role = Role::position,
                                 .row = site_of(term).row,
                                 .element = static_cast<std::uint8_t>(width_)});
    if (step_of(term) == 0) return first;
    VectorBytes steps = {};
    for (int k = 0; k < size_; ++k) {
      steps[k] = std::uint64_t(vector_ * lanes_ + k / width_) * step_of(term) >> 8 * (k % width_);
    }
    return op(Opcode::add, word_, first, turn_.constant(steps));
  }

  // If a term clamps a signed value to the range of `type`, that value. Otherwise -1.
  int unclamped(int id, DType type) const {
    bool below = false;
    bool above = false;
    for (;; id = program_.terms[id].a) {
      const Term& term = program_.terms[id];
      const bool lesser = term.opcode == Opcode::lesser;
      if ((!lesser && term.opcode != Opcode::greater) || !is_signed(term.type)) break;
      const Term& limit = program_.terms[term.b];
      const std::uint64_t wanted = lesser ? highest_of(type) : lowest_of(type) & all_ones(width_);
      if (limit.opcode != Opcode::constant || limit.bits != wanted) break;
      (lesser ? above : below) = true;
    }
    return below && above ? id : -1;
  }

  // Where each byte of a row's turn lies, for elements that are stored side by side.
  std::vector<BytePick> narrowed(const Term& store) {
    const int size = size_of(store.type);
    const int wide = size < width_ && width_ <= 4 ? unclamped(store.a, store.type) : -1;
    int value = value_of(wide >= 0 ? wide : store.a);
    for (int to = width_ / 2; wide >= 0 && to >= size; to /= 2) {
      value = backend_.saturate(turn_, value, to == size ? store.type : DType::i16);
    }
    std::vector<BytePick> bytes;
    for (int k = 0; k < lanes_ * size; ++k) {
      const int lane = k / size * width_;
      bytes.push_back(
          {value, (wide >= 0 ? lane / 16 * 16 + lane % 16 / width_ * size : lane) + k % size});
    }
    return bytes;
  }

  // The same for the channels of a pixel. As many as fit a lane are first put together there.
  std::vector<BytePick> interleaved(const std::vector<const Term*>& stores, int step) {
    std::vector<int> words((step + width_ - 1) / width_, -1);
    for (const Term* store : stores) {
      const int offset = site_of(*store).offset;
      const int part = shift(Opcode::shl, word_, value_of(store->a), 8 * (offset % width_));
      int& word = words[offset / width_];
      word = word < 0 ? part : op(Opcode::bit_or, word_, word, part);
    }
    std::vector<BytePick> bytes;
    bytes.reserve(lanes_ * step);
    for (int k = 0; k < lanes_ * step; ++k) {
      bytes.push_back({words[k % step / width_], k / step * width_ + k % step % width_});
    }
    return bytes;
  }

  void store(const Term& term) {
    const int row = site_of(term).row;
    const int step = step_of(term);
    std::vector<const Term*>& pending = pending_[row * options_.vectors + vector_];
    pending.push_back(&term);
    if (std::ssize(pending) * size_of(term.type) < step) return;
    const bool streams = (options_.streaming >> program_.rows[row].operand & 1) != 0;
    const auto put = [&](int value, int offset, int bytes) {
      Instruction store = plain_load(row, offset, bytes);
      store.role = Role::store;
      store.sources[0] = value;
      store.streams = streams ? 1 : 0;
      turn_.add(store);
    };
    if (step == width_ && !is_strided(term)) return put(value_of(term.a), 0, size_);
    const std::vector<BytePick> bytes =
        is_strided(term) ? interleaved(pending, step) : narrowed(term);
    for (int done = 0, piece = 0; done < lanes_ * step; done += piece) {
      piece = std::min<int>(size_, std::bit_floor<unsigned>(lanes_ * step - done));
      BytePicks picks;
      std::copy_n(&bytes[done], piece, picks.begin());
      put(gather(backend_, turn_, picks), done, piece);
    }
  }

  int select(const Term& term) {
    switch (term.opcode) {
      case Opcode::constant:
        return turn_.constant(term.bits, width_);
      case Opcode::tap:
        return load(term);
      case Opcode::index:
        return index(term);
      case Opcode::store:
        store(term);
        return 0;
      case Opcode::convert:
        return convert(term);
      case Opcode::load: {
        const int row = site_of(term).row;
        if (const auto bytes = static_cast<int>(program_.rows[row].table_bytes); bytes > 0)
          return look_up(row, value_of(term.a), 0, bytes);
        const int size = size_of(term.type);
        return respaced(backend_.load_lanes(turn_, row, value_of(term.a), size, width_), size, size,
                        width_);
      }
      default:
        return compute(term, value_of(term.a), value_of(term.b), value_of(term.c));
    }
  }

  const Backend& backend_;
  const LaneProgram& program_;
  SelectOptions options_;
  LoopTurn& turn_;
  int size_;
  int width_;
  int lanes_;
  DType word_;
  int vector_ = 0;  // The one of the turn that is being selected.
  std::vector<int> values_;
  std::map<std::pair<int, int>, Interval> pixels_;  // The bytes that are loaded of each.
  std::vector<std::set<int>> offsets_;              // Of each row's taps.
  std::vector<std::vector<const Term*>> pending_;   // Each row's stores, until it has them all.
};

}  // namespace

bool select_instructions(const Backend& backend, const LaneProgram& program,
                         std::span<const int> order, SelectOptions options, LoopTurn& turn) {
  return Selector(backend, program, options, turn).run(order);
}

}  // namespace mullion::detail
