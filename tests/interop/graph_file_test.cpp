#include "mullion/interop/graph_file.h"

#include <gtest/gtest.h>

#include <bit>
#include <limits>
#include <locale>

#include "tests/interop/folder.h"
#include "tests/support/errors.h"
#include "tests/support/run.h"

namespace mullion::test {
namespace {

constexpr const char* clean_graph = R"({"version": 1,
 "inputs": [{"name": "image", "dtype": "f32", "shape": [3]}],
 "constants": [{"name": "bias", "dtype": "f32", "shape": [1], "values": [0.5]}],
 "ops": [{"op": "pad", "in": ["image"], "out": ["padded"], "pads": [[2, 1]], "mode": "edge"},
         {"op": "add", "in": ["padded", "bias"], "out": ["y"]}],
 "outputs": ["y"]})";

std::string edited(std::string_view old, std::string_view with) {
  return replaced(clean_graph, old, with);
}

void expect_clean_result(const std::string& json) {
  EXPECT_EQ(run_graph<float>(parse_graph(json), {{1, 2, 3}}),
            (std::vector<float>{1.5, 1.5, 1.5, 2.5, 3.5, 3.5}))
      << json;
}

testing::AssertionResult graph_refused(const std::string& json,
                                       std::initializer_list<std::string_view> words,
                                       ErrorCode code = ErrorCode::bad_file) {
  return throws(code, words, [&] { parse_graph(json); });
}

std::string with_line_ends(std::string_view line_end, std::string_view json = clean_graph) {
  std::string result;
  for (const char letter : json) result += letter == '\n' ? line_end : std::string_view(&letter, 1);
  return result;
}

std::string constant_graph(std::string_view dtype, std::string_view shape,
                           std::string_view values) {
  return R"({"version": 1, "constants": [{"name": "c", "dtype": ")" + std::string(dtype) +
         R"(", "shape": )" + std::string(shape) + R"(, "values": )" + std::string(values) +
         R"(}], "outputs": ["c"]})";
}

TEST(GraphFile, ReadsAnyEncodingAndLineEnds) {
  expect_clean_result(clean_graph);
  expect_clean_result("\xEF\xBB\xBF" + with_line_ends("\r\n") + "\r\n\r\n");
  expect_clean_result(with_line_ends("\r"));
  std::string utf16 = "\xFF\xFE";
  for (const char letter : std::string_view(clean_graph)) utf16 += {letter, '\0'};
  expect_clean_result(utf16);
}

TEST(GraphFile, ReadsItAsPeopleTypeIt) {
  expect_clean_result("// A {title\n" + with_line_ends(" /* \"[ */ // note\n"));
  expect_clean_result(edited("[3]", "[3.0]"));
  expect_clean_result(edited("[[2, 1]]", "[[2.00, 1e0]]"));
  expect_clean_result(edited("\"f32\"", "\"Float32\""));
  expect_clean_result(edited("\"pad\"", "\"PAD\""));
  expect_clean_result(edited("\"edge\"", "\"Edge\""));
}

TEST(GraphFile, ASyntaxErrorGivesLineAndColumn) {
  for (const char* line_end : {"\n", "\r\n", "\r"}) {
    EXPECT_TRUE(graph_refused(with_line_ends(line_end, edited("[3]", "[3;]")),
                              {"line 2, column 58", "not valid JSON"}));
  }
  EXPECT_TRUE(graph_refused(edited("[3]", "[3,]"), {"line 2", "remove the comma"}));
  EXPECT_TRUE(graph_refused(edited("0.5", "1NaN"), {"line 3", "not valid JSON"}));
  EXPECT_TRUE(graph_refused(std::string("```json\n") + clean_graph, {"line 1", "```json"}));
  EXPECT_TRUE(graph_refused(edited("\"y\"", "'y'"), {"line 5", "double quotes"}));
  EXPECT_TRUE(graph_refused("", {"empty"}));
  EXPECT_TRUE(graph_refused(clean_graph + std::string("\0{}", 3), {"zero byte"}));
}

TEST(GraphFile, EveryTruncationIsRefused) {
  const std::string whole = with_line_ends("\r\n");
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_TRUE(graph_refused(whole.substr(0, size), {})) << size;
  }
}

TEST(GraphFile, AMisspellingSuggestsTheNearestName) {
  constexpr ErrorCode invalid = ErrorCode::invalid_argument;
  EXPECT_TRUE(graph_refused(edited("\"dtype\"", "\"dtpye\""), {"dtpye", "mean \"dtype\""}));
  EXPECT_TRUE(graph_refused(edited("\"out\"", "\"outs\""), {"outs", "mean \"out\""}));
  EXPECT_TRUE(graph_refused(edited("[\"image\"]", "[\"imgae\"]"),
                            {"line 4", "pad \"padded\"", "imgae", "mean \"image\""}));
  EXPECT_TRUE(graph_refused(edited("\"pad\"", "\"padd\""), {"line 4", "mean \"pad\""}, invalid));
  EXPECT_TRUE(graph_refused(edited("\"mode\"", "\"mdoe\""), {"mdoe", "mean \"mode\""}, invalid));
}

TEST(GraphFile, RefusesWhatIsAmbiguousOrImpossible) {
  EXPECT_TRUE(graph_refused(edited("\"mode\"", "\"pads\""), {"\"pads\" is repeated"}));
  EXPECT_TRUE(graph_refused(edited("[\"y\"]", "[\"bias\"]"), {"\"bias\" is defined twice"}));
  EXPECT_TRUE(graph_refused(edited("[\"image\"]", "[\"y\"]"), {"cycle", "\"padded\"", "\"y\""}));
  EXPECT_TRUE(graph_refused(edited("[3]", "[3.5]"), {"\"image\"", "whole number", "3.5"}));
  EXPECT_TRUE(graph_refused(edited("[0.5]", "[1, 2]"), {"\"bias\"", "needs 1", "has 2"}));
  EXPECT_TRUE(graph_refused(edited("\"version\": 1,", ""), {"\"version\" is missing"}));
  EXPECT_TRUE(graph_refused(edited("1,", "2, \"new\": 0,"), {"version 2"}, ErrorCode::unsupported));
  EXPECT_TRUE(graph_refused(constant_graph("u8", "[1]", "[256]"), {"u8 cannot hold 256"}));
  EXPECT_TRUE(graph_refused(constant_graph("i64", "[]", "[-9223372036854775809]"), {"64 bits"}));
}

TEST(GraphFile, RefusesWhatIsPastALimit) {
  EXPECT_TRUE(graph_refused(std::string(100'000, '['), {"32"}, ErrorCode::limit));
  EXPECT_TRUE(graph_refused(edited("[3]", "[1,1,1,1,1,1,1,1,3]"), {"rank 9"}, ErrorCode::limit));
  EXPECT_TRUE(graph_refused(constant_graph("u8", "[1000000000000]", "[0]"), {"but has 1"}));
  std::string ops = "\"ops\": [";
  for (int i = 0; i < 999'999; ++i) ops += "{},";
  EXPECT_TRUE(graph_refused(edited("\"ops\": [", ops), {"1,000,000"}, ErrorCode::limit));

  const Folder folder;
  std::filesystem::resize_file(folder.write("large.json", clean_graph), (256 << 20) + 1);
  EXPECT_TRUE(
      throws(ErrorCode::limit, {"large.json", "256"}, [&] { load_graph(folder / "large.json"); }));
}

TEST(GraphFile, IntegersAreExactTo64Bits) {
  const std::string json =
      constant_graph("u64", "[2]", "[18446744073709551615, 9007199254740993.0]");
  EXPECT_EQ(run_graph<std::uint64_t>(parse_graph(to_json(parse_graph(json))), {}),
            (std::vector<std::uint64_t>{18446744073709551615U, 9007199254740993}));
}

TEST(GraphFile, ReadsNanAndInfinityAsPythonWritesThem) {
  const auto saved = [](std::string_view values) {
    const std::string json = constant_graph("f64", "[4]", values);
    return to_json(
        parse_graph(replaced(replaced(json, "\"c\"", "\" NaN \""), "\"c\"", "\" NaN \"")));
  };
  const std::string json = saved("[NaN, -Infinity,0.0,Infinity]");
  EXPECT_EQ(json, saved(R"(["nan", "-inf", 0, "inf"])"));
  EXPECT_EQ(occurrences(json, "\" NaN \""), 2);
}

TEST(GraphFile, ConstantsMayBeNested) {
  EXPECT_EQ(run_graph<int>(parse_graph(constant_graph("i32", "[2, 2]", "[[1, 2], [3, 4]]")), {}),
            (std::vector<int>{1, 2, 3, 4}));
  EXPECT_TRUE(graph_refused(constant_graph("i32", "[2, 2]", "[[1, 2, 3], [4]]"), {"axis 1"}));
}

TEST(GraphFile, SavedFloatsKeepTheirBits) {
  using Limits = std::numeric_limits<float>;
  const std::vector<float> values = {
      0.1F,          -0.0F,   1 / 3.0F, Limits::denorm_min(), Limits::max(),
      Limits::min(), 0x1p63F, -0x1p63F, -Limits::infinity(),  Limits::quiet_NaN()};
  Graph graph;
  graph.output(graph.constant("c", View<const float>(values.data(), {std::ssize(values)})));
  const std::vector<float> loaded = run_graph<float>(parse_graph(to_json(graph)), {});
  for (std::size_t i = 0; i < values.size(); ++i) {
    EXPECT_EQ(std::bit_cast<std::uint32_t>(loaded.at(i)), std::bit_cast<std::uint32_t>(values[i]));
  }
}

TEST(GraphFile, AGraphBuiltInCodeSavesInAnyLocale) {
  struct German : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  const std::string name = "a \"b\"\\\n\xC3\xA9";
  Graph graph;
  const Value x = graph.input<float>(name, {2000});
  graph.output("y", 1234.5 - stencil(slice(x, {{1997}}), {2}, {0.5, 2}, Border::wrap()));
  const Folder folder;
  const std::locale before = std::locale::global(std::locale(std::locale(), new German));
  save_graph(folder / "g.json", graph);
  const Graph loaded = load_graph(folder / "g.json");
  std::locale::global(before);
  EXPECT_EQ(loaded.inputs()[0].name(), name);
  EXPECT_EQ(run_graph<float>(loaded, {ramp<float>({2000})}),
            (std::vector<float>{-3759, -3760, -3762.5}));
  EXPECT_EQ(to_json(loaded), content_of(folder / "g.json"));
}

TEST(GraphFile, ABareKernelCannotBeSavedAndTheOldFileStays) {
  Graph graph;
  const Value x = graph.input<float>("x", {4});
  graph.output("y", apply<float>("mine", reads(x, relative({{0, 0}})),
                                 [](View<float>, View<const float>) {}));
  const Folder folder;
  const std::filesystem::path path = folder.write("g.json", "old");
  EXPECT_TRUE(
      throws(ErrorCode::unsupported, {"mine", "register_op"}, [&] { save_graph(path, graph); }));
  EXPECT_EQ(content_of(path), "old");
}

TEST(GraphFile, ReadsALongChainWrittenBackwards) {
  constexpr int length = 20'000;
  std::string json =
      R"({"version": 1, "inputs": [{"name": "t0", "dtype": "u8", "shape": [2]}], "ops": [)";
  for (int i = length; i > 0; --i) {
    json += R"({"op": "pad", "pads": [[0, 1]], "in": ["t)" + std::to_string(i - 1) +
            R"("], "out": ["t)" + std::to_string(i) + (i > 1 ? "\"]}," : "\"]}");
  }
  const Graph graph = parse_graph(json + R"(], "outputs": ["t20000"]})");
  EXPECT_EQ(graph.outputs()[0].shape(), Shape{2 + length});
}

TEST(GraphFile, ANullExtentTakesTheShapeThatIsGiven) {
  constexpr const char* file = R"({"version": 1, "outputs": ["x"],
      "inputs": [{"name": "x", "dtype": "u8", "shape": [null, 3]}]})";
  EXPECT_EQ(parse_graph(file, {{"x", {7, 3}}}).outputs().at(0).shape(), (Shape{7, 3}));
  EXPECT_TRUE(throws(ErrorCode::bad_file, {"line 2", "[?, 3]"}, [&] { parse_graph(file); }));
  EXPECT_TRUE(throws(ErrorCode::bad_file, {"[?, 3]", "[7]"}, [&] {
    parse_graph(file, {{"x", {7}}});
  }));
}

}  // namespace
}  // namespace mullion::test
