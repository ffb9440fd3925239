// The calls that an OpenCV user makes. Most are serial inside, so independent ones are spread over
// the threads by hand.
#include <algorithm>
#include <map>
#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>

#include "benchmarks/peers/letterbox.h"
#include "benchmarks/peers/peers.h"

namespace mullion::bench {
namespace {

using cv::Mat;

Mat input(const Workload& work, int rows, int columns, int type, int index = 0) {
  return {rows, columns, type, const_cast<void*>(work.in<void>(index))};
}

Mat output(const Workload& work, int rows, int columns, int type, int index = 0) {
  return {rows, columns, type, work.out<void>(index)};
}

// On huge pages, like the inputs and outputs.
Mat temporary(const Workload& work, int rows, int columns, int type = CV_32F) {
  return {rows, columns, type, work.spare(std::int64_t{rows} * columns * CV_ELEM_SIZE(type))};
}

Mat band(const Mat& image, int index, int rows) {
  return image.rowRange(index * rows, (index + 1) * rows);
}

template <class Task>
void each(int count, Task task) {
  cv::parallel_for_(cv::Range(0, count), [&](const cv::Range& range) {
    for (int index = range.start; index < range.end; ++index) task(index);
  });
}

Variants pad_nchw(const Workload& work) {
  const Mat in = input(work, 64 * 256, 256, CV_32F);
  const Mat out = output(work, 64 * 258, 258, CV_32F);
  const auto pad_plane = [=](int plane) {
    cv::copyMakeBorder(band(in, plane, 256), band(out, plane, 258), 1, 1, 1, 1,
                       cv::BORDER_REFLECT_101 | cv::BORDER_ISOLATED);
  };
  return {{"copyMakeBorder per plane", [=] { each(64, pad_plane); }}};
}

Variants pad_image(const Workload& work) {
  const Mat in = input(work, frame_height, frame_width, CV_8UC3);
  const Mat out = output(work, frame_height + 32, frame_width + 32, CV_8UC3);
  return {{"copyMakeBorder",
           [=] { cv::copyMakeBorder(in, out, 16, 16, 16, 16, cv::BORDER_REPLICATE); }}};
}

Variants align_rows(const Workload& work) {
  const Mat in = input(work, 65536, 30, CV_16U);
  const Mat out = output(work, 65536, 32, CV_16U);
  const auto pad_band = [=](int index) {
    cv::copyMakeBorder(band(in, index, 4096), band(out, index, 4096), 0, 0, 0, 2,
                       cv::BORDER_CONSTANT | cv::BORDER_ISOLATED);
  };
  return {{"copyMakeBorder", [=] { cv::copyMakeBorder(in, out, 0, 0, 0, 2, cv::BORDER_CONSTANT); }},
          {"copyMakeBorder per band", [=] { each(16, pad_band); }}};
}

Variants split_qkv(const Workload& work) {
  const auto copy_part = [&work, in = input(work, 4096, 2304, CV_32F)](int part) {
    in.colRange(part * 768, (part + 1) * 768).copyTo(output(work, 4096, 768, CV_32F, part));
  };
  return {{"copyTo", [=] { each(3, copy_part); }}};
}

Variants split_channels(const Workload& work) {
  const auto split_band = [&work, in = input(work, 1080, 1920, CV_8UC3)](int index, int rows) {
    const auto plane = [&](int k) { return band(output(work, 1080, 1920, CV_8U, k), index, rows); };
    Mat planes[] = {plane(0), plane(1), plane(2)};
    cv::split(band(in, index, rows), planes);
  };
  return {{"split", [=] { split_band(0, 1080); }},
          {"split per band", [=] { each(8, [&](int index) { split_band(index, 135); }); }}};
}

// Even and odd columns are two channels, and even and odd rows lie side by side.
Variants focus(const Workload& work) {
  const Mat in = input(work, 3 * 320, 640, CV_32FC2);
  const Mat out = output(work, 4 * 960, 320, CV_32F);
  const auto split_rows = [=](int parity) {
    Mat planes[] = {band(out, parity, 960), band(out, parity + 2, 960)};
    cv::split(in.colRange(parity * 320, (parity + 1) * 320), planes);
  };
  return {{"split", [=] { each(2, split_rows); }}};
}

// A window that wraps around the image's edges comes in up to four parts.
Variants swin_shift(const Workload& work) {
  const Mat in = input(work, 8 * 56, 56 * 96, CV_32F);
  const Mat out = output(work, 512 * 7, 7 * 96, CV_32F);
  const auto copy_window = [=](int window) {
    const int y = window / 8 % 8 * 7 + 3;
    const int x = window % 8 * 7 + 3;
    const int h = std::min(7, 56 - y);
    const int w = std::min(7, 56 - x);
    const cv::Rect parts[] = {
        {0, 0, w, h}, {w, 0, 7 - w, h}, {0, h, w, 7 - h}, {w, h, 7 - w, 7 - h}};
    for (const cv::Rect& part : parts) {
      if (part.empty()) continue;
      const cv::Size size(part.width * 96, part.height);
      const cv::Point from((x + part.x) % 56 * 96, window / 64 * 56 + (y + part.y) % 56);
      in(cv::Rect(from, size)).copyTo(out(cv::Rect({part.x * 96, window * 7 + part.y}, size)));
    }
  };
  return {{"copyTo per window", [=] { each(512, copy_window); }}};
}

Variants pad_cast_chw(const Workload& work) {
  const Mat in = input(work, 1080, 1920, CV_8UC3);
  const Mat out = output(work, 3 * 1920, 1920, CV_32F);
  const Mat boxed = temporary(work, 1920, 1920, CV_8UC3);
  const Mat planar = temporary(work, 3 * 1920, 1920, CV_8U);
  const auto pad_first = [=] {
    Mat planes[] = {band(planar, 0, 1920), band(planar, 1, 1920), band(planar, 2, 1920)};
    cv::copyMakeBorder(in, boxed, 420, 420, 0, 0, cv::BORDER_CONSTANT, cv::Scalar::all(114));
    cv::split(boxed, planes);
    each(3, [&](int k) { planes[k].convertTo(band(out, k, 1920), CV_32F, 1. / 255); });
  };
  const auto fill_last = [=] {
    Mat planes[] = {band(planar, 0, 1080), band(planar, 1, 1080), band(planar, 2, 1080)};
    cv::split(in, planes);
    each(3, [&](int k) {
      const Mat plane = band(out, k, 1920);
      plane.rowRange(0, 420).setTo(114. / 255);
      plane.rowRange(1500, 1920).setTo(114. / 255);
      planes[k].convertTo(plane.rowRange(420, 1500), CV_32F, 1. / 255);
    });
  };
  return {{"copyMakeBorder, split, convertTo", pad_first}, {"split, convertTo, setTo", fill_last}};
}

Variants unsharp(const Workload& work) {
  const Mat in = input(work, frame_height, frame_width, CV_32F);
  const Mat out = output(work, frame_height, frame_width, CV_32F);
  const Mat taps = cv::Mat_<float>({1, 4, 6, 4, 1}) / 16;
  const Mat scaled_taps = taps * -1.5;
  Variants variants = {{"GaussianBlur, addWeighted", [=] {
                          cv::GaussianBlur(in, out, {5, 5}, 0);
                          cv::addWeighted(in, 2.5, out, -1.5, 0, out);
                        }}};
  // A filter on a region reads the pixels around it, so strips need no halo.
  for (const int rows : {24, 120, frame_height}) {
    const auto sharpen = [=](int strip) {
      const Mat from = band(in, strip, rows);
      const Mat to = band(out, strip, rows);
      cv::sepFilter2D(from, to, CV_32F, taps, scaled_taps);
      cv::scaleAdd(from, 2.5, to, to);
    };
    variants.push_back({"sepFilter2D, scaleAdd, strips of " + std::to_string(rows),
                        [=] { each(frame_height / rows, sharpen); }});
  }
  return variants;
}

Variants harris(const Workload& work) {
  const Mat in = input(work, frame_height, frame_width, CV_32F);
  const Mat out = output(work, frame_height, frame_width, CV_32F);
  const auto image = [&] { return temporary(work, frame_height, frame_width); };
  const auto by_ops = [=, gx = image(), gy = image(), product = image(), xx = image(),
                       yy = image()](auto box) {
    const auto sum_product = [&](const Mat& a, const Mat& b, const Mat& sum) {
      cv::multiply(a, b, product);
      box(product, sum);
    };
    const Mat& xy = gx;
    cv::Sobel(in, gx, CV_32F, 1, 0, 3, 1. / 12, 0, cv::BORDER_REPLICATE);
    cv::Sobel(in, gy, CV_32F, 0, 1, 3, 1. / 12, 0, cv::BORDER_REPLICATE);
    sum_product(gx, gx, xx);
    sum_product(gy, gy, yy);
    sum_product(gx, gy, xy);
    cv::multiply(xx, yy, out);
    cv::multiply(xy, xy, xy);
    cv::subtract(out, xy, out);
    cv::add(xx, yy, xx);
    cv::multiply(xx, xx, xx);
    cv::scaleAdd(xx, -0.04, out, out);
  };
  const auto box_filter = [](const Mat& from, const Mat& to) {
    cv::boxFilter(from, to, CV_32F, {3, 3}, {-1, -1}, false, cv::BORDER_REPLICATE);
  };
  const auto separable = [ones = Mat(Mat::ones(3, 1, CV_32F))](const Mat& from, const Mat& to) {
    cv::sepFilter2D(from, to, CV_32F, ones, ones, {-1, -1}, 0, cv::BORDER_REPLICATE);
  };
  return {{"Sobel, boxFilter, arithmetic", [=] { by_ops(box_filter); }},
          {"Sobel, sepFilter2D, arithmetic", [=] { by_ops(separable); }},
          {"cornerHarris", [=] { cv::cornerHarris(in, out, 3, 3, 0.04, cv::BORDER_REPLICATE); }}};
}

// There are no 3-D filters, so this is a 2-D one on each plane, plus the planes on either side.
Variants heat3d(const Workload& work) {
  constexpr int side = cube_side;
  const Mat in = input(work, side * side, side, CV_32F);
  const Mat out = output(work, side * side, side, CV_32F);
  const Mat other = temporary(work, side * side, side);
  const Mat cross = cv::Mat_<float>({3, 3}, {0, .1f, 0, .1f, .4f, .1f, 0, .1f, 0});
  const auto step = [=](const Mat& from, const Mat& to) {
    each(side, [&](int z) {
      const Mat plane = band(to, z, side);
      cv::filter2D(band(from, z, side), plane, CV_32F, cross, {-1, -1}, 0,
                   cv::BORDER_CONSTANT | cv::BORDER_ISOLATED);
      if (z > 0) cv::scaleAdd(band(from, z - 1, side), 0.1, plane, plane);
      if (z < side - 1) cv::scaleAdd(band(from, z + 1, side), 0.1, plane, plane);
    });
  };
  return {{"filter2D, scaleAdd per plane", [=] {
             step(in, other);
             step(other, out);
             step(out, other);
             step(other, out);
           }}};
}

Variants count_bytes(const Workload& work) {
  return {{"OpenCV's calcHist",
           [&work, in = input(work, frame_height, frame_width, CV_8U), counts = Mat()]() mutable {
             cv::calcHist(std::vector{in}, {0}, cv::noArray(), counts, {256}, {0.f, 256.f});
             std::copy_n(counts.ptr<float>(), 256, work.out<std::int64_t>());
           }}};
}

Variants kv_cache(const Workload& work) {
  const Mat token = input(work, 32, 128, CV_16U, 1);
  const Mat cache = output(work, 32, 4096 * 128, CV_16U);
  return {{"copyTo", [=, &work] {
             const int column = static_cast<int>(cache_position(work)) * 128;
             token.copyTo(cache.colRange(column, column + 128));
           }}};
}

Variants tiny(const Workload& work) {
  const Mat in = input(work, 8, 8, CV_32F);
  const Mat padded = temporary(work, 10, 10);
  const Mat left = output(work, 8, 4, CV_32F, 0);
  const Mat right = output(work, 8, 4, CV_32F, 1);
  return {{"copyMakeBorder, copyTo", [=] {
             cv::copyMakeBorder(in, padded, 1, 1, 1, 1, cv::BORDER_CONSTANT);
             padded(cv::Rect(0, 1, 4, 8)).copyTo(left);
             padded(cv::Rect(4, 1, 4, 8)).copyTo(right);
           }}};
}

}  // namespace

Variants opencv_variants(const Workload& workload) {
  static const std::map<std::string, Peer> peers = {
      {"pad_nchw", pad_nchw},
      {"pad_image", pad_image},
      {"align_rows", align_rows},
      {"split_qkv", split_qkv},
      {"split_channels", split_channels},
      {"focus", focus},
      {"swin_shift", swin_shift},
      {"pad_cast_chw", pad_cast_chw},
      {"unsharp", unsharp},
      {"harris", harris},
      {"heat3d", heat3d},
      {"histogram", count_bytes},
      {"kv_cache", kv_cache},
      {"tiny", tiny},
  };
  cv::setNumThreads(workload.threads());
  return peers.at(workload.name())(workload);
}

// The photo is resized straight into the square, and no call allocates.
Variants opencv_letterboxes(const Letterbox& job, Tensor& input) {
  constexpr int side = Letterbox::side;
  cv::setNumThreads(job.threads);
  const Mat photo(static_cast<int>(job.photo.shape()[0]), static_cast<int>(job.photo.shape()[1]),
                  CV_8UC3, const_cast<void*>(job.photo.view().data()));
  const Mat square(side, side, CV_8UC3);
  const Mat bytes(3 * side, side, CV_8U);
  const Mat planes(3 * side, side, CV_32F, input.view().mutable_data());
  const auto run = [=](int parts) {
    Mat inside = square(cv::Rect(job.left(), job.top(), job.width, job.height));
    cv::resize(photo, inside, inside.size(), 0, 0,
               job.averages ? cv::INTER_AREA : cv::INTER_LINEAR);
    cv::copyMakeBorder(inside, square, job.top(), side - job.top() - job.height, job.left(),
                       side - job.left() - job.width, cv::BORDER_CONSTANT | cv::BORDER_ISOLATED,
                       cv::Scalar::all(Letterbox::grey));
    each(parts, [&](int part) {
      const auto rows = [&](const Mat& all, int c) {
        return band(all, c * parts + part, side / parts);
      };
      Mat channels[] = {rows(bytes, 0), rows(bytes, 1), rows(bytes, 2)};
      cv::split(rows(square, 0), channels);
      for (int c = 0; c < 3; ++c) {
        const double gain = Letterbox::gain[c];
        channels[c].convertTo(rows(planes, c), CV_32F, gain, -gain * Letterbox::mean[c]);
      }
    });
  };
  return {{"a band for each thread", [=] { run(job.threads); }},
          {"bands that fit the cache", [=] { run(20); }}};
}

}  // namespace mullion::bench
