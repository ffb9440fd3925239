// Streams an image of 48 MB through 8 MiB of memory, twice. The first stream draws it into a tiled
// TIFF, from a source of our own. The second sharpens that file into a JPEG, and makes a thumbnail
// on the way. Neither holds more than a few rows, so `side` may as well be 60,000.
#include <mullion/interop/file_streams.h>
#include <mullion/mullion.h>

#include <cstdint>
#include <iostream>

namespace ml = mullion;

constexpr std::int64_t side = 4000;
const ml::Shape shape = {side, side, 3};
const ml::StreamOptions budget = {.memory = 8 << 20};

// A source gives whichever box it is asked for. This one is a chessboard of 8 x 8 squares.
class Chessboard final : public ml::Source {
 public:
  ml::StreamFormat format() const override { return {ml::DType::u8, shape}; }

  void read(const ml::AnyView& into) override {
    const ml::View<std::uint8_t> pixels(into);
    for (const std::int64_t y : pixels.box()[0]) {
      for (const std::int64_t x : pixels.box()[1]) {
        const std::uint8_t level = (y * 8 / side + x * 8 / side) % 2 == 0 ? 200 : 60;
        for (const std::int64_t channel : pixels.box()[2]) pixels(y, x, channel) = level;
      }
    }
  }
};

void draw() {
  ml::Graph graph;
  graph.output(graph.input<std::uint8_t>("board", shape));
  Chessboard board;
  ml::FileSink file("board.tif", ml::DType::u8, shape,
                    {.compression = ml::Compression::lzw, .tile = 64});
  ml::stream(ml::plan(graph), {{"board", &board}}, {{"board", &file}}, budget);
  file.commit();  // Only now does board.tif appear.
}

ml::Tensor sharpen() {
  ml::FileSource file("board.tif");
  ml::Graph graph;
  const ml::Value x = graph.input("x", file.format().type, file.format().shape);
  const ml::Value sum = ml::stencil(ml::cast(x, ml::DType::i16), {3, 3},
                                    {0, -1, 0, -1, 5, -1, 0, -1, 0}, ml::Border::edge(), {{0, 1}});
  graph.output("sharp", ml::cast(sum, ml::DType::u8, {.saturate = true}));
  const ml::Value small =
      ml::resize_inside(x, {200, 200}, ml::Interpolation::box, {.axes = {0, 1}, .antialias = true});
  graph.output("small", small);

  ml::FileSink sharp("sharp.jpg", x.type(), x.shape(), {.quality = 85});
  ml::Tensor thumbnail(small.type(), small.shape());
  ml::ViewSink in_memory(thumbnail.view());
  const ml::StreamReport report = ml::stream(ml::plan(graph), {{"x", &file}},
                                             {{"sharp", &sharp}, {"small", &in_memory}}, budget);
  sharp.commit();
  std::cout << report.parts << " parts, in " << (report.memory_bytes >> 10) << " KiB\n";
  return thumbnail;
}

int main() {
  draw();
  const ml::Tensor thumbnail = sharpen();
  const ml::View<const std::uint8_t> pixels = thumbnail.view<std::uint8_t>();
  const bool has_squares = pixels(24, 24, 0) == 200 && pixels(199, 24, 2) == 60;
  return has_squares && ml::FileSource("sharp.jpg").format().shape == shape ? 0 : 1;
}
