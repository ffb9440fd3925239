#include <cmath>

#include "mullion/interop/tensor_file.h"
#include "tests/cli/command.h"
#include "tests/interop/elements.h"

namespace mullion::test {
namespace {

using Floats = std::vector<float>;

Floats doubled_with_edge() { return {0, 0, 2, 4, 6, 6, 8, 10}; }

TEST_F(Command, RunWritesEachOutputUnderEverySchedule) {
  for (const std::string flags : {"", "--schedule stepwise", "--schedule ALIASED --threads 5",
                                  "--schedule fused --tile 9,1,2", "--checked"}) {
    const Outcome outcome = mullion("run g.json --input x=x.npy --output-dir a/b " + flags);
    ASSERT_TRUE(ended(outcome, 0));
    EXPECT_EQ(outcome.out + outcome.err, "");
    EXPECT_EQ(floats_in("a/b/y.npy"), doubled_with_edge());
    EXPECT_EQ(files_in(folder / "a/b"), Names{"y.npy"});
    std::filesystem::remove_all(folder / "a");
  }
}

TEST_F(Command, RunReadsAPipe) {
  ASSERT_TRUE(ended(mullion("run g.json --input x=pipe --output y=y.npy",
                            "mkfifo pipe && (timeout 20 cp x.npy pipe &)"),
                    0));
  EXPECT_EQ(floats_in("y.npy"), doubled_with_edge());
}

TEST_F(Command, AnOutputsNameCannotLeaveTheFolder) {
  write_graph(R"({"op": "split", "in": ["x"], "out": ["../é %", "a=b"], "axis": 0, "count": 2})",
              R"("../é %", "a=b", "x")");
  ASSERT_TRUE(ended(mullion("run g.json --input x=x.npy --output-dir o --output a=b=c=d.npy"), 0));
  EXPECT_EQ(files_in(folder / "o"), (Names{"..%2F%C3%A9%20%25.npy", "x.npy"}));
  EXPECT_EQ(floats_in("c=d.npy"), (Floats{3, 4, 5}));
  EXPECT_EQ(content_of(folder / "o/x.npy"), content_of(folder / "x.npy"));
}

TEST_F(Command, RunGoesFromImageToImage) {
  const std::uint8_t pixels[] = {1, 2, 3, 4, 5, 6};
  save_tensor(folder / "x.png", View<const std::uint8_t>(pixels, {1, 2, 3}));
  write_graph(R"({"op": "roll", "in": ["x"], "out": ["y"], "shifts": [1], "axes": [1]})", R"("y")",
              R"("dtype": "u8", "shape": [1, 2, 3])");
  ASSERT_TRUE(ended(mullion("run g.json --input x=x.png --output y=y.png"), 0));
  EXPECT_TRUE(content_of(folder / "y.png").starts_with("\x89PNG"));
  EXPECT_EQ(elements_of<std::uint8_t>(load_tensor(folder / "y.png")),
            (std::vector<std::uint8_t>{4, 5, 6, 1, 2, 3}));
}

TEST_F(Command, RunTakesFortranOrder) {
  folder.write("f.npy", replaced(content_of(folder / "x.npy"), "False", "True "));
  ASSERT_TRUE(ended(mullion("run g.json --input x=f.npy --output y=y.npy"), 0));
  EXPECT_EQ(floats_in("y.npy"), (Floats{0, 0, 4, 8, 2, 2, 6, 10}));
}

TEST_F(Command, RunNeverChangesAnInputFile) {
  for (const std::int64_t size : {4, 300'000}) {  // Read, and mapped.
    const Floats ones(size, 1);
    save_tensor(folder / "x.npy", View<const float>(ones.data(), {size}));
    const std::string input =
        R"("dtype": "f32", "donate": true, "shape": [)" + std::to_string(size) + "]";
    const std::string negate = R"({"op": "neg", "in": ["x"], "out": ["n"]})";
    write_graph(negate, R"("n")", input);
    ASSERT_TRUE(ended(mullion("run g.json --input x=x.npy --output-dir ."), 0));
    EXPECT_EQ(floats_in("n.npy"), Floats(size, -1));
    write_graph(
        negate + R"(, {"op": "reduce", "in": ["n"], "out": ["y"], "kind": "max", "axes": [0]})",
        R"("y")", input);
    ASSERT_TRUE(ended(mullion("run g.json --input x=x.npy --output-dir . --schedule aliased"), 0));
    EXPECT_EQ(floats_in("y.npy"), Floats{-1});
    EXPECT_TRUE(ended(mullion("run g.json --input x=x.npy --output y=./x.npy"), 2, {"input file"}));
    EXPECT_EQ(floats_in("x.npy"), ones);
  }
}

TEST_F(Command, CheckedPoisonsInvalidElements) {
  write_graph(
      R"({"op": "stencil", "in": ["x"], "out": ["y"], "weights": [1, 1, 1], "border": "undefined"})");
  ASSERT_TRUE(ended(mullion("run g.json --input x=x.npy --output-dir . --checked"), 0));
  const Floats y = floats_in("y.npy");
  EXPECT_TRUE(std::isnan(y[0]));
  EXPECT_EQ(y[1], 3);
}

TEST_F(Command, TraceWritesASpanForEachStep) {
  ASSERT_TRUE(ended(
      mullion("run g.json --input x=x.npy --output-dir . --schedule stepwise --trace t.json"), 0));
  EXPECT_EQ(occurrences(content_of(folder / "t.json"), R"("cat": "step")"), 2);
}

TEST_F(Command, AMistakeExitsWith2AndCreatesNothing) {
  const auto refused = [&](const std::string& arguments,
                           std::initializer_list<std::string_view> words) {
    return ended(mullion(arguments), 2, words);
  };
  const std::string run = "run g.json --output-dir o --input x=x.npy ";
  EXPECT_TRUE(refused("", {"run, plan, bench or tune"}));
  EXPECT_TRUE(refused("bensh g.json", {"mean \"bench\""}));
  EXPECT_TRUE(refused("plan none.json", {"none.json", "No such file"}));
  EXPECT_TRUE(refused("plan .", {"folder"}));
  EXPECT_TRUE(refused("run g.json --output-dir o", {"\"x\"", "f32[2, 3]", "--input"}));
  EXPECT_TRUE(refused("run g.json --input x=x.npy", {"\"y\"", "--output-dir"}));
  EXPECT_TRUE(refused("run g.json --output-dir o --input x=g.json", {"\"x\"", "not a .npy"}));
  EXPECT_TRUE(refused("run g.json --input x=x.npy --output-dir g.json", {"g.json"}));
  EXPECT_TRUE(refused(run + "--input x=x.npy", {"twice"}));
  EXPECT_TRUE(refused(run + "--input z=x.npy", {"no input \"z\""}));
  EXPECT_TRUE(refused(run + "--output y=y.png", {"PNG", "f32[2, 4]"}));
  EXPECT_TRUE(refused(run + "--trace o/y.npy", {"twice"}));
  EXPECT_TRUE(refused(run + "--thread 2", {"mean \"--threads\""}));
  EXPECT_TRUE(refused(run + "--threads 0", {"--threads"}));
  EXPECT_TRUE(refused(run + "--tile 4,0", {"--tile", "4,0"}));
  EXPECT_TRUE(refused(run + "--schedule fuse", {"mean \"fused\""}));
  write_graph("", R"("x")", R"("dtype": "f64", "shape": [3, 2])");
  EXPECT_TRUE(refused(run, {"\"x\"", "expected f64[3, 2]", "found f32[2, 3]"}));
  EXPECT_EQ(files_in(folder.path()), (Names{"g.json", "x.npy"}));
}

TEST_F(Command, AnOpenDescriptorIsWrittenToAndNeverReplaced) {
  const std::string run = "run g.json --input x=x.npy --output-dir . --trace ";
  for (const char* place : {"/dev/stdout >>log", "/dev/stderr 2>>log", "/dev/fd/5 5>>log"}) {
    folder.write("log", "earlier\n");
    ASSERT_TRUE(ended(mullion(run + place), 0));
    EXPECT_TRUE(content_of(folder / "log").starts_with("earlier\n{")) << place;
  }
  EXPECT_TRUE(ended(mullion(run + "/dev/stdout >>x.npy"), 2, {"input file"}));
  const Outcome both = mullion("plan g.json --save-graph /dev/stdout");
  EXPECT_TRUE(both.out.starts_with("{") && occurrences(both.out, "Planned in") == 1) << both.out;
}

TEST_F(Command, ADanglingLinkIsFollowedAndAReadOnlyFileRefused) {
  const std::string run = "run g.json --input x=x.npy --output-dir o";
  ASSERT_TRUE(ended(mullion(run, "ln -s real o"), 0));
  ASSERT_TRUE(ended(mullion(run, "ln -sf ../kept.npy real/y.npy"), 0));
  EXPECT_EQ(floats_in("kept.npy"), doubled_with_edge());
  folder.write("kept.npy", "old");
  EXPECT_TRUE(ended(mullion(run, "chmod a-w kept.npy"), 2, {"y.npy", "read-only"}));
  EXPECT_EQ(content_of(folder / "kept.npy"), "old");
}

TEST_F(Command, UprightTurnsAnInputImage) {
  const std::uint8_t pixels[] = {1, 2, 3, 4, 5, 6};
  save_tensor(folder / "x.png", View<const std::uint8_t>(pixels, {2, 3}));
  // A chunk of Exif with orientation 6, after the header. Its checksum matters to no pixel.
  constexpr char chunk[] =
      "\0\0\0\x16"
      "eXIf"
      "MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0\6\0\0"
      "sum.";
  folder.write("x.png", content_of(folder / "x.png").insert(33, chunk, sizeof(chunk) - 1));
  write_graph("", R"("x")", R"("dtype": "u8", "shape": [3, 2])");
  const std::string run = "run g.json --input x=x.png --output-dir o";
  EXPECT_TRUE(ended(mullion(run), 2, {"orientation", "--upright"}));
  ASSERT_TRUE(ended(mullion(run + " --upright"), 0));
  EXPECT_EQ(elements_of<std::uint8_t>(load_tensor(folder / "o/x.npy")),
            (std::vector<std::uint8_t>{4, 1, 5, 2, 6, 3}));
}

}  // namespace
}  // namespace mullion::test
