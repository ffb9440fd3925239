#include "mullion/interop/tiff/handle.h"

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <limits>
#include <new>
#include <utility>

namespace mullion::detail {
namespace {

// The JPEG and fax decoders only warn where they fill in what is missing, and libtiff only warns of
// a list of pages that loops.
bool warns_of_loss(std::string_view module, std::string_view message) {
  if (module == "JPEGLib" || module == "LibJpeg") {
    return message.starts_with("Premature") || message.find("premature") != message.npos ||
           message.find("bad ") != message.npos || message.find("instead of") != message.npos;
  }
  return module.starts_with("Fax") || message.find("looping") != message.npos ||
         message.starts_with("Improper JPEG strip");
}

}  // namespace

struct TiffHandle::Callbacks {
  static TiffHandle& of(void* handle) { return *static_cast<TiffHandle*>(handle); }

  static tmsize_t read(thandle_t handle, void* to, tmsize_t wanted) {
    TiffHandle& self = of(handle);
    const std::int64_t count = std::min<std::int64_t>(wanted, self.size_ - self.at_);
    if (count <= 0) return 0;
    const bool done = self.callback_error_.attempt([&] {
      if (self.input_) return self.input_->read(self.at_, to, count);
      read_at(self.output_->descriptor(), self.at_, to, count);
    });
    self.at_ += count;
    return done ? count : -1;
  }

  static tmsize_t write(thandle_t handle, void* from, tmsize_t count) {
    TiffHandle& self = of(handle);
    if (!self.output_ ||
        !self.callback_error_.attempt([&] { self.output_->write_at(self.at_, from, count); })) {
      return -1;
    }
    self.at_ += count;
    self.size_ = std::max(self.size_, self.at_);
    return count;
  }

  static toff_t seek(thandle_t handle, toff_t offset, int origin) {
    TiffHandle& self = of(handle);
    const toff_t at = offset + (origin == SEEK_SET   ? 0
                                : origin == SEEK_CUR ? self.at_
                                                     : self.size_);
    if (at > std::numeric_limits<std::int64_t>::max()) return std::numeric_limits<toff_t>::max();
    self.at_ = static_cast<std::int64_t>(at);
    return at;
  }

  static toff_t size(thandle_t handle) { return of(handle).size_; }

  static int map(thandle_t handle, void** start, toff_t* size) {
    *start = of(handle).mapping_;
    *size = of(handle).size_;
    return *start != nullptr ? 1 : 0;
  }

  template <bool is_error>
  static int note(TIFF* /*tiff*/, void* handle, const char* module, const char* form,
                  va_list values) {
    std::array<char, 240> message = {};
    std::vsnprintf(message.data(), message.size(), form, values);
    TiffHandle& self = of(handle);
    if (self.message_.empty() &&
        (is_error || warns_of_loss(module ? module : "", message.data()))) {
      self.callback_error_.attempt([&] { self.message_ = message.data(); });
    }
    return 1;
  }
};

void refuse_damaged_tiff(std::string_view why) {
  fail(ErrorCode::bad_file, "it is a damaged, truncated or unsupported TIFF: ", why);
}

// "c" leaves a large strip as it is, where libtiff would list it as many small ones.
TiffHandle::TiffHandle(const InputFile& file, void* mapping)
    : input_(&file), mapping_(mapping), size_(file.size()) {
  open("rc");
}

TiffHandle::TiffHandle(PendingFile& file, bool big) : output_(&file) { open(big ? "w8" : "w"); }

// Closing would write the directory of a page that was abandoned.
TiffHandle::~TiffHandle() {
  output_ = nullptr;
  size_ = 0;
  TIFFCleanup(tiff_);
}

void TiffHandle::open(const char* mode) {
  TIFFOpenOptions* options = TIFFOpenOptionsAlloc();
  if (options == nullptr) throw std::bad_alloc();
  TIFFOpenOptionsSetErrorHandlerExtR(options, Callbacks::note<true>, this);
  TIFFOpenOptionsSetWarningHandlerExtR(options, Callbacks::note<false>, this);
  tiff_ = TIFFClientOpenExt(
      "TIFF", mode, this, Callbacks::read, Callbacks::write, Callbacks::seek,
      [](thandle_t) { return 0; }, Callbacks::size, Callbacks::map, [](thandle_t, void*, toff_t) {},
      options);
  TIFFOpenOptionsFree(options);
  if (tiff_ == nullptr) check(false);
  message_.clear();
}

void TiffHandle::check(bool succeeded) {
  std::string message = std::exchange(message_, {});
  callback_error_.throw_if_any();
  if (succeeded) return;
  // A message may repeat text from the file.
  message = message.empty() ? "libtiff gives no reason" : quote(message);
  if (output_) fail(ErrorCode::io, "cannot encode the TIFF: ", message);
  refuse_damaged_tiff(message);
}

}  // namespace mullion::detail
