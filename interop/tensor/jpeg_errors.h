// Turns libjpeg's long jumps into exceptions.
#pragma once

#include <array>
#include <csetjmp>
#include <cstdio>
#include <string>

// These need <cstdio>, and each other in this order.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "mullion/core/detail/text.h"
#include "mullion/interop/io/callback_error.h"

namespace mullion::detail {

// A codec derives from this, and attaches it to libjpeg's state. Its callbacks find it there.
class JpegErrors {
 public:
  JpegErrors(const JpegErrors&) = delete;
  JpegErrors& operator=(const JpegErrors&) = delete;

 protected:
  // The code and the words of its errors, which libjpeg's own message follows.
  JpegErrors(ErrorCode code, const char* subject) : code_(code), subject_(subject) {}
  ~JpegErrors() = default;

  template <class Jpeg>
  void attach(Jpeg& jpeg, void (*on_message)(j_common_ptr, int level)) {
    jpeg_ = reinterpret_cast<j_common_ptr>(&jpeg);
    jpeg.err = jpeg_std_error(&errors_);
    jpeg.client_data = this;
    errors_.error_exit = [](j_common_ptr failed) { owner<JpegErrors>(failed).jump(); };
    errors_.emit_message = on_message;
  }
  template <class Codec, class Jpeg>
  static Codec& owner(Jpeg* jpeg) {
    return static_cast<Codec&>(*static_cast<JpegErrors*>(jpeg->client_data));
  }

  // A jump leaves `calls` without unwinding, so it must hold nothing that has a destructor.
  template <class Calls>
  void call(const Calls& calls) {
    if (setjmp(jump_)) report();
    calls();
  }
  // For a callback: what `work` throws comes out of `call`.
  template <class Work>
  void in_callback(const Work& work) {
    if (!callback_error_.attempt(work)) jump();
  }
  [[noreturn]] void jump() { std::longjmp(jump_, 1); }
  [[noreturn]] void refuse(std::string_view why) const { fail(code_, subject_, ": ", why); }

 private:
  [[noreturn]] void report() {
    callback_error_.throw_if_any();
    if (errors_.msg_code == JERR_OUT_OF_MEMORY) {
      fail(ErrorCode::out_of_memory, "there is not enough memory for the JPEG");
    }
    std::array<char, JMSG_LENGTH_MAX> message = {};
    errors_.format_message(jpeg_, message.data());
    refuse(message.data());
  }

  ErrorCode code_;
  const char* subject_;
  j_common_ptr jpeg_ = nullptr;
  jpeg_error_mgr errors_ = {};
  std::jmp_buf jump_ = {};
  CallbackError callback_error_;
};

}  // namespace mullion::detail
