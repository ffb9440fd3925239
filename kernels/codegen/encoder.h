// What the two back ends share of asmjit: one buffer, with a function or two and their constants.
#pragma once

#include <asmjit/core.h>

#include <functional>

#include "mullion/kernels/codegen/machine.h"

namespace mullion::detail {

// `write(pool, streaming)` writes one function with `assembler`, given the label of its constants.
Encoding encode_with(asmjit::BaseAssembler& assembler, asmjit::Arch architecture,
                     const LoopTurn& turn, EncodeOptions options,
                     const std::function<void(asmjit::Label, bool)>& write);

}  // namespace mullion::detail
