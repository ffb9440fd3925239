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
  std::int64_t l2_bytes = 512 << 10;
  int threads = 1;  // That will share the tiles.
  Shape tile = {};  // If given, tile extents of the domains' last axes.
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
  // At least 1. Each is worth handing to a thread, and they write disjoint bytes.
  std::int64_t tiles() const;

  StatePtr make_state() const;
  // Points the state at memory, without allocating. Target k is in the coordinates of transfer k's
  // domain and holds its box. Any strides will do. A source may lie inside a target, where the map
  // does not write.
  void bind(State& state, std::span<const AnyView> targets, std::span<const AnyView> sources) const;
  // The same, when only the views' data pointers differ from the last `bind`. Takes nanoseconds.
  void move(State& state, std::span<const AnyView> targets, std::span<const AnyView> sources) const;
  // Runs one tile. Many threads may call it at once. Streaming needs a `store_fence` afterwards.
  void run(const State& state, std::int64_t tile, bool streaming) const;

 private:
  // A product of a transfer. Its pieces are kept in the state, unless they are too many or the
  // caller chose the tiles. Then each tile is a box of the domain, and walks the pieces in it.
  struct Part {
    int transfer = 0;
    int product = 0;
  };
  struct WalkedPart : Part {
    Box box;
    Shape tile;
    std::int64_t first_tile = 0;  // Among the walked tiles.
  };

  const Product& product_of(Part part) const;
  void add_walked(Part part);
  void run_walked(const State& state, std::int64_t tile, bool streaming) const;

  std::vector<Transfer> transfers_;
  CopyJobOptions options_;
  std::vector<Part> kept_;
  std::int64_t kept_pieces_ = 0;
  std::int64_t kept_bytes_ = 0;
  std::int64_t kept_tiles_ = 0;
  std::vector<WalkedPart> walked_;
  std::int64_t walked_tiles_ = 0;
};

}  // namespace mullion::detail
