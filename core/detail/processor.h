// What sets this processor apart, beyond its instruction set and the sizes of its caches.
#pragma once

namespace mullion::detail {

// Intel's servers since Ice Lake spread L3 over the whole die, far from each core. A store to it
// takes longer than a streaming store to memory, and whatever misses L2 is dear.
bool has_distant_l3();

}  // namespace mullion::detail
