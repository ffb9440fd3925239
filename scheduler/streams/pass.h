// A pass of a stream writes boxes of some tensors, in parts, from tensors that it reads.
//
// It cuts each leading axis into some number of stretches, and every tensor that it writes is cut
// in the same proportions. With counts of [4, 1], part 2 of a pass that writes an image of 1000
// rows and 250 rows of partial sums has rows [500, 750) of the one and [125, 187) of the other. So
// both move through their source together, and it is read once.
#pragma once

#include <cstdint>
#include <vector>

#include "mullion/scheduler/parts/part.h"

namespace mullion::detail {

// How a pass reaches a tensor.
struct Channel {
  enum class Kind : std::uint8_t {
    user,    // A source or a sink.
    memory,  // It is kept between passes, and used where it lies.
    file,    // It is spilled between passes.
  };

  int tensor = -1;
  Box box;  // All that it holds or takes.
  Kind kind = Kind::user;
  bool forwards = false;
  Shape block = {};  // Of the tensor's rank, with 0 for any.
};

struct StreamPass {
  std::vector<Channel> reads;
  std::vector<Channel> writes;
  std::vector<bool> given;  // As for a Part.
  Shape counts = {};        // Its parts are these, in row-major order.
};

// The most stretches that an axis can be cut into.
std::int64_t most_stretches(const StreamPass& pass, int axis);
// One box for each write, which may be empty. A tensor without axes is not in every part.
std::vector<TensorBox> boxes_of_part(const StreamPass& pass, std::int64_t part);
std::vector<TensorBox> boxes_of_pass(const StreamPass& pass);

// What a part holds of a tensor that it reads, as dense boxes one after another.
struct Intake {
  std::vector<Box> boxes;
  // The rows at the start of its one box that the part before held too. They are not read again.
  std::int64_t kept = 0;
  std::int64_t position = 0;  // How far a forward source has been read, with this part.

  Box fresh(std::size_t index) const;
};

// `keep_from` is the first row of a forward source that this part or a later one needs.
Intake next_intake(const Channel& channel, const std::vector<Box>& needs, const Intake& last,
                   std::int64_t keep_from);

}  // namespace mullion::detail
