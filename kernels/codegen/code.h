// Machine code for a lane program, in memory that is never writable and executable at once.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "mullion/kernels/codegen/machine.h"

namespace mullion::detail {

constexpr int vector_bytes_of(InstructionSet set) {
  return set == InstructionSet::avx2                                   ? 32
         : set == InstructionSet::ssse3 || set == InstructionSet::neon ? 16
                                                                       : 64;
}
constexpr int vector_registers_of(InstructionSet set) {
  return set <= InstructionSet::avx2 ? 16 : 32;
}

// The bytes are empty if the instruction set has no back end, or lacks one of the terms.
Encoding generate(const LaneProgram& program, InstructionSet set, SelectOptions options,
                  bool text = false);

class Code {
 public:
  // Null if the system refuses executable memory. If MULLION_PERF_MAP is set in the environment,
  // the code is listed under `name` in /tmp/perf-PID.map, where Linux's profilers look.
  static std::unique_ptr<Code> load(const Encoding& encoding, const std::string& name);
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;
  ~Code();

  RowsFunction function(bool streaming) const {
    return reinterpret_cast<RowsFunction>(start_ + (streaming ? streaming_entry_ : 0));
  }
  bool streams() const { return streaming_entry_ != 0; }
  std::size_t bytes() const { return bytes_; }

 private:
  Code(void* start, std::size_t bytes, std::size_t streaming_entry)
      : start_(static_cast<char*>(start)), bytes_(bytes), streaming_entry_(streaming_entry) {}

  char* start_;
  std::size_t bytes_;
  std::size_t streaming_entry_;
};

}  // namespace mullion::detail
