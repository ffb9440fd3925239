// Files as sources and sinks. TIFF's many forms are in tiff_test.cpp.
#include <sys/stat.h>

#include <future>

#include "mullion/kernels/ops.h"
#include "tests/interop/failing_call.h"
#include "tests/interop/folder.h"
#include "tests/interop/streams/boxes.h"
#include "tests/support/errors.h"

namespace mullion::test {
namespace {

class FileStreams : public testing::Test {
 protected:
  Folder folder;
  Tensor image = noise(DType::u8, {40, 30, 3});
};

TEST_F(FileStreams, ANpyIsWrittenAndReadInAnyBoxes) {
  for (const Shape& shape : {Shape{}, Shape{23}, Shape{9, 1100}, Shape{7, 400, 3},
                             Shape{3, 2, 6, 2, 300}, Shape{150, 1000}}) {
    const Tensor tensor = noise(DType::i16, shape);
    save_tensor(folder / "whole.npy", tensor.view());
    EXPECT_TRUE(holds(folder / "whole.npy", tensor.view())) << shape;
    save_in_boxes(folder / "parts.npy", tensor.view());
    EXPECT_TRUE(content_of(folder / "parts.npy") == content_of(folder / "whole.npy")) << shape;
  }
}

TEST_F(FileStreams, FortranOrderAndBigEndianStream) {
  const Tensor stored = noise(DType::u16, {200, 3, 600});  // More than one buffer.
  std::string swapped = bytes_of(stored.view());
  for (std::size_t at = 0; at < swapped.size(); at += 2) std::swap(swapped[at], swapped[at + 1]);
  save_tensor(folder / "a.npy", AnyView(swapped.data(), DType::u16, {600, 3, 200}));
  folder.write("a.npy",
               replaced(replaced(content_of(folder / "a.npy"), "False", "True "), "<", ">"));
  EXPECT_TRUE(holds(folder / "a.npy",
                    AnyView(stored.view().data(), DType::u16, {600, 3, 200}, {1, 600, 1800})));
}

TEST_F(FileStreams, ANpyNeedNotKnowItsEnd) {
  FileSink sink(folder / "a.npy", DType::u8, {open_extent, 30, 3});
  write_in_boxes(sink, image.view());
  sink.commit();
  EXPECT_TRUE(holds(folder / "a.npy", image.view()));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"PNG"}, [&] {
    const FileSink refused(folder / "a.png", DType::u8, {open_extent, 30});
  }));
}

// It finds that the image has ended only when it gets there.
class LineCamera final : public Source {
 public:
  explicit LineCamera(const AnyView& image) : image_(image) {}
  StreamFormat format() const override {
    return {DType::u8, {open_extent, 30, 3}, true, {7, 0, 0}};
  }
  void read(const AnyView& into) override {
    const Box box = intersect(into.box(), image_.box());
    if (!is_empty(box)) copy(into.crop(box), image_.crop(box));
    if (box != into.box()) end_at(image_.shape()[0]);
  }

 private:
  AnyView image_;
};

TEST_F(FileStreams, AStreamWithNoKnownEndGoesIntoANpy) {
  const auto cropping = [](std::int64_t rows) {
    Graph graph;
    graph.output("y", unpad(graph.input<std::uint8_t>("x", {rows, 30, 3}), {{2, 3}}, {0}));
    return plan(graph);
  };
  LineCamera camera(image.view());
  FileSink sink(folder / "a.npy", DType::u8, {open_extent, 30, 3});
  stream(cropping, {{"x", &camera}}, {{"y", &sink}});
  sink.commit();
  EXPECT_TRUE(
      holds(folder / "a.npy", image.view().crop({{2, 37}, {0, 30}, {0, 3}}).placed_at({0, 0, 0})));
}

TEST_F(FileStreams, APngGoesByRows) {
  for (const Shape& shape : {Shape{33, 20}, Shape{33, 20, 2}, Shape{33, 20, 4}}) {
    const Tensor tensor = noise(DType::u16, shape);
    save_in_boxes(folder / "a.png", tensor.view());
    EXPECT_TRUE(holds(folder / "a.png", tensor.view()));
  }
}

TEST_F(FileStreams, AJpegLosesLessAtAHigherQuality) {
  const auto worst_error = [&](int quality) {
    save_in_boxes(folder / "a.jpg", image.view(), {.quality = quality});
    const Tensor loaded = load_tensor(folder / "a.jpg");
    EXPECT_TRUE(holds(folder / "a.jpg", loaded.view()));
    return worst_difference(loaded, image);
  };
  EXPECT_LE(worst_error(100), 4);
  EXPECT_GT(worst_error(50), 40);
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"quality"}, [&] { worst_error(0); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"JPEG", "u8[2, 2, 4]"}, [&] {
    save_tensor(folder / "b.jpeg", Tensor(DType::u8, {2, 2, 4}).view());
  }));
}

TEST_F(FileStreams, OnlyAnImageThatIsHeldWholeHasALimit) {
  save_tensor(folder / "a.png", Tensor(DType::u8, {2, (1 << 20) + 1}).view());
  EXPECT_TRUE(throws(ErrorCode::limit, {"held whole"}, [&] { load_tensor(folder / "a.png"); }));
  FileSource source(folder / "a.png");
  EXPECT_TRUE(gives(source, Tensor(DType::u8, {2, (1 << 20) + 1, 1}).view()));
}

TEST_F(FileStreams, APipeIsASourceAndASink) {
  ::mkfifo((folder / "pipe.npy").c_str(), 0600);
  const Tensor tensor = noise(DType::f32, {100, 700});
  auto writer =
      std::async(std::launch::async, [&] { save_in_boxes(folder / "pipe.npy", tensor.view()); });
  FileSource source(folder / "pipe.npy");
  writer.get();
  EXPECT_TRUE(gives(source, tensor.view()));
}

TEST_F(FileStreams, ASourceThatIsShortenedSaysSo) {
  const Tensor large = noise(DType::u8, {400, 300, 3});
  for (const char* name : {"a.npy", "a.png", "a.jpg", "a.tif"}) {
    save_tensor(folder / name, large.view());
    FileSource source(folder / name);
    std::filesystem::resize_file(folder / name, std::filesystem::file_size(folder / name) / 2);
    const auto read = [&] { read_box(source, large.view().box()); };
    EXPECT_TRUE(throws(ErrorCode::io, {name, "shortened"}, read));
    EXPECT_TRUE(throws(ErrorCode::io, {name, "earlier read"}, read));
    EXPECT_TRUE(throws(ErrorCode::bad_file, {name, "truncated"}, [&] {
      FileSource truncated(folder / name);
      read_box(truncated, large.view().box());
    }));
  }
}

TEST_F(FileStreams, AFullDiskLeavesTheEarlierFile) {
  for (const char* name : {"a.npy", "a.png", "a.jpg", "a.tif"}) {
    const Folder own;
    const auto path = own.write(name, "old");
    FileSink sink(path, image.type(), image.shape());
    const auto write_rest = [&] {
      write_in_boxes(sink, image.view());
      sink.commit();
    };
    const bool appends = path.extension() == ".png" || path.extension() == ".jpg";
    testing::AssertionResult refused = testing::AssertionFailure();
    if (!with_failing_call({appends ? std::uint32_t{SYS_write} : SYS_pwrite64, ENOSPC}, [&] {
          refused = throws(ErrorCode::io, {name, "No space left"}, write_rest);
        })) {
      GTEST_SKIP();
    }
    EXPECT_TRUE(refused);
    EXPECT_TRUE(throws(ErrorCode::io, {"earlier write"}, [&] { sink.commit(); }));
    EXPECT_EQ(content_of(path), "old");
    EXPECT_EQ(files_in(own.path()), Names{name});
  }
}

TEST_F(FileStreams, AFileThatLacksElementsIsNotCommitted) {
  {
    FileSink sink(folder / "a.npy", image.type(), image.shape());
    sink.write(image.view().row(3));
    EXPECT_TRUE(
        throws(ErrorCode::invalid_argument, {"90 elements", "3600"}, [&] { sink.commit(); }));
  }
  EXPECT_EQ(files_in(folder.path()), Names());
}

TEST_F(FileStreams, ABoxThatTheFormatForbidsIsRefused) {
  constexpr ErrorCode invalid = ErrorCode::invalid_argument;
  const AnyView view = image.view();
  FileSink rows(folder / "a.png", image.type(), image.shape());
  EXPECT_TRUE(throws(invalid, {"forwards", "row 0"}, [&] { rows.write(view.row(1)); }));
  EXPECT_TRUE(throws(invalid, {"dense"}, [&] { rows.write(view.tile({0, 0, 0}, {2, 2, 3})); }));
  EXPECT_TRUE(throws(ErrorCode::out_of_range, {"u8[40, 30, 3]"}, [&] {
    rows.write(view.placed_at({1, 0, 0}));
  }));
  rows.write(view);
  rows.commit();
  EXPECT_TRUE(throws(invalid, {"finished"}, [&] { rows.write(view); }));
  FileSource source(folder / "a.png");
  EXPECT_TRUE(throws(invalid, {"forwards"}, [&] { source.read(view.row(1)); }));
  FileSink tiles(folder / "a.tif", image.type(), image.shape(), {.tile = 16});
  EXPECT_TRUE(throws(invalid, {"blocks"}, [&] { tiles.write(view.row(0)); }));
}

}  // namespace
}  // namespace mullion::test
