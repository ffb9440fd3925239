// Runs the command as a user does: as a process, in a folder of its own.
#pragma once

#include <gtest/gtest.h>
#include <sys/types.h>

#include <initializer_list>
#include <string>

#include "tests/interop/folder.h"

// A sanitizer's shadow memory does not fit under a limit on memory.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define MULLION_SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define MULLION_SANITIZED
#endif
#endif

namespace mullion::test {

struct Outcome {
  int status = 0;  // The exit status, or minus the signal that ended it.
  std::string out;
  std::string err;
};

// Whether it ended with this status, and its message holds all these words.
testing::AssertionResult ended(const Outcome& outcome, int status,
                               std::initializer_list<std::string_view> words = {});

// The folder starts with g.json, in which y is x padded by its edge and doubled, and with x.npy,
// which holds [[0, 1, 2], [3, 4, 5]].
class Command : public testing::Test {
 protected:
  Command();

  // `arguments` are a shell's words. `before` is run first in that shell, to set a limit.
  pid_t start(const std::string& arguments, const std::string& before = "true") const;
  Outcome finish(pid_t process) const;
  Outcome mullion(const std::string& arguments, const std::string& before = "true") const {
    return finish(start(arguments, before));
  }
  // Writes g.json: `ops` on x, whose type and shape are `input`.
  void write_graph(const std::string& ops, const std::string& outputs = R"("y")",
                   const std::string& input = R"("dtype": "f32", "shape": [2, 3])") const;
  std::vector<float> floats_in(std::string_view file) const;

  Folder folder;

 private:
  Folder streams_;
};

}  // namespace mullion::test
