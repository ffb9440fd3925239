#include "mullion/scheduler/run/workspace.h"

#include <algorithm>
#include <cstring>

#include "mullion/core/detail/memory.h"
#include "mullion/core/detail/text.h"

extern "C" {
// NOLINTBEGIN(readability-identifier-naming)
void __asan_poison_memory_region(const volatile void* start, std::size_t size);
void __asan_unpoison_memory_region(const volatile void* start, std::size_t size);
// NOLINTEND(readability-identifier-naming)
}

namespace mullion::detail {
namespace {

void set_usable(const std::byte* start, std::int64_t bytes, bool usable) {
  if constexpr (Workspace::guarded) {
    (usable ? __asan_unpoison_memory_region : __asan_poison_memory_region)(start, bytes);
  }
}

}  // namespace

Workspace::Workspace(const PlanData& plan, std::optional<std::span<std::byte>> memory)
    : plan_(plan) {
  const std::int64_t least = plan.tensor_bytes + plan.least_scratch_bytes;
  const std::int64_t best = plan.tensor_bytes + plan.scratch_bytes;
  if (memory) {
    if (std::ssize(*memory) < least) {
      fail(ErrorCode::bad_binding, "the workspace has ", memory->size(),
           " bytes, but the plan needs at least ", least);
    }
    if (least > 0 && reinterpret_cast<std::uintptr_t>(memory->data()) % cache_line != 0) {
      fail(ErrorCode::bad_binding, "the workspace must be aligned to ", cache_line, " bytes");
    }
    bytes_ = memory->first(std::min(std::ssize(*memory), best));
    // Overreads must not meet uninitialised memory.
    std::fill(bytes_.begin() + plan.tensor_bytes, bytes_.end(), std::byte{});
  } else if (best > 0) {
    expect_memory(static_cast<double>(best), "the run's workspace");
    owned_ = allocate(best);
    bytes_ = {static_cast<std::byte*>(owned_.get()), static_cast<std::size_t>(best)};
  }
  if (!guarded) return;
  changing_.resize(plan.waves.size() + 1);
  for (const BufferRecord& buffer : plan.buffers)
    changing_[buffer.last_wave + 1].push_back(&buffer);
  for (const BufferRecord& buffer : plan.buffers) changing_[buffer.first_wave].push_back(&buffer);
}

int Workspace::slots(const Wave& wave) const {
  if (wave.slot_bytes == 0) return wave.threads;
  return static_cast<int>(std::min<std::int64_t>(
      wave.threads, (std::ssize(bytes_) - plan_.tensor_bytes) / wave.slot_bytes));
}

void Workspace::enter_wave(int wave) const {
  if (wave == 0) set_usable(bytes_.data(), std::ssize(bytes_), false);
  for (const BufferRecord* buffer : changing_[wave]) {
    set_usable(bytes_.data() + buffer->offset, buffer->bytes, buffer->first_wave == wave);
  }
}

void Workspace::enter_step(const Step& step, const Wave& wave, int slot) const {
  const std::byte* start = scratch(wave, slot);
  set_usable(start, wave.slot_bytes, std::holds_alternative<LoopStep>(step.work));
  const auto* tiled = std::get_if<TiledStep>(&step.work);
  if (tiled == nullptr) return;
  const auto use = [&](const ScratchBuffer& buffer) {
    if (buffer.reserved()) set_usable(start + buffer.offset, buffer.bytes, true);
  };
  for (const TileValue& value : tiled->values) use(value.scratch);
  for (const Stage& stage : tiled->stages) {
    for (const Operand& operand : stage.inputs) use(operand.staging);
    if (const auto* compute = std::get_if<Compute>(&stage.node->body)) {
      set_usable(start + stage.scratch_offset, compute->kernel.options.scratch_bytes, true);
    }
  }
}

void Workspace::leave() const { set_usable(bytes_.data(), std::ssize(bytes_), true); }

}  // namespace mullion::detail
