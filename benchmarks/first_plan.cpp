// mullion_first_plan THREADS GRAPH...
//
// Prints the microseconds taken to build each graph from its text, and to plan it. This is a
// program of its own, so that the first graph finds nothing generated, cached or warm.
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>

#include "mullion/interop/graph_file.h"
#include "mullion/mullion.h"
#include "mullion/scheduler/measure/race.h"

int main(int argc, char** argv) {
  for (int index = 2; index < argc; ++index) {
    std::ostringstream contents;
    contents << std::ifstream(argv[index]).rdbuf();
    const std::string text = contents.str();
    const int threads = std::stoi(argv[1]);

    const mullion::detail::Stopwatch watch;
    const mullion::Graph graph = mullion::parse_graph(text);
    const double built = watch.seconds();
    const mullion::Plan plan =
        mullion::plan(graph, {.threads = threads, .layout = mullion::Layout::dense});
    const double planned = watch.seconds();
    std::cout << built * 1e6 << ' ' << (planned - built) * 1e6 << '\n';
  }
}
