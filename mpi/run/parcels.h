// One rank's messages in a phase, with their memory.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "mullion/mpi/run/ranks.h"
#include "mullion/scheduler/parts/part_runner.h"
#include "mullion/scheduler/ranks/messages.h"

namespace mullion::detail {

class Parcels {
 public:
  Parcels(const RankPlan& plan, const Phase& phase, int rank);

  std::int64_t bytes() const;
  // Starts to receive and to send. `blocks` are this rank's, by holding. With `again`, the boxes of
  // fixed holdings are where the last time left them.
  void start(Ranks& ranks, std::span<const AnyView> blocks, bool again);
  // What has come, once the ranks have waited for it.
  void add_received(std::vector<TensorView>& views) const;

 private:
  struct Item {
    int holding = -1;
    TensorView memory;
    bool fixed = false;
  };
  struct Parcel {
    int peer = 0;
    std::vector<Item> items;
    std::vector<std::byte> bytes;
    std::size_t changing_bytes = 0;

    std::span<std::byte> sent(bool again) {
      return {bytes.data(), again ? changing_bytes : bytes.size()};
    }
  };

  static Parcel parcel_of(const RankPlan& plan, std::span<const Delivery> deliveries, int peer);

  std::vector<Parcel> incoming_;
  std::vector<Parcel> outgoing_;
};

}  // namespace mullion::detail
