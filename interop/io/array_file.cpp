#include "mullion/interop/io/array_file.h"

#include <cstring>
#include <vector>

namespace mullion::detail {
namespace {

// A call on a file takes about as long as copying this much.
constexpr std::int64_t bytes_worth_a_call = 2048;

// Calls `visit(offset in the file, address in the view, size)` for each run, in bytes.
template <class Visit>
void for_each_run(const Box& stored, const AnyView& view, const Visit& visit) {
  const Box& box = view.box();
  const Index strides = dense_strides(shape_of(stored));
  const int size = size_of(view.dtype());
  int outer = box.rank();  // The axes that count the runs.
  std::int64_t length = size;
  while (outer > 0) {
    length *= box[--outer].extent();
    if (box[outer] != stored[outer]) break;
  }
  Index index = corner_of(box);
  std::byte* at = ViewAccess::bytes(view);
  do {
    std::int64_t position = 0;
    for (int axis = 0; axis < box.rank(); ++axis) {
      position += (index[axis] - stored[axis].lo) * strides[axis];
    }
    visit(position * size, at, length);
    at += length;
  } while (next_index(index, box, outer));
}

template <class Word>
void swap_words(std::byte* at, std::int64_t count, Word (*swapped)(Word)) {
  for (const std::byte* end = at + count * sizeof(Word); at != end; at += sizeof(Word)) {
    Word word;
    std::memcpy(&word, at, sizeof(Word));
    word = swapped(word);
    std::memcpy(at, &word, sizeof(Word));
  }
}

}  // namespace

void read_array(const InputFile& file, std::int64_t start, const Box& stored, const AnyView& into) {
  const auto read_runs = [&](const AnyView& view) {
    for_each_run(stored, view, [&](std::int64_t offset, std::byte* to, std::int64_t count) {
      file.read(start + offset, to, count);
    });
  };
  const Shape block = array_block(into.dtype(), shape_of(stored));
  Box with_gaps = into.box();
  for (int axis = 1; axis < block.rank(); ++axis) {
    if (block[axis] > 0) with_gaps[axis] = stored[axis];
  }
  if (with_gaps == into.box()) return read_runs(into);
  const int size = size_of(into.dtype());
  std::vector<std::byte> buffer(std::min(array_buffer_bytes, volume(with_gaps) * size));
  for_each_piece(with_gaps, array_buffer_bytes / size, [&](const Box& piece) {
    const AnyView held =
        AnyView(buffer.data(), into.type(), shape_of(piece)).placed_at(corner_of(piece));
    read_runs(held);
    const Box wanted = intersect(piece, into.box());
    copy(into.crop(wanted), held.crop(wanted));
  });
}

void write_array(PendingFile& file, std::int64_t start, const Box& stored, const AnyView& from) {
  for_each_run(stored, from, [&](std::int64_t offset, const std::byte* run, std::int64_t count) {
    file.write_at(start + offset, run, count);
  });
}

void write_array(int descriptor, std::int64_t start, const Box& stored, const AnyView& from) {
  for_each_run(stored, from, [&](std::int64_t offset, const std::byte* run, std::int64_t count) {
    write_at(descriptor, start + offset, run, count);
  });
}

Shape array_block(DType dtype, const Shape& shape) {
  Shape block = Shape::filled(shape.rank(), 0);
  std::int64_t room = bytes_worth_a_call / size_of(dtype);
  for (int axis = shape.rank() - 1; axis > 0 && shape[axis] > 0 && shape[axis] <= room; --axis) {
    block[axis] = shape[axis];
    room /= shape[axis];
  }
  return block;
}

void swap_bytes(const AnyView& view) {
  std::byte* data = ViewAccess::bytes(view);
  const std::int64_t count = volume(view.box());
  switch (size_of(view.dtype())) {
    case 2:
      return swap_words(
          data, count, +[](std::uint16_t word) { return __builtin_bswap16(word); });
    case 4:
      return swap_words(
          data, count, +[](std::uint32_t word) { return __builtin_bswap32(word); });
    case 8:
      return swap_words(
          data, count, +[](std::uint64_t word) { return __builtin_bswap64(word); });
    default:
      return;
  }
}

}  // namespace mullion::detail
