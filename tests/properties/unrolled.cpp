// What a loop means: its body, written out once for each step.
#include <algorithm>
#include <numeric>

#include "tests/properties/program.h"

namespace mullion::test {
namespace {

// `ids` gives each tensor that the op names its number in `flat`.
void add_unrolled(const Application& applied, const std::vector<int>& ids, Program& flat);

std::vector<int> renumbered(const std::vector<int>& tensors, const std::vector<int>& ids) {
  std::vector<int> result;
  result.reserve(tensors.size());
  for (const int id : tensors) result.push_back(ids[id]);
  return result;
}

// Replaces the state, which is the start of `operands`.
void add_time_step(const Program& body, std::vector<int>& operands, Program& flat) {
  std::vector<int> ids(body.tensors.size());
  for (std::size_t k = 0; k < operands.size(); ++k) ids[body.sources[k]] = operands[k];
  for (const Application& applied : body.ops) {
    for (const int id : applied.out) {
      ids[id] = static_cast<int>(flat.tensors.size());
      flat.tensors.push_back(body.tensors[id]);
    }
    add_unrolled(applied, ids, flat);
  }
  std::ranges::copy(renumbered(body.outputs, ids), operands.begin());
}

void add_unrolled(const Application& applied, const std::vector<int>& ids, Program& flat) {
  std::vector<int> operands = renumbered(applied.in, ids);
  const std::vector<int> results = renumbered(applied.out, ids);
  if (!applied.loop) return flat.ops.push_back({applied.op, operands, results});
  for (int step = 0; step < applied.loop->count; ++step)
    add_time_step(applied.loop->body, operands, flat);
  for (std::size_t k = 0; k < results.size(); ++k) {
    const Shape& shape = flat.tensors[results[k]].shape;
    const Attribute::List extents(shape.begin(), shape.end());
    flat.ops.push_back({{"reshape", {{"shape", extents}}}, {operands[k]}, {results[k]}});
  }
}

}  // namespace

Program unrolled(const Program& program) {
  Program flat = program;
  flat.ops.clear();
  std::vector<int> ids(program.tensors.size());
  std::iota(ids.begin(), ids.end(), 0);
  for (const Application& applied : program.ops) add_unrolled(applied, ids, flat);
  return flat;
}

}  // namespace mullion::test
