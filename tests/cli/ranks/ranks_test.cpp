// `plan --ranks`, and `mullion-mpi` on real ranks.
#include <nlohmann/json.hpp>

#include "mullion/interop/tensor_file.h"
#include "tests/cli/command.h"

namespace mullion::test {
namespace {

constexpr const char* grid = R"("dtype": "f32", "shape": [40, 30])";
constexpr const char* smooth_and_sum = R"(
  {"op": "iterate", "in": ["x"], "out": ["y"], "count": 9, "body": {
    "inputs": [{"name": "u", "dtype": "f32", "shape": [40, 30]}], "outputs": ["v"],
    "ops": [{"op": "pool", "in": ["u"], "out": ["v"], "kind": "mean", "size": [3, 3], "border": "wrap"}]}},
  {"op": "reduce", "in": ["y"], "out": ["s"], "kind": "sum", "axes": [0, 1]})";

TEST_F(Command, PlanShowsTheBlocksAndTheMessagesOfRanks) {
  write_graph(
      R"({"op": "pool", "in": ["x"], "out": ["y"], "kind": "max", "size": [3, 1], "anchor": [2, 0], "border": "edge"})",
      R"("y")", R"("dtype": "f32", "shape": [4000, 10])");
  const Outcome outcome = mullion("plan g.json --ranks 4 --json");
  ASSERT_TRUE(ended(outcome, 0));
  const nlohmann::json ranks = nlohmann::json::parse(outcome.out).at("ranks");
  EXPECT_EQ(ranks.at("blocks").at("x").at(1).dump(), "[[1000,2000],[0,10]]");
  // Each rank but the first gets two rows from the one before it.
  EXPECT_EQ(ranks.at("exchanges").at(0).at("messages"), 3);
  EXPECT_EQ(ranks.at("exchanges").at(0).at("bytes"), 3 * 2 * 10 * 4);
  EXPECT_GT(occurrences(mullion("plan g.json --ranks 4").out, "[3000, 4000) x [0, 10)"), 0);
  EXPECT_TRUE(ended(mullion("plan g.json --ranks 0"), 2, {"--ranks"}));
}

#ifdef MULLION_MPIRUN

class CommandOnRanks : public Command {
 protected:
  CommandOnRanks() {
    write_graph(smooth_and_sum, R"("y", "s", "x")", grid);
    Tensor x(DType::f32, {40, 30});
    for (int k = 0; k < 1200; ++k) x.view<float>().data()[k] = static_cast<float>(k * k % 101);
    save_tensor(folder / "x.npy", x.view());
  }

  // `ranks` is a count, and may go on with a program for the first ranks.
  Outcome mpirun(const std::string& ranks, const std::string& arguments) const {
    return mullion("", "exec env " MULLION_MPIRUN " " + ranks + R"( "$0-mpi" )" + arguments);
  }
};

TEST_F(CommandOnRanks, WritesTheFilesOfOneProcess) {
  for (const std::string flags : {"", " --box y=3:29,5:6 --box x=37:38,9:10"}) {
    ASSERT_TRUE(ended(mullion("run g.json --input x=x.npy --output-dir one" + flags), 0));
    ASSERT_TRUE(ended(mpirun("3", "run g.json --input x=x.npy --output-dir all" + flags), 0));
    EXPECT_EQ(files_in(folder / "all"), (Names{"s.npy", "x.npy", "y.npy"}));
    EXPECT_EQ(content_of(folder / "all/x.npy"), content_of(folder / "one/x.npy"));
    EXPECT_EQ(content_of(folder / "all/y.npy"), content_of(folder / "one/y.npy"));
    EXPECT_EQ(content_of(folder / "all/s.npy"), content_of(folder / "one/s.npy"));
  }
}

TEST_F(CommandOnRanks, AllEndWithOneMessageAndLeaveTheOutputsAlone) {
  std::filesystem::create_directory(folder / "o");
  folder.write("o/y.npy", "earlier");
  folder.write("cut.npy", content_of(folder / "x.npy").substr(0, 1000));
  folder.write("other.json", replaced(content_of(folder / "g.json"), "wrap", "edge"));
  const std::string first = R"(2 "$0-mpi" run g.json --input x=x.npy --output-dir o : -n 1)";

  const Outcome cut = mpirun(first, "run g.json --input x=cut.npy --output-dir o");
  EXPECT_TRUE(ended(cut, 2, {"rank 2", "cut.npy"}));
  EXPECT_EQ(occurrences(cut.err, "cut.npy"), 1);
  EXPECT_TRUE(ended(mpirun(first, "run other.json --input x=x.npy --output-dir o"), 2,
                    {"rank 2", "graph"}));
  EXPECT_TRUE(ended(mpirun("2", "run g.json --input x=x.npy --output-dir o --output y=o/y.tif"), 2,
                    {".npy"}));
  EXPECT_EQ(files_in(folder / "o"), Names{"y.npy"});
  EXPECT_EQ(content_of(folder / "o/y.npy"), "earlier");
}

#endif

}  // namespace
}  // namespace mullion::test
