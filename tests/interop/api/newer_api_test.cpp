// What mullion::interop has gained since release 1.0, as programs use it. If a change breaks this
// file, it breaks them: add to it, and change nothing that is here.
#include <gtest/gtest.h>

#include <array>
#include <filesystem>

#include "mullion/interop/dlpack.h"
#include "mullion/interop/file_streams.h"
#include "mullion/interop/graph_file.h"
#include "mullion/interop/tensor_file.h"
#include "mullion/mullion.h"
#include "tests/interop/dlpack_versioned.h"
#include "tests/interop/folder.h"
#ifdef MULLION_HAS_ONNX
#include "mullion/interop/onnx.h"
#endif

namespace {

namespace ml = mullion;

static_assert(static_cast<int>(ml::Compression::none) == 0 &&
              static_cast<int>(ml::Compression::lzw) == 1 &&
              static_cast<int>(ml::Compression::deflate) == 2 &&
              static_cast<int>(ml::Compression::zstd) == 3 &&
              static_cast<int>(ml::Compression::packbits) == 4 &&
              static_cast<int>(ml::Compression::jpeg) == 5);

class NewerInteropApi : public ::testing::Test {
 protected:
  ml::test::Folder folder;
  std::array<std::uint8_t, 6> pixels = {1, 2, 3, 4, 5, 6};
  ml::View<std::uint8_t> image = {pixels.data(), {2, 3, 1}};
  ml::TensorFileOptions upright = {.upright = true};
};

TEST_F(NewerInteropApi, GraphFilesAreGivenShapes) {
  const std::string json = R"({"version": 1, "outputs": ["x"],
                               "inputs": [{"name": "x", "dtype": "u8", "shape": [null, 3]}]})";
  EXPECT_EQ(ml::parse_graph(json, {{"x", {2, 3}}}).value("x").shape(), (ml::Shape{2, 3}));
  const ml::Graph loaded = ml::load_graph(folder.write("graph.json", json), {{"x", {5, 3}}});
  EXPECT_EQ(loaded.value("x").shape(), (ml::Shape{5, 3}));
}

TEST_F(NewerInteropApi, TensorFilesTakeOptions) {
  const std::filesystem::path path = folder / "image.tif";
  ml::save_tensor(path, image);
  EXPECT_EQ(ml::load_tensor(path, upright).shape(), image.shape());
  EXPECT_EQ(ml::load_tensor(path, ml::DType::u8, {2, 3}, upright).view<std::uint8_t>()(1, 2), 6);
  EXPECT_EQ(ml::parse_tensor(ml::test::content_of(path), upright).shape(), image.shape());
}

TEST_F(NewerInteropApi, FilesAreSourcesAndSinks) {
  static_assert(std::derived_from<ml::FileSource, ml::Source>);
  static_assert(std::derived_from<ml::FileSink, ml::Sink>);
  const std::filesystem::path path = folder / "tiles.tif";
  const ml::FileSinkOptions options{.quality = 80, .compression = ml::Compression::lzw, .tile = 16};
  ml::FileSink sink(path, image.type(), image.shape(), options);
  sink.write(image);
  sink.finish();
  sink.commit();
  EXPECT_EQ(ml::FileSink(folder / "dropped.npy", image.type(), {7}).format().shape, ml::Shape{7});

  EXPECT_EQ(ml::FileSource(path).format().shape, image.shape());
  EXPECT_EQ(ml::FileSource(path, upright).format().type, image.type());
  EXPECT_EQ(ml::FileSource(path, image.type(), {2, 3}).format().shape, (ml::Shape{2, 3}));
  pixels = {};
  ml::FileSource(path, image.type(), image.shape(), upright).read(image);
  EXPECT_EQ(pixels[5], 6);
}

TEST_F(NewerInteropApi, DlpackIsVersioned) {
  DLManagedTensorVersioned* lent = ml::to_dlpack_versioned(image.read_only());
  const ml::Tensor back = ml::from_dlpack(ml::to_dlpack_versioned(ml::from_dlpack(lent)));
  EXPECT_TRUE(back.view().data() == pixels.data() && !back.view().is_writable());
}

#ifdef MULLION_HAS_ONNX
TEST_F(NewerInteropApi, OnnxModelsJoinAGraph) {
  const std::filesystem::path path = MULLION_SOURCE_DIR "/tests/fuzz/seeds/onnx/shapes.onnx";
  const std::vector<ml::OnnxInput> inputs = ml::onnx_inputs(path);
  const ml::OnnxInput first{
      .name = inputs.at(0).name, .dtype = inputs.at(0).dtype, .shape = inputs.at(0).shape};
  EXPECT_TRUE(first.name == "x" && first.dtype == ml::DType::f32 && first.shape.has_value());
  ml::Graph graph;
  const ml::Value x = graph.input<float>("x", {2, 3});
  const std::vector<ml::Value> outputs = ml::apply_onnx(path, {x});
  EXPECT_EQ(outputs.at(0).shape(), (ml::Shape{1, 6, 4}));
  EXPECT_EQ(ml::apply_onnx(path, {-x}, ml::OnnxOptions{}).size(), outputs.size());
}
#endif

}  // namespace
