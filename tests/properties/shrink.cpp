// Shrinking tries small edits, and keeps each one after which the program still fails.
#include <algorithm>
#include <set>

#include "tests/properties/program.h"

namespace mullion::test {
namespace {

using Candidates = std::vector<Program>;

Program without_dead_parts(Program program) {
  std::set<int> live(program.outputs.begin(), program.outputs.end());
  const auto is_live = [&](int id) { return live.contains(id); };
  for (auto k = std::ssize(program.ops) - 1; k >= 0; --k) {
    const Application& applied = program.ops[k];
    if (std::any_of(applied.out.begin(), applied.out.end(), is_live)) {
      live.insert(applied.in.begin(), applied.in.end());
    } else {
      program.ops.erase(program.ops.begin() + k);
    }
  }
  std::erase_if(program.sources, std::not_fn(is_live));
  return program;
}

void add_fewer_outputs(const Program& program, Candidates& candidates) {
  const Program pruned = without_dead_parts(program);
  if (tensors_in_use(pruned).size() < tensors_in_use(program).size()) candidates.push_back(pruned);
  for (const Application& applied : program.ops) {
    Program cut = program;
    cut.outputs = applied.out;
    cut = without_dead_parts(cut);
    if (cut.ops.size() < program.ops.size()) candidates.push_back(cut);
  }
  for (std::size_t k = 0; program.outputs.size() > 1 && k < program.outputs.size(); ++k) {
    std::erase(candidates.emplace_back(program).outputs, program.outputs[k]);
  }
}

// An op gives way to inputs of its results' shapes, or to its own operand.
void add_fewer_ops(const Program& program, Candidates& candidates) {
  for (std::size_t k = 0; k < program.ops.size(); ++k) {
    const Application& applied = program.ops[k];
    Program rest = program;
    rest.ops.erase(rest.ops.begin() + std::ptrdiff_t(k));
    rest.sources.insert(rest.sources.end(), applied.out.begin(), applied.out.end());
    candidates.push_back(rest);
    if (applied.in.empty()) continue;
    const TensorSpec& operand = program.tensors[applied.in[0]];
    const TensorSpec& result = program.tensors[applied.out[0]];
    if (operand.type != result.type || operand.shape != result.shape) continue;
    for (Application& reader : rest.ops) {
      std::replace(reader.in.begin(), reader.in.end(), applied.out[0], applied.in[0]);
    }
    std::erase(rest.outputs, applied.in[0]);
    std::replace(rest.outputs.begin(), rest.outputs.end(), applied.out[0], applied.in[0]);
    if (!rest.outputs.empty()) candidates.push_back(rest);
  }
}

void add_plainer_sources(const Program& program, Candidates& candidates) {
  for (const int id : program.sources) {
    const auto edited = [&]() -> TensorSpec& {
      return candidates.emplace_back(program).tensors[id];
    };
    if (program.tensors[id].options.valid) edited().options.valid.reset();
    if (program.tensors[id].options.donate) edited().options.donate = false;
    if (program.tensors[id].constant) edited().constant = false;
  }
}

void add_plainer_kernels(const Program& program, Candidates& candidates) {
  for (std::size_t k = 0; k < program.ops.size(); ++k) {
    if (!program.ops[k].op.kernel) continue;
    const HashKernel& kernel = *program.ops[k].op.kernel;
    const auto edited = [&]() -> Application& { return candidates.emplace_back(program).ops[k]; };
    const auto options = [&]() -> KernelOptions& { return edited().op.kernel->options; };
    if (kernel.options.step.rank() > 0) options().step = {};
    if (kernel.options.max_tile.rank() > 0) options().max_tile = {};
    if (!kernel.options.unsplit_axes.empty()) options().unsplit_axes = {};
    if (!kernel.options.unit_stride) options().unit_stride = true;
    if (kernel.options.alignment > 0) options().alignment = 0;
    if (kernel.options.in_place) options().in_place = false;
    if (kernel.options.serial) options().serial = false;
    if (kernel.options.scratch_bytes > 0) options().scratch_bytes = 0;
    for (int input = 0; input < std::ssize(kernel.reads); ++input) {
      if (kernel.reads[input].overread.rank() > 0) edited().op.kernel->reads[input].overread = {};
      if (kernel.reads.size() == 1) continue;
      Application& applied = edited();
      applied.in.erase(applied.in.begin() + input);
      applied.op.kernel->reads.erase(applied.op.kernel->reads.begin() + input);
    }
  }
}

}  // namespace

Program shrink(Program program, const std::function<bool(const Program&)>& fails) {
  while (true) {
    Candidates candidates;
    add_fewer_outputs(program, candidates);
    add_fewer_ops(program, candidates);
    add_plainer_sources(program, candidates);
    add_plainer_kernels(program, candidates);
    const auto smaller = std::find_if(candidates.begin(), candidates.end(), fails);
    if (smaller == candidates.end()) return program;
    program = *smaller;
  }
}

}  // namespace mullion::test
