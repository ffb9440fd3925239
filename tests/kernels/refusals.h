// EXPECT_REFUSED(pad(x, {{-9, 0}}), "crop", "axis 0");
#pragma once

#include "tests/support/errors.h"

#define EXPECT_REFUSED(call, ...) \
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {__VA_ARGS__}, [&] { call; }))
#define EXPECT_PAST_LIMIT(call, ...) \
  EXPECT_TRUE(throws(ErrorCode::limit, {__VA_ARGS__}, [&] { call; }))
