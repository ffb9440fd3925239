// The whole public interface of mullion::interop, as programs use it. If a change breaks this file,
// it breaks them: add to it, and change nothing that is here.
#include <gtest/gtest.h>

#include <array>
#include <filesystem>

#include "mullion/interop/dlpack.h"
#include "mullion/interop/eigen.h"
#include "mullion/interop/graph_file.h"
#include "mullion/interop/opencv.h"
#include "mullion/interop/plan_html.h"
#include "mullion/interop/schedule_file.h"
#include "mullion/interop/tensor_file.h"
#include "mullion/interop/trace.h"
#include "mullion/mullion.h"
#include "tests/interop/folder.h"
#ifdef MULLION_HAS_ONNX
#include "mullion/interop/onnx.h"
#endif

namespace {

namespace ml = mullion;

class InteropApi : public ::testing::Test {
 protected:
  InteropApi() { graph.output("y", ml::sqrt(graph.input<float>("x", {2, 3}))); }

  ml::test::Folder folder;
  ml::Graph graph;
  std::array<float, 6> values = {1, 2, 3, 4, 5, 6};
  ml::View<float> matrix = {values.data(), {2, 3}};
};

TEST_F(InteropApi, GraphsAndSchedulesAreSaved) {
  ml::save_graph(folder / "graph.json", graph);
  EXPECT_EQ(ml::to_json(ml::parse_graph(ml::test::content_of(folder / "graph.json"))),
            ml::to_json(graph));
  EXPECT_EQ(ml::load_graph(folder / "graph.json").outputs().at(0).name(), "y");
  const ml::Schedule schedule{ml::Strategy::aliased};
  ml::save_schedule(folder / "schedule.json", schedule, graph);
  EXPECT_EQ(ml::load_schedule(folder / "schedule.json", graph), schedule);
  EXPECT_EQ(ml::parse_schedule(ml::to_json(schedule, graph), graph), schedule);
}

TEST_F(InteropApi, TensorsAreSavedAndLoaded) {
  ml::save_tensor(folder / "saved.npy", matrix);
  EXPECT_EQ(ml::load_tensor(folder / "saved.npy").shape(), matrix.shape());
  const ml::Tensor parsed = ml::parse_tensor(ml::test::content_of(folder / "saved.npy"));
  ml::TensorWriter writer(folder / "written.npy", parsed.type(), parsed.shape());
  ml::copy(writer.view(), parsed.view());
  writer.finish();
  writer.commit();
  const ml::Tensor loaded = ml::load_tensor(folder / "written.npy", ml::DType::f32, {2, 3});
  EXPECT_EQ(loaded.view<float>()(1, 2), 6);
}

TEST_F(InteropApi, PlansAreDrawnAndRunsTraced) {
  const ml::Plan plan = ml::plan(graph);
  EXPECT_NE(ml::plan_html(graph, plan, "A title").find("A title"), std::string::npos);
  ml::Trace trace(plan);
  ml::Executor(plan).run({plan.allocate("x")}, {matrix}, {.observer = &trace});
  trace.save(folder / "trace.json");
  EXPECT_EQ(ml::test::content_of(folder / "trace.json"), trace.to_json());
  EXPECT_NE(trace.to_json().find("sqrt"), std::string::npos);
}

TEST_F(InteropApi, OtherLibrariesShareMemory) {
  EXPECT_EQ(ml::view_of(ml::to_mat(matrix)).data(), values.data());
  EXPECT_EQ(ml::view_of(ml::to_eigen_matrix(matrix)).data(), values.data());
  EXPECT_EQ(ml::view_of(ml::to_eigen_tensor<2>(matrix)).data(), values.data());
  DLManagedTensor* lent = ml::to_dlpack(matrix);
  EXPECT_EQ(ml::view_of(lent->dl_tensor).data(), values.data());
  EXPECT_EQ(ml::from_dlpack(ml::to_dlpack(ml::from_dlpack(lent))).view().data(), values.data());
}

#ifdef MULLION_HAS_ONNX
TEST_F(InteropApi, OnnxModelsAreImported) {
  const std::filesystem::path path = MULLION_SOURCE_DIR "/tests/fuzz/seeds/onnx/shapes.onnx";
  const ml::OnnxOptions options{.values = {}, .shapes = {{"x", {2, 3}}}};
  EXPECT_EQ(ml::load_onnx(path, options).outputs().at(0).shape(), (ml::Shape{1, 6, 4}));
  EXPECT_EQ(ml::parse_onnx(ml::test::content_of(path)).inputs().at(0).name(), "x");
}
#endif

}  // namespace
