#include <string>
#include <utility>

#include "benchmarks/sweep/cases.h"

namespace mullion::bench {
namespace {

using enum DType;
using std::int64_t;
using std::to_string;

constexpr DType sizes_1_to_8[] = {u8, u16, f32, f64};
constexpr int64_t innermost_extents[] = {1, 2, 3, 5, 17, 1000};

auto padder(const Padding& pads, const PadOptions& options = {}) {
  return [=](const Value& x) { return pad(x, pads, options); };
}
auto slicer(const PerAxis<Range>& ranges, const Axes& axes = {}) {
  return [=](const Value& x) { return slice(x, ranges, axes); };
}
auto transposer(const Axes& perm) {
  return [=](const Value& x) { return transpose(x, perm); };
}

void add_pads(const SweepKind& pads) {
  const std::pair<std::string, Border> modes[] = {{"constant", Border::constant()},
                                                  {"edge", Border::edge()},
                                                  {"reflect", Border::reflect()},
                                                  {"symmetric", Border::symmetric()},
                                                  {"wrap", Border::wrap()}};
  const Padding ring = {{2, 2}, {2, 2}};
  for (const auto& [mode, border] : modes) {
    for (const DType type : {u8, f32}) {
      for (const int64_t width : {3, 17, 1000}) {
        pads.add(mode, type, {-1, width}, padder(ring, {.border = border}));
      }
    }
    pads.add(mode, u8, {-1, 500, 3}, padder({{8, 8}, {8, 8}}, {.axes = {0, 1}, .border = border}));
    pads.add(mode + "-wide", u16, {-1, 50}, padder({{120, 120}}, {.border = border}));
  }
  for (const DType type : sizes_1_to_8) {
    for (const int64_t width : {1, 2, 5}) pads.add("last", type, {-1, width}, padder({{0, 1}}));
    pads.add("interior", type, {-1, 500}, padder(ring, {.interior = {1, 1}}));
  }
  for (const int64_t side : {7, 14, 56}) {
    pads.add("planes", f32, {-1, side, side}, padder({{1, 1}, {1, 1}}));
    pads.add("planes-reflect", u8, {-1, side, side}, padder(ring, {.border = Border::reflect()}));
  }
  pads.add("volume", f32, {-1, 30, 30, 30},
           padder({{1, 1}, {1, 1}, {1, 1}}, {.border = Border::wrap()}));
  pads.add("pitch", f32, {-1, 1020}, padder(ring));
  pads.add("pitch", f32, {-1, 1024}, padder(ring));
  pads.add("ring", f32, {-1, 250}, padder(ring, {.border = Border::edge()})).at_every_size = true;
}

void add_slices(const SweepKind& slices) {
  for (const int64_t step : {2, 3, -1}) {
    const std::string name = "step" + to_string(step);
    const Range range = {.step = step};
    for (const DType type : sizes_1_to_8) slices.add(name, type, {-1, 1000}, slicer({range}));
    for (const DType type : {u8, f32}) {
      for (const int64_t width : {5, 17}) slices.add(name, type, {-1, width}, slicer({range}));
      slices.add(name + "-pixels", type, {-1, 1001, 3}, slicer({range}, {1}));
      slices.add(name + "-both", type, {-1, 1024}, slicer({range, range}));
    }
  }
  for (const DType type : {u8, f32}) {
    for (const int64_t width : innermost_extents) {
      slices.add("crop", type, {-1, width + 1}, slicer({{.end = width}}));
    }
    slices.add("step-1", type, {-1, 3}, slicer({{.step = -1}}));
  }
}

void add_transposes(const SweepKind& transposes) {
  for (const DType type : sizes_1_to_8) {
    for (const int64_t width : {2, 3, 5, 17, 1001, 1024}) {
      transposes.add("2d", type, {-1, width}, transposer({1, 0}));
      if (width < 1000) transposes.add("2d", type, {width, -1}, transposer({1, 0}));
    }
    transposes.add("to-nhwc", type, {-1, 64, 56, 56}, transposer({0, 2, 3, 1}));
    transposes.add("to-nchw", type, {-1, 56, 56, 64}, transposer({0, 3, 1, 2}));
  }
  for (const DType type : {u8, f32}) {
    transposes.add("pixels", type, {-1, 1000, 3}, transposer({1, 0, 2}));
    transposes.add("small", type, {-1, 3, 5}, transposer({0, 2, 1}));
    transposes.add("small", type, {-1, 8, 8}, transposer({0, 2, 1}));
    transposes.add("reversed", type, {-1, 100, 100}, transposer({2, 1, 0}));
    transposes.add("pixel-shuffle", type, {-1, 2, 2, 100, 100}, transposer({0, 3, 1, 4, 2}));
    transposes.add("pixel-unshuffle", type, {-1, 100, 2, 100, 2}, transposer({0, 2, 4, 1, 3}));
  }
  transposes.add("heads", u16, {-1, 128, 12, 64}, transposer({0, 2, 1, 3}));
  transposes.add("2d", f32, {-1, 256}, transposer({1, 0})).at_every_size = true;
}

void add_parts(std::vector<SweepCase>& cases, int parts, DType type, int64_t width) {
  cases.push_back({"split", to_string(parts), type, {-1, parts * width}, [parts](const Values& x) {
                     return split(x[0], parts, -1);
                   }});
  cases.push_back({"concat",
                   to_string(parts),
                   type,
                   {-1, width},
                   [](const Values& x) { return Values{concat(x, -1)}; },
                   parts});
}

void add_splits_and_concats(std::vector<SweepCase>& cases) {
  for (const DType type : {u8, f32}) {
    for (const int parts : {3, 64}) {
      for (const int64_t width : innermost_extents) add_parts(cases, parts, type, width);
    }
    cases.push_back({"split", "uneven", type, {-1, 85}, [](const Values& x) {
                       return split_sizes(x[0], {4, 1, 80}, -1);
                     }});
    cases.push_back({"split", "uneven", type, {-1, 4}, [](const Values& x) {
                       return split_sizes(x[0], {3, 1}, -1);
                     }});
  }
  for (const DType type : {u16, f64}) add_parts(cases, 64, type, 1);
  add_parts(cases, 2, u16, 64);
  cases.back().at_every_size = true;
}

void add_others(const SweepKind& others) {
  for (const DType type : {u8, f32}) {
    for (const int64_t width : {5, 17, 1000}) {
      others.add("roll", type, {-1, width}, [](const Value& x) { return roll(x, {3, 2}); });
    }
    others.add("align", type, {-1, 30}, [](const Value& x) { return align(x, {.bytes = 64}); });
    others.add("frames", type, {-1}, [](const Value& x) { return frame(x, 400, 160); });
    others.add("short-frames", type, {-1}, [](const Value& x) { return frame(x, 3, 1); });
    others.add("rotate", type, {-1, 1000}, [](const Value& x) {
      return transpose(slice(x, {{.step = -1}}), {1, 0});
    });
    others.add("pad-to-planes", type, {-1, 640, 3}, [](const Value& x) {
      return transpose(pad(x, {{4, 4}, {4, 4}}, {.axes = {0, 1}}), {2, 0, 1});
    });
  }
}

}  // namespace

std::vector<SweepCase> movement_cases() {
  std::vector<SweepCase> cases;
  add_pads({cases, "pad"});
  add_slices({cases, "slice"});
  add_transposes({cases, "transpose"});
  add_splits_and_concats(cases);
  add_others({cases, "other"});
  return cases;
}

}  // namespace mullion::bench
