// libtiff on one of our files. Its messages go to no global handler, and become exceptions.
#pragma once

#include <tiffio.h>

#include <cstdint>
#include <memory>
#include <string>

#include "mullion/interop/io/callback_error.h"
#include "mullion/interop/io/input_file.h"
#include "mullion/interop/io/pending_file.h"

namespace mullion::detail {

[[noreturn]] void refuse_damaged_tiff(std::string_view why);

class TiffHandle {
 public:
  // At the first page. With a `mapping` of the file, libtiff decodes from that, and copies nothing.
  explicit TiffHandle(const InputFile& file, void* mapping = nullptr);
  TiffHandle(PendingFile& file, bool big);
  TiffHandle(const TiffHandle&) = delete;
  TiffHandle& operator=(const TiffHandle&) = delete;
  ~TiffHandle();

  TIFF* get() const { return tiff_; }
  // Throws unless `succeeded`, with the first error since the last check. libtiff also reports
  // errors in tags that it can do without, so an error alone is no failure.
  void check(bool succeeded);
  // The same after decoding, where libtiff may make up pixels, complain and succeed.
  void check_pixels(bool succeeded) { check(succeeded && message_.empty()); }

  // A tag of the current page, or its default, or else `fallback`.
  template <class T>
  T field(std::uint32_t tag, T fallback = {}) const {
    TIFFGetFieldDefaulted(tiff_, tag, &fallback);
    return fallback;
  }
  template <class... Values>
  void set(std::uint32_t tag, Values... values) {
    check(TIFFSetField(tiff_, tag, values...) == 1);
  }

 private:
  struct Callbacks;

  void open(const char* mode);

  const InputFile* input_ = nullptr;
  PendingFile* output_ = nullptr;
  void* mapping_ = nullptr;
  std::int64_t at_ = 0;
  std::int64_t size_ = 0;
  std::string message_;
  CallbackError callback_error_;
  TIFF* tiff_ = nullptr;
};

}  // namespace mullion::detail
