#include "mullion/kernels/copy/copy_job.h"

#include <algorithm>
#include <utility>

#include "mullion/kernels/copy/pieces.h"

namespace mullion::detail {

class CopyJob::State {
 public:
  std::vector<AnyView> targets;
  std::vector<AnyView> sources;
};

void CopyJob::StateDeleter::operator()(State* state) const { delete state; }

CopyJob::CopyJob(std::vector<Transfer> transfers, const CopyJobOptions& options)
    : transfers_(std::move(transfers)), options_(options) {}

const std::vector<Transfer>& CopyJob::transfers() const { return transfers_; }
std::int64_t CopyJob::tiles() const { return std::max<std::int64_t>(std::ssize(transfers_), 1); }
std::int64_t CopyJob::scratch_bytes() const { return 0; }

CopyJob::StatePtr CopyJob::make_state() const {
  StatePtr state(new State);
  int sources = 0;
  for (const Transfer& transfer : transfers_) {
    for (const Product& product : transfer.map.products) {
      sources = std::max(sources, product.source + 1);
    }
  }
  state->targets.resize(transfers_.size());
  state->sources.resize(sources);
  return state;
}

void CopyJob::bind(State& state, std::span<const AnyView> targets,
                   std::span<const AnyView> sources) const {
  std::copy_n(targets.begin(), transfers_.size(), state.targets.begin());
  std::copy_n(sources.begin(), state.sources.size(), state.sources.begin());
}

void CopyJob::move(State& state, std::span<const AnyView> targets,
                   std::span<const AnyView> sources) const {
  bind(state, targets, sources);
}

void CopyJob::run(const State& state, std::int64_t tile, std::byte* /*scratch*/) const {
  if (transfers_.empty()) return;
  const Transfer& transfer = transfers_[tile];
  const Destination place =
      destination_of(state.targets[tile], transfer.box, options_.element_size);
  for (const Product& product : transfer.map.products) {
    for_each_piece(product, transfer.box, place, state.sources, [&](Nest nest) {
      prepare(nest);
      nest.run();
    });
  }
}

}  // namespace mullion::detail
