// --box, --memory and null extents.
#include <sys/stat.h>

#include <csignal>
#include <limits>

#include "tests/cli/command.h"
#include "tests/interop/streams/boxes.h"

namespace mullion::test {
namespace {

using Floats = std::vector<float>;

constexpr const char* any_photo = R"("dtype": "u8", "shape": [null, null, 3])";
constexpr const char* blur_photo =
    R"({"op": "pool", "in": ["x"], "out": ["y"], "kind": "max", "size": [5, 3], "axes": [0, 1], "border": "reflect"})";

TEST_F(Command, ANullExtentComesFromTheInputOrTheShape) {
  write_graph(R"({"op": "neg", "in": ["x"], "out": ["y"]})", R"("y")",
              R"("dtype": "f32", "shape": [null, 3])");
  ASSERT_TRUE(ended(mullion("run g.json --input x=pipe --output-dir .",
                            "mkfifo pipe && (timeout 20 cp x.npy pipe &)"),
                    0));
  EXPECT_EQ(floats_in("y.npy"), (Floats{0, -1, -2, -3, -4, -5}));
  EXPECT_GT(occurrences(mullion("plan g.json --input x=x.npy").out, "f32[2, 3]"), 0);
  EXPECT_GT(occurrences(mullion("plan g.json --shape x=9,3").out, "f32[9, 3]"), 0);
  EXPECT_TRUE(ended(mullion("plan g.json"), 2, {"\"x\"", "[?, 3]", "--shape"}));
  EXPECT_TRUE(ended(mullion("plan g.json --shape x=9,4"), 2, {"[?, 3]", "[9, 4]"}));
  EXPECT_TRUE(ended(mullion("plan g.json --shape x=9,3 --shape z=1"), 2, {"no input \"z\""}));
  EXPECT_TRUE(ended(mullion("run g.json --shape x=9,3 --input x=x.npy --output-dir ."), 2,
                    {"expected f32[9, 3]", "found f32[2, 3]"}));
  save_tensor(folder / "x.npy", Tensor(DType::f32, {3, 2}).view());
  EXPECT_TRUE(ended(mullion("plan g.json --input x=x.npy"), 2, {"expected f32[?, 3]"}));
}

TEST_F(Command, ABoxIsAllThatIsWrittenOfItsOutput) {
  write_graph(R"({"op": "roll", "in": ["x"], "out": ["y"], "shifts": [1]})", R"("y", "x")");
  const std::string run = "run g.json --input x=x.npy --output-dir o --box ";
  ASSERT_TRUE(ended(mullion(run + "y=1:2,0:2"), 0));
  EXPECT_EQ(load_tensor(folder / "o/y.npy").shape(), (Shape{1, 2}));
  EXPECT_EQ(floats_in("o/y.npy"), (Floats{5, 3}));
  EXPECT_EQ(content_of(folder / "o/x.npy"), content_of(folder / "x.npy"));
  ASSERT_TRUE(ended(mullion(run + "'y=:, 2:' --box x=1:1,: --memory 0.25GiB"), 0));
  EXPECT_EQ(floats_in("o/y.npy"), (Floats{1, 4}));
  EXPECT_EQ(load_tensor(folder / "o/x.npy").shape(), (Shape{0, 3}));
}

// The file is a hole of 40 GB but for one element.
TEST_F(Command, ABoxReadsOnlyWhatItRequires) {
  const std::string header = content_of(folder / "x.npy").substr(0, 128);
  const auto path =
      folder.write("x.npy", replaced(header, "(2, 3), }          ", "(100000, 100000), }"));
  const std::int64_t size = 128 + std::int64_t{4} * 100'000 * 100'000;
  std::fstream(path).seekp(size - 4).write("\0\0\x80\x3F", 4);
  write_graph(
      R"({"op": "stencil", "in": ["x"], "out": ["y"], "weights": [[2, 0], [0, 0]], "border": "wrap"})",
      R"("y")", R"("dtype": "f32", "shape": [null, null])");
  ASSERT_TRUE(ended(
      mullion("run g.json --input x=x.npy --output-dir . --box y=0:2,0:2", "ulimit -t 3"), 0));
  EXPECT_EQ(floats_in("y.npy"), (Floats{2, 0, 0, 0}));
}

TEST_F(Command, EveryFormatStreamsToTheBytesOfAWholeRun) {
  write_graph(blur_photo, R"("y")", any_photo);
  const Tensor photo = noise(DType::u8, {150, 130, 3});
  for (const std::string type : {"npy", "png", "jpg", "tif"}) {
    save_tensor(folder / ("x." + type), photo.view());
    const std::string run =
        "run g.json --quality 80 --compression LZW --tiff-tile 32 --input x=x.$t";
    ASSERT_TRUE(ended(mullion(run + " --output y=whole.$t", "t=" + type), 0));
    ASSERT_TRUE(ended(mullion(run + " --output y=parts.$t --memory 200M", "t=" + type), 0));
    EXPECT_TRUE(holds(folder / ("parts." + type), load_tensor(folder / ("whole." + type)).view()));
  }
  EXPECT_EQ(FileSource(folder / "parts.tif").format().block, (Shape{32, 32, 3}));
}

TEST_F(Command, AMistakeInABoxOrABudgetCreatesNothing) {
  const auto refused = [&](const std::string& flags,
                           std::initializer_list<std::string_view> words) {
    return ended(mullion("run g.json --input x=x.npy --output-dir o " + flags), 2, words);
  };
  EXPECT_TRUE(refused("--box y=0:2,1:5", {"\"y\"", "axis 1", "1:5", "<= 4"}));
  EXPECT_TRUE(refused("--box y=2:1,:", {"axis 0", "2:1"}));
  EXPECT_TRUE(refused("--box y=-1:,:", {"axis 0", "-1:2"}));
  for (const std::string box :
       {"0:1", "0:1,0:1,0:1", "0,1", "0:1,a:b", "0:99999999999999999999,:"}) {
    EXPECT_TRUE(refused("--box y=" + box, {"one LO:HI for each of the 2 axes"}));
  }
  EXPECT_TRUE(refused("--box p=:,:", {"--box", "no output \"p\""}));
  for (const std::string size : {"''", "0", "-4M", "64Q", "M", "nan", "1e3", "99999999999T"}) {
    EXPECT_TRUE(refused("--memory " + size, {"--memory"})) << size;
  }
  EXPECT_TRUE(refused("--memory 100K", {"100.0 KiB", "need"}));
  EXPECT_TRUE(refused("--memory 64M --trace t.json", {"--trace", "--memory"}));
  EXPECT_TRUE(refused("--compression zip", {"--compression"}));
  EXPECT_EQ(files_in(folder.path()), (Names{"g.json", "x.npy"}));
}

TEST_F(Command, AStreamThatFailsLeavesEarlierOutputsWhole) {
  write_graph(blur_photo, R"("y")", any_photo);
  save_tensor(folder / "x.png", noise(DType::u8, {300, 200, 3}).view());
  folder.write("y.tif", "old");
  const std::string run = "run g.json --input x=x.png --output y=y.tif --memory 200M";
  EXPECT_TRUE(ended(mullion(run, "ulimit -f 16"), 1, {"y.tif", "too large"}));
  std::filesystem::resize_file(folder / "x.png", 150'000);
  EXPECT_TRUE(ended(mullion(run), 2, {"x.png", "truncated"}));
  EXPECT_EQ(content_of(folder / "y.tif"), "old");
  EXPECT_EQ(files_in(folder.path()), (Names{"g.json", "x.npy", "x.png", "y.tif"}));
}

// The second output is a pipe, which holds the command up in the middle of its work.
TEST_F(Command, AnInterruptedStreamSaysSoAndReplacesNothing) {
  write_graph(blur_photo, R"("y", "x")", any_photo);
  save_tensor(folder / "x.npy", noise(DType::u8, {300, 200, 3}).view());
  folder.write("y.png", "old");
  ::mkfifo((folder / "pipe.npy").c_str(), 0600);
  const pid_t process =
      start("run g.json --input x=x.npy --output y=y.png --output x=pipe.npy --memory 200M");
  const std::ifstream unread(folder / "pipe.npy");
  ::kill(process, SIGTERM);
  EXPECT_TRUE(ended(finish(process), -SIGTERM, {"interrupted"}));
  EXPECT_EQ(content_of(folder / "y.png"), "old");
  EXPECT_EQ(files_in(folder.path()), (Names{"g.json", "pipe.npy", "x.npy", "y.png"}));
}

#ifndef MULLION_SANITIZED
// The constant takes 1 MB once it is read, and many times that while it is parsed.
TEST_F(Command, AGraphThatTookMoreThanTheMemoryToReadIsRefused) {
  std::string values = "0";
  for (int k = 1; k < 1'000'000; ++k) values += ",0";
  const std::string constant =
      R"({"name": "y", "dtype": "u8", "shape": [1000000], "values": [)" + values + "]}";
  folder.write("g.json", R"({"version": 1, "outputs": ["y"], "constants": [)" + constant + "]}");
  EXPECT_TRUE(ended(mullion("run g.json --output-dir o --memory 10M --threads 1"), 2,
                    {"10.0 MiB", "before any tensor is read"}));
}

// A field of the process's status, in KiB.
std::int64_t status_of(pid_t process, const std::string& field) {
  const std::string status = content_of("/proc/" + std::to_string(process) + "/status");
  return std::stoll(status.substr(status.find(field) + field.size()));
}

// A child's own figure would start from this program's. So the peak is read while the command is
// held up by a pipe: before it has a graph, and when it has all but written its output.
TEST_F(Command, ThePeakResidentSizeStaysWithinTheMemory) {
  constexpr std::int64_t side = 4000;
  write_graph(blur_photo, R"("y")", any_photo);
  save_tensor(folder / "x.tif", Tensor(DType::u8, {side, side, 3}).view());
  for (const char* name : {"pipe.json", "pipe.npy"}) ::mkfifo((folder / name).c_str(), 0600);
  const pid_t process =
      start("run pipe.json --input x=x.tif --output y=pipe.npy --memory 10M --threads 2");
  std::ofstream graph(folder / "pipe.json");
  const std::int64_t idle = status_of(process, "VmHWM:");
  graph << content_of(folder / "g.json");
  graph.close();
  std::ifstream output(folder / "pipe.npy");
  output.ignore(side * side * 3 - (256 << 10));
  EXPECT_LE(status_of(process, "VmHWM:") - idle, 10 << 10);
  output.ignore(std::numeric_limits<std::streamsize>::max());
  EXPECT_TRUE(ended(finish(process), 0));
}
#endif

}  // namespace
}  // namespace mullion::test
