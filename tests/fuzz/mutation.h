// Random bytes rarely keep a file well formed. These changes do, so that the code behind the
// parser gets most of a fuzzer's time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/random.h"

// libFuzzer's own changes.
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace mullion::fuzz {

// Small, or next to a power of two, or of any size.
inline std::int64_t awkward_integer(test::Random& random) {
  if (random.percent(55)) return random.between(-3, 9);
  const std::uint64_t power = std::uint64_t{1} << random.pick({random.below(64), 31, 32, 62, 63});
  const std::uint64_t size =
      random.percent(70) ? power + random.between(-2, 1) : random.bits() % power;
  return static_cast<std::int64_t>(random.percent(25) ? -size : size);
}

// Puts `bytes` in the place of the input, unless they do not fit.
inline std::size_t replace_input(std::string_view bytes, std::uint8_t* data, std::size_t size,
                                 std::size_t most) {
  if (bytes.size() > most) return size;
  std::copy(bytes.begin(), bytes.end(), data);
  return bytes.size();
}

// The longest stretches of `text` that hold only these characters.
inline std::vector<std::string_view> tokens_of(std::string_view text, std::string_view alphabet) {
  std::vector<std::string_view> tokens;
  for (std::size_t at = 0; (at = text.find_first_of(alphabet, at)) != std::string_view::npos;) {
    tokens.push_back(text.substr(at, text.find_first_not_of(alphabet, at) - at));
    at += tokens.back().size();
  }
  return tokens;
}

// Changes one number, or puts one of the text's words in the place of another.
inline std::size_t mutate_text(std::uint8_t* data, std::size_t size, std::size_t most,
                               unsigned seed) {
  test::Random random(seed);
  std::string text(data, data + size);
  const bool number = random.percent(75);
  const auto tokens = tokens_of(text, number ? "-0123456789" : "abcdefghijklmnopqrstuvwxyz_");
  if (tokens.empty() || random.percent(25)) return LLVMFuzzerMutate(data, size, most);
  const std::string_view old = random.pick(tokens);
  const std::string fresh =
      number ? std::to_string(awkward_integer(random)) : std::string(random.pick(tokens));
  return replace_input(text.replace(old.data() - text.data(), old.size(), fresh), data, size, most);
}

}  // namespace mullion::fuzz
