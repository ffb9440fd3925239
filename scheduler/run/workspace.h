// An executor's memory: the plan's buffers, and then a slot of scratch for each worker. Under the
// address sanitizer, whatever is not in use is poisoned, so that it sees overruns inside.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "mullion/scheduler/run/plan_data.h"

namespace mullion::detail {

class Workspace {
 public:
  // Allocates, unless the caller's memory is given.
  Workspace(const PlanData& plan, std::optional<std::span<std::byte>> memory);

  std::span<std::byte> bytes() const { return bytes_; }
  // How many workers of a wave there is scratch for.
  int slots(const Wave& wave) const;
  std::byte* scratch(const Wave& wave, int slot) const {
    return bytes_.data() + plan_.tensor_bytes + slot * wave.slot_bytes;
  }

#if defined(__SANITIZE_ADDRESS__)
  static constexpr bool guarded = true;
#elif defined(__has_feature)
  static constexpr bool guarded = __has_feature(address_sanitizer);
#else
  static constexpr bool guarded = false;
#endif
  // For a guarded build. Waves are entered in order.
  void enter_wave(int wave) const;
  void enter_step(const Step& step, const Wave& wave, int slot) const;
  void leave() const;

 private:
  const PlanData& plan_;
  std::shared_ptr<void> owned_;
  std::span<std::byte> bytes_;
  std::vector<std::vector<const BufferRecord*>> changing_;  // Those born or dead, for each wave.
};

}  // namespace mullion::detail
