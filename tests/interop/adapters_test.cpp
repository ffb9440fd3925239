#include <gtest/gtest.h>

#include "mullion/interop/dlpack.h"
#include "mullion/interop/eigen.h"
#include "mullion/interop/opencv.h"
#include "tests/interop/dlpack_versioned.h"
#include "tests/support/errors.h"
#include "tests/support/run.h"

namespace mullion::test {
namespace {

TEST(OpenCv, ARegionOfInterestIsTheSameMemoryBothWays) {
  cv::Mat image(6, 8, CV_16UC3);
  cv::Mat region = image(cv::Rect(2, 1, 4, 3));
  const View<std::uint16_t> view(view_of(region));
  EXPECT_EQ(view.shape(), (Shape{3, 4, 3}));
  EXPECT_EQ(&view(2, 3, 1), &image.at<cv::Vec3w>(3, 5)[1]);
  cv::Mat back = to_mat(view);
  EXPECT_EQ(back.type(), CV_16UC3);
  EXPECT_EQ(back.size(), region.size());
  EXPECT_EQ(&back.at<cv::Vec3w>(2, 3), &image.at<cv::Vec3w>(3, 5));
}

TEST(OpenCv, ARunWritesOnlyItsRegion) {
  const cv::Mat source = (cv::Mat_<float>(2, 2) << 1, 2, 3, 4);
  cv::Mat canvas(4, 5, CV_32F, cv::Scalar(-1));
  Graph graph;
  graph.output("y", pad(graph.input<float>("x", {2, 2}), {{1, 0}}, {.border = Border::wrap()}));
  Executor(plan(graph)).run({view_of(source)}, {view_of(canvas(cv::Rect(1, 1, 3, 2)))});
  EXPECT_EQ(std::vector<float>(canvas.begin<float>(), canvas.end<float>()),
            (std::vector<float>{-1, -1, -1, -1, -1, -1, 2,  1,  2,  -1,
                                -1, 4,  3,  4,  -1, -1, -1, -1, -1, -1}));
  EXPECT_FALSE(view_of(source).is_writable());
}

TEST(OpenCv, OtherRanksKeepTheirElements) {
  Tensor tensor(DType::f32, {2, 3, 4, 5}, {.padding = {{0, 0}, {0, 1}, {1, 0}, {2, 2}}});
  cv::Mat blob = to_mat(tensor.view());
  EXPECT_EQ(&blob.at<float>(cv::Vec4i(1, 2, 3, 4)), &tensor.view<float>()(1, 2, 3, 4));
  EXPECT_EQ(view_of(blob).strides(), tensor.view().strides());
  float row[3] = {};
  EXPECT_EQ(&to_mat(View<float>(row, {3})).at<float>(0, 2), &row[2]);
  EXPECT_EQ(view_of(cv::Mat()).shape(), (Shape{0, 0}));
}

TEST(OpenCv, RefusesWhatAMatCannotExpress) {
  float data[6] = {};
  EXPECT_TRUE(throws(ErrorCode::unsupported, {"axis 1"}, [&] {
    to_mat(View<float>(data, {2, 3}, {1, 2}));
  }));
  EXPECT_TRUE(throws(ErrorCode::unsupported, {"axis 0"}, [&] {
    to_mat(View<float>(data + 3, {2, 3}, {-3, 1}));
  }));
  EXPECT_TRUE(
      throws(ErrorCode::unsupported, {"u32"}, [&] { to_mat(AnyView(data, DType::u32, {6})); }));
}

TEST(Eigen, IndicesKeepTheirMeaningInEitherOrder) {
  Eigen::MatrixXf columns(4, 5);
  Eigen::Matrix<double, 4, 5, Eigen::RowMajor> rows;
  EXPECT_EQ(&view_of(columns)(3, 2), &columns(3, 2));
  EXPECT_EQ(&view_of(rows)(3, 2), &rows(3, 2));
  EXPECT_EQ(&view_of(columns.block(1, 2, 3, 2))(2, 1), &columns(3, 3));
  EXPECT_EQ(&view_of(columns.row(1))(4), &columns(1, 4));
  EXPECT_EQ(&to_eigen_matrix(view_of(columns))(3, 2), &columns(3, 2));
  EXPECT_FALSE(view_of(std::as_const(rows)).is_writable());
}

TEST(Eigen, TensorsAreTheSameMemoryBothWays) {
  Eigen::Tensor<int, 3> columns(2, 3, 4);
  Eigen::Tensor<int, 3, Eigen::RowMajor> rows(2, 3, 4);
  EXPECT_EQ(&view_of(columns)(1, 0, 2), &columns(1, 0, 2));
  EXPECT_EQ(&view_of(rows)(1, 0, 2), &rows(1, 0, 2));
  EXPECT_EQ(&to_eigen_tensor<3>(view_of(rows))(1, 0, 2), &rows(1, 0, 2));
  EXPECT_TRUE(
      throws(ErrorCode::unsupported, {"dense"}, [&] { to_eigen_tensor<3>(view_of(columns)); }));
  EXPECT_TRUE(
      throws(ErrorCode::invalid_argument, {"rank 3"}, [&] { to_eigen_matrix(view_of(rows)); }));
}

TEST(Dlpack, AnExportDescribesTheTensorAndKeepsItAlive) {
  Tensor tensor(DType::i16, {2, 3}, {.padding = {{0, 0}, {1, 1}}});
  tensor.view<std::int16_t>()(1, 2) = 7;
  DLManagedTensor* managed = to_dlpack(std::move(tensor));
  const DLTensor& exported = managed->dl_tensor;
  EXPECT_EQ(exported.dtype.code, kDLInt);
  EXPECT_EQ(exported.dtype.bits, 16);
  EXPECT_EQ(exported.shape[1], 3);
  EXPECT_EQ(static_cast<std::int16_t*>(exported.data)[exported.strides[0] + 2], 7);
  EXPECT_EQ(from_dlpack(managed).view<std::int16_t>()(1, 2), 7);
}

TEST(Dlpack, EveryTypeComesBack) {
  for (int index = 0; index <= static_cast<int>(DType::f64); ++index) {
    const Type type = static_cast<DType>(index);
    EXPECT_EQ(from_dlpack(to_dlpack(Tensor(type, {}))).type(), type);
  }
}

TEST(Dlpack, AnImportCallsTheDeleterOnceAndARefusalNever) {
  float data[7] = {};
  std::int64_t shape[] = {2, 3};
  int deleted = 0;
  DLManagedTensor managed = {
      {data, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, nullptr, sizeof(float)},
      &deleted,
      [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); }};
  EXPECT_EQ(&from_dlpack(&managed).view<float>()(1, 2), &data[6]);
  EXPECT_EQ(deleted, 1);
  managed.dl_tensor.dtype.lanes = 4;
  EXPECT_TRUE(throws(ErrorCode::unsupported, {"4 lanes"}, [&] { from_dlpack(&managed); }));
  managed.dl_tensor.device.device_type = kDLCUDA;
  EXPECT_TRUE(throws(ErrorCode::unsupported, {"CPU"}, [&] { from_dlpack(&managed); }));
  EXPECT_EQ(deleted, 1);
}

TEST(Dlpack, AVersionedTensorKeepsItsReadOnlyFlag) {
  const float data[] = {1, 2};
  DLManagedTensorVersioned* managed = to_dlpack_versioned(View<const float>(data, {2}));
  EXPECT_EQ(managed->flags, 1U);
  managed->version.major = 2;
  EXPECT_TRUE(throws(ErrorCode::unsupported, {"version 2"}, [&] { from_dlpack(managed); }));
  managed->version = {1, 3};
  Tensor back = from_dlpack(managed);
  EXPECT_EQ(back.view().data(), data);
  EXPECT_FALSE(back.view().is_writable());
  EXPECT_TRUE(from_dlpack(to_dlpack_versioned(Tensor(DType::u8, {3}))).view().is_writable());
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"null"}, [] { from_dlpack(nullptr); }));
}

TEST(Dlpack, PinnedHostMemoryIsCpuMemory) {
  float data = 0;
  for (const DLDeviceType device : {kDLCUDAHost, kDLROCMHost}) {
    const DLTensor tensor = {&data, {device, 0}, 0, {kDLFloat, 32, 1}, nullptr, nullptr, 0};
    EXPECT_EQ(view_of(tensor).data(), &data);
  }
}

}  // namespace
}  // namespace mullion::test
