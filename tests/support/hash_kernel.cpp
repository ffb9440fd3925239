#include "tests/support/hash_kernel.h"

#include <atomic>
#include <cstring>
#include <memory>
#include <sstream>
#include <stdexcept>

#include "tests/support/meaning.h"

namespace mullion::test {
namespace {

// The entry for `axis` in a list of the last axes.
template <class T>
T entry_for(const PerAxis<T>& list, int axis, int rank, const T& otherwise = {}) {
  return axis < rank - list.rank() ? otherwise : list[axis - (rank - list.rank())];
}

// An access window with one entry for each axis of its tensor, all of them as relative ones.
class Footprint {
 public:
  Footprint(const AccessWindow& window, const Shape& shape, int domain_rank) {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      AxisWindow on = entry_for(window, axis, shape.rank());
      if (on.kind == AxisWindow::Kind::whole) on = AxisWindow::fixed({0, shape[axis]});
      const int follows = on.domain_axis.value_or(axis - shape.rank());
      on.domain_axis = follows < 0 ? follows + domain_rank : follows;
      if (on.kind == AxisWindow::Kind::fixed) on.domain_axis.reset();
      axes_.push_back(on);
    }
  }

  Box at(const Index& index) const {
    Box box;
    for (const AxisWindow& on : axes_) {
      const std::int64_t top = on.offset + (on.domain_axis ? on.scale * index[*on.domain_axis] : 0);
      const std::int64_t lo = (top < 0 ? top - on.divisor + 1 : top) / on.divisor;
      box.push_back({lo, lo + on.size});
    }
    return box;
  }

  Box over(const Box& tile) const {
    Index first;
    Index last;
    for (const Interval span : tile) {
      first.push_back(span.lo);
      last.push_back(span.hi - 1);
    }
    return hull(at(first), at(last));
  }

  // For a write window: the index that writes this element.
  Index writer_of(const Index& element, int domain_rank) const {
    Index index = Index::filled(domain_rank, 0);
    for (int axis = 0; axis < element.rank(); ++axis) {
      const AxisWindow& on = axes_[axis];
      if (on.domain_axis) index[*on.domain_axis] = (element[axis] - on.offset) / on.scale;
    }
    return index;
  }

 private:
  AccessWindow axes_;
};

std::uint64_t mix_index(std::uint64_t hash, const Index& index) {
  for (const std::int64_t at : index) hash = mix(hash, at);
  return hash;
}

// Which NaN a computation gives is not defined, so all hash alike.
std::uint64_t canonical(std::uint64_t bits, DType dtype) {
  const std::uint64_t size = wrapped(bits << 1, dtype) >> 1;
  if (dtype == DType::f16) return size > 0x7c00 ? 1 : bits;
  if (dtype == DType::bf16) return size > 0x7f80 ? 1 : bits;
  if (dtype == DType::f32) return size > 0x7f800000 ? 1 : bits;
  return dtype == DType::f64 && size > 0x7ff0000000000000 ? 1 : bits;
}

// read(input, element) gives an element's bits.
template <class ReadElement>
std::uint64_t hash_of(const std::vector<Footprint>& reads, const Index& index, ReadElement read) {
  std::uint64_t hash = mix_index(0, index);
  for (int input = 0; input < std::ssize(reads); ++input) {
    for_each_index(reads[input].at(index),
                   [&](const Index& element) { hash = mix(hash, read(input, element)); });
  }
  return hash;
}

std::uint64_t result_of(std::uint64_t hash, std::size_t output, const Index& element, DType dtype) {
  return ordinary_bits(mix_index(mix(hash, output), element), dtype);
}

template <class... Parts>
void promised(bool kept, const Parts&... parts) {
  if (kept) return;
  std::ostringstream text;
  (text << ... << parts);
  throw std::logic_error(text.str());
}

// Marks something that only one call may use at a time.
class Claim {
 public:
  Claim(std::atomic<bool>& busy, const char* what) : busy_(busy) {
    promised(!busy.exchange(true), "two calls at once share ", what);
  }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim() { busy_ = false; }

 private:
  std::atomic<bool>& busy_;
};

class HashLoops {
 public:
  HashLoops(const HashKernel& kernel, const std::vector<Value>& inputs) : kernel_(kernel) {
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      reads_.emplace_back(kernel.reads[k].window, inputs[k].shape(), kernel.domain.rank());
    }
    for (const Write& write : kernel.writes) {
      writes_.emplace_back(write.window, write.shape, kernel.domain.rank());
    }
  }

  void operator()(const Call& call) const {
    promised(call.state != nullptr, "the call has no state");
    const Claim state(*static_cast<std::atomic<bool>*>(call.state), "a state");
    std::atomic<bool> unshared;
    const Claim turn(kernel_.options.serial ? *running_ : unshared, "a serial kernel");
    check_tile(call.tile);
    check_views(call);
    scribble(call.scratch);
    for_each_index(call.tile, [&](const Index& index) { compute(call, index); });
  }

 private:
  void compute(const Call& call, const Index& index) const {
    const std::uint64_t hash = hash_of(reads_, index, [&](int input, const Index& element) {
      return canonical(load(call.inputs[input], element), call.inputs[input].dtype());
    });
    for (std::size_t k = 0; k < writes_.size(); ++k) {
      for_each_index(writes_[k].at(index), [&](const Index& element) {
        store(call.outputs[k], element, result_of(hash, k, element, call.outputs[k].dtype()));
      });
    }
  }

  void check_tile(const Box& tile) const {
    const KernelOptions& options = kernel_.options;
    const int rank = kernel_.domain.rank();
    promised(tile.rank() == rank && !is_empty(tile), "a call has the tile ", tile);
    for (int axis = 0; axis < rank; ++axis) {
      const auto step = entry_for<std::int64_t>(options.step, axis, rank, 1);
      const std::int64_t most = entry_for(options.max_tile, axis, rank);
      const Interval span = tile[axis];
      promised(span.lo % step == 0 && span.hi % step == 0, "tile ", tile, " is not in whole steps");
      promised(span.lo >= 0 && span.hi - step < kernel_.domain[axis], "tile ", tile, " strays");
      promised(most == 0 || span.extent() <= most, "tile ", tile, " is too large");
    }
    for (const int listed : options.unsplit_axes) {
      const int axis = (listed + rank) % rank;
      promised(contains(tile[axis], {0, kernel_.domain[axis]}), "tile ", tile, " splits ", axis);
    }
  }

  void check_views(const Call& call) const {
    promised(call.inputs.size() == reads_.size() && call.outputs.size() == writes_.size(),
             "the call has too many or too few views");
    for (std::size_t k = 0; k < reads_.size(); ++k) {
      Box box = reads_[k].over(call.tile);
      for (int axis = 0; axis < box.rank(); ++axis) {
        const Margin overread = entry_for(kernel_.reads[k].overread, axis, box.rank());
        box[axis] = {box[axis].lo - overread.before, box[axis].hi + overread.after};
      }
      check_view(call.inputs[k], box);
    }
    for (std::size_t k = 0; k < writes_.size(); ++k) {
      promised(call.outputs[k].is_writable() && call.outputs[k].type() == kernel_.writes[k].type,
               "an output is read-only or of type ", call.outputs[k].type());
      check_view(call.outputs[k], writes_[k].over(call.tile));
    }
  }

  void check_view(const AnyView& view, const Box& box) const {
    promised(view.box() == box, "a view covers ", view.box(), " instead of ", box);
    if (box.rank() == 0) return;
    const KernelOptions& options = kernel_.options;
    promised(!options.unit_stride || view.strides().back() == 1 || box.back().extent() == 1,
             "a view has strides ", view.strides());
    Box row_starts = box;
    row_starts.back().hi = box.back().lo + 1;
    for_each_index(row_starts, [&](const Index& start) {
      const auto address = reinterpret_cast<std::uintptr_t>(address_of(view, start));
      promised(address % std::max<std::int64_t>(options.alignment, size_of(view.dtype())) == 0,
               "the row at ", start, " of a view of ", box, " is not aligned");
      // All of a view may be accessed, overread included.
      Index end = start;
      end.back() = box.back().hi - 1;
      [[maybe_unused]] const volatile std::uint64_t ends = load(view, start) ^ load(view, end);
    });
  }

  void scribble(std::span<std::byte> scratch) const {
    if (kernel_.options.scratch_bytes == 0) return;
    promised(std::ssize(scratch) >= kernel_.options.scratch_bytes, "the scratch is too small");
    promised(reinterpret_cast<std::uintptr_t>(scratch.data()) % 64 == 0, "scratch is not aligned");
    std::memset(scratch.data(), 0x5c, scratch.size());
  }

  HashKernel kernel_;
  std::vector<Footprint> reads_;
  std::vector<Footprint> writes_;
  std::shared_ptr<std::atomic<bool>> running_ = std::make_shared<std::atomic<bool>>();
};

void print_window(std::ostream& out, const AccessWindow& window) {
  out << "{";
  for (const AxisWindow& on : window) {
    out << (&on == window.begin() ? "" : "; ");
    if (on.kind == AxisWindow::Kind::whole) {
      out << "whole";
    } else if (on.kind == AxisWindow::Kind::fixed) {
      out << "fixed " << Interval{on.offset, on.offset + on.size};
    } else {
      out << "(" << on.scale << "*i" << (on.domain_axis ? std::to_string(*on.domain_axis) : "")
          << std::showpos << on.offset << std::noshowpos << ")/" << on.divisor << " size "
          << on.size;
    }
  }
  out << "}";
}

}  // namespace

Kernel kernel_of(const HashKernel& kernel, const std::vector<Value>& inputs) {
  KernelOptions options = kernel.options;
  options.make_state = [] { return std::make_shared<std::atomic<bool>>(); };
  return {"hash", kernel.reads, kernel.writes, kernel.domain, options, HashLoops(kernel, inputs)};
}

Meaning kernel_meaning(const HashKernel& kernel, const Operands& inputs, int output) {
  const int rank = kernel.domain.rank();
  std::vector<Footprint> reads;
  std::vector<PerAxis<Mode>> modes(inputs.size());
  std::vector<std::uint64_t> fills;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    const Shape& shape = inputs[k]->shape;
    const Border& border = kernel.reads[k].border;
    const Mode unlisted = border.modes.rank() == 1 ? border.modes[0] : Mode::undefined;
    reads.emplace_back(kernel.reads[k].window, shape, rank);
    fills.push_back(fill_of(inputs[k]->type, border.value));
    for (int axis = 0; axis < shape.rank(); ++axis) {
      modes[k].push_back(entry_for(border.modes, axis, shape.rank(), unlisted));
    }
  }
  const Write& write = kernel.writes[output];
  const Footprint written(write.window, write.shape, rank);
  return {write.type, write.shape,
          [=, dtype = write.type.dtype](const Index& element, Reader& reader) {
            const auto read = [&](int k, const Index& at) {
              return canonical(reader.read(k, at, modes[k], fills[k]), inputs[k]->type.dtype);
            };
            const std::uint64_t hash = hash_of(reads, written.writer_of(element, rank), read);
            return result_of(hash, output, element, dtype);
          }};
}

std::ostream& operator<<(std::ostream& out, const HashKernel& kernel) {
  out << "domain " << kernel.domain;
  for (const Read& read : kernel.reads) {
    print_window(out << "\n    reads ", read.window);
    for (const Mode mode : read.border.modes) out << " " << mode;
    if (read.border.value) out << " value " << *read.border.value;
    if (read.overread.rank() > 0) out << " overread " << read.overread;
  }
  for (const Write& write : kernel.writes) print_window(out << "\n    writes ", write.window);
  const KernelOptions& options = kernel.options;
  out << "\n    step " << options.step << " max_tile " << options.max_tile;
  for (const int axis : options.unsplit_axes) out << " unsplit " << axis;
  return out << " alignment " << options.alignment << " scratch " << options.scratch_bytes
             << " cost " << options.cost << (options.unit_stride ? "" : " any_stride")
             << (options.in_place ? " in_place" : "") << (options.serial ? " serial" : "");
}

}  // namespace mullion::test
