#include "mullion/core/detail/text.h"

#include <gtest/gtest.h>

#include <array>
#include <fstream>

#include "mullion/core/version.h"

namespace mullion::detail {
namespace {

TEST(Quote, EscapesWhatCouldDriveATerminalAndKeepsOtherText) {
  EXPECT_EQ(quote("a\x1b[2J\n"), R"("a\x1b[2J\x0a")");
  EXPECT_EQ(quote("\"\\"), R"("\"\\")");
  EXPECT_EQ(quote("größe"), "\"größe\"");
  EXPECT_EQ(quote("\xc2\x9b\xff"), R"("\xc2\x9b\xff")");
}

TEST(ByteSize, UsesTheLargestUnitThatIsReached) {
  EXPECT_EQ(byte_size(1023), "1023 B");
  EXPECT_EQ(byte_size(1536), "1.5 KiB");
  EXPECT_EQ(byte_size((1 << 20) - 1), "1.0 MiB");
}

TEST(Suggestion, NamesTheNearestWordIfItIsClose) {
  const std::array<std::string_view, 4> known = {"add", "pad", "reshape", "resize"};
  EXPECT_EQ(suggestion("Resise", known), "; did you mean \"resize\"?");
  EXPECT_EQ(suggestion("padd", known), "; did you mean \"pad\"?");
  EXPECT_EQ(suggestion("softmax", known), "");
}

TEST(Version, IsThatOfThePackage) {
  std::ifstream file(MULLION_SOURCE_DIR "/CMakeLists.txt");
  const std::string line = text("project(mullion VERSION ", MULLION_VERSION_MAJOR, ".",
                                MULLION_VERSION_MINOR, ".", MULLION_VERSION_PATCH);
  EXPECT_NE(text(file.rdbuf()).find(line), std::string::npos);
}

}  // namespace
}  // namespace mullion::detail
