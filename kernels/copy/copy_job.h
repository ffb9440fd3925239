// The copy engine's entry for whole tensors: one pass over memory that writes one or more maps.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "mullion/core/view.h"
#include "mullion/windows/detail/index_map.h"

namespace mullion::detail {

// One output of a job. Its map may leave parts of the box out, which are then not touched.
struct Transfer {
  IndexMap map;  // Its products' `source` fields count the job's sources.
  Box box;       // The part of the domain to write. Not empty.
};

struct CopyJobOptions {
  int element_size = 1;
  bool streaming = false;  // The targets outgrow the cache.
  std::int64_t l1_bytes = 32 << 10;
  std::int64_t l2_bytes = 512 << 10;
  Shape tile =
      {};  // If given, tile extents of the domains' last axes, instead of the engine's own.
};

// Immutable, and built in time linear in the size of the maps. Its size does not grow with extents.
class CopyJob {
 public:
  // What a job has worked out for one set of strides. Each executor has its own.
  class State;
  struct StateDeleter {
    void operator()(State* state) const;
  };
  using StatePtr = std::unique_ptr<State, StateDeleter>;

  CopyJob(std::vector<Transfer> transfers, const CopyJobOptions& options);

  const std::vector<Transfer>& transfers() const;
  // At least 1. Each is worth a trip to a shared counter, and they write disjoint bytes.
  std::int64_t tiles() const;
  std::int64_t scratch_bytes() const;  // For each worker; at most 32 KiB.

  StatePtr make_state() const;
  // Points the state at memory, without allocating. Target k is in the coordinates of transfer k's
  // domain and holds its box. Any strides will do. A source may lie inside a target, where the map
  // does not write.
  void bind(State& state, std::span<const AnyView> targets, std::span<const AnyView> sources) const;
  // The same, when only the views' data pointers differ from the last `bind`. Takes nanoseconds.
  void move(State& state, std::span<const AnyView> targets, std::span<const AnyView> sources) const;
  // Runs one tile. Many threads may call it at once. Streaming needs a `store_fence` afterwards.
  void run(const State& state, std::int64_t tile, std::byte* scratch) const;

 private:
  std::vector<Transfer> transfers_;
  CopyJobOptions options_;
};

}  // namespace mullion::detail
