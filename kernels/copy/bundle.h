// A bundle is a set of pieces that share cache lines, and so are run together.
//
// Its members are nests whose outer loops have the same counts. The innermost of those shared loops
// steps from one *row* to the next, and the loops inside it write a member's part of a row. Tiles
// cut the shared loops only.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "mullion/kernels/copy/nest.h"
#include "mullion/kernels/copy/pattern.h"

namespace mullion::detail {

// The side on which a bundle's members lie next to each other.
enum class Side : std::uint8_t { target, source };

inline std::int64_t stride_on(Side side, const Nest::Loop& loop) {
  return side == Side::target ? loop.to : loop.from;
}
inline const std::byte* address_on(Side side, const Nest& nest) {
  return side == Side::target ? nest.to : nest.from;
}

// A piece in memory.
struct Member {
  Nest nest;
  int target = 0;
  int row = 0;  // Its first shared loop.
  // From its views' data pointers.
  std::int64_t to_offset = 0;
  std::int64_t from_offset = 0;
};

struct Bundle {
  static constexpr int max_members = 64;

  enum class Kind : std::uint8_t {
    single,   // One member, all of whose loops are shared.
    whole,    // One member, prepared, which one tile runs without streaming.
    lanes,    // Members of one shape, an element apart: together, a transposition.
    pattern,  // Members that fill short rows of the target.
    frame,    // Members that fill longer rows with a constant and elements that lie apart.
    band,     // Members that take turns over a few rows at a time.
  };

  Kind kind = Kind::single;
  Side side = Side::target;
  std::span<Member> members;
  const Pattern* pattern = nullptr;
  std::int64_t bytes = 0;

  // The job's tiles that it is spread over, and the blocks that they share out.
  std::int64_t first_tile = 0;
  std::int64_t tiles = 1;
  Shape block;
  std::int64_t blocks = 1;

  int shared_rank() const { return members[0].nest.rank - members[0].row; }
  const Nest::Loop& shared_loop(int k) const { return members[0].nest.loops[members[0].row + k]; }
};

// The part of a member that lies in a box of the shared loops.
Nest crop_member(const Member& member, const Box& box, bool streaming);

// Runs a box of the shared loops, which are listed from the innermost.
void run_bundle(const Bundle& bundle, const Box& box, bool streaming);

// The members as one prepared transposition, if they make one. `first` is the part of the first
// member to write. `lines` has room for every member, and must outlive the nest.
bool join_lanes(const Bundle& bundle, Nest& first, std::int64_t* lines);

}  // namespace mullion::detail
