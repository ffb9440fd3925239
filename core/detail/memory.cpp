#include "mullion/core/detail/memory.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <optional>
#include <string>

#include "mullion/core/detail/control_groups.h"
#include "mullion/core/detail/math.h"
#include "mullion/core/detail/text.h"

namespace mullion::detail {
namespace {

constexpr std::int64_t huge_page = std::int64_t{2} << 20;
constexpr std::int64_t small_page = 4096;
constexpr std::int64_t no_memory_limit = std::numeric_limits<std::int64_t>::max();

[[noreturn]] void refuse_allocation(std::int64_t bytes) {
  fail(ErrorCode::out_of_memory, "out of memory: cannot allocate ", byte_size(bytes));
}

std::byte* align_pointer(void* pointer, std::int64_t alignment) {
  return static_cast<std::byte*>(pointer) +
         (-reinterpret_cast<std::uintptr_t>(pointer) & (alignment - 1));
}

std::shared_ptr<void> allocate_small(std::int64_t bytes) {
  void* block = std::calloc(bytes + cache_line, 1);
  if (block == nullptr) refuse_allocation(bytes);
  return {align_pointer(block, cache_line), [block](void*) { std::free(block); }};
}

std::shared_ptr<void> allocate_large(std::int64_t bytes) {
  static std::atomic<std::uint32_t> count = 0;
  // A load waits for an earlier store to the same place in another page, and so would a loop whose
  // result lay a line or two ahead of its operand. Rows are often multiples of 512 bytes apart, and
  // in those 21 lines are as far from 0 as can be. Being odd, it leads through all of a page.
  const std::int64_t offset = count++ * (21 * cache_line) % small_page;
  if (bytes > no_memory_limit - 2 * huge_page) refuse_allocation(bytes);
  const std::size_t length = bytes + offset + huge_page;
  void* block = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) refuse_allocation(bytes);
  std::byte* start = align_pointer(block, huge_page);
#ifdef MADV_HUGEPAGE
  madvise(start, bytes + offset, MADV_HUGEPAGE);  // Only advice: a refusal does no harm.
#endif
  return {start + offset, [block, length](void*) { munmap(block, length); }};
}

// The number after `key` in a file of the kernel's; with no key, the number that starts the file.
std::optional<std::int64_t> system_figure(const std::string& path, std::string_view key = {}) {
  std::ifstream file(path);
  file.imbue(std::locale::classic());
  std::string word;
  while (word != key && file >> word) {
  }
  std::int64_t figure = 0;
  return file >> figure ? std::optional(figure) : std::nullopt;
}

std::int64_t left_in_system() {
  const auto memory = system_figure("/proc/meminfo", "MemAvailable:");
  if (!memory) return no_memory_limit;
  return (*memory + system_figure("/proc/meminfo", "SwapFree:").value_or(0)) * 1024;
}

// Cached files count as used in a control group, but give way. No limit is "max" in version 2, and
// a huge number in version 1.
std::int64_t left_in_control_group(const std::string& folder) {
  const auto used = [&](std::string_view key) {
    return system_figure(folder + "/memory.stat", key).value_or(0);
  };
  if (const auto limit = system_figure(folder + "/memory.max")) {
    return *limit - used("anon") - used("shmem");
  }
  const auto limit = system_figure(folder + "/memory.limit_in_bytes");
  // This also counts the groups above a container's, which it cannot see.
  const auto inherited = system_figure(folder + "/memory.stat", "hierarchical_memory_limit");
  if (!limit) return no_memory_limit;
  return std::min(*limit, inherited.value_or(*limit)) - used("total_rss") - used("total_shmem");
}

std::int64_t left_under_limit(int resource, std::string_view used) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur >= rlim_t{no_memory_limit}) {
    return no_memory_limit;
  }
  return static_cast<std::int64_t>(limit.rlim_cur) -
         system_figure("/proc/self/status", used).value_or(0) * 1024;
}

}  // namespace

std::shared_ptr<void> allocate(std::int64_t bytes) {
  if (bytes < 0) fail(ErrorCode::invalid_argument, "cannot allocate ", bytes, " bytes");
  return bytes < huge_page ? allocate_small(bytes) : allocate_large(bytes);
}

std::int64_t left_in_control_groups(const std::string& root) {
  std::int64_t least = no_memory_limit;
  for (const std::string& folder : control_group_folders("memory", root)) {
    least = std::min(least, left_in_control_group(folder));
  }
  return std::max<std::int64_t>(least, 0);
}

std::int64_t available_address_space() {
  return std::max<std::int64_t>(
      std::min(left_under_limit(RLIMIT_AS, "VmSize:"), left_under_limit(RLIMIT_DATA, "VmData:")),
      0);
}

std::int64_t available_memory() {
  return std::min({left_in_system(), left_in_control_groups(), available_address_space()});
}

void expect_memory(double bytes, const char* subject) {
  if (bytes <= 64 << 20) return;  // Asking the system takes longer than such an allocation does.
  const std::int64_t available = available_memory();
  if (bytes <= static_cast<double>(available)) return;
  fail(ErrorCode::out_of_memory, subject, " needs ", bytes > 0x1p62 ? "over " : "",
       byte_size(static_cast<std::int64_t>(std::min(bytes, 0x1p62))), " of memory, but only ",
       byte_size(available), " is available");
}

}  // namespace mullion::detail
