// The inner loops of patterns.
#include <array>
#include <span>
#include <type_traits>
#include <utility>

#include "mullion/kernels/copy/nest.h"
#include "mullion/kernels/copy/pattern.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/copy/shuffle.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "mullion/kernels/copy/moves-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {
namespace {

// The ways to apply a term to a vector of a slot, given where its parts' loads are.
struct Halves {
  using Vector = Wide<std::uint8_t>;
  static constexpr int part_bytes = 16;
  static constexpr int slot_bytes = 32;

  template <class V>
  static HWY_INLINE V apply(V bytes, V shuffle, const std::byte* low, const std::byte* high) {
    return hn::Or(bytes, hn::TableLookupBytesOr0(load_halves(Vector(), low, high), shuffle));
  }
};

#if HWY_TARGET == HWY_AVX3
// Highway 1.0.3 does not offer this instruction, and a target of its own would compile all else
// again.
struct Permutes {
  using Vector = hn::ScalableTag<std::uint8_t>;
  static constexpr int part_bytes = 64;
  static constexpr int slot_bytes = 64;

  template <class V>
  static HWY_INLINE V apply(V bytes, V shuffle, const std::byte* from, const std::byte* /*high*/) {
    const auto taken = hn::Lt(shuffle, hn::Set(Vector(), Pattern::no_byte));
    asm("vpermb %[loaded], %[shuffle], %[bytes]%{%[taken]%}"
        : [bytes] "+v"(bytes.raw)
        : [loaded] "v"(hn::LoadU(Vector(), lanes_at(from)).raw), [shuffle] "v"(shuffle.raw),
          [taken] "Yk"(taken.raw));
    return bytes;
  }
};
#endif

template <class Way>
constexpr int vector_bytes_of = hn::MaxLanes(typename Way::Vector());

// A vector's worth of a slot of `count` terms, in variables that can stay in registers. With
// `one_stride`, all its loads are from one strand.
template <class Way, int count, bool one_stride>
struct SlotVector {
  using Vector = typename Way::Vector;
  static constexpr int parts = vector_bytes_of<Way> / Way::part_bytes;

  // An implicit constructor would not be compiled for the target, as those of NEON's vectors are.
  HWY_INLINE SlotVector() {}  // NOLINT(modernize-use-equals-default)

  HWY_INLINE void load(const Pattern::Slot& slot, const Pattern::Term* terms,
                       const Pattern::Pass& pass, int first_part) {
    const int lane = first_part * Way::part_bytes;
    offset = slot.offset + lane;
    fill = hn::LoadU(Vector(), slot.fill.data() + lane);
    HWY_UNROLL(8)
    for (int t = 0; t < count; ++t) {
      shuffles[t] = hn::LoadU(Vector(), terms[t].shuffle.data() + lane);
      HWY_UNROLL(2)
      for (int h = 0; h < parts; ++h) {
        const Pattern::Load& load = terms[t].loads[first_part + h];
        from[t][h] = pass.from[load.strand] +
                     (pass.from_offset + load.offset + pass.first_period * load.stride);
        strides[t][h] = load.stride * pass.periods;
      }
    }
  }

  // With one stride, `step` counts bytes and includes `line`.
  HWY_INLINE void write(std::byte* to, std::int64_t line, std::int64_t step, bool streaming) const {
    const auto address = [&](int t, int h) {
      return from[t][h] + (one_stride ? step : line + step * strides[t][h]);
    };
    auto bytes = fill;
    HWY_UNROLL(8)
    for (int t = 0; t < count; ++t) {
      bytes = Way::apply(bytes, shuffles[t], address(t, 0), address(t, parts - 1));
    }
    store_or_stream(bytes, Vector(), to + offset, streaming);
  }

  std::int64_t offset;
  hn::Vec<Vector> fill;
  hn::Vec<Vector> shuffles[count + 1];
  const std::byte* from[count + 1][parts];
  std::int64_t strides[count + 1][parts];
};

template <class Way, int slot_count, int count, bool one_stride>
void write_slots(std::span<const Pattern::Slot> slots, const Pattern::Term* terms,
                 const Pattern::Pass& pass) {
  constexpr int in_slot = Way::slot_bytes / vector_bytes_of<Way>;
  SlotVector<Way, count, one_stride> vectors[slot_count * in_slot];
  HWY_UNROLL(8)
  for (int k = 0; k < slot_count * in_slot; ++k) {
    vectors[k].load(slots[k / in_slot], terms + k / in_slot * count, pass, k % in_slot);
  }
  const std::int64_t pitch = pass.pitch;
  const std::int64_t ahead = pass.ahead;
  const std::int64_t increment = one_stride ? vectors[0].strides[0][0] : 1;
  const std::int64_t steps = pass.steps;
  const Nest::Loop lines = pass.lines;
  std::byte* const start = pass.to;
  const auto run = [&](auto far, bool streaming) HWY_ATTR {
    for (std::int64_t i = 0, line = 0; i < lines.count; ++i, line += lines.from) {
      std::byte* to = start + i * lines.to;
      for (std::int64_t left = steps, step = one_stride ? line : 0; left > 0;
           --left, step += increment, to += pitch) {
        if (one_stride && far && ahead != 0) {
          HWY_UNROLL(4)
          for (int t = 0; t < count; ++t) prefetch_far(vectors[0].from[t][0], step + ahead);
        }
        HWY_UNROLL(8)
        for (int k = 0; k < slot_count * in_slot; ++k) {
          vectors[k].write(to, line, step, far && streaming);
        }
      }
    }
  };
  if (one_stride && (pass.streaming || ahead != 0)) return run(std::true_type(), pass.streaming);
  run(std::false_type(), false);
}

// A slot of `count` terms, laid out so that no load of its tables straddles two cache lines.
template <int count>
struct alignas(cache_line) AlignedSlot {
  Pattern::Bytes fill;
  std::array<Pattern::Bytes, count> shuffles;
  std::array<std::array<std::int64_t, 2>, count> loads;
  std::int64_t offset;
};

// One period of any number of slots, whose tables stay in memory.
template <class Way, int count>
HWY_INLINE void write_period(std::span<const AlignedSlot<count>> slots, std::byte* to,
                             const std::byte* from, bool streaming) {
  const typename Way::Vector d;
  for (const AlignedSlot<count>& slot : slots) {
    std::byte* start = to + slot.offset;
    HWY_UNROLL(2)
    for (int lane = 0; lane < Way::slot_bytes; lane += vector_bytes_of<Way>) {
      auto bytes = hn::LoadU(d, slot.fill.data() + lane);
      HWY_UNROLL(3)
      for (int t = 0; t < count; ++t) {
        bytes = Way::apply(bytes, hn::LoadU(d, slot.shuffles[t].data() + lane),
                           from + slot.loads[t][lane / Way::part_bytes], from + slot.loads[t][1]);
      }
      store_or_stream(bytes, d, start + lane, streaming);
    }
  }
}

// All their loads are from one strand.
template <class Way, int count>
void write_periods(std::span<const Pattern::Slot> slots, const Pattern::Term* terms,
                   const Pattern::Pass& given) {
  const Pattern::Pass pass = given;  // Which no store can change.
  const Pattern::Load first = terms[0].loads[0];
  std::array<AlignedSlot<count>, Pattern::max_slots> aligned;
  for (std::size_t k = 0; k < slots.size(); ++k) {
    aligned[k].fill = slots[k].fill;
    aligned[k].offset = slots[k].offset;
    for (int t = 0; t < count; ++t, ++terms) {
      aligned[k].shuffles[t] = terms->shuffle;
      aligned[k].loads[t] = {terms->loads[0].offset, terms->loads[1].offset};
    }
  }
  for (std::int64_t i = 0; i < pass.lines.count; ++i) {
    std::byte* to = pass.to + i * pass.lines.to;
    const std::byte* from = pass.from[first.strand] + (pass.from_offset + i * pass.lines.from);
    for (std::int64_t step = 0; step < pass.steps; ++step) {
      write_period<Way, count>({aligned.data(), slots.size()}, to + step * pass.pitch,
                               from + step * first.stride, pass.streaming);
    }
  }
}

template <class Way>
Pattern::SlotFunction all_slots_function(int slots, int terms) {
  static constexpr Pattern::SlotFunction one_slot[] = {
      write_slots<Way, 1, 1, true>, write_slots<Way, 1, 2, true>, write_slots<Way, 1, 3, true>,
      write_slots<Way, 1, 4, true>};
  if (slots == 1) return terms <= 4 ? one_slot[terms - 1] : nullptr;
  if (terms == 1 && slots <= 3)
    return slots == 2 ? write_slots<Way, 2, 1, true> : write_slots<Way, 3, 1, true>;
  if (terms == 2 && slots <= 3)
    return slots == 2 ? write_slots<Way, 2, 2, true> : write_slots<Way, 3, 2, true>;
  if (terms <= 2) return terms == 1 ? write_periods<Way, 1> : write_periods<Way, 2>;
  return terms == 3 ? write_periods<Way, 3> : nullptr;
}

template <class Way, int... count>
constexpr Pattern::Shuffler shuffler_of(std::integer_sequence<int, count...> /*terms*/) {
  return {Way::part_bytes,
          Way::slot_bytes,
          {write_slots<Way, 1, count, false>...},
          all_slots_function<Way>};
}

}  // namespace

std::span<const Pattern::Shuffler> pick_shufflers() {
  constexpr auto terms = std::make_integer_sequence<int, Pattern::max_slot_terms + 1>();
#if HWY_TARGET == HWY_AVX3
  static constexpr std::array all = {shuffler_of<Permutes>(terms), shuffler_of<Halves>(terms)};
  return std::span(all).subspan(__builtin_cpu_supports("avx512vbmi") ? 0 : 1);
#else
  static constexpr std::array all = {shuffler_of<Halves>(terms)};
  return all;
#endif
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(pick_shufflers);

std::span<const Pattern::Shuffler> shufflers() { return HWY_DYNAMIC_DISPATCH(pick_shufflers)(); }

}  // namespace mullion::detail
#endif
