#include "mullion/kernels/sample/byte_table.h"

#include "mullion/kernels/sliding/tile_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "mullion/kernels/sample/byte_table.cpp"
#include <hwy/foreach_target.h>  // Before highway.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace mullion::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// A shuffle knows 16 entries, and gives 0 for an index with its top bit set. So each half of the
// table is eight shuffles of an index that falls by 16 each time, until it is negative. They hold
// the differences between neighbouring sixteens, which add up to the right one.
void look_up_bytes(const Call& call) {
  const hn::ScalableTag<std::uint8_t> d;
  constexpr std::int64_t lanes = hn::MaxLanes(d);
  const auto* table = static_cast<const std::uint8_t*>(call.inputs[0].data());
  hn::Vec<decltype(d)> steps[16];
  for (int k = 0; k < 16; ++k) {
    const auto sixteen = [&](int at) HWY_ATTR {
      HWY_ALIGN std::uint8_t entries[16];
      hwy::CopyBytes<16>(table + 16 * at, entries);
      return hn::LoadDup128(d, entries);
    };
    steps[k] = k % 8 == 0 ? sixteen(k) : hn::Xor(sixteen(k), sixteen(k - 1));
  }
  const PassCall whole{{call.tile.begin(), call.tile.end()},
                       static_cast<const std::byte*>(call.inputs[1].data()),
                       call.inputs[1].strides().begin(),
                       static_cast<std::byte*>(call.outputs[0].mutable_data()),
                       call.outputs[0].strides().begin()};
  const TileLoops loops(whole, Index::filled(call.tile.rank(), 1), -1);
  loops.for_each_band<std::uint8_t>(whole, [&](const Band& band) HWY_ATTR {
    for (std::int64_t y = 0; y < band.height; ++y) {
      const auto* in = static_cast<const std::uint8_t*>(band.in) + y * band.rows.in;
      auto* out = static_cast<std::uint8_t*>(band.out) + y * band.rows.out;
      std::int64_t x = 0;
      for (; band.columns.in == 1 && x + lanes <= band.columns.count; x += lanes) {
        const auto whole_index = hn::LoadU(d, in + x);
        auto index = hn::And(whole_index, hn::Set(d, 0x7f));
        auto low = hn::Zero(d);
        auto high = hn::Zero(d);
        HWY_UNROLL(8)
        for (int k = 0; k < 8; ++k, index = hn::Sub(index, hn::Set(d, 16))) {
          const auto within = HWY_ARCH_X86 ? index : hn::And(index, hn::Set(d, 0x8f));
          low = hn::Xor(low, hn::TableLookupBytesOr0(steps[k], within));
          high = hn::Xor(high, hn::TableLookupBytesOr0(steps[k + 8], within));
        }
        hn::StoreU(hn::IfThenElse(hn::TestBit(whole_index, hn::Set(d, 0x80)), high, low), d,
                   out + x);
      }
      for (; x < band.columns.count; ++x) out[x] = table[in[x * band.columns.in]];
    }
  });
}

}  // namespace mullion::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mullion::detail {

HWY_EXPORT(look_up_bytes);

Kernel byte_table_kernel(std::vector<Read> reads, const Type& type, const Shape& shape) {
  return {.reads = std::move(reads),
          .writes = {{.type = type, .shape = shape}},
          .domain = shape,
          .options = {.in_place = true, .cost = 0.08},
          .run = [](const Call& call) {
            HWY_DYNAMIC_DISPATCH(look_up_bytes)
            (call);
          }};
}

}  // namespace mullion::detail
#endif
