// The engine's whole public interface, as programs use it. If a change breaks this file, it breaks
// them: add to it, and change nothing that is here. Structs are filled in by name and in order,
// since both are part of the interface.
#include <gtest/gtest.h>

#include <array>
#include <sstream>
#include <stop_token>

#include "mullion/mullion.h"

namespace {

namespace ml = mullion;

template <class T>
std::string printed(const T& value) {
  std::ostringstream text;
  text << value;
  return text.str();
}

// Whether the enumerators have the values 0, 1, 2, ...
template <class Enum>
constexpr bool in_order(std::initializer_list<Enum> values) {
  int next = 0;
  for (const Enum value : values) {
    if (static_cast<int>(value) != next++) return false;
  }
  return true;
}

static_assert(MULLION_VERSION_MAJOR + MULLION_VERSION_MINOR + MULLION_VERSION_PATCH > 0);

namespace enumerators {
using ml::Coordinates, ml::DType, ml::ErrorCode, ml::Layout, ml::Mode, ml::Reduction, ml::Rounding,
    ml::Storage, ml::Strategy;
using Kind = ml::AxisWindow::Kind;

static_assert(in_order({DType::boolean, DType::i8, DType::i16, DType::i32, DType::i64, DType::u8,
                        DType::u16, DType::u32, DType::u64, DType::f16, DType::bf16, DType::f32,
                        DType::f64}));
static_assert(in_order({ErrorCode::invalid_argument, ErrorCode::out_of_range,
                        ErrorCode::bad_binding, ErrorCode::bad_file, ErrorCode::unsupported,
                        ErrorCode::limit, ErrorCode::kernel_fault, ErrorCode::cancelled,
                        ErrorCode::out_of_memory, ErrorCode::io}));
static_assert(in_order({Kind::relative, Kind::fixed, Kind::whole}));
static_assert(in_order({Mode::undefined, Mode::constant, Mode::edge, Mode::reflect, Mode::symmetric,
                        Mode::wrap}));
static_assert(in_order({Reduction::sum, Reduction::mean, Reduction::max, Reduction::min}));
static_assert(in_order({ml::Interpolation::nearest, ml::Interpolation::linear}));
static_assert(in_order({Coordinates::half_pixel, Coordinates::pytorch_half_pixel,
                        Coordinates::half_pixel_symmetric, Coordinates::align_corners,
                        Coordinates::asymmetric, Coordinates::tf_half_pixel_for_nn}));
static_assert(in_order({Rounding::round_prefer_ceil, Rounding::round_prefer_floor, Rounding::floor,
                        Rounding::ceil}));
static_assert(in_order({Strategy::stepwise, Strategy::aliased, Strategy::fused,
                        Strategy::automatic}));
static_assert(in_order({Layout::rows, Layout::dense, Layout::any}));
static_assert(in_order({Storage::none, Storage::input, Storage::output, Storage::constant,
                        Storage::workspace, Storage::alias, Storage::scratch}));
}  // namespace enumerators

TEST(Api, TypesScalarsAndErrors) {
  static_assert(ml::max_rank == 8 && ml::size_of(ml::dtype_of<ml::bf16>) == 2);
  static_assert(ml::is_float(ml::dtype_of<ml::f16>) && ml::is_integer(ml::dtype_of<const int>));
  EXPECT_EQ(ml::f16::from(1).bits, 0x3c00);
  EXPECT_EQ(static_cast<float>(ml::f16{0x4000}) + static_cast<float>(ml::bf16::from(3)), 5);
  const ml::Type type(ml::DType::u8, ml::Quant{.scale = 0.5, .zero_point = 3});
  EXPECT_TRUE(type != ml::Type(type.dtype) && type.quant == (ml::Quant{0.5, 3}));
  EXPECT_EQ(printed(ml::Type()) + printed(type.dtype), "f32u8");
  EXPECT_EQ(ml::name_of(ml::DType::boolean), "bool");

  const ml::Scalar three = 3.0;
  EXPECT_EQ(three.number(), ml::Scalar::Number(3.0));
  EXPECT_TRUE(three.to_double() == 3 && three.to_int() == 3);
  EXPECT_EQ(printed(ml::Scalar(-1)) + printed(ml::Scalar(2U)), "-12");

  static_assert(std::is_base_of_v<std::runtime_error, ml::Error>);
  EXPECT_EQ(ml::Error(ml::ErrorCode::io, "why").code(), ml::ErrorCode::io);
}

TEST(Api, ShapesBoxesAndRegions) {
  ml::Shape shape = ml::Shape::filled(1, 4);
  shape.push_back(6);
  EXPECT_EQ(shape, ml::Index(std::span<const std::int64_t>(shape.begin(), shape.end())));
  EXPECT_TRUE(shape.rank() == 2 && shape[0] == 4 && shape.back() == 6 && ml::volume(shape) == 24);

  const ml::Interval span{.lo = 1, .hi = 3};
  EXPECT_TRUE(span.extent() == 2 && !span.is_empty() && *span.begin() == 1);
  EXPECT_TRUE(ml::contains(ml::hull(span, {5, 6}), ml::intersect(span, {2, 9})));
  const ml::Box all = ml::box_of(shape);
  const ml::Box inner = {span, {1, 5}};
  const ml::Padding rim = ml::Padding::filled(2, ml::Margin{.before = 1, .after = 1});
  EXPECT_TRUE(ml::grow(inner, rim) == all && ml::hull(inner, all) == all);
  EXPECT_TRUE(ml::contains(all, inner) && !ml::is_empty(ml::intersect(all, inner)));
  EXPECT_EQ(ml::volume(inner), ml::volume(ml::shape_of(inner)));
  EXPECT_EQ(printed(span) + printed(inner) + printed(shape) + printed(rim),
            "[1, 3)[1, 3) x [1, 5)[4, 6][[1, 1], [1, 1]]");

  const ml::Region region = ml::Region::of(shape, inner);
  EXPECT_TRUE(region.is_exact() && region.covers(inner) && region.contains({1, 1}));
  EXPECT_TRUE(region.shape() == shape && region.volume() == 8 && region.boxes().at(0) == inner);
  EXPECT_EQ(region | region.complement(), ml::Region::all(shape));
  EXPECT_EQ(region & region.complement(), ml::Region::none(shape));
  EXPECT_FALSE(region.is_all() || region.is_empty() || printed(region).empty());
}

TEST(Api, ViewsAndTensors) {
  ml::Tensor tensor(ml::DType::f32, {8, 8}, {.padding = {{1, 1}, {2, 2}}, .row_alignment = 64});
  EXPECT_TRUE(tensor.type() == ml::DType::f32 && tensor.shape() == (ml::Shape{8, 8}));
  EXPECT_EQ(tensor.padded_view().box(), ml::grow(tensor.view().box(), tensor.padding()));

  const ml::View<float> view = tensor.view<float>();
  view(4, 3) = 7;
  const ml::View<const float> row = view.tile({1, 2}, {6, 6}).tile({2, 1}, {3, 3}).row(1);
  EXPECT_EQ(row.data(), &view.at({4, 3}));
  EXPECT_EQ(*view.crop({{4, 6}, {2, 6}}).scalar({0, 1}).data(), 7);

  const ml::AnyView any = std::as_const(tensor).view();
  EXPECT_TRUE(any.rank() == 2 && any.dtype() == any.type().dtype && any.strides()[1] == 1);
  EXPECT_FALSE(any.is_writable() || any.read_only().is_writable());
  static_assert(std::is_same_v<decltype(view.read_only()), ml::View<const float>>);
  EXPECT_FALSE(view.read_only().is_writable() || row.read_only().is_writable());
  EXPECT_EQ(any.crop(any.box()).tile({4, 0}, {2, 8}).row(0).scalar({0, 3}).data(), row.data());

  const auto values = std::make_shared<std::array<float, 64>>();
  const ml::AnyView dense(values->data(), any.type(), any.shape(), ml::dense_strides({8, 8}));
  ml::copy(dense, any);
  const ml::Tensor adopted(ml::View<float>(values->data(), {8, 8}, {1, 8}), values);
  EXPECT_EQ(adopted.view().data(), dense.mutable_data());
  EXPECT_EQ(ml::Tensor::copy_of(adopted.view()).view<float>()(3, 4), 7);
  EXPECT_EQ(adopted.view<float>()(3, 4), 7);
}

TEST(Api, WindowArithmetic) {
  const ml::AxisWindow three{.kind = ml::AxisWindow::Kind::relative,
                             .domain_axis = std::nullopt,
                             .scale = 1,
                             .offset = -1,
                             .divisor = 1,
                             .size = 3};
  EXPECT_EQ(three, ml::AxisWindow::relative(-1, 1));
  EXPECT_EQ(ml::relative({ml::Offsets{.first = -1, .last = 1}}), ml::AccessWindow{three});
  EXPECT_EQ(ml::blocks({8})[0], ml::AxisWindow::block(8));
  EXPECT_EQ(ml::fixed({{0, 2}})[0], ml::AxisWindow::fixed({0, 2}));
  EXPECT_EQ(ml::whole(1)[0], ml::AxisWindow::whole());
  EXPECT_EQ(printed(ml::AccessWindow{three}), "{" + printed(three) + "}");
  EXPECT_EQ(ml::name_of(ml::Mode::edge), "edge");
  std::string modes;
  for (const ml::Border& border :
       {ml::Border::undefined(), ml::Border::constant(1), ml::Border::edge(), ml::Border::reflect(),
        ml::Border::symmetric(), ml::Border{.modes = ml::Border::wrap().modes, .value = 0}}) {
    modes += printed(border.modes[0]) + " ";
  }
  EXPECT_EQ(modes, "undefined constant edge reflect symmetric wrap ");

  const ml::ExecutionWindow window({{0, 27}}, {8});
  EXPECT_TRUE(window.demand()[0].hi == 27 && window.box()[0].hi == 32 && window.step()[0] == 8);
  EXPECT_EQ(window.tile({16}, window.tile_count({16}) - 1), (ml::Box{{16, 32}}));
  const ml::Read read{.window = {three}, .border = {}, .overread = {}};
  EXPECT_EQ(ml::padding_needed({27}, window, read), (ml::Padding{{1, 6}}));
  EXPECT_EQ(ml::largest_window({27}, {{0, 0}}, window, read).box(), (ml::Box{{8, 24}}));
  EXPECT_EQ(ml::valid_region({27}, window, ml::Region::all({27}), read).volume(), 25);
}

TEST(Api, Graphs) {
  ml::Graph graph;
  const ml::Value x = graph.input("x", ml::DType::f32, {4}, {.valid = {}, .donate = false});
  const float one = 1;
  const ml::Value y = (x + graph.constant("one", ml::View(&one, {}))).named("y");
  EXPECT_EQ(graph.output(y), y);
  const ml::Value z = graph.output("z", -y);
  EXPECT_TRUE(z.name() == "z" && z.type() == x.type() && z.shape() == x.shape());
  EXPECT_EQ(graph.inputs(), std::vector{x});
  EXPECT_EQ(graph.outputs(), (std::vector{y, graph.value("z")}));
  EXPECT_EQ(graph.values().size(), 4);
}

TEST(Api, MovementOps) {
  ml::Graph graph;
  const ml::Value x = graph.input<float>("x", {4, 6});
  const ml::Value starts = graph.input<int>("starts", {2});
  const ml::Value part = ml::dynamic_slice(x, starts, {1, 2});
  const std::pair<ml::Value, ml::Shape> results[] = {
      {ml::pad(x, {{1, 1}}, {.axes = {0}, .border = ml::Border::constant(), .interior = {1}}),
       {9, 6}},
      {ml::unpad(x, {{1, 1}}, ml::Axes{0}), {2, 6}},
      {ml::align(x, {.bytes = 0, .multiple = 8, .axis = 0, .before = 1, .value = 2}), {8, 6}},
      {ml::slice(x, {ml::Range{.start = 1, .end = {}, .step = 2}}, {0}), {2, 6}},
      {ml::split(x, 3, 1).at(2), {4, 2}},
      {ml::split_sizes(x, {1, 3}, 0).at(1), {3, 6}},
      {ml::concat({x, x}, 0), {8, 6}},
      {ml::roll(x, {1}, {0}), {4, 6}},
      {ml::frame(x, 2, 2, 0), {2, 6, 2}},
      {ml::transpose(x, {1, 0}), {6, 4}},
      {ml::reshape(x, {-1}), {24}},
      {ml::broadcast(x, {2, 4, 6}), {2, 4, 6}},
      {part, {1, 2}},
      {ml::dynamic_update_slice(x, part, starts), {4, 6}}};
  for (const auto& [value, shape] : results) EXPECT_EQ(value.shape(), shape) << value.name();
}

TEST(Api, ComputeOps) {
  ml::Graph graph;
  const ml::Value x = graph.input<float>("x", {4, 6});
  const ml::SlidingOptions sliding{.axes = {0}, .anchor = {0}, .strides = {2}, .dilations = {1}};
  const ml::ResizeOptions resizing{.axes = {0},
                                   .coordinates = ml::Coordinates::asymmetric,
                                   .rounding = ml::Rounding::floor,
                                   .scales = {2}};
  const std::pair<ml::Value, ml::Shape> results[] = {
      {ml::cast(x, ml::DType::u8, {.saturate = true}), {4, 6}},
      {(x + x) * (x - x) / -x, {4, 6}},
      {1 + (2 - (3 * (4 / ((x + 1 - 2) * 3 / 4)))), {4, 6}},
      {ml::min(ml::max(ml::abs(x), ml::sqrt(x)), ml::min(ml::max(x, 0), 1)), {4, 6}},
      {ml::min(1, ml::max(0, x)), {4, 6}},
      {ml::stencil(x, {3}, {1, 2, 1}, ml::Border::edge(), sliding), {2, 6}},
      {ml::pool(x, ml::Reduction::max, {3}, ml::Border::edge(), sliding), {2, 6}},
      {ml::reduce(x, ml::Reduction::sum, {0}, {.keep_dims = true}), {1, 6}},
      {ml::resize(x, {8}, ml::Interpolation::nearest, resizing), {8, 6}}};
  for (const auto& [value, shape] : results) EXPECT_EQ(value.shape(), shape) << value.name();
}

// Adds `amount` to a vector, with every field of the declaration spelled out.
ml::Kernel adding_kernel(const ml::Shape& shape, float amount) {
  const auto run = [amount](const ml::Call& call) {
    const ml::Call same{.tile = call.tile,
                        .inputs = call.inputs,
                        .outputs = call.outputs,
                        .scratch = call.scratch,
                        .state = call.state,
                        .streaming = call.streaming};
    for (const std::int64_t i : same.tile[0]) same.out<float>(0)(i) = same.in<float>(0)(i) + amount;
  };
  const ml::KernelOptions options{.step = {2},
                                  .max_tile = {0},
                                  .unsplit_axes = {0},
                                  .unit_stride = true,
                                  .alignment = 16,
                                  .in_place = true,
                                  .serial = true,
                                  .scratch_bytes = 8,
                                  .cost = 1,
                                  .make_state = [] { return std::make_shared<int>(); }};
  return {.name = "adding",
          .reads = {ml::Read{}},
          .writes = {ml::Write{.type = ml::DType::f32, .shape = shape, .window = {}}},
          .domain = shape,
          .options = options,
          .run = run};
}

ml::Kernel adding_op(ml::OpArgs& args) {
  args.expect_inputs(args.inputs().size());
  EXPECT_TRUE(args.output_count() == 1 && !args.has("absent") && args.flag("flag"));
  EXPECT_TRUE(std::holds_alternative<ml::Attribute::List>(args.get("list").value));
  EXPECT_EQ(args.word("word"), "w");
  EXPECT_EQ(args.integers("list").at(1), args.integer("two"));
  EXPECT_EQ(args.numbers("list").size(), 2);
  return adding_kernel(args.input(0).shape(), static_cast<float>(args.number("two").to_double()));
}

// The last of the three elements that the graph makes of 1, 2, 3.
float last_result(const ml::Graph& graph) {
  std::array<float, 3> x = {1, 2, 3};
  std::array<float, 3> y = {};
  ml::Executor(ml::plan(graph)).run({ml::View(x.data(), {3})}, {ml::View(y.data(), {3})});
  return y[2];
}

TEST(Api, RegisteredOps) {
  const std::size_t count = ml::registered_ops().size();
  const std::string name = "api_adding_" + std::to_string(count);
  EXPECT_TRUE(std::holds_alternative<std::monostate>(ml::Attribute().value));
  ml::register_op(name, adding_op);
  EXPECT_EQ(ml::registered_ops().size(), count + 1);
  const ml::Attributes fields = {
      {"flag", true}, {"word", "w"}, {"two", ml::Scalar(2)}, {"list", ml::Attribute::List{1, 2}}};
  ml::Graph graph;
  graph.output(ml::apply_op(name, {graph.input<float>("x", {3})}, fields, {"y"}).at(0));
  EXPECT_EQ(last_result(graph), 5);
}

TEST(Api, UsersKernels) {
  using In = ml::View<const float>;
  using Out = ml::View<float>;
  const auto before = [](Out out, In a) {
    for (const std::int64_t i : out.box()[0]) out(i) = a(i - 1);
  };
  const auto sum = [](Out out, In a, In b) {
    for (const std::int64_t i : out.box()[0]) out(i) = a(i) + b(i);
  };
  const auto sum_of_three = [](Out out, In a, In b, In c) {
    for (const std::int64_t i : out.box()[0]) out(i) = a(i) + b(i) + c(i);
  };
  ml::Graph graph;
  const ml::Value x = graph.input<float>("x", {3});
  const ml::Operand left = ml::reads(x, ml::relative({{-1, -1}}), ml::Border::edge(), {{0, 1}});
  const ml::Value two = ml::apply<float>("before", left, before, {.cost = 1});
  const ml::Value five = ml::apply<float>("sum", left.value, two, sum);
  const ml::Value seven = ml::apply<float>("sum", {five, ml::Operand(two, ml::Read{})}, sum);
  const ml::Value fourteen = ml::apply<float>("sum", two, five, seven, sum_of_three);
  const ml::Value twenty = ml::apply(adding_kernel({3}, 6), {fourteen}, {"twenty"}).at(0);
  const auto copy_twice = [](Out a, ml::View<double> b, In in, const ml::Call& call) {
    for (const std::int64_t i : call.tile[0]) b(i) = a(i) = in(i);
  };
  const std::array<ml::Value, 2> both = ml::apply<float, double>("both", twenty, copy_twice);
  const auto times = [](In::value_type a, double b) { return a * b; };
  const auto pick = [](float a, float b, float c) { return a > 0 ? b : c; };
  const ml::Value sixty = ml::elementwise<float>("times", x, both[1], times);
  const ml::Value half = ml::elementwise<float>("half", sixty, [](float a) { return a / 2; });
  const ml::Value picked = ml::elementwise<float>("pick", x, half, two, pick);
  graph.output(ml::elementwise<float>("pick", {x, picked, two}, pick));
  EXPECT_EQ(last_result(graph), 30);

  const ml::Kernel wide{.name = "wide",
                        .reads = {{ml::relative({{-3, 3}})}},
                        .writes = {{ml::DType::f32, {40}}},
                        .run = ml::on_views(before)};
  const ml::Value probed = ml::apply(wide, {graph.input<float>("long", {40})}).at(0);
  EXPECT_EQ(ml::discover_window(probed, 0).value()[0].offset, -1);
}

// "y" is a smoothed and padded "x", and "top" is a view of its first row.
class ApiPlan : public ::testing::Test {
 protected:
  ApiPlan() {
    const ml::Value x = graph.input<float>("x", {4, 6});
    const ml::Value smooth = ml::stencil(x, {3}, {1, 1, 1}, ml::Border::edge()).named("smooth");
    graph.output("y", ml::pad(smooth + 1, {{1, 1}}, {.border = ml::Border::wrap()}));
    graph.output("top", ml::slice(x, {{0, 1}}, {0}));
  }

  ml::Graph graph;
  std::ostringstream passes;
  ml::GroupSchedule group{
      .tensor = "smooth", .tile = {2, 6}, .slide = false, .streaming = false, .threads = 1};
  ml::PlanOptions options{
      .schedule = {.strategy = ml::Strategy::fused, .tile = {}, .groups = {group}},
      .threads = 2,
      .caches = {.l1 = 1 << 15, .l2 = 1 << 19, .l3 = 1 << 23},
      .layout = ml::Layout::rows,
      .layouts = {{"y", ml::Layout::dense}},
      .in_place = {},
      .views = {"top"},
      .allow_staging = true,
      .checked = false,
      .dump = &passes};
};

TEST_F(ApiPlan, TellsWhatItWillDo) {
  const ml::Plan plan = ml::plan(graph, options);
  EXPECT_FALSE(passes.str().empty() || printed(plan).empty());
  EXPECT_EQ(plan.inputs().at(0) + plan.outputs().at(0), "xy");
  EXPECT_TRUE(plan.valid(graph.value("y")).is_all());
  EXPECT_EQ(plan.padding(ml::TensorRef(std::string("x"))), (ml::Padding{{0, 0}, {1, 1}}));
  EXPECT_EQ(plan.tensor(std::string_view("x")).padding, plan.padding("x"));
  EXPECT_EQ(ml::name_of(plan.strategy()), "fused");
  EXPECT_EQ(ml::name_of(ml::Layout::rows), "rows");
  EXPECT_EQ(ml::name_of(ml::Storage::alias), "alias");
  EXPECT_EQ(printed(plan.strategy()) + printed(ml::Layout::any) + printed(ml::Storage::none),
            "fusedanynone");
  EXPECT_TRUE(plan.threads() == 2 && plan.min_workspace_bytes() <= plan.workspace_bytes());
  EXPECT_EQ(plan.min_traffic_bytes(), 4 * (4 * 6 + 4 * 8));
  EXPECT_EQ(plan.tensors().size(), graph.values().size());
  EXPECT_NE(plan.schedule(), ml::Schedule());

  const ml::TensorPlan x = plan.tensor("x");
  EXPECT_TRUE(x.name == "x" && x.type == ml::DType::f32 && x.required == ml::box_of(x.shape));
  EXPECT_TRUE(x.valid.is_all() && x.halo == x.padding && x.overrun == ml::Padding::filled(2, {}));
  EXPECT_TRUE(x.storage == ml::Storage::input && x.base.empty());
  const ml::StepPlan step = plan.steps().at(0);
  const ml::StagePlan stage = step.stages.back();
  EXPECT_TRUE(stage.op == "stencil" && stage.tensors == step.outputs && step.computes);
  EXPECT_TRUE(step.window == x.required && step.tile == group.tile && step.tiles == 2);
  EXPECT_TRUE(step.wave == 0 && step.threads == 1 && step.scratch_bytes <= plan.workspace_bytes());
  EXPECT_FALSE(step.slide || step.streaming || step.skipped_in_place);

  const ml::Plan stepwise = ml::plan(graph, {{ml::Strategy::stepwise}});
  std::int64_t copied = 0;
  for (const ml::CopyPlan& copy : stepwise.copies()) {
    EXPECT_EQ(stepwise.steps().at(copy.step).outputs, std::vector{copy.tensor}) << copy.reason;
    copied += copy.bytes;
  }
  EXPECT_TRUE(copied == 4 * (4 * 8 + 6) && copied == stepwise.bytes_copied());
  const ml::BufferPlan buffer = stepwise.buffers().at(0);
  EXPECT_LE(buffer.offset + buffer.bytes, stepwise.min_workspace_bytes()) << buffer.tensor;
  EXPECT_LT(buffer.first_wave, buffer.last_wave);
}

TEST_F(ApiPlan, Runs) {
  struct Counter : ml::Observer {
    void step_begin(int /*step*/) override { ++open_steps; }
    void step_end(int /*step*/) override { --open_steps; }
    void tile_begin(int /*step*/, int /*worker*/, std::int64_t /*tile*/) override { ++tiles; }
    void tile_end(int /*step*/, int /*worker*/, std::int64_t /*tile*/) override {}
    void stage_end(int /*step*/, int /*worker*/, int /*stage*/) override {}

    int open_steps = 0;
    int tiles = 0;
  } counter;
  options.threads = 1;
  const ml::Plan plan = ml::plan(graph, options);
  ml::Tensor x = plan.allocate("x");
  ml::Tensor y = plan.allocate("y");
  ml::Tensor memory(ml::DType::u8, {plan.workspace_bytes()});
  ml::Executor executor(plan);
  executor = ml::Executor(plan, std::span(static_cast<std::byte*>(memory.view().mutable_data()),
                                          plan.workspace_bytes()));
  x.view<float>()(0, 0) = 1;
  executor.run({x}, {y}, {.observer = &counter, .stop = std::stop_source().get_token()});
  EXPECT_TRUE(counter.open_steps == 0 && counter.tiles >= 2 && y.view<float>()(0, 7) == 3);

  const std::vector<ml::Binding> inputs = {std::as_const(x)};
  const std::vector<ml::Binding> outputs = {y.view()};
  x.view<float>()(0, 0) = 2;
  executor.run(inputs, ml::Bindings(std::span(outputs)));
  static_assert(!std::is_copy_constructible_v<ml::Bindings>, "a kept list would dangle");
  EXPECT_EQ(y.view<float>()(0, 7), 5);
  EXPECT_EQ(ml::Binding(x).padding(), x.padding());
  EXPECT_EQ(plan.view("top", x.view()).data(), inputs[0].view().data());
}

TEST_F(ApiPlan, IsMeasuredAndTuned) {
  const ml::Plan plan = ml::plan(graph, {.threads = 1});
  const std::vector<ml::Measurement> results = ml::measure(
      {plan}, {.seconds = 0.01, .roof = true, .breakdown = true, .progress = [](double) {}});
  const ml::Measurement& result = results.at(0);
  EXPECT_TRUE(result.strategy == plan.strategy() && result.threads == 1);
  EXPECT_EQ(result.workspace_bytes, plan.workspace_bytes());
  EXPECT_TRUE(result.median_us > 0 && result.roof_us > 0 && !printed(results).empty());
  const ml::StageTime& stage = result.stages.at(0);
  EXPECT_TRUE(stage.step == 0 && !stage.op.empty() && !stage.tensor.empty() && stage.us >= 0);

  const ml::Tuning tuning =
      ml::tune(graph, {.plan = {.threads = 1}, .seconds = 0.02, .progress = [](double) {}});
  EXPECT_TRUE(tuning.median_us > 0 && tuning.baseline_us > 0 && tuning.trials >= 0);
  EXPECT_EQ(ml::plan(graph, {tuning.schedule}).strategy(), tuning.schedule.strategy);
}

}  // namespace
