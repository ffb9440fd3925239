#include "mullion/kernels/scatter/scatterer.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "mullion/core/detail/math.h"
#include "mullion/core/detail/walk.h"
#include "mullion/windows/expression/expression.h"

namespace mullion::detail {
namespace {

constexpr std::int64_t most_copied_totals = 1024;  // All the copies fit in L1.

template <class Total, class T>
void store_totals(const AnyView& out, Totals totals) {
  const auto* total = reinterpret_cast<const Total*>(totals.first);
  const std::int64_t width = out.rank() == 0 ? 1 : out.box().back().extent();
  const std::int64_t pitch = totals.pitch;
  for_each_row(out.box(), [&](const Index& first) {
    T* row = reinterpret_cast<T*>(address(out, first));
    for (std::int64_t x = 0; x < width; ++x, ++total) {
      row[x] = static_cast<T>(
          pitch == 0 ? *total : (total[0] + total[pitch]) + (total[2 * pitch] + total[3 * pitch]));
    }
  });
}

void store_totals(const AnyView& out, Totals totals) {
  if (out.dtype() == DType::f32) return store_totals<double, float>(out, totals);
  if (out.dtype() == DType::f64) return store_totals<double, double>(out, totals);
  const int size = size_of(out.dtype());
  if (size == 1) return store_totals<std::uint64_t, std::uint8_t>(out, totals);
  if (size == 2) return store_totals<std::uint64_t, std::uint16_t>(out, totals);
  if (size == 4) return store_totals<std::uint64_t, std::uint32_t>(out, totals);
  store_totals<std::uint64_t, std::uint64_t>(out, totals);
}

class ScatterCall {
 public:
  ScatterCall(const Scatterer& scatterer, const Call& call)
      : scatterer_(scatterer),
        spans_(call.outputs[0].box()),
        strides_(dense_strides(shape_of(spans_))),
        extents_(Shape::filled(scatterer.rank, 1)),
        indices_(call.inputs.last(spans_.rank())) {
    for (int k = 0; k < spans_.rank(); ++k) operands_[k + 1] = broadcast(indices_[k]);
    operands_[0] = scatterer.counts ? Operand{reinterpret_cast<const std::byte*>(&one), 8,
                                              Index::filled(scatterer.rank, 0)}
                                    : broadcast(call.inputs[0]);
    const std::int64_t elements = volume(spans_);
    const std::int64_t pitch = elements + spare_totals;
    const bool copied = elements <= most_copied_totals;
    totals_ = {call.scratch.data() + spare_totals * 8, copied ? pitch : 0};
    std::memset(call.scratch.data(), 0, (copied ? total_copies : 1) * pitch * 8);
  }

  // The axes behind that of the runs are short, so a stretch of it is taken for each of their
  // indices while it is in the cache.
  Totals add_all() {
    constexpr std::int64_t stretch = 4096;
    const int axis = scatterer_.run_axis;
    Box runs = box_of(extents_);
    runs[axis].hi = ceil_div(extents_[axis], stretch);
    for_each_index(runs, [&](Index index) {
      index[axis] *= stretch;
      add_run(index, std::min(stretch, extents_[axis] - index[axis]));
    });
    return totals_;
  }

 private:
  static constexpr std::uint64_t one = 1;

  struct Operand {
    const std::byte* first = nullptr;
    int size = 0;
    Index strides;  // On the axes of the domain.
  };

  Operand broadcast(const AnyView& view) {
    Operand operand{ViewAccess::bytes(view), size_of(view.dtype()),
                    Index::filled(scatterer_.rank, 0)};
    for (int a = 0, axis = scatterer_.rank - view.rank(); a < view.rank(); ++a, ++axis) {
      if (view.box()[a].extent() == 1) continue;
      extents_[axis] = view.box()[a].extent();
      operand.strides[axis] = view.strides()[a];
    }
    return operand;
  }

  Strided run_of(int input, const Index& index) const {
    const Operand& operand = operands_[input];
    std::int64_t offset = 0;
    for (int axis = 0; axis < index.rank(); ++axis) offset += index[axis] * operand.strides[axis];
    return {operand.first + offset * operand.size, operand.strides[scatterer_.run_axis]};
  }

  void add_run(Index index, std::int64_t count) {
    std::int64_t base = 0;
    PerAxis<int> varying;
    for (int k = 0; k < spans_.rank(); ++k) {
      const Strided run = run_of(k + 1, index);
      if (run.stride != 0) {
        varying.push_back(k);
        continue;
      }
      scatterer_.locates[k](&base, run, 1, spans_[k], strides_[k]);
      if (base < 0) return;
    }
    if (const Strided values = run_of(0, index); values.stride == 0 && can_tally(varying)) {
      std::uint64_t value = 0;
      std::memcpy(&value, values.first, operands_[0].size);
      scatterer_.tally({totals_.first + base * 8, totals_.pitch}, run_of(varying[0] + 1, index),
                       count, value);
      return;
    }
    alignas(cache_line) std::array<std::int64_t, 256> positions;
    for (std::int64_t some = 0; count > 0; count -= some, index[scatterer_.run_axis] += some) {
      some = std::min(count, std::ssize(positions));
      positions.fill(base);
      for (const int k : varying) {
        scatterer_.locates[k](positions.data(), run_of(k + 1, index), some, spans_[k], strides_[k]);
      }
      scatterer_.deposit(totals_, positions.data(), run_of(0, index), some);
    }
  }

  // Whether only the last index varies, and no value of its type can be outside.
  bool can_tally(const PerAxis<int>& varying) const {
    const int last = spans_.rank() - 1;
    return scatterer_.tally != nullptr && varying.rank() == 1 && varying[0] == last &&
           spans_[last].lo == 0 &&
           static_cast<std::uint64_t>(spans_[last].hi) > highest_of(indices_[last].dtype());
  }

  const Scatterer& scatterer_;
  Box spans_;
  Index strides_;  // Of the totals.
  Shape extents_;
  std::span<const AnyView> indices_;
  std::array<Operand, max_rank + 1> operands_;  // The values, then the indices.
  Totals totals_;
};

}  // namespace

Scatterer::Scatterer(const Shape& domain, DType values, const PerAxis<DType>& indices, bool counts)
    : rank(std::max(domain.rank(), 1)), counts(counts), deposit(find_deposit(values)) {
  constexpr std::int64_t long_run = 32;
  for (int axis = 0; axis < domain.rank(); ++axis) {
    if (domain[axis] >= std::min(domain[run_axis], long_run)) run_axis = axis;
  }
  for (const DType index : indices) locates.push_back(find_locate(index));
  if (indices.rank() > 0 && !is_float(values)) tally = find_tally(indices.back());
}

std::int64_t Scatterer::scratch_bytes(std::int64_t elements) {
  return checked_mul(checked_add(elements, spare_totals),
                     elements <= most_copied_totals ? total_copies * 8 : 8);
}

void Scatterer::operator()(const Call& call) const {
  store_totals(call.outputs[0], ScatterCall(*this, call).add_all());
}

}  // namespace mullion::detail
