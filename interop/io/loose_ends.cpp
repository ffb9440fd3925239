#include "mullion/interop/io/loose_ends.h"

#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <set>
#include <utility>

namespace mullion::detail {
namespace {

struct NotedMapping {
  std::size_t size;
  std::string name;
};

struct LooseEnds {
  std::set<std::string> temporaries;
  std::map<std::uintptr_t, NotedMapping> mappings;
};

std::atomic_flag loose_ends_locked;
thread_local int uninterrupted_depth = 0;
// Made on first use and never destroyed, as a static Tensor may hold a mapping.
LooseEnds* noted_ends = nullptr;

// Unlike a mutex, this may be used in a signal handler.
void lock_loose_ends() {
  while (loose_ends_locked.test_and_set(std::memory_order_acquire)) ::poll(nullptr, 0, 1);
}

LooseEnds& loose_ends(const Uninterrupted& /*held*/) {
  if (noted_ends == nullptr) noted_ends = new LooseEnds;
  return *noted_ends;
}

std::uintptr_t number_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

}  // namespace

Uninterrupted::Uninterrupted() {
  if (uninterrupted_depth++ > 0) return;
  sigset_t all;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, &blocked_before_);
  lock_loose_ends();
}

Uninterrupted::~Uninterrupted() {
  if (--uninterrupted_depth > 0) return;
  loose_ends_locked.clear(std::memory_order_release);
  ::pthread_sigmask(SIG_SETMASK, &blocked_before_, nullptr);
}

void note_temporary(const std::string& path) { loose_ends({}).temporaries.insert(path); }

void forget_temporary(const std::string& path) { loose_ends({}).temporaries.erase(path); }

void note_mapping(const void* start, std::size_t size, std::string name) {
  loose_ends({}).mappings.emplace(number_of(start), NotedMapping{size, std::move(name)});
}

void forget_mapping(const void* start) { loose_ends({}).mappings.erase(number_of(start)); }

void abandon_files() {
  lock_loose_ends();
  if (noted_ends == nullptr) return;
  for (const std::string& path : noted_ends->temporaries) ::unlink(path.c_str());
}

const char* file_mapped_at(const void* address) {
  if (noted_ends == nullptr) return nullptr;
  for (const auto& [start, mapping] : noted_ends->mappings) {
    if (number_of(address) - start < mapping.size) return mapping.name.c_str();
  }
  return nullptr;
}

}  // namespace mullion::detail
