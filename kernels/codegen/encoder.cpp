#include "mullion/kernels/codegen/encoder.h"

#include <cstdio>
#include <cstdlib>

namespace mullion::detail {

Encoding encode_with(asmjit::BaseAssembler& assembler, asmjit::Arch architecture,
                     const LoopTurn& turn, EncodeOptions options,
                     const std::function<void(asmjit::Label, bool)>& write) {
  struct Failure : asmjit::ErrorHandler {
    void handleError(asmjit::Error /*error*/, const char* /*message*/,
                     asmjit::BaseEmitter* /*origin*/) override {
      happened = true;
    }
    bool happened = false;
  } failure;
  asmjit::StringLogger logger;
  logger.setIndentation(asmjit::FormatIndentationGroup::kCode, 2);
  asmjit::CodeHolder code;
  if (code.init(asmjit::Environment(architecture)) != 0 || code.attach(&assembler) != 0) return {};
  code.setErrorHandler(&failure);
  if (options.text) code.setLogger(&logger);
  const asmjit::Label pool = assembler.newLabel();

  Encoding encoding;
  write(pool, false);
  encoding.text.assign(logger.data(), logger.dataSize());
  if (options.streaming) {
    assembler.align(asmjit::AlignMode::kCode, 64);
    encoding.streaming_entry = assembler.offset();
    write(pool, true);
  }
  assembler.align(asmjit::AlignMode::kData, 64);
  assembler.bind(pool);
  for (const VectorBytes& constant : turn.pool()) {
    assembler.embed(constant.data(), turn.vector_bytes());
  }
  const asmjit::CodeBuffer& buffer = code.textSection()->buffer();
  if (!failure.happened) encoding.bytes.assign(buffer.data(), buffer.data() + buffer.size());
  return encoding;
}

}  // namespace mullion::detail

// Debian's static asmjit has one object file that cannot go into a shared library, since it is not
// position-independent and refers to `stderr`. It defines these three functions and nothing else.
// With them defined here the linker leaves it out, so that Mullion can go into a plugin.
#ifdef ASMJIT_STATIC
namespace asmjit {

[[gnu::weak]] const char* DebugUtils::errorAsString(Error /*error*/) noexcept { return "error"; }

[[gnu::weak]] void DebugUtils::debugOutput(const char* text) noexcept { std::fputs(text, stderr); }

[[gnu::weak]] void DebugUtils::assertionFailed(const char* file, int line,
                                               const char* message) noexcept {
  std::fprintf(stderr, "asmjit: %s:%d: %s\n", file, line, message);
  std::abort();
}

}  // namespace asmjit
#endif
