// Makes a vector of any bytes of other vectors. Strided loads, pixels, widening and narrowing all
// come down to this. It takes the permutations across a whole vector that the instruction set has.
// Otherwise it pairs a permutation of 4-byte words with a shuffle within each 16 bytes, a *quad* of
// words, in whichever order serves.
#include <algorithm>
#include <optional>

#include "mullion/kernels/codegen/machine.h"

namespace mullion::detail {
namespace {

constexpr std::uint8_t to_zero = 0x80;

class ByteGatherer {
 public:
  ByteGatherer(const Backend& backend, LoopTurn& turn)
      : backend_(backend), turn_(turn), size_(turn.vector_bytes()) {}

  int gather(const BytePicks& picks) {
    std::vector<int> values;
    for (int at = 0; at < size_; ++at) {
      const int value = picks[at].value;
      if (value >= 0 && std::count(values.begin(), values.end(), value) == 0)
        values.push_back(value);
    }
    if (values.size() > 1 || !stays_within(picks, 16)) {
      if (const int whole = by_permutations(picks, values); whole >= 0) return whole;
    }
    int all = -1;
    for (const int value : values) {
      BytePicks own = picks;
      for (BytePick& pick : own) {
        if (pick.value >= 0 && pick.value != value) pick = {BytePick::zero};
      }
      all = combined(all, from_one(value, own));
    }
    return all;
  }

 private:
  template <class Test>
  bool for_all(const BytePicks& picks, const Test& test) const {
    for (int at = 0; at < size_; ++at) {
      if (picks[at].value != BytePick::any && !test(picks[at], at)) return false;
    }
    return true;
  }
  bool has_zeros(const BytePicks& picks) const {
    return !for_all(picks, [](BytePick pick, int) { return pick.value >= 0; });
  }
  bool stays_within(const BytePicks& picks, int part) const {
    return for_all(picks, [&](BytePick pick, int at) {
      return pick.value < 0 || pick.byte / part == at / part;
    });
  }
  bool moves_whole_words(const BytePicks& picks) const {
    return for_all(picks, [&](BytePick pick, int at) {
      const BytePick first = picks[at - at % 4];
      return pick.value == first.value &&
             (pick.value < 0 || (first.byte % 4 == 0 && pick.byte == first.byte + at % 4));
    });
  }

  int combined(int a, int b) {
    return a < 0 ? b : backend_.compute(turn_, {Opcode::bit_or, DType::u32}, a, b, -1);
  }

  // Takes in one more vector with each permutation.
  int by_permutations(BytePicks picks, std::vector<int> values) {
    const int unit = moves_whole_words(picks) ? 4 : 1;
    if (has_zeros(picks)) values.push_back(turn_.constant(0, 1));
    for (BytePick& pick : picks) {
      if (pick.value == BytePick::zero) pick = {values.back()};
    }
    int held = values[0];
    for (std::size_t next = 1; next < std::max<std::size_t>(values.size(), 2); ++next) {
      const int other = next < values.size() ? values[next] : -1;
      const BytePicks before = picks;
      VectorBytes table = {};
      for (int at = 0; at < size_; at += unit) {
        const auto [value, byte] = picks[at];
        if (value >= 0) table[at] = (byte + (value == other ? size_ : 0)) / unit;
      }
      const int result = backend_.permute(turn_, unit, held, other, turn_.constant(table));
      if (result < 0) return -1;
      for (int at = 0; at < size_; ++at) {
        const int value = before[at].value;
        if (value >= 0 && (value == held || value == other)) picks[at] = {result, at};
      }
      held = result;
    }
    return held;
  }

  int shuffled(int value, const BytePicks& picks) {
    if (!has_zeros(picks) && stays_within(picks, 1)) return value;
    VectorBytes table = {};
    for (int at = 0; at < size_; ++at)
      table[at] = picks[at].value < 0 ? to_zero : picks[at].byte % 16;
    return backend_.shuffle(turn_, value, turn_.constant(table));
  }

  // Gathers the bytes of each word of the result within the quad that holds them, and then sends
  // the words to their places.
  std::optional<int> shuffle_then_permute(int value, const BytePicks& picks) {
    if (has_zeros(picks)) return std::nullopt;
    BytePicks within;
    VectorBytes words = {};
    std::array<int, 4> taken = {};
    for (int word = 0; word < size_; word += 4) {
      int quad = -1;
      for (int at = word; at < word + 4; ++at) {
        if (picks[at].value < 0) continue;
        if (quad >= 0 && quad != picks[at].byte / 16) return std::nullopt;
        quad = picks[at].byte / 16;
      }
      if (quad < 0) continue;
      if (taken[quad] == 4) return std::nullopt;
      words[word] = 4 * quad + taken[quad]++;
      std::copy_n(&picks[word], 4, &within[4 * words[word]]);
    }
    const int gathered = shuffled(value, within);
    return backend_.permute(turn_, 4, gathered, -1, turn_.constant(words));
  }

  // Brings each quad of the result the first four words that it needs, and shuffles those. Takes
  // what it has placed out of `picks`.
  int permute_then_shuffle(int value, BytePicks& picks) {
    BytePicks within;
    VectorBytes words = {};
    for (int quad = 0; quad < size_; quad += 16) {
      std::vector<int> needed;
      for (int at = quad; at < quad + 16; ++at) {
        if (picks[at].value >= 0) needed.push_back(picks[at].byte / 4);
      }
      std::sort(needed.begin(), needed.end());
      needed.erase(std::unique(needed.begin(), needed.end()), needed.end());
      needed.resize(std::min<std::size_t>(needed.size(), 4));
      for (std::size_t k = 0; k < needed.size(); ++k) words[quad + 4 * k] = needed[k];
      for (int at = quad; at < quad + 16; ++at) {
        if (picks[at].value == BytePick::any) continue;
        const int slot =
            std::find(needed.begin(), needed.end(), picks[at].byte / 4) - needed.begin();
        within[at] = {BytePick::zero};
        if (picks[at].value < 0 || slot == std::ssize(needed)) continue;
        within[at] = {value, quad + 4 * slot + picks[at].byte % 4};
        picks[at] = {BytePick::zero};
      }
    }
    return shuffled(backend_.permute(turn_, 4, value, -1, turn_.constant(words)), within);
  }

  int from_one(int value, BytePicks picks) {
    if (stays_within(picks, 16)) return shuffled(value, picks);
    if (const std::optional<int> done = shuffle_then_permute(value, picks)) return *done;
    int all = -1;
    while (!for_all(picks, [](BytePick pick, int) { return pick.value < 0; })) {
      all = combined(all, permute_then_shuffle(value, picks));
    }
    return all;
  }

  const Backend& backend_;
  LoopTurn& turn_;
  int size_;
};

}  // namespace

int gather(const Backend& backend, LoopTurn& turn, const BytePicks& picks) {
  return ByteGatherer(backend, turn).gather(picks);
}

}  // namespace mullion::detail
