// Reads and writes tensors a box at a time, as a stream does.
#pragma once

#include <gtest/gtest.h>

#include <cstring>
#include <random>
#include <string>

#include "mullion/core/detail/walk.h"
#include "mullion/interop/file_streams.h"

namespace mullion::test {

inline std::string bytes_of(const AnyView& view) {
  const Tensor dense = Tensor::copy_of(view);
  return {static_cast<const char*>(dense.view().data()),
          static_cast<std::size_t>(volume(view.box()) * size_of(view.dtype()))};
}

inline Tensor noise(DType dtype, const Shape& shape) {
  Tensor tensor(dtype, shape);
  std::minstd_rand random(7);
  auto* bytes = static_cast<unsigned char*>(tensor.view().mutable_data());
  for (std::int64_t i = 0; i < volume(shape) * size_of(dtype); ++i) bytes[i] = random() >> 8;
  return tensor;
}

// Of two tensors of u8.
inline int worst_difference(const Tensor& a, const Tensor& b) {
  int worst = 0;
  detail::for_each_index(a.view().box(), [&](const Index& at) {
    worst =
        std::max(worst, std::abs(a.view<std::uint8_t>().at(at) - b.view<std::uint8_t>().at(at)));
  });
  return worst;
}

inline Tensor read_box(Source& source, const Box& box) {
  Tensor part(source.format().type, shape_of(box));
  source.read(part.view().placed_at(detail::corner_of(box)));
  return part;
}

// In bands if it goes forwards, and otherwise in random boxes and then whole.
inline testing::AssertionResult gives(Source& source, const AnyView& expected) {
  const StreamFormat format = source.format();
  if (format.type != expected.type() || format.shape != expected.shape()) {
    return testing::AssertionFailure() << "it holds " << format.type << format.shape;
  }
  std::minstd_rand random(3);
  const auto below = [&](std::int64_t end) { return static_cast<std::int64_t>(random() % end); };
  std::vector<Box> boxes;
  for (std::int64_t top = 0; format.forwards && top < format.shape[0]; top = boxes.back()[0].hi) {
    const std::int64_t bottom = top + 1 + below(format.shape[0] / 4 + 1);
    boxes.emplace_back(expected.box())[0] = {top, std::min(bottom, format.shape[0])};
  }
  for (int k = 0; !format.forwards && k < 12; ++k) {
    for (Interval& span : boxes.emplace_back(expected.box())) {
      if (k == 11 || below(3) == 0) continue;
      span.lo = below(span.hi);
      span.hi -= below(span.extent());
    }
  }
  for (const Box& box : boxes) {
    if (bytes_of(read_box(source, box).view()) != bytes_of(expected.crop(box))) {
      return testing::AssertionFailure() << "it differs in " << box;
    }
  }
  return testing::AssertionSuccess();
}

// Whether the file gives this tensor, both whole and as a source.
inline testing::AssertionResult holds(const std::filesystem::path& path, const AnyView& expected,
                                      const TensorFileOptions& options = {}) {
  const Tensor whole = load_tensor(path, expected.type(), expected.shape(), options);
  if (bytes_of(whole.view()) != bytes_of(expected)) {
    return testing::AssertionFailure() << "it differs when it is loaded whole";
  }
  FileSource source(path, expected.type(), expected.shape(), options);
  return gives(source, expected);
}

// In boxes of two blocks on each axis, or of five elements. They go backwards if the sink allows.
inline void write_in_boxes(Sink& sink, const AnyView& tensor) {
  const StreamFormat format = sink.format();
  Shape step = tensor.shape();
  Shape counts = step;
  for (int axis = 0; axis < step.rank(); ++axis) {
    const std::int64_t block = format.block.rank() > 0 ? format.block[axis] : 0;
    if (axis == 0 || !format.forwards) step[axis] = block > 0 ? 2 * block : 5;
    counts[axis] = (counts[axis] + step[axis] - 1) / step[axis];
  }
  for (std::int64_t k = 0; k < volume(counts); ++k) {
    const Index index = detail::index_at(format.forwards ? k : volume(counts) - 1 - k, counts);
    Box box;
    for (int axis = 0; axis < step.rank(); ++axis) {
      box.push_back({index[axis] * step[axis], (index[axis] + 1) * step[axis]});
    }
    box = intersect(box, tensor.box());
    sink.write(Tensor::copy_of(tensor.crop(box)).view().placed_at(detail::corner_of(box)));
  }
}

inline void save_in_boxes(const std::filesystem::path& path, const AnyView& tensor,
                          const FileSinkOptions& options = {}) {
  FileSink sink(path, tensor.type(), tensor.shape(), options);
  write_in_boxes(sink, tensor);
  sink.commit();
}

}  // namespace mullion::test
