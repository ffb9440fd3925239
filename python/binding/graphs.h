// Graphs, their ops and their files.
#pragma once

#include "mullion/windows/graph.h"
#include "python/binding/interpreter.h"

namespace mullion::python {

// The GIL keeps threads apart while they build or plan a graph. What reads one without the GIL
// counts itself in `readers`, and every change goes through `edit`.
struct SharedGraph {
  Graph graph;
  int readers = 0;

  Graph& edit();  // Throws while there are readers.
};

void bind_graphs(nb::module_& module);

}  // namespace mullion::python
