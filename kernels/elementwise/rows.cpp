#include "mullion/kernels/elementwise/rows.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "mullion/core/detail/math.h"

namespace mullion::detail {
namespace {

// The outputs that would overwrite an input too early.
std::uint64_t hazardous_outputs(const RowProgram& program, const Frame& frame) {
  std::uint64_t outputs = 0;
  for (const RowProgram::Hazard& hazard : program.hazards) {
    if (frame.rows[hazard.output] == frame.rows[hazard.input]) {
      outputs |= std::uint64_t{1} << (hazard.output - program.inputs);
    }
  }
  return outputs;
}

// Whether the program's own steps can stream these outputs over these rows.
bool streams_directly(const RowProgram& program, const Frame& frame, std::int64_t rows,
                      std::int64_t width, std::uint64_t streaming) {
  std::uintptr_t edges = 0;
  for (std::uint64_t rest = streaming; rest != 0; rest &= rest - 1) {
    const int slot = program.inputs + std::countr_zero(rest);
    edges |= frame.rows[slot] | (rows > 1 ? frame.pitches[slot] : 0) | width * program.sizes[slot];
  }
  return (streaming & ~program.streamable) == 0 && edges % cache_line == 0;
}

// Runs the rows that a plain sweep cannot, by sending some outputs through a buffer in L1.
class Detour {
 public:
  Detour(const RowProgram& program, Frame& frame, std::int64_t width, std::uint64_t hazardous,
         std::uint64_t streaming)
      : program_(program),
        frame_(frame),
        width_(width),
        hazardous_(hazardous),
        streaming_(streaming),
        share_(std::min<std::int64_t>(2048, buffer_bytes / (program.operands - program.inputs)) &
               -cache_line) {
    const int widest =
        *std::max_element(program.sizes.begin() + program.inputs, program.sizes.end());
    chunk_ = share_ / widest & -max_block;
    std::copy_n(frame.rows.begin(), program.operands, row_.begin());
  }

  void run_row() {
    std::int64_t x = 0;
    if (streaming_ != 0 && width_ > chunk_) x = run_aligned_part();
    for (; x < width_; x += chunk_) run_buffered(x, std::min(chunk_, width_ - x));
    for (int i = 0; i < program_.operands; ++i) row_[i] += frame_.pitches[i];
  }

 private:
  static constexpr std::int64_t buffer_bytes = max_joined * max_block * 8;

  void seek(std::int64_t x) {
    for (int i = 0; i < program_.operands; ++i) frame_.rows[i] = row_[i] + x * frame_.strides[i];
  }

  // Runs up to the first cache line of a streamed output, and on from there if the program can
  // stream by itself. Returns how far it got.
  std::int64_t run_aligned_part() {
    const int slot = program_.inputs + std::countr_zero(streaming_);
    const auto head = static_cast<std::int64_t>(-row_[slot] % cache_line / program_.sizes[slot]);
    if (head > 0) run_buffered(0, head);
    const std::int64_t body = (width_ - head) & -max_block;
    seek(head);
    if (body == 0 || hazardous_ != 0 || !streams_directly(program_, frame_, 1, body, streaming_)) {
      return head;
    }
    frame_.streaming = streaming_;
    program_.sweep(program_, frame_, 1, body);
    frame_.streaming = 0;
    return head + body;
  }

  void run_buffered(std::int64_t x, std::int64_t count) {
    // Less than a granule is computed with its neighbours, whose results are then dropped.
    const std::int64_t computed = std::max(count, program_.granule);
    const std::int64_t start = std::min(x, width_ - computed);
    const std::uint64_t all = (std::uint64_t{1} << (program_.operands - program_.inputs)) - 1;
    const std::uint64_t buffered = computed > count ? all : hazardous_ | streaming_;
    seek(start);
    for (std::uint64_t rest = buffered; rest != 0; rest &= rest - 1) {
      const int output = std::countr_zero(rest);
      frame_.rows[program_.inputs + output] =
          reinterpret_cast<std::uintptr_t>(&buffer_[output * share_]);
    }
    program_.sweep(program_, frame_, 1, computed);
    for (std::uint64_t rest = buffered; rest != 0; rest &= rest - 1) {
      const int output = std::countr_zero(rest);
      const std::int64_t size = program_.sizes[program_.inputs + output];
      deliver(row_[program_.inputs + output] + x * size,
              &buffer_[output * share_ + (x - start) * size], count * size,
              streaming_ >> output & 1);
    }
  }

  void deliver(std::uintptr_t address, const std::byte* from, std::int64_t bytes,
               bool stream) const {
    auto* to = reinterpret_cast<std::byte*>(address);
    const auto head = static_cast<std::int64_t>(-address % cache_line);
    if (!stream || bytes < head + cache_line) {
      std::memcpy(to, from, bytes);
      return;
    }
    const std::int64_t end = head + ((bytes - head) & -cache_line);
    if (head > 0) std::memcpy(to, from, head);
    program_.stream_lines(to + head, from + head, end - head);
    if (end < bytes) std::memcpy(to + end, from + end, bytes - end);
  }

  const RowProgram& program_;
  Frame& frame_;
  std::int64_t width_;
  std::uint64_t hazardous_;
  std::uint64_t streaming_;
  std::int64_t share_;  // Each output's part of the buffer, in bytes.
  std::int64_t chunk_;  // How many elements fit a share.
  std::array<std::uintptr_t, max_operands> row_;
  alignas(cache_line) std::array<std::byte, buffer_bytes> buffer_;
};

[[gnu::noinline]] void run_detour(const RowProgram& program, Frame& frame, std::int64_t rows,
                                  std::int64_t width, std::uint64_t hazardous,
                                  std::uint64_t streaming) {
  Detour detour(program, frame, width, hazardous, streaming);
  for (; rows > 0; --rows) detour.run_row();
}

}  // namespace

void run_rows(const RowProgram& program, Frame& frame, std::int64_t rows, std::int64_t width,
              std::uint64_t streaming) {
  const std::uint64_t hazardous = hazardous_outputs(program, frame);
  const bool direct =
      hazardous == 0 && streams_directly(program, frame, rows, width, streaming) &&
      (streaming == 0 || width % program.block == 0 || !runs_in_place(program, frame));
  frame.kept = 0;
  frame.streaming = direct ? streaming : 0;
  if (direct) return program.sweep(program, frame, rows, width);
  run_detour(program, frame, rows, width, hazardous, streaming);
}

}  // namespace mullion::detail
