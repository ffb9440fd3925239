// mullion_time_ranks GRAPH THREADS [STEPS_PER_EXCHANGE]
//
// Under mpirun it times a graph on all the ranks, and alone it times an ordinary Executor. It
// prints the median time in microseconds, how far the first rank's peak resident size rose, and the
// bytes of that rank's blocks of the inputs and outputs.
#include <sys/resource.h>

#include <algorithm>
#include <iostream>
#include <optional>

#include "mullion/interop/graph_file.h"
#include "mullion/mpi/distributed.h"

namespace mullion::bench {
namespace {

std::int64_t peak_resident_bytes() {
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024;
}

// With ordinary numbers, so that none becomes subnormal.
Tensor filled(const Type& type, const Shape& shape) {
  Tensor tensor(type, shape);
  const auto fill = [&]<class T>(T* data) {
    for (std::int64_t k = 0, count = volume(shape); k < count; ++k)
      data[k] = static_cast<T>(1 + k % 97);
  };
  if (type == DType::f32) fill(tensor.view<float>().data());
  if (type == DType::f64) fill(tensor.view<double>().data());
  return tensor;
}

void time_graph(const Graph& graph, int threads, int steps_per_exchange) {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const std::int64_t idle = peak_resident_bytes();
  const PlanOptions options{.threads = threads, .layout = Layout::dense};
  std::optional<Executor> alone;
  std::optional<DistributedExecutor> shared;
  if (ranks == 1) alone.emplace(plan(graph, options));
  if (ranks > 1) {
    shared.emplace(MPI_COMM_WORLD, graph, DistributedOptions{options, {}, {}, steps_per_exchange});
  }
  std::int64_t bytes = 0;
  const auto allocate = [&](const std::vector<Value>& values) {
    std::vector<Tensor> tensors;
    for (const Value& value : values) {
      tensors.push_back(
          filled(value.type(), shared ? shape_of(shared->block(value)) : value.shape()));
      bytes += volume(tensors.back().shape()) * size_of(value.type().dtype);
    }
    return tensors;
  };
  std::vector<Tensor> inputs = allocate(graph.inputs());
  std::vector<Tensor> outputs = allocate(graph.outputs());
  std::vector<double> seconds(4);  // The first run only touches the workspace.
  for (double& taken : seconds) {
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    shared ? shared->run(inputs, outputs) : alone->run(inputs, outputs);
    taken = MPI_Wtime() - start;
  }
  std::sort(seconds.begin() + 1, seconds.end());
  if (rank != 0) return;
  std::cout << seconds[2] * 1e6 << ' ' << peak_resident_bytes() - idle << ' ' << bytes << '\n';
}

}  // namespace
}  // namespace mullion::bench

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  mullion::bench::time_graph(mullion::load_graph(argv[1]), std::stoi(argv[2]),
                             argc > 3 ? std::stoi(argv[3]) : 0);
  return MPI_Finalize();
}
