// Sources and sinks on memory, which throw if a stream breaks what it promises them.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <vector>

#include "mullion/scheduler/stream.h"
#include "tests/support/array.h"

namespace mullion::test {

class EndWatch {
 public:
  explicit EndWatch(const StreamFormat& format) : format_(format) {}

  const StreamFormat& format() const { return format_; }
  std::int64_t elements() const { return elements_; }
  std::int64_t position() const { return position_; }

  void see(const AnyView& view) {
    const Box& box = view.box();
    expect(!is_empty(box), "a view is empty");
    expect(view.strides() == dense_strides(view.shape()), "a view is not dense");
    elements_ += volume(box);
    if (!format_.forwards || box.rank() == 0) return;
    expect(box[0].lo == std::exchange(position_, box[0].hi), "rows are out of order");
    for (int axis = 1; axis < box.rank(); ++axis) {
      expect(box[axis] == Interval{0, format_.shape[axis]}, "rows are not whole");
    }
  }

  static void expect(bool holds, const char* otherwise) {
    if (!holds) throw std::logic_error(otherwise);
  }

 private:
  StreamFormat format_;
  std::int64_t elements_ = 0;
  std::int64_t position_ = 0;
};

struct EndHabits {
  bool forwards = false;
  bool open = false;
  Shape block = {};
};

inline StreamFormat format_of(const AnyView& view, const EndHabits& habits) {
  StreamFormat format{view.type(), view.shape(), habits.forwards || habits.open, habits.block};
  if (habits.open) format.shape[0] = open_extent;
  return format;
}

class WatchedSource final : public Source, public EndWatch {
 public:
  WatchedSource(const AnyView& view, const EndHabits& habits)
      : EndWatch(format_of(view, habits)), view_(view) {}

  StreamFormat format() const override { return EndWatch::format(); }
  void read(const AnyView& into) override {
    see(into);
    expect(!end(), "a source is read after its end");
    const Box box = intersect(into.box(), view_.box());
    if (box != into.box()) {
      expect(format().shape[0] == open_extent, "a box lies outside its source");
      end_at(view_.shape()[0]);
    }
    if (!is_empty(box)) copy(into.crop(box), view_.crop(box));
  }

 private:
  AnyView view_;
};

class WatchedSink final : public Sink, public EndWatch {
 public:
  WatchedSink(const AnyView& view, const EndHabits& habits)
      : EndWatch(format_of(view, habits)), view_(view) {}

  StreamFormat format() const override { return EndWatch::format(); }
  void write(const AnyView& from) override {
    see(from);
    const Shape block = format().block;
    for (int axis = 0; axis < block.rank(); ++axis) {
      const auto [lo, hi] = from.box()[axis];
      expect(block[axis] == 0 ||
                 (lo % block[axis] == 0 && (hi % block[axis] == 0 || hi == view_.shape()[axis])),
             "a box cuts a block");
    }
    copy(view_.crop(from.box()), from);
  }

 private:
  AnyView view_;
};

}  // namespace mullion::test
