#include "mullion/interop/tensor/turn.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "mullion/interop/io/array_file.h"
#include "mullion/interop/tensor/formats.h"

namespace mullion::detail {
namespace {

// Makes a source that only goes forwards into one that goes anywhere.
class SpilledSource final : public Source {
 public:
  explicit SpilledSource(std::unique_ptr<Source> rows)
      : rows_(std::move(rows)), format_(rows_->format()) {
    row_shape_ = format_.shape;
    row_shape_[0] = 1;
    format_.forwards = false;
    format_.block = array_block(format_.type.dtype, format_.shape);
    format_.memory_bytes += dense_bytes(format_.type.dtype, row_shape_) + array_buffer_bytes;
  }

  StreamFormat format() const override { return format_; }

  void read(const AnyView& into) override {
    if (!copy_) copy_.emplace();
    std::string row(dense_bytes(format_.type.dtype, row_shape_), '\0');
    for (Index corner = Index::filled(into.rank(), 0); copied_ < into.box()[0].hi; ++copied_) {
      corner[0] = copied_;
      rows_->read(AnyView(row.data(), format_.type, row_shape_).placed_at(corner));
      copy_->append(row);
    }
    read_array(*copy_, 0, box_of(format_.shape), into);
  }

 private:
  std::unique_ptr<Source> rows_;
  StreamFormat format_;
  Shape row_shape_;
  std::optional<InputFile> copy_;
  std::int64_t copied_ = 0;  // Rows.
};

class TurnedSource final : public Source {
 public:
  TurnedSource(std::unique_ptr<Source> stored, const Turn& turn)
      : stored_(std::move(stored)), stored_format_(stored_->format()), turn_(turn) {}

  StreamFormat format() const override {
    return {.type = stored_format_.type,
            .shape = turned_shape(stored_format_.shape, turn_),
            .block = turned_shape(stored_block(), turn_),
            .memory_bytes = stored_format_.memory_bytes + buffer_bytes};
  }

  void read(const AnyView& into) override {
    const int size = size_of(into.dtype());
    std::vector<std::byte> buffer(std::min(buffer_bytes, volume(into.box()) * size));
    Box stored = into.box();
    for (int axis = 0; axis < turn_.rank(); ++axis) {
      stored[turn_[axis].stored] = along(turn_[axis], into.box()[axis]);
    }
    for_each_piece(stored, buffer_bytes / size, [&](const Box& piece) {
      const AnyView held(buffer.data(), stored_format_.type, shape_of(piece));
      stored_->read(held.placed_at(corner_of(piece)));
      Box turned;
      for (const TurnedAxis axis : turn_) turned.push_back(along(axis, piece[axis.stored]));
      copy(into.crop(turned), turned_view(held, turn_));
    });
  }

 private:
  static constexpr std::int64_t buffer_bytes = std::int64_t{512} << 10;

  // A source without blocks is taken to be row-major. So where the axes are in another order, the
  // short runs that are worth a read stand in for blocks.
  Shape stored_block() const {
    constexpr std::int64_t run_bytes = 1024;
    const Shape& shape = stored_format_.shape;
    Shape block = stored_format_.block;
    if (std::ranges::is_sorted(turn_, {}, &TurnedAxis::stored)) return block;
    std::int64_t room = run_bytes / size_of(stored_format_.type.dtype);
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      if (block[axis] == 0) block[axis] = std::clamp<std::int64_t>(room, 1, shape[axis]);
      room /= shape[axis];
    }
    return block;
  }

  // From stored indices to turned ones, or back.
  Interval along(TurnedAxis axis, Interval span) const {
    const std::int64_t extent = stored_format_.shape[axis.stored];
    return axis.flipped ? Interval{extent - span.hi, extent - span.lo} : span;
  }

  std::unique_ptr<Source> stored_;
  StreamFormat stored_format_;
  Turn turn_;
};

}  // namespace

Shape turned_shape(const Shape& stored, const Turn& turn) {
  Shape shape = stored;
  for (int axis = 0; axis < turn.rank(); ++axis) shape[axis] = stored[turn[axis].stored];
  return shape;
}

AnyView turned_view(const AnyView& stored, const Turn& turn) {
  AnyView view = stored;
  const Shape shape = turned_shape(stored.shape(), turn);
  Index strides = turned_shape(stored.strides(), turn);
  for (int axis = 0; axis < turn.rank(); ++axis) {
    if (!turn[axis].flipped) continue;
    ViewAccess::data(view) =
        ViewAccess::bytes(view) + (shape[axis] - 1) * strides[axis] * size_of(view.dtype());
    strides[axis] = -strides[axis];
  }
  ViewAccess::box(view) = box_of(shape);
  ViewAccess::strides(view) = strides;
  return view;
}

std::unique_ptr<Source> turned_source(std::unique_ptr<Source> stored, const Turn& turn) {
  if (turn.rank() == 0) return stored;
  if (stored->format().forwards) stored = std::make_unique<SpilledSource>(std::move(stored));
  return std::make_unique<TurnedSource>(std::move(stored), turn);
}

}  // namespace mullion::detail
