#include "mullion/kernels/codegen/code.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>

#include "mullion/core/detail/text.h"

namespace mullion::detail {
namespace {

void name_for_profilers(const void* start, std::size_t bytes, const std::string& name) {
  if (std::getenv("MULLION_PERF_MAP") == nullptr) return;
  std::ofstream(text("/tmp/perf-", getpid(), ".map"), std::ios::app)
      << std::hex << reinterpret_cast<std::uintptr_t>(start) << ' ' << bytes << " mullion "
      << quote(name) << '\n';
}

}  // namespace

Encoding generate(const LaneProgram& program, InstructionSet set, SelectOptions options,
                  bool text) {
  if (set == InstructionSet::ssse3) return {};
  const Backend& backend = set == InstructionSet::neon ? neon_backend() : x86_backend();
  LoopTurn turn(set, vector_bytes_of(set));
  const std::vector<int> order =
      interleaved_order(program.terms, vector_registers_of(set) / 2 / options.vectors);
  if (!select_instructions(backend, program, order, options, turn)) return {};
  Listing listing{.lanes = options.vectors * turn.vector_bytes() / program.lane_bytes};
  listing.steps.reserve(program.rows.size() + options.fetches);
  for (const LaneProgram::Row& row : program.rows) listing.steps.push_back(row.step);
  listing.steps.resize(program.rows.size() + options.fetches, cache_line / listing.lanes);
  const Registers registers{vector_registers_of(set), turn.vector_bytes(),
                            backend.general_registers()};
  allocate(hoist(turn.instructions(), registers, listing), registers, listing);
  return backend.encode(turn, listing, {.streaming = options.streaming != 0, .text = text});
}

std::unique_ptr<Code> Code::load(const Encoding& encoding, const std::string& name) {
  const std::size_t bytes = encoding.bytes.size();
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  std::unique_ptr<Code> code(new Code(start, bytes, encoding.streaming_entry));
  std::memcpy(start, encoding.bytes.data(), bytes);
  if (mprotect(start, bytes, PROT_READ | PROT_EXEC) != 0) return nullptr;
  __builtin___clear_cache(code->start_, code->start_ + bytes);
  name_for_profilers(start, bytes, name);
  return code;
}

Code::~Code() { munmap(start_, bytes_); }

}  // namespace mullion::detail
