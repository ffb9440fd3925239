// Runs that lack memory or disk, or are interrupted.
#include <bit>
#include <chrono>
#include <csignal>
#include <thread>

#include "mullion/interop/tensor_file.h"
#include "tests/cli/command.h"

namespace mullion::test {
namespace {

std::string pad_rows_by(const std::string& rows, const std::string& out) {
  return R"({"op": "pad", "in": ["x"], "mode": "wrap", "axes": [0], "pads": [[0, )" + rows +
         R"(]], "out": [")" + out + "\"]}";
}

// Waits until the process has mapped a file of this folder, which it does as it starts to run.
bool has_started_writing(pid_t process, const std::filesystem::path& folder) {
  for (int attempt = 0; attempt < 10'000; ++attempt) {
    const std::string maps = content_of("/proc/" + std::to_string(process) + "/maps");
    if (occurrences(maps, folder.filename().native()) > 0) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return false;
}

// A limit on the size of files fails a write as a full disk does.
TEST_F(Command, AFullDiskLeavesEveryEarlierFileWhole) {
  folder.write("x2.npy", "old");
  folder.write("y.npy", "old");
  for (const char* rows : {"10000", "1000000"}) {  // Written, and mapped.
    write_graph(pad_rows_by("1", "x2") + "," + pad_rows_by(rows, "y"), R"("x2", "y")");
    EXPECT_TRUE(
        ended(mullion("run g.json --input x=x.npy --output-dir .", "ulimit -f 16"), 1, {"y.npy"}));
    EXPECT_EQ(content_of(folder / "x2.npy") + content_of(folder / "y.npy"), "oldold");
    EXPECT_EQ(files_in(folder.path()), (Names{"g.json", "x.npy", "x2.npy", "y.npy"}));
  }
}

TEST_F(Command, AFullStandardOutputIsAFailure) {
  EXPECT_TRUE(ended(mullion("plan g.json --json >out", "ulimit -f 0"), 1));
}

TEST_F(Command, AnInterruptLeavesNoPartialOutput) {
  // Tiles of one element, with a long window, take minutes.
  write_graph(pad_rows_by("2000000", "p") + R"(, {"op": "pool", "in": ["p"], "out": ["y"],
              "kind": "mean", "size": [2001], "axes": [0], "border": "edge"})");
  folder.write("y.npy", "old");
  for (const int signal : {SIGTERM, SIGKILL}) {
    const pid_t process =
        start("run g.json --input x=x.npy --output-dir . --schedule stepwise --tile 1,1");
    EXPECT_TRUE(has_started_writing(process, folder.path()));
    ::kill(process, signal);
    EXPECT_TRUE(ended(finish(process), -signal));
    EXPECT_EQ(content_of(folder / "y.npy"), "old");
    EXPECT_EQ(files_in(folder.path()), (Names{"g.json", "x.npy", "y.npy"}));
  }
}

// Waits until a file has been written in full under its hidden name.
bool has_a_hidden_file(const std::filesystem::path& folder) {
  for (int attempt = 0; attempt < 10'000; ++attempt) {
    if (files_in(folder)[0].starts_with(".mullion")) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return false;
}

// Opening a pipe that nobody reads is a step that never ends. Encoding is one that takes long.
TEST_F(Command, AnInterruptDoesNotWaitForTheStepThatIsUnderWay) {
  write_graph(pad_rows_by("1", "a") + R"(, {"op": "cast", "in": ["x"], "out": ["b"], "to": "u8"},
              {"op": "pad", "in": ["b"], "out": ["y"], "pads": [[0, 9000], [0, 9000]], "mode": "wrap"})",
              R"("a", "y")");
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) {
    std::signal(signal, SIG_DFL);  // A shell ignores some in what it starts in the background.
    const pid_t process =
        start("run g.json --input x=x.npy --output-dir . --output y=y.png --trace pipe",
              "{ test -p pipe || mkfifo pipe; }");
    EXPECT_TRUE(has_a_hidden_file(folder.path()));
    ::kill(process, signal);
    EXPECT_TRUE(ended(finish(process), -signal));
    EXPECT_EQ(files_in(folder.path()), (Names{"g.json", "pipe", "x.npy"}));
  }
}

TEST_F(Command, AnInputThatIsShortenedDuringTheRunIsNamed) {
  TensorWriter(folder / "x.npy", DType::f32, {1 << 20}).commit();
  folder.write("g.json", R"({"version": 1, "outputs": ["y"],
      "inputs": [{"name": "x", "dtype": "f32", "shape": [1048576]}, {"name": "k", "dtype": "f32", "shape": []}],
      "ops": [{"op": "add", "in": ["x", "k"], "out": ["y"]}]})");
  save_tensor(folder / "k.npy", Tensor(DType::f32, {}).view());
  // The command has mapped x by the time that it opens the pipe.
  const Outcome outcome =
      mullion("run g.json --input x=x.npy --input k=pipe --output-dir .",
              "mkfifo pipe && (timeout 20 sh -c '{ : >x.npy; cat k.npy; } >pipe' &)");
  EXPECT_TRUE(ended(outcome, 1, {"\"x.npy\"", "shortened"}));
  EXPECT_EQ(files_in(folder.path()), (Names{"g.json", "k.npy", "pipe", "x.npy"}));
}

TEST_F(Command, ACommandThatFailsWhileItWritesReplacesNoFile) {
  for (const char* name : {"y.npy", "t.json"}) folder.write(name, "old");
  const std::string run = "run g.json --input x=x.npy --output-dir . --trace ";
  EXPECT_TRUE(ended(mullion(run + "/dev/full"), 1, {"/dev/full"}));
  EXPECT_TRUE(ended(mullion(run + "t.json --output y=full.npy", "ln -s /dev/full full.npy"), 1,
                    {"full.npy"}));
  EXPECT_TRUE(ended(mullion("plan g.json --save-graph t.json --html /dev/full"), 1, {"/dev/full"}));
  EXPECT_EQ(content_of(folder / "y.npy") + content_of(folder / "t.json"), "oldold");
  EXPECT_EQ(files_in(folder.path()), (Names{"full.npy", "g.json", "t.json", "x.npy", "y.npy"}));
}

TEST_F(Command, ARunThatCannotFitSaysHowMuchItNeeds) {
  write_graph(pad_rows_by("1099511627776", "p") + R"(, {"op": "reduce", "in": ["p"], "out": ["y"],
              "kind": "max", "axes": [0]})");
  for (const std::string command : {"run --input x=x.npy --output-dir o", "bench"}) {
    EXPECT_TRUE(ended(mullion(command + " g.json --schedule stepwise"), 1, {"12.0 TiB of memory"}));
  }
  EXPECT_FALSE(std::filesystem::exists(folder / "o"));
}

#ifndef MULLION_SANITIZED
TEST_F(Command, FilesLargerThanMemoryAreMapped) {
  constexpr std::int64_t side = 4096;  // 64 MiB.
  TensorWriter writer(folder / "x.npy", DType::f32, {side, side});
  View<float>(writer.view())(side - 1, 7) = 5;
  writer.commit();
  write_graph(R"({"op": "pad", "in": ["x"], "out": ["p"], "pads": [[1, 1], [1, 1]], "mode": "edge"},
                 {"op": "stencil", "in": ["p"], "out": ["y"], "weights": [[1], [1], [1]], "border": "edge"})",
              R"("y")", R"("dtype": "f32", "shape": [4096, 4096])");
  const auto last_row = [&](std::int64_t column) {
    const Tensor y = load_tensor(folder / "y.npy");
    return y.view<float>().at({side + 1, column});
  };
  const std::string flags = " --output-dir . --threads 2";
  const std::string limit = "ulimit -d 49152 && export TMPDIR=.";
  ASSERT_TRUE(ended(mullion("run g.json --input x=x.npy" + flags, limit), 0));
  EXPECT_EQ(last_row(8), 15);

  std::fstream(folder / "x.npy").seekp(21).put('>');  // The byte order.
  ASSERT_TRUE(ended(mullion("run g.json --input x=x.npy" + flags, limit), 0));
  EXPECT_EQ(last_row(8), 3 * std::bit_cast<float>(0x0000A040));
}
#endif

}  // namespace
}  // namespace mullion::test
