// Importing whole models: inputs, folding, stored tensors, users' ops, and what is refused.
#include <sys/stat.h>

#include <filesystem>

#include "mullion/interop/graph_file.h"
#include "mullion/kernels/registry.h"
#include "tests/interop/folder.h"
#include "tests/interop/onnx_model.h"

namespace mullion::test::onnx_files {
namespace {

constexpr std::int64_t float_code = 1;

Strings names_in(const std::vector<Value>& values) {
  Strings names;
  for (const Value& value : values) names.push_back(value.name());
  return names;
}

OnnxModel symbolic_sum() {
  OnnxModel model;
  model.input("a", float_code, {"N", "3"}).input("b", float_code, {"N", "1"});
  return model.node("Add", {"a", "b"}, {"y"}).output("y");
}

TEST(OnnxInputs, ASymbolIsSettledByAnyInputThatHasIt) {
  const std::string bytes = symbolic_sum().bytes();
  EXPECT_EQ(parse_onnx(bytes, {.shapes = {{"b", {5, 1}}}}).value("y").shape(), (Shape{5, 3}));
  const Tensor a(DType::f32, {2, 3});
  const Graph graph = parse_onnx(bytes, {.values = {{"a", a.view()}}});
  EXPECT_EQ(names_in(graph.inputs()), (Strings{"a", "b"}));
  EXPECT_EQ(graph.value("b").shape(), (Shape{2, 1}));
}

TEST(OnnxInputs, ShapesThatAreMissingOrAtOddsAreRefused) {
  const auto refused = [](const OnnxOptions& options,
                          std::initializer_list<std::string_view> words) {
    return refuses(symbolic_sum(), ErrorCode::invalid_argument, words, options);
  };
  EXPECT_TRUE(refused({}, {"\"a\"", "[\"N\", 3]", "--shape"}));
  EXPECT_TRUE(refused({.shapes = {{"a", {2, 4}}}}, {"\"a\"", "[2, 4]"}));
  EXPECT_TRUE(refused({.shapes = {{"a", {2, 3}}, {"b", {1, 1}}}}, {"\"N\"", "\"a\"", "\"b\""}));
  EXPECT_TRUE(refused({.shapes = {{"c", {2}}}}, {"no input \"c\""}));
}

TEST(OnnxInputs, OneThatFixesAShapeBecomesAConstant) {
  OnnxModel model;
  model.input("x", counting({3})).input("pads", ints({0, 0}));
  model.node("Pad", {"x", "pads"}, {"y"}).output("y");
  const Tensor pads = ints({1, 2}).tensor();
  const Graph graph = parse_onnx(model.bytes(), {.values = {{"pads", pads.view()}}});
  EXPECT_EQ(names_in(graph.inputs()), Strings{"x"});
  EXPECT_EQ(graph.value("y").shape(), Shape{6});
  EXPECT_TRUE(refuses(model, ErrorCode::invalid_argument, {"\"pads\"", "--input"}));
  const Tensor wrong = floats({1, 2}).tensor();
  EXPECT_TRUE(refuses(model, ErrorCode::invalid_argument, {"\"pads\"", "i64", "f32"},
                      {.values = {{"pads", wrong.view()}}}));
}

TEST(OnnxInputs, TheirShapesMayBecomeDataThroughOpsThatOnlyTheImportHas) {
  OnnxModel model;
  model.input("x", ints({10, 20, 30})).constant("zero", ints({0})).constant("one", ints({1}));
  model.node("Shape", {"x"}, {"n"}).node("Range", {"zero", "n", "one"}, {"grid"});
  model.node("Add", {"x", "grid"}, {"y"}).output("y");
  EXPECT_EQ(run_model(model, {{"x", ints({10, 20, 30})}})[0], ints({10, 21, 32}));
}

TEST(OnnxInputs, AScaleThatWasRoundedDownStillGivesTheExportersExtent) {
  OnnxModel model;
  model.input("x", counting({10, 14})).constant("scales", floats({0.7F, 9.0F / 14}));
  model.node("Resize", {"x", "", "scales"}, {"y"}).output("y");
  EXPECT_EQ(parse_onnx(model.bytes()).value("y").shape(), (Shape{7, 9}));
}

TEST(OnnxInputs, AnInitializerIsItsInputsDefault) {
  OnnxModel model;
  model.input("k", floats({0, 0}))
      .constant("k", floats({1, 2}))
      .node("Neg", {"k"}, {"y"})
      .output("y");
  EXPECT_EQ(run_model(model)[0], floats({-1, -2}));
  EXPECT_EQ(run_model(model, {{"k", floats({3, 4})}})[0], floats({-3, -4}));
}

TEST(OnnxOutputs, KeepTheirNamesAndOrderWhenTheyShareATensor) {
  OnnxModel model;
  model.input("x", counting({2})).constant("scalar_1", floats({7, 8}));
  model.node("Identity", {"n"}, {"same"}).node("Neg", {"x"}, {"n"});
  model.node("Identity", {"scalar_1"}, {"k"}).node("ConstantOfShape", {"s"}, {"zeros"});
  model.node("Shape", {"n"}, {"s"});
  const Strings names = {"same", "zeros", "x", "n", "k", "scalar_1"};
  for (const std::string& name : names) model.output(name);
  EXPECT_EQ(names_in(parse_onnx(model.bytes()).outputs()), names);
  EXPECT_EQ(run_model(model, {{"x", floats({1, 2})}}),
            (std::vector{floats({-1, -2}), floats({0, 0}), floats({1, 2}), floats({-1, -2}),
                         floats({7, 8}), floats({7, 8})}));
}

// Pads the last axis to a multiple of 4, in the roundabout way of an exporter.
OnnxModel exported_pad() {
  OnnxModel model(13);
  model.input("x", float_code, {"1", "W"}).constant("one", Data{DType::i64, {}, {1}});
  model.constant("zero", ints({0})).constant("two", ints({2})).constant("four", ints({4}));
  model.constant("back", ints({-1})).constant("far", ints({-99})).constant("pairs", ints({-1, 2}));
  model.node("Shape", {"x"}, {"shape"}).node("Gather", {"shape", "one"}, {"w"});
  model.node("Neg", {"w"}, {"minus"}).node("Mod", {"minus", "four"}, {"extra"});
  model.node("ConstantOfShape", {"two"}, {"rest"}, {tensor("value", ints({0}))});
  model.node("Concat", {"zero", "extra", "rest"}, {"all"}, {integer("axis", 0)});
  model.node("Reshape", {"all", "pairs"}, {"table"});
  model.node("Slice", {"table", "back", "far", "zero", "back"}, {"flipped"});
  model.node("Transpose", {"flipped"}, {"sides"}).node("Reshape", {"sides", "back"}, {"pads"});
  return model.node("Pad", {"x", "pads"}, {"y"}, {word("mode", "edge")}).output("y");
}

TEST(OnnxFolding, ShapeArithmeticLeavesNothingInTheGraph) {
  EXPECT_EQ(run_model(exported_pad(), {{"x", counting({1, 5})}})[0],
            floats({1, 8}, {0, 1, 2, 3, 4, 4, 4, 4}));
  const Graph graph = parse_onnx(exported_pad().bytes(), {.shapes = {{"x", {1, (1LL << 50) + 1}}}});
  EXPECT_EQ(names_in(graph.values()), (Strings{"x", "y"}));
  EXPECT_EQ(graph.value("y").shape(), (Shape{1, (1LL << 50) + 4}));
}

// The result of a node that fixes a shape.
std::vector<Exact> folded(const std::string& op, const std::vector<Data>& inputs,
                          const Strings& attributes = {}) {
  OnnxModel model;
  Strings names;
  for (const Data& input : inputs) {
    model.constant(names.emplace_back("k" + std::to_string(names.size())), input);
  }
  model.node(op, names, {"y"}, attributes).node("Cast", {"y"}, {"i"}, {integer("to", 7)});
  model.constant("table", counting({99})).node("Gather", {"table", "i"}, {"z"});
  return run_model(model.output("y").output("z"))[0].values;
}

TEST(OnnxFolding, HasComparisonsAndArithmetic) {
  using Values = std::vector<Exact>;
  EXPECT_EQ(folded("Equal", {ints({-1, 2}), ints({2})}), (Values{0, 1}));
  EXPECT_EQ(folded("Less", {ints({-1, 2, 3}), ints({2})}), (Values{1, 0, 0}));
  EXPECT_EQ(folded("Greater", {ints({-1, 2, 3}), ints({2})}), (Values{0, 0, 1}));
  EXPECT_EQ(folded("Where", {list_of(DType::boolean, {1, 0}), ints({5}), ints({6, 7})}),
            (Values{5, 7}));
  EXPECT_EQ(folded("Floor", {floats({-1.5, 1.5})}), (Values{-2, 1}));
  EXPECT_EQ(folded("Ceil", {floats({-1.5, 1.5})}), (Values{-1, 2}));
  EXPECT_EQ(folded("Mod", {ints({-7, 7}), ints({3, -3})}), (Values{2, -2}));
  EXPECT_EQ(folded("Mod", {ints({-7, 7}), ints({3, -3})}, {integer("fmod", 1)}), (Values{-1, 1}));
  EXPECT_EQ(folded("Range", {ints({9}), ints({2}), ints({-3})}), (Values{9, 6, 3}));
  EXPECT_EQ(folded("Range", {floats({0.5}), floats({2}), floats({0.75})}), (Values{0.5, 1.25}));
  EXPECT_EQ(folded("NonZero", {floats({2, 2}, {0, 7, 7, 7})}), (Values{0, 1, 1, 1, 0, 1}));
  EXPECT_EQ(folded("ReduceProd", {ints({2, 3, 4})}), Values{24});
  EXPECT_EQ(folded("Div", {ints({7, -7}), ints({2})}), (Values{3, -3}));
  EXPECT_TRUE(refuses({"ReduceProd", {counting({2})}}, {"ReduceProd", "not known at import"},
                      ErrorCode::unsupported));
}

TEST(OnnxFiles, AnImportedGraphCanBeSaved) {
  const Tensor x = counting({1, 5}).tensor();
  const OnnxOptions options{.values = {{"x", x.view()}}};
  const Graph graph = parse_onnx(exported_pad().bytes(), options);
  EXPECT_EQ(outputs_of(parse_graph(to_json(graph)), options), outputs_of(graph, options));
}

OnnxModel stored(const std::string& proto) { return OnnxModel().constant("k", proto).output("k"); }

TEST(OnnxTensors, ValuesMayBeInTypedFields) {
  const auto read = [](DType dtype, const std::string& values) {
    return run_model(stored(tensor_header(dtype, {2}) + values))[0].values;
  };
  using Values = std::vector<Exact>;
  EXPECT_EQ(read(DType::f32, field(4, bytes_of(1.5F) + bytes_of(-2.0F))), (Values{1.5, -2}));
  EXPECT_EQ(read(DType::f64, field(10, bytes_of(0.1) + bytes_of(3.0))), (Values{0.1, 3}));
  EXPECT_EQ(read(DType::i8, fields(5, Ints{-128, 127})), (Values{-128, 127}));
  EXPECT_EQ(read(DType::boolean, fields(5, Ints{1, 0})), (Values{1, 0}));
  EXPECT_EQ(read(DType::f16, fields(5, Ints{0x3c00, 0xc000})), (Values{1, -2}));
  EXPECT_EQ(read(DType::bf16, fields(5, Ints{0x3f80, 0xc000})), (Values{1, -2}));
  EXPECT_EQ(read(DType::i64, fields(7, Ints{-1, 1LL << 60})), (Values{-1, 0x1p60}));
  EXPECT_EQ(read(DType::u32, fields(11, Ints{0, 0xffffffff})), (Values{0, 0xffffffff}));
  EXPECT_EQ(read(DType::u64, fields(11, Ints{-1, 0})), (Values{0x1p64L - 1, 0}));
  EXPECT_TRUE(refuses(stored(tensor_header(DType::u8, {1}) + field(5, 256)), ErrorCode::bad_file,
                      {"\"k\"", "256"}));
}

OnnxModel sparse_pair(const Data& indices, const Ints& dims) {
  const std::string values = field(8, "k") + raw_tensor(floats({5, 6}));
  return OnnxModel()
      .add(15, field(1, values) + field(2, raw_tensor(indices)) + fields(3, dims))
      .output("k");
}

TEST(OnnxTensors, SparseOnesAreMadeDense) {
  const Data expected = floats({2, 2}, {0, 5, 6, 0});
  EXPECT_EQ(run_model(sparse_pair(ints({1, 2}), {2, 2}))[0], expected);
  EXPECT_EQ(run_model(sparse_pair({DType::i64, {2, 2}, {0, 1, 1, 0}}, {2, 2}))[0], expected);
  EXPECT_TRUE(refuses(sparse_pair(ints({1, 4}), {2, 2}), ErrorCode::bad_file, {"[4]"}));
}

class OnnxExternalData : public ::testing::Test {
 protected:
  OnnxExternalData() {
    std::filesystem::create_directories(folder / "model/parts");
    folder.write("model/parts/k.bin", "?" + bytes_of(1.0F) + bytes_of(2.0F));
    folder.write("outside.bin", bytes_of(3.0F) + bytes_of(4.0F));
  }

  static OnnxModel model_with(const std::map<std::string, std::string>& keys) {
    std::string proto = tensor_header(DType::f32, {2}) + field(14, 1);
    for (const auto& [key, value] : keys) proto += field(13, field(1, key) + field(2, value));
    return stored(proto);
  }
  Graph load(const std::map<std::string, std::string>& keys) const {
    return load_onnx(folder.write("model/m.onnx", model_with(keys).bytes()));
  }
  ::testing::AssertionResult refused(const std::map<std::string, std::string>& keys,
                                     std::string_view why) const {
    return throws(ErrorCode::bad_file, {"m.onnx", "\"k\"", why}, [&] { load(keys); });
  }

  Folder folder;
};

TEST_F(OnnxExternalData, IsReadAtItsOffset) {
  EXPECT_EQ(outputs_of(load({{"location", "parts/k.bin"}, {"offset", "1"}}))[0], floats({1, 2}));
  EXPECT_TRUE(refused({{"location", "parts/k.bin"}, {"offset", "2"}}, "the file has 9"));
  EXPECT_TRUE(refused({{"location", "parts/k.bin"}, {"offset", "-1"}}, "offset"));
  EXPECT_TRUE(refused({{"location", "parts/k.bin"}, {"length", "4"}}, "length is 4"));
  EXPECT_TRUE(refused({{"location", "lost.bin"}}, "lost.bin"));
}

TEST_F(OnnxExternalData, MustBeARegularFileInTheModelsFolder) {
  std::filesystem::create_symlink(folder / "outside.bin", folder / "model/link");
  std::filesystem::create_directory_symlink(folder.path(), folder / "model/up");
  for (const std::string& location :
       Strings{"../outside.bin", folder / "outside.bin", "link", "up/outside.bin"}) {
    EXPECT_TRUE(refused({{"location", location}}, "inside the model's folder")) << location;
  }
  ASSERT_EQ(::mkfifo((folder / "model/pipe").c_str(), 0600), 0);
  EXPECT_TRUE(refused({{"location", "pipe"}}, "regular file"));
  EXPECT_TRUE(refuses(model_with({{"location", "k.bin"}}), ErrorCode::bad_file, {"in memory"}));
}

TEST_F(OnnxExternalData, MayBeLinkedIntoTheFolderThatTheModelIsLinkedInto) {
  namespace fs = std::filesystem;
  fs::create_directory(folder / "snapshot");
  folder.write("model/1a2b", model_with({{"location", "k.bin"}, {"offset", "1"}}).bytes());
  fs::create_symlink("../model/1a2b", folder / "snapshot/m.onnx");
  fs::create_symlink("../model/parts/k.bin", folder / "snapshot/k.bin");
  EXPECT_EQ(outputs_of(load_onnx(folder / "snapshot/m.onnx"))[0], floats({1, 2}));
  fs::remove(folder / "snapshot/k.bin");
  fs::create_symlink("../outside.bin", folder / "snapshot/k.bin");
  EXPECT_TRUE(throws(ErrorCode::bad_file, {"inside the model's folder"},
                     [&] { load_onnx(folder / "snapshot/m.onnx"); }));
}

TEST(OnnxShapes, ExtentsNamedNoneNeedNotAgree) {
  OnnxModel model;
  model.input("x", 1, {"None", "None"}).input("z", 1, {"None"});
  model.node("Add", {"x", "z"}, {"y"}).output("y");
  EXPECT_EQ(run_model(model, {{"x", counting({2, 3})}, {"z", counting({3})}})[0],
            floats({2, 3}, {0, 2, 4, 3, 5, 7}));
  EXPECT_TRUE(refuses(model, ErrorCode::invalid_argument, {"\"z\"", "--shape"},
                      {.shapes = {{"x", {2, 3}}}}));
}

Strings branches(const OnnxModel& if_true, const OnnxModel& if_false) {
  return {if_true.branch("then_branch"), if_false.branch("else_branch")};
}

// "one" says whether the last extent of x is 1.
OnnxModel testing_its_last_extent() {
  OnnxModel model(13);
  model.input("x", 1, {"n", "m"}).constant("last", ints({1})).node("Shape", {"x"}, {"shape"});
  model.node("Gather", {"shape", "last"}, {"extent"}).node("Equal", {"extent", "last"}, {"one"});
  return model;
}

TEST(OnnxIf, AConditionOnShapesChoosesABranchAtImport) {
  OnnxModel squeezing;
  squeezing.constant("axes", ints({1})).node("Squeeze", {"x", "axes"}, {"r"}).output("r");
  OnnxModel model = testing_its_last_extent();
  model.node("If", {"one"}, {"s"},
             branches(squeezing, OnnxModel().node("Identity", {"x"}, {"r"}).output("r")));
  model.node("Neg", {"s"}, {"y"}).output("y").output("s");
  EXPECT_EQ(run_model(model, {{"x", floats({2, 1}, {1, 2})}}),
            (std::vector{floats({-1, -2}), floats({1, 2})}));
  EXPECT_EQ(run_model(model, {{"x", floats({1, 2}, {1, 2})}})[0], floats({1, 2}, {-1, -2}));
  EXPECT_EQ(parse_onnx(model.bytes(), {.shapes = {{"x", {5, 1}}}}).outputs()[0].shape(), Shape{5});
}

TEST(OnnxIf, BranchesNestAndMayFixAShape) {
  const auto giving = [](const Data& shape) {
    return OnnxModel().constant("r", shape).output("r");
  };
  OnnxModel inner;
  inner.node("Shape", {"x"}, {"r"})
      .node("Gather", {"r", "first"}, {"rows"})
      .constant("first", ints({0}));
  inner.node("GreaterOrEqual", {"rows", "extent"}, {"tall"});
  inner.node("If", {"tall"}, {"s"}, branches(giving(ints({-1})), giving(ints({1, 1, -1}))))
      .output("s");
  OnnxModel model = testing_its_last_extent();
  model.node("Not", {"one"}, {"wide"})
      .node("If", {"wide"}, {"s"}, branches(inner, giving(ints({1, -1}))));
  model.node("Reshape", {"x", "s"}, {"y"}).output("y");
  EXPECT_EQ(run_model(model, {{"x", counting({3, 2})}})[0], counting({6}));
  EXPECT_EQ(run_model(model, {{"x", counting({2, 3})}})[0], counting({1, 1, 6}));
  EXPECT_EQ(run_model(model, {{"x", counting({3, 1})}})[0], counting({1, 3}));
}

TEST(OnnxIf, OnlyTheBranchThatIsTakenMustBeSupported) {
  OnnxModel model = testing_its_last_extent();
  model
      .node("If", {"one"}, {"y"},
            branches(OnnxModel().node("Unheard", {"x"}, {"r"}).output("r"),
                     OnnxModel().node("Abs", {"x"}, {"r"}).output("r")))
      .output("y");
  EXPECT_EQ(run_model(model, {{"x", counting({2, 2})}})[0], counting({2, 2}));
  EXPECT_TRUE(refuses(model, ErrorCode::unsupported, {"Unheard"}, {.shapes = {{"x", {2, 1}}}}));
  EXPECT_TRUE(refuses(testing_its_last_extent().node("If", {"one"}, {"y"}).output("y"),
                      ErrorCode::bad_file, {"then_branch"}));
}

Kernel scale_kernel(OpArgs& args) {
  const auto factor = static_cast<float>(args.number("factor").to_double());
  const Value& x = args.input(0);
  return {.reads = {Read{}},
          .writes = {{.type = x.type(), .shape = x.shape()}},
          .run = [factor](const Call& call) {
            for (const std::int64_t i : call.tile[0])
              call.out<float>()(i) = factor * call.in<float>()(i);
          }};
}

TEST(OnnxUsersOps, AreFoundByTypeAndDomain) {
  static const bool registered = (register_op("OnnxTestScale", scale_kernel),
                                  register_op("org.example.Neg", scale_kernel), true);
  ASSERT_TRUE(registered);
  OnnxModel model;
  model.input("x", counting({3})).node("OnnxTestScale", {"x"}, {"t"}, {real("factor", 2)});
  model.node("Neg", {"t"}, {"y"}, {real("factor", 5)}, "org.example").output("y");
  EXPECT_EQ(run_model(model, {{"x", counting({3})}})[0], floats({0, 10, 20}));
  EXPECT_TRUE(refuses({"OnnxTestScale", {counting({3})}, {real("factor", 2), real("bias", 1)}},
                      {"\"bias\""}));
  EXPECT_TRUE(refuses({"Roll", {counting({3})}, {integers("shifts", {1})}}, {"Roll"},
                      ErrorCode::unsupported));
}

TEST(OnnxRefusals, OneMessageNamesAllThatIsUnsupported) {
  OnnxModel model;
  model.input("x", counting({2})).input("words", 8, {"2"});
  model.node("LSTM", {"x"}, {"a"})
      .node("LSTM", {"a"}, {"b"})
      .node("Relu", {"b"}, {"c"}, {}, "com.x");
  model.node("Pad", {"c"}, {"d"}, {word("mode", "mirror"), integer("novel", 1)});
  model.node("Cast", {"d"}, {"e"}, {integer("to", 17)});
  model.node("MaxPool", {"e"}, {"y"}, {integer("ceil_mode", 2)}).output("y");
  EXPECT_TRUE(refuses(model, ErrorCode::unsupported,
                      {"\"LSTM\", at \"a\" and 1 more", "com.x.Relu", "\"mirror\"", "\"novel\"",
                       "FLOAT8E4M3FN", "ceil_mode", "STRING, at \"words\""}));
}

TEST(OnnxRefusals, WhatNoOutputNeedsIsIgnored) {
  OnnxModel model;
  model.constant("k", floats({1, 2}))
      .constant("words", field(2, 8))
      .node("LSTM", {"words"}, {"dead"});
  EXPECT_EQ(run_model(model.output("k"))[0], floats({1, 2}));
}

TEST(OnnxRefusals, MalformedGraphsAreNamed) {
  const auto model = [] { return OnnxModel().input("x", counting({2})).output("y"); };
  constexpr ErrorCode bad = ErrorCode::bad_file;
  EXPECT_TRUE(refuses(model(), bad, {"output \"y\""}));
  EXPECT_TRUE(refuses(model().node("Neg", {"z"}, {"y"}), bad, {"\"z\"", "nothing defines"}));
  EXPECT_TRUE(refuses(model().node("Neg", {"x"}, {"y"}).node("Abs", {"x"}, {"y"}), bad, {"twice"}));
  EXPECT_TRUE(refuses(model().node("Neg", {"z"}, {"y"}).node("Abs", {"y"}, {"z"}), bad, {"cycle"}));
  EXPECT_TRUE(
      refuses(model().node("Neg", {"x"}, {"z", "y"}), ErrorCode::invalid_argument, {"output 1"}));
  EXPECT_TRUE(
      refuses(model().node("Add", {"", "x"}, {"y"}), ErrorCode::invalid_argument, {"input 0"}));
}

TEST(OnnxRefusals, AFileCutShortAnywhereIsRefused) {
  const std::string bytes = exported_pad().bytes();
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_TRUE(throws(ErrorCode::bad_file, {}, [&] {
      parse_onnx(bytes.substr(0, size), {.shapes = {{"x", {1, 5}}}});
    })) << size;
  }
}

TEST(OnnxLimits, ASmallFileCannotAskForMuchMemory) {
  constexpr std::int64_t huge = std::int64_t{1} << 40;
  EXPECT_TRUE(refuses(stored(tensor_header(DType::f32, {huge})), ErrorCode::bad_file, {"has 0"}));
  EXPECT_TRUE(
      refuses(stored(tensor_header(DType::f32, {huge, huge})), ErrorCode::limit, {"\"k\""}));
  EXPECT_TRUE(refuses(sparse_pair(ints({1, 2}), {huge}), ErrorCode::limit, {"\"k\""}));
  EXPECT_TRUE(throws(ErrorCode::limit, {"ConstantOfShape"},
                     [] { folded("ConstantOfShape", {ints({huge})}); }));
  EXPECT_TRUE(throws(ErrorCode::limit, {"Range"}, [] {
    folded("Range", {ints({0}), ints({huge}), ints({1})});
  }));
  const std::string empty_tensors = fields(5, Strings(1 << 20));
  EXPECT_TRUE(
      throws(ErrorCode::limit, {"unpacking"}, [&] { parse_onnx(field(7, empty_tensors)); }));
}

TEST(OnnxLimits, HugeShapesTakeNoMemoryAtImport) {
  OnnxModel model;
  model.input("x", float_code, {"1", "1", "1000000000000"});
  model.node("AveragePool", {"x"}, {"p"},
             {integers("kernel_shape", {3}), integers("pads", {1, 1})});
  model.node("Shape", {"p"}, {"s"}).node("ConstantOfShape", {"s"}, {"y"}).output("p").output("y");
  EXPECT_EQ(parse_onnx(model.bytes()).value("y").shape(), (Shape{1, 1, 1'000'000'000'000}));
}

}  // namespace
}  // namespace mullion::test::onnx_files
