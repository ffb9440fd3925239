// Streams a generated volume through a graph, into nothing. It is a program of its own so that its
// peak resident size can be measured.
//
//   mullion_long_stream GRAPH PLANES SIDE MEMORY_BYTES
#include <string>

#include "benchmarks/streams/grain.h"
#include "mullion/interop/graph_file.h"

namespace ml = mullion;

namespace {

class Drain final : public ml::Sink {
 public:
  explicit Drain(const ml::Value& output) : format_{output.type(), output.shape()} {}
  ml::StreamFormat format() const override { return format_; }
  void write(const ml::AnyView& from) override { taken_ += ml::volume(from.box()); }
  bool has_all() const { return taken_ == ml::volume(format_.shape); }

 private:
  ml::StreamFormat format_;
  std::int64_t taken_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  const ml::Shape shape = {std::stoll(argv[2]), std::stoll(argv[3]), std::stoll(argv[3])};
  const ml::Graph graph = ml::load_graph(argv[1], {{"x", shape}});
  ml::bench::Grain source(shape);
  Drain sink(graph.outputs()[0]);
  ml::stream(ml::plan(graph), {{"x", &source}}, {{"y", &sink}}, {.memory = std::stoll(argv[4])});
  return sink.has_all() ? 0 : 1;
}
