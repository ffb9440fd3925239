#include <onnx/onnx_pb.h>

#include "mullion/interop/tensor_file.h"
#include "tests/cli/command.h"

namespace mullion::test {
namespace {

void declare_vector(onnx::ValueInfoProto& value, const char* name, int type, const char* extent) {
  value.set_name(name);
  onnx::TypeProto::Tensor& tensor = *value.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(type);
  tensor.mutable_shape()->add_dim()->set_dim_param(extent);
}

// y is x, of a symbolic extent, repeated as often as the input "times" says.
std::string repeating_model() {
  onnx::ModelProto model;
  model.set_ir_version(8);
  model.add_opset_import()->set_version(13);
  onnx::GraphProto& graph = *model.mutable_graph();
  declare_vector(*graph.add_input(), "x", onnx::TensorProto::FLOAT, "length");
  declare_vector(*graph.add_input(), "times", onnx::TensorProto::INT64, "rank");
  declare_vector(*graph.add_output(), "y", onnx::TensorProto::FLOAT, "total");
  onnx::NodeProto& node = *graph.add_node();
  node.set_op_type("Tile");
  node.add_input("x");
  node.add_input("times");
  node.add_output("y");
  return model.SerializeAsString();
}

TEST_F(Command, AModelTakesItsShapesFromFilesOrFlags) {
  folder.write("m.onnx", repeating_model());
  const float x[] = {4, 5};
  const std::int64_t times = 3;
  save_tensor(folder / "x.npy", View<const float>(x, {2}));
  save_tensor(folder / "times.npy", View<const std::int64_t>(&times, {1}));
  const std::string model = " m.onnx --input times=times.npy ";

  ASSERT_TRUE(ended(mullion("run" + model + "--input x=x.npy --output-dir ."), 0));
  EXPECT_EQ(floats_in("y.npy"), (std::vector<float>{4, 5, 4, 5, 4, 5}));
  ASSERT_TRUE(ended(mullion("plan" + model + "--shape x=7 --save-graph m.json"), 0));
  EXPECT_GT(occurrences(mullion("plan m.json").out, "f32[21]"), 0);
  EXPECT_TRUE(ended(mullion("plan" + model), 2, {"\"x\"", "length"}));
  EXPECT_TRUE(ended(mullion("plan" + model + "--shape x=7 --input z=x.npy"), 2, {"\"z\""}));
  EXPECT_TRUE(ended(mullion("plan" + model + "--shape x=seven"), 2, {"--shape", "seven"}));
  EXPECT_TRUE(ended(mullion("plan m.json --shape x=8"), 2, {"[7]", "[8]"}));
}

TEST_F(Command, AModelStreamsItsLargeInputsAndImportsItsSmallOnes) {
  folder.write("m.onnx", repeating_model());
  std::vector<float> x(10'000, 1);
  x.front() = 4;
  x.back() = 5;
  const std::int64_t times = 3;
  save_tensor(folder / "x.npy", View<const float>(x.data(), {10'000}));
  save_tensor(folder / "times.npy", View<const std::int64_t>(&times, {1}));
  ASSERT_TRUE(ended(mullion("run m.onnx --input times=times.npy --input x=x.npy --output-dir . "
                            "--box y=19998:20001"),
                    0));
  EXPECT_EQ(floats_in("y.npy"), (std::vector<float>{1, 5, 4}));
}

TEST_F(Command, AFileIsReadInTheFormThatTheModelDeclares) {
  const auto run_identity = [&](int type, int rank, const std::string& file) {
    onnx::ModelProto model;
    model.add_opset_import()->set_version(13);
    onnx::ValueInfoProto& input = *model.mutable_graph()->add_input();
    for (int axis = 0; axis < rank; ++axis) declare_vector(input, "x", type, "None");
    model.mutable_graph()->add_output()->set_name("x");
    folder.write("m.onnx", model.SerializeAsString());
    return mullion("run m.onnx --output x=y.npy --input x=" + file);
  };
  save_tensor(folder / "grey.png", Tensor(DType::u8, {2, 3}).view());
  ASSERT_TRUE(ended(run_identity(onnx::TensorProto::UINT8, 2, "grey.png"), 0));
  EXPECT_EQ(load_tensor(folder / "y.npy").shape(), (Shape{2, 3}));
  ASSERT_TRUE(ended(run_identity(onnx::TensorProto::UINT8, 3, "grey.png"), 0));
  EXPECT_EQ(load_tensor(folder / "y.npy").shape(), (Shape{2, 3, 1}));
  EXPECT_TRUE(
      ended(run_identity(onnx::TensorProto::FLOAT, 2, "grey.png"), 2, {"\"x\"", "f32[?, ?]"}));

  const bf16 one{0x3F80};
  save_tensor(folder / "bits.npy", View<const bf16>(&one, {1}));
  folder.write("void.npy", replaced(content_of(folder / "bits.npy"), "<u2", "<V2"));
  ASSERT_TRUE(ended(run_identity(onnx::TensorProto::BFLOAT16, 1, "void.npy"), 0));
  EXPECT_EQ(content_of(folder / "y.npy"), content_of(folder / "bits.npy"));
}

}  // namespace
}  // namespace mullion::test
