// Comparisons, logic, whole numbers, elementary functions and iota.
#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "tests/support/meaning.h"

namespace mullion::test {
namespace {

__extension__ using Wide = __int128;

template <class Function>
const Function* find_in(const std::map<std::string, Function>& table, const std::string& name) {
  const auto found = table.find(name);
  return found == table.end() ? nullptr : &found->second;
}

const std::map<std::string, bool (*)(Exact, Exact)> comparisons = {
    {"eq", [](Exact a, Exact b) { return a == b; }},
    {"ne", [](Exact a, Exact b) { return a != b; }},
    {"lt", [](Exact a, Exact b) { return a < b; }},
    {"le", [](Exact a, Exact b) { return a <= b; }},
    {"gt", [](Exact a, Exact b) { return a > b; }},
    {"ge", [](Exact a, Exact b) { return a >= b; }}};

Wide modulo(Wide a, Wide b) { return b == 0 ? 0 : (a % b + b) % b; }
Wide two_to_the(Wide count, int bits) {
  return Wide{1} << static_cast<int>(std::clamp<Wide>(count, 0, bits));
}
Wide floored(Wide a, Wide b) { return b == 0 ? 0 : (a - modulo(a, b)) / b; }

// Only the low `bits` of a result count.
const std::map<std::string, Wide (*)(Wide, Wide, int bits)> on_integers = {
    {"and", [](Wide a, Wide b, int) { return a & b; }},
    {"or", [](Wide a, Wide b, int) { return a | b; }},
    {"xor", [](Wide a, Wide b, int) { return a ^ b; }},
    {"not", [](Wide a, Wide, int) { return ~a; }},
    {"shl", [](Wide a, Wide b, int bits) { return b >= bits ? 0 : a * two_to_the(b, bits); }},
    {"shr", [](Wide a, Wide b, int bits) { return floored(a, two_to_the(b, bits)); }},
    {"floor_div", [](Wide a, Wide b, int) { return floored(a, b); }},
    {"mod", [](Wide a, Wide b, int) { return modulo(a, b); }}};

using OnFloats = std::map<std::string, Exact (*)(Exact, Exact)>;

const OnFloats roundings = {{"floor", [](Exact x, Exact) { return std::floor(x); }},
                            {"ceil", [](Exact x, Exact) { return std::ceil(x); }},
                            {"round", [](Exact x, Exact) { return std::nearbyint(x); }}};

const OnFloats elementary = {{"exp", [](Exact x, Exact) { return std::exp(x); }},
                             {"log", [](Exact x, Exact) { return std::log(x); }},
                             {"pow", [](Exact x, Exact y) { return std::pow(x, y); }},
                             {"tanh", [](Exact x, Exact) { return std::tanh(x); }},
                             {"sigmoid", [](Exact x, Exact) { return 1 / (1 + std::exp(-x)); }},
                             {"erf", [](Exact x, Exact) { return std::erf(x); }},
                             {"sin", [](Exact x, Exact) { return std::sin(x); }},
                             {"cos", [](Exact x, Exact) { return std::cos(x); }},
                             {"atan2", [](Exact y, Exact x) { return std::atan2(y, x); }}};

// 4 ulp from the exact result, which is half an ulp from the rounded one. A 16-bit float is then
// that or its neighbour. Zeros and infinities that are exact must be met exactly.
Exact elementary_slack(const std::string& op, Exact x, Exact exact, DType dtype) {
  if (exact == 0 || !std::isfinite(exact)) return 0;
  const bool angle = op == "sin" || op == "cos";
  if (angle && dtype == DType::f64 && std::abs(x) > 0x1p30) return std::abs(x) * 0x1p-50;
  const std::uint64_t size = bits_of(std::abs(exact), dtype);
  const std::uint64_t below = size - (std::isinf(value_of(size + 1, dtype)) ? 1 : 0);
  const Exact ulp = value_of(below + 1, dtype) - value_of(below, dtype);
  return ulp * (size_of(dtype) == 2 ? 1.5 : 4.5);
}

// The bytes of the inputs at an index, and of the scalar. The last two may be reversed.
std::vector<std::uint64_t> operands_at(const Op& op, const Operands& inputs, const Index& index,
                                       Reader& reader) {
  const Fields fields(op.attributes);
  std::vector<std::uint64_t> bits;
  bits.reserve(3);
  for (int k = 0; k < std::ssize(inputs); ++k) {
    bits.push_back(reader.read(k, broadcast_index(inputs[k]->shape, index)));
  }
  if (fields.find("scalar")) {
    bits.push_back(bits_of(value_of(fields.get<Scalar>("scalar")), inputs.back()->type.dtype));
  }
  if (fields.get<bool>("reverse")) std::reverse(bits.end() - 2, bits.end());
  return bits;
}

std::uint64_t scalar_element(const std::string& op, Exact a, Exact b, DType dtype, Reader& reader) {
  if (const auto* holds = find_in(comparisons, op)) return (*holds)(a, b);
  if (const auto* rounded = find_in(roundings, op)) return bits_of((*rounded)(a, b), dtype);
  if (const auto* function = find_in(elementary, op)) {
    const Exact exact = (*function)(a, b);
    reader.slack = elementary_slack(op, a, exact, dtype);
    return bits_of(exact, dtype);
  }
  const Wide result =
      on_integers.at(op)(static_cast<Wide>(a), static_cast<Wide>(b), 8 * size_of(dtype));
  return wrapped(static_cast<std::uint64_t>(dtype == DType::boolean ? result & 1 : result), dtype);
}

Meaning iota_meaning(const Fields& fields) {
  const DType dtype = dtype_named(fields.get<std::string>("dtype"));
  const Shape shape(fields.integers("shape"));
  return {dtype, shape, [=, axis = fields.axis(shape.rank())](const Index& index, Reader&) {
            return is_integer(dtype) ? wrapped(index[axis], dtype) : bits_of(index[axis], dtype);
          }};
}

}  // namespace

std::optional<Meaning> scalar_meaning(const Op& op, const Operands& inputs) {
  if (op.name == "iota") return iota_meaning(Fields(op.attributes));
  if (op.name == "select") {
    return Meaning{inputs[1]->type, broadcast_of(inputs), [=](const Index& index, Reader& reader) {
                     const auto bits = operands_at(op, inputs, index, reader);
                     return bits[0] != 0 ? bits[1] : bits[2];
                   }};
  }
  const bool compares = comparisons.contains(op.name);
  if (!compares && !on_integers.contains(op.name) && !roundings.contains(op.name) &&
      !elementary.contains(op.name)) {
    return std::nullopt;
  }
  const DType dtype = inputs[0]->type.dtype;
  const auto element = [=](const Index& index, Reader& reader) {
    const auto bits = operands_at(op, inputs, index, reader);
    return scalar_element(op.name, value_of(bits.front(), dtype), value_of(bits.back(), dtype),
                          dtype, reader);
  };
  return Meaning{compares ? DType::boolean : dtype, broadcast_of(inputs), element, true};
}

}  // namespace mullion::test
