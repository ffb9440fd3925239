// The reference defines an op by a function from an output's index to its element. That function
// gets at the inputs through a Reader, so validity and dependence follow from what it reads.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "tests/support/reference.h"

namespace mullion::test {

// The index of [0, extent) that stands at `at` under this mode; none for a fill or undefined.
std::optional<std::int64_t> through_border(std::int64_t at, std::int64_t extent, Mode mode);

class Reader {
 public:
  Reader(const Operands& inputs, const std::vector<Flags*>* needed)
      : inputs_(inputs), needed_(needed) {}

  std::uint64_t read(int input, const Index& index);
  // With one mode for each axis.
  std::uint64_t read(int input, Index index, const PerAxis<Mode>& modes, std::uint64_t fill);

  bool valid = true;  // Whether all that was read is.
  Exact slack = 0;

 private:
  const Operands& inputs_;
  const std::vector<Flags*>* needed_;
};

// Of one output.
struct Meaning {
  Type type;
  Shape shape;
  std::function<std::uint64_t(const Index&, Reader&)> element;
  bool computed = false;
};

DType dtype_named(const std::string& name);
std::vector<Mode> modes_of(const Fields& fields, std::string_view field, std::size_t count);
std::uint64_t fill_of(const Type& type, const std::optional<Scalar>& value);
std::uint64_t fill_of(const Type& type, const Fields& fields);

Shape broadcast_of(const Operands& inputs);
// The element of an operand that a broadcast puts at this index.
Index broadcast_index(const Shape& operand, const Index& index);

// Empty unless the op is a move.
std::vector<Meaning> move_meanings(const Op& op, const Operands& inputs);
// Empty unless the op is a comparison, logic, a function or the like.
std::optional<Meaning> scalar_meaning(const Op& op, const Operands& inputs);
// Empty unless the op is an argmax or argmin, a scan or a scatter.
std::optional<Meaning> carried_meaning(const Op& op, const Operands& inputs);
// Empty unless the op is a convolution or a matrix product.
std::optional<Meaning> dense_meaning(const Op& op, const Operands& inputs);
Meaning sample_meaning(const Fields& fields, const Operands& inputs);
Meaning compute_meaning(const Op& op, const Operands& inputs);
Meaning kernel_meaning(const HashKernel& kernel, const Operands& inputs, int output);

}  // namespace mullion::test
