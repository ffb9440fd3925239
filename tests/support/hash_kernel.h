// A user's kernel as plain data. Each result is a hash of its index and of all that the index
// reads, so that one wrong element anywhere in a window shows. As it runs, the kernel checks every
// promise that a Call makes, and throws std::logic_error at a broken one.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <vector>

#include "mullion/windows/graph.h"
#include "mullion/windows/kernel.h"

namespace mullion::test {

struct HashKernel {
  Shape domain = {};
  std::vector<Read> reads = {};
  // Their relative windows have divisor 1 and a scale of their size.
  std::vector<Write> writes = {};
  KernelOptions options = {};  // Any `make_state` is replaced.
};

Kernel kernel_of(const HashKernel& kernel, const std::vector<Value>& inputs);

std::ostream& operator<<(std::ostream& out, const HashKernel& kernel);

}  // namespace mullion::test
