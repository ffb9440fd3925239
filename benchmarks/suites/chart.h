// The README's chart: each peer's time over Mullion's, on a logarithmic axis.
#pragma once

namespace mullion::bench {

// Draws docs/benchmarks.svg from the published tables of the workloads and the pipelines.
void publish_chart();

}  // namespace mullion::bench
