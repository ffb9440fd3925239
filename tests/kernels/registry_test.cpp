#include "mullion/kernels/registry.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "mullion/kernels/detail/op.h"
#include "mullion/kernels/ops.h"
#include "tests/kernels/refusals.h"

namespace mullion::test {
namespace {

// Ops are never unregistered, so each test, and each repeat of it, takes a new name.
std::string unused_op_name() { return "User" + std::to_string(registered_ops().size()); }

Kernel gain_kernel(OpArgs& args) {
  args.expect_inputs(1);
  const auto gain = static_cast<float>(args.number("gain").to_double());
  return {.reads = {Read{}},
          .writes = {{DType::f32, args.input(0).shape()}},
          .run = [gain](const Call& call) {
            for (const std::int64_t i : call.tile[0]) {
              call.out<float>()(i) = gain * call.in<float>()(i);
            }
          }};
}

class OpRegistry : public ::testing::Test {
 public:
  Graph graph;
  Value x = graph.input<float>("x", {4});
};

TEST_F(OpRegistry, FindsOpsInAnyLetterCase) {
  const Value y = apply_op("Roll", {x}, {{"shifts", Attribute::List{1.0}}}, {"y"}).at(0);
  EXPECT_EQ(y, graph.value("y"));
  EXPECT_REFUSED(apply_op("relu", {x}), R"(unknown op "relu"; the ops are "abs", "add")");
  EXPECT_REFUSED(apply_op("spilt", {x}, {}, {"z"}), R"(unknown op "spilt" for "z")", R"("split")");
}

TEST_F(OpRegistry, RefusesAFieldByName) {
  const Attribute pads = Attribute::List{Attribute(Attribute::List{1, 1})};
  const auto pad_with = [&](const char* field, const Attribute& value) {
    apply_op("pad", {x}, {{"pads", pads}, {field, value}}, {"y"});
  };
  EXPECT_REFUSED(pad_with("mdoe", "edge"), R"(pad "y": unknown field "mdoe")", R"("mode")");
  EXPECT_REFUSED(pad_with("pads", pads), R"("pads" is repeated)");
  EXPECT_REFUSED(pad_with("mode", "reflcet"), R"("reflcet")", R"("reflect")");
  EXPECT_REFUSED(pad_with("mode", 3), R"("mode" needs a name, but has 3)");
  EXPECT_REFUSED(pad_with("axes", 0), R"("axes" needs a list)");
  EXPECT_REFUSED(pad_with("axes", Attribute::List{0.5}), R"("axes" needs an integer)", "0.5");
  EXPECT_REFUSED(pad_with("value", "zero"), R"("value" needs a number)");
  EXPECT_REFUSED(pad_with("value", 1e300), "f32 cannot hold");
  EXPECT_REFUSED(apply_op("pad", {x}), R"("pads" is missing)");
}

TEST_F(OpRegistry, ANullFieldTakesItsDefault) {
  const Attributes fields = {{"multiple", 3}, {"axis", {}}, {"before", {}}};
  EXPECT_EQ(apply_op("align", {x}, fields).at(0).shape(), Shape{6});
}

TEST_F(OpRegistry, EveryOpIsDescribedOnceAndTakesOnlyItsFields) {
  const auto ops = detail::built_in_ops();
  for (const detail::BuiltInOp& op : ops) {
    const std::string name = op.name;
    SCOPED_TRACE(name);
    EXPECT_EQ(std::ranges::count(ops, name, &detail::BuiltInOp::name), 1);
    EXPECT_TRUE(std::string_view(op.doc).ends_with('.'));
    EXPECT_TRUE(std::ranges::is_partitioned(op.fields, &detail::OpField::is_required));
    EXPECT_REFUSED(detail::apply_built_in(name, {x}, {{"zzz", 1}}), R"(unknown field "zzz")");
  }
}

TEST_F(OpRegistry, ARefusedOpLeavesTheGraphUnchanged) {
  const Attributes halves = {{"axis", 0}, {"count", 2}};
  EXPECT_REFUSED(apply_op("split", {x, x}, halves), "needs 1 input, but has 2");
  EXPECT_REFUSED(apply_op("split", {x}, halves, {"a", "x"}), R"("x" is defined twice)");
  EXPECT_REFUSED(apply_op("neg", {x}, {}, {"a", "b"}), "1 output", "2 are named");
  EXPECT_REFUSED(apply_op("neg", {Value()}), "neg");
  EXPECT_EQ(graph.values().size(), 1U);
  EXPECT_EQ(apply_op("split", {x}, halves, {"a", "b"}).size(), 2U);
}

TEST_F(OpRegistry, AUsersOpIsCheckedLikeABuiltInOne) {
  const std::string name = unused_op_name();
  register_op(name, gain_kernel);
  const std::vector<std::string> ops = registered_ops();
  EXPECT_EQ(std::count(ops.begin(), ops.end(), name), 1);
  EXPECT_EQ(apply_op(name, {x}, {{"gain", 2}}).at(0).shape(), x.shape());
  EXPECT_REFUSED(apply_op(name, {x}, {{"gian", 2}}, {"y"}), name, R"("y")", R"("gian" a missp)");
  EXPECT_REFUSED(apply_op(name, {x}, {{"gain", 2}, {"bias", 1}}), R"(unknown field "bias")");
}

TEST_F(OpRegistry, AUsersOpReadsFieldsOfEveryForm) {
  const std::string name = unused_op_name();
  register_op(name, [](OpArgs& args) {
    EXPECT_EQ(args.output_count(), 1U);
    EXPECT_FALSE(args.has("null"));
    EXPECT_TRUE(args.flag("flag"));
    EXPECT_EQ(args.integer("integer"), 3);
    EXPECT_EQ(args.word("word"), "Word");
    EXPECT_EQ(args.integers("integers"), (std::vector<std::int64_t>{1, 2}));
    EXPECT_TRUE(std::isnan(args.numbers("numbers").at(1).to_double()));
    EXPECT_REFUSED(args.input(1), "at least 2 inputs");
    return gain_kernel(args);
  });
  const Attributes fields = {{"null", {}},
                             {"flag", true},
                             {"integer", 3.0},
                             {"word", "Word"},
                             {"integers", Attribute::List{1, 2}},
                             {"numbers", Attribute::List{0.5, "NaN"}},
                             {"gain", 1}};
  EXPECT_EQ(apply_op(name, {x}, fields, {"y"}).size(), 1U);
}

TEST_F(OpRegistry, ANameInUseIsRefused) {
  EXPECT_REFUSED(register_op("PAD", gain_kernel), R"("pad")", "registered already");
  EXPECT_REFUSED(register_op("", gain_kernel), "needs a name");
  EXPECT_REFUSED(register_op(unused_op_name(), nullptr), "a function");
}

TEST_F(OpRegistry, ThreadsRegisterAndApplyOpsAtOnce) {
  const std::size_t before = registered_ops().size();
  const std::string stem = unused_op_name();
  std::vector<std::jthread> threads;
  for (const char* suffix : {"a", "b", "c", "d"}) {
    threads.emplace_back([name = stem + suffix] {
      register_op(name, gain_kernel);
      EXPECT_EQ(apply_op(name, {Graph().input<float>("x", {2})}, {{"gain", 1}}).size(), 1U);
    });
  }
  threads.clear();
  EXPECT_EQ(registered_ops().size(), before + 4);
}

}  // namespace
}  // namespace mullion::test
