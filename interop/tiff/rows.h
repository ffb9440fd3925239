// The decoded rows of one plane of a TIFF page. A chunk is decoded whole and kept, unless it is a
// large strip: some programs write a whole image as one, so those are decoded a row at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "mullion/interop/tiff/page.h"

namespace mullion::detail {

class TiffRows {
 public:
  virtual ~TiffRows() = default;
  // Row `y` of the chunk that starts at column `left`. It lasts until the next call.
  virtual const std::byte* row(std::int64_t y, std::int64_t left) = 0;
};

enum class RowAccess : std::uint8_t {
  by_chunks,
  any_row,
  forwards,  // Going back means decoding a large strip again from its start.
};
RowAccess row_access(const TiffPage& page);

// What the rows of all planes hold, if the largest chunk is stored in so many bytes.
std::int64_t tiff_rows_bytes(const InputFile& file, const TiffPage& page, std::int64_t largest);
// For the handle's current page, at which it must stay.
std::unique_ptr<TiffRows> tiff_rows(const InputFile& file, TiffHandle& tiff, const TiffPage& page,
                                    int plane);

}  // namespace mullion::detail
