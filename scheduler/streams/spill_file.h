// A box of a tensor in a file without a name, which goes when this object or the process does.
//
// It is stored in small blocks that are about as long on every axis. So rows can be written and
// columns read at the same cost, as a transposition needs. The first axis may be of any length.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "mullion/core/view.h"

namespace mullion::detail {

// The block for a box of this shape, in a stream with this budget.
Shape spill_block(const Type& type, const Shape& shape, std::int64_t memory);

class SpillFile {
 public:
  // An empty `folder` is $TMPDIR, or else /var/tmp. It holds one block in memory.
  SpillFile(std::string folder, const Type& type, const Box& box, const Shape& block);
  SpillFile(const SpillFile&) = delete;
  SpillFile& operator=(const SpillFile&) = delete;
  ~SpillFile();

  void read(const AnyView& into) { transfer(into, false); }
  void write(const AnyView& from) { transfer(from, true); }

 private:
  void transfer(const AnyView& view, bool writing);
  void transfer_bytes(std::int64_t start, Interval span, bool writing);
  [[noreturn]] void refuse(const char* action) const;

  std::string folder_;
  Type type_;
  Box box_;
  Shape block_;
  std::vector<std::byte> buffer_;
  int file_ = -1;
};

}  // namespace mullion::detail
