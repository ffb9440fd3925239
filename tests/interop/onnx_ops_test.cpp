// Each ONNX op's lowering, against values worked out from its specification.
#include <cmath>
#include <limits>

#include "tests/interop/onnx_model.h"

namespace mullion::test::onnx_files {
namespace {

constexpr Exact infinite = std::numeric_limits<Exact>::infinity();
constexpr Exact int64_top = std::numeric_limits<std::int64_t>::max();
constexpr std::nullopt_t absent = std::nullopt;

TEST(OnnxPad, TakesItsWidthsAndValueAsEachOpsetGivesThem) {
  const Data x = floats({1, 2, 3});
  const Data expected = floats({9, 1, 2, 3, 9, 9});
  EXPECT_EQ(run_node({"Pad", {x}, {integers("paddings", {1, 2}), real("value", 9)}, 1}), expected);
  EXPECT_EQ(run_node({"Pad", {x}, {integers("pads", {1, 2}), real("value", 9)}, 2}), expected);
  EXPECT_EQ(run_node({"Pad", {x, ints({1, 2}), floats({}, {9})}}), expected);
  EXPECT_EQ(run_node({"Pad", {ints({1}), ints({1, 0}), ints({int64_top})}}), ints({int64_top, 1}));
}

TEST(OnnxPad, HasEveryModeChosenAxesAndNegativeWidths) {
  const auto pad_row = [](const char* mode, const Data& pads) {
    return run_node({"Pad", {counting({1, 3}), pads, absent, ints({-1})}, {word("mode", mode)}});
  };
  EXPECT_EQ(pad_row("edge", ints({2, 1})), floats({1, 6}, {0, 0, 0, 1, 2, 2}));
  EXPECT_EQ(pad_row("reflect", ints({2, 1})), floats({1, 6}, {2, 1, 0, 1, 2, 1}));
  EXPECT_EQ(pad_row("wrap", ints({4, 1})), floats({1, 8}, {2, 0, 1, 2, 0, 1, 2, 0}));
  EXPECT_EQ(pad_row("constant", ints({-1, 1})), floats({1, 3}, {1, 2, 0}));
  EXPECT_TRUE(refuses({"Pad", {counting({2, 2}), ints({1, 1})}}, {"Pad \"y0\"", "needs 4"}));
}

TEST(OnnxCenterCropPad, PutsTheOddElementBehind) {
  EXPECT_EQ(run_node({"CenterCropPad", {counting({5}), ints({2})}}), floats({1, 2}));
  EXPECT_EQ(
      run_node({"CenterCropPad", {floats({1, 2}, {1, 2}), ints({5})}, {integers("axes", {-1})}}),
      floats({1, 5}, {0, 1, 2, 0, 0}));
}

TEST(OnnxSlice, ClampsItsEndsAndDefaultsToTheFirstAxes) {
  EXPECT_EQ(
      run_node({"Slice", {counting({3, 2})}, {integers("starts", {1}), integers("ends", {99})}, 1}),
      floats({2, 2}, {2, 3, 4, 5}));
  const auto backwards = [](Exact start, Exact step) {
    return run_node(
        {"Slice", {counting({5}), ints({start}), ints({-int64_top - 1}), absent, ints({step})}});
  };
  EXPECT_EQ(backwards(int64_top, -2), floats({4, 2, 0}));
  EXPECT_EQ(backwards(-100, -1), floats({1}, {0}));
  EXPECT_EQ(backwards(3, -int64_top - 1), floats({1}, {3}));
}

TEST(OnnxSplit, MakesGivenEqualOrUnevenParts) {
  const std::vector<Data> parts = {floats({0, 1, 2}), floats({3, 4})};
  const Data x = counting({5});
  EXPECT_EQ((OneNode{"Split", {x}, {integers("split", {3, 2})}, 2}.outputs(2)), parts);
  EXPECT_EQ((OneNode{"Split", {x, ints({3, 2})}}.outputs(2)), parts);
  EXPECT_EQ((OneNode{"Split", {x}, {integer("num_outputs", 2)}}.outputs(2)), parts);
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"5 elements", "2 parts"}, [&] {
    OneNode{"Split", {x}, {}, 13}.outputs(2);
  }));
  EXPECT_TRUE(refuses({"Split", {x}, {integer("num_outputs", int64_top)}}, {"num_outputs"}));
}

TEST(OnnxConcat, NeedsItsAxisFromOpset4) {
  const Data x = counting({2, 1});
  EXPECT_EQ(run_node({"Concat", {x, x}, {}, 1}), floats({2, 2}, {0, 0, 1, 1}));
  EXPECT_EQ(run_node({"Concat", {x, x}, {integer("axis", -2)}}), floats({4, 1}, {0, 1, 0, 1}));
  EXPECT_TRUE(refuses({"Concat", {x, x}}, {"\"axis\" is missing"}));
}

TEST(OnnxRepeats, ExpandBroadcastsBothWaysAndTileRepeats) {
  const Data x = counting({2, 1});
  EXPECT_EQ(run_node({"Expand", {x, ints({1, 1, 2})}}), floats({1, 2, 2}, {0, 0, 1, 1}));
  EXPECT_EQ(run_node({"Tile", {x, ints({2, 2})}}), floats({4, 2}, {0, 0, 1, 1, 0, 0, 1, 1}));
  EXPECT_EQ(run_node({"Tile", {x, ints({0, 3})}}), floats({0, 3}, {}));
  EXPECT_EQ(run_node({"Tile", {x, floats({}, {2}), floats({}, {0})}, {}, 1}),
            floats({4, 1}, {0, 1, 0, 1}));
}

TEST(OnnxGather, TakesAnyIndicesThatAreKnownAtImport) {
  const Data indices{DType::i32, {2, 4}, {2, 1, 0, 0, 0, 3, -1, 2}};
  EXPECT_EQ(run_node({"Gather", {counting({1, 5}), indices}, {integer("axis", 1)}}),
            floats({1, 2, 4}, {2, 1, 0, 0, 0, 3, 4, 2}));
  EXPECT_EQ(run_node({"Gather", {counting({2, 2}), Data{DType::i64, {}, {1}}}}), floats({2, 3}));
  EXPECT_TRUE(refuses({"Gather", {counting({2}), ints({0, 2})}}, {"index 2"}));
}

TEST(OnnxReshape, CopiesAZeroUnlessZeroIsAllowed) {
  EXPECT_EQ(run_node({"Reshape", {counting({2, 3, 2}), ints({0, -1})}}), counting({2, 6}));
  EXPECT_EQ(run_node({"Reshape", {counting({6})}, {integers("shape", {3, 2})}, 1}),
            counting({3, 2}));
  EXPECT_EQ(run_node({"Reshape", {counting({0, 3}), ints({3, 0})}, {integer("allowzero", 1)}}),
            counting({3, 0}));
  EXPECT_TRUE(refuses({"Reshape", {counting({2}), ints({2, 0})}}, {"axis 1"}));
}

TEST(OnnxAxes, AreDroppedAddedMergedAndPermuted) {
  const Data x = counting({1, 2, 1, 3});
  EXPECT_EQ(run_node({"Squeeze", {x}}), counting({2, 3}));
  EXPECT_EQ(run_node({"Squeeze", {x, ints({-2})}}), counting({1, 2, 3}));
  EXPECT_TRUE(refuses({"Squeeze", {x, ints({1})}}, {"axis 1", "extent 1"}));
  EXPECT_EQ(run_node({"Unsqueeze", {counting({2, 3})}, {integers("axes", {-2, 0})}, 11}), x);
  EXPECT_TRUE(refuses({"Unsqueeze", {x, ints({1, -5})}}, {"repeated"}));
  EXPECT_EQ(run_node({"Flatten", {x}, {integer("axis", -1)}}), counting({2, 3}));
  EXPECT_EQ(run_node({"Flatten", {x}, {integer("axis", 4)}}), counting({6, 1}));
  EXPECT_EQ(run_node({"Transpose", {counting({2, 3})}}), floats({3, 2}, {0, 3, 1, 4, 2, 5}));
}

TEST(OnnxBlocks, MoveBetweenDepthAndSpaceInEitherOrder) {
  const Data deep = counting({1, 8, 1, 1});
  const Data wide = floats({1, 2, 2, 2}, {0, 2, 4, 6, 1, 3, 5, 7});
  const std::string size = integer("blocksize", 2);
  EXPECT_EQ(run_node({"DepthToSpace", {deep}, {size}}), wide);
  EXPECT_EQ(run_node({"SpaceToDepth", {wide}, {size}}), deep);
  EXPECT_EQ(run_node({"DepthToSpace", {deep}, {size, word("mode", "CRD")}}),
            counting({1, 2, 2, 2}));
  EXPECT_TRUE(refuses({"SpaceToDepth", {deep}, {size}}, {"axis 2", "multiple of 2"}));
}

TEST(OnnxConstant, HasEveryFormOfValue) {
  EXPECT_EQ(run_node({"Constant", {}, {tensor("value", counting({2, 2}))}}), counting({2, 2}));
  EXPECT_EQ(run_node({"Constant", {}, {real("value_float", 0.5)}}), floats({}, {0.5}));
  EXPECT_EQ(run_node({"Constant", {}, {integers("value_ints", {4, -5})}}), ints({4, -5}));
  EXPECT_EQ(run_node({"ConstantOfShape", {ints({2})}, {tensor("value", ints({7}))}}), ints({7, 7}));
  EXPECT_EQ(run_node({"Shape", {counting({2, 3, 4})}, {integer("start", -2)}}), ints({3, 4}));
}

TEST(OnnxCast, TakesATypeByCodeOrByName) {
  const Data x = floats({-1.75, 0, 2.5});
  EXPECT_EQ(run_node({"Cast", {x}, {integer("to", 7)}}), ints({-1, 0, 2}));
  EXPECT_EQ(run_node({"Cast", {x}, {word("to", "BOOL")}, 1}), list_of(DType::boolean, {1, 0, 1}));
  EXPECT_EQ(run_node({"CastLike", {x, ints({5})}}), ints({-1, 0, 2}));
}

TEST(OnnxArithmetic, BroadcastsByTheRuleOfItsOpset) {
  const Data x = counting({2, 2});
  const Data y = floats({10, 20});
  EXPECT_EQ(run_node({"Add", {x, y}}), floats({2, 2}, {10, 21, 12, 23}));
  EXPECT_EQ(run_node({"Add", {x, y}, {integer("broadcast", 1), integer("axis", 0)}, 6}),
            floats({2, 2}, {10, 11, 22, 23}));
  EXPECT_EQ(run_node({"Max", {x, floats({2, 0}), floats({}, {1.5})}}),
            floats({2, 2}, {2, 1.5, 2, 3}));
  EXPECT_TRUE(refuses({"Sub", {x, ints({1})}}, {"f32", "i64"}));
}

TEST(OnnxArithmetic, AKnownNumberKeepsItsRank) {
  OnnxModel model;
  model.input("x", counting({2})).constant("k", floats({1, 1}, {3}));
  model.node("Sub", {"x", "k"}, {"y"}).output("y");
  EXPECT_EQ(run_model(model, {{"x", counting({2})}})[0], floats({1, 2}, {-3, -2}));
}

TEST(OnnxArithmetic, HalvesAreRoundedToTheirOwnType) {
  EXPECT_EQ(run_node({"Add", {list_of(DType::f16, {2048, 1}), list_of(DType::f16, {1, 1})}}),
            list_of(DType::f16, {2048, 2}));
  EXPECT_EQ(run_node({"Sqrt", {list_of(DType::bf16, {9})}}), list_of(DType::bf16, {3}));
  EXPECT_EQ(run_node({"Relu", {list_of(DType::f16, {-2, 2})}}), list_of(DType::f16, {0, 2}));
}

TEST(OnnxDiv, TruncatesIntegersExactly) {
  for (const DType dtype : {DType::i8, DType::i32, DType::i64}) {
    EXPECT_EQ(run_node({"Div", {list_of(dtype, {7, -7, 7, 6}), list_of(dtype, {2, 2, -2, -1})}}),
              list_of(dtype, {3, -3, -3, -6}));
  }
  EXPECT_EQ(run_node({"Div", {ints({int64_top, -int64_top - 1, 1}), ints({1, -1, 0})}}),
            ints({int64_top, -int64_top - 1, 0}));
}

TEST(OnnxClip, TakesBoundsAsAttributesOrAtRunTime) {
  const Data x = floats({-5, 0, 5});
  EXPECT_EQ(run_node({"Clip", {x}, {real("min", -1), real("max", 2)}, 6}), floats({-1, 0, 2}));
  EXPECT_EQ(run_node({"Clip", {x, absent, floats({}, {2})}}), floats({-5, 0, 2}));
  EXPECT_EQ(run_node({"Clip", {x, floats({}, {3}), floats({}, {1})}}), floats({1, 1, 1}));
  EXPECT_EQ(run_node({"Clip", {list_of(DType::f16, {infinite})}}), list_of(DType::f16, {65504}));
}

TEST(OnnxReduce, TakesAllAxesUnlessToldOtherwise) {
  const Data x = counting({2, 3});
  EXPECT_EQ(run_node({"ReduceSum", {x}}), floats({1, 1}, {15}));
  EXPECT_EQ(run_node({"ReduceSum", {x, ints({})}, {integer("noop_with_empty_axes", 1)}}), x);
  EXPECT_EQ(run_node({"ReduceMean", {x}, {integers("axes", {-1}), integer("keepdims", 0)}, 13}),
            floats({1, 4}));
  EXPECT_EQ(run_node({"ReduceMin", {x, ints({0})}}), floats({1, 3}, {0, 1, 2}));
  EXPECT_EQ(run_node({"GlobalMaxPool", {counting({1, 2, 3})}}), floats({1, 2, 1}, {2, 5}));
  EXPECT_EQ(run_node({"GlobalAveragePool", {counting({1, 2, 3})}}), floats({1, 2, 1}, {1, 4}));
}

TEST(OnnxReduce, HandlesEmptyAxesFlagsAndIntegerMeans) {
  EXPECT_EQ(run_node({"ReduceMax", {counting({1, 0}), ints({1})}}), floats({1, 1}, {-infinite}));
  EXPECT_EQ(run_node({"ReduceMin", {list_of(DType::i8, {})}}), list_of(DType::i8, {127}));
  EXPECT_EQ(run_node({"ReduceMax", {list_of(DType::boolean, {0, 1})}}),
            list_of(DType::boolean, {1}));
  EXPECT_EQ(run_node({"ReduceMean", {list_of(DType::i32, {-2e9, -2e9 - 1})}}),
            list_of(DType::i32, {-2e9}));
}

struct RowPool {
  std::int64_t size, stride, dilation, before, after, ceil_mode;

  Strings attributes() const {
    return {integers("kernel_shape", {size}), integers("strides", {stride}),
            integers("dilations", {dilation}), integers("pads", {before, after}),
            integer("ceil_mode", ceil_mode)};
  }

  // The maxima, their positions, and the means without and with the padding.
  std::vector<Data> expected(const std::vector<Exact>& x) const {
    const auto n = std::ssize(x);
    const double room =
        static_cast<double>(n + before + after - (size - 1) * dilation - 1) / stride;
    std::vector<Exact> results[4];
    for (std::int64_t i = 0; i <= (ceil_mode ? std::ceil(room) : room); ++i) {
      if (i * stride >= n + before) break;
      Exact sum = 0, inside = 0, within_pads = 0;
      std::int64_t best = -1;
      for (std::int64_t k = 0, at = i * stride - before; k < size; ++k, at += dilation) {
        within_pads += at < n + after;
        if (at < 0 || at >= n) continue;
        sum += x[at];
        ++inside;
        if (best < 0 || x[at] > x[best]) best = at;
      }
      const Exact entries[] = {x.at(best), static_cast<Exact>(best), sum / inside,
                               sum / within_pads};
      for (int k = 0; k < 4; ++k) results[k].push_back(entries[k]);
    }
    const Shape shape = {1, 1, std::ssize(results[0])};
    return {floats(shape, results[0]),
            {DType::i64, shape, results[1]},
            floats(shape, results[2]),
            floats(shape, results[3])};
  }
};

TEST(OnnxPool, FollowsItsDefinitionForEveryGeometry) {
  const Data x = floats({1, 1, 7}, {-3, -1, -4, -1, -5, -9, -2});
  for_each_index(Box{{2, 4}, {1, 4}, {1, 3}, {0, 3}, {0, 3}, {0, 2}}, [&](const Index& i) {
    const RowPool pool{i[0], i[1], i[2], i[3], i[4], i[5]};
    if (std::max(pool.before, pool.after) > (pool.size - 1) * pool.dilation) return;
    SCOPED_TRACE(::testing::Message() << i);
    const std::vector<Data> expected = pool.expected(x.values);
    EXPECT_EQ((OneNode{"MaxPool", {x}, pool.attributes()}.outputs(2)),
              std::vector(expected.begin(), expected.begin() + 2));
    for (const int include : {0, 1}) {
      Strings attributes = pool.attributes();
      attributes.push_back(integer("count_include_pad", include));
      EXPECT_TRUE(close_to(run_node({"AveragePool", {x}, attributes}), expected[2 + include]));
    }
  });
}

TEST(OnnxPool, AutoPadPutsTheOddElementOnTheNamedSide) {
  const auto mean = [](const char* rule) {
    return run_node({"AveragePool",
                     {counting({1, 1, 3})},
                     {integers("kernel_shape", {2}), word("auto_pad", rule)}});
  };
  EXPECT_EQ(mean("SAME_UPPER"), floats({1, 1, 3}, {0.5, 1.5, 2}));
  EXPECT_EQ(mean("SAME_LOWER"), floats({1, 1, 3}, {0, 0.5, 1.5}));
  EXPECT_EQ(mean("VALID"), floats({1, 1, 2}, {0.5, 1.5}));
  EXPECT_TRUE(refuses({"MaxPool", {counting({1, 1, 3})}, {integers("kernel_shape", {4})}},
                      {"window of 4", "axis 2"}));
}

TEST(OnnxPool, IndicesCountOverTheWholeTensorInEitherOrder) {
  const Data x = floats({1, 2, 2, 3}, {0, 9, 0, 0, 0, 0, 0, 0, 0, 9, 0, 0});
  const auto indices = [&](int order) {
    const Strings attributes = {integers("kernel_shape", {2, 3}), integer("storage_order", order)};
    return OneNode{"MaxPool", {x}, attributes}.outputs(2)[1].values;
  };
  EXPECT_EQ(indices(0), (std::vector<Exact>{1, 9}));
  EXPECT_EQ(indices(1), (std::vector<Exact>{2, 7}));
}

Data resize_row(const Data& x, Exact size, const Strings& attributes) {
  return run_node({"Resize", {x, absent, absent, ints({size})}, attributes});
}
std::string coordinates(const char* rule) { return word("coordinate_transformation_mode", rule); }

// On 0, 1, 2, ... a linear filter gives the position that it reads, and so does a cubic one with
// a = -1/2 away from the edges.
TEST(OnnxResize, ReadsThePositionsOfEachRule) {
  const std::pair<const char*, double (*)(double)> rules[] = {
      {"half_pixel", [](double i) { return (i + 0.5) / 1.25 - 0.5; }},
      {"pytorch_half_pixel", [](double i) { return (i + 0.5) / 1.25 - 0.5; }},
      {"half_pixel_symmetric",
       [](double i) { return 4.5 * (1 - 11 / 11.25) + (i + 0.5) / 1.25 - 0.5; }},
      {"align_corners", [](double i) { return i * 8 / 10; }},
      {"asymmetric", [](double i) { return i / 1.25; }},
      {"tf_half_pixel_for_nn", [](double i) { return (i + 0.5) / 1.25; }}};
  for (const auto& [rule, position] : rules) {
    for (const char* mode : {"linear", "cubic"}) {
      const Data y =
          run_node({"Resize",
                    {counting({9}), absent, floats({1}, {1.25})},
                    {word("mode", mode), coordinates(rule), real("cubic_coeff_a", -0.5)}});
      ASSERT_EQ(y.shape, Shape{11});
      for (int i = 2; i < 8; ++i) EXPECT_NEAR(y.values[i], position(i), 1e-5) << rule << mode;
    }
  }
}

TEST(OnnxResize, RoundsToTheNearestByEachRule) {
  const auto nearest = [](const Strings& rounding) {
    Strings attributes = rounding;
    attributes.push_back(coordinates("asymmetric"));
    return resize_row(ints({0, 1}), 8, attributes);
  };
  EXPECT_EQ(nearest({}), ints({0, 0, 0, 1, 1, 1, 1, 1}));
  EXPECT_EQ(nearest({word("nearest_mode", "round_prefer_ceil")}), ints({0, 0, 1, 1, 1, 1, 1, 1}));
  EXPECT_EQ(nearest({word("nearest_mode", "floor")}), ints({0, 0, 0, 0, 1, 1, 1, 1}));
  EXPECT_EQ(nearest({word("nearest_mode", "ceil")}), ints({0, 1, 1, 1, 1, 1, 1, 1}));
}

TEST(OnnxResize, EarlyOpsetsRoundByWhetherAnAxisGrows) {
  EXPECT_EQ(run_node({"Resize", {counting({2, 4}), floats({2, 0.6})}, {}, 10}),
            floats({4, 2}, {0, 2, 0, 2, 4, 6, 4, 6}));
  EXPECT_EQ(run_node({"Upsample", {counting({2}), floats({1}, {2})}, {word("mode", "linear")}, 9}),
            floats({0, 0.5, 1, 1}));
}

TEST(OnnxResize, KeepsTheAspectRatioOfItsAxes) {
  const auto shape = [](const char* policy) {
    return run_node({"Resize",
                     {counting({2, 3, 6}), absent, absent, ints({5, 9})},
                     {integers("axes", {2, 1}), word("keep_aspect_ratio_policy", policy)}})
        .shape;
  };
  EXPECT_EQ(shape("stretch"), (Shape{2, 9, 5}));
  EXPECT_EQ(shape("not_larger"), (Shape{2, 3, 5}));
  EXPECT_EQ(shape("not_smaller"), (Shape{2, 9, 18}));
}

TEST(OnnxResize, AntialiasingWidensTheFilter) {
  // Weights of 1, 3, 3 and 1, of which the outermost lies outside.
  const Data x = floats({0, 0, 56, 0});
  Strings attributes = {word("mode", "linear"), integer("antialias", 1)};
  EXPECT_TRUE(close_to(resize_row(x, 2, attributes), floats({7, 21})));
  attributes.push_back(integer("exclude_outside", 1));
  EXPECT_TRUE(close_to(resize_row(x, 2, attributes), floats({8, 24})));
}

TEST(OnnxResize, ARegionOfInterestMayLeaveTheInput) {
  const Strings attributes = {word("mode", "linear"), coordinates("tf_crop_and_resize"),
                              real("extrapolation_value", 9)};
  const auto crop = [&](Exact start, Exact end) {
    return run_node(
        {"Resize", {counting({3}), floats({start, end}), absent, ints({5})}, attributes});
  };
  EXPECT_EQ(crop(0.25, 1.25), floats({0.5, 1, 1.5, 2, 9}));
  EXPECT_EQ(crop(1.5, -0.5), floats({9, 2, 1, 0, 9}));
  EXPECT_EQ(crop(2, 3), floats({9, 9, 9, 9, 9}));
}

TEST(OnnxResize, RoundsIntegersAndRefusesWhatIsAmbiguous) {
  EXPECT_EQ(resize_row(list_of(DType::u8, {0, 255}), 4, {word("mode", "linear")}),
            list_of(DType::u8, {0, 64, 191, 255}));
  const Data x = counting({4});
  EXPECT_TRUE(refuses({"Resize", {x, absent, floats({1}, {2}), ints({8})}}, {"exactly one"}));
  EXPECT_TRUE(refuses({"Resize", {x, absent, floats({1}, {NAN})}}, {"positive"}));
  EXPECT_TRUE(refuses(
      {"Resize", {x, floats({0, 0.5}), floats({1}, {2})}, {coordinates("tf_crop_and_resize")}},
      {"\"roi\""}, ErrorCode::unsupported));
}

TEST(OnnxResize, AStoredScaleMeansItsSimplestFraction) {
  const Strings floor = {coordinates("asymmetric"), word("nearest_mode", "floor")};
  for (int p = 1; p <= 11; ++p) {
    for (const int q : {1, 3, 5, 7, 10}) {
      const Data x = counting({std::int64_t{3} * q});
      const Data scale = floats({1}, {static_cast<float>(p) / static_cast<float>(q)});
      const Data y = run_node({"Resize", {x, absent, scale}, floor});
      ASSERT_GE(y.shape[0], 3 * p - 1);
      for (int i = 0; i < y.shape[0]; ++i) ASSERT_EQ(y.values[i], i * q / p) << p << '/' << q;
    }
  }
  EXPECT_EQ(run_node({"Upsample", {counting({9}), floats({1}, {1.0F / 3})}, {}, 9}),
            floats({0, 3, 6}));
  EXPECT_EQ(run_node({"Upsample", {counting({6}), floats({1}, {4.0F / 3})}, {}, 9}),
            floats({0, 0, 1, 2, 3, 3, 4, 5}));
  EXPECT_EQ(run_node({"Resize", {counting({10}), floats({1}, {0.7F})}, {}, 10}),
            floats({0, 2, 3, 5, 6, 8, 9}));
}

TEST(OnnxResize, AlignedCornersMeetAtAnyScale) {
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    for (const float scale : {1.5F, 0.7F, 1.1F}) {
      const Data y = run_node({"Resize",
                               {floats({0, 10, 20, 30, 40}), absent, floats({1}, {scale})},
                               {word("mode", mode), coordinates("align_corners")}});
      EXPECT_EQ(y.values.front(), 0) << mode << scale;
      EXPECT_EQ(y.values[y.values.size() / 2], 20) << mode << scale;
      EXPECT_EQ(y.values.back(), 40) << mode << scale;
    }
  }
}

TEST(OnnxResize, APositionOnTheEdgeOfTheInputIsInside) {
  const auto crop = [](const Data& x, Exact start, Exact end, Exact size,
                       const char* mode = "linear") {
    return run_node({"Resize",
                     {x, floats({start, end}), absent, ints({size})},
                     {word("mode", mode), coordinates("tf_crop_and_resize")}});
  };
  const Data x = floats({1, 2, 3, 4, 5});
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    EXPECT_EQ(crop(x, -0.5, 1, 4, mode), floats({0, 1, 3, 5}));
    EXPECT_EQ(crop(x, 1, -0.5, 4, mode), floats({5, 3, 1, 0}));
    EXPECT_EQ(crop(x, 0, 1.5, 4, mode), floats({1, 3, 5, 0}));
  }
  EXPECT_EQ(crop(floats({1, 2, 3, 4, INFINITY, 6}), -0.2F, 1.2F, 8),
            floats({0, 1, 2, 3, 4, INFINITY, 6, 0}));
}

}  // namespace
}  // namespace mullion::test::onnx_files
