// EXPECT_TRUE(throws(ErrorCode::bad_binding, {"\"x\"", "f32"}, [&] { ... }));
#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <string_view>

#include "mullion/core/error.h"

namespace mullion::test {

// Whether `action` throws an Error with this code, whose message holds all these words.
template <class Action>
::testing::AssertionResult throws(ErrorCode code, std::initializer_list<std::string_view> words,
                                  Action action) {
  try {
    action();
  } catch (const Error& error) {
    const std::string_view message = error.what();
    if (error.code() != code) return ::testing::AssertionFailure() << "wrong code: " << message;
    for (const std::string_view word : words) {
      if (message.find(word) == std::string_view::npos) {
        return ::testing::AssertionFailure() << "no '" << word << "' in: " << message;
      }
    }
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace mullion::test
