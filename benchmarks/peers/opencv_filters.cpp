// Single filters that OpenCV has a call for, each on a frame of 1920 by 1080.
#include <tbb/global_control.h>

#include <cmath>
#include <numbers>
#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>

#include "benchmarks/harness/report.h"
#include "benchmarks/harness/workload.h"
#include "benchmarks/suites/suites.h"

namespace mullion::bench {
namespace {

using cv::Mat;

constexpr int rows = 1080;
constexpr int columns = 1920;

struct Filter {
  std::string name;
  int type;
  std::function<Value(Graph&, const Value&)> ours;
  std::function<void(const Mat&, Mat&)> theirs;
  bool exact = true;
};

void add_warps(std::vector<Filter>& filters) {
  for (const auto& [name, type] : {std::pair{"u8", CV_8U}, {"rgb", CV_8UC3}, {"f32", CV_32F}}) {
    for (const bool perspective : {false, true}) {
      std::vector<double> matrix = {0.96, 0.26, -100, -0.26, 0.96, 270};
      if (perspective) matrix.insert(matrix.end(), {2e-5, -3e-5, 1});
      filters.push_back(
          {std::string(perspective ? "perspective_" : "affine_") + name, type,
           [=](Graph&, const Value& x) {
             return warp(x, matrix, {rows, columns});
           },
           [=, m = Mat(matrix, true).reshape(1, perspective ? 3 : 2)](const Mat& in, Mat& out) {
             constexpr int flags = cv::INTER_LINEAR + +cv::WARP_INVERSE_MAP;
             if (perspective) return cv::warpPerspective(in, out, m, in.size(), flags);
             cv::warpAffine(in, out, m, in.size(), flags);
           },
           false});
    }
  }
}

void add_pools(std::vector<Filter>& filters) {
  const auto pooled = [](Reduction kind, int size, DType type) {
    return [=](Graph&, const Value& x) {
      return pool(cast(x, type), kind, {size, size}, Border::edge());
    };
  };
  for (const int size : {3, 5, 15}) {
    const auto median = [=](const Mat& in, Mat& out) { cv::medianBlur(in, out, size); };
    const std::string width = std::to_string(size);
    filters.push_back(
        {"median_u8_" + width, CV_8U, pooled(Reduction::median, size, DType::u8), median});
    if (size > 5) continue;
    filters.push_back(
        {"median_f32_" + width, CV_32F, pooled(Reduction::median, size, DType::f32), median});
  }
  for (const int size : {3, 9, 31, 101, 301}) {
    const std::string width = std::to_string(size);
    filters.push_back({"erode_u8_" + width, CV_8U, pooled(Reduction::min, size, DType::u8),
                       [box = Mat(Mat::ones(size, size, CV_8U))](const Mat& in, Mat& out) {
                         cv::erode(in, out, box);
                       }});
    filters.push_back(
        {"box_sum_u8_" + width, CV_8U, pooled(Reduction::sum, size, DType::i32),
         [=](const Mat& in, Mat& out) {
           cv::boxFilter(in, out, CV_32S, {size, size}, {-1, -1}, false, cv::BORDER_REPLICATE);
         }});
    filters.push_back({"box_mean_f32_" + width, CV_32F, pooled(Reduction::mean, size, DType::f32),
                       [=](const Mat& in, Mat& out) {
                         cv::blur(in, out, {size, size}, {-1, -1}, cv::BORDER_REPLICATE);
                       },
                       false});
  }
}

std::vector<Filter> all_filters() {
  std::vector<std::uint8_t> table(256);
  for (int k = 0; k < 256; ++k) table[k] = static_cast<std::uint8_t>(k * k / 256);
  std::vector<Filter> filters = {{"lookup_rgb", CV_8UC3,
                                  [=](Graph& graph, const Value& x) {
                                    return lookup(
                                        graph.constant("table", View(table.data(), {256})), x);
                                  },
                                  [=](const Mat& in, Mat& out) { cv::LUT(in, table, out); }}};
  add_warps(filters);
  add_pools(filters);
  return filters;
}

// OpenCV rounds a warp's coordinates to 32nds, so it agrees only on a smooth image that fades out.
void paint_hill(Mat& image) {
  Mat hill(rows, columns * image.channels(), CV_32F);
  hill.forEach<float>([&](float& level, const int* at) {
    const double bell =
        std::sin(std::numbers::pi * at[0] / rows) * std::sin(std::numbers::pi * at[1] / hill.cols);
    level = static_cast<float>(200 * bell * bell);
  });
  hill.reshape(image.channels()).convertTo(image, image.depth());
}

}  // namespace

std::string run_filters(const Settings& settings) {
  keep_freed_memory();
  Table table({"Filter          ", "Threads", "Mullion", "over OpenCV"});
  for (const Filter& filter : all_filters()) {
    if (!is_chosen(settings, filter.name)) continue;
    for (const int threads : settings.threads) {
      Graph graph;
      const Shape shape = filter.type == CV_8UC3 ? Shape{rows, columns, 3} : Shape{rows, columns};
      const Value x = graph.input("x", filter.type == CV_32F ? DType::f32 : DType::u8, shape);
      const bool sums = graph.output("y", filter.ours(graph, x)).type() == DType::i32;
      const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, threads);
      cv::setNumThreads(threads);
      Workload work(filter.name, std::move(graph), threads);
      Mat in(rows, columns, filter.type, work.inputs()[0].mutable_data());
      Mat out(rows, columns, sums ? CV_32S : filter.type, work.out<void>());
      if (!filter.exact) paint_hill(in);
      const Variants runners = {work.runner(work.plan()),
                                {"OpenCV", [&] { filter.theirs(in, out); }}};
      work.check(runners[0]);
      if (filter.exact) work.check(runners[1]);
      if (!filter.exact && filter.type == CV_32F) work.check(runners[1], 0.05f);
      if (!filter.exact && filter.type != CV_32F) work.check_nearly(runners[1]);
      const std::vector<double> times = race(runners, settings.race);
      table.add({filter.name, std::to_string(threads), format_time(times[0]),
                 format_ratio(times[0] / times[1])});
    }
  }
  return table.text();
}

}  // namespace mullion::bench
