#include "cli/memory_budget.h"

#include <malloc.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <fstream>

#include "mullion/core/detail/text.h"
#include "mullion/scheduler/detail/plan_access.h"

namespace mullion::cli {
namespace {

constexpr std::int64_t code_reserve = std::int64_t{3} << 19;
constexpr std::int64_t thread_reserve = std::int64_t{192} << 10;  // Its stack and its heap.
constexpr std::int64_t operand_reserve = std::int64_t{14} << 10;  // In each thread's recordings.

// 64M, 1.5 GiB or 1000000. Each letter is a power of 1,024.
std::int64_t parse_size(const std::string& size) {
  double number = 0;
  const char* const end = size.data() + size.size();
  const auto [rest, error] = std::from_chars(size.data(), end, number, std::chars_format::fixed);
  std::string unit = detail::lower_case({rest, end});
  std::erase(unit, ' ');
  const std::size_t letter = unit.empty() ? unit.npos : std::string_view("kmgt").find(unit[0]);
  if (letter != unit.npos) {
    number = std::ldexp(number, 10 * static_cast<int>(letter + 1));
    unit.erase(0, unit.substr(1) == "ib" ? 2 : 1);
  }
  if (error != std::errc() || !(unit.empty() || unit == "b") || !(number >= 1 && number < 0x1p62)) {
    detail::fail(ErrorCode::invalid_argument, "--memory takes a size such as 64M or 1.5G, not ",
                 detail::quote(size));
  }
  return static_cast<std::int64_t>(number);
}

// A size that the kernel keeps for the process, or 0 if it cannot be read.
std::int64_t process_bytes(std::string_view field) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (std::int64_t kib = 0; word == field && status >> kib) return kib << 10;
  }
  return 0;
}

}  // namespace

// This makes the plan for parts, which is then among what is held.
std::int64_t MemoryBudget::reserve_for_threads(const Plan& plan) {
  std::int64_t bytes = plan.threads() * thread_reserve;
  for (const detail::Step& step : detail::plan_for_parts(plan).steps) {
    const auto* tiled = std::get_if<detail::TiledStep>(&step.work);
    if (tiled == nullptr) continue;
    for (const detail::Stage& stage : tiled->stages) {
      bytes +=
          (std::ssize(stage.inputs) + std::ssize(stage.outputs)) * step.threads * operand_reserve;
    }
  }
  return bytes;
}

MemoryBudget::MemoryBudget(const std::string& size)
    : bytes_(parse_size(size)), idle_(process_bytes("VmRSS:")) {
#ifdef __GLIBC__
  // By default the threshold rises, and then large blocks that are freed stay resident.
  ::mallopt(M_MMAP_THRESHOLD, 128 << 10);
#endif
}

Plan MemoryBudget::plan(const Graph& graph, PlanOptions options) const {
  for (;; options.threads /= 2) {
    Plan planned = mullion::plan(graph, options);
    if (options.threads <= 1 || reserve_for_threads(planned) <= bytes_ / 3) return planned;
  }
}

std::int64_t MemoryBudget::overhead(std::int64_t for_threads) const {
  const std::int64_t reserve = code_reserve + for_threads;
#ifdef __GLIBC__
  ::malloc_trim(0);
#endif
  const std::int64_t held = std::max<std::int64_t>(process_bytes("VmRSS:") - idle_, 0);
  const std::int64_t overhead = held + reserve;
  const std::int64_t least = std::max(overhead, process_bytes("VmHWM:") - idle_);
  if (least >= bytes_) {
    detail::fail(ErrorCode::limit, "--memory is ", detail::byte_size(bytes_),
                 ", but the graph, its plan and the command's code and threads need ",
                 detail::byte_size(least), " before any tensor is read");
  }
  return overhead;
}

}  // namespace mullion::cli
